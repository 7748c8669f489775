// RUN: fxdnn-opt %s --pretty | filecheck %s --match-full-lines
// RUN: fxdnn-opt %s --pretty | fxdnn-opt | filecheck %s --check-prefix PLAIN
// RUN: fxdnn-opt %s | filecheck %s --check-prefix PLAIN

// Only a repeated type has an alias, and only a long signature is wrapped.
// CHECK:      !f32_s0x8 = !fx.tensor<f32[s0, 8]>
// CHECK-NEXT: !f32_8x8 = !fx.tensor<f32[8, 8]>
// CHECK-NEXT: builtin.module {
// CHECK-NEXT:   func.func @main(
// CHECK-NEXT:       %x: !f32_s0x8,
// CHECK-NEXT:       %first: !f32_8x8 {fx.weight = "encoder.first.weight"},
// CHECK-NEXT:       %second: !f32_8x8 {fx.weight = "encoder.second.weight"},
// CHECK-NEXT:       %bias: !fx.tensor<f32[8]>) -> !f32_s0x8 {
// CHECK-NEXT:     %y = fx.linear(%x, %first, %bias) : !f32_s0x8
// CHECK:        func.func @short(%a: !f32_8x8, %b: !f32_8x8) {

// PLAIN-NOT: !f32
// PLAIN:     func.func @main(%x: !fx.tensor<f32[s0, 8]>, %first: !fx.tensor<f32[8, 8]> {fx.weight = "encoder.first.weight"}, %second:
!x = !fx.tensor<f32[s0, 8]>
!w = !fx.tensor<f32[8, 8]>
func.func @main(%x: !x, %first: !w {fx.weight = "encoder.first.weight"}, %second: !w {fx.weight = "encoder.second.weight"}, %bias: !fx.tensor<f32[8]>) -> !x {
  %y = fx.linear(%x, %first, %bias) : !x
  func.return %y : !x
}
func.func @short(%a: !w, %b: !w) {
  func.return
}
