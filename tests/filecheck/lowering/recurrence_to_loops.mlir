// RUN: fxdnn-opt %s -p kernel-to-loops | fxdnn-opt | filecheck %s
// RUN: fxdnn-opt %s -p kernel-to-llvm | filecheck %s --check-prefix LLVM

!x = !fx.tensor<f32[5, 3, 32]>
!h = !fx.tensor<f32[3, 32]>
!panels = !fx.tensor<f32[2, 32, 16]>

// All steps are in one parallel region.
// CHECK:      vec.parallel(2, threaded = true)
// CHECK:        scf.for %step = %c0{{.*}} to %c5
// CHECK:          vec.barrier()
// CHECK:          vec.matmul({{.*}}) : vector<3x2x8xf32>
// CHECK:          vec.pointwise("relu",
// CHECK-NOT:  vec.parallel
// LLVM: llvm.call @GOMP_barrier()
kernel.recurrence @steps(%panels: !panels, %x: !x, %h: !h) -> !x, !h schedule<tile = [3, 2], parallel_from = 0> {
  %0 = kernel.unpack(%panels) : !fx.tensor<f32[32, 32]>
  %1 = fx.reshape(%0) : !fx.tensor<f32[1, 32, 32]>
  %w = fx.slice(%1, dim = 1) : !fx.tensor<f32[1, 32, 32]>
  %y, %last = fx.recurrence(%x, [%h], %w, cell = "rnn_relu") : !x, !h
  kernel.yield(%y, %last)
}
func.func @main(%panels: !panels, %x: !x, %h: !h) -> (!x, !h) {
  %y, %last = kernel.launch(@steps, [%panels, %x, %h]) : !x, !h
  func.return %y, %last : !x, !h
}
