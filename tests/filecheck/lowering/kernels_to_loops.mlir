// RUN: fxdnn-opt %s -p kernel-to-loops --print-op-generic | fxdnn-opt | filecheck %s
// RUN: fxdnn-opt %s -p 'kernel-to-loops{lanes=16},kernel-to-llvm{assembly=true}' | filecheck %s --check-prefix WIDE

!small = !fx.tensor<bf16[3, 7]>
!any = !fx.tensor<f32[s0, 64]>
!x = !fx.tensor<f32[60, 768]>
!y = !fx.tensor<f32[60, 64]>
!panels = !fx.tensor<f32[4, 768, 16]>

// A function, a conversion and a masked access are one op each. So little work stays on the calling thread.
// CHECK-LABEL: vec.kernel @small
// CHECK-NEXT:    vec.parallel(1, threaded = false)
// CHECK:           [[STORED:%.*]] = vec.masked_load(%x + 32, count = 5) : vector<8xi16>
// CHECK-NEXT:      [[X:%.*]] = vec.unpack([[STORED]], "bf16") : vector<8xf32>
// CHECK-NEXT:      [[Y:%.*]] = vec.pointwise("erf", {{\[}}[[X]]]) : vector<8xf32>
// CHECK-NEXT:      [[ROUNDED:%.*]] = vec.convert([[Y]], "bf16") : vector<8xf32>
// CHECK-NEXT:      [[PACKED:%.*]] = vec.pack([[ROUNDED]], "bf16") : vector<8xi16>
// CHECK-NEXT:      vec.masked_store(%out + 32, [[PACKED]], count = 5)
// WIDE-LABEL:  kernel.native @small
// WIDE-NEXT:     kernel.assembly "{{.*}}llvm.masked.store.v16i16.p0
kernel.loop @small(%x: !small) -> !small {
  %y = fx.erf(%x) : !small
  kernel.yield(%y)
}

// Symbolic sizes stand where they are used. A row of 64 needs no mask.
// CHECK-LABEL: vec.kernel @any
// CHECK-NEXT:    vec.parallel(s0, threaded = ge(expr("{{[0-9]+}}*s0"), 100000))
// CHECK-NOT:       masked
// CHECK:           vec.reduce("max_skipping_nan", %{{.*}}) : f32
// CHECK:           vec.reduce("sum", %{{.*}}) : f32
// CHECK-NOT:       masked
kernel.loop @any(%x: !any) -> !any {
  %y = fx.softmax(%x, dim = 1) : !any
  kernel.yield(%y)
}

// The schedule shows in the loops. Whole tiles cover the rows, so there is one micro-kernel.
// CHECK-LABEL: vec.kernel @linear
// CHECK:         scf.for %first = %c0 to %c768 step %c256
// CHECK:           scf.for %row = %c0 to %rows step %c5
// CHECK:             [[TILE:%.*]] = vec.matmul([spaced(%x + {{.*}}, 3072, 5), 4], {{.*}}, 256, unroll = 2, {{.*}} : vector<5x2x8xf32>
// CHECK-NEXT:        vec.store_tile(%sums, [[TILE]], 64, add = gt(%first, 0))
// CHECK-NOT:         vec.matmul
// CHECK:             vec.pointwise("gelu"
kernel.linear @linear(%x: !x, %panels: !panels) -> !y schedule<tile = [5, 2], k_block = 256, unroll = 2> {
  %w = kernel.unpack(%panels) : !fx.tensor<f32[64, 768]>
  %y = fx.linear(%x, %w) : !y
  %z = fx.gelu(%y) : !y
  kernel.yield(%z)
}

// CHECK-NOT: @unused
kernel.loop @unused(%x: !small) -> !small {
  %y = fx.abs(%x) : !small
  kernel.yield(%y)
}

func.func @main(%x: !small, %y: !any, %z: !x, %panels: !panels) -> (!small, !any, !y) {
  %a = kernel.launch(@small, [%x]) : !small
  %b = kernel.launch(@any, [%y]) : !any
  %c = kernel.launch(@linear, [%z, %panels]) : !y
  func.return %a, %b, %c : !small, !any, !y
}
