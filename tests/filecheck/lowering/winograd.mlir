// RUN: fxdnn-opt %s --split-input-file -p 'fx-fuse-tails,lower-to-onednn{generated_kernels=true winograd=true},fx-cse,fx-hoist' | filecheck %s
// RUN: fxdnn-opt %s --split-input-file -p 'lower-to-onednn{generated_kernels=true}' | filecheck %s --check-prefix OFF

// OFF-NOT: winograd

// Equal layers share a kernel, which holds the whole tail. The weights are transformed once, in f64.
// CHECK:       func.func private @prepare
// CHECK:         fx.matmul({{.*}}) : !fx.tensor<f64[36, 1024]>
// CHECK:         fx.where({{.*}}) : !fx.tensor<f32[6, 6, 1, 32, 32]>
// CHECK-LABEL: func.func @main
// CHECK-NEXT:    %[[U:.*]], %[[TAPS:.*]] = func.call @prepare(%w)
// CHECK-NEXT:    %[[A:.*]] = kernel.launch(@[[KERNEL:winograd_conv_add_relu_[0-9a-f]+]], [%x, %[[U]], %b, %[[TAPS]], %r])
// CHECK-NEXT:    %[[B:.*]] = kernel.launch(@[[KERNEL]], [%[[A]], %[[U]], %b, %[[TAPS]], %r])
// CHECK-NEXT:    func.return %[[B]]
// CHECK:       kernel.winograd @[[KERNEL]]
// CHECK-NEXT:    kernel.winograd_conv({{.*}}, pad_before = [1, 1], pad_after = [1, 1])
// CHECK-NEXT:    fx.add
// CHECK-NEXT:    fx.relu
// CHECK-NEXT:    kernel.yield
// CHECK-NOT:   kernel.winograd
!t = !fx.tensor<f32[1, 32, 16, 16] strides [8192, 1, 512, 32]>
!w = !fx.tensor<f32[32, 32, 3, 3]>
func.func @main(%x: !t, %r: !t, %w: !w {fx.weight = "w"}, %b: !fx.tensor<f32[32]> {fx.weight = "b"}) -> !t {
  %small = fx.mul(%w, 0.05) : !w
  %0 = fx.conv(%x, %small, %b, pad_before = [1, 1], pad_after = [1, 1]) : !t
  %1 = fx.add(%0, %r) : !t
  %2 = fx.relu(%1) : !t
  %3 = fx.conv(%2, %small, %b, pad_before = [1, 1], pad_after = [1, 1]) : !t
  %4 = fx.add(%3, %r) : !t
  %5 = fx.relu(%4) : !t
  func.return %5 : !t
}

// -----

// A small image gets small tiles, since the weights of large ones would take longer to read than they save.
// CHECK-LABEL: func.func @small_image
// CHECK:       kernel.winograd @{{.*}}f32[4, 4, 2, 64, 32]
!t = !fx.tensor<f32[1, 64, 8, 8]>
!w = !fx.tensor<f32[64, 64, 3, 3]>
func.func @small_image(%x: !t, %w: !w {fx.weight = "w"}) -> !t {
  %small = fx.mul(%w, 0.05) : !w
  %0 = fx.conv(%x, %small, pad_before = [0, 2], pad_after = [2, 0]) : !t
  func.return %0 : !t
}

// -----

// With many weights, so small a gain does not pay for their memory.
// CHECK-LABEL: func.func @many_weights
// CHECK-NOT:     winograd
// CHECK:         onednn.convolution
!t = !fx.tensor<f32[1, 512, 7, 7]>
!w = !fx.tensor<f32[512, 512, 3, 3]>
func.func @many_weights(%x: !t, %w: !w {fx.weight = "w"}) -> !t {
  %small = fx.mul(%w, 0.05) : !w
  %0 = fx.conv(%x, %small, pad_before = [1, 1], pad_after = [1, 1]) : !t
  func.return %0 : !t
}

// -----

// Not with a stride, a dilation, narrow groups, another window, few channels, a tiny image, or a small one with weights that
// may change.
// CHECK-LABEL: func.func @direct
// CHECK-NOT:     winograd
!t = !fx.tensor<f32[1, 64, 16, 16]>
!w = !fx.tensor<f32[64, 64, 3, 3]>
!half = !fx.tensor<f32[1, 64, 8, 8]>
!narrow = !fx.tensor<f32[1, 15, 16, 16]>
!tiny = !fx.tensor<f32[1, 64, 2, 2]>
func.func @direct(%x: !t, %dot: !tiny, %small: !half, %given: !w, %w: !w {fx.weight = "w"}) -> (!half, !t, !t, !t, !narrow, !tiny, !half) {
  %w1 = fx.mul(%w, 0.05) : !w
  %strided = fx.conv(%x, %w1, stride = [2, 2], pad_before = [1, 1], pad_after = [1, 1]) : !half
  %dilated = fx.conv(%x, %w1, dilation = [2, 2], pad_before = [2, 2], pad_after = [2, 2]) : !t
  %w2 = fx.slice(%w1, dim = 1) : !fx.tensor<f32[64, 8, 3, 3] strides [576, 9, 3, 1]>
  %grouped = fx.conv(%x, %w2, groups = 8, pad_before = [1, 1], pad_after = [1, 1]) : !t
  %w3 = fx.slice(%w1, dim = 3) : !fx.tensor<f32[64, 64, 3, 2] strides [576, 9, 3, 1]>
  %oblong = fx.conv(%x, %w3, pad_before = [1, 1], pad_after = [1, 0]) : !t
  %w4 = fx.slice(%w1, dim = 0) : !fx.tensor<f32[15, 64, 3, 3]>
  %few = fx.conv(%x, %w4, pad_before = [1, 1], pad_after = [1, 1]) : !narrow
  %tiny = fx.conv(%dot, %w1, pad_before = [1, 1], pad_after = [1, 1]) : !tiny
  %w5 = fx.mul(%given, 0.05) : !w
  %changing = fx.conv(%small, %w5, pad_before = [1, 1], pad_after = [1, 1]) : !half
  func.return %strided, %dilated, %grouped, %oblong, %few, %tiny, %changing : !half, !t, !t, !t, !narrow, !tiny, !half
}

// -----

// Each group fills its own panels: 60 outputs take two.
// CHECK-LABEL: func.func @main
// CHECK:       kernel.winograd @{{.*}}!fx.tensor<f32[6, 6, 6, 40, 32]>
// CHECK-NEXT:    kernel.winograd_conv({{.*}}, groups = 3)
!x = !fx.tensor<f32[1, 120, 26, 26]>
!y = !fx.tensor<f32[1, 180, 24, 24]>
!w = !fx.tensor<f32[180, 40, 3, 3]>
func.func @main(%x: !x, %w: !w {fx.weight = "w"}) -> !y {
  %small = fx.mul(%w, 0.05) : !w
  %y = fx.conv(%x, %small, groups = 3) : !y
  func.return %y : !y
}

// -----

// On a large image it pays to transform weights on every call. A transposed convolution has the opposite padding.
// CHECK-LABEL: func.func @main
// CHECK:         kernel.launch(@{{.*}}where{{.*}}) : !fx.tensor<f32[3, 3, 2, 32, 32]>
// CHECK:         onednn.matmul({{.*}}) : !fx.tensor<f32[36, 2048]>
// CHECK:         kernel.winograd_conv({{.*}}, pad_before = [2, 1], pad_after = [0, 1], flipped = true)
!x = !fx.tensor<f32[2, 32, 24, 24]>
!y = !fx.tensor<f32[2, 64, 24, 24]>
!w = !fx.tensor<f32[32, 64, 3, 3]>
func.func @main(%x: !x, %w: !w) -> !y {
  %small = fx.mul(%w, 0.05) : !w
  %0 = fx.conv_transpose(%x, %small, pad_before = [0, 1], pad_after = [2, 1]) : !y
  func.return %0 : !y
}
