// RUN: fxdnn-opt %s -p fx-split-transposed | filecheck %s

!x = !fx.tensor<f32[s0, 6, 5, 7]>
!w = !fx.tensor<f32[6, 4, 2, 3]>
!y = !fx.tensor<f32[s0, 4, 10, 21]>

// CHECK-LABEL: @side_by_side
// CHECK-NOT:     fx.conv_transpose
// CHECK:         fx.linear({{.*}}) : !fx.tensor<f32[s0, 5, 7, 24]>
// CHECK:         fx.permute(%{{.*}}, [0, 1, 3, 2, 4, 5])
// CHECK:         fx.add(%{{.*}}, %b) : !fx.tensor<f32[s0, 10, 21, 4]>
// CHECK-NOT:     fx.conv_transpose
func.func @side_by_side(%x: !x, %w: !w {fx.weight = "w"}, %b: !fx.tensor<f32[4]> {fx.weight = "b"}) -> !y {
  %y = fx.conv_transpose(%x, %w, %b, stride = [2, 3]) : !y
  func.return %y : !y
}

// CHECK-LABEL: @overlapping
// CHECK-NEXT:    fx.conv_transpose
func.func @overlapping(%x: !x, %w: !w {fx.weight = "w"}) -> !fx.tensor<f32[s0, 4, 10, 15]> {
  %y = fx.conv_transpose(%x, %w, stride = [2, 2]) : !fx.tensor<f32[s0, 4, 10, 15]>
  func.return %y : !fx.tensor<f32[s0, 4, 10, 15]>
}

// CHECK-LABEL: @output_padding
// CHECK-NEXT:    fx.conv_transpose
func.func @output_padding(%x: !x, %w: !w {fx.weight = "w"}) -> !fx.tensor<f32[s0, 4, 11, 21]> {
  %y = fx.conv_transpose(%x, %w, stride = [2, 3]) : !fx.tensor<f32[s0, 4, 11, 21]>
  func.return %y : !fx.tensor<f32[s0, 4, 11, 21]>
}

// CHECK-LABEL: @groups
// CHECK-NEXT:    fx.conv_transpose
func.func @groups(%x: !x, %w: !w {fx.weight = "w"}) -> !fx.tensor<f32[s0, 8, 10, 21]> {
  %y = fx.conv_transpose(%x, %w, groups = 2, stride = [2, 3]) : !fx.tensor<f32[s0, 8, 10, 21]>
  func.return %y : !fx.tensor<f32[s0, 8, 10, 21]>
}

// CHECK-LABEL: @changing_weights
// CHECK-NEXT:    fx.conv_transpose
func.func @changing_weights(%x: !x, %w: !w) -> !y {
  %y = fx.conv_transpose(%x, %w, stride = [2, 3]) : !y
  func.return %y : !y
}
