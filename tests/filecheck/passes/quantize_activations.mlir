// RUN: fxdnn-opt %s -p fx-quantize-activations | filecheck %s
// RUN: fxdnn-opt %s -p 'fx-quantize-activations{group=32}' | filecheck %s --check-prefix GROUPS
// RUN: fxdnn-opt %s -p fx-quantize-activations,fx-cse,fx-fuse-loops | filecheck %s --check-prefix FUSED
// RUN: not fxdnn-opt %s -p 'fx-quantize-activations{group=8}' 2>&1 | filecheck %s --check-prefix BAD
// END.
// NO-RUN: the pass changes the results on purpose

// BAD: group must be 0 or a multiple of 32, not 8

!x = !fx.tensor<f32[3, 64]>
!w = !fx.tensor<f32[64, 64]>

// CHECK-LABEL: @after_a_norm
// CHECK:         %[[S:.*]] = fx.int8_scale(%n, dims = [1], pairs = true) : !fx.tensor<f32[3, 1]>
// CHECK-NEXT:    %[[Q:.*]] = fx.quantize(%n, %[[S]], 0, low = -127, high = 127) : !fx.tensor<i8[3, 64]>
// CHECK-NEXT:    fx.quantize_weights(%w, format = "int8")
// CHECK-NEXT:    fx.quantized_linear(%[[Q]], %{{.*}}, %bias, %{{.*}}, x_scales = %[[S]], pairs = true)
// GROUPS-LABEL: @after_a_norm
// GROUPS:         fx.int8_scale({{.*}}, dims = [2], pairs = true) : !fx.tensor<f32[3, 2, 1]>
// FUSED-LABEL: @after_a_norm
// FUSED:         fx.fused(%x, kind = "loop")
// FUSED:           fx.layer_norm(
// FUSED-NEXT:      fx.int8_scale(
// FUSED-NEXT:      fx.quantize(
// FUSED-NEXT:      fx.yield(
// FUSED-NOT:     fx.int8_scale(
// FUSED:         func.return
func.func @after_a_norm(
  %x: !x, %w: !w {fx.weight = "w"}, %v: !w {fx.weight = "v"}, %bias: !fx.tensor<f32[64]>
) -> (!x, !x) {
  %n = fx.layer_norm(%x, eps = 1.0e-05) : !x
  %0 = fx.linear(%n, %w, %bias) : !x
  %1 = fx.linear(%n, %v) : !x
  func.return %0, %1 : !x, !x
}

// CHECK-LABEL: @groups_follow_the_weights
// CHECK:         fx.int8_scale({{.*}}, dims = [2]) : !fx.tensor<f32[3, 2, 1]>
// CHECK:         fx.quantized_linear(%{{.*}}, %w, scales = %s, offsets = %s, x_scales = %{{[^,]*}}) :
func.func @groups_follow_the_weights(
  %x: !x, %w: !fx.tensor<ui8[64, 32]> {fx.weight = "w"}, %s: !fx.tensor<bf16[64, 2]> {fx.weight = "s"}
) -> !x {
  %0 = fx.weight_only_linear(%x, %w, none, %s, %s) : !x
  func.return %0 : !x
}

// CHECK-LABEL: @strided_convolution
// CHECK:         fx.slice(%x, dim = 2, step = 2)
// CHECK:         fx.int8_scale({{.*}}, dims = [1], pairs = true) : !fx.tensor<f32[1, 1, 3]>
// CHECK:         fx.quantized_linear({{.*}}, dim = 1, pairs = true) : !fx.tensor<f32[1, 64, 3]>
func.func @strided_convolution(
  %x: !fx.tensor<f32[1, 64, 5]>, %w: !fx.tensor<f32[64, 64, 1]> {fx.weight = "w"}
) -> !fx.tensor<f32[1, 64, 3]> {
  %0 = fx.conv(%x, %w, stride = [2]) : !fx.tensor<f32[1, 64, 3]>
  func.return %0 : !fx.tensor<f32[1, 64, 3]>
}

// CHECK-LABEL: @stay_in_float
// CHECK-NOT:     fx.quantize
func.func @stay_in_float(
  %x: !x, %changing: !w, %few: !fx.tensor<f32[8, 64]> {fx.weight = "few"},
  %y: !fx.tensor<f32[3, 66]>, %odd: !fx.tensor<f32[64, 66]> {fx.weight = "odd"},
  %w: !fx.tensor<i8[64, 64]> {fx.weight = "w"}, %fine: !fx.tensor<f32[64, 8]> {fx.weight = "fine"},
  %image: !fx.tensor<f32[1, 64, 5]>, %window: !fx.tensor<f32[64, 64, 3]> {fx.weight = "window"},
  %point: !fx.tensor<f32[64, 64, 1]> {fx.weight = "point"}
) -> (!x, !fx.tensor<f32[3, 8]>, !x, !x, !fx.tensor<f32[1, 64, 3]>, !fx.tensor<f32[1, 64, 6]>) {
  %0 = fx.linear(%x, %changing) : !x
  %1 = fx.linear(%x, %few) : !fx.tensor<f32[3, 8]>
  %2 = fx.linear(%y, %odd) : !x
  %3 = fx.weight_only_linear(%x, %w, none, %fine) : !x
  %4 = fx.conv(%image, %window) : !fx.tensor<f32[1, 64, 3]>
  %5 = fx.conv(%image, %point, pad_before = [1]) : !fx.tensor<f32[1, 64, 6]>
  func.return %0, %1, %2, %3, %4, %5 : !x, !fx.tensor<f32[3, 8]>, !x, !x, !fx.tensor<f32[1, 64, 3]>, !fx.tensor<f32[1, 64, 6]>
}
