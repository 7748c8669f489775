"""Every pointwise function. One `define` adds an op; `PointwiseFunction` says what its keywords mean."""

import math
import operator
from collections.abc import Callable
from typing import Any

from fxdnn.dialects.native.builder import Value
from fxdnn.dialects.pointwise import elementary
from fxdnn.dialects.pointwise.function import define
from fxdnn.dialects.support.types import FLOATS, INTEGERS, ORDINARY

NUMBERS = FLOATS | INTEGERS
UP_TO_F32 = FLOATS - {"f64"}


def _extreme(x: Value, y: Value, beats: Callable[[Value, Value], Value]) -> Value:
    """Keeps NaN from either side."""
    if x.number is None and y.number is not None:
        x, y = y, x
    wins = beats(x, y)
    if x.is_float and (x.number is None or math.isnan(x.number)):
        wins |= x.ne(x)
    return wins.select(x, y)


def maximum(x: Value, y: Value) -> Value:
    return x | y if x.kind == "i1" else _extreme(x, y, operator.gt)


def minimum(x: Value, y: Value) -> Value:
    return x & y if x.kind == "i1" else _extreme(x, y, operator.lt)


def _clamp(x: Value, low: Value, high: Value) -> Value:
    return minimum(maximum(x, low), high)


def _saturate(x: Value, low: Value, high: Value) -> Value:
    """A clamp that turns NaN into `low`, since LLVM leaves its conversion to an integer undefined."""
    x = (x > low).select(x, low)
    return (x < high).select(x, high)


def _larger_magnitude(magnitude: Value, x: Value) -> Value:
    """As integers, magnitudes keep their order, and NaN is the largest."""
    whole = f"i{x.kind[1:]}"
    return magnitude.bitcast(whole).intrinsic("smax", abs(x).bitcast(whole)).bitcast(x.kind)


def _ramp(x: Value) -> Value:
    return _clamp(x + 3.0, x.like(0), x.like(6)) * (1 / 6)


def _overloads(name: str) -> list[str]:
    return [f"{name}.Tensor", f"{name}.Scalar"]


# Functions of one number.
define("abs", lambda x: abs(x), aten=["abs"], dtypes=NUMBERS, in_tails=True)
define("neg", lambda x: -x, aten=["neg"], dtypes=NUMBERS, in_tails=True, recomputed=True)
define("reciprocal", lambda x: 1.0 / x, aten=["reciprocal"], cost=16, jumps_at_zero=["x"])
define("sqrt", lambda x: x.intrinsic("sqrt"), aten=["sqrt"], cost=24, in_tails=True, positive=True)
define("rsqrt", lambda x: 1.0 / x.intrinsic("sqrt"), aten=["rsqrt"], cost=40, jumps_at_zero=["x"], positive=True)
define("exp", elementary.exp, aten=["exp"], cost=24)
define("log", elementary.log, aten=["log"], cost=24, jumps_at_zero=["x"], positive=True)
define("log1p", elementary.log1p, aten=["log1p"], cost=24)
define("sin", elementary.sin, aten=["sin"], dtypes=UP_TO_F32, cost=24)
define("cos", elementary.cos, aten=["cos"], dtypes=UP_TO_F32, cost=24)
define("erf", elementary.erf, aten=["erf"], dtypes=UP_TO_F32, cost=24)
define("floor", lambda x: x.intrinsic("floor") if x.is_float else x, aten=["floor"], dtypes=NUMBERS)
define("ceil", lambda x: x.intrinsic("ceil") if x.is_float else x, aten=["ceil"], dtypes=NUMBERS)
define("round", lambda x: x.intrinsic("roundeven"), aten=["round"], in_tails=True)

# Activations.
define("relu", lambda x: maximum(x, x.like(0)), aten=["relu"], dtypes=NUMBERS, in_tails=True)
define("sigmoid", elementary.sigmoid, aten=["sigmoid"], cost=24, in_tails=True)
define("tanh", elementary.tanh, aten=["tanh"], cost=24, in_tails=True)
define("silu", elementary.silu, aten=["silu"], cost=24, in_tails=True)
define("hardswish", lambda x: x * _ramp(x), aten=["hardswish"], cost=5, in_tails=True)
define("hardsigmoid", _ramp, aten=["hardsigmoid"], cost=4, in_tails=True)
define(
    "leaky_relu",
    lambda x, slope: (x > 0).select(x, x * slope),
    aten=["leaky_relu"],
    reference=lambda torch, x, slope: torch.nn.functional.leaky_relu(x, slope),  # ATen takes no tensor as the slope.
    cost=2,
    in_tails=True,
    numbers="exact",
)
define(
    "gelu",
    elementary.gelu,
    reference=lambda torch, x: torch.nn.functional.gelu(x),
    dtypes=UP_TO_F32,
    cost=24,
    in_tails=True,
)
define(
    "gelu_tanh",
    elementary.gelu_tanh,
    reference=lambda torch, x: torch.nn.functional.gelu(x, approximate="tanh"),
    cost=28,
    in_tails=True,
)
define(
    "spelled_gelu",
    elementary.gelu,
    reference=lambda torch, x: x.where(x > 10, torch.nn.functional.gelu(x)),
    dtypes=UP_TO_F32,
    cost=24,
    in_tails=True,
)

# Arithmetic. The importer converts `add` and `sub` itself, since ATen's take a factor too.
_RING: dict[str, Any] = {"dtypes": ORDINARY, "in_tails": True, "recomputed": True, "commutative": True}
define("add", lambda x, y: x | y if x.kind == "i1" else x + y, numbers="rounded", **_RING)
define("sub", lambda x, y: x - y, dtypes=NUMBERS, in_tails=True, recomputed=True, numbers="rounded")
define("mul", lambda x, y: x & y if x.kind == "i1" else x * y, aten=_overloads("mul"), numbers="exact", **_RING)
define("div", lambda x, y: x / y, aten=_overloads("div"), cost=16, in_tails=True, numbers="exact", jumps_at_zero=["y"])
define(
    "pow",
    elementary.power,
    aten=["pow.Tensor_Scalar", "pow.Tensor_Tensor", "pow.Scalar"],
    dtypes=NUMBERS,  # In f64 and integers, only the few powers that `kernel.spaces` lists.
    cost=128,
    numbers="rounded",
)

# Bounds and choices.
define("maximum", maximum, aten=["maximum"], dtypes=ORDINARY, cost=2, commutative=True)
define("minimum", minimum, aten=["minimum"], dtypes=ORDINARY, cost=2, commutative=True)
define("clamp", _clamp, dtypes=NUMBERS, cost=2, in_tails=True)
define(
    "saturate",
    _saturate,
    reference=lambda torch, x, low, high: (above := x.where(x > low, low)).where(above < high, high),
    cost=2,
    in_tails=True,
)
define("where", lambda condition, x, y: condition.select(x, y), aten=["where.self"], dtypes=ORDINARY, recomputed=True)

# Logic.
_BITWISE: dict[str, Any] = {"dtypes": ORDINARY - FLOATS, "recomputed": True, "commutative": True}
define("bitwise_and", lambda x, y: x & y, aten=_overloads("bitwise_and"), **_BITWISE)
define("bitwise_or", lambda x, y: x | y, aten=_overloads("bitwise_or"), **_BITWISE)
_PREDICATE: dict[str, Any] = {"dtypes": ORDINARY, "recomputed": True, "predicate": True, "numbers": "rounded"}
define("logical_not", lambda x: x.eq(0), aten=["logical_not"], **_PREDICATE)
define("eq", lambda x, y: x.eq(y), aten=_overloads("eq"), commutative=True, **_PREDICATE)
define("ne", lambda x, y: x.ne(y), aten=_overloads("ne"), commutative=True, **_PREDICATE)


def _ordering(compare: Callable[[Value, Value], Value]) -> Callable[[Value, Value], Value]:
    def widen(value: Value) -> Value:
        return value.to("i32", unsigned=True) if value.kind == "i1" else value

    return lambda x, y: compare(widen(x), widen(y))


for _name in ("lt", "le", "gt", "ge"):
    define(_name, _ordering(getattr(operator, _name)), aten=_overloads(_name), **_PREDICATE)

# Steps of softmax, the norms and the scales of int8.
define("mul_add", lambda x, factor, addend: x.mul_add(factor, addend), is_op=False)
define("larger_magnitude", _larger_magnitude, cost=2, is_op=False)
define("exp_of_negative", elementary.exp_of_negative, cost=24, is_op=False)
define("quick_exp_of_negative", elementary.quick_exp_of_negative, cost=20, is_op=False)
