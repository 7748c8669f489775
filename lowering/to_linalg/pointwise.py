"""Pointwise ops, and the calls of ATen that are pointwise."""

import operator
from collections.abc import Callable
from typing import Any

from fxdnn.dialects import fx
from fxdnn.dialects.kernel.spaces import holds, is_integer, working_dtype
from fxdnn.dialects.native.builder import Value
from fxdnn.dialects.pointwise import FUNCTIONS
from fxdnn.dialects.support.types import FLOATS
from fxdnn.lowering.to_linalg.builder import Builder, Tensor, converts
from fxdnn.lowering.to_linalg.functions import MULTIPLIED, Body, Unsupported, code_of, math_op, upstream
from fxdnn.lowering.to_linalg.scalars import rounded


def _apply(b: Builder, op: Any, code: Body, values: list[Any], dtypes: list[str], *, exact: bool = False) -> Tensor:
    """Runs code on tensors and numbers, each converted to its dtype. An `exact` number is not rounded to 16 bits."""

    def body(*elements: Value) -> Value:
        remaining = iter(elements)

        def operand(value: Any, dtype: str) -> Value:
            if isinstance(value, Tensor):
                return next(remaining) if value.dtype == dtype else rounded(next(remaining), dtype)
            number = b.number(value, dtype)
            is_held = number.number in MULTIPLIED or (dtype in FLOATS and number.number in (0.5, -0.5, -1, -2))
            return number if exact or is_held else rounded(number, dtype)

        return code(*map(operand, values, dtypes))

    return b.map(op.type.dtype, op.type.shape, body, *(value for value in values if isinstance(value, Tensor)))


@converts(fx.PointwiseOp)
def _pointwise(b: Builder, op: fx.PointwiseOp, /, **arguments: Any) -> Tensor:
    dtype, values = working_dtype(op), list(arguments.values())
    dtypes = ["bool" if op.FUNCTION == "where" and not position else dtype for position in range(len(values))]
    return _apply(b, op, code_of(op.FUNCTION, dtype), values, dtypes, exact=op.function.numbers == "exact")


@converts(fx.QuantizeOp)
def _quantize(b: Builder, op: fx.QuantizeOp, x: Tensor, scale: Any, zero_point: Any, low: int, high: int) -> Tensor:
    def code(x: Value, inverse: Value, zero: Value) -> Value:
        steps = upstream("math.roundeven", x * inverse) + zero
        return FUNCTIONS["saturate"].emit(steps, x.like(low), x.like(high))

    inverse = b.map(scale.dtype, scale.shape, lambda s: 1.0 / s, scale) if isinstance(scale, Tensor) else 1 / scale
    return _apply(b, op, code, [x, inverse, zero_point], ["f32"] * 3)


@converts(fx.DequantizeOp)
def _dequantize(b: Builder, op: fx.DequantizeOp, x: Tensor, scale: Any, zero_point: Any) -> Tensor:
    return _apply(b, op, lambda x, zero, scale: (x - zero) * scale, [x, zero_point, scale], ["f32"] * 3)


def _in_result_dtype(code: Body) -> Callable[..., Tensor]:
    return lambda b, op, *values: _apply(b, op, code, list(values), [op.type.dtype] * len(values))


def _remainder(x: Value, y: Value) -> Value:
    if x.is_float:
        raise Unsupported("it takes floats")
    return x - _floor_divide(x, y) * y


def _floor_divide(x: Value, y: Value) -> Value:
    if x.is_float or not y.number:
        raise Unsupported("only integers that are divided by a literal other than 0 are converted")
    return upstream("arith.floordivsi", x, y)


# The calls that have no op of their own. PyTorch and `math` give these the same names.
_IN_MATH = "acos acosh asin asinh atan atan2 atanh cosh exp2 expm1 log10 log2 sinh tan"
_CALLS: dict[str, Body] = {f"{name}.default": math_op(name) for name in _IN_MATH.split()}
_CALLS |= {
    "trunc.default": lambda x: upstream("math.trunc", x) if x.is_float else x,
    "logical_and.default": operator.and_,
    "logical_or.default": operator.or_,
    "logical_xor.default": operator.xor,
    "bitwise_not.default": operator.invert,
    "bitwise_xor.Tensor": operator.xor,
    "floor_divide.default": _floor_divide,
    "remainder.Scalar": _remainder,
}
for _target, _function in _CALLS.items():
    converts(_target)(_in_result_dtype(_function))


@converts("div.Tensor_mode", "div.Scalar_mode")
def _divide(b: Builder, op: fx.CallOp, x: Any, y: Any, *, rounding_mode: str | None) -> Tensor:
    if rounding_mode != "floor":
        raise Unsupported(f"its rounding mode is {rounding_mode}")
    return _in_result_dtype(_floor_divide)(b, op, x, y)


@converts(*(target for f in FUNCTIONS.values() if f.predicate for target in f.aten if target.endswith(".Scalar")))
def _compare(b: Builder, op: fx.CallOp, x: Tensor, number: Any) -> Tensor:
    """A comparison stays a call if the number may not fit the tensor's dtype."""
    dtype = x.dtype if x.dtype in FLOATS else "f32" if not is_integer(number) else "i64"
    if x.dtype not in (dtype, "bool") and dtype == "i64" and not holds(x.dtype, number):
        raise Unsupported(f"{x.dtype} may not hold {number}")
    return _apply(b, op, FUNCTIONS[op.target.split(".")[1]].emit, [x, number], [dtype] * 2)


@converts("isnan.default")
def _is_nan(b: Builder, op: fx.CallOp, x: Tensor) -> Tensor:
    return b.map("bool", x.shape, lambda value: value.ne(value), x)
