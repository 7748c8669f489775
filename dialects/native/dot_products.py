"""The instructions that multiply neighbouring numbers and add them up. LLVM does not find them by itself.

Each also has portable code, which stands in on a CPU that lacks it. So code made for any `Isa` runs on any CPU.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

from fxdnn.dialects.native.builder import Function, Type, Value, Values, bits
from fxdnn.dialects.native.dtypes import unpack

WIDTHS = (4, 8, 16)
"""The lanes of 32 bits on which each instruction can be used."""


class Intrinsic(NamedTuple):
    name: str
    features: tuple[str, ...]
    """In LLVM's words. A CPU has it if it has any of them."""


@dataclass(frozen=True, eq=False)
class Instruction:
    operands: tuple[str, ...]
    """The kinds of their elements. All are equally many bits wide, as is the result."""
    result: str
    portable: Callable[..., Value]
    intrinsics: Mapping[int, Intrinsic]
    """By the lanes of 32 bits. Wider operands are taken in halves."""

    def __call__(self, *values: Value) -> Value:
        operands = [v if v.kind == kind else v.bitcast(kind) for v, kind in zip(values, self.operands, strict=True)]
        width = operands[0].lanes * bits(operands[0].kind)
        if width // 32 > max(self.intrinsics):
            low, high = (self(*(_half(operand, n) for operand in operands)) for n in (0, 1))
            return low.shuffle(range(2 * low.lanes), high)
        name = self.intrinsics[width // 32].name
        return operands[0].function.call(name, operands, self.result, width // bits(self.result))

    def stand_in(self, name: str, lanes: int) -> Function:
        function = Function(name, [Type(kind, 32 * lanes // bits(kind)) for kind in self.operands])
        return function.returning(self.portable(*function.parameters))


def _half(vector: Value, n: int) -> Value:
    return vector.shuffle(range(n * vector.lanes // 2, (n + 1) * vector.lanes // 2))


def sums_of_neighbours(products: Value, count: int) -> Value:
    parts: Values = [products.shuffle(range(first, products.lanes, count)) for first in range(count)]
    return reduce(operator.add, parts)


def _bytes_multiplied(unsigned: Value, signed: Value) -> Value:
    return unsigned.to("i32", unsigned=True) * signed.to("i32")


def _saturated(value: Value) -> Value:
    return value.intrinsic("smax", -(1 << 15)).intrinsic("smin", (1 << 15) - 1).to("i16")


def _x86(*rows: tuple[str, ...]) -> dict[int, Intrinsic]:
    pairs = zip(WIDTHS, rows, strict=True)
    return {lanes: Intrinsic(f"llvm.x86.{name}", tuple(features)) for lanes, (name, *features) in pairs}


PMADDWD = Instruction(
    ("i16", "i16"),
    "i32",
    lambda a, b: sums_of_neighbours(a.to("i32") * b.to("i32"), 2),
    _x86(("sse2.pmadd.wd", "sse2"), ("avx2.pmadd.wd", "avx2"), ("avx512.pmaddw.d.512", "avx512bw")),
)
PMADDUBSW = Instruction(
    ("i8", "i8"),
    "i16",
    lambda unsigned, signed: _saturated(sums_of_neighbours(_bytes_multiplied(unsigned, signed), 2)),
    _x86(("ssse3.pmadd.ub.sw.128", "ssse3"), ("avx2.pmadd.ub.sw", "avx2"), ("avx512.pmaddubs.w.512", "avx512bw")),
)
VPDPBUSD = Instruction(
    ("i32", "i8", "i8"),
    "i32",
    lambda sums, unsigned, signed: sums + sums_of_neighbours(_bytes_multiplied(unsigned, signed), 4),
    _x86(
        ("avx512.vpdpbusd.128", "avx512vnni", "avxvnni"),
        ("avx512.vpdpbusd.256", "avx512vnni", "avxvnni"),
        ("avx512.vpdpbusd.512", "avx512vnni"),
    ),
)


def _square(rows: Value, columns: Value) -> Value:
    """The four dot products of two rows and two columns, each of which is half of a vector."""
    count = rows.lanes // 2
    first, second = range(count), range(count, 2 * count)
    return sums_of_neighbours(
        rows.shuffle([*first, *first, *second, *second]) * columns.shuffle([*first, *second] * 2), count
    )


def _arm(name: str, feature: str) -> dict[int, Intrinsic]:
    return {4: Intrinsic(f"llvm.aarch64.neon.{name}", (feature,))}


SDOT = Instruction(
    ("i32", "i8", "i8"),
    "i32",
    lambda sums, a, b: sums + sums_of_neighbours(a.to("i32") * b.to("i32"), 4),
    _arm("sdot.v4i32.v16i8", "dotprod"),
)
SMMLA = Instruction(
    ("i32", "i8", "i8"),
    "i32",
    lambda sums, rows, columns: sums + _square(rows.to("i32"), columns.to("i32")),
    _arm("smmla.v4i32.v16i8", "i8mm"),
)
# LLVM still reads this spelling, which needs no type for bf16. The instruction rounds to odd and flushes denormals.
BFMMLA = Instruction(
    ("f32", "i8", "i8"),
    "f32",
    lambda sums, *factors: sums + _square(*(unpack(factor.bitcast("i16"), "bf16") for factor in factors)),
    _arm("bfmmla.v4f32.v16i8", "bf16"),
)
INSTRUCTIONS = (PMADDWD, PMADDUBSW, VPDPBUSD, SDOT, SMMLA, BFMMLA)
