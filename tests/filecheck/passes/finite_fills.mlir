// RUN: fxdnn-opt %s -p 'fx-recognize-attention{finite_fills=true}' | filecheck %s
// RUN: fxdnn-opt %s -p fx-recognize-attention | filecheck %s --check-prefix=OFF

// OFF-NOT: fx.attention

!x = !fx.tensor<f32[8, 1, 2, 2]>
!hide = !fx.tensor<bool[8, 1, 1, 2]>

// CHECK-LABEL: @low_fill
// CHECK:         %[[BIAS:.*]] = fx.where(%{{.*}}, 0.0, -1.0e+30)
// CHECK:         fx.attention({{.*}}, %[[BIAS]], scale = 1.0
func.func @low_fill(%q: !x, %k: !x, %v: !x, %hide: !hide) -> !x {
  %scores = fx.matmul(%q, %k) : !x
  %masked = fx.where(%hide, -10000.0, %scores) : !x
  %p = fx.softmax(%masked, dim = 3) : !x
  %y = fx.matmul(%p, %v) : !x
  func.return %y : !x
}

// CHECK-LABEL: @high_fill
// CHECK-NOT:     fx.attention
func.func @high_fill(%q: !x, %k: !x, %v: !x, %hide: !hide) -> !x {
  %scores = fx.matmul(%q, %k) : !x
  %masked = fx.where(%hide, -5.0, %scores) : !x
  %p = fx.softmax(%masked, dim = 3) : !x
  %y = fx.matmul(%p, %v) : !x
  func.return %y : !x
}

// CHECK-LABEL: @scaled_after_the_fill
// CHECK-NOT:     fx.attention
func.func @scaled_after_the_fill(%q: !x, %k: !x, %v: !x, %hide: !hide) -> !x {
  %scores = fx.matmul(%q, %k) : !x
  %masked = fx.where(%hide, -10000.0, %scores) : !x
  %scaled = fx.mul(%masked, 0.0001) : !x
  %p = fx.softmax(%scaled, dim = 3) : !x
  %y = fx.matmul(%p, %v) : !x
  func.return %y : !x
}
