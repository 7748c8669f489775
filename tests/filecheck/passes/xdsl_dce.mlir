// RUN: fxdnn-opt %s -p dce | filecheck %s
// RUN: fxdnn-opt %s -p canonicalize | filecheck %s

!t = !fx.tensor<f32[2, 2]>
!row = !fx.tensor<f32[1, 2]>

// CHECK-LABEL: @unused
// CHECK-NEXT:    %out = fx.neg(%x)
// CHECK-NEXT:    func.return
func.func @unused(%x: !t) -> !t {
  %a = fx.exp(%x) : !t
  %b = fx.call "aten.cumsum.default"(%a, 1) : !t
  %out = fx.neg(%x) : !t
  %c = fx.fused(%b, kind = "loop") : !t {
  ^bb0(%p: !t):
    %r = fx.sin(%p) : !t
    fx.yield(%r)
  }
  func.return %out : !t
}

// CHECK-LABEL: @effects_stay
// CHECK-NEXT:    fx.slice
// CHECK-NEXT:    fx.write
// CHECK-NEXT:    aten.relu_.default
// CHECK-NEXT:    aten.rand_like.default
// CHECK-NEXT:    fx.grad_mode(false)
// CHECK-NEXT:    fx.grad_mode(true)
// CHECK-NEXT:    func.return
func.func @effects_stay(%x: !t, %new: !row) {
  %row = fx.slice(%x, dim = 0) : !row
  %w = fx.write(%row, %new) : !row
  %dead = fx.exp(%x) : !t
  %r = fx.call "aten.relu_.default"(%x) effects(writes = [0], aliases = [[0, 0]]) : !t
  %draw = fx.call "aten.rand_like.default"(%x) effects(order = "random") : !t
  fx.grad_mode(false)
  fx.grad_mode(true)
  func.return
}
