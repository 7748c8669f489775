// RUN: fxdnn-opt %s --split-input-file --verify-diagnostics | filecheck %s

// CHECK: takes 2 state(s), and gives one result more
func.func @f(%x: !fx.tensor<f32[3, 2, 4]>, %h: !fx.tensor<f32[1, 2, 4]>, %w: !fx.tensor<f32[4, 4]>) {
  %r0, %r1 = fx.rnn(%x, [%h], [[%w, %w]], cell = "lstm") : !fx.tensor<f32[3, 2, 4]>, !fx.tensor<f32[1, 2, 4]>
  func.return
}

// -----

// CHECK: takes one float dtype
func.func @f(%x: !fx.tensor<f32[3, 2, 4]>, %h: !fx.tensor<f32[1, 2, 4]>, %w: !fx.tensor<f64[4, 4]>) {
  %r0, %r1 = fx.rnn(%x, [%h], [[%w, %w]], cell = "rnn_tanh") : !fx.tensor<f32[3, 2, 4]>, !fx.tensor<f32[1, 2, 4]>
  func.return
}

// -----

// CHECK: takes [time, batch, features], and states with 3 axes
func.func @f(%x: !fx.tensor<f32[3, 2, 4]>, %h: !fx.tensor<f32[1, 2, 4]>, %w: !fx.tensor<f32[4, 4]>) {
  %r0, %r1 = fx.rnn(%x, [%w], [[%w, %w]], cell = "rnn_tanh") : !fx.tensor<f32[3, 2, 4]>, !fx.tensor<f32[1, 2, 4]>
  func.return
}

// -----

// CHECK: needs weights for each layer and direction
func.func @f(%x: !fx.tensor<f32[3, 2, 4]>, %h: !fx.tensor<f32[1, 2, 4]>, %w: !fx.tensor<f32[4, 4]>) {
  %r0, %r1 = fx.rnn(%x, [%h], [[%w, %w]], cell = "rnn_tanh", bidirectional = true) : !fx.tensor<f32[3, 2, 4]>, !fx.tensor<f32[1, 2, 4]>
  func.return
}

// -----

// CHECK: each has two weights, and all the same biases and projection
func.func @f(%x: !fx.tensor<f32[3, 2, 4]>, %h: !fx.tensor<f32[1, 2, 4]>, %w: !fx.tensor<f32[4, 4]>) {
  %r0, %r1 = fx.rnn(%x, [%h], [[%w, %w, %w]], cell = "rnn_tanh") : !fx.tensor<f32[3, 2, 4]>, !fx.tensor<f32[1, 2, 4]>
  func.return
}

// -----

// CHECK: 'state' must have the shape [2, 2, 4]
func.func @f(%x: !fx.tensor<f32[3, 2, 4]>, %h: !fx.tensor<f32[1, 2, 4]>, %w: !fx.tensor<f32[4, 4]>) {
  %r0, %r1 = fx.rnn(%x, [%h], [[%w, %w], [%w, %w]], cell = "rnn_tanh") : !fx.tensor<f32[3, 2, 4]>, !fx.tensor<f32[1, 2, 4]>
  func.return
}

// -----

// CHECK: 'weights' must have the shape [12, 4]
func.func @f(%x: !fx.tensor<f32[3, 2, 4]>, %h: !fx.tensor<f32[1, 2, 4]>, %w: !fx.tensor<f32[4, 4]>) {
  %r0, %r1 = fx.rnn(%x, [%h], [[%w, %w]], cell = "gru") : !fx.tensor<f32[3, 2, 4]>, !fx.tensor<f32[1, 2, 4]>
  func.return
}

// -----

// CHECK: 'result' must have the shape [3, 2, 4]
func.func @f(%x: !fx.tensor<f32[3, 2, 4]>, %h: !fx.tensor<f32[1, 2, 4]>, %w: !fx.tensor<f32[4, 4]>) {
  %r0, %r1 = fx.rnn(%x, [%h], [[%w, %w]], cell = "rnn_tanh") : !fx.tensor<f32[1, 2, 4]>, !fx.tensor<f32[1, 2, 4]>
  func.return
}

// -----

// CHECK: fx.recurrence: 'x' must have the shape [3, 2, 12]
func.func @f(%x: !fx.tensor<f32[3, 2, 4]>, %h: !fx.tensor<f32[2, 4]>, %w: !fx.tensor<f32[4, 4]>) {
  %r0, %r1 = fx.recurrence(%x, [%h], %w, cell = "gru") : !fx.tensor<f32[3, 2, 4]>, !fx.tensor<f32[2, 4]>
  func.return
}

// -----

// CHECK: holds kernel.unpack, fx.reshape, fx.slice and fx.recurrence
kernel.recurrence @k(%x: !fx.tensor<f32[3, 2, 4]>) -> !fx.tensor<f32[3, 2, 4]> {
  kernel.yield(%x)
}

// -----

// CHECK: its symbolic sizes are not known to agree
kernel.recurrence @k(%p: !fx.tensor<f32[1, 4, 16]>, %x: !fx.tensor<f32[s0, 2, 4]>, %h: !fx.tensor<f32[2, 4]>) -> !fx.tensor<f32[3, 2, 4]>, !fx.tensor<f32[2, 4]> {
  %0 = kernel.unpack(%p) : !fx.tensor<f32[16, 4]>
  %1 = fx.reshape(%0) : !fx.tensor<f32[1, 16, 4]>
  %w = fx.slice(%1, dim = 1) : !fx.tensor<f32[1, 4, 4]>
  %y, %last = fx.recurrence(%x, [%h], %w, cell = "rnn_tanh") : !fx.tensor<f32[3, 2, 4]>, !fx.tensor<f32[2, 4]>
  kernel.yield(%y, %last)
}

// -----

// CHECK: the weight must come from the first argument alone
kernel.recurrence @k(%p: !fx.tensor<f32[1, 4, 16]>, %x: !fx.tensor<f32[3, 2, 4]>, %h: !fx.tensor<f32[2, 4]>, %v: !fx.tensor<f32[1, 4, 4]>) -> !fx.tensor<f32[3, 2, 4]>, !fx.tensor<f32[2, 4]> {
  %0 = kernel.unpack(%p) : !fx.tensor<f32[16, 4]>
  %1 = fx.reshape(%0) : !fx.tensor<f32[1, 16, 4]>
  %w = fx.slice(%1, dim = 1) : !fx.tensor<f32[1, 4, 4]>
  %y, %last = fx.recurrence(%x, [%h], %v, cell = "rnn_tanh") : !fx.tensor<f32[3, 2, 4]>, !fx.tensor<f32[2, 4]>
  kernel.yield(%y, %last)
}

// -----

// CHECK: each gate must fill its own panels
kernel.recurrence @k(%p: !fx.tensor<f32[1, 4, 16]>, %x: !fx.tensor<f32[3, 2, 4]>, %h: !fx.tensor<f32[2, 4]>) -> !fx.tensor<f32[3, 2, 4]>, !fx.tensor<f32[2, 4]> {
  %0 = kernel.unpack(%p) : !fx.tensor<f32[16, 4]>
  %1 = fx.reshape(%0) : !fx.tensor<f32[1, 16, 4]>
  %w = fx.slice(%1, dim = 1, start = 1) : !fx.tensor<f32[1, 4, 4]>
  %y, %last = fx.recurrence(%x, [%h], %w, cell = "rnn_tanh") : !fx.tensor<f32[3, 2, 4]>, !fx.tensor<f32[2, 4]>
  kernel.yield(%y, %last)
}

// -----

// CHECK: each gate must fill its own panels
kernel.recurrence @k(%p: !fx.tensor<f32[2, 2, 16]>, %x: !fx.tensor<f32[3, 2, 4]>, %h: !fx.tensor<f32[2, 4]>) -> !fx.tensor<f32[3, 2, 4]>, !fx.tensor<f32[2, 4]> {
  %0 = kernel.unpack(%p) : !fx.tensor<f32[32, 2]>
  %1 = fx.reshape(%0) : !fx.tensor<f32[1, 16, 4]>
  %w = fx.slice(%1, dim = 1) : !fx.tensor<f32[1, 4, 4]>
  %y, %last = fx.recurrence(%x, [%h], %w, cell = "rnn_tanh") : !fx.tensor<f32[3, 2, 4]>, !fx.tensor<f32[2, 4]>
  kernel.yield(%y, %last)
}

// -----

// CHECK: fx.recurrence must take the other arguments, in order
kernel.recurrence @k(%p: !fx.tensor<f32[1, 4, 16]>, %x: !fx.tensor<f32[3, 2, 4]>, %h: !fx.tensor<f32[2, 4]>, %unused: !fx.tensor<f32[2, 4]>) -> !fx.tensor<f32[3, 2, 4]>, !fx.tensor<f32[2, 4]> {
  %0 = kernel.unpack(%p) : !fx.tensor<f32[16, 4]>
  %1 = fx.reshape(%0) : !fx.tensor<f32[1, 16, 4]>
  %w = fx.slice(%1, dim = 1) : !fx.tensor<f32[1, 4, 4]>
  %y, %last = fx.recurrence(%x, [%h], %w, cell = "rnn_tanh") : !fx.tensor<f32[3, 2, 4]>, !fx.tensor<f32[2, 4]>
  kernel.yield(%y, %last)
}

// -----

// CHECK: must yield the results of fx.recurrence
kernel.recurrence @k(%p: !fx.tensor<f32[1, 4, 16]>, %x: !fx.tensor<f32[3, 2, 4]>, %h: !fx.tensor<f32[2, 4]>) -> !fx.tensor<f32[3, 2, 4]>, !fx.tensor<f32[2, 4]> {
  %0 = kernel.unpack(%p) : !fx.tensor<f32[16, 4]>
  %1 = fx.reshape(%0) : !fx.tensor<f32[1, 16, 4]>
  %w = fx.slice(%1, dim = 1) : !fx.tensor<f32[1, 4, 4]>
  %y, %last = fx.recurrence(%x, [%h], %w, cell = "rnn_tanh") : !fx.tensor<f32[3, 2, 4]>, !fx.tensor<f32[2, 4]>
  kernel.yield(%y, %h)
}
