// RUN: fxdnn-opt %s -p fx-int8-products,fx-hoist,lower-to-onednn,fx-hoist | filecheck %s
// END.
// NO-RUN: a CPU without VNNI refuses these primitives; tests/lowering/test_int8.py runs them where it can.

!q = !fx.tensor<ui8[1, 8, 5, 5] strides [200, 1, 40, 8]>
!f = !fx.tensor<f32[1, 8, 5, 5] strides [200, 1, 40, 8]>

// CHECK-LABEL: func.func @main
// CHECK:         %[[A:.*]] = onednn.convolution(%x, %{{\w+}}, %{{\w+}}, scales = %{{\w+}}) : !fx.tensor<ui8
// CHECK-NEXT:    onednn.convolution(%[[A]], {{.*}}post_ops = [add(%x), mul(%{{\w+}}), add(%{{\w+}}), clip(0.0, 127.0)], scales = %{{\w+}}) : !fx.tensor<ui8
// CHECK:         onednn.inner_product({{.*}}post_ops = [gelu_erf], scales = %{{\w+}}) : !fx.tensor<f32[40, 3]>
func.func @main(%x: !q, %w: !fx.tensor<i8[8, 8, 1, 1]> {fx.weight = "w"}, %v: !fx.tensor<i8[3, 5]> {fx.weight = "v"}) -> !fx.tensor<f32[1, 8, 5, 3]> {
  %in = fx.dequantize(%x, 0.5, 9) : !f
  %wide = fx.dequantize(%w, 0.25, 0) : !fx.tensor<f32[8, 8, 1, 1]>
  %0 = fx.conv(%in, %wide) : !f
  %1 = fx.relu(%0) : !f
  %2 = fx.quantize(%1, 0.1, 0, low = 0, high = 255) : !q
  %3 = fx.dequantize(%2, 0.1, 0) : !f
  %4 = fx.conv(%3, %wide) : !f
  %5 = fx.add(%4, %in) : !f
  %6 = fx.quantize(%5, 0.2, 60, low = 0, high = 127) : !q
  %7 = fx.dequantize(%6, 0.2, 60) : !f
  %matrix = fx.dequantize(%v, 0.25, 0) : !fx.tensor<f32[3, 5]>
  %8 = fx.linear(%7, %matrix) : !fx.tensor<f32[1, 8, 5, 3]>
  %9 = fx.gelu(%8) : !fx.tensor<f32[1, 8, 5, 3]>
  func.return %9 : !fx.tensor<f32[1, 8, 5, 3]>
}
