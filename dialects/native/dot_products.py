"""The instructions that multiply neighbouring integers and add them up. LLVM does not find them by itself.

Each also has portable code, which stands in on a CPU that lacks it. So code made for any `Isa` runs on any CPU.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

from fxdnn.dialects.native.builder import Function, Type, Value, Values, bits

WIDTHS = (4, 8, 16)
"""The lanes of 32 bits for which each instruction exists."""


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
    """For each of `WIDTHS`."""

    def __call__(self, *values: Value) -> Value:
        operands = [v if v.kind == kind else v.bitcast(kind) for v, kind in zip(values, self.operands, strict=True)]
        width = operands[0].lanes * bits(operands[0].kind)
        name = self.intrinsics[width // 32].name
        return operands[0].function.call(name, operands, self.result, width // bits(self.result))

    def stand_in(self, name: str, lanes: int) -> Function:
        function = Function(name, [Type(kind, 32 * lanes // bits(kind)) for kind in self.operands])
        return function.returning(self.portable(*function.parameters))


def _sums(products: Value, count: int) -> Value:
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
    lambda a, b: _sums(a.to("i32") * b.to("i32"), 2),
    _x86(("sse2.pmadd.wd", "sse2"), ("avx2.pmadd.wd", "avx2"), ("avx512.pmaddw.d.512", "avx512bw")),
)
PMADDUBSW = Instruction(
    ("i8", "i8"),
    "i16",
    lambda unsigned, signed: _saturated(_sums(_bytes_multiplied(unsigned, signed), 2)),
    _x86(("ssse3.pmadd.ub.sw.128", "ssse3"), ("avx2.pmadd.ub.sw", "avx2"), ("avx512.pmaddubs.w.512", "avx512bw")),
)
VPDPBUSD = Instruction(
    ("i32", "i8", "i8"),
    "i32",
    lambda sums, unsigned, signed: sums + _sums(_bytes_multiplied(unsigned, signed), 4),
    _x86(
        ("avx512.vpdpbusd.128", "avx512vnni", "avxvnni"),
        ("avx512.vpdpbusd.256", "avx512vnni", "avxvnni"),
        ("avx512.vpdpbusd.512", "avx512vnni"),
    ),
)
INSTRUCTIONS = (PMADDWD, PMADDUBSW, VPDPBUSD)
