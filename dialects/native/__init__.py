"""The one way to write native code. Python arithmetic, loops and branches go in, and LLVM code comes out.

`builder` records steps. `basic_blocks` flattens them, `assembly` spells that for LLVM, and `kernel.llvm_ops` converts it
to and from the `llvm` dialect. Kernels and the runtime's own functions are both written on it.
"""
