// RUN: fxdnn-opt %s -p fx-positions | filecheck %s

!counts = !fx.tensor<i64[s0]>
!flags = !fx.tensor<bool[s0]>

// CHECK-LABEL: @symbolic
// CHECK-NEXT:    %[[I:.*]] = fx.iota() : !fx.tensor<i64[s0]>
// CHECK-NEXT:    %[[STEPS:.*]] = fx.mul(%[[I]], 2)
// CHECK-NEXT:    %[[AT:.*]] = fx.add(%[[STEPS]], 3)
// CHECK-NOT:     fx.call
// CHECK:         fx.embedding
// CHECK-NOT:     fx.call
// CHECK:         func.return
func.func @symbolic(%x: !fx.tensor<bool["2*s0 + 3"]>, %like: !flags) -> !flags {
  %at = fx.call "aten.arange.start_step"(3, expr("2*s0 + 3"), 2) : !counts
  %y = fx.call "aten.index.Tensor"(%x, [%at]) : !flags
  func.return %y : !flags
}

// Not a constant, floats, or indices that are data into what is no weight.
// CHECK-LABEL: @others
// CHECK-NEXT:    "aten.arange.default"(4)
// CHECK-NEXT:    "aten.arange.default"(s0
// CHECK-NEXT:    "aten.index.Tensor"(%x, [%given])
func.func @others(%x: !flags, %given: !counts) -> (!fx.tensor<f32[s0]>, !flags, !fx.tensor<i64[4]>) {
  %fixed = fx.call "aten.arange.default"(4) : !fx.tensor<i64[4]>
  %floats = fx.call "aten.arange.default"(s0, dtype = f32) : !fx.tensor<f32[s0]>
  %y = fx.call "aten.index.Tensor"(%x, [%given]) : !flags
  func.return %floats, %y, %fixed : !fx.tensor<f32[s0]>, !flags, !fx.tensor<i64[4]>
}

// Only along axes of size 1.
// CHECK-LABEL: @repeats
// CHECK-NEXT:    %[[WIDE:.*]] = fx.expand(%x)
// CHECK-NEXT:    fx.copy(%[[WIDE]])
// CHECK-NEXT:    "aten.repeat.default"(%x, [1, 2])
func.func @repeats(%x: !fx.tensor<i64[1, 3]>, %like: !flags) -> (!fx.tensor<i64[s0, 3]>, !fx.tensor<i64[1, 6]>) {
  %rows = fx.call "aten.repeat.default"(%x, [s0, 1]) : !fx.tensor<i64[s0, 3]>
  %twice = fx.call "aten.repeat.default"(%x, [1, 2]) : !fx.tensor<i64[1, 6]>
  func.return %rows, %twice : !fx.tensor<i64[s0, 3]>, !fx.tensor<i64[1, 6]>
}
