// RUN: %roundtrip | filecheck %s
// RUN: fxdnn-opt %s -p kernel-to-llvm | filecheck %s --check-prefix NATIVE

!t = !fx.tensor<f32[s0, 8]>

// CHECK:      vec.kernel @k(%x: !fx.tensor<f32[s0, 8]>) -> (%y: !fx.tensor<f32[s0, 8]>) scratch 64 {
// CHECK-NEXT:   vec.parallel(s0 div 2, threaded = gt(s0, 100)) as (%begin, %end, %scratch) {
// CHECK-NEXT:     %one, %size = vec.let(1, expr("8*s0"))
// CHECK-NEXT:     %a, %b = vec.let(%begin - (%end - 1) * 2, f32x4(1.0, -0.0, inf, nan)) : i64, vector<4xf32>
// CHECK:            %row = vec.let(%x + %i * 64) : !vec.ptr
// CHECK-NEXT:       %tile = vec.matmul([spaced(%row, 32, 2), 4], {{\[\[}}%x], 0], 8, unroll = 2) : vector<2x1x8xf32>
// CHECK-NEXT:       vec.store_tile(%scratch, %tile, 32)
// CHECK-NEXT:       %half = vec.mul(%tile[1, 0], 0.5) : vector<8xf32>
// CHECK-NEXT:       %z = vec.pointwise("tanh", [%half]) : vector<8xf32>
// CHECK-NEXT:       vec.masked_store(%y + %i * 64, %z, count = 3, stride = 2)
// CHECK:        vec.return(i32(0))

// NATIVE:     kernel.native @k : {{.*}} numbers <{{.*}}["i64", s0]{{.*}}> scratch <64>
// NATIVE:       "llvm.fmuladd.v8f32"
// NATIVE:       "llvm.masked.scatter.v8f32.v8p0"
// NATIVE:       llvm.call @GOMP_parallel
vec.kernel @k(%x: !t) -> (%y: !t) scratch 64 {
  vec.parallel(s0 div 2, threaded = gt(s0, 100)) as (%begin, %end, %scratch) {
    %one, %size = vec.let(1, expr("8*s0"))
    %a, %b = vec.let((%begin) - ((%end - 1) * 2), f32x4(1.0, -0.0, inf, nan)) : i64, vector<4xf32>
    scf.for %i = %begin to %end step %one : i64 {
      %row = vec.let(%x + %i * 64) : !vec.ptr
      %tile = vec.matmul([spaced(%row, 32, 2), 4], [[%x], 0], depth = 8, unroll = 2) : vector<2x1x8xf32>
      vec.store_tile(%scratch, %tile, 32, add = false)
      %half = vec.mul(%tile[1, 0], 0.5) : vector<8xf32>
      %z = vec.pointwise("tanh", [%half]) : vector<8xf32>
      vec.masked_store(%y + %i * 64, %z, stride = 2, count = 3)
    }
  }
  vec.return(i32(0))
}

func.func @main(%x: !t) -> !t {
  %y = kernel.launch(@k, [%x]) : !t
  func.return %y : !t
}
