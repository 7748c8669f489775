"""Generates `kernel.row_attention`.

A row is one query of one head. The rows that share their keys go through those together, in blocks that stay in the
first-level cache, and a tile of them takes each key and value from one load. Nothing is packed: a score is a product
along a key as it lies.

An item is a few keys of such a run of rows, so threads divide a long attention however few its heads are. One thread
then merges the softmaxes of the runs that were divided.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence

from fxdnn.dialects import kernel, vec
from fxdnn.dialects.kernel.isa import Isa
from fxdnn.dialects.kernel.schedules import Schedule
from fxdnn.dialects.native.builder import LINE, Index, Value, Values, greatest, least
from fxdnn.dialects.support.sizes import evaluate, product
from fxdnn.dialects.support.types import DTYPES
from fxdnn.lowering.codegen.attention.shared import KEY, MASK, QUERY, RESULT, VALUE, Attention, OnlineSoftmax
from fxdnn.lowering.codegen.frame import Frame, KernelFunction
from fxdnn.lowering.codegen.micro_kernels import Tile, covering, multiply
from fxdnn.lowering.codegen.reducers import reduced
from fxdnn.lowering.codegen.registry import generates
from fxdnn.lowering.codegen.threads import runs, split
from fxdnn.lowering.codegen.vectors import Lanes, exchanged, first_lanes, fold, vector_loop
from fxdnn.lowering.codegen.views import View

_KEYS_IN_ITEM = 16
_TALLEST_TILE = 4
_BYTES_AHEAD = 3072
"""How far before their use keys and values are asked for."""


def _totals(vectors: Values) -> Value:
    """As many lanes as there are vectors, a power of two. Lane `n` is the sum of the lanes of vector `n`."""
    distance = 1
    while len(vectors) > 1:
        pairs = zip(vectors[::2], vectors[1::2], strict=True)
        vectors, distance = [operator.add(*exchanged(a, b, distance)) for a, b in pairs], 2 * distance
    return fold(vectors[0], operator.add, distance) if distance > 1 else reduced("sum", vectors[0])


def even_tiles(rows: int, run: int) -> tuple[int, int, int]:
    """The runs that cover some rows, the tiles in a run, and the rows in a tile."""
    rows = max(rows, 1)
    count = covering(rows, run)
    tiles = covering(covering(rows, count), _TALLEST_TILE)
    return count, tiles, covering(rows, count * tiles)


class _Plan(Attention):
    """The sizes, and where each array lies in a thread's scratch memory."""

    def __init__(self, definition: kernel.RowAttentionOp, isa: Isa, schedule: Schedule) -> None:
        super().__init__(definition, isa)
        lanes = isa.lanes
        self.rows = max(self.group * evaluate(self.queries, {}), 1)
        """The rows that share one head of keys."""
        self.runs, self.tiles, self.height = even_tiles(self.rows, schedule["run"])
        self.run = self.tiles * self.height
        self.block = covering(schedule["key_block"], lanes) * lanes
        self.columns = schedule["value_vectors"] * lanes
        self.keys_at_once = max(n for n in (1, 2, 4, 8) if n <= lanes and isa.holds(n, self.height))
        self.width, self.depth = (covering(size, lanes) * lanes for size in (self.value_size, self.size))
        self.has_one_mask = self.op.mask is None or set(self.types[MASK].shape[-3:-1]) <= {1}
        """Whether the rows of a run all have the same."""
        self.ahead = covering(_BYTES_AHEAD, self.size * DTYPES[self.types[KEY].dtype].bytes)
        self.state = 4 * (2 * lanes + self.width)
        # First comes the end of the thread's items. The passed states are of a run that an earlier thread began.
        self.weights = LINE
        self.wide_queries = self.weights + 4 * self.height * self.block
        self.own_states = self.wide_queries + 4 * self.run * self.depth
        self.passed_states = self.own_states + self.run * self.state
        self.scratch = self.passed_states + self.run * self.state

    def items_in_run(self, function: KernelFunction) -> Index:
        """With no keys there is still a result."""
        return greatest(covering(function.size(self.keys), _KEYS_IN_ITEM), 1)


class _Run:
    """Emits the work on one run of rows, whose softmaxes lie at `states`. A slot past the last row repeats that."""

    def __init__(self, plan: _Plan, function: KernelFunction, number: Value, states: Value) -> None:
        self.plan, self.function, self.lanes, self._states = plan, function, plan.lanes, states
        shared, line = function.size(plan.shared), number // plan.runs
        self._batch, self._head, self._first = line // shared, line % shared, number % plan.runs * plan.run
        self._keys, self._values = (plan.view(function, n).at(self._batch, self._head) for n in (KEY, VALUE))
        self._weights = View(function.scratch.advanced(plan.weights), "f32", (plan.block, 1))
        self._queries = View(function.scratch.advanced(plan.wide_queries), "f32", (plan.depth, 1))
        self._softmax = OnlineSoftmax(plan, function, plan.width)

    def _row(self, slot: Index) -> tuple[Index, Index]:
        """Its head and its query."""
        row, queries = least(self._first + slot, self.plan.rows - 1), self.plan.rows // self.plan.group
        return self._head * self.plan.group + row // queries, row % queries

    def _view(self, position: int, slot: Index) -> View:
        return self.plan.view(self.function, position).at(self._batch, *self._row(slot))

    def _state(self, slot: Index) -> Value:
        return self._states.advanced(slot * self.plan.state)

    def attend(self, start: Index, end: Index) -> None:
        """Takes in some keys. Hidden ones are not skipped: in eager, a NaN among them reaches the result."""
        plan, function = self.plan, self.function

        def begin(slot: Index) -> None:
            def widen(column: Index, active: Lanes) -> None:
                self._queries.store(Lanes(self.lanes), query.load(active, column), slot, column)

            query = self._view(QUERY, slot)
            self._softmax.reset(self._state(slot))
            vector_loop(function, plan.size, self.lanes, widen)

        def block(first: Index) -> None:
            count = least(end - first, plan.block)
            function.loop(0, plan.run, plan.height, lambda top: self._tile(top, first, count, end))

        function.loop(start, least(start + plan.ahead, end), 1, lambda key: self._prefetch(key, 1))
        function.loop(0, plan.run, 1, begin)
        function.loop(start, end, plan.block, block)

    def _prefetch(self, first: Index, count: int) -> None:
        for view, size in (self._keys, self.plan.size), (self._values, self.plan.value_size):
            rows = view._replace(base=view.address(first))
            for n in range(count):
                rows.prefetch(size, n)

    def _tile(self, top: Index, start: Index, count: Index, end: Index) -> None:
        plan, function, lanes, softmax = self.plan, self.function, self.lanes, self._softmax
        slots = [top + n for n in range(plan.height)]
        masks = [self._view(MASK, slot) for slot in slots[: 1 if plan.has_one_mask else None]] if plan.op.mask else []
        biases: dict[int, Value] = {}

        def bias(mask: View, first: Index, left: Index) -> Value:
            # Few CPUs have a masked load of bytes.
            is_whole = function.index(left) >= lanes
            (part,) = function.when(~is_whole, lambda: [softmax.bias(mask.load(Lanes(lanes, left), first))], [zero])
            return function.when(is_whole, lambda: [softmax.bias(mask.load(Lanes(lanes), first))], [part])[0]

        def scores(n: int, key: Index) -> Value:
            first, left = start + key, count - key
            if n < len(masks):
                biases[n] = bias(masks[n], first, left)
            visible = least(left, self._row(slots[n])[1] + 1 - first) if plan.op.causal else left
            return softmax.scores(self._weights.load(Lanes(lanes), n, key), biases.get(n, biases.get(0)), visible)

        def score_several(key: Index) -> None:
            self._prefetch(least(start + key + plan.ahead, end - plan.keys_at_once), plan.keys_at_once)
            self._score(slots, start, key, plan.keys_at_once)

        zero, whole = function.constant(0, "f32", lanes), count // plan.keys_at_once * plan.keys_at_once
        function.loop(0, whole, plan.keys_at_once, score_several)
        function.loop(whole, count, 1, lambda key: self._score(slots, start, key, 1))
        states = list(map(self._state, slots))
        self._add_values(states, softmax.weigh(states, count, scores, self._weights), start, count)

    def _score(self, slots: Sequence[Index], start: Index, key: Index, count: int) -> None:
        """Writes the products of the rows with some keys."""
        keys = self._keys._replace(base=self._keys.address(start + key))

        def step(column: Index, active: Lanes, *sums: Value) -> Values:
            queries = [self._queries.load(Lanes(self.lanes), slot, column) for slot in slots]
            parts, totals = (keys.load(active, n, column) for n in range(count)), iter(sums)
            return [query.mul_add(part, next(totals)) for part in parts for query in queries]

        zeros = [self.function.constant(0, "f32", self.lanes)] * (count * len(slots))
        sums = vector_loop(self.function, self.plan.size, self.lanes, step, zeros)
        for n in range(len(slots)):
            self._weights.store(Lanes(count), _totals(sums[n :: len(slots)]), n, key)

    def _add_values(self, states: Values, factors: Values, start: Index, count: Index) -> None:
        plan, function, lanes = self.plan, self.function, self.lanes
        weights = [self._weights.stream(n, 0) for n in range(plan.height)]

        def panel(first: Index, width: int) -> None:
            active = [first_lanes(width - n, lanes) for n in range(0, width, lanes)]
            right = self._values.stream(start)._replace(address=self._values.address(start, first))
            zeros = Tile(plan.height, len(active), lanes).zeros(function)
            parts = multiply(plan.isa, zeros, weights, right, count, unroll=4, columns=active)
            self._softmax.add(states, factors, first, parts)

        whole = plan.value_size // plan.columns * plan.columns
        function.loop(0, whole, plan.columns, lambda first: panel(first, plan.columns))
        if whole < plan.value_size:
            panel(whole, plan.value_size - whole)

    def _each_row(self, body: Callable[[Index], None]) -> None:
        self.function.loop(0, least(self.plan.rows - self._first, self.plan.run), 1, body)

    def merge(self, others: Value) -> None:
        self._each_row(lambda slot: self._softmax.merge(self._state(slot), others.advanced(slot * self.plan.state)))

    def finish(self) -> None:
        self._each_row(lambda slot: self._softmax.finish(self._state(slot), self._view(RESULT, slot)))


@generates(kernel.RowAttentionOp)
def generate(definition: kernel.RowAttentionOp, isa: Isa, schedule: Schedule) -> vec.KernelOp:
    plan = _Plan(definition, isa, schedule)
    frame = Frame(definition, plan.scratch)
    all_runs = product((plan.batch, plan.shared, plan.runs)) if plan.queries != 0 else 0

    def all_items(function: KernelFunction) -> Index:
        return function.size(all_runs) * plan.items_in_run(function)

    def work(function: KernelFunction, begin: Value, end: Value) -> None:
        items, scratch = plan.items_in_run(function), function.scratch

        def part(number: Value, first: Value, count: Value) -> None:
            states = scratch.advanced((first > 0).select(function.index(plan.passed_states), plan.own_states))
            run = _Run(plan, function, number, states)
            run.attend(first * _KEYS_IN_ITEM, least((first + count) * _KEYS_IN_ITEM, function.size(plan.keys)))
            function.when(count.eq(items), run.finish)

        scratch.store(end)
        runs(begin, end, items, part)

    def gather(function: KernelFunction, *_: Value) -> None:
        """Goes through the scratch memory of each thread. `owner` is that of the last one that began a run."""
        items = plan.items_in_run(function)

        def take(scratch: Value, begin: Value, owner: Value) -> tuple[Value, Values]:
            def merge() -> None:
                run = _Run(plan, function, begin // items, owner.advanced(plan.own_states))
                run.merge(scratch.advanced(plan.passed_states))
                function.when(has_ended, run.finish)

            end, begun = scratch.load("i64"), begin % items
            has_ended = end - begin + begun >= items
            function.when((begun > 0) & (end > begin), merge)
            following = [scratch.advanced(frame.scratch_bytes), end, (has_ended | begun.eq(0)).select(scratch, owner)]
            return end < all_items(function), following

        function.repeat(None, take, [function.scratch, function.index(0), function.scratch])

    # As with a linear's weights, loading a key from memory takes as long as several multiplications.
    cost = product((all_runs, plan.keys, plan.size + plan.value_size, 2 * (plan.run + 4)))
    split(frame, schedule, all_items, cost, work)
    frame.parallel(lambda function: 1, 0, gather)
    return frame.finish(frame.entry.constant(0, "i32"))
