// RUN: fxdnn-opt %s -p fx-fuse-tails,lower-to-onednn,fx-hoist,onednn-side-by-side | filecheck %s
// RUN: fxdnn-opt %s -p 'lower-to-onednn,fx-hoist,onednn-side-by-side{max_work=100}' | filecheck %s --check-prefix LARGE

// LARGE-NOT: fx.fused

// The last product needs the first, and so stays outside.
// CHECK-LABEL: func.func @main
// CHECK:         fx.fused({{.*}}, kind = "parallel")
// CHECK:           onednn.inner_product({{.*}}) : !fx.tensor<f32[3, 20]>
// CHECK-NEXT:      onednn.inner_product({{.*}}post_ops = [relu]) : !fx.tensor<f32[4, 6]>
// CHECK-NEXT:      onednn.matmul(
// CHECK-NEXT:      fx.yield(
// CHECK-NEXT:    }
// CHECK-NEXT:    onednn.matmul(
func.func @main(
    %x: !fx.tensor<f32[4, 8]>, %y: !fx.tensor<f32[3, 5]>, %z: !fx.tensor<f32[6, 2]>, %s: !fx.tensor<f32[2, 2]>,
    %v: !fx.tensor<f32[6, 8]> {fx.weight = "v"}, %w: !fx.tensor<f32[20, 5]> {fx.weight = "w"})
    -> (!fx.tensor<f32[3, 20]>, !fx.tensor<f32[4, 2]>) {
  %0 = fx.linear(%x, %v) : !fx.tensor<f32[4, 6]>
  %a = fx.relu(%0) : !fx.tensor<f32[4, 6]>
  %b = fx.linear(%y, %w) : !fx.tensor<f32[3, 20]>
  %c = fx.matmul(%z, %s) : !fx.tensor<f32[6, 2]>
  %d = fx.matmul(%a, %c) : !fx.tensor<f32[4, 2]>
  func.return %b, %d : !fx.tensor<f32[3, 20]>, !fx.tensor<f32[4, 2]>
}
