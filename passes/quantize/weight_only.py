"""Finds linears whose weights are dequantized from int8, so that the wide matrix need never be built."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from xdsl.ir import Operation, SSAValue

from fxdnn.dialects import fx
from fxdnn.dialects.effects import Effects
from fxdnn.dialects.fx.weight_only import PRODUCT_DTYPES
from fxdnn.dialects.support.sizes import evaluate
from fxdnn.dialects.support.types import FLOATS, tensor
from fxdnn.passes.analysis.channels import all_constant, as_vector, is_per_channel
from fxdnn.passes.analysis.views import MAX_CHAIN, Arrangement, trace
from fxdnn.passes.engine.driver import RulePass
from fxdnn.passes.engine.patterns import Capture, ops
from fxdnn.passes.engine.rules import Decline, Match, rule, search
from fxdnn.passes.quantize.scales import literal
from fxdnn.passes.recognize.linear import reshaped_linear

_ARITHMETIC = ("add", "sub", "mul", "div")
_WIDE_INTEGERS = ("i16", "i32", "i64")


class Step(NamedTuple):
    """Arithmetic on the weights with a number, or with a tensor that is arranged as they finally are."""

    function: str
    operand: Arrangement | float


def _carriers(op: object) -> Sequence[SSAValue]:
    """The operands from which the op could take each element to one of its result, by an affine map."""
    if isinstance(op, fx.ReshapeOp | fx.PermuteOp | fx.CopyOp):
        return op.operands
    if isinstance(op, fx.PointwiseOp) and op.FUNCTION in _ARITHMETIC:
        values = op.values if op.function.commutative else op.values[:1]
        return [value for value in values if isinstance(value, SSAValue) and tensor(value).shape == op.type.shape]
    return ()


def _path_from_int8(value: SSAValue) -> list[SSAValue] | None:
    """The values from an int8 tensor to this one."""
    paths = {value: [value]}
    for _ in range(MAX_CHAIN):
        paths = {before: [before, *path] for first, path in paths.items() for before in _carriers(first.owner)}
        if found := next((path for first, path in paths.items() if tensor(first).dtype == "i8"), None):
            return found
    return None


def _only_rounds(before: SSAValue, op: Any, dtype: str) -> bool:
    """Whether the op neither wraps nor truncates, nor rounds more coarsely than the product in `dtype` does."""
    if op.type.dtype in FLOATS:
        return op.type.dtype in ("f32", "f64", dtype)
    if isinstance(op, fx.PointwiseOp):
        zero_points = all(v is before or (isinstance(v, SSAValue) and _is_cast_byte(v)) for v in op.values)
        return op.FUNCTION in ("add", "sub") and zero_points and op.type.dtype in _WIDE_INTEGERS
    return tensor(before).dtype not in FLOATS and op.type.dtype in _WIDE_INTEGERS


def _is_cast_byte(value: SSAValue) -> bool:
    while isinstance(op := value.owner, fx.ViewOp | fx.CopyOp) and tensor(value).dtype in _WIDE_INTEGERS:
        value = op.x
    return tensor(value).dtype in ("i8", "ui8")


def _arranged(value: SSAValue, later: Sequence[Any], effects: Effects) -> Arrangement | None:
    """An operand of the first op, after that op's broadcast and the views among the rest."""
    result: Arrangement | None = trace(value, effects)
    if isinstance(later[0], fx.PointwiseOp):
        result = result and result.expanded(later[0].type.shape)
    for op in later:
        result = result and result.after(op)
    return result


def _group_size(arrangement: Arrangement) -> int:
    """How many adjacent inputs share each element."""
    size = 1
    for run in reversed(arrangement.axes[1]):
        if run.step != 0:
            break
        size *= evaluate(run.size, {})
    return size


def _find_dequantized(linear: fx.LinearOp, effects: Effects) -> Iterator[Match | Decline]:
    dtype, weight = linear.type.dtype, tensor(linear.weight)
    if dtype not in PRODUCT_DTYPES or linear.uncast_operands() or weight.symbols or 0 in weight.shape:
        return
    path = _path_from_int8(linear.weight)
    if path is None or effects.is_constant(linear.result):
        return
    chain: list[Any] = [value.owner for value in path[1:]]
    if not all_constant(effects, *path):
        yield Decline("the int8 weights or their scales are not constant")
        return
    if not all(_only_rounds(before, op, dtype) for before, op in zip(path, chain, strict=False)):
        yield Decline("the weights pass through a dtype that changes their values")
        return
    outputs, inputs = (evaluate(size, {}) for size in weight.shape)
    values, operands = _arranged(path[0], chain, effects), {}
    for place, op in enumerate(chain):
        if isinstance(op, fx.PointwiseOp):
            other = op.values[op.values[0] is path[place]]
            operands[op] = _arranged(other, chain[place:], effects) if isinstance(other, SSAValue) else other
    size = math.gcd(inputs, *(_group_size(each) for each in operands.values() if isinstance(each, Arrangement)))

    def by_group(operand: Any) -> Any:
        if not isinstance(operand, Arrangement):
            return operand
        groups = operand.reshaped((outputs, inputs // size, size))
        return groups and groups.unexpanded([2])

    steps = [Step(op.FUNCTION, by_group(operand)) for op, operand in operands.items()]
    if values is None or size == 1 or not all(isinstance(step.operand, Arrangement | int | float) for step in steps):
        yield Decline("adjacent inputs do not share their scales and zero points")
    else:
        yield Match([linear], linear.results, {"values": values, "steps": steps, "groups": inputs // size}, chain)


@search(_find_dequantized, fx.LinearOp)
def weight_only_linear(root: fx.LinearOp, values: Arrangement, steps: list[Step], groups: int) -> Operation:
    shape = (values.shape[0], groups)
    scales, offsets = fx.full("f32", shape, 1.0) if steps else None, None
    for function, operand in steps:
        other = fx.cast(fx.reshape(operand.build(), shape), "f32") if isinstance(operand, Arrangement) else operand
        if function in ("mul", "div"):
            scales, offsets = (value and fx.pointwise(function, value, other) for value in (scales, offsets))
        else:
            offsets = fx.pointwise(function, offsets or fx.full("f32", shape, 0.0), other)
    return fx.WeightOnlyLinearOp(root.x, values.build(), root.bias, scales, offsets, type=root.type)


def _is_int8_weight(weight: fx.DequantizeOp, effects: Effects) -> bool:
    return tensor(weight.x).dtype == "i8" and effects.is_constant(weight.result)


@rule(ops.linear(weight=ops.dequantize().named("weight").shared()), guard=_is_int8_weight)
def dequantized_weights(root: fx.LinearOp, weight: fx.DequantizeOp) -> Operation:
    """Spells the op out, for the rule above."""
    shift, scale = (fx.cast(v, "f32") if isinstance(v, SSAValue) else v for v in (weight.zero_point, weight.scale))
    values = fx.cast(weight.x, "f32")
    centred = values if literal(weight.zero_point) == 0 else fx.pointwise("sub", values, shift)
    return root.changed(weight=fx.pointwise("mul", centred, scale))


def _scales_outputs(layer: Any, factor: Any, root: fx.PointwiseOp, effects: Effects) -> bool:
    is_constant = isinstance(factor, SSAValue) and effects.is_constant(factor)
    return is_constant and is_per_channel(factor, layer) and root.type.dtype == layer.type.dtype


_UNSCALED = ops.weight_only_linear(bias=None, scales=None).named("layer")


@rule(ops.mul(_UNSCALED, Capture("factor")) | ops.div(_UNSCALED, Capture("factor")), guard=_scales_outputs)
def scale_narrow_weights(layer: Any, factor: SSAValue, root: fx.PointwiseOp) -> Operation:
    scales = fx.reshape(as_vector(factor, layer, "f32"), (layer.type.shape[-1], 1))
    return layer.changed(scales=fx.pointwise("reciprocal", scales) if root.FUNCTION == "div" else scales)


@dataclass(frozen=True)
class RecognizeWeightOnly(RulePass):
    """Keeps int8 weights narrow where a linear reads them through casts, scales and zero points."""

    name = "fx-recognize-weight-only"
    RULES = (weight_only_linear, dequantized_weights, scale_narrow_weights, reshaped_linear)
