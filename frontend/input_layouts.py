"""Whether a trace is right for an input with other strides than its example's.

Export drops each `contiguous()` that the example does not need. The input then stands where eager, given other
strides, has a copy, and that shows if it is written or returned.
"""

from __future__ import annotations

import os
import sys
import traceback
from typing import Any
from weakref import WeakSet

import torch
from xdsl.dialects import func
from xdsl.ir import Attribute

from fxdnn.dialects import fx
from fxdnn.dialects.effects import Effects
from fxdnn.dialects.functions import returned
from fxdnn.dialects.strides import dense_strides
from fxdnn.dialects.types import TensorType
from fxdnn.frontend.torch_internals import FakeTensor
from fxdnn.frontend.trace import Value, is_plain

WRITES, RETURNS = "writes to it or to a copy of it", "returns or restrides a view of it"
_BY_STRIDES = ("contiguous", "reshape", "flatten", "ravel", "stride", "dim_order", "storage_offset")
"""Parts of the names of the functions that tell a tensor's layout, or copy it only for some layouts."""
_TORCH = os.path.dirname(torch.__file__) + os.sep
_ASKED: WeakSet[torch.UntypedStorage] = WeakSet()


def note_use(function: Any, args: Any, kwargs: dict[str, Any]) -> None:
    """Sees each call that a module makes while it is exported."""
    name = getattr(function, "__name__", "")
    if ("memory_format" in kwargs or any(part in name for part in _BY_STRIDES)) and _is_the_models_call():
        tensors = (value for value in (*args, *kwargs.values()) if isinstance(value, FakeTensor) and is_plain(value))
        _ASKED.update(tensor.untyped_storage() for tensor in tensors)


def _is_the_models_call() -> bool:
    """Export itself reads the strides of every input."""
    frames = (frame.f_code for frame, _ in traceback.walk_stack(sys._getframe()))
    callers = (code for code in frames if code.co_filename != __file__ and "torch_function" not in code.co_name)
    file = next(callers).co_filename
    return file.startswith(_TORCH + "nn" + os.sep) or not file.startswith(_TORCH)


def was_asked_for_layout(example: torch.Tensor) -> bool:
    """Whether, in an export of our own, the strides of this input or of a view of it decided anything."""
    return example.untyped_storage() in _ASKED


def where_strides_show(main: func.FuncOp) -> dict[int, str]:
    """`WRITES` or `RETURNS`, by position, for the arguments where it matters whether eager would have copied them."""
    block = main.body.block
    effects = Effects(block, distinct=True)
    restrided = (op.operands[0] for op in block.ops if isinstance(op, fx.CallOp) and "as_strided" in op.target)
    seen = set(map(effects.memory, (*returned(block), *restrided)))
    # The other way round: the example needed this copy, and other strides may not.
    copies = (op for op in block.ops if isinstance(op, fx.CopyOp) and effects.is_written(op.result))
    copied = {effects.memory(op.x) for op in copies if _only_rearranges(op)}
    written = (arg for arg in block.args if effects.is_written(arg) or effects.memory(arg) in copied)
    return {arg.index: WRITES for arg in written} | {a.index: RETURNS for a in block.args if effects.memory(a) in seen}


def _only_rearranges(op: fx.CopyOp) -> bool:
    source = op.x.type
    return isinstance(source, TensorType) and source.dtype == op.type.dtype and source != op.type


def is_laid_out_alike(old: Attribute, value: Any) -> bool:
    """Whether the same views of both are contiguous."""
    if not isinstance(old, TensorType) or (value.is_contiguous() and old.strides == dense_strides(old.shape)):
        return True
    new = Value(value).type
    if not isinstance(new, TensorType) or 0 in new.shape:
        return True
    orders = [[axis for axis in type.order if new.shape[axis] != 1] for type in (old, new)]
    if old.is_dense != new.is_dense or orders[0] != orders[1]:
        return False
    return old.is_dense or _gaps(old, orders[0]) == _gaps(new, orders[0])


def _gaps(type: TensorType, order: list[int]) -> list[bool]:
    """For each axis, whether it does not go on where the next inner one ends."""
    ends = [*(type.shape[axis] * type.strides[axis] for axis in order[1:]), 1]
    return [type.strides[axis] != end for axis, end in zip(order, ends, strict=False)]
