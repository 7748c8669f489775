// RUN: fxdnn-opt %s -p 'fx-fuse-tails,lower-to-onednn{strict_nan=true}' | filecheck %s
// RUN: fxdnn-opt %s -p fx-fuse-tails,lower-to-onednn | filecheck %s --check-prefix LOOSE

// LOOSE-NOT: keep_nan

!t = !fx.tensor<f32[4, 4]>

// CHECK-LABEL: @checked
// CHECK:         onednn.matmul({{.*}}keep_nan = true, post_ops = [add(%skip), relu])
// CHECK-NEXT:    onednn.matmul({{.*}}keep_nan = true, post_ops = [spelled_gelu])
func.func @checked(%x: !t, %w: !t, %skip: !t) -> !t {
  %0 = fx.matmul(%x, %w) : !t
  %1 = fx.add(%0, %skip) : !t
  %2 = fx.relu(%1) : !t
  %3 = fx.matmul(%2, %w) : !t
  %4 = fx.spelled_gelu(%3) : !t
  func.return %4 : !t
}

// CHECK-LABEL: @nothing_to_lose
// CHECK-NEXT:    onednn.matmul(%x, %w, post_ops = [tanh, saturate(0.0, 1.0)])
func.func @nothing_to_lose(%x: !t, %w: !t) -> !t {
  %0 = fx.matmul(%x, %w) : !t
  %1 = fx.tanh(%0) : !t
  %2 = fx.saturate(%1, 0.0, 1.0) : !t
  func.return %2 : !t
}

// Finite operands may give 0 / 0, so the relu has a check of its own.

// CHECK-LABEL: @after_division
// CHECK-NEXT:    onednn.matmul(%x, %w, post_ops = [div(%y)])
// CHECK-NEXT:    onednn.eltwise({{.*}}, relu, keep_nan = true)
func.func @after_division(%x: !t, %w: !t, %y: !t) -> !t {
  %0 = fx.matmul(%x, %w) : !t
  %1 = fx.div(%0, %y) : !t
  %2 = fx.relu(%1) : !t
  func.return %2 : !t
}
