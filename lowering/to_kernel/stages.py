"""Builds the definition of a linear or a convolution kernel, with the tail of each stage, and launches it."""

from collections.abc import Callable, Sequence
from typing import cast

from xdsl.ir import Block, Operation, SSAValue

from fxdnn.dialects import fx, kernel
from fxdnn.dialects.kernel.convolutions import StagedOp, has_adjacent_channels
from fxdnn.dialects.kernel.spaces import surely_broadcasts
from fxdnn.dialects.kernel.tiled import tail_obstacle
from fxdnn.dialects.support.base import SignatureOp, rebuilt
from fxdnn.dialects.support.types import TensorType, tensor
from fxdnn.lowering.context import Lowering, is_plannable
from fxdnn.lowering.operands import broadcast_operand
from fxdnn.lowering.tails import ready_tail
from fxdnn.lowering.to_kernel.launch import define


def kernel_tail(anchor: SignatureOp, ctx: Lowering, can_read: Callable[[SSAValue], bool]) -> list[fx.PointwiseOp]:
    """As much of the tail as a kernel can take, if it can read only some fx values as further operands."""

    def accepts(op: Operation, value: SSAValue) -> bool:
        return (
            tail_obstacle(op, value) is None
            and all(tensor(item).dtype == anchor.type.dtype for item in (*op.operands, *op.results))
            and all(can_read(other) for other in op.operands if other is not value)
        )

    return cast(list[fx.PointwiseOp], ready_tail(anchor, ctx.tails.get(anchor, ()), ctx, accepts))


def conv_tail(conv: fx.ConvolutionBase, ctx: Lowering) -> list[fx.PointwiseOp]:
    def can_read(value: SSAValue) -> bool:
        type = tensor(ctx.strided(value))
        return is_plannable(type) and surely_broadcasts(type.shape, conv.type.shape)

    return kernel_tail(conv, ctx, can_read)


class StagedKernel:
    def __init__(self, ctx: Lowering, operands: Sequence[SSAValue] = ()) -> None:
        """The physical `operands` become the first arguments, which no tail shares."""
        self._ctx, self._operands = ctx, list(operands)
        self.body = Block(arg_types=[operand.type for operand in operands])
        self._arguments: dict[SSAValue, SSAValue] = {}
        self._members: list[Operation] = []

    def argument(self, physical: SSAValue) -> SSAValue:
        if physical not in self._arguments:
            self._arguments[physical] = self.body.insert_arg(physical.type, len(self._operands))
            self._operands.append(physical)
        return self._arguments[physical]

    def image(self, value: SSAValue) -> SSAValue:
        """An argument that holds the fx value with its channels adjacent."""
        ctx, wanted = self._ctx, tensor(value).channels_last()
        usable = [v for v in ctx.versions(value) if has_adjacent_channels(tensor(v)) and is_plannable(tensor(v))]
        return self.argument(usable[0] if usable else ctx.laid_out(value, wanted))

    def add(
        self,
        anchor: SignatureOp,
        steps: Sequence[Operation],
        tail: Sequence[fx.PointwiseOp],
        physical: Callable[[SSAValue], SSAValue],
    ) -> SSAValue:
        """Adds `steps`, which stand for the anchor, and then the tail on `physical` operands. Returns their result."""
        self.body.add_ops(steps)
        chain, result = anchor.result, steps[-1].results[0]
        for op in tail:
            operands = [result if value is chain else self.argument(physical(value)) for value in op.operands]
            self.body.add_op(inner := rebuilt(op, operands, [result.type]))
            chain, result = op.result, inner.result
        self._members += [anchor, *tail]
        return result

    def add_conv(self, conv: SignatureOp, inner: SignatureOp, tail: Sequence[fx.PointwiseOp]) -> SSAValue:
        natural = conv.type.channels_last()
        return self.add(conv, [inner], tail, lambda value: broadcast_operand(value, natural, self._ctx))

    def launch(self, kind: type[kernel.ReadableOp], layout: TensorType) -> SSAValue:
        """Lowers all the fx ops that were added. The caller binds the last one's result."""
        return self.launch_all(kind, [layout])[0]

    def launch_all(self, kind: type[kernel.ReadableOp], layouts: Sequence[TensorType]) -> Sequence[SSAValue]:
        ctx, first, last = self._ctx, self._members[0], self.body.last_op
        assert last is not None
        self.body.add_op(kernel.YieldOp(last.results))
        name = define(ctx.module, kind, self.body, layouts, first, ctx.schedules.get(first))
        ctx.absorbed.update(self._members)
        return ctx.emit(kernel.LaunchOp(name, self._operands, type=layouts)).results

    def launch_convs(self, kind: type[StagedOp]) -> None:
        value = self._members[-1].results[0]
        natural = tensor(value).channels_last()
        wanted = self._ctx.layout_for(value, natural)
        layout = wanted if has_adjacent_channels(wanted) and is_plannable(wanted) else natural
        self._ctx.bind(value, self.launch(kind, layout))
