"""Lowers any f32 convolution or pooling to a kernel that slides its window over the source."""

import math
from typing import Any

from xdsl.ir import SSAValue

from fxdnn.dialects import fx, kernel
from fxdnn.dialects.kernel.convolutions import MAX_STEM_INPUTS
from fxdnn.dialects.kernel.sliding import MAX_WINDOW, PANELS, depthwise_layout, keeps_channels_apart, taps_of
from fxdnn.dialects.support.sizes import evaluate
from fxdnn.dialects.support.types import TensorType, tensor
from fxdnn.lowering.choices import Offer
from fxdnn.lowering.context import Lowering, is_plannable
from fxdnn.lowering.to_kernel.stages import StagedKernel, conv_tail

_LEAST_WORK = 1 << 16
_MANY_WEIGHTS = 1 << 17
_LEAST_INSIDE = 0.8


def _fits(op: fx.ConvOp | fx.PoolOp) -> bool:
    source = tensor(op.x)
    return (
        all(tensor(value).dtype == "f32" for value in (*op.operands, op.result))
        and all(isinstance(size, int) for size in (source.shape[1], op.type.shape[1]))
        and not any(tensor(value).symbols for value in op.operands[1:])
        and source.shape[0] == op.type.shape[0]
    )


def _source(op: fx.ConvOp | fx.PoolOp, staged: StagedKernel, ctx: Lowering) -> SSAValue:
    """A few channels, such as an image's colours, are read where they lie."""
    physical = ctx.strided(op.x)
    type: Any = tensor(physical)
    return staged.argument(physical) if type.shape[1] <= MAX_STEM_INPUTS and is_plannable(type) else staged.image(op.x)


def _panels(op: fx.ConvOp, ctx: Lowering) -> SSAValue:
    shape: Any = tensor(op.weight).shape
    outputs, row = shape[0] // op.groups, shape[1:]
    width = next((width for width in PANELS if width >= outputs), PANELS[-1])
    weight, panels = ctx.reshape(ctx.strided(op.weight), (op.groups, outputs, *row)), -(-outputs // width)
    if missing := panels * width - outputs:
        padded = TensorType.of("f32", (op.groups, outputs + missing, *row))
        none = (0,) * padded.rank
        weight = ctx.emit(fx.PadOp(weight, before=none, after=(0, missing, *none[2:]), type=padded)).result
    packed = fx.permute(ctx.reshape(weight, (op.groups, panels, width, *row)), (0, 1, *range(4, 3 + len(row)), 3, 2))
    return ctx.copy(packed, tensor(packed).dense())


def _share_inside(op: fx.ConvOp, ctx: Lowering) -> float:
    """The share of the taps that fall on the source, and not on its padding."""
    shapes: Any = [type.bound(ctx.sizes).shape[2:] for type in (tensor(op.x), op.type)]
    share = 1.0
    for size, count, taps, stride, dilation, before, _ in zip(*shapes, taps_of(op), *op.window().values(), strict=True):
        starts = range(-before, taps * dilation - before, dilation)
        inside = (len(range(max(n, n % stride), min(size, n + count * stride), stride)) for n in starts)
        share *= sum(inside) / max(count * taps, 1)
    return share


def _objection(op: fx.ConvOp | fx.PoolOp, ctx: Lowering) -> str | None:
    """The kernels gain where oneDNN waits for weights, and on groups that leave its registers half empty."""
    if not ctx.has_onednn:
        return None
    if isinstance(op, fx.PoolOp):
        return "oneDNN pools as fast"
    weight: Any = tensor(op.weight)
    if not ctx.is_constant(ctx.strided(op.weight)):
        return "the weights are not constant"
    if weight.shape[0] < PANELS[-1] or evaluate(op.type.numel, ctx.sizes) * math.prod(weight.shape[1:]) < _LEAST_WORK:
        return "the convolution is small"
    if op.groups > 1 and weight.shape[0] <= op.groups * PANELS[-1]:
        return None
    if weight.numel < _MANY_WEIGHTS:
        return "oneDNN is as fast while the weights stay in the cache"
    return "oneDNN skips the padding, of which there is much" if _share_inside(op, ctx) < _LEAST_INSIDE else None


def lower_to_sliding(op: fx.ConvolutionBase | fx.PoolOp, ctx: Lowering) -> bool:
    """Lowers the op and its tail, or returns False and does nothing."""
    settings = ctx.settings
    is_on = settings.generated_kernels and settings.direct_windows
    if not (is_on and isinstance(op, fx.ConvOp | fx.PoolOp) and _fits(op)):
        return False
    is_channelwise = keeps_channels_apart(op) and math.prod(taps_of(op)) <= MAX_WINDOW
    if not (is_channelwise or isinstance(op, fx.ConvOp)):
        return False
    if not ctx.choose(op, Offer(["direct-windows"], _objection(op, ctx))):
        return False
    staged = StagedKernel(ctx)
    x, type = _source(op, staged, ctx), op.type.dense()
    if isinstance(op, fx.PoolOp):
        staged.add_conv(op, op.changed(x=x, type=type), ())
    else:
        packed = ctx.laid_out(op.weight, depthwise_layout(tensor(op.weight))) if is_channelwise else _panels(op, ctx)
        weight, bias = staged.argument(packed), op.bias and staged.argument(ctx.contiguous(op.bias))
        conv = (
            op.changed(x=x, weight=weight, bias=bias, type=type)
            if is_channelwise
            else kernel.DirectConvOp(x, weight, bias, **op.window_arguments, type=type)
        )
        staged.add_conv(op, conv, conv_tail(op, ctx))
    staged.launch_convs(kernel.ChannelwiseOp if is_channelwise else kernel.ConvOp)
    return True
