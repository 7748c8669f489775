"""The API for extensions, which `docs/extension-api.md` describes. Only the names in `_NEED_TORCH` import torch."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

import fxdnn.lowering.lower  # noqa: F401  (the built-in lowerings register first, so an extension's are tried first)
from fxdnn.dialects import fx
from fxdnn.dialects.effects import HasOrderedEffect
from fxdnn.dialects.kernel import GeneratedOp
from fxdnn.dialects.support.base import BOOL, FLOAT, INDEX, STRING, TENSOR, Param, SignatureOp, option, require
from fxdnn.dialects.support.types import TensorType, tensor
from fxdnn.extend.pointwise import pointwise_op, vmath
from fxdnn.extensions import Extension
from fxdnn.lowering.codegen.kernel_builder import KernelBuilder
from fxdnn.lowering.codegen.registry import generates, schedules, tunes
from fxdnn.lowering.context import lowers
from fxdnn.passes.engine.driver import RulePass
from fxdnn.passes.engine.patterns import X, Y, Z, number_named, op, ops, tensor_named
from fxdnn.passes.engine.rules import Decline, rule

if TYPE_CHECKING:
    from fxdnn.extend.with_torch import NativeCall, converts, native, runs

_NEED_TORCH = ("NativeCall", "converts", "native", "runs")
__all__ = [
    "BOOL",
    "FLOAT",
    "INDEX",
    "STRING",
    "TENSOR",
    "Decline",
    "Extension",
    "GeneratedOp",
    "HasOrderedEffect",
    "KernelBuilder",
    "NativeCall",
    "Param",
    "RulePass",
    "SignatureOp",
    "TensorType",
    "X",
    "Y",
    "Z",
    "converts",
    "fx",
    "generates",
    "lowers",
    "native",
    "number_named",
    "op",
    "ops",
    "option",
    "pointwise_op",
    "require",
    "rule",
    "runs",
    "schedules",
    "tensor",
    "tensor_named",
    "tunes",
    "vmath",
]


def __getattr__(name: str) -> Any:
    if name not in _NEED_TORCH:
        raise AttributeError(f"module '{__name__}' has no attribute '{name}'")
    return getattr(import_module("fxdnn.extend.with_torch"), name)
