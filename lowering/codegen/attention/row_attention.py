"""Generates `kernel.row_attention`.

A row is one query of one head. A thread takes a run of rows that share their keys, and goes through those in blocks
that stay in the first-level cache from row to row. Nothing is packed: a score is a product along a key as it lies.
"""

from __future__ import annotations

import operator

from fxdnn.dialects import kernel, vec
from fxdnn.dialects.kernel.isa import Isa
from fxdnn.dialects.kernel.schedules import Schedule
from fxdnn.dialects.native.builder import LINE, Index, Value, Values, least
from fxdnn.dialects.support.sizes import product
from fxdnn.dialects.support.types import DTYPES
from fxdnn.lowering.codegen.attention.shared import KEY, MASK, QUERY, RESULT, VALUE, Attention, OnlineSoftmax
from fxdnn.lowering.codegen.frame import Frame, KernelFunction
from fxdnn.lowering.codegen.micro_kernels import Stream, Tile, covering, multiply
from fxdnn.lowering.codegen.registry import generates
from fxdnn.lowering.codegen.threads import runs, split
from fxdnn.lowering.codegen.vectors import Lanes, exchanged, first_lanes, vector_loop
from fxdnn.lowering.codegen.views import View


def _totals(vectors: Values) -> Value:
    """One vector whose lane `n` is the sum of the lanes of vector `n`. There are as many vectors as lanes."""
    while (distance := len(vectors) // 2) > 0:
        pairs = zip(vectors[:distance], vectors[distance:], strict=True)
        vectors = [operator.add(*exchanged(a, b, distance)) for a, b in pairs]
    return vectors[0]


class _Plan(Attention):
    """The sizes. A thread's scratch memory holds one block's weights, and then the state of each row of its run."""

    def __init__(self, definition: kernel.RowAttentionOp, isa: Isa, schedule: Schedule) -> None:
        super().__init__(definition, isa)
        lanes = isa.lanes
        self.rows = self.group * self.queries
        """The rows that share one head of keys."""
        self.block, self.run = covering(schedule["key_block"], lanes) * lanes, schedule["run"]
        self.columns = schedule["value_vectors"] * lanes
        # In floats: the state of the softmax, and then the query.
        self.width = covering(self.value_size, lanes) * lanes
        self.query = 2 * lanes + self.width
        self.state = self.query + covering(self.size, lanes) * lanes
        self.scratch = 4 * (self.block + self.run * self.state)


class _Row:
    """Emits the work on one row: number `row` of those that share the keys `line`, and `slot` in its run."""

    def __init__(self, plan: _Plan, function: KernelFunction, line: Value, row: Value, slot: Index) -> None:
        self.plan, self.function, self.lanes, self._slot = plan, function, plan.lanes, slot
        shared, queries = function.size(plan.shared), function.size(plan.queries)
        batch, key_head, self._query = line // shared, line % shared, row % queries
        own = (batch, key_head * plan.group + row // queries, self._query)
        self._views = [
            plan.view(function, n).at(*((batch, key_head) if n in (KEY, VALUE) else own))
            for n in range(len(plan.types))
        ]
        self._state = function.scratch.advanced(4 * plan.block).advanced(slot * (4 * plan.state))
        self._weights = View(function.scratch, "f32", (0, 1))
        self._softmax = OnlineSoftmax(plan, function, plan.width)

    def _wide_query(self, column: Index) -> Value:
        return self._state.advanced((self.plan.query + column) * 4)

    def begin(self) -> None:
        def widen(column: Index, active: Lanes) -> None:
            self._wide_query(column).store(self._views[QUERY].load(active, column))

        self._softmax.reset(self._state)
        vector_loop(self.function, self.plan.size, self.lanes, widen)

    def attend(self, start: Index, count: Index, rows: Value) -> None:
        """Takes in one block. Hidden keys are not skipped: in eager, a NaN among them reaches the result.

        Meanwhile it asks for the next block. Each of the run's `rows` asks for some keys, so that reads never pause.
        """
        plan, function, lanes, softmax = self.plan, self.function, self.lanes, self._softmax

        def scores(_: int, key: Index) -> Value:
            first, left, later = start + key, count - key, start + plan.block + key
            function.loop(self._slot, lanes, rows, lambda n: self._views[KEY].prefetch(plan.size, later + n))  # type: ignore[arg-type]
            products = self._products(first, left)
            mask = self._views[MASK].load(first_lanes(left, lanes), first) if plan.op.mask else None
            bias = None if mask is None else softmax.bias(mask)
            return softmax.scores(products, bias, least(left, self._query + 1 - first) if plan.op.causal else left)

        self._add_values(start, count, softmax.weigh([self._state], count, scores, self._weights))

    def _products(self, first: Index, left: Index) -> Value:
        """Of the query and one key for each lane. Past the `left` keys that there are, the last one repeats."""
        plan, lanes = self.plan, self.lanes
        keys = [first + least(n, left - 1) for n in range(lanes)]

        def step(column: Index, active: Lanes, *sums: Value) -> Values:
            query = self._wide_query(column).load("f32", lanes)
            parts = (self._views[KEY].load(active, key, column) for key in keys)
            return [query.mul_add(part, total) for part, total in zip(parts, sums, strict=True)]

        zeros = [self.function.constant(0, "f32", lanes)] * lanes
        return _totals(vector_loop(self.function, plan.size, lanes, step, zeros))

    def _add_values(self, start: Index, count: Index, factors: Values) -> None:
        plan, function, lanes, values = self.plan, self.function, self.lanes, self._views[VALUE]
        later = values.stream(start + plan.block)
        lines = range(0, plan.value_size * DTYPES[values.dtype].bytes, LINE) if values.strides[1] == 1 else ()
        ahead = [Stream(later.address.advanced(offset), later.step) for offset in lines]

        def panel(first: Index, width: int) -> None:
            active = [first_lanes(width - n, lanes) for n in range(0, width, lanes)]
            right = values.stream(start)._replace(address=values.address(start, first))
            zeros, left = Tile(1, len(active), lanes).zeros(function), [self._weights.stream(0, 0)]
            parts = multiply(plan.isa, zeros, left, right, count, unroll=1, columns=active, ahead=ahead)
            self._softmax.add([self._state], factors, first, parts)

        whole = plan.value_size // plan.columns * plan.columns
        function.loop(0, whole, plan.columns, lambda first: panel(first, plan.columns))
        if whole < plan.value_size:
            panel(whole, plan.value_size - whole)

    def finish(self) -> None:
        self._softmax.finish(self._state, self._views[RESULT])


@generates(kernel.RowAttentionOp)
def generate(definition: kernel.RowAttentionOp, isa: Isa, schedule: Schedule) -> vec.KernelOp:
    plan = _Plan(definition, isa, schedule)
    frame, rows = Frame(definition, plan.scratch), product((plan.batch, plan.shared, plan.rows))

    def work(function: KernelFunction, begin: Value, end: Value) -> None:
        def run(line: Value, first: Value, count: Value) -> None:
            def row(slot: Index) -> _Row:
                return _Row(plan, function, line, first + slot, slot)

            def block(start: Index) -> None:
                length = least(keys - start, plan.block)
                function.loop(0, count, 1, lambda slot: row(slot).attend(start, length, count))

            function.loop(0, count, 1, lambda slot: row(slot).begin())
            function.loop(0, keys, plan.block, block)
            function.loop(0, count, 1, lambda slot: row(slot).finish())

        keys = function.size(plan.keys)
        runs(begin, end, function.size(plan.rows), run, plan.run)

    cost = 2 * rows * plan.keys * (plan.size + plan.value_size)
    split(frame, schedule, lambda function: function.size(rows), cost, work)
    return frame.finish(frame.entry.constant(0, "i32"))
