"""What both ways to compute a `kernel.linear` share: reading its source as f32, and finishing sums with its tail."""

from __future__ import annotations

from typing import NamedTuple

from xdsl.ir import BlockArgument, SSAValue

from fxdnn.dialects import kernel
from fxdnn.dialects.pointwise import FUNCTIONS
from fxdnn.dialects.support.sizes import evaluate
from fxdnn.dialects.support.types import DTYPES
from fxdnn.lowering.codegen.builder import Index, Value
from fxdnn.lowering.codegen.dtypes import STORAGE, convert, pack, to_f32, unpack
from fxdnn.lowering.codegen.frame import KernelFunction
from fxdnn.lowering.codegen.linear.panels import Panels
from fxdnn.lowering.codegen.micro_kernels import LINE, Stream, covering, prefetch
from fxdnn.lowering.codegen.vectors import Lanes, vector_loop

_SOURCE = 0


class Rows(NamedTuple):
    """Rows of the source in f32, from the row `top` on. The steps count bytes."""

    corner: Value
    top: Index
    down: Index
    across: Index

    def stream(self, row: Index, first: Index = 0) -> Stream:
        address = self.corner.advanced((row - self.top) * self.down).advanced(first * self.across)
        return Stream(address, self.across)


class Product:
    def __init__(self, definition: kernel.LinearOp, lanes: int) -> None:
        self.lanes, self.panels = lanes, Panels(definition)
        self._tail, self._types = definition.tail, (*definition.inputs, *definition.outputs)
        self._first_matrix = 1 + len(definition.weights.operands)
        self.rows, self.inputs = self._types[_SOURCE].shape[0], self.panels.inputs
        self.outputs = evaluate(self._types[-1].shape[1], {})
        # Loading a weight from memory takes as long as several multiplications.
        self.cost = (self.rows + 4) * self.inputs * self.outputs
        # An odd number of lines keeps the rows out of each other's cache sets.
        self.widened_row = 0 if self._types[_SOURCE].dtype == "f32" else (covering(4 * self.inputs, LINE) | 1) * LINE
        """The bytes of scratch memory that `source` needs for each row."""

    def _stride(self, function: KernelFunction, position: int, axis: int) -> Index:
        type = self._types[position]
        return 0 if type.shape[axis] == 1 else function.size(type.strides[axis])

    def _element(self, function: KernelFunction, position: int, row: Index, column: Index) -> Value:
        size = DTYPES[self._types[position].dtype].bytes
        down, across = (size * self._stride(function, position, axis) for axis in (0, 1))
        return function.buffer(position).advanced(row * down).advanced(column * across)

    def _load(self, function: KernelFunction, position: int, row: Index, column: Index, active: Lanes) -> Value:
        address, stride = self._element(function, position, row, column), self._stride(function, position, 1)
        dtype = self._types[position].dtype
        if isinstance(stride, int) and stride == 0:
            return unpack(address.load(STORAGE[dtype]), dtype).splat(active.width)
        return unpack(active.load(address, STORAGE[dtype], stride), dtype)

    def source(self, function: KernelFunction, top: Index, count: Index, scratch: Value) -> Rows:
        """Some rows of the source. Narrow ones are widened into `scratch`."""
        if not self.widened_row:
            down, across = (4 * self._stride(function, _SOURCE, axis) for axis in (0, 1))
            return Rows(function.buffer(_SOURCE), 0, down, across)

        def widen(row: Index) -> None:
            def step(column: Index, active: Lanes) -> None:
                value = self._load(function, _SOURCE, top + row, column, active)
                scratch.advanced(row * self.widened_row + 4 * column).store(value)

            vector_loop(function, self.inputs, self.lanes, step)

        function.loop(0, count, 1, widen)
        return Rows(scratch, top, self.widened_row, 4)

    def prefetch(self, function: KernelFunction, row: Index, column: Index, count: int) -> None:
        """Asks for what `finish` will read and write."""
        for position, type in enumerate(self._types):
            if position >= self._first_matrix and 1 not in type.shape:
                for offset in range(0, count, LINE // DTYPES[type.dtype].bytes):
                    prefetch(self._element(function, position, row, column + offset))

    def finish(
        self, function: KernelFunction, sums: Value, row: Index, column: Index, count: Index, multiple: int, unroll: int
    ) -> None:
        """Applies the tail to `count` sums of one row, and stores them. The count is a multiple of `multiple`."""
        result = len(self._types) - 1
        dtype = self._types[result].dtype

        def step(offset: Index, active: Lanes) -> None:
            def operand(item: SSAValue | float) -> Value:
                if not isinstance(item, SSAValue):
                    return function.constant(to_f32(item), "f32", active.width)
                if not isinstance(item, BlockArgument):
                    return value
                return self._load(function, item.index, row, column + offset, active)

            value = sums.advanced(4 * offset).load("f32", active.width)
            if self.panels.scales_sums:
                value *= self.panels.scale_of_sums(function, column + offset, active.width)
            for op in self._tail:
                value = FUNCTIONS[op.FUNCTION].emit(*map(operand, op.values))
            address = self._element(function, result, row, column + offset)
            active.store(address, pack(convert(value, dtype), dtype), self._stride(function, result, 1))

        vector_loop(function, count, self.lanes, step, unroll=unroll, multiple=multiple)
