"""Generates the loop nest of a `kernel.loop`.

Threads share the outer loops. If the vectors run along the row, each item is one row, whose lanes are folded at
the end of a sweep. Otherwise each item is a tile of neighbouring rows, one in each lane; a kernel without
reductions is the case in which a row is a single point.

Where the items are few and their rows long, several threads share an item. Each takes a part of the row's outermost
axis, and after each sweep they combine their reductions.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial, reduce
from operator import mul
from typing import NamedTuple

from fxdnn.dialects import kernel, vec
from fxdnn.dialects.kernel.isa import Isa
from fxdnn.dialects.kernel.schedules import Schedule
from fxdnn.dialects.native.builder import Function, Index, Value, Values, greatest, least, share_of
from fxdnn.dialects.native.dtypes import REGISTER
from fxdnn.dialects.support.sizes import product
from fxdnn.dialects.support.types import DTYPES, TensorType
from fxdnn.lowering.codegen.frame import Frame, KernelFunction
from fxdnn.lowering.codegen.loop.axes import Axis
from fxdnn.lowering.codegen.loop.plan import Plan
from fxdnn.lowering.codegen.loop.points import Point
from fxdnn.lowering.codegen.loop.sweeps import Sweep
from fxdnn.lowering.codegen.micro_kernels import covering
from fxdnn.lowering.codegen.reducers import REDUCERS, reduced
from fxdnn.lowering.codegen.registry import generates
from fxdnn.lowering.codegen.threads import barrier, split, team
from fxdnn.lowering.codegen.vectors import Lanes, first_lanes, fold_segments, vector_loop

_LONG_ITEM = 1 << 15
"""The elements from which an item takes longer than a few barriers."""
_MANY_ITEMS = 64
_PARTIAL_BYTES = 1024
"""The room for a thread's part of one reduction: the widest vector of the widest kind."""


class _Crew(NamedTuple):
    """The threads that share an item. `stride` leads from the scratch memory of one to that of the next."""

    member: Value
    members: Value
    stride: int


def each_item(
    function: Function, counts: Sequence[Index], begin: Value, end: Value, body: Callable[[list[Index]], None]
) -> None:
    """Runs `body(indices)` for a range of the items of a grid, dividing only when the last index wraps."""
    if len(counts) <= 1:
        function.loop(begin, end, 1, lambda item: body([item][: len(counts)]))
        return

    def run(position: Value) -> tuple[Value, Values]:
        indices: list[Index] = []
        rest = position
        for count in reversed(counts[1:]):
            indices.insert(0, rest % count)
            rest = rest // count
        *outer, first = rest, *indices
        length = least(end - position, counts[-1] - first)
        function.loop(first, first + length, 1, lambda last: body([*outer, last]))
        following = position + length
        return following < end, [following]

    function.repeat(begin < end, run, [begin])


class _Nest(Plan):
    def __init__(self, definition: kernel.LoopOp, lanes: int, schedule: Schedule) -> None:
        super().__init__(definition, lanes)
        self.schedule = schedule
        self.unroll = [*schedule["unroll"], *schedule["unroll"][-1:] * len(self.sweeps)]
        """For each sweep, how many vectors a step takes."""
        self.tile = 0 if self.vector.reduced else schedule["span"]
        if (segment := self.vector.segment) > 1:
            # An item is then whole rows, in one vector of a few registers.
            self.tile = max(min(self.tile, 4 * lanes) // segment, 1) * segment
        self.reductions = [node for sweep in self.sweeps for node in sweep.reductions]
        self.may_share = bool(self.row and self.reductions) and self._pays_to_share()
        self.frame = Frame(definition, self.may_share * len(self.reductions) * _PARTIAL_BYTES)

    def _pays_to_share(self) -> bool:
        """All threads must come to as many barriers, so each item must be one step of the vector axis."""
        vector, first = self.vector, self.row[0]
        is_whole = self.tile == self.lanes * min(self.unroll) and vector.multiple % self.tile == 0
        is_apart = all(first.strides[access] != 0 for sweep in self.sweeps for access in sweep.stores)
        length, rows = (product(axis.size for axis in axes) for axes in (self.row, self.outer))
        is_long = isinstance(length, int) and length * max(self.tile, 1) >= _LONG_ITEM
        are_few = not isinstance(rows, int) or rows < _MANY_ITEMS * max(self.tile, 1)
        return is_long and are_few and is_apart and (vector.reduced or vector.segment > 1 or is_whole)

    def _counts(self, function: KernelFunction) -> list[Index]:
        def count(axis: Axis) -> Index:
            size = function.size(axis.size)
            return (size + (self.tile - 1)) // self.tile if axis is self.vector else size

        return [count(axis) for axis in self.outer]

    def items(self, function: KernelFunction) -> Index:
        """A lone item that may be shared counts twice, or the other threads would not come."""
        items = reduce(mul, self._counts(function), 1)
        return greatest(items, 2) if self.may_share else items

    def _crew(self, function: KernelFunction, begin: Value, end: Value) -> tuple[_Crew, Value, Value]:
        """With the range of items that it takes."""
        (thread, threads), items = team(function), function.index(reduce(mul, self._counts(function), 1))
        members = function.index(greatest(threads // greatest(items, 1), 1))
        is_shared, item = members > 1, thread // members
        meetings = sum(bool(sweep.reductions) for sweep in self.sweeps)
        function.when(is_shared & (item >= items), lambda: function.loop(0, meetings, 1, lambda _: barrier(function)))
        end = function.index(least(is_shared.select(item + 1, end), items))
        return _Crew(thread % members, members, self.frame.scratch_bytes), is_shared.select(item, begin), end

    def work(self, function: KernelFunction, begin: Value, end: Value) -> None:
        crew, begin, end = self._crew(function, begin, end) if self.may_share else (None, begin, end)
        top = Point(function, self.spans, self.vector)
        roots = [*self.row_results.values(), *(root for sweep in self.sweeps for root in sweep.roots)]
        counts = self._counts(function)
        moving = [(axis, n) for axis, n in zip(self.outer, counts, strict=True) if not (isinstance(n, int) and n == 1)]

        def item(positions: list[Index]) -> None:
            indices: dict[Axis, Index] = dict.fromkeys(self.outer, 0)
            indices.update(zip((axis for axis, _ in moving), positions, strict=True))
            start = indices.pop(self.vector, 0) * self.tile
            point = top.at(indices)
            point.hoist(roots, 0)
            if self.vector.reduced:
                self._row(point, crew)
                return
            size = function.size(self.vector.size)
            whole = self.vector.multiple % self.tile == 0
            count = self.tile if whole else least(size - start, self.tile)
            if self.vector.segment > 1:
                self._row(point.at({self.vector: start}, first_lanes(count, 1 << (self.tile - 1).bit_length())), crew)
                return
            vector_loop(
                function,
                count,
                self.lanes,
                lambda i, lanes: self._row(point.at({self.vector: start + i}, lanes), crew),
                unroll=min(self.unroll),
                multiple=math.gcd(self.vector.multiple, self.tile),
            )

        each_item(function, [count for _, count in moving], begin, end, item)

    def _row(self, point: Point, crew: _Crew | None) -> None:
        for level, sweep in enumerate(self.sweeps):
            totals = self._sweep(replace(point, kept=sweep.kept), sweep, self.row, self.unroll[level], crew)
            if crew and totals:
                totals = point.function.when(
                    crew.members > 1, partial(self._combined, point, crew, sweep, totals), totals
                )
            for node, total in zip(sweep.reductions, totals, strict=True):
                point.values[node] = fold_segments(total, REDUCERS[node.detail].combine, self.vector.segment)
        point.function.when(not crew or crew.member.eq(0), lambda: point.store(self.row_results))

    def _combined(self, point: Point, crew: _Crew, sweep: Sweep, totals: Values) -> Values:
        """Each thread adds up all parts in the same order, and so gets the same totals."""
        function = point.function
        places = [function.scratch.advanced(self.reductions.index(node) * _PARTIAL_BYTES) for node in sweep.reductions]

        def parts_of(member: Index) -> Values:
            distance = (member - crew.member) * crew.stride
            return [place.advanced(distance).load(t.kind, t.lanes) for place, t in zip(places, totals, strict=True)]

        def add(member: Index, *sums: Value) -> Values:
            triples = zip(sweep.reductions, sums, parts_of(member), strict=True)
            return [REDUCERS[node.detail].combine(total, part) for node, total, part in triples]

        for place, total in zip(places, totals, strict=True):
            place.store(total)
        barrier(function)
        return function.loop(1, crew.members, 1, add, parts_of(0))

    def _sweep(
        self, point: Point, sweep: Sweep, axes: Sequence[Axis], unroll: int, crew: _Crew | None = None
    ) -> Values:
        """Runs a sweep over `axes`, or over this thread's part of the first, and returns its reductions over them."""
        function, reducers = point.function, [REDUCERS[node.detail] for node in sweep.reductions]
        point.hoist(sweep.roots, max(root.level for root in sweep.roots))
        if not axes:
            values = point.evaluate([node.arguments[0] for node in sweep.reductions])
            point.store(sweep.stores)
            return [value.splat(point.lanes.width) for value in values]
        axis, *inner = axes

        def neutral(width: int) -> Values:
            kinds = [REGISTER[node.dtype] for node in sweep.reductions]
            return [function.constant(r.start(kind), kind, width) for r, kind in zip(reducers, kinds, strict=True)]

        def combine(totals: Values, parts: Values, lanes: Lanes) -> Values:
            return [lanes.keep(r.combine(a, b), a) for r, a, b in zip(reducers, totals, parts, strict=True)]

        def narrow(totals: Values, width: int) -> Values:
            return [reduced(node.detail, total, width) for node, total in zip(sweep.reductions, totals, strict=True)]

        def run(start: Index, count: Index) -> Values:
            def step(i: Index, lanes: Lanes | None, *totals: Value) -> Values:
                parts = self._sweep(point.at({axis: start + i}, lanes), sweep, inner, unroll)
                return combine(totals, parts, lanes or Lanes())

            if axis is not self.vector:
                return function.loop(0, count, 1, lambda i, *totals: step(i, None, *totals), neutral(width))
            return vector_loop(
                function,
                count,
                width,
                step,
                neutral(width * unroll),
                unroll=unroll,
                multiple=math.gcd(axis.multiple, block, unit if crew else 0),
                narrow=lambda totals: narrow(totals, width),
            )

        width = self.lanes if self.vector.reduced else point.lanes.width
        is_sum = any(node.detail == "sum" for node in sweep.reductions)
        chain = self.schedule["sum_block"] if is_sum else 1
        block = chain * (width * unroll if axis is self.vector else 1)
        size = function.size(axis.size)
        blocks = [n for n in (block * chain, block) if is_sum and (isinstance(size, Value) or size > n)]

        def in_blocks(start: Index, count: Index, lengths: Sequence[int]) -> Values:
            def add_block(offset: Index, *totals: Value) -> Values:
                return combine(
                    totals, in_blocks(start + offset, least(count - offset, lengths[0]), lengths[1:]), Lanes()
                )

            return function.loop(0, count, lengths[0], add_block, neutral(width)) if lengths else run(start, count)

        # The parts are the same in each sweep, whatever its unrolling.
        unit = 8 * self.lanes if axis is self.vector else 1
        edges = share_of(covering(size, unit), crew.member, crew.members) if crew else ()
        first, last = (least(edge * unit, size) for edge in edges) if crew else (0, size)
        totals = in_blocks(first, last - first, blocks)
        return narrow(totals, 1) if self.vector.reduced and axis is self.row[0] else totals


def _any_out_of_range(function: KernelFunction, buffer: int, type: TensorType, rows: Index, found: Value) -> Value:
    def scan(address: Value, axes: Sequence[int], found: Value) -> Values:
        if not axes:
            return [found | ~address.load(type.dtype).to("i64").below(rows)]
        size, stride = function.size(type.shape[axes[0]]), type.strides[axes[0]] * DTYPES[type.dtype].bytes
        step = function.size(stride)
        return function.loop(0, size, 1, lambda i, bad: scan(address.advanced(i * step), axes[1:], bad), [found])

    return scan(function.buffer(buffer), type.order, found)[0]


@generates(kernel.LoopOp)
def generate(definition: kernel.LoopOp, isa: Isa, schedule: Schedule) -> vec.KernelOp:
    nest = _Nest(definition, isa.lanes, schedule)
    frame, entry = nest.frame, nest.frame.entry
    bad = entry.constant(0, "i1")
    for buffer, rows in nest.lookups:
        bad = _any_out_of_range(entry, buffer, definition.inputs[buffer], entry.size(rows), bad)
    if not nest.lookups:
        split(frame, schedule, nest.items, nest.total_cost, nest.work)
        return frame.finish(entry.constant(0, "i32"))
    entry.when(~bad, lambda: split(frame, schedule, nest.items, nest.total_cost, nest.work))
    return frame.finish(bad.select(entry.constant(kernel.BAD_INDEX, "i32"), 0))
