// RUN: fxdnn-opt %s -p fx-split-recurrent | fxdnn-opt --print-op-generic | fxdnn-opt | filecheck %s
// RUN: fxdnn-opt %s -p 'fx-split-recurrent{generated_kernels=false},lower-to-onednn' | filecheck %s --check-prefix OFF
// RUN: fxdnn-opt %s -p 'fx-split-recurrent,lower-to-onednn{generated_kernels=true},kernel-schedule' | filecheck %s --check-prefix KERNEL

!x = !fx.tensor<f32[3, 2, 4]>
!h = !fx.tensor<f32[2, 2, 4]>
!w = !fx.tensor<f32[12, 4]>
!b = !fx.tensor<f32[12]>

// The product reads a batch-major input as it lies.
// CHECK-LABEL: @both_ways
// CHECK:         fx.linear(%{{.*}}, %u, %b) : !fx.tensor<f32[2, 3, 12]>
// CHECK:         %[[AHEAD:.*]], %{{.*}} = fx.recurrence({{.*}}, %b, cell = "gru")
// CHECK:         fx.linear(%{{.*}}, %v, %b) : !fx.tensor<f32[2, 3, 12]>
// CHECK:         %[[BACK:.*]], %{{.*}} = fx.recurrence({{.*}}, %b, cell = "gru", reverse = true)
// CHECK:         fx.concat([%[[AHEAD]], %[[BACK]]], dim = 2)
// OFF-LABEL: @both_ways
// OFF-NEXT:    fx.rnn(
// KERNEL-LABEL: @both_ways
// KERNEL-COUNT-2: kernel.launch(@recurrence_{{.*}}) : !fx.tensor<f32[3, 2, 4] strides [16, 8, 1]>, !fx.tensor<f32[2, 4]>
func.func @both_ways(%x: !fx.tensor<f32[3, 2, 4] strides [4, 12, 1]>, %h: !h, %u: !w, %v: !w, %b: !b) -> (!fx.tensor<f32[3, 2, 8]>, !h) {
  %y, %last = fx.rnn(%x, [%h], [[%u, %v, %b, %b], [%v, %u, %b, %b]], cell = "gru", bidirectional = true) : !fx.tensor<f32[3, 2, 8]>, !h
  func.return %y, %last : !fx.tensor<f32[3, 2, 8]>, !h
}

// CHECK-LABEL: @stacked
// CHECK:         %[[FIRST:[0-9]+]], {{.*}} = fx.recurrence({{.*}}, cell = "lstm")
// CHECK:         fx.linear(%[[FIRST]], %w)
// CHECK:         fx.recurrence({{.*}}, cell = "lstm")
// OFF-LABEL: @stacked
// OFF-COUNT-2: onednn.lstm(
func.func @stacked(%x: !x, %h: !h, %c: !h, %w: !fx.tensor<f32[16, 4]>) -> (!x, !h) {
  %y, %hidden, %cell = fx.rnn(%x, [%h, %c], [[%w, %w], [%w, %w]], cell = "lstm") : !x, !h, !h
  func.return %y, %cell : !x, !h
}

!narrow = !fx.tensor<bf16[2, 4]>

// CHECK-LABEL: @narrow_lstm
// CHECK-NEXT:    fx.lstm(
func.func @narrow_lstm(%x: !fx.tensor<bf16[3, 2, 4]>, %h: !narrow, %w: !fx.tensor<bf16[16, 4]>) -> !narrow {
  %y, %hidden, %cell = fx.lstm(%x, %h, %h, %w, %w) : !fx.tensor<bf16[3, 2, 4]>, !narrow, !narrow
  func.return %hidden : !narrow
}

!wide = !fx.tensor<f64[1, 2, 4]>

// CHECK-LABEL: @in_f64
// CHECK-NEXT:    fx.rnn(%x, [%x], {{\[\[}}%w, %w]], cell = "rnn_relu")
func.func @in_f64(%x: !wide, %w: !fx.tensor<f64[4, 4]>) -> !wide {
  %y, %last = fx.rnn(%x, [%x], [[%w, %w]], cell = "rnn_relu") : !wide, !wide
  func.return %y : !wide
}

// KERNEL:      kernel.recurrence @recurrence_{{.*}}(%{{.*}}: !fx.tensor<f32[3, 4, 16]>,
// KERNEL-NEXT:     schedule<tile = [{{.*}}], block_rows = 32, span = 4,
// KERNEL-NEXT:   kernel.unpack({{.*}}) : !fx.tensor<f32[48, 4]>
// KERNEL-NEXT:   fx.reshape({{.*}}) : !fx.tensor<f32[3, 16, 4]>
// KERNEL-NEXT:   fx.slice({{.*}}, dim = 1) : !fx.tensor<f32[3, 4, 4] strides [64, 4, 1]>
// KERNEL-NEXT:   fx.recurrence(
