// RUN: fxdnn-opt %s -p fx-move-views | filecheck %s
// RUN: fxdnn-opt %s -p 'fx-move-views,fx-fuse-loops{small=0}' | filecheck %s --check-prefix LOOPS

!x = !fx.tensor<f32[2, s0, 8]>
!half = !fx.tensor<f32[2, s0, 4] strides ["8*s0", 8, 1]>
!angles = !fx.tensor<f32[s0, 8]>

// CHECK-LABEL: @rotate_half
// CHECK:         fx.slice(%cos, dim = 1) : !fx.tensor<f32[s0, 4] strides [8, 1]>
// CHECK:         %[[LOW:.*]] = fx.add(
// CHECK:         fx.slice(%cos, dim = 1, start = 4)
// CHECK:         %[[HIGH:.*]] = fx.add(
// CHECK-NEXT:    %y = fx.concat([%[[LOW]], %[[HIGH]]], dim = 2)
// LOOPS-LABEL: @rotate_half
// LOOPS-NOT:     fx.concat
// LOOPS:         %[[LOW:.*]], %[[HIGH:.*]] = fx.fused(
// LOOPS-NOT:     fx.fused
// LOOPS:         %y = fx.concat([%[[LOW]], %[[HIGH]]], dim = 2)
func.func @rotate_half(%x: !x, %cos: !angles, %sin: !angles) -> !x {
  %straight = fx.mul(%x, %cos) : !x
  %low = fx.slice(%x, dim = 2) : !half
  %high = fx.slice(%x, dim = 2, start = 4) : !half
  %negated = fx.neg(%high) : !fx.tensor<f32[2, s0, 4]>
  %turned = fx.concat([%negated, %low], dim = 2) : !x
  %across = fx.mul(%turned, %sin) : !x
  %y = fx.add(%straight, %across) : !x
  func.return %y : !x
}

!pair = !fx.tensor<f32[3, 4] strides [8, 2]>

// LOOPS-LABEL: @rotate_pairs
// LOOPS:         %[[EVEN:.*]], %[[ODD:.*]] = fx.fused(
// LOOPS-NOT:     fx.fused
// LOOPS:         fx.concat([%[[EVEN]], %[[ODD]]], dim = 2)
// LOOPS-NEXT:    %y = fx.reshape(
func.func @rotate_pairs(%x: !fx.tensor<f32[3, 8]>, %sin: !fx.tensor<f32[8]>) -> !fx.tensor<f32[3, 8]> {
  %even = fx.slice(%x, dim = 1, step = 2) : !pair
  %odd = fx.slice(%x, dim = 1, start = 1, step = 2) : !pair
  %negated = fx.neg(%odd) : !fx.tensor<f32[3, 4]>
  %a = fx.reshape(%negated) : !fx.tensor<f32[3, 4, 1]>
  %b = fx.reshape(%even) : !fx.tensor<f32[3, 4, 1] strides [8, 2, 1]>
  %stack = fx.concat([%a, %b], dim = 2) : !fx.tensor<f32[3, 4, 2]>
  %turned = fx.reshape(%stack) : !fx.tensor<f32[3, 8]>
  %y = fx.mul(%turned, %sin) : !fx.tensor<f32[3, 8]>
  func.return %y : !fx.tensor<f32[3, 8]>
}

!m = !fx.tensor<f32[2, 6]>
!wide = !fx.tensor<f32[2, 12]>

// The first concat has no pointwise op before it, and the second is needed anyway.
// CHECK-LABEL: @concats_that_stay
// CHECK-NEXT:    %first = fx.concat([%a, %b], dim = 1)
// CHECK-NEXT:    %y = fx.exp(%first)
// CHECK:         %second = fx.concat([%negated, %b], dim = 1)
// CHECK-NEXT:    %z = fx.exp(%second)
func.func @concats_that_stay(%a: !m, %b: !m) -> (!wide, !wide, !wide) {
  %first = fx.concat([%a, %b], dim = 1) : !wide
  %y = fx.exp(%first) : !wide
  %negated = fx.neg(%a) : !m
  %second = fx.concat([%negated, %b], dim = 1) : !wide
  %z = fx.exp(%second) : !wide
  func.return %y, %z, %second : !wide, !wide, !wide
}

// CHECK-LABEL: @split_and_turned
// CHECK:         fx.permute({{.*}}) : !fx.tensor<f32[3, 2, 2] strides [2, 6, 1]>
// CHECK:         fx.permute({{.*}}) : !fx.tensor<f32[3, 2, 2] strides [2, 0, 1]>
// CHECK-NEXT:    fx.add(
// CHECK-NEXT:    %turned = fx.tanh(
// CHECK-NEXT:    %y = fx.softmax(%turned,
// LOOPS-LABEL: @split_and_turned
// LOOPS:         fx.fused(
// LOOPS-NOT:     fx.fused
// LOOPS:         func.return
func.func @split_and_turned(%a: !m, %bias: !fx.tensor<f32[6]>) -> !fx.tensor<f32[3, 2, 2]> {
  %sum = fx.add(%a, %bias) : !m
  %bent = fx.tanh(%sum) : !m
  %split = fx.reshape(%bent) : !fx.tensor<f32[2, 3, 2]>
  %turned = fx.permute(%split, [1, 0, 2]) : !fx.tensor<f32[3, 2, 2] strides [2, 6, 1]>
  %y = fx.softmax(%turned, dim = 2) : !fx.tensor<f32[3, 2, 2]>
  func.return %y : !fx.tensor<f32[3, 2, 2]>
}

!part = !fx.tensor<f32[2, 6] strides [12, 1]>

// LOOPS-LABEL: @gate
// LOOPS:         fx.fused(
// LOOPS-NOT:     fx.fused
// LOOPS:         func.return
func.func @gate(%x: !wide) -> !m {
  %bent = fx.tanh(%x) : !wide
  %gate = fx.slice(%bent, dim = 1) : !part
  %up = fx.slice(%bent, dim = 1, start = 6) : !part
  %y = fx.mul(%gate, %up) : !m
  func.return %y : !m
}

// Overlapping slices would compute elements twice, a bias cannot be flattened with its rows, and a write comes between.
// CHECK-LABEL: @views_that_stay
// CHECK-NEXT:    %bent = fx.tanh(%x)
// CHECK:         %flat = fx.reshape(%sum)
// CHECK:         %turned = fx.permute(%old,
func.func @views_that_stay(%x: !wide, %bias: !fx.tensor<f32[12]>) -> (!m, !fx.tensor<f32[24]>, !fx.tensor<f32[12, 2]>) {
  %bent = fx.tanh(%x) : !wide
  %left = fx.slice(%bent, dim = 1) : !part
  %middle = fx.slice(%bent, dim = 1, start = 5) : !part
  %y = fx.mul(%left, %middle) : !m
  %sum = fx.add(%x, %bias) : !wide
  %flat = fx.reshape(%sum) : !fx.tensor<f32[24]>
  %z = fx.exp(%flat) : !fx.tensor<f32[24]>
  %old = fx.neg(%x) : !wide
  %turned = fx.permute(%old, [1, 0]) : !fx.tensor<f32[12, 2] strides [1, 12]>
  %0 = fx.write(%old, %bias) : !wide
  %w = fx.exp(%turned) : !fx.tensor<f32[12, 2]>
  func.return %y, %z, %w : !m, !fx.tensor<f32[24]>, !fx.tensor<f32[12, 2]>
}
