// RUN: %roundtrip | filecheck %s

// CHECK-LABEL: @all
// CHECK-NEXT: %packed = onednn.reorder(%w) : !fx.tensor<f32[4, 4, 1] packed "Abc8a">
// CHECK-NEXT: %conv = onednn.convolution(%x, %packed, %b, stride = [1], post_ops = [add(%x), clip(0.0, 6.0), sum(%x)]) : !fx.tensor<f32[2, 4, 4]>
// CHECK-NEXT: %deconv = onednn.deconvolution(%conv, %packed, dilation = [2]) : !fx.tensor<f32[2, 4, 4]>
// CHECK-NEXT: %pool = onednn.pooling(%x, pad_before = [1], kernel = [2], kind = "average_with_padding") : !fx.tensor<f32[2, 4, 4]>
// CHECK-NEXT: %norm = onednn.layer_norm(%x, shift = %b, eps = 1.0e-05) : !fx.tensor<f32[2, 4, 4]>
// CHECK-NEXT: %soft = onednn.softmax(%x, axis = 1, log = true) : !fx.tensor<f32[2, 4, 4]>
// CHECK-NEXT: %act = onednn.eltwise(%x, swish(1.0)) : !fx.tensor<f32[2, 4, 4]>
// CHECK-NEXT: %diff = onednn.binary(%x, %act, "sub") : !fx.tensor<f32[2, 4, 4]>
// CHECK-NEXT: %product = onednn.matmul(%x, %x, post_ops = [gelu_erf]) : !fx.tensor<f32[2, 4, 4]>
// CHECK-NEXT: %inner = onednn.inner_product(%m, %m, %b) : !fx.tensor<f32[4, 4]>
// CHECK-NEXT: %both = onednn.concat([%x, %act], dim = 0) : !fx.tensor<f32[4, 4, 4]>
// CHECK-NEXT: %steps, %hidden, %cell = onednn.lstm(%x, %s, %s, %gates, %gates, %bias, reverse = true) : !fx.tensor<f32[2, 4, 4]>, !fx.tensor<f32[1, 1, 4, 4]>, !fx.tensor<f32[1, 1, 4, 4]>
func.func @all(
    %x: !fx.tensor<f32[2, 4, 4]>, %w: !fx.tensor<f32[4, 4, 1]>, %b: !fx.tensor<f32[4]>, %m: !fx.tensor<f32[4, 4]>,
    %s: !fx.tensor<f32[1, 1, 4, 4]>, %gates: !fx.tensor<f32[1, 1, 4, 4, 4]>, %bias: !fx.tensor<f32[1, 1, 4, 4]>) {
  %packed = onednn.reorder(%w) : !fx.tensor<f32[4, 4, 1] packed "Abc8a">
  %conv = onednn.convolution(%x, %packed, %b, stride = [1], post_ops = [add(%x), clip(0.0, 6.0), sum(%x)]) : !fx.tensor<f32[2, 4, 4]>
  %deconv = onednn.deconvolution(%conv, %packed, dilation = [2]) : !fx.tensor<f32[2, 4, 4]>
  %pool = onednn.pooling(%x, pad_before = [1], kernel = [2], kind = "average_with_padding") : !fx.tensor<f32[2, 4, 4]>
  %norm = onednn.layer_norm(%x, shift = %b, eps = 1.0e-05) : !fx.tensor<f32[2, 4, 4]>
  %soft = onednn.softmax(%x, axis = 1, log = true) : !fx.tensor<f32[2, 4, 4]>
  %act = onednn.eltwise(%x, swish(1.0)) : !fx.tensor<f32[2, 4, 4]>
  %diff = onednn.binary(%x, %act, "sub") : !fx.tensor<f32[2, 4, 4]>
  %product = onednn.matmul(%x, %x, post_ops = [gelu_erf]) : !fx.tensor<f32[2, 4, 4]>
  %inner = onednn.inner_product(%m, %m, %b) : !fx.tensor<f32[4, 4]>
  %both = onednn.concat([%x, %act], dim = 0) : !fx.tensor<f32[4, 4, 4]>
  %steps, %hidden, %cell = onednn.lstm(%x, %s, %s, %gates, %gates, %bias, reverse = true) : !fx.tensor<f32[2, 4, 4]>, !fx.tensor<f32[1, 1, 4, 4]>, !fx.tensor<f32[1, 1, 4, 4]>
  func.return
}
