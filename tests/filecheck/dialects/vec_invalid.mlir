// RUN: fxdnn-opt %s --split-input-file --verify-diagnostics | filecheck %s

// CHECK: vec.add: f32 meets i32
vec.kernel @k(%x: !fx.tensor<f32[s0]>) -> (%y: !fx.tensor<f32[s0]>) {
  %a = vec.load(%x) : f32
  %b = vec.add(%a, i32(1)) : f32
  vec.return(i32(0))
}

// -----

// CHECK: vec.add: 4 lanes meet 8
vec.kernel @k(%x: !fx.tensor<f32[s0]>) -> (%y: !fx.tensor<f32[s0]>) {
  %a = vec.add(f32x4(1.0), f32x8(1.0)) : vector<8xf32>
  vec.return(i32(0))
}

// -----

// CHECK: vec.lt: does not give f32, but i1
vec.kernel @k(%x: !fx.tensor<f32[s0]>) -> (%y: !fx.tensor<f32[s0]>) {
  %a = vec.lt(f32(1.0), 2.0) : f32
  vec.return(i32(0))
}

// -----

// CHECK: vec.sqrt: 'sqrt' cannot take i64
vec.kernel @k(%x: !fx.tensor<f32[s0]>) -> (%y: !fx.tensor<f32[s0]>) {
  %a = vec.sqrt(4) : i64
  vec.return(i32(0))
}

// -----

// CHECK: vec.let: a float meets i64
vec.kernel @k(%x: !fx.tensor<f32[s0]>) -> (%y: !fx.tensor<f32[s0]>) {
  %a = vec.let(s0 * 0.5)
  vec.return(i32(0))
}

// -----

// CHECK: vec.let: 'mul' cannot take ptr
vec.kernel @k(%x: !fx.tensor<f32[s0]>) -> (%y: !fx.tensor<f32[s0]>) {
  %a = vec.let(%x * 2) : !vec.ptr
  vec.return(i32(0))
}

// -----

// CHECK: vec.let: 'twice' is neither a function nor a type
vec.kernel @k(%x: !fx.tensor<f32[s0]>) -> (%y: !fx.tensor<f32[s0]>) {
  %a = vec.let(twice(2))
  vec.return(i32(0))
}

// -----

// CHECK: vec.load: 'address' must be an address
vec.kernel @k(%x: !fx.tensor<f32[s0]>) -> (%y: !fx.tensor<f32[s0]>) {
  %a = vec.load(64) : f32
  vec.return(i32(0))
}

// -----

// CHECK: vec.pointwise: 'function' must be the name of a pointwise function
vec.kernel @k(%x: !fx.tensor<f32[s0]>) -> (%y: !fx.tensor<f32[s0]>) {
  %a = vec.pointwise("gelo", [f32(1.0)]) : f32
  vec.return(i32(0))
}

// -----

// CHECK: vec.matmul: the arguments and the result do not go together
vec.kernel @k(%x: !fx.tensor<f32[s0]>) -> (%y: !fx.tensor<f32[s0]>) {
  %t = vec.matmul([[%x], 4], [[%x], 32], 8) : vector<2x1x8xf32>
  vec.return(i32(0))
}

// -----

// CHECK: vec.store: no such part
vec.kernel @k(%x: !fx.tensor<f32[s0]>) -> (%y: !fx.tensor<f32[s0]>) {
  %t = vec.matmul([[%x], 4], [[%x], 32], 8) : vector<1x1x8xf32>
  vec.store(%y, %t[1, 0])
  vec.return(i32(0))
}

// -----

// CHECK: vec.let: uses %b before its definition
vec.kernel @k(%x: !fx.tensor<f32[s0]>) -> (%y: !fx.tensor<f32[s0]>) {
  %a = vec.let(%b + 1)
  %b = vec.let(1)
  vec.return(i32(0))
}

// -----

// CHECK: vec.store: uses %a before its definition, or from outside its vec.parallel
vec.kernel @k(%x: !fx.tensor<f32[s0]>) -> (%y: !fx.tensor<f32[s0]>) {
  %a = vec.load(%x) : f32
  vec.parallel(8, threaded = true) as (%begin, %end, %scratch) {
    vec.store(%y, %a)
  }
  vec.return(i32(0))
}

// -----

// CHECK: scf.for: the step must be positive
vec.kernel @k(%x: !fx.tensor<f32[s0]>) -> (%y: !fx.tensor<f32[s0]>) {
  %zero, %ten = vec.let(0, 10)
  scf.for %i = %zero to %ten step %zero : i64 {
  }
  vec.return(i32(0))
}

// -----

// CHECK: scf.if: a region yields other types than it must
vec.kernel @k(%x: !fx.tensor<f32[s0]>) -> (%y: !fx.tensor<f32[s0]>) {
  %c, %n = vec.let(true, 1) : i1, i64
  %a = scf.if %c -> (f32) {
    scf.yield %n : i64
  } else {
    scf.yield %n : i64
  }
  vec.return(i32(0))
}

// -----

// CHECK: arith.constant: cannot be in a vec.kernel
vec.kernel @k(%x: !fx.tensor<f32[s0]>) -> (%y: !fx.tensor<f32[s0]>) {
  %a = arith.constant 1 : i64
  vec.return(i32(0))
}

// -----

// CHECK: vec.let: belongs in a vec.kernel
%a = vec.let(1)
