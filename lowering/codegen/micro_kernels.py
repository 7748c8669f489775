"""The register tile of a matrix product in f32: a few rows by a few vectors of sums, kept in registers."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from fxdnn.dialects.support.sizes import Size
from fxdnn.lowering.codegen.builder import Function, Index, Value, Values, least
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


def largest_tile(lanes: int, vectors: int | None = None) -> Tile:
    """The tile that fills the registers, of which there are 32 with 16 lanes and 16 otherwise."""
    registers = 32 if lanes == 16 else 16
    vectors = vectors or registers // 8
    # One step also holds a row of the panel and a broadcast. Each row's address takes a general register.
    return Tile(min((registers - vectors - 1) // vectors, 8), vectors, lanes)


def fitting_vectors(columns: Size, lanes: int, rows: int | None = None) -> int:
    """The width of tile that covers so many columns soonest, if it has `rows` or as many as the registers hold."""
    widest = largest_tile(lanes).vectors

    def time(vectors: int) -> float:
        # Beside its multiplications, a step waits a little for each broadcast, and longer for each vector.
        height = rows or largest_tile(lanes, vectors).rows
        return covering(columns, vectors * lanes) * (vectors + 0.2 + vectors / height)  # type: ignore[arg-type]

    return min(range(widest, 0, -1), key=time) if isinstance(columns, int) else widest


def runs(
    begin: Value, end: Value, length: Index, body: Callable[[Value, Value, Value], None], most: int | None = None
) -> None:
    """Covers a range of items, which lie in lines of `length`, with `body(line, first, count)`."""

    def run(item: Value) -> tuple[Value, Values]:
        first = item % length
        count: Any = least(end - item, length - first)
        count = count if most is None else covering(count, covering(count, most))
        body(item // length, first, count)
        return item + count < end, [item + count]

    begin.function.repeat(begin < end, run, [begin])


class Stream(NamedTuple):
    """Memory that is `step` bytes further on at each step of a product."""

    address: Value
    step: Index


def prefetch(address: Value) -> None:
    """Asks for a line in the second-level cache. Any address will do, even an invalid one."""
    read, second_level, data = (address.function.constant(n, "i32") for n in (0, 2, 1))
    address.function.void_intrinsic("llvm.prefetch.p0", (address, read, second_level, data))


def multiply(
    sums: Sums,
    rows: Sequence[Stream],
    panel: Stream | Sequence[Stream],
    depth: Index,
    *,
    columns: Sequence[Lanes] | None = None,
    ahead: Sequence[Stream] = (),
    unroll: int = 4,
) -> Sums:
    """`sums + rows @ panel`, in `depth` steps.

    Each step broadcasts one number from each of `rows` and loads adjacent vectors from `panel`, masked by `columns`;
    a list gives each vector its own stream. It also prefetches from each of `ahead`.
    For a tile with too few rows, repeat the last and ignore its sums.
    """
    function, vectors, lanes = sums[0][0].function, len(sums[0]), sums[0][0].lanes
    active = columns or [Lanes(lanes)] * vectors
    if isinstance(panel, Stream):
        panel = [Stream(panel.address.advanced(4 * lanes * n), panel.step) for n in range(vectors)]

    def steps(count: int, first: Index, flat: Values) -> Values:
        def at(stream: Stream, offset: int) -> Value:
            return stream.address.advanced(first * stream.step).advanced(offset * stream.step)

        for offset in range(count):
            # A prefetch between the loads of one step makes LLVM spill sums.
            for stream in ahead:
                if offset == 0 or (isinstance(stream.step, int) and offset * stream.step % LINE < stream.step):
                    prefetch(at(stream, offset))
            right = [part.load(at(stream, offset), "f32") for stream, part in zip(panel, active, strict=True)]
            left = (at(row, offset).load("f32").splat(lanes) for row in rows)
            pairs = ((a, b) for a in left for b in right)
            flat = [a.mul_add(b, total) for (a, b), total in zip(pairs, flat, strict=True)]
        return flat

    whole = depth // unroll * unroll
    flat = function.loop(0, whole, unroll, lambda k, *s: steps(unroll, k, s), [s for row in sums for s in row])
    if unroll > 1:
        flat = function.loop(whole, depth, 1, lambda k, *s: steps(1, k, s), flat)
    return [list(flat[n : n + vectors]) for n in range(0, len(flat), vectors)]
