// RUN: fxdnn-opt %s | fxdnn-opt | filecheck %s
// RUN: %roundtrip | filecheck %s
// RUN: fxdnn-opt %s --print-op-generic | filecheck %s --check-prefix=GENERIC
// RUN: fxdnn-opt %s --print-debuginfo | fxdnn-opt --print-debuginfo | filecheck %s --check-prefix=DEBUG
// RUN: fxdnn-opt %s --print-debuginfo --print-op-generic | fxdnn-opt --print-debuginfo | filecheck %s --check-prefix=DEBUG

!t = !fx.tensor<f32[2, 4]>
!mask = !fx.tensor<bool[2, 4]>
!image = !fx.tensor<f32[1, 4, 6, 6]>
!vector = !fx.tensor<f32[4]>
!square = !fx.tensor<f32[4, 4]>

// CHECK-LABEL: @pointwise
// CHECK-NEXT: %abs = fx.abs(%x)
// CHECK-NEXT: %neg = fx.neg(%x)
// CHECK-NEXT: %reciprocal = fx.reciprocal(%x)
// CHECK-NEXT: %sqrt = fx.sqrt(%x)
// CHECK-NEXT: %rsqrt = fx.rsqrt(%x)
// CHECK-NEXT: %exp = fx.exp(%x)
// CHECK-NEXT: %log = fx.log(%x)
// CHECK-NEXT: %log1p = fx.log1p(%x)
// CHECK-NEXT: %sin = fx.sin(%x)
// CHECK-NEXT: %cos = fx.cos(%x)
// CHECK-NEXT: %erf = fx.erf(%x)
// CHECK-NEXT: %floor = fx.floor(%x)
// CHECK-NEXT: %ceil = fx.ceil(%x)
// CHECK-NEXT: %relu = fx.relu(%x)
// CHECK-NEXT: %sigmoid = fx.sigmoid(%x)
// CHECK-NEXT: %tanh = fx.tanh(%x)
// CHECK-NEXT: %gelu = fx.gelu(%x)
// CHECK-NEXT: %gelu_tanh = fx.gelu_tanh(%x)
// CHECK-NEXT: %silu = fx.silu(%x)
// CHECK-NEXT: %hardswish = fx.hardswish(%x)
// CHECK-NEXT: %hardsigmoid = fx.hardsigmoid(%x)
// CHECK-NEXT: %logical_not = fx.logical_not(%x)
// CHECK-NEXT: %add = fx.add(%x, %x)
// CHECK-NEXT: %sub = fx.sub(1, %x)
// CHECK-NEXT: %mul = fx.mul(%x, %x)
// CHECK-NEXT: %div = fx.div(%x, %x)
// CHECK-NEXT: %pow = fx.pow(%x, 2.0)
// CHECK-NEXT: %maximum = fx.maximum(%x, %x)
// CHECK-NEXT: %minimum = fx.minimum(%x, %x)
// CHECK-NEXT: %bitwise_and = fx.bitwise_and(%m, %m)
// CHECK-NEXT: %bitwise_or = fx.bitwise_or(%m, %m)
// CHECK-NEXT: %eq = fx.eq(%x, %x)
// CHECK-NEXT: %ne = fx.ne(%x, %x)
// CHECK-NEXT: %lt = fx.lt(%x, 2.0)
// CHECK-NEXT: %le = fx.le(%x, %x)
// CHECK-NEXT: %gt = fx.gt(%x, %x)
// CHECK-NEXT: %ge = fx.ge(%x, %x)
// CHECK-NEXT: %leaky = fx.leaky_relu(%x, 0.01)
// CHECK-NEXT: %clamp = fx.clamp(%x, -inf, 6.0)
// CHECK-NEXT: %where = fx.where(%m, 0.0, %x)
func.func @pointwise(%x: !t, %m: !mask) {
  %abs = fx.abs(%x) : !t
  %neg = fx.neg(%x) : !t
  %reciprocal = fx.reciprocal(%x) : !t
  %sqrt = fx.sqrt(%x) : !t
  %rsqrt = fx.rsqrt(%x) : !t
  %exp = fx.exp(%x) : !t
  %log = fx.log(%x) : !t
  %log1p = fx.log1p(%x) : !t
  %sin = fx.sin(%x) : !t
  %cos = fx.cos(%x) : !t
  %erf = fx.erf(%x) : !t
  %floor = fx.floor(%x) : !t
  %ceil = fx.ceil(%x) : !t
  %relu = fx.relu(%x) : !t
  %sigmoid = fx.sigmoid(%x) : !t
  %tanh = fx.tanh(%x) : !t
  %gelu = fx.gelu(%x) : !t
  %gelu_tanh = fx.gelu_tanh(%x) : !t
  %silu = fx.silu(%x) : !t
  %hardswish = fx.hardswish(%x) : !t
  %hardsigmoid = fx.hardsigmoid(%x) : !t
  %logical_not = fx.logical_not(%x) : !mask
  %add = fx.add(%x, %x) : !t
  %sub = fx.sub(1, %x) : !t
  %mul = fx.mul(%x, %x) : !t
  %div = fx.div(%x, %x) : !t
  %pow = fx.pow(%x, 2.0) : !t
  %maximum = fx.maximum(%x, %x) : !t
  %minimum = fx.minimum(%x, %x) : !t
  %bitwise_and = fx.bitwise_and(%m, %m) : !mask
  %bitwise_or = fx.bitwise_or(%m, %m) : !mask
  %eq = fx.eq(%x, %x) : !mask
  %ne = fx.ne(%x, %x) : !mask
  %lt = fx.lt(%x, 2.0) : !mask
  %le = fx.le(%x, %x) : !mask
  %gt = fx.gt(%x, %x) : !mask
  %ge = fx.ge(%x, %x) : !mask
  %leaky = fx.leaky_relu(%x, 0.01) : !t
  %clamp = fx.clamp(%x, -inf, 6.0) : !t
  %where = fx.where(%m, 0.0, %x) : !t
  func.return
}

// CHECK-LABEL: @reductions
// CHECK-NEXT: %sum = fx.sum(%x, dims = [0, 1]) : !fx.tensor<f32[1, 1]>
// CHECK-NEXT: %mean = fx.mean(%x, dims = [1]) : !fx.tensor<f32[2, 1]>
// CHECK-NEXT: %amax = fx.amax(%x, dims = [0]) : !fx.tensor<f32[1, 4]>
func.func @reductions(%x: !t) {
  %sum = fx.sum(%x, dims = [0, 1]) : !fx.tensor<f32[1, 1]>
  %mean = fx.mean(%x, dims = [1]) : !fx.tensor<f32[2, 1]>
  %amax = fx.amax(%x, dims = [0]) : !fx.tensor<f32[1, 4]>
  func.return
}

// CHECK-LABEL: @memory
// CHECK-NEXT: %reshape = fx.reshape(%x) : !fx.tensor<f32[8]>
// CHECK-NEXT: %permute = fx.permute(%x, [1, 0]) : !fx.tensor<f32[4, 2] strides [1, 4]>
// CHECK-NEXT: %slice = fx.slice(%x, dim = 1, start = 1, step = 2) : !fx.tensor<f32[2, 2] strides [4, 2]>
// CHECK-NEXT: %expand = fx.expand(%v) : !fx.tensor<f32[2, 4] strides [0, 1]>
// CHECK-NEXT: %copy = fx.copy(%permute) : !fx.tensor<bf16[4, 2]>
// CHECK-NEXT: %write = fx.write(%x, %v)
// CHECK-NEXT: %concat = fx.concat([%x, %write], dim = 0)
// CHECK-NEXT: %pad = fx.pad(%v, before = [1], after = [2], value = -1.0) : !fx.tensor<f32[7]>
// CHECK-NEXT: %constant = fx.constant([1, 2]) : !fx.tensor<i64[2]>
func.func @memory(%x: !t, %v: !vector) {
  %reshape = fx.reshape(%x) : !fx.tensor<f32[8]>
  %permute = fx.permute(%x, [1, 0]) : !fx.tensor<f32[4, 2] strides [1, 4]>
  %slice = fx.slice(%x, dim = 1, start = 1, step = 2) : !fx.tensor<f32[2, 2] strides [4, 2]>
  %expand = fx.expand(%v) : !fx.tensor<f32[2, 4] strides [0, 1]>
  %copy = fx.copy(%permute) : !fx.tensor<bf16[4, 2]>
  %write = fx.write(%x, %v) : !t
  %concat = fx.concat([%x, %write], dim = 0) : !square
  %pad = fx.pad(%v, before = [1], after = [2], value = -1.0) : !fx.tensor<f32[7]>
  %constant = fx.constant([1, 2]) : !fx.tensor<i64[2]>
  func.return
}

// CHECK-LABEL: @layers
// CHECK-NEXT: %conv = fx.conv(%image, %k, %v, stride = [2, 2], pad_before = [1, 1], pad_after = [1, 1], groups = 2) : !fx.tensor<f32[1, 4, 3, 3]>
// CHECK-NEXT: %up = fx.conv_transpose(%image, %k, dilation = [2, 2]) : !fx.tensor<f32[1, 2, 10, 10]>
// CHECK-NEXT: %linear = fx.linear(%x, %w, %v)
// CHECK-NEXT: %matmul = fx.matmul(%x, %w)
// CHECK-NEXT: %attention = fx.attention(%image, %image, %image, scale = 0.5, causal = true, empty_rows = "nan")
// CHECK-NEXT: %all, %hidden, %cell = fx.lstm(%steps, %x, %x, %gates, %gates, reverse = true) : !fx.tensor<f32[3, 2, 4]>, !fx.tensor<f32[2, 4]>, !fx.tensor<f32[2, 4]>
// CHECK-NEXT: %embedding = fx.embedding(%w, %ids)
// CHECK-NEXT: %pool = fx.pool(%image, stride = [2, 2], kernel = [2, 2], kind = "max") : !fx.tensor<f32[1, 4, 3, 3]>
// CHECK-NEXT: %batch = fx.batch_norm(%image, %v, %v, bias = %v, eps = 1.0e-05)
// CHECK-NEXT: %layer = fx.layer_norm(%x, eps = 1.0e-12, axes = 2)
// CHECK-NEXT: %group = fx.group_norm(%image, %v, %v, groups = 2, eps = 0.1)
// CHECK-NEXT: %softmax = fx.softmax(%x, dim = 1, log = true)
func.func @layers(%x: !t, %image: !image, %v: !vector, %w: !square, %k: !fx.tensor<f32[4, 2, 3, 3]>, %steps: !fx.tensor<f32[3, 2, 4]>, %gates: !fx.tensor<f32[16, 4]>, %ids: !fx.tensor<i64[2]>) {
  %conv = fx.conv(%image, %k, %v, stride = [2, 2], pad_before = [1, 1], pad_after = [1, 1], groups = 2) : !fx.tensor<f32[1, 4, 3, 3]>
  %up = fx.conv_transpose(%image, %k, dilation = [2, 2]) : !fx.tensor<f32[1, 2, 10, 10]>
  %linear = fx.linear(%x, %w, %v) : !t
  %matmul = fx.matmul(%x, %w) : !t
  %attention = fx.attention(%image, %image, %image, scale = 0.5, causal = true, empty_rows = "nan") : !image
  %all, %hidden, %cell = fx.lstm(%steps, %x, %x, %gates, %gates, reverse = true) : !fx.tensor<f32[3, 2, 4]>, !fx.tensor<f32[2, 4]>, !fx.tensor<f32[2, 4]>
  %embedding = fx.embedding(%w, %ids) : !t
  %pool = fx.pool(%image, stride = [2, 2], kernel = [2, 2], kind = "max") : !fx.tensor<f32[1, 4, 3, 3]>
  %batch = fx.batch_norm(%image, %v, %v, bias = %v, eps = 1.0e-05) : !image
  %layer = fx.layer_norm(%x, eps = 1.0e-12, axes = 2) : !t
  %group = fx.group_norm(%image, %v, %v, groups = 2, eps = 0.1) : !image
  %softmax = fx.softmax(%x, dim = 1, log = true) : !t
  func.return
}

// CHECK-LABEL: @calls
// CHECK-NEXT{LITERAL}: %added = fx.call "aten.add_.Tensor"(%x, %x, alpha = 2) effects(writes = [0], aliases = [[0, 0]])
// CHECK-NEXT: %drawn = fx.call "aten.rand.default"([2, 4]) effects(order = "random")
// CHECK-NEXT: %count = fx.call "aten._local_scalar_dense.default"(%x) effects(binds = ["u0"]) : !fx.scalar<u0>
// CHECK-NEXT: %sparse = fx.call "aten._to_sparse.default"(%x) : !fx.opaque
// CHECK-NEXT: %size = fx.scalar() : !fx.scalar<"u0 + 1">
func.func @calls(%x: !t) {
  %added = fx.call "aten.add_.Tensor"(%x, %x, alpha = 2) effects(writes = [0], aliases = [[0, 0]]) : !t
  %drawn = fx.call "aten.rand.default"([2, 4]) effects(order = "random") : !t
  %count = fx.call "aten._local_scalar_dense.default"(%x) effects(binds = ["u0"]) : !fx.scalar<u0>
  %sparse = fx.call "aten._to_sparse.default"(%x) : !fx.opaque
  %size = fx.scalar() : !fx.scalar<"u0 + 1">
  func.return
}

// CHECK-LABEL: @literals
// CHECK-NEXT: fx.call "test.numbers"(0, -3, 9223372036854775807, 2.0, -0.0, 1.0e+30, 5.0e-324, inf, -inf, nan, complex(1.0, -2.5))
// CHECK-NEXT: fx.call "test.words"(none, true, false, f32, channels_last, device("cpu"), @calls)
// CHECK-NEXT: fx.call "test.lists"([], [1, [%x, none]], rest = [%x])
// CHECK-NEXT: fx.call "test.sizes"(s0, zuf1, expr("2*s0 + 1"), expr("(s0 // 2)"))
// CHECK-NEXT: fx.call "test.strings"("", "a \22quoted\22 \\ word\0A", "gr\C3\B6\C3\9Fe \E2\86\92 \E5\B0\BA")
func.func @literals(%x: !t) {
  fx.call "test.numbers"(0, -3, 9223372036854775807, 2.0, -0.0, 1.0e+30, 5.0e-324, inf, -inf, nan, complex(1.0, -2.5))
  fx.call "test.words"(none, true, false, f32, channels_last, device("cpu"), @calls)
  fx.call "test.lists"([], [1, [%x, none]], rest = [%x])
  fx.call "test.sizes"(s0, zuf1, expr("2*s0 + 1"), expr("(s0 // 2)"))
  fx.call "test.strings"("", "a \"quoted\" \\ word\n", "größe → 尺")
  func.return
}

// CHECK-LABEL: @sizes
// CHECK-NEXT: %flat = fx.reshape(%x) : !fx.tensor<f32["4*s0"]>
// CHECK-NEXT: %turned = fx.copy(%x) : !fx.tensor<f32[s0, 4] strides [1, s0]>
// CHECK-NEXT: %rest = fx.slice(%x, dim = 0, start = expr("s0 - 1")) : !fx.tensor<f32[1, 4]>
// CHECK-NEXT: %empty = fx.constant([0.0]) : !fx.tensor<f32[0, 3]>
// CHECK-NEXT: %number = fx.constant([0.0]) : !fx.tensor<f32[]>
// CHECK-NEXT: %spelled = fx.copy(%x) : !fx.tensor<f32[s0, 4]>
func.func @sizes(%x: !fx.tensor<f32[s0, 4]>) {
  %flat = fx.reshape(%x) : !fx.tensor<f32["4*s0"]>
  %turned = fx.copy(%x) : !fx.tensor<f32[s0, 4] strides [1, s0]>
  %rest = fx.slice(%x, dim = 0, start = expr("s0 - 1")) : !fx.tensor<f32[1, 4]>
  %empty = fx.constant([0.0]) : !fx.tensor<f32[0, 3]>
  %number = fx.constant([0.0]) : !fx.tensor<f32[]>
  %spelled = fx.copy(%x) : !fx.tensor<f32["s0 + 0", 4] strides [4, 1]>
  func.return
}

// CHECK-LABEL: @dtypes
// CHECK-NEXT: %bool, %f16, %f32 = fx.call "test.make"() : !fx.tensor<bool[2]>, !fx.tensor<f16[2]>, !fx.tensor<f32[2]>
// CHECK-NEXT: %f64, %bf16, %i1 = fx.call "test.make"() : !fx.tensor<f64[2]>, !fx.tensor<bf16[2]>, !fx.tensor<i1[2]>
// CHECK-NEXT: %i2, %i3, %i4 = fx.call "test.make"() : !fx.tensor<i2[2]>, !fx.tensor<i3[2]>, !fx.tensor<i4[2]>
// CHECK-NEXT: %i5, %i6, %i7 = fx.call "test.make"() : !fx.tensor<i5[2]>, !fx.tensor<i6[2]>, !fx.tensor<i7[2]>
// CHECK-NEXT: %i8, %i16, %i32 = fx.call "test.make"() : !fx.tensor<i8[2]>, !fx.tensor<i16[2]>, !fx.tensor<i32[2]>
// CHECK-NEXT: %i64, %ui1, %ui2 = fx.call "test.make"() : !fx.tensor<i64[2]>, !fx.tensor<ui1[2]>, !fx.tensor<ui2[2]>
// CHECK-NEXT: %ui3, %ui4, %ui5 = fx.call "test.make"() : !fx.tensor<ui3[2]>, !fx.tensor<ui4[2]>, !fx.tensor<ui5[2]>
// CHECK-NEXT: %ui6, %ui7, %ui8 = fx.call "test.make"() : !fx.tensor<ui6[2]>, !fx.tensor<ui7[2]>, !fx.tensor<ui8[2]>
// CHECK-NEXT: %ui16, %ui32, %ui64 = fx.call "test.make"() : !fx.tensor<ui16[2]>, !fx.tensor<ui32[2]>, !fx.tensor<ui64[2]>
// CHECK-NEXT: %c32, %c64, %c128 = fx.call "test.make"() : !fx.tensor<c32[2]>, !fx.tensor<c64[2]>, !fx.tensor<c128[2]>
// CHECK-NEXT: %f8e4m3fn, %f8e4m3fnuz, %f8e5m2 = fx.call "test.make"() : !fx.tensor<f8e4m3fn[2]>, !fx.tensor<f8e4m3fnuz[2]>, !fx.tensor<f8e5m2[2]>
// CHECK-NEXT: %f8e5m2fnuz, %f8e8m0fnu, %f4e2m1fn = fx.call "test.make"() : !fx.tensor<f8e5m2fnuz[2]>, !fx.tensor<f8e8m0fnu[2]>, !fx.tensor<f4e2m1fn_x2[2]>
// CHECK-NEXT: %qint8, %quint8, %quint4x2 = fx.call "test.make"() : !fx.tensor<qint8[2]>, !fx.tensor<quint8[2]>, !fx.tensor<quint4x2[2]>
// CHECK-NEXT: %quint2x4, %bits1x8, %bits2x4 = fx.call "test.make"() : !fx.tensor<quint2x4[2]>, !fx.tensor<bits1x8[2]>, !fx.tensor<bits2x4[2]>
// CHECK-NEXT: %bits4x2, %bits8, %qint32 = fx.call "test.make"() : !fx.tensor<bits4x2[2]>, !fx.tensor<bits8[2]>, !fx.tensor<qint32[2]>
// CHECK-NEXT: %bits16 = fx.call "test.make"() : !fx.tensor<bits16[2]>
func.func @dtypes() {
  %bool, %f16, %f32 = fx.call "test.make"() : !fx.tensor<bool[2]>, !fx.tensor<f16[2]>, !fx.tensor<f32[2]>
  %f64, %bf16, %i1 = fx.call "test.make"() : !fx.tensor<f64[2]>, !fx.tensor<bf16[2]>, !fx.tensor<i1[2]>
  %i2, %i3, %i4 = fx.call "test.make"() : !fx.tensor<i2[2]>, !fx.tensor<i3[2]>, !fx.tensor<i4[2]>
  %i5, %i6, %i7 = fx.call "test.make"() : !fx.tensor<i5[2]>, !fx.tensor<i6[2]>, !fx.tensor<i7[2]>
  %i8, %i16, %i32 = fx.call "test.make"() : !fx.tensor<i8[2]>, !fx.tensor<i16[2]>, !fx.tensor<i32[2]>
  %i64, %ui1, %ui2 = fx.call "test.make"() : !fx.tensor<i64[2]>, !fx.tensor<ui1[2]>, !fx.tensor<ui2[2]>
  %ui3, %ui4, %ui5 = fx.call "test.make"() : !fx.tensor<ui3[2]>, !fx.tensor<ui4[2]>, !fx.tensor<ui5[2]>
  %ui6, %ui7, %ui8 = fx.call "test.make"() : !fx.tensor<ui6[2]>, !fx.tensor<ui7[2]>, !fx.tensor<ui8[2]>
  %ui16, %ui32, %ui64 = fx.call "test.make"() : !fx.tensor<ui16[2]>, !fx.tensor<ui32[2]>, !fx.tensor<ui64[2]>
  %c32, %c64, %c128 = fx.call "test.make"() : !fx.tensor<c32[2]>, !fx.tensor<c64[2]>, !fx.tensor<c128[2]>
  %f8e4m3fn, %f8e4m3fnuz, %f8e5m2 = fx.call "test.make"() : !fx.tensor<f8e4m3fn[2]>, !fx.tensor<f8e4m3fnuz[2]>, !fx.tensor<f8e5m2[2]>
  %f8e5m2fnuz, %f8e8m0fnu, %f4e2m1fn = fx.call "test.make"() : !fx.tensor<f8e5m2fnuz[2]>, !fx.tensor<f8e8m0fnu[2]>, !fx.tensor<f4e2m1fn_x2[2]>
  %qint8, %quint8, %quint4x2 = fx.call "test.make"() : !fx.tensor<qint8[2]>, !fx.tensor<quint8[2]>, !fx.tensor<quint4x2[2]>
  %quint2x4, %bits1x8, %bits2x4 = fx.call "test.make"() : !fx.tensor<quint2x4[2]>, !fx.tensor<bits1x8[2]>, !fx.tensor<bits2x4[2]>
  %bits4x2, %bits8, %qint32 = fx.call "test.make"() : !fx.tensor<bits4x2[2]>, !fx.tensor<bits8[2]>, !fx.tensor<qint32[2]>
  %bits16 = fx.call "test.make"() : !fx.tensor<bits16[2]>
  func.return
}

// CHECK-LABEL: @markers
// CHECK-NEXT: fx.autocast_enter("bf16") attributes {phase = 0 : i64}
// CHECK-NEXT: fx.autocast_enter(none)
// CHECK-NEXT: fx.autocast_exit()
// CHECK-NEXT: fx.grad_mode(false)
func.func @markers() {
  fx.autocast_enter("bf16") attributes {phase = 0 : i64}
  fx.autocast_enter(none)
  fx.autocast_exit()
  fx.grad_mode(false)
  func.return
}

// CHECK-LABEL: @regions
// CHECK-NEXT: %fused = fx.fused(%x, kind = "loop") : !fx.tensor<f32[2, 4]> {
// CHECK-NEXT: ^bb0(%a: !fx.tensor<f32[2, 4]>):
// CHECK-NEXT:   %b = fx.relu(%a)
// CHECK-NEXT:   fx.yield(%b)
// CHECK-NEXT: }
// CHECK-NEXT: %graph = fx.graph() : !fx.tensor<f32[2, 4]> {
// CHECK-NEXT:   fx.return(%later)
// CHECK-NEXT:   %later = fx.neg(%fused)
func.func @regions(%x: !t) {
  %fused = fx.fused(%x, kind = "loop") : !t {
  ^bb0(%a: !t):
    %b = fx.relu(%a) : !t
    fx.yield(%b)
  }
  %graph = fx.graph() : !t {
    fx.return(%later)
    %later = fx.neg(%fused) : !t
  }
  func.return
}

// CHECK-LABEL:   @located
// CHECK-SAME:      packed "AB8b8a"> {fx.weight = "gr\C3\B6\C3\9Fe"}
// GENERIC-LABEL: "located"
// GENERIC:         %y = "fx.sub"(%x) <{args = #fx.literal<[1, operand(0)]>}> : (!fx.tensor<f32[2, 4]>) -> !fx.tensor<f32[2, 4]>
// DEBUG-LABEL:   @located
// DEBUG-NEXT:      %y = fx.sub(1, %x) : !fx.tensor<f32[2, 4]> loc("encoder.0"("mod\C3\A8le.py":12:0))
// DEBUG-NEXT:      fx.grad_mode(true) loc("model.py":13:0)
// DEBUG:           } loc("model.py":14:0)
func.func @located(%x: !t, %w: !fx.tensor<f32[4, 4] packed "AB8b8a"> {fx.weight = "größe"}) {
  %y = fx.sub(1, %x) : !t loc("encoder.0"("modèle.py":12:0))
  fx.grad_mode(true) loc("model.py":13:0)
  fx.graph() {
    fx.return()
  } loc("model.py":14:0)
  func.return
}
