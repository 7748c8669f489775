// RUN: fxdnn-opt %s -p fx-int8-linears | filecheck %s

!x = !fx.tensor<f32[3, 64]>
!w = !fx.tensor<f32[64, 64]>
!q = !fx.tensor<i8[64, 64]>

// CHECK-LABEL: @unsigned_with_a_zero_point
// CHECK-DAG:     fx.sub(%x, 128) : !fx.tensor<i32[3, 64]>
// CHECK-DAG:     fx.sum(
// CHECK:         %[[Y:.*]] = fx.quantized_linear(%{{.*}}, %q, %{{.*}}, %{{.*}}, x_scales = %{{[^,]*}}) :
// CHECK-NEXT:    fx.add(%[[Y]], %bias)
func.func @unsigned_with_a_zero_point(
  %x: !fx.tensor<ui8[3, 64]>, %q: !q {fx.weight = "q"}, %bias: !fx.tensor<f32[64]> {fx.weight = "bias"}
) -> !x {
  %0 = fx.dequantize(%x, 0.5, 3) : !x
  %1 = fx.dequantize(%q, 0.25, 0) : !w
  %2 = fx.linear(%0, %1, %bias) : !x
  func.return %2 : !x
}

// CHECK-LABEL: @symmetric
// CHECK-NOT:     fx.sum(
// CHECK:         fx.quantized_linear(%x, %q, scales =
func.func @symmetric(%x: !fx.tensor<i8[3, 64]>, %q: !q {fx.weight = "q"}) -> !x {
  %0 = fx.dequantize(%x, 0.5, 0) : !x
  %1 = fx.dequantize(%q, 0.25, 0) : !w
  %2 = fx.linear(%0, %1) : !x
  func.return %2 : !x
}

// CHECK-LABEL: @stay_in_float
// CHECK-NOT:     fx.quantized_linear
func.func @stay_in_float(
  %x: !fx.tensor<i8[3, 64]>, %q: !q {fx.weight = "q"}, %changing: !q, %few: !fx.tensor<i8[8, 64]> {fx.weight = "few"}
) -> (!x, !x, !fx.tensor<f32[3, 8]>) {
  %0 = fx.dequantize(%x, 0.5, 0) : !x
  %1 = fx.dequantize(%q, 0.25, 1) : !w
  %2 = fx.linear(%0, %1) : !x
  %3 = fx.dequantize(%changing, 0.25, 0) : !w
  %4 = fx.linear(%0, %3) : !x
  %5 = fx.dequantize(%few, 0.25, 0) : !fx.tensor<f32[8, 64]>
  %6 = fx.linear(%0, %5) : !fx.tensor<f32[3, 8]>
  func.return %2, %4, %6 : !x, !x, !fx.tensor<f32[3, 8]>
}
