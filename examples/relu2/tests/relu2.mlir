// RUN: fxdnn-opt %s -p relu2-rules | filecheck %s
// RUN: xdsl-opt %s -p relu2-rules,relu2-expand-small,lower-to-onednn{target=none} | filecheck %s --check-prefix LOWER

!t = !fx.tensor<f32[8, 8]>
!small = !fx.tensor<f32[4]>

// CHECK-LABEL: func.func @power(
// CHECK-SAME:      %[[X:[^ ,:]+]]: !fx.tensor<f32[8, 8]>) -> !fx.tensor<f32[8, 8]> {
// CHECK-NEXT:    %[[Y:[^ ,:]+]] = relu2.apply(%[[X]]) : !fx.tensor<f32[8, 8]>
// CHECK-NEXT:    func.return %[[Y]] : !fx.tensor<f32[8, 8]>
// CHECK-NEXT:  }
// LOWER-LABEL: func.func @power(
// LOWER-SAME:      %[[X:[^ ,:]+]]: !fx.tensor<f32[8, 8]>) -> !fx.tensor<f32[8, 8]> {
// LOWER-NEXT:    %[[Y:[^ ,:]+]] = relu2.flat(%[[X]]) : !fx.tensor<f32[8, 8]>
// LOWER-NEXT:    func.return %[[Y]] : !fx.tensor<f32[8, 8]>
// LOWER-NEXT:  }
func.func @power(%x: !t) -> !t {
  %relu = fx.relu(%x) : !t
  %y = fx.pow(%relu, 2) : !t
  func.return %y : !t
}

// The rule takes it, and the pass gives it back.
// CHECK-LABEL: func.func @small_product(
// CHECK-SAME:      %[[X:[^ ,:]+]]: !fx.tensor<f32[4]>) -> !fx.tensor<f32[4]> {
// CHECK-NEXT:    %[[Y:[^ ,:]+]] = relu2.apply(%[[X]]) : !fx.tensor<f32[4]>
// CHECK-NEXT:    func.return %[[Y]] : !fx.tensor<f32[4]>
// CHECK-NEXT:  }
// LOWER-LABEL: func.func @small_product(
// LOWER-SAME:      %[[X:[^ ,:]+]]: !fx.tensor<f32[4]>) -> !fx.tensor<f32[4]> {
// LOWER-NEXT:    %[[Y:[^ ,:]+]] = fx.relu(%[[X]]) : !fx.tensor<f32[4]>
// LOWER-NEXT:    %[[Y_1:[^ ,:]+]] = fx.mul(%[[Y]], %[[Y]]) : !fx.tensor<f32[4]>
// LOWER-NEXT:    func.return %[[Y_1]] : !fx.tensor<f32[4]>
// LOWER-NEXT:  }
func.func @small_product(%x: !small) -> !small {
  %relu = fx.relu(%x) : !small
  %y = fx.mul(%relu, %relu) : !small
  func.return %y : !small
}

// The ReLU has another user, so it must stay.
// CHECK-LABEL: func.func @shared(
// CHECK-SAME:      %[[X:[^ ,:]+]]: !fx.tensor<f32[8, 8]>) -> (!fx.tensor<f32[8, 8]>, !fx.tensor<f32[8, 8]>) {
// CHECK-NEXT:    %[[RELU:[^ ,:]+]] = fx.relu(%[[X]]) : !fx.tensor<f32[8, 8]>
// CHECK-NEXT:    %[[Y:[^ ,:]+]] = fx.pow(%[[RELU]], 2) : !fx.tensor<f32[8, 8]>
// CHECK-NEXT:    func.return %[[Y]], %[[RELU]] : !fx.tensor<f32[8, 8]>, !fx.tensor<f32[8, 8]>
// CHECK-NEXT:  }
// LOWER-LABEL: func.func @shared(
// LOWER-SAME:      %[[X:[^ ,:]+]]: !fx.tensor<f32[8, 8]>) -> (!fx.tensor<f32[8, 8]>, !fx.tensor<f32[8, 8]>) {
// LOWER-NEXT:    %[[RELU:[^ ,:]+]] = fx.relu(%[[X]]) : !fx.tensor<f32[8, 8]>
// LOWER-NEXT:    %[[Y:[^ ,:]+]] = fx.pow(%[[RELU]], 2) : !fx.tensor<f32[8, 8]>
// LOWER-NEXT:    func.return %[[Y]], %[[RELU]] : !fx.tensor<f32[8, 8]>, !fx.tensor<f32[8, 8]>
// LOWER-NEXT:  }
func.func @shared(%x: !t) -> (!t, !t) {
  %relu = fx.relu(%x) : !t
  %y = fx.pow(%relu, 2) : !t
  func.return %y, %relu : !t, !t
}

// The lowering declines, and the op runs on its Python kernel.
// CHECK-LABEL: func.func @double(
// CHECK-SAME:      %[[X:[^ ,:]+]]: !fx.tensor<f64[64]>) -> !fx.tensor<f64[64]> {
// CHECK-NEXT:    %[[Y:[^ ,:]+]] = relu2.apply(%[[X]]) : !fx.tensor<f64[64]>
// CHECK-NEXT:    func.return %[[Y]] : !fx.tensor<f64[64]>
// CHECK-NEXT:  }
// LOWER-LABEL: func.func @double(
// LOWER-SAME:      %[[X:[^ ,:]+]]: !fx.tensor<f64[64]>) -> !fx.tensor<f64[64]> {
// LOWER-NEXT:    %[[Y:[^ ,:]+]] = relu2.apply(%[[X]]) : !fx.tensor<f64[64]>
// LOWER-NEXT:    func.return %[[Y]] : !fx.tensor<f64[64]>
// LOWER-NEXT:  }
func.func @double(%x: !fx.tensor<f64[64]>) -> !fx.tensor<f64[64]> {
  %y = relu2.apply(%x) : !fx.tensor<f64[64]>
  func.return %y : !fx.tensor<f64[64]>
}
