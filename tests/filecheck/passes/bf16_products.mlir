// RUN: fxdnn-opt %s -p fx-bf16-products,fx-canonicalize | filecheck %s
// END.
// NO-RUN: the pass changes the results on purpose

!x = !fx.tensor<f32[3, 64]>
!w = !fx.tensor<f32[64, 64]>
!image = !fx.tensor<f32[1, 64, 5]>

// CHECK-LABEL: @casts_cancel_between_layers
// CHECK:         fx.copy(%x) : !fx.tensor<bf16[3, 64]>
// CHECK:         %[[A:.*]] = fx.linear({{.*}}) : !fx.tensor<bf16[3, 64]>
// CHECK-NEXT:    %[[G:.*]] = fx.gelu(%[[A]]) : !fx.tensor<bf16[3, 64]>
// CHECK:         %[[B:.*]] = fx.linear(%[[G]], {{.*}}) : !fx.tensor<bf16[3, 64]>
// CHECK-NEXT:    %[[W:.*]] = fx.copy(%[[B]]) : !fx.tensor<f32[3, 64]>
// CHECK-NEXT:    fx.add(%[[W]], %x) : !fx.tensor<f32[3, 64]>
func.func @casts_cancel_between_layers(%x: !x, %w: !w {fx.weight = "w"}, %v: !w {fx.weight = "v"}) -> !x {
  %0 = fx.linear(%x, %w) : !x
  %1 = fx.gelu(%0) : !x
  %2 = fx.linear(%1, %v) : !x
  %3 = fx.add(%2, %x) : !x
  func.return %3 : !x
}

// CHECK-LABEL: @convolution
// CHECK:         fx.conv({{.*}}) : !fx.tensor<bf16[1, 64, 5]>
func.func @convolution(%x: !fx.tensor<f32[1, 32, 7]>, %w: !fx.tensor<f32[64, 32, 3]> {fx.weight = "w"}) -> !image {
  %0 = fx.conv(%x, %w) : !image
  func.return %0 : !image
}

// CHECK-LABEL: @stay_in_f32
// CHECK-NOT:     bf16
func.func @stay_in_f32(
  %x: !x, %changing: !w, %few: !fx.tensor<f32[8, 64]> {fx.weight = "few"},
  %image: !image, %depthwise: !fx.tensor<f32[64, 1, 1]> {fx.weight = "depthwise"}
) -> (!x, !fx.tensor<f32[3, 8]>, !image) {
  %0 = fx.linear(%x, %changing) : !x
  %1 = fx.linear(%x, %few) : !fx.tensor<f32[3, 8]>
  %2 = fx.conv(%image, %depthwise, groups = 64) : !image
  func.return %0, %1, %2 : !x, !fx.tensor<f32[3, 8]>, !image
}
