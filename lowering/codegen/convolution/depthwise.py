"""The code of a `kernel.depthwise`.

A thread takes a band of the result's rows. It keeps the rows that the depthwise window covers in a ring, with zeros
for padding, and hands each new depthwise row straight to the last stage. So the wide tensors never leave the cache.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from fxdnn.dialects import fx, kernel, vec
from fxdnn.dialects.kernel.convolutions import Stage, is_stem
from fxdnn.dialects.kernel.isa import Isa
from fxdnn.dialects.kernel.schedules import Schedule
from fxdnn.dialects.native.builder import LINE, Index, Value, Values, least
from fxdnn.dialects.support.types import tensor
from fxdnn.lowering.codegen.frame import Frame, KernelFunction
from fxdnn.lowering.codegen.micro_kernels import Stream, Tile, covering, multiply
from fxdnn.lowering.codegen.registry import generates
from fxdnn.lowering.codegen.tails import CHANNELS_LAST, argument, tail_at
from fxdnn.lowering.codegen.threads import split
from fxdnn.lowering.codegen.vectors import Lanes, first_lanes, vector_loop
from fxdnn.lowering.codegen.views import View


def _cover(function: KernelFunction, count: int, step: int, body: Callable[[Index], Values | None]) -> None:
    """Covers `count` items in whole steps, by moving the last one back."""
    function.loop(0, count, step, lambda i: body(least(i, count - step) if count % step else i))


class _Generator:
    def __init__(self, definition: kernel.DepthwiseOp, isa: Isa, schedule: Schedule) -> None:
        self.definition, self.isa, self.lanes, self.schedule = definition, isa, isa.lanes, schedule
        self.before, self.middle, self.after = definition.parts
        conv: Any = self.middle.conv
        self.conv, self.window = conv, conv.window()
        self.taps: Any = tensor(conv.weight).shape[2:]
        self.source: Any = tensor(conv.x).shape
        self.channels, self.width = conv.type.shape[1], conv.type.shape[3]
        self.pixel_bytes = covering(4 * self.channels, LINE) * LINE
        padded = self.window["pad_before"][1] + self.source[3] + self.window["pad_after"][1]
        self.row_bytes = padded * self.pixel_bytes
        first: Any = definition.stages[0].conv
        self.stem: Any = first if is_stem(first) else None
        self.line_bytes = lines = 0
        if self.stem:
            window, (_, inputs, down, _) = self.stem.window(), self.stem.weight.type.shape
            padded = window["pad_before"][1] + tensor(self.stem.x).shape[3] + window["pad_after"][1]
            self.line_bytes, lines = covering(4 * padded, LINE) * LINE, inputs * down
        # The ring and a row of zeros, a stem's lines, and a depthwise row.
        self.ring_bytes = (self.taps[0] + 1) * self.row_bytes
        self.padded_bytes = self.ring_bytes + lines * self.line_bytes
        self.frame = Frame(definition, scratch=self.padded_bytes + self.width * self.pixel_bytes)

    def _lanes(self, function: KernelFunction, channels: int, first: Index) -> Lanes:
        return first_lanes(channels - first, self.lanes) if channels % self.lanes else Lanes(self.lanes)

    def _bias(self, function: KernelFunction, conv: fx.ConvOp, channel: Index, active: Lanes) -> Value:
        if conv.bias is None:
            return function.constant(0, "f32", self.lanes)
        return argument(function, conv.bias).load(active, channel)

    def _dense(
        self, function: KernelFunction, stage: Stage, place: tuple[Index, Index], source: View, target: View
    ) -> None:
        """One row of a 1x1 convolution, or of the stem from its lines."""
        conv: Any = stage.conv
        shape: Any = tensor(conv.weight).shape
        (outputs, inputs, down, across), pixels = shape, conv.type.shape[3]
        depth, stride = inputs * down, conv.window()["stride"][1]
        height, width = self.schedule["tile_before" if stage is self.before else "tile_after"]
        tile = Tile(min(height, pixels), min(width, covering(outputs, self.lanes)), self.lanes)
        unroll = math.gcd(self.schedule["unroll"], depth)

        def one_tile(column: Index, first: Index) -> None:
            channels = [first + n * self.lanes for n in range(tile.vectors)]
            active = [*[Lanes(self.lanes)] * (tile.vectors - 1), self._lanes(function, outputs, channels[-1])]
            bias = [self._bias(function, conv, *part) for part in zip(channels, active, strict=True)]
            columns = [column + n for n in range(tile.rows)]
            sums = [bias] * tile.rows
            for tap in range(across):
                start = argument(function, conv.weight).base.advanced((first + tap * depth * outputs) * 4)
                rows = [source.stream(x * stride + tap, 0) for x in columns]
                sums = multiply(self.isa, sums, rows, Stream(start, 4 * outputs), depth, columns=active, unroll=unroll)
            for x, vectors in zip(columns, sums, strict=True):
                tail, pixel = tail_at(function, stage.tail, (*place, x), CHANNELS_LAST), target.at(x)
                for vector, channel, lanes in zip(vectors, channels, active, strict=True):
                    pixel.store(lanes, tail(vector, channel, lanes), channel)

        padded = covering(outputs, self.lanes) * self.lanes
        _cover(function, pixels, tile.rows, lambda x: _cover(function, padded, tile.columns, lambda n: one_tile(x, n)))

    def _stem_lines(self, function: KernelFunction, image: Index, row: Index) -> View:
        """Copies what one row of the stem sees, with its padding: a line for each row of the window and channel."""
        window, source, lines = self.stem.window(), tensor(self.stem.x), function.scratch.advanced(self.ring_bytes)
        shape: Any = tensor(self.stem.weight).shape
        (_, inputs, down, _), (top, left) = shape, window["pad_before"]

        def line(number: Index) -> None:
            y = function.index(row * window["stride"][0] + number // inputs - top)
            pixels = argument(function, self.stem.x).at(image, number % inputs, y)
            target, inside = (
                lines.advanced(number * self.line_bytes + 4 * left),
                y.below(function.size(source.shape[2])),
            )

            def copy(x: Index, active: Lanes) -> None:
                active.store(target.advanced(x * 4), pixels.load(active, x))

            def clear(x: Index, active: Lanes) -> None:
                active.store(target.advanced(x * 4), function.constant(0, "f32"))

            width = function.size(source.shape[3])
            function.when(inside, lambda: vector_loop(function, width, self.lanes, copy))
            function.when(~inside, lambda: vector_loop(function, width, self.lanes, clear))

        function.loop(0, down * inputs, 1, line)
        return View(lines, "f32", (1, self.line_bytes // 4))

    def _copy(self, function: KernelFunction, source: View, target: View) -> None:
        def step(column: Index, channel: Index) -> None:
            vector = source.load(self._lanes(function, self.channels, channel), column, channel)
            target.store(Lanes(self.lanes), vector, column, channel)

        function.loop(0, self.source[3], 1, lambda x: function.loop(0, self.channels, self.lanes, lambda n: step(x, n)))

    def _depthwise(self, function: KernelFunction, place: tuple[Index, Index], lines: Values, target: View) -> None:
        """One row, from the padded `lines` that its windows cover."""
        count, stride, across = min(self.schedule["windows"], self.width), self.window["stride"][1], self.taps[1]

        def step(column: Index, channel: Index) -> None:
            active = self._lanes(function, self.channels, channel)
            weights = argument(function, self.conv.weight).base.advanced(channel * 4)
            sums = [self._bias(function, self.conv, channel, active)] * count
            offset = column * (stride * self.pixel_bytes) + channel * 4
            for i, line in enumerate(lines):
                taps = [
                    active.load(weights.advanced(4 * self.channels * (i * across + j)), "f32") for j in range(across)
                ]
                start = line.advanced(offset)
                for x in range((count - 1) * stride + across):
                    pixel = start.advanced(x * self.pixel_bytes).load("f32", self.lanes)
                    for n in range(count):
                        if 0 <= x - n * stride < across:
                            sums[n] = pixel.mul_add(taps[x - n * stride], sums[n])
            for n, total in enumerate(sums):
                tail = tail_at(function, self.middle.tail, (*place, column + n), CHANNELS_LAST)
                target.store(active, tail(total, channel, active), column + n, channel)

        _cover(function, self.width, count, lambda x: function.loop(0, self.channels, self.lanes, lambda n: step(x, n)))

    def _work(self, function: KernelFunction, begin: Value, end: Value) -> None:
        """An item is one row of the result."""
        scratch, zero = function.scratch, function.constant(0, "f32", self.lanes)
        function.loop(0, self.padded_bytes, 4 * self.lanes, lambda n: scratch.advanced(n).store(zero))
        down, stride, (top, left) = self.taps[0], self.window["stride"][0], self.window["pad_before"]
        height, rows = function.size(self.source[2]), function.size(self.conv.type.shape[2])
        x = (self.before or self.middle).conv.operands[0]

        def in_scratch(offset: Index) -> View:
            return View(scratch.advanced(offset), "f32", (self.pixel_bytes // 4, 1))

        def fill(image: Index, y: Index) -> None:
            source = (
                self._stem_lines(function, image, y) if self.stem else argument(function, x, CHANNELS_LAST).at(image, y)
            )
            target = in_scratch(y % down * self.row_bytes + left * self.pixel_bytes)
            if self.before is None:
                self._copy(function, source, target)
            else:
                self._dense(function, self.before, (image, y), source, target)

        def one_row(item: Value) -> None:
            place = image, row = item // rows, item % rows
            first = row * stride - top
            kept = (item.eq(begin) | row.eq(0)).select(first.like(0), max(down - stride, 0))
            function.loop((first + kept).intrinsic("smax", 0), least(first + down, height), 1, lambda y: fill(image, y))
            slots = [y.below(height).select(y % down, down) for y in (first + i for i in range(down))]
            lines = [scratch.advanced(slot * self.row_bytes) for slot in slots]
            result = View.of(function, len(self.definition.inputs), self.definition.outputs[0], CHANNELS_LAST).at(
                *place
            )
            between = result if self.after is None else in_scratch(self.padded_bytes)
            self._depthwise(function, place, lines, between)
            if self.after is not None:
                self._dense(function, self.after, place, between, result)

        function.loop(begin, end, 1, one_row)

    def generate(self) -> vec.KernelOp:
        batch, _, height, _ = self.conv.type.shape
        cost = sum(stage.conv.type.numel * 16 for stage in self.definition.stages)
        split(self.frame, self.schedule, lambda function: function.size(batch * height), cost, self._work)
        return self.frame.finish(self.frame.entry.constant(0, "i32"))


@generates(kernel.DepthwiseOp)
def generate(definition: kernel.DepthwiseOp, isa: Isa, schedule: Schedule) -> vec.KernelOp:
    return _Generator(definition, isa, schedule).generate()
