"""LLVM code goes in, and machine code that a plan can call comes out."""
