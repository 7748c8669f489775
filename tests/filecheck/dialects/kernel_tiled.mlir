// RUN: %roundtrip | filecheck %s

// CHECK:      kernel.attention @a(%q: !fx.tensor<f32[s0, 2, 7, 8]>, %k: !fx.tensor<f32[s0, 2, 7, 8]>, %v: !fx.tensor<f32[s0, 2, 7, 8]>) -> !fx.tensor<f32[s0, 2, 7, 8]> {
// CHECK-NEXT:   %y = fx.attention(%q, %k, %v, scale = 0.5) : !fx.tensor<f32[s0, 2, 7, 8]>
// CHECK-NEXT:   kernel.yield(%y)
// CHECK-NEXT: }
kernel.attention @a(%q: !fx.tensor<f32[s0, 2, 7, 8]>, %k: !fx.tensor<f32[s0, 2, 7, 8]>, %v: !fx.tensor<f32[s0, 2, 7, 8]>) -> !fx.tensor<f32[s0, 2, 7, 8]> {
  %y = fx.attention(%q, %k, %v, scale = 0.5) : !fx.tensor<f32[s0, 2, 7, 8]>
  kernel.yield(%y)
}

// CHECK:      kernel.linear @k(%x: !fx.tensor<f32[s0, 3]>, %p: !fx.tensor<f32[1, 3, 16]>) -> !fx.tensor<f32[s0, 5]> {
// CHECK-NEXT:   %w = kernel.unpack(%p) : !fx.tensor<f32[5, 3]>
// CHECK-NEXT:   %y = fx.linear(%x, %w) : !fx.tensor<f32[s0, 5]>
// CHECK-NEXT:   %z = fx.relu(%y) : !fx.tensor<f32[s0, 5]>
// CHECK-NEXT:   kernel.yield(%z)
// CHECK-NEXT: }
kernel.linear @k(%x: !fx.tensor<f32[s0, 3]>, %p: !fx.tensor<f32[1, 3, 16]>) -> !fx.tensor<f32[s0, 5]> {
  %w = kernel.unpack(%p) : !fx.tensor<f32[5, 3]>
  %y = fx.linear(%x, %w) : !fx.tensor<f32[s0, 5]>
  %z = fx.relu(%y) : !fx.tensor<f32[s0, 5]>
  kernel.yield(%z)
}
