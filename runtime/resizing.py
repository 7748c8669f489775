"""What lets a plan take other sizes in place, as a cache that grows by a token needs on every call."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, MutableSequence
from dataclasses import dataclass
from typing import Any

from fxdnn.dialects import kernel
from fxdnn.dialects.sizes import Bindings, Expr, Size
from fxdnn.runtime.kernels import KernelCall, as_word


@dataclass(slots=True)
class Pointer:
    """A call's `point`, which of its buffers to set, and how many bytes into ours that one starts."""

    point: Callable[[int, int], None]
    index: int
    offset: int


class Variables:
    """All in a plan that depends on the symbols. Layers repeat, so each expression is evaluated once for all users."""

    def __init__(self) -> None:
        self.are_fixed = False
        """Whether something was made for these sizes alone, as a oneDNN primitive is."""
        self.redone: list[Callable[[], None]] = []
        """What runs after the symbols have changed."""
        self._limits: set[Expr] = set()
        self._numbers: dict[kernel.ops.Number, list[tuple[MutableSequence[int], int]]] = defaultdict(list)
        self._offsets: dict[Expr, list[Pointer]] = defaultdict(list)

    def require(self, *sizes: Size) -> None:
        """Says that the plan is right only while none of these is negative."""
        self._limits.update(size for size in sizes if isinstance(size, Expr))

    def add_kernel(self, call: KernelCall) -> None:
        for position, number in call.numbers:
            self._numbers[number].append((call.slots, position))  # type: ignore[arg-type]

    def add_pointer(self, pointer: Pointer, offset: Expr) -> None:
        self._offsets[offset].append(pointer)

    def remade(self, make: Callable[[], Callable[[Any], Any]]) -> Callable[[Any], Any]:
        """The function that `make` returns, which is asked again at each change."""
        latest = [make()]
        self.redone.append(lambda: latest.__setitem__(0, make()))
        return lambda registers: latest[0](registers)

    def allow(self, symbols: Bindings) -> bool:
        return not self.are_fixed and all(limit.evaluate(symbols) >= 0 for limit in self._limits)

    def update(self, symbols: Bindings) -> None:
        for number, places in self._numbers.items():
            word = as_word(number, symbols)
            for slots, position in places:
                slots[position] = word
        for size, pointers in self._offsets.items():
            offset = size.evaluate(symbols)
            for pointer in pointers:
                pointer.offset = offset
        for redo in self.redone:
            redo()
