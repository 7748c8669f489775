// RUN: fxdnn-opt %s --split-input-file --verify-diagnostics | filecheck %s

// CHECK: fx.neg uses %late before its definition
func.func @f(%x: !fx.tensor<f32[2, 4]>) {
  %y = fx.neg(%late) : !fx.tensor<f32[2, 4]>
  %late = fx.exp(%x) : !fx.tensor<f32[2, 4]>
  func.return
}

// -----
// CHECK: fx.add uses %y before its definition
func.func @f(%x: !fx.tensor<f32[2, 4]>) {
  %y = fx.add(%x, %y) : !fx.tensor<f32[2, 4]>
  func.return
}

// -----
// CHECK: fx.graph uses %late before its definition
func.func @f(%x: !fx.tensor<f32[2, 4]>) {
  %y = fx.graph() : !fx.tensor<f32[2, 4]> {
    fx.return(%late)
  }
  %late = fx.exp(%x) : !fx.tensor<f32[2, 4]>
  func.return
}

// -----
// CHECK: fx.neg belongs in phase 1 but stands in phase 0
func.func @f(%x: !fx.tensor<f32[2, 4]>) {
  %y = fx.neg(%x) attributes {phase = 1} : !fx.tensor<f32[2, 4]>
  fx.grad_mode(true)
  func.return
}

// -----
// CHECK: fx.softmax: 'dim' must be an integer from 0 up
func.func @f(%x: !fx.tensor<f32[2, 4]>) {
  %y = fx.softmax(%x, dim = -1) : !fx.tensor<f32[2, 4]>
  func.return
}

// -----
// CHECK: fx.neg: must return 1 tensor(s)
func.func @f(%x: !fx.tensor<f32[2, 4]>) {
  fx.neg(%x)
  func.return
}

// -----
// CHECK: fx.neg: takes no packed tensor
func.func @f(%x: !fx.tensor<f32[2, 4] packed "AB8b8a">) {
  %y = fx.neg(%x) : !fx.tensor<f32[2, 4]>
  func.return
}

// -----
// CHECK: fx.neg: the arguments must name each operand once, in order
func.func @f(%x: !fx.tensor<f32[2, 4]>) {
  %y = "fx.neg"(%x) <{args = #fx.literal<[operand(1)]>}> : (!fx.tensor<f32[2, 4]>) -> !fx.tensor<f32[2, 4]>
  func.return
}

// -----
// CHECK: fx.add: needs at least one tensor
func.func @f() {
  %y = fx.add(1, 2) : !fx.tensor<f32[2, 4]>
  func.return
}

// -----
// CHECK: fx.add: f32[2, 4] and f32[3] do not broadcast to f32[2, 4]
func.func @f(%x: !fx.tensor<f32[2, 4]>, %v: !fx.tensor<f32[3]>) {
  %y = fx.add(%x, %v) : !fx.tensor<f32[2, 4]>
  func.return
}

// -----
// CHECK: fx.lt: returns bool
func.func @f(%x: !fx.tensor<f32[2, 4]>) {
  %y = fx.lt(%x, 0) : !fx.tensor<f32[2, 4]>
  func.return
}

// -----
// CHECK: fx.where: needs a bool condition
func.func @f(%x: !fx.tensor<f32[2, 4]>) {
  %y = fx.where(%x, %x, 0) : !fx.tensor<f32[2, 4]>
  func.return
}

// -----
// CHECK: fx.sum: 'dims' must ascend within x
func.func @f(%x: !fx.tensor<f32[2, 4]>) {
  %y = fx.sum(%x, dims = [2]) : !fx.tensor<f32[2, 1]>
  func.return
}

// -----
// CHECK: fx.reshape: 8 elements become 9
func.func @f(%x: !fx.tensor<f32[2, 4]>) {
  %y = fx.reshape(%x) : !fx.tensor<f32[9]>
  func.return
}

// -----
// CHECK: fx.reshape: f32[2, 4] strides [1, 2] cannot be viewed as f32[8]; copy it first
func.func @f(%x: !fx.tensor<f32[2, 4] strides [1, 2]>) {
  %y = fx.reshape(%x) : !fx.tensor<f32[8]>
  func.return
}

// -----
// CHECK: fx.permute: the result must be !fx.tensor<f32[4, 2] strides [1, 4]>
func.func @f(%x: !fx.tensor<f32[2, 4]>) {
  %y = fx.permute(%x, [1, 0]) : !fx.tensor<f32[4, 2]>
  func.return
}

// -----
// CHECK: fx.permute: 'dims' must permute 2 axes
func.func @f(%x: !fx.tensor<f32[2, 4]>) {
  %y = fx.permute(%x, [0, 0]) : !fx.tensor<f32[2, 4]>
  func.return
}

// -----
// CHECK: fx.slice: the slice runs past the end
func.func @f(%x: !fx.tensor<f32[2, 4]>) {
  %y = fx.slice(%x, dim = 0, start = 1) : !fx.tensor<f32[2, 4]>
  func.return
}

// -----
// CHECK: fx.expand: f32[2, 4] does not broadcast to the result
func.func @f(%x: !fx.tensor<f32[2, 4]>) {
  %y = fx.expand(%x) : !fx.tensor<f32[3, 4]>
  func.return
}

// -----
// CHECK: fx.copy: a copy keeps the shape
func.func @f(%x: !fx.tensor<f32[2, 4]>) {
  %y = fx.copy(%x) : !fx.tensor<f32[8]>
  func.return
}

// -----
// CHECK: fx.write: the result must have the destination's type
func.func @f(%x: !fx.tensor<f32[2, 4]>) {
  %y = fx.write(%x, %x) : !fx.tensor<f64[2, 4]>
  func.return
}

// -----
// CHECK: fx.concat: the parts add up to 4
func.func @f(%x: !fx.tensor<f32[2, 4]>) {
  %y = fx.concat([%x, %x], dim = 0) : !fx.tensor<f32[5, 4]>
  func.return
}

// -----
// CHECK: fx.pad: needs one amount for each axis
func.func @f(%x: !fx.tensor<f32[2, 4]>) {
  %y = fx.pad(%x, before = [0], after = [0]) : !fx.tensor<f32[2, 4]>
  func.return
}

// -----
// CHECK: fx.constant: 2 elements for f32[2, 4]
func.func @f() {
  %y = fx.constant([1.0, 2.0]) : !fx.tensor<f32[2, 4]>
  func.return
}

// -----
// CHECK: fx.conv: this window does not map f32[1, 4, 6, 6] to f32[1, 4, 6, 6]
func.func @f(%x: !fx.tensor<f32[1, 4, 6, 6]>, %w: !fx.tensor<f32[4, 4, 3, 3]>) {
  %y = fx.conv(%x, %w) : !fx.tensor<f32[1, 4, 6, 6]>
  func.return
}

// -----
// CHECK: fx.conv: the weight f32[4, 4, 1, 1] does not fit the channels in 2 group(s)
func.func @f(%x: !fx.tensor<f32[1, 4, 6, 6]>, %w: !fx.tensor<f32[4, 4, 1, 1]>) {
  %y = fx.conv(%x, %w, groups = 2) : !fx.tensor<f32[1, 4, 6, 6]>
  func.return
}

// -----
// CHECK: fx.linear: 'weight' must have the shape [4, 4]
func.func @f(%x: !fx.tensor<f32[2, 4]>) {
  %y = fx.linear(%x, %x) : !fx.tensor<f32[2, 4]>
  func.return
}

// -----
// CHECK: fx.linear: a result in f64 cannot come from f32
func.func @f(%x: !fx.tensor<f32[2, 4]>) {
  %y = fx.linear(%x, %x) : !fx.tensor<f64[2, 2]>
  func.return
}

// -----
// CHECK: fx.matmul: f32[2, 4] times f32[2, 4] is not f32[2, 4]
func.func @f(%x: !fx.tensor<f32[2, 4]>) {
  %y = fx.matmul(%x, %x) : !fx.tensor<f32[2, 4]>
  func.return
}

// -----
// CHECK: fx.attention: 4 heads cannot share 3 heads of keys
func.func @f(%x: !fx.tensor<f32[1, 4, 6, 6]>, %k: !fx.tensor<f32[1, 3, 6, 6]>) {
  %y = fx.attention(%x, %k, %k, scale = 1.0) : !fx.tensor<f32[1, 4, 6, 6]>
  func.return
}

// -----
// CHECK: fx.lstm: takes [time, batch, features]
func.func @f(%x: !fx.tensor<f32[2, 4]>) {
  %a, %b, %c = fx.lstm(%x, %x, %x, %x, %x) : !fx.tensor<f32[2, 4]>, !fx.tensor<f32[2, 4]>, !fx.tensor<f32[2, 4]>
  func.return
}

// -----
// CHECK: fx.batch_norm: 'mean' must have the shape [4]
func.func @f(%x: !fx.tensor<f32[2, 4]>) {
  %y = fx.batch_norm(%x, %x, %x, eps = 0.1) : !fx.tensor<f32[2, 4]>
  func.return
}

// -----
// CHECK: fx.layer_norm: needs at least 3 axes
func.func @f(%x: !fx.tensor<f32[2, 4]>) {
  %y = fx.layer_norm(%x, eps = 0.1, axes = 3) : !fx.tensor<f32[2, 4]>
  func.return
}

// -----
// CHECK: fx.group_norm: groups must divide the channels
func.func @f(%x: !fx.tensor<f32[2, 4]>) {
  %y = fx.group_norm(%x, groups = 3, eps = 0.1) : !fx.tensor<f32[2, 4]>
  func.return
}

// -----
// CHECK: fx.pool: pads a whole window
func.func @f(%x: !fx.tensor<f32[1, 4, 6, 6]>) {
  %y = fx.pool(%x, pad_before = [1, 1], kernel = [1, 1], kind = "max") : !fx.tensor<f32[1, 4, 7, 7]>
  func.return
}

// -----
// CHECK: fx.embedding: indices are i32 or i64
func.func @f(%x: !fx.tensor<f32[2, 4]>) {
  %y = fx.embedding(%x, %x) : !fx.tensor<f32[2, 4, 4]>
  func.return
}

// -----
// CHECK: fx.call: the target must read like "aten.relu.default"
func.func @f(%x: !fx.tensor<f32[2, 4]>) {
  fx.call "relu"(%x)
  func.return
}

// -----
// CHECK: fx.call: an effect names a missing operand
func.func @f(%x: !fx.tensor<f32[2, 4]>) {
  fx.call "aten.relu_.default"(%x) effects(writes = [1])
  func.return
}

// -----
// CHECK: fx.call: binds a symbol that no result has
func.func @f(%x: !fx.tensor<f32[2, 4]>) {
  fx.call "aten.item.default"(%x) effects(binds = ["u0"])
  func.return
}

// -----
// CHECK: fx.scalar: must return one scalar
func.func @f() {
  %y = fx.scalar() : !fx.tensor<f32[2, 4]>
  func.return
}

// -----
// CHECK: fx.fused: fx.write cannot be fused
func.func @f(%x: !fx.tensor<f32[2, 4]>) {
  %y = fx.fused(%x, kind = "loop") : !fx.tensor<f32[2, 4]> {
  ^bb0(%a: !fx.tensor<f32[2, 4]>):
    %b = fx.write(%a, %a) : !fx.tensor<f32[2, 4]>
    fx.yield(%b)
  }
  func.return
}

// -----
// CHECK: fx.graph: needs exactly one fx.return
func.func @f() {
  fx.graph() {
    fx.return()
    fx.return()
  }
  func.return
}

// -----
// CHECK: fx.autocast_enter: 'dtype' must be "bf16" or "f16" or none
func.func @f() {
  fx.autocast_enter("f32")
  func.return
}
