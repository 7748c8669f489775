// RUN: fxdnn-opt %s --split-input-file -p lower-to-onednn,bufferize | filecheck %s

!m = !fx.tensor<f32[4, 8]>
!w = !fx.tensor<f32[8, 8]>
!wide = !fx.tensor<f32[4, 16]>

// What is returned is fresh. All else lies in the arena, from its op to its last use.
// CHECK-LABEL: @live_ranges
// CHECK-SAME:    attributes {buffer.explicit}
// CHECK:         %[[A:.*]] = buffer.alloc() : !fx.tensor<f32[4, 8]>
// CHECK-NEXT:    %[[FIRST:.*]] = onednn.matmul(%x,
// CHECK-NEXT:    buffer.materialize(%[[FIRST]], %[[A]])
// CHECK:         %[[B:.*]] = buffer.alloc(fresh = true)
// CHECK-NEXT:    %[[SECOND:.*]] = onednn.matmul(%[[A]],
// CHECK-NEXT:    buffer.materialize(%[[SECOND]], %[[B]])
// CHECK-NEXT:    buffer.dealloc(%[[A]])
// CHECK-NEXT:    func.return %[[B]]
func.func @live_ranges(%x: !m, %w: !w) -> !m {
  %a = fx.matmul(%x, %w) : !m
  %b = fx.matmul(%a, %w) : !m
  func.return %b : !m
}

// PyTorch allocates its own results, and may keep what `as_strided` is given.
// CHECK-LABEL: @pytorch
// CHECK:         %[[A:.*]] = buffer.alloc(fresh = true)
// CHECK:         %s = fx.call "aten.as_strided.default"(%[[A]],
// CHECK-NEXT:    %c = fx.call "aten.cumsum.default"(%s, 0)
// CHECK-DAG:     buffer.dealloc(%[[A]])
// CHECK-DAG:     buffer.dealloc(%s)
// CHECK-NEXT:    func.return %c
func.func @pytorch(%x: !m, %w: !w) -> !fx.tensor<f32[4]> {
  %a = fx.matmul(%x, %w) : !m
  %s = fx.call "aten.as_strided.default"(%a, [4], [1]) effects(aliases = [[0, 0]]) : !fx.tensor<f32[4]>
  %c = fx.call "aten.cumsum.default"(%s, 0) : !fx.tensor<f32[4]>
  func.return %c : !fx.tensor<f32[4]>
}

// A chain of views is one view, with a symbolic offset. It keeps its buffer alive.
// CHECK-LABEL: @views
// CHECK:         %[[A:.*]] = buffer.alloc() : !fx.tensor<f32[s0, 8]>
// CHECK:         buffer.materialize
// CHECK-NEXT:    %end = buffer.view(%[[A]], offset = expr("8*s0 - 6")) : !fx.tensor<f32[1, 6]>
// CHECK-NEXT:    fx.call "aten.cumsum.default"(%end, 1)
// CHECK-NEXT:    buffer.dealloc(%[[A]])
func.func @views(%x: !fx.tensor<f32[s0, 8]>, %w: !w) -> !fx.tensor<f32[1, 6]> {
  %a = fx.matmul(%x, %w) : !fx.tensor<f32[s0, 8]>
  %row = fx.slice(%a, dim = 0, start = expr("s0 - 1")) : !fx.tensor<f32[1, 8]>
  %end = fx.slice(%row, dim = 1, start = 2) : !fx.tensor<f32[1, 6]>
  %c = fx.call "aten.cumsum.default"(%end, 1) : !fx.tensor<f32[1, 6]>
  func.return %c : !fx.tensor<f32[1, 6]>
}

// The parts are produced in their halves, and the second reads the first there.
// CHECK-LABEL: @into_a_concat
// CHECK:         %[[C:.*]] = buffer.alloc(fresh = true) : !fx.tensor<f32[4, 16]>
// CHECK-NEXT:    %[[A:.*]] = buffer.view(%[[C]]) : !fx.tensor<f32[4, 8] strides [16, 1]>
// CHECK:         buffer.materialize(%{{.*}}, %[[A]])
// CHECK-NEXT:    %[[B:.*]] = buffer.view(%[[C]], offset = 8) : !fx.tensor<f32[4, 8] strides [16, 1]>
// CHECK-NEXT:    onednn.matmul(%[[A]],
// CHECK-NEXT:    buffer.materialize(%{{.*}}, %[[B]])
// CHECK-NEXT:    onednn.concat([%[[A]], %[[B]]], dim = 1)
// CHECK-NEXT:    buffer.materialize(%{{.*}}, %[[C]])
// CHECK-NEXT:    func.return %[[C]]
func.func @into_a_concat(%x: !m, %w: !w) -> !wide {
  %a = fx.matmul(%x, %w) : !m
  %b = fx.matmul(%a, %w) : !m
  %c = fx.concat([%a, %b], dim = 1) : !wide
  func.return %c : !wide
}

// Only what is written is marked, and a write keeps its buffer alive through its result.
// CHECK-LABEL: @writes
// CHECK-SAME:    (%x: !fx.tensor<f32[4, 8]> {buffer.written}, %w: !fx.tensor<f32[8, 8]> {fx.weight = "w"})
// CHECK:         %[[A:.*]] = buffer.alloc()
// CHECK:         %[[AGAIN:.*]] = fx.write(%[[A]], %x)
// CHECK-NEXT:    fx.write(%x, %[[AGAIN]])
// CHECK-NEXT:    buffer.dealloc(%[[A]])
func.func @writes(%x: !m, %w: !w {fx.weight = "w"}) {
  %a = fx.matmul(%x, %w) : !m
  %again = fx.write(%a, %x) : !m
  %y = fx.write(%x, %again) : !m
  func.return
}

// -----

// Calls are inlined, but for that of @prepare. A function that PyTorch calls gets buffers of its own.
!m = !fx.tensor<f32[8, 8]>

// CHECK-LABEL: func.func @main
// CHECK-NEXT:    func.call @prepare(%w)
// CHECK-NOT:     func.call
// CHECK:         "higher_order.cond"
// CHECK-NOT:   @layer
// CHECK:       @prepare{{.*}} attributes {buffer.explicit}
// CHECK:       @branch{{.*}} attributes {buffer.explicit}
func.func @main(%w: !m {fx.weight = "w"}, %x: !m, %if: !fx.tensor<bool[]>) -> !m {
  %p = func.call @prepare(%w) : (!m) -> !m
  %a = func.call @layer(%x, %p) : (!m, !m) -> !m
  %b = fx.call "higher_order.cond"(%if, @branch, @branch, [%a]) : !m
  func.return %b : !m
}
func.func private @layer(%x: !m, %w: !m) -> !m {
  %y = fx.matmul(%x, %w) : !m
  func.return %y : !m
}
func.func private @prepare(%w: !m) -> !m {
  %p = fx.neg(%w) : !m
  func.return %p : !m
}
func.func private @branch(%x: !m) -> !m {
  %y = fx.matmul(%x, %x) : !m
  func.return %y : !m
}

// -----

// A prepared value that is returned could be changed by the caller, so it is made on each call.
!m = !fx.tensor<f32[8, 8]>

// CHECK-LABEL: func.func @main
// CHECK-NOT:   @prepare
func.func @main(%w: !m {fx.weight = "w"}) -> !m {
  %p = func.call @prepare(%w) : (!m) -> !m
  func.return %p : !m
}
func.func private @prepare(%w: !m) -> !m {
  %p = fx.neg(%w) : !m
  func.return %p : !m
}
