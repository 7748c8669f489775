// RUN: fxdnn-opt %s -p fx-hoist,fx-fuse-tails,lower-to-onednn{target=none\ generated_kernels=true},kernel-schedule -o %t
// RUN: filecheck %s --input-file %t
// RUN: fxdnn-opt %t -p kernel-to-loops | filecheck %s --check-prefix LOOPS

// The packing is hoisted, and the bias and the ReLU are the kernel's tail.
// CHECK-LABEL: func.func private @prepare(
// CHECK:         block_sparse.pack(
// CHECK-LABEL: func.func @main(
// CHECK:         func.call @prepare(
// CHECK:         %[[Y:[^ ]+]] = kernel.launch(
// CHECK-NEXT:    func.return %[[Y]]
// CHECK:       kernel.custom
// CHECK-NEXT:      schedule<rows = 6, panels = 16, unroll = 4,
// CHECK-NEXT:    block_sparse.matmul(
// CHECK-NEXT:    fx.add(
// CHECK-NEXT:    fx.relu(
// CHECK-NEXT:    kernel.yield(

// LOOPS:       vec.kernel
// LOOPS:         vec.parallel(
// LOOPS:           vec.matmul({{.*}}) : vector<6x2x8xf32>
// LOOPS:           vec.pointwise("relu"
// LOOPS:           vec.store(

!x = !fx.tensor<f32[s0, 64]>
!y = !fx.tensor<f32[s0, 32]>
func.func @main(%w: !fx.tensor<f32[32, 64]> {fx.weight = "w"}, %b: !fx.tensor<f32[32]> {fx.weight = "b"}, %x: !x) -> !y {
  %blocks, %starts, %counts = block_sparse.pack(%w) : !fx.tensor<f32[2, 4, 16, 16]>, !fx.tensor<i32[2, 4]>, !fx.tensor<i32[2]>
  %product = block_sparse.matmul(%x, %blocks, %starts, %counts) : !y
  %sum = fx.add(%product, %b) : !y
  %y = fx.relu(%sum) : !y
  func.return %y : !y
}
