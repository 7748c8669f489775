"""Lowers an embedding bag, or a group of them, to one launch."""

from xdsl.dialects.builtin import ArrayAttr, FusedLoc, NoneAttr
from xdsl.ir import Operation, Region
from xdsl.utils.exceptions import VerifyException

from fxdnn.dialects import fx, kernel
from fxdnn.dialects.support.types import FLOATS, tensor
from fxdnn.lowering.context import Lowering, is_plannable, lowers
from fxdnn.lowering.to_kernel.launch import define, kernel_body
from fxdnn.passes.engine.rules import Decline


def _lower(op: Operation, group: fx.FusedOp, ctx: Lowering) -> Decline | None:
    if not ctx.settings.generated_kernels:
        return Decline("generated kernels are off")
    # What eager makes of the indices after the last offset depends on the strides of the floats.
    has_last = any(isinstance(bag, fx.EmbeddingBagOp) and bag.include_last_offset for bag in group.members)
    operands = [(ctx.exact if has_last and tensor(v).dtype in FLOATS else ctx.strided)(v) for v in group.operands]
    results = [ctx.layout_for(value, tensor(value).dense()) for value in op.results]
    if not all(map(is_plannable, (*map(tensor, operands), *results))):
        return Decline("a stride depends on data")
    try:
        kernel.BagsOp("bags", Region(kernel_body(group, operands)), results).check()
    except VerifyException as error:
        return Decline(str(error))
    name = define(ctx.module, kernel.BagsOp, kernel_body(group, operands), results, op)
    launch = kernel.LaunchOp(name, operands, type=results)
    # A failure names its table by number.
    launch.location = FusedLoc(ArrayAttr(bag.location for bag in group.members), NoneAttr())
    for value, physical in zip(op.results, ctx.emit(launch).results, strict=True):
        ctx.bind(value, physical)
    return None


@lowers(fx.EmbeddingBagOp)
def _alone(op: fx.EmbeddingBagOp, ctx: Lowering) -> Decline | None:
    group = fx.fused("bags", [op], op.results)
    declined = _lower(op, group, ctx)
    group.drop_all_references()
    return declined


@lowers(fx.FusedOp)
def _together(op: fx.FusedOp, ctx: Lowering) -> Decline | None:
    return _lower(op, op, ctx) if op.kind == "bags" else Decline("")
