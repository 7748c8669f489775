// RUN: fxdnn-opt %s --split-input-file -p fx-hoist | filecheck %s
// RUN: fxdnn-opt %s --split-input-file -p fx-hoist,fx-hoist | filecheck %s

!t = !fx.tensor<f32[2, 2]>
!turned = !fx.tensor<f32[2, 2] strides [1, 2]>

// Each result is finished before the next is begun. Views at the boundary stay.
// CHECK:      func.func private @prepare(%v: {{[^%]*}}, %w: {{[^%]*}}) ->
// CHECK-NEXT:   %a = fx.exp(%v)
// CHECK-NEXT:   %c = fx.neg(%a)
// CHECK-NEXT:   %inner = fx.permute(%w, [1, 0])
// CHECK-NEXT:   %d = fx.mul(%inner, 2)
// CHECK-NEXT:   func.return %c, %d
// CHECK:      func.func @main(%x: {{.*}}, %unused: {{.*}}, %v: {{.*}}, %w:
// CHECK-NEXT:   %c, %d = func.call @prepare(%v, %w)
// CHECK-NEXT:   %of_prepared = fx.permute(%c, [1, 0])
// CHECK-NEXT:   %of_weight = fx.permute(%v, [1, 0])
// CHECK-NEXT:   %y = fx.matmul(%x, %of_prepared)
func.func @main(%x: !t, %unused: !t {fx.weight = "u"}, %v: !t {fx.weight = "v"}, %w: !t {fx.weight = "w"}) -> !t {
  %a = fx.exp(%v) : !t
  %inner = fx.permute(%w, [1, 0]) : !turned
  %c = fx.neg(%a) : !t
  %d = fx.mul(%inner, 2) : !turned
  %of_prepared = fx.permute(%c, [1, 0]) : !turned
  %of_weight = fx.permute(%v, [1, 0]) : !turned
  %y = fx.matmul(%x, %of_prepared) : !t
  %z = fx.matmul(%y, %of_weight) : !t
  %out = fx.add(%z, %d) : !t
  func.return %out : !t
}

// -----
!t = !fx.tensor<f32[2, 2]>

// An existing @prepare is merged, and what only it needs is no longer returned.
// CHECK:      func.func private @prepare
// CHECK-NEXT:   %old = fx.exp(%w)
// CHECK-NEXT:   %new = fx.neg(%old)
// CHECK-NEXT:   func.return %new :
// CHECK:      func.func @main
// CHECK-NEXT:   %new = func.call @prepare(%w)
// CHECK-NEXT:   fx.add(%x, %new)
func.func @main(%x: !t, %w: !t {fx.weight = "w"}) -> !t {
  %p = func.call @prepare(%w) : (!t) -> !t
  %new = fx.neg(%p) : !t
  %y = fx.add(%x, %new) : !t
  func.return %y : !t
}
func.func private @prepare(%w: !t) -> !t {
  %old = fx.exp(%w) : !t
  func.return %old : !t
}

// -----
!t = !fx.tensor<f32[2, 2]>

// What is returned or written is made anew in each call, from prepared operands.
// CHECK:      func.func private @prepare
// CHECK-NEXT:   %base = fx.exp(%w)
// CHECK-NEXT:   func.return %base :
// CHECK:      func.func @main
// CHECK-NEXT:   %base = func.call @prepare(%w)
// CHECK-NEXT:   %returned = fx.neg(%base)
// CHECK-NEXT:   %scratch = fx.abs(%base)
func.func @main(%x: !t, %w: !t {fx.weight = "w"}) -> (!t, !t) {
  %base = fx.exp(%w) : !t
  %returned = fx.neg(%base) : !t
  %scratch = fx.abs(%base) : !t
  %sum = fx.add(%scratch, %x) : !t
  %written = fx.write(%scratch, %sum) : !t
  %y = fx.relu(%written) : !t
  func.return %returned, %y : !t, !t
}

// -----
!t = !fx.tensor<f32[2, 2]>
!half = !fx.tensor<bf16[2, 2]>

// Not hoisted: work on a written weight, a draw, a symbolic size, and an op that needs its autocast scope.
// CHECK-NOT:  @prepare
// CHECK:      func.func @main
// CHECK-NOT:  @prepare
// CHECK:      func.return
func.func @main(%x: !fx.tensor<f32[s0, 2, 2]>, %state: !t {fx.weight = "state"}, %w: !t {fx.weight = "w"}) -> !fx.tensor<f32[s0, 2, 2]> {
  %next = fx.add(%state, 1) : !t
  %noise = fx.call "aten.rand_like.default"(%w) effects(order = "random") : !t
  %updated = fx.write(%state, %next) : !t
  %ones = fx.constant([1.0]) : !fx.tensor<f32[s0, 2, 2]>
  fx.autocast_enter("bf16")
  %square = fx.matmul(%w, %w) : !half
  fx.autocast_exit()
  %a = fx.add(%ones, %square) : !fx.tensor<f32[s0, 2, 2]>
  %b = fx.add(%a, %noise) : !fx.tensor<f32[s0, 2, 2]>
  func.return %b : !fx.tensor<f32[s0, 2, 2]>
}

// -----
!t = !fx.tensor<f32[2]>

// CHECK:      func.func private @prepare() ->
// CHECK-NEXT:   fx.constant([1.0, 2.0]) : !fx.tensor<f32[2]>
// CHECK:      func.call @prepare() {phase = 0
func.func @main(%x: !t) -> !t {
  fx.grad_mode(false) attributes {phase = 0}
  %c = fx.constant([1.0, 2.0]) attributes {phase = 1} : !t
  %y = fx.add(%x, %c) : !t
  func.return %y : !t
}

// -----
!column = !fx.tensor<f32[1100, 1]>
!line = !fx.tensor<f32[1, 1100]>
!square = !fx.tensor<f32[1100, 1100]>

// A table far larger than its weights is not kept, but it may be a temporary of @prepare.
// CHECK:      func.func private @prepare
// CHECK:        func.return %scaled, %top :
// CHECK:      func.func @main
// CHECK-NEXT:   %scaled, %top = func.call @prepare(%a, %b)
// CHECK-NEXT:   %table = fx.mul(%scaled, %b)
// CHECK-NEXT:   %y = fx.add(%x, %table)
func.func @main(%x: !line, %a: !column {fx.weight = "a"}, %b: !line {fx.weight = "b"}) -> !square {
  %scaled = fx.mul(%a, 2) : !column
  %table = fx.mul(%scaled, %b) : !square
  %top = fx.amax(%table, dims = [1]) : !column
  %y = fx.add(%x, %table) : !square
  %z = fx.sub(%y, %top) : !square
  func.return %z : !square
}

// -----
!small = !fx.tensor<f32[1, 1100]>
!large = !fx.tensor<f32[1100, 1100]>

// Large results are made first.
// CHECK:      func.func private @prepare
// CHECK-NEXT:   fx.neg
// CHECK-NEXT:   fx.exp
func.func @main(%x: !large, %a: !small {fx.weight = "a"}, %b: !large {fx.weight = "b"}) -> !large {
  %few = fx.exp(%a) : !small
  %y = fx.add(%x, %few) : !large
  %many = fx.neg(%b) : !large
  %z = fx.mul(%y, %many) : !large
  func.return %z : !large
}
