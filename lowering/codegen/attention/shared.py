"""What both attention kernels share: their sizes, their tensors, and the online softmax."""

import math
from collections.abc import Callable

from fxdnn.dialects.kernel.isa import Isa
from fxdnn.dialects.kernel.tiled import AttentionBase
from fxdnn.dialects.native.builder import Index, Value, Values
from fxdnn.dialects.native.dtypes import convert
from fxdnn.dialects.vec.ops import pointwise
from fxdnn.lowering.codegen.frame import KernelFunction
from fxdnn.lowering.codegen.micro_kernels import Sums
from fxdnn.lowering.codegen.reducers import REDUCERS, reduced
from fxdnn.lowering.codegen.vectors import Lanes, first_lanes, vector_loop
from fxdnn.lowering.codegen.views import View

QUERY, KEY, VALUE, MASK, TEXTS = range(5)
RESULT = -1
_PEAK = "max_skipping_nan"
_larger = REDUCERS[_PEAK].combine
_LEAST_NORMAL_LOG = -87.3365


class Attention:
    def __init__(self, definition: AttentionBase, isa: Isa) -> None:
        self.op, self.types = definition.attention, (*definition.inputs, *definition.outputs)
        self.isa, self.lanes = isa, isa.lanes
        self.batch, self.heads, self.queries, size = self.types[QUERY].shape
        _, self.shared, self.keys, value_size = self.types[VALUE].shape
        assert isinstance(size, int) and isinstance(value_size, int)
        self.size, self.value_size = size, value_size
        self.group: int = 1 if self.heads == self.shared else self.heads // self.shared  # type: ignore[operator]
        """The heads that share one head of keys."""

    def view(self, function: KernelFunction, position: int) -> View:
        """As `[batch, heads, rows, columns]`."""
        return View.of(function, position % len(self.types), self.types[position], range(-4, 0))


class OnlineSoftmax:
    """Takes in the scores of a query block by block.

    A query's state is the address of its largest score so far, its totals lane by lane, and `width` sums of values.
    """

    def __init__(self, sizes: Attention, function: KernelFunction, width: int) -> None:
        self._sizes, self._op, self._function, self._lanes, self._width = sizes, sizes.op, function, sizes.lanes, width
        self._lowest = function.constant(-math.inf, "f32", sizes.lanes)
        self._zero = function.constant(0, "f32", sizes.lanes)

    def _totals(self, state: Value) -> Value:
        return state.advanced(4 * self._lanes)

    def _sums(self, state: Value, column: Index) -> Value:
        return state.advanced(4 * (2 * self._lanes + column))

    def _weight(self, difference: Value) -> Value:
        """The exponential of a score less the largest."""
        # PyTorch's fused attention has no denormal weights, which would slow the products down. A softmax has them.
        bound = [difference.like(_LEAST_NORMAL_LOG)] if self._op.empty_rows == "zero" else []
        return pointwise("quick_exp_of_negative", [difference, *bound])

    def reset(self, state: Value) -> None:
        state.store(self._lowest)
        self._totals(state).store(self._zero)
        self._function.loop(0, self._width, self._lanes, lambda column: self._sums(state, column).store(self._zero))

    def bias(self, mask: Value) -> Value:
        """A mask's elements as numbers to add."""
        return mask.select(0.0, self._lowest) if mask.kind == "i1" else mask

    def scores(self, products: Value, bias: Value | None, visible: Index) -> Value:
        """Scales and masks the products of a query with some keys, of which it sees the first `visible`."""
        scores = products * self._op.scale
        if bias is not None:
            # PyTorch's own attention adds even a bool mask, whereas `masked_fill` also hides a NaN.
            fills = self._op.empty_rows == "nan" and self._sizes.types[MASK].dtype == "bool"
            scores = bias.eq(0).select(scores, bias) if fills else scores + bias
        return first_lanes(visible, self._lanes).keep(scores, self._lowest)

    def weigh(self, states: Values, count: Index, scores: Callable[[int, Index], Value], weights: View) -> Values:
        """Writes the `weights[query, key]` for `count` keys, whose `scores(query, key)` come a vector at a time.

        Returns for each query the factor by which its earlier sums shrink.
        """
        function, lanes, whole = self._function, self._lanes, Lanes(self._lanes)

        def kept(value: Value, query: int, key: Index) -> Value:
            weights.store(whole, value, query, key)
            return value

        def find_peaks(key: Index, *peaks: Value) -> Values:
            return [_larger(peak, kept(scores(n, key), n, key)) for n, peak in enumerate(peaks)]

        def add_up(key: Index, *totals: Value) -> Values:
            parts = (self._weight(weights.load(whole, n, key) - shift) for n, shift in enumerate(shifts))
            return [totals[n] + kept(part, n, key) for n, part in enumerate(parts)]

        before = [state.load("f32", lanes) for state in states]
        peaks = [reduced(_PEAK, peak).splat(lanes) for peak in function.loop(0, count, lanes, find_peaks, before)]
        shifts = [peak.eq(self._lowest).select(0.0, peak) for peak in peaks]
        factors = [self._weight(old - shift) for old, shift in zip(before, shifts, strict=True)]
        totals = function.loop(0, count, lanes, add_up, [self._zero] * len(states))
        for state, peak, total, factor in zip(states, peaks, totals, factors, strict=True):
            state.store(peak)
            self._totals(state).store(self._totals(state).load("f32", lanes).mul_add(factor, total))
        return factors

    def add(self, states: Values, factors: Values, column: Index, parts: Sums) -> None:
        """Adds a block's weighted values. Summing each block apart bounds the rounding error at any length."""
        for state, factor, vectors in zip(states, factors, parts, strict=True):
            start = self._sums(state, column)
            for n, part in enumerate(vectors):
                place = start.advanced(4 * self._lanes * n)
                place.store(place.load("f32", self._lanes).mul_add(factor, part))

    def merge(self, state: Value, other: Value) -> None:
        """Takes in the state of the same query over other keys."""
        lanes, peaks = self._lanes, [place.load("f32", self._lanes) for place in (state, other)]
        peak = _larger(*peaks)
        ours, theirs = (self._weight(old - peak.eq(self._lowest).select(0.0, peak)) for old in peaks)

        def step(offset: Index) -> None:
            place, more = (self._totals(each).advanced(4 * offset) for each in (state, other))
            place.store(place.load("f32", lanes).mul_add(ours, more.load("f32", lanes) * theirs))

        state.store(peak)
        self._function.loop(0, lanes + self._width, lanes, step)

    def finish(self, state: Value, result: View) -> None:
        """Stores one row of the result."""
        function, lanes = self._function, self._lanes
        total, keys = reduced("sum", self._totals(state).load("f32", lanes)), function.size(self._sizes.keys)
        # With no keys at all, the result is an empty sum, whatever a hidden row would give.
        is_zero = total.eq(0) if self._op.empty_rows == "zero" else function.index(keys).eq(0)
        factor = is_zero.select(0.0, 1.0 / total)

        def step(column: Index, active: Lanes) -> None:
            result.store(active, convert(self._sums(state, column).load("f32", lanes) * factor, result.dtype), column)

        vector_loop(function, self._sizes.value_size, lanes, step)
