"""Sizes at which a trace may go another way, and blank arguments that have them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations, islice, pairwise, product
from typing import Any

import torch

from fxdnn.calls.interface import Interface
from fxdnn.dialects.support.sizes import Expr, Size, evaluate
from fxdnn.dialects.support.strides import axis_order, dense_strides
from fxdnn.dialects.support.types import ScalarType, TensorType
from fxdnn.frontend.capture import exported
from fxdnn.runtime.tensors import TORCH_DTYPES

Sizes = dict[str, int]
_MAX_PROBES = 256
_SCANNED = range(2, 1026)


class Probes:
    """Each is the value of all the symbols of an exported program."""

    def __init__(self, interface: Interface, example: Sequence[Any]) -> None:
        self._interface, self._example = interface, example
        self.sizes: Sizes = interface.signature.match(interface.inputs(example)) or {}
        """The example's own."""
        self._ordinary = {name: max(size, 2) for name, size in self.sizes.items()}
        shapes = (type.shape for type in interface.signature.types if isinstance(type, TensorType))
        axes = {str(size): axis for shape in shapes for axis, size in enumerate(shape)}
        alike = defaultdict(list)
        for name, size in self.sizes.items():
            alike[size, axes.get(name)].append(name)
        # Equal sizes of the same axis mostly change together.
        self._groups: list[list[str]] = list(alike.values())

    def _changed(self, units: Sequence[Sequence[str]], choices: Sequence[int | None]) -> Iterator[Sizes]:
        """None stands for twice the example's size."""
        changes = (
            {name: size for unit, size in zip(chosen, sizes, strict=True) for name in unit}
            for number in range(len(units) + 1)
            for chosen in combinations(units, number)
            for sizes in product(choices, repeat=number)
        )
        for change in islice(changes, _MAX_PROBES):
            yield self._ordinary | {name: 2 * self._ordinary[name] if n is None else n for name, n in change.items()}

    def ones(self) -> Iterator[Sizes]:
        """The first has none."""
        return self._changed(self._groups, (1,))

    def all(self) -> Iterator[Sizes]:
        """Likeliest first."""
        for choices in ((1,), (2, None), (1, 0)):
            for units in (self._groups, [[name] for name in self.sizes]):
                yield from self._changed(units, choices)

    def against(self, guard: Expr, sizes: Sizes, spelled: Mapping[str, Size]) -> Sizes | None:
        """Sizes near these that break the guard, if it comes and goes as they grow, as `n % 8 == 0` does.

        `spelled` has the guard's name for each symbol.
        """
        names = {name: str(size) for name, size in spelled.items() if str(size) in guard.symbols and name in sizes}
        if set(names.values()) != guard.symbols:
            return None
        for moved in (*([name] for name in names), list(names)):
            tried = [sizes | dict.fromkeys(moved, n) for n in _SCANNED]
            try:
                holds = [bool(guard.evaluate({names[name]: probe[name] for name in names})) for probe in tried]
            except ZeroDivisionError:
                continue
            if sum(a != b for a, b in pairwise(holds)) > 2:
                broken = (probe for probe, held in zip(tried, holds, strict=True) if not held)
                return min(broken, key=lambda probe: abs(probe[moved[0]] - sizes[moved[0]]))
        return None

    def arguments(self, sizes: Mapping[str, int]) -> list[Any] | None:
        """Blank and dense, with the example's order of axes. None if the program declares no such sizes."""
        flat, declared = list(self._example), self._interface.signature
        for index, type in zip(self._interface.variable, declared.types, strict=True):
            if isinstance(type, ScalarType):
                flat[index] = evaluate(type.data, sizes)
            elif isinstance(type, TensorType):
                shape, given = [evaluate(size, sizes) for size in type.shape], flat[index]
                if min(shape, default=0) < 0:
                    return None
                # From the tensor itself: the stride of a size-1 axis, which a type drops, decides its memory format.
                is_plain = 0 in given.stride() or (
                    given.is_contiguous() and exported.memory_format(given) is torch.contiguous_format
                )
                order = None if is_plain else axis_order(given.shape, given.stride())
                strides: Any = dense_strides([max(size, 1) for size in shape], order)
                flat[index] = torch.empty_strided(shape, strides, dtype=TORCH_DTYPES[type.dtype], device="cpu")
        return flat if declared.accepts(self._interface.inputs(flat)) else None
