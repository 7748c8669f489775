// RUN: fxdnn-opt %s -p kernel-schedule | fxdnn-opt | filecheck %s
// RUN: fxdnn-opt %s -p 'kernel-schedule{isa=avx512}' | filecheck %s --check-prefix WIDE
// END.
// NO-RUN: there is no function; the tests of codegen run kernels under several schedules.

!w = !fx.tensor<f32[768, 768]>
!p = !fx.tensor<f32[48, 768, 16]>
!many = !fx.tensor<f32[128, 768]>
!one = !fx.tensor<f32[1, 768]>

// CHECK-LABEL: @tiled
// CHECK-NEXT:    schedule<tile = [6, 2], k_block = 384, block_tiles = 21, unroll = 4, streamed_rows = 2, grain = 1, parallel_from = 100000> {
// WIDE-LABEL:  @tiled
// WIDE-NEXT:     schedule<tile = [8, 3], k_block = 384,
kernel.linear @tiled(%x: !many, %p: !p) -> !many {
  %w = kernel.unpack(%p) : !w
  %y = fx.linear(%x, %w) : !many
  kernel.yield(%y)
}

// CHECK-LABEL: @streamed
// CHECK-NEXT:    schedule<streamed_rows = 2, streams = 6, streamed_sums = 8, streamed_k_block = 768, prefetch = 512, grain = 1,
kernel.linear @streamed(%x: !one, %p: !p) -> !one {
  %w = kernel.unpack(%p) : !w
  %y = fx.linear(%x, %w) : !one
  kernel.yield(%y)
}

// What is written stays, and the other fields follow it.
// CHECK-LABEL: @edited
// CHECK-NEXT:    schedule<tile = [4, 3], k_block = 384, block_tiles = 32, unroll = 4, streamed_rows = 2, grain = 8,
kernel.linear @edited(%x: !many, %p: !p) -> !many schedule<grain = 8, tile = [4, 3]> {
  %w = kernel.unpack(%p) : !w
  %y = fx.linear(%x, %w) : !many
  kernel.yield(%y)
}

// CHECK-LABEL: @pointwise
// CHECK-NEXT:    schedule<span = 1024, unroll = [4], grain = 1, parallel_from = 100000> {
kernel.loop @pointwise(%x: !many) -> !many {
  %y = fx.relu(%x) : !many
  kernel.yield(%y)
}
