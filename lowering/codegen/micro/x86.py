"""The micro-kernels of x86, whose dot products of bytes take one factor unsigned."""

from __future__ import annotations

import operator
from collections.abc import Callable
from functools import reduce
from itertools import product

from fxdnn.dialects.kernel.isa import Isa
from fxdnn.dialects.native.builder import Value, Values
from fxdnn.dialects.native.dot_products import PMADDUBSW, PMADDWD, VPDPBUSD
from fxdnn.lowering.codegen.micro.portable import (
    Block,
    MicroKernel,
    Rows,
    Sums,
    broadcast_eight,
    broadcast_four,
    halves,
)

_INT4_STEPS = 4


def _broadcast_pair(address: Value, lanes: int) -> Value:
    return address.load("i32").splat(lanes).bitcast("i16")


def _add_pairs(left: Value, right: Value, sums: Value) -> Value:
    """LLVM makes one dot-product instruction of this."""
    products = right.to("i32") * left.to("i32")
    return sums + (products.shuffle(range(0, products.lanes, 2)) + products.shuffle(range(1, products.lanes, 2)))


def _widened_sums(pairs: Value) -> Value:
    return PMADDWD(pairs, pairs.like(1))


def _add_int4(left: Values, right: Value, sums: Value) -> Value:
    low, high = map(PMADDUBSW, halves(right), left)
    return sums + _widened_sums(low + high)


def _int4_block(rows: Values, load: Callable[[int, int], Value], sums: Sums) -> Sums:
    """Widens only once for all its steps, since 16 bits hold 16 products of at most 15 * 128."""
    result = [list(row) for row in sums]
    for n in range(len(sums[0])):
        narrow: list[Value] = []
        for step in range(_INT4_STEPS):
            for offset, half in zip((8 * step, 8 * step + 4), halves(load(step, n)), strict=True):
                terms = [PMADDUBSW(half, broadcast_four(row.advanced(offset), half.lanes)) for row in rows]
                narrow = list(map(operator.add, narrow, terms)) if narrow else terms
        for row, total in zip(result, narrow, strict=True):
            row[n] += _widened_sums(total)
    return result


def _add_int4_at_once(left: Values, right: Value, sums: Value) -> Value:
    low, high = halves(right)
    return VPDPBUSD(VPDPBUSD(sums, low, left[0]), high, left[1])


def _even_and_odd(four_bytes: Value, dtype: str) -> Values:
    words = four_bytes.bitcast("i16")
    return [words & 255, words >> 8 & 255] if dtype == "ui8" else [words << 8 >> 8, words >> 8]


def _in_16_bits(left_dtype: str, right_dtype: str) -> MicroKernel:
    """Exact for any bytes."""

    def broadcast(address: Value, lanes: int) -> Values:
        if left_dtype == "i16":
            return broadcast_eight(address, lanes)
        return _even_and_odd(broadcast_four(address, lanes), "i8")

    def accumulate(left: Values, right: Value, sums: Value) -> Value:
        return reduce(operator.add, map(PMADDWD, left, _even_and_odd(right, right_dtype)), sums)

    return MicroKernel(broadcast, accumulate, 5)


_VNNI = MicroKernel(broadcast_four, lambda left, right, sums: VPDPBUSD(sums, right, left))
_DOT_PRODUCTS: dict[str, Rows] = {
    "i16": {
        ("i16", "i16"): MicroKernel(_broadcast_pair, _add_pairs),
        **{dtypes: _in_16_bits(*dtypes) for dtypes in product(("i16", "i8", "i8_pairs"), ("i8", "ui8"))},
        # Two products are added in 16 bits, which hold 255 * 128.
        ("i8_pairs", "ui8"): MicroKernel(broadcast_four, lambda x, w, sums: sums + _widened_sums(PMADDUBSW(w, x)), 2),
        ("i8", "ui4"): MicroKernel(broadcast_eight, _add_int4, 7, (Block(_INT4_STEPS, 8, _int4_block),)),
    },
    "i8": {
        **dict.fromkeys((("i8", "ui8"), ("i8_pairs", "ui8")), _VNNI),
        ("i8", "ui4"): MicroKernel(broadcast_eight, _add_int4_at_once, 6),
    },
}
"""What each of an `Isa`'s dot products makes possible. A later one takes the place of an earlier."""


def rows(isa: Isa) -> Rows:
    return {dtypes: kernel for dtype in isa.dot_products for dtypes, kernel in _DOT_PRODUCTS[dtype].items()}
