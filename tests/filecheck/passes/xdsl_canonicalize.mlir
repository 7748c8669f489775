// RUN: fxdnn-opt %s -p canonicalize | filecheck %s

!t = !fx.tensor<f32[2, 2]>
!turned = !fx.tensor<f32[2, 2] strides [1, 2]>

// CHECK-LABEL: @no_ops_and_views
// CHECK-NEXT:    %out = fx.sin(%x)
// CHECK-NEXT:    func.return %out
func.func @no_ops_and_views(%x: !t) -> !t {
  %a = fx.mul(%x, 1) : !t
  %b = fx.permute(%a, [1, 0]) : !turned
  %c = fx.permute(%b, [1, 0]) : !t
  %out = fx.sin(%c) : !t
  func.return %out : !t
}

// CHECK-LABEL: @a_result_stays_new
// CHECK-NEXT:    fx.copy(%x)
func.func @a_result_stays_new(%x: !t) -> !t {
  %a = fx.mul(%x, 1) : !t
  func.return %a : !t
}

// CHECK-LABEL: @a_copy_before_a_write_stays
// CHECK-NEXT:    %old = fx.copy(%x)
// CHECK:         fx.sub(%old, %x)
func.func @a_copy_before_a_write_stays(%x: !t) -> !t {
  %old = fx.copy(%x) : !t
  %n = fx.neg(%x) : !t
  %w = fx.write(%x, %n) : !t
  %out = fx.sub(%old, %x) : !t
  func.return %out : !t
}
