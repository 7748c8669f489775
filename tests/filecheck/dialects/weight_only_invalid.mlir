// RUN: fxdnn-opt %s --split-input-file --verify-diagnostics | filecheck %s

// CHECK: ui8[4, 8] does not hold 4 x 8 weights
func.func @main(%x: !fx.tensor<f32[2, 8]>, %w: !fx.tensor<ui8[4, 8]>) {
  %0 = fx.weight_only_linear(%x, %w) : !fx.tensor<f32[2, 4]>
  func.return
}

// -----

// CHECK: the groups must divide the weights' rows
func.func @main(%x: !fx.tensor<f32[2, 6]>, %w: !fx.tensor<ui8[4, 3]>, %s: !fx.tensor<f32[4, 2]>) {
  %0 = fx.weight_only_linear(%x, %w, none, %s) : !fx.tensor<f32[2, 4]>
  func.return
}

// -----

// CHECK: offsets need scales
func.func @main(%x: !fx.tensor<f32[2, 8]>, %w: !fx.tensor<i8[4, 8]>, %s: !fx.tensor<f32[4, 2]>) {
  %0 = fx.weight_only_linear(%x, %w, none, none, %s) : !fx.tensor<f32[2, 4]>
  func.return
}

// -----

// CHECK: int4 takes a multiple of 32 inputs
func.func @main(%w: !fx.tensor<f32[4, 8]>) {
  %0 = fx.quantize_weights(%w, format = "int4") : !fx.tensor<ui8[4, 4]>
  func.return
}

// -----

// CHECK: the results must be i8[4, 8], f32[4, 1]
func.func @main(%w: !fx.tensor<f32[4, 8]>) {
  %0 = fx.quantize_weights(%w, format = "int8") : !fx.tensor<i8[4, 8]>
  func.return
}

// -----

// CHECK: f32[1, 8, 16] must be a contiguous [2, n, 16]
func.func @main(%p: !fx.tensor<f32[1, 8, 16]>) {
  %0 = kernel.unpack(%p) : !fx.tensor<f32[17, 8]>
  func.return
}
