// RUN: %roundtrip | filecheck %s
// RUN: fxdnn-opt %s -p kernel-to-llvm --print-op-generic | fxdnn-opt | fxdnn-opt | filecheck %s --check-prefix NATIVE

!t = !fx.tensor<f32[s0, 8]>
!gappy = !fx.tensor<f32[s0, 8] strides [16, 1]>

// CHECK:      kernel.loop @norm(%x: !fx.tensor<f32[s0, 8]>) -> !fx.tensor<f32[s0, 8]>, !fx.tensor<f32[s0, 8] strides [16, 1]> {
// CHECK-NEXT:   %a = fx.relu(%x) : !fx.tensor<f32[s0, 8]>
// CHECK-NEXT:   %b = fx.layer_norm(%a, eps = 0.5) : !fx.tensor<f32[s0, 8]>
// CHECK-NEXT:   kernel.yield(%a, %b)
// NATIVE:     kernel.native @norm : (!fx.tensor<f32[s0, 8]>) -> ({{.*}}) numbers <{{.*}}["i64", s0]
// NATIVE:       llvm.fcmp "ogt" %{{.*}}, %{{.*}} : vector<8xf32>
// NATIVE:       llvm.func @entry_{{.*}}(%{{.*}}: !llvm.ptr) -> i32
kernel.loop @norm(%x: !t) -> !t, !gappy {
  %a = fx.relu(%x) : !t
  %b = fx.layer_norm(%a, eps = 0.5) : !t
  kernel.yield(%a, %b)
}

// CHECK: kernel.launch(@norm, [%x]) : !fx.tensor<f32[s0, 8]>, !fx.tensor<f32[s0, 8] strides [16, 1]>
func.func @main(%x: !t) -> !t {
  %a, %b = kernel.launch(@norm, [%x]) : !t, !gappy
  func.return %a : !t
}
