"""Lowers a depthwise convolution and its 1x1 neighbours to one kernel, where that saves trips to memory."""

from typing import Any

from xdsl.ir import Operation

from fxdnn.dialects import fx, kernel
from fxdnn.dialects.kernel.convolutions import Stage, is_depthwise, is_pointwise, is_stem, weight_layout
from fxdnn.dialects.support.types import tensor
from fxdnn.lowering.choices import Offer
from fxdnn.lowering.context import Lowering, is_plannable
from fxdnn.lowering.to_kernel.stages import StagedKernel, conv_tail

_LEAST_SAVED = 1 << 16
"""The elements between the stages. Fewer stay in the cache anyway."""
_MOST_WORK_PER_SAVED = 100
"""With more multiplications for each of those elements, memory is not what takes the time."""
_MOST_WEIGHTS = 1 << 16
"""The kernel reads all weights for each row, so they must stay in the cache."""
_LEAST_ROWS = 24
"""Threads divide the rows, and each repeats some work at the top of its band."""


def _has_constant_weights(conv: Operation, ctx: Lowering) -> bool:
    return all(ctx.is_bound(value) and ctx.is_constant(ctx.strided(value)) for value in conv.operands[1:])


def _chain(first: Operation, ctx: Lowering) -> list[Stage]:
    """The stages from `first` on. Each directly follows the one before, so no write can come between them."""
    stages: list[Stage] = []
    conv: Operation | None = first
    for fits in (is_stem if is_stem(first) else is_pointwise, is_depthwise, is_pointwise)[is_depthwise(first) :]:
        if not (isinstance(conv, fx.ConvOp) and fits(conv) and _has_constant_weights(conv, ctx)):
            break
        if stages and not (conv.x is stages[-1].last.result and conv.x.has_one_use()):
            break
        stages.append(Stage(conv, conv_tail(conv, ctx)))
        conv = stages[-1].last.next_op
    return stages


def _objection(stages: list[Stage], ctx: Lowering) -> str | None:
    results: list[Any] = [stage.conv.type.bound(ctx.sizes) for stage in stages]
    weights: list[Any] = [tensor(stage.conv.operands[1]) for stage in stages]
    saved = sum(result.numel for result in results[:-1])
    work = sum(y.numel * w.numel // w.shape[0] for y, w in zip(results, weights, strict=True))
    if len(stages) == 1:
        return "there is no neighbour to fuse with"
    if saved < max(_LEAST_SAVED, work / _MOST_WORK_PER_SAVED):
        return "the tensors between the convolutions are too small to matter"
    if sum(weight.numel for weight in weights) > _MOST_WEIGHTS:
        return "the weights would not stay in the cache"
    if results[-1].shape[0] * results[-1].shape[2] < _LEAST_ROWS:
        return "there are too few rows for the threads"
    return None


def lower_around_depthwise(op: fx.ConvolutionBase, ctx: Lowering) -> bool:
    """Lowers the conv with those that follow it, or returns False and does nothing."""
    stages = _chain(op, ctx) if ctx.settings.generated_kernels and ctx.settings.fused_depthwise else []
    if not any(is_depthwise(stage.conv) for stage in stages):
        return False
    if not ctx.choose(op, Offer(["fused-depthwise"], _objection(stages, ctx), [stage.conv for stage in stages[1:]])):
        return False
    staged = StagedKernel(ctx)
    source = ctx.strided(op.x)
    x = staged.argument(source) if is_stem(op) and is_plannable(tensor(source)) else staged.image(op.x)
    for conv, tail in stages:
        assert isinstance(conv, fx.ConvOp)
        weight = staged.argument(ctx.laid_out(conv.weight, weight_layout(conv)))
        bias = conv.bias and staged.argument(ctx.contiguous(conv.bias))
        x = staged.add_conv(conv, conv.changed(x=x, weight=weight, bias=bias, type=conv.type.dense()), tail)
    staged.launch_convs(kernel.DepthwiseOp)
    return True
