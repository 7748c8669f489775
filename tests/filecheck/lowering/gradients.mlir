// RUN: fxdnn-opt %s -p lower-to-onednn | filecheck %s

// CHECK-LABEL: @grouped
// CHECK:         %[[PACKED:.*]] = onednn.convolution_weight_gradient({{.*}}, stride = [2]) : !fx.tensor<f32[2, 3, 2, 3] packed "aBcd8b">
// CHECK-NEXT:    %[[PLAIN:.*]] = onednn.reorder(%[[PACKED]]) : !fx.tensor<f32[2, 3, 2, 3]>
// CHECK-NEXT:    fx.reshape(%[[PLAIN]]) : !fx.tensor<f32[6, 2, 3]>
func.func @grouped(%x: !fx.tensor<f32[2, 4, 10]>, %g: !fx.tensor<f32[2, 6, 4]>) -> !fx.tensor<f32[6, 2, 3]> {
  %0 = fx.conv_weight_gradient(%x, %g, stride = [2], groups = 2) : !fx.tensor<f32[6, 2, 3]>
  func.return %0 : !fx.tensor<f32[6, 2, 3]>
}

// CHECK-LABEL: @no_primitive
// CHECK-NEXT:    fx.conv_weight_gradient
func.func @no_primitive(%x: !fx.tensor<f64[2, 4, 5]>, %g: !fx.tensor<f64[2, 6, 4]>) -> !fx.tensor<f64[6, 4, 2]> {
  %0 = fx.conv_weight_gradient(%x, %g, pad_before = [1], dilation = [2]) : !fx.tensor<f64[6, 4, 2]>
  func.return %0 : !fx.tensor<f64[6, 4, 2]>
}

!x = !fx.tensor<f32[2, 4, 3, 3]>
!i = !fx.tensor<i64[2, 4, 3, 3]>

// CHECK-LABEL: @after_a_convolution
// CHECK:         %[[Y:.*]] = onednn.convolution
// CHECK-NEXT:    fx.call "aten.max_pool2d_with_indices.default"(%[[Y]], [1, 1]) : {{.*}}strides [36, 1, 12, 4]>, {{.*}}strides [36, 1, 12, 4]>
func.func @after_a_convolution(%x: !x, %w: !fx.tensor<f32[4, 4, 1, 1]>) -> (!x, !i) {
  %0 = fx.conv(%x, %w) : !x
  %1, %2 = fx.call "aten.max_pool2d_with_indices.default"(%0, [1, 1]) : !x, !i
  func.return %1, %2 : !x, !i
}

// CHECK-LABEL: @contiguous
// CHECK-NOT:     strides
// CHECK:         func.return
func.func @contiguous(%x: !x) -> (!x, !i) {
  %0, %1 = fx.call "aten.max_pool2d_with_indices.default"(%x, [1, 1]) : !x, !i
  func.return %0, %1 : !x, !i
}
