"""Rules that recognise softmax and layer norm spelled out in reductions and pointwise ops."""

import math
from collections.abc import Iterator
from typing import Any

from xdsl.ir import Operation, SSAValue

from fxdnn.dialects import fx
from fxdnn.dialects.effects import Effects
from fxdnn.dialects.support.types import FLOATS, tensor
from fxdnn.passes.engine.patterns import Bindings, Capture, Pattern, X, as_pattern, number_named, ops, tensor_named
from fxdnn.passes.engine.rules import Decline, Match, rule

_DIMS = Capture("dims")
_EPS = number_named("eps")


class _AtenReduction(Pattern):
    """Matches one result of an ATen reduction of `operand` that keeps its axes, and captures those as `dims`."""

    def __init__(self, target: str, operand: Pattern, result: int = 0, **options: Any) -> None:
        self.call = ops.call(f"aten.{target}")
        self.operand, self.result, self.options = as_pattern(operand), result, options

    def match(self, value: Any, bindings: Bindings) -> Iterator[Bindings]:
        for bound in self.call.match(value, bindings):
            op = value.op
            given = dict(zip(("self", "dim"), op.args, strict=False)) | dict(op.kwargs)
            rank, dims = tensor(value).rank, given.get("dim")
            dims = (dims,) if isinstance(dims, int) else dims
            fits = value.index == self.result and all(given.get(k) == v for k, v in self.options.items())
            if fits and dims and rank and tensor(given["self"]).rank == rank:
                with_dims = bound.capture("dims", tuple(sorted(dim % rank for dim in dims)))
                yield from self.operand.match(given["self"], with_dims) if with_dims else ()


def _over(numerator: Pattern, denominator: Pattern) -> Pattern:
    return ops.div(numerator, denominator) | ops.mul(numerator, ops.reciprocal(denominator) | ops.div(1, denominator))


def _in_one_float(x: SSAValue, match: Match) -> bool:
    dtype = tensor(x).dtype
    return dtype in FLOATS and all(tensor(op.results[0]).dtype == dtype for op in match.ops)


_SHIFTED = ops.sub(X, ops.amax(X, dims=_DIMS) | _AtenReduction("max.dim", X))
_EXP = ops.exp(_SHIFTED)
_TOTAL = ops.sum(_EXP, dims=_DIMS)


@rule(
    _over(_EXP, _TOTAL) | ops.sub(_SHIFTED, ops.log(_TOTAL)),
    guard=lambda x, dims, match: len(dims) == 1 and _in_one_float(x, match),
)
def spelled_softmax(x: SSAValue, dims: tuple[int, ...], root: fx.PointwiseOp) -> Operation:
    return fx.SoftmaxOp(x, dim=dims[0], log=root.FUNCTION == "sub", type=root.type)


_BARE_EXP = ops.exp(Capture("x", lambda x: getattr(x.owner, "FUNCTION", None) != "sub"))


@rule(_over(_BARE_EXP, ops.sum(_BARE_EXP)))
def unshifted_softmax() -> Decline:
    return Decline("the maximum is not subtracted first, so this overflows where a softmax would not")


_HIDDEN = ops.eq(X, -math.inf)
_EMPTY_ROW = _AtenReduction("all.dim", _HIDDEN) | ops.logical_not(_AtenReduction("any.dim", ops.logical_not(_HIDDEN)))


@rule(
    ops.where(_EMPTY_ROW, 0, ops.softmax(X, log=False).named("softmax")),
    guard=lambda softmax, dims, root: dims == (softmax.dim,) and root.type.dtype == softmax.type.dtype,
)
def softmax_with_empty_rows(softmax: fx.SoftmaxOp) -> Operation:
    return softmax.changed(empty_rows="zero")


def _centered() -> Pattern:
    return ops.sub(X, ops.mean(X, dims=_DIMS) | _AtenReduction("var_mean.correction", X, 1, correction=0))


_CENTERED, _ALSO_CENTERED = _centered(), _centered()
_VARIANCE = (
    ops.mean(ops.pow(_ALSO_CENTERED, 2) | ops.mul(_ALSO_CENTERED, _ALSO_CENTERED), dims=_DIMS)
    | _AtenReduction("var.correction", X, correction=0)
    | _AtenReduction("var_mean.correction", X, correction=0)
)
_STEADIED = ops.add(_VARIANCE, _EPS)
_NUMERATOR = _CENTERED | ops.mul(_CENTERED, tensor_named("weight"))


def _is_row(value: SSAValue, x: SSAValue, axes: int) -> bool:
    """Whether `value` has one entry for each element of a row of `x`, and is the same for all rows."""
    given, source = tensor(value), tensor(x)
    fits = given.shape[-axes:] == source.shape[-axes:] and set(given.shape[:-axes]) <= {1}
    return fits and given.dtype == source.dtype and given.rank <= source.rank


def _as_row(value: SSAValue, axes: int) -> SSAValue:
    return fx.reshape(value, tensor(value).shape[-axes:])


def _is_layer_norm(x: SSAValue, dims: tuple[int, ...], weight: SSAValue | None, match: Match) -> bool | Decline:
    if not _in_one_float(x, match) or (weight is not None and not _is_row(weight, x, len(dims))):
        return False
    return dims[0] == tensor(x).rank - len(dims) or Decline("a layer norm covers the last axes, and this does not")


@rule(
    _over(_NUMERATOR, ops.sqrt(_STEADIED) | ops.pow(_STEADIED, 0.5))
    | ops.mul(_NUMERATOR, ops.rsqrt(_STEADIED) | ops.pow(_STEADIED, -0.5)),
    guard=_is_layer_norm,
)
def spelled_layer_norm(x: SSAValue, dims: tuple[int, ...], eps: float, weight: SSAValue | None) -> Operation:
    row = None if weight is None else _as_row(weight, len(dims))
    return fx.LayerNormOp(x, row, eps=float(eps), axes=len(dims), type=tensor(x).dense())


def _is_parameter(row: SSAValue, norm: fx.LayerNormOp, effects: Effects) -> bool:
    same_dtypes = all(tensor(operand).dtype == norm.type.dtype for operand in norm.operands)
    return same_dtypes and row is not norm.result and effects.is_constant(row) and _is_row(row, norm.result, norm.axes)


_ROW = tensor_named("row")


@rule(
    ops.mul(ops.layer_norm(weight=None, bias=None).named("norm"), _ROW)
    | ops.add(ops.layer_norm(bias=None).named("norm"), _ROW),
    guard=_is_parameter,
)
def layer_norm_parameter(norm: fx.LayerNormOp, row: SSAValue, root: fx.PointwiseOp) -> Operation:
    vector = _as_row(row, norm.axes)
    return norm.changed(weight=vector) if root.FUNCTION == "mul" else norm.changed(bias=vector)
