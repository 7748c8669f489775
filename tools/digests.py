"""Tells generated LLVM code from edited code. No verifier can hold such code to its buffers."""

import hashlib
from collections.abc import Container

from xdsl.dialects.builtin import ModuleOp, StringAttr
from xdsl.ir import Operation

from fxdnn.dialects.support.errors import FxdnnError
from fxdnn.support.text import module_text

_DIGEST = "digest"


def _native_kernels(module: ModuleOp) -> list[Operation]:
    # By name, since the kernel dialect takes long to import.
    return [op for op in module.ops if op.name == "kernel.native"]


def _digest(op: Operation) -> StringAttr:
    text = "".join(module_text(function) for function in op.regions[0].ops)
    return StringAttr(hashlib.sha256(text.encode()).hexdigest()[:16])


def add_digests(module: ModuleOp, parsed: Container[Operation]) -> None:
    """Writes its digest on each native kernel that a pass made."""
    for op in _native_kernels(module):
        if op not in parsed:
            op.attributes[_DIGEST] = _digest(op)


def require_digests(module: ModuleOp) -> None:
    for op in _native_kernels(module):
        if op.attributes.get(_DIGEST) != _digest(op):
            raise FxdnnError(
                "this kernel's LLVM code is not as fxdnn-opt generated it, and may leave its buffers; "
                "pass --trust-llvm to run it anyway"
            )
