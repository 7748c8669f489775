"""Pointwise ops of other packages, and the functions that their vector code builds on."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from functools import partial, wraps
from typing import Any

from fxdnn.catalog import DIALECTS
from fxdnn.dialects import fx
from fxdnn.dialects.fx.elementwise import define_op
from fxdnn.dialects.native.builder import Function, Type, Value
from fxdnn.dialects.pointwise import FUNCTIONS, PointwiseFunction
from fxdnn.dialects.pointwise.table import UP_TO_F32
from fxdnn.dialects.support.base import require
from fxdnn.dialects.support.errors import FxdnnError, blaming, suggestion
from fxdnn.dialects.vec.ops import pointwise

VECTOR_FUNCTIONS = (
    *("sqrt", "rsqrt", "exp", "log", "log1p", "pow", "sin", "cos", "erf", "floor", "ceil", "round"),
    *("relu", "sigmoid", "tanh", "silu", "gelu", "gelu_tanh", "maximum", "minimum", "clamp"),
)


def _call(name: str, *items: Any) -> Value:
    function, first = FUNCTIONS[name], next((item for item in items if isinstance(item, Value)), None)
    if first is None and name in ("maximum", "minimum") and len(items) == 2:
        return (max if name == "maximum" else min)(items)  # A size is a value only where it is symbolic.
    if first is None or len(items) != len(function.parameters):
        raise FxdnnError(f"vmath.{name} takes {', '.join(function.parameters)}, and at least one must be a value")
    if first.kind not in (("f32",) if name == "pow" else function.dtypes):
        raise FxdnnError(f"vmath.{name} cannot take {first.kind}")
    if name in ("maximum", "minimum") and not first.is_float:
        return first.function.elementwise(name[:3], *items)  # The count of a `vec.parallel` can hold only these.
    if name == "clamp" and not first.is_float:
        return _call("minimum", _call("maximum", *items[:2]), items[2])
    return pointwise(name, first.function.unify(*items))


class _VectorMath:
    """The code of fxdnn's own pointwise ops, as functions of values and numbers."""

    def __getattr__(self, name: str) -> Callable[..., Value]:
        if name not in VECTOR_FUNCTIONS:
            raise AttributeError(f"vmath has no function '{name}'{suggestion(name, VECTOR_FUNCTIONS)}")
        return partial(_call, name)


vmath = _VectorMath()


def pointwise_op(name: str, code: Callable[..., Value], *, reference: Callable[..., Any]) -> type[fx.PointwiseOp]:
    """The class of a new op, which fuses into loops and tails. `reference(torch, *tensors)` is its meaning."""
    dialect, _, rest = str(name).partition(".")
    if not (dialect.isidentifier() and rest) or dialect in DIALECTS:
        raise FxdnnError(f"a pointwise op is named after a dialect of its own, as 'mine.softcap' is, not {name!r}")

    @wraps(code)
    def emit(*values: Value) -> Value:
        with blaming(f"the code of {name}", code):
            result = code(*(values := values[0].function.unify(*values)))
            require(isinstance(result, Value) and result.kind == "f32", "it must return an f32 value")
            return result.splat(values[0].lanes)

    @wraps(reference)
    def meaning(*arguments: Any) -> Any:
        with blaming(f"the reference of {name}", reference):
            return reference(*arguments)

    parameters = tuple(inspect.signature(code).parameters)
    with blaming(f"the code of {name}", code):
        require(parameters, "it must have a parameter")
        op_type = define_op(name, name, parameters, code.__module__)
    with blaming(f"the reference of {name}", reference):
        fits = len(inspect.signature(reference).parameters) == 1 + len(parameters)
        require(fits, f"it must take the module torch, and then {', '.join(parameters)}")
    # This first run finds mistakes at once, and counts the instructions.
    trial = Function(name, [Type("f32", 4)] * len(parameters))
    emit(*trial.parameters)
    FUNCTIONS[name] = PointwiseFunction(
        name,
        emit,
        reference=meaning,
        dtypes=UP_TO_F32,
        cost=max(len(trial.body.steps), 1),
        in_tails=True,
        jumps_at_zero=parameters,  # Nothing is known of the function, so no rewrite may count on its being smooth.
    )
    fx.POINTWISE[name] = op_type
    return op_type
