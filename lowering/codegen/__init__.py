"""From a kernel's definition to its code.

`cost_rules` writes its schedule, `to_loops` runs its generator from one of the folders, and `to_llvm` goes on from
there. All generators are written on `frame`, `threads`, `views`, `vectors`, `micro_kernels` and `tails`.
"""
