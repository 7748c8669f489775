// RUN: fxdnn-opt %s -p bufferize | filecheck %s
// RUN: fxdnn-opt %s -p bufferize | fxdnn-opt -p bufferize --print-op-generic | fxdnn-opt | filecheck %s
// END.
// NO-RUN: the interpreter has no oneDNN; tests/lowering/test_bufferize.py compares these with eager.

!m = !fx.tensor<f32[4, 8]>
!w = !fx.tensor<f32[8, 8]>
!tall = !fx.tensor<f32[8, 8]>

// CHECK-LABEL: @sum_over_a_dead_operand
// CHECK:         %b = onednn.matmul(%x, %w, post_ops = [sum(%a_buffer)])
// CHECK-NEXT:    buffer.materialize(%b, %a_buffer)
// CHECK-NEXT:    %c = fx.neg(%a_buffer)
// CHECK-NEXT:    buffer.dealloc(%a_buffer)
func.func @sum_over_a_dead_operand(%x: !m, %w: !w) -> !m {
  %a = onednn.matmul(%x, %w) : !m
  %b = onednn.matmul(%x, %w, post_ops = [sum(%a)]) : !m
  %c = fx.neg(%b) : !m
  func.return %c : !m
}

// Not over an argument, an operand that is needed later or that the product reads, nor if the sum is returned.
// CHECK-LABEL: @sums_apart
// CHECK:         buffer.materialize(%a, %a_buffer)
// CHECK:         buffer.materialize(%b, %b_buffer)
// CHECK:         buffer.materialize(%c, %c_buffer)
// CHECK:         buffer.materialize(%d, %d_buffer)
func.func @sums_apart(%x: !m, %w: !w) -> !m {
  %a = onednn.matmul(%x, %w, post_ops = [sum(%x)]) : !m
  %b = onednn.matmul(%x, %w, post_ops = [sum(%a)]) : !m
  %c = onednn.matmul(%b, %w, post_ops = [sum(%b)]) : !m
  %d = onednn.matmul(%a, %w, post_ops = [sum(%c)]) : !m
  func.return %d : !m
}

// The parts of an inner concat follow it into the outer one. A part that is there twice is copied once.
// CHECK-LABEL: @nested_concats
// CHECK-NEXT:    %outer_buffer = buffer.alloc(fresh = true)
// CHECK-NEXT:    %a_buffer = buffer.view(%outer_buffer, offset = 32)
// CHECK:         %inner_buffer = buffer.view(%outer_buffer, offset = 32)
// CHECK-NEXT:    onednn.concat([%a_buffer, %a_buffer], dim = 0)
// CHECK-NOT:     buffer.alloc
// CHECK:         func.return
func.func @nested_concats(%x: !m, %w: !w) -> !fx.tensor<f32[12, 8]> {
  %a = onednn.matmul(%x, %w) : !m
  %inner = onednn.concat([%a, %a], dim = 0) : !tall
  %outer = onednn.concat([%x, %inner], dim = 0) : !fx.tensor<f32[12, 8]>
  func.return %outer : !fx.tensor<f32[12, 8]>
}

// Not a part that is returned, is written, is a sum or has other strides, nor one of a concat that is written.
// CHECK-LABEL: @parts_apart
// CHECK-NOT:     buffer.view
// CHECK:         func.return
func.func @parts_apart(%x: !m, %w: !w) -> (!m, !tall, !tall, !fx.tensor<f32[4, 16]>, !tall) {
  %returned = onednn.matmul(%x, %w) : !m
  %written = onednn.matmul(%x, %w) : !m
  %first = onednn.concat([%returned, %written], dim = 0) : !tall
  %0 = fx.write(%written, %x) : !m
  %sum = onednn.matmul(%x, %w, post_ops = [sum(%x)]) : !m
  %second = onednn.concat([%sum, %x], dim = 0) : !tall
  %dense = onednn.matmul(%x, %w) : !m
  %third = onednn.concat([%dense, %x], dim = 1) : !fx.tensor<f32[4, 16]>
  %part = onednn.matmul(%x, %w) : !m
  %fourth = onednn.concat([%part, %x], dim = 0) : !tall
  %1 = fx.write(%fourth, %w) : !tall
  func.return %returned, %first, %second, %third, %fourth : !m, !tall, !tall, !fx.tensor<f32[4, 16]>, !tall
}
