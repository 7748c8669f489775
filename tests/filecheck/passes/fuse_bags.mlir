// RUN: fxdnn-opt %s -p fx-recognize,fx-fuse-bags | filecheck %s
// RUN: fxdnn-opt %s -p 'fx-fuse-bags{max_tables=2}' | filecheck %s --check-prefix TWO

!w = !fx.tensor<f32[5, 4]>
!ids = !fx.tensor<i64[3, 2]>
!flat = !fx.tensor<i64[6]>
!starts = !fx.tensor<i64[3]>
!y = !fx.tensor<f32[3, 4]>

// CHECK-LABEL: @evenly_spaced
// CHECK-NEXT:    %[[IDS:.*]] = fx.reshape(%ids) : !fx.tensor<i64[3, 2]>
// CHECK-NEXT:    %[[SCALES:.*]] = fx.reshape(%scales) : !fx.tensor<f32[3, 2]>
// CHECK-NEXT:    fx.embedding_bag(%w, %[[IDS]], per_sample_weights = %[[SCALES]], mode = "sum")
func.func @evenly_spaced(%w: !w, %ids: !flat, %scales: !fx.tensor<f32[6]>) -> !y {
  %0 = fx.call "aten.arange.start_step"(0, 6, 2) : !starts
  %1 = fx.embedding_bag(%w, %ids, %0, %scales, mode = "sum") : !y
  func.return %1 : !y
}

// CHECK-LABEL: @multiples
// CHECK-NOT:     arange
// CHECK:         fx.embedding_bag(%w, %{{[0-9]+}}, mode = "max")
func.func @multiples(%w: !w, %ids: !flat) -> !y {
  %0 = fx.call "aten.arange.default"(3) : !starts
  %1 = fx.mul(%0, 2) : !starts
  %2 = fx.embedding_bag(%w, %ids, %1, mode = "max") : !y
  func.return %2 : !y
}

// CHECK-LABEL: @longer_last_bag
// CHECK:         fx.embedding_bag(%w, %ids, %0, mode = "sum")
func.func @longer_last_bag(%w: !w, %ids: !flat) -> !y {
  %0 = fx.call "aten.arange.default"(3) : !starts
  %1 = fx.embedding_bag(%w, %ids, %0, mode = "sum") : !y
  func.return %1 : !y
}

// CHECK-LABEL: @written_offsets
// CHECK:         fx.embedding_bag(%w, %ids, %0, mode = "sum")
func.func @written_offsets(%w: !w, %ids: !flat) -> !y {
  %0 = fx.call "aten.arange.start_step"(0, 6, 2) : !starts
  %1 = fx.constant([0, 0, 5]) : !starts
  %2 = fx.write(%0, %1) : !starts
  %3 = fx.embedding_bag(%w, %ids, %0, mode = "sum") : !y
  func.return %3 : !y
}

// CHECK-LABEL: @independent
// CHECK:         fx.relu(
// CHECK-NEXT:    fx.fused(%u, %ids, %v, %{{.*}}, kind = "bags")
// CHECK-COUNT-3:   fx.embedding_bag(
// CHECK-NEXT:      fx.yield(
// TWO-LABEL: @independent
// TWO:         kind = "bags"
// TWO-COUNT-2:   fx.embedding_bag(
// TWO-NEXT:      fx.yield(
func.func @independent(%u: !w, %v: !w, %ids: !ids) -> (!y, !y, !y) {
  %0 = fx.embedding_bag(%u, %ids, mode = "sum") : !y
  %1 = fx.relu(%ids) : !ids
  %2 = fx.embedding_bag(%v, %1, mode = "mean") : !y
  %3 = fx.embedding_bag(%v, %ids, mode = "max", padding_idx = 0) : !y
  func.return %0, %2, %3 : !y, !y, !y
}

// CHECK-LABEL: @dependent_or_of_another_batch
// CHECK-NOT:     fx.fused
func.func @dependent_or_of_another_batch(%w: !w, %ids: !ids, %more: !fx.tensor<i64[7, 2]>) -> (!y, !fx.tensor<f32[7, 4]>) {
  %0 = fx.embedding_bag(%w, %ids, mode = "sum") : !y
  %1 = fx.embedding_bag(%0, %ids, mode = "sum") : !y
  %2 = fx.embedding_bag(%w, %more, mode = "sum") : !fx.tensor<f32[7, 4]>
  func.return %1, %2 : !y, !fx.tensor<f32[7, 4]>
}

// CHECK-LABEL: @write_between
// CHECK-NOT:     fx.fused
// CHECK:         func.return
func.func @write_between(%w: !w, %new: !w, %ids: !ids) -> (!y, !y) {
  %0 = fx.embedding_bag(%w, %ids, mode = "sum") : !y
  %1 = fx.write(%w, %new) : !w
  %2 = fx.embedding_bag(%w, %ids, mode = "sum") : !y
  func.return %0, %2 : !y, !y
}
