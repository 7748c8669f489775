// RUN: fxdnn-opt %s -p fx-place-concats | filecheck %s
// RUN: fxdnn-opt %s -p 'fx-place-concats{max_parts=2}' | filecheck %s --check-prefix=LIMIT

!t = !fx.tensor<f32[2, 3]>
!turned = !fx.tensor<f32[3, 2] strides [1, 3]>

// CHECK-LABEL: @permutes
// CHECK:         %[[C:.*]] = fx.concat([%a, %b], dim = 0)
// CHECK-NEXT:    %[[Y:.*]] = fx.permute(%[[C]], [1, 0]) : !fx.tensor<f32[3, 4]>
// CHECK-NEXT:    func.return %[[Y]]
func.func @permutes(%x: !t) -> !fx.tensor<f32[3, 4]> {
  %a = fx.exp(%x) : !t
  %b = fx.neg(%x) : !t
  %at = fx.permute(%a, [1, 0]) : !turned
  %bt = fx.permute(%b, [1, 0]) : !turned
  %y = fx.concat([%at, %bt], dim = 1) : !fx.tensor<f32[3, 4]>
  func.return %y : !fx.tensor<f32[3, 4]>
}

// An argument is copied in any case, so it takes the opposite view.
// CHECK-LABEL: @stack
// CHECK:         %[[FLAT:.*]] = fx.reshape(%first) : !fx.tensor<f32[s0, 6]>
// CHECK-NEXT:    %[[C:.*]] = fx.concat([%[[FLAT]], %a], dim = 1)
// CHECK-NEXT:    fx.reshape(%[[C]]) : !fx.tensor<f32[s0, 3, 3]>
func.func @stack(%x: !fx.tensor<f32[s0, 3]>, %first: !fx.tensor<f32[s0, 2, 3]>) -> !fx.tensor<f32[s0, 3, 3]> {
  %a = fx.exp(%x) : !fx.tensor<f32[s0, 3]>
  %row = fx.reshape(%a) : !fx.tensor<f32[s0, 1, 3]>
  %y = fx.concat([%first, %row], dim = 1) : !fx.tensor<f32[s0, 3, 3]>
  func.return %y : !fx.tensor<f32[s0, 3, 3]>
}

// CHECK-LABEL: @interleaved_stays
// CHECK:         fx.concat([%ar, %br], dim = 2)
func.func @interleaved_stays(%x: !t) -> !fx.tensor<f32[2, 3, 2]> {
  %a = fx.exp(%x) : !t
  %b = fx.neg(%x) : !t
  %ar = fx.reshape(%a) : !fx.tensor<f32[2, 3, 1]>
  %br = fx.reshape(%b) : !fx.tensor<f32[2, 3, 1]>
  %y = fx.concat([%ar, %br], dim = 2) : !fx.tensor<f32[2, 3, 2]>
  func.return %y : !fx.tensor<f32[2, 3, 2]>
}

// CHECK-LABEL: @views_of_arguments_stay
// CHECK:         fx.concat([%xt, %yt], dim = 1)
func.func @views_of_arguments_stay(%x: !t, %y: !t) -> !fx.tensor<f32[3, 4]> {
  %xt = fx.permute(%x, [1, 0]) : !turned
  %yt = fx.permute(%y, [1, 0]) : !turned
  %z = fx.concat([%xt, %yt], dim = 1) : !fx.tensor<f32[3, 4]>
  func.return %z : !fx.tensor<f32[3, 4]>
}

// CHECK-LABEL: @many_parts
// CHECK-NEXT:    fx.concat([%x, %y, %x, %y, %x], dim = 0)
// LIMIT-LABEL: @many_parts
// LIMIT-NEXT:    %[[A:.*]] = fx.concat([%x, %y], dim = 0)
// LIMIT-NEXT:    %[[B:.*]] = fx.concat([%x, %y], dim = 0)
// LIMIT-NEXT:    %[[C:.*]] = fx.concat([%[[A]], %[[B]]], dim = 0)
// LIMIT-NEXT:    fx.concat([%[[C]], %x], dim = 0)
func.func @many_parts(%x: !t, %y: !t) -> !fx.tensor<f32[10, 3]> {
  %z = fx.concat([%x, %y, %x, %y, %x], dim = 0) : !fx.tensor<f32[10, 3]>
  func.return %z : !fx.tensor<f32[10, 3]>
}

!cube = !fx.tensor<f32[2, 2, 2]>

// CHECK-LABEL: @different_permutes_stay
// CHECK:         fx.concat([%at, %bt], dim = 0)
func.func @different_permutes_stay(%x: !cube) -> !fx.tensor<f32[4, 2, 2]> {
  %a = fx.exp(%x) : !cube
  %b = fx.neg(%x) : !cube
  %at = fx.permute(%a, [1, 0, 2]) : !fx.tensor<f32[2, 2, 2] strides [2, 4, 1]>
  %bt = fx.permute(%b, [0, 2, 1]) : !fx.tensor<f32[2, 2, 2] strides [4, 1, 2]>
  %y = fx.concat([%at, %bt], dim = 0) : !fx.tensor<f32[4, 2, 2]>
  func.return %y : !fx.tensor<f32[4, 2, 2]>
}
