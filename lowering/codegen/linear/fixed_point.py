"""Multiplies a row or two with integer weights in integer arithmetic, which takes half the instructions of widening.

Each block of a source's row becomes a scale and two 16-bit digits for each number. They hold it to 2**-31 of the
block's largest, and a block's products are summed exactly. A row that this does not hold well is left to widening.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

from fxdnn.dialects.kernel.isa import Isa
from fxdnn.dialects.kernel.tiled import PAIRED_BLOCK, PANEL
from fxdnn.dialects.native.builder import LINE, Index, Value, Values
from fxdnn.lowering.codegen.frame import KernelFunction
from fxdnn.lowering.codegen.linear.panels import Panels
from fxdnn.lowering.codegen.micro_kernels import MICRO_KERNELS, Stream
from fxdnn.lowering.codegen.reducers import reduced
from fxdnn.lowering.codegen.vectors import Lanes, fold

MOST_ROWS = 2
_DIGITS = 2
_BASE = 1 << 15
_SMALLEST = 1e-33
"""The largest digit over this is still finite."""
_FAINT = 2.0**-18
"""A number this far below its block's largest keeps only four digits."""
_SCALE = 2 * _DIGITS * PAIRED_BLOCK
_TOTAL = _SCALE + 4
_RECORD = _SCALE + LINE
"""The bytes for a block: its digits, the high ones first, then its scale and the sum of its numbers over that scale."""


def row_bytes(panels: Panels) -> int:
    return panels.inputs // PAIRED_BLOCK * _RECORD


def encode(function: KernelFunction, panels: Panels, row: Stream, target: Value) -> Value:
    """Returns whether every block is finite, and most of its numbers keep their digits."""
    # A pair of bytes in int4 has its first and third weight in the low halves.
    places = (0, 2, 1, 3) if panels.dtype == "ui8" else (0, 1, 2, 3)
    order = [first + place for first in range(0, PAIRED_BLOCK, 4) for place in places]

    def block(number: Index, fits: Value) -> Values:
        stride = row.step // 4
        x = Lanes(PAIRED_BLOCK).load(row.address.advanced(number * PAIRED_BLOCK * row.step), "f32", stride)
        # As integers, NaN is the largest of all.
        largest = fold(abs(x).bitcast("i32"), lambda a, b: a.intrinsic("smax", b)).bitcast("f32")
        is_in_range = (largest >= _SMALLEST) & (largest < math.inf)
        votes = x.eq(0).select(0, (abs(x) < largest * _FAINT).select(function.constant(-1, "i32"), 1))
        fits &= (is_in_range | largest.eq(0)) & (reduced("sum", votes) >= 0)
        scaled = is_in_range.select(x * ((_BASE - 1) / largest), 0.0)
        record = target.advanced(number * _RECORD)
        record.advanced(_SCALE).store(largest / (_BASE - 1))
        record.advanced(_TOTAL).store(reduced("sum", scaled))
        for place in range(_DIGITS):
            digit = scaled.intrinsic("rint")
            record.advanced(2 * PAIRED_BLOCK * place).store(digit.to("i32").to("i16").shuffle(order))
            scaled = (scaled - digit) * _BASE
        return [fits]

    return function.loop(0, panels.inputs // PAIRED_BLOCK, 1, block, [function.constant(1, "i1")])[0]


def multiply(
    function: KernelFunction,
    isa: Isa,
    panels: Panels,
    rows: Values,
    outputs: Sequence[Index],
    first: Index,
    count: Index,
    ahead: int,
) -> Values:
    """For each encoded row, the sums over `count` inputs from `first` on, of the panel at each of `outputs`.

    It prefetches the bytes that lie `ahead`.
    """
    corners = [panels.address(function, output, 0) for output in outputs]
    length, kernel = PAIRED_BLOCK * panels.step, MICRO_KERNELS[isa, "i16", "i16"]

    def block(number: Index, *totals: Value) -> Values:
        records = [row.advanced(number * _RECORD) for row in rows]
        updated = list(totals)
        for stream, (corner, output) in enumerate(zip(corners, outputs, strict=True)):
            address, pair = corner.advanced(number * length), 0
            sums = [[function.constant(0, "i32", PANEL)] * _DIGITS for _ in rows]
            for place in range(0, length, 2 * PANEL):
                if place % LINE == 0:
                    address.advanced(ahead + place).prefetch()
                stored = address.advanced(place).load("i8", 2 * PANEL).to("i16", unsigned=panels.dtype == "ui8")
                for weights in (stored & 15, stored >> 4) if panels.dtype == "ui8" else (stored,):
                    for record, digits in zip(records, sums, strict=True):
                        for n in range(_DIGITS):
                            left = kernel.broadcast(record.advanced(2 * PAIRED_BLOCK * n + 4 * pair), PANEL)
                            digits[n] = kernel.accumulate(left, weights, digits[n])
                    pair += 1
            factors = panels.factors(function, output, number * PAIRED_BLOCK, PANEL)
            for row, (record, digits) in enumerate(zip(records, sums, strict=True)):
                value = digits[0].to("f32")
                for n in range(1, _DIGITS):
                    value = digits[n].to("f32").mul_add(math.pow(_BASE, -n), value)
                if factors:
                    value *= factors[0]
                if factors[1:]:
                    value = factors[1].mul_add(record.advanced(_TOTAL).load("f32"), value)
                item = row * len(outputs) + stream
                updated[item] = value.mul_add(record.advanced(_SCALE).load("f32"), updated[item])
        return updated

    zeros = [function.constant(0, "f32", PANEL)] * (len(rows) * len(outputs))
    return function.loop(first // PAIRED_BLOCK, (first + count) // PAIRED_BLOCK, 1, block, zeros)
