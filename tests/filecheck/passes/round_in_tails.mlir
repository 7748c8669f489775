// RUN: fxdnn-opt %s -p fx-round-in-tails,fx-hoist,fx-fuse-tails | filecheck %s
// RUN: fxdnn-opt %s -p 'fx-round-in-tails{strict_nan=true}' | filecheck %s --check-prefix STRICT

!f = !fx.tensor<f32[4, 4]>
!q = !fx.tensor<ui8[4, 4]>

// CHECK-LABEL: @after_product
// CHECK:         fx.linear(
// CHECK-NEXT:    fx.relu(
// CHECK-NEXT:    fx.mul(
// CHECK-NEXT:    fx.round(
// CHECK-NEXT:    fx.add(
// CHECK-NEXT:    fx.clamp(%{{.*}}, 0.0, 127.0)
// CHECK-NEXT:    fx.sub(
// CHECK-NEXT:    fx.mul(
// CHECK-NEXT:    fx.yield(
// STRICT:        fx.saturate(%{{.*}}, 0.0, 127.0)
func.func @after_product(%x: !f, %w: !f) -> !f {
  %0 = fx.linear(%x, %w) : !f
  %1 = fx.relu(%0) : !f
  %2 = fx.quantize(%1, 0.01, 7, low = 0, high = 127) : !q
  %3 = fx.dequantize(%2, 0.01, 7) : !f
  func.return %3 : !f
}

// No product; integers that are needed too; another scale on the way back.

// CHECK-LABEL: @stays
// CHECK-NOT:     fx.round
func.func @stays(%x: !f, %w: !f) -> (!f, !q, !f, !f) {
  %0 = fx.quantize(%x, 0.01, 7, low = 0, high = 255) : !q
  %1 = fx.dequantize(%0, 0.01, 7) : !f
  %2 = fx.linear(%x, %w) : !f
  %3 = fx.quantize(%2, 0.01, 7, low = 0, high = 255) : !q
  %4 = fx.dequantize(%3, 0.01, 7) : !f
  %5 = fx.linear(%w, %x) : !f
  %6 = fx.quantize(%5, 0.01, 7, low = 0, high = 255) : !q
  %7 = fx.dequantize(%6, 0.02, 7) : !f
  func.return %1, %3, %4, %7 : !f, !q, !f, !f
}
