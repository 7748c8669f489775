"""Which implementations of a libdnnl for AArch64 are of use, by names such as "brgconv:sve_256" and "gemm:acl"."""

import re

from fxdnn.dialects import onednn
from fxdnn.runtime.onednn.descriptors import OpDescriptor

_PLAIN = frozenset({"relu", "leaky_relu", "abs", "linear", "clip"})
"""The eltwise algorithms that either keep NaN or are known to `keep_nan`. Arm's code for `exp` and `tanh` drops it."""


def _words(implementation: str) -> set[str]:
    return set(re.split(r"[+:_]", implementation))


def is_reference(implementation: str) -> bool:
    """oneDNN has no GEMM of its own for Arm. It uses the reference one, even under the name "gemm:jit"."""
    words = _words(implementation)
    return "ref" in words or ("gemm" in words and words.isdisjoint(("acl", "blas", "kai")))


def is_faulty(operation: OpDescriptor, implementation: str) -> bool:
    if is_reference(implementation):
        return False
    is_eltwise = operation.kind is onednn.EltwiseOp
    terms = [operation.arguments["algorithm"]] if is_eltwise else operation.arguments.get("post_ops", ())
    names = [term.name for term in terms]
    if "acl" in _words(implementation):
        # The Arm Compute Library fuses one activation. oneDNN makes each further post-op a pass of its own, and runs an
        # eltwise before a sum on the wrong buffer.
        return len(names) > 1 or not _PLAIN.issuperset(names)
    return not _PLAIN.union(onednn.BINARY, ["sum"]).issuperset(names)
