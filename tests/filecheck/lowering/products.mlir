// RUN: fxdnn-opt %s -p fx-fuse-tails,lower-to-onednn | filecheck %s
// RUN: fxdnn-opt %s -p 'fx-fuse-tails,lower-to-onednn{pack_weights=false}' | filecheck %s --check-prefix PLAIN

// PLAIN-NOT: onednn.inner_product

!x = !fx.tensor<f32[2, 3, 8]>
!w = !fx.tensor<f32[8, 8]>

// CHECK-LABEL: @packed
// CHECK-NEXT:    %[[X:.*]] = fx.reshape(%x) : !fx.tensor<f32[6, 8]>
// CHECK:         %[[W:.*]] = onednn.reorder(%w) : !fx.tensor<f32[8, 8] packed "Ab8a">
// CHECK-NEXT:    onednn.inner_product(%[[X]], %[[W]], %b, post_ops = [linear(-1.0, -0.0), add(%{{.*}}), linear(0.25, -0.0), tanh])
func.func @packed(%x: !x, %w: !w {fx.weight = "w"}, %b: !fx.tensor<f32[8]> {fx.weight = "b"}, %y: !x) -> !x {
  %0 = fx.linear(%x, %w, %b) : !x
  %1 = fx.sub(%y, %0) : !x
  %2 = fx.div(%1, 4) : !x
  %3 = fx.tanh(%2) : !x
  func.return %3 : !x
}

// A matrix that changes is read in place. An operand that repeats every third row ends the tail.
// CHECK-LABEL: @not_a_weight
// CHECK-NOT:     onednn.reorder
// CHECK:         %[[W:.*]] = fx.permute(%w, [1, 0])
// CHECK-NEXT:    onednn.matmul(%{{.*}}, %[[W]], post_ops = [relu])
// CHECK:         onednn.binary({{.*}}, "add")
func.func @not_a_weight(%x: !x, %w: !w, %rows: !fx.tensor<f32[3, 8]>) -> !x {
  %0 = fx.linear(%x, %w) : !x
  %1 = fx.relu(%0) : !x
  %2 = fx.add(%1, %rows) : !x
  func.return %2 : !x
}

// Permutes before and after, an expand, and the copy and reshape behind it are all strides.
// CHECK-LABEL: @strides
// CHECK-NOT:     onednn.reorder
// CHECK:         onednn.matmul({{.*}}) : !fx.tensor<f32[2, 3, 5, 4] strides [60, 4, 12, 1]>
// CHECK-NOT:     {{onednn.reorder|fx.copy}}
// CHECK:         func.return
func.func @strides(%a: !fx.tensor<f32[2, 5, 3, 6]>, %b: !fx.tensor<f32[2, 1, 4, 6]>) -> !fx.tensor<f32[2, 5, 12]> {
  %heads = fx.permute(%a, [0, 2, 1, 3]) : !fx.tensor<f32[2, 3, 5, 6] strides [90, 6, 18, 1]>
  %bt = fx.permute(%b, [0, 1, 3, 2]) : !fx.tensor<f32[2, 1, 6, 4] strides [24, 24, 1, 6]>
  %shared = fx.expand(%bt) : !fx.tensor<f32[2, 3, 6, 4] strides [24, 0, 1, 6]>
  %p = fx.matmul(%heads, %shared) : !fx.tensor<f32[2, 3, 5, 4]>
  %back = fx.permute(%p, [0, 2, 1, 3]) : !fx.tensor<f32[2, 5, 3, 4] strides [60, 4, 20, 1]>
  %dense = fx.copy(%back) : !fx.tensor<f32[2, 5, 3, 4]>
  %flat = fx.reshape(%dense) : !fx.tensor<f32[2, 5, 12]>
  func.return %flat : !fx.tensor<f32[2, 5, 12]>
}

// Neither axis of the matrix is the innermost, so it is copied.
// CHECK-LABEL: @scattered
// CHECK:         %[[A:.*]] = onednn.reorder(
// CHECK-NEXT:    onednn.matmul(%[[A]], %b)
func.func @scattered(%a: !fx.tensor<f32[2, 4, 4] strides [1, 8, 2]>, %b: !fx.tensor<f32[2, 4, 4]>) -> !fx.tensor<f32[2, 4, 4]> {
  %p = fx.matmul(%a, %b) : !fx.tensor<f32[2, 4, 4]>
  func.return %p : !fx.tensor<f32[2, 4, 4]>
}

// CHECK-LABEL: @symbolic
// CHECK:         onednn.inner_product({{.*}}) : !fx.tensor<f32["s0*s1", 8]>
func.func @symbolic(%x: !fx.tensor<f32[s0, s1, 8]>, %w: !w {fx.weight = "w"}) -> !fx.tensor<f32[s0, s1, 8]> {
  %0 = fx.linear(%x, %w) : !fx.tensor<f32[s0, s1, 8]>
  func.return %0 : !fx.tensor<f32[s0, s1, 8]>
}

// CHECK-LABEL: @empty_or_double
// CHECK-NOT:     onednn.
// CHECK:         func.return
func.func @empty_or_double(%x: !fx.tensor<f32[4, 0]>, %w: !fx.tensor<f32[3, 0]>, %d: !fx.tensor<f64[2, 2]>) -> (!fx.tensor<f32[4, 3]>, !fx.tensor<f64[2, 2]>) {
  %0 = fx.linear(%x, %w) : !fx.tensor<f32[4, 3]>
  %1 = fx.linear(%d, %d) : !fx.tensor<f64[2, 2]>
  func.return %0, %1 : !fx.tensor<f32[4, 3]>, !fx.tensor<f64[2, 2]>
}

// CHECK-LABEL: @lstm
// CHECK:         onednn.reorder({{.*}}) : !fx.tensor<f32[1, 1, 8, 4, 5]>
// CHECK:         onednn.lstm(%x, {{.*}}, reverse = true)
!state = !fx.tensor<f32[3, 5]>
func.func @lstm(%x: !x, %h: !state, %c: !state, %wi: !fx.tensor<f32[20, 8]>, %wh: !fx.tensor<f32[20, 5]>) -> (!fx.tensor<f32[2, 3, 5]>, !state) {
  %steps, %hidden, %cell = fx.lstm(%x, %h, %c, %wi, %wh, reverse = true) : !fx.tensor<f32[2, 3, 5]>, !state, !state
  func.return %steps, %cell : !fx.tensor<f32[2, 3, 5]>, !state
}
