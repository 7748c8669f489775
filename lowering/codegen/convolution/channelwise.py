"""The code of a `kernel.window`: a pooling, or a depthwise convolution.

An item is some channels of one row of a block. Vectors run along the channels, and neighbouring windows share their
loads from the band.
"""

from __future__ import annotations

import math
from typing import Any

from fxdnn.dialects import fx, kernel, vec
from fxdnn.dialects.kernel.convolutions import MAX_TAPS
from fxdnn.dialects.kernel.isa import Isa
from fxdnn.dialects.kernel.schedules import Schedule
from fxdnn.dialects.native.builder import Index, Value, Values, greatest, least, named
from fxdnn.lowering.codegen.convolution.bands import Band, Block, cover, lanes_within
from fxdnn.lowering.codegen.frame import Frame, KernelFunction
from fxdnn.lowering.codegen.micro_kernels import covering
from fxdnn.lowering.codegen.registry import generates
from fxdnn.lowering.codegen.tails import argument
from fxdnn.lowering.codegen.threads import runs, split


class _Generator:
    def __init__(self, definition: kernel.ChannelwiseOp, isa: Isa, schedule: Schedule) -> None:
        self.op, self.schedule, self.taps = definition.anchor, schedule, math.prod(definition.taps)
        self.kind = "conv" if isinstance(self.op, fx.ConvOp) else self.op.kind
        self.neutral = -math.inf if self.kind == "max" else 0.0
        self.all_channels: int = self.op.type.shape[1]
        self.channels = min(schedule["channels"], self.all_channels)
        self.lanes = lanes_within(self.channels, isa.lanes)
        self.band = band = Band(definition, schedule["block"], self.channels, isa.lanes)
        self.row = row = band.axes[-1]
        self.items_in_block = covering(self.all_channels, self.channels) * band.axes[1].block
        self.windows = min(schedule["windows"], row.block)
        self.unrolled = row.taps if row.taps <= MAX_TAPS else 1
        """The taps that one turn of the loop over a window takes."""
        # The last windows of a row may lie past its end, and are not stored. A row's sums come after what they read.
        self.sums_start = band.nbytes + self.windows * row.window_step * band.steps[-1]
        self.frame = Frame(definition, self.sums_start + 4 * (self.windows * self.channels + self.lanes))

    def _combine(self, total: Value, pixel: Value, weight: Any) -> Value:
        if self.kind == "max":
            # As in eager, a NaN wins, and of two zeros the first.
            return ((pixel > total) | pixel.ne(pixel)).select(pixel, total)
        return pixel.mul_add(weight, total) if self.kind == "conv" else total + pixel

    def _reduce(self, function: KernelFunction, corner: Value, channel: Index) -> Values:
        """One vector for each of some neighbouring windows."""
        band, row, lanes = self.band, self.row, self.lanes
        readers: dict[int, list[tuple[int, int]]] = {}
        for window in range(self.windows):
            for tap in range(self.unrolled):
                readers.setdefault(window * row.window_step + tap * row.tap_step, []).append((window, tap))

        def turn(first: Index, *before: Value) -> Values:
            totals, weights = list(before), [None] * self.unrolled
            line = corner.advanced(band.tap_offset(first, len(band.axes) - (self.unrolled > 1)))
            if self.kind == "conv":
                step = 4 * self.all_channels
                start = argument(function, self.op.weight).base.advanced(first * (self.unrolled * step) + channel * 4)
                weights = [start.advanced(tap * step).load("f32", lanes) for tap in range(self.unrolled)]  # type: ignore[misc]
            for position in sorted(readers):
                pixel = line.advanced(position * band.steps[-1]).load("f32", lanes)
                for window, tap in readers[position]:
                    totals[window] = self._combine(totals[window], pixel, weights[tap])
            return totals

        start = [function.constant(self.neutral, "f32", lanes)] * self.windows
        return function.loop(0, self.taps // self.unrolled, 1, turn, start)

    def _divisor(self, function: KernelFunction, place: list[Index]) -> Value:
        """The taps of a window that an average counts."""
        count: Index = self.taps
        if self.kind == "average" and any((*self.op.pad_before, *self.op.pad_after)):
            count = 1
            for axis, index in zip(self.band.axes[1:], place[1:], strict=True):
                start = index * axis.stride - axis.before
                count *= least(start + axis.taps, function.size(axis.source)) - greatest(start, 0)
        return function.constant(count, "f32") if isinstance(count, int) else count.to("f32")

    def _compute(self, function: KernelFunction, block: Block, first: Index) -> None:
        """The block's channels from `first` on."""
        band, sums, pixel_bytes = self.band, function.scratch.advanced(self.sums_start), 4 * self.channels
        left, count = block.firsts[-1], block.counts[-1]
        is_whole = isinstance(count, int) and count % self.windows == 0

        def one_row(place: list[Index], offset: Index, _: Index) -> None:
            def some_windows(x: Index) -> None:
                corner = function.scratch.advanced(offset + x * (self.row.window_step * band.steps[-1]))

                def one_vector(channel: Index) -> None:
                    for n, total in enumerate(self._reduce(function, corner.advanced(channel * 4), first + channel)):
                        if self.kind.startswith("average"):
                            total /= self._divisor(function, [*place, left + x + n])
                        sums.advanced(channel * 4).advanced(n * pixel_bytes).store(total)

                def finish(n: Index) -> None:
                    pixel, channels = sums.advanced(n * pixel_bytes), self.channels
                    band.finish(function, pixel, [*place, left + x + n], first, channels, channels, self.lanes)

                cover(function, self.channels, self.lanes, one_vector)
                function.loop(0, self.windows if is_whole else least(count - x, self.windows), 1, finish)

            function.loop(0, count, self.windows, some_windows)

        band.fill(function, block, first, self.neutral)
        band.each_window(function, block, len(band.axes) - 1, one_row)

    def _work(self, function: KernelFunction, begin: Value, end: Value) -> None:
        height = self.band.axes[1].block

        def one_block(number: Value, start: Value, items: Value) -> None:
            firsts, counts = self.band.block(function, number)

            def some_rows(n: Value, top: Value, rows: Value) -> None:
                # The last channels overlap those before them.
                channel = named("channel", least(n * self.channels, self.all_channels - self.channels))
                count = named("rows", least(rows, counts[1] - top))
                part = Block([firsts[0], firsts[1] + top, *firsts[2:]], [counts[0], count, *counts[2:]])
                function.when(count > 0, lambda: self._compute(function, part, channel))

            runs(start, start + items, height, some_rows)

        runs(begin, end, self.items_in_block, one_block)

    def generate(self) -> vec.KernelOp:
        in_block, cost = self.items_in_block, self.op.type.numel * (self.taps + 6)
        split(self.frame, self.schedule, lambda function: self.band.blocks(function) * in_block, cost, self._work)
        return self.frame.finish(self.frame.entry.constant(0, "i32"))


@generates(kernel.ChannelwiseOp)
def generate(definition: kernel.ChannelwiseOp, isa: Isa, schedule: Schedule) -> vec.KernelOp:
    return _Generator(definition, isa, schedule).generate()
