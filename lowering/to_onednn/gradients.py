"""Lowers the ops of backward passes."""

from xdsl.ir import SSAValue

from fxdnn.dialects import fx, onednn
from fxdnn.dialects.support.base import rebuilt
from fxdnn.dialects.support.types import TensorType, tensor
from fxdnn.lowering.context import NO_IMPLEMENTATION, Lowering, describable, lowers
from fxdnn.lowering.operands import grouped_shape
from fxdnn.passes.engine.rules import Decline


@lowers(fx.ConvWeightGradientOp)
def _weight_gradient(op: fx.ConvWeightGradientOp, ctx: Lowering) -> Decline | None:
    if op.type.symbols:
        return Decline("the weight's shape is symbolic")
    plain = TensorType.of(op.type.dtype, grouped_shape(op.type, op.groups))
    images = [ctx.laid_out(value, tensor(value).channels_last()) for value in op.operands]
    trial = ctx.emit(onednn.ConvolutionWeightGradientOp(*images, **op.window_arguments, type=plain))
    layouts = ctx.target.packed_weights(trial, ctx.sizes) if describable(trial) else None
    if layouts is None:
        return NO_IMPLEMENTATION
    result: SSAValue = ctx.emit(trial.changed(type=layouts[0])).result
    if layouts[0] != plain:
        wanted = ctx.layout_for(op.result, op.type.dense()) if op.groups == 1 else plain
        result = ctx.emit(onednn.ReorderOp(result, type=wanted if wanted.is_dense else plain)).result
    ctx.bind(op.result, ctx.reshape(result, op.type.shape))
    return None


@lowers(fx.CallOp)
def _call_on_channels_last(op: fx.CallOp, ctx: Lowering) -> Decline | None:
    """Spares the conversions around a pooling that stays on PyTorch's kernel, which is faster so too."""
    if op.target not in fx.KEEP_CHANNELS_LAST or any(tensor(value).rank != 4 for value in op.operands):
        return Decline("")
    layouts = [tensor(ctx.strided(value)) for value in op.operands]
    if not any(layout == layout.channels_last() != layout.dense() for layout in layouts):
        return Decline("")
    operands = [ctx.laid_out(value, tensor(value).channels_last()) for value in op.operands]
    types = [tensor(value).channels_last() for value in op.results]
    call = ctx.emit(rebuilt(op, operands, types))
    for value, physical in zip(op.results, call.results, strict=True):
        ctx.bind(value, physical)
    return None
