"""Reads the packed weights of a `kernel.linear` as f32 vectors, whatever their format."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from fxdnn.dialects import kernel
from fxdnn.dialects.kernel.tiled import PANEL
from fxdnn.dialects.native.builder import LINE, Index, Value, Values
from fxdnn.dialects.native.dtypes import STORAGE, unpack
from fxdnn.dialects.support.sizes import evaluate
from fxdnn.dialects.support.types import DTYPES
from fxdnn.lowering.codegen.frame import KernelFunction

_VALUES, _SCALES = 1, 2
_GROUPS_AHEAD = 16

Visit = Callable[[Index, int, Values, Values], Values | None]
"""Takes an input as a start and a small distance from it, its weights, and what is carried. Returns what to carry."""


class Panels:
    def __init__(self, definition: kernel.LinearOp) -> None:
        weights = definition.weights
        self._types = definition.inputs[: 1 + len(weights.operands)]
        self.inputs = evaluate(weights.type.shape[1], {})
        self.dtype = self._types[_VALUES].dtype
        self._in_element = self.inputs // self._depth(_VALUES)
        self.in_pairs, self._run = weights.in_pairs, weights.run
        self.step = PANEL * self._size(_VALUES) // self._in_element
        """The bytes of a panel for each input."""
        self.per_turn = max(4, LINE // self.step)
        """The inputs that one turn of a `sweep` takes."""
        self.scales_sums = weights.scales is not None and not weights.group
        """Whether each output has one scale, which `sweep` leaves to be applied to its sum."""
        self.group = weights.group
        """How many inputs share a scale that `sweep` applies; 0 if it applies none."""

    def _depth(self, position: int) -> int:
        return evaluate(self._types[position].shape[1], {})

    def _size(self, position: int) -> int:
        """The bytes that lie together for one output."""
        return DTYPES[self._types[position].dtype].bytes * (self._run if position == _VALUES else 1)

    def _place(self, function: KernelFunction, position: int, output: Index, row: Index) -> Value:
        size = self._size(position)
        return function.buffer(position).advanced(
            ((output // PANEL * self._depth(position) + row) * PANEL + output % PANEL) * size
        )

    def _load(self, position: int, address: Value, lanes: int) -> Value:
        dtype = self._types[position].dtype
        return unpack(address.load(STORAGE[dtype], lanes), dtype)

    def address(self, function: KernelFunction, output: Index, first: Index) -> Value:
        """Where an output has its weight for the input `first`."""
        return self._place(function, _VALUES, output, first // self._in_element)

    def distance(self, outputs: int) -> int:
        """The bytes from a weight of a panel's first output to that of one so many further on."""
        return outputs // PANEL * self.inputs * self.step + outputs % PANEL * self._size(_VALUES)

    def scale_of_sums(self, function: KernelFunction, output: Index, lanes: int) -> Value:
        """Reads past the last output, so the lanes must end within its panel."""
        return self._load(_SCALES, self._place(function, _SCALES, output, 0), lanes)

    def factors(self, function: KernelFunction, output: Index, first: Index, lanes: int) -> list[Value]:
        """The scales, and any offsets, of the group that holds the input `first`; none unless `group` is set."""
        found = []
        for position in range(_SCALES, len(self._types)) if self.group else ():
            address = self._place(function, position, output, first // self.group)
            address.advanced(_GROUPS_AHEAD * PANEL * self._size(position)).prefetch()
            found.append(self._load(position, address, lanes))
        return found

    def _widened(self, address: Value, lanes: int) -> list[Value]:
        """The numbers that lie together there, for one input after another."""
        stored = address.load("i16", lanes).to("i32") if self.in_pairs else self._load(_VALUES, address, lanes)
        if self.dtype == "ui8":
            numbers = [(stored >> 4 * n) & 15 for n in range(self._in_element)]
        else:
            numbers = [stored << 24 >> 24, stored >> 8] if self.in_pairs else [stored]
        return [vector.to("f32") for vector in numbers]

    def sweep(
        self,
        function: KernelFunction,
        outputs: Sequence[Index],
        lanes: int,
        first: Index,
        count: Index,
        visit: Visit,
        carried: Values = (),
        ahead: int = 0,
    ) -> Values:
        """Visits `count` inputs from `first` on, and counts them from 0.

        They are whole groups or, if there are none, whole turns unless they end the row. The weights are one vector
        from each of `outputs`. It prefetches the bytes that lie `ahead`.
        """
        corners = [self.address(function, output, first) for output in outputs]
        per_turn = self.per_turn

        def inputs(start: Index, length: Index, factors: Sequence[Values], carried: Values) -> Values:
            def turn(size: int, offset: Index, values: Values) -> Values:
                done = start + offset
                addresses = [corner.advanced(done * self.step) for corner in corners]
                for place in range(ahead, ahead + size * self.step, LINE) if ahead else ():
                    for address in addresses:
                        address.advanced(place).prefetch()
                for n in range(0, size, self._in_element):
                    loaded = [self._widened(a.advanced(n * self.step), lanes) for a in addresses]
                    for within, vectors in enumerate(zip(*loaded, strict=True)):
                        weights = [_scaled(v, *factor) for v, factor in zip(vectors, factors, strict=True)]
                        values = visit(done, n + within, weights, values) or ()
                return values

            known = self.group or self.inputs
            whole = length if known % per_turn == 0 else length // per_turn * per_turn
            carried = function.loop(0, whole, per_turn, lambda k, *values: turn(per_turn, k, values), carried)
            if whole is length:
                return carried
            unit = self._in_element
            return function.loop(whole, length, unit, lambda k, *values: turn(unit, k, values), carried)

        def group(start: Index, *values: Value) -> Values:
            factors = [self.factors(function, output, first + start, lanes) for output in outputs]
            return inputs(start, self.group, factors, values)

        if self.group:
            return function.loop(0, count, self.group, group, carried)
        return inputs(0, count, [()] * len(outputs), carried)


def _scaled(value: Value, scale: Value | None = None, offset: Value | None = None) -> Value:
    if scale is None:
        return value
    return value * scale if offset is None else value.mul_add(scale, offset)
