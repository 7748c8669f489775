// RUN: %roundtrip | filecheck %s
// RUN: fxdnn-opt %s -p kernel-to-llvm | fxdnn-opt | filecheck %s --check-prefix NATIVE

!x = !fx.tensor<f32[s0, 3, 6, 6] strides [108, 1, 18, 3]>
!y = !fx.tensor<f32[s0, 5, 4, 5] strides [100, 1, 25, 5]>
!u = !fx.tensor<f32[4, 4, 1, 3, 32]>

// CHECK:      kernel.winograd @fast(%x: {{.*}}, %u: !fx.tensor<f32[4, 4, 1, 3, 32]>) -> !fx.tensor<f32[s0, 5, 4, 5] strides [100, 1, 25, 5]> {
// CHECK-NEXT:   %a = kernel.winograd_conv(%x, %u, pad_before = [0, 1]) :
// CHECK-NEXT:   %b = fx.relu(%a) :
// CHECK-NEXT:   kernel.yield(%b)
// NATIVE:     kernel.native @fast : {{.*}} scratch <{{[0-9]+}}>
kernel.winograd @fast(%x: !x, %u: !u) -> !y {
  %a = kernel.winograd_conv(%x, %u, pad_before = [0, 1]) : !y
  %b = fx.relu(%a) : !y
  kernel.yield(%b)
}

func.func @main(%x: !x, %u: !u) -> !y {
  %y = kernel.launch(@fast, [%x, %u]) : !y
  func.return %y : !y
}

!d = !fx.tensor<f32[3, 1, 3, 2] strides [1, 3, 6, 3]>
!p = !fx.tensor<f32[5, 3, 1, 1] strides [1, 5, 5, 5]>

// CHECK:      kernel.depthwise @pair(%x: {{.*}}) -> !fx.tensor<f32[s0, 5, 4, 5] strides [100, 1, 25, 5]> {
// CHECK-NEXT:   %a = fx.conv(%x, %d, groups = 3) :
// CHECK-NEXT:   %b = fx.conv(%a, %p) :
// CHECK-NEXT:   kernel.yield(%b)
// NATIVE:     kernel.native @pair :
kernel.depthwise @pair(%x: !x, %d: !d, %p: !p) -> !y {
  %a = fx.conv(%x, %d, groups = 3) : !fx.tensor<f32[s0, 3, 4, 5]>
  %b = fx.conv(%a, %p) : !y
  kernel.yield(%b)
}

func.func @separable(%x: !x, %d: !d, %p: !p) -> !y {
  %y = kernel.launch(@pair, [%x, %d, %p]) : !y
  func.return %y : !y
}
