// RUN: fxdnn-opt %s -p fx-recognize-attention | filecheck %s

!q = !fx.tensor<f32[2, 4, 3, 8]>
!k = !fx.tensor<f32[2, 4, 5, 8]>
!kt = !fx.tensor<f32[2, 4, 8, 5] strides [160, 40, 1, 8]>
!s = !fx.tensor<f32[2, 4, 3, 5]>

// CHECK-LABEL: @additive_mask
// CHECK:         fx.attention(%q, %{{.*}}, %v, %{{.*}}, scale = 0.25, empty_rows = "nan")
func.func @additive_mask(%q: !q, %k: !k, %v: !k, %bias: !fx.tensor<f32[3, 5]>) -> !q {
  %kt = fx.permute(%k, [0, 1, 3, 2]) : !kt
  %scores = fx.matmul(%q, %kt) : !s
  %scaled = fx.div(%scores, 4.0) : !s
  %masked = fx.add(%bias, %scaled) : !s
  %p = fx.softmax(%masked, dim = 3) : !s
  %y = fx.matmul(%p, %v) : !q
  func.return %y : !q
}

// CHECK-LABEL: @scale_after_mask
// CHECK:         fx.mul(%bias, 0.5)
// CHECK:         fx.attention({{.*}}, scale = 0.5) :
func.func @scale_after_mask(%q: !q, %k: !k, %v: !k, %bias: !s) -> !q {
  %kt = fx.permute(%k, [0, 1, 3, 2]) : !kt
  %scores = fx.matmul(%q, %kt) : !s
  %masked = fx.add(%scores, %bias) : !s
  %scaled = fx.mul(%masked, 0.5) : !s
  %p = fx.softmax(%scaled, dim = 3, empty_rows = "zero") : !s
  %y = fx.matmul(%p, %v) : !q
  func.return %y : !q
}

// CHECK-LABEL: @filled
// CHECK:         %[[KEEP:.*]] = fx.logical_not(%hide)
// CHECK:         fx.attention({{.*}}, %[[KEEP]], scale = 1.0, empty_rows = "nan")
func.func @filled(%q: !q, %k: !k, %v: !k, %hide: !fx.tensor<bool[2, 1, 3, 5]>) -> !q {
  %kt = fx.permute(%k, [0, 1, 3, 2]) : !kt
  %scores = fx.matmul(%q, %kt) : !s
  %masked = fx.where(%hide, -inf, %scores) : !s
  %p = fx.softmax(%masked, dim = 3) : !s
  %y = fx.matmul(%p, %v) : !q
  func.return %y : !q
}

// CHECK-LABEL: @finite_fill
// CHECK-NOT:     fx.attention
// CHECK:         func.return %y
func.func @finite_fill(%q: !q, %k: !k, %v: !k, %hide: !fx.tensor<bool[2, 1, 3, 5]>) -> !q {
  %kt = fx.permute(%k, [0, 1, 3, 2]) : !kt
  %scores = fx.matmul(%q, %kt) : !s
  %masked = fx.where(%hide, -10.0, %scores) : !s
  %p = fx.softmax(%masked, dim = 3) : !s
  %y = fx.matmul(%p, %v) : !q
  func.return %y : !q
}

// CHECK-LABEL: @tensor_scale
// CHECK-NOT:     fx.attention
// CHECK:         func.return %y
func.func @tensor_scale(%q: !q, %k: !k, %v: !k, %pos: !fx.tensor<f32[4, 1, 1]>) -> !q {
  %kt = fx.permute(%k, [0, 1, 3, 2]) : !kt
  %scores = fx.matmul(%q, %kt) : !s
  %scaled = fx.div(%scores, %pos) : !s
  %p = fx.softmax(%scaled, dim = 3) : !s
  %y = fx.matmul(%p, %v) : !q
  func.return %y : !q
}

// CHECK-LABEL: @integer_bias
// CHECK-NOT:     fx.attention
// CHECK:         func.return %y
func.func @integer_bias(%q: !q, %k: !k, %v: !k, %bias: !fx.tensor<i64[3, 5]>) -> !q {
  %kt = fx.permute(%k, [0, 1, 3, 2]) : !kt
  %scores = fx.matmul(%q, %kt) : !s
  %masked = fx.add(%scores, %bias) : !s
  %p = fx.softmax(%masked, dim = 3) : !s
  %y = fx.matmul(%p, %v) : !q
  func.return %y : !q
}

// CHECK-LABEL: @other_axis
// CHECK-NOT:     fx.attention
// CHECK:         func.return %y
func.func @other_axis(%q: !q, %k: !k, %v: !k) -> !q {
  %kt = fx.permute(%k, [0, 1, 3, 2]) : !kt
  %scores = fx.matmul(%q, %kt) : !s
  %p = fx.softmax(%scores, dim = 2) : !s
  %y = fx.matmul(%p, %v) : !q
  func.return %y : !q
}

// CHECK-LABEL: @probabilities_returned
// CHECK-NOT:     fx.attention
// CHECK:         func.return %y
func.func @probabilities_returned(%q: !q, %k: !k, %v: !k) -> (!q, !s) {
  %kt = fx.permute(%k, [0, 1, 3, 2]) : !kt
  %scores = fx.matmul(%q, %kt) : !s
  %p = fx.softmax(%scores, dim = 3) : !s
  %y = fx.matmul(%p, %v) : !q
  func.return %y, %p : !q, !s
}

// CHECK-LABEL: @three_axes
// CHECK:         fx.attention({{.*}}, scale = 0.5, empty_rows = "nan") : !fx.tensor<bf16[1, 2, s0, 4]>
// CHECK-NOT:     fx.matmul
// CHECK:         func.return
func.func @three_axes(%q: !fx.tensor<bf16[2, s0, 4]>, %kt: !fx.tensor<bf16[2, 4, 5]>, %v: !fx.tensor<bf16[2, 5, 4]>) -> !fx.tensor<bf16[2, s0, 4]> {
  %scaled = fx.mul(%q, 0.5) : !fx.tensor<bf16[2, s0, 4]>
  %scores = fx.matmul(%scaled, %kt) : !fx.tensor<bf16[2, s0, 5]>
  %wide = fx.copy(%scores) : !fx.tensor<f32[2, s0, 5]>
  %soft = fx.softmax(%wide, dim = 2) : !fx.tensor<f32[2, s0, 5]>
  %p = fx.copy(%soft) : !fx.tensor<bf16[2, s0, 5]>
  %y = fx.matmul(%p, %v) : !fx.tensor<bf16[2, s0, 4]>
  func.return %y : !fx.tensor<bf16[2, s0, 4]>
}

// Heads that repeat as 0 0 1 1 are grouped; as 0 1 0 1 they are not.
// CHECK-LABEL: @repeated_heads
// CHECK:         fx.attention(%q, %k, %k, scale = 0.5)
// CHECK:         fx.attention(%q, %tiled, %tiled, scale = 0.5)
func.func @repeated_heads(%q: !q, %k: !fx.tensor<f32[2, 2, 5, 8]>) -> (!q, !q) {
  %a = fx.reshape(%k) : !fx.tensor<f32[2, 2, 1, 5, 8]>
  %b = fx.expand(%a) : !fx.tensor<f32[2, 2, 2, 5, 8] strides [80, 40, 0, 8, 1]>
  %c = fx.copy(%b) : !fx.tensor<f32[2, 2, 2, 5, 8]>
  %repeated = fx.reshape(%c) : !k
  %y = fx.attention(%q, %repeated, %repeated, scale = 0.5) : !q
  %d = fx.reshape(%k) : !fx.tensor<f32[2, 1, 2, 5, 8]>
  %e = fx.expand(%d) : !fx.tensor<f32[2, 2, 2, 5, 8] strides [80, 0, 40, 8, 1]>
  %f = fx.copy(%e) : !fx.tensor<f32[2, 2, 2, 5, 8]>
  %tiled = fx.reshape(%f) : !k
  %z = fx.attention(%q, %tiled, %tiled, scale = 0.5) : !q
  func.return %y, %z : !q, !q
}

!cache = !fx.tensor<f32[2, 2, 5, 8]>

// A cache that is updated in place is read where it lies, unless it changes between the copy and the attention.
// CHECK-LABEL: @repeated_heads_of_a_cache
// CHECK:         fx.write(%k, %new)
// CHECK:         %y = fx.attention(%q, %k, %k, scale = 0.5)
// CHECK:         fx.copy(
// CHECK:         fx.write(%k, %y_part)
// CHECK:         fx.attention(%later, %old, %old, scale = 0.5)
func.func @repeated_heads_of_a_cache(%q: !q, %k: !cache, %new: !cache) -> !q {
  %0 = fx.write(%k, %new) : !cache
  %a = fx.reshape(%k) : !fx.tensor<f32[2, 2, 1, 5, 8]>
  %b = fx.expand(%a) : !fx.tensor<f32[2, 2, 2, 5, 8] strides [80, 40, 0, 8, 1]>
  %c = fx.copy(%b) : !fx.tensor<f32[2, 2, 2, 5, 8]>
  %repeated = fx.reshape(%c) : !k
  %y = fx.attention(%q, %repeated, %repeated, scale = 0.5) : !q
  %d = fx.copy(%b) : !fx.tensor<f32[2, 2, 2, 5, 8]>
  %old = fx.reshape(%d) : !k
  %y_part = fx.sum(%y, dims = [1, 2]) : !fx.tensor<f32[2, 1, 1, 8]>
  %1 = fx.write(%k, %y_part) : !cache
  %total = fx.sum(%1, dims = [1, 2]) : !fx.tensor<f32[2, 1, 1, 8]>
  %later = fx.add(%q, %total) : !q
  %z = fx.attention(%later, %old, %old, scale = 0.5) : !q
  func.return %z : !q
}

!square = !fx.tensor<f32[2, 4, 4]>

// The probabilities are also the values; the scores are also the bias.
// CHECK-LABEL: @parts_used_twice
// CHECK-NOT:     fx.attention
// CHECK:         func.return %y, %z
func.func @parts_used_twice(%q: !square, %k: !square) -> (!square, !square) {
  %scores = fx.matmul(%q, %k) : !square
  %p = fx.softmax(%scores, dim = 2) : !square
  %y = fx.matmul(%p, %p) : !square
  %more = fx.matmul(%k, %q) : !square
  %twice = fx.mul(%more, 2.0) : !square
  %sum = fx.add(%twice, %more) : !square
  %r = fx.softmax(%sum, dim = 2) : !square
  %z = fx.matmul(%r, %k) : !square
  func.return %y, %z : !square, !square
}

// CHECK-LABEL: @bias_and_fill
// CHECK-NOT:     fx.attention
// CHECK:         func.return %y
func.func @bias_and_fill(%q: !square, %bias: !square, %hide: !fx.tensor<bool[4, 4]>) -> !square {
  %scores = fx.matmul(%q, %q) : !square
  %biased = fx.add(%scores, %bias) : !square
  %filled = fx.where(%hide, -inf, %biased) : !square
  %p = fx.softmax(%filled, dim = 2) : !square
  %y = fx.matmul(%p, %q) : !square
  func.return %y : !square
}

// A negative factor, and one that keeps a product in the range of f16.
// CHECK-LABEL: @scales_that_stay
// CHECK:         fx.attention(%negated, %k, %k, scale = 0.5)
// CHECK:         fx.attention(%small, %h, %h, scale = 0.5)
func.func @scales_that_stay(%q: !q, %k: !k, %h: !fx.tensor<f16[1, 1, 3, 8]>) -> (!q, !fx.tensor<f16[1, 1, 3, 8]>) {
  %negated = fx.mul(%q, -2.0) : !q
  %y = fx.attention(%negated, %k, %k, scale = 0.5) : !q
  %small = fx.mul(%h, 0.25) : !fx.tensor<f16[1, 1, 3, 8]>
  %z = fx.attention(%small, %h, %h, scale = 0.5) : !fx.tensor<f16[1, 1, 3, 8]>
  func.return %y, %z : !q, !fx.tensor<f16[1, 1, 3, 8]>
}

// CHECK-LABEL: @scores_rounded_on_the_way
// CHECK-NOT:     fx.attention
// CHECK:         func.return %y
func.func @scores_rounded_on_the_way(%q: !square) -> !square {
  %scores = fx.matmul(%q, %q) : !square
  %narrow = fx.copy(%scores) : !fx.tensor<bf16[2, 4, 4]>
  %wide = fx.copy(%narrow) : !square
  %p = fx.softmax(%wide, dim = 2) : !square
  %y = fx.matmul(%p, %q) : !square
  func.return %y : !square
}
