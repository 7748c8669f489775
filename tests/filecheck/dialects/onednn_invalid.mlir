// RUN: fxdnn-opt %s --split-input-file --verify-diagnostics | filecheck %s

// CHECK: oneDNN cannot describe f64[4]
func.func @f(%x: !fx.tensor<f64[4]>) {
  %y = onednn.eltwise(%x, relu) : !fx.tensor<f64[4]>
  func.return
}

// -----

// CHECK: oneDNN cannot describe f32[4, 4] strides [1, 1]
func.func @f(%x: !fx.tensor<f32[4, 4]>) {
  %y = onednn.reorder(%x) : !fx.tensor<f32[4, 4] strides [1, 1]>
  func.return
}

// -----

// CHECK: only weights are packed
func.func @f(%x: !fx.tensor<f32[4, 4] packed "Ab8a">) {
  %y = onednn.eltwise(%x, relu) : !fx.tensor<f32[4, 4]>
  func.return
}

// -----

// CHECK: fx.relu: takes no packed tensor
func.func @f(%x: !fx.tensor<f32[4, 4] packed "Ab8a">) {
  %y = fx.relu(%x) : !fx.tensor<f32[4, 4]>
  func.return
}

// -----

// CHECK: 'algorithm' must be an algorithm such as
func.func @f(%x: !fx.tensor<f32[4, 4]>) {
  %y = onednn.eltwise(%x, clip(1.0)) : !fx.tensor<f32[4, 4]>
  func.return
}

// -----

// CHECK: onednn.reorder: keeps the shape
func.func @f(%x: !fx.tensor<f32[4, 2]>) {
  %y = onednn.reorder(%x) : !fx.tensor<f32[4, 4]>
  func.return
}

// -----

// CHECK: 'weights' must have the shape [4, 4]
func.func @f(%x: !fx.tensor<f32[4, 4]>, %w: !fx.tensor<f32[4, 5]>) {
  %y = onednn.inner_product(%x, %w) : !fx.tensor<f32[4, 4]>
  func.return
}

// -----

// CHECK: is not f32[4, 4]
func.func @f(%x: !fx.tensor<f32[4, 3]>) {
  %y = onednn.matmul(%x, %x) : !fx.tensor<f32[4, 4]>
  func.return
}

// -----

// CHECK: takes at most one sum
func.func @f(%x: !fx.tensor<f32[4, 4]>) {
  %y = onednn.matmul(%x, %x, post_ops = [sum(%x), sum(%x)]) : !fx.tensor<f32[4, 4]>
  func.return
}

// -----

// CHECK: sum cannot apply f32[4, 4] strides [1, 4]
func.func @f(%x: !fx.tensor<f32[4, 4] strides [1, 4]>) {
  %y = onednn.matmul(%x, %x, post_ops = [sum(%x)]) : !fx.tensor<f32[4, 4]>
  func.return
}

// -----

// CHECK: add cannot apply f32[4]
func.func @f(%x: !fx.tensor<f32[4, 4]>, %v: !fx.tensor<f32[4]>) {
  %y = onednn.matmul(%x, %x, post_ops = [add(%v)]) : !fx.tensor<f32[4, 4]>
  func.return
}

// -----

// CHECK: takes at most 32 post-ops
func.func @f(%x: !fx.tensor<f32[4, 4]>) {
  %y = onednn.matmul(%x, %x, post_ops = [abs, abs, abs, abs, abs, abs, abs, abs, abs, abs, abs, abs, abs, abs, abs, abs, abs, abs, abs, abs, abs, abs, abs, abs, abs, abs, abs, abs, abs, abs, abs, abs, abs]) : !fx.tensor<f32[4, 4]>
  func.return
}

// -----

// CHECK: the weights do not fit the channels
func.func @f(%x: !fx.tensor<f32[1, 4, 4]>, %w: !fx.tensor<f32[4, 3, 1]>) {
  %y = onednn.convolution(%x, %w) : !fx.tensor<f32[1, 4, 4]>
  func.return
}

// -----

// CHECK: this window does not map
func.func @f(%x: !fx.tensor<f32[1, 4, 4]>, %w: !fx.tensor<f32[4, 4, 2]>) {
  %y = onednn.convolution(%x, %w) : !fx.tensor<f32[1, 4, 4]>
  func.return
}

// -----

// CHECK: the scale and shift must be f32[4]
func.func @f(%x: !fx.tensor<f32[4, 4]>, %v: !fx.tensor<f32[3]>) {
  %y = onednn.layer_norm(%x, %v, eps = 0.1) : !fx.tensor<f32[4, 4]>
  func.return
}

// -----

// CHECK: there is no axis 2
func.func @f(%x: !fx.tensor<f32[4, 4]>) {
  %y = onednn.softmax(%x, axis = 2) : !fx.tensor<f32[4, 4]>
  func.return
}

// -----

// CHECK: the parts add up to 8
func.func @f(%x: !fx.tensor<f32[4, 4]>) {
  %y = onednn.concat([%x, %x], dim = 0) : !fx.tensor<f32[4, 4]>
  func.return
}
