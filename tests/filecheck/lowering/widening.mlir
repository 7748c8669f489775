// RUN: fxdnn-opt %s -p 'fx-fuse-tails,lower-to-onednn{generated_kernels=true}' | filecheck %s
// RUN: fxdnn-opt %s -p 'fx-fuse-tails,lower-to-onednn{target=none}' | filecheck %s --check-prefix NONE

// NONE-NOT: f32

!x = !fx.tensor<bf16[2, 8, 6]>
!w = !fx.tensor<bf16[8, 8, 3]>

// The packed weights stay narrow, and the second convolution reads the first one's result before it is rounded.
// CHECK-LABEL: @chain
// CHECK:         %[[NARROW:.*]] = onednn.reorder({{.*}}) : !fx.tensor<bf16[8, 8, 3] packed "Abc8a">
// CHECK-NEXT:    %[[WIDE:.*]] = onednn.widen(%[[NARROW]], %[[X:.*]]) : !fx.tensor<f32[8, 8, 3] packed "Abc8a">
// CHECK-NEXT:    %[[Y:.*]] = onednn.convolution(%[[X]], %[[WIDE]], {{.*}}post_ops = [relu]) : !fx.tensor<f32
// CHECK:         onednn.convolution(%[[Y]],
func.func @chain(%x: !x, %w: !w {fx.weight = "w"}) -> !x {
  %0 = fx.conv(%x, %w, pad_before = [1], pad_after = [1]) : !x
  %1 = fx.relu(%0) : !x
  %2 = fx.conv(%1, %w, pad_before = [1], pad_after = [1]) : !x
  func.return %2 : !x
}

// Weights that change have no packed copy to keep.
// CHECK-LABEL: @not_a_weight
// CHECK-NOT:     onednn.widen
// CHECK:         onednn.convolution({{.*}}) : !fx.tensor<f32
func.func @not_a_weight(%x: !x, %w: !w) -> !x {
  %0 = fx.conv(%x, %w, pad_before = [1], pad_after = [1]) : !x
  func.return %0 : !x
}

// A result that is written afterwards is widened again.
// CHECK-LABEL: @written
// CHECK:         onednn.pooling
// CHECK:         %[[NEW:.*]] = fx.write
// CHECK-NEXT:    %[[WIDE:.*]] = kernel.launch({{.*}}%[[NEW]]
// CHECK-NEXT:    onednn.pooling(%[[WIDE]],
func.func @written(%x: !x, %y: !x) -> !x {
  %0 = fx.pool(%x, kernel = [1], kind = "max") : !x
  %1 = fx.write(%0, %y) : !x
  %2 = fx.pool(%1, kernel = [1], kind = "max") : !x
  func.return %2 : !x
}

// So is a copy that took over the result's memory.
// CHECK-LABEL: @written_copy
// CHECK:         onednn.matmul
// CHECK:         fx.write(%[[COPY:\w+]],
// CHECK-NEXT:    %[[WIDE:.*]] = kernel.launch({{.*}}[%[[COPY]]])
// CHECK-NEXT:    onednn.matmul(%[[WIDE]],
!m = !fx.tensor<bf16[4, 4]>
func.func @written_copy(%x: !m) -> !m {
  %0 = fx.matmul(%x, %x) : !m
  %1 = fx.copy(%0) : !m
  %2 = fx.write(%1, %x) : !m
  %3 = fx.matmul(%1, %x) : !m
  func.return %3 : !m
}
