// RUN: fxdnn-opt %s --split-input-file --verify-diagnostics | filecheck %s

// CHECK: the weights must have two axes more than the source
!t = !fx.tensor<f32[1, 8, 4] strides [32, 1, 8]>
kernel.conv @k(%x: !t, %w: !fx.tensor<f32[1, 1, 8, 8]>) -> !t {
  %a = kernel.direct_conv(%x, %w) : !t
  kernel.yield(%a)
}

// -----

// CHECK: a panel holds 4, 8 or 16 outputs
!t = !fx.tensor<f32[1, 8, 4] strides [32, 1, 8]>
kernel.conv @k(%x: !t, %w: !fx.tensor<f32[1, 4, 1, 8, 2]>) -> !t {
  %a = kernel.direct_conv(%x, %w) : !t
  kernel.yield(%a)
}

// -----

// CHECK: 'weights' must have the shape [2, 1, 1, 4, 4]
!t = !fx.tensor<f32[1, 8, 4] strides [32, 1, 8]>
kernel.conv @k(%x: !t, %w: !fx.tensor<f32[2, 1, 1, 8, 4]>) -> !t {
  %a = kernel.direct_conv(%x, %w) : !t
  kernel.yield(%a)
}

// -----

// CHECK: the channels do not make 3 groups
!t = !fx.tensor<f32[1, 8, 4] strides [32, 1, 8]>
kernel.conv @k(%x: !t, %w: !fx.tensor<f32[3, 1, 1, 2, 4]>) -> !t {
  %a = kernel.direct_conv(%x, %w) : !t
  kernel.yield(%a)
}

// -----

// CHECK: the channels and the window must be known
!t = !fx.tensor<f32[1, 8, 4] strides [32, 1, 8]>
kernel.conv @k(%x: !fx.tensor<f32[1, s0, 4]>, %w: !fx.tensor<f32[1, 1, 1, 8, 8]>) -> !t {
  %a = kernel.direct_conv(%x, %w) : !t
  kernel.yield(%a)
}

// -----

// CHECK: its schedule's 'block' must be 2 sizes, the batch's first
!t = !fx.tensor<f32[1, 8, 4] strides [32, 1, 8]>
kernel.conv @k(%x: !t, %w: !fx.tensor<f32[1, 1, 1, 8, 8]>) -> !t schedule<block = [1, 4, 4]> {
  %a = kernel.direct_conv(%x, %w) : !t
  kernel.yield(%a)
}

// -----

// CHECK: the region must begin with fx.pool or fx.conv
!t = !fx.tensor<f32[1, 8, 4] strides [32, 1, 8]>
kernel.window @k(%x: !t) -> !t {
  %a = fx.relu(%x) : !t
  kernel.yield(%a)
}

// -----

// CHECK: each channel must be a group with one output
!t = !fx.tensor<f32[1, 8, 4] strides [32, 1, 8]>
kernel.window @k(%x: !t, %w: !fx.tensor<f32[8, 2, 2]>) -> !t {
  %a = fx.conv(%x, %w, groups = 4, pad_before = [1]) : !t
  kernel.yield(%a)
}

// -----

// CHECK: a weight must be laid out as
!t = !fx.tensor<f32[1, 8, 4] strides [32, 1, 8]>
kernel.window @k(%x: !t, %w: !fx.tensor<f32[8, 1, 2]>) -> !t {
  %a = fx.conv(%x, %w, groups = 8, pad_before = [1]) : !t
  kernel.yield(%a)
}

// -----

// CHECK: the window must have from 1 to 4096 taps
!t = !fx.tensor<f32[1, 1, 1]>
kernel.window @k(%x: !fx.tensor<f32[1, 1, 5000]>) -> !t {
  %a = fx.pool(%x, kernel = [5000], kind = "average") : !t
  kernel.yield(%a)
}

// -----

// CHECK: must begin with fx.matmul
!t = !fx.tensor<f32[4, 4]>
kernel.matmul @k(%a: !fx.tensor<f32[4, 4]>, %b: !fx.tensor<f32[4, 4]>) -> !t {
  %p = fx.add(%a, %b) : !t
  kernel.yield(%p)
}

// -----

// CHECK: takes f32 only
!t = !fx.tensor<bf16[4, 4]>
kernel.matmul @k(%a: !fx.tensor<bf16[4, 4]>, %b: !fx.tensor<bf16[4, 4]>) -> !t {
  %p = fx.matmul(%a, %b) : !t
  kernel.yield(%p)
}

// -----

// CHECK: its sizes are not known to be equal
!t = !fx.tensor<f32[4, 4]>
kernel.matmul @k(%a: !fx.tensor<f32[4, s0]>, %b: !fx.tensor<f32[s1, 4]>) -> !t {
  %p = fx.matmul(%a, %b) : !t
  kernel.yield(%p)
}

// -----

// CHECK: fx.add must take the previous result, and otherwise only arguments
!t = !fx.tensor<f32[4, 4]>
kernel.matmul @k(%a: !fx.tensor<f32[4, 4]>, %b: !fx.tensor<f32[4, 4]>) -> !t {
  %p = fx.matmul(%a, %b) : !t
  %q = fx.add(%a, %b) : !t
  kernel.yield(%q)
}

// -----

// CHECK: an operand does not broadcast
!t = !fx.tensor<f32[4, 4]>
kernel.matmul @k(%a: !fx.tensor<f32[4, 4]>, %b: !fx.tensor<f32[4, 4]>, %c: !fx.tensor<f32[s0]>) -> !t {
  %p = fx.matmul(%a, %b) : !t
  %q = fx.add(%p, %c) : !t
  kernel.yield(%q)
}
