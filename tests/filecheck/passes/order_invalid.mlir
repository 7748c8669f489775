// RUN: fxdnn-opt %s --split-input-file --verify-diagnostics --passes fx-order | filecheck %s
// RUN: fxdnn-opt %s --split-input-file --verify-diagnostics --passes fx-inline | filecheck %s --check-prefix=INLINE

!t = !fx.tensor<f32[2]>

// CHECK:      these ops form a cycle
// CHECK-NEXT:   %a = fx.add(%before, %c)
// CHECK-NEXT:   %b = fx.sin(%a)
// CHECK-NEXT:   %c = fx.cos(%b)
// CHECK-NOT:  %after
// INLINE:     fx.neg uses %c before its definition; run fx-order first
func.func @data(%x: !t) -> !t {
  %y = fx.graph() : !t {
    %before = fx.exp(%x) : !t
    %after = fx.neg(%c) : !t
    %a = fx.add(%before, %c) : !t
    %c = fx.cos(%b) : !t
    %b = fx.sin(%a) : !t
    fx.return(%after)
  }
  func.return %y : !t
}

// -----
!t = !fx.tensor<f32[2]>

// CHECK:      these ops form a cycle
// CHECK-NEXT:   %late = fx.exp(%x)
// CHECK-NEXT:   %early = fx.neg(%late)
// CHECK-NEXT:   fx.grad_mode(false)
// INLINE:     fx.exp belongs in phase 1 but stands in phase 0; run fx-order first
func.func @through_a_marker(%x: !t) -> !t {
  %y = fx.graph() : !t {
    %late = fx.exp(%x) attributes {phase = 1} : !t
    %early = fx.neg(%late) attributes {phase = 0} : !t
    fx.grad_mode(false) attributes {phase = 0}
    fx.return(%early)
  }
  func.return %y : !t
}
