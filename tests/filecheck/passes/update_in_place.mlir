// RUN: fxdnn-opt %s -p fx-update-in-place | filecheck %s --check-prefixes=CHECK,OVERLAP
// RUN: fxdnn-opt %s -p 'fx-update-in-place{distinct_arguments=true}' | filecheck %s --check-prefixes=CHECK,DISTINCT

!t = !fx.tensor<f32[4, 3]>
!rows = !fx.tensor<f32[2, 3]>
!row = !fx.tensor<f32[3]>

// %other might overlap %cache, and is read before the write back.
// CHECK-LABEL:   @main
// OVERLAP-NEXT:    fx.call "aten.slice_scatter.default"
// DISTINCT-NEXT:   %[[PART:.*]] = fx.slice(%cache, dim = 0, start = 1)
// DISTINCT-NEXT:   fx.write(%[[PART]], %fresh)
// DISTINCT-NEXT:   %y = fx.mul(%cache, %other)
// DISTINCT-NEXT:   func.return %y
func.func @main(%cache: !t, %fresh: !rows, %other: !t) -> !t {
  %new = fx.call "aten.slice_scatter.default"(%cache, %fresh, 0, 1, 3) : !t
  %y = fx.mul(%new, %other) : !t
  %w = fx.write(%cache, %new) : !t
  func.return %y : !t
}

// CHECK-LABEL: @nested_and_chained
// CHECK-NOT:     scatter
// CHECK:         fx.write(%{{.*}}, %v) : !fx.tensor<f32[2] strides [3]>
// CHECK-NEXT:    fx.call "aten.index_put_.default"(%x, [%i], %row) effects(writes = [0]
// CHECK-NEXT:    func.return
func.func @nested_and_chained(%x: !t {fx.weight = "x"}, %v: !fx.tensor<f32[2]>, %i: !fx.tensor<i64[1]>, %row: !row) {
  %last = fx.slice(%x, dim = 0, start = 2) : !rows
  %inner = fx.call "aten.select_scatter.default"(%last, %v, 1, -1) : !rows
  %outer = fx.call "aten.slice_scatter.default"(%x, %inner, 0, -2) : !t
  %put = fx.call "aten.index_put.default"(%outer, [%i], %row) : !t
  %w = fx.write(%x, %put) : !t
  func.return
}

// CHECK-LABEL: @dead_local
// CHECK-NEXT:    %zeros = fx.constant
// CHECK-NOT:     scatter
// CHECK:         func.return %zeros
func.func @dead_local(%a: !row, %b: !row) -> !t {
  %zeros = fx.constant([0.0]) : !t
  %one = fx.call "aten.select_scatter.default"(%zeros, %a, 0, 0) : !t
  %two = fx.call "aten.select_scatter.default"(%one, %b, 0, 3) : !t
  func.return %two : !t
}

// CHECK-LABEL: @source_overlaps
// CHECK:         %[[SAVED:.*]] = fx.copy(%top)
// CHECK-NEXT:    fx.write(%{{.*}}, %[[SAVED]])
func.func @source_overlaps(%x: !t) {
  %top = fx.slice(%x, dim = 0) : !rows
  %new = fx.call "aten.slice_scatter.default"(%x, %top, 0, 1, 3) : !t
  %w = fx.write(%x, %new) : !t
  func.return
}

// CHECK-LABEL: @symbolic_position
// CHECK:         %[[PART:.*]] = fx.call "aten.slice.Tensor"(%own, 0, -2, none, 1)
// CHECK-NEXT:    fx.write(%[[PART]], %fresh)
func.func @symbolic_position(%x: !fx.tensor<f32[s0, 3]>, %fresh: !rows) -> !fx.tensor<f32[s0, 3]> {
  %own = fx.neg(%x) : !fx.tensor<f32[s0, 3]>
  %new = fx.call "aten.slice_scatter.default"(%own, %fresh, 0, -2) : !fx.tensor<f32[s0, 3]>
  func.return %new : !fx.tensor<f32[s0, 3]>
}

// CHECK-LABEL: @old_contents_needed
// CHECK:         %a = fx.call "aten.slice_scatter.default"(%own
// CHECK:         %b = fx.call "aten.slice_scatter.default"(%x
func.func @old_contents_needed(%x: !t, %fresh: !rows) -> (!t, !t) {
  %own = fx.neg(%x) : !t
  %a = fx.call "aten.slice_scatter.default"(%own, %fresh, 0, 0, 2) : !t
  %c = fx.add(%a, %own) : !t
  %b = fx.call "aten.slice_scatter.default"(%x, %fresh, 0, 0, 2) : !t
  %d = fx.exp(%x) : !t
  %w = fx.write(%x, %b) : !t
  func.return %c, %d : !t, !t
}

// CHECK-LABEL: @copy_is_returned
// CHECK-NEXT:    fx.call "aten.slice_scatter.default"
func.func @copy_is_returned(%x: !t, %fresh: !rows) -> !t {
  %new = fx.call "aten.slice_scatter.default"(%x, %fresh, 0, 0, 2) : !t
  %w = fx.write(%x, %new) : !t
  func.return %new : !t
}

// The first update's result is read in the middle of the second, so only one of them can work in place.
// CHECK-LABEL: @interleaved
// CHECK-NEXT:    fx.slice
// CHECK-NEXT:    fx.write
// CHECK-NEXT:    %second = fx.call "aten.slice_scatter.default"
func.func @interleaved(%x: !t {fx.weight = "x"}, %fresh: !rows) -> !t {
  %first = fx.call "aten.slice_scatter.default"(%x, %fresh, 0, 0, 2) : !t
  %v = fx.write(%x, %first) : !t
  %second = fx.call "aten.slice_scatter.default"(%v, %fresh, 0, 2) : !t
  %y = fx.neg(%first) : !t
  %w = fx.write(%v, %second) : !t
  func.return %y : !t
}

// PyTorch decomposes select_scatter so. The second condition picks two rows, and is no update of one.
// CHECK-LABEL: @decomposed_select
// CHECK:         %[[ROW:.*]] = fx.slice(%own, dim = 0, start = 2)
// CHECK-NEXT:    %[[FLAT:.*]] = fx.reshape(%[[ROW]])
// CHECK-NEXT:    fx.write(%[[FLAT]], %row)
// CHECK:         fx.where(%low, 0.0, %own)
func.func @decomposed_select(%x: !t, %row: !row) -> !t {
  %own = fx.neg(%x) : !t
  %count = fx.call "aten.arange.start_step"(0, 4) : !fx.tensor<i64[4]>
  %column = fx.reshape(%count) : !fx.tensor<i64[4, 1]>
  %third = fx.eq(%column, 2) : !fx.tensor<bool[4, 1]>
  %rows = fx.expand(%row) : !fx.tensor<f32[4, 3] strides [0, 1]>
  %new = fx.where(%third, %rows, %own) : !t
  %low = fx.lt(%column, 2) : !fx.tensor<bool[4, 1]>
  %y = fx.where(%low, 0.0, %new) : !t
  func.return %y : !t
}

// Each condition picks two rows by the time it is read.
// CHECK-LABEL: @overwritten_conditions
// CHECK:         fx.where(%picked, 0.0, %own)
// CHECK:         fx.where(%equal, 0.0, %other)
func.func @overwritten_conditions(%x: !fx.tensor<f32[4]>) -> (!fx.tensor<f32[4]>, !fx.tensor<f32[4]>) {
  %two = fx.constant([2]) : !fx.tensor<i64[]>
  %count = fx.call "aten.arange.start_step"(0, 4) : !fx.tensor<i64[4]>
  %picked = fx.eq(%count, 2) : !fx.tensor<bool[4]>
  %flag = fx.slice(%picked, dim = 0) : !fx.tensor<bool[1]>
  %0 = fx.write(%flag, %two) : !fx.tensor<bool[1]>
  %own = fx.neg(%x) : !fx.tensor<f32[4]>
  %a = fx.where(%picked, 0.0, %own) : !fx.tensor<f32[4]>
  %places = fx.call "aten.arange.start_step"(0, 4) : !fx.tensor<i64[4]>
  %first = fx.slice(%places, dim = 0) : !fx.tensor<i64[1]>
  %1 = fx.write(%first, %two) : !fx.tensor<i64[1]>
  %equal = fx.eq(%places, 2) : !fx.tensor<bool[4]>
  %other = fx.exp(%x) : !fx.tensor<f32[4]>
  %b = fx.where(%equal, 0.0, %other) : !fx.tensor<f32[4]>
  func.return %a, %b : !fx.tensor<f32[4]>, !fx.tensor<f32[4]>
}

// The source spells the rows with another symbol. The write must still go to the tensor itself, not to a copy.
// CHECK-LABEL: @other_symbols
// CHECK:         %[[COLUMN:.*]] = fx.slice(%x, dim = 1, start = 1)
// CHECK:         fx.write(%[[COLUMN]],
// CHECK-NEXT:    func.return
func.func @other_symbols(%x: !fx.tensor<f32[s0, 4]>, %v: !fx.tensor<f32[s1, 1]>) {
  %new = fx.call "aten.slice_scatter.default"(%x, %v, 1, 1, 2) : !fx.tensor<f32[s0, 4]>
  %w = fx.write(%x, %new) : !fx.tensor<f32[s0, 4]>
  func.return
}
