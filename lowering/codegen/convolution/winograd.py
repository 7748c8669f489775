"""The code of a `kernel.winograd`.

A thread takes a block of tiles and a range of one group's output channels. It transforms the tiles into one matrix for
each position in a tile, multiplies each matrix by that position's weights, and transforms the products back. The
weights stream by once a block, in the order in which they lie, and each product replaces the matrix before its own.
Where the guard doubts a panel of a tile, the direct convolution replaces it before the bias and the tail.

Where that would leave many threads idle, all work on the same blocks. They divide the tiles to transform and the
positions to multiply, and wait for each other in between.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import cache
from itertools import chain, product
from typing import Any, NamedTuple

from fxdnn.dialects import kernel, vec
from fxdnn.dialects.kernel.convolutions import PANEL
from fxdnn.dialects.kernel.isa import Isa
from fxdnn.dialects.kernel.schedules import Schedule
from fxdnn.dialects.kernel.toom_cook import POINTS, polynomial
from fxdnn.dialects.native.builder import LINE, Index, Value, Values, greatest, least, share_of
from fxdnn.dialects.support.sizes import evaluate
from fxdnn.dialects.support.types import tensor
from fxdnn.lowering.codegen.convolution import winograd_guard as guard
from fxdnn.lowering.codegen.frame import Frame, KernelFunction
from fxdnn.lowering.codegen.micro_kernels import Stream, Tile, covering, multiply, store
from fxdnn.lowering.codegen.registry import generates
from fxdnn.lowering.codegen.tails import CHANNELS_LAST, argument, tail_at
from fxdnn.lowering.codegen.threads import barrier, runs, split, team
from fxdnn.lowering.codegen.vectors import Lanes, first_lanes, vector_loop
from fxdnn.lowering.codegen.views import View

_FEW_THREADS = 2
"""So many do better to transform the same tiles each than to read each other's."""


def _combination(factors: Sequence[float], values: Values) -> Value:
    """The sum of the products, with no multiplication by 0 or 1."""
    terms = sorted(((f, v) for f, v in zip(factors, values, strict=False) if f), key=lambda term: term[0] != 1)
    (factor, total), *rest = terms
    total = total if factor == 1 else total * factor
    for factor, value in rest:
        total = total + value if factor == 1 else total - value if factor == -1 else value.mul_add(factor, total)
    return total


def _input_transform(line: Values) -> Values:
    """`input_matrix @ line`. The rows for a point and its negative share their even and their odd terms."""
    points = POINTS[len(line) - 2]
    outer = polynomial([point**2 for point in points])
    result = [_combination(outer, line[::2])]
    for point in points:
        inner = polynomial([other**2 for other in points if other != point])
        even, odd = _combination(inner, line[2::2]), _combination(inner, line[1::2])
        result += [_combination((1, signed), (even, odd)) for signed in (point, -point)]
    return [*result, _combination(outer, line[1::2])]


def _output_transform(line: Values) -> Values:
    """`output_matrix @ line`."""
    size, pairs = len(line) - 2, list(zip(line[1:-1:2], line[2:-1:2], strict=True))
    halves = [a + b for a, b in pairs], [a - b for a, b in pairs]
    return [
        _combination([n == 0, n == size - 1, *(p**n for p in POINTS[size])], [line[0], line[-1], *halves[n % 2]])
        for n in range(size)
    ]


def _on_both_axes(
    transform: Callable[[Values], Values],
    shape: Sequence[int],
    load: Callable[[int, int], Value],
    keep: Callable[[int, int, Value], None],
) -> None:
    rows = [transform([load(i, j) for j in range(shape[1])]) for i in range(shape[0])]
    for j, column in enumerate(zip(*rows, strict=True)):
        for i, value in enumerate(transform(column)):
            keep(i, j, value)


def _odd_lines(nbytes: int) -> int:
    """A stride that visits every set of a cache."""
    return (covering(nbytes, LINE) | 1) * LINE


def row_bytes(conv: kernel.WinogradConvOp) -> int:
    """The room for one tile in a matrix: for its inputs, or for its products."""
    shape: Any = tensor(conv.weights).shape
    return _odd_lines(4 * max(shape[3], shape[2] // conv.groups * PANEL))


class _Pixel(NamedTuple):
    exists: Value
    address: Value
    """In the padding, that of zeros."""


class _Block(NamedTuple):
    """Some tiles of one group, and the scratch memories that hold their matrices. Those may be one and the same."""

    group: Index
    start: Index
    tiles: Index
    inputs: Value
    products: Value


class _Generator:
    def __init__(self, definition: kernel.WinogradOp, isa: Isa, schedule: Schedule) -> None:
        self.definition, self.isa, self.lanes, self.schedule = definition, isa, isa.lanes, schedule
        (self.stage,) = definition.stages
        assert isinstance(self.stage.conv, kernel.WinogradConvOp)
        self.conv = conv = self.stage.conv
        packed: Any = tensor(conv.weights).shape
        *self.shape, self.all_panels, self.inputs, _ = packed
        # The inputs, panels and outputs are those of one group.
        self.panels, self.outputs = self.all_panels // conv.groups, evaluate(conv.type.shape[1], {}) // conv.groups
        self.positions = math.prod(self.shape)
        self.row_bytes = row_bytes(conv)
        rows, vectors = schedule["tile"]
        self.block, self.registers = covering(schedule["block_tiles"], rows) * rows, Tile(rows, vectors, isa.lanes)
        self.matrix_bytes = _odd_lines(self.block * self.row_bytes)
        # The matrices, one more for the first product, a pixel of zeros, and which tiles have a faint window.
        self.zeros_offset = (self.positions + 1) * self.matrix_bytes
        self.faint_offset = self.zeros_offset + self.row_bytes
        self.frame = Frame(definition, scratch=self.faint_offset + self.block)

    def _grid(self, function: KernelFunction) -> tuple[Index, Index]:
        height, width = (function.size(size) for size in self.conv.type.shape[2:])
        return covering(height, self.conv.tile[0]), covering(width, self.conv.tile[1])

    def _tiles(self, function: KernelFunction) -> Index:
        down, across = self._grid(function)
        return function.size(self.conv.type.shape[0]) * down * across

    def _corner(self, function: KernelFunction, tile: Index) -> tuple[Index, Index, Index]:
        """A tile's first pixel in the result."""
        (down, across), (rows, columns) = self._grid(function), self.conv.tile
        return tile // (down * across), tile // across % down * rows, tile % across * columns

    def _extent(self, function: KernelFunction, tile: Index) -> tuple[Index, Index]:
        """How many of a tile's rows and columns lie in the result."""
        axes = zip(self.conv.type.shape[2:], self.conv.tile, self._corner(function, tile)[1:], strict=True)
        rows, columns = (
            size if isinstance(total, int) and total % size == 0 else least(function.size(total) - first, size)
            for total, size, first in axes
        )
        return rows, columns

    def _pixels(self, function: KernelFunction, group: Index, tile: Index) -> Callable[[Index, Index], _Pixel]:
        """A function from a place in the tile to the group's part of the input's pixel."""
        source, (image, *corner) = tensor(self.conv.x), self._corner(function, tile)
        plane = argument(function, self.conv.x, CHANNELS_LAST).at(image)
        origin, zeros = plane.address(0, 0, group * self.inputs), function.scratch.advanced(self.zeros_offset)

        @cache
        def along(axis: int, step: Index) -> tuple[Value, Value]:
            index = function.index(corner[axis] + (step - self.conv.window()["pad_before"][axis]))
            return index.below(function.size(source.shape[2 + axis])), index * plane.step(axis)

        def pixel(i: Index, j: Index) -> _Pixel:
            (has_row, down), (has_column, across) = along(0, i), along(1, j)
            exists = has_row & has_column
            return _Pixel(exists, exists.select(origin.advanced(down + across), zeros))

        return pixel

    def _place(self, row: Value, i: Index, j: Index) -> Value:
        return row.advanced((i * self.shape[1] + j) * self.matrix_bytes)

    def _prefetch_next(self, row: Value) -> None:
        """The weights have pushed the matrices out of the cache, and they are more streams than the CPU follows."""
        for position in range(self.positions):
            row.advanced(position * self.matrix_bytes + self.row_bytes).prefetch()

    def _transform_input(self, function: KernelFunction, group: Index, tile: Index, row: Value) -> Value:
        """Returns whether a window may be far smaller than the tile."""
        pixel = self._pixels(function, group, tile)
        pixels = {place: pixel(*place).address for place in product(*map(range, self.shape))}
        # Every window holds one of these pixels in the middle of the tile.
        extents = zip(self._extent(function, tile), self.conv.tile, strict=True)
        middle = [[least(extent, n) for n in range(2, size // 2 + 2)] for extent, size in extents]
        probes = [pixel(i, j).address for i, j in product(*middle)]

        def step(channel: Index, tile_peak: Value, *probe_peaks: Value) -> Values:
            whole = self.inputs % self.lanes == 0
            active = Lanes(self.lanes) if whole else first_lanes(self.inputs - channel, self.lanes)
            offset = channel * 4
            target = row.advanced(offset)

            def load(i: int, j: int) -> Value:
                nonlocal tile_peak
                value = active.load(pixels[i, j].advanced(offset), "f32")
                tile_peak = guard.peak(tile_peak, value)
                return value

            self._prefetch_next(target)
            _on_both_axes(_input_transform, self.shape, load, lambda i, j, v: self._place(target, i, j).store(v))
            probed = (active.load(probe.advanced(offset), "f32") for probe in probes)
            return [tile_peak, *map(guard.peak, probe_peaks, probed)]

        zeros = [function.constant(0, "f32", self.lanes)] * (1 + len(probes))
        tile_peak, *probe_peaks = function.loop(0, self.inputs, self.lanes, step, zeros)
        return guard.is_faint(tile_peak, probe_peaks)

    def _multiply(
        self,
        function: KernelFunction,
        block: _Block,
        rows: Index,
        first: Index,
        panels: Index,
        begin: Value,
        end: Value,
    ) -> None:
        """Products of `rows` rows. The range counts the `panels` from `first` on, for one position after the other."""
        tile, weights = self.registers, argument(function, self.conv.weights).base
        line, unroll = 4 * PANEL, self.schedule["unroll"]
        panel_bytes, parts = self.inputs * line, PANEL // tile.columns
        # The passes over one panel share the work of fetching the next.
        turns = covering(rows, tile.rows) * parts
        pace = function.index(covering(line, turns))
        tiles = self._tiles(function)
        fewest = tiles // covering(tiles, self.block) if isinstance(tiles, int) else 1
        streams = covering(unroll * covering(line, covering(fewest, tile.rows) * parts), LINE)

        def one_panel(position: Index, offset: Index) -> None:
            panel, matrix = first + offset, position * self.matrix_bytes
            inputs, products = (
                block.inputs.advanced(matrix + self.matrix_bytes),
                block.products.advanced(matrix + panel * line),
            )
            current = weights.advanced((position * self.all_panels + block.group * self.panels + panel) * panel_bytes)
            skipped = (function.index(offset + 1) < panels).select(function.index(0), self.all_panels - panels)
            following = current.advanced((skipped + 1) * panel_bytes)

            def one_tile(turn: Index) -> None:
                column, down = turn % parts * (4 * tile.columns), turn // parts * (tile.rows * self.row_bytes)
                left = [Stream(inputs.advanced(down).advanced(n * self.row_bytes), 4) for n in range(tile.rows)]
                share = following.advanced(turn * pace * self.inputs)
                ahead = [Stream(share.advanced(n * LINE), pace) for n in range(streams)]
                right = Stream(current.advanced(column), line)
                sums = multiply(self.isa, tile.zeros(function), left, right, self.inputs, ahead=ahead, unroll=unroll)
                store(sums, products.advanced(down + column), self.row_bytes)

            function.loop(0, turns, 1, one_tile)

        runs(
            begin, end, panels, lambda p, n, count: function.loop(n, n + count, 1, lambda offset: one_panel(p, offset))
        )

    def _convolve_directly(
        self, function: KernelFunction, group: Index, tile: Index, row: Value, channel: Index
    ) -> None:
        """Replaces the tile's results in the panel that begins at a channel."""
        assert self.conv.taps is not None
        taps, pixel = argument(function, self.conv.taps).base, self._pixels(function, group, tile)
        (rows, _), columns, line = self._extent(function, tile), self.conv.tile[1], 4 * PANEL
        registers = Tile(min(self.schedule["direct_rows"], math.prod(self.conv.tile)), 2, self.lanes)

        def one_pass(top: Index, column: Index) -> None:
            places = [(top + n // columns, n % columns) for n in range(registers.rows)]

            def one_tap(tap: Index, *totals: Value) -> Values:
                sources = [pixel(i + tap // 3, j + tap % 3) for i, j in places]
                left = [Stream(source.address, 4) for source in sources]
                stored = 8 - tap if self.conv.flipped else tap
                before = (stored * self.all_panels + group * self.panels) * PANEL + channel
                panel = taps.advanced(before * (4 * self.inputs) + column * 4)
                sums = multiply(self.isa, registers.zeros(function), left, Stream(panel, line), self.inputs, unroll=1)
                # An infinite weight must not meet the padding.
                parts = (
                    source.exists.select(part, 0.0) for source, line in zip(sources, sums, strict=True) for part in line
                )
                return [total + part for total, part in zip(totals, parts, strict=True)]

            totals = function.loop(0, 9, 1, one_tap, list(chain(*registers.zeros(function))))
            for ((i, j), n), total in zip(product(places, range(registers.vectors)), totals, strict=True):
                self._place(row, i, j).advanced((channel + column + n * self.lanes) * 4).store(total)

        def some_rows(top: Index) -> None:
            function.loop(0, PANEL, registers.columns, lambda column: one_pass(top, column))

        function.loop(0, rows, registers.rows // columns, some_rows)

    def _transform_output(
        self,
        function: KernelFunction,
        group: Index,
        tile: Index,
        row: Value,
        first: Index,
        last: Index,
        is_faint: Value,
    ) -> None:
        """Transforms in place and then copies out, so that the code holds the tail once and tests no bounds."""
        (image, top, left), (rows, columns) = self._corner(function, tile), self._extent(function, tile)
        nothing = function.constant(0, "i32", self.lanes)
        result = View.of(function, len(self.definition.inputs), self.definition.outputs[0], CHANNELS_LAST)

        def step(channel: Index, worst: Value) -> Values:
            start = row.advanced(channel * 4)

            def load(i: Index, j: Index) -> Value:
                return self._place(start, i, j).load("f32", self.lanes)

            def add_losses(i: Index, total: Value) -> Values:
                return function.loop(0, columns, 1, lambda j, sum: [sum + guard.loss(load(i, j), floor)], [total])

            self._prefetch_next(start)
            floor = guard.usual_floor([[load(i, j) for j in range(self.shape[1])] for i in range(self.shape[0])])
            _on_both_axes(_output_transform, self.shape, load, lambda i, j, v: self._place(start, i, j).store(v))
            return [worst.intrinsic("smax", *function.loop(0, rows, 1, add_losses, [nothing]))]

        def one_panel(channel: Index) -> None:
            (worst,) = function.loop(0, PANEL, self.lanes, lambda n, worst: step(channel + n, worst), [nothing])
            if self.conv.taps is not None:
                is_doubtful = is_faint | guard.is_too_much(worst)
                function.when(is_doubtful, lambda: self._convolve_directly(function, group, tile, row, channel))

        def copy_out(i: Index, j: Index) -> None:
            pixel = (image, top + i, left + j)
            source = self._place(row, i, j)
            target, tail = result.at(*pixel), tail_at(function, self.stage.tail, pixel, CHANNELS_LAST)

            def finish(position: Index, active: Lanes) -> None:
                value = source.advanced((first + position) * 4).load("f32", self.lanes)
                channel = group * self.outputs + first + position
                if self.conv.bias is not None:
                    value += argument(function, self.conv.bias).load(active, channel)
                target.store(active, tail(value, channel, active), channel)

            vector_loop(function, last - first, self.lanes, finish, multiple=math.gcd(self.outputs, PANEL))

        function.loop(first, last, PANEL, one_panel)
        function.loop(0, rows, 1, lambda i: function.loop(0, columns, 1, lambda j: copy_out(i, j)))

    def _work(self, function: KernelFunction, begin: Value, end: Value) -> None:
        """An item is one panel of one block of one group."""
        scratch, tiles = function.scratch, self._tiles(function)
        blocks, zero = covering(tiles, self.block), function.constant(0, "f32", self.lanes)
        function.loop(0, self.row_bytes, 4 * self.lanes, lambda n: scratch.advanced(self.zeros_offset + n).store(zero))

        (thread, threads), all_blocks = team(function), blocks * self.conv.groups
        is_shared = (threads > _FEW_THREADS) & (all_blocks % threads).ne(0) & (all_blocks * self.panels < 8 * threads)
        member, members = is_shared.select(thread, 0), is_shared.select(threads, 1)
        # Shared blocks take two threads' scratch memory each, since their products come in any order.
        size, at_once = self.frame.scratch_bytes, threads // 2
        home, apart = scratch.advanced(0 - member * size), is_shared.select(size, 0)
        most, height = covering(tiles, greatest(blocks, 1)), self.registers.rows
        is_even = isinstance(tiles, int) and covering(tiles // greatest(blocks, 1), height) == covering(most, height)

        def meet() -> None:
            function.when(is_shared, lambda: barrier(function))

        def some_blocks(line: Value, first: Value, count: Value) -> None:
            def block_at(n: Index) -> _Block:
                number, inputs = is_shared.select(line * at_once, line) + n, home.advanced(n * (2 * size))
                group, block = (0, number) if self.conv.groups == 1 else (number // blocks, number % blocks)
                start = block * tiles // blocks
                return _Block(group, start, (block + 1) * tiles // blocks - start, inputs, inputs.advanced(apart))

            def transform_inputs(number: Value, begin: Value, count: Value) -> None:
                def transform(n: Index) -> None:
                    # Spare rows repeat the last tile: what the memory held before might be slow denormals.
                    tile, row = block.start + least(n, block.tiles - 1), self.matrix_bytes + n * self.row_bytes
                    is_faint = self._transform_input(function, block.group, tile, block.inputs.advanced(row))
                    block.inputs.advanced(self.faint_offset + n).store(is_faint.to("i8", unsigned=True))

                block = block_at(number)
                function.loop(begin, begin + count, 1, transform)

            def multiply_some(number: Value, begin: Value, count: Value) -> None:
                self._multiply(function, block_at(number), rows, first, panels, begin, begin + count)

            def transform_output(tile: Value, begin: Value, count: Value) -> None:
                def transform() -> None:
                    channels = (first + begin) * PANEL, least((first + begin + count) * PANEL, self.outputs)
                    is_faint = block.inputs.advanced(self.faint_offset + n).load("i8").ne(0)
                    row = block.products.advanced(n * self.row_bytes)
                    self._transform_output(function, block.group, block.start + n, row, *channels, is_faint)

                block, n = block_at(tile // most), tile % most
                function.when(n < block.tiles, transform)

            taken, panels = is_shared.select(count, 1), is_shared.select(self.panels, count)
            rows = covering(most if is_even else is_shared.select(most, block_at(0).tiles), height) * height
            products = self.positions * panels
            function.when(line > 0, meet)
            runs(*share_of(taken * rows, member, members), rows, transform_inputs)
            meet()
            runs(*share_of(taken * products, member, members), products, multiply_some)
            meet()
            runs(*share_of(taken * most * panels, member, members), panels, transform_output)

        own = is_shared.select(0, begin), is_shared.select(all_blocks, end), is_shared.select(at_once, self.panels)
        runs(*own, some_blocks)

    def generate(self) -> vec.KernelOp:
        cost = self.conv.type.numel * (2 * self.inputs)
        split(
            self.frame,
            self.schedule,
            lambda function: covering(self._tiles(function), self.block) * self.all_panels,
            cost,
            self._work,
        )
        return self.frame.finish(self.frame.entry.constant(0, "i32"))


@generates(kernel.WinogradOp)
def generate(definition: kernel.WinogradOp, isa: Isa, schedule: Schedule) -> vec.KernelOp:
    return _Generator(definition, isa, schedule).generate()
