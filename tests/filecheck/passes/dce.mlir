// RUN: fxdnn-opt %s -p fx-dce | filecheck %s

!t = !fx.tensor<f32[2, 3]>

// CHECK-LABEL: @dead_chain
// CHECK-NEXT:    %kept = fx.neg(%x)
// CHECK-NEXT:    func.return %kept
func.func @dead_chain(%x: !t) -> !t {
  %a = fx.relu(%x) : !t
  %b = fx.call "aten.cumsum.default"(%a, 1) : !t
  %c = func.call @unused(%b) : (!t) -> !t
  %kept = fx.neg(%x) : !t
  func.return %kept : !t
}

// CHECK-NOT: @unused
func.func private @unused(%x: !t) -> !t {
  %y = fx.exp(%x) : !t
  func.return %y : !t
}

// A draw advances the random stream, and a write through a view reaches the caller.
// CHECK-LABEL: @effects_stay
// CHECK-NEXT:    %dropped = fx.call "aten.rand.default"
// CHECK-NEXT:    %row = fx.slice(%x, dim = 0, start = 1)
// CHECK-NEXT:    %zero = fx.constant([0.0])
// CHECK-NEXT:    fx.write(%row, %zero)
func.func @effects_stay(%x: !t) -> !t {
  %dropped = fx.call "aten.rand.default"([2, 3]) effects(order = "random") : !t
  %row = fx.slice(%x, dim = 0, start = 1) : !fx.tensor<f32[1, 3]>
  %zero = fx.constant([0.0]) : !fx.tensor<f32[]>
  %written = fx.write(%row, %zero) : !fx.tensor<f32[1, 3]>
  %drawn = fx.call "aten.rand.default"([2, 3]) effects(order = "random") : !t
  func.return %drawn : !t
}
