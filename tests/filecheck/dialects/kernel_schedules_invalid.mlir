// RUN: fxdnn-opt %s --split-input-file --verify-diagnostics | filecheck %s

// CHECK: kernel.linear @k: its schedule's 'tile' must be [rows, vectors], with at most 8 vectors, that fit in 32 registers
kernel.linear @k(%x: !fx.tensor<f32[4, 64]>, %p: !fx.tensor<f32[4, 64, 16]>) -> !fx.tensor<f32[4, 64]> schedule<tile = [8, 4]> {
  %w = kernel.unpack(%p) : !fx.tensor<f32[64, 64]>
  %y = fx.linear(%x, %w) : !fx.tensor<f32[4, 64]>
  kernel.yield(%y)
}

// -----

// CHECK: its schedule's 'tile' must be [rows, vectors]
kernel.linear @k(%x: !fx.tensor<f32[4, 64]>, %p: !fx.tensor<f32[4, 64, 16]>) -> !fx.tensor<f32[4, 64]> schedule<tile = 6> {
  %w = kernel.unpack(%p) : !fx.tensor<f32[64, 64]>
  %y = fx.linear(%x, %w) : !fx.tensor<f32[4, 64]>
  kernel.yield(%y)
}

// -----

// CHECK: its schedule has no field 'kblock'{{.*}}k_block
kernel.linear @k(%x: !fx.tensor<f32[4, 64]>, %p: !fx.tensor<f32[4, 64, 16]>) -> !fx.tensor<f32[4, 64]> schedule<kblock = 32> {
  %w = kernel.unpack(%p) : !fx.tensor<f32[64, 64]>
  %y = fx.linear(%x, %w) : !fx.tensor<f32[4, 64]>
  kernel.yield(%y)
}

// -----

// CHECK: its schedule's 'k_block' must be a positive multiple of 32
kernel.linear @k(%x: !fx.tensor<f32[4, 64]>, %p: !fx.tensor<i8[4, 64, 16]>, %s: !fx.tensor<f32[4, 2, 16]>) -> !fx.tensor<f32[4, 64]> schedule<k_block = 48> {
  %w = kernel.unpack(%p, %s) : !fx.tensor<f32[64, 64]>
  %y = fx.linear(%x, %w) : !fx.tensor<f32[4, 64]>
  kernel.yield(%y)
}

// -----

// CHECK: its schedule's 'unroll' must be a list, each item 1 or 2 or 4 or 8, and not empty
kernel.loop @k(%x: !fx.tensor<f32[4, 64]>) -> !fx.tensor<f32[4, 64]> schedule<unroll = [3]> {
  %y = fx.relu(%x) : !fx.tensor<f32[4, 64]>
  kernel.yield(%y)
}

// -----

// CHECK: its schedule's 'unroll' must be a list
kernel.loop @k(%x: !fx.tensor<f32[4, 64]>) -> !fx.tensor<f32[4, 64]> schedule<unroll = []> {
  %y = fx.relu(%x) : !fx.tensor<f32[4, 64]>
  kernel.yield(%y)
}

// -----

// CHECK: its schedule's 'grain' must be an integer from 1 to
kernel.loop @k(%x: !fx.tensor<f32[4, 64]>) -> !fx.tensor<f32[4, 64]> schedule<grain = 0> {
  %y = fx.relu(%x) : !fx.tensor<f32[4, 64]>
  kernel.yield(%y)
}

// -----

// CHECK: kernel.attention @k: its schedule's 'key_block' must be an integer from 1 to 4096
kernel.attention @k(%q: !fx.tensor<f32[1, 2, 7, 8]>, %k: !fx.tensor<f32[1, 2, 7, 8]>, %v: !fx.tensor<f32[1, 2, 7, 8]>) -> !fx.tensor<f32[1, 2, 7, 8]> schedule<key_block = 0> {
  %y = fx.attention(%q, %k, %v, scale = 0.5) : !fx.tensor<f32[1, 2, 7, 8]>
  kernel.yield(%y)
}

// -----

// CHECK: kernel.row_attention @k: its schedule has no field 'tile'
kernel.row_attention @k(%q: !fx.tensor<f32[1, 2, 7, 8]>, %k: !fx.tensor<f32[1, 2, 7, 8]>, %v: !fx.tensor<f32[1, 2, 7, 8]>) -> !fx.tensor<f32[1, 2, 7, 8]> schedule<tile = [1, 1]> {
  %y = fx.attention(%q, %k, %v, scale = 0.5) : !fx.tensor<f32[1, 2, 7, 8]>
  kernel.yield(%y)
}

// -----

// CHECK: kernel.winograd @k: its schedule's 'tile' must be [rows, vectors], with at most 2 vectors
kernel.winograd @k(%x: !fx.tensor<f32[1, 2, 4, 4] strides [32, 1, 8, 2]>, %w: !fx.tensor<f32[4, 4, 1, 2, 32]>) -> !fx.tensor<f32[1, 2, 4, 4] strides [32, 1, 8, 2]> schedule<tile = [4, 3]> {
  %y = kernel.winograd_conv(%x, %w, pad_before = [1, 1], pad_after = [1, 1]) : !fx.tensor<f32[1, 2, 4, 4] strides [32, 1, 8, 2]>
  kernel.yield(%y)
}

// -----

// CHECK: kernel.depthwise @k: its schedule's 'windows' must be an integer from 1 to 16
kernel.depthwise @k(%x: !fx.tensor<f32[1, 2, 4, 4] strides [32, 1, 8, 2]>, %w: !fx.tensor<f32[2, 1, 3, 3] strides [1, 2, 6, 2]>) -> !fx.tensor<f32[1, 2, 4, 4] strides [32, 1, 8, 2]> schedule<windows = 2.0> {
  %y = fx.conv(%x, %w, pad_before = [1, 1], pad_after = [1, 1], groups = 2) : !fx.tensor<f32[1, 2, 4, 4] strides [32, 1, 8, 2]>
  kernel.yield(%y)
}
