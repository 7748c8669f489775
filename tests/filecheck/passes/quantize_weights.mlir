// RUN: fxdnn-opt %s -p 'fx-quantize-weights{format=int4}' | filecheck %s
// RUN: fxdnn-opt %s -p 'fx-quantize-weights' | filecheck %s --check-prefix INT8
// END.
// NO-RUN: the pass changes the results on purpose

!x = !fx.tensor<f32[2, 64]>
!w = !fx.tensor<f32[64, 64]>
!heads = !fx.tensor<f32[1, 1, 2, 64]>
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

// A weight's error counts as its input is large: by a norm's gains, and by the rows of the linear before.
// CHECK-LABEL: @magnitudes
// CHECK:         fx.quantize_weights(%a, %gain, format = "int4")
// CHECK:         %[[TERMS:.*]] = fx.mul(%a, %gain)
// CHECK-NEXT:    %[[SQUARES:.*]] = fx.mul(%[[TERMS]], %[[TERMS]])
// CHECK-NEXT:    fx.sum(%[[SQUARES]], dims = [1])
// CHECK:         %[[GATE:.*]] = fx.slice(%{{.*}}, dim = 0) : !fx.tensor<f32[64]>
// CHECK:         %[[UP:.*]] = fx.slice(%{{.*}}, dim = 0, start = 64) : !fx.tensor<f32[64]>
// CHECK-NEXT:    %[[BOTH:.*]] = fx.mul(%[[GATE]], %[[UP]])
// CHECK-NEXT:    fx.quantize_weights(%b, %[[BOTH]], format = "int4")
// Nothing is known of a sum, or of a factor that changes.
// CHECK:         fx.quantize_weights(%c, format = "int4")
func.func @magnitudes(
  %x: !x, %factor: !fx.tensor<f32[64]>, %gain: !fx.tensor<f32[64]> {fx.weight = "gain"},
  %a: !fx.tensor<f32[128, 64]> {fx.weight = "a"}, %b: !w {fx.weight = "b"}, %c: !w {fx.weight = "c"}, %last: !w
) -> !x {
  %0 = fx.layer_norm(%x, %gain, eps = 1.0e-05) : !x
  %1 = fx.linear(%0, %a) : !fx.tensor<f32[2, 128]>
  %2 = fx.slice(%1, dim = 1) : !fx.tensor<f32[2, 64] strides [128, 1]>
  %3 = fx.slice(%1, dim = 1, start = 64) : !fx.tensor<f32[2, 64] strides [128, 1]>
  %4 = fx.silu(%2) : !x
  %5 = fx.mul(%4, %3) : !x
  %6 = fx.linear(%5, %b) : !x
  %7 = fx.add(%6, %x) : !x
  %8 = fx.mul(%7, %factor) : !x
  %9 = fx.linear(%8, %c) : !x
  %10 = fx.linear(%9, %last) : !x
  func.return %10 : !x
}

// Of five matrices, one may stay wide. The one before attention goes ahead of those that are nearer to the result.
// CHECK-LABEL: @sensitive
// CHECK:         fx.quantize_weights(%a, {{.*}}format = "int4")
// CHECK:         fx.quantize_weights(%b, {{.*}}format = "int4")
// CHECK:         fx.quantize_weights(%c, {{.*}}format = "int4")
// CHECK:         fx.quantize_weights(%d, format = "int8")
// CHECK:         fx.quantize_weights(%e, format = "int4")
func.func @sensitive(
  %x: !heads, %a: !w {fx.weight = "a"}, %b: !w {fx.weight = "b"}, %c: !w {fx.weight = "c"},
  %d: !w {fx.weight = "d"}, %e: !w {fx.weight = "e"}, %last: !w
) -> !heads {
  %0 = fx.linear(%x, %a) : !heads
  %1 = fx.linear(%0, %b) : !heads
  %2 = fx.linear(%1, %c) : !heads
  %3 = fx.linear(%2, %d) : !heads
  %4 = fx.attention(%3, %3, %3, scale = 0.125) : !heads
  %5 = fx.linear(%4, %e) : !heads
  %6 = fx.linear(%5, %last) : !heads
  %7 = fx.linear(%6, %last) : !heads
  %8 = fx.linear(%7, %last) : !heads
  func.return %8 : !heads
}

// Only the last product takes over a norm's large gains.
// CHECK-LABEL: @outliers
// INT8-LABEL:  @outliers
// INT8:          fx.quantize_weights(%a, format = "int8")
// INT8:          %[[MOVED:.*]] = fx.where(
// INT8-DAG:      %[[X:.*]] = fx.div(%{{.*}}, %[[MOVED]])
// INT8-DAG:      %[[W:.*]] = fx.mul(%last, %[[MOVED]])
// INT8-DAG:      fx.quantize_weights(%[[W]], format = "int8")
// INT8:          fx.weight_only_linear(%[[X]],
func.func @outliers(
  %x: !x, %gain: !fx.tensor<f32[64]> {fx.weight = "gain"}, %a: !w {fx.weight = "a"}, %last: !w {fx.weight = "last"}
) -> !x {
  %0 = fx.mul(%x, %gain) : !x
  %1 = fx.linear(%0, %a) : !x
  %2 = fx.layer_norm(%1, %gain, eps = 1.0e-05) : !x
  %3 = fx.linear(%2, %last) : !x
  func.return %3 : !x
}

// CHECK-LABEL: @generic_text_from_before_magnitudes
// CHECK-NEXT:    fx.quantize_weights(%w, format = "int8")
func.func @generic_text_from_before_magnitudes(%w: !w) -> !fx.tensor<i8[64, 64]> {
  %0, %1 = "fx.quantize_weights"(%w) <{args = #fx.literal<[operand(0), "int8"]>}>
    : (!w) -> (!fx.tensor<i8[64, 64]>, !fx.tensor<f32[64, 1]>)
  func.return %0 : !fx.tensor<i8[64, 64]>
}
