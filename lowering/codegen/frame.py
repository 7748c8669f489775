"""The frame around any kernel's loops: its buffers, its sizes, and the division of its work among threads."""

from __future__ import annotations

from collections.abc import Callable

from xdsl.ir import Block, Region

from fxdnn.dialects import vec
from fxdnn.dialects.kernel import DefinitionOp
from fxdnn.dialects.native.builder import Index, Value
from fxdnn.dialects.support.sizes import Expr, Size
from fxdnn.dialects.vec.writing import StageFunction, write

PARALLEL_COST = 100_000
"""The vector instructions, times their lanes, from which waking the other threads pays."""
_PAGE = 4096


class KernelFunction(StageFunction):
    def size(self, size: Size | Value) -> Index:
        return self.symbolic(size, "i64") if isinstance(size, Expr) else size

    def real(self, number: Expr) -> Value:
        return self.symbolic(number, "f64")


class Frame:
    """Builds the loops of a definition: write the code with `entry` and `parallel`, then `finish`."""

    def __init__(self, definition: DefinitionOp, scratch: int = 0) -> None:
        """`scratch` is the bytes of working memory that each thread needs."""
        self._definition = definition
        self.scratch_bytes = 0
        """From the scratch memory of one thread to that of the next."""
        self.reserve(scratch)
        self.entry = KernelFunction(len(definition.inputs) + len(definition.outputs))

    def reserve(self, scratch: int) -> None:
        """Gives each thread at least so many bytes."""
        self.scratch_bytes = max(self.scratch_bytes, -(-scratch // _PAGE) * _PAGE)

    def parallel(
        self,
        count: Callable[[KernelFunction], Index],
        cost: Size,
        work: Callable[[KernelFunction, Value, Value], None],
        parallel_from: int = PARALLEL_COST,
    ) -> None:
        """Makes the entry run `work(function, begin, end)` on ranges that cover `count(function)` items.

        If the cost of them all is high enough, each thread of the OpenMP pool takes one range.
        """
        self.entry.parallel(count, self.entry.size(cost) >= parallel_from, work)

    def finish(self, status: Value) -> vec.KernelOp:
        definition = self._definition
        block = Block(arg_types=(*definition.inputs, *definition.outputs))
        hints = [argument.name_hint for argument in definition.body.block.args]
        for position, argument in enumerate(block.args):
            result = position - len(definition.inputs)
            argument.name_hint = f"out{result or ''}" if result >= 0 else hints[position] or f"in{position}"
        self.entry.step("return", (status,))
        write(self.entry, block)
        loops = vec.KernelOp(definition.sym_name.data, definition.function_type, Region(block), self.scratch_bytes)
        loops.location = definition.location
        return loops
