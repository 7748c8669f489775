"""The table of micro-kernels, and the register tile of a matrix product, which keeps its sums in registers."""

from __future__ import annotations

import operator
from collections.abc import Iterator, Sequence
from functools import partial, reduce
from itertools import chain, groupby, product
from typing import Any, NamedTuple

from fxdnn.dialects.kernel.isa import ISAS, Isa
from fxdnn.dialects.native.builder import LINE, Function, Index, Type, Value, Values, expansion, spaced
from fxdnn.dialects.native.dtypes import STORAGE, unpack
from fxdnn.dialects.support.types import DTYPES
from fxdnn.lowering.codegen.micro import arm, portable, x86
from fxdnn.lowering.codegen.micro.portable import MicroKernel, Sums
from fxdnn.lowering.codegen.vectors import Lanes, exchanged


class Tile(NamedTuple):
    rows: int
    vectors: int
    lanes: int

    @property
    def columns(self) -> int:
        return self.vectors * self.lanes

    def zeros(self, function: Function) -> Sums:
        return [[function.constant(0, "f32", self.lanes)] * self.vectors for _ in range(self.rows)]


def store(sums: Sums, corner: Value, step: int, *, add: Value | bool = False) -> None:
    """To rows that lie `step` bytes apart. If `add` holds, it adds to what they hold."""
    corner.function.step("store_tile", (corner, sums, step, add))


@expansion("store_tile")
def _store_tile(function: Function, _: None, corner: Value, sums: Sums, step: Index, add: Value | bool) -> None:
    vectors, lanes = list(chain(*sums)), sums[0][0].lanes
    places = [(row * step, 4 * lanes * n) for row, n in product(range(len(sums)), range(len(sums[0])))]

    def added() -> Values:
        earlier = (corner.advanced(down).advanced(across).load("f32", lanes) for down, across in places)
        return [vector + other for vector, other in zip(vectors, earlier, strict=True)]

    for (down, across), vector in zip(places, function.when(add, added, vectors), strict=True):
        corner.advanced(down).advanced(across).store(vector)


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


_ROWS = {"x86_64": x86.rows, "aarch64": arm.rows}
MICRO_KERNELS: dict[tuple[Isa, str, str], MicroKernel] = {
    (isa, *dtypes): kernel
    for isa in ISAS.values()
    for dtypes, kernel in (portable.ROWS | _ROWS[isa.architecture](isa)).items()
}
"""By the CPU and the dtypes of the left and the right operand. Beside f32, narrow floats are widened as they load."""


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
    while not MICRO_KERNELS[isa, rows[0].dtype, panel[0].dtype].fits(isa, height, width):
        height, width = (height, covering(width, 2)) if width > 2 else (covering(height, 2), width)
    result: Sums = [[] for _ in rows]
    for top, left in product(range(0, len(rows), height), range(0, vectors, width)):
        down, across = slice(top, top + height), slice(left, left + width)
        part = [row[across] for row in sums[down]]
        fetched = () if top or left else ahead
        part = register_tile(part, rows[down], panel[across], active[across], fetched, depth, unroll)
        for row, new in zip(result[down], part, strict=True):
            row += new
    return result


def _together(streams: Sequence[Stream]) -> tuple[Any, Index]:
    assert all(stream[1:] == streams[0][1:] for stream in streams)
    return spaced([stream.address for stream in streams]), streams[0].step


def register_tile(
    sums: Sums,
    rows: Sequence[Stream],
    panel: Sequence[Stream],
    active: Sequence[Lanes],
    ahead: Sequence[Stream],
    depth: Index,
    unroll: int,
    chains: int = 1,
) -> Sums:
    """One `vec.matmul`, whether or not the registers hold it."""
    start = None if all(total.literal == (0,) for total in chain(*sums)) else sums
    counts = None if all(part.count is None for part in active) else tuple(part.count for part in active)
    fetched = tuple(_together(list(group)) for _, group in groupby(ahead, lambda stream: stream[1:]))
    arguments = (
        _together(rows),
        _together(panel),
        depth,
        start,
        counts,
        panel[0].dtype,
        panel[0].across,
        unroll,
        chains,
        fetched,
        rows[0].dtype,
    )
    return sums[0][0].function.step("matmul", arguments, sums[0][0].type._replace(tile=(len(rows), len(panel))))


@expansion("matmul")
def _matmul(
    function: Any,
    type: Type,
    left: tuple[Values, Index],
    right: tuple[Values, Index],
    depth: Index,
    sums: Sums | None,
    counts: Sequence[Index | None] | None,
    dtype: str,
    stride: Index,
    unroll: int,
    chains: int,
    ahead: Sequence[tuple[Values, Index]],
    left_dtype: str,
) -> Sums:
    (rows, vectors), lanes = type.tile, type.lanes
    size, zero = rows * vectors, function.constant(0, type.kind, lanes)
    kernel = MICRO_KERNELS[function.isa, left_dtype, dtype]
    in_lane = {"f32": dtype, "bf16": "i64"}.get(left_dtype, "i32")
    active = [Lanes(lanes, count) for count in counts or [None] * vectors]

    def at(addresses: Values, step: Index, first: Index, offset: int) -> Iterator[Value]:
        return (address.advanced(first * step).advanced(offset * step) for address in addresses)

    def prefetch(first: Index, offset: int) -> None:
        """One between the loads of a step makes LLVM spill sums."""
        for addresses, step in ahead:
            if offset == 0 or (isinstance(step, int) and step > 0 and offset * step % LINE < step):
                for address in at(addresses, step, first, offset):
                    address.prefetch()

    def load(first: Index, offset: int, step: int, n: int) -> Value:
        (address,) = at(right[0][n : n + 1], right[1], first, offset + step)
        return unpack(active[n].load(address, STORAGE[in_lane], stride), in_lane)

    def steps(count: int, first: Index, flat: Values) -> Values:
        for offset in range(count):
            prefetch(first, offset)
            loaded = [load(first, offset, 0, n) for n in range(vectors)]
            factors = (kernel.broadcast(address, lanes) for address in at(*left, first, offset))
            pairs = ((a, b) for a in factors for b in loaded)
            chain_start = offset % chains * size
            updated = [kernel.accumulate(a, b, total) for (a, b), total in zip(pairs, flat[chain_start:], strict=False)]
            flat = [*flat[:chain_start], *updated, *flat[chain_start + size :]]
        return flat

    def loop(start: Index, stop: Index, count: int, flat: Values) -> Values:
        is_regular = (lanes, chains) == (function.isa.lanes, 1) and isinstance(left[1], int)
        fitting = (
            b for b in kernel.blocks if count % b.steps == 0 and left[1] == b.step_bytes and rows >= b.least_rows
        )
        block = next(fitting, None) if is_regular else None
        if block is None:
            return function.loop(start, stop, count, lambda k, *s: steps(count, k, s), flat)
        # An odd row is paired with itself.
        repeats = block.in_squares and rows % 2
        addresses = [*left[0], *[left[0][-1]] * repeats]

        def blocks(k: Index, *carried: Value) -> Values:
            tile = _in_rows(carried, vectors)
            for offset in range(0, count, block.steps):
                for step in range(block.steps):
                    prefetch(k, offset + step)
                tile = block.accumulate(list(at(addresses, left[1], k, offset)), partial(load, k, offset), tile)
            return list(chain(*tile))

        def arranged(values: Values) -> Values:
            return _swapped_corners(values, vectors) if block.in_squares else values

        carried = arranged([*flat, *list(flat[-vectors:]) * repeats])
        return arranged(function.loop(start, stop, count, blocks, carried))[:size]

    whole, flat = depth // unroll * unroll, list(chain(*sums or ()))
    totals = loop(0, whole, unroll, flat + [zero] * (chains * size - len(flat)))
    if unroll > 1:
        totals = loop(whole, depth, 1, totals)
    return joined(totals, rows, vectors)


def _in_rows(flat: Values, vectors: int) -> Sums:
    return [list(flat[first : first + vectors]) for first in range(0, len(flat), vectors)]


def _swapped_corners(flat: Values, vectors: int) -> Values:
    """From each two rows of a tile to squares of two rows and two columns, or back."""
    tile, result = _in_rows(flat, vectors), list[Value]()
    for top, bottom in zip(tile[::2], tile[1::2], strict=True):
        result += chain(*zip(*(exchanged(a, b, 2) for a, b in zip(top, bottom, strict=True)), strict=True))
    return result


def joined(chains: Values, rows: int, vectors: int) -> Sums:
    """The sum of some tiles, whose vectors are listed one after another."""
    size = rows * vectors
    return [[reduce(operator.add, chains[row * vectors + n :: size]) for n in range(vectors)] for row in range(rows)]
