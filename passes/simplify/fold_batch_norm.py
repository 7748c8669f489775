from dataclasses import dataclass
from typing import Any

from xdsl.ir import Operation, SSAValue

from fxdnn.dialects import fx
from fxdnn.dialects.effects import Effects
from fxdnn.dialects.support.types import tensor
from fxdnn.passes.analysis.channels import (
    LAYER,
    Layer,
    all_constant,
    as_vector,
    channel_axis,
    is_per_channel,
    without_idle_denormals,
)
from fxdnn.passes.engine.driver import RulePass
from fxdnn.passes.engine.patterns import Capture, ops
from fxdnn.passes.engine.rules import Decline, rule

_LARGEST_FACTOR = 2.0**16
"""A factor beyond this, or below its inverse, might push weights out of their dtype's range."""


def _working_dtype(op: Layer | fx.BatchNormOp) -> str:
    return "f64" if op.type.dtype == "f64" else "f32"


def _in_full_precision(value: SSAValue, dtype: str) -> SSAValue:
    """`value` in the working dtype. Autocast's cast of a weight is undone, so that it is rounded only once."""
    cast = value.owner
    is_undone = isinstance(cast, fx.CopyOp) and tensor(cast.x).dtype == dtype
    return cast.x if is_undone and isinstance(cast, fx.CopyOp) else fx.cast(value, dtype)


def _scale(norm: fx.BatchNormOp) -> SSAValue:
    scale = fx.pointwise("rsqrt", fx.pointwise("add", norm.variance, norm.eps, dtype=_working_dtype(norm)))
    return scale if norm.weight is None else fx.pointwise("mul", scale, norm.weight)


def _centred(norm: fx.BatchNormOp, bias: SSAValue | None) -> SSAValue:
    dtype = _working_dtype(norm)
    return fx.pointwise("sub", 0.0 if bias is None else _in_full_precision(bias, dtype), norm.mean, dtype=dtype)


def _along_channels(vector: SSAValue, norm: fx.BatchNormOp) -> SSAValue:
    return fx.reshape(vector, (tensor(norm.mean).shape[0], *[1] * (norm.type.rank - 2)))


def _scale_and_shift(norm: fx.BatchNormOp, bias: SSAValue | None = None) -> tuple[SSAValue, SSAValue]:
    """The vectors for which `norm(x + bias)` is `x * scale + shift`."""
    scale = _scale(norm)
    shift = fx.pointwise("mul", _centred(norm, bias), scale)
    return scale, shift if norm.bias is None else fx.pointwise("add", shift, norm.bias)


def _scaled_weight(layer: Layer, scale: SSAValue) -> SSAValue:
    dtype, shape = _working_dtype(layer), tensor(layer.weight).shape
    weight, ones = _in_full_precision(layer.weight, dtype), (1,) * (len(shape) - 2)
    if isinstance(layer, fx.ConvTransposeOp):
        weight = fx.reshape(weight, (layer.groups, shape[0] // layer.groups, *shape[1:]))  # type: ignore[operator]
        scale = fx.reshape(scale, (layer.groups, 1, shape[1], *ones))
    else:
        scale = fx.reshape(scale, (shape[0], 1, *ones))
    weight = fx.reshape(fx.pointwise("mul", weight, scale), shape)
    return fx.cast(without_idle_denormals(weight), tensor(layer.weight).dtype)


def _has_fixed_weights(layer: Layer, effects: Effects) -> bool:
    return all_constant(effects, layer.weight, layer.bias) and not tensor(layer.weight).symbols


def _can_fold(layer: Layer, root: fx.BatchNormOp, effects: Effects) -> bool | Decline:
    if not all_constant(effects, *root.operands[1:]):
        return Decline("the batch norm's statistics or parameters change from call to call")
    if not _has_fixed_weights(layer, effects):
        return Decline(f"the weights of {layer.name} change from call to call")
    return channel_axis(layer) == 1 or Decline("the batch norm's channels are not the linear's features")


def _as_tail(layer: Layer, norm: fx.BatchNormOp) -> SSAValue:
    """The norm as arithmetic in f16 that can join the layer's tail. Scaled weights might overflow or vanish."""
    result: SSAValue = layer.changed(bias=fx.cast(_centred(norm, layer.bias), "f16")).results[0]
    # The scale might too, so it takes two steps. The second corrects for the rounding of the first.
    scale = _scale(norm)
    first = fx.cast(fx.pointwise("clamp", fx.pointwise("sqrt", fx.pointwise("abs", scale)), 2.0**-14, 2.0**15), "f16")
    for factor in (first, fx.cast(fx.pointwise("div", scale, fx.cast(first, "f32")), "f16")):
        result = fx.pointwise("mul", result, _along_channels(factor, norm))
    if norm.bias is None:
        return result
    return fx.pointwise("add", result, _along_channels(fx.cast(norm.bias, "f16"), norm))


@rule(ops.batch_norm(LAYER), guard=_can_fold)
def fold_batch_norm(layer: Layer, root: fx.BatchNormOp) -> Operation | SSAValue:
    if layer.type.dtype == "f16":
        return _as_tail(layer, root)
    scale, shift = _scale_and_shift(root, layer.bias)
    return layer.changed(weight=_scaled_weight(layer, scale), bias=fx.cast(shift, layer.type.dtype))


def _can_scale(layer: Layer, factor: Any, root: fx.PointwiseOp, effects: Effects) -> bool | Decline:
    if not (is_per_channel(factor, layer) and all_constant(effects, factor) and _has_fixed_weights(layer, effects)):
        return False
    if root.type.dtype != layer.type.dtype:
        return Decline(f"the product is promoted from {layer.type.dtype} to {root.type.dtype}")
    if layer.type.dtype == "f16":
        return Decline("scaled weights might leave the narrow range of f16")
    if isinstance(factor, SSAValue) and not isinstance(factor.owner, fx.ConstantOp):
        return Decline("the factor is a weight, which may hold a zero or an infinity that a fold would turn into NaN")
    numbers = factor.owner.elements if isinstance(factor, SSAValue) else [factor]  # type: ignore[union-attr]
    if not all(1 / _LARGEST_FACTOR <= abs(number) <= _LARGEST_FACTOR for number in numbers):
        return Decline("the factor is zero, not finite, or so far from 1 that the weights might overflow or vanish")
    return True


@rule(ops.mul(LAYER, Capture("factor")) | ops.div(LAYER, Capture("factor")), guard=_can_scale)
def fold_scale(layer: Layer, factor: Any, root: fx.PointwiseOp) -> Operation:
    dtype, bias = _working_dtype(layer), layer.bias
    scale = as_vector(factor, layer, dtype)
    if root.FUNCTION == "div":
        scale = fx.pointwise("reciprocal", scale)
    if bias is not None:
        bias = fx.cast(fx.pointwise("mul", _in_full_precision(bias, dtype), scale), layer.type.dtype)
    return layer.changed(weight=_scaled_weight(layer, scale), bias=bias)


def _is_left_over(root: fx.BatchNormOp, effects: Effects) -> bool:
    before = root.x.owner
    # It gets its turn to fold once the norm before it has had its own.
    waits = isinstance(before, fx.BatchNormOp) and isinstance(before.x.owner, Layer)
    if waits and isinstance(before, fx.BatchNormOp) and all_constant(effects, *before.operands[1:]):
        return False
    return all_constant(effects, *root.operands[1:])


@rule(ops.batch_norm(), guard=_is_left_over)
def batch_norm_to_affine(root: fx.BatchNormOp) -> SSAValue:
    scale, shift = (_along_channels(vector, root) for vector in _scale_and_shift(root))
    scaled = fx.pointwise("mul", root.x, scale, dtype=_working_dtype(root))
    return fx.cast(fx.pointwise("add", scaled, shift), root.type.dtype)


@dataclass(frozen=True)
class FoldBatchNorm(RulePass):
    """Folds batch norms and literal factors into the weights of the conv or linear before them.

    Any other batch norm with constant statistics becomes a multiplication and an addition.
    """

    name = "fx-fold-batch-norm"
    RULES = (fold_batch_norm, fold_scale, batch_norm_to_affine)
