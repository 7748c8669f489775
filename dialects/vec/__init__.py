"""The vec dialect: a kernel as `scf` loops over vectors, between its readable definition and LLVM code.

`writing` turns the steps of `native.builder` into these ops, and `reading` turns the ops back into steps.
"""

from xdsl.ir import Dialect

from fxdnn.dialects.support.while_loops import mend_while_loops
from fxdnn.dialects.vec.definition import KernelOp
from fxdnn.dialects.vec.ops import OPS, AddressType

__all__ = ["VEC", "KernelOp"]

mend_while_loops()

VEC = Dialect("vec", [KernelOp, *OPS.values()], [AddressType])
