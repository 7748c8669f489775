// RUN: fxdnn-opt %s -p 'lower-to-onednn{generated_kernels=true}' | filecheck %s

!old = !fx.tensor<f32[2, s0, 8]>
!new = !fx.tensor<f32[2, 1, 8]>
!both = !fx.tensor<f32[2, "s0 + 1", 8]>

// Kernels copy the parts into their slices, so that no primitive depends on the length.
// CHECK-LABEL: @growing
// CHECK-NEXT:    %[[OLD:.*]] = kernel.launch(@copy_{{.*}}, [%old]) : !fx.tensor<f32[2, s0, 8] strides ["8*s0 + 8", 8, 1]>
// CHECK-NEXT:    %[[NEW:.*]] = kernel.launch(@copy_{{.*}}, [%new]) : !fx.tensor<f32[2, 1, 8] strides ["8*s0 + 8", 8, 1]>
// CHECK-NEXT:    onednn.concat([%[[OLD]], %[[NEW]]], dim = 1)
func.func @growing(%old: !old, %new: !new) -> !both {
  %both = fx.concat([%old, %new], dim = 1) : !both
  func.return %both : !both
}

// CHECK-LABEL: @fixed_or_written
// CHECK-NEXT:    onednn.concat([%new, %new], dim = 1)
// CHECK-NEXT:    onednn.concat([%old, %new], dim = 1)
func.func @fixed_or_written(%old: !old, %new: !new) -> (!fx.tensor<f32[2, 2, 8]>, !both) {
  %two = fx.concat([%new, %new], dim = 1) : !fx.tensor<f32[2, 2, 8]>
  %both = fx.concat([%old, %new], dim = 1) : !both
  %changed = fx.write(%both, %new) : !both
  func.return %two, %changed : !fx.tensor<f32[2, 2, 8]>, !both
}
