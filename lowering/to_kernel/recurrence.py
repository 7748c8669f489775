"""Lowers the steps of a recurrent layer to one launch."""

from xdsl.ir import Block, SSAValue

from fxdnn.dialects import fx, kernel
from fxdnn.dialects.kernel.recurrence import padded_gates, recurrence_obstacle, unpacking
from fxdnn.dialects.kernel.tiled import PANEL
from fxdnn.dialects.support.sizes import evaluate
from fxdnn.dialects.support.types import tensor
from fxdnn.lowering.context import Lowering, is_plannable, lowers
from fxdnn.lowering.to_kernel.launch import define
from fxdnn.passes.engine.rules import Decline


def _panels(weight: SSAValue, ctx: Lowering) -> SSAValue:
    padded = padded_gates(tensor(weight))
    gates, rows, size = (evaluate(n, {}) for n in padded.shape)
    if rows > size:
        weight = ctx.emit(fx.PadOp(weight, before=(0, 0, 0), after=(0, rows - size, 0), type=padded)).result
    panels = fx.transpose(ctx.reshape(weight, (gates * rows // PANEL, PANEL, size)))
    return ctx.copy(panels, tensor(panels).dense())


@lowers(fx.RecurrenceOp)
def _recurrence(op: fx.RecurrenceOp, ctx: Lowering) -> Decline | None:
    if not ctx.settings.generated_kernels:
        return Decline("generated kernels are off")
    if obstacle := recurrence_obstacle(op):
        return Decline(obstacle)
    others = (op.x, *op.states, *filter(None, [op.bias]))
    operands = [_panels(ctx.strided(op.weight), ctx), *map(ctx.strided, others)]
    wanted = (ctx.layout_for(value, tensor(value).dense()) for value in op.results)
    # Each step reads what the last one wrote, in whole vectors.
    results = [type if type.strides[-1] == 1 else type.dense() for type in wanted]
    if not all(map(is_plannable, (*map(tensor, operands), *results))):
        return Decline("a stride depends on data")
    body = Block(arg_types=[operand.type for operand in operands])
    (panels, x, *rest), count = body.args, len(op.states)
    body.add_ops(prologue := unpacking(panels, tensor(op.weight)))
    arguments = x, rest[:count], prologue[-1].results[0], *rest[count:]
    inner = fx.RecurrenceOp(*arguments, cell=op.cell, reverse=op.reverse, type=[type.dense() for type in results])
    body.add_ops([inner, kernel.YieldOp(inner.results)])
    name = define(ctx.module, kernel.RecurrenceOp, body, results, op)
    for value, physical in zip(op.results, kernel.LaunchOp(name, operands, type=results).results, strict=True):
        ctx.bind(value, physical)
    return None
