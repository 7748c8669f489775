"""The code for each pointwise function, on registers of one kind."""

import math
import operator
from collections.abc import Callable
from typing import NamedTuple

from fxdnn.lowering.codegen import elementary
from fxdnn.lowering.codegen.builder import Value


def _extreme(a: Value, b: Value, beats: Callable[[Value, Value], Value]) -> Value:
    """Keeps NaN from either side."""
    if a.number is None and b.number is not None:
        a, b = b, a
    wins = beats(a, b)
    if a.is_float and (a.number is None or math.isnan(a.number)):
        wins |= a.ne(a)
    return wins.select(a, b)


def maximum(a: Value, b: Value) -> Value:
    return a | b if a.kind == "i1" else _extreme(a, b, operator.gt)


def minimum(a: Value, b: Value) -> Value:
    return a & b if a.kind == "i1" else _extreme(a, b, operator.lt)


def _saturate(x: Value, low: Value, high: Value) -> Value:
    """A clamp that turns NaN into `low`, since LLVM leaves its conversion to an integer undefined."""
    x = (x > low).select(x, low)
    return (x < high).select(x, high)


def _sqrt(x: Value) -> Value:
    return x.intrinsic("sqrt")


def _ramp(x: Value) -> Value:
    return minimum(maximum(x + 3.0, x.like(0)), x.like(6))


def _comparison(compare: Callable[[Value, Value], Value]) -> Callable[[Value, Value], Value]:
    def widen(value: Value) -> Value:
        return value.to("i32", unsigned=True) if value.kind == "i1" else value

    return lambda a, b: compare(widen(a), widen(b))


class Code(NamedTuple):
    emit: Callable[..., Value]
    cost: int = 1
    """About how many vector instructions it takes."""


FUNCTIONS: dict[str, Code] = {
    "abs": Code(abs),
    "neg": Code(operator.neg),
    "add": Code(lambda a, b: a | b if a.kind == "i1" else a + b),
    "sub": Code(operator.sub),
    "mul": Code(lambda a, b: a & b if a.kind == "i1" else a * b),
    "div": Code(operator.truediv, 16),
    "mul_add": Code(Value.mul_add),
    "reciprocal": Code(lambda x: 1.0 / x, 16),
    "sqrt": Code(_sqrt, 24),
    "rsqrt": Code(lambda x: 1.0 / _sqrt(x), 40),
    "floor": Code(lambda x: x.intrinsic("floor") if x.is_float else x),
    "ceil": Code(lambda x: x.intrinsic("ceil") if x.is_float else x),
    "round": Code(lambda x: x.intrinsic("roundeven")),
    "saturate": Code(_saturate, 2),
    "maximum": Code(maximum, 2),
    "minimum": Code(minimum, 2),
    "relu": Code(lambda x: maximum(x, x.like(0))),
    "clamp": Code(lambda x, low, high: minimum(maximum(x, low), high), 2),
    "leaky_relu": Code(lambda x, slope: (x > 0).select(x, x * slope), 2),
    "hardsigmoid": Code(lambda x: _ramp(x) * (1 / 6), 4),
    "hardswish": Code(lambda x: x * (_ramp(x) * (1 / 6)), 5),
    "where": Code(Value.select),
    "logical_not": Code(lambda x: x.eq(0)),
    "bitwise_and": Code(operator.and_),
    "bitwise_or": Code(operator.or_),
    "eq": Code(Value.eq),
    "ne": Code(Value.ne),
    **{name: Code(_comparison(getattr(operator, name))) for name in ("lt", "le", "gt", "ge")},
    "silu": Code(lambda x: x * elementary.sigmoid(x), 24),
    "pow": Code(elementary.power, 128),
    **{
        name: Code(getattr(elementary, name), 24)
        for name in ("exp", "exp_of_negative", "log", "log1p", "sin", "cos", "erf", "sigmoid", "tanh")
    },
    **dict.fromkeys(("gelu", "spelled_gelu"), Code(elementary.gelu, 24)),
    "gelu_tanh": Code(elementary.gelu_tanh, 28),
}


class Reducer(NamedTuple):
    combine: Callable[[Value, Value], Value]
    start: Callable[[str], float]
    """The neutral number for a kind of register."""


def _lowest(kind: str) -> float:
    return -math.inf if kind[0] == "f" else -(2 ** (int(kind[1:]) - 1))


REDUCERS: dict[str, Reducer] = {
    "sum": Reducer(operator.add, lambda kind: 0),
    "max": Reducer(maximum, _lowest),
    "max_skipping_nan": Reducer(lambda best, x: (x > best).select(x, best), _lowest),
}
