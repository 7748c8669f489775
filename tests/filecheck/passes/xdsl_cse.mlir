// RUN: fxdnn-opt %s -p cse | filecheck %s

!t = !fx.tensor<f32[2, 2]>
!row = !fx.tensor<f32[1, 2]>

// CHECK-LABEL: @chains_merge
// CHECK-NEXT:    %a = fx.exp(%x)
// CHECK-NEXT:    %b = fx.call "aten.cumsum.default"(%a, 1)
// CHECK-NEXT:    %sum = fx.add(%b, %b)
func.func @chains_merge(%x: !t) -> !t {
  %a = fx.exp(%x) : !t
  %b = fx.call "aten.cumsum.default"(%a, 1) : !t
  %c = fx.exp(%x) : !t
  %d = fx.call "aten.cumsum.default"(%c, 1) : !t
  %sum = fx.add(%b, %d) : !t
  func.return %sum : !t
}

// CHECK-LABEL: @literals_count
// CHECK:         fx.concat([%a, %b, %c, %d]
func.func @literals_count(%x: !t) -> !fx.tensor<f32[8, 2]> {
  %a = fx.mul(%x, 0.0) : !t
  %b = fx.mul(%x, -0.0) : !t
  %c = fx.mul(%x, 2) : !t
  %d = fx.mul(%x, 2.0) : !t
  %all = fx.concat([%a, %b, %c, %d], dim = 0) : !fx.tensor<f32[8, 2]>
  func.return %all : !fx.tensor<f32[8, 2]>
}

// CHECK-LABEL: @types_inside_groups_count
// CHECK:         fx.concat([%first, %first, %other]
func.func @types_inside_groups_count(%x: !t) -> !fx.tensor<f32[6, 2]> {
  %first = fx.fused(%x, kind = "loop") : !t {
  ^bb0(%a: !t):
    %n = fx.copy(%a) : !fx.tensor<bf16[2, 2]>
    %r = fx.copy(%n) : !t
    fx.yield(%r)
  }
  %same = fx.fused(%x, kind = "loop") : !t {
  ^bb0(%a: !t):
    %n = fx.copy(%a) : !fx.tensor<bf16[2, 2]>
    %r = fx.copy(%n) : !t
    fx.yield(%r)
  }
  %other = fx.fused(%x, kind = "loop") : !t {
  ^bb0(%a: !t):
    %n = fx.copy(%a) : !fx.tensor<f16[2, 2]>
    %r = fx.copy(%n) : !t
    fx.yield(%r)
  }
  %all = fx.concat([%first, %same, %other], dim = 0) : !fx.tensor<f32[6, 2]>
  func.return %all : !fx.tensor<f32[6, 2]>
}

// CHECK-LABEL: @write_through_a_view
// CHECK:         fx.sub(%a, %b)
func.func @write_through_a_view(%x: !t, %new: !row) -> !t {
  %local = fx.neg(%x) : !t
  %row = fx.slice(%local, dim = 0) : !row
  %a = fx.exp(%local) : !t
  %w = fx.write(%row, %new) : !row
  %b = fx.exp(%local) : !t
  %out = fx.sub(%a, %b) : !t
  func.return %out : !t
}

// CHECK-LABEL: @write_to_another_argument
// CHECK:         fx.sub(%a, %b)
func.func @write_to_another_argument(%x: !t, %y: !t) -> !t {
  %a = fx.exp(%x) : !t
  %n = fx.neg(%y) : !t
  %w = fx.write(%y, %n) : !t
  %b = fx.exp(%x) : !t
  %out = fx.sub(%a, %b) : !t
  func.return %out : !t
}

func.func private @negate(%x: !t) {
  %n = fx.neg(%x) : !t
  %w = fx.write(%x, %n) : !t
  func.return
}

// CHECK-LABEL: @write_in_a_call
// CHECK:         func.call @negate(%x)
// CHECK:         fx.sub(%a, %b)
func.func @write_in_a_call(%x: !t) -> !t {
  %a = fx.exp(%x) : !t
  func.call @negate(%x) : (!t) -> ()
  %b = fx.exp(%x) : !t
  %out = fx.sub(%a, %b) : !t
  func.return %out : !t
}

// CHECK-LABEL: @write_to_other_memory
// CHECK:         fx.sub(%a, %a)
func.func @write_to_other_memory(%x: !t) -> (!t, !t) {
  %a = fx.exp(%x) : !t
  %local = fx.neg(%x) : !t
  %w = fx.write(%local, %x) : !t
  %b = fx.exp(%x) : !t
  %out = fx.sub(%a, %b) : !t
  func.return %out, %w : !t, !t
}

// CHECK-LABEL: @result_written_later
// CHECK:         fx.sub(%a, %b)
func.func @result_written_later(%x: !t, %new: !row) -> !t {
  %a = fx.exp(%x) : !t
  %b = fx.exp(%x) : !t
  %row = fx.slice(%b, dim = 0) : !row
  %w = fx.write(%row, %new) : !row
  %out = fx.sub(%a, %b) : !t
  func.return %out : !t
}

// CHECK-LABEL: @both_returned
// CHECK:         %row = fx.slice(%b
// CHECK-NEXT:    func.return %a, %row
func.func @both_returned(%x: !t) -> (!t, !row) {
  %a = fx.exp(%x) : !t
  %b = fx.exp(%x) : !t
  %row = fx.slice(%b, dim = 0) : !row
  func.return %a, %row : !t, !row
}

// CHECK-LABEL: @draws
// CHECK:         fx.sub(%a, %b)
func.func @draws(%x: !t) -> !t {
  %a = fx.call "aten.rand_like.default"(%x) effects(order = "random") : !t
  %b = fx.call "aten.rand_like.default"(%x) effects(order = "random") : !t
  %out = fx.sub(%a, %b) : !t
  func.return %out : !t
}

// CHECK-LABEL: @markers
// CHECK:         fx.sub(%a, %b)
func.func @markers(%x: !t) -> !t {
  %a = fx.exp(%x) : !t
  fx.autocast_enter("bf16")
  %b = fx.exp(%x) : !t
  fx.autocast_exit()
  %out = fx.sub(%a, %b) : !t
  func.return %out : !t
}

// CHECK-LABEL: @stated_phases
// CHECK:         fx.concat([%a, %b, %b]
func.func @stated_phases(%x: !t) -> !fx.tensor<f32[6, 2]> {
  %a = fx.exp(%x) attributes {phase = 0} : !t
  fx.grad_mode(false) attributes {phase = 0}
  %b = fx.exp(%x) attributes {phase = 1} : !t
  %c = fx.exp(%x) attributes {phase = 1} : !t
  %all = fx.concat([%a, %b, %c], dim = 0) attributes {phase = 1} : !fx.tensor<f32[6, 2]>
  func.return %all : !fx.tensor<f32[6, 2]>
}

// -----

!v = !fx.tensor<f32[4, 4]>

kernel.loop @sine(%x: !v) -> !v {
  %r = fx.sin(%x) : !v
  kernel.yield(%r)
}

// CHECK-LABEL: @lowered
// CHECK-NEXT:    %a = onednn.matmul(%x, %x)
// CHECK-NEXT:    %b = kernel.launch(@sine, [%a])
// CHECK-NEXT:    onednn.matmul(%b, %b)
func.func @lowered(%x: !v) -> !v {
  %a = onednn.matmul(%x, %x) : !v
  %b = kernel.launch(@sine, [%a]) : !v
  %c = onednn.matmul(%x, %x) : !v
  %d = kernel.launch(@sine, [%c]) : !v
  %out = onednn.matmul(%b, %d) : !v
  func.return %out : !v
}
