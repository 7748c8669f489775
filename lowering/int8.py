"""Lowers the products of 8-bit integers, with their tails."""

from collections.abc import Callable
from typing import Any

from xdsl.ir import Operation, SSAValue

from fxdnn.dialects import fx, onednn
from fxdnn.dialects.literals import Term
from fxdnn.dialects.sizes import product
from fxdnn.dialects.types import TensorType, tensor
from fxdnn.lowering.context import Lowering, lowers
from fxdnn.lowering.tails import NO_IMPLEMENTATION, broadcast_operand, physical_post_ops, with_packed_weights
from fxdnn.passes.int8_products import int8_post_ops
from fxdnn.passes.rules import Decline


def _with_tail(
    op: fx.Int8ProductOp, ctx: Lowering, build: Callable[[TensorType, list[Term]], SSAValue | None]
) -> Decline | None:
    """`build` takes the fx type of the result, and post-ops on fx operands. It gets ever shorter tails."""
    chain: list[Operation] = [op]
    terms: list[list[Term]] = [[]]
    for member in ctx.tails.get(op, ()):
        value = chain[-1].results[0]
        more = int8_post_ops(member, value, ctx.settings.strict_nan)
        is_next = member is value.get_user_of_unique_use() and tensor(value).dtype == "f32"
        is_ready = all(other is value or ctx.is_bound(other) for other in member.operands)
        if isinstance(more, Decline) or not (is_next and is_ready) or len(terms[-1] + more) > onednn.MAX_POST_OPS:
            break
        chain.append(member)
        terms.append(terms[-1] + more)
    while chain:
        value = chain[-1].results[0]
        if (physical := build(tensor(value), terms.pop())) is not None:
            ctx.bind(value, physical)
            ctx.absorbed.update(chain[1:])
            return None
        chain.pop()
    return NO_IMPLEMENTATION


@lowers(fx.Int8ConvOp)
def _convolution(op: fx.Int8ConvOp, ctx: Lowering) -> Decline | None:
    weights, (outputs, *rest) = ctx.strided(op.weight), tensor(op.weight).shape
    if not isinstance(outputs, int) or tensor(op.weight).symbols:
        return Decline("the weight's shape is symbolic")
    if op.groups > 1:
        weights = ctx.reshape(weights, (op.groups, outputs // op.groups, *rest))
    operands = (ctx.laid_out(op.x, tensor(op.x).channels_last()), weights, ctx.contiguous(op.bias))
    options: dict[str, Any] = {name: op.argument(name) for name in op.window()}
    options["scales"] = ctx.contiguous(op.scale)

    def build(result: TensorType, terms: list[Term]) -> SSAValue | None:
        layout = result.channels_last()
        post_ops = physical_post_ops(terms, lambda operand: broadcast_operand(operand, layout, ctx))
        found = with_packed_weights(onednn.ConvolutionOp(*operands, **options, post_ops=post_ops, type=layout), ctx)
        return found.result if found else None

    return _with_tail(op, ctx, build)


@lowers(fx.Int8LinearOp)
def _linear(op: fx.Int8LinearOp, ctx: Lowering) -> Decline | None:
    *leading, columns = op.type.shape
    x = ctx.reshape(ctx.contiguous(op.x), (product(leading), tensor(op.x).shape[-1]))
    operands, scales = (x, ctx.strided(op.weight), ctx.contiguous(op.bias)), ctx.contiguous(op.scale)

    def as_matrix(value: SSAValue) -> SSAValue | None:
        operand = broadcast_operand(value, op.type.dense(), ctx)
        *outer, inner = tensor(operand).shape
        return ctx.reshape(operand, (product(outer), inner)) if outer == leading or product(outer) == 1 else None

    def build(result: TensorType, terms: list[Term]) -> SSAValue | None:
        post_ops, matrix = physical_post_ops(terms, as_matrix), TensorType.of(result.dtype, (product(leading), columns))
        if post_ops is None:
            return None
        found = with_packed_weights(
            onednn.InnerProductOp(*operands, scales=scales, post_ops=post_ops, type=matrix), ctx
        )
        return ctx.reshape(found.result, result.shape) if found else None

    return _with_tail(op, ctx, build)
