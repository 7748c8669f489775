// RUN: fxdnn-opt %s -p fx-forward-writes | filecheck %s

!t = !fx.tensor<f32[2, 3]>
!flat = !fx.tensor<f32[6]>
!row = !fx.tensor<f32[1, 3]>
!turned = !fx.tensor<f32[3, 2] strides [1, 3]>

// CHECK-LABEL: @residual
// CHECK-NEXT:    %out = fx.exp(%x)
// CHECK-NEXT:    %sum = fx.add(%out, %x)
// CHECK-NEXT:    %relu = fx.relu(%sum)
// CHECK-NEXT:    func.return %relu
func.func @residual(%x: !t) -> !t {
  %out = fx.exp(%x) : !t
  %sum = fx.add(%out, %x) : !t
  %added = fx.write(%out, %sum) : !t
  %relu = fx.relu(%added) : !t
  %done = fx.write(%added, %relu) : !t
  func.return %done : !t
}

// CHECK-LABEL: @through_whole_views
// CHECK-NOT:     fx.{{write|copy}}
// CHECK:         func.return %negated
func.func @through_whole_views(%x: !t) -> !turned {
  %out = fx.exp(%x) : !t
  %flat = fx.reshape(%out) : !flat
  %doubled = fx.mul(%flat, 2) : !flat
  %first = fx.write(%flat, %doubled) : !flat
  %back = fx.reshape(%first) : !t
  %turned = fx.permute(%back, [1, 0]) : !turned
  %negated = fx.neg(%turned) : !turned
  %second = fx.write(%turned, %negated) : !turned
  func.return %second : !turned
}

// CHECK-LABEL: @broadcast_and_cast
// CHECK-NEXT:    %[[WIDE:.*]] = fx.expand(%source)
// CHECK-NEXT:    %filled = fx.copy(%[[WIDE]]) : !fx.tensor<f32[2, 3]>
// CHECK-NEXT:    func.return %filled
func.func @broadcast_and_cast(%x: !t, %source: !fx.tensor<i64[3]>) -> !t {
  %out = fx.exp(%x) : !t
  %filled = fx.write(%out, %source) : !t
  func.return %filled : !t
}

// The source lives on, so the partial write must go to a copy.
// CHECK-LABEL: @shared_source
// CHECK:         %whole = fx.copy(%source)
// CHECK:         fx.write(%row, %new)
func.func @shared_source(%x: !t, %new: !row) -> (!t, !t) {
  %out = fx.exp(%x) : !t
  %source = fx.neg(%x) : !t
  %whole = fx.write(%out, %source) : !t
  %row = fx.slice(%whole, dim = 0) : !row
  %part = fx.write(%row, %new) : !row
  func.return %whole, %source : !t, !t
}

// CHECK-LABEL: @older_alias_is_read
// CHECK:         fx.write(%out, %x)
func.func @older_alias_is_read(%x: !t) -> !t {
  %out = fx.exp(%x) : !t
  %row = fx.slice(%out, dim = 0) : !row
  %written = fx.write(%out, %x) : !t
  %sum = fx.add(%written, %row) : !t
  func.return %sum : !t
}

// CHECK-LABEL: @escaped
// CHECK:         fx.write(%out, %x)
func.func @escaped(%x: !t) -> !t {
  %out = fx.exp(%x) : !t
  %seen = fx.call "aten.neg.default"(%out) effects(order = "io") : !t
  %written = fx.write(%out, %x) : !t
  func.return %written : !t
}

// CHECK-LABEL: @not_local
// CHECK:         fx.write(%x, %new)
// CHECK:         fx.write(%w, %new)
func.func @not_local(%x: !t, %w: !t {fx.weight = "w"}) {
  %new = fx.exp(%x) : !t
  %input = fx.write(%x, %new) : !t
  %buffer = fx.write(%w, %new) : !t
  func.return
}

// CHECK-LABEL: @unread
// CHECK:         fx.write(%top, %new)
// CHECK-NEXT:    %read = fx.neg(%out)
// CHECK-NEXT:    func.return %read
func.func @unread(%x: !t, %new: !row) -> !t {
  %out = fx.exp(%x) : !t
  %top = fx.slice(%out, dim = 0) : !row
  %needed = fx.write(%top, %new) : !row
  %read = fx.neg(%out) : !t
  %bottom = fx.slice(%out, dim = 0, start = 1) : !row
  %late = fx.write(%bottom, %new) : !row
  %doubled = fx.mul(%late, 2) : !row
  %later = fx.write(%late, %doubled) : !row
  func.return %read : !t
}
