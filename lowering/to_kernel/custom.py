"""Lowers an op that another package has given a generator, with its tail."""

from xdsl.ir import SSAValue

from fxdnn.dialects import kernel
from fxdnn.dialects.kernel.custom import generator_obstacle, takes_tail
from fxdnn.dialects.kernel.spaces import surely_broadcasts
from fxdnn.dialects.support.base import rebuilt
from fxdnn.dialects.support.types import tensor
from fxdnn.lowering.choices import Offer
from fxdnn.lowering.context import Lowering, is_plannable, lowers
from fxdnn.lowering.operands import broadcast_operand
from fxdnn.lowering.to_kernel.stages import StagedKernel, kernel_tail
from fxdnn.passes.engine.rules import Decline


@lowers(kernel.GeneratedOp)
def _custom(op: kernel.GeneratedOp, ctx: Lowering) -> Decline | None:
    if not ctx.settings.generated_kernels:
        return Decline("generated kernels are off")
    if obstacle := generator_obstacle(op):
        return Decline(obstacle)
    ctx.choose(op, Offer([op.name]))  # There is no other way, but the autotuner finds the schedule here.

    def can_read(value: SSAValue) -> bool:
        return is_plannable(tensor(ctx.strided(value))) and surely_broadcasts(tensor(value).shape, op.type.shape)

    tail = kernel_tail(op, ctx, can_read) if takes_tail(op) else []
    layouts = [tensor(value).dense() for value in op.results]
    staged = StagedKernel(ctx, [ctx.contiguous(value) for value in op.operands])
    inner = rebuilt(op, staged.body.args, layouts)
    staged.add(op, [inner], tail, lambda value: broadcast_operand(value, layouts[0], ctx))
    for value, physical in zip([op, *tail][-1].results, staged.launch_all(kernel.CustomOp, layouts), strict=True):
        ctx.bind(value, physical)
    return None
