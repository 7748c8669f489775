// RUN: fxdnn-opt %s --split-input-file -p fx-skip-padding | filecheck %s
// END.

!x = !fx.tensor<f32[3, 1, 5, 8]>
!mask = !fx.tensor<bool[3, 1, 1, 5]>

// CHECK-LABEL: func.func private @count_tokens(%mask: !fx.tensor<bool[3, 1, 1, 5]>
// CHECK-LABEL: @zeros_at_padding
// CHECK:         fx.measure(@count_tokens, [%mask]) : !fx.scalar<s0>
// CHECK:         fx.embedding({{.*}}) : !fx.tensor<f32[s0, 8]>
// CHECK:         %q = fx.linear(%{{.*}}, %w) : !fx.tensor<f32[1, 1, s0, 8]>
// CHECK:         %a = fx.packed_attention(%q, {{.*}}, scale = 0.5) : !fx.tensor<f32[1, 1, s0, 8]>
// CHECK:         %y = fx.layer_norm(%a, eps = 0.1) : !fx.tensor<f32[1, 1, s0, 8]>
// CHECK:         %[[ROWS:.*]] = fx.embedding({{.*}}) : !fx.tensor<f32[3, 5, 8]>
// CHECK:         fx.where(%{{.*}}, %[[ROWS]], 0)
// NO-RUN: its results change at padded positions
func.func @zeros_at_padding(%x: !x, %mask: !mask, %w: !fx.tensor<f32[8, 8]>) -> !x {
  %q = fx.linear(%x, %w) : !x
  %a = fx.attention(%q, %x, %x, %mask, scale = 0.5) : !x
  %y = fx.layer_norm(%a, eps = 0.1) : !x
  func.return %y : !x
}

// -----

!x = !fx.tensor<f32[3, 1, 5, 8]>
!mask = !fx.tensor<bool[3, 1, 1, 5]>
!pooled = !fx.tensor<f32[3, 1, 1, 8]>

// CHECK-LABEL: @weighted_by_a_mask
// CHECK:         fx.ne(
// CHECK:         fx.packed_attention(
// CHECK:         fx.mul(%{{.*}}, %weights) : !fx.tensor<f32[3, 1, 5, 8]>
func.func @weighted_by_a_mask(%x: !x, %mask: !mask, %weights: !fx.tensor<i64[3, 1, 5, 1]>) -> !pooled {
  %a = fx.attention(%x, %x, %x, %mask, scale = 0.5) : !x
  %weighted = fx.mul(%a, %weights) : !x
  %y = fx.sum(%weighted, dims = [2]) : !pooled
  func.return %y : !pooled
}

// CHECK-LABEL: @read_by_index
// CHECK:         "aten.index_fill.int_Scalar"
// CHECK:         fx.amax(
// CHECK:         fx.packed_attention(
// CHECK:         fx.slice(%{{.*}}, dim = 2, start = 4)
func.func @read_by_index(%x: !x, %mask: !mask) -> !pooled {
  %bias = fx.where(%mask, 0.0, -1.0e30) : !fx.tensor<f32[3, 1, 1, 5]>
  %a = fx.attention(%x, %x, %x, %bias, scale = 0.5) : !x
  %last = fx.slice(%a, dim = 2, start = 4) : !fx.tensor<f32[3, 1, 1, 8] strides [40, 40, 8, 1]>
  %y = fx.tanh(%last) : !pooled
  func.return %y : !pooled
}

// -----

!x = !fx.tensor<f32[3, 1, 5, 8]>
!mask = !fx.tensor<bool[3, 1, 1, 5]>
!pooled = !fx.tensor<f32[3, 1, 1, 8]>

// CHECK-LABEL: @mean_of_all_positions
// CHECK-NOT:     {{fx.measure|fx.packed_attention}}
func.func @mean_of_all_positions(%x: !x, %mask: !mask) -> !pooled {
  %a = fx.attention(%x, %x, %x, %mask, scale = 0.5) : !x
  %y = fx.mean(%a, dims = [2]) : !pooled
  func.return %y : !pooled
}

// CHECK-LABEL: @weighted_by_weights
// CHECK-NOT:     {{fx.measure|fx.packed_attention}}
func.func @weighted_by_weights(%x: !x, %mask: !mask, %w: !fx.tensor<f32[5, 1]> {fx.weight = "w"}) -> !pooled {
  %a = fx.attention(%x, %x, %x, %mask, scale = 0.5) : !x
  %weighted = fx.mul(%a, %w) : !x
  %y = fx.sum(%weighted, dims = [2]) : !pooled
  func.return %y : !pooled
}

// CHECK-LABEL: @cross_attention_of_one_length
// CHECK-NOT:     {{fx.measure|fx.packed_attention}}
func.func @cross_attention_of_one_length(%target: !x, %x: !x, %mask: !mask) -> !x {
  %a = fx.attention(%target, %x, %x, %mask, scale = 0.5) : !x
  func.return %a : !x
}

// CHECK-LABEL: @then_attention_without_a_mask
// CHECK-NOT:     {{fx.measure|fx.packed_attention}}
func.func @then_attention_without_a_mask(%x: !x, %mask: !mask) -> !x {
  %a = fx.attention(%x, %x, %x, %mask, scale = 0.5) : !x
  %y = fx.attention(%a, %a, %a, scale = 0.5) : !x
  func.return %y : !x
}

// CHECK-LABEL: @mask_of_pairs
// CHECK-NOT:     {{fx.measure|fx.packed_attention}}
func.func @mask_of_pairs(%x: !x, %mask: !fx.tensor<bool[3, 1, 5, 5]>) -> !x {
  %a = fx.attention(%x, %x, %x, %mask, scale = 0.5) : !x
  func.return %a : !x
}

// CHECK-LABEL: @written_mask
// CHECK-NOT:     {{fx.measure|fx.packed_attention}}
func.func @written_mask(%x: !x, %mask: !mask) -> !x {
  %flipped = fx.logical_not(%mask) : !mask
  %new = fx.write(%mask, %flipped) : !mask
  %own = fx.exp(%x) : !x
  %a = fx.attention(%own, %own, %own, %mask, scale = 0.5) : !x
  func.return %a : !x
}

// -----

!x = !fx.tensor<f32[3, 1, 5, 8]>

// CHECK-LABEL: @before_a_graph_break
// CHECK-NOT:     {{fx.measure|fx.packed_attention}}
builtin.module attributes {fx.fragment} {
  func.func @before_a_graph_break(%x: !x, %mask: !fx.tensor<bool[3, 1, 1, 5]>) -> !x {
    %a = fx.attention(%x, %x, %x, %mask, scale = 0.5) : !x
    func.return %a : !x
  }
}
