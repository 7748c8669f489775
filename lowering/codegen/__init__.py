"""Generated kernels. `to_loops` turns definitions into `vec` loops, and `to_llvm` turns those into LLVM code.

Each folder generates one kind of kernel, as `cost_rules` schedules it. The other modules are what they share, on top
of `dialects/native/builder.py`.
"""
