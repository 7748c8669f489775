// RUN: fxdnn-opt %s -p bufferize | filecheck %s

!m = !fx.tensor<f32[4, 8]>
kernel.loop @tanh(%x: !m) -> !m {
  %y = fx.tanh(%x) : !m
  kernel.yield(%y)
}

// Each kernel moves down to its write, and takes its place.
// CHECK-LABEL: func.func @spared
// CHECK-NEXT:    %first = kernel.launch
// CHECK-NEXT:    buffer.materialize(%first, %a)
// CHECK-NEXT:    %second = kernel.launch
// CHECK-NEXT:    buffer.materialize(%second, %b)
// CHECK-NEXT:    func.return %b
func.func @spared(%a: !m, %b: !m, %w: !m {fx.weight = "w"}) -> !m {
  %second = kernel.launch(@tanh, [%w]) : !m
  %first = kernel.launch(@tanh, [%w]) : !m
  %0 = fx.write(%a, %first) : !m
  %1 = fx.write(%b, %second) : !m
  func.return %1 : !m
}

// Not one that reads an argument, or whose result has another user.
// CHECK-LABEL: func.func @kept
// CHECK:         fx.write(%a
// CHECK:         fx.write(%b
func.func @kept(%a: !m, %b: !m, %w: !m {fx.weight = "w"}) -> !m {
  %first = kernel.launch(@tanh, [%b]) : !m
  %0 = fx.write(%a, %first) : !m
  %second = kernel.launch(@tanh, [%w]) : !m
  %1 = fx.write(%b, %second) : !m
  func.return %second : !m
}
