"""Generates `kernel.attention`.

A thread takes a run of queries of one head, and goes through the keys in blocks. It packs each block once. Each tile
of queries then gets its scores, updates its running maxima and totals, and adds its share of the values. Half-precision
operands are widened as they are packed, and only the result is rounded. Of packed texts, a run has the queries of one,
and goes through only that text's keys.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence
from functools import reduce
from itertools import accumulate
from typing import NamedTuple

from fxdnn.dialects import fx, kernel, vec
from fxdnn.dialects.kernel.isa import Isa
from fxdnn.dialects.kernel.schedules import Schedule
from fxdnn.dialects.native.builder import Index, Value, Values, greatest, least
from fxdnn.dialects.support.sizes import Size, product
from fxdnn.lowering.codegen.attention.shared import KEY, MASK, QUERY, RESULT, TEXTS, VALUE, Attention, OnlineSoftmax
from fxdnn.lowering.codegen.frame import Frame, KernelFunction
from fxdnn.lowering.codegen.micro_kernels import (
    Stream,
    Tile,
    covering,
    multiply,
    store,
)
from fxdnn.lowering.codegen.reducers import reduced
from fxdnn.lowering.codegen.registry import generates
from fxdnn.lowering.codegen.threads import runs, split
from fxdnn.lowering.codegen.vectors import Lanes, first_lanes, transposed, vector_loop
from fxdnn.lowering.codegen.views import View


class _Plan(Attention):
    """The sizes of tiles and blocks, and where each array lies in a thread's scratch memory."""

    def __init__(self, definition: kernel.AttentionOp, isa: Isa, schedule: Schedule) -> None:
        super().__init__(definition, isa)
        size, lanes, (self.rows, vectors) = self.size, isa.lanes, schedule["tile"]
        self.score_tile = Tile(self.rows, vectors, lanes)
        self.value_tile = Tile(self.rows, schedule["value_vectors"], lanes)
        self.width = covering(self.value_size, self.value_tile.columns) * self.value_tile.columns
        self.block = covering(schedule["key_block"], self.score_tile.columns) * self.score_tile.columns
        self.run, self.unroll = schedule["run"], schedule["unroll"]
        self.depth: int = covering(size, lanes) * lanes
        self.mask_has_rows = isinstance(self.op, fx.PackedAttentionOp) and self.op.mask_has_rows
        self.widens = self.types[QUERY].dtype != "f32"
        floats = {
            "queries": self.rows * self.depth * self.widens,
            "keys": self.block * self.depth,
            "values": self.block * self.width,
            "scores": self.rows * self.block,
            "bias": self.rows * self.block,
            "state": self.run * self.rows * (self.width + 2 * lanes),
        }
        *starts, self.scratch = accumulate((4 * count for count in floats.values()), initial=0)
        self.starts = dict(zip(floats, starts, strict=True))

    def tiles(self, function: KernelFunction) -> Index:
        return covering(function.size(self.queries), self.rows)


class _Span(NamedTuple):
    """The tokens of one text. They are counted from its `start`."""

    start: Index
    queries: Index
    keys: Index


class _Head:
    """Emits the work on one head."""

    def __init__(self, plan: _Plan, function: KernelFunction, number: Value, span: _Span | None = None) -> None:
        self.plan, self.function, self.lanes = plan, function, plan.lanes
        batch, head = number // function.size(plan.heads), number % function.size(plan.heads)
        self._zero = function.constant(0, "f32", plan.lanes)
        self._softmax = OnlineSoftmax(plan, function, plan.width)
        self._views = [
            plan.view(function, n).at(batch, head // plan.group if n in (KEY, VALUE) else head)
            for n in range(len(plan.types))
        ]
        start, self._queries, self._keys = span or (0, function.size(plan.queries), function.size(plan.keys))
        for n in (QUERY, KEY, VALUE, MASK, RESULT) if span else ():
            view, by_key = self._views[n], n == MASK and not plan.mask_has_rows
            self._views[n] = view._replace(base=view.address(0, start) if by_key else view.address(start))
        self._scores, self._bias = (View(self._scratch(array), "f32", (plan.block, 1)) for array in ("scores", "bias"))

    def _scratch(self, array: str, offset: Index = 0) -> Value:
        return self.function.scratch.advanced(self.plan.starts[array]).advanced(offset * 4)

    def _state(self, row: Index) -> Value:
        return self._scratch("state", row * (self.plan.width + 2 * self.lanes))

    def attend(self, first: Value, tiles: Index) -> None:
        plan, function, keys = self.plan, self.function, self._keys

        def block(start: Index) -> None:
            count = least(keys - start, plan.block)
            poison = self._pack_values(start, count, self._pack_keys(start, count))
            # A hidden infinity or NaN still reaches the result in eager, so such a block is never skipped.
            finite = reduced("sum", poison).eq(0)
            function.loop(0, tiles * plan.rows, plan.rows, lambda row: self._tile(first, row, start, count, finite))

        function.loop(0, tiles * plan.rows, 1, lambda row: self._softmax.reset(self._state(row)))
        function.loop(0, keys, plan.block, block)
        rows = least(tiles * plan.rows, self._queries - first)
        function.loop(
            0, rows, 1, lambda row: self._softmax.finish(self._state(row), self._views[RESULT].at(first + row))
        )

    def _pack_keys(self, start: Index, count: Index) -> Value:
        """Writes panels `[size, columns]`, filled up with the last key. Returns zeros if all numbers are finite."""
        plan, function, lanes, columns = self.plan, self.function, self.lanes, self.plan.score_tile.columns
        depth = plan.depth

        def some_keys(key: Index, poison: Value) -> Values:
            target = self._scratch("keys", key // columns * (columns * depth) + key % columns)

            def square(column: Index, poison: Value) -> Values:
                active = Lanes(lanes) if depth == plan.size else first_lanes(plan.size - column, lanes)
                rows = [self._views[KEY].load(active, start + least(key + n, count - 1), column) for n in range(lanes)]
                for n, line in enumerate(transposed(rows)):
                    target.advanced(column * (4 * columns)).advanced(4 * columns * n).store(line)
                return [reduce(operator.add, rows).mul_add(0.0, poison)]

            return function.loop(0, depth, lanes, square, [poison])

        return function.loop(0, covering(count, columns) * columns, lanes, some_keys, [self._zero])[0]

    def _pack_values(self, start: Index, count: Index, poison: Value) -> Value:
        """Writes panels `[block, columns]`, and returns `poison` with NaN added for what is not finite."""
        plan, lanes, columns = self.plan, self.lanes, self.plan.value_tile.columns

        def row(key: Index, poison: Value) -> Values:
            parts, values = [], self._views[VALUE].at(start + key)
            for column in range(0, plan.width, lanes):
                active = first_lanes(plan.value_size - column, lanes)
                parts.append(values.load(active, column) if column < plan.value_size else self._zero)
                place = column // columns * columns * plan.block + column % columns
                self._scratch("values", key * columns).advanced(4 * place).store(parts[-1])
            return [reduce(operator.add, parts).mul_add(0.0, poison)]

        return self.function.loop(0, count, 1, row, [poison])[0]

    def _tile(self, first: Value, row: Index, start: Index, count: Index, finite: Value) -> None:
        plan, function = self.plan, self.function
        last = self._queries - 1
        queries = [least(first + row + n, last) for n in range(plan.rows)]
        reach = count
        if plan.op.mask is not None:
            # The first key is always scored, so that a NaN in a query shows even if its whole row is hidden.
            reach = greatest(self._stage_mask(queries, start, count), 1 - start)
        if plan.op.causal:
            reach = least(reach, queries[-1] + 1 - start)
        if reach is not count:
            reach = finite.select(least(reach, count), function.index(count))

        def visible() -> None:
            function.loop(0, plan.rows, 1, lambda n: self._prefetch(first + row + n))
            self._score(queries, reach)
            top = self._state(row)
            states = [top.advanced(4 * n * (plan.width + 2 * self.lanes)) for n in range(plan.rows)]
            self._add_values(states, reach, self._weigh(queries, states, start, reach))

        function.when(reach > 0, visible)

    def _prefetch(self, query: Index) -> None:
        """Asks for a row of the result and a query of the next tile, which lie too far apart for the CPU to guess."""
        self._views[QUERY].prefetch(self.plan.size, query + self.plan.rows)
        self._views[RESULT].prefetch(self.plan.value_size, query)

    def _stage_mask(self, queries: Sequence[Index], start: Index, count: Index) -> Value:
        """Writes the mask as numbers to add. Returns a number of keys after which it hides all."""

        def step(key: Index, active: Lanes, reach: Value) -> Values:
            shown = []
            for row, query in enumerate(queries):
                mask = self._views[MASK].load(active, query, start + key)
                shown.append(mask if mask.kind == "i1" else mask.ne(-math.inf))
                self._bias.store(Lanes(self.lanes), self._softmax.bias(mask), row, key)
            anywhere = reduce(operator.or_, shown)
            seen = anywhere.any()
            return [seen.select(key + self.lanes, reach)]

        return vector_loop(self.function, count, self.lanes, step, [self.function.index(0)])[0]

    def _query_rows(self, queries: Sequence[Index]) -> list[Stream]:
        """The queries in f32: where they lie, or widened into scratch memory."""
        plan = self.plan
        if not plan.widens:
            return [self._views[QUERY].stream(query, 0) for query in queries]
        rows = [self._scratch("queries", n * plan.depth) for n in range(plan.rows)]

        def step(column: Index, active: Lanes) -> None:
            for row, query in zip(rows, queries, strict=True):
                row.advanced(column * 4).store(self._views[QUERY].load(active, query, column))

        vector_loop(self.function, plan.size, self.lanes, step)
        return [Stream(row, 4) for row in rows]

    def _score(self, queries: Sequence[Index], reach: Index) -> None:
        plan, tile, rows = self.plan, self.plan.score_tile, self._query_rows(queries)

        def panel(key: Index) -> None:
            keys = Stream(self._scratch("keys", key * plan.depth), 4 * tile.columns)
            products = multiply(plan.isa, tile.zeros(self.function), rows, keys, plan.size, unroll=plan.unroll)
            store(products, self._scores.address(0, key), 4 * plan.block)

        self.function.loop(0, reach, tile.columns, panel)

    def _weigh(self, queries: Sequence[Index], states: Values, start: Index, reach: Index) -> Values:
        op, whole = self.plan.op, Lanes(self.lanes)
        ends = [least(reach, query + 1 - start) if op.causal else reach for query in queries]

        def scores(n: int, key: Index) -> Value:
            end, products = ends[n], self._scores.load(whole, n, key)
            visible = self.lanes if isinstance(end, int) and end % self.lanes == 0 else end - key
            return self._softmax.scores(products, self._bias.load(whole, n, key) if op.mask else None, visible)

        return self._softmax.weigh(states, reach, scores, self._scores)

    def _add_values(self, states: Values, reach: Index, factors: Values) -> None:
        plan, tile = self.plan, self.plan.value_tile
        weights = [self._scores.stream(n, 0) for n in range(plan.rows)]

        def panel(column: Index) -> None:
            values = Stream(self._scratch("values", column * plan.block), 4 * tile.columns)
            parts = multiply(plan.isa, tile.zeros(self.function), weights, values, reach, unroll=plan.unroll)
            self._softmax.add(states, factors, column, parts)

        self.function.loop(0, plan.width, tile.columns, panel)


def _each_text(plan: _Plan, function: KernelFunction, head: Value, first_tile: Value, tiles: Value) -> None:
    """Covers some tiles of packed queries, text by text."""
    texts, tokens = View.of(function, TEXTS, plan.types[TEXTS]), function.index(function.size(plan.queries))
    end = function.index(least((first_tile + tiles) * plan.rows, tokens))

    def run(first: Value) -> tuple[Value, Values]:
        own = texts.address(first).load("i64")

        def has_neighbour(token: Value, step: int) -> Value:
            other = token + step
            is_inside = other.below(tokens)
            return is_inside & texts.address(is_inside.select(other, token)).load("i64").eq(own)

        def outermost(step: int) -> Value:
            def onward(token: Value) -> tuple[Value, Values]:
                return has_neighbour(token + step, step), [token + step]

            return function.repeat(has_neighbour(first, step), onward, [first])[0]

        start, stop = outermost(-1), outermost(1) + 1
        after = function.index(least(least(stop, end), first + plan.run * plan.rows))
        span = _Span(start, after - start, least(stop - start, function.size(plan.op.mask_shape[3])))
        _Head(plan, function, head, span).attend(first - start, covering(after - first, plan.rows))
        return after < end, [after]

    function.repeat(None, run, [first_tile * plan.rows])


def _by_area(item: Value, tiles: Index) -> Value:
    """Moves the edge of a thread's range so as to divide a head's triangle of scores, and not its queries."""
    within = item % greatest(tiles, 1)
    return item - within + (within * tiles).to("f64").intrinsic("sqrt").to("i64")


@generates(kernel.AttentionOp)
def generate(definition: kernel.AttentionOp, isa: Isa, schedule: Schedule) -> vec.KernelOp:
    plan = _Plan(definition, isa, schedule)
    frame, heads = Frame(definition, plan.scratch), plan.batch * plan.heads

    def work(function: KernelFunction, begin: Value, end: Value) -> None:
        def run(head: Value, first: Value, tiles: Value) -> None:
            _Head(plan, function, head).attend(first * plan.rows, tiles)

        def packed(head: Value, first: Value, tiles: Value) -> None:
            _each_text(plan, function, head, first, tiles)

        if isinstance(plan.op, fx.PackedAttentionOp):
            runs(begin, end, plan.tiles(function), packed)
        else:
            if plan.op.causal:
                begin, end = (_by_area(item, plan.tiles(function)) for item in (begin, end))
            runs(begin, end, plan.tiles(function), run, plan.run)

    cost: Size = product((heads, plan.queries + 16, plan.keys, plan.size + plan.value_size))
    split(frame, schedule, lambda function: function.size(heads) * plan.tiles(function), cost, work)
    return frame.finish(frame.entry.constant(0, "i32"))
