// RUN: fxdnn-opt %s --split-input-file -p 'fx-fuse-tails,lower-to-onednn{generated_kernels=true fused_depthwise=true},fx-hoist' | filecheck %s
// RUN: fxdnn-opt %s --split-input-file -p 'fx-fuse-tails,lower-to-onednn{generated_kernels=true}' | filecheck %s --check-prefix OFF

// OFF-NOT: kernel.depthwise

// A whole block is one launch.
// CHECK-LABEL: func.func @main
// CHECK-NEXT:    func.call @prepare(%e, %d, %p)
// CHECK-NEXT:    %[[Y:.*]] = kernel.launch
// CHECK-NEXT:    func.return %[[Y]]
// CHECK:       kernel.depthwise @{{[a-z_0-9]+}}(%[[X:[0-9]+]]:
// CHECK-NEXT:    fx.conv(%[[X]],
// CHECK-NEXT:    fx.clamp
// CHECK-NEXT:    fx.conv({{.*}}groups = 16
// CHECK-NEXT:    fx.relu
// CHECK-NEXT:    fx.conv
// CHECK-NEXT:    fx.add(%{{.*}}, %[[X]])
// CHECK-NEXT:    kernel.yield
!t = !fx.tensor<f32[1, 4, 64, 64] strides [16384, 1, 256, 4]>
!wide = !fx.tensor<f32[1, 16, 64, 64]>
!e = !fx.tensor<f32[16, 4, 1, 1]>
!d = !fx.tensor<f32[16, 1, 3, 3]>
!p = !fx.tensor<f32[4, 16, 1, 1]>
func.func @main(%x: !t, %e: !e {fx.weight = "e"}, %d: !d {fx.weight = "d"}, %p: !p {fx.weight = "p"}) -> !t {
  %0 = fx.conv(%x, %e) : !wide
  %1 = fx.clamp(%0, 0.0, 6.0) : !wide
  %2 = fx.conv(%1, %d, groups = 16, pad_before = [1, 1], pad_after = [1, 1]) : !wide
  %3 = fx.relu(%2) : !wide
  %4 = fx.conv(%3, %p) : !t
  %5 = fx.add(%4, %x) : !t
  func.return %5 : !t
}

// -----

// A tensor that has another user ends the kernel.
// CHECK-LABEL: func.func @shared
// CHECK:         onednn.convolution
// CHECK:         kernel.launch
// CHECK:       kernel.depthwise
// CHECK-NEXT:    fx.conv({{.*}}groups = 16
// CHECK-NEXT:    fx.conv
// CHECK-NEXT:    kernel.yield
!t = !fx.tensor<f32[1, 4, 64, 64] strides [16384, 1, 256, 4]>
!wide = !fx.tensor<f32[1, 16, 64, 64]>
!e = !fx.tensor<f32[16, 4, 1, 1]>
!d = !fx.tensor<f32[16, 1, 3, 3]>
!p = !fx.tensor<f32[4, 16, 1, 1]>
func.func @shared(%x: !t, %e: !e {fx.weight = "e"}, %d: !d {fx.weight = "d"}, %p: !p {fx.weight = "p"}) -> (!wide, !t) {
  %0 = fx.conv(%x, %e) : !wide
  %1 = fx.conv(%0, %d, groups = 16, pad_before = [1, 1], pad_after = [1, 1]) : !wide
  %2 = fx.conv(%1, %p) : !t
  func.return %0, %2 : !wide, !t
}

// -----

// The residual is read after the write, so the last conv stays behind it.
// CHECK-LABEL: func.func @written_between
// CHECK:         kernel.launch
// CHECK:         fx.write
// CHECK:         onednn.convolution
!t = !fx.tensor<f32[1, 4, 64, 64] strides [16384, 1, 256, 4]>
!wide = !fx.tensor<f32[1, 16, 64, 64]>
!e = !fx.tensor<f32[16, 4, 1, 1]>
!d = !fx.tensor<f32[16, 1, 3, 3]>
!p = !fx.tensor<f32[4, 16, 1, 1]>
func.func @written_between(%x: !t, %y: !t, %e: !e {fx.weight = "e"}, %d: !d {fx.weight = "d"}, %p: !p {fx.weight = "p"}) -> !t {
  %0 = fx.conv(%x, %e) : !wide
  %1 = fx.conv(%0, %d, groups = 16, pad_before = [1, 1], pad_after = [1, 1]) : !wide
  %new = fx.write(%x, %y) : !t
  %2 = fx.conv(%1, %p) : !t
  %3 = fx.add(%2, %x) : !t
  func.return %3 : !t
}

// -----

// Not with a dilation, a strided neighbour, weights that may change, or a small image.
// CHECK-LABEL: func.func @apart
// CHECK-NOT:     kernel.
!t = !fx.tensor<f32[1, 4, 64, 64] strides [16384, 1, 256, 4]>
!wide = !fx.tensor<f32[1, 16, 64, 64]>
!d = !fx.tensor<f32[16, 1, 3, 3]>
!p = !fx.tensor<f32[4, 16, 1, 1]>
!half = !fx.tensor<f32[1, 4, 32, 32]>
!small = !fx.tensor<f32[1, 16, 32, 32]>
func.func @apart(%x: !wide, %s: !small, %given: !p, %d: !d {fx.weight = "d"}, %p: !p {fx.weight = "p"}) -> (!t, !half, !t, !half) {
  %0 = fx.conv(%x, %d, groups = 16, dilation = [2, 2], pad_before = [2, 2], pad_after = [2, 2]) : !wide
  %1 = fx.conv(%0, %p) : !t
  %2 = fx.conv(%x, %d, groups = 16, pad_before = [1, 1], pad_after = [1, 1]) : !wide
  %3 = fx.conv(%2, %p, stride = [2, 2]) : !half
  %4 = fx.conv(%x, %d, groups = 16, pad_before = [1, 1], pad_after = [1, 1]) : !wide
  %5 = fx.conv(%4, %given) : !t
  %6 = fx.conv(%s, %d, groups = 16, pad_before = [1, 1], pad_after = [1, 1]) : !small
  %7 = fx.conv(%6, %p) : !half
  func.return %1, %3, %5, %7 : !t, !half, !t, !half
}

// -----

// A stem joins the kernel, which reads the image in its own layout. With a fifth channel it does not.
// CHECK-LABEL: func.func @stem
// CHECK-NOT:     onednn.reorder(%x)
// CHECK:         kernel.launch(@{{[a-z_0-9]+}}, [%x,
// CHECK:         onednn.reorder(%five)
// CHECK:         onednn.convolution
// CHECK:         onednn.convolution
!wide = !fx.tensor<f32[1, 16, 64, 64]>
!d = !fx.tensor<f32[16, 1, 3, 3]>
func.func @stem(%x: !fx.tensor<f32[1, 3, 129, 129]>, %five: !fx.tensor<f32[1, 5, 129, 129]>, %d: !d {fx.weight = "d"},
    %s: !fx.tensor<f32[16, 3, 3, 3]> {fx.weight = "s"}, %t: !fx.tensor<f32[16, 5, 3, 3]> {fx.weight = "t"}) -> (!wide, !wide) {
  %0 = fx.conv(%x, %s, stride = [2, 2]) : !wide
  %1 = fx.conv(%0, %d, groups = 16, pad_before = [1, 1], pad_after = [1, 1]) : !wide
  %2 = fx.conv(%five, %t, stride = [2, 2]) : !wide
  %3 = fx.conv(%2, %d, groups = 16, pad_before = [1, 1], pad_after = [1, 1]) : !wide
  func.return %1, %3 : !wide, !wide
}
