// RUN: fxdnn-opt %s --split-input-file --verify-diagnostics | filecheck %s

// CHECK: kernel.attention @a: only f32, bf16 and f16 attention is tiled
kernel.attention @a(%q: !fx.tensor<f64[1, 2, 7, 8]>, %k: !fx.tensor<f64[1, 2, 7, 8]>, %v: !fx.tensor<f64[1, 2, 7, 8]>) -> !fx.tensor<f64[1, 2, 7, 8]> {
  %y = fx.attention(%q, %k, %v, scale = 0.5) : !fx.tensor<f64[1, 2, 7, 8]>
  kernel.yield(%y)
}

// -----

// CHECK: the size of a head is not a number from 1 to 512
kernel.attention @a(%q: !fx.tensor<f32[1, 2, 7, s0]>, %k: !fx.tensor<f32[1, 2, 7, s0]>, %v: !fx.tensor<f32[1, 2, 7, s0]>) -> !fx.tensor<f32[1, 2, 7, s0]> {
  %y = fx.attention(%q, %k, %v, scale = 0.5) : !fx.tensor<f32[1, 2, 7, s0]>
  kernel.yield(%y)
}

// -----

// CHECK: its symbolic sizes are not known to be equal
kernel.attention @a(%q: !fx.tensor<f32[s0, 2, 7, 8]>, %k: !fx.tensor<f32[s1, 2, 7, 8]>, %v: !fx.tensor<f32[s1, 2, 7, 8]>) -> !fx.tensor<f32[s0, 2, 7, 8]> {
  %y = fx.attention(%q, %k, %v, scale = 0.5) : !fx.tensor<f32[s0, 2, 7, 8]>
  kernel.yield(%y)
}

// -----

// CHECK: fx.attention must take the arguments, in order
kernel.attention @a(%q: !fx.tensor<f32[s0, 2, 7, 8]>, %k: !fx.tensor<f32[s0, 2, 7, 8]>, %v: !fx.tensor<f32[s0, 2, 7, 8]>) -> !fx.tensor<f32[s0, 2, 7, 8]> {
  %y = fx.attention(%q, %v, %k, scale = 0.5) : !fx.tensor<f32[s0, 2, 7, 8]>
  kernel.yield(%y)
}

// -----

// CHECK: holds one fx.attention and nothing else
kernel.attention @a(%q: !fx.tensor<f32[s0, 2, 7, 8]>, %k: !fx.tensor<f32[s0, 2, 7, 8]>, %v: !fx.tensor<f32[s0, 2, 7, 8]>) -> !fx.tensor<f32[s0, 2, 7, 8]> {
  %y = fx.attention(%q, %k, %v, scale = 0.5) : !fx.tensor<f32[s0, 2, 7, 8]>
  %z = fx.relu(%y) : !fx.tensor<f32[s0, 2, 7, 8]>
  kernel.yield(%y)
}

// -----

// CHECK: must yield the result of fx.attention
kernel.attention @a(%q: !fx.tensor<f32[s0, 2, 7, 8]>, %k: !fx.tensor<f32[s0, 2, 7, 8]>, %v: !fx.tensor<f32[s0, 2, 7, 8]>) -> !fx.tensor<f32[s0, 2, 7, 8]> {
  %y = fx.attention(%q, %k, %v, scale = 0.5) : !fx.tensor<f32[s0, 2, 7, 8]>
  kernel.yield(%q)
}

// -----

// CHECK: kernel.linear @k: keeps the rows
kernel.linear @k(%x: !fx.tensor<f32[s1, 3]>, %p: !fx.tensor<f32[1, 3, 16]>) -> !fx.tensor<f32[s0, 5]> {
  %w = kernel.unpack(%p) : !fx.tensor<f32[5, 3]>
  %y = fx.linear(%x, %w) : !fx.tensor<f32[s0, 5]>
  %z = fx.relu(%y) : !fx.tensor<f32[s0, 5]>
  kernel.yield(%z)
}

// -----

// CHECK: kernel.unpack must take the arguments after the first, in order
kernel.linear @k(%x: !fx.tensor<f32[s0, 3]>, %p: !fx.tensor<f32[1, 3, 16]>) -> !fx.tensor<f32[s0, 5]> {
  %w = kernel.unpack(%p, %p) : !fx.tensor<f32[5, 3]>
  %y = fx.linear(%x, %w) : !fx.tensor<f32[s0, 5]>
  kernel.yield(%y)
}

// -----

// CHECK: must apply fx.linear, without a bias
kernel.linear @k(%x: !fx.tensor<f32[s0, 3]>, %p: !fx.tensor<f32[1, 3, 16]>, %bias: !fx.tensor<f32[5]>) -> !fx.tensor<f32[s0, 5]> {
  %w = kernel.unpack(%p) : !fx.tensor<f32[5, 3]>
  %y = fx.linear(%x, %w, %bias) : !fx.tensor<f32[s0, 5]>
  %z = fx.relu(%y) : !fx.tensor<f32[s0, 5]>
  kernel.yield(%z)
}

// -----

// CHECK: an operand does not broadcast
kernel.linear @k(%x: !fx.tensor<f32[s0, 3]>, %p: !fx.tensor<f32[1, 3, 16]>, %r: !fx.tensor<f32[s1, 5]>) -> !fx.tensor<f32[s0, 5]> {
  %w = kernel.unpack(%p) : !fx.tensor<f32[5, 3]>
  %y = fx.linear(%x, %w) : !fx.tensor<f32[s0, 5]>
  %z = fx.relu(%y) : !fx.tensor<f32[s0, 5]>
  kernel.yield(%z)
}

// -----

// CHECK: fx.sin cannot be in a tail
kernel.linear @k(%x: !fx.tensor<f32[s0, 3]>, %p: !fx.tensor<f32[1, 3, 16]>) -> !fx.tensor<f32[s0, 5]> {
  %w = kernel.unpack(%p) : !fx.tensor<f32[5, 3]>
  %y = fx.linear(%x, %w) : !fx.tensor<f32[s0, 5]>
  %z = fx.sin(%y) : !fx.tensor<f32[s0, 5]>
  kernel.yield(%z)
}

// -----

// CHECK: fx.add must take the previous result
kernel.linear @k(%x: !fx.tensor<f32[s0, 3]>, %p: !fx.tensor<f32[1, 3, 16]>) -> !fx.tensor<f32[s0, 5]> {
  %w = kernel.unpack(%p) : !fx.tensor<f32[5, 3]>
  %y = fx.linear(%x, %w) : !fx.tensor<f32[s0, 5]>
  %r = fx.relu(%y) : !fx.tensor<f32[s0, 5]>
  %z = fx.add(%r, %y) : !fx.tensor<f32[s0, 5]>
  kernel.yield(%z)
}

// -----

// CHECK: must yield its last result
kernel.linear @k(%x: !fx.tensor<f32[s0, 3]>, %p: !fx.tensor<f32[1, 3, 16]>) -> !fx.tensor<f32[s0, 5]> {
  %w = kernel.unpack(%p) : !fx.tensor<f32[5, 3]>
  %y = fx.linear(%x, %w) : !fx.tensor<f32[s0, 5]>
  %z = fx.relu(%y) : !fx.tensor<f32[s0, 5]>
  kernel.yield(%y)
}

// -----

// CHECK: kernel.yield: belongs in the region of a kernel
func.func @main() {
  kernel.yield()
}
