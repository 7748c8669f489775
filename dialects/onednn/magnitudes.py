"""How large a primitive's operands may be if no NaN is to reach a post-op that would turn it into a number."""

import math
from collections.abc import Sequence

from fxdnn.dialects.support.literals import Term

LARGEST = float.fromhex("0x1.fffffep127")
"""The largest finite f32."""
LOSE_NAN = frozenset({"relu", "clip", "hardsigmoid", "logistic", "spelled_gelu"})
"""The CPU's maximum and minimum drop NaN, as does the scalar `logistic` that some convolutions use. With AVX-512,
oneDNN's GELU makes a NaN of infinity."""

_MOST_TERMS = 2.0**32
"""Of one element of a product, with a factor to spare for rounding."""
_LIMITS = [2.0**exponent for exponent in range(47, 15, -1)]
"""Ordinary data would exceed a smaller one."""


def _after(term: Term, size: float, limit: float) -> float:
    """A bound on a post-op's result, given one on its input and one on its tensor. Infinite if it may make a NaN."""
    match term.name:
        case "div" | "sqrt":
            return math.inf
        case "add" | "sub" | "sum":
            return size + limit
        case "mul":
            return size * limit
        case "linear":
            return size * abs(term.args[0]) + abs(term.args[1])
        case "leaky_relu":
            return size * max(1, abs(term.args[0]))
        case "clip" | "saturate":
            low, high = term.args
            return max(abs(min(max(end, low), high)) for end in (-size, size))
        case "logistic" | "tanh" | "hardsigmoid":
            return 1
    return size + 1


def safe_magnitude(post_ops: Sequence[Term]) -> float | None:
    """A limit for the operands of a product, within which each post-op that needs it gets finite numbers.

    None if there is no useful one, as after a division, where 0 / 0 makes a NaN.
    """
    last = max((n for n, term in enumerate(post_ops) if term.name in LOSE_NAN), default=0)

    def is_safe(limit: float) -> bool:
        size = _MOST_TERMS * limit * limit
        return all((size := _after(term, size, limit)) < LARGEST for term in post_ops[:last])

    return next(filter(is_safe, _LIMITS), None)
