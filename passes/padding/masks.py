"""Finds the padding in an attention's mask, and what a mask lets a query see."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from functools import partial, reduce
from typing import Any, NamedTuple

from xdsl.ir import SSAValue

from fxdnn.dialects import fx
from fxdnn.dialects.support.types import TensorType, tensor
from fxdnn.passes.analysis.views import Arrangement
from fxdnn.passes.engine.rules import Decline
from fxdnn.passes.padding.axes import Factor, TokenAxes, features
from fxdnn.passes.padding.inputs import MAX_DEPTH, Inputs, compact
from fxdnn.passes.padding.tokenwise import aten_name, is_pointwise
from fxdnn.passes.recognize.attention import HIDING_BIAS

_COMBINING = ("add", "mul", "minimum", "maximum", "bitwise_and", "bitwise_or", "logical_and", "logical_or")


def any_along(flags: SSAValue, axis: int) -> SSAValue:
    shape = tensor(flags).shape
    type = TensorType.of("bool", (*shape[:axis], 1, *shape[axis + 1 :]))
    return flags if shape[axis] == 1 else fx.CallOp("aten.any.dim", [flags, axis, True], type=type).result


def union(flags: Iterable[SSAValue]) -> SSAValue:
    return reduce(partial(fx.pointwise, "bitwise_or"), flags)


def _shows(mask: SSAValue) -> SSAValue:
    return mask if tensor(mask).dtype == "bool" else fx.pointwise("logical_not", fx.pointwise("le", mask, HIDING_BIAS))


def real_tokens(keys: Arrangement, masks: Iterable[Arrangement]) -> SSAValue:
    """Padding is what the part of the masks for keys hides, and what indeed no query sees."""
    wider = (mask for mask in masks if mask.source is not keys.source)
    seen = (fx.reshape(any_along(any_along(_shows(mask.build()), 2), 1), keys.shape) for mask in wider)
    return union([_shows(keys.build()), *seen])


def sees_padding(mask: Arrangement, real: SSAValue) -> SSAValue | None:
    """The queries that may give padding a weight, as a finite bias lets those that see no real token. None for bool."""
    if (dtype := tensor(mask.source).dtype) == "bool":
        return None
    bias, (batch, heads, queries, keys) = fx.cast(mask.build(), "f64" if dtype == "f64" else "f32"), mask.shape
    of_padding = fx.pointwise("where", fx.reshape(real, (batch, 1, 1, keys)), -math.inf, bias)
    type = TensorType.of(tensor(bias).dtype, (batch, heads, queries, 1))
    lead = fx.pointwise("sub", *(fx.AmaxOp(each, dims=[3], type=type).result for each in (of_padding, bias)))
    return fx.reshape(any_along(_shows(lead), 1), (batch, queries))


class Masked(NamedTuple):
    """An attention that hides padded keys."""

    keys: Arrangement
    """The part of its mask that is `[batch, length]`."""
    mask: Arrangement
    """As `[batch, heads, queries, length]`, where the heads and the queries may be 1."""
    key: TokenAxes
    value: TokenAxes


def _is_for_keys(mask: Arrangement) -> bool:
    return mask.repeats(2) and sum(run.step != 0 for runs in mask.axes[:2] for run in runs) <= 1


def _part_for_keys(mask: Arrangement, inputs: Inputs, depth: int = 0) -> Arrangement | None:
    """The mask without the terms that differ from query to query, such as a causal one."""
    op, small = mask.source.owner, compact(mask)
    if _is_for_keys(mask) and (mask.source in inputs.varying or tensor(mask.source).numel == 1):
        return mask
    if depth > MAX_DEPTH or not (is_pointwise(op) and small.is_in_order):
        return None

    def part(operand: SSAValue) -> Arrangement | None:
        found = inputs.arranged(operand).expanded(op.type.shape)
        found = found and found.reshaped(small.shape)
        found = found and found.expanded(mask.shape)
        return found and _part_for_keys(found, inputs, depth + 1)

    parts = list(map(part, op.operands))
    known: Sequence[Arrangement] = [each for each in parts if each]
    if len(known) == len(parts):
        return inputs.applied(op, known).expanded(mask.shape)
    if isinstance(op, fx.PointwiseOp) and op.FUNCTION == "where" and len(parts) == 2 and parts[0]:
        # It chooses between a bias and a number, and only the number can hide a key.
        (name,) = (name for name in ("x", "y") if isinstance(op.argument(name), SSAValue))
        without_bias: dict[str, Any] = {name: 0.0}
        return inputs.applied(op.changed(**without_bias), [parts[0]]).expanded(mask.shape)
    combines = (op.FUNCTION if isinstance(op, fx.PointwiseOp) else aten_name(op)) in _COMBINING
    terms = (each for each in known if each.source in inputs.varying and tensor(each.source).dtype == op.type.dtype)
    return next(terms, None) if combines else None


def find_padding(op: fx.AttentionOp, inputs: Inputs) -> Masked | Decline:
    if op.mask is None or op.mask not in inputs.varying:
        return Decline("the attention has no mask that comes from an input")
    if op.mask not in inputs.early or (op.causal and tensor(op.mask).dtype != "bool"):
        return Decline("the mask is not known before the first layer")
    (batch, heads, queries, _), (_, shared, length, size) = op.type.shape, tensor(op.key).shape
    if length == 1 or any(0 in tensor(value).shape for value in op.operands):
        return Decline("there is at most one position")
    whole = inputs.arranged(op.mask).expanded((batch, heads, queries, length))
    keys = whole and _part_for_keys(whole, inputs)
    if not (whole and keys and _is_for_keys(keys) and keys.source in inputs.varying) or keys.repeats(3):
        return Decline("no part of the mask hides a key from all queries")
    outer = [[Factor("feature" if run.step == 0 else "batch", run.size) for run in runs] for runs in keys.axes[:2]]
    split = whole.reshaped([*(factor.size for axis in outer for factor in axis), queries, length])
    if split is None or (heads != shared and not keys.repeats(1)):
        return Decline("the mask does not divide into texts and heads")
    by_role = list(zip((factor.role for axis in outer for factor in axis), split.axes, strict=False))
    texts, others = (tuple(r for own, runs in by_role if own == role for r in runs) for role in ("batch", "feature"))
    key = TokenAxes.of([*outer, [Factor("length", length)], features(size)])
    key = key if heads == shared else key.with_features(1, shared)
    return Masked(
        Arrangement(keys.source, (tuple(run for runs in keys.axes[:2] for run in runs if run.step != 0), keys.axes[3])),
        Arrangement(whole.source, (texts, others, *split.axes[-2:])).unexpanded([1, 2]),
        key,
        key.with_features(3, op.type.shape[3]),
    )
