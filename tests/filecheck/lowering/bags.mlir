// RUN: fxdnn-opt %s -p 'fx-fuse-bags,lower-to-onednn{generated_kernels=true}' | fxdnn-opt --print-op-generic | fxdnn-opt | filecheck %s
// RUN: fxdnn-opt %s -p 'fx-fuse-bags,lower-to-onednn{generated_kernels=true},kernel-to-loops' | filecheck %s --check-prefix LOOPS
// RUN: fxdnn-opt %s -p lower-to-onednn | filecheck %s --check-prefix OFF

// OFF-NOT: kernel.bags

!ids = !fx.tensor<i64[3, 2]>
!y = !fx.tensor<f32[3, 16]>

// Each table is read where it lies, and its result is a part of the concat.
// CHECK-LABEL: @into_a_concat
// CHECK-NEXT:    kernel.launch(@[[BAGS:embedding_bag_.*]], [%u, %ids, %v]) : !fx.tensor<f32[3, 16] strides [32, 1]>, !fx.tensor<f32[3, 16] strides [32, 1]>
func.func @into_a_concat(%u: !fx.tensor<f32[5, 16]> {fx.weight = "u"}, %v: !fx.tensor<f32[9, 16]> {fx.weight = "v"}, %ids: !ids) -> !fx.tensor<f32[3, 32]> {
  %0 = fx.embedding_bag(%u, %ids, mode = "sum") : !y
  %1 = fx.embedding_bag(%v, %ids, mode = "sum") : !y
  %2 = fx.concat([%0, %1], dim = 1) : !fx.tensor<f32[3, 32]>
  func.return %2 : !fx.tensor<f32[3, 32]>
}

// CHECK-LABEL: @no_indices
// CHECK-NEXT:    fx.call
// CHECK-NEXT:    fx.embedding_bag(
func.func @no_indices(%w: !fx.tensor<f32[5, 16]>, %ids: !fx.tensor<i64[0]>) -> !y {
  %0 = fx.call "aten.zeros.default"([3], dtype = i64) : !fx.tensor<i64[3]>
  %1 = fx.embedding_bag(%w, %ids, %0, mode = "mean") : !y
  func.return %1 : !y
}

// CHECK:       kernel.bags @[[BAGS]](
// CHECK-COUNT-2: fx.embedding_bag(
// CHECK-NEXT:    kernel.yield(

// The indices are checked first, and both tables share one loop.
// LOOPS:      vec.kernel @embedding_bag_
// LOOPS:        below(
// LOOPS:        vec.parallel(3,
// LOOPS:          scf.for %table{{.*}} to %c2
// LOOPS:            vec.load({{.*}}) : vector<16xf32>
// LOOPS-NOT:        vec.load({{.*}}) : vector<16xf32>
// LOOPS:        vec.return(
