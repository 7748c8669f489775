"""Chooses a kind of kernel and its layouts for fx ops, and makes its definition and its launch."""
