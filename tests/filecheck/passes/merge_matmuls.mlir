// RUN: fxdnn-opt %s -p fx-merge-matmuls | filecheck %s
// RUN: fxdnn-opt %s -p 'fx-merge-matmuls{wide=false}' | filecheck %s --check-prefix=NO-WIDE
// RUN: fxdnn-opt %s -p 'fx-merge-matmuls{batched=false}' | filecheck %s --check-prefix=NO-BATCH
// RUN: fxdnn-opt %s -p 'fx-merge-matmuls{max_batched_elements=11}' | filecheck %s --check-prefix=NO-BATCH

!x = !fx.tensor<f32[3, 4]>
!w = !fx.tensor<f32[4, 4]>
!b = !fx.tensor<f32[4]>

// CHECK-LABEL: @one_input
// CHECK-NEXT:    %[[W:.*]] = fx.concat([%u, %v, %w], dim = 0)
// CHECK:         %[[WIDE:.*]] = fx.linear(%x, %[[W]], %{{.*}}) : !fx.tensor<f32[s0, 10]>
// CHECK-NOT:     fx.linear
// CHECK:         fx.slice(%[[WIDE]], dim = 1, start = 8)
// NO-WIDE-LABEL: @one_input
// NO-WIDE-NEXT:    %q = fx.linear
func.func @one_input(%x: !fx.tensor<f32[s0, 4]>, %u: !w {fx.weight = "u"}, %v: !w {fx.weight = "v"}, %w: !fx.tensor<f32[2, 4]> {fx.weight = "w"}, %b: !b {fx.weight = "b"}) -> (!fx.tensor<f32[s0, 4]>, !fx.tensor<f32[s0, 2]>) {
  %q = fx.linear(%x, %u, %b) : !fx.tensor<f32[s0, 4]>
  %gate = fx.silu(%q) : !fx.tensor<f32[s0, 4]>
  %k = fx.linear(%x, %v) : !fx.tensor<f32[s0, 4]>
  %y = fx.mul(%gate, %k) : !fx.tensor<f32[s0, 4]>
  %z = fx.linear(%x, %w) : !fx.tensor<f32[s0, 2]>
  func.return %y, %z : !fx.tensor<f32[s0, 4]>, !fx.tensor<f32[s0, 2]>
}

// CHECK-LABEL: @write_between
// CHECK-NEXT:    %a = fx.linear
// CHECK-NEXT:    fx.write
// CHECK-NEXT:    %c = fx.linear
func.func @write_between(%x: !x, %u: !w {fx.weight = "u"}, %v: !w {fx.weight = "v"}) -> (!x, !x) {
  %a = fx.linear(%x, %u) : !x
  %new = fx.write(%x, %a) : !x
  %c = fx.linear(%x, %v) : !x
  func.return %a, %c : !x, !x
}

// CHECK-LABEL: @varying_weight
// CHECK-NEXT:    %a = fx.linear
// CHECK-NEXT:    %c = fx.linear
func.func @varying_weight(%x: !x, %u: !w {fx.weight = "u"}, %v: !w) -> (!x, !x) {
  %a = fx.linear(%x, %u) : !x
  %c = fx.linear(%x, %v) : !x
  func.return %a, %c : !x, !x
}

// CHECK-LABEL: @concat_cancels
// CHECK-NEXT:    fx.concat([%v, %u], dim = 0)
// CHECK-NEXT:    fx.linear
// CHECK-NOT:     fx.concat
// CHECK:         fx.relu
func.func @concat_cancels(%x: !x, %u: !w {fx.weight = "u"}, %v: !w {fx.weight = "v"}) -> !fx.tensor<f32[3, 8]> {
  %a = fx.linear(%x, %u) : !x
  %c = fx.linear(%x, %v) : !x
  %both = fx.concat([%c, %a], dim = 1) : !fx.tensor<f32[3, 8]>
  %y = fx.relu(%both) : !fx.tensor<f32[3, 8]>
  func.return %y : !fx.tensor<f32[3, 8]>
}

// CHECK-LABEL: @concat_of_rows
// CHECK-NEXT:    %a = fx.linear
// CHECK-NEXT:    %c = fx.linear
func.func @concat_of_rows(%x: !x, %u: !w {fx.weight = "u"}, %v: !w {fx.weight = "v"}) -> !fx.tensor<f32[6, 4]> {
  %a = fx.linear(%x, %u) : !x
  %c = fx.linear(%x, %v) : !x
  %both = fx.concat([%c, %a], dim = 0) : !fx.tensor<f32[6, 4]>
  func.return %both : !fx.tensor<f32[6, 4]>
}

// The third linear needs the first, so it stays.
// CHECK-LABEL: @towers
// CHECK:         fx.matmul({{.*}}) : !fx.tensor<f32[2, 3, 4]>
// CHECK:         %d = fx.linear
// NO-BATCH-LABEL: @towers
// NO-BATCH-NOT:     fx.matmul
// NO-BATCH:         func.return %d, %c
func.func @towers(%x: !x, %y: !x, %u: !w {fx.weight = "u"}, %v: !w {fx.weight = "v"}, %b: !b {fx.weight = "b"}) -> (!x, !x) {
  %a = fx.linear(%x, %u, %b) : !x
  %d = fx.linear(%a, %v) : !x
  %r = fx.relu(%y) : !x
  %c = fx.linear(%r, %v) : !x
  func.return %d, %c : !x, !x
}
