"""Lowers convolutions, linears, matmuls and LSTMs."""

from collections.abc import Iterator

from xdsl.ir import SSAValue

from fxdnn.dialects import fx, onednn
from fxdnn.dialects.support.literals import Term
from fxdnn.dialects.support.sizes import Size, product
from fxdnn.dialects.support.strides import broadcast_shape, reshaped_strides
from fxdnn.dialects.support.types import TensorType, tensor
from fxdnn.lowering.choices import Offer
from fxdnn.lowering.context import LONG_SUM, NO_IMPLEMENTATION, Lowering, lowers
from fxdnn.lowering.operands import as_matrix, broadcast_operand, convolution_weights, unexpanded, with_packed_weights
from fxdnn.lowering.tails import Tail, lower_with_tail
from fxdnn.lowering.to_kernel import tiled
from fxdnn.lowering.to_kernel.depthwise import lower_around_depthwise
from fxdnn.lowering.to_kernel.matmul import lower_to_matmul
from fxdnn.lowering.to_kernel.sliding import lower_to_sliding
from fxdnn.lowering.to_kernel.winograd import lower_to_winograd
from fxdnn.passes.engine.rules import Decline

_MATMUL = Offer(["matmul"], "on packed weights, oneDNN's inner product is seldom slower")


def _result_layouts(value: SSAValue, natural: TensorType, ctx: Lowering) -> Iterator[TensorType]:
    """What the users would like, if its innermost axis is the natural one, and then the natural layout."""
    wanted = ctx.layout_for(value, natural)
    innermost = natural.order[-1]
    if wanted != natural and (wanted.strides[innermost] == 1 or wanted.shape[innermost] == 1):
        yield wanted
    yield natural


def _is_long(op: fx.ConvOp | fx.LinearOp, terms: Size) -> bool:
    return op.type.dtype == "f32" and isinstance(terms, int) and terms > onednn.LONGEST_SUM


@lowers(fx.ConvOp, fx.ConvTransposeOp)
def _convolution(op: fx.ConvolutionBase, ctx: Lowering) -> Decline | None:
    if lower_to_winograd(op, ctx) or lower_around_depthwise(op, ctx) or tiled.lower_product(op, ctx):
        return None
    if lower_to_sliding(op, ctx):
        return None
    weights = convolution_weights(op, ctx)
    if weights is None:
        return Decline("the weight's shape is symbolic")
    outputs, inputs, *taps = tensor(op.weight).shape
    # With more outputs or a smaller window, oneDNN sums the channels in blocks.
    if isinstance(op, fx.ConvOp) and outputs < 32 and product(taps) > 9 and _is_long(op, inputs * product(taps)):  # type: ignore[operator]
        return LONG_SUM
    x = ctx.laid_out(op.x, tensor(op.x).channels_last())
    bias = op.bias and ctx.contiguous(op.bias)
    kind = onednn.ConvolutionOp if isinstance(op, fx.ConvOp) else onednn.DeconvolutionOp
    window, natural = op.window_arguments, op.type.channels_last()

    def build(tail: Tail) -> SSAValue | None:
        post_ops = tail.post_ops(lambda operand: broadcast_operand(operand, natural, ctx))
        for layout in _result_layouts(tail.result, natural, ctx):
            # oneDNN's fast convolutions take no gaps.
            if layout.is_dense and layout == layout.channels_last():
                found = with_packed_weights(kind(x, weights, bias, **window, post_ops=post_ops, type=layout), ctx)
                return found.result if found else None
        return None

    return lower_with_tail(op, ctx, build)


@lowers(fx.LinearOp)
def _linear(op: fx.LinearOp, ctx: Lowering) -> Decline | None:
    if tiled.lower_product(op, ctx) or lower_to_matmul(op, ctx):
        return None
    *leading, columns = op.type.shape
    rows, natural = product(leading), op.type.dense()
    strided = ctx.reshape(ctx.strided(op.x), (rows, tensor(op.x).shape[-1]))
    dense = strided if tensor(strided).is_contiguous else ctx.reshape(ctx.contiguous(op.x), tensor(strided).shape)
    weight, bias = ctx.strided(op.weight), op.bias and ctx.contiguous(op.bias)
    # The matmul sums in blocks, and with AVX2 the inner product does not.
    prefers_matmul = _is_long(op, tensor(weight).shape[1]) or (ctx.is_constant(weight) and ctx.choose(op, _MATMUL))

    def candidates(post_ops: list[Term], result: TensorType) -> Iterator[onednn.PrimitiveOp | None]:
        def matmul(x: SSAValue, matrix: SSAValue) -> onednn.MatmulOp:
            row = bias and ctx.reshape(bias, (1, columns))
            return ctx.emit(onednn.MatmulOp(x, fx.transpose(matrix), row, post_ops=post_ops, type=result))

        if ctx.is_constant(weight):
            if result.is_contiguous and not prefers_matmul:
                yield with_packed_weights(
                    onednn.InnerProductOp(dense, weight, bias, post_ops=post_ops, type=result), ctx
                )
            yield with_packed_weights(matmul(dense, weight), ctx)
        else:
            yield matmul(strided, weight)
            yield matmul(dense, weight)
            yield matmul(dense, ctx.contiguous(op.weight))

    def build(tail: Tail) -> SSAValue | None:
        post_ops = tail.post_ops(lambda value: as_matrix(broadcast_operand(value, natural, ctx), natural.shape, ctx))
        for layout in _result_layouts(tail.result, natural, ctx):
            strides = reshaped_strides(layout.shape, layout.strides, (rows, columns))
            if post_ops is not None and strides is not None:
                for found in candidates(post_ops, TensorType.of(layout.dtype, (rows, columns), strides)):
                    if found is not None and ctx.supports(found):
                        return fx.ReshapeOp(found.result, type=layout).result if layout.rank != 2 else found.result
        return None

    return lower_with_tail(op, ctx, build)


@lowers(fx.MatmulOp)
def _matmul(op: fx.MatmulOp, ctx: Lowering) -> Decline | None:
    if lower_to_matmul(op, ctx):
        return None
    natural, batch_axes = op.type.dense(), range(op.type.rank - 2)
    a, b = (unexpanded(ctx.strided(value), ctx, batch_axes) for value in (op.a, op.b))
    if broadcast_shape(tensor(a).shape[:-2], tensor(b).shape[:-2]) != natural.shape[:-2]:
        a = ctx.contiguous(op.a)
        if broadcast_shape(tensor(a).shape[:-2], tensor(b).shape[:-2]) != natural.shape[:-2]:
            b = ctx.contiguous(op.b)

    def in_rows_or_columns(physical: SSAValue) -> SSAValue:
        """oneDNN reads matrices in place if either of their axes is the innermost."""
        type = tensor(physical)
        usable = onednn.can_describe(type) and 1 in type.strides[-2:]
        return physical if usable else ctx.copy(physical, type.dense())

    def contiguous(physical: SSAValue) -> SSAValue:
        return physical if tensor(physical).is_contiguous else ctx.copy(physical, tensor(physical).dense())

    def build(tail: Tail) -> SSAValue | None:
        post_ops = tail.post_ops(lambda operand: broadcast_operand(operand, natural, ctx))
        for convert in (in_rows_or_columns, contiguous):
            for layout in _result_layouts(tail.result, natural, ctx):
                plain = ctx.emit(onednn.MatmulOp(convert(a), convert(b), post_ops=post_ops, type=layout))
                found = with_packed_weights(plain, ctx) if ctx.is_constant(b) else plain
                if found is not None and ctx.supports(found):
                    return found.result
        return None

    return lower_with_tail(op, ctx, build)


@lowers(fx.LstmOp)
def _lstm(op: fx.LstmOp, ctx: Lowering) -> Decline | None:
    state = tensor(op.hidden)
    size = state.shape[1]
    if op.type.dtype not in onednn.DTYPES or tensor(op.input_weight).symbols:
        return Decline("only an LSTM of known widths in f32, bf16 or f16 runs on oneDNN")

    def by_gate(weight: SSAValue) -> SSAValue:
        gates = ctx.reshape(ctx.strided(weight), (1, 1, 4, size, tensor(weight).shape[1]))
        return ctx.place(fx.permute(gates, (0, 1, 4, 2, 3)))

    states = [ctx.reshape(ctx.contiguous(value), (1, 1, *state.shape)) for value in (op.hidden, op.cell)]
    bias_type = TensorType.of("f32", (4 * size,))
    bias = ctx.laid_out(op.bias, bias_type) if op.bias else ctx.place(fx.full("f32", bias_type.shape, 0.0))
    weights = (by_gate(op.input_weight), by_gate(op.hidden_weight), ctx.reshape(bias, (1, 1, 4, size)))
    types = [op.type.dense(), states[0].type, states[1].type]
    found = with_packed_weights(
        onednn.LstmOp(ctx.contiguous(op.x), *states, *weights, reverse=op.reverse, type=types), ctx
    )
    if found is None:
        return NO_IMPLEMENTATION
    for value, physical in zip(op.results, found.results, strict=True):
        ctx.bind(value, ctx.reshape(physical, tensor(value).shape))
    return None
