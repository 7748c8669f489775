"""Generates `kernel.linear`.

The result is cut into blocks of rows, those into strips one tile wide, and those into tiles, which the threads
divide evenly. While a strip's tiles use one stretch of the weights, they prefetch the next between them.
"""

from __future__ import annotations

import math

from xdsl.ir import BlockArgument, SSAValue

from fxdnn.dialects import kernel
from fxdnn.dialects.kernel.tiled import PANEL
from fxdnn.lowering.kernels.builder import Index, Value, Values, greatest, least
from fxdnn.lowering.kernels.dtypes import to_f32
from fxdnn.lowering.kernels.frame import Frame, KernelFunction
from fxdnn.lowering.kernels.pointwise import FUNCTIONS
from fxdnn.lowering.kernels.tiles import (
    LINE,
    Stream,
    covering,
    fitting_vectors,
    largest_tile,
    multiply,
    prefetch,
    runs,
    store,
)
from fxdnn.lowering.kernels.vectors import Lanes, strip

_SOURCE, _WEIGHTS = 0, 1
_STRETCH = 384
"""The most inputs in one pass over a strip, so that its weights stay in a near cache."""
_BLOCK_FLOATS = 3 << 15
"""How much of the source a block should hold, since each strip reads it again."""
_TILES_IN_BLOCK = (16, 32)
"""Each block reads all the weights, so it is never very low."""


class _Plan:
    def __init__(self, definition: kernel.LinearOp, lanes: int) -> None:
        self.tail, self.types = definition.tail, (*definition.inputs, *definition.outputs)
        (self.rows, inputs), outputs = self.types[_SOURCE].shape, self.types[-1].shape[1]
        assert isinstance(inputs, int) and isinstance(outputs, int)
        self.inputs, self.outputs = inputs, outputs
        self.tile = largest_tile(lanes, fitting_vectors(outputs, lanes))
        self.short = self.tile.rows // 2
        """The height of a second tile, which covers what whole ones leave, in at most two turns; 0 if nothing."""
        if isinstance(self.rows, int):
            self.tile = self.tile._replace(rows=min(self.tile.rows, max(self.rows, 1)))
            self.short = self.rows % self.tile.rows
        self.strips = covering(outputs, self.tile.columns)
        self.stretch: int = covering(inputs, 4 * covering(inputs, _STRETCH)) * 4
        fewest, most = _TILES_IN_BLOCK
        self.most_tiles = min(max(_BLOCK_FLOATS // (inputs * self.tile.rows), fewest), most)

    def blocks(self, function: KernelFunction) -> Index:
        return covering(function.size(self.rows), self.tile.rows * self.most_tiles)

    def height(self, function: KernelFunction) -> Index:
        """The tiles in each strip. Those beyond the last row are empty."""
        return covering(function.size(self.rows), self.tile.rows * greatest(self.blocks(function), 1))


class _Strip:
    """Emits the work on some tiles of one strip."""

    def __init__(self, plan: _Plan, function: KernelFunction, height: Index, number: Value, first_tile: Value) -> None:
        self.plan, self.function, self.tile = plan, function, plan.tile
        self._top = (number // plan.strips * height + first_tile) * plan.tile.rows
        self._column, self._next_column = (n % plan.strips * plan.tile.columns for n in (number, number + 1))
        self._prefetch_step = covering(LINE, height)

    def _stride(self, position: int, axis: int) -> Index:
        type = self.plan.types[position]
        return 0 if type.shape[axis] == 1 else self.function.size(type.strides[axis])

    def _element(self, position: int, row: Index, column: Index) -> Value:
        down, across = (4 * self._stride(position, axis) for axis in (0, 1))
        return self.function.buffer(position).advanced((self._top + row) * down).advanced(column * across)

    def _weights(self, column: Value, first: Index) -> list[Value]:
        """Where each vector of a strip has its weights for the input `first`."""
        plan, tile = self.plan, self.tile

        def address(output: Index) -> Value:
            line = output // PANEL * plan.inputs + first
            return self.function.buffer(_WEIGHTS).advanced(line * LINE + output % PANEL * 4)

        offsets, padded = range(0, tile.columns, tile.lanes), covering(plan.outputs, PANEL) * PANEL
        if padded % tile.columns or tile.columns % PANEL:
            return [address(least(column + offset, padded - tile.lanes)) for offset in offsets]
        corner = address(column)
        return [corner.advanced(offset // PANEL * plan.inputs * LINE + offset % PANEL * 4) for offset in offsets]

    def compute(self, tiles: Value) -> None:
        plan, function, tile = self.plan, self.function, self.tile
        rows = least(tiles * tile.rows, function.size(plan.rows) - self._top)

        def stretch(first: Index) -> None:
            weights, is_last = self._weights(self._column, first), first + plan.stretch >= plan.inputs
            if isinstance(is_last, bool):
                later = self._weights(self._next_column, 0)
            else:
                column = is_last.select(self._next_column, self._column)
                later = self._weights(column, is_last.select(0, first + plan.stretch))

            def one_tile(row: Index) -> None:
                count = least(rows - row, tile.rows)
                sums = function.scratch.advanced(0 if is_last is True else row * (4 * tile.columns))

                def whole() -> None:
                    self._multiply([row + n for n in range(tile.rows)], sums, first, weights, later)

                def short(done: Index) -> None:
                    exact = isinstance(plan.rows, int)
                    rows = [row + (done + n if exact else least(done + n, count - 1)) for n in range(plan.short)]
                    self._multiply(rows, sums.advanced(done * (4 * tile.columns)), first, weights, later)

                def finish(n: Index) -> None:
                    self._finish(sums.advanced(n * (4 * tile.columns)), row + n)

                function.when(is_last, lambda: function.loop(0, count, 1, lambda n: self._prefetch_row(row + n)))
                function.when(not plan.short or count >= tile.rows, whole)
                function.when(
                    bool(plan.short) and count < tile.rows, lambda: function.loop(0, count, plan.short, short)
                )
                function.when(is_last, lambda: function.loop(0, count, 1, finish))

            function.loop(0, rows, tile.rows, one_tile)

        function.loop(0, plan.inputs, plan.stretch, stretch)

    def _multiply(self, rows: list[Index], sums: Value, first: Index, weights: Values, later: Values) -> None:
        """Adds one stretch to the sums in scratch memory, and prefetches this tile's share of the `later` one."""
        plan, function, tile = self.plan, self.function, self.tile._replace(rows=len(rows))
        step = 4 * tile.columns
        depth = plan.stretch if plan.inputs % plan.stretch == 0 else least(plan.inputs - first, plan.stretch)
        zeros = [total for line in tile.zeros(function) for total in line]
        flat = function.when(first > 0, lambda: [total for line in tile.load(sums, step) for total in line], zeros)
        start = [flat[n : n + tile.vectors] for n in range(0, len(flat), tile.vectors)]
        sources = [Stream(self._element(_SOURCE, n, first), 4 * self._stride(_SOURCE, 1)) for n in rows]
        share = rows[0] // self.tile.rows * (self._prefetch_step * depth)
        pace = self._prefetch_step
        if tile != self.tile and not isinstance(pace, int):
            # These may be the only rows, and then their two turns must fetch every line.
            pace = LINE // 2
            share += rows[0] % self.tile.rows // tile.rows * (pace * depth)
        ahead = [Stream(panel.advanced(share), pace) for panel in later[:: PANEL // tile.lanes]]
        store(multiply(start, sources, [Stream(address, LINE) for address in weights], depth, ahead=ahead), sums, step)

    def _prefetch_row(self, row: Index) -> None:
        """Asks for what `_finish` will read and write."""
        for position, type in enumerate(self.plan.types):
            if position > _WEIGHTS and 1 not in type.shape:
                for offset in range(0, self.tile.columns, LINE // 4):
                    prefetch(self._element(position, row, self._column + offset))

    def _finish(self, sums: Value, row: Index) -> None:
        """Applies the tail to one row of a tile, and stores it."""
        plan, tile, result = self.plan, self.tile, len(self.plan.types) - 1

        def step(offset: Index, active: Lanes) -> None:
            def operand(item: SSAValue | float) -> Value:
                if not isinstance(item, SSAValue):
                    return self.function.constant(to_f32(item), "f32", active.width)
                if not isinstance(item, BlockArgument):
                    return value
                address, stride = self._element(item.index, row, self._column + offset), self._stride(item.index, 1)
                repeats = isinstance(stride, int) and stride == 0
                return address.load("f32").splat(active.width) if repeats else active.load(address, "f32", stride)

            value = sums.advanced(4 * offset).load("f32", active.width)
            for op in plan.tail:
                value = FUNCTIONS[op.FUNCTION].emit(*map(operand, op.values))
            active.store(self._element(result, row, self._column + offset), value, self._stride(result, 1))

        multiple = math.gcd(plan.outputs, tile.columns)
        count = tile.columns if multiple == tile.columns else least(plan.outputs - self._column, tile.columns)
        strip(self.function, count, tile.lanes, step, unroll=math.gcd(tile.vectors, 4), multiple=multiple)


def generate(definition: kernel.LinearOp, lanes: int) -> kernel.NativeOp:
    plan = _Plan(definition, lanes)
    frame = Frame(definition, 4 * plan.most_tiles * plan.tile.rows * plan.tile.columns)

    def work(function: KernelFunction, begin: Value, end: Value) -> None:
        height = plan.height(function)

        def run(number: Value, first: Value, tiles: Value) -> None:
            _Strip(plan, function, height, number, first).compute(tiles)

        runs(begin, end, height, run)

    # Loading a weight from memory takes as long as several multiplications.
    cost = (plan.rows + 4) * plan.inputs * plan.outputs
    frame.parallel(lambda function: plan.blocks(function) * plan.strips * plan.height(function), cost, work)
    return frame.finish(frame.entry.constant(0, "i32"))
