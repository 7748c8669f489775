// RUN: fxdnn-opt %s --rule %S/Inputs/rules.mlir -p extra-rules --rule-statistics 2>%t | filecheck %s
// RUN: filecheck %s --check-prefix=LOG --input-file %t

// LOG: halve: 1 hit(s)
// LOG: column-first declined{{.*}}: an op or effect outside the match must come between its ops

!t = !fx.tensor<f32[4, 4]>
!column = !fx.tensor<f32[4, 1]>

// CHECK-LABEL: @literals
// CHECK-NEXT:    fx.mul(%x, 0.5)
// CHECK-NEXT:    fx.div(%x, 3)
// CHECK-NEXT:    fx.div(2, %x)
// CHECK-NEXT:    fx.div(%i, 2)
func.func @literals(%x: !t, %i: !fx.tensor<i64[4, 4]>) -> (!t, !t, !t, !t) {
  %a = fx.div(%x, 2.0) : !t
  %b = fx.div(%x, 3) : !t
  %c = fx.div(2, %x) : !t
  %d = fx.div(%i, 2) : !t
  func.return %a, %b, %c, %d : !t, !t, !t, !t
}

// The negation stays for its other user, which has a tensor where the pattern has a literal.
// CHECK-LABEL: @captured
// CHECK-NEXT:    %n = fx.neg(%x)
// CHECK-NEXT:    fx.add(%x, 1.5)
// CHECK-NEXT:    fx.sub(%x, %n)
func.func @captured(%x: !t) -> (!t, !t) {
  %n = fx.neg(%x) : !t
  %a = fx.sub(1.5, %n) : !t
  %b = fx.sub(%x, %n) : !t
  func.return %a, %b : !t, !t
}

// One product must come before the write, and the other after it.
// CHECK-LABEL: @written_between
// CHECK:         fx.matmul(%before, %after)
func.func @written_between(%x: !t, %y: !t, %c: !column) -> !column {
  %before = fx.matmul(%x, %x) : !t
  %w = fx.write(%x, %y) : !t
  %after = fx.matmul(%x, %c) : !column
  %a = fx.matmul(%before, %after) : !column
  func.return %a : !column
}

// CHECK-LABEL: @types
// CHECK-NEXT:    %[[BC:.*]] = fx.matmul(%x, %c) : !fx.tensor<f32[4, 1]>
// CHECK-NEXT:    fx.matmul(%x, %[[BC]]) : !fx.tensor<f32[4, 1]>
// CHECK-NEXT:    %q = fx.matmul(%x, %x)
// CHECK-NEXT:    fx.matmul(%q, %x)
func.func @types(%x: !t, %c: !column) -> (!column, !t) {
  %p = fx.matmul(%x, %x) : !t
  %a = fx.matmul(%p, %c) : !column
  %q = fx.matmul(%x, %x) : !t
  %b = fx.matmul(%q, %x) : !t
  func.return %a, %b : !column, !t
}

// CHECK-LABEL: @reused
// CHECK-NEXT:    %a = fx.relu(%x)
// CHECK-NEXT:    fx.exp(%a)
func.func @reused(%x: !t) -> !t {
  %a = fx.relu(%x) : !t
  %b = fx.relu(%a) : !t
  %c = fx.exp(%b) : !t
  func.return %c : !t
}

// A result must not become an alias of the argument.
// CHECK-LABEL: @calls
// CHECK:         %[[COPY:.*]] = fx.copy(%x)
// CHECK:         %c = fx.call "aten.flip.default"(%a, [1])
// CHECK:         func.return %[[COPY]], %c
func.func @calls(%x: !t) -> (!t, !t) {
  %a = fx.call "aten.flip.default"(%x, [0]) : !t
  %b = fx.call "aten.flip.default"(%a, [0]) : !t
  %c = fx.call "aten.flip.default"(%a, [1]) : !t
  func.return %b, %c : !t, !t
}

// CHECK-LABEL: @effects
// CHECK-COUNT-2: fx.call
// LOG: flip-twice declined{{.*}}: fx.call has an effect
func.func @effects(%x: !t) -> !t {
  %a = fx.call "aten.flip.default"(%x, [0]) effects(order = "io") : !t
  %b = fx.call "aten.flip.default"(%a, [0]) : !t
  func.return %b : !t
}

// The result keeps its strides.
// CHECK-LABEL: @views
// CHECK-NEXT:    fx.concat([%x, %c], dim = 1) : !fx.tensor<f32[4, 5]>
// CHECK-NEXT:    fx.permute({{.*}}) : !fx.tensor<f32[5, 4] strides [1, 5]>
// CHECK-NEXT:    fx.copy({{.*}}) : !fx.tensor<f32[5, 4]>
func.func @views(%x: !t, %c: !column) -> !fx.tensor<f32[5, 4]> {
  %a = fx.permute(%x, [1, 0]) : !fx.tensor<f32[4, 4] strides [1, 4]>
  %b = fx.permute(%c, [1, 0]) : !fx.tensor<f32[1, 4]>
  %y = fx.concat([%a, %b], dim = 0) : !fx.tensor<f32[5, 4]>
  func.return %y : !fx.tensor<f32[5, 4]>
}
