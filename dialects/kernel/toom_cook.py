"""The matrices of Winograd's F(size, 3) along one axis: `y = output @ ((weight @ w) * (input @ x))`.

Both sides are evaluated at 0, at each of `POINTS[size]` and its negative, and at infinity, in that order.
"""

import math
from collections.abc import Sequence

Matrix = list[list[float]]

POINTS = {2: (1.0,), 4: (0.625, 1.5)}
"""Points that are nearly reciprocal lose fewer digits than 1 and 2. Their products are exact in f32."""


def _finite_points(size: int) -> list[float]:
    return [0.0, *(signed for point in POINTS[size] for signed in (point, -point))]


def polynomial(roots: Sequence[float]) -> list[float]:
    """The coefficients of the monic polynomial with these roots, lowest first."""
    result = [1.0]
    for root in roots:
        result = [lower - root * same for lower, same in zip([0.0, *result], [*result, 0.0], strict=True)]
    return result


def input_matrix(size: int) -> Matrix:
    points = _finite_points(size)
    return [*([*polynomial([q for q in points if q != p]), 0.0] for p in points), polynomial(points)]


def weight_matrix(size: int) -> Matrix:
    points = _finite_points(size)
    rows = [[p**power / math.prod(p - q for q in points if q != p) for power in range(3)] for p in points]
    return [*rows, [0.0, 0.0, 1.0]]


def output_matrix(size: int) -> Matrix:
    return [[*(p**power for p in _finite_points(size)), float(power == size - 1)] for power in range(size)]
