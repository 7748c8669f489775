"""Multiplies rows in int8 with integer weights, for tiles and for streams alike.

The inputs are cut into segments, within which no scale changes. A micro-kernel sums a segment exactly, and only then
come the scales. The weights may be unsigned, as x86 needs one factor to be, so the sum of each segment of a row is
taken beforehand: times the weights' offset, it corrects the result.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from fxdnn.dialects import kernel
from fxdnn.dialects.kernel.isa import Isa
from fxdnn.dialects.native.builder import LINE, Index, Value, Values, least
from fxdnn.dialects.support.sizes import evaluate
from fxdnn.lowering.codegen.frame import KernelFunction
from fxdnn.lowering.codegen.linear.panels import Panels
from fxdnn.lowering.codegen.micro_kernels import Stream, covering, multiply, store
from fxdnn.lowering.codegen.reducers import reduced
from fxdnn.lowering.codegen.vectors import Lanes, vector_loop
from fxdnn.lowering.codegen.views import View

_RECORD = 8
"""The bytes for a segment of a row: the sum of its integers, then its scale."""
_BIAS = 128


class Row(NamedTuple):
    numbers: Value
    records: Value


class PreparedRows(NamedTuple):
    """From the row `top` on."""

    numbers: View
    records: View
    top: Index

    def at(self, row: Index, below: Sequence[Index], first: Index) -> list[Row]:
        """The rows that lie so far below one, with their numbers from the input `first` on."""
        numbers, records = self.numbers.address(row - self.top, first), self.records.address(row - self.top)
        return [
            Row(numbers.advanced(n * self.numbers.step(0)), records.advanced(n * self.records.step(0))) for n in below
        ]


class Integers:
    """A product whose K blocks have at most `k_block` inputs."""

    def __init__(self, definition: kernel.LinearOp, isa: Isa, panels: Panels, k_block: int) -> None:
        self._isa, self._panels, self._inputs = isa, panels, panels.inputs
        self._left, self._right = definition.operand_dtypes
        self._scales_at = 1 + len(definition.weights.operands)
        self._source, self._scales = definition.inputs[0], definition.inputs[self._scales_at]
        self._group = self._inputs // evaluate(self._scales.shape[1], {})
        self._segment = definition.segment or min(k_block, self._inputs)
        self._records = covering(covering(self._inputs, self._segment) * _RECORD, LINE) * LINE
        if self._left == "i8" and self._right != "ui4" and isa.dot_products == ("i16",):
            self._left = "i16"  # The micro-kernel would widen each number again for each column block.
        self._per_step, self._bytes = 8 if self._right == "ui4" else 4, 2 if self._left == "i16" else 1
        self._is_copied = self._right == "ui4" or self._left == "i16"
        # An odd number of lines keeps the rows out of each other's cache sets.
        self.row_bytes = (covering(self._records + self._inputs * self._bytes * self._is_copied, LINE) | 1) * LINE
        """The scratch memory that `prepare` fills for each row."""

    def _length(self, first: Index) -> Index:
        return self._segment if self._inputs % self._segment == 0 else least(self._inputs - first, self._segment)

    def prepare(self, function: KernelFunction, top: Index, count: Index, scratch: Value) -> PreparedRows:
        source, records = View.of(function, 0, self._source), View(scratch, "i8", (self.row_bytes, 1))
        function.loop(0, count, 1, lambda row: self._prepare_row(function, top + row, records.address(row)))
        copies = self._copies(scratch)
        return PreparedRows(copies if self._is_copied else source._replace(base=source.address(top)), records, top)

    def _copies(self, records: Value) -> View:
        return View(records.advanced(self._records), f"i{8 * self._bytes}", (self.row_bytes // self._bytes, 1))

    def _prepare_row(self, function: KernelFunction, row: Index, target: Value) -> None:
        """Writes a row's records. A copy of its numbers has the even ones of each step first, as the weights unpack."""
        source = View.of(function, 0, self._source).address(row)
        scales, lanes = View.of(function, self._scales_at, self._scales).at(row), 2 * self._isa.lanes

        def segment(first: Index) -> None:
            def step(offset: Index, active: Lanes, total: Value) -> Values:
                numbers = active.load(source.advanced(first + offset), "i8")
                if self._is_copied:
                    order, copy = sorted(range(lanes), key=lambda n: (n // self._per_step, n % 2)), self._copies(target)
                    active.store(copy.address(0, first + offset), numbers.shuffle(order).to(copy.dtype))
                return [total + numbers.to("i32")]

            (total,) = vector_loop(function, self._length(first), lanes, step, [function.constant(0, "i32", lanes)])
            record = target.advanced(first // self._segment * _RECORD)
            record.store(reduced("sum", total))
            record.advanced(4).store(scales.load(Lanes(), first // self._group))

        function.loop(0, self._inputs, self._segment, segment)

    def add(
        self,
        function: KernelFunction,
        rows: Sequence[Row],
        outputs: Sequence[Index],
        weights: Values,
        first: Index,
        count: Index,
        sums: tuple[Value, int],
        ahead: Sequence[Stream],
        unroll: int,
    ) -> None:
        """Adds a K block to a tile of `sums` in memory, whose rows lie so many bytes apart. The first block sets it.

        The tile has a vector from each of `outputs` on, and `rows` and `weights` begin at the input `first`. What is
        to be prefetched advances by its step for each input.
        """
        panels, lanes, per_step = self._panels, self._isa.lanes, self._per_step

        def segment(offset: Index) -> None:
            start = first + offset
            records = [row.records.advanced(start // self._segment * _RECORD) for row in rows]
            left = [
                Stream(row.numbers.advanced(offset * self._bytes), per_step * self._bytes, self._left) for row in rows
            ]
            right = [Stream(w.advanced(offset * panels.step), per_step * panels.step, self._right) for w in weights]
            later = [Stream(part.address.advanced(offset * part.step), per_step * part.step) for part in ahead]
            bias = _BIAS * (self._right == "ui8")
            zeros = [[(r.load("i32") * -bias).splat(lanes)] * len(outputs) for r in records]
            exact = multiply(self._isa, zeros, left, right, self._length(start) // per_step, unroll=unroll, ahead=later)
            factors = [panels.factors(function, output, start, lanes) for output in outputs]

            def scaled(total: Value, record: Value, scale: Value | None = None, shift: Value | None = None) -> Value:
                value = total.to("f32") if scale is None else total.to("f32") * scale
                return value if shift is None else shift.mul_add(record.load("i32").to("f32"), value)

            tile = []
            for line, record in zip(exact, records, strict=True):
                scale = record.advanced(4).load("f32")
                tile.append([scaled(total, record, *f) * scale for total, f in zip(line, factors, strict=True)])
            store(tile, *sums, add=start > 0)

        function.loop(0, count, self._segment, segment)
