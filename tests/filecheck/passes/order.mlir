// RUN: fxdnn-opt %s -p fx-order | filecheck %s --check-prefixes=CHECK,STABLE
// RUN: fxdnn-opt %s -p 'fx-order{strategy=memory}' | filecheck %s --check-prefixes=CHECK,MEMORY

!t = !fx.tensor<f32[2, 2]>
!row = !fx.tensor<f32[1, 2]>
!big = !fx.tensor<f32[s0, 2]>

// CHECK-LABEL: @sorted_stays
// CHECK-NEXT:    %b = fx.sin(%x)
// CHECK-NEXT:    %a = fx.cos(%x)
// CHECK-NEXT:    %sum = fx.add(%a, %b)
func.func @sorted_stays(%x: !t) -> !t {
  %b = fx.sin(%x) : !t
  %a = fx.cos(%x) : !t
  %sum = fx.add(%a, %b) : !t
  func.return %sum : !t
}

// The interpreter takes no unsorted region, so these functions are private.
// CHECK-LABEL: @misplaced_return
// CHECK-NEXT:    fx.graph
// CHECK-NEXT:      %a = fx.sin(%x)
// CHECK-NEXT:      %b = fx.neg(%a)
// CHECK-NEXT:      %drawn = fx.call "aten.rand.default"
// CHECK-NEXT:      fx.return(%b)
func.func private @misplaced_return(%x: !t) -> !t {
  %y = fx.graph() : !t {
    fx.return(%b)
    %b = fx.neg(%a) : !t
    %a = fx.sin(%x) : !t
    %drawn = fx.call "aten.rand.default"([2, 2]) effects(order = "random") : !t
  }
  func.return %y : !t
}

// CHECK-LABEL: @displaced_markers
// CHECK-NEXT:    fx.graph
// CHECK-NEXT:      %before = fx.sin(%x)
// CHECK-NEXT:      fx.autocast_enter("bf16")
// CHECK-NEXT:      %inside = fx.matmul(%x, %x)
// CHECK-NEXT:      fx.autocast_exit()
// CHECK-NEXT:      %after = fx.add(%before, %inside)
// CHECK-NEXT:      fx.return(%after)
func.func private @displaced_markers(%x: !t) -> !t {
  %y = fx.graph() : !t {
    fx.autocast_exit() attributes {phase = 1}
    %after = fx.add(%before, %inside) attributes {phase = 2} : !t
    %inside = fx.matmul(%x, %x) attributes {phase = 1} : !fx.tensor<bf16[2, 2]>
    fx.autocast_enter("bf16") attributes {phase = 0}
    %before = fx.sin(%x) attributes {phase = 0} : !t
    fx.return(%after)
  }
  func.return %y : !t
}

// The write and the second draw are ready at once, but wait for the read and the first draw.
// CHECK-LABEL: @effects_keep_their_order
// CHECK-NEXT:    fx.graph
// CHECK-NEXT:      %row = fx.slice(%x
// CHECK-NEXT:      %late = fx.constant
// CHECK-NEXT:      %old = fx.add(%x, %late)
// CHECK-NEXT:      fx.write(%row, %row)
// CHECK-NEXT:      %first = fx.call "aten.rand_like.default"(%late)
// CHECK-NEXT:      %second = fx.call "aten.rand.default"
func.func private @effects_keep_their_order(%x: !t) {
  fx.graph() {
    %old = fx.add(%x, %late) : !t
    %row = fx.slice(%x, dim = 0) : !row
    %written = fx.write(%row, %row) : !row
    %first = fx.call "aten.rand_like.default"(%late) effects(order = "random") : !t
    %second = fx.call "aten.rand.default"([2, 2]) effects(order = "random") : !t
    %late = fx.constant([1.0]) : !t
    fx.return()
  }
  func.return
}

// A size that depends on data is known only after the op that binds it.
// CHECK-LABEL: @bound_symbols
// CHECK-NEXT:    fx.graph
// CHECK-NEXT:      %found = fx.call "aten.nonzero.default"
// CHECK-NEXT:      %noise = fx.call "aten.rand.default"([u0])
func.func private @bound_symbols(%x: !t) {
  fx.graph() {
    %noise = fx.call "aten.rand.default"([u0]) effects(order = "random") : !fx.tensor<f32[u0]>
    %found = fx.call "aten.nonzero.default"(%x) effects(binds = ["u0"]) : !fx.tensor<i64[u0, 2]>
    fx.return()
  }
  func.return
}

// A view keeps its base alive, so the first large tensor dies only with its reduction.
// CHECK-LABEL: @main
// CHECK-NEXT:    %p = func.call @prepare(%w)
// CHECK-NEXT:    %a = fx.sin(%x)
// CHECK-NEXT:    %view = fx.slice(%a
// STABLE-NEXT:   %b = fx.cos(%x)
// STABLE-NEXT:   %small_a = fx.neg(%view)
// MEMORY-NEXT:   %small_a = fx.neg(%view)
// MEMORY-NEXT:   %b = fx.cos(%x)
// CHECK-NEXT:    %small_b = fx.sum(%b
func.func @main(%x: !big, %w: !row {fx.weight = "w"}) -> !row {
  %p = func.call @prepare(%w) : (!row) -> !row
  %a = fx.sin(%x) : !big
  %view = fx.slice(%a, dim = 0) : !row
  %b = fx.cos(%x) : !big
  %small_a = fx.neg(%view) : !row
  %small_b = fx.sum(%b, dims = [0]) : !row
  %sum = fx.add(%small_a, %small_b) : !row
  %y = fx.mul(%sum, %p) : !row
  func.return %y : !row
}
func.func private @prepare(%w: !row) -> !row {
  %p = fx.exp(%w) : !row
  func.return %p : !row
}
