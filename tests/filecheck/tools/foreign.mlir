// RUN: fxdnn-opt %s --split-input-file --allow-unregistered-dialect | fxdnn-opt --split-input-file --allow-unregistered-dialect | filecheck %s --check-prefixes CHECK,PLAIN
// RUN: fxdnn-opt %s --split-input-file --allow-unregistered-dialect -p O2-fixed | filecheck %s --check-prefixes CHECK,O2

// An unregistered op may do anything: it stays in its place, with or without users, and is never merged.
// CHECK-LABEL: func.func @main
// CHECK:         %a = "my.op"(%x)
// CHECK:         %b = "my.op"(%x)
// CHECK:         "my.log"(%a, %n) {level = 2 : i32}
// CHECK:         "my.scope"() ({
// CHECK-NEXT:      "my.use"(%{{.*}})
// CHECK:         func.return
!t = !fx.tensor<f32[4, 8]>
func.func @main(%x: !t) -> !t {
  %a = "my.op"(%x) : (!t) -> !t
  %b = "my.op"(%x) : (!t) -> !t
  %n = "my.count"() : () -> i32
  "my.log"(%a, %n) {level = 2 : i32} : (!t, i32) -> ()
  %c = fx.add(%a, %b) : !t
  "my.scope"() ({
    "my.use"(%c) : (!t) -> ()
  }) : () -> ()
  %d = fx.relu(%c) : !t
  func.return %d : !t
}

// -----

// It may write its operand, so what reads that before it and after it stays apart.
// CHECK-LABEL: func.func @main
// PLAIN:         fx.exp(%x)
// O2:            kernel.launch(@exp
// CHECK-NEXT:    "my.fill"(%x)
// PLAIN-NEXT:    fx.exp(%x)
// O2-NEXT:       kernel.launch(@exp
!t = !fx.tensor<f32[4, 8]>
func.func @main(%x: !t) -> !t {
  %a = fx.exp(%x) : !t
  "my.fill"(%x) : (!t) -> ()
  %b = fx.exp(%x) : !t
  %c = fx.sub(%a, %b) : !t
  func.return %c : !t
}

// -----

// Attributes stay on ops that are moved, rebuilt or put into a kernel. Kernels that differ in them are two.
// CHECK-LABEL: func.func @main
// CHECK-DAG:     fx.permute({{.*}}) attributes {my.view}
// CHECK-DAG:     fx.call "aten.cumsum.default"({{.*}}) attributes {my.call = 1 : i64}
// CHECK-DAG:     fx.mul({{.*}}, 3) attributes {my.note = "hi"}
// CHECK-DAG:     fx.mul({{.*}}, 3) attributes {my.note = "ho"}
!t = !fx.tensor<f32[8, 8]>
!p = !fx.tensor<f32[8, 8] strides [1, 8]>
func.func @main(%x: !t) -> !p {
  %a = fx.mul(%x, 3) {my.note = "hi"} : !t
  %b = fx.call "aten.cumsum.default"(%a, 1) {my.call = 1} : !t
  %c = fx.mul(%b, 3) attributes {my.note = "ho"} : !t
  %d = fx.call "aten.cumsum.default"(%c, 0) : !t
  %e = fx.permute(%d, [1, 0]) {my.view} : !p
  func.return %e : !p
}

// -----

// Before a region, a dictionary is told from it.
// CHECK-LABEL: func.func @main
// PLAIN:         fx.graph() attributes {my.flag} {
// PLAIN:         fx.graph() {
// CHECK:       kernel.loop @negate({{.*}}) -> !fx.tensor<f32[4]>
// CHECK:         attributes {my.author = "me"} {
!t = !fx.tensor<f32[4]>
func.func @main(%x: !t) -> !t {
  fx.graph() {my.flag} {
    fx.return()
  }
  fx.graph() {
    fx.return()
  }
  %y = kernel.launch(@negate, [%x]) {my.note = "launch"} : !t
  func.return %y : !t
}
kernel.loop @negate(%x: !t) -> !t {my.author = "me"} {
  %y = fx.neg(%x) : !t
  kernel.yield(%y)
}
