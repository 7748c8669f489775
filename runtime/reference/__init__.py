"""The meaning of each op on PyTorch's kernels, and an interpreter that runs any stage with them."""
