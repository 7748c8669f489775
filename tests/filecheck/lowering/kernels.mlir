// RUN: fxdnn-opt %s -p 'fx-fuse-loops,lower-to-onednn{target=none generated_kernels=true}' | filecheck %s
// RUN: fxdnn-opt %s -p 'fx-fuse-loops,lower-to-onednn{target=none generated_kernels=true},kernel-to-llvm' | filecheck %s --check-prefix NATIVE
// RUN: fxdnn-opt %s -p 'fx-fuse-loops,lower-to-onednn{target=none}' | filecheck %s --check-prefix OFF

// NATIVE-NOT: kernel.loop
// NATIVE: kernel.native
// NATIVE-NOT: kernel.loop
// OFF-NOT: kernel.

!t = !fx.tensor<f32[4, 8]>
!transposed = !fx.tensor<f32[8, 4] strides [1, 8]>

// CHECK-LABEL: @duplicates
// CHECK-NEXT:    %a = kernel.launch(@[[SHARED:mul_[0-9a-f]+]], [%x])
// CHECK:         %c = kernel.launch(@[[SHARED]], [%b])
// CHECK-NOT:     @[[SHARED]]
// CHECK:         func.return
func.func @duplicates(%x: !t) -> !t {
  %a = fx.mul(%x, 2.0) : !t
  %b = fx.call "aten.cumsum.default"(%a, 1) : !t
  %c = fx.mul(%b, 2.0) : !t
  %d = fx.call "aten.cumsum.default"(%c, 1) : !t
  %e = fx.mul(%d, 3.0) : !t
  func.return %e : !t
}

// A result that nobody sees follows the layout of the operand.
// CHECK-LABEL: @layouts
// CHECK:         %a = kernel.launch(@[[RELU:relu_[0-9a-f]+]], [%x]) : !fx.tensor<f32[8, 4] strides [1, 8]>
func.func @layouts(%x: !transposed) -> !fx.tensor<f32[4, 8]> {
  %a = fx.relu(%x) : !fx.tensor<f32[8, 4]>
  %b = fx.permute(%a, [1, 0]) : !fx.tensor<f32[4, 8] strides [1, 4]>
  %c = fx.exp(%b) : !t
  func.return %c : !t
}

// CHECK-LABEL: @copy
// CHECK-NEXT:    kernel.launch(@copy_{{.*}}, [%x]) : !fx.tensor<i64[8, 4]>
func.func @copy(%x: !fx.tensor<i64[8, 4] strides [1, 8]>) -> !fx.tensor<i64[8, 4]> {
  %y = fx.copy(%x) : !fx.tensor<i64[8, 4]>
  func.return %y : !fx.tensor<i64[8, 4]>
}

// CHECK:      kernel.loop @[[SHARED]](%{{.*}}: !fx.tensor<f32[4, 8]>) -> !fx.tensor<f32[4, 8]> {
// CHECK-NEXT:   fx.mul(%{{.*}}, 2.0)
// CHECK-NEXT:   kernel.yield
// CHECK-NOT:  kernel.loop @[[SHARED]]
// CHECK:      kernel.loop @[[RELU]](%{{.*}}: !fx.tensor<f32[8, 4] strides [1, 8]>) -> !fx.tensor<f32[8, 4] strides [1, 8]> {
