// RUN: fxdnn-opt %s --split-input-file --parsing-diagnostics | filecheck %s

// CHECK: unknown dtype 'float32'; did you mean 'f32'?
func.func @f() {
  %y = fx.constant([0]) : !fx.tensor<float32[2]>
  func.return
}

// -----
// CHECK: 2 sizes but 1 strides
func.func @f() {
  %y = fx.constant([0]) : !fx.tensor<f32[2, 4] strides [1]>
  func.return
}

// -----
// CHECK: sizes and strides must lie between 0 and 2**63 - 1
func.func @f() {
  %y = fx.constant([0]) : !fx.tensor<f32[-2]>
  func.return
}

// -----
// CHECK: 'batch' is not arithmetic on symbols such as s0
func.func @f() {
  %y = fx.constant([0]) : !fx.tensor<f32[batch]>
  func.return
}

// -----
// CHECK: 's0 +' is not an arithmetic expression
func.func @f() {
  %y = fx.constant([0]) : !fx.tensor<f32["s0 +"]>
  func.return
}

// -----
// CHECK: 'ABC8a' is not a blocked format of rank 2
func.func @f() {
  %y = fx.constant([0]) : !fx.tensor<f32[2, 4] packed "ABC8a">
  func.return
}

// -----
// CHECK: fx.softmax needs 'dim'
func.func @f(%x: !fx.tensor<f32[2, 4]>) {
  %y = fx.softmax(%x) : !fx.tensor<f32[2, 4]>
  func.return
}

// -----
// CHECK: fx.softmax is given 'dims' but has no such parameter; did you mean 'dim'?
func.func @f(%x: !fx.tensor<f32[2, 4]>) {
  %y = fx.softmax(%x, dims = 1) : !fx.tensor<f32[2, 4]>
  func.return
}

// -----
// CHECK: 'dim' is given twice
func.func @f(%x: !fx.tensor<f32[2, 4]>) {
  %y = fx.softmax(%x, dim = 1, dim = 0) : !fx.tensor<f32[2, 4]>
  func.return
}

// -----
// CHECK: fx.neg takes at most 1 arguments, not 2
func.func @f(%x: !fx.tensor<f32[2, 4]>) {
  %y = fx.neg(%x, %x) : !fx.tensor<f32[2, 4]>
  func.return
}

// -----
// CHECK: an argument without a name follows one with a name
func.func @f(%x: !fx.tensor<f32[2, 4]>) {
  %y = fx.add(x = %x, %x) : !fx.tensor<f32[2, 4]>
  func.return
}

// -----
// CHECK: expected an argument: a value, a number, a string, a name or a list
func.func @f(%x: !fx.tensor<f32[2, 4]>) {
  %y = fx.add(%x, *) : !fx.tensor<f32[2, 4]>
  func.return
}

// -----
// CHECK: lists nest at most 32 deep
func.func @f() {
  fx.call "test.deep"([[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]])
  func.return
}

// -----
// CHECK: values used but not defined
func.func @f() {
  %y = fx.neg(%nowhere) : !fx.tensor<f32[2, 4]>
  func.return
}
