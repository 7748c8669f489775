// RUN: fxdnn-opt %s -p fx-recognize | filecheck %s
// RUN: fxdnn-opt %s -p 'fx-recognize{strict_nan=true}' | filecheck %s --check-prefix=STRICT

!t = !fx.tensor<f32[3, 8]>
!h = !fx.tensor<bf16[3, 8]>
!r = !fx.tensor<f32[3, 1]>
!m = !fx.tensor<bool[3, 8]>
!v = !fx.tensor<f32[8]>

// CHECK-LABEL: @sigmoid_family
// CHECK-NEXT:    fx.silu(%x)
// CHECK-NEXT:    fx.silu(%y)
// CHECK-NEXT:    fx.sigmoid(%x)
// CHECK-NEXT:    fx.tanh(%y)
// CHECK-NEXT:    func.return
func.func @sigmoid_family(%x: !t, %y: !t) -> (!t, !t, !t, !t) {
  %s = fx.sigmoid(%x) : !t
  %a = fx.mul(%s, %x) : !t
  %n = fx.neg(%y) : !t
  %e = fx.exp(%n) : !t
  %d = fx.add(%e, 1) : !t
  %b = fx.div(%y, %d) : !t
  %n2 = fx.mul(%x, -1.0) : !t
  %e2 = fx.exp(%n2) : !t
  %d2 = fx.add(1, %e2) : !t
  %c = fx.reciprocal(%d2) : !t
  %twice = fx.mul(%y, 2) : !t
  %s2 = fx.sigmoid(%twice) : !t
  %wide = fx.mul(%s2, 2) : !t
  %f = fx.sub(%wide, 1) : !t
  func.return %a, %b, %c, %f : !t, !t, !t, !t
}

// CHECK-LABEL: @gelus
// CHECK-NEXT:    %x = fx.mul(%in, 3.0)
// CHECK-NEXT:    fx.gelu(%x)
// CHECK-NEXT:    fx.gelu_tanh(%x)
// CHECK-NEXT:    func.return
// STRICT-LABEL: @gelus
// STRICT:         fx.spelled_gelu(%x)
// STRICT:         fx.gelu_tanh
func.func @gelus(%in: !t) -> (!t, !t) {
  %x = fx.mul(%in, 3.0) : !t
  %half = fx.mul(%x, 0.5) : !t
  %scaled = fx.div(%x, 1.41421) : !t
  %erf = fx.erf(%scaled) : !t
  %sum = fx.add(%erf, 1.0) : !t
  %a = fx.mul(%half, %sum) : !t
  %cube = fx.pow(%x, 3.0) : !t
  %small = fx.mul(%cube, 0.044715) : !t
  %both = fx.add(%x, %small) : !t
  %inner = fx.mul(%both, 0.7978845608) : !t
  %tanh = fx.tanh(%inner) : !t
  %plus = fx.add(%tanh, 1.0) : !t
  %cdf = fx.mul(%plus, 0.5) : !t
  %b = fx.mul(%x, %cdf) : !t
  func.return %a, %b : !t, !t
}

// CHECK-LABEL: @hard_activations
// CHECK-NEXT:    fx.hardswish(%x)
// CHECK-NEXT:    fx.hardsigmoid(%y)
// CHECK-NEXT:    func.return
func.func @hard_activations(%x: !t, %y: !t) -> (!t, !t) {
  %up = fx.add(%x, 3) : !t
  %ramp = fx.clamp(%up, 0.0, 6.0) : !t
  %product = fx.mul(%x, %ramp) : !t
  %a = fx.div(%product, 6) : !t
  %up2 = fx.add(%y, 3) : !t
  %ramp2 = fx.clamp(%up2, 0.0, 6.0) : !t
  %b = fx.div(%ramp2, 6) : !t
  func.return %a, %b : !t, !t
}

// Another operand, another constant, and a part that is used elsewhere.
// CHECK-LABEL: @look_alikes
// CHECK-NOT:     fx.silu
// CHECK:         func.return %a, %b, %c, %s3
func.func @look_alikes(%x: !t, %y: !t) -> (!t, !t, !t, !t) {
  %s = fx.sigmoid(%y) : !t
  %a = fx.mul(%x, %s) : !t
  %steep = fx.mul(%x, 1.01) : !t
  %s2 = fx.sigmoid(%steep) : !t
  %b = fx.mul(%x, %s2) : !t
  %s3 = fx.sigmoid(%x) : !t
  %c = fx.mul(%x, %s3) : !t
  func.return %a, %b, %c, %s3 : !t, !t, !t, !t
}

// CHECK-LABEL: @through_casts
// CHECK-NEXT:    fx.silu(%x) : !fx.tensor<bf16[3, 8]>
// CHECK-NEXT:    %low = fx.exp(%full)
// CHECK-NEXT:    %b = fx.copy(%low)
func.func @through_casts(%x: !h, %full: !t) -> (!h, !h) {
  %wide = fx.copy(%x) : !t
  %s = fx.sigmoid(%wide) : !t
  %p = fx.mul(%wide, %s) : !t
  %a = fx.copy(%p) : !h
  %low = fx.exp(%full) : !t
  %b = fx.copy(%low) : !h
  func.return %a, %b : !h, !h
}

// CHECK-LABEL: @bounds
// CHECK-NEXT:    fx.clamp(%x, 0.0, 0.5)
// CHECK-NEXT:    fx.relu(%x)
// CHECK-NEXT:    fx.leaky_relu(%x, 0.1)
// CHECK-NEXT:    fx.leaky_relu(%x, 0.2)
// CHECK-NEXT:    fx.clamp(%x, 0.0, 0.0)
// CHECK-NEXT:    func.return
func.func @bounds(%x: !t) -> (!t, !t, !t, !t, !t) {
  %max = fx.maximum(0, %x) : !t
  %a = fx.minimum(%max, 0.5) : !t
  %negative = fx.lt(%x, 0) : !m
  %b = fx.where(%negative, 0.0, %x) : !t
  %positive = fx.ge(%x, 0) : !m
  %tenth = fx.mul(%x, 0.1) : !t
  %c = fx.where(%positive, %x, %tenth) : !t
  %fifth = fx.mul(%x, 0.2) : !t
  %d = fx.maximum(%fifth, %x) : !t
  %below = fx.clamp(%x, -2.0, -1.0) : !t
  %e = fx.relu(%below) : !t
  func.return %a, %b, %c, %d, %e : !t, !t, !t, !t, !t
}

// This where drops NaN, these bounds are crossed, and this slope is too steep for a maximum.
// CHECK-LABEL: @not_bounds
// CHECK:         %a = fx.where
// CHECK-NEXT:    %crossed = fx.clamp
// CHECK-NEXT:    %b = fx.relu(%crossed)
// CHECK:         %c = fx.maximum
func.func @not_bounds(%x: !t) -> (!t, !t, !t) {
  %positive = fx.gt(%x, 0) : !m
  %a = fx.where(%positive, %x, 0.0) : !t
  %crossed = fx.clamp(%x, 2.0, 1.0) : !t
  %b = fx.relu(%crossed) : !t
  %twice = fx.mul(%x, 2.0) : !t
  %c = fx.maximum(%x, %twice) : !t
  func.return %a, %b, %c : !t, !t, !t
}

// CHECK-LABEL: @softmax
// CHECK-NEXT:    fx.softmax(%x, dim = 1)
// CHECK-NEXT:    %bare = fx.exp(%x)
func.func @softmax(%x: !t) -> (!t, !t) {
  %max = fx.amax(%x, dims = [1]) : !r
  %shifted = fx.sub(%x, %max) : !t
  %e = fx.exp(%shifted) : !t
  %sum = fx.sum(%e, dims = [1]) : !r
  %a = fx.div(%e, %sum) : !t
  %bare = fx.exp(%x) : !t
  %total = fx.sum(%bare, dims = [1]) : !r
  %b = fx.div(%bare, %total) : !t
  func.return %a, %b : !t, !t
}

// CHECK-LABEL: @layer_norm
// CHECK-NEXT:    fx.layer_norm(%x, %w, %b, eps = 1.0e-05)
// CHECK-NEXT:    func.return
func.func @layer_norm(%x: !t, %w: !v {fx.weight = "w"}, %b: !v {fx.weight = "b"}) -> !t {
  %mean = fx.mean(%x, dims = [1]) : !r
  %centered = fx.sub(%x, %mean) : !t
  %square = fx.pow(%centered, 2) : !t
  %variance = fx.mean(%square, dims = [1]) : !r
  %safe = fx.add(%variance, 1.0e-05) : !r
  %deviation = fx.sqrt(%safe) : !r
  %normal = fx.div(%centered, %deviation) : !t
  %scaled = fx.mul(%w, %normal) : !t
  %y = fx.add(%scaled, %b) : !t
  func.return %y : !t
}

// CHECK-LABEL: @rms_norm_stays
// CHECK-NOT:     fx.layer_norm
// CHECK:         func.return %y
func.func @rms_norm_stays(%x: !t) -> !t {
  %square = fx.pow(%x, 2) : !t
  %mean = fx.mean(%square, dims = [1]) : !r
  %safe = fx.add(%mean, 1.0e-05) : !r
  %scale = fx.rsqrt(%safe) : !r
  %y = fx.mul(%x, %scale) : !t
  func.return %y : !t
}

// In integers, and with a bound that is a tensor.
// CHECK-LABEL: @clamps
// CHECK-NEXT:    fx.relu(%x)
// CHECK-NEXT:    %b = fx.maximum(%n, 0)
// CHECK-NEXT:    %c = fx.clamp(%x, %y, 1.0)
// CHECK-NEXT:    %d = fx.relu(%c)
func.func @clamps(%x: !t, %y: !t, %n: !fx.tensor<i64[3]>) -> (!t, !fx.tensor<i64[3]>, !t) {
  %a = fx.clamp(%x, 0.0, inf) : !t
  %b = fx.maximum(%n, 0) : !fx.tensor<i64[3]>
  %c = fx.clamp(%x, %y, 1.0) : !t
  %d = fx.relu(%c) : !t
  func.return %a, %b, %d : !t, !fx.tensor<i64[3]>, !t
}

// bf16 cannot hold this addend.
// CHECK-LABEL: @literal_needs_f32
// CHECK:         fx.add(%wide, 0.3) : !fx.tensor<f32
func.func @literal_needs_f32(%x: !h) -> !h {
  %wide = fx.copy(%x) : !t
  %sum = fx.add(%wide, 0.3) : !t
  %y = fx.copy(%sum) : !h
  func.return %y : !h
}

// The second test runs along another axis than its softmax.
// CHECK-LABEL: @empty_rows
// CHECK-NEXT:    fx.softmax(%x, dim = 1, empty_rows = "zero")
// CHECK:         %b = fx.where(
func.func @empty_rows(%x: !t, %y: !t) -> (!t, !t) {
  %hidden = fx.eq(%x, -inf) : !m
  %empty = fx.call "aten.all.dim"(%hidden, 1, true) : !fx.tensor<bool[3, 1]>
  %p = fx.softmax(%x, dim = 1) : !t
  %a = fx.where(%empty, 0.0, %p) : !t
  %masked = fx.eq(%y, -inf) : !m
  %columns = fx.call "aten.all.dim"(%masked, 0, true) : !fx.tensor<bool[1, 8]>
  %q = fx.softmax(%y, dim = 1) : !t
  %b = fx.where(%columns, 0.0, %q) : !t
  func.return %a, %b : !t, !t
}

// CHECK-LABEL: @softmax_over_two_different_axes
// CHECK-NOT:     fx.softmax
// CHECK:         func.return %y
func.func @softmax_over_two_different_axes(%x: !t) -> !t {
  %max = fx.amax(%x, dims = [0]) : !fx.tensor<f32[1, 8]>
  %shifted = fx.sub(%x, %max) : !t
  %e = fx.exp(%shifted) : !t
  %sum = fx.sum(%e, dims = [1]) : !r
  %y = fx.div(%e, %sum) : !t
  func.return %y : !t
}

// CHECK-LABEL: @norm_of_columns
// CHECK-NOT:     fx.layer_norm
// CHECK:         func.return %y
func.func @norm_of_columns(%x: !t) -> !t {
  %mean = fx.mean(%x, dims = [0]) : !fx.tensor<f32[1, 8]>
  %centered = fx.sub(%x, %mean) : !t
  %square = fx.pow(%centered, 2) : !t
  %variance = fx.mean(%square, dims = [0]) : !fx.tensor<f32[1, 8]>
  %safe = fx.add(%variance, 1.0e-05) : !fx.tensor<f32[1, 8]>
  %scale = fx.rsqrt(%safe) : !fx.tensor<f32[1, 8]>
  %y = fx.mul(%centered, %scale) : !t
  func.return %y : !t
}

// A factor for each row, and a factor after a bias.
// CHECK-LABEL: @not_parameters
// CHECK:         %a = fx.mul(%plain, %rows)
// CHECK:         %b = fx.mul(%biased, %w)
func.func @not_parameters(%x: !t, %rows: !r {fx.weight = "rows"}, %w: !v {fx.weight = "w"}) -> (!t, !t) {
  %plain = fx.layer_norm(%x, eps = 0.1) : !t
  %a = fx.mul(%plain, %rows) : !t
  %biased = fx.layer_norm(%x, bias = %w, eps = 0.1) : !t
  %b = fx.mul(%biased, %w) : !t
  func.return %a, %b : !t, !t
}
