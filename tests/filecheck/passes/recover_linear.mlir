// RUN: fxdnn-opt %s -p fx-recover-linear | filecheck %s

!x = !fx.tensor<f32[4, 3]>
!y = !fx.tensor<f32[4, 5]>
!w = !fx.tensor<f32[5, 3]>
!b = !fx.tensor<f32[5]>
!image = !fx.tensor<f32[1, 2, 3, 2]>

// CHECK-LABEL: @view_addmm_view
// CHECK-NEXT:    %[[W:.*]] = fx.permute(%w, [1, 0])
// CHECK-NEXT:    %[[Y:.*]] = fx.linear(%x, %[[W]], %b) : !fx.tensor<f32[2, s0, 5]>
// CHECK-NEXT:    func.return %[[Y]]
func.func @view_addmm_view(%x: !fx.tensor<f32[2, s0, 3]>, %w: !fx.tensor<f32[3, 5]> {fx.weight = "w"}, %b: !b {fx.weight = "b"}) -> !fx.tensor<f32[2, s0, 5]> {
  %flat = fx.reshape(%x) : !fx.tensor<f32["2*s0", 3]>
  %product = fx.matmul(%flat, %w) : !fx.tensor<f32["2*s0", 5]>
  %sum = fx.add(%b, %product) : !fx.tensor<f32["2*s0", 5]>
  %y = fx.reshape(%sum) : !fx.tensor<f32[2, s0, 5]>
  func.return %y : !fx.tensor<f32[2, s0, 5]>
}

// CHECK-LABEL: @broadcast_matrix
// CHECK-NEXT:    fx.linear(%x, %w)
// CHECK-NEXT:    fx.matmul(%x, %each)
func.func @broadcast_matrix(%x: !fx.tensor<f32[2, 4, 3]>, %w: !w {fx.weight = "w"}, %each: !fx.tensor<f32[2, 3, 5]>) -> (!fx.tensor<f32[2, 4, 5]>, !fx.tensor<f32[2, 4, 5]>) {
  %t = fx.permute(%w, [1, 0]) : !fx.tensor<f32[3, 5] strides [1, 3]>
  %wide = fx.expand(%t) : !fx.tensor<f32[2, 3, 5] strides [0, 1, 3]>
  %y = fx.matmul(%x, %wide) : !fx.tensor<f32[2, 4, 5]>
  %z = fx.matmul(%x, %each) : !fx.tensor<f32[2, 4, 5]>
  func.return %y, %z : !fx.tensor<f32[2, 4, 5]>, !fx.tensor<f32[2, 4, 5]>
}

// CHECK-LABEL: @integers_stay
// CHECK-NEXT:    fx.matmul
func.func @integers_stay(%x: !fx.tensor<i64[2, 2]>) -> !fx.tensor<i64[2, 2]> {
  %y = fx.matmul(%x, %x) : !fx.tensor<i64[2, 2]>
  func.return %y : !fx.tensor<i64[2, 2]>
}

// CHECK-LABEL: @joins_the_bias
// CHECK:         %[[Y:.*]] = fx.linear(%x, %w, %{{.*}})
// CHECK-NEXT:    func.return %[[Y]]
func.func @joins_the_bias(%x: !x, %w: !w {fx.weight = "w"}, %b: !b {fx.weight = "b"}, %row: !fx.tensor<f32[1, 5]> {fx.weight = "row"}) -> !y {
  %a = fx.linear(%x, %w, %b) : !y
  %c = fx.add(%a, %row) : !y
  %d = fx.sub(%c, 2) : !y
  func.return %d : !y
}

// CHECK-LABEL: @varying_vector
// CHECK-NEXT:    fx.linear(%x, %w, %v)
// CHECK-NEXT:    fx.add(%{{.*}}, %v)
func.func @varying_vector(%x: !x, %w: !w {fx.weight = "w"}, %v: !b) -> !y {
  %a = fx.linear(%x, %w) : !y
  %c = fx.add(%a, %v) : !y
  %d = fx.add(%c, %v) : !y
  func.return %d : !y
}

// A vector of the channels' length still lies along the last axis.
// CHECK-LABEL: @conv_bias
// CHECK:         %[[Y:.*]] = fx.conv(%x, %w, %{{.*}})
// CHECK-NEXT:    fx.add(%[[Y]], %last)
func.func @conv_bias(%x: !image, %w: !fx.tensor<f32[2, 2, 1, 1]> {fx.weight = "w"}, %each: !fx.tensor<f32[2, 1, 1]> {fx.weight = "each"}, %last: !fx.tensor<f32[2]> {fx.weight = "last"}) -> !image {
  %a = fx.conv(%x, %w) : !image
  %b = fx.add(%a, %each) : !image
  %c = fx.add(%b, %last) : !image
  func.return %c : !image
}

// CHECK-LABEL: @not_a_bias
// CHECK:         fx.add(%a, %full)
// CHECK:         fx.add(%c, %wide)
// CHECK:         fx.add(%e, %b)
// CHECK:         fx.sub(%b, %g)
func.func @not_a_bias(%x: !x, %w: !w {fx.weight = "w"}, %b: !b {fx.weight = "b"}, %full: !y {fx.weight = "full"}, %wide: !fx.tensor<f64[5]> {fx.weight = "wide"}) -> (!y, !fx.tensor<f64[4, 5]>, !y, !y, !y) {
  %a = fx.linear(%x, %w) : !y
  %per_row = fx.add(%a, %full) : !y
  %c = fx.linear(%x, %w) : !y
  %promoted = fx.add(%c, %wide) : !fx.tensor<f64[4, 5]>
  %e = fx.linear(%x, %w) : !y
  %shared = fx.add(%e, %b) : !y
  %g = fx.linear(%x, %w) : !y
  %reversed = fx.sub(%b, %g) : !y
  func.return %per_row, %promoted, %e, %shared, %reversed : !y, !fx.tensor<f64[4, 5]>, !y, !y, !y
}

// CHECK-LABEL: @too_large_for_a_bias_in_f16
// CHECK:         fx.add(%a, 70000.0)
func.func @too_large_for_a_bias_in_f16(%x: !fx.tensor<f16[2, 2]>) -> !fx.tensor<f16[2, 2]> {
  %a = fx.linear(%x, %x) : !fx.tensor<f16[2, 2]>
  %y = fx.add(%a, 70000.0) : !fx.tensor<f16[2, 2]>
  func.return %y : !fx.tensor<f16[2, 2]>
}

// Neither reshape keeps the last axis.
// CHECK-LABEL: @other_features
// CHECK:         fx.linear(%rows, %w)
func.func @other_features(%x: !fx.tensor<f32[2, 6]>, %w: !w) -> !fx.tensor<f32[2, 10]> {
  %rows = fx.reshape(%x) : !x
  %a = fx.linear(%rows, %w) : !y
  %y = fx.reshape(%a) : !fx.tensor<f32[2, 10]>
  func.return %y : !fx.tensor<f32[2, 10]>
}
