"""Small stand-ins for the operands of an op, from which it chooses the same layout for its results."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch

_SHORT = 16
"""An axis of at most this size keeps it."""


class Layout(NamedTuple):
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    dtype: torch.dtype

    @property
    def span(self) -> int:
        return 1 + sum(max(size - 1, 0) * stride for size, stride in zip(self.shape, self.strides, strict=True))

    def resized(self, shape: Sequence[int]) -> Layout:
        """With the same order of axes, and gaps where this has them. ValueError if its axes overlap."""
        if [min(size, 2) for size in shape] != [min(size, 2) for size in self.shape]:
            raise ValueError("other axes have a size of 0 or 1")
        new = {0: 0}
        extent = new_extent = 1
        for stride, size, new_size in sorted(zip(self.strides, self.shape, shape, strict=True)):
            if stride and (stride not in new or size > 1):
                if stride < extent:
                    raise ValueError("its axes overlap")
                new.setdefault(stride, new_extent + (stride > extent))
                if size > 1:
                    extent, new_extent = stride * size, new[stride] * new_size
        return Layout(tuple(shape), tuple(new[stride] for stride in self.strides), self.dtype)


def shrunk(op: Any, leaves: Sequence[Any]) -> list[Any]:
    """Sizes that were equal stay so, and keep their order. One that a number among the leaves may stand for stays."""
    if "upsample" in op.name() and "backward" not in op.name():  # Its numbers are the result's sizes, and scales.
        leaves = [min(leaf, _SHORT) if type(leaf) is int else None if type(leaf) is float else leaf for leaf in leaves]
    numbers = {leaf for leaf in leaves if type(leaf) is int}
    long = {size for leaf in leaves if isinstance(leaf, Layout) for size in leaf.shape if size > _SHORT}
    sizes = {size: small for small, size in enumerate(sorted(long), _SHORT + 1) if size not in numbers}
    result = [
        leaf.resized([sizes.get(size, size) for size in leaf.shape]) if isinstance(leaf, Layout) else leaf
        for leaf in leaves
    ]
    if op is torch.ops.aten.native_group_norm.default:
        result[5] = math.prod(result[0].shape[2:])
    return result
