"""Generates `kernel.matmul`.

Each matrix of the result is cut into blocks of rows, and those into column blocks one tile wide. An item is one tile.
A K block of the right operand is packed into scratch memory once for all tiles of a column block. The left operand is
read where it lies.
"""

from __future__ import annotations

import math

from fxdnn.dialects import kernel, vec
from fxdnn.dialects.kernel.isa import Isa
from fxdnn.dialects.kernel.schedules import Schedule
from fxdnn.dialects.native.builder import Index, Value, greatest, least, named
from fxdnn.dialects.support.types import tensor
from fxdnn.lowering.codegen.frame import Frame, KernelFunction
from fxdnn.lowering.codegen.micro_kernels import Stream, Tile, covering, multiply, store
from fxdnn.lowering.codegen.registry import generates
from fxdnn.lowering.codegen.tails import argument, tail_at
from fxdnn.lowering.codegen.threads import runs, split
from fxdnn.lowering.codegen.vectors import Lanes, first_lanes, transposed, vector_loop
from fxdnn.lowering.codegen.views import View


class _Generator:
    def __init__(self, definition: kernel.MatmulOp, isa: Isa, schedule: Schedule) -> None:
        self.definition, self.isa, self.schedule, self.op = definition, isa, schedule, definition.product
        *self.batch, self.rows, self.columns = self.op.type.shape
        self.depth, self.axes = tensor(self.op.a).shape[-1], range(-self.op.type.rank, 0)
        rows, vectors = schedule["tile"]
        self.tile, self.k_block = Tile(rows, vectors, isa.lanes), schedule["k_block"]
        self.line = 4 * self.tile.columns
        self.multiple = math.gcd(self.columns, self.tile.columns) if isinstance(self.columns, int) else 1
        """A divisor of the width of every column block."""
        # Scratch memory holds the packed K block, and then a column block's sums.
        self.sums_start = covering(self.k_block, isa.lanes) * isa.lanes * self.line
        self.frame = Frame(definition, self.sums_start + schedule["block_tiles"] * rows * self.line)

    def _grid(self, function: KernelFunction) -> tuple[Index, Index, Index]:
        """One matrix's blocks of rows, the column blocks of each, and the tiles of each of those."""
        rows = function.size(self.rows)
        blocks = covering(rows, self.tile.rows * self.schedule["block_tiles"])
        across = covering(function.size(self.columns), self.tile.columns)
        return blocks, across, covering(rows, self.tile.rows * greatest(blocks, 1))

    def _pack(self, function: KernelFunction, b: View, depth: Index, width: Index) -> None:
        """Copies the first rows and columns of `b`."""
        lanes, offsets = self.tile.lanes, range(0, self.tile.columns, self.tile.lanes)

        def one_row(k: Index) -> None:
            for n in offsets:
                value = b.load(first_lanes(width - n, lanes), k, n)
                function.scratch.advanced(k * self.line).advanced(4 * n).store(value)

        def some_columns(left: Index) -> None:
            by_column = b._replace(strides=b.strides[::-1])
            columns = [by_column.at(left + n if is_whole else least(left + n, width - 1)) for n in range(lanes)]

            def square(k: Index, active: Lanes) -> None:
                for n, line in enumerate(transposed([column.load(active, k) for column in columns])):
                    function.scratch.advanced(k * self.line + left * 4).advanced(n * self.line).store(line)

            known = math.gcd(self.depth, self.k_block) if isinstance(self.depth, int) else 1
            vector_loop(function, depth, lanes, square, multiple=known)

        is_whole = self.multiple == self.tile.columns
        if b.strides[0] == 1 != b.strides[1]:
            function.loop(0, self.tile.columns, lanes, some_columns)
        else:
            function.loop(0, depth, 1, one_row)

    def _column_block(
        self, function: KernelFunction, place: list[Index], column: Index, top: Index, end: Index
    ) -> None:
        """Computes the rows from `top` up to `end`, of the matrix at a place in the batch."""
        tile, total, definition = self.tile, function.size(self.depth), self.definition
        a, b = (argument(function, value, self.axes).at(*place) for value in self.op.operands)
        result = View.of(function, len(definition.inputs), definition.outputs[0]).at(*place)
        whole = self.multiple == tile.columns
        width = tile.columns if whole else named("width", least(function.size(self.columns) - column, tile.columns))

        def k_block(first: Index) -> None:
            is_even = isinstance(total, int) and total and total % self.k_block == 0
            depth = self.k_block if is_even else least(total - first, self.k_block)
            self._pack(function, b._replace(base=b.address(first, column)), depth, width)

            def one_tile(row: Index) -> None:
                sums = named("sums", function.scratch.advanced(self.sums_start + (row - top) * self.line))
                left = [a.stream(least(row + n, end - 1) if n else row, first) for n in range(tile.rows)]
                right, unroll = Stream(function.scratch, self.line), self.schedule["unroll"]

                def finish(n: Index) -> None:
                    tail = tail_at(function, definition.tail, [*place, row + n], self.axes)

                    def step(offset: Index, active: Lanes) -> None:
                        value = sums.advanced(n * self.line + offset * 4).load("f32", active.width)
                        result.store(active, tail(value, column + offset, active), row + n, column + offset)

                    unroll = math.gcd(tile.vectors, 4) if whole else 1
                    vector_loop(function, width, tile.lanes, step, unroll=unroll, multiple=self.multiple)

                # Summing each K block apart bounds the rounding error of a long row.
                parts = multiply(self.isa, tile.zeros(function), left, right, depth, unroll=unroll)
                store(parts, sums, self.line, add=first > 0)
                is_last = first + self.k_block >= total
                function.when(is_last, lambda: function.loop(0, least(end - row, tile.rows), 1, finish))

            function.loop(top, end, tile.rows, one_tile)

        # An empty sum takes a turn too, which writes its zeros.
        function.loop(0, greatest(total, 1), self.k_block, k_block)

    def _work(self, function: KernelFunction, begin: Value, end: Value) -> None:
        (blocks, across, height), rows = self._grid(function), self.tile.rows

        def some_tiles(line: Value, first: Value, tiles: Value) -> None:
            top = named("top", (line // across % blocks * height + first) * rows)
            matrix = line // (across * blocks)
            place: list[Index] = []
            for size in map(function.size, reversed(self.batch)):
                matrix, place = matrix // size, [matrix % size, *place]
            column = named("column", line % across * self.tile.columns)
            self._column_block(function, place, column, top, least(top + tiles * rows, function.size(self.rows)))

        runs(begin, end, height, some_tiles)

    def generate(self) -> vec.KernelOp:
        def items(function: KernelFunction) -> Index:
            return math.prod((*map(function.size, self.batch), *self._grid(function)))

        split(self.frame, self.schedule, items, self.op.type.numel * (self.depth + 4), self._work)
        return self.frame.finish(self.frame.entry.constant(0, "i32"))


@generates(kernel.MatmulOp)
def generate(definition: kernel.MatmulOp, isa: Isa, schedule: Schedule) -> vec.KernelOp:
    return _Generator(definition, isa, schedule).generate()
