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

// CHECK: magnitudes are f32, and for int4
func.func @main(%w: !fx.tensor<f32[4, 8]>, %m: !fx.tensor<f32[8]>) {
  %0, %1 = fx.quantize_weights(%w, %m, format = "int8") : !fx.tensor<i8[4, 8]>, !fx.tensor<f32[4, 1]>
  func.return
}

// -----

// CHECK: magnitudes{{.*}}[32]
func.func @main(%w: !fx.tensor<f32[4, 32]>, %m: !fx.tensor<f32[8]>) {
  %0 = fx.quantize_weights(%w, %m, format = "int4") : !fx.tensor<ui8[4, 16]>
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

// -----

// CHECK: takes x in i8, and its scales in f32
func.func @main(%x: !fx.tensor<f32[2, 8]>, %w: !fx.tensor<i8[4, 8]>, %s: !fx.tensor<f32[2, 1]>) {
  %0 = fx.quantized_linear(%x, %w, x_scales = %s) : !fx.tensor<f32[2, 4]>
  func.return
}

// -----

// CHECK: x, its scales and the result need that axis
func.func @main(%x: !fx.tensor<i8[2, 8]>, %w: !fx.tensor<i8[4, 8]>, %s: !fx.tensor<f32[2, 1]>) {
  %0 = fx.quantized_linear(%x, %w, x_scales = %s, dim = 2) : !fx.tensor<f32[2, 4]>
  func.return
}

// -----

// CHECK: 'x_scales' must have the shape [2, 1]
func.func @main(%x: !fx.tensor<i8[2, 8]>, %w: !fx.tensor<i8[4, 8]>, %s: !fx.tensor<f32[3, 1]>) {
  %0 = fx.quantized_linear(%x, %w, x_scales = %s) : !fx.tensor<f32[2, 4]>
  func.return
}

// -----

// CHECK: the groups of 'x_scales' must divide the inputs
func.func @main(%x: !fx.tensor<i8[2, 8]>, %w: !fx.tensor<i8[4, 8]>, %s: !fx.tensor<f32[2, 3]>) {
  %0 = fx.quantized_linear(%x, %w, x_scales = %s) : !fx.tensor<f32[2, 4]>
  func.return
}

// -----

// CHECK: the axis must have an even size from 2 up
func.func @main(%x: !fx.tensor<f32[2, 7]>) {
  %0 = fx.int8_scale(%x, dims = [1]) : !fx.tensor<f32[2, 1]>
  func.return
}

// -----

// CHECK: integer products, and no others, take weights in fours
kernel.linear @k(%x: !fx.tensor<f32[2, 8]>, %p: !fx.tensor<i8[1, 2, 16, 4]>) -> !fx.tensor<f32[2, 4]> {
  %w = kernel.unpack(%p) : !fx.tensor<f32[4, 8]>
  %y = fx.linear(%x, %w) : !fx.tensor<f32[2, 4]>
  kernel.yield(%y)
}

// -----

// CHECK: only integers can be in fours
kernel.linear @k(%x: !fx.tensor<f32[2, 8]>, %p: !fx.tensor<f32[1, 2, 16, 4]>) -> !fx.tensor<f32[2, 4]> {
  %w = kernel.unpack(%p) : !fx.tensor<f32[4, 8]>
  %y = fx.linear(%x, %w) : !fx.tensor<f32[2, 4]>
  kernel.yield(%y)
}

// -----

// CHECK: the groups must be multiples of 4 inputs
kernel.linear @k(%x: !fx.tensor<i8[2, 8]>, %p: !fx.tensor<i8[1, 2, 16, 4]>, %s: !fx.tensor<f32[2, 4]>) -> !fx.tensor<f32[2, 4]> {
  %w = kernel.unpack(%p) : !fx.tensor<f32[4, 8]>
  %y = fx.quantized_linear(%x, %w, x_scales = %s) : !fx.tensor<f32[2, 4]>
  kernel.yield(%y)
}

// -----

// CHECK: the inputs of a row must be adjacent
kernel.linear @k(%x: !fx.tensor<i8[2, 8] strides [1, 2]>, %p: !fx.tensor<i8[1, 2, 16, 4]>, %s: !fx.tensor<f32[2, 1]>) -> !fx.tensor<f32[2, 4]> {
  %w = kernel.unpack(%p) : !fx.tensor<f32[4, 8]>
  %y = fx.quantized_linear(%x, %w, x_scales = %s) : !fx.tensor<f32[2, 4]>
  kernel.yield(%y)
}
