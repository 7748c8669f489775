// RUN: fxdnn-opt %s -O2 --isa avx512 -t asm | filecheck %s --check-prefix WIDE
// RUN: fxdnn-opt %s -p O2,kernel-to-loops --isa neon_bf16 --option precision=bf16 | filecheck %s --check-prefix BF16
// RUN: fxdnn-opt %s -p O2,kernel-to-loops --isa neon_i8mm --option precision=bf16 | filecheck %s --check-prefix F32
// RUN: fxdnn-opt %s -p 'O2,kernel-to-loops{isa=avx2}' --isa neon | filecheck %s --check-prefix OWN
// RUN: not fxdnn-opt %s --isa neon -t asm 2>&1 | filecheck %s --check-prefix NONE
// RUN: not fxdnn-opt %s -p 'O2{generated_kernels=false}' --isa avx2 -t asm 2>&1 | filecheck %s --check-prefix ONEDNN
// RUN: not fxdnn-opt %s --isa sve 2>&1 | filecheck %s --check-prefix UNKNOWN

// WIDE:    # kernel @linear_{{.*}}, for skylake-avx512
// WIDE:    vfmadd{{.*}}zmm
// BF16:    vec.matmul({{.*}}left_dtype = "bf16") : vector<6x4x4xf32>
// F32-NOT: bf16
// F32:     vec.matmul({{.*}}) : vector<5x4x4xf32>
// OWN:     vec.matmul({{.*}}) : vector<{{.*}}x8xf32>
// NONE:    no kernel is launched, so there is no assembly; -p O2 makes
// ONEDNN:  no kernel is launched, so there is no assembly; oneDNN's primitives do the work
// UNKNOWN: --isa{{.*}}sve{{.*}}neon_bf16

!y = !fx.tensor<f32[30, 128]>
func.func @main(%x: !fx.tensor<f32[30, 256]>, %w: !fx.tensor<f32[128, 256]> {fx.weight = "w"}) -> !y {
  %0 = fx.linear(%x, %w) : !y
  func.return %0 : !y
}
