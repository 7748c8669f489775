// RUN: fxdnn-opt %s -p fx-resolve-autocast | filecheck %s

!t = !fx.tensor<f32[4, 4]>
!half = !fx.tensor<bf16[4, 4]>
!heads = !fx.tensor<f32[1, 1, 4, 4]>

// CHECK-LABEL: @main
// CHECK-NEXT:    %[[X:.*]] = fx.copy(%x) : !fx.tensor<bf16[4, 4]>
// CHECK-NEXT:    %[[W:.*]] = fx.copy(%w) : !fx.tensor<bf16[4, 4] strides [1, 4]>
// CHECK-NEXT:    %a = fx.linear(%[[X]], %[[W]]) : !fx.tensor<bf16[4, 4]>
// CHECK-NEXT:    %exact = fx.matmul(%x, %x) : !fx.tensor<f32[4, 4]>
// CHECK-NEXT:    %[[E:.*]] = fx.copy(%exact) : !fx.tensor<bf16[4, 4]>
// CHECK-NEXT:    %b = fx.matmul(%a, %[[E]]) : !fx.tensor<bf16[4, 4]>
// CHECK-NEXT:    func.return %b, %exact
func.func @main(%x: !t, %w: !fx.tensor<f32[4, 4] strides [1, 4]>) -> (!half, !t) {
  fx.autocast_enter("bf16") attributes {phase = 0}
  %a = fx.linear(%x, %w) attributes {phase = 1} : !half
  fx.autocast_enter(none)
  %exact = fx.matmul(%x, %x) : !t
  fx.autocast_exit()
  %b = fx.matmul(%a, %exact) : !half
  fx.autocast_exit()
  fx.grad_mode(true)
  func.return %b, %exact : !half, !t
}

// An operand given three times is cast once, and a bool mask not at all.
// CHECK-LABEL: @attention
// CHECK-NEXT:    %[[X:.*]] = fx.copy(%x)
// CHECK-NEXT:    fx.attention(%[[X]], %[[X]], %[[X]], %mask, scale = 0.5)
// CHECK-NEXT:    func.return
func.func @attention(%x: !heads, %mask: !fx.tensor<bool[4, 4]>) -> !fx.tensor<bf16[1, 1, 4, 4]> {
  fx.autocast_enter("bf16")
  %y = fx.attention(%x, %x, %x, %mask, scale = 0.5) : !fx.tensor<bf16[1, 1, 4, 4]>
  fx.autocast_exit()
  func.return %y : !fx.tensor<bf16[1, 1, 4, 4]>
}
