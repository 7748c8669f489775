// RUN: fxdnn-opt %s -p lower-to-onednn | filecheck %s
// RUN: fxdnn-opt %s -p 'lower-to-onednn{strict_nan=true}' | filecheck %s --check-prefix STRICT

!t = !fx.tensor<f32[2, 4, 6]>

// CHECK-LABEL:  @one_each
// CHECK:          fx.layer_norm(
// CHECK:          onednn.softmax(%{{.*}}, axis = 1, log = true)
// CHECK-NEXT:     onednn.eltwise(%{{.*}}, clip(-2.0, inf))
// CHECK:          onednn.binary({{.*}}, "div")
// CHECK:          onednn.pooling({{.*}}kind = "max")
// CHECK-NEXT:     onednn.pooling(%{{.*}}, kernel = [5], kind = "average")
// STRICT-LABEL: @one_each
// STRICT:         onednn.softmax({{.*}}keep_nan = true
// STRICT-NEXT:    onednn.eltwise({{.*}}keep_nan = true
// STRICT:         onednn.pooling({{.*}}keep_nan = true{{.*}}kind = "max")
// STRICT-NEXT:    onednn.pooling(%{{[a-z0-9_]*}}, kernel = [5], kind = "average")
func.func @one_each(%x: !t, %gain: !fx.tensor<f32[4, 6]>, %positive: !fx.tensor<f32[6]>) -> !fx.tensor<f32[2, 4, 1]> {
  %0 = fx.layer_norm(%x, %gain, eps = 0.001, axes = 2) : !t
  %1 = fx.softmax(%0, dim = 1, log = true) : !t
  %2 = fx.clamp(%1, -2.0, inf) : !t
  %3 = fx.div(%2, %positive) : !t
  %4 = fx.pool(%3, kernel = [2], kind = "max") : !fx.tensor<f32[2, 4, 5]>
  %5 = fx.mean(%4, dims = [2]) : !fx.tensor<f32[2, 4, 1]>
  func.return %5 : !fx.tensor<f32[2, 4, 1]>
}

// CHECK-LABEL: @left_to_pytorch
// CHECK-NOT:     onednn.
func.func @left_to_pytorch(%x: !t, %row: !fx.tensor<f32[6]>) -> (!t, !t, !fx.tensor<i32[2, 4, 6]>, !fx.tensor<f32[2, 1, 6]>) {
  %0 = fx.softmax(%x, dim = 2, empty_rows = "zero") : !t
  %1 = fx.sub(%row, %x) : !t
  %truncated = fx.copy(%x) : !fx.tensor<i32[2, 4, 6]>
  %3 = fx.mean(%x, dims = [1]) : !fx.tensor<f32[2, 1, 6]>
  func.return %0, %1, %truncated, %3 : !t, !t, !fx.tensor<i32[2, 4, 6]>, !fx.tensor<f32[2, 1, 6]>
}

// oneDNN would flush the smallest probabilities, and let a long sum drift.
// CHECK-LABEL: @inexact_on_onednn
// CHECK-NOT:     onednn.
// CHECK:         func.return
!long = !fx.tensor<f32[2, 4, 8193] strides [32772, 1, 4]>
func.func @inexact_on_onednn(%x: !t, %long: !long) -> (!t, !t, !fx.tensor<f32[2, 4, 1]>) {
  %0 = fx.softmax(%x, dim = 2) : !t
  %1 = fx.sigmoid(%x) : !t
  %2 = fx.log(%1) : !t
  %3 = fx.mean(%long, dims = [2]) : !fx.tensor<f32[2, 4, 1]>
  func.return %0, %2, %3 : !t, !t, !fx.tensor<f32[2, 4, 1]>
}
