"""Dequantized tensors and float weights go in, and products of narrow integers come out."""
