// RUN: fxdnn-opt %s --split-input-file --verify-diagnostics | filecheck %s

// CHECK: the region must begin with kernel.winograd_conv
!t = !fx.tensor<f32[1, 2, 4, 4] strides [32, 1, 8, 2]>
kernel.winograd @k(%x: !t, %w: !fx.tensor<f32[4, 4, 1, 2, 32]>) -> !t {
  %a = fx.relu(%x) : !t
  kernel.yield(%a)
}

// -----

// CHECK: the weights must be for tiles of 2 or 4
!t = !fx.tensor<f32[1, 2, 4, 4] strides [32, 1, 8, 2]>
kernel.winograd @k(%x: !t, %w: !fx.tensor<f32[5, 4, 1, 2, 32]>) -> !t {
  %a = kernel.winograd_conv(%x, %w, pad_before = [1, 1], pad_after = [1, 1]) : !t
  kernel.yield(%a)
}

// -----

// CHECK: 'weights' must have the shape [4, 4, 1, 2, 32]
!t = !fx.tensor<f32[1, 2, 4, 4] strides [32, 1, 8, 2]>
kernel.winograd @k(%x: !t, %w: !fx.tensor<f32[4, 4, 1, 2, 16]>) -> !t {
  %a = kernel.winograd_conv(%x, %w, pad_before = [1, 1], pad_after = [1, 1]) : !t
  kernel.yield(%a)
}

// -----

// CHECK: takes no stride or dilation
!t = !fx.tensor<f32[1, 2, 4, 4] strides [32, 1, 8, 2]>
kernel.winograd @k(%x: !t, %w: !fx.tensor<f32[4, 4, 1, 2, 32]>) -> !t {
  %a = kernel.winograd_conv(%x, %w, dilation = [2, 2], pad_before = [2, 2], pad_after = [2, 2]) : !t
  kernel.yield(%a)
}

// -----

// CHECK: the channels of f32[1, 2, 4, 4] must be adjacent
!t = !fx.tensor<f32[1, 2, 4, 4]>
kernel.winograd @k(%x: !t, %w: !fx.tensor<f32[4, 4, 1, 2, 32]>) -> !t {
  %a = kernel.winograd_conv(%x, %w, pad_before = [1, 1], pad_after = [1, 1]) : !t
  kernel.yield(%a)
}

// -----

// CHECK: fx.exp cannot be in a tail
!t = !fx.tensor<f32[1, 2, 4, 4] strides [32, 1, 8, 2]>
kernel.winograd @k(%x: !t, %w: !fx.tensor<f32[4, 4, 1, 2, 32]>) -> !t {
  %a = kernel.winograd_conv(%x, %w, pad_before = [1, 1], pad_after = [1, 1]) : !t
  %b = fx.exp(%a) : !t
  kernel.yield(%b)
}

// -----

// CHECK: fx.relu must take the result before it once, and otherwise arguments
!t = !fx.tensor<f32[1, 2, 4, 4] strides [32, 1, 8, 2]>
kernel.winograd @k(%x: !t, %w: !fx.tensor<f32[4, 4, 1, 2, 32]>) -> !t {
  %a = kernel.winograd_conv(%x, %w, pad_before = [1, 1], pad_after = [1, 1]) : !t
  %b = fx.relu(%x) : !t
  kernel.yield(%b)
}

// -----

// CHECK: must yield the last result alone
!t = !fx.tensor<f32[1, 2, 4, 4] strides [32, 1, 8, 2]>
kernel.winograd @k(%x: !t, %w: !fx.tensor<f32[4, 4, 1, 2, 32]>) -> !t {
  %a = kernel.winograd_conv(%x, %w, pad_before = [1, 1], pad_after = [1, 1]) : !t
  %b = fx.relu(%a) : !t
  kernel.yield(%a)
}

// -----

// CHECK: holds one convolution
!t = !fx.tensor<f32[1, 2, 4, 4] strides [32, 1, 8, 2]>
kernel.winograd @k(%x: !t, %w: !fx.tensor<f32[4, 4, 1, 2, 32]>) -> !t {
  %a = kernel.winograd_conv(%x, %w, pad_before = [1, 1], pad_after = [1, 1]) : !t
  %b = kernel.winograd_conv(%a, %w, pad_before = [1, 1], pad_after = [1, 1]) : !t
  kernel.yield(%b)
}

// -----

// CHECK: holds a depthwise convolution of at most 7x7 and at most a 1x1 one on either side
!t = !fx.tensor<f32[1, 2, 4, 4] strides [32, 1, 8, 2]>
kernel.depthwise @k(%x: !t, %p: !fx.tensor<f32[2, 2, 1, 1] strides [1, 2, 2, 2]>) -> !t {
  %a = fx.conv(%x, %p) : !t
  kernel.yield(%a)
}

// -----

// CHECK: all of known widths and without dilation
!t = !fx.tensor<f32[1, 2, 4, 4] strides [32, 1, 8, 2]>
kernel.depthwise @k(%x: !t, %w: !fx.tensor<f32[2, 1, 3, 3] strides [1, 2, 6, 2]>, %p: !fx.tensor<f32[2, 2, 1, 1] strides [1, 2, 2, 2]>) -> !t {
  %a = fx.conv(%x, %w, groups = 2, dilation = [2, 2], pad_before = [2, 2], pad_after = [2, 2]) : !t
  %b = fx.conv(%a, %p) : !t
  kernel.yield(%b)
}

// -----

// CHECK: a weight must be laid out as f32[2, 2, 1, 1] strides [1, 2, 1, 1]
!t = !fx.tensor<f32[1, 2, 4, 4] strides [32, 1, 8, 2]>
kernel.depthwise @k(%x: !t, %w: !fx.tensor<f32[2, 1, 3, 3] strides [1, 2, 6, 2]>, %p: !fx.tensor<f32[2, 2, 1, 1]>) -> !t {
  %a = fx.conv(%x, %w, groups = 2, pad_before = [1, 1], pad_after = [1, 1]) : !t
  %b = fx.conv(%a, %p) : !t
  kernel.yield(%b)
}

// -----

// CHECK: fx.conv must take the result before it once
!t = !fx.tensor<f32[1, 2, 4, 4] strides [32, 1, 8, 2]>
kernel.depthwise @k(%x: !t, %w: !fx.tensor<f32[2, 1, 3, 3] strides [1, 2, 6, 2]>, %p: !fx.tensor<f32[2, 2, 1, 1] strides [1, 2, 2, 2]>) -> !t {
  %a = fx.conv(%x, %w, groups = 2, pad_before = [1, 1], pad_after = [1, 1]) : !t
  %b = fx.conv(%x, %p) : !t
  kernel.yield(%b)
}
