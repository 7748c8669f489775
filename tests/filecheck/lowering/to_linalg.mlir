// RUN: fxdnn-opt %s --split-input-file --fx-to-linalg | fxdnn-opt --split-input-file | filecheck %s
// tests/lowering/to_linalg runs these on IREE.

// Arguments keep their order and their names. Sizes are read from them.
// CHECK:       builtin.module attributes {fx.assumes = ["s0 <= 512", "s0 % 2 == 0"]}
// CHECK-LABEL: func.func @main(
// CHECK-SAME:      %w: tensor<16x8xf32> {fx.weight = "fc.weight"}, %unused: tensor<2xi1>,
// CHECK-SAME:      %x: tensor<?x8xf32> {fx.name = "x", fx.sizes = ["s0", "8"]}) -> tensor<?x16xf32>
// CHECK:         %s0 = tensor.dim %x
// CHECK:         tensor.empty(%s0) : tensor<?x16xf32>
// CHECK:         linalg.fill
// CHECK:         linalg.generic {{.*}} -> (d0, d2)>, {{.*}} -> (d1, d2)>, {{.*}}"reduction"]} ins(%x, %w :
// CHECK-NEXT:    ^bb0
// CHECK-NEXT:      arith.mulf
// CHECK-NEXT:      arith.addf
// CHECK-NEXT:      linalg.yield
// CHECK:           math.tanh
// CHECK-NOT:   func.func
builtin.module attributes {
    fx.symbols = #fx.literal<[["s0", 4, none, 512]]>, fx.guards = #fx.literal<[expr("s0 % 2 == 0")]>} {
  func.func @main(%w: !fx.tensor<f32[16, 8]> {fx.weight = "fc.weight"}, %unused: !fx.tensor<bool[2]>,
                  %x: !fx.tensor<f32[s0, 8] strides [1, s0]> {fx.name = "x"}) -> !fx.tensor<f32[s0, 16]> {
    %h = fx.linear(%x, %w) : !fx.tensor<f32[s0, 16]>
    %y = func.call @tail(%h) : (!fx.tensor<f32[s0, 16]>) -> !fx.tensor<f32[s0, 16]>
    func.return %y : !fx.tensor<f32[s0, 16]>
  }
  func.func private @tail(%h: !fx.tensor<f32[s0, 16]>) -> !fx.tensor<f32[s0, 16]> {
    %y = fx.fused(%h, kind = "loop") : !fx.tensor<f32[s0, 16]> {
    ^bb0(%a: !fx.tensor<f32[s0, 16]>):
      %b = fx.tanh(%a) : !fx.tensor<f32[s0, 16]>
      fx.yield(%b)
    }
    func.return %y : !fx.tensor<f32[s0, 16]>
  }
}

// -----

// A function that `math` lacks is its code from the table. 16-bit floats compute in f32.
// CHECK-LABEL: func.func @from_the_table
// CHECK:         arith.extf {{.*}} : f16 to f32
// CHECK-NEXT:    arith.cmpf ogt
// CHECK-NEXT:    arith.mulf
// CHECK-NEXT:    arith.select
// CHECK-NEXT:    arith.truncf {{.*}} : f32 to f16
func.func @from_the_table(%x: !fx.tensor<f16[4]>) -> !fx.tensor<f16[4]> {
  %y = fx.leaky_relu(%x, 0.1) : !fx.tensor<f16[4]>
  func.return %y : !fx.tensor<f16[4]>
}

// CHECK-LABEL: func.func @reshape
// CHECK:         tensor.collapse_shape %x {{\[}}[0 : i64, 1 : i64], [2 : i64]] : tensor<?x?x6xf32> into tensor<?x6xf32>
// CHECK-NEXT:    tensor.expand_shape {{.*}} into tensor<?x2x3xf32>
func.func @reshape(%x: !fx.tensor<f32[s0, s1, 6]>) -> !fx.tensor<f32["s0*s1", 2, 3]> {
  %y = fx.reshape(%x) : !fx.tensor<f32["s0*s1", 2, 3]>
  func.return %y : !fx.tensor<f32["s0*s1", 2, 3]>
}

// A view that was taken before a write sees it.
// CHECK-LABEL: func.func @write
// CHECK:         %[[NEW:.*]] = tensor.insert_slice %part into %{{.*}}[1] [2] [2]
// CHECK-NEXT:    %seen = tensor.extract_slice %[[NEW]][0] [3] [1]
// CHECK-NEXT:    func.return %seen
func.func @write(%x: !fx.tensor<f32[4]>, %part: !fx.tensor<f32[2]>) -> !fx.tensor<f32[3]> {
  %y = fx.copy(%x) : !fx.tensor<f32[4]>
  %seen = fx.slice(%y, dim = 0) : !fx.tensor<f32[3]>
  %odd = fx.slice(%y, dim = 0, start = 1, step = 2) : !fx.tensor<f32[2] strides [2]>
  %done = fx.write(%odd, %part) : !fx.tensor<f32[2] strides [2]>
  func.return %seen : !fx.tensor<f32[3]>
}

// CHECK-LABEL: func.func @numbers
// CHECK-SAME:      %n: i64 {{.*}} -> (tensor<?xf32>, i64)
// CHECK:         %s0 = arith.floordivsi
func.func @numbers(%x: !fx.tensor<f32["2*s0 + 1"]>, %n: !fx.scalar<s1>)
    -> (!fx.tensor<f32["2*s0 + 1"]>, !fx.scalar<"max(s0 - s1, -3) + (-s0) % 5">) {
  %y = fx.mul(%x, expr("sqrt(s0) / s1 if s0 > 1 and not s1 == 3 else 0.5")) : !fx.tensor<f32["2*s0 + 1"]>
  %m = fx.scalar() : !fx.scalar<"max(s0 - s1, -3) + (-s0) % 5">
  func.return %y, %m : !fx.tensor<f32["2*s0 + 1"]>, !fx.scalar<"max(s0 - s1, -3) + (-s0) % 5">
}

// -----

// A size that is not known to be the result's may be 1, and then broadcasts.
// CHECK-LABEL: func.func @maybe_one
// CHECK:         arith.minsi
// CHECK:         tensor.extract %y
builtin.module attributes {fx.symbols = #fx.literal<[["s0", 5, none, none], ["s1", 1, none, none]]>} {
  func.func @maybe_one(%x: !fx.tensor<f32[s0]>, %y: !fx.tensor<f32[s1]>) -> !fx.tensor<f32[s0]> {
    %z = fx.add(%x, %y) : !fx.tensor<f32[s0]>
    func.return %z : !fx.tensor<f32[s0]>
  }
}
