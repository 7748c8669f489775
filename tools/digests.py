"""Tells generated loops and LLVM code from edited ones. No verifier can hold such code to its buffers."""

import hashlib
from collections.abc import Container

from xdsl.dialects.builtin import ModuleOp, StringAttr
from xdsl.ir import Operation

from fxdnn.dialects.support.errors import FxdnnError
from fxdnn.support.text import module_text

_DIGEST = "digest"
# By name, since the dialects take long to import.
_CODE = {"kernel.native": "LLVM code is", "vec.kernel": "loops are"}


def _kernels(module: ModuleOp) -> list[Operation]:
    return [op for op in module.ops if op.name in _CODE]


def _digest(op: Operation) -> StringAttr:
    # The name of a native kernel's entry covers its signature and its scratch memory.
    parts = list(op.regions[0].ops) if op.name == "kernel.native" else [op.clone()]
    if op.name != "kernel.native":
        parts[0].attributes.pop(_DIGEST, None)
    return StringAttr(hashlib.sha256("".join(map(module_text, parts)).encode()).hexdigest()[:16])


def has_edited_kernel(module: ModuleOp) -> bool:
    return any(op.attributes.get(_DIGEST) != _digest(op) for op in _kernels(module))


def add_digests(module: ModuleOp, parsed: Container[Operation]) -> None:
    """Writes its digest on each kernel that a pass made. The passes must have been given no edited one."""
    for op in _kernels(module):
        if op not in parsed:
            op.attributes[_DIGEST] = _digest(op)


def require_digests(module: ModuleOp) -> None:
    for op in _kernels(module):
        if op.attributes.get(_DIGEST) != _digest(op):
            raise FxdnnError(
                f"this kernel's {_CODE[op.name]} not as fxdnn-opt generated, and may leave its buffers; "
                "pass --trust-llvm to run it anyway"
            )
