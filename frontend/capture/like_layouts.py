"""Whether an input is laid out as the example that a trace saw."""

from typing import Any

from xdsl.ir import Attribute

from fxdnn.dialects.support.strides import dense_strides
from fxdnn.dialects.support.types import TensorType
from fxdnn.frontend.importer.trace import Value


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
