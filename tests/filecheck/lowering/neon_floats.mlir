// RUN: fxdnn-opt %s -O2 --isa neon -t asm | %blocks_with 'fmla.*s\[3\]' > %t.neon
// RUN: filecheck %s --check-prefix NEON < %t.neon
// RUN: not grep -E '(16|8)-byte Folded (Spill|Reload)' %t.neon
// RUN: fxdnn-opt %s -O2 --isa neon_bf16 -t asm | %blocks_with 'fmla.*s\[3\]|bfmmla' > %t.bf16
// RUN: filecheck %s --check-prefix BF16 < %t.bf16
// RUN: not grep -E '(16|8)-byte Folded (Spill|Reload)' %t.bf16

// A turn is four steps on 5 by 4 registers of sums. Each row is loaded once, and its lanes are the factors.
// NEON-LABEL:    # kernel @linear_{{.*}}, for cortex-a72
// NEON:          Inner Loop Header
// NEON-COUNT-20: fmla v{{[0-9]+}}.4s, v{{[0-9]+}}.4s, v{{[0-9]+}}.s[3]
// NEON-LABEL:    # kernel @attention_
// NEON-COUNT-40: fmla v{{[0-9]+}}.4s, v{{[0-9]+}}.4s, v{{[0-9]+}}.s[3]
// Without bfmmla, bf16 is widened.
// NEON-LABEL:    # kernel @linear_
// NEON-COUNT-20: fmla v{{[0-9]+}}.4s, v{{[0-9]+}}.4s, v{{[0-9]+}}.s[3]

// BF16-LABEL:    # kernel @linear_{{.*}}, for neoverse-v2
// BF16-NOT:      bfmmla
// BF16-LABEL:    # kernel @attention_
// BF16-LABEL:    # kernel @linear_
// BF16:          Inner Loop Header
// BF16-COUNT-24: bfmmla v{{[0-9]+}}.4s, v{{[0-9]+}}.8h, v{{[0-9]+}}.8h
// BF16-NOT:      {{\s}}fmla

!y = !fx.tensor<f32[60, 64]>
!q = !fx.tensor<f32[1, 2, 80, 64]>
!h = !fx.tensor<bf16[60, 64]>
func.func @main(
  %x: !fx.tensor<f32[60, 256]>, %w: !fx.tensor<f32[64, 256]> {fx.weight = "w"}, %q: !q,
  %b: !fx.tensor<bf16[60, 256]>, %v: !fx.tensor<bf16[64, 256]> {fx.weight = "v"}
) -> (!y, !q, !h) {
  %0 = fx.linear(%x, %w) : !y
  %1 = fx.attention(%q, %q, %q, scale = 0.125) : !q
  %2 = fx.linear(%b, %v) : !h
  func.return %0, %1, %2 : !y, !q, !h
}
