// RUN: fxdnn-opt %s -p fx-keep-int8 | filecheck %s

!q = !fx.tensor<ui8[1, 2, 6, 6]>
!f = !fx.tensor<f32[1, 2, 6, 6]>

// CHECK-LABEL: @moves
// CHECK-NEXT:    %[[C:.*]] = fx.concat([%a, %b], dim = 1) : !fx.tensor<ui8[1, 4, 6, 6]>
// CHECK-NEXT:    %[[M:.*]] = fx.pool(%[[C]], {{.*}}kind = "max") : !fx.tensor<ui8[1, 4, 3, 3]>
// CHECK-NEXT:    %[[A:.*]] = fx.pool(%[[M]], {{.*}}kind = "average") : !fx.tensor<ui8[1, 4, 1, 1]>
// CHECK-NEXT:    func.return %[[A]]
func.func @moves(%a: !q, %b: !q) -> !fx.tensor<ui8[1, 4, 1, 1]> {
  %0 = fx.dequantize(%a, 0.1, 3) : !f
  %1 = fx.dequantize(%b, 0.1, 3) : !f
  %2 = fx.concat([%0, %1], dim = 1) : !fx.tensor<f32[1, 4, 6, 6]>
  %3 = fx.pool(%2, stride = [2, 2], kernel = [2, 2], kind = "max") : !fx.tensor<f32[1, 4, 3, 3]>
  %4 = fx.pool(%3, kernel = [3, 3], kind = "average") : !fx.tensor<f32[1, 4, 1, 1]>
  %5 = fx.quantize(%4, 0.1, 3, low = 0, high = 255) : !fx.tensor<ui8[1, 4, 1, 1]>
  func.return %5 : !fx.tensor<ui8[1, 4, 1, 1]>
}

// The second quantization has a shorter range than the integers may have.

// CHECK-LABEL: @views
// CHECK-NOT:     f32
// CHECK:         fx.clamp(%{{.*}}, 1, 127) : !fx.tensor<ui8[12, 6]>
func.func @views(%a: !q) -> !fx.tensor<ui8[12, 6]> {
  %0 = fx.dequantize(%a, 0.1, 3) : !f
  %1 = fx.permute(%0, [0, 1, 3, 2]) : !fx.tensor<f32[1, 2, 6, 6] strides [72, 36, 1, 6]>
  %2 = fx.copy(%1) : !f
  %3 = fx.reshape(%2) : !fx.tensor<f32[12, 6]>
  %4 = fx.quantize(%3, 0.1, 3, low = 1, high = 127) : !fx.tensor<ui8[12, 6]>
  func.return %4 : !fx.tensor<ui8[12, 6]>
}

// Only where a product can then take the quantization.

// CHECK-LABEL: @early
// CHECK:         fx.concat({{.*}}) : !fx.tensor<ui8[1, 4, 6, 6]>
// CHECK:         fx.concat([%x, %x], dim = 1) : !fx.tensor<f32
func.func @early(%x: !f) -> (!fx.tensor<ui8[144]>, !fx.tensor<ui8[1, 4, 6, 6]>) {
  %0 = fx.matmul(%x, %x) : !f
  %1 = fx.concat([%0, %x], dim = 1) : !fx.tensor<f32[1, 4, 6, 6]>
  %2 = fx.reshape(%1) : !fx.tensor<f32[144]>
  %3 = fx.quantize(%2, 0.1, 3, low = 0, high = 255) : !fx.tensor<ui8[144]>
  %4 = fx.concat([%x, %x], dim = 1) : !fx.tensor<f32[1, 4, 6, 6]>
  %5 = fx.quantize(%4, 0.1, 3, low = 0, high = 255) : !fx.tensor<ui8[1, 4, 6, 6]>
  func.return %3, %5 : !fx.tensor<ui8[144]>, !fx.tensor<ui8[1, 4, 6, 6]>
}

// CHECK-LABEL: @signed
// CHECK:         fx.constant([125])
// CHECK:         fx.quantize({{.*}}low = 1, high = 255) : !fx.tensor<ui8
func.func @signed(%x: !f) -> !f {
  %0 = fx.quantize(%x, 0.01, -3, low = -127, high = 127) : !fx.tensor<i8[1, 2, 6, 6]>
  %1 = fx.dequantize(%0, 0.01, -3) : !f
  func.return %1 : !f
}

// Other parameters, a negative scale, and padding that counts as 0 where the zero point is 3.

// CHECK-LABEL: @stays
// CHECK:         fx.concat({{.*}}f32
// CHECK:         fx.pool({{.*}}"max") : !fx.tensor<f32
// CHECK:         fx.quantize(%{{.*}}, 0.1, 4,
// CHECK:         fx.pool({{.*}}"average_with_padding") : !fx.tensor<f32
func.func @stays(%a: !q) -> (!fx.tensor<f32[2, 2, 6, 6]>, !f, !q, !q) {
  %0 = fx.dequantize(%a, 0.1, 3) : !f
  %1 = fx.dequantize(%a, 0.2, 3) : !f
  %2 = fx.concat([%0, %1], dim = 0) : !fx.tensor<f32[2, 2, 6, 6]>
  %3 = fx.dequantize(%a, -0.1, 3) : !f
  %4 = fx.pool(%3, pad_before = [1, 1], pad_after = [1, 1], kernel = [3, 3], kind = "max") : !f
  %5 = fx.quantize(%0, 0.1, 4, low = 0, high = 255) : !q
  %6 = fx.pool(%0, pad_before = [1, 1], pad_after = [1, 1], kernel = [3, 3], kind = "average_with_padding") : !f
  %7 = fx.quantize(%6, 0.1, 3, low = 0, high = 255) : !q
  func.return %2, %4, %5, %7 : !fx.tensor<f32[2, 2, 6, 6]>, !f, !q, !q
}

// A weight's views are left for fx-hoist, a returned view must stay one, and a scale may be found on each call.

// CHECK-LABEL: @views_that_stay
// CHECK:         fx.reshape(%weight)
// CHECK:         fx.reshape(%returned)
// CHECK:         fx.reshape(%dynamic)
// CHECK:         fx.copy(%returned) : !fx.tensor<bf16
func.func @views_that_stay(%a: !q, %w: !q {fx.weight = "w"}, %scale: !fx.tensor<f64[]>) -> (!fx.tensor<f32[72]>, !fx.tensor<f32[72]>, !fx.tensor<bf16[1, 2, 6, 6]>) {
  %weight = fx.dequantize(%w, 0.1, 3) : !f
  %returned = fx.dequantize(%a, 0.1, 3) : !f
  %dynamic = fx.dequantize(%a, %scale, 3) : !f
  %0 = fx.reshape(%weight) : !fx.tensor<f32[72]>
  %1 = fx.reshape(%returned) : !fx.tensor<f32[72]>
  %2 = fx.reshape(%dynamic) : !fx.tensor<f32[72]>
  %3 = fx.add(%0, %2) : !fx.tensor<f32[72]>
  %4 = fx.copy(%returned) : !fx.tensor<bf16[1, 2, 6, 6]>
  func.return %1, %3, %4 : !fx.tensor<f32[72]>, !fx.tensor<f32[72]>, !fx.tensor<bf16[1, 2, 6, 6]>
}

// CHECK-LABEL: @signed_and_returned
// CHECK-NOT:     ui8
func.func @signed_and_returned(%x: !f) -> (!fx.tensor<i8[1, 2, 6, 6]>, !f) {
  %0 = fx.quantize(%x, 0.01, -3, low = -128, high = 127) : !fx.tensor<i8[1, 2, 6, 6]>
  %1 = fx.dequantize(%0, 0.01, -3) : !f
  func.return %0, %1 : !fx.tensor<i8[1, 2, 6, 6]>, !f
}

// The range of a quantization says nothing of integers that are overwritten afterwards.

// CHECK-LABEL: @overwritten_integers
// CHECK:         fx.clamp(%integers, 0, 100)
func.func @overwritten_integers(%x: !f) -> !q {
  %integers = fx.quantize(%x, 0.1, 0, low = 0, high = 100) : !q
  %large = fx.constant([200]) : !fx.tensor<ui8[]>
  %0 = fx.write(%integers, %large) : !q
  %1 = fx.dequantize(%integers, 0.1, 0) : !f
  %2 = fx.quantize(%1, 0.1, 0, low = 0, high = 100) : !q
  func.return %2 : !q
}

// These windows hold only padding, and their maximum is -inf.

// CHECK-LABEL: @empty_windows
// CHECK:         fx.pool({{.*}}"max") : !fx.tensor<f32
func.func @empty_windows(%a: !fx.tensor<ui8[1, 2, 1, 1]>) -> !fx.tensor<f32[1, 2, 1, 1]> {
  %0 = fx.dequantize(%a, 0.1, 3) : !fx.tensor<f32[1, 2, 1, 1]>
  %1 = fx.pool(%0, dilation = [2, 2], pad_before = [1, 1], pad_after = [1, 1], kernel = [2, 2], kind = "max") : !fx.tensor<f32[1, 2, 1, 1]>
  func.return %1 : !fx.tensor<f32[1, 2, 1, 1]>
}

// A constant that is overwritten no longer holds its literal. One that is only read elsewhere does.

// CHECK-LABEL: @overwritten_zero_point
// CHECK:         %real = fx.dequantize(%a, 0.1, %zero)
// CHECK:         fx.quantize(%real, 0.1, 3,
func.func @overwritten_zero_point(%a: !q, %new: !fx.tensor<i64[1]>) -> !q {
  %zero = fx.constant([3]) : !fx.tensor<i64[]>
  %view = fx.reshape(%zero) : !fx.tensor<i64[1]>
  %0 = fx.write(%view, %new) : !fx.tensor<i64[1]>
  %real = fx.dequantize(%a, 0.1, %zero) : !f
  %1 = fx.quantize(%real, 0.1, 3, low = 0, high = 255) : !q
  func.return %1 : !q
}

// CHECK-LABEL: @viewed_zero_point
// CHECK-NOT:     quantize
// CHECK:         func.return
func.func @viewed_zero_point(%a: !q, %other: !fx.tensor<i64[1]>) -> !q {
  %zero = fx.constant([3]) : !fx.tensor<i64[]>
  %view = fx.reshape(%zero) : !fx.tensor<i64[1]>
  %0 = fx.write(%other, %view) : !fx.tensor<i64[1]>
  %real = fx.dequantize(%a, 0.1, %zero) : !f
  %1 = fx.quantize(%real, 0.1, 3, low = 0, high = 255) : !q
  func.return %1 : !q
}
