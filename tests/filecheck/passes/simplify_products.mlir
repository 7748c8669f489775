// RUN: fxdnn-opt %s -p fx-simplify-products | filecheck %s --check-prefixes=CHECK,DEFAULT
// RUN: fxdnn-opt %s -p 'fx-simplify-products{pointwise_convs=true}' | filecheck %s --check-prefix=POINTWISE
// RUN: fxdnn-opt %s -p 'fx-simplify-products{patch_convs=true}' | filecheck %s --check-prefix=PATCH
// RUN: fxdnn-opt %s -p 'fx-simplify-products{pad_to=4}' | filecheck %s --check-prefix=PAD

!image = !fx.tensor<f32[2, 3, 5, 4]>

// CHECK-LABEL: @flattened_batch
// CHECK-NEXT:    %[[Y:.*]] = fx.matmul(%a, %b) : !fx.tensor<f32[s0, 3, 4, 6]>
// CHECK-NEXT:    func.return %[[Y]]
func.func @flattened_batch(%a: !fx.tensor<f32[s0, 3, 4, 5]>, %b: !fx.tensor<f32[s0, 1, 5, 6]>) -> !fx.tensor<f32[s0, 3, 4, 6]> {
  %a3 = fx.reshape(%a) : !fx.tensor<f32["3*s0", 4, 5]>
  %wide = fx.expand(%b) : !fx.tensor<f32[s0, 3, 5, 6] strides [30, 0, 6, 1]>
  %dense = fx.copy(%wide) : !fx.tensor<f32[s0, 3, 5, 6]>
  %b3 = fx.reshape(%dense) : !fx.tensor<f32["3*s0", 5, 6]>
  %product = fx.matmul(%a3, %b3) : !fx.tensor<f32["3*s0", 4, 6]>
  %y = fx.reshape(%product) : !fx.tensor<f32[s0, 3, 4, 6]>
  func.return %y : !fx.tensor<f32[s0, 3, 4, 6]>
}

// One side must still give the batch its size.
// CHECK-LABEL: @both_expanded
// CHECK-NEXT:    %left = fx.expand(%a)
// CHECK-NEXT:    fx.matmul(%left, %b)
func.func @both_expanded(%a: !fx.tensor<f32[1, 4, 5]>, %b: !fx.tensor<f32[1, 5, 6]>) -> !fx.tensor<f32[3, 4, 6]> {
  %left = fx.expand(%a) : !fx.tensor<f32[3, 4, 5] strides [0, 5, 1]>
  %right = fx.expand(%b) : !fx.tensor<f32[3, 5, 6] strides [0, 6, 1]>
  %y = fx.matmul(%left, %right) : !fx.tensor<f32[3, 4, 6]>
  func.return %y : !fx.tensor<f32[3, 4, 6]>
}

// CHECK-LABEL: @padding
// CHECK-NEXT:    fx.conv(%x, %w, pad_before = [1, 1], pad_after = [2, 0])
// CHECK-NEXT:    %ones = fx.pad
func.func @padding(%x: !image, %w: !fx.tensor<f32[2, 3, 3, 3]> {fx.weight = "w"}) -> (!fx.tensor<f32[2, 2, 6, 3]>, !fx.tensor<f32[2, 2, 4, 3]>) {
  %zeros = fx.pad(%x, before = [0, 0, 0, 1], after = [0, 0, 1, 0]) : !fx.tensor<f32[2, 3, 6, 5]>
  %a = fx.conv(%zeros, %w, pad_before = [1, 0], pad_after = [1, 0]) : !fx.tensor<f32[2, 2, 6, 3]>
  %ones = fx.pad(%x, before = [0, 0, 0, 1], after = [0, 0, 1, 0], value = 1.0) : !fx.tensor<f32[2, 3, 6, 5]>
  %b = fx.conv(%ones, %w) : !fx.tensor<f32[2, 2, 4, 3]>
  func.return %a, %b : !fx.tensor<f32[2, 2, 6, 3]>, !fx.tensor<f32[2, 2, 4, 3]>
}

// CHECK-LABEL: @inner_size_one
// CHECK-NEXT:    fx.mul(%a, %b)
// CHECK-NOT:     fx.linear
// CHECK:         fx.add(%{{.*}}, %bias)
func.func @inner_size_one(%a: !fx.tensor<f32[4, 1]>, %b: !fx.tensor<f32[1, 3]>, %w: !fx.tensor<f32[3, 1]> {fx.weight = "w"}, %bias: !fx.tensor<f32[3]> {fx.weight = "bias"}) -> (!fx.tensor<f32[4, 3]>, !fx.tensor<f32[4, 3]>) {
  %y = fx.matmul(%a, %b) : !fx.tensor<f32[4, 3]>
  %z = fx.linear(%a, %w, %bias) : !fx.tensor<f32[4, 3]>
  func.return %y, %z : !fx.tensor<f32[4, 3]>, !fx.tensor<f32[4, 3]>
}

// DEFAULT-LABEL:   @special_convs
// DEFAULT-NOT:       fx.linear
// DEFAULT:           func.return %a, %b, %c
// POINTWISE-LABEL: @special_convs
// POINTWISE:         fx.linear({{.*}}) : !fx.tensor<f32[2, 5, 4, 6]>
// POINTWISE:         %b = fx.conv
// PATCH-LABEL:     @special_convs
// PATCH-NEXT:        %a = fx.conv
// PATCH:             fx.linear({{.*}}) : !fx.tensor<f32[2, 2, 2, 6]>
// PATCH:             %c = fx.conv
// PAD-LABEL:       @special_convs
// PAD-NEXT:          fx.pad(%x, before = [0, 0, 0, 0], after = [0, 1, 0, 0])
// PAD:               %[[WIDE:.*]] = fx.conv({{.*}}) : !fx.tensor<f32[2, 8, 5, 4]>
// PAD-NEXT:          fx.slice(%[[WIDE]], dim = 1)
func.func @special_convs(%x: !image, %one: !fx.tensor<f32[6, 3, 1, 1]> {fx.weight = "one"}, %two: !fx.tensor<f32[6, 3, 2, 2]> {fx.weight = "two"}, %bias: !fx.tensor<f32[6]> {fx.weight = "bias"}) -> (!fx.tensor<f32[2, 6, 5, 4]>, !fx.tensor<f32[2, 6, 2, 2]>, !fx.tensor<f32[2, 6, 4, 3]>) {
  %a = fx.conv(%x, %one, %bias) : !fx.tensor<f32[2, 6, 5, 4]>
  %b = fx.conv(%x, %two, %bias, stride = [2, 2]) : !fx.tensor<f32[2, 6, 2, 2]>
  %c = fx.conv(%x, %two) : !fx.tensor<f32[2, 6, 4, 3]>
  func.return %a, %b, %c : !fx.tensor<f32[2, 6, 5, 4]>, !fx.tensor<f32[2, 6, 2, 2]>, !fx.tensor<f32[2, 6, 4, 3]>
}

// PAD-LABEL: @odd_linears
// PAD-NEXT:    fx.pad(%x, before = [0, 0], after = [0, 1])
// PAD-NEXT:    fx.pad(%w, before = [0, 0], after = [0, 1])
// PAD-NEXT:    fx.linear
// PAD-NEXT:    %b = fx.linear(%x, %varying)
func.func @odd_linears(%x: !fx.tensor<f32[2, 7]>, %w: !fx.tensor<f32[4, 7]> {fx.weight = "w"}, %varying: !fx.tensor<f32[4, 7]>) -> (!fx.tensor<f32[2, 4]>, !fx.tensor<f32[2, 4]>) {
  %a = fx.linear(%x, %w) : !fx.tensor<f32[2, 4]>
  %b = fx.linear(%x, %varying) : !fx.tensor<f32[2, 4]>
  func.return %a, %b : !fx.tensor<f32[2, 4]>, !fx.tensor<f32[2, 4]>
}

// CHECK-LABEL: @padding_written_before_the_conv
// CHECK:         fx.conv(%padded, %w)
func.func @padding_written_before_the_conv(%x: !image, %w: !fx.tensor<f32[2, 3, 3, 3]>) -> !fx.tensor<f32[2, 2, 4, 2]> {
  %padded = fx.pad(%x, before = [0, 0, 0, 0], after = [0, 0, 1, 0]) : !fx.tensor<f32[2, 3, 6, 4]>
  %one = fx.constant([1.0]) : !fx.tensor<f32[]>
  %written = fx.write(%padded, %one) : !fx.tensor<f32[2, 3, 6, 4]>
  %y = fx.conv(%padded, %w) : !fx.tensor<f32[2, 2, 4, 2]>
  func.return %y : !fx.tensor<f32[2, 2, 4, 2]>
}

// A conv pads no channels, and takes no empty image.
// CHECK-LABEL: @other_padding
// CHECK:         fx.conv(%channels, %w)
// CHECK:         fx.conv(%border, %w)
func.func @other_padding(%x: !image, %empty: !fx.tensor<f32[2, 4, 0, 4]>, %w: !fx.tensor<f32[2, 4, 2, 2]>) -> (!fx.tensor<f32[2, 2, 4, 3]>, !fx.tensor<f32[2, 2, 1, 3]>) {
  %channels = fx.pad(%x, before = [0, 1, 0, 0], after = [0, 0, 0, 0]) : !fx.tensor<f32[2, 4, 5, 4]>
  %a = fx.conv(%channels, %w) : !fx.tensor<f32[2, 2, 4, 3]>
  %border = fx.pad(%empty, before = [0, 0, 1, 0], after = [0, 0, 1, 0]) : !fx.tensor<f32[2, 4, 2, 4]>
  %b = fx.conv(%border, %w) : !fx.tensor<f32[2, 2, 1, 3]>
  func.return %a, %b : !fx.tensor<f32[2, 2, 4, 3]>, !fx.tensor<f32[2, 2, 1, 3]>
}

// CHECK-LABEL: @symbolic_inner_size
// CHECK-NEXT:    fx.matmul(%a, %b)
func.func @symbolic_inner_size(%a: !fx.tensor<f32[4, s0]>, %b: !fx.tensor<f32[s0, 3]>) -> !fx.tensor<f32[4, 3]> {
  %y = fx.matmul(%a, %b) : !fx.tensor<f32[4, 3]>
  func.return %y : !fx.tensor<f32[4, 3]>
}
