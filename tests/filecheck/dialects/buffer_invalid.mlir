// RUN: fxdnn-opt %s --split-input-file --verify-diagnostics

func.func @f(%x: !fx.tensor<f32[4, 4]>) attributes {buffer.explicit} {
  %b = buffer.alloc() : !fx.tensor<f32[4, 4]>
  %y = onednn.eltwise(%x, relu) : !fx.tensor<f32[4, 4]>
  buffer.materialize(%y, %b)
  buffer.dealloc(%b)
  // expected-error @below {{uses %b after its buffer is deallocated}}
  %z = fx.neg(%b) : !fx.tensor<f32[4, 4]>
  func.return
}

// -----

func.func @f(%x: !fx.tensor<f32[4, 4]>) attributes {buffer.explicit} {
  %b = buffer.alloc() : !fx.tensor<f32[4, 4]>
  %y = onednn.eltwise(%x, relu) : !fx.tensor<f32[4, 4]>
  buffer.materialize(%y, %b)
  %v = buffer.view(%b) : !fx.tensor<f32[4]>
  buffer.dealloc(%b)
  // expected-error @below {{uses %v after its buffer is deallocated}}
  %z = fx.neg(%v) : !fx.tensor<f32[4]>
  func.return
}

// -----

func.func @f(%x: !fx.tensor<f32[4, 4]>) attributes {buffer.explicit} {
  %b = buffer.alloc() : !fx.tensor<f32[4, 4]>
  %y = onednn.eltwise(%x, relu) : !fx.tensor<f32[4, 4]>
  buffer.materialize(%y, %b)
  %same = fx.write(%b, %x) : !fx.tensor<f32[4, 4]>
  buffer.dealloc(%b)
  // expected-error @below {{uses %same after its buffer is deallocated}}
  %z = fx.neg(%same) : !fx.tensor<f32[4, 4]>
  func.return
}

// -----

func.func @f(%x: !fx.tensor<f32[4, 4]>) attributes {buffer.explicit} {
  %b = buffer.alloc() : !fx.tensor<f32[4, 4]>
  %y = onednn.eltwise(%x, relu) : !fx.tensor<f32[4, 4]>
  buffer.materialize(%y, %b)
  buffer.dealloc(%b)
  %z = onednn.eltwise(%x, relu) : !fx.tensor<f32[4, 4]>
  // expected-error @below {{uses %b after its buffer is deallocated}}
  buffer.materialize(%z, %b)
  func.return
}

// -----

func.func @f(%x: !fx.tensor<f32[4, 4]>) attributes {buffer.explicit} {
  %b = buffer.alloc() : !fx.tensor<f32[4, 4]>
  %y = onednn.eltwise(%x, relu) : !fx.tensor<f32[4, 4]>
  buffer.materialize(%y, %b)
  buffer.dealloc(%b)
  // expected-error @below {{uses %b after its buffer is deallocated}}
  buffer.dealloc(%b)
  func.return
}

// -----

func.func @f(%x: !fx.tensor<f32[4, 4]>) attributes {buffer.explicit} {
  // expected-error @below {{cannot free a view, an argument or a prepared value}}
  buffer.dealloc(%x)
  func.return
}

// -----

func.func @f(%x: !fx.tensor<f32[4, 4]>) attributes {buffer.explicit} {
  // expected-error @below {{leaves its tensor: f32[4] at bytes 52 to 68 of 64}}
  %v = buffer.view(%x, offset = 13) : !fx.tensor<f32[4]>
  func.return
}

// -----

func.func @f(%x: !fx.tensor<f32[4, 4]>) attributes {buffer.explicit} {
  // expected-error @below {{a view keeps the dtype}}
  %v = buffer.view(%x) : !fx.tensor<f64[4]>
  func.return
}

// -----

func.func @f(%x: !fx.tensor<f32[4, 4]>) attributes {buffer.explicit} {
  // expected-error @below {{has a size that depends on data}}
  %v = buffer.view(%x, offset = u0) : !fx.tensor<f32[4]>
  func.return
}

// -----

func.func @f(%x: !fx.tensor<f32[4, 4]>) attributes {buffer.explicit} {
  %b = buffer.alloc() : !fx.tensor<f32[4]>
  %y = onednn.eltwise(%x, relu) : !fx.tensor<f32[4, 4]>
  // expected-error @below {{the value is f32[4, 4], but the destination is f32[4]}}
  buffer.materialize(%y, %b)
  func.return
}

// -----

func.func @f(%x: !fx.tensor<f32[4, 4]>) attributes {buffer.explicit} {
  %y = onednn.eltwise(%x, relu) : !fx.tensor<f32[4, 4]>
  %b = buffer.alloc() : !fx.tensor<f32[4, 4]>
  // expected-error @below {{must directly follow the op that computes its value}}
  buffer.materialize(%y, %b)
  func.return
}

// -----

func.func @f(%x: !fx.tensor<f32[4, 4]>) attributes {buffer.explicit} {
  %b = buffer.alloc() : !fx.tensor<f32[4, 4]>
  %y = onednn.eltwise(%x, relu) : !fx.tensor<f32[4, 4]>
  // expected-error @below {{must be the only use of %y}}
  buffer.materialize(%y, %b)
  %z = fx.neg(%y) : !fx.tensor<f32[4, 4]>
  func.return
}

// -----

func.func @f(%x: !fx.tensor<f32[4, 4]>) attributes {buffer.explicit} {
  %y = onednn.eltwise(%x, relu) : !fx.tensor<f32[4, 4]>
  // expected-error @below {{needs a destination that buffer.alloc made}}
  buffer.materialize(%y, %x)
  func.return
}

// -----

func.func @f(%x: !fx.tensor<f32[4, 4]>) attributes {buffer.explicit} {
  %b = buffer.alloc() : !fx.tensor<f32[4, 4]>
  // expected-error @below {{reads %b before anything is materialized}}
  %z = fx.neg(%b) : !fx.tensor<f32[4, 4]>
  func.return
}

// -----

func.func @f(%x: !fx.tensor<f32[4, 4]>) attributes {buffer.explicit} {
  // expected-error @below {{makes a buffer that nothing is materialized in}}
  %b = buffer.alloc() : !fx.tensor<f32[4, 4]>
  func.return
}

// -----

func.func @f(%x: !fx.tensor<f32[4, 4]>) attributes {buffer.explicit} {
  %b = buffer.alloc() : !fx.tensor<f32[4, 4]>
  %y = onednn.eltwise(%x, relu) : !fx.tensor<f32[4, 4]>
  buffer.materialize(%y, %b)
  // expected-error @below {{writes its result over %b}}
  %z = onednn.matmul(%b, %x) : !fx.tensor<f32[4, 4]>
  buffer.materialize(%z, %b)
  func.return
}

// -----

func.func @f(%x: !fx.tensor<f32[4, 4]>) attributes {buffer.explicit} {
  %b = buffer.alloc() : !fx.tensor<f32[4, 4]>
  %y = onednn.eltwise(%x, relu) : !fx.tensor<f32[4, 4]>
  buffer.materialize(%y, %b)
  %row = buffer.view(%b, offset = 4) : !fx.tensor<f32[4]>
  %column = buffer.view(%b, offset = 2) : !fx.tensor<f32[4] strides [4]>
  // expected-error @below {{writes its result over %column}}
  %z = onednn.reorder(%column) : !fx.tensor<f32[4]>
  buffer.materialize(%z, %row)
  func.return
}

// -----

func.func @f(%x: !fx.tensor<f32[4, 4]>) -> !fx.tensor<f32[4, 4]> attributes {buffer.explicit} {
  %b = buffer.alloc() : !fx.tensor<f32[4, 4]>
  %y = onednn.eltwise(%x, relu) : !fx.tensor<f32[4, 4]>
  buffer.materialize(%y, %b)
  // expected-error @below {{lets %b escape from the arena}}
  func.return %b : !fx.tensor<f32[4, 4]>
}

// -----

func.func @f(%x: !fx.tensor<f32[4, 4]>) attributes {buffer.explicit} {
  %b = buffer.alloc() : !fx.tensor<f32[4, 4]>
  %y = onednn.eltwise(%x, relu) : !fx.tensor<f32[4, 4]>
  buffer.materialize(%y, %b)
  // expected-error @below {{lets %b escape from the arena}}
  %z = fx.call "aten.as_strided.default"(%b, [4], [1]) : !fx.tensor<f32[4]>
  func.return
}

// -----

func.func @f(%x: !fx.tensor<f32[4, 4]>) attributes {buffer.explicit} {
  // expected-error @below {{an argument that is not marked buffer.written}}
  %z = fx.write(%x, %x) : !fx.tensor<f32[4, 4]>
  func.return
}

// -----

func.func @f(%x: !fx.tensor<f32[4, 4]>) attributes {buffer.explicit} {
  // expected-error @below {{must take weights that are not written}}
  %p = func.call @prepare(%x) : (!fx.tensor<f32[4, 4]>) -> !fx.tensor<f32[4, 4]>
  func.return
}
func.func private @prepare(%w: !fx.tensor<f32[4, 4]>) -> !fx.tensor<f32[4, 4]> attributes {buffer.explicit} {
  %p = fx.neg(%w) : !fx.tensor<f32[4, 4]>
  func.return %p : !fx.tensor<f32[4, 4]>
}

// -----

func.func @f(%x: !fx.tensor<f32[4, 4]> {fx.weight = "x"}) -> !fx.tensor<f32[4, 4]> attributes {buffer.explicit} {
  %p = func.call @prepare(%x) : (!fx.tensor<f32[4, 4]>) -> !fx.tensor<f32[4, 4]>
  // expected-error @below {{lets the prepared value %p escape}}
  func.return %p : !fx.tensor<f32[4, 4]>
}
func.func private @prepare(%w: !fx.tensor<f32[4, 4]>) -> !fx.tensor<f32[4, 4]> attributes {buffer.explicit} {
  %p = fx.neg(%w) : !fx.tensor<f32[4, 4]>
  func.return %p : !fx.tensor<f32[4, 4]>
}

// -----

func.func @f(%x: !fx.tensor<f32[4, 4]>) {
  // expected-error @below {{must stand directly in a function marked buffer.explicit}}
  %v = buffer.view(%x) : !fx.tensor<f32[4]>
  func.return
}

// -----

func.func @f(%x: !fx.tensor<f32[4]>) attributes {buffer.explicit} {
  %b = buffer.alloc() : !fx.tensor<f32[8]>
  %half = buffer.view(%b) : !fx.tensor<f32[4]>
  %y = onednn.eltwise(%x, relu) : !fx.tensor<f32[4]>
  buffer.materialize(%y, %half)
  // expected-error @below {{reads %b before anything is materialized}}
  %z = fx.neg(%b) : !fx.tensor<f32[8]>
  func.return
}

// -----

!m = !fx.tensor<f32[4, 4]>
func.func @f(%x: !m {buffer.written}, %other: !m) attributes {buffer.explicit} {
  // expected-error @below {{writes its result into an argument that may overlap %other}}
  %y = onednn.eltwise(%other, relu) : !m
  buffer.materialize(%y, %x)
  func.return
}
