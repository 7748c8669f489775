// RUN: fxdnn-opt %s -p fx-fuse-tails | filecheck %s --check-prefixes CHECK,LOOSE
// RUN: fxdnn-opt %s -p 'fx-fuse-tails{strict_nan=true}' | filecheck %s --check-prefix STRICT
// RUN: fxdnn-opt %s -p 'fx-fuse-tails{max_post_ops=2}' | filecheck %s --check-prefix SHORT
// RUN: fxdnn-opt %s -p fx-fuse-tails --rule-statistics 2>&1 >/dev/null | filecheck %s --check-prefix WHY

!image = !fx.tensor<f32[2, 8, 5, 5]>
!taps = !fx.tensor<f32[8, 8, 1, 1]>
!m = !fx.tensor<f32[4, 4]>
!v = !fx.tensor<f32[4]>

// CHECK-LABEL:  @residual
// CHECK-NEXT:     fx.fused(%x, %w, %skip, kind = "tail")
// LOOSE:            fx.conv(
// LOOSE-NEXT:       fx.add(
// LOOSE-NEXT:       fx.relu(
// LOOSE-NEXT:       fx.yield(
// STRICT-LABEL: @residual
// STRICT:           fx.add(
// STRICT-NEXT:      fx.yield(
// STRICT-NEXT:    }
// STRICT-NEXT:    fx.relu(
func.func @residual(%x: !image, %w: !taps, %skip: !image) -> !image {
  %c = fx.conv(%x, %w) : !image
  %s = fx.add(%skip, %c) : !image
  %r = fx.relu(%s) : !image
  func.return %r : !image
}

// CHECK-LABEL: @chain
// CHECK-NEXT:    fx.fused(%x, %w, %row, kind = "tail")
// CHECK:           fx.linear(
// CHECK-NEXT:      fx.silu(
// CHECK-NEXT:      fx.mul(
// CHECK-NEXT:      fx.sub(1.0,
// CHECK-NEXT:      fx.leaky_relu(
// CHECK-NEXT:      fx.yield(
// SHORT-LABEL: @chain
// SHORT:           fx.mul(
// SHORT-NEXT:      fx.yield(
func.func @chain(%x: !m, %w: !m, %row: !v) -> !m {
  %0 = fx.linear(%x, %w) : !m
  %1 = fx.silu(%0) : !m
  %2 = fx.mul(%row, %1) : !m
  %3 = fx.sub(1.0, %2) : !m
  %4 = fx.leaky_relu(%3, 0.2) : !m
  func.return %4 : !m
}

// Of two products that meet in one add, the one with the longer tail takes it, and the other keeps its own.
// CHECK-LABEL: @two_anchors
// CHECK-NEXT:    %q = fx.matmul(%w, %x)
// CHECK-NEXT:    fx.fused(%x, %w, %q, kind = "tail")
func.func @two_anchors(%x: !m, %w: !m) -> !m {
  %p = fx.matmul(%x, %w) : !m
  %t = fx.tanh(%p) : !m
  %q = fx.matmul(%w, %x) : !m
  %s = fx.add(%t, %q) : !m
  func.return %s : !m
}

// The matmul must read %x before the write, and the add after it.
// CHECK-LABEL: @write_between
// CHECK:           fx.matmul(
// CHECK-NEXT:      fx.tanh(
// CHECK-NEXT:      fx.yield(
// CHECK:         fx.write(
// CHECK-NEXT:    fx.add(
func.func @write_between(%x: !m, %w: !m) -> !m {
  %p = fx.matmul(%x, %w) : !m
  %t = fx.tanh(%p) : !m
  %new = fx.write(%x, %w) : !m
  %s = fx.add(%t, %new) : !m
  func.return %s : !m
}

// CHECK-LABEL: @declined
// CHECK-NOT:     fx.fused
// WHY-DAG: the result has several users
// WHY-DAG: both operands of mul are the result
// WHY-DAG: add mixes dtypes
// WHY-DAG: add broadcasts the result to a larger shape
// WHY-DAG: a parameter of leaky_relu is not a literal number
// WHY-DAG: a parameter of clamp is not a literal number
// WHY-DAG: the bounds of clamp are crossed
// WHY-DAG: oneDNN cannot divide by the result
// WHY-DAG: the number 0.0 is not
// WHY-DAG: oneDNN has no post-op for sin
func.func @declined(%x: !m, %w: !m, %n: !fx.tensor<i64[4]>, %big: !fx.tensor<f32[3, 4, 4]>, %d: !fx.tensor<f64[4, 4]>)
    -> (!m, !m, !m, !m, !fx.tensor<f32[3, 4, 4]>, !m, !m, !m, !m, !m, !m, !fx.tensor<f64[4, 4]>) {
  %p0 = fx.matmul(%x, %w) : !m
  %r0 = fx.relu(%p0) : !m
  %p1 = fx.matmul(%x, %w) : !m
  %r1 = fx.mul(%p1, %p1) : !m
  %p2 = fx.matmul(%x, %w) : !m
  %r2 = fx.add(%p2, %n) : !m
  %p3 = fx.matmul(%x, %w) : !m
  %r3 = fx.add(%p3, %big) : !fx.tensor<f32[3, 4, 4]>
  %p4 = fx.matmul(%x, %w) : !m
  %slope = fx.constant([0.5]) : !fx.tensor<f32[]>
  %r4 = fx.leaky_relu(%p4, %slope) : !m
  %p5 = fx.matmul(%x, %w) : !m
  %r5 = fx.clamp(%p5, %w, inf) : !m
  %p6 = fx.matmul(%x, %w) : !m
  %r6 = fx.clamp(%p6, 1.0, -1.0) : !m
  %p7 = fx.matmul(%x, %w) : !m
  %r7 = fx.div(%w, %p7) : !m
  %p8 = fx.matmul(%x, %w) : !m
  %r8 = fx.div(%p8, 0.0) : !m
  %p9 = fx.matmul(%x, %w) : !m
  %r9 = fx.sin(%p9) : !m
  %pd = fx.matmul(%d, %d) : !fx.tensor<f64[4, 4]>
  %rd = fx.relu(%pd) : !fx.tensor<f64[4, 4]>
  func.return %p0, %r0, %r1, %r2, %r3, %r4, %r5, %r6, %r7, %r8, %r9, %rd
      : !m, !m, !m, !m, !fx.tensor<f32[3, 4, 4]>, !m, !m, !m, !m, !m, !m, !fx.tensor<f64[4, 4]>
}
