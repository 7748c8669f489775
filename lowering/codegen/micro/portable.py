"""What a micro-kernel is, and one for each pair of dtypes that needs no special instruction."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from itertools import product
from typing import Any, NamedTuple

from fxdnn.dialects.kernel.isa import Isa
from fxdnn.dialects.native.builder import Value, Values
from fxdnn.dialects.native.dot_products import sums_of_neighbours
from fxdnn.dialects.native.dtypes import unpack

Sums = list[list[Value]]
"""For each row of a tile, its vectors."""


class Block(NamedTuple):
    """Several steps on a whole tile at once. Its vectors are one register each, and a row's numbers are adjacent."""

    steps: int
    step_bytes: int
    """Those of a row."""
    accumulate: Callable[[Values, Callable[[int, int], Value], Sums], Sums]
    """From the rows' addresses, what loads a step's nth vector, and the sums, to the new sums."""
    least_rows: int = 1
    in_squares: bool = False
    """Whether each register holds the sums of two rows and two columns: the first two of a vector, or the last two."""


class MicroKernel(NamedTuple):
    """One step of a product: a number of the left operand times a vector of the right one, added to the sums."""

    broadcast: Callable[[Value, int], Any]
    """From the number's address and the lanes of the sums, to the left factor."""
    accumulate: Callable[[Any, Value, Value], Value]
    """From the left factor, the right one and the sums, to the new sums."""
    spare: int = 0
    """The registers that it needs for constants and for what it computes on the way."""
    blocks: tuple[Block, ...] = ()
    """Faster ways to take its steps. The first that fits is used."""

    def fits(self, isa: Isa, rows: int, vectors: int) -> bool:
        """Whether the registers hold such a tile."""
        if self.blocks and self.blocks[0].in_squares and rows >= self.blocks[0].least_rows:
            # Two rows share a register of factors, and one more vector is on its way.
            return isa.holds((rows + 1) // 2, 2 * vectors, self.spare + 1)
        return isa.holds(rows, vectors, self.spare)


Rows = dict[tuple[str, str], MicroKernel]
"""By the dtypes of the left and the right operand."""


def broadcast_four(address: Value, lanes: int) -> Value:
    return address.load("i32").splat(lanes)


def broadcast_eight(address: Value, lanes: int) -> Values:
    return [broadcast_four(address.advanced(offset), lanes) for offset in (0, 4)]


def halves(four_bytes: Value) -> Values:
    return [four_bytes & 0x0F0F0F0F, four_bytes >> 4 & 0x0F0F0F0F]


def _add_bytes(left: Value, right: Value, sums: Value, unsigned: bool = False) -> Value:
    products = left.bitcast("i8").to("i16") * right.bitcast("i8").to("i16", unsigned=unsigned)
    return sums + sums_of_neighbours(sums_of_neighbours(products.to("i32"), 2), 2)


def _of_bytes(left_dtype: str, right_dtype: str) -> MicroKernel:
    unsigned = right_dtype == "ui8"

    def add_words(left: Value, right: Value, sums: Value) -> Value:
        return sums + sums_of_neighbours(left * right.bitcast("i8").to("i32", unsigned=unsigned), 4)

    if left_dtype == "i16":
        return MicroKernel(lambda at, lanes: at.load("i16", 4).to("i32").shuffle((0, 2, 1, 3) * lanes), add_words, 8)
    return MicroKernel(broadcast_four, partial(_add_bytes, unsigned=unsigned), 4)


def _add_int4(left: Values, right: Value, sums: Value) -> Value:
    low, high = halves(right)
    return _add_bytes(left[1], high, _add_bytes(left[0], low, sums))


def _add_bf16(left: Value, right: Value, sums: Value) -> Value:
    return sums + sums_of_neighbours(left * unpack(right.bitcast("i16"), "bf16"), 4)


IN_F32 = MicroKernel(lambda address, lanes: address.load("f32").splat(lanes), Value.mul_add)
ROWS: Rows = {
    **{("f32", right): IN_F32 for right in ("f32", "bf16", "f16")},
    **{dtypes: _of_bytes(*dtypes) for dtypes in product(("i16", "i8", "i8_pairs"), ("i8", "ui8"))},
    ("i8", "ui4"): MicroKernel(broadcast_eight, _add_int4, 7),
    ("bf16", "bf16"): MicroKernel(
        lambda address, lanes: unpack(address.load("i16", 4), "bf16").shuffle((0, 1, 2, 3) * lanes), _add_bf16, 8
    ),
}
