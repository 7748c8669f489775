// RUN: fxdnn-opt %s --split-input-file --verify-diagnostics | filecheck %s

// CHECK: the weight is a float matrix of the result's dtype
func.func @f(%w: !fx.tensor<f32[5, 4]>, %i: !fx.tensor<i64[3, 2]>) {
  %r0 = fx.embedding_bag(%w, %i, mode = "sum") : !fx.tensor<f64[3, 4]>
  func.return
}

// -----

// CHECK: indices and offsets are i32 or i64
func.func @f(%w: !fx.tensor<f32[5, 4]>, %i: !fx.tensor<i64[3, 2]>) {
  %r0 = fx.embedding_bag(%w, %w, mode = "sum") : !fx.tensor<f32[5, 4]>
  func.return
}

// -----

// CHECK: takes a vector of indices and one of offsets, or a matrix alone
func.func @f(%w: !fx.tensor<f32[5, 4]>, %i: !fx.tensor<i64[3, 2]>) {
  %r0 = fx.embedding_bag(%w, %i, %i, mode = "sum") : !fx.tensor<f32[3, 4]>
  func.return
}

// -----

// CHECK: 'include_last_offset' needs offsets
func.func @f(%w: !fx.tensor<f32[5, 4]>, %i: !fx.tensor<i64[3, 2]>) {
  %r0 = fx.embedding_bag(%w, %i, mode = "sum", include_last_offset = true) : !fx.tensor<f32[3, 4]>
  func.return
}

// -----

// CHECK: only a sum takes 'per_sample_weights'
func.func @f(%w: !fx.tensor<f32[5, 4]>, %i: !fx.tensor<i64[3, 2]>, %s: !fx.tensor<f32[3, 2]>) {
  %r0 = fx.embedding_bag(%w, %i, none, %s, mode = "max") : !fx.tensor<f32[3, 4]>
  func.return
}

// -----

// CHECK: 'per_sample_weights' must have the shape [3, 2]
func.func @f(%w: !fx.tensor<f32[5, 4]>, %i: !fx.tensor<i64[3, 2]>) {
  %r0 = fx.embedding_bag(%w, %i, none, %w, mode = "sum") : !fx.tensor<f32[3, 4]>
  func.return
}

// -----

// CHECK: 'padding_idx' must be a row of the weight
func.func @f(%w: !fx.tensor<f32[5, 4]>, %i: !fx.tensor<i64[3, 2]>) {
  %r0 = fx.embedding_bag(%w, %i, mode = "sum", padding_idx = 5) : !fx.tensor<f32[3, 4]>
  func.return
}

// -----

// CHECK: 'result' must have the shape [2, 4]
func.func @f(%w: !fx.tensor<f32[5, 4]>, %i: !fx.tensor<i64[3]>) {
  %r0 = fx.embedding_bag(%w, %i, %i, mode = "sum", include_last_offset = true) : !fx.tensor<f32[3, 4]>
  func.return
}

// -----

// CHECK: holds fx.embedding_bag and nothing else
kernel.bags @k(%w: !fx.tensor<f32[3, 4]>) -> !fx.tensor<f32[3, 4]> {
  %y = fx.relu(%w) : !fx.tensor<f32[3, 4]>
  kernel.yield(%y)
}

// -----

// CHECK: must yield each result, in order
kernel.bags @k(%w: !fx.tensor<f32[5, 4]>, %i: !fx.tensor<i64[3, 2]>) -> !fx.tensor<f32[3, 4]>, !fx.tensor<f32[3, 4]> {
  %y = fx.embedding_bag(%w, %i, mode = "sum") : !fx.tensor<f32[3, 4]>
  %z = fx.embedding_bag(%w, %i, mode = "sum") : !fx.tensor<f32[3, 4]>
  kernel.yield(%z, %y)
}

// -----

// CHECK: a bag takes only arguments
kernel.bags @k(%w: !fx.tensor<f32[5, 4]>, %i: !fx.tensor<i64[3, 2]>) -> !fx.tensor<f32[3, 4]>, !fx.tensor<f32[3, 4]> {
  %y = fx.embedding_bag(%w, %i, mode = "sum") : !fx.tensor<f32[3, 4]>
  %z = fx.embedding_bag(%y, %i, mode = "sum") : !fx.tensor<f32[3, 4]>
  kernel.yield(%y, %z)
}

// -----

// CHECK: its symbolic sizes are not known to agree
kernel.bags @k(%w: !fx.tensor<f32[5, 4]>, %i: !fx.tensor<i64[s0, 2]>) -> !fx.tensor<f32[3, 4]> {
  %y = fx.embedding_bag(%w, %i, mode = "sum") : !fx.tensor<f32[3, 4]>
  kernel.yield(%y)
}

// -----

// CHECK: all tables must have equally many bags
kernel.bags @k(%w: !fx.tensor<f32[5, 4]>, %i: !fx.tensor<i64[3, 2]>, %j: !fx.tensor<i64[7, 2]>) -> !fx.tensor<f32[3, 4]>, !fx.tensor<f32[7, 4]> {
  %y = fx.embedding_bag(%w, %i, mode = "sum") : !fx.tensor<f32[3, 4]>
  %z = fx.embedding_bag(%w, %j, mode = "sum") : !fx.tensor<f32[7, 4]>
  kernel.yield(%y, %z)
}
