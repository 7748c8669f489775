"""The table of micro-kernels, and the register tile of a matrix product, which keeps its sums in registers."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator, Sequence
from functools import reduce
from itertools import chain, groupby, product
from typing import Any, NamedTuple

from fxdnn.dialects.kernel.isa import ISAS, Isa
from fxdnn.dialects.native.builder import LINE, Function, Index, Type, Value, Values, expansion, spaced
from fxdnn.dialects.native.dot_products import PMADDUBSW, PMADDWD, VPDPBUSD
from fxdnn.dialects.native.dtypes import STORAGE, unpack
from fxdnn.dialects.support.types import DTYPES
from fxdnn.lowering.codegen.vectors import Lanes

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


class MicroKernel(NamedTuple):
    """One step of a product: a number of the left operand times a vector of the right one, added to the sums."""

    broadcast: Callable[[Value, int], Any]
    """From the number's address and the lanes of the sums, to the left factor."""
    accumulate: Callable[[Any, Value, Value], Value]
    """From the left factor, the right one and the sums, to the new sums."""
    spare: int = 0
    """The registers that it needs for constants and for what it computes on the way."""


def _broadcast_pair(address: Value, lanes: int) -> Value:
    return address.load("i32").splat(lanes).bitcast("i16")


def _add_pairs(left: Value, right: Value, sums: Value) -> Value:
    """LLVM makes one dot-product instruction of this."""
    products = right.to("i32") * left.to("i32")
    return sums + (products.shuffle(range(0, products.lanes, 2)) + products.shuffle(range(1, products.lanes, 2)))


def _broadcast_four(address: Value, lanes: int) -> Value:
    return address.load("i32").splat(lanes)


def _broadcast_eight(address: Value, lanes: int) -> Values:
    return [_broadcast_four(address.advanced(offset), lanes) for offset in (0, 4)]


def _widened_sums(pairs: Value) -> Value:
    return PMADDWD(pairs, pairs.like(1))


def _halves(four_bytes: Value) -> Values:
    return [four_bytes & 0x0F0F0F0F, four_bytes >> 4 & 0x0F0F0F0F]


def _add_int4(left: Values, right: Value, sums: Value) -> Value:
    low, high = map(PMADDUBSW, _halves(right), left)
    return sums + _widened_sums(low + high)


def _add_int4_at_once(left: Values, right: Value, sums: Value) -> Value:
    low, high = _halves(right)
    return VPDPBUSD(VPDPBUSD(sums, low, left[0]), high, left[1])


def _even_and_odd(four_bytes: Value, dtype: str) -> Values:
    words = four_bytes.bitcast("i16")
    return [words & 255, words >> 8 & 255] if dtype == "ui8" else [words << 8 >> 8, words >> 8]


def _in_16_bits(left_dtype: str, right_dtype: str) -> MicroKernel:
    """Exact for any bytes."""

    def broadcast(address: Value, lanes: int) -> Values:
        if left_dtype == "i16":
            return _broadcast_eight(address, lanes)
        return _even_and_odd(_broadcast_four(address, lanes), "i8")

    def accumulate(left: Values, right: Value, sums: Value) -> Value:
        return reduce(operator.add, map(PMADDWD, left, _even_and_odd(right, right_dtype)), sums)

    return MicroKernel(broadcast, accumulate, 5)


_IN_F32 = MicroKernel(lambda address, lanes: address.load("f32").splat(lanes), Value.mul_add)
_VNNI = MicroKernel(_broadcast_four, lambda left, right, sums: VPDPBUSD(sums, right, left))
_DOT_PRODUCTS: dict[str, dict[tuple[str, str], MicroKernel]] = {
    "i16": {
        ("i16", "i16"): MicroKernel(_broadcast_pair, _add_pairs),
        **{dtypes: _in_16_bits(*dtypes) for dtypes in product(("i16", "i8", "i8_pairs"), ("i8", "ui8"))},
        # Two products are added in 16 bits, which hold 255 * 128.
        ("i8_pairs", "ui8"): MicroKernel(_broadcast_four, lambda x, w, sums: sums + _widened_sums(PMADDUBSW(w, x)), 2),
        ("i8", "ui4"): MicroKernel(_broadcast_eight, _add_int4, 7),
    },
    "i8": {
        **dict.fromkeys((("i8", "ui8"), ("i8_pairs", "ui8")), _VNNI),
        ("i8", "ui4"): MicroKernel(_broadcast_eight, _add_int4_at_once, 6),
    },
}
"""What each of an `Isa`'s dot products makes possible. A later one takes the place of an earlier."""

MICRO_KERNELS: dict[tuple[Isa, str, str], MicroKernel] = {
    **{(isa, "f32", right): _IN_F32 for isa in ISAS.values() for right in ("f32", "bf16", "f16")},
    **{
        (isa, *dtypes): kernel
        for isa, (instruction, kernels) in product(ISAS.values(), _DOT_PRODUCTS.items())
        if instruction in isa.dot_products
        for dtypes, kernel in kernels.items()
    },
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
    while not isa.holds(height, width, MICRO_KERNELS[isa, rows[0].dtype, panel[0].dtype].spare):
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
    in_lane = dtype if type.kind == "f32" else "i32"
    active = [Lanes(lanes, count) for count in counts or [None] * vectors]

    def steps(count: int, first: Index, flat: Values) -> Values:
        def at(addresses: Values, step: Index, offset: int) -> Iterator[Value]:
            return (address.advanced(first * step).advanced(offset * step) for address in addresses)

        for offset in range(count):
            # A prefetch between the loads of one step makes LLVM spill sums.
            for addresses, step in ahead:
                if offset == 0 or (isinstance(step, int) and step > 0 and offset * step % LINE < step):
                    for address in at(addresses, step, offset):
                        address.prefetch()
            parts = zip(at(*right, offset), active, strict=True)
            loaded = [unpack(part.load(address, STORAGE[in_lane], stride), in_lane) for address, part in parts]
            pairs = (
                (a, b) for a in (kernel.broadcast(address, lanes) for address in at(*left, offset)) for b in loaded
            )
            chain_start = offset % chains * size
            updated = [kernel.accumulate(a, b, total) for (a, b), total in zip(pairs, flat[chain_start:], strict=False)]
            flat = [*flat[:chain_start], *updated, *flat[chain_start + size :]]
        return flat

    whole, flat = depth // unroll * unroll, list(chain(*sums or ()))
    flat += [zero] * (chains * size - len(flat))
    flat = function.loop(0, whole, unroll, lambda k, *s: steps(unroll, k, s), flat)
    if unroll > 1:
        flat = function.loop(whole, depth, 1, lambda k, *s: steps(1, k, s), flat)
    return joined(flat, rows, vectors)


def joined(chains: Values, rows: int, vectors: int) -> Sums:
    """The sum of some tiles, whose vectors are listed one after another."""
    size = rows * vectors
    return [[reduce(operator.add, chains[row * vectors + n :: size]) for n in range(vectors)] for row in range(rows)]
