// RUN: fxdnn-opt %s --split-input-file -p fx-dedup | filecheck %s
// RUN: fxdnn-opt %s --split-input-file -p 'fx-dedup{single_op_repeats=2}' | filecheck %s --check-prefix=SINGLE

!t = !fx.tensor<f32[2, 2]>

// Weights become arguments, and so does the mask that all layers share.
// CHECK-LABEL: @layers
// CHECK-NEXT:    %mask = fx.neg(%x)
// CHECK-NEXT:    %out1 = func.call @block0(%x, %v, %mask)
// CHECK-NEXT:    %out2 = func.call @block0(%out1, %w, %mask)
// CHECK-NEXT:    %out3 = func.call @block0(%out2, %v, %mask)
// CHECK-NEXT:    func.return %out3
// CHECK:       func.func private @block0(%[[X:\w+]]: {{[^%]*}}%[[W:\w+]]: {{[^%]*}}%[[MASK:\w+]]:
// CHECK-NEXT:    %a1 = fx.linear(%[[X]], %[[W]])
// CHECK-NEXT:    %b1 = fx.mul(%a1, %[[MASK]])
// CHECK-NEXT:    %out1 = fx.add(%b1, %[[X]])
// CHECK-NEXT:    func.return %out1
func.func @layers(%x: !t, %v: !t {fx.weight = "v"}, %w: !t {fx.weight = "w"}) -> !t {
  %mask = fx.neg(%x) : !t
  %a1 = fx.linear(%x, %v) : !t
  %b1 = fx.mul(%a1, %mask) : !t
  %out1 = fx.add(%b1, %x) : !t
  %a2 = fx.linear(%out1, %w) : !t
  %b2 = fx.mul(%a2, %mask) : !t
  %out2 = fx.add(%b2, %out1) : !t
  %a3 = fx.linear(%out2, %v) : !t
  %b3 = fx.mul(%a3, %mask) : !t
  %out3 = fx.add(%b3, %out2) : !t
  func.return %out3 : !t
}

// -----
!t = !fx.tensor<f32[2, 2]>

// Interleaved regions. The outputs are all that either needs, and an early user moves behind the call.
// One region uses a value twice where the other uses two.
// CHECK-LABEL: @interleaved
// CHECK-NEXT:    %a1, %b1 = func.call @block0(%x, %x)
// CHECK-NEXT:    %a2, %b2 = func.call @block0(%x, %y)
// CHECK-NEXT:    %early = fx.exp(%a2)
func.func @interleaved(%x: !t, %y: !t) -> (!t, !t, !t) {
  %a1 = fx.mul(%x, %x) : !t
  %a2 = fx.mul(%x, %y) : !t
  %early = fx.exp(%a2) : !t
  %b1 = fx.sin(%a1) : !t
  %b2 = fx.sin(%a2) : !t
  func.return %b1, %b2, %early : !t, !t, !t
}

// -----
!t = !fx.tensor<f32[2, 2]>
!turned = !fx.tensor<f32[2, 2] strides [1, 2]>

// CHECK-LABEL:  @not_identical
// CHECK-NOT:      func.call
// SINGLE-LABEL: @not_identical
// SINGLE:         %b = func.call @block0(%a)
// SINGLE:         %d = func.call @block0(%c)
func.func @not_identical(%x: !t) -> (!t, !t, !t, !t, !t) {
  %a = fx.mul(%x, 2) : !t
  %b = fx.sin(%a) : !t
  %c = fx.mul(%x, 2.0) : !t
  %d = fx.sin(%c) : !t
  %e = fx.mul(%x, 0.0) : !t
  %f = fx.sin(%e) : !t
  %g = fx.mul(%x, -0.0) : !t
  %h = fx.sin(%g) : !t
  %i = fx.mul(%x, 2) : !turned
  %j = fx.sin(%i) : !t
  func.return %b, %d, %f, %h, %j : !t, !t, !t, !t, !t
}

// CHECK-LABEL: @markers
// CHECK-NOT:     func.call
func.func @markers(%x: !t) -> !t {
  %a = fx.exp(%x) : !t
  %b = fx.cos(%a) : !t
  fx.autocast_enter("bf16")
  %c = fx.exp(%b) : !t
  %d = fx.cos(%c) : !t
  fx.autocast_exit()
  %e = fx.exp(%d) : !t
  fx.grad_mode(false)
  %f = fx.cos(%e) : !t
  func.return %f : !t
}

// CHECK-LABEL: @writes_an_input
// CHECK-NOT:     func.call
func.func @writes_an_input(%x: !t) -> (!t, !t) {
  %first = fx.abs(%x) : !t
  %second = fx.neg(%x) : !t
  %a = fx.tanh(%x) : !t
  %b = fx.write(%first, %a) : !t
  %c = fx.tanh(%x) : !t
  %d = fx.write(%second, %c) : !t
  func.return %b, %d : !t, !t
}

// CHECK-LABEL: @returns_a_view_of_an_input
// CHECK-NOT:     func.call
func.func @returns_a_view_of_an_input(%x: !t, %y: !t) -> (!turned, !turned, !turned) {
  %a = fx.permute(%x, [1, 0]) : !turned
  %b = fx.erf(%a) : !turned
  %c = fx.permute(%y, [1, 0]) : !turned
  %d = fx.erf(%c) : !turned
  func.return %b, %c, %d : !turned, !turned, !turned
}

// Another op must run inside the first region, and a write inside the second.
// CHECK-LABEL: @cycles
// CHECK-NOT:     func.call
func.func @cycles(%x: !t, %y: !t) -> (!t, !t, !t) {
  %a = fx.relu(%x) : !t
  %between = fx.exp(%a) : !t
  %b = fx.sub(%a, %between) : !t
  %c = fx.relu(%x) : !t
  %written = fx.write(%x, %b) : !t
  %d = fx.sub(%c, %x) : !t
  %e = fx.relu(%y) : !t
  %f = fx.sub(%e, %y) : !t
  func.return %b, %d, %f : !t, !t, !t
}

// Each region could be a call, but each needs the other.
// CHECK-LABEL: @cycle_through_another_region
// CHECK-NOT:     func.call
// CHECK:         func.return
func.func @cycle_through_another_region(%x: !t, %y: !t) -> (!t, !t) {
  %a = fx.sin(%x) : !t
  %b = fx.sin(%y) : !t
  %c = fx.sub(%a, %b) : !t
  %d = fx.sub(%b, %a) : !t
  func.return %c, %d : !t, !t
}

// -----
!t = !fx.tensor<f32[2, 2]>

// Draws and local writes may be outlined, and the calls keep their order and phases.
// CHECK-LABEL: @effects
// CHECK-NEXT:    %out1 = func.call @block0(%x) {phase = 0
// CHECK-NEXT:    fx.grad_mode(false)
// CHECK-NEXT:    %out2 = func.call @block0(%x) {phase = 1
// CHECK:       func.func private @block0
// CHECK-NOT:     phase
// CHECK:         func.return
func.func @effects(%x: !t) -> (!t, !t) {
  %noise1 = fx.call "aten.rand_like.default"(%x) effects(order = "random") attributes {phase = 0} : !t
  %sum1 = fx.add(%noise1, %x) : !t
  %out1 = fx.write(%noise1, %sum1) : !t
  fx.grad_mode(false)
  %noise2 = fx.call "aten.rand_like.default"(%x) effects(order = "random") attributes {phase = 1} : !t
  %sum2 = fx.add(%noise2, %x) : !t
  %out2 = fx.write(%noise2, %sum2) : !t
  func.return %out1, %out2 : !t, !t
}

// -----
!t = !fx.tensor<f32[2, 2]>

// Identical functions merge, and then their callers do. @prepare is left alone.
// CHECK-LABEL: @main
// CHECK-NEXT:    func.call @prepare(%w)
// CHECK-NEXT:    func.call @outer(%x)
// CHECK-NEXT:    fx.call "higher_order.cond"(%test, @outer, @inner, [%a])
// CHECK:       func.func private @prepare
// CHECK-NOT:     func.call
// CHECK:       func.func private @outer
// CHECK:       func.func private @inner
// CHECK-NOT:   func.func
func.func @main(%test: !fx.tensor<bool[]>, %x: !t, %w: !t {fx.weight = "w"}) -> !t {
  %p = func.call @prepare(%w) : (!t) -> !t
  %a = func.call @outer2(%x) : (!t) -> !t
  %b = fx.call "higher_order.cond"(%test, @outer, @inner2, [%a]) : !t
  %y = fx.add(%b, %p) : !t
  func.return %y : !t
}
func.func private @prepare(%w: !t) -> !t {
  %a = fx.sin(%w) : !t
  %b = fx.cos(%a) : !t
  %c = fx.sin(%b) : !t
  %d = fx.cos(%c) : !t
  func.return %d : !t
}
func.func private @outer(%x: !t) -> !t {
  %y = func.call @inner(%x) : (!t) -> !t
  func.return %y : !t
}
func.func private @outer2(%x: !t) -> !t {
  %y = func.call @inner2(%x) : (!t) -> !t
  func.return %y : !t
}
func.func private @inner(%x: !t) -> !t {
  %y = fx.exp(%x) : !t
  func.return %y : !t
}
func.func private @inner2(%z: !t) -> !t {
  %other = fx.exp(%z) : !t
  func.return %other : !t
}
