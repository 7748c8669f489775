// RUN: fxdnn-opt %s -p fx-split-attention | filecheck %s
// RUN: fxdnn-opt %s -p 'fx-split-attention{max_scores=100}' | filecheck %s --check-prefix LARGE
// RUN: fxdnn-opt %s -p 'fx-split-attention,lower-to-onednn{generated_kernels=true}' | filecheck %s --check-prefix LOWERED

// LARGE-NOT: fx.matmul

!q = !fx.tensor<f32[2, 4, 5, 8]>
!kv = !fx.tensor<f32[2, 2, 7, 8]>

// CHECK-LABEL:   @masked
// CHECK:           %[[S:.*]] = fx.matmul(%q,
// CHECK-NEXT:      %[[P:.*]] = fx.fused(%[[S]], %bias, kind = "loop")
// CHECK:             fx.mul(%{{.*}}, 0.3)
// CHECK-NEXT:        fx.add(
// CHECK-NEXT:        fx.softmax(%{{.*}}, dim = 3) :
// CHECK:           fx.matmul(%[[P]], %q)
// LOWERED-LABEL: @masked
// LOWERED:         onednn.matmul(
// LOWERED-NEXT:    kernel.launch(
// LOWERED-NEXT:    onednn.matmul(
// LOWERED-NEXT:    func.return
func.func @masked(%q: !q, %bias: !fx.tensor<f32[5, 5]>) -> !q {
  %0 = fx.attention(%q, %q, %q, %bias, scale = 0.3, empty_rows = "nan") : !q
  func.return %0 : !q
}

// CHECK-LABEL: @grouped_and_causal
// CHECK:         fx.matmul({{.*}}) : !fx.tensor<f32[2, 2, 2, 5, 7]>
// CHECK:         fx.le(
// CHECK:           fx.where(
// CHECK-NEXT:      fx.where(
// CHECK-NEXT:      fx.softmax(%{{.*}}, dim = 3, empty_rows = "zero")
// CHECK:         fx.matmul({{.*}}) : !fx.tensor<f32[2, 2, 2, 5, 8]>
func.func @grouped_and_causal(%q: !q, %k: !kv, %v: !kv, %keep: !fx.tensor<bool[2, 1, 5, 7]>) -> !q {
  %0 = fx.attention(%q, %k, %v, %keep, scale = 0.3, causal = true) : !q
  func.return %0 : !q
}

// CHECK-LABEL: @other_dtypes
// CHECK-NEXT:    fx.attention(
func.func @other_dtypes(%q: !fx.tensor<f64[1, 2, 3, 4]>) -> !fx.tensor<f64[1, 2, 3, 4]> {
  %0 = fx.attention(%q, %q, %q, scale = 0.5) : !fx.tensor<f64[1, 2, 3, 4]>
  func.return %0 : !fx.tensor<f64[1, 2, 3, 4]>
}

// The scores stay in f32, where f16 could overflow.
// CHECK-LABEL: @half
// CHECK:         fx.matmul({{.*}}) : !fx.tensor<f32[1, 20, 3, 3]>
// CHECK:         %[[Y:.*]] = fx.matmul({{.*}}) : !fx.tensor<f32[1, 20, 3, 4]>
// CHECK-NEXT:    fx.copy(%[[Y]]) : !fx.tensor<f16[1, 20, 3, 4]>
func.func @half(%q: !fx.tensor<f16[1, 20, 3, 4]>) -> !fx.tensor<f16[1, 20, 3, 4]> {
  %0 = fx.attention(%q, %q, %q, scale = 0.5) : !fx.tensor<f16[1, 20, 3, 4]>
  func.return %0 : !fx.tensor<f16[1, 20, 3, 4]>
}

// Nothing bounds the scores of two lengths that may grow.
// CHECK-LABEL: @any_lengths
// CHECK-NEXT:    fx.attention(
func.func @any_lengths(%q: !fx.tensor<f32[1, 2, s0, 4]>) -> !fx.tensor<f32[1, 2, s0, 4]> {
  %0 = fx.attention(%q, %q, %q, scale = 0.5) : !fx.tensor<f32[1, 2, s0, 4]>
  func.return %0 : !fx.tensor<f32[1, 2, s0, 4]>
}

// CHECK-LABEL: @few_queries
// CHECK:         fx.matmul({{.*}}) : !fx.tensor<f32[1, 2, 1, s0]>
func.func @few_queries(%q: !fx.tensor<f32[1, 2, 1, 4]>, %k: !fx.tensor<f32[1, 2, s0, 4]>) -> !fx.tensor<f32[1, 2, 1, 4]> {
  %0 = fx.attention(%q, %k, %k, scale = 0.5) : !fx.tensor<f32[1, 2, 1, 4]>
  func.return %0 : !fx.tensor<f32[1, 2, 1, 4]>
}
