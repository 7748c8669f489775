"""Lowers the products of 8-bit integers, with their tails."""

from typing import Any

from xdsl.ir import SSAValue

from fxdnn.dialects import fx, onednn
from fxdnn.dialects.support.sizes import product
from fxdnn.dialects.support.types import TensorType, tensor
from fxdnn.lowering.context import Lowering, lowers
from fxdnn.lowering.operands import as_matrix, broadcast_operand, convolution_weights, with_packed_weights
from fxdnn.lowering.tails import Tail, lower_with_tail
from fxdnn.passes.engine.rules import Decline


@lowers(fx.Int8ConvOp)
def _convolution(op: fx.Int8ConvOp, ctx: Lowering) -> Decline | None:
    weights = convolution_weights(op, ctx)
    if weights is None:
        return Decline("the weight's shape is symbolic")
    operands = (ctx.laid_out(op.x, tensor(op.x).channels_last()), weights, ctx.contiguous(op.bias))
    options: dict[str, Any] = op.window_arguments | {"scales": ctx.contiguous(op.scale)}

    def build(tail: Tail) -> SSAValue | None:
        layout = tensor(tail.result).channels_last()
        post_ops = tail.post_ops(lambda operand: broadcast_operand(operand, layout, ctx))
        found = with_packed_weights(onednn.ConvolutionOp(*operands, **options, post_ops=post_ops, type=layout), ctx)
        return found.result if found else None

    return lower_with_tail(op, ctx, build)


@lowers(fx.Int8LinearOp)
def _linear(op: fx.Int8LinearOp, ctx: Lowering) -> Decline | None:
    natural, rows = op.type.dense(), product(op.type.shape[:-1])
    x = ctx.reshape(ctx.contiguous(op.x), (rows, tensor(op.x).shape[-1]))
    operands, scales = (x, ctx.strided(op.weight), ctx.contiguous(op.bias)), ctx.contiguous(op.scale)

    def build(tail: Tail) -> SSAValue | None:
        post_ops = tail.post_ops(lambda value: as_matrix(broadcast_operand(value, natural, ctx), natural.shape, ctx))
        if post_ops is None:
            return None
        matrix = TensorType.of(tensor(tail.result).dtype, (rows, natural.shape[-1]))
        found = with_packed_weights(
            onednn.InnerProductOp(*operands, scales=scales, post_ops=post_ops, type=matrix), ctx
        )
        return ctx.reshape(found.result, natural.shape) if found else None

    return lower_with_tail(op, ctx, build)
