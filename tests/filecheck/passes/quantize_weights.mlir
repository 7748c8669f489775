// RUN: fxdnn-opt %s -p 'fx-quantize-weights{format=int4}' | filecheck %s
// RUN: fxdnn-opt %s -p 'fx-quantize-weights' | filecheck %s --check-prefix INT8
// END.
// NO-RUN: the pass changes the results on purpose

!x = !fx.tensor<f32[2, 64]>
!narrow = !fx.tensor<f32[2, 40]>

// CHECK-LABEL: @layers
// CHECK-NEXT:    %[[Q:.*]], %[[S:.*]], %[[O:.*]] = fx.quantize_weights(%a, format = "int4") : {{.*}}ui8[40, 32]>, !fx.tensor<bf16[40, 2]>, !fx.tensor<bf16[40, 2]>
// CHECK-NEXT:    fx.weight_only_linear(%x, %[[Q]], %bias, %[[S]], %[[O]])
// CHECK-NEXT:    fx.quantize_weights(%odd, format = "int8") : {{.*}}i8[64, 40]>, !fx.tensor<f32[64, 1]>
// CHECK-NEXT:    fx.weight_only_linear(
// CHECK-NEXT:    fx.quantize_weights(%last, format = "int8")
// CHECK-NEXT:    fx.weight_only_linear(
// INT8-LABEL:  @layers
// INT8-COUNT-3:  format = "int8"
func.func @layers(
  %x: !x, %a: !fx.tensor<f32[40, 64]> {fx.weight = "a"}, %bias: !fx.tensor<f32[40]>,
  %odd: !fx.tensor<f32[64, 40]> {fx.weight = "odd"}, %last: !fx.tensor<f32[64, 64]> {fx.weight = "last"}
) -> !x {
  %0 = fx.linear(%x, %a, %bias) : !narrow
  %1 = fx.linear(%0, %odd) : !x
  %2 = fx.linear(%1, %last) : !x
  func.return %2 : !x
}

// CHECK-LABEL: @changing_or_in_f64
// CHECK-NOT:     fx.quantize_weights
func.func @changing_or_in_f64(
  %x: !x, %w: !fx.tensor<f32[64, 64]>, %y: !fx.tensor<f64[2, 64]>, %v: !fx.tensor<f64[64, 64]> {fx.weight = "v"}
) -> (!x, !fx.tensor<f64[2, 64]>) {
  %0 = fx.linear(%x, %w) : !x
  %1 = fx.linear(%y, %v) : !fx.tensor<f64[2, 64]>
  func.return %0, %1 : !x, !fx.tensor<f64[2, 64]>
}
