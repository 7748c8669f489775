// RUN: fxdnn-opt %s --split-input-file --verify-diagnostics | filecheck %s

// CHECK: the module has no kernel @missing
func.func @main(%x: !fx.tensor<f32[4, 8]>) {
  %y = kernel.launch(@missing, [%x]) : !fx.tensor<f32[4, 8]>
  func.return
}

// -----

// CHECK: operand 0 is !fx.tensor<f32[4, 8] strides [1, 4]>, but @k was made for !fx.tensor<f32[4, 8]>
kernel.loop @k(%x: !fx.tensor<f32[4, 8]>) -> !fx.tensor<f32[4, 8]> {
  %y = fx.neg(%x) : !fx.tensor<f32[4, 8]>
  kernel.yield(%y)
}
func.func @main(%x: !fx.tensor<f32[4, 8] strides [1, 4]>) {
  %y = kernel.launch(@k, [%x]) : !fx.tensor<f32[4, 8]>
  func.return
}

// -----

// CHECK: result 0 is !fx.tensor<f32[2, 8]>, but @k was made for
kernel.loop @k(%x: !fx.tensor<f32[4, 8]>) -> !fx.tensor<f32[4, 8]> {
  %y = fx.neg(%x) : !fx.tensor<f32[4, 8]>
  kernel.yield(%y)
}
func.func @main(%x: !fx.tensor<f32[4, 8]>) {
  %y = kernel.launch(@k, [%x]) : !fx.tensor<f32[2, 8]>
  func.return
}

// -----

// CHECK: @k has 1 operand(s), not 2
kernel.loop @k(%x: !fx.tensor<f32[4, 8]>) -> !fx.tensor<f32[4, 8]> {
  %y = fx.neg(%x) : !fx.tensor<f32[4, 8]>
  kernel.yield(%y)
}
func.func @main(%x: !fx.tensor<f32[4, 8]>) {
  %y = kernel.launch(@k, [%x, %x]) : !fx.tensor<f32[4, 8]>
  func.return
}

// -----

// CHECK: kernel.yield must have the results' dtypes and shapes
kernel.loop @k(%x: !fx.tensor<f32[4, 8]>) -> !fx.tensor<f32[8, 8]> {
  %y = fx.neg(%x) : !fx.tensor<f32[4, 8]>
  kernel.yield(%y)
}

// -----

// CHECK: a result cannot be a broadcast
kernel.loop @k(%x: !fx.tensor<f32[4, 8]>) -> !fx.tensor<f32[4, 8] strides [0, 1]> {
  %y = fx.neg(%x) : !fx.tensor<f32[4, 8]>
  kernel.yield(%y)
}

// -----

// CHECK: a loop cannot compute fx.reshape
kernel.loop @k(%x: !fx.tensor<f32[4, 8]>) -> !fx.tensor<f32[32]> {
  %y = fx.reshape(%x) : !fx.tensor<f32[32]>
  kernel.yield(%y)
}

// -----

// CHECK: its symbolic sizes are not known to agree
kernel.loop @k(%x: !fx.tensor<f32[s0]>, %z: !fx.tensor<f32[s1]>) -> !fx.tensor<f32[s0]> {
  %y = fx.add(%x, %z) : !fx.tensor<f32[s0]>
  kernel.yield(%y)
}

// -----

// CHECK: the results and reductions do not fit one loop
kernel.loop @k(%x: !fx.tensor<f32[4, 8]>) -> !fx.tensor<f32[4, 8]> {
  %y = fx.softmax(%x, dim = 0) : !fx.tensor<f32[4, 8]>
  %z = fx.softmax(%y, dim = 1) : !fx.tensor<f32[4, 8]>
  kernel.yield(%z)
}

// -----

// CHECK: fx.embedding needs its tables and indices as arguments
kernel.loop @k(%x: !fx.tensor<f32[4, 8]>, %i: !fx.tensor<i64[4]>) -> !fx.tensor<f32[4, 8]> {
  %y = fx.neg(%x) : !fx.tensor<f32[4, 8]>
  %z = fx.embedding(%y, %i) : !fx.tensor<f32[4, 8]>
  kernel.yield(%z)
}

// -----

// CHECK: its code was generated for another signature
kernel.native @k : () -> !fx.tensor<f32[4, 8]> numbers <[]> {
  llvm.func @omp_get_thread_num() -> i32
}

// -----

// CHECK: 'frem' is not one of
func.func @main(%x: f32) {
  %y = kernel.instruction "frem"(%x, %x) : (f32, f32) -> f32
  func.return
}
