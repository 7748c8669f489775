"""Generates `kernel.linear`. A few rows are left to `streamed`.

The result is cut into blocks of rows, those into column blocks one tile wide, and those into tiles, which the threads
divide evenly. While a column block's tiles use one K block of the weights, they prefetch the next between them. A K
block of narrow weights is first widened into scratch memory, once for all the tiles, unless `integers` or `bf16`
takes it.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

from fxdnn.dialects import kernel, vec
from fxdnn.dialects.kernel.isa import Isa
from fxdnn.dialects.kernel.schedules import Schedule
from fxdnn.dialects.kernel.tiled import PANEL
from fxdnn.dialects.native.builder import Index, Value, Values, greatest, least, named
from fxdnn.lowering.codegen.frame import Frame, KernelFunction
from fxdnn.lowering.codegen.linear import bf16, streamed
from fxdnn.lowering.codegen.linear.integers import PreparedRows
from fxdnn.lowering.codegen.linear.product import Product, Rows
from fxdnn.lowering.codegen.micro_kernels import Stream, Tile, covering, multiply, store
from fxdnn.lowering.codegen.registry import generates
from fxdnn.lowering.codegen.threads import runs, split


class _Plan:
    def __init__(self, product: Product) -> None:
        self.product, self.rows, self.inputs, self.outputs = product, product.rows, product.inputs, product.outputs
        schedule = product.schedule
        self.tile = Tile(schedule["tile"][0], schedule["tile"][1], product.lanes)
        self.short = self.tile.rows // 2
        """The height of a second tile, which covers what whole ones leave, in at most two turns; 0 if nothing."""
        if isinstance(self.rows, int):
            self.tile = self.tile._replace(rows=min(self.tile.rows, max(self.rows, 1)))
            self.short = self.rows % self.tile.rows
        self.column_blocks = covering(self.outputs, self.tile.columns)
        self.k_block: int = schedule["k_block"]
        self.integers = product.integers(self.k_block)
        self.widens = not self.integers and (product.panels.dtype != "f32" or product.panels.group > 0)
        self.most_tiles: int = schedule["block_tiles"]
        most_rows = self.most_tiles * self.tile.rows
        if isinstance(self.rows, int):
            most_rows = min(most_rows, self.rows)
        # Scratch memory holds a column block's sums, then the widened weights, then the widened source.
        self.weights_start = 4 * self.most_tiles * self.tile.rows * self.tile.columns
        self.source_start = self.weights_start + 4 * min(self.k_block, self.inputs) * self.tile.columns * self.widens
        self.scratch_bytes = self.source_start + most_rows * (
            self.integers.row_bytes if self.integers else product.widened_row * (not product.in_bf16)
        )

    def blocks(self, function: KernelFunction) -> Index:
        return covering(function.size(self.rows), self.tile.rows * self.most_tiles)

    def height(self, function: KernelFunction) -> Index:
        """The tiles in each column block. Those beyond the last row are empty."""
        return covering(function.size(self.rows), self.tile.rows * greatest(self.blocks(function), 1))


class _ColumnBlock:
    """Emits the work on some tiles of one column block."""

    def __init__(
        self,
        plan: _Plan,
        function: KernelFunction,
        source: Rows | PreparedRows,
        height: Index,
        number: Value,
        top: Value,
    ) -> None:
        self.plan, self.function, self.tile, self._panels = plan, function, plan.tile, plan.product.panels
        self._source, self._top = source, named("top", top)
        self._column = named("column", number % plan.column_blocks * plan.tile.columns)
        self._next_column = named("next_column", (number + 1) % plan.column_blocks * plan.tile.columns)
        self._prefetch_step = covering(self._panels.step, height)

    def _outputs(self, column: Value) -> list[Index]:
        """The first output of each vector of a column block. None lies beyond the last panel."""
        tile, padded = self.tile, covering(self.plan.outputs, PANEL) * PANEL
        outputs = [column + offset for offset in range(0, tile.columns, tile.lanes)]
        return [least(output, padded - tile.lanes) if padded % tile.columns else output for output in outputs]

    def _addresses(self, column: Value, first: Index) -> list[Value]:
        """Where each vector of a column block has its weights for the input `first`."""
        panels, function, tile = self._panels, self.function, self.tile
        if covering(self.plan.outputs, PANEL) * PANEL % tile.columns or tile.columns % PANEL:
            return [panels.address(function, output, first) for output in self._outputs(column)]
        corner = named("weights", panels.address(function, column, first))
        return [corner.advanced(panels.distance(offset)) for offset in range(0, tile.columns, tile.lanes)]

    def _weights(self, first: Index, depth: Index) -> Stream | list[Stream]:
        """A K block of the column block's weights, as the micro-kernel takes them."""
        if not self.plan.widens:
            return [Stream(address, self._panels.step) for address in self._addresses(self._column, first)]
        wide = Stream(self.function.scratch.advanced(self.plan.weights_start), 4 * self.tile.columns)
        if self.plan.product.in_bf16:
            corners = self._addresses(self._column, first)
            return bf16.interleaved(self._panels, corners, self.tile.lanes, depth, wide.address)

        def keep(start: Index, distance: int, weights: Values, _: Values) -> None:
            store([list(weights)], wide.address.advanced(start * wide.step).advanced(distance * wide.step), 0)

        self._panels.sweep(self.function, self._outputs(self._column), self.tile.lanes, first, depth, keep)
        return wide

    def compute(self, tiles: Value) -> None:
        plan, function, tile = self.plan, self.function, self.tile
        rows = named("rows", least(tiles * tile.rows, function.size(plan.rows) - self._top))
        multiple = math.gcd(plan.outputs, tile.columns)
        columns = tile.columns if multiple == tile.columns else least(plan.outputs - self._column, tile.columns)

        def k_block(first: Index) -> None:
            depth = plan.k_block if plan.inputs % plan.k_block == 0 else least(plan.inputs - first, plan.k_block)
            weights, is_last = self._weights(first, depth), named("is_last", first + plan.k_block >= plan.inputs)
            if isinstance(is_last, bool):
                later = self._addresses(self._next_column, 0)
            else:
                column = is_last.select(self._next_column, self._column)
                later = self._addresses(column, is_last.select(0, first + plan.k_block))

            def one_tile(row: Index) -> None:
                count = named("count", least(rows - row, tile.rows))
                sums = named("sums", function.scratch.advanced(0 if is_last is True else row * (4 * tile.columns)))

                def whole() -> None:
                    self._multiply(row, range(tile.rows), sums, first, depth, weights, later)

                def short(done: Index) -> None:
                    exact = isinstance(plan.rows, int)
                    below = [n if exact or not n else least(n, count - 1 - done) for n in range(plan.short)]
                    self._multiply(
                        row + done, below, sums.advanced(done * (4 * tile.columns)), first, depth, weights, later
                    )

                def prefetch(n: Index) -> None:
                    plan.product.prefetch(function, self._top + row + n, self._column, tile.columns)

                def finish(n: Index) -> None:
                    line, unroll = sums.advanced(n * (4 * tile.columns)), math.gcd(tile.vectors, 4)
                    plan.product.finish(function, line, self._top + row + n, self._column, columns, multiple, unroll)

                function.when(is_last, lambda: function.loop(0, count, 1, prefetch))
                function.when(not plan.short or count >= tile.rows, whole)
                function.when(
                    bool(plan.short) and count < tile.rows, lambda: function.loop(0, count, plan.short, short)
                )
                function.when(is_last, lambda: function.loop(0, count, 1, finish))

            function.loop(0, rows, tile.rows, one_tile)

        function.loop(0, plan.inputs, plan.k_block, k_block)

    def _multiply(
        self,
        row: Index,
        below: Sequence[Index],
        sums: Value,
        first: Index,
        depth: Index,
        weights: Stream | list[Stream],
        later: Values,
    ) -> None:
        """Adds one K block to the sums in scratch memory, and prefetches this tile's share of the `later` one.

        The tile's rows lie so far `below` its first.
        """
        function, tile = self.function, self.tile._replace(rows=len(below))
        step = 4 * tile.columns
        sources: Any = self._source.at(self._top + row, below, first)
        share = row // self.tile.rows * (self._prefetch_step * depth)
        pace = self._prefetch_step
        if tile != self.tile and not isinstance(pace, int):
            # These may be the only rows, and then their two turns must fetch every line.
            pace = self._panels.step // 2
            share += row % self.tile.rows // tile.rows * (pace * depth)
        ahead = [Stream(panel.advanced(share), pace) for panel in later[:: PANEL // tile.lanes]]
        isa, unroll = self.plan.product.isa, self.plan.product.schedule["unroll"]
        if integers := self.plan.integers:
            assert isinstance(weights, list)
            outputs, addresses = self._outputs(self._column), [part.address for part in weights]
            integers.add(function, sources, outputs, addresses, first, depth, (sums, step), ahead, unroll)
            return
        if self.plan.product.in_bf16:
            sources, ahead, depth = bf16.in_steps(sources), bf16.in_steps(ahead), depth // bf16.PER_STEP
        # Summing each K block apart bounds the rounding error of a long row.
        parts = multiply(isa, tile.zeros(function), sources, weights, depth, unroll=unroll, ahead=ahead)
        store(parts, sums, step, add=first > 0)


def _in_tiles(frame: Frame, plan: _Plan) -> None:
    def work(function: KernelFunction, begin: Value, end: Value) -> None:
        height = plan.height(function)
        rows = height * plan.tile.rows

        def block(number: Value, start: Value, items: Value) -> None:
            top, scratch = number * rows, function.scratch.advanced(plan.source_start)
            prepare = (
                plan.integers.prepare if plan.integers else partial(plan.product.source, widen=not plan.product.in_bf16)
            )
            source = prepare(function, top, least(rows, function.size(plan.rows) - top), scratch)

            def run(column_block: Value, first_tile: Value, tiles: Value) -> None:
                _ColumnBlock(plan, function, source, height, column_block, top + first_tile * plan.tile.rows).compute(
                    tiles
                )

            runs(start, start + items, height, run)

        runs(begin, end, plan.column_blocks * height, block)

    product = plan.product
    split(frame, product.schedule, lambda f: plan.blocks(f) * plan.column_blocks * plan.height(f), product.cost, work)


@generates(kernel.LinearOp)
def generate(definition: kernel.LinearOp, isa: Isa, schedule: Schedule) -> vec.KernelOp:
    product = Product(definition, isa, schedule)
    heights = streamed.heights(product)
    plan = None if heights and isinstance(product.rows, int) else _Plan(product)
    frame = Frame(definition, max(streamed.scratch_bytes(product), plan.scratch_bytes if plan else 0))
    entry, rows, covered = frame.entry, frame.entry.size(product.rows), 0
    for height in heights:
        fits = rows == height if isinstance(rows, int) else (rows > covered) & (rows <= height)
        entry.when(fits, partial(streamed.stream, frame, product, height))
        covered = height
    if plan:
        entry.when(rows > covered, partial(_in_tiles, frame, plan))
    return frame.finish(entry.constant(0, "i32"))
