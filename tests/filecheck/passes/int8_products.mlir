// RUN: fxdnn-opt %s -p fx-int8-products | filecheck %s

!q = !fx.tensor<ui8[1, 4, 5, 5]>
!f = !fx.tensor<f32[1, 4, 5, 5]>
!w = !fx.tensor<i8[4, 4]>
!m = !fx.tensor<f32[4, 4]>

// The input is padded with its zero point. The lower bound does the relu's work.

// CHECK-LABEL: @residual
// CHECK:         fx.concat({{.*}}dim = 3) : !fx.tensor<ui8[1, 4, 5, 7]
// CHECK:         fx.concat({{.*}}dim = 2) : !fx.tensor<ui8[1, 4, 7, 7]
// CHECK:         fx.fused({{.*}}kind = "tail") : !fx.tensor<ui8[1, 4, 5, 5]>
// CHECK-NEXT:    ^
// CHECK-NEXT:      fx.int8_conv(%{{\w+}}, %{{\w+}}, %{{\w+}}, %{{\w+}}) :
// CHECK-NEXT:      fx.add(
// CHECK-NEXT:      fx.mul(
// CHECK-NEXT:      fx.quantize(%{{.*}}, 1.0, 0, low = 0, high = 255)
// CHECK-NOT:     fx.dequantize
func.func @residual(%x: !q, %skip: !q, %w: !fx.tensor<i8[4, 4, 3, 3]> {fx.weight = "w"}, %positive: !fx.tensor<f32[4, 1, 1, 1]> {fx.weight = "s"}) -> !q {
  %0 = fx.dequantize(%x, 0.5, 1) : !f
  %1 = fx.dequantize(%w, %positive, 0) : !fx.tensor<f32[4, 4, 3, 3]>
  %2 = fx.dequantize(%skip, 4.0, -2) : !f
  %3 = fx.conv(%0, %1, pad_before = [1, 1], pad_after = [1, 1]) : !f
  %4 = fx.add(%2, %3) : !f
  %5 = fx.relu(%4) : !f
  %6 = fx.quantize(%5, 0.13, 0, low = 0, high = 255) : !q
  func.return %6 : !q
}

// CHECK-LABEL: @found_on_each_call
// CHECK:         fx.int8_linear(
// CHECK-NEXT:    fx.tanh(
// CHECK-NEXT:    fx.yield(
func.func @found_on_each_call(%x: !w, %scale: !fx.tensor<f64[1, 1]>, %zero: !fx.tensor<i64[1, 1]>, %w: !w {fx.weight = "w"}) -> !m {
  %0 = fx.dequantize(%x, %scale, %zero) : !m
  %1 = fx.dequantize(%w, 0.25, 0) : !m
  %2 = fx.linear(%0, %1) : !m
  %3 = fx.tanh(%2) : !m
  func.return %3 : !m
}

// A weight with a zero point, with scales along its inputs, or that is an input; and an activation with many scales.

// CHECK-LABEL: @stays
// CHECK-NOT:     fx.int8_linear
func.func @stays(%x: !w, %w: !w {fx.weight = "w"}, %row: !fx.tensor<f32[1, 4]> {fx.weight = "s"}) -> (!m, !m, !m, !m) {
  %a = fx.dequantize(%x, 0.5, 0) : !m
  %shifted = fx.dequantize(%w, 0.25, 1) : !m
  %by_input = fx.dequantize(%w, %row, 0) : !m
  %many = fx.dequantize(%x, %row, 0) : !m
  %plain = fx.dequantize(%w, 0.25, 0) : !m
  %0 = fx.linear(%a, %shifted) : !m
  %1 = fx.linear(%a, %by_input) : !m
  %2 = fx.linear(%a, %a) : !m
  %3 = fx.linear(%many, %plain) : !m
  func.return %0, %1, %2, %3 : !m, !m, !m, !m
}

// CHECK-LABEL: @too_long
// CHECK-NOT:     fx.int8_linear
func.func @too_long(%x: !fx.tensor<ui8[70000]>, %w: !fx.tensor<i8[1, 70000]> {fx.weight = "w"}) -> !fx.tensor<f32[1]> {
  %0 = fx.dequantize(%x, 0.5, 0) : !fx.tensor<f32[70000]>
  %1 = fx.dequantize(%w, 0.25, 0) : !fx.tensor<f32[1, 70000]>
  %2 = fx.linear(%0, %1) : !fx.tensor<f32[1]>
  func.return %2 : !fx.tensor<f32[1]>
}

// CHECK-LABEL: @padding_of_unknown_value
// CHECK-NOT:     fx.int8_conv
func.func @padding_of_unknown_value(%x: !q, %zero: !fx.tensor<i64[]>, %w: !fx.tensor<i8[4, 4, 3, 3]> {fx.weight = "w"}) -> (!f, !f) {
  %found = fx.dequantize(%x, 0.5, %zero) : !f
  %too_large = fx.dequantize(%x, 0.5, 256) : !f
  %weight = fx.dequantize(%w, 0.25, 0) : !fx.tensor<f32[4, 4, 3, 3]>
  %0 = fx.conv(%found, %weight, pad_before = [1, 1], pad_after = [1, 1]) : !f
  %1 = fx.conv(%too_large, %weight, pad_before = [1, 1], pad_after = [1, 1]) : !f
  func.return %0, %1 : !f, !f
}

// CHECK-LABEL: @integers_written_between
// CHECK-NOT:     fx.int8_linear
func.func @integers_written_between(%x: !w, %w: !w {fx.weight = "w"}) -> !m {
  %0 = fx.dequantize(%x, 0.5, 0) : !m
  %1 = fx.write(%x, %w) : !w
  %2 = fx.dequantize(%w, 0.25, 0) : !m
  %3 = fx.linear(%0, %2) : !m
  func.return %3 : !m
}

// A tail ends at a value with a second user, and before a quantization with a negative scale.

// CHECK-LABEL: @short_tails
// CHECK:           fx.int8_linear(
// CHECK-NEXT:      fx.relu(
// CHECK-NEXT:      fx.yield(
// CHECK:         fx.quantize(%{{.*}}, 0.3, 0,
// CHECK:           fx.int8_linear(
// CHECK-NEXT:      fx.yield(
// CHECK:         fx.quantize(%{{.*}}, -0.3, 0,
func.func @short_tails(%x: !w, %w: !w {fx.weight = "w"}) -> (!m, !w, !w) {
  %a = fx.dequantize(%x, 4.0, 0) : !m
  %weight = fx.dequantize(%w, 0.25, 0) : !m
  %0 = fx.linear(%a, %weight) : !m
  %1 = fx.relu(%0) : !m
  %2 = fx.quantize(%1, 0.3, 0, low = -128, high = 127) : !w
  %3 = fx.linear(%a, %weight) : !m
  %4 = fx.quantize(%3, -0.3, 0, low = -128, high = 127) : !w
  func.return %1, %2, %4 : !m, !w, !w
}
