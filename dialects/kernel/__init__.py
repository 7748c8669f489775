"""The kernel dialect: generated code, its launches, and the rules for what one loop can compute."""

from xdsl.ir import Dialect

from fxdnn.dialects.kernel.ops import (
    BAD_INDEX,
    DefinitionOp,
    InstructionOp,
    LaunchOp,
    LoopOp,
    NativeOp,
    ReadableOp,
    YieldOp,
    entry_name,
    find_definition,
)

__all__ = [
    "BAD_INDEX",
    "KERNEL",
    "DefinitionOp",
    "InstructionOp",
    "LaunchOp",
    "LoopOp",
    "NativeOp",
    "ReadableOp",
    "YieldOp",
    "entry_name",
    "find_definition",
]

KERNEL = Dialect("kernel", [LaunchOp, LoopOp, YieldOp, NativeOp, InstructionOp], [])
