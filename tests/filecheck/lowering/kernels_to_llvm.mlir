// RUN: fxdnn-opt %s -p kernel-to-llvm | filecheck %s
// RUN: fxdnn-opt %s -p kernel-to-llvm{lanes=16} | filecheck %s --check-prefix WIDE
// RUN: not fxdnn-opt %s -p kernel-to-llvm{lanes=5} 2>&1 | filecheck %s --check-prefix ODD
// RUN: fxdnn-opt -p kernel-to-llvm %s | sed 's/f32\[3, 7\]/f32[30, 7]/g' | not fxdnn-opt 2>&1 | filecheck %s --check-prefix EDITED

// ODD: lanes must be 4, 8 or 16, not 5
// EDITED: kernel.native @small: its code was generated for another signature

!small = !fx.tensor<f32[3, 7]>
!large = !fx.tensor<f32[512, 256]>
!any = !fx.tensor<f32[s0, 64]>

// The two axes become one loop with a masked tail, on the calling thread.
// CHECK-LABEL: kernel.native @small
// CHECK-NOT:     GOMP_parallel
// CHECK:         llvm.fneg {{.*}} : vector<8xf32>
// CHECK:         "llvm.masked.store.v8f32.p0"
// CHECK-NOT:     GOMP_parallel
// WIDE-LABEL:  kernel.native @small
// WIDE:          llvm.fneg {{.*}} : vector<16xf32>
kernel.loop @small(%x: !small) -> !small {
  %y = fx.neg(%x) : !small
  kernel.yield(%y)
}

// CHECK-LABEL: kernel.native @large
// CHECK-NOT:     masked
// CHECK:         llvm.call @GOMP_parallel
kernel.loop @large(%x: !large) -> !large {
  %y = fx.softmax(%x, dim = 1) : !large
  kernel.yield(%y)
}

// The size is an argument. It is a multiple of 64, so there is no tail.
// CHECK-LABEL: kernel.native @any
// CHECK-SAME:    ["i64", expr("64*s0")]
// CHECK-NOT:     masked
// CHECK:         llvm.call @GOMP_parallel
// CHECK:         llvm.call @work
kernel.loop @any(%x: !any) -> !any {
  %y = fx.relu(%x) : !any
  kernel.yield(%y)
}

// CHECK-NOT: @unused
kernel.loop @unused(%x: !small) -> !small {
  %y = fx.abs(%x) : !small
  kernel.yield(%y)
}

func.func @main(%x: !small, %y: !large, %z: !any) -> (!small, !large, !any) {
  %a = kernel.launch(@small, [%x]) : !small
  %b = kernel.launch(@large, [%y]) : !large
  %c = kernel.launch(@any, [%z]) : !any
  func.return %a, %b, %c : !small, !large, !any
}
