// Literals by the names of parameters, and one type twice.
pdl.pattern @halve : benefit(1) {
  %t = pdl.type
  %x = pdl.operand : %t
  %two = pdl.attribute = 2
  %root = pdl.operation "fx.div"(%x : !pdl.value) {"y" = %two} -> (%t : !pdl.type)
  pdl.rewrite %root {
    %half = pdl.attribute = 0.5
    %new = pdl.operation "fx.mul"(%x : !pdl.value) {"y" = %half}
    pdl.replace %root with %new
  }
}

// A captured literal, and a tensor that is not the first argument: n - (-x) is x + n.
pdl.pattern @minus_minus : benefit(1) {
  %x = pdl.operand
  %n = pdl.attribute
  %neg = pdl.operation "fx.neg"(%x : !pdl.value)
  %negated = pdl.result 0 of %neg
  %root = pdl.operation "fx.sub"(%negated : !pdl.value) {"x" = %n}
  pdl.rewrite %root {
    %new = pdl.operation "fx.add"(%x : !pdl.value) {"y" = %n}
    pdl.replace %root with %new
  }
}

// Symbols in types: a product with a column is cheaper from the right.
pdl.pattern @column_first : benefit(1) {
  %column = pdl.type : !fx.tensor<f32[s0, 1]>
  %a = pdl.operand
  %b = pdl.operand
  %c = pdl.operand : %column
  %left = pdl.operation "fx.matmul"(%a, %b : !pdl.value, !pdl.value)
  %ab = pdl.result 0 of %left
  %root = pdl.operation "fx.matmul"(%ab, %c : !pdl.value, !pdl.value)
  pdl.rewrite %root {
    %right = pdl.operation "fx.matmul"(%b, %c : !pdl.value, !pdl.value)
    %bc = pdl.result 0 of %right
    %new = pdl.operation "fx.matmul"(%a, %bc : !pdl.value, !pdl.value)
    pdl.replace %root with %new
  }
}

// The replacement is a matched op's result.
pdl.pattern @relu_twice : benefit(1) {
  %x = pdl.operand
  %inner = pdl.operation "fx.relu"(%x : !pdl.value)
  %once = pdl.result 0 of %inner
  %root = pdl.operation "fx.relu"(%once : !pdl.value)
  pdl.rewrite %root {
    pdl.replace %root with (%once : !pdl.value)
  }
}

// A call, whose arguments mix a tensor and a literal: flipping rows twice changes nothing.
pdl.pattern @flip_twice : benefit(1) {
  %x = pdl.operand
  %flip = pdl.attribute = "aten.flip.default"
  %args = pdl.attribute = #fx.literal<[operand(0), [0]]>
  %inner = pdl.operation "fx.call"(%x : !pdl.value) {"target" = %flip, "args" = %args}
  %once = pdl.result 0 of %inner
  %root = pdl.operation "fx.call"(%once : !pdl.value) {"target" = %flip, "args" = %args}
  pdl.rewrite %root {
    pdl.replace %root with (%x : !pdl.value)
  }
}

// A list of tensors, and a view: joined transposes are one transpose.
pdl.pattern @transpose_once : benefit(1) {
  %a = pdl.operand
  %b = pdl.operand
  %swap = pdl.attribute = [1, 0]
  %zero = pdl.attribute = 0
  %first = pdl.operation "fx.permute"(%a : !pdl.value) {"dims" = %swap}
  %second = pdl.operation "fx.permute"(%b : !pdl.value) {"dims" = %swap}
  %at = pdl.result 0 of %first
  %bt = pdl.result 0 of %second
  %root = pdl.operation "fx.concat"(%at, %bt : !pdl.value, !pdl.value) {"dim" = %zero}
  pdl.rewrite %root {
    %one = pdl.attribute = 1
    %join = pdl.operation "fx.concat"(%a, %b : !pdl.value, !pdl.value) {"dim" = %one}
    %joined = pdl.result 0 of %join
    %new = pdl.operation "fx.permute"(%joined : !pdl.value) {"dims" = %swap}
    pdl.replace %root with %new
  }
}
