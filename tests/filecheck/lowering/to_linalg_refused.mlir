// RUN: fxdnn-opt %s --split-input-file --verify-diagnostics --fx-to-linalg

func.func @main(%x: !fx.tensor<f32[4]>) -> !fx.tensor<f32[4]> {
  // expected-error @below {{cannot convert fx.call "aten.lgamma.default" at model.py:7: there is no conversion}}
  %y = fx.call "aten.lgamma.default"(%x) : !fx.tensor<f32[4]> loc("model.py":7:0)
  func.return %y : !fx.tensor<f32[4]>
}

// -----

// An effect is not dropped, though nothing uses the result.
func.func @main(%x: !fx.tensor<f32[4]>) {
  // expected-error @below {{cannot convert fx.call "my.log.default"}}
  fx.call "my.log.default"(%x) effects(order = "io")
  func.return
}

// -----

func.func @main(%cache: !fx.tensor<f32[4]>, %x: !fx.tensor<f32[2]>) {
  %part = fx.slice(%cache, dim = 0) : !fx.tensor<f32[2]>
  // expected-error @below {{it writes to the argument 'cache'}}
  %done = fx.write(%part, %x) : !fx.tensor<f32[2]>
  func.return
}

// -----

func.func @main(%x: !fx.tensor<f32[2, 2]>) {
  // expected-error @below {{it writes to the argument 'x'}}
  %y = fx.call "aten.tril_.default"(%x) effects(writes = [0], aliases = [[0, 0]]) : !fx.tensor<f32[2, 2]>
  func.return
}

// -----

func.func @main(%x: !fx.tensor<f32[s0, 2]>, %row: !fx.tensor<f32[2]>) -> !fx.tensor<f32[s0, 2]> {
  %y = fx.copy(%x) : !fx.tensor<f32[s0, 2]>
  // expected-error @below {{it shares memory that is written}}
  %last = fx.call "aten.select.int"(%y, 0, expr("s0 - 1")) effects(aliases = [[0, 0]]) : !fx.tensor<f32[2]>
  %done = fx.write(%last, %row) : !fx.tensor<f32[2]>
  func.return %y : !fx.tensor<f32[s0, 2]>
}

// -----

func.func @main(%x: !fx.tensor<f32[1]>, %new: !fx.tensor<f32[3]>) -> !fx.tensor<f32[1]> {
  %y = fx.copy(%x) : !fx.tensor<f32[1]>
  %wide = fx.expand(%y) : !fx.tensor<f32[3] strides [0]>
  // expected-error @below {{it writes to a broadcast tensor}}
  %done = fx.write(%wide, %new) : !fx.tensor<f32[3] strides [0]>
  func.return %y : !fx.tensor<f32[1]>
}

// -----

func.func @main(%x: !fx.tensor<f32["s0*s0"]>) -> !fx.tensor<f32["s0*s0"]> {
  // expected-error @below {{the sizes of the arguments do not give s0}}
  %y = fx.neg(%x) : !fx.tensor<f32["s0*s0"]>
  func.return %y : !fx.tensor<f32["s0*s0"]>
}

// -----

// expected-error @below {{it has the dtype c64}}
func.func @main(%x: !fx.tensor<c64[4]>) {
  func.return
}
