"""Finds the results that Winograd's algorithm gets wrong, which a `kernel.winograd` then computes directly.

Its rounding error is relative to the largest values in a tile, so it drowns a result that is far smaller. One test
looks at the input, and finds windows that are faint in every channel. The other looks at each output channel, and so
also finds what comes of zeros in the weights, of overflow, and of NaN or infinities on either side.
"""

import operator
from collections.abc import Sequence
from functools import reduce

from fxdnn.dialects.native.builder import Value, Values
from fxdnn.lowering.codegen.vectors import fold

_FAINT = 2.0**-6
"""The rounding error is about 1e-6 of the tile's largest value, and should stay below 1e-4 of a window's."""
_BIT = 1 << 7
"""A factor of two, as a difference of `_logarithm`."""
_INFINITY = 255 * _BIT
_USUAL_LOSS = 9 * _BIT
"""How far a result may lie below the sum of its terms' magnitudes before its cancellation counts."""
_TOLERATED_LOSS = 11 * _BIT
"""For one channel of a tile in all. A lone result that loses more may be nothing but rounding error."""


def _larger(a: Value, b: Value) -> Value:
    return (a > b).select(a, b)


def peak(so_far: Value, value: Value) -> Value:
    """The largest magnitude in each lane."""
    return _larger(abs(value), so_far)


def is_faint(tile_peak: Value, pixel_peaks: Values) -> Value:
    """Whether any of the pixels is far smaller than the tile."""
    bound = fold(tile_peak, _larger) * _FAINT
    return reduce(operator.or_, (fold(pixel, _larger) < bound for pixel in pixel_peaks))


def _logarithm(x: Value) -> Value:
    """Of the magnitude, roughly: the exponent and the first digits."""
    return (x.bitcast("i32") >> 16) & 0x7FFF


def usual_floor(products: Sequence[Values]) -> Value:
    """The logarithm below which a result of a tile's products has cancelled more than is usual."""
    # Products cancel within the inside or within one edge. A corner goes into a single result.
    top, *middle, bottom = products
    edges = top[1:-1], bottom[1:-1], [row[0] for row in middle], [row[-1] for row in middle]
    inside = [product for row in middle for product in row[1:-1]]
    sums = (reduce(operator.add, map(abs, terms)) for terms in (inside, *edges))
    return _logarithm(reduce(_larger, sums)) - _USUAL_LOSS


def loss(result: Value, floor: Value) -> Value:
    """How far a result lies below the floor. One that is not finite has lost everything."""
    size = _logarithm(result)
    return (size < _INFINITY).select((floor - size).intrinsic("smax", 0), _INFINITY)


def is_too_much(losses: Value) -> Value:
    return fold(losses, lambda a, b: a.intrinsic("smax", b)) > _TOLERATED_LOSS
