"""The micro-kernels of NEON. Weights lie as they do for x86, but its dot products take both factors signed."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from fxdnn.dialects.kernel.isa import Isa
from fxdnn.dialects.native.builder import Type, Value, Values, expansion
from fxdnn.dialects.native.dot_products import BFMMLA, SDOT, SMMLA, Instruction
from fxdnn.lowering.codegen.micro import portable
from fxdnn.lowering.codegen.micro.portable import IN_F32, Block, MicroKernel, Rows, Sums

Load = Callable[[int, int], Value]


def _indexed(kernel: MicroKernel, kind: str, words: int = 1) -> MicroKernel:
    """Adds blocks that load several steps of a row into one register, and multiply by its lanes.

    A step takes so many `words` of 32 bits.
    """

    def block(steps: int) -> Block:
        def accumulate(rows: Values, load: Load, sums: Sums) -> Sums:
            registers, result = [row.load(kind, steps * words) for row in rows], [list(row) for row in sums]
            for step in range(steps):
                for n in range(len(sums[0])):
                    right = load(step, n)
                    for register, row in zip(registers, result, strict=True):
                        left: Any = [register.shuffle([step * words + word] * 4) for word in range(words)]
                        row[n] = kernel.accumulate(left if words > 1 else left[0], right, row[n])
            return result

        return Block(steps, 4 * words, accumulate)

    return kernel._replace(blocks=(block(4 // words), block(2 // words)))


def _squares(instruction: Instruction, steps: int, columns: Callable[[Values], Values], least_rows: int) -> Block:
    """Eight bytes of each row. `columns` makes registers of two columns each from the vectors of the steps."""

    def accumulate(rows: Values, load: Load, sums: Sums) -> Sums:
        tops, bottoms = ([row.load("i32", 2) for row in rows[first::2]] for first in (0, 1))
        pairs = [top.shuffle(range(4), bottom) for top, bottom in zip(tops, bottoms, strict=True)]
        result = [list(row) for row in sums]
        for n in range(len(sums[0])):
            for half, right in enumerate(columns([load(step, n) for step in range(steps)])):
                for left, row in zip(pairs, result[half::2], strict=True):
                    row[n] = instruction(row[n], left, right)
        return result

    return Block(steps, 8 // steps, accumulate, least_rows, in_squares=True)


def _zipped(vectors: Values) -> Values:
    first, second = vectors
    return [first.shuffle((n, n + 4, n + 1, n + 5), second) for n in (0, 2)]


def _nibbles(four_bytes: Value) -> Values:
    """Shifting bytes needs no mask for the high halves."""
    stored = four_bytes.bitcast("i8")
    return [half.bitcast("i32") for half in (stored & 15, stored >> 4 & 15)]


def _add_int4(left: Values, right: Value, sums: Value) -> Value:
    low, high = _nibbles(right)
    return SDOT(SDOT(sums, low, left[0]), high, left[1])


def _before(block: Block, kernel: MicroKernel) -> MicroKernel:
    return kernel._replace(blocks=(block, *kernel.blocks))


def has_signed_dot(isa: Isa) -> bool:
    """Whether `vec.dot` is one instruction."""
    return isa.architecture == "aarch64" and "i8" in isa.dot_products


@expansion("dot")
def _dot(function: Any, _: Type, sums: Value, x: Value, y: Value) -> Value:
    return SDOT(sums, y, x) if has_signed_dot(function.isa) else portable.ROWS["i8", "i8"].accumulate(x, y, sums)


def rows(isa: Isa) -> Rows:
    found = {("f32", "f32"): _indexed(IN_F32, "f32")}
    if has_signed_dot(isa):
        int8 = _indexed(MicroKernel(portable.broadcast_four, lambda x, w, sums: SDOT(sums, w, x)), "i32")
        int4 = _indexed(MicroKernel(portable.broadcast_eight, _add_int4, 4), "i32", 2)
        if "i8" in isa.matrix_products:
            # With fewer rows, pairing the columns takes as many instructions as it saves.
            int8 = _before(_squares(SMMLA, 2, _zipped, 4), int8)
            int4 = _before(_squares(SMMLA, 1, lambda vectors: _zipped(_nibbles(vectors[0])), 4), int4)
        found |= {("i8", "i8"): int8, ("i8_pairs", "i8"): int8, ("i8", "ui4"): int4}
    if "bf16" in isa.matrix_products:
        block = _squares(BFMMLA, 1, lambda vectors: [vectors[0].shuffle((n, n + 1)) for n in (0, 2)], 1)
        found["bf16", "bf16"] = portable.ROWS["bf16", "bf16"]._replace(spare=0, blocks=(block,))
    return found
