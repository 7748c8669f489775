// RUN: fxdnn-opt %s -p fx-fold-batch-norm | filecheck %s

!x = !fx.tensor<f32[2, 4, 3, 3]>
!y = !fx.tensor<f32[2, 6, 3, 3]>
!w = !fx.tensor<f32[6, 4, 1, 1]>
!v = !fx.tensor<f32[6]>

// CHECK-LABEL: @two_norms_after_conv
// CHECK:         fx.minimum(%{{.*}}, 1.1754943508222875e-38)
// CHECK:         %[[Y:.*]] = fx.conv(%x, %{{.*}}, %{{.*}})
// CHECK-NEXT:    func.return %[[Y]]
func.func @two_norms_after_conv(%x: !x, %w: !w {fx.weight = "w"}, %b: !v {fx.weight = "b"}, %mean: !v {fx.weight = "mean"}, %var: !v {fx.weight = "var"}, %g: !v {fx.weight = "g"}, %s: !v {fx.weight = "s"}) -> !y {
  %a = fx.conv(%x, %w, %b) : !y
  %c = fx.batch_norm(%a, %mean, %var, %g, %s, eps = 0.001) : !y
  %d = fx.batch_norm(%c, %mean, %var, eps = 0.1) : !y
  func.return %d : !y
}

// CHECK-LABEL: @grouped_transposed
// CHECK:         fx.mul({{.*}}) : !fx.tensor<f32[2, 2, 3, 1, 1]>
// CHECK:         %[[Y:.*]] = fx.conv_transpose
// CHECK-NEXT:    func.return %[[Y]]
func.func @grouped_transposed(%x: !x, %w: !fx.tensor<f32[4, 3, 1, 1]> {fx.weight = "w"}, %mean: !v {fx.weight = "mean"}, %var: !v {fx.weight = "var"}) -> !y {
  %a = fx.conv_transpose(%x, %w, groups = 2) : !y
  %c = fx.batch_norm(%a, %mean, %var, eps = 0.001) : !y
  func.return %c : !y
}

// The fold starts from the f32 weight, and rounds once.
// CHECK-LABEL: @cast_weight
// CHECK:         fx.mul(%w, %{{.*}}) : !fx.tensor<f32[6, 4]>
// CHECK:         %[[Y:.*]] = fx.linear({{.*}}) : !fx.tensor<bf16[2, 6]>
// CHECK-NEXT:    func.return %[[Y]]
func.func @cast_weight(%x: !fx.tensor<bf16[2, 4]>, %w: !fx.tensor<f32[6, 4]> {fx.weight = "w"}, %mean: !v {fx.weight = "mean"}, %var: !v {fx.weight = "var"}) -> !fx.tensor<bf16[2, 6]> {
  %low = fx.copy(%w) : !fx.tensor<bf16[6, 4]>
  %a = fx.linear(%x, %low) : !fx.tensor<bf16[2, 6]>
  %c = fx.batch_norm(%a, %mean, %var, eps = 0.001) : !fx.tensor<bf16[2, 6]>
  func.return %c : !fx.tensor<bf16[2, 6]>
}

// CHECK-LABEL: @norm_over_another_axis
// CHECK-NEXT:    %a = fx.linear(%x, %w)
// CHECK:         %[[SCALED:.*]] = fx.mul(%a, %{{.*}})
// CHECK:         fx.add(%[[SCALED]], %{{.*}})
func.func @norm_over_another_axis(%x: !fx.tensor<f32[2, 6, 4]>, %w: !fx.tensor<f32[6, 4]> {fx.weight = "w"}, %mean: !v {fx.weight = "mean"}, %var: !v {fx.weight = "var"}) -> !fx.tensor<f32[2, 6, 6]> {
  %a = fx.linear(%x, %w) : !fx.tensor<f32[2, 6, 6]>
  %c = fx.batch_norm(%a, %mean, %var, eps = 0.001) : !fx.tensor<f32[2, 6, 6]>
  func.return %c : !fx.tensor<f32[2, 6, 6]>
}

// CHECK-LABEL: @conv_used_twice
// CHECK-NEXT:    %a = fx.conv(%x, %w)
// CHECK-NOT:     fx.conv
// CHECK:         fx.mul(%a, %{{.*}})
func.func @conv_used_twice(%x: !x, %w: !w {fx.weight = "w"}, %mean: !v {fx.weight = "mean"}, %var: !v {fx.weight = "var"}) -> (!y, !y) {
  %a = fx.conv(%x, %w) : !y
  %c = fx.batch_norm(%a, %mean, %var, eps = 0.001) : !y
  func.return %a, %c : !y, !y
}

// CHECK-LABEL: @written_statistics
// CHECK:         fx.batch_norm(%a, %new, %var
func.func @written_statistics(%x: !x, %w: !w {fx.weight = "w"}, %mean: !v {fx.weight = "mean"}, %var: !v {fx.weight = "var"}) -> !y {
  %new = fx.write(%mean, %var) : !v
  %a = fx.conv(%x, %w) : !y
  %c = fx.batch_norm(%a, %new, %var, eps = 0.001) : !y
  func.return %c : !y
}

// CHECK-LABEL: @literal_factors
// CHECK:         %[[Y:.*]] = fx.conv(%x, %{{.*}}, %{{.*}})
// CHECK-NEXT:    func.return %[[Y]]
func.func @literal_factors(%x: !x, %w: !w {fx.weight = "w"}, %b: !v {fx.weight = "b"}) -> !y {
  %a = fx.conv(%x, %w, %b) : !y
  %each = fx.constant([1.0, -2.0, 3.0, 0.5, 5.0, 6.0]) : !fx.tensor<f32[6, 1, 1]>
  %c = fx.mul(%each, %a) : !y
  %d = fx.div(%c, 8) : !y
  func.return %d : !y
}

// CHECK-LABEL: @unsafe_factors
// CHECK:         fx.mul(%a, inf)
// CHECK:         fx.div(%c, 0.0)
// CHECK:         fx.mul(%e, %each)
func.func @unsafe_factors(%x: !x, %w: !w {fx.weight = "w"}, %each: !fx.tensor<f32[6, 1, 1]> {fx.weight = "each"}) -> (!y, !y, !y) {
  %a = fx.conv(%x, %w) : !y
  %b = fx.mul(%a, inf) : !y
  %c = fx.conv(%x, %w) : !y
  %d = fx.div(%c, 0.0) : !y
  %e = fx.conv(%x, %w) : !y
  %f = fx.mul(%e, %each) : !y
  func.return %b, %d, %f : !y, !y, !y
}

// CHECK-LABEL: @factor_in_f16
// CHECK:         fx.mul(%a, 0.125)
func.func @factor_in_f16(%x: !fx.tensor<f16[2, 2]>, %w: !fx.tensor<f16[2, 2]> {fx.weight = "w"}) -> !fx.tensor<f16[2, 2]> {
  %a = fx.linear(%x, %w) : !fx.tensor<f16[2, 2]>
  %y = fx.mul(%a, 0.125) : !fx.tensor<f16[2, 2]>
  func.return %y : !fx.tensor<f16[2, 2]>
}

// Weights in f16 stay as they are. The mean goes into the bias, and the scale into two factors.
// CHECK-LABEL: @norm_in_f16
// CHECK:         %[[Y:.*]] = fx.linear(%x, %w, %{{.*}})
// CHECK:         %[[HALFWAY:.*]] = fx.mul(%[[Y]], %{{.*}}) : !fx.tensor<f16[2, 6]>
// CHECK:         fx.mul(%[[HALFWAY]], %{{.*}}) : !fx.tensor<f16[2, 6]>
// CHECK-NOT:     fx.batch_norm
func.func @norm_in_f16(%x: !fx.tensor<f16[2, 4]>, %w: !fx.tensor<f16[6, 4]> {fx.weight = "w"}, %mean: !v {fx.weight = "mean"}, %var: !v {fx.weight = "var"}) -> !fx.tensor<f16[2, 6]> {
  %a = fx.linear(%x, %w) : !fx.tensor<f16[2, 6]>
  %y = fx.batch_norm(%a, %mean, %var, eps = 0.001) : !fx.tensor<f16[2, 6]>
  func.return %y : !fx.tensor<f16[2, 6]>
}
