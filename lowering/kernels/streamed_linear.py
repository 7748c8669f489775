"""Generates a `kernel.linear` for so few rows that reading the weights takes the time.

Each weight is read once and widened in a register. A thread reads two far-apart runs of panels from start to end,
and prefetches along both.
"""

from __future__ import annotations

import math
import operator
from functools import reduce

from fxdnn.dialects.kernel.tiled import PANEL
from fxdnn.lowering.kernels.builder import Index, Value, Values, least
from fxdnn.lowering.kernels.frame import Frame, KernelFunction
from fxdnn.lowering.kernels.product import Product
from fxdnn.lowering.kernels.tiles import LINE, covering

_STREAMS = 2
_AHEAD = 2048
_CHAINS = 8
"""So many registers of sums hide the latency of a multiplication."""


def _panels_in_registers(lanes: int) -> int:
    """For how many rows, times panels, the sums fit beside the weights."""
    return {16: 16, 8: 6, 4: 2}[lanes]


def heights(product: Product) -> list[int]:
    """The numbers of rows to generate code for. Each also serves those above the one before."""
    most = _panels_in_registers(product.lanes)
    if isinstance(product.rows, int):
        return [product.rows] if 0 < product.rows <= min(most, 8) else []
    return [height for height in (1, 2, 4) if height <= most]


def scratch_bytes(product: Product) -> int:
    return max(heights(product), default=0) * (_STREAMS * LINE + product.widened_row)


def stream(frame: Frame, product: Product, height: int) -> None:
    """Makes the entry compute the product, which has from 1 to `height` rows."""
    streams = min(_STREAMS, _panels_in_registers(product.lanes) // height)
    panels, sums_in_chain = covering(product.outputs, PANEL), height * streams
    run = covering(panels, streams)
    chains = min(4, max(1, _CHAINS * product.lanes // (sums_in_chain * PANEL)))

    def work(function: KernelFunction, begin: Value, end: Value) -> None:
        rows, scratch = function.size(product.rows), function.scratch
        source = product.source(function, 0, rows, scratch.advanced(sums_in_chain * LINE))
        sources = [source.stream(least(row, rows - 1) if row else 0) for row in range(height)]

        def multiply(start: Index, distance: int, weights: Values, sums: Values) -> Values:
            places = (row.address.advanced(start * row.step).advanced(distance * row.step) for row in sources)
            pairs = ((a, b) for a in (place.load("f32").splat(PANEL) for place in places) for b in weights)
            first = distance % chains * sums_in_chain
            updated = [a.mul_add(b, total) for (a, b), total in zip(pairs, sums[first:], strict=False)]
            return [*sums[:first], *updated, *sums[first + sums_in_chain :]]

        def finish(panel: Index, item: Index) -> None:
            column = (panel + item % streams * run) * PANEL
            multiple = math.gcd(product.outputs, PANEL)
            count = PANEL if multiple == PANEL else least(product.outputs - column, PANEL)
            function.when(
                panels % streams == 0 or column < product.outputs,
                lambda: product.finish(
                    function, scratch.advanced(item * LINE), item // streams, column, count, multiple, 1
                ),
            )

        def compute(panel: Index) -> None:
            columns = [least(panel + n * run, panels - 1) * PANEL for n in range(streams)]
            zeros = [function.constant(0, "f32", PANEL)] * (chains * sums_in_chain)
            sums = product.panels.sweep(function, columns, PANEL, 0, product.inputs, multiply, zeros, _AHEAD)
            for item in range(sums_in_chain):
                scratch.advanced(item * LINE).store(reduce(operator.add, sums[item::sums_in_chain]))
            function.loop(0, rows * streams, 1, lambda item: finish(panel, item))

        function.loop(begin, end, 1, compute)

    frame.parallel(lambda _: run, product.cost, work)
