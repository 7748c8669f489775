"""The one way to write native code. Python arithmetic, loops and branches go in, and LLVM code comes out.

`builder` records steps, `basic_blocks` flattens them, and `assembly` spells that for LLVM. `dtypes` converts between
memory and registers. Kernels and the runtime's own functions are both written on it.
"""
