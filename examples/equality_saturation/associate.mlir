// (a @ b) @ c = a @ (b @ c), in both directions, for xDSL's own interpreter of PDL.
// That sees an op as it is stored: all its arguments are in `args`, which is the same for every matmul.

pdl.pattern @to_the_right : benefit(1) {
  %a = pdl.operand
  %b = pdl.operand
  %c = pdl.operand
  %args = pdl.attribute
  %ab_type = pdl.type
  %type = pdl.type
  %ab_op = pdl.operation "fx.matmul"(%a, %b : !pdl.value, !pdl.value) -> (%ab_type : !pdl.type)
  %ab = pdl.result 0 of %ab_op
  %root = pdl.operation "fx.matmul"(%ab, %c : !pdl.value, !pdl.value) {"args" = %args} -> (%type : !pdl.type)
  %bc_type = pdl.apply_native_constraint "product_type"(%b, %c : !pdl.value, !pdl.value) : !pdl.type
  pdl.rewrite %root {
    %bc_op = pdl.operation "fx.matmul"(%b, %c : !pdl.value, !pdl.value) {"args" = %args} -> (%bc_type : !pdl.type)
    %bc = pdl.result 0 of %bc_op
    %new = pdl.operation "fx.matmul"(%a, %bc : !pdl.value, !pdl.value) {"args" = %args} -> (%type : !pdl.type)
    pdl.replace %root with %new
  }
}

pdl.pattern @to_the_left : benefit(1) {
  %a = pdl.operand
  %b = pdl.operand
  %c = pdl.operand
  %args = pdl.attribute
  %bc_type = pdl.type
  %type = pdl.type
  %bc_op = pdl.operation "fx.matmul"(%b, %c : !pdl.value, !pdl.value) -> (%bc_type : !pdl.type)
  %bc = pdl.result 0 of %bc_op
  %root = pdl.operation "fx.matmul"(%a, %bc : !pdl.value, !pdl.value) {"args" = %args} -> (%type : !pdl.type)
  %ab_type = pdl.apply_native_constraint "product_type"(%a, %b : !pdl.value, !pdl.value) : !pdl.type
  pdl.rewrite %root {
    %ab_op = pdl.operation "fx.matmul"(%a, %b : !pdl.value, !pdl.value) {"args" = %args} -> (%ab_type : !pdl.type)
    %ab = pdl.result 0 of %ab_op
    %new = pdl.operation "fx.matmul"(%ab, %c : !pdl.value, !pdl.value) {"args" = %args} -> (%type : !pdl.type)
    pdl.replace %root with %new
  }
}
