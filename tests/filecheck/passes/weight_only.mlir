// RUN: fxdnn-opt %s -p fx-recognize-weight-only | filecheck %s

!x = !fx.tensor<f32[6, 8]>
!y = !fx.tensor<f32[6, 4]>
!q = !fx.tensor<i8[4, 8]>
!w = !fx.tensor<f32[4, 8]>
!row = !fx.tensor<f32[4, 1]>
!groups = !fx.tensor<f32[4, 2, 4]>

// CHECK-LABEL: @scaled_result
// CHECK:         %[[S:.*]] = fx.reshape(%s) : !fx.tensor<f32[4, 1]>
// CHECK-NEXT:    %[[Y:.*]] = fx.weight_only_linear(%x, %q, scales = %[[S]]) : !fx.tensor<f32[2, 3, 4]>
// CHECK-NEXT:    func.return %[[Y]]
func.func @scaled_result(
  %x: !fx.tensor<f32[2, 3, 8]>, %q: !q {fx.weight = "q"}, %s: !fx.tensor<f32[4]> {fx.weight = "s"}
) -> !fx.tensor<f32[2, 3, 4]> {
  %0 = fx.reshape(%x) : !x
  %1 = fx.copy(%q) : !w
  %2 = fx.linear(%0, %1) : !y
  %3 = fx.mul(%2, %s) : !y
  %4 = fx.reshape(%3) : !fx.tensor<f32[2, 3, 4]>
  func.return %4 : !fx.tensor<f32[2, 3, 4]>
}

// CHECK-LABEL: @groups_with_zero_points
// CHECK-NOT:     f32[4, 8]
// CHECK:         fx.sub({{.*}}) : !fx.tensor<f32[4, 2]>
// CHECK-NOT:     f32[4, 8]
// CHECK:         fx.weight_only_linear(%x, %q, %b, %{{.*}}, %{{.*}})
func.func @groups_with_zero_points(
  %x: !x, %q: !q {fx.weight = "q"}, %b: !fx.tensor<f32[4]>,
  %s: !fx.tensor<f32[4, 2, 1]> {fx.weight = "s"}, %z: !fx.tensor<f32[4, 1, 1]> {fx.weight = "z"}
) -> !y {
  %0 = fx.reshape(%q) : !fx.tensor<i8[4, 2, 4]>
  %1 = fx.copy(%0) : !groups
  %2 = fx.sub(%1, %z) : !groups
  %3 = fx.mul(%s, %2) : !groups
  %4 = fx.reshape(%3) : !w
  %5 = fx.linear(%x, %4, %b) : !y
  func.return %5 : !y
}

// CHECK-LABEL: @scale_after_a_bias
// CHECK-NEXT:    fx.weight_only_linear(%x, %q, %s)
// CHECK-NEXT:    fx.mul(
func.func @scale_after_a_bias(%x: !x, %q: !q {fx.weight = "q"}, %s: !fx.tensor<f32[4]> {fx.weight = "s"}) -> !y {
  %0 = fx.copy(%q) : !w
  %1 = fx.linear(%x, %0, %s) : !y
  %2 = fx.mul(%1, %s) : !y
  func.return %2 : !y
}

// CHECK-LABEL: @changing_scales
// CHECK-NOT:     fx.weight_only_linear
func.func @changing_scales(%x: !x, %q: !q {fx.weight = "q"}, %s: !row) -> !y {
  %0 = fx.mul(%q, %s) : !w
  %1 = fx.linear(%x, %0) : !y
  func.return %1 : !y
}

// CHECK-LABEL: @a_scale_for_each_input
// CHECK-NOT:     fx.weight_only_linear
func.func @a_scale_for_each_input(%x: !x, %q: !q {fx.weight = "q"}, %s: !fx.tensor<f32[8]> {fx.weight = "s"}) -> !y {
  %0 = fx.mul(%q, %s) : !w
  %1 = fx.linear(%x, %0) : !y
  func.return %1 : !y
}

// CHECK-LABEL: @rounded_on_the_way
// CHECK-NOT:     fx.weight_only_linear
func.func @rounded_on_the_way(%x: !x, %q: !q {fx.weight = "q"}, %s: !row {fx.weight = "s"}) -> (!y, !y) {
  %0 = fx.mul(%q, %s) : !w
  %1 = fx.copy(%0) : !fx.tensor<bf16[4, 8]>
  %2 = fx.copy(%1) : !w
  %3 = fx.linear(%x, %2) : !y
  %4 = fx.copy(%0) : !fx.tensor<i32[4, 8]>
  %5 = fx.copy(%4) : !w
  %6 = fx.linear(%x, %5) : !y
  func.return %3, %6 : !y, !y
}

// CHECK-LABEL: @not_affine
// CHECK-NOT:     fx.weight_only_linear
func.func @not_affine(%x: !x, %q: !q {fx.weight = "q"}, %s: !row {fx.weight = "s"}) -> (!y, !y) {
  %0 = fx.copy(%q) : !w
  %1 = fx.mul(%0, %0) : !w
  %2 = fx.linear(%x, %1) : !y
  %3 = fx.div(%s, %0) : !w
  %4 = fx.linear(%x, %3) : !y
  func.return %2, %4 : !y, !y
}

// The second weight is in uint8, and the third is an input.

// CHECK-LABEL: @dequantized
// CHECK:         fx.weight_only_linear(%x, %q, scales = %{{.*}}, offsets = %{{.*}})
// CHECK-NOT:     fx.weight_only_linear
func.func @dequantized(
  %x: !x, %q: !q {fx.weight = "q"}, %s: !row {fx.weight = "s"}, %u: !fx.tensor<ui8[4, 8]> {fx.weight = "u"}, %given: !q
) -> (!y, !y, !y) {
  %0 = fx.dequantize(%q, %s, 3) : !w
  %1 = fx.linear(%x, %0) : !y
  %2 = fx.dequantize(%u, %s, 3) : !w
  %3 = fx.linear(%x, %2) : !y
  %4 = fx.dequantize(%given, %s, 3) : !w
  %5 = fx.linear(%x, %4) : !y
  func.return %1, %3, %5 : !y, !y, !y
}

// A factor for each row of the result, and one that changes.

// CHECK-LABEL: @other_factors
// CHECK:         fx.mul(%{{.*}}, %rows)
// CHECK:         fx.mul(%{{.*}}, %given)
func.func @other_factors(
  %x: !x, %q: !q {fx.weight = "q"}, %rows: !fx.tensor<f32[6, 1]> {fx.weight = "rows"}, %given: !fx.tensor<f32[4]>
) -> (!y, !y) {
  %0 = fx.copy(%q) : !w
  %1 = fx.linear(%x, %0) : !y
  %2 = fx.mul(%1, %rows) : !y
  %3 = fx.linear(%x, %0) : !y
  %4 = fx.mul(%3, %given) : !y
  func.return %2, %4 : !y, !y
}
