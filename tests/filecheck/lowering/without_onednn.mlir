// RUN: fxdnn-opt %s --split-input-file -p 'fx-fuse-tails,lower-to-onednn{target=none generated_kernels=true direct_windows=true tiled_products=true},fx-hoist,kernel-schedule' | filecheck %s
// RUN: fxdnn-opt %s --split-input-file -p 'fx-fuse-tails,lower-to-onednn{generated_kernels=true direct_windows=true tiled_products=true},fx-hoist' | filecheck %s --check-prefix BOTH

// A stem reads the image where it lies. oneDNN is as fast on it.
// CHECK-LABEL: func.func @main
// CHECK-NEXT:    %[[W:.*]] = func.call @prepare(%w)
// CHECK-NEXT:    kernel.launch(@{{.*}}, [%x, %[[W]]])
// CHECK:       kernel.conv {{.*}}f32[1, 2, 7, 7, 3, 16]
// CHECK-NEXT:    schedule<tile = [4, 3], block = [1, 16, 16], k_block = 147, unroll = 3,
// CHECK-NEXT:    kernel.direct_conv({{.*}}stride = [2, 2]
// CHECK-NEXT:    fx.relu
// BOTH-LABEL: func.func @main
// BOTH:         onednn.convolution
!y = !fx.tensor<f32[1, 24, 32, 32] strides [24576, 1, 768, 24]>
func.func @main(%x: !fx.tensor<f32[1, 3, 64, 64]>, %w: !fx.tensor<f32[24, 3, 7, 7]> {fx.weight = "w"}) -> !y {
  %0 = fx.conv(%x, %w, stride = [2, 2], pad_before = [3, 3], pad_after = [3, 3]) : !y
  %1 = fx.relu(%0) : !y
  func.return %1 : !y
}

// -----

// Small groups get narrow panels, and beat oneDNN.
// CHECK-LABEL: func.func @main
// CHECK:       kernel.conv {{.*}}f32[8, 1, 3, 4, 4]
// BOTH-LABEL: func.func @main
// BOTH:       kernel.conv
!x = !fx.tensor<f32[1, 32, 4000] strides [128000, 1, 32]>
func.func @main(%x: !x, %w: !fx.tensor<f32[32, 4, 3]> {fx.weight = "w"}) -> !x {
  %0 = fx.conv(%x, %w, groups = 8, pad_before = [1], pad_after = [1]) : !x
  func.return %0 : !x
}

// -----

// Pooling and depthwise convolutions keep the channels apart.
// CHECK-LABEL: func.func @main
// CHECK:       kernel.window
// CHECK:         fx.conv({{.*}}groups = 32
// CHECK:       kernel.window
// CHECK:         fx.pool
// BOTH-LABEL: func.func @main
// BOTH:         kernel.launch
// BOTH-NEXT:    onednn.pooling
!x = !fx.tensor<f32[1, 32, 28, 28] strides [25088, 1, 896, 32]>
!y = !fx.tensor<f32[1, 32, 14, 14] strides [6272, 1, 448, 32]>
func.func @main(%x: !x, %w: !fx.tensor<f32[32, 1, 5, 5]> {fx.weight = "w"}) -> !y {
  %0 = fx.conv(%x, %w, groups = 32, pad_before = [2, 2], pad_after = [2, 2]) : !x
  %1 = fx.pool(%0, kernel = [2, 2], stride = [2, 2], kind = "max") : !y
  func.return %1 : !y
}

// -----

// A product writes its part of a concat, and a kernel copies the other.
// CHECK-LABEL: func.func @main
// CHECK-NEXT:    %[[P:.*]] = kernel.launch(@matmul_{{.*}}strides [128, 16, 1]
// CHECK-NEXT:    %[[C:.*]] = kernel.launch(@copy_{{.*}}strides [128, 16, 1]
// CHECK-NEXT:    kernel.concat([%[[P]], %[[C]]], dim = 2)
// CHECK:       kernel.matmul
// BOTH-LABEL: func.func @main
// BOTH:         onednn.concat
!t = !fx.tensor<f32[2, 8, 8]>
func.func @main(%a: !t, %b: !t) -> !fx.tensor<f32[2, 8, 16]> {
  %0 = fx.matmul(%a, %b) : !t
  %1 = fx.concat([%0, %a], dim = 2) : !fx.tensor<f32[2, 8, 16]>
  func.return %1 : !fx.tensor<f32[2, 8, 16]>
}

// -----

// These stay on PyTorch's kernels: f64, a window whose sum could drift, and a large matrix times a vector.
// CHECK-LABEL: func.func @main
// CHECK-NEXT:    fx.matmul
// CHECK-NEXT:    fx.pool
// CHECK-NEXT:    fx.matmul
// CHECK-NEXT:    func.return
!d = !fx.tensor<f64[8, 8]>
!p = !fx.tensor<f32[1, 2, 1, 1]>
!v = !fx.tensor<f32[512, 1]>
func.func @main(%d: !d, %x: !fx.tensor<f32[1, 2, 80, 80]>, %m: !fx.tensor<f32[512, 512]>, %v: !v) -> (!d, !p, !v) {
  %0 = fx.matmul(%d, %d) : !d
  %1 = fx.pool(%x, kernel = [80, 80], kind = "average") : !p
  %2 = fx.matmul(%m, %v) : !v
  func.return %0, %1, %2 : !d, !p, !v
}
