"""What `kernel.conv` and `kernel.window` share: blocks of the result, and a copy of what each block's windows see.

That copy, the band, lies in scratch memory with its padding written out and its channels adjacent. So the loops that
compute test no bounds, and find each tap at a fixed distance whatever the sizes and strides of the source.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from fxdnn.dialects.kernel.sliding import SlidingOp
from fxdnn.dialects.native.builder import LINE, Index, Value, both, greatest, least, named
from fxdnn.dialects.support.sizes import Size
from fxdnn.dialects.support.types import tensor
from fxdnn.lowering.codegen.frame import KernelFunction
from fxdnn.lowering.codegen.micro_kernels import covering
from fxdnn.lowering.codegen.tails import argument, tail_at
from fxdnn.lowering.codegen.vectors import Lanes, vector_loop
from fxdnn.lowering.codegen.views import View

_PIXELS_AHEAD = 8


class Axis(NamedTuple):
    """The batch, or a spatial axis. A block covers at most `block` of its `result` positions."""

    source: Size
    result: Size
    taps: int
    stride: int
    dilation: int
    before: int
    block: int

    @property
    def is_unfolded(self) -> bool:
        """Whether the band holds each window apart, since they leave more between them than they share."""
        return self.block * self.taps < (self.block - 1) * self.stride + (self.taps - 1) * self.dilation + 1

    @property
    def window_step(self) -> int:
        return self.taps if self.is_unfolded else self.stride

    @property
    def tap_step(self) -> int:
        return 1 if self.is_unfolded else self.dilation

    def length(self, windows: Index) -> Index:
        """The positions of the band that so many windows take."""
        return (windows - 1) * self.window_step + ((self.taps - 1) * self.tap_step + 1)


def axes_of(definition: SlidingOp, block: Sequence[int]) -> list[Axis]:
    op = definition.anchor
    stride, dilation, before, _ = op.window().values()
    sizes = [(type.shape[0], *type.shape[2:]) for type in (tensor(op.x), op.type)]
    block = [max(min(n, size), 1) if isinstance(size, int) else n for n, size in zip(block, sizes[1], strict=True)]
    return list(map(Axis, *sizes, (1, *definition.taps), (1, *stride), (1, *dilation), (0, *before), block))


class Block(NamedTuple):
    """For each axis, the first position in the result and how many there are."""

    firsts: list[Index]
    counts: list[Index]


def cover(function: KernelFunction, count: int, step: int, body: Callable[[Index], None]) -> None:
    """Covers `count` items in whole steps, by moving the last one back."""
    function.loop(0, count, step, lambda i: body(least(i, count - step) if count % step else i))


def lanes_within(channels: int, lanes: int) -> int:
    """The widest vector that so many channels fill."""
    return min(lanes, 1 << channels.bit_length() - 1)


class Band:
    """Holds `channels` of the source's channels, at the start of scratch memory."""

    def __init__(self, definition: SlidingOp, block: Sequence[int], channels: int, lanes: int) -> None:
        self._definition, self.channels, self.axes = definition, channels, axes_of(definition, block)
        self._order = (0, *range(2, len(self.axes) + 1), 1)
        self._lanes = lanes_within(channels, lanes) if tensor(definition.anchor.x).strides[1] == 1 else 1
        # The CPU does not follow short reads with gaps between them.
        self._prefetches = LINE <= 4 * channels < 4 * definition.anchor.x.type.shape[1]
        # An odd number of lines keeps wide pixels out of each other's cache sets.
        size = 4 * channels + LINE * (channels % 64 == 0 and channels > 64)
        self.steps: list[int] = []
        """The bytes from one position to the next, on each axis."""
        for axis in reversed(self.axes):
            self.steps.insert(0, size)
            size *= axis.length(axis.block)  # type: ignore[assignment]
        self.nbytes: int = covering(size, LINE) * LINE
        self.pixels = math.prod(axis.block for axis in self.axes)
        """The most results of one channel in a block."""

    def blocks(self, function: KernelFunction) -> Index:
        return math.prod(covering(function.size(axis.result), axis.block) for axis in self.axes)

    def block(self, function: KernelFunction, number: Index) -> Block:
        """The blocks on an axis are as equal as they can be."""
        block = Block([], [])
        for axis in reversed(self.axes):
            size = function.size(axis.result)
            blocks = covering(size, axis.block)
            first: Index = 0
            count = size
            if not isinstance(blocks, int) or blocks > 1:
                index, number = number % blocks, number // blocks
                if axis.block == 1 or (isinstance(size, int) and size % blocks == 0):
                    count = size // blocks if isinstance(size, int) else 1
                    first = index * count
                else:
                    first = index * size // blocks
                    count = (index + 1) * size // blocks - first
            block.firsts.insert(0, named("first", first))
            block.counts.insert(0, named("count", count))
        return block

    def each_window(
        self, function: KernelFunction, block: Block, axes: int, body: Callable[[list[Index], Index, Index], None]
    ) -> None:
        """Loops over the first `axes`, with `body(place in the result, bytes into the band, number of the turn)`."""

        def along(place: list[Index], offset: Index, turn: Index) -> None:
            if (n := len(place)) == axes:
                return body(place, offset, turn)
            first, count, step = block.firsts[n], block.counts[n], self.axes[n].window_step * self.steps[n]
            function.loop(0, count, 1, lambda i: along([*place, first + i], offset + i * step, turn * count + i))
            return None

        along([], 0, 0)

    def tap_offset(self, tap: Index, axes: int) -> Index:
        """The bytes from a window's corner to a tap. The taps of the first `axes` are counted, the last's fastest."""
        offset: Index = 0
        varying = [n for n in range(axes) if self.axes[n].taps > 1]
        for n in reversed(varying):
            axis = self.axes[n]
            index, tap = (tap, 0) if n == varying[0] else (tap % axis.taps, tap // axis.taps)
            offset += index * (axis.tap_step * self.steps[n])
        return offset

    def fill(self, function: KernelFunction, block: Block, channel: Index, padding: float) -> None:
        """Copies what the block sees of the channels from `channel` on."""
        source = argument(function, self._definition.anchor.x, self._order)

        def along(n: int, view: View, target: Value, inside: Value | bool) -> None:
            axis, step = self.axes[n], self.steps[n]
            start = block.firsts[n] * axis.stride - axis.before

            def run(start: Index, stride: int, count: Index, target: Value, step: int) -> None:
                def position(i: Index) -> None:
                    index = start + i * stride
                    exists = n == 0 or function.index(index).below(function.size(axis.source))
                    along(n + 1, view.at(index), target.advanced(i * step), both(inside, exists))

                if n + 1 < len(self.axes):
                    function.loop(0, count, 1, position)
                    return
                low = least(covering(greatest(0 - start, 0), stride), count)
                high = least(covering(greatest(function.size(axis.source) - start, 0), stride), count)
                high = high if isinstance(inside, bool) else inside.select(high, low)

                def copy(i: Index) -> None:
                    pixel, active = view.at(start + i * stride), Lanes(self._lanes)
                    if self._prefetches:
                        view.at(start + (i + _PIXELS_AHEAD) * stride).prefetch(self.channels, channel)
                    self._write(function, target.advanced(i * step), lambda c: pixel.load(active, channel + c))

                def pad(i: Index) -> None:
                    value = function.constant(padding, "f32", self._lanes)
                    self._write(function, target.advanced(i * step), lambda c: value)

                function.loop(0, low, 1, pad)
                function.loop(low, high, 1, copy)
                function.loop(high, count, 1, pad)

            def one_tap(tap: Index) -> None:
                first = target.advanced(tap * step)
                run(start + tap * axis.dilation, axis.stride, block.counts[n], first, axis.taps * step)

            if axis.is_unfolded:
                function.loop(0, axis.taps, 1, one_tap)
            else:
                run(start, 1, axis.length(block.counts[n]), target, step)

        along(0, source, function.scratch, True)

    def _write(self, function: KernelFunction, pixel: Value, value: Callable[[Index], Value]) -> None:
        lanes = self._lanes
        span = min(4 * lanes, self.channels)

        def some(first: Index) -> None:
            for channel in (first + min(n, span - lanes) for n in range(0, span, lanes)):
                pixel.advanced(channel * 4).store(value(channel))

        cover(function, self.channels, span, some)

    def prefetch(self, function: KernelFunction, place: Sequence[Index], first: Index, count: int) -> None:
        """Asks for what `finish` will read and write of one pixel."""
        definition = self._definition
        for position, type in enumerate((*definition.inputs, *definition.outputs)):
            if position >= len(definition.anchor.operands) and type.shape == definition.outputs[0].shape:
                View.of(function, position, type, self._order).prefetch(count, *place, first)

    def finish(
        self,
        function: KernelFunction,
        sums: Value,
        place: Sequence[Index],
        first: Index,
        count: Index,
        multiple: int,
        lanes: int,
    ) -> None:
        """Adds the bias to `count` sums of one pixel, from the channel `first` on, applies the tail, and stores them.

        The count is a multiple of `multiple`.
        """
        definition = self._definition
        ((op, ops),) = definition.stages
        result = View.of(function, len(definition.inputs), definition.outputs[0], self._order).at(*place)
        tail, bias = tail_at(function, ops, place, self._order), op.arguments.get("bias")

        def step(offset: Index, active: Lanes) -> None:
            value, channel = sums.advanced(4 * offset).load("f32", active.width), first + offset
            if bias is not None:
                value += argument(function, bias).load(active, channel)
            result.store(active, tail(value, channel, active), channel)

        unroll = math.gcd(multiple // lanes, 4) if multiple % lanes == 0 else 1
        vector_loop(function, count, lanes, step, unroll=unroll, multiple=multiple)
