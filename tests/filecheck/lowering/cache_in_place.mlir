// RUN: fxdnn-opt %s -p 'fx-split-attention{keep_tiled=true},fx-fuse-loops,lower-to-onednn{generated_kernels=true tiled_attention=true},bufferize' | filecheck %s

!cache = !fx.tensor<f16[1, 2, s0, 8]>
!filled = !fx.tensor<f16[1, 2, s1, 8] strides ["16*s0", "8*s0", 8, 1]>
!slot = !fx.tensor<f16[1, 2, 1, 8] strides [16, "8*s0", 8, 1]>
!wide = !fx.tensor<f32[1, 2, s1, 8]>
!row = !fx.tensor<f32[1, 2, 1, 8]>

// A kernel writes the new key into the argument, and attention reads the filled part where it lies, in f16.
// CHECK-LABEL: func.func @step
// CHECK:         %[[SLOT:.*]] = buffer.view(%cache, offset = expr("8*s1 - 8"))
// CHECK:         %[[KEY:.*]] = kernel.launch(@copy_
// CHECK-NEXT:    buffer.materialize(%[[KEY]], %[[SLOT]])
// CHECK-NOT:     {{fx.write|kernel.launch}}
// CHECK:         %[[FILLED:.*]] = buffer.view(%cache)
// CHECK-NEXT:    buffer.alloc
// CHECK-NEXT:    kernel.launch(@attention_{{.*}}, [%q, %[[FILLED]], %[[FILLED]]])
func.func @step(%q: !row, %cache: !cache, %length: !fx.tensor<bool[s1]>) -> !row {
  %key = fx.tanh(%q) : !row
  %slot = fx.slice(%cache, dim = 2, start = expr("s1 - 1")) : !slot
  %0 = fx.write(%slot, %key) : !slot
  %filled = fx.slice(%cache, dim = 2) : !filled
  %wide = fx.copy(%filled) : !wide
  %y = fx.attention(%q, %wide, %wide, scale = 0.5) : !row
  func.return %y : !row
}

// Another argument may overlap the destination, and a cast that is older than a write must keep its elements.
// CHECK-LABEL: func.func @apart
// CHECK:         kernel.launch(@copy_
// CHECK:         fx.write(%{{.*}}, %q)
// CHECK:         kernel.launch(@attention_
func.func @apart(%q: !row, %cache: !cache, %length: !fx.tensor<bool[s1]>) -> !row {
  %filled = fx.slice(%cache, dim = 2) : !filled
  %wide = fx.copy(%filled) : !wide
  %slot = fx.slice(%cache, dim = 2, start = expr("s1 - 1")) : !slot
  %0 = fx.write(%slot, %q) : !slot
  %y = fx.attention(%q, %wide, %wide, scale = 0.5) : !row
  func.return %y : !row
}
