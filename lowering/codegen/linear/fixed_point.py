"""Multiplies a row or two with integer weights in integer arithmetic, which takes half the instructions of widening.

Each block of a source's row becomes a scale and four bytes for each number: two digits of 16 bits, or four of 8 on a
CPU whose dot products are of signed bytes. They hold it to 2**-31 of the block's largest, and a block's products are
summed exactly. A row that this does not hold well is left to widening.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

from fxdnn.dialects.kernel.isa import Isa
from fxdnn.dialects.kernel.tiled import PAIRED_BLOCK, PANEL
from fxdnn.dialects.native.builder import LINE, Index, Value, Values
from fxdnn.lowering.codegen.frame import KernelFunction
from fxdnn.lowering.codegen.linear.panels import Panels
from fxdnn.lowering.codegen.micro.arm import has_signed_dot
from fxdnn.lowering.codegen.micro_kernels import MICRO_KERNELS, Stream
from fxdnn.lowering.codegen.reducers import reduced
from fxdnn.lowering.codegen.vectors import Lanes, fold

FEW_ROWS = 2
_DIGITS = 2
_BASE = 1 << 15
_BYTES_BASE = 1 << 16
"""What two digits of 8 bits count up to."""
_SMALLEST = 1e-33
"""The largest digit over this is still finite."""
_FAINT = 2.0**-18
"""A number this far below its block's largest keeps only four digits."""
_SCALE = 2 * _DIGITS * PAIRED_BLOCK
_TOTAL = _SCALE + 4
_RECORD = _SCALE + LINE
"""The bytes for a block: its digits, then its scale and the sum of its numbers over that scale."""


def applies(isa: Isa, panels: Panels) -> bool:
    return panels.in_pairs and (has_signed_dot(isa) or (isa, "i16", "i16") in MICRO_KERNELS)


def most_rows(isa: Isa) -> int:
    """Up to which it takes fewer instructions than widening."""
    return 2 * FEW_ROWS if has_signed_dot(isa) else FEW_ROWS


def row_bytes(panels: Panels) -> int:
    return panels.inputs // PAIRED_BLOCK * _RECORD


def _store_words(scaled: Value, panels: Panels, record: Value) -> None:
    # A pair of bytes in int4 has its first and third weight in the low halves.
    places = (0, 2, 1, 3) if panels.dtype == "ui8" else (0, 1, 2, 3)
    order = [first + place for first in range(0, PAIRED_BLOCK, 4) for place in places]
    for place in range(_DIGITS):
        digit = scaled.intrinsic("rint")
        record.advanced(2 * PAIRED_BLOCK * place).store(digit.to("i32").to("i16").shuffle(order))
        scaled = (scaled - digit) * _BASE


def _store_bytes(scaled: Value, panels: Panels, record: Value) -> None:
    """For each four inputs, a word of their lowest digits, then one of the next, and so on."""
    # With 128 added to each, the digits are the bytes of the number.
    digits = ((scaled * _BYTES_BASE).intrinsic("rint").to("i32") + 0x80808080 ^ 0x80808080).bitcast("i8")
    inputs = sorted(range(PAIRED_BLOCK), key=lambda n: (n // 8, n % 2 * (panels.dtype == "ui8")))
    fours = (inputs[first : first + 4] for first in range(0, PAIRED_BLOCK, 4))
    record.store(digits.shuffle([4 * n + digit for four in fours for digit in range(4) for n in four]))


def encode(function: KernelFunction, isa: Isa, panels: Panels, row: Stream, target: Value) -> Value:
    """Returns whether every block is finite, and most of its numbers keep their digits."""
    top, store_digits = (_BASE // 2, _store_bytes) if has_signed_dot(isa) else (_BASE - 1, _store_words)

    def block(number: Index, fits: Value) -> Values:
        stride = row.step // 4
        x = Lanes(PAIRED_BLOCK).load(row.address.advanced(number * PAIRED_BLOCK * row.step), "f32", stride)
        # As integers, NaN is the largest of all.
        largest = fold(abs(x).bitcast("i32"), lambda a, b: a.intrinsic("smax", b)).bitcast("f32")
        is_in_range = (largest >= _SMALLEST) & (largest < math.inf)
        votes = x.eq(0).select(0, (abs(x) < largest * _FAINT).select(function.constant(-1, "i32"), 1))
        fits &= (is_in_range | largest.eq(0)) & (reduced("sum", votes) >= 0)
        scaled = is_in_range.select(x * (top / largest), 0.0)
        record = target.advanced(number * _RECORD)
        record.advanced(_SCALE).store(largest / top)
        record.advanced(_TOTAL).store(reduced("sum", scaled))
        store_digits(scaled, panels, record)
        return [fits]

    return function.loop(0, panels.inputs // PAIRED_BLOCK, 1, block, [function.constant(1, "i1")])[0]


def _sums_of_words(isa: Isa, panels: Panels, records: Values, address: Value, ahead: int) -> list[Values]:
    """For each row, a block's products with its high digits and with its low ones."""
    kernel, pair = MICRO_KERNELS[isa, "i16", "i16"], 0
    sums = [[address.function.constant(0, "i32", PANEL)] * _DIGITS for _ in records]
    for place in range(0, PAIRED_BLOCK * panels.step, 2 * PANEL):
        if place % LINE == 0:
            address.advanced(ahead + place).prefetch()
        stored = address.advanced(place).load("i8", 2 * PANEL).to("i16", unsigned=panels.dtype == "ui8")
        for weights in (stored & 15, stored >> 4) if panels.dtype == "ui8" else (stored,):
            for record, digits in zip(records, sums, strict=True):
                for n in range(_DIGITS):
                    left = kernel.broadcast(record.advanced(2 * PAIRED_BLOCK * n + 4 * pair), PANEL)
                    digits[n] = kernel.accumulate(left, weights, digits[n])
            pair += 1
    return list(sums)


def _sums_of_bytes(isa: Isa, panels: Panels, records: Values, address: Value, ahead: int) -> list[Values]:
    """As `_sums_of_words`. Loops keep LLVM from loading more than the registers hold."""
    function, per_line = address.function, 2 if panels.dtype == "ui8" else 1
    zipped = [output + second for output in range(PANEL) for second in (0, PANEL)]

    def of_row(record: Value) -> Values:
        def line(number: Index, *sums: Value) -> Values:
            start = address.advanced(number * LINE)
            if record is records[0]:
                start.advanced(ahead).prefetch()
            stored = start.load("i16", 2 * PANEL).shuffle(zipped).bitcast("i8")
            for half, weights in enumerate((stored & 15, stored >> 4 & 15) if per_line == 2 else (stored,)):
                digits = record.advanced(number * (16 * per_line)).advanced(16 * half).load("i32", 4)
                steps = ((total, digits.shuffle([n] * PANEL), weights.bitcast("i32")) for n, total in enumerate(sums))
                sums = tuple(function.step("dot", step, step[0].type, is_pure=True) for step in steps)
            return sums

        zeros = [function.constant(0, "i32", PANEL)] * 4
        sums = function.loop(0, PAIRED_BLOCK * panels.step // LINE, 1, line, zeros)
        return [sums[n + 1] * 256 + sums[n] for n in (2, 0)]

    return [of_row(record) for record in records]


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
    length = PAIRED_BLOCK * panels.step
    base, sums_of = (_BYTES_BASE, _sums_of_bytes) if has_signed_dot(isa) else (_BASE, _sums_of_words)

    def block(number: Index, *totals: Value) -> Values:
        records = [row.advanced(number * _RECORD) for row in rows]
        updated = list(totals)
        for stream, (corner, output) in enumerate(zip(corners, outputs, strict=True)):
            sums = sums_of(isa, panels, records, corner.advanced(number * length), ahead)
            factors = panels.factors(function, output, number * PAIRED_BLOCK, PANEL)
            for row, (record, digits) in enumerate(zip(records, sums, strict=True)):
                value = digits[0].to("f32")
                for n in range(1, _DIGITS):
                    value = digits[n].to("f32").mul_add(math.pow(base, -n), value)
                if factors:
                    value *= factors[0]
                if factors[1:]:
                    value = factors[1].mul_add(record.advanced(_TOTAL).load("f32"), value)
                item = row * len(outputs) + stream
                updated[item] = value.mul_add(record.advanced(_SCALE).load("f32"), updated[item])
        return updated

    zeros = [function.constant(0, "f32", PANEL)] * (len(rows) * len(outputs))
    return function.loop(first // PAIRED_BLOCK, (first + count) // PAIRED_BLOCK, 1, block, zeros)
