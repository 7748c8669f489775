// RUN: fxdnn-opt %s -p lower-to-onednn | filecheck %s
// RUN: fxdnn-opt %s -p 'lower-to-onednn{in_place=false}' | filecheck %s --check-prefix APART

!m = !fx.tensor<f32[4, 8]>
!w = !fx.tensor<f32[8, 8]>
!wide = !fx.tensor<f32[4, 16]>

// Both products have the strides of their halves, and so are computed there.
// CHECK-LABEL: @into_a_concat
// CHECK:         %[[A:.*]] = onednn.matmul({{.*}}) : !fx.tensor<f32[4, 8] strides [16, 1]>
// CHECK:         %[[B:.*]] = onednn.matmul({{.*}}) : !fx.tensor<f32[4, 8] strides [16, 1]>
// CHECK-NEXT:    onednn.concat([%[[A]], %[[B]]], dim = 1)
// APART-LABEL: @into_a_concat
// APART-NOT:     strides [16, 1]
// APART:         func.return
func.func @into_a_concat(%x: !m, %y: !m, %w: !w {fx.weight = "w"}) -> !wide {
  %a = fx.linear(%x, %w) : !m
  %b = fx.linear(%y, %w) : !m
  %c = fx.concat([%a, %b], dim = 1) : !wide
  func.return %c : !wide
}

// A part that is returned, or one of a concat that is written, keeps memory of its own.
// CHECK-LABEL: @not_into_a_concat
// CHECK-NOT:     onednn.matmul({{.*}}strides [16, 1]
// CHECK:         func.return
func.func @not_into_a_concat(%x: !m, %w: !w, %row: !fx.tensor<f32[16]>) -> (!m, !wide, !wide, !m) {
  %a = fx.linear(%x, %w) : !m
  %c = fx.concat([%a, %x], dim = 1) : !wide
  %b = fx.linear(%a, %w) : !m
  %d = fx.concat([%b, %b], dim = 1) : !wide
  %written = fx.write(%d, %row) : !wide
  %e = fx.tanh(%b) : !m
  func.return %a, %c, %written, %e : !m, !wide, !wide, !m
}

// A part that stands twice is computed in its first place and copied to the second.
// CHECK-LABEL: @twice
// CHECK:         onednn.concat([%[[A:.*]], %x, %[[A]]], dim = 0)
func.func @twice(%x: !m) -> (!fx.tensor<f32[12, 8]>, !m) {
  %a = fx.tanh(%x) : !m
  %c = fx.concat([%a, %x, %a], dim = 0) : !fx.tensor<f32[12, 8]>
  %later = fx.sigmoid(%a) : !m
  func.return %c, %later : !fx.tensor<f32[12, 8]>, !m
}

// CHECK-LABEL: @slices_in_place
// CHECK-NOT:     {{onednn.reorder|fx.copy}}
// CHECK:         func.return
func.func @slices_in_place(%x: !wide, %w: !w) -> !m {
  %half = fx.slice(%x, dim = 1, start = 8) : !fx.tensor<f32[4, 8] strides [16, 1]>
  %dense = fx.copy(%half) : !m
  %y = fx.linear(%dense, %w) : !m
  func.return %y : !m
}

// A copy stays if it is returned, or if its source is written later.
// CHECK-LABEL: @copies_that_matter
// CHECK-NEXT:    %[[OLD:.*]] = onednn.reorder(%x)
// CHECK-NEXT:    fx.write(%x, %y)
// CHECK-NEXT:    %[[T:.*]] = onednn.eltwise(%[[OLD]], tanh)
// CHECK-NEXT:    onednn.reorder(%[[T]])
func.func @copies_that_matter(%x: !m, %y: !m) -> (!m, !m) {
  %old = fx.copy(%x) : !m
  %new = fx.write(%x, %y) : !m
  %t = fx.tanh(%old) : !m
  %twin = fx.copy(%t) : !m
  func.return %t, %twin : !m, !m
}
