// RUN: fxdnn-opt %s -O2 --isa neon_dot | filecheck %s --check-prefix SIGNED
// RUN: fxdnn-opt %s -O2 --isa neon_dot -t asm | %blocks_with 'sdot|smmla' > %t.dot
// RUN: filecheck %s --check-prefix DOT < %t.dot
// RUN: not grep -E '[qd][0-9]+, .*Folded (Spill|Reload)' %t.dot
// RUN: fxdnn-opt %s -O2 --isa neon_i8mm -t asm | %blocks_with 'sdot|smmla' > %t.i8mm
// RUN: filecheck %s --check-prefix I8MM < %t.i8mm
// RUN: not grep -E '[qd][0-9]+, .*Folded (Spill|Reload)' %t.i8mm

// The weights need no offset of 128.
// SIGNED-NOT: -128
// SIGNED:     kernel.linear {{.*}}!fx.tensor<i8[4, 64, 16, 4]>
// SIGNED-NOT: -128

// DOT-LABEL:     # kernel @quantized_linear_{{.*}}, for neoverse-n1
// DOT:           Inner Loop Header
// DOT-COUNT-20:  sdot v{{[0-9]+}}.4s, v{{[0-9]+}}.16b, v{{[0-9]+}}.4b[1]
// DOT-LABEL:     # kernel @quantized_linear_
// DOT-COUNT-32:  sdot v{{[0-9]+}}.4s, v{{[0-9]+}}.16b, v{{[0-9]+}}.4b[3]
// A row of floats is four digits for each number.
// DOT-LABEL:     # kernel @linear_
// DOT-COUNT-8:   sdot v{{[0-9]+}}.4s, v{{[0-9]+}}.16b, v{{[0-9]+}}.4b[3]

// I8MM-LABEL:    # kernel @quantized_linear_{{.*}}, for neoverse-v1
// I8MM:          Inner Loop Header
// I8MM-COUNT-24: smmla v{{[0-9]+}}.4s, v{{[0-9]+}}.16b, v{{[0-9]+}}.16b
// I8MM-NOT:      sdot
// I8MM-LABEL:    # kernel @quantized_linear_
// I8MM-COUNT-64: smmla v{{[0-9]+}}.4s, v{{[0-9]+}}.16b, v{{[0-9]+}}.16b
// I8MM-NOT:      sdot
// I8MM-LABEL:    # kernel @linear_
// I8MM-NOT:      smmla
// I8MM:          sdot

!y = !fx.tensor<f32[60, 64]>
!row = !fx.tensor<f32[1, 64]>
!groups = !fx.tensor<f32[64, 8]>
func.func @main(
  %x: !fx.tensor<i8[60, 256]>, %rows: !fx.tensor<f32[60, 1]>, %parts: !fx.tensor<f32[60, 8]>, %f: !fx.tensor<f32[1, 256]>,
  %w: !fx.tensor<i8[64, 256]> {fx.weight = "w"}, %s: !fx.tensor<f32[64, 1]> {fx.weight = "s"},
  %w4: !fx.tensor<ui8[64, 128]> {fx.weight = "w4"}, %s4: !groups {fx.weight = "s4"}, %o4: !groups {fx.weight = "o4"},
  %bias: !fx.tensor<f32[64]> {fx.weight = "bias"}
) -> (!y, !y, !row) {
  %0 = fx.quantized_linear(%x, %w, %bias, %s, x_scales = %rows, pairs = true) : !y
  %1 = fx.quantized_linear(%x, %w4, %bias, %s4, %o4, x_scales = %parts) : !y
  %2 = fx.weight_only_linear(%f, %w4, %bias, %s4, %o4) : !row
  func.return %0, %1, %2 : !y, !y, !row
}
