// RUN: fxdnn-opt %s --split-input-file --verify-diagnostics | filecheck %s

// CHECK: converts between f32 and ui8 or i8
func.func @f(%x: !fx.tensor<f64[4]>) {
  %y = fx.quantize(%x, 0.1, 0, low = 0, high = 255) : !fx.tensor<ui8[4]>
  func.return
}

// -----

// CHECK: 'low' and 'high' must ascend from -128 to 127
func.func @f(%x: !fx.tensor<f32[4]>) {
  %y = fx.quantize(%x, 0.1, 0, low = 0, high = 255) : !fx.tensor<i8[4]>
  func.return
}

// -----

// CHECK: 'scale' cannot be 0.0
func.func @f(%x: !fx.tensor<f32[4]>) {
  %y = fx.quantize(%x, 0.0, 0, low = 0, high = 255) : !fx.tensor<ui8[4]>
  func.return
}

// -----

// CHECK: 'scale' does not broadcast to x
func.func @f(%x: !fx.tensor<i8[4]>, %s: !fx.tensor<f32[3]>) {
  %y = fx.dequantize(%x, %s, 0) : !fx.tensor<f32[4]>
  func.return
}

// -----

// CHECK: takes x in ui8 and the weight in i8
func.func @f(%x: !fx.tensor<i8[4, 4]>, %s: !fx.tensor<f32[4]>) {
  %y = fx.int8_linear(%x, %x, %s, %s) : !fx.tensor<f32[4, 4]>
  func.return
}

// -----

// CHECK: 'scales' must be f32[4]
func.func @f(%x: !fx.tensor<ui8[4, 4]>, %w: !fx.tensor<i8[4, 4]>, %s: !fx.tensor<f32[1]>) {
  %y = onednn.inner_product(%x, %w, scales = %s) : !fx.tensor<f32[4, 4]>
  func.return
}

// -----

// CHECK: only scales ui8 times i8
func.func @f(%x: !fx.tensor<f32[4, 4]>, %s: !fx.tensor<f32[4]>) {
  %y = onednn.inner_product(%x, %x, scales = %s) : !fx.tensor<f32[4, 4]>
  func.return
}
