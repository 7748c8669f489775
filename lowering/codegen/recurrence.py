"""Generates `kernel.recurrence`. One parallel region runs all steps, and its threads meet after each.

An item is one panel's worth of hidden units, in every gate, for a block of the batch's rows. A thread keeps its items
from step to step, so its share of the weights stays in its caches. It goes through them forwards and backwards in
turn, so that a share that is too large still begins with what was read last.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import Any

from fxdnn.dialects import fx, kernel, vec
from fxdnn.dialects.kernel.isa import Isa
from fxdnn.dialects.kernel.schedules import Schedule
from fxdnn.dialects.kernel.tiled import PANEL
from fxdnn.dialects.native.builder import LINE, Index, Value, Values, both, greatest, least, named
from fxdnn.dialects.native.dtypes import convert
from fxdnn.dialects.support.sizes import evaluate
from fxdnn.dialects.vec.ops import pointwise
from fxdnn.lowering.codegen.frame import Frame, KernelFunction
from fxdnn.lowering.codegen.micro_kernels import Stream, Tile, covering, multiply, register_tile, store
from fxdnn.lowering.codegen.registry import generates
from fxdnn.lowering.codegen.threads import barrier, runs, split
from fxdnn.lowering.codegen.vectors import Lanes, vector_loop
from fxdnn.lowering.codegen.views import View

_LOW_TILES = (1, 2, 4)
"""The heights that cover the rows after the last whole tile, if their number is not known."""
_BUSY_SUMS = 8
"""So many registers of sums hide the latency of a multiplication."""


def _lstm(given: Values, own: Values, state: Value) -> Values:
    enter, forget, candidate, leave = (a + b for a, b in zip(given, own, strict=True))
    enter, forget, leave = (pointwise("sigmoid", [gate]) for gate in (enter, forget, leave))
    cell = forget * state + enter * pointwise("tanh", [candidate])
    return leave * pointwise("tanh", [cell]), cell


def _gru(given: Values, own: Values, state: Value) -> Values:
    reset, update = (pointwise("sigmoid", [given[gate] + own[gate]]) for gate in (0, 1))
    candidate = pointwise("tanh", [given[2] + reset * own[2]])
    return [(state - candidate) * update + candidate]


def _plain(activation: str, given: Values, own: Values, state: Value) -> Values:
    return [pointwise(activation, [given[0] + own[0]])]


_CELLS: dict[str, Callable[[Values, Values, Value], Values]] = {
    "lstm": _lstm,
    "gru": _gru,
    "rnn_tanh": partial(_plain, "tanh"),
    "rnn_relu": partial(_plain, "relu"),
}
"""From each gate's share of the input and of the hidden state, and the last of the states, to the new states."""


class _Plan:
    def __init__(self, definition: kernel.RecurrenceOp, isa: Isa, schedule: Schedule) -> None:
        self.op, self.isa, self.unroll = definition.recurrence, isa, schedule["unroll"]
        self.types = (*definition.inputs, *definition.outputs)
        self.time, self.batch, _ = self.op.type.shape
        self.size, self.gates = evaluate(self.op.type.shape[2], {}), fx.GATES[self.op.cell]
        self.panels = covering(self.size, PANEL)
        """In each gate."""
        self.tile = Tile(schedule["tile"][0], schedule["tile"][1], isa.lanes)
        self.span: int = min(schedule["span"], self.panels)
        self.block_rows: int = schedule["block_rows"]
        # Scratch memory holds a block's hidden states in f32, and then their products with a span of the weights.
        # An odd number of lines keeps the rows out of each other's cache sets.
        self.state_step = (self.panels | 1) * LINE
        self.sums_step = ((self.span * self.gates + covering(8 * isa.lanes, PANEL)) | 1) * LINE
        most_rows = self.block_rows + self.tile.rows
        self.sums_start = most_rows * self.state_step
        self.scratch_bytes = self.sums_start + most_rows * self.sums_step

    def blocks(self, function: KernelFunction) -> Index:
        return covering(function.size(self.batch), self.block_rows)

    def items(self, function: KernelFunction) -> Index:
        return self.blocks(function) * self.panels

    def low_tile(self, rows: int) -> Tile:
        """It is wide, but no wider than the panels of a plain RNN's span."""
        columns = self.span * self.gates * PANEL
        widths = (n for n in (8, 4, 2) if self.isa.holds(rows, n) and n * self.isa.lanes <= min(columns, 4 * PANEL))
        return Tile(rows, next(widths, 1), self.isa.lanes)


class _Block:
    """Emits the work on some panels of one block of rows."""

    def __init__(self, plan: _Plan, function: KernelFunction, number: Value, first: Value, count: Value) -> None:
        self._plan, self._function, self._first, self._count = plan, function, first, count
        batch, blocks = function.size(plan.batch), plan.blocks(function)
        self._top: Index = named("top", number * batch // blocks)
        is_even = isinstance(batch, int) and isinstance(blocks, int) and batch % greatest(blocks, 1) == 0
        self._rows: Index = batch // greatest(blocks, 1) if is_even else (number + 1) * batch // blocks - self._top
        views = iter([View.of(function, position, type) for position, type in enumerate(plan.types)])
        self._weights, self._x = next(views), next(views)
        self._initial = [next(views) for _ in plan.op.states]
        self._bias = plan.op.bias and next(views)
        self._steps, *self._final = views
        self._hidden = View(function.scratch, "f32", (plan.state_step // 4, 1))
        self._sums = View(function.scratch.advanced(plan.sums_start), "f32", (plan.sums_step // 4, 1))

    def _each_vector(self, first: Index, count: Index, body: Callable[[Index, Index, Lanes], None]) -> None:
        """Runs `body(row, offset, active)` on the hidden units of some panels, which it counts from the first."""
        plan, function = self._plan, self._function
        units = least(count * PANEL, plan.size - first * PANEL) if plan.size % PANEL else count * PANEL

        def one_row(row: Index) -> None:
            vector_loop(function, units, plan.isa.lanes, partial(body, row), multiple=math.gcd(plan.size, PANEL))

        function.loop(0, self._rows, 1, one_row)

    def _copy(self, source: View, destination: View) -> None:
        def step(row: Index, offset: Index, active: Lanes) -> None:
            place = self._top + row, self._first * PANEL + offset
            destination.store(active, source.load(active, *place), *place)

        self._each_vector(self._first, self._count, step)

    def begin(self) -> None:
        """An LSTM's cell state lives in its result."""
        self._copy(self._initial[1], self._final[1])

    def end(self, time: Index) -> None:
        self._copy(self._steps.at(time), self._final[0])

    def step(self, number: Index, time: Index, earlier: Index) -> None:
        plan, function, height = self._plan, self._function, self._plan.tile.rows
        rows, is_backward = self._rows, function.index(number % 2).eq(1)
        lows = [rows % height] if isinstance(rows, int) else [low for low in _LOW_TILES if low < height]
        whole = named("whole", (rows + (height - 1 - max(lows, default=0))) // height * height)
        needed = [both(rows > whole + below, rows <= whole + low) for below, low in zip([0, *lows], lows, strict=False)]
        covered = whole
        for is_needed, low in zip(needed, lows, strict=True):
            covered = is_needed.select(whole + low, covered) if isinstance(is_needed, Value) else rows

        def widen(source: View) -> None:
            def one_row(row: Index) -> None:
                def step(unit: Index, active: Lanes) -> None:
                    self._hidden.store(Lanes(active.width), source.load(active, origin, unit), row, unit)

                # Tiles that reach beyond the last row repeat it.
                origin = self._top + least(row, rows - 1)
                vector_loop(function, plan.size, plan.isa.lanes, step, unroll=4)

            function.loop(0, covered, 1, one_row)

        def one_span(turn: Index) -> None:
            start = is_backward.select(spans - 1 - turn, turn) * plan.span
            first, count = named("first", self._first + start), named("panels", least(self._count - start, plan.span))
            function.loop(0, rows, 1, lambda row: self._prefetch(time, row, first))
            product = partial(self._multiply, first, count, is_backward)
            function.when(whole > 0, lambda: product(plan.tile, 0, whole))
            for is_needed, low in zip(needed, lows, strict=True):
                function.when(is_needed, lambda low=low: product(plan.low_tile(low), whole, low))  # type: ignore[misc]
            self._each_vector(first, count, partial(self._cell, time, first))

        function.when(number <= 0, lambda: widen(self._initial[0]))
        function.when(number > 0, lambda: widen(self._steps.at(earlier)))
        spans = covering(self._count, plan.span)
        function.loop(0, spans, 1, one_span)

    def _prefetch(self, time: Index, row: Index, first: Index) -> None:
        for gate in range(self._plan.gates):
            self._x.prefetch(self._plan.span * PANEL, time, self._top + row, gate * self._plan.size + first * PANEL)

    def _multiply(self, first: Index, count: Index, is_backward: Value, tile: Tile, top: Index, rows: Index) -> None:
        """The sums of some rows, in which the panels of all gates take turns."""
        plan, function, columns = self._plan, self._function, count * (self._plan.gates * PANEL)
        together = PANEL if tile.columns % PANEL == 0 else tile.lanes

        def streams(column: Index) -> list[Stream]:
            panel = column // PANEL
            number = panel % plan.gates * plan.panels + first + panel // plan.gates
            step = self._weights.step(1) if plan.size > 1 else 0
            start = self._weights.address(number, 0, 0 if together == PANEL else column % PANEL)
            offsets = (lane * self._weights.step(2) for lane in range(0, together, tile.lanes))
            return [Stream(start.advanced(offset), step, self._weights.dtype) for offset in offsets]

        def column_block(turn: Index) -> None:
            def one_tile(row: Index) -> None:
                zeros, corner = tile.zeros(function), self._hidden.stream(top + row, 0)
                left = [corner._replace(address=corner.address.advanced(n * plan.state_step)) for n in range(tile.rows)]
                if (chains := min(_BUSY_SUMS // (tile.rows * tile.vectors), plan.unroll)) > 1:
                    whole = [Lanes(tile.lanes)] * tile.vectors
                    sums = register_tile(zeros, left, right, whole, (), plan.size, plan.unroll, chains)
                else:
                    sums = multiply(plan.isa, zeros, left, right, plan.size, unroll=plan.unroll)
                store(sums, self._sums.address(top + row, column), plan.sums_step)

            column = named("column", is_backward.select(turns - 1 - turn, turn) * tile.columns)
            # Vectors beyond the last panel read that again.
            starts = (least(column + offset, columns - together) for offset in range(0, tile.columns, together))
            right = [stream for start in starts for stream in streams(start)]
            function.loop(0, rows, tile.rows, one_tile)

        turns = covering(columns, tile.columns)
        function.loop(0, turns, 1, column_block)

    def _cell(self, time: Index, first: Index, row: Index, offset: Index, active: Lanes) -> None:
        plan, gates, every = self._plan, range(self._plan.gates), Lanes(active.width)
        place, dtype = (self._top + row, first * PANEL + offset), plan.op.type.dtype
        sums = self._sums.address(row, offset // PANEL * (plan.gates * PANEL) + offset % PANEL)
        own = [sums.advanced(gate * LINE).load("f32", active.width) for gate in gates]
        if self._bias:
            own = [own[gate] + self._bias.load(active, place[1] + gate * plan.size) for gate in gates]
        given = [self._x.load(active, time, place[0], place[1] + gate * plan.size) for gate in gates]
        has_cell = len(self._final) > 1
        state = self._final[1].load(active, *place) if has_cell else self._hidden.load(every, row, place[1])
        homes = self._steps.at(time), *self._final[1:]
        for home, value in zip(homes, _CELLS[plan.op.cell](given, own, state), strict=True):
            home.store(active, convert(value, dtype), *place)


@generates(kernel.RecurrenceOp)
def generate(definition: kernel.RecurrenceOp, isa: Isa, schedule: Schedule) -> vec.KernelOp:
    plan = _Plan(definition, isa, schedule)
    frame = Frame(definition, plan.scratch_bytes)

    def work(function: KernelFunction, begin: Value, end: Value) -> None:
        length = function.size(plan.time)

        def on_own_items(action: Callable[..., None], *arguments: Any) -> None:
            runs(begin, end, plan.panels, lambda *run: action(_Block(plan, function, *run), *arguments))

        def time_of(step: Index) -> Index:
            return length - 1 - step if plan.op.reverse else step

        def one_step(step: Index) -> None:
            function.when(both(step > 0, end - begin < plan.items(function)), lambda: barrier(function))
            on_own_items(_Block.step, step, time_of(step), time_of(step - 1))

        if len(plan.op.states) > 1:
            on_own_items(_Block.begin)
        function.loop(0, length, 1, one_step)
        on_own_items(_Block.end, time_of(length - 1))

    # Of one step. Loading a weight from a cache takes as long as two multiplications.
    cost = (plan.batch + 2) * plan.gates * plan.size**2
    has_steps = frame.entry.index(frame.entry.size(plan.time)) > 0
    frame.entry.when(has_steps, lambda: split(frame, schedule, plan.items, cost, work))
    return frame.finish(has_steps.select(0, kernel.NO_STEPS).to("i32"))
