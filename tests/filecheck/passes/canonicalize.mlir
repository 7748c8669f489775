// RUN: fxdnn-opt %s -p fx-canonicalize | filecheck %s
// RUN: fxdnn-opt %s -p 'fx-canonicalize{max_parts=2}' | filecheck %s --check-prefix=LIMIT

!t = !fx.tensor<f32[2, 3]>
!i = !fx.tensor<i64[2, 3]>

// CHECK-LABEL: @no_ops
// CHECK-NEXT:    %y = fx.exp(%x)
// CHECK-NEXT:    func.return %y
func.func @no_ops(%x: !t) -> !t {
  %a = fx.mul(1, %x) : !t
  %b = fx.add(%a, 0) : !t
  %c = fx.div(%b, 1.0) : !t
  %d = fx.copy(%c) : !t
  %e = fx.slice(%d, dim = 1) : !t
  %f = fx.reshape(%e) : !t
  %g = fx.permute(%f, [0, 1]) : !t
  %h = fx.expand(%g) : !t
  %j = fx.pad(%h, before = [0, 0], after = [0, 0]) : !t
  %none = fx.slice(%x, dim = 0) : !fx.tensor<f32[0, 3]>
  %k = fx.concat([%none, %j], dim = 0) : !t
  %one = fx.constant([1.0]) : !fx.tensor<f32[]>
  %l = fx.mul(%k, %one) : !t
  %y = fx.exp(%l) : !t
  func.return %y : !t
}

// A returned tensor is new memory, and a promotion is a cast.
// CHECK-LABEL: @still_a_copy
// CHECK-NEXT:    fx.copy(%x) : !fx.tensor<f32[2, 3]>
// CHECK-NEXT:    fx.copy(%n) : !fx.tensor<f32[2, 3]>
// CHECK-NEXT:    fx.neg(%x)
// CHECK-NEXT:    func.return
func.func @still_a_copy(%x: !t, %n: !i) -> (!t, !t, !t) {
  %a = fx.mul(%x, 1) : !t
  %b = fx.mul(%n, 1.0) : !t
  %c = fx.neg(%x) : !t
  %d = fx.copy(%c) : !t
  func.return %a, %b, %d : !t, !t, !t
}

// CHECK-LABEL: @sign_of_zero
// CHECK-NEXT:    %z = fx.mul(%x, 0.0)
// CHECK-NEXT:    %a = fx.add(%z, 0.0)
// CHECK-NEXT:    %b = fx.neg(%a)
// CHECK-NEXT:    %c = fx.div(1.0, %b)
// CHECK-NEXT:    %e = fx.reciprocal(%z)
func.func @sign_of_zero(%x: !t) -> (!t, !t) {
  %z = fx.mul(%x, 0.0) : !t
  %a = fx.add(%z, 0.0) : !t
  %b = fx.neg(%a) : !t
  %c = fx.div(1.0, %b) : !t
  %d = fx.sub(%z, 0.0) : !t
  %e = fx.reciprocal(%d) : !t
  func.return %c, %e : !t, !t
}

// CHECK-LABEL: @widening_constant_stays
// CHECK:         fx.mul(%x, %ones)
func.func @widening_constant_stays(%x: !fx.tensor<f32[3]>) -> !t {
  %ones = fx.constant([1.0]) : !t
  %y = fx.mul(%x, %ones) : !t
  func.return %y : !t
}

// CHECK-LABEL: @copies_around_writes
// CHECK-NEXT:    %before = fx.copy(%x)
// CHECK-NEXT:    fx.write(%x, %y)
// CHECK-NEXT:    %a = fx.neg(%before)
// CHECK-NEXT:    %own = fx.copy(%z)
// CHECK-NEXT:    fx.write(%own, %a)
// CHECK-NEXT:    %b = fx.copy(%own)
func.func @copies_around_writes(%x: !t, %y: !t, %z: !t {fx.weight = "z"}) -> (!t, !fx.tensor<f64[2, 3]>) {
  %before = fx.copy(%x) : !t
  %w = fx.write(%x, %y) : !t
  %a = fx.neg(%before) : !t
  %own = fx.copy(%z) : !t
  %v = fx.write(%own, %a) : !t
  %b = fx.copy(%own) : !fx.tensor<f64[2, 3]>
  func.return %a, %b : !t, !fx.tensor<f64[2, 3]>
}

// Widening loses nothing; narrowing rounds.
// CHECK-LABEL: @casts
// CHECK-NEXT:    %a = fx.neg(%x)
// CHECK-NEXT:    %narrow = fx.copy(%x) : !fx.tensor<bf16[2, 3]>
// CHECK-NEXT:    %b = fx.copy(%narrow)
func.func @casts(%x: !t) -> (!t, !t) {
  %wide = fx.copy(%x) : !fx.tensor<f64[2, 3]>
  %back = fx.copy(%wide) : !t
  %a = fx.neg(%back) : !t
  %narrow = fx.copy(%x) : !fx.tensor<bf16[2, 3]>
  %b = fx.copy(%narrow) : !t
  func.return %a, %b : !t, !t
}

// CHECK-LABEL: @view_chains
// CHECK-NEXT:    %[[B:.*]] = fx.reshape(%x) : !fx.tensor<f32[6, s0]>
// CHECK-NEXT:    %[[E:.*]] = fx.permute(%x, [2, 1, 0])
// CHECK-NEXT:    %[[F:.*]] = fx.reshape(%u) : !fx.tensor<f32[2, 1, 3]>
// CHECK-NEXT:    func.return %[[B]], %x, %[[E]], %[[F]]
func.func @view_chains(%x: !fx.tensor<f32[s0, 2, 3]>, %u: !fx.tensor<f32[1, 2, 3]>) -> (!fx.tensor<f32[6, s0]>, !fx.tensor<f32[s0, 2, 3]>, !fx.tensor<f32[3, 2, s0] strides [1, 3, 6]>, !fx.tensor<f32[2, 1, 3]>) {
  %a = fx.reshape(%x) : !fx.tensor<f32["6*s0"]>
  %b = fx.reshape(%a) : !fx.tensor<f32[6, s0]>
  %c = fx.permute(%x, [1, 2, 0]) : !fx.tensor<f32[2, 3, s0] strides [3, 1, 6]>
  %d = fx.permute(%c, [2, 0, 1]) : !fx.tensor<f32[s0, 2, 3]>
  %e = fx.permute(%c, [1, 0, 2]) : !fx.tensor<f32[3, 2, s0] strides [1, 3, 6]>
  %f = fx.permute(%u, [1, 0, 2]) : !fx.tensor<f32[2, 1, 3]>
  func.return %b, %d, %e, %f : !fx.tensor<f32[6, s0]>, !fx.tensor<f32[s0, 2, 3]>, !fx.tensor<f32[3, 2, s0] strides [1, 3, 6]>, !fx.tensor<f32[2, 1, 3]>
}

// CHECK-LABEL: @flattened_transpose_needs_its_copy
// CHECK-NEXT:    fx.permute
// CHECK-NEXT:    fx.copy
// CHECK-NEXT:    fx.reshape
func.func @flattened_transpose_needs_its_copy(%x: !t) -> !t {
  %a = fx.permute(%x, [1, 0]) : !fx.tensor<f32[3, 2] strides [1, 3]>
  %b = fx.copy(%a) : !fx.tensor<f32[3, 2]>
  %c = fx.reshape(%b) : !t
  %y = fx.neg(%c) : !t
  func.return %y : !t
}

// CHECK-LABEL: @slice_of_slice
// CHECK-NEXT:    fx.slice(%x, dim = 0, start = 3, step = 6)
// CHECK-NEXT:    func.return
func.func @slice_of_slice(%x: !fx.tensor<f32[20]>) -> !fx.tensor<f32[3] strides [6]> {
  %a = fx.slice(%x, dim = 0, start = 1, step = 2) : !fx.tensor<f32[9] strides [2]>
  %b = fx.slice(%a, dim = 0, start = 1, step = 3) : !fx.tensor<f32[3] strides [6]>
  func.return %b : !fx.tensor<f32[3] strides [6]>
}

// CHECK-LABEL: @split_then_concat
// CHECK:         %y = fx.neg(%x)
// CHECK:         %[[TAIL:.*]] = fx.slice(%x, dim = 0, start = 1) : !fx.tensor<f32[4]>
// CHECK-NEXT:    fx.concat([%[[TAIL]], %a], dim = 0)
func.func @split_then_concat(%x: !fx.tensor<f32[5]>) -> (!fx.tensor<f32[5]>, !fx.tensor<f32[5]>) {
  %a = fx.slice(%x, dim = 0) : !fx.tensor<f32[1]>
  %b = fx.slice(%x, dim = 0, start = 1) : !fx.tensor<f32[2]>
  %c = fx.slice(%x, dim = 0, start = 3) : !fx.tensor<f32[2]>
  %whole = fx.concat([%a, %b, %c], dim = 0) : !fx.tensor<f32[5]>
  %y = fx.neg(%whole) : !fx.tensor<f32[5]>
  %turned = fx.concat([%b, %c, %a], dim = 0) : !fx.tensor<f32[5]>
  func.return %y, %turned : !fx.tensor<f32[5]>, !fx.tensor<f32[5]>
}

// CHECK-LABEL: @slice_of_concat
// CHECK-NEXT:    %all = fx.concat
// CHECK:         %across = fx.slice(%all, dim = 0, start = 1)
// CHECK-NEXT:    fx.neg(%y)
func.func @slice_of_concat(%x: !t, %y: !fx.tensor<f32[s0, 3]>) -> (!fx.tensor<f32[s0, 3]>, !t) {
  %all = fx.concat([%x, %y], dim = 0) : !fx.tensor<f32["s0 + 2", 3]>
  %second = fx.slice(%all, dim = 0, start = 2) : !fx.tensor<f32[s0, 3]>
  %across = fx.slice(%all, dim = 0, start = 1) : !t
  %a = fx.neg(%second) : !fx.tensor<f32[s0, 3]>
  %b = fx.neg(%across) : !t
  func.return %a, %b : !fx.tensor<f32[s0, 3]>, !t
}

// CHECK-LABEL: @nested_concats
// CHECK-NEXT:    fx.concat([%x, %y, %x], dim = 0)
// CHECK-NEXT:    fx.concat([%{{.*}}, %z], dim = 1)
// LIMIT-LABEL: @nested_concats
// LIMIT-NEXT:    %a = fx.concat([%x, %y], dim = 0)
func.func @nested_concats(%x: !t, %y: !t, %z: !fx.tensor<f32[6, 1]>) -> !fx.tensor<f32[6, 4]> {
  %a = fx.concat([%x, %y], dim = 0) : !fx.tensor<f32[4, 3]>
  %b = fx.concat([%a, %x], dim = 0) : !fx.tensor<f32[6, 3]>
  %c = fx.concat([%b, %z], dim = 1) : !fx.tensor<f32[6, 4]>
  func.return %c : !fx.tensor<f32[6, 4]>
}

// CHECK-LABEL: @functional_copy
// CHECK-NEXT:    fx.expand(%row)
// CHECK-NEXT:    fx.copy
// CHECK-NEXT:    fx.neg
func.func @functional_copy(%x: !t, %row: !fx.tensor<i64[3]>) -> !t {
  %a = fx.call "aten.copy.default"(%x, %row) : !t
  %y = fx.neg(%a) : !t
  func.return %y : !t
}

// Slices of different axes, and slices with a gap between them.
// CHECK-LABEL: @slices_that_stay
// CHECK:         %corner = fx.slice(%row, dim = 1, start = 1)
// CHECK:         fx.concat([%first, %last], dim = 1)
func.func @slices_that_stay(%x: !t) -> (!fx.tensor<f32[1, 2]>, !fx.tensor<f32[2, 2]>) {
  %row = fx.slice(%x, dim = 0, start = 1) : !fx.tensor<f32[1, 3]>
  %corner = fx.slice(%row, dim = 1, start = 1) : !fx.tensor<f32[1, 2]>
  %first = fx.slice(%x, dim = 1) : !fx.tensor<f32[2, 1] strides [3, 1]>
  %last = fx.slice(%x, dim = 1, start = 2) : !fx.tensor<f32[2, 1] strides [3, 1]>
  %y = fx.concat([%first, %last], dim = 1) : !fx.tensor<f32[2, 2]>
  func.return %corner, %y : !fx.tensor<f32[1, 2]>, !fx.tensor<f32[2, 2]>
}

// CHECK-LABEL: @reversed_operands
// CHECK-NEXT:    fx.div(1, %x)
// CHECK-NEXT:    fx.sub(0, %x)
// CHECK-NEXT:    fx.pow(1, %x)
func.func @reversed_operands(%x: !t) -> (!t, !t, !t) {
  %a = fx.div(1, %x) : !t
  %b = fx.sub(0, %x) : !t
  %c = fx.pow(1, %x) : !t
  func.return %a, %b, %c : !t, !t, !t
}
