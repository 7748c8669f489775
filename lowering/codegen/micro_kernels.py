"""The table of micro-kernels, and the register tile of a matrix product, which keeps its sums in registers."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import product
from typing import Any, NamedTuple

from xdsl.dialects import llvm

from fxdnn.dialects.kernel.isa import ISAS, Isa
from fxdnn.dialects.support.types import DTYPES
from fxdnn.lowering.codegen.builder import Function, Index, Value, Values
from fxdnn.lowering.codegen.dtypes import STORAGE, unpack
from fxdnn.lowering.codegen.vectors import Lanes

LINE = 64
"""The bytes in a cache line."""

Sums = list[list[Value]]
"""For each row of a tile, its vectors."""


class Tile(NamedTuple):
    rows: int
    vectors: int
    lanes: int

    @property
    def columns(self) -> int:
        return self.vectors * self.lanes

    def zeros(self, function: Function) -> Sums:
        return [[function.constant(0, "f32", self.lanes)] * self.vectors for _ in range(self.rows)]

    def load(self, corner: Value, step: int) -> Sums:
        """From rows that lie `step` bytes apart."""
        offsets = range(0, 4 * self.columns, 4 * self.lanes)
        return [[corner.advanced(row * step + n).load("f32", self.lanes) for n in offsets] for row in range(self.rows)]


def store(sums: Sums, corner: Value, step: int) -> None:
    for row, vectors in enumerate(sums):
        for n, vector in enumerate(vectors):
            corner.advanced(row * step + 4 * vector.lanes * n).store(vector)


def covering(count: Index, size: Index) -> Any:
    """How many pieces of a size it takes to cover a count."""
    return (count + (size - 1)) // size


class Stream(NamedTuple):
    """Memory that is `step` bytes further on at each step of a product."""

    address: Value
    step: Index
    dtype: str = "f32"
    across: Index = 1
    """The elements from one lane of a vector to the next."""


def prefetch(address: Value) -> None:
    """Asks for a line in the second-level cache. Any address will do, even an invalid one."""
    read, second_level, data = (address.function.constant(n, "i32") for n in (0, 2, 1))
    address.function.void_intrinsic("llvm.prefetch.p0", (address, read, second_level, data))


class MicroKernel(NamedTuple):
    """One step of a product: a number of the left operand times a vector of the right one, added to the sums."""

    broadcast: Callable[[Value, int], Value]
    """From the number's address and the lanes of the sums, to the left factor."""
    accumulate: Callable[[Value, Value, Value], Value]
    """From the left factor, the right one and the sums, to the new sums."""


def _broadcast_pair(address: Value, lanes: int) -> Value:
    return address.function.emit(llvm.BitcastOp, (address.load("i32").splat(lanes),), "i16", 2 * lanes)


def _add_pairs(left: Value, right: Value, sums: Value) -> Value:
    """LLVM makes one dot-product instruction of this."""
    products = right.to("i32") * left.to("i32")
    return sums + (products.shuffle(range(0, products.lanes, 2)) + products.shuffle(range(1, products.lanes, 2)))


_IN_F32 = MicroKernel(lambda address, lanes: address.load("f32").splat(lanes), Value.mul_add)
_DOT_PRODUCTS = {"i16": MicroKernel(_broadcast_pair, _add_pairs)}

MICRO_KERNELS: dict[tuple[Isa, str, str], MicroKernel] = {
    **{(isa, "f32", right): _IN_F32 for isa in ISAS.values() for right in ("f32", "bf16", "f16")},
    **{(isa, dtype, dtype): _DOT_PRODUCTS[dtype] for isa in ISAS.values() for dtype in isa.dot_products},
}
"""By the CPU and the dtypes of the left and the right operand. Narrow floats are widened as they are loaded."""


def multiply(
    isa: Isa,
    sums: Sums,
    rows: Sequence[Stream],
    panel: Stream | Sequence[Stream],
    depth: Index,
    *,
    unroll: int,
    columns: Sequence[Lanes] | None = None,
    ahead: Sequence[Stream] = (),
) -> Sums:
    """`sums + rows @ panel`, in `depth` steps.

    Each step broadcasts one number from each of `rows` and loads adjacent vectors from `panel`, masked by `columns`;
    a list gives each vector its own stream. It also prefetches from each of `ahead`.
    For a tile with too few rows, repeat the last and ignore its sums.
    """
    vectors, lanes = len(sums[0]), sums[0][0].lanes
    active = columns or [Lanes(lanes)] * vectors
    if isinstance(panel, Stream):
        distance = panel.across * (DTYPES[panel.dtype].bytes * lanes)
        panel = [panel._replace(address=panel.address.advanced(distance * n)) for n in range(vectors)]
    # A tile that was chosen for a CPU with more registers is computed in parts, which is faster than spilling it.
    height, width = len(rows), vectors
    while not isa.holds(height, width):
        height, width = (height, covering(width, 2)) if width > 2 else (covering(height, 2), width)
    result: Sums = [[] for _ in rows]
    for top, left in product(range(0, len(rows), height), range(0, vectors, width)):
        down, across = slice(top, top + height), slice(left, left + width)
        part = [row[across] for row in sums[down]]
        fetched = () if top or left else ahead
        part = _register_tile(isa, part, rows[down], panel[across], active[across], fetched, depth, unroll)
        for row, new in zip(result[down], part, strict=True):
            row += new
    return result


def _register_tile(
    isa: Isa,
    sums: Sums,
    rows: Sequence[Stream],
    panel: Sequence[Stream],
    active: Sequence[Lanes],
    ahead: Sequence[Stream],
    depth: Index,
    unroll: int,
) -> Sums:
    function, vectors, lanes, dtype = sums[0][0].function, len(sums[0]), sums[0][0].lanes, panel[0].dtype
    kernel = MICRO_KERNELS[isa, rows[0].dtype, dtype]

    def steps(count: int, first: Index, flat: Values) -> Values:
        def at(stream: Stream, offset: int) -> Value:
            return stream.address.advanced(first * stream.step).advanced(offset * stream.step)

        for offset in range(count):
            # A prefetch between the loads of one step makes LLVM spill sums.
            for stream in ahead:
                if offset == 0 or (isinstance(stream.step, int) and offset * stream.step % LINE < stream.step):
                    prefetch(at(stream, offset))
            parts = zip(panel, active, strict=True)
            right = [unpack(part.load(at(s, offset), STORAGE[dtype], s.across), dtype) for s, part in parts]
            left = (kernel.broadcast(at(row, offset), lanes) for row in rows)
            pairs = ((a, b) for a in left for b in right)
            flat = [kernel.accumulate(a, b, total) for (a, b), total in zip(pairs, flat, strict=True)]
        return flat

    whole = depth // unroll * unroll
    flat = function.loop(0, whole, unroll, lambda k, *s: steps(unroll, k, s), [s for row in sums for s in row])
    if unroll > 1:
        flat = function.loop(whole, depth, 1, lambda k, *s: steps(1, k, s), flat)
    return [list(flat[n : n + vectors]) for n in range(0, len(flat), vectors)]
