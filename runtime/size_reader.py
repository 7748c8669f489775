"""Reads the symbols of a call from its arguments' fingerprints, in a few microseconds."""

from collections.abc import Hashable, Sequence
from typing import Any

import torch

from fxdnn.dialects.support.size_table import Evaluated, SizeTable
from fxdnn.dialects.support.sizes import Expr, Size, solve
from fxdnn.dialects.support.types import TensorType
from fxdnn.runtime.arguments import Signature
from fxdnn.runtime.tensors import TORCH_DTYPES


class SizeReader:
    """For the usual call alone: plain tensors with their types' strides, whose sizes meet all ranges and guards.

    For any other it gives None, and `Signature.bind` then says whether and why the call is wrong.
    """

    def __init__(self, signature: Signature, indices: Sequence[int]) -> None:
        types = [type for index in indices if isinstance(type := signature.types[index], TensorType)]
        self._traits = [(type.rank, TORCH_DTYPES.get(type.dtype), True, False, False, torch.Tensor) for type in types]
        sizes = [size for type in types for size in type.shape]
        self._axes = len(sizes)
        sizes += [stride for type in types for stride in type.strides]
        self._sources, self._sums = _sources(sizes[: self._axes], sizes[self._axes :])
        bound = dict.fromkeys(self._sources, 2)
        for size, _ in self._sums:
            solve(size, 2, bound)
        self._is_able = (
            len(types) == len(indices)
            and not any(type.packing for type in types)
            and all(type.symbols <= bound.keys() for type in types)
        )
        self._table = SizeTable()
        self._latest: Evaluated | None = None
        self._expected = list(map(self._table.number, sizes))
        self._guards = [self._table.number(guard) for guard in signature.guards if guard.symbols <= bound.keys()]
        self._ranges = [
            (name, -torch.inf if info.low is None else info.low, torch.inf if info.high is None else info.high)
            for name, info in signature.ranges.items()
            if name in bound
        ]

    def read(self, fingerprints: Sequence[Hashable]) -> dict[str, Any] | None:
        if not self._is_able:
            return None
        actual: list[int] = []
        strides: list[int] = []
        for fingerprint, traits in zip(fingerprints, self._traits, strict=True):
            if fingerprint.__class__ is not tuple or (len(fingerprint[0]), *fingerprint[2:]) != traits:
                return None
            actual += fingerprint[0]
            strides += fingerprint[1]
        actual += strides
        symbols = {name: actual[position] for name, position in self._sources.items()}
        try:
            for size, position in self._sums:
                solve(size, actual[position], symbols)
            self._latest = _, values = self._table.evaluate(symbols, self._latest)
        except ZeroDivisionError:
            return None
        expected = list(map(values.__getitem__, self._expected))
        if expected != actual and not self._differ_in_vain(expected, actual):
            return None
        in_range = all(low <= symbols[name] <= high for name, low, high in self._ranges)
        return symbols if in_range and all(map(values.__getitem__, self._guards)) else None

    def _differ_in_vain(self, expected: list[int], actual: list[int]) -> bool:
        """The stride of an axis of size 1 addresses nothing."""
        shape = actual[: self._axes]
        strides = zip(shape, expected[self._axes :], actual[self._axes :], strict=True)
        return expected[: self._axes] == shape and all(size == 1 or a == b for size, a, b in strides)


def _sources(shape: Sequence[Size], strides: Sequence[Size]) -> tuple[dict[str, int], list[tuple[Expr, int]]]:
    """Where each symbol stands alone, and the sizes such as `s0 + s1` that may give the others."""
    telling = [*shape, *(1 if size == 1 else stride for size, stride in zip(shape, strides, strict=True))]
    sizes = [(size, position) for position, size in enumerate(telling) if isinstance(size, Expr)]
    alone = {size.text: position for size, position in reversed(sizes) if size.is_symbol}
    return alone, [(size, position) for size, position in sizes if not size.symbols <= alone.keys()]
