// RUN: fxdnn-opt %s -split-input-file -verify-diagnostics --fx-order | filecheck %s

func.func @same_line(%x: !fx.tensor<f32[2]>) {
  %y = fx.neg(%x) : !fx.tensor<f32[3]> // expected-error {{f32[2] do not broadcast to f32[3]}}
  func.return
}

// -----
func.func @syntax(%x: !fx.tensor<f32[2]>) {
  // expected-error@+1 {{unknown op 'fx.negate'}}
  %y = fx.negate(%x) : !fx.tensor<f32[2]>
  func.return
}

// -----
func.func @in_a_pass() {
  fx.graph() {
    // expected-error @below {{these ops form a cycle}}
    %y = fx.neg(%y) : !fx.tensor<f32[2]>
    fx.return()
  }
  func.return
}

// -----
func.func @pattern(%x: !fx.tensor<f32[2]>) {
  %y = fx.softmax(%x, dim = 7) : !fx.tensor<f32[2]>
  // expected-error-re @above {{at least {{[0-9]+}} axes}}
  func.return
}

// -----
// CHECK: func.func @valid
func.func @valid() {
  func.return
}
