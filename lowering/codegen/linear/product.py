"""What both ways to compute a `kernel.linear` share: reading its source, and finishing sums with its tail."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from fxdnn.dialects import kernel
from fxdnn.dialects.kernel.isa import Isa
from fxdnn.dialects.kernel.schedules import Schedule
from fxdnn.dialects.native.builder import LINE, Index, Value
from fxdnn.dialects.native.dtypes import convert
from fxdnn.dialects.support.sizes import evaluate
from fxdnn.dialects.support.types import HALVES
from fxdnn.lowering.codegen.frame import KernelFunction
from fxdnn.lowering.codegen.linear import bf16
from fxdnn.lowering.codegen.linear.integers import Integers
from fxdnn.lowering.codegen.linear.panels import Panels
from fxdnn.lowering.codegen.micro_kernels import Stream, covering
from fxdnn.lowering.codegen.tails import tail_at
from fxdnn.lowering.codegen.vectors import Lanes, vector_loop
from fxdnn.lowering.codegen.views import View

_SOURCE = 0


class Rows(NamedTuple):
    """Rows of the source, from the row `top` on."""

    view: View
    top: Index

    def stream(self, row: Index, first: Index = 0) -> Stream:
        return self.view.stream(row - self.top, first)

    def at(self, row: Index, below: Sequence[Index], first: Index) -> list[Stream]:
        """The rows that lie so far below one, from the input `first` on."""
        corner, down = self.stream(row, first), self.view.step(0)
        return [corner._replace(address=corner.address.advanced(n * down)) for n in below]


class Product:
    def __init__(self, definition: kernel.LinearOp, isa: Isa, schedule: Schedule) -> None:
        self.isa, self.lanes, self.schedule, self.panels = isa, isa.lanes, schedule, Panels(definition)
        self._tail, self._types = definition.tail, (*definition.inputs, *definition.outputs)
        self._definition, self.is_quantized = definition, definition.quantized is not None
        self._first_matrix = 1 + len(definition.weights.operands) + self.is_quantized
        self.rows, self.inputs = self._types[_SOURCE].shape[0], self.panels.inputs
        self.outputs = evaluate(self._types[-1].shape[1], {})
        self.in_bf16 = bf16.applies(definition, isa)
        """Whether tiles multiply without widening."""
        # Loading a weight from memory takes as long as several multiplications.
        self.cost = (self.rows + 4) * self.inputs * self.outputs
        # An odd number of lines keeps the rows out of each other's cache sets.
        self.widened_row = (covering(4 * self.inputs, LINE) | 1) * LINE * (self._types[_SOURCE].dtype in HALVES)
        """The bytes of scratch memory that `source` needs for each row."""

    def integers(self, k_block: int) -> Integers | None:
        """What takes the place of `source` and of the f32 micro-kernels, in an integer product."""
        return Integers(self._definition, self.isa, self.panels, k_block) if self.is_quantized else None

    def _view(self, function: KernelFunction, position: int) -> View:
        return View.of(function, position, self._types[position])

    def source(self, function: KernelFunction, top: Index, count: Index, scratch: Value, widen: bool = True) -> Rows:
        """Some rows of the source. Narrow ones are widened into `scratch`."""
        source = self._view(function, _SOURCE)
        if not (widen and self.widened_row):
            return Rows(source, 0)
        wide = View(scratch, "f32", (self.widened_row // 4, 1))

        def widen_row(row: Index) -> None:
            def step(column: Index, active: Lanes) -> None:
                wide.store(Lanes(active.width), source.broadcast(active, top + row, column), row, column)

            vector_loop(function, self.inputs, self.lanes, step)

        function.loop(0, count, 1, widen_row)
        return Rows(wide, top)

    def prefetch(self, function: KernelFunction, row: Index, column: Index, count: int) -> None:
        """Asks for what `finish` will read and write."""
        for position, type in enumerate(self._types):
            if position >= self._first_matrix and type.rank == 2 and 1 not in type.shape:
                self._view(function, position).prefetch(count, row, column)

    def finish(
        self, function: KernelFunction, sums: Value, row: Index, column: Index, count: Index, multiple: int, unroll: int
    ) -> None:
        """Applies the tail to `count` sums of one row, and stores them. The count is a multiple of `multiple`."""
        result, tail = (
            self._view(function, len(self._types) - 1).at(row),
            tail_at(function, self._tail, [row], (-2, -1)),
        )

        def step(offset: Index, active: Lanes) -> None:
            value, output = sums.advanced(4 * offset).load("f32", active.width), column + offset
            if self.panels.scales_sums:
                value *= self.panels.scale_of_sums(function, output, active.width)
            result.store(active, convert(tail(value, output, active), result.dtype), output)

        vector_loop(function, count, self.lanes, step, unroll=unroll, multiple=multiple)
