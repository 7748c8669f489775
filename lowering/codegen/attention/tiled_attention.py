"""Generates `kernel.attention`.

A thread takes a run of queries of one head, and goes through the keys in blocks. It packs each block once. Each tile
of queries then gets its scores, updates its running maxima and totals, and adds its share of the values. Half-precision
operands are widened as they are packed, and only the result is rounded.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence
from functools import reduce
from itertools import accumulate

from fxdnn.dialects import kernel
from fxdnn.dialects.support.sizes import Size, product
from fxdnn.dialects.support.types import DTYPES
from fxdnn.lowering.codegen.attention.shared import KEY, MASK, QUERY, VALUE, Attention, larger
from fxdnn.lowering.codegen.builder import Index, Value, Values, greatest, least
from fxdnn.lowering.codegen.dtypes import STORAGE, convert, pack, to_f32, unpack
from fxdnn.lowering.codegen.frame import Frame, KernelFunction
from fxdnn.lowering.codegen.micro_kernels import (
    LINE,
    Stream,
    Tile,
    covering,
    fitting_vectors,
    largest_tile,
    multiply,
    prefetch,
    runs,
    store,
)
from fxdnn.lowering.codegen.vectors import Lanes, first_lanes, fold, transposed, vector_loop

_BLOCK_FLOATS = 32768
"""The room for one block of keys and values, a fraction of any second-level cache."""
_TILES_IN_RUN = 48


class _Plan(Attention):
    """The sizes of tiles and blocks, and where each array lies in a thread's scratch memory."""

    def __init__(self, definition: kernel.AttentionOp, lanes: int) -> None:
        super().__init__(definition, lanes)
        size, value_size = self.size, self.value_size
        self.rows = min(largest_tile(lanes).rows, self.queries if isinstance(self.queries, int) else 1 << 30)
        self.score_tile = Tile(self.rows, fitting_vectors(self.keys, lanes, self.rows), lanes)
        self.value_tile = Tile(self.rows, fitting_vectors(value_size, lanes, self.rows), lanes)
        self.width = covering(value_size, self.value_tile.columns) * self.value_tile.columns
        panels = covering(min(_BLOCK_FLOATS // (size + self.width), 256), self.score_tile.columns)
        if isinstance(self.keys, int):
            panels = min(panels, covering(self.keys, self.score_tile.columns))
        self.block = panels * self.score_tile.columns
        self.run = min(_TILES_IN_RUN, _BLOCK_FLOATS // (self.rows * self.width))
        self.depth: int = covering(size, lanes) * lanes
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


class _Head:
    """Emits the work on one head."""

    def __init__(self, plan: _Plan, function: KernelFunction, number: Value) -> None:
        self.plan, self.function, self.lanes = plan, function, plan.lanes
        self._batch, self._head = number // function.size(plan.heads), number % function.size(plan.heads)
        self._lowest = function.constant(-math.inf, "f32", plan.lanes)
        self._zero = function.constant(0, "f32", plan.lanes)
        self._starts = [self._start(position) for position in range(len(plan.types))]

    def _stride(self, position: int, axis: int) -> Index:
        return self.plan.stride(self.function, position, axis)

    def _start(self, position: int) -> Value:
        head = self._head // self.plan.group if position in (KEY, VALUE) else self._head
        offset = self._batch * self._stride(position, 0) + head * self._stride(position, 1)
        return self.function.buffer(position).advanced(offset * DTYPES[self.plan.types[position].dtype].bytes)

    def _element(self, position: int, row: Index, column: Index = 0) -> Value:
        size = DTYPES[self.plan.types[position].dtype].bytes
        address = self._starts[position].advanced(row * (self._stride(position, 2) * size))
        return address.advanced(column * (self._stride(position, 3) * size))

    def _load(self, position: int, row: Index, column: Index, active: Lanes) -> Value:
        dtype = self.plan.types[position].dtype
        return unpack(
            active.load(self._element(position, row, column), STORAGE[dtype], self._stride(position, 3)), dtype
        )

    def _scratch(self, array: str, offset: Index = 0) -> Value:
        return self.function.scratch.advanced(self.plan.starts[array]).advanced(offset * 4)

    def _cell(self, array: str, row: int, key: Index) -> Value:
        return self._scratch(array, key).advanced(4 * row * self.plan.block)

    def _state(self, row: Index) -> Value:
        """A query's largest score so far, its totals lane by lane, and its sums of values."""
        return self._scratch("state", row * (self.plan.width + 2 * self.lanes))

    def attend(self, first_tile: Value, tiles: Value) -> None:
        plan, function = self.plan, self.function
        first, keys = first_tile * plan.rows, function.size(plan.keys)

        def block(start: Index) -> None:
            count = least(keys - start, plan.block)
            poison = self._pack_values(start, count, self._pack_keys(start, count))
            # A hidden infinity or NaN still reaches the result in eager, so such a block is never skipped.
            finite = fold(poison, operator.add).eq(0)
            function.loop(0, tiles * plan.rows, plan.rows, lambda row: self._tile(first, row, start, count, finite))

        function.loop(0, tiles * plan.rows, 1, self._reset)
        function.loop(0, keys, plan.block, block)
        rows = least(tiles * plan.rows, function.size(plan.queries) - first)
        function.loop(0, rows, 1, lambda row: self._finish(row, first + row))

    def _reset(self, row: Index) -> None:
        state, size = self._state(row), 4 * self.lanes
        state.store(self._lowest)
        for offset in range(size, 4 * self.plan.width + 2 * size, size):
            state.advanced(offset).store(self._zero)

    def _pack_keys(self, start: Index, count: Index) -> Value:
        """Writes panels `[size, columns]`, filled up with the last key. Returns zeros if all numbers are finite."""
        plan, function, lanes, columns = self.plan, self.function, self.lanes, self.plan.score_tile.columns
        depth = plan.depth

        def some_keys(key: Index, poison: Value) -> Values:
            target = self._scratch("keys", key // columns * (columns * depth) + key % columns)

            def square(column: Index, poison: Value) -> Values:
                active = Lanes(lanes) if depth == plan.size else first_lanes(function, plan.size - column, lanes)
                rows = [self._load(KEY, start + least(key + n, count - 1), column, active) for n in range(lanes)]
                for n, line in enumerate(transposed(rows)):
                    target.advanced(column * (4 * columns)).advanced(4 * columns * n).store(line)
                return [reduce(operator.add, rows).mul_add(0.0, poison)]

            return function.loop(0, depth, lanes, square, [poison])

        return function.loop(0, covering(count, columns) * columns, lanes, some_keys, [self._zero])[0]

    def _pack_values(self, start: Index, count: Index, poison: Value) -> Value:
        """Writes panels `[block, columns]`, and returns `poison` with NaN added for what is not finite."""
        plan, lanes, columns = self.plan, self.lanes, self.plan.value_tile.columns

        def row(key: Index, poison: Value) -> Values:
            parts = []
            for column in range(0, plan.width, lanes):
                active = first_lanes(self.function, plan.value_size - column, lanes)
                parts.append(self._load(VALUE, start + key, column, active) if column < plan.value_size else self._zero)
                place = column // columns * columns * plan.block + column % columns
                self._scratch("values", key * columns).advanced(4 * place).store(parts[-1])
            return [reduce(operator.add, parts).mul_add(0.0, poison)]

        return self.function.loop(0, count, 1, row, [poison])[0]

    def _tile(self, first: Value, row: Index, start: Index, count: Index, finite: Value) -> None:
        plan, function = self.plan, self.function
        last = function.size(plan.queries) - 1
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
            self._add_values(row, reach, self._soften(queries, row, start, reach))

        function.when(reach > 0, visible)

    def _prefetch(self, query: Index) -> None:
        """Asks for a row of the result and a query of the next tile, which lie too far apart for the CPU to guess."""
        plan = self.plan
        for position, row, size in (
            (QUERY, query + plan.rows, plan.size),
            (len(plan.types) - 1, query, plan.value_size),
        ):
            for column in range(0, size, LINE // DTYPES[plan.types[position].dtype].bytes):
                prefetch(self._element(position, row, column))

    def _stage_mask(self, queries: Sequence[Index], start: Index, count: Index) -> Value:
        """Writes the mask as numbers to add. Returns a number of keys after which it hides all."""

        def step(key: Index, active: Lanes, reach: Value) -> Values:
            shown = []
            for row, query in enumerate(queries):
                if self.plan.types[MASK].dtype == "bool":
                    shown.append(self._load(MASK, query, start + key, active))
                    bias = shown[-1].select(0.0, self._lowest)
                else:
                    bias = self._load(MASK, query, start + key, active)
                    shown.append(bias.ne(self._lowest))
                self._cell("bias", row, key).store(bias)
            anywhere = reduce(operator.or_, shown)
            seen = self.function.intrinsic(f"llvm.vector.reduce.or.{anywhere.suffix}", [anywhere], "i1")
            return [seen.select(key + self.lanes, reach)]

        return vector_loop(self.function, count, self.lanes, step, [self.function.index(0)])[0]

    def _query_rows(self, queries: Sequence[Index]) -> list[Stream]:
        """The queries in f32: where they lie, or widened into scratch memory."""
        plan = self.plan
        if not plan.widens:
            return [Stream(self._element(QUERY, query), 4 * self._stride(QUERY, 3)) for query in queries]
        rows = [self._scratch("queries", n * plan.depth) for n in range(plan.rows)]

        def step(column: Index, active: Lanes) -> None:
            for row, query in zip(rows, queries, strict=True):
                row.advanced(column * 4).store(self._load(QUERY, query, column, active))

        vector_loop(self.function, plan.size, self.lanes, step)
        return [Stream(row, 4) for row in rows]

    def _score(self, queries: Sequence[Index], reach: Index) -> None:
        plan, tile, rows = self.plan, self.plan.score_tile, self._query_rows(queries)

        def panel(key: Index) -> None:
            keys = Stream(self._scratch("keys", key * plan.depth), 4 * tile.columns)
            store(
                multiply(tile.zeros(self.function), rows, keys, plan.size), self._scratch("scores", key), 4 * plan.block
            )

        self.function.loop(0, reach, tile.columns, panel)

    def _soften(self, queries: Sequence[Index], row: Index, start: Index, reach: Index) -> Values:
        """Turns the scores into weights. Returns for each query the factor by which its earlier sums shrink."""
        op, function, lanes = self.plan.op, self.function, self.lanes
        ends = [least(reach, query + 1 - start) if op.causal else reach for query in queries]
        states = [self._state(row + n) for n in range(len(queries))]

        def masked(n: int, key: Index) -> Value:
            score = self._cell("scores", n, key).load("f32", lanes) * to_f32(op.scale)
            if op.mask is not None:
                bias = self._cell("bias", n, key).load("f32", lanes)
                # PyTorch's own attention adds even a bool mask, whereas `masked_fill` also hides a NaN.
                fills = op.empty_rows == "nan" and self.plan.types[MASK].dtype == "bool"
                score = bias.eq(0).select(score, bias) if fills else score + bias
            if not (isinstance(ends[n], int) and ends[n] % lanes == 0):
                score = first_lanes(function, ends[n] - key, lanes).keep(score, self._lowest)
            self._cell("scores", n, key).store(score)
            return score

        def weighted(n: int, key: Index) -> Value:
            weight = self.plan.weight(self._cell("scores", n, key).load("f32", lanes) - shifts[n])
            self._cell("scores", n, key).store(weight)
            return weight

        before = [state.load("f32", lanes) for state in states]
        peaks = function.loop(
            0, reach, lanes, lambda k, *tops: [larger(t, masked(n, k)) for n, t in enumerate(tops)], before
        )
        peaks = [fold(peak, larger).splat(lanes) for peak in peaks]
        shifts = [peak.eq(self._lowest).select(0.0, peak) for peak in peaks]
        factors = [self.plan.weight(old - shift) for old, shift in zip(before, shifts, strict=True)]
        totals = function.loop(
            0,
            reach,
            lanes,
            lambda k, *sums: [s + weighted(n, k) for n, s in enumerate(sums)],
            [self._zero] * len(states),
        )
        for state, peak, total, factor in zip(states, peaks, totals, factors, strict=True):
            state.store(peak)
            state.advanced(4 * lanes).store(state.advanced(4 * lanes).load("f32", lanes).mul_add(factor, total))
        return factors

    def _add_values(self, row: Index, reach: Index, factors: Values) -> None:
        plan, tile, lanes = self.plan, self.plan.value_tile, self.lanes
        weights = [Stream(self._cell("scores", n, 0), 4) for n in range(plan.rows)]
        step = 4 * (plan.width + 2 * lanes)

        def panel(column: Index) -> None:
            corner = self._state(row).advanced(4 * (2 * lanes + column))
            values = Stream(self._scratch("values", column * plan.block), 4 * tile.columns)
            # Summing each block apart bounds the rounding error at any length.
            parts = multiply(tile.zeros(self.function), weights, values, reach)
            lines = zip(tile.load(corner, step), factors, parts, strict=True)
            sums = [[a.mul_add(factor, b) for a, b in zip(old, new, strict=True)] for old, factor, new in lines]
            store(sums, corner, step)

        self.function.loop(0, plan.width, tile.columns, panel)

    def _finish(self, row: Index, query: Index) -> None:
        plan, lanes, state = self.plan, self.lanes, self._state(row)
        result, total = len(plan.types) - 1, fold(state.advanced(4 * lanes).load("f32", lanes), operator.add)
        factor, dtype = plan.normalizer(self.function, total), plan.types[result].dtype

        def step(column: Index, active: Lanes) -> None:
            sums = state.advanced(4 * (2 * lanes + column)).load("f32", lanes)
            rounded = pack(convert(sums * factor, dtype), dtype)
            active.store(self._element(result, query, column), rounded, self._stride(result, 3))

        vector_loop(self.function, plan.value_size, lanes, step)


def generate(definition: kernel.AttentionOp, lanes: int) -> kernel.NativeOp:
    plan = _Plan(definition, lanes)
    frame, heads = Frame(definition, plan.scratch), plan.batch * plan.heads

    def work(function: KernelFunction, begin: Value, end: Value) -> None:
        def run(head: Value, first: Value, tiles: Value) -> None:
            _Head(plan, function, head).attend(first, tiles)

        runs(begin, end, plan.tiles(function), run, plan.run)

    cost: Size = product((heads, plan.queries + 16, plan.keys, plan.size + plan.value_size))
    frame.parallel(lambda function: function.size(heads) * plan.tiles(function), cost, work)
    return frame.finish(frame.entry.constant(0, "i32"))
