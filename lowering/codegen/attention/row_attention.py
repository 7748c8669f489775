"""Generates `kernel.row_attention`.

A row is one query of one head. A thread takes a run of rows that share their keys, and goes through those in blocks
that stay in the first-level cache from row to row. Nothing is packed: a score is a product along a key as it lies.
"""

from __future__ import annotations

import math
import operator

from fxdnn.dialects import kernel
from fxdnn.dialects.support.sizes import product
from fxdnn.dialects.support.types import DTYPES
from fxdnn.lowering.codegen.attention.shared import KEY, MASK, QUERY, VALUE, Attention, larger
from fxdnn.lowering.codegen.builder import Index, Value, Values, least
from fxdnn.lowering.codegen.dtypes import STORAGE, convert, pack, to_f32, unpack
from fxdnn.lowering.codegen.frame import Frame, KernelFunction
from fxdnn.lowering.codegen.micro_kernels import LINE, covering, prefetch, runs
from fxdnn.lowering.codegen.vectors import Lanes, exchanged, first_lanes, fold, vector_loop

_BLOCK_BYTES = 24 * 1024
"""The room for one block of keys and values."""
_LONGEST_RUN = 32
_SUMS_AT_ONCE = 8
"""The vectors of one row's result that stay in registers while it goes through a block."""


def _totals(vectors: Values) -> Value:
    """One vector whose lane `n` is the sum of the lanes of vector `n`. There are as many vectors as lanes."""
    while (distance := len(vectors) // 2) > 0:
        pairs = zip(vectors[:distance], vectors[distance:], strict=True)
        vectors = [operator.add(*exchanged(a, b, distance)) for a, b in pairs]
    return vectors[0]


class _Plan(Attention):
    """The sizes. A thread's scratch memory holds one block's weights, and then the state of each row of its run."""

    def __init__(self, definition: kernel.RowAttentionOp, lanes: int) -> None:
        super().__init__(definition, lanes)
        size, value_size = self.size, self.value_size
        self.rows = self.group * self.queries
        """The rows that share one head of keys."""
        pair = (size + value_size) * DTYPES[self.types[KEY].dtype].bytes
        self.block = min(covering(_BLOCK_BYTES // pair, lanes) * lanes, 256)
        # In floats: the largest score so far, the totals lane by lane, the query, and the sums of values.
        self.total, self.query = lanes, 2 * lanes
        self.sums = self.query + covering(size, lanes) * lanes
        self.state = self.sums + covering(value_size, lanes) * lanes
        self.scratch = 4 * (self.block + _LONGEST_RUN * self.state)


class _Row:
    """Emits the work on one row: number `row` of those that share the keys `line`, and `slot` in its run."""

    def __init__(self, plan: _Plan, function: KernelFunction, line: Value, row: Value, slot: Index) -> None:
        self.plan, self.function, self.lanes, self._slot = plan, function, plan.lanes, slot
        shared, queries = function.size(plan.shared), function.size(plan.queries)
        batch, key_head, self._query = line // shared, line % shared, row % queries
        own = (batch, key_head * plan.group + row // queries, self._query)
        self._starts = [
            self._advanced(function.buffer(n), n, (batch, key_head, 0) if n in (KEY, VALUE) else own)
            for n in range(len(plan.types))
        ]
        self._base = function.scratch.advanced(4 * plan.block).advanced(slot * (4 * plan.state))
        self._lowest = function.constant(-math.inf, "f32", plan.lanes)
        self._zero = function.constant(0, "f32", plan.lanes)

    def _stride(self, position: int, axis: int) -> Index:
        return self.plan.stride(self.function, position, axis)

    def _advanced(self, address: Value, position: int, indices: tuple[Index, ...]) -> Value:
        size = DTYPES[self.plan.types[position].dtype].bytes
        for axis, index in enumerate(indices):
            address = address.advanced(index * (self._stride(position, axis) * size))
        return address

    def _load(self, position: int, row: Index, column: Index, active: Lanes) -> Value:
        dtype, address = self.plan.types[position].dtype, self._starts[position]
        address = self._advanced(address, position, (0, 0, row, column))
        value = unpack(active.load(address, STORAGE[dtype], self._stride(position, 3)), dtype)
        return value if dtype == "bool" else value.to("f32")

    def _state(self, offset: Index) -> Value:
        return self._base.advanced(offset * 4)

    def _weight(self, key: Index) -> Value:
        return self.function.scratch.advanced(key * 4)

    def _prefetch(self, position: int, key: Index) -> None:
        type = self.plan.types[position]
        if type.strides[3] == 1:
            address = self._advanced(self._starts[position], position, (0, 0, key))
            for offset in range(0, type.shape[3] * DTYPES[type.dtype].bytes, LINE):  # type: ignore[arg-type]
                prefetch(address.advanced(offset))

    def begin(self) -> None:
        plan, lanes = self.plan, self.lanes

        def widen(column: Index, active: Lanes) -> None:
            self._state(plan.query + column).store(self._load(QUERY, 0, column, active))

        self._state(0).store(self._lowest)
        self._state(plan.total).store(self._zero)
        vector_loop(self.function, plan.size, lanes, widen)
        self.function.loop(plan.sums, plan.state, lanes, lambda offset: self._state(offset).store(self._zero))

    def attend(self, start: Index, count: Index, rows: Value) -> None:
        """Takes in one block. Hidden keys are not skipped: in eager, a NaN among them reaches the result.

        Meanwhile it asks for the next block. Each of the run's `rows` asks for some keys, so that reads never pause.
        """
        function, lanes = self.function, self.lanes

        def score(key: Index, peak: Value) -> Values:
            first = start + self.plan.block + key
            function.loop(self._slot, lanes, rows, lambda n: self._prefetch(KEY, first + n))  # type: ignore[arg-type]
            scores = self._masked(self._products(start + key, count - key), start + key, count - key)
            self._weight(key).store(scores)
            return [larger(peak, scores)]

        def soften(key: Index, total: Value) -> Values:
            weights = self.plan.weight(self._weight(key).load("f32", lanes) - shift)
            self._weight(key).store(weights)
            return [total + weights]

        before = self._state(0).load("f32", lanes)
        peak = fold(function.loop(0, count, lanes, score, [before])[0], larger).splat(lanes)
        shift = peak.eq(self._lowest).select(0.0, peak)
        factor = self.plan.weight(before - shift)
        totals = self._state(self.plan.total)
        (total,) = function.loop(0, count, lanes, soften, [self._zero])
        totals.store(totals.load("f32", lanes).mul_add(factor, total))
        self._state(0).store(peak)
        self._add_values(start, count, factor)

    def _products(self, first: Index, left: Index) -> Value:
        """Of the query and one key for each lane. Past the `left` keys that there are, the last one repeats."""
        plan, lanes = self.plan, self.lanes
        keys = [first + least(n, left - 1) for n in range(lanes)]

        def step(column: Index, active: Lanes, *sums: Value) -> Values:
            query = self._state(plan.query + column).load("f32", lanes)
            parts = (self._load(KEY, key, column, active) for key in keys)
            return [query.mul_add(part, total) for part, total in zip(parts, sums, strict=True)]

        return _totals(vector_loop(self.function, plan.size, lanes, step, [self._zero] * lanes))

    def _masked(self, products: Value, first: Index, left: Index) -> Value:
        op, function, lanes = self.plan.op, self.function, self.lanes
        scores = products * to_f32(op.scale)
        if op.mask is not None:
            mask = self._load(MASK, 0, first, first_lanes(function, left, lanes))
            if mask.kind != "i1":
                scores += mask
            else:
                # PyTorch's own attention adds even a bool mask, whereas `masked_fill` also hides a NaN.
                scores = mask.select(scores, self._lowest if op.empty_rows == "nan" else scores + self._lowest)
        visible = least(left, self._query + 1 - first) if op.causal else left
        return first_lanes(function, visible, lanes).keep(scores, self._lowest)

    def _add_values(self, start: Index, count: Index, factor: Value) -> None:
        plan, function, lanes = self.plan, self.function, self.lanes

        def panel(first: Index, width: int) -> None:
            offsets = range(0, width, lanes)

            def step(key: Index, *sums: Value) -> Values:
                weight = self._weight(key).load("f32").splat(lanes)
                self._prefetch(VALUE, start + plan.block + key)
                parts = (
                    self._load(VALUE, start + key, first + n, first_lanes(function, width - n, lanes)) for n in offsets
                )
                return [weight.mul_add(part, total) for part, total in zip(parts, sums, strict=True)]

            # Summing each block apart bounds the rounding error at any length.
            for n, total in zip(offsets, function.loop(0, count, 1, step, [self._zero] * len(offsets)), strict=True):
                place = self._state(first + (plan.sums + n))
                place.store(place.load("f32", lanes).mul_add(factor, total))

        width = _SUMS_AT_ONCE * lanes
        whole = plan.value_size // width * width
        function.loop(0, whole, width, lambda first: panel(first, width))
        if whole < plan.value_size:
            panel(whole, plan.value_size - whole)

    def finish(self) -> None:
        plan, function, lanes = self.plan, self.function, self.lanes
        result, total = len(plan.types) - 1, fold(self._state(plan.total).load("f32", lanes), operator.add)
        factor, dtype = plan.normalizer(self.function, total), plan.types[result].dtype

        def step(column: Index, active: Lanes) -> None:
            value = convert(self._state(plan.sums + column).load("f32", lanes) * factor, dtype)
            address = self._advanced(self._starts[result], result, (0, 0, 0, column))
            active.store(address, pack(value, dtype), self._stride(result, 3))

        vector_loop(function, plan.value_size, lanes, step)


def generate(definition: kernel.RowAttentionOp, lanes: int) -> kernel.NativeOp:
    plan = _Plan(definition, lanes)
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
        runs(begin, end, function.size(plan.rows), run, _LONGEST_RUN)

    cost = 2 * rows * plan.keys * (plan.size + plan.value_size)
    frame.parallel(lambda function: function.size(rows), cost, work)
    return frame.finish(frame.entry.constant(0, "i32"))
