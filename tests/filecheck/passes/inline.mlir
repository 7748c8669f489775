// RUN: fxdnn-opt %s -p fx-inline | filecheck %s --check-prefixes=CHECK,KEEP
// RUN: fxdnn-opt %s -p 'fx-inline{prepare=true}' | filecheck %s --check-prefix=PREPARE
// RUN: fxdnn-opt %s -p 'fx-inline{fused=true}' | filecheck %s --check-prefix=FUSED

!t = !fx.tensor<f32[2, 2]>
!half = !fx.tensor<bf16[2, 2]>

// CHECK-LABEL: @nested_calls
// CHECK-NEXT:    %[[A:.*]] = fx.exp(%x)
// CHECK-NEXT:    %[[B:.*]] = fx.exp(%[[A]])
// CHECK-NEXT:    func.return %[[B]], %x
// CHECK-NOT:   func.func private @{{twice|once}}
func.func @nested_calls(%x: !t) -> (!t, !t) {
  %y, %same = func.call @twice(%x) : (!t) -> (!t, !t)
  func.return %y, %same : !t, !t
}
func.func private @twice(%x: !t) -> (!t, !t) {
  %a = func.call @once(%x) : (!t) -> !t
  %b = func.call @once(%a) : (!t) -> !t
  func.return %b, %x : !t, !t
}
func.func private @once(%x: !t) -> !t {
  %y = fx.exp(%x) : !t
  func.return %y : !t
}

// The phases of a region count from its own start, so they are numbered again.
// CHECK-LABEL: @graphs
// CHECK-NEXT:    fx.grad_mode(false) attributes {phase = 0
// CHECK-NEXT:    fx.autocast_enter("bf16") attributes {phase = 1
// CHECK-NEXT:    %product = fx.matmul(%x, %x) attributes {phase = 2
// CHECK-NEXT:    fx.autocast_exit() attributes {phase = 2
// CHECK-NEXT:    %negated = fx.neg(%product) attributes {phase = 3
// CHECK-NEXT:    func.return %negated
func.func @graphs(%x: !t) -> !half {
  fx.grad_mode(false)
  %y = fx.graph() : !half {
    fx.autocast_enter("bf16") attributes {phase = 0}
    %product = fx.matmul(%x, %x) attributes {phase = 1} : !half
    fx.autocast_exit() attributes {phase = 1}
    %inner = fx.graph() : !half {
      %negated = fx.neg(%product) : !half
      fx.return(%negated)
    }
    fx.return(%inner)
  }
  func.return %y : !half
}

// CHECK-LABEL: @branches
// CHECK-NEXT:    fx.call "higher_order.cond"(%test, @branch, @branch, [%x])
// CHECK:       func.func private @branch
// CHECK-NEXT:    fx.exp
func.func @branches(%test: !fx.tensor<bool[]>, %x: !t) -> !t {
  %y = fx.call "higher_order.cond"(%test, @branch, @branch, [%x]) : !t
  func.return %y : !t
}
func.func private @branch(%x: !t) -> !t {
  %y = func.call @once(%x) : (!t) -> !t
  func.return %y : !t
}

// KEEP-LABEL:    @main
// KEEP-NEXT:       func.call @prepare(%w)
// KEEP-NEXT:       fx.fused
// KEEP:          func.func private @prepare
// PREPARE-LABEL: @main
// PREPARE-NEXT:    fx.neg(%w)
// PREPARE-NEXT:    fx.fused
// PREPARE-NOT:   @prepare
// FUSED-LABEL:   @main
// FUSED-NEXT:      %p = func.call @prepare(%w)
// FUSED-NEXT:      %sum = fx.add(%x, %p)
// FUSED-NEXT:      %out = fx.relu(%sum)
// FUSED-NEXT:      func.return %out
func.func @main(%x: !t, %w: !t {fx.weight = "w"}) -> !t {
  %p = func.call @prepare(%w) : (!t) -> !t
  %y = fx.fused(%x, %p, kind = "loop") : !t {
  ^bb0(%a: !t, %b: !t):
    %sum = fx.add(%a, %b) : !t
    %out = fx.relu(%sum) : !t
    fx.yield(%out)
  }
  func.return %y : !t
}
func.func private @prepare(%w: !t) -> !t {
  %p = fx.neg(%w) : !t
  func.return %p : !t
}
