"""How large a primitive's operands may be if no NaN is to reach a post-op that would turn it into a number."""

from collections.abc import Sequence

from fxdnn.dialects.onednn.algorithms import ELTWISE, LOSE_NAN, POST_OPS
from fxdnn.dialects.support.literals import Term

LARGEST = float.fromhex("0x1.fffffep127")
"""The largest finite f32."""

_MOST_TERMS = 2.0**32
"""Of one element of a product, with a factor to spare for rounding."""
_LIMITS = [2.0**exponent for exponent in range(47, 15, -1)]
"""Ordinary data would exceed a smaller one."""


def _after(term: Term, size: float, limit: float) -> float:
    """A bound on a post-op's result, given one on its input and one on its tensor. Infinite if it may make a NaN."""
    return POST_OPS[term.name].bound(size, *(term.args if term.name in ELTWISE else [limit]))


def safe_magnitude(post_ops: Sequence[Term]) -> float | None:
    """A limit for the operands of a product, within which each post-op that needs it gets finite numbers.

    None if there is no useful one, as after a division, where 0 / 0 makes a NaN.
    """
    last = max((n for n, term in enumerate(post_ops) if term.name in LOSE_NAN), default=0)

    def is_safe(limit: float) -> bool:
        size = _MOST_TERMS * limit * limit
        return all((size := _after(term, size, limit)) < LARGEST for term in post_ops[:last])

    return next(filter(is_safe, _LIMITS), None)
