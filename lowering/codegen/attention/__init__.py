"""The code of `kernel.attention` and `kernel.row_attention`."""
