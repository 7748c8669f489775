// RUN: fxdnn-opt %s -p 'fx-split-attention{keep_tiled=true},fx-fuse-tails,lower-to-onednn{generated_kernels=true tiled_attention=true tiled_products=true}' | filecheck %s
// RUN: fxdnn-opt %s -p 'lower-to-onednn{generated_kernels=true}' | filecheck %s --check-prefix OFF

// OFF-NOT: kernel.{{attention|linear}}

!qkv = !fx.tensor<f32[1, 2, 7, 8] strides [336, 8, 48, 1]>
!heads = !fx.tensor<f32[1, 2, 7, 8]>

// CHECK-LABEL: @attention_in_place
// CHECK-NEXT:    kernel.launch(@[[ATTENTION:attention_.*]], [%q, %k, %k, %keep]) : !fx.tensor<f32[1, 2, 7, 8] strides [{{.*}}, 8, 16, 1]>
// CHECK-NEXT:    fx.permute(
// CHECK-NEXT:    func.return
func.func @attention_in_place(%q: !qkv, %k: !qkv, %keep: !fx.tensor<bool[7, 7]>) -> !fx.tensor<f32[1, 7, 2, 8]> {
  %0 = fx.attention(%q, %k, %k, %keep, scale = 0.3, causal = true) : !heads
  %1 = fx.permute(%0, [0, 2, 1, 3]) : !fx.tensor<f32[1, 7, 2, 8] strides [112, 8, 56, 1]>
  %2 = fx.copy(%1) : !fx.tensor<f32[1, 7, 2, 8]>
  func.return %2 : !fx.tensor<f32[1, 7, 2, 8]>
}

// CHECK-LABEL: @one_query
// CHECK-NEXT:    kernel.launch(@[[ROWS:attention_.*]], [%q, %k, %k])
func.func @one_query(%q: !fx.tensor<f32[1, 2, 1, 8]>, %k: !heads) -> !fx.tensor<f32[1, 2, 1, 8]> {
  %0 = fx.attention(%q, %k, %k, scale = 0.3) : !fx.tensor<f32[1, 2, 1, 8]>
  func.return %0 : !fx.tensor<f32[1, 2, 1, 8]>
}

// CHECK-LABEL: @attention_in_f64
// CHECK-NEXT:    fx.attention(
func.func @attention_in_f64(%q: !fx.tensor<f64[1, 2, 7, 4]>) -> !fx.tensor<f64[1, 2, 7, 4]> {
  %0 = fx.attention(%q, %q, %q, scale = 0.5) : !fx.tensor<f64[1, 2, 7, 4]>
  func.return %0 : !fx.tensor<f64[1, 2, 7, 4]>
}

!x = !fx.tensor<f32[2, 9, 32]>
!w = !fx.tensor<f32[600, 32]>
!y = !fx.tensor<f32[2, 9, 600]>

// CHECK-LABEL: @equal_layers_share_a_kernel
// CHECK:         fx.pad(%w, before = [0, 0], after = [8, 0])
// CHECK:         fx.copy({{.*}}) : !fx.tensor<f32[38, 32, 16]>
// CHECK:         kernel.launch(@[[LAYER:linear_add_relu_[0-9a-f]+]],
// CHECK:         kernel.launch(@[[LAYER]],
// CHECK-NOT:     onednn
func.func @equal_layers_share_a_kernel(%x: !x, %r: !y, %w: !w {fx.weight = "w"}, %v: !w {fx.weight = "v"}) -> (!y, !y) {
  %0 = fx.linear(%x, %w) : !y
  %1 = fx.add(%0, %r) : !y
  %2 = fx.relu(%1) : !y
  %3 = fx.linear(%x, %v) : !y
  %4 = fx.add(%3, %r) : !y
  %5 = fx.relu(%4) : !y
  func.return %2, %5 : !y, !y
}

// CHECK-LABEL: @rows_that_repeat_end_the_tail
// CHECK:         kernel.launch(@linear_relu_
// CHECK:         onednn.binary(
func.func @rows_that_repeat_end_the_tail(%x: !x, %r: !fx.tensor<f32[9, 600]>, %w: !w {fx.weight = "w"}) -> !y {
  %0 = fx.linear(%x, %w) : !y
  %1 = fx.relu(%0) : !y
  %2 = fx.add(%1, %r) : !y
  func.return %2 : !y
}

// CHECK-LABEL: @into_a_concat
// CHECK:         kernel.launch({{.*}}) : !fx.tensor<f32[18, 600] strides [632, 1]>
func.func @into_a_concat(%x: !x, %w: !w {fx.weight = "w"}) -> !fx.tensor<f32[2, 9, 632]> {
  %0 = fx.linear(%x, %w) : !y
  %1 = fx.concat([%0, %x], dim = 2) : !fx.tensor<f32[2, 9, 632]>
  func.return %1 : !fx.tensor<f32[2, 9, 632]>
}

// CHECK-LABEL: @small_or_changing_weights
// CHECK:         onednn.inner_product(
// CHECK:         onednn.matmul(
func.func @small_or_changing_weights(%x: !x, %w: !w, %small: !fx.tensor<f32[32, 32]> {fx.weight = "w"}) -> (!x, !y) {
  %0 = fx.linear(%x, %small) : !x
  %1 = fx.linear(%x, %w) : !y
  func.return %0, %1 : !x, !y
}

// CHECK-LABEL: @symbolic_width
// CHECK:         onednn.inner_product(
func.func @symbolic_width(%x: !fx.tensor<f32[2, 9, "s0 - 32"]>, %w: !w {fx.weight = "w"}) -> !y {
  %0 = fx.linear(%x, %w) : !y
  func.return %0 : !y
}

!image = !fx.tensor<f32[1, 32, 7, 7] strides [1568, 1, 224, 32]>
!wide = !fx.tensor<f32[1, 600, 7, 7] strides [29400, 1, 4200, 600]>
!half = !fx.tensor<f32[1, 600, 4, 4] strides [9600, 1, 2400, 600]>

// CHECK-LABEL: @only_plain_convolutions
// CHECK-NOT:     onednn
// CHECK:         kernel.launch(@linear_add_mul_{{.*}}) : !fx.tensor<f32[49, 600]>
// CHECK:         onednn.convolution({{.*}}stride = [2, 2]
func.func @only_plain_convolutions(
  %x: !image, %gate: !fx.tensor<f32[600, 1, 1]>, %w: !fx.tensor<f32[600, 32, 1, 1]> {fx.weight = "w"}, %b: !fx.tensor<f32[600]>
) -> (!wide, !half) {
  %0 = fx.conv(%x, %w, %b) : !wide
  %1 = fx.mul(%gate, %0) : !wide
  %2 = fx.conv(%x, %w, stride = [2, 2]) : !half
  func.return %1, %2 : !wide, !half
}

// CHECK:       kernel.attention @[[ATTENTION]](
// CHECK-NEXT:    fx.attention({{.*}}, scale = 0.3, causal = true)
// CHECK:       kernel.row_attention @[[ROWS]](
// CHECK:       kernel.linear @[[LAYER]](
// CHECK:         fx.linear(
// CHECK-NEXT:    fx.add(
// CHECK-NEXT:    fx.relu(
// CHECK-NEXT:    kernel.yield(
