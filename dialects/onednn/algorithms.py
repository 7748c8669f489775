"""oneDNN's pointwise algorithms, each in one row: its number, its meaning, and the fx function that lowers to it."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

from fxdnn.dialects.support.literals import Term


class Algorithm(NamedTuple):
    number: int
    """Its `dnnl_alg_kind_t`, the same from 3.2 to 3.13."""
    function: str
    """The fx function that lowers to it."""
    takes: int = 0
    """How many of oneDNN's `alpha` and `beta` it takes."""
    fixed: tuple[float, ...] = ()
    """Those at which it is that function. If there are none, they are the function's own parameters."""
    formula: Callable[..., Any] | None = None
    """Its meaning on a tensor and its arguments, where that is not the function's."""
    bound: Callable[..., float] = lambda size, *args: size + 1
    """A bound on its result, given one on its input and its arguments. Infinite if it may make a NaN."""
    loses_nan: bool = False
    """The CPU's maximum and minimum drop NaN, as does the scalar `logistic` that some convolutions use. With AVX-512,
    oneDNN's GELU makes a NaN of infinity."""


def _ramp(x: Any, alpha: float, beta: float) -> Any:
    return (alpha * x + beta).clamp(0, 1)


def _clipped(size: float, low: float, high: float) -> float:
    return max(abs(min(max(end, low), high)) for end in (-size, size))


ELTWISE = {
    "relu": Algorithm(32, "relu", loses_nan=True),
    "leaky_relu": Algorithm(32, "leaky_relu", 1, bound=lambda size, slope: size * max(1, abs(slope))),
    "tanh": Algorithm(33, "tanh", bound=lambda size: 1),
    "abs": Algorithm(36, "abs"),
    "sqrt": Algorithm(37, "sqrt", bound=lambda size: math.inf),
    "linear": Algorithm(38, "neg", 2, (-1.0, -0.0), lambda x, a, b: a * x + b, lambda n, a, b: n * abs(a) + abs(b)),
    "hardsigmoid": Algorithm(40, "hardsigmoid", 2, (1 / 6, 0.5), _ramp, bound=lambda *_: 1, loses_nan=True),
    "logistic": Algorithm(41, "sigmoid", bound=lambda size: 1, loses_nan=True),
    "gelu_tanh": Algorithm(43, "gelu_tanh"),
    "swish": Algorithm(44, "silu", 1, (1.0,), lambda x, alpha: x * (alpha * x).sigmoid()),
    "clip": Algorithm(46, "clamp", 2, bound=_clipped, loses_nan=True),
    "saturate": Algorithm(46, "saturate", 2, bound=_clipped),
    "gelu_erf": Algorithm(49, "gelu"),
    "spelled_gelu": Algorithm(49, "spelled_gelu", loses_nan=True),
    "round": Algorithm(50, "round"),
    "hardswish": Algorithm(52, "hardswish", 2, (1 / 6, 0.5), lambda x, alpha, beta: x * _ramp(x, alpha, beta)),
}
"""To oneDNN, `spelled_gelu` is `gelu_erf` and `saturate` is `clip`. They differ in what `keep_nan` makes of them."""

BINARY = {
    "add": Algorithm(0x1FFF0, "add", bound=lambda size, other: size + other),
    "sub": Algorithm(0x1FFF5, "sub", bound=lambda size, other: size + other),
    "mul": Algorithm(0x1FFF1, "mul", bound=lambda size, other: size * other),
    "div": Algorithm(0x1FFF4, "div", bound=lambda size, other: math.inf),
}

POST_OPS = ELTWISE | BINARY | {"sum": BINARY["add"]}
"""A `sum` is an `add` of what the result's memory holds."""
LOSE_NAN = frozenset(name for name, algorithm in ELTWISE.items() if algorithm.loses_nan)
TERMS = {algorithm.function: Term(name, algorithm.fixed) for name, algorithm in ELTWISE.items()}
"""The post-op for each fx function that has one, less the function's own parameters."""
