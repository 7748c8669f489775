"""Lowers the ops that are one primitive without weights: pooling, softmax and pointwise ops."""

import math

from xdsl.ir import Operation, SSAValue

from fxdnn.dialects import fx, kernel, onednn
from fxdnn.dialects.support.base import SignatureOp
from fxdnn.dialects.support.types import FLOATS, ORDINARY, TensorType, tensor
from fxdnn.lowering.context import LONG_SUM, NO_IMPLEMENTATION, Lowering, is_plannable, lowers
from fxdnn.lowering.operands import broadcast_operand
from fxdnn.lowering.to_kernel.launch import copy_by_kernel, lower_rest_of_tail
from fxdnn.lowering.to_kernel.sliding import lower_to_sliding
from fxdnn.passes.engine.rules import Decline
from fxdnn.passes.fuse.tails import has_post_op, post_ops_for

_MAX_PARTS_BY_KERNEL = 4
"""Each may need code of its own."""


def _bind_if_supported(op: SignatureOp, primitive: onednn.PrimitiveOp, ctx: Lowering) -> Decline | None:
    if not ctx.supports(ctx.emit(primitive)):
        return NO_IMPLEMENTATION
    ctx.bind(op.result, ctx.reshape(primitive.result, op.type.shape))
    return None


def _dense(value: SSAValue, ctx: Lowering) -> SSAValue:
    """The value without gaps, in the order of axes that it has."""
    type = tensor(ctx.strided(value))
    return ctx.laid_out(value, type.dense(type.order))


@lowers(fx.PoolOp)
def _pool(op: fx.PoolOp, ctx: Lowering) -> Decline | None:
    if lower_to_sliding(op, ctx):
        return None
    arguments = op.arguments
    arguments["x"] = ctx.laid_out(op.x, tensor(op.x).channels_last())
    return _bind_if_supported(op, onednn.PoolingOp(**arguments, type=op.type.channels_last()), ctx)


@lowers(fx.MeanOp)
def _global_average(op: fx.MeanOp, ctx: Lowering) -> Decline | None:
    source = tensor(ctx.strided(op.x))
    spatial = 3 <= source.rank <= 5 and op.dims == tuple(range(2, source.rank))
    if not spatial or source != source.channels_last() or not all(isinstance(n, int) for n in source.shape[2:]):
        return Decline("only the spatial mean of a channels-last tensor is a pooling")
    if math.prod(source.shape[2:]) > onednn.LONGEST_SUM:  # type: ignore[operator]
        return LONG_SUM
    pooling = onednn.PoolingOp(ctx.strided(op.x), kernel=source.shape[2:], kind="average", type=op.type.channels_last())
    return _bind_if_supported(op, pooling, ctx)


@lowers(fx.LayerNormOp)
def _layer_norm(op: fx.LayerNormOp, ctx: Lowering) -> Decline | None:
    return Decline("oneDNN's layer norm rounds the mean, which shows where a row's elements are all but equal")


@lowers(fx.SoftmaxOp)
def _softmax(op: fx.SoftmaxOp, ctx: Lowering) -> Decline | None:
    if op.empty_rows != "nan":
        return Decline("oneDNN's softmax makes NaN of a row that is all -inf")
    if not op.log:
        return Decline("oneDNN's softmax gives zero for the smallest probabilities")
    x = _dense(op.x, ctx)
    return _bind_if_supported(op, onednn.SoftmaxOp(x, axis=op.dim, log=op.log, type=x.type), ctx)


@lowers(fx.PointwiseOp)
def _pointwise(op: fx.PointwiseOp, ctx: Lowering) -> Decline | None:
    if not (has_post_op(op) and ctx.has_onednn) and lower_rest_of_tail(op, ctx):
        return None
    chain = next((value for value in op.operands if tensor(value).shape == op.type.shape), None)
    if chain is None or op.type.dtype not in FLOATS:
        return NO_IMPLEMENTATION
    terms = post_ops_for(op, chain)
    if isinstance(terms, Decline):
        return terms
    if len(terms) > 1:
        return Decline("oneDNN's binary primitive broadcasts only its second operand")
    x, (term,) = _dense(chain, ctx), terms
    if term.name not in onednn.BINARY:
        return _bind_if_supported(op, onednn.EltwiseOp(x, term, type=x.type), ctx)
    other = broadcast_operand(term.args[0], tensor(x), ctx)
    return _bind_if_supported(op, onednn.BinaryOp(x, other, term.name, type=x.type), ctx)


def _in_their_slots(parts: list[SSAValue], layout: TensorType, ctx: Lowering) -> list[SSAValue]:
    """The parts, copied by kernels where they are not produced in place. Reorders would be made anew at each size."""
    placed: list[SSAValue] = []
    for part in parts:
        slot = TensorType.of(tensor(part).dtype, tensor(part).shape, layout.strides)
        in_place = part.type == slot and isinstance(part.owner, Operation) and part not in placed
        if not (in_place or ctx.is_constant(part)) and is_plannable(slot) and is_plannable(tensor(part)):
            part = copy_by_kernel(part, slot, ctx) or part
        placed.append(part)
    return placed


@lowers(fx.ConcatOp)
def _concat(op: fx.ConcatOp, ctx: Lowering) -> Decline | None:
    physical = [ctx.strided(part) for part in op.parts]
    model = next((tensor(part) for part in physical if not ctx.is_constant(part)), op.type)
    layout: TensorType = ctx.layouts.of_concat(op, model)
    can_place = ctx.settings.in_place and not ctx.effects.is_written(op.result)
    if can_place and ctx.settings.generated_kernels and not ctx.has_onednn and layout.dtype in ORDINARY:
        if not all(map(is_plannable, (layout, *map(tensor, physical)))):
            return Decline("a stride depends on data")
        ctx.bind(op.result, kernel.ConcatOp(_in_their_slots(physical, layout, ctx), dim=op.dim, type=layout).result)
        return None
    if not onednn.can_describe(layout):
        return NO_IMPLEMENTATION
    parts = [part if onednn.can_describe(tensor(part)) else ctx.copy(part, tensor(part).dense()) for part in physical]
    if not ctx.supports(ctx.emit(onednn.ReorderOp(parts[0], type=tensor(parts[0]).dense()))):
        return NO_IMPLEMENTATION
    if can_place and layout.symbols and len(parts) <= _MAX_PARTS_BY_KERNEL:
        parts = _in_their_slots(parts, layout, ctx)
    ctx.bind(op.result, onednn.ConcatOp(parts, dim=op.dim, type=layout).result)
    return None
