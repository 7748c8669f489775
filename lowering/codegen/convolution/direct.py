"""The code of a `kernel.conv`.

For each block and group, the band is the left side of a matrix product: a row is a pixel's window, which lies in runs
of adjacent numbers. As in a linear, the group's outputs are cut into column blocks one tile wide, and all tiles of a
column block use one K block of its weights before the next. An item is one tile.
"""

from __future__ import annotations

import math
from itertools import chain
from typing import Any

from fxdnn.dialects import kernel, vec
from fxdnn.dialects.kernel.isa import Isa
from fxdnn.dialects.kernel.schedules import Schedule
from fxdnn.dialects.native.builder import Index, Value, Values, least, named
from fxdnn.dialects.support.types import tensor
from fxdnn.lowering.codegen.convolution.bands import Band, Block
from fxdnn.lowering.codegen.frame import Frame, KernelFunction
from fxdnn.lowering.codegen.micro_kernels import Stream, Tile, covering, joined, multiply, store
from fxdnn.lowering.codegen.registry import generates
from fxdnn.lowering.codegen.tails import argument
from fxdnn.lowering.codegen.threads import runs, split

_CACHED_WEIGHTS = 64 << 10
"""More bytes of weights than these are prefetched."""
_LONG_WINDOW = 100
"""A tile with so many steps has the time to prefetch its results."""


def run_axes(band: Band) -> int:
    """How many axes a window's runs are counted on. A run takes in the last if its taps are adjacent there."""
    return len(band.axes) - (band.axes[-1].tap_step * band.steps[-1] == 4 * band.channels)


def run_length(band: Band) -> int:
    return band.channels * math.prod(axis.taps for axis in band.axes[run_axes(band) :])


class _Generator:
    def __init__(self, definition: kernel.ConvOp, isa: Isa, schedule: Schedule) -> None:
        self.isa, self.schedule, self.conv = isa, schedule, definition.anchor
        packed: Any = tensor(self.conv.weights).shape
        self.groups, self.panels, *_, self.inputs, self.width = packed
        self.outputs: int = self.conv.type.shape[1] // self.groups
        self.band = band = Band(definition, schedule["block"], self.inputs, isa.lanes)
        (rows, vectors), lanes = schedule["tile"], min(isa.lanes, self.width)
        self.tile = tile = Tile(min(rows, band.pixels), min(vectors, covering(self.outputs, lanes)), lanes)
        self.tiles, self.column_blocks = covering(band.pixels, tile.rows), covering(self.outputs, tile.columns)
        self.depth, self.run = math.prod(packed[2:-1]), run_length(band)
        self.runs = self.depth // self.run
        # A K block is some whole runs, or a part of one.
        self.part, self.runs_together = min(schedule["k_block"], self.run), max(schedule["k_block"] // self.run, 1)
        # After the band come a column block's sums, and for each pixel its window's offset and its place.
        self.table_start = band.nbytes + 4 * self.tiles * tile.rows * tile.columns
        self.entry_bytes = 8 * (1 + len(band.axes))
        self.frame = Frame(definition, self.table_start + (band.pixels + tile.rows) * self.entry_bytes)

    def _entry(self, function: KernelFunction, pixel: Index) -> Value:
        return function.scratch.advanced(self.table_start).advanced(pixel * self.entry_bytes)

    def _place(self, function: KernelFunction, pixel: Index) -> list[Value]:
        return [self._entry(function, pixel).advanced(8 * (1 + n)).load("i64") for n in range(len(self.band.axes))]

    def _list_pixels(self, function: KernelFunction, block: Block) -> None:
        def note(place: list[Index], offset: Index, pixel: Index) -> None:
            for n, number in enumerate((offset, *place)):
                self._entry(function, pixel).advanced(8 * n).store(function.index(number))

        self.band.each_window(function, block, len(block.counts), note)
        # The rows that fill up the last tile take the first window again.
        end = self._entry(function, math.prod(block.counts))
        function.loop(0, self.tile.rows - 1, 1, lambda n: end.advanced(n * self.entry_bytes).store(function.index(0)))

    def _weights(self, function: KernelFunction, group: Index, column: Index) -> list[Value]:
        """Where each vector of a column block has its first weights. None lies beyond the group's last panel."""
        tile, width, padded = self.tile, self.width, self.panels * self.width
        start = argument(function, self.conv.weights).base.advanced(group * (4 * padded * self.depth))

        def distance(output: Index) -> Index:
            return (output // width * (self.depth * width) + output % width) * 4

        offsets = range(0, tile.columns, tile.lanes)
        if padded % tile.columns or tile.columns % width:
            return [start.advanced(distance(least(column + n, padded - tile.lanes))) for n in offsets]
        corner = named("weights", start.advanced(column * (4 * self.depth)))
        return [corner.advanced(distance(n)) for n in offsets]

    def _column_block(self, function: KernelFunction, group: Index, column: Index, top: Index, end: Index) -> None:
        """Computes the pixels from `top` up to `end`."""
        tile, line, weights = self.tile, 4 * self.width, self._weights(function, group, column)
        multiple = math.gcd(self.outputs, tile.columns)
        columns = tile.columns if multiple == tile.columns else least(self.outputs - column, tile.columns)
        # The tiles share the work of fetching the next K block. After a panel's last, that is a later panel's first.
        panels = weights[:: self.width // tile.lanes] if self.conv.weights.type.nbytes > _CACHED_WEIGHTS else []
        pace = covering(line, self.tiles)

        def k_block(first_run: Index, first: Index) -> None:
            count = self.runs_together
            count = count if self.runs % count == 0 else least(self.runs - first_run, count)
            length = self.part if self.run % self.part == 0 else least(self.run - first, self.part)
            start = named("start", first_run * self.run + first)
            stop = start + (count - 1) * self.run + length
            is_last = named("is_last", stop >= self.depth)
            skipped = (len(panels) - 1) * self.depth
            later = stop + (skipped * is_last if isinstance(is_last, bool) else is_last.select(skipped, 0))

            def one_tile(pixel: Index) -> None:
                windows = [self._entry(function, pixel + n).load("i64") for n in range(tile.rows)]
                windows = [function.scratch.advanced(offset) for offset in windows]
                share = later * line + pixel // tile.rows * (pace * count * length)

                def one_run(n: Index, *sums: Value) -> Values:
                    offset = self.band.tap_offset(first_run + n, run_axes(self.band)) + first * 4
                    left = [Stream(window.advanced(offset), 4) for window in windows]
                    right = [Stream(vector.advanced((start + n * self.run) * line), line) for vector in weights]
                    ahead = [Stream(panel.advanced(share + n * (pace * self.run)), pace) for panel in panels]
                    before, unroll = joined(sums, tile.rows, tile.vectors), self.schedule["unroll"]
                    return list(chain(*multiply(self.isa, before, left, right, length, unroll=unroll, ahead=ahead)))

                def prefetch(n: Index) -> None:
                    self.band.prefetch(function, self._place(function, pixel + n), channel, tile.columns)

                def finish(n: Index) -> None:
                    row, place = sums.advanced(n * (4 * tile.columns)), self._place(function, pixel + n)
                    self.band.finish(function, row, place, channel, columns, multiple, tile.lanes)

                rows, channel = least(end - pixel, tile.rows), group * self.outputs + column
                if self.depth >= _LONG_WINDOW:
                    function.when(is_last, lambda: function.loop(0, rows, 1, prefetch))
                # Summing each K block apart bounds the rounding error of a large window.
                parts = function.loop(0, count, 1, one_run, list(chain(*tile.zeros(function))))
                is_only = is_last is True and isinstance(start, int) and not start
                sums = function.scratch.advanced(self.band.nbytes + (0 if is_only else pixel * (4 * tile.columns)))
                store(joined(parts, tile.rows, tile.vectors), sums, 4 * tile.columns, add=start > 0)
                function.when(is_last, lambda: function.loop(0, rows, 1, finish))

            function.loop(top, end, tile.rows, one_tile)

        def some_runs(first_run: Index) -> None:
            function.loop(0, self.run, self.part, lambda first: k_block(first_run, first))

        function.loop(0, self.runs, self.runs_together, some_runs)

    def _work(self, function: KernelFunction, begin: Value, end: Value) -> None:
        rows, in_group = self.tile.rows, self.column_blocks * self.tiles

        def one_block(number: Value, start: Value, items: Value) -> None:
            block = self.band.block(function, number)
            pixels = named("pixels", math.prod(block.counts))
            self._list_pixels(function, block)

            def one_group(group: Value, start: Value, items: Value) -> None:
                def some_tiles(column_block: Value, first: Value, tiles: Value) -> None:
                    column = named("column", column_block * self.tile.columns)
                    self._column_block(function, group, column, first * rows, least((first + tiles) * rows, pixels))

                self.band.fill(function, block, group * self.inputs, 0.0)
                runs(start, start + items, self.tiles, some_tiles)

            runs(start, start + items, in_group, one_group)

        runs(begin, end, self.groups * in_group, one_block)

    def generate(self) -> vec.KernelOp:
        in_block, cost = self.groups * self.column_blocks * self.tiles, self.conv.type.numel * (self.depth + 4)
        split(self.frame, self.schedule, lambda function: self.band.blocks(function) * in_block, cost, self._work)
        return self.frame.finish(self.frame.entry.constant(0, "i32"))


@generates(kernel.ConvOp)
def generate(definition: kernel.ConvOp, isa: Isa, schedule: Schedule) -> vec.KernelOp:
    return _Generator(definition, isa, schedule).generate()
