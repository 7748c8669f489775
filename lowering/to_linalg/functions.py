"""The scalar code of each pointwise function: the `math` op of its name, or else its own code from the table."""

import math
import operator
from collections.abc import Callable
from functools import reduce
from typing import Any

from xdsl.dialects.arith import Arith
from xdsl.dialects.math import Math

from fxdnn.dialects.native.builder import Value
from fxdnn.dialects.pointwise import FUNCTIONS
from fxdnn.dialects.support.types import FLOATS

Body = Callable[..., Value]
OPS: dict[str, Any] = {op.name: op for dialect in (Arith, Math) for op in dialect.operations}
MULTIPLIED = range(9)
"""Powers that become products. IREE's `math.powf` gives NaN for a negative base."""


class Unsupported(Exception):
    """Why the op at hand has no conversion."""


def upstream(name: str, *values: Value) -> Value:
    """Applies an op of `arith` or `math` whose operands and result have one type."""
    return values[0].function.pure(name, values, values[0].kind)


def math_op(name: str) -> Body:
    return lambda *values: upstream(f"math.{name}", *values)


exp, log, rsqrt, tanh = map(math_op, ("exp", "log", "rsqrt", "tanh"))


def sigmoid(x: Value) -> Value:
    return 1.0 / (exp(-x) + 1.0)


def _gelu(x: Value) -> Value:
    return x * 0.5 * (upstream("math.erf", x * math.sqrt(0.5)) + 1.0)


def _power(x: Value, y: Value) -> Value:
    if y.number is None or y.number not in ((*MULTIPLIED, 0.5, -0.5, -1, -2) if x.is_float else MULTIPLIED):
        return upstream("math.powf" if x.is_float else "math.ipowi", x, y)
    if abs(y.number) == 0.5:
        return upstream("math.sqrt" if y.number > 0 else "math.rsqrt", x)
    result = reduce(operator.mul, [x] * int(abs(y.number)) or [x.like(1)])
    return 1.0 / result if y.number < 0 else result


_FORMULAS: dict[str, Body] = {
    "sigmoid": sigmoid,
    "silu": lambda x: x * sigmoid(x),
    "gelu": _gelu,
    "spelled_gelu": _gelu,
    "gelu_tanh": lambda x: x * 0.5 * (tanh((x * x * x * 0.044715 + x) * math.sqrt(2 / math.pi)) + 1.0),
    "round": math_op("roundeven"),
}
"""For floats. The table's own code would do, but it is polynomials in which no other compiler knows the function."""


def code_of(name: str, dtype: str) -> Body:
    if name == "pow" and dtype != "bool":
        return _power
    if dtype in FLOATS and (name in _FORMULAS or f"math.{name}" in OPS):
        return _FORMULAS.get(name) or math_op(name)
    if dtype not in FUNCTIONS[name].dtypes:
        raise Unsupported(f"there is no code for {dtype}")
    return FUNCTIONS[name].emit
