// RUN: fxdnn-opt %s -p fx-cse | filecheck %s

!t = !fx.tensor<f32[2, 3]>
!row = !fx.tensor<f32[1, 3]>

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

// CHECK-LABEL: @literals_and_types_count
// CHECK:         fx.concat([%a, %b, %c, %d, %e]
func.func @literals_and_types_count(%x: !t) -> !fx.tensor<f32[10, 3]> {
  %a = fx.mul(%x, 0.0) : !t
  %b = fx.mul(%x, -0.0) : !t
  %c = fx.mul(%x, 2) : !t
  %d = fx.mul(%x, 2.0) : !t
  %e = fx.mul(%x, 2.0) : !fx.tensor<f32[2, 3] strides [1, 2]>
  %all = fx.concat([%a, %b, %c, %d, %e], dim = 0) : !fx.tensor<f32[10, 3]>
  func.return %all : !fx.tensor<f32[10, 3]>
}

// CHECK-LABEL: @groups
// CHECK:         fx.where(%mask, %first, %first)
// CHECK-NEXT:    fx.add(%both, %swapped)
func.func @groups(%x: !t, %y: !t, %mask: !fx.tensor<bool[2, 3]>) -> !t {
  %first = fx.fused(%x, %y, kind = "loop") : !t {
  ^bb0(%a: !t, %b: !t):
    %r = fx.sub(%a, %b) : !t
    fx.yield(%r)
  }
  %second = fx.fused(%x, %y, kind = "loop") : !t {
  ^bb0(%a: !t, %b: !t):
    %r = fx.sub(%a, %b) : !t
    fx.yield(%r)
  }
  %swapped = fx.fused(%x, %y, kind = "loop") : !t {
  ^bb0(%a: !t, %b: !t):
    %r = fx.sub(%b, %a) : !t
    fx.yield(%r)
  }
  %both = fx.where(%mask, %first, %second) : !t
  %sum = fx.add(%both, %swapped) : !t
  func.return %sum : !t
}

// The first op takes the place of one returned result, and then cannot take that of another.
// CHECK-LABEL: @returned_results_stay_apart
// CHECK:         %view = fx.slice(%c,
// CHECK:         func.return %sum, %a, %view
func.func @returned_results_stay_apart(%x: !t) -> (!t, !t, !row) {
  %a = fx.exp(%x) : !t
  %b = fx.exp(%x) : !t
  %c = fx.exp(%x) : !t
  %view = fx.slice(%c, dim = 0) : !row
  %sum = fx.add(%a, %x) : !t
  func.return %sum, %b, %view : !t, !t, !row
}

// CHECK-LABEL: @written_results_stay_apart
// CHECK:         fx.add(%a, %b)
func.func @written_results_stay_apart(%x: !t, %new: !row) -> !t {
  %a = fx.exp(%x) : !t
  %b = fx.exp(%x) : !t
  %row = fx.slice(%b, dim = 0) : !row
  %written = fx.write(%row, %new) : !row
  %sum = fx.add(%a, %b) : !t
  func.return %sum : !t
}

// CHECK-LABEL: @reads_around_a_write
// CHECK-NEXT:    %a = fx.exp(%x)
// CHECK-NEXT:    %row = fx.slice(%x, dim = 0)
// CHECK-NEXT:    fx.write(%row, %new)
// CHECK-NEXT:    %c = fx.exp(%x)
// CHECK-NEXT:    fx.concat([%a, %a, %c, %c, %row]
func.func @reads_around_a_write(%x: !t, %new: !row) -> !fx.tensor<f32[9, 3]> {
  %a = fx.exp(%x) : !t
  %b = fx.exp(%x) : !t
  %row = fx.slice(%x, dim = 0) : !row
  %again = fx.slice(%x, dim = 0) : !row
  %written = fx.write(%again, %new) : !row
  %c = fx.exp(%x) : !t
  %d = fx.exp(%x) : !t
  %all = fx.concat([%a, %b, %c, %d, %row], dim = 0) : !fx.tensor<f32[9, 3]>
  func.return %all : !fx.tensor<f32[9, 3]>
}

// CHECK-LABEL: @draws_and_phases
// CHECK:         fx.concat([%a, %b, %c, %d]
func.func @draws_and_phases(%x: !t) -> !fx.tensor<f32[8, 3]> {
  %a = fx.call "aten.rand.default"([2, 3]) effects(order = "random") : !t
  %b = fx.call "aten.rand.default"([2, 3]) effects(order = "random") : !t
  %c = fx.exp(%x) : !t
  fx.grad_mode(false)
  %d = fx.exp(%x) : !t
  %all = fx.concat([%a, %b, %c, %d], dim = 0) : !fx.tensor<f32[8, 3]>
  func.return %all : !fx.tensor<f32[8, 3]>
}
