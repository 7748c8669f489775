"""Generated kernels.

`launch` turns loop groups into kernels, and `to_llvm` turns those into LLVM code. Any kind of kernel is written
on `builder`, `vectors`, `dtypes` and `frame`; the other modules serve `kernel.loop`.
"""
