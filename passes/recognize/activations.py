"""Rules that recognise activations spelled out in primitive ops."""

import math
from collections.abc import Iterator
from typing import Any

from xdsl.ir import Operation, SSAValue

from fxdnn.dialects import fx
from fxdnn.dialects.effects import Effects
from fxdnn.dialects.support.sizes import Expr
from fxdnn.dialects.support.types import FLOATS, tensor
from fxdnn.passes.analysis.formulas import VARIABLE, Formula, NoFormula, call, evaluate
from fxdnn.passes.engine.patterns import Capture, Pattern, X, number_named, ops
from fxdnn.passes.engine.rules import Decline, Match, Rule, rule, search
from fxdnn.passes.simplify.no_ops import widens

_MAX_OPS = 12
_ARITHMETIC = ("add", "sub", "mul", "div", "neg", "pow", "reciprocal")
_CURVES = ("erf", "tanh", "sigmoid", "exp", "clamp", "hardsigmoid")


def _spellings(x: Formula) -> list[tuple[str, Formula]]:
    cubic = math.sqrt(2 / math.pi) * (x + 0.044715 * x * x * x)
    logistic = call("reciprocal", 1 + call("exp", x * -1))
    ramps = [call("clamp", x + 3, 0, 6) * (1 / 6), call("clamp", x * (1 / 6) + 0.5, 0, 1)]
    return [
        ("sigmoid", logistic),
        ("sigmoid", 0.5 * call("tanh", 0.5 * x) + 0.5),
        ("tanh", 2 * call("sigmoid", 2 * x) + -1),
        ("silu", x * call("sigmoid", x)),
        ("silu", x * logistic),
        ("gelu", 0.5 * x * (1 + call("erf", x * math.sqrt(0.5)))),
        ("gelu_tanh", 0.5 * x * (1 + call("tanh", cubic))),
        ("gelu_tanh", x * call("sigmoid", 2 * cubic)),
        *(("hardsigmoid", ramp) for ramp in ramps),
        *(("hardswish", x * ramp) for ramp in (*ramps, call("hardsigmoid", x))),
    ]


_SPELLINGS = _spellings(VARIABLE)


def before_widening(value: SSAValue) -> SSAValue:
    cast = value.owner
    return cast.x if isinstance(cast, fx.CopyOp) and widens(tensor(cast.x).dtype, cast.type.dtype) else value


def _is_step(op: object, dtype: str) -> bool:
    return isinstance(op, fx.PointwiseOp) and op.FUNCTION in _ARITHMETIC + _CURVES and op.type.dtype == dtype


def _expression(root: fx.PointwiseOp, x: SSAValue) -> list[Any] | None:
    """The ops that compute `root` from `x` alone, each after its operands."""
    found: dict[Operation, None] = {}

    def visit(op: Any, depth: int) -> bool:
        if op not in found:
            if depth > _MAX_OPS or len(found) > _MAX_OPS or not _is_step(op, root.type.dtype):
                return False
            if not all(before_widening(value) is x or visit(value.owner, depth + 1) for value in op.operands):
                return False
            found[op] = None
        return True

    return list(found) if visit(root, 0) else None


def _function_of(steps: list[fx.PointwiseOp]) -> str | None:
    formulas: dict[SSAValue, Formula] = {}
    try:
        for op in steps:
            values = [formulas.get(v, VARIABLE) if isinstance(v, SSAValue) else v for v in op.values]
            if any(isinstance(value, Expr) for value in values):
                return None
            formulas[op.result] = evaluate(op.FUNCTION, values)
    except NoFormula:
        return None
    return next((name for name, formula in _SPELLINGS if formula.matches(formulas[steps[-1].result])), None)


def _find_spelling(root: fx.PointwiseOp, effects: Effects) -> Iterator[Match]:
    # Every path from the root leads to the variable, so it lies on that of the first operands.
    op: Any = root
    for _ in range(_MAX_OPS if root.type.dtype in FLOATS else 0):
        if not _is_step(op, root.type.dtype):
            return
        x = before_widening(op.operands[0])
        steps = _expression(root, x) or []
        curves = sum(step.FUNCTION in _CURVES for step in steps)
        if curves > 1:
            return
        if curves and (function := _function_of(steps)):
            casts = {v.owner: None for step in steps for v in step.operands if v is not x and before_widening(v) is x}
            yield Match(steps, root.results, {"function": function, "x": x}, list(casts))
        op = x.owner


def spelled_activation(strict_nan: bool) -> Rule:
    @search(_find_spelling, fx.PointwiseOp)
    def spelled_activation(function: str, x: SSAValue, root: fx.PointwiseOp) -> SSAValue:
        if strict_nan and function == "gelu":
            function = "spelled_gelu"
        return fx.pointwise(function, fx.cast(x, root.type.dtype))

    return spelled_activation


def _bounded(x: SSAValue, low: float, high: float) -> SSAValue:
    if (low, high) == (0, math.inf):
        return fx.pointwise("relu", x)
    return fx.pointwise("clamp", x, float(low), float(high))


def _keeps_float(x: SSAValue, root: fx.PointwiseOp) -> bool:
    return tensor(x).dtype == root.type.dtype and root.type.dtype in FLOATS


def _real(name: str) -> Capture:
    return Capture(name, lambda value: isinstance(value, int | float) and not math.isnan(value))


_BOUND, _FILL, _SLOPE = _real("bound"), _real("fill"), number_named("slope")


@rule(ops.maximum(X, _BOUND) | ops.minimum(X, _BOUND), guard=_keeps_float)
def extremum_to_clamp(x: SSAValue, bound: float, root: fx.PointwiseOp) -> SSAValue:
    return _bounded(x, bound, math.inf) if root.FUNCTION == "maximum" else _bounded(x, -math.inf, bound)


@rule(ops.clamp(X, 0, math.inf), guard=_keeps_float)
def clamp_to_relu(x: SSAValue) -> SSAValue:
    return fx.pointwise("relu", x)


def _less(a: Any, b: Any, name: str) -> Pattern:
    tests = ops.lt(a, b).shared() | ops.le(a, b).shared() | ops.gt(b, a).shared() | ops.ge(b, a).shared()
    return Capture(name, inner=tests)


_TEST = _less(X, _BOUND, "below") | _less(_BOUND, X, "above")


@rule(
    ops.where(_TEST, _FILL, X) | ops.where(_TEST, X, _FILL),
    guard=lambda x, root, bound, fill: bound == fill and _keeps_float(x, root),
)
def where_to_clamp(x: SSAValue, bound: float, below: SSAValue | None, root: fx.PointwiseOp) -> SSAValue | Decline:
    if root.argument("x") is x:
        return Decline("this where replaces NaN by the bound, which a relu or clamp does not")
    return _bounded(x, bound, math.inf) if below else _bounded(x, -math.inf, bound)


_SLOPED = ops.mul(X, _SLOPE).named("sloped")


def _is_leaky(x: SSAValue, slope: float, sloped: fx.PointwiseOp, root: fx.PointwiseOp) -> bool:
    fits = 0 < slope <= 1 if root.FUNCTION == "maximum" else math.isfinite(slope)
    return fits and _keeps_float(x, root) and _keeps_float(x, sloped)


@rule(
    ops.where(_less(0, X, "above"), X, _SLOPED) | ops.where(_less(X, 0, "below"), _SLOPED, X) | ops.maximum(X, _SLOPED),
    guard=_is_leaky,
)
def leaky_relu(x: SSAValue, slope: float) -> SSAValue:
    return fx.pointwise("leaky_relu", x, float(slope))


def _bounds(op: fx.PointwiseOp) -> list[Any]:
    return [0.0, math.inf] if op.FUNCTION == "relu" else op.values[1:]


def _can_stack(x: SSAValue, first: fx.PointwiseOp, root: fx.PointwiseOp) -> bool | Decline:
    pairs = _bounds(first), _bounds(root)
    if not (_keeps_float(x, first) and _keeps_float(x, root)):
        return False
    if not all(isinstance(bound, int | float) for pair in pairs for bound in pair):
        return Decline("a bound is not a literal number")
    return all(low <= high for low, high in pairs) or Decline("the bounds of a clamp are crossed or NaN")


_FIRST = ops.relu(X).named("first") | ops.clamp(X).named("first")


@rule(ops.relu(_FIRST) | ops.clamp(_FIRST), guard=_can_stack)
def stacked_clamps(x: SSAValue, first: fx.PointwiseOp, root: fx.PointwiseOp) -> SSAValue:
    low, high = _bounds(root)
    return _bounded(x, *(min(max(bound, low), high) for bound in _bounds(first)))
