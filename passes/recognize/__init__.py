"""Finds activations, norms, linears and attention that are spelled out, and makes one op of each."""
