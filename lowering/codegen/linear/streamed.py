"""Generates a `kernel.linear` for so few rows that reading the weights takes the time.

Each weight is read once, and widened in a register unless `fixed_point` or `integers` takes it. A thread reads a few
far-apart runs of panels from start to end, and prefetches along each.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial

from fxdnn.dialects.kernel.isa import Isa
from fxdnn.dialects.kernel.tiled import PANEL
from fxdnn.dialects.native.builder import LINE, Index, Value, Values, least
from fxdnn.lowering.codegen.frame import Frame, KernelFunction
from fxdnn.lowering.codegen.linear import fixed_point
from fxdnn.lowering.codegen.linear.product import Product
from fxdnn.lowering.codegen.micro_kernels import (
    MICRO_KERNELS,
    Stream,
    Sums,
    Tile,
    covering,
    joined,
    register_tile,
    store,
)
from fxdnn.lowering.codegen.threads import split
from fxdnn.lowering.codegen.vectors import Lanes

_MANY_PANELS = 1024


def panels_in_registers(isa: Isa) -> int:
    """For how many rows, times panels, the sums fit beside a panel's weights and a broadcast. More would not pay."""
    return min(isa.registers * isa.lanes // PANEL - (4 if isa.indexes_lanes else 2), 16)


def _has_fixed_point(product: Product) -> bool:
    return fixed_point.applies(product.isa, product.panels)


def heights(product: Product) -> list[int]:
    """The numbers of rows to generate code for. Each also serves those above the one before."""
    most = product.schedule["streamed_rows"]
    if isinstance(product.rows, int):
        return [product.rows] if 0 < product.rows <= most else []
    return sorted(n for n in {1, fixed_point.FEW_ROWS if _has_fixed_point(product) else 1, most} if 0 < n <= most)


def scratch_bytes(product: Product) -> int:
    encoded = fixed_point.row_bytes(product.panels) if _has_fixed_point(product) else 0
    rows = max(heights(product), default=0)
    if rows and (integers := product.integers(product.schedule["streamed_k_block"])):
        encoded = integers.row_bytes
    return rows and rows * (product.schedule["streams"] * LINE + product.widened_row + encoded)


def stream(frame: Frame, product: Product, height: int) -> None:
    """Makes the entry compute the product, which has from 1 to `height` rows. An item is a panel."""
    isa, schedule, panels = product.isa, product.schedule, covering(product.outputs, PANEL)
    streams = min(schedule["streams"], max(panels_in_registers(isa) // height, 1))
    # One turn of a sweep has inputs for no more chains than this.
    chains = min(4, max(1, schedule["streamed_sums"] * isa.lanes // (height * streams * PANEL)))

    def work(function: KernelFunction, begin: Value, end: Value) -> None:
        rest = end - (end - begin) % streams if has_rest else end
        function.when(begin < rest, lambda: _work(product, height, streams, chains)(function, begin, rest))
        function.when(has_rest and rest < end, lambda: _work(product, height, 1, chains, streams)(function, rest, end))

    # Spare streams repeat a panel. Where a thread may have only one or two, code for a single stream pays.
    has_rest = height == 1 and streams > 1 and panels < _MANY_PANELS
    split(frame, schedule, lambda _: panels, product.cost, work)


def _work(
    product: Product, height: int, streams: int, chains: int, in_place_of: int = 1
) -> Callable[[KernelFunction, Value, Value], None]:
    """A stream that runs `in_place_of` several prefetches as much as they would together."""
    isa, schedule, inputs, sums_in_chain = product.isa, product.schedule, product.inputs, height * streams
    in_integers = _has_fixed_point(product) and height <= fixed_point.most_rows(isa)
    k_block, ahead = min(schedule["streamed_k_block"], inputs), schedule["prefetch"] * in_place_of
    kernel, integers = MICRO_KERNELS[isa, "f32", "f32"], product.integers(k_block)

    def depth(top: Index) -> Index:
        return k_block if inputs % k_block == 0 else least(inputs - top, k_block)

    def each_item(function: KernelFunction, begin: Value, end: Value, add_up: Callable[[list[Index]], None]) -> None:
        """`add_up` leaves in scratch memory the sums of the panels at some columns."""

        def finish(panel: Index, item: Index) -> None:
            own = panel + item % streams * run
            column = own * PANEL
            multiple = math.gcd(product.outputs, PANEL)
            count = PANEL if multiple == PANEL else least(product.outputs - column, PANEL)
            function.when(
                own < end,
                lambda: product.finish(
                    function, function.scratch.advanced(item * LINE), item // streams, column, count, multiple, 1
                ),
            )

        def compute(panel: Index) -> None:
            add_up([least(panel + n * run, end - 1) * PANEL for n in range(streams)])
            function.loop(0, function.size(product.rows) * streams, 1, lambda item: finish(panel, item))

        run = covering(end - begin, streams)
        function.loop(begin, begin + run, 1, compute)

    def work_on_integers(function: KernelFunction, begin: Value, end: Value) -> None:
        assert integers is not None
        rows, scratch, weights = function.size(product.rows), function.scratch, product.panels
        source = integers.prepare(function, 0, rows, scratch.advanced(sums_in_chain * LINE))
        below = [least(row, rows - 1) if row else 0 for row in range(height)]

        def add_up(columns: list[Index]) -> None:
            def add_k_block(top: Index) -> None:
                corners, offsets = [weights.address(function, n, top) for n in columns], range(0, PANEL, isa.lanes)
                outputs = [column + offset for column in columns for offset in offsets]
                right = [corner.advanced(weights.distance(offset)) for corner in corners for offset in offsets]
                later = [Stream(corner.advanced(ahead), weights.step) for corner in corners if ahead]
                sums = scratch, streams * LINE
                integers.add(
                    function,
                    source.at(0, below, top),
                    outputs,
                    right,
                    top,
                    depth(top),
                    sums,
                    later,
                    4 if product.panels.group else 2,
                )

            function.loop(0, inputs, k_block, add_k_block)

        each_item(function, begin, end, add_up)

    def work(function: KernelFunction, begin: Value, end: Value) -> None:
        rows, scratch = function.size(product.rows), function.scratch
        source = product.source(function, 0, rows, scratch.advanced(sums_in_chain * LINE))
        sources = [source.stream(least(row, rows - 1) if row else 0) for row in range(height)]
        encoded: Values = ()
        fits = function.constant(1, "i1")
        if in_integers:
            start = sums_in_chain * LINE + height * product.widened_row
            encoded = [scratch.advanced(start + n * fixed_point.row_bytes(product.panels)) for n in range(height)]
            for row, target in zip(sources, encoded, strict=True):
                fits &= fixed_point.encode(function, isa, product.panels, row, target)

        zero = function.constant(0, "f32", PANEL)

        def multiply(top: Index, start: Index, distance: int, weights: Values, sums: Values) -> Values:
            places = (row.address.advanced((top + start) * row.step).advanced(distance * row.step) for row in sources)
            pairs = ((a, b) for a in (kernel.broadcast(place, PANEL) for place in places) for b in weights)
            first = distance % chains * sums_in_chain
            updated = [kernel.accumulate(a, b, total) for (a, b), total in zip(pairs, sums[first:], strict=False)]
            return [*sums[:first], *updated, *sums[first + sums_in_chain :]]

        def compute(columns: list[Index]) -> None:
            def in_floats(top: Index, count: Index) -> Sums:
                weights = product.panels
                left = [row._replace(address=row.address.advanced(top * row.step)) for row in sources]
                right = [Stream(weights.address(function, n, top), weights.step, weights.dtype) for n in columns]
                later = [Stream(part.address.advanced(ahead), part.step) for part in right if ahead]
                zeros, active = Tile(height, streams, PANEL).zeros(function), [Lanes(PANEL)] * streams
                return register_tile(zeros, left, right, active, later, count, weights.per_turn, chains)

            def widened(top: Index, count: Index) -> Sums:
                zeros = [zero] * (chains * sums_in_chain)
                sums = product.panels.sweep(function, columns, PANEL, top, count, partial(multiply, top), zeros, ahead)
                return joined(sums, height, streams)

            def in_fixed_point(top: Index, count: Index) -> Sums:
                sums = fixed_point.multiply(function, isa, product.panels, encoded, columns, top, count, ahead)
                return joined(sums, height, streams)

            def add_up(sums_of: Callable[[Index, Index], Sums]) -> None:
                def add_k_block(top: Index) -> None:
                    store(sums_of(top, depth(top)), scratch, streams * LINE, add=top > 0)

                function.loop(0, inputs, k_block, add_k_block)

            is_plain = (isa, "f32", product.panels.dtype) in MICRO_KERNELS and not product.panels.group
            function.when(in_integers and fits, partial(add_up, in_fixed_point))
            function.when(not in_integers or ~fits, partial(add_up, in_floats if is_plain else widened))

        each_item(function, begin, end, compute)

    return work_on_integers if integers else work
