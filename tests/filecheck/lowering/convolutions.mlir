// RUN: fxdnn-opt %s --split-input-file -p fx-fuse-tails,lower-to-onednn,fx-cse,fx-hoist | filecheck %s
// RUN: fxdnn-opt %s --split-input-file -p 'fx-fuse-tails,lower-to-onednn{in_place=false}' | filecheck %s --check-prefix APART
// RUN: fxdnn-opt %s --split-input-file -p 'lower-to-onednn{target=none}' | filecheck %s --check-prefix NONE

// APART-NOT: sum(
// NONE-NOT: onednn.

// A chain stays channels-last, with a reorder at each end. One weight used twice is packed once.
// CHECK-LABEL: func.func private @prepare
// CHECK-NEXT:    onednn.reorder({{.*}}) : !fx.tensor<f32[8, 8, 3, 3] packed "Abcd8a">
// CHECK-NEXT:    func.return
// CHECK-LABEL: func.func @main
// CHECK-NEXT:    %[[W:.*]] = func.call @prepare(%w)
// CHECK-NEXT:    %[[X:.*]] = onednn.reorder(%x) : !fx.tensor<f32[2, 8, 6, 6] strides [288, 1, 48, 8]>
// CHECK-NEXT:    %[[A:.*]] = onednn.convolution(%[[X]], %[[W]], %b, {{.*}}post_ops = [relu])
// CHECK-NEXT:    %[[B:.*]] = onednn.convolution(%[[A]], %[[W]], {{.*}}post_ops = [clip(0.0, 6.0)])
// CHECK-NEXT:    %[[C:.*]] = onednn.convolution(%[[B]], %[[W]], {{.*}}post_ops = [sum(%[[A]]), relu])
// CHECK-NEXT:    %[[P:.*]] = onednn.pooling(%[[C]], stride = [2, 2], kernel = [2, 2], kind = "max")
// CHECK-NEXT:    %[[Y:.*]] = onednn.reorder(%[[P]]) : !fx.tensor<f32[2, 8, 3, 3]>
// CHECK-NEXT:    func.return %[[Y]]
!t = !fx.tensor<f32[2, 8, 6, 6]>
func.func @main(%x: !t, %w: !fx.tensor<f32[8, 8, 3, 3]> {fx.weight = "w"}, %b: !fx.tensor<f32[8]> {fx.weight = "b"}) -> !fx.tensor<f32[2, 8, 3, 3]> {
  %0 = fx.conv(%x, %w, %b, pad_before = [1, 1], pad_after = [1, 1]) : !t
  %1 = fx.relu(%0) : !t
  %2 = fx.conv(%1, %w, pad_before = [1, 1], pad_after = [1, 1]) : !t
  %3 = fx.clamp(%2, 0.0, 6.0) : !t
  %4 = fx.conv(%3, %w, pad_before = [0, 2], pad_after = [2, 0]) : !t
  %5 = fx.add(%4, %1) : !t
  %6 = fx.relu(%5) : !t
  %7 = fx.pool(%6, stride = [2, 2], kernel = [2, 2], kind = "max") : !fx.tensor<f32[2, 8, 3, 3]>
  func.return %7 : !fx.tensor<f32[2, 8, 3, 3]>
}

// -----

// No sum overwrites the conv's own input, an argument, a weight, a result, or a view of something live.
// CHECK-LABEL: func.func @not_in_place
// CHECK-NOT:     sum(
// CHECK:         func.return
!t = !fx.tensor<f32[1, 4, 3, 3] strides [36, 1, 12, 4]>
!swapped = !fx.tensor<f32[1, 4, 3, 3] strides [36, 1, 4, 12]>
!w = !fx.tensor<f32[4, 4, 1, 1]>
func.func @not_in_place(%x: !t, %y: !t, %w: !w, %table: !t {fx.weight = "table"}) -> (!t, !t, !t) {
  %own = fx.conv(%x, %w) : !t
  %c0 = fx.conv(%own, %w) : !t
  %s0 = fx.add(%c0, %own) : !t
  %c1 = fx.conv(%s0, %w) : !t
  %s1 = fx.add(%c1, %y) : !t
  %c2 = fx.conv(%s1, %w) : !t
  %s2 = fx.add(%c2, %table) : !t
  %result = fx.conv(%y, %w) : !t
  %c3 = fx.conv(%s2, %w) : !t
  %s3 = fx.add(%c3, %result) : !t
  %live = fx.conv(%result, %w) : !t
  %there = fx.permute(%live, [0, 1, 3, 2]) : !swapped
  %back = fx.permute(%there, [0, 1, 3, 2]) : !t
  %c4 = fx.conv(%s3, %w) : !t
  %s4 = fx.add(%c4, %back) : !t
  %a = fx.conv(%s4, %w) : !t
  %b = fx.conv(%live, %w) : !t
  func.return %result, %a, %b : !t, !t, !t
}

// -----

// CHECK-LABEL: func.func @kinds
// CHECK:         onednn.reorder({{.*}}) : !fx.tensor<f32[2, 3, 2, 3] packed "aBcd8b">
// CHECK-NEXT:    onednn.convolution({{.*}}, stride = [2], dilation = [2], post_ops = [hardswish(
// CHECK:         onednn.reorder({{.*}}) : !fx.tensor<f32[4, 1, 1, 2, 2, 2] packed "aBcdef8b">
// CHECK:         onednn.convolution({{.*}}post_ops = [mul(%{{.*}}), logistic])
// CHECK:         onednn.reorder({{.*}}) : !fx.tensor<f32[2, 3, 2, 2, 2] packed "aBcde8b">
// CHECK-NEXT:    onednn.deconvolution({{.*}}, stride = [3, 2], post_ops = [gelu_erf])
// CHECK:         fx.conv(%double, %dw)
func.func @kinds(
    %line: !fx.tensor<f32[2, 4, 9]>, %lw: !fx.tensor<f32[6, 2, 3]>,
    %cube: !fx.tensor<f32[1, 4, 3, 3, 3]>, %cw: !fx.tensor<f32[4, 1, 2, 2, 2]>, %gain: !fx.tensor<f32[4, 1, 1, 1]>,
    %image: !fx.tensor<f32[1, 4, 3, 3]>, %tw: !fx.tensor<f32[4, 3, 2, 2]>,
    %double: !fx.tensor<f64[1, 2, 3]>, %dw: !fx.tensor<f64[2, 2, 1]>)
    -> (!fx.tensor<f32[2, 6, 3]>, !fx.tensor<f32[1, 4, 2, 2, 2]>, !fx.tensor<f32[1, 6, 10, 7]>, !fx.tensor<f64[1, 2, 3]>) {
  %0 = fx.conv(%line, %lw, stride = [2], dilation = [2], groups = 2) : !fx.tensor<f32[2, 6, 3]>
  %grouped = fx.hardswish(%0) : !fx.tensor<f32[2, 6, 3]>
  %1 = fx.conv(%cube, %cw, groups = 4) : !fx.tensor<f32[1, 4, 2, 2, 2]>
  %2 = fx.mul(%1, %gain) : !fx.tensor<f32[1, 4, 2, 2, 2]>
  %depthwise = fx.sigmoid(%2) : !fx.tensor<f32[1, 4, 2, 2, 2]>
  %3 = fx.conv_transpose(%image, %tw, stride = [3, 2], groups = 2) : !fx.tensor<f32[1, 6, 10, 7]>
  %up = fx.gelu(%3) : !fx.tensor<f32[1, 6, 10, 7]>
  %wide = fx.conv(%double, %dw) : !fx.tensor<f64[1, 2, 3]>
  func.return %grouped, %depthwise, %up, %wide
      : !fx.tensor<f32[2, 6, 3]>, !fx.tensor<f32[1, 4, 2, 2, 2]>, !fx.tensor<f32[1, 6, 10, 7]>, !fx.tensor<f64[1, 2, 3]>
}

// -----

// A flat view, an op of PyTorch's and a write all get eager's strides.
// CHECK-LABEL: func.func @observers
// CHECK:         %[[C:.*]] = onednn.convolution(
// CHECK-NEXT:    %[[E:.*]] = onednn.reorder(%[[C]]) : !fx.tensor<f32[1, 4, 3, 3]>
// CHECK-NEXT:    %[[F:.*]] = fx.reshape(%[[E]])
// CHECK-NEXT:    fx.call "aten.cumsum.default"(%[[F]], 0)
// CHECK:         %[[D:.*]] = onednn.convolution(
// CHECK-NEXT:    %[[G:.*]] = onednn.reorder(%[[D]]) : !fx.tensor<f32[1, 4, 3, 3]>
// CHECK-NEXT:    %[[R:.*]] = fx.slice(%[[G]], dim = 1)
// CHECK:         fx.write(%[[R]],
!t = !fx.tensor<f32[1, 4, 3, 3]>
!plane = !fx.tensor<f32[1, 1, 3, 3]>
func.func @observers(%x: !t, %w: !fx.tensor<f32[4, 4, 1, 1]>, %p: !plane) -> (!fx.tensor<f32[36]>, !t) {
  %c = fx.conv(%x, %w) : !t
  %flat = fx.reshape(%c) : !fx.tensor<f32[36]>
  %sums = fx.call "aten.cumsum.default"(%flat, 0) : !fx.tensor<f32[36]>
  %d = fx.conv(%c, %w) : !t
  %first = fx.slice(%d, dim = 1) : !plane
  %written = fx.write(%first, %p) : !plane
  %e = fx.conv(%d, %w) : !t
  func.return %sums, %e : !fx.tensor<f32[36]>, !t
}
