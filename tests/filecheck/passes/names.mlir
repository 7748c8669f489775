// RUN: fxdnn-opt %s --split-input-file -p 'fx-fuse-tails,fx-fuse-loops,lower-to-onednn{generated_kernels=true tiled_products=true},fx-cse,fx-hoist,fx-dedup,fx-name' | filecheck %s
// RUN: fxdnn-opt %s --split-input-file --O2-fixed --fx-name | filecheck %s
// RUN: fxdnn-opt %s --split-input-file --O2-fixed --pretty | fxdnn-opt --split-input-file | filecheck %s

// Layers share their code, so its names have no indices. A reshape that undoes the one before it is dropped.
// CHECK-LABEL: func.func @main
// CHECK-NEXT:    %up_prepared, %down_prepared, {{.*}} = func.call @prepare
// CHECK:         func.call @layers.up_to_down(
// CHECK:         func.call @layers.up_to_down(
// CHECK:       kernel.linear @linear_gelu.layers.up(
// CHECK:       kernel.linear @linear.layers.down(
// CHECK:       func.func private @layers.up_to_down(%{{.*}}, %up_prepared: {{.*}}, %down_prepared:
// CHECK-NEXT:    %up = kernel.launch(@linear_gelu.layers.up,
// CHECK-NEXT:    %down = kernel.launch(@linear.layers.down, [%up, %down_prepared])
!x = !fx.tensor<f32[2, 8, 256]>
!h = !fx.tensor<f32[2, 8, 512]>
!u = !fx.tensor<f32[512, 256]>
!d = !fx.tensor<f32[256, 512]>
func.func @main(%x: !x, %u0: !u {fx.weight = "a"}, %d0: !d {fx.weight = "b"}, %u1: !u {fx.weight = "c"}, %d1: !d {fx.weight = "d"}) -> !x {
  %0 = fx.linear(%x, %u0) : !h loc("layers.0.up"("m.py":1:0))
  %1 = fx.gelu(%0) : !h loc("layers.0"("m.py":1:0))
  %2 = fx.linear(%1, %d0) : !x loc("layers.0.down"("m.py":2:0))
  %3 = fx.linear(%2, %u1) : !h loc("layers.1.up"("m.py":1:0))
  %4 = fx.gelu(%3) : !h loc("layers.1"("m.py":1:0))
  %5 = fx.linear(%4, %d1) : !x loc("layers.1.down"("m.py":2:0))
  func.return %5 : !x
}

// -----

// Any module's name gives a valid one, and two kernels never get the same. A value keeps the name that it has.
// CHECK-LABEL: func.func @main
// CHECK-NEXT:    %ln2 = kernel.launch(@exp.ln2,
// CHECK-NEXT:    %mine = kernel.launch(@exp.ln2_1,
// CHECK-NEXT:    %a__b_ = kernel.launch(@exp.a__b_,
// CHECK-NEXT:    %0 = kernel.launch(@exp_{{[0-9a-f]+}},
func.func @main(%a: !fx.tensor<f32[4]>, %b: !fx.tensor<f32[5]>, %c: !fx.tensor<f32[6]>, %d: !fx.tensor<f32[7]>) -> (!fx.tensor<f32[4]>, !fx.tensor<f32[5]>, !fx.tensor<f32[6]>, !fx.tensor<f32[7]>) {
  %0 = fx.exp(%a) : !fx.tensor<f32[4]> loc("0.ln_2"("m.py":1:0))
  %mine = fx.exp(%b) : !fx.tensor<f32[5]> loc("1.ln_2"("m.py":1:0))
  %1 = fx.exp(%c) : !fx.tensor<f32[6]> loc("a\22 bé"("m.py":1:0))
  %2 = fx.exp(%d) : !fx.tensor<f32[7]>
  func.return %0, %mine, %1, %2 : !fx.tensor<f32[4]>, !fx.tensor<f32[5]>, !fx.tensor<f32[6]>, !fx.tensor<f32[7]>
}
