"""What the dialects share: the base of every op, types, sizes, literals and strides."""
