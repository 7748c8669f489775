"""Builds the definition of a convolution kernel, stage by stage, and launches it."""

from collections.abc import Sequence

from xdsl.ir import Block, Operation, SSAValue

from fxdnn.dialects import fx, kernel
from fxdnn.dialects.kernel.convolutions import StagedOp, has_adjacent_channels
from fxdnn.dialects.kernel.spaces import surely_broadcasts
from fxdnn.dialects.support.base import SignatureOp
from fxdnn.dialects.support.types import TensorType, tensor
from fxdnn.lowering.context import Lowering, is_plannable
from fxdnn.lowering.operands import broadcast_operand
from fxdnn.lowering.tails import links
from fxdnn.lowering.to_kernel.launch import define


def usable_tail(conv: fx.ConvolutionBase, ctx: Lowering) -> list[fx.PointwiseOp]:
    """As much of the tail as a kernel can take at the op that is being lowered."""
    members: list[fx.PointwiseOp] = []
    for op, value in links(conv, ctx):
        others = [operand for operand in op.operands if operand is not value]
        if not (
            isinstance(op, fx.PointwiseOp)
            and op.function.in_tails
            and all(isinstance(item, SSAValue | int | float) for item in op.values)
            and all(tensor(item).dtype == "f32" for item in (*others, op.result))
            and op.type.shape == conv.type.shape
            and all(_fits(tensor(ctx.strided(other)), conv.type) for other in others)
        ):
            break
        members.append(op)
    return members


def _fits(operand: TensorType, result: TensorType) -> bool:
    return is_plannable(operand) and surely_broadcasts(operand.shape, result.shape)


class StagedKernel:
    def __init__(self, ctx: Lowering) -> None:
        self._ctx = ctx
        self._body = Block()
        self._arguments: dict[SSAValue, SSAValue] = {}
        self._members: list[Operation] = []

    def argument(self, physical: SSAValue) -> SSAValue:
        if physical not in self._arguments:
            self._arguments[physical] = self._body.insert_arg(physical.type, len(self._arguments))
        return self._arguments[physical]

    def image(self, value: SSAValue) -> SSAValue:
        """An argument that holds the fx value with its channels adjacent."""
        ctx, wanted = self._ctx, tensor(value).channels_last()
        usable = [v for v in ctx.versions(value) if has_adjacent_channels(tensor(v)) and is_plannable(tensor(v))]
        return self.argument(usable[0] if usable else ctx.laid_out(value, wanted))

    def add(self, conv: fx.ConvolutionBase, inner: SignatureOp, tail: Sequence[fx.PointwiseOp]) -> SSAValue:
        """Adds `inner`, which stands for `conv`, and then the tail. Returns the stage's result."""
        chain, natural = conv.result, conv.type.channels_last()
        self._body.add_op(inner)
        for op in tail:
            operands = [
                inner.result if value is chain else self.argument(broadcast_operand(value, natural, self._ctx))
                for value in op.operands
            ]
            inner = op.create(operands=operands, result_types=inner.result_types, properties=op.properties)
            self._body.add_op(inner)
            chain = op.result
        self._members += [conv, *tail]
        return inner.result

    def launch(self, kind: type[StagedOp]) -> None:
        """Lowers all the fx ops that were added."""
        ctx, value, last = self._ctx, self._members[-1].results[0], self._body.last_op
        assert last is not None
        natural = tensor(value).channels_last()
        wanted = ctx.layout_for(value, natural)
        layout = wanted if has_adjacent_channels(wanted) and is_plannable(wanted) else natural
        self._body.add_op(kernel.YieldOp(last.results))
        name = define(ctx.module, kind, self._body, [layout], self._members[0])
        ctx.bind(value, kernel.LaunchOp(name, list(self._arguments), type=layout).result)
        ctx.absorbed.update(self._members)
