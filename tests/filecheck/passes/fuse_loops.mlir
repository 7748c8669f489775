// RUN: fxdnn-opt %s -p fx-fuse-loops | filecheck %s
// RUN: fxdnn-opt %s -p fx-fuse-loops{small=0} | filecheck %s --check-prefix APART
// RUN: fxdnn-opt %s -p fx-fuse-loops{max_size=2} | filecheck %s --check-prefix SHORT

!t = !fx.tensor<f32[4, 8]>
!h = !fx.tensor<bf16[4, 8]>
!row = !fx.tensor<f32[4, 1]>
!v = !fx.tensor<f32[8]>
!square = !fx.tensor<f32[8, 8]>
!image = !fx.tensor<f32[2, 4, 3]>

// CHECK-LABEL: @chain
// CHECK-NEXT:    %b, %c = fx.fused(%x, %v, kind = "loop")
// CHECK:           fx.add
// CHECK-NEXT:      fx.tanh
// CHECK-NEXT:      fx.copy
// CHECK-NEXT:      fx.yield
// CHECK-NEXT:    }
// CHECK-NEXT:    func.return
// SHORT-LABEL: @chain
// SHORT:           fx.add
// SHORT-NEXT:      fx.tanh
// SHORT-NEXT:      fx.yield
// SHORT:           fx.copy
func.func @chain(%x: !t, %v: !v) -> (!t, !h) {
  %a = fx.add(%x, %v) : !t
  %b = fx.tanh(%a) : !t
  %c = fx.copy(%b) : !h
  func.return %b, %c : !t, !h
}

// The mask's arithmetic is cheap, so it is repeated for each row. The fill becomes a literal.
// CHECK-LABEL: @masked_softmax
// CHECK-NEXT:    fx.fused(%mask, %x, kind = "loop")
// CHECK:           fx.eq
// CHECK-NEXT:      fx.constant
// CHECK-NEXT:      fx.mul
// CHECK-NEXT:      fx.where
// CHECK-NEXT:      fx.softmax
func.func @masked_softmax(%x: !t, %mask: !fx.tensor<i64[8]>) -> !t {
  %keep = fx.eq(%mask, 1) : !fx.tensor<bool[8]>
  %low = fx.constant([-100.0]) : !fx.tensor<f32[]>
  %a = fx.mul(%x, 0.125) : !t
  %b = fx.where(%keep, %a, %low) : !t
  %y = fx.softmax(%b, dim = 1) : !t
  func.return %y : !t
}

// CHECK-LABEL: @residual_layer_norm
// CHECK-NEXT:    %sum, %out = fx.fused(%x, %y, %v, kind = "loop")
// CHECK:           fx.add
// CHECK-NEXT:      fx.layer_norm
// CHECK-NEXT:      fx.sigmoid
// CHECK-NEXT:      fx.mul
func.func @residual_layer_norm(%x: !t, %y: !t, %v: !v) -> (!t, !t) {
  %sum = fx.add(%x, %y) : !t
  %n = fx.layer_norm(%sum, %v, eps = 1.0e-5) : !t
  %gate = fx.sigmoid(%n) : !t
  %out = fx.mul(%sum, %gate) : !t
  func.return %sum, %out : !t, !t
}

// CHECK-LABEL: @rms_norm
// CHECK-NEXT:    %out = fx.fused(%x, kind = "loop")
// CHECK:         }
// CHECK-NEXT:    func.return
func.func @rms_norm(%x: !h) -> !h {
  %wide = fx.copy(%x) : !t
  %squares = fx.pow(%wide, 2) : !t
  %mean = fx.mean(%squares, dims = [1]) : !row
  %shifted = fx.add(%mean, 1.0e-6) : !row
  %scale = fx.rsqrt(%shifted) : !row
  %scaled = fx.mul(%wide, %scale) : !t
  %out = fx.copy(%scaled) : !h
  func.return %out : !h
}

// CHECK-LABEL: @group_norm
// CHECK:           fx.group_norm
// CHECK-NEXT:      fx.silu
func.func @group_norm(%x: !image) -> !image {
  %n = fx.group_norm(%x, groups = 2, eps = 1.0e-5) : !image
  %y = fx.silu(%n) : !image
  func.return %y : !image
}

// Indices must be in memory, where they are checked.
// CHECK-LABEL: @embeddings
// CHECK:           fx.add({{.*}}, 2)
// CHECK-NEXT:      fx.yield
// CHECK:           fx.embedding
// CHECK-NEXT:      fx.embedding
// CHECK-NEXT:      fx.add
// CHECK-NEXT:      fx.layer_norm
func.func @embeddings(%table: !square, %ids: !fx.tensor<i64[4]>) -> !t {
  %places = fx.add(%ids, 2) : !fx.tensor<i64[4]>
  %a = fx.embedding(%table, %ids) : !t
  %b = fx.embedding(%table, %places) : !t
  %sum = fx.add(%a, %b) : !t
  %y = fx.layer_norm(%sum, eps = 1.0e-5) : !t
  func.return %y : !t
}

// CHECK-LABEL: @parallel_norms
// CHECK-NEXT:    %a, %b = fx.fused(%x, %y, kind = "loop")
// APART-LABEL: @parallel_norms
// APART-NEXT:    %a = fx.fused(%x, kind = "loop")
// APART:         %b = fx.fused(%y, kind = "loop")
func.func @parallel_norms(%x: !t, %y: !t) -> (!t, !t) {
  %a = fx.layer_norm(%x, eps = 1.0e-5) : !t
  %b = fx.layer_norm(%y, eps = 1.0e-3) : !t
  func.return %a, %b : !t, !t
}

// CHECK-LABEL: @costly_broadcast_stays_apart
// CHECK-NEXT:    %gate = fx.fused(%v, kind = "loop")
// CHECK:         %y = fx.fused(%x, %gate, kind = "loop")
func.func @costly_broadcast_stays_apart(%x: !t, %v: !v) -> !t {
  %gate = fx.sigmoid(%v) : !v
  %y = fx.mul(%x, %gate) : !t
  func.return %y : !t
}

// CHECK-LABEL: @other_rows_stay_apart
// CHECK-NEXT:    %a = fx.fused(%x, kind = "loop")
// CHECK:         %b = fx.fused(%a, kind = "loop")
func.func @other_rows_stay_apart(%x: !t) -> !t {
  %a = fx.softmax(%x, dim = 0) : !t
  %b = fx.softmax(%a, dim = 1) : !t
  func.return %b : !t
}

// The negation moves up past the product, but the sum needs it.
// CHECK-LABEL: @no_cycle
// CHECK-NEXT:    %a, %b = fx.fused(%x, kind = "loop")
// CHECK:         %p = fx.matmul(%a, %w)
// CHECK-NEXT:    %c = fx.fused(%b, %p, kind = "loop")
func.func @no_cycle(%x: !t, %w: !square) -> !t {
  %a = fx.relu(%x) : !t
  %p = fx.matmul(%a, %w) : !t
  %b = fx.neg(%a) : !t
  %c = fx.add(%b, %p) : !t
  func.return %c : !t
}

// CHECK-LABEL: @not_across_a_write
// CHECK-NEXT:    %a = fx.fused(%x, kind = "loop")
// CHECK:         fx.write(%x, %y)
// CHECK-NEXT:    %b = fx.fused(%a, %x, kind = "loop")
func.func @not_across_a_write(%x: !t, %y: !t) -> !t {
  %a = fx.exp(%x) : !t
  %written = fx.write(%x, %y) : !t
  %b = fx.add(%a, %x) : !t
  func.return %b : !t
}

// CHECK-LABEL: @left_alone
// CHECK-NOT:     fx.fused
// CHECK:         func.return
func.func @left_alone(%w: !t {fx.weight = "w"}, %x: !t, %d: !fx.tensor<f64[8]>) -> (!t, !t, !fx.tensor<f64[8]>) {
  %constant = fx.exp(%w) : !t
  %clone = fx.copy(%x) : !t
  %double = fx.erf(%d) : !fx.tensor<f64[8]>
  func.return %constant, %clone, %double : !t, !t, !fx.tensor<f64[8]>
}

// CHECK-LABEL: @one_long_row
// CHECK-NEXT:    %total = fx.fused(%long, kind = "loop")
func.func @one_long_row(%long: !fx.tensor<f32[70000]>) -> !fx.tensor<f32[1]> {
  %total = fx.sum(%long, dims = [0]) : !fx.tensor<f32[1]>
  func.return %total : !fx.tensor<f32[1]>
}

// CHECK-LABEL: @symbolic_sizes
// CHECK-NEXT:    %a = fx.fused(%x, kind = "loop")
// CHECK:         %unsure = fx.add(%a, %y)
// CHECK-NEXT:    %found = fx.call
// CHECK-NEXT:    %counted = fx.neg(%found)
func.func @symbolic_sizes(%x: !fx.tensor<f32[s0]>, %y: !fx.tensor<f32[s1]>) -> !fx.tensor<i64[u0, 1]> {
  %a = fx.relu(%x) : !fx.tensor<f32[s0]>
  %unsure = fx.add(%a, %y) : !fx.tensor<f32[s0]>
  %found = fx.call "aten.nonzero.default"(%unsure) effects(binds = ["u0"]) : !fx.tensor<i64[u0, 1]>
  %counted = fx.neg(%found) : !fx.tensor<i64[u0, 1]>
  func.return %counted : !fx.tensor<i64[u0, 1]>
}
