// RUN: fxdnn-opt %s -p 'fx-fuse-tails,lower-to-onednn{generated_kernels=true tiled_products=true}' > %t
// RUN: filecheck %s < %t
// RUN: fxdnn-opt %t -p 'kernel-to-loops{isa=avx512_vnni}' | fxdnn-opt | filecheck %s --check-prefix LOOPS
// RUN: fxdnn-opt %t -p 'kernel-to-llvm{isa=avx512_vnni}' | filecheck %s --check-prefix VNNI -DBITS=512
// RUN: fxdnn-opt %t -p 'kernel-to-llvm{isa=avx2_vnni}' | filecheck %s --check-prefix VNNI -DBITS=256
// RUN: fxdnn-opt %t -p 'kernel-to-llvm{isa=avx2}' | filecheck %s --check-prefix AVX2

// CHECK:      fx.add(%{{.*}}, -128) : !fx.tensor<i8[4, 16, 16, 4]>
// CHECK-NEXT: fx.copy(%{{.*}}) : !fx.tensor<ui8[4, 16, 16, 4]>
// CHECK:      kernel.linear @quantized_linear_add_gelu_
// CHECK-NEXT:   %[[W:.*]] = kernel.unpack(%{{.*}}, %{{.*}}) : !fx.tensor<f32[64, 64]>
// CHECK-NEXT:   fx.quantized_linear(%{{.*}}, %[[W]], x_scales = %{{.*}}, pairs = true)
// CHECK-NEXT:   fx.add(
// CHECK-NEXT:   fx.gelu(

// LOOPS: vec.matmul({{.*}}, dtype = "ui8", {{.*}}left_dtype = "i8_pairs") : vector<6x4x16xi32>

// VNNI-NOT: pmadd
// VNNI:     llvm.x86.avx512.vpdpbusd.[[BITS]]
// VNNI-NOT: pmadd

// AVX2-NOT: vpdpbusd
// AVX2:     llvm.x86.avx2.pmadd.ub.sw
// AVX2-NOT: vpdpbusd

!y = !fx.tensor<f32[6, 64]>
func.func @main(
  %x: !fx.tensor<i8[6, 64]>, %rows: !fx.tensor<f32[6, 1]>, %w: !fx.tensor<i8[64, 64]> {fx.weight = "w"},
  %s: !fx.tensor<f32[64, 1]> {fx.weight = "s"}, %bias: !fx.tensor<f32[64]> {fx.weight = "bias"}
) -> !y {
  %0 = fx.quantized_linear(%x, %w, %bias, %s, x_scales = %rows, pairs = true) : !y
  %1 = fx.gelu(%0) : !y
  func.return %1 : !y
}
