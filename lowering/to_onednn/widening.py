"""Lowers a bf16 or f16 op that the target has no code for as its f32 twin.

The twin and its tail go through the usual lowerings. Only the last result is rounded, and the next widened op takes it
from before that rounding. Weights are kept narrow, and widened just before the primitive that reads them.
"""

from dataclasses import replace

from xdsl.ir import Block, SSAValue

from fxdnn.dialects import fx, onednn
from fxdnn.dialects.support.base import SignatureOp, rebuilt
from fxdnn.dialects.support.types import HALVES, tensor
from fxdnn.dialects.support.windows import WindowOp
from fxdnn.lowering.context import LOWERINGS, Lowering
from fxdnn.lowering.operands import unexpanded
from fxdnn.lowering.tails import prefixes
from fxdnn.passes.engine.rules import Decline


def _widened(value: SSAValue, ctx: Lowering, *, as_image: bool) -> SSAValue:
    """A physical value with the elements of the fx value in f32. A broadcast stays one."""
    # A twin does not see writes, and a copy that is written may have taken over memory that has one.
    narrow, is_fixed = ctx.strided(value), not ctx.effects.is_written(value)
    if is_fixed and narrow in ctx.wide_twins:
        return ctx.wide_twins[narrow]
    compact = narrow if as_image else unexpanded(narrow, ctx)
    source = tensor(compact)
    wide = ctx.copy(compact, (source.channels_last() if as_image else source.dense(source.order)).with_dtype("f32"))
    if source.shape != tensor(narrow).shape:
        wide = ctx.place(fx.expand(wide, tensor(narrow).shape))
    if is_fixed:
        ctx.wide_twins[narrow] = wide
    return wide


def _keep_weights_narrow(primitive: onednn.PrimitiveOp, dtype: str, ctx: Lowering) -> None:
    """Rounding the packed weights loses nothing, since they were narrow at first."""
    narrow = {}
    for weights in primitive.free_layouts:
        if ctx.is_constant(weights) and (tensor(weights).packing or tensor(weights).is_dense):
            rounded = onednn.ReorderOp(weights, type=tensor(weights).with_dtype(dtype))
            narrow[weights] = [rounded, onednn.WidenOp(rounded.result, primitive.operands[0], type=weights.type)]
    for ops in narrow.values():
        ctx.block.insert_ops_before(ops, primitive)
        for op in ops:
            op.location = primitive.location
    primitive.operands = [narrow[value][-1].result if value in narrow else value for value in primitive.operands]


def lower_widened(op: SignatureOp, ctx: Lowering) -> Decline | None:
    dtype = op.type.dtype
    if dtype not in HALVES or any(tensor(operand).dtype != dtype for operand in op.operands):
        return Decline("it is not in bf16 or f16")
    members = [op, *prefixes(op, ctx)[0].members]
    inputs = list(dict.fromkeys(value for member in members for value in member.operands if value.owner not in members))
    block = Block(arg_types=[tensor(value).dense().with_dtype("f32") for value in inputs])
    twin_of: dict[SSAValue, SSAValue] = dict(zip(inputs, block.args, strict=True))
    for member in members:
        types = [tensor(result).dense().with_dtype("f32") for result in member.results]
        twin = rebuilt(member, [twin_of[v] for v in member.operands], types)
        block.add_op(twin)
        twin_of.update(zip(member.results, twin.results, strict=True))
    first, *tail = twins = list(block.ops)
    # These kernels would keep weights of their own in f32. Without oneDNN, the plainest of them must do.
    alone = {name: getattr(ctx.settings, name) and not ctx.has_onednn for name in ("tiled_products", "direct_windows")}
    inner = ctx.nested(block, replace(ctx.settings, winograd=False, fused_depthwise=False, **alone))
    inner.tails = {first: tail}
    for value in inputs:
        inner.bind(twin_of[value], _widened(value, ctx, as_image=isinstance(op, WindowOp) and value is op.operands[0]))
    if all(rule(first, inner) is not None for rule in LOWERINGS[type(op)]):
        return Decline("oneDNN has no optimized implementation, even in f32")
    done = [member for member, twin in zip(members, twins, strict=True) if twin is first or twin in inner.absorbed]
    for value in done[-1].results:
        wide = inner.strided(twin_of[value])
        narrow = ctx.copy(wide, ctx.layout_for(value, tensor(wide).with_dtype(dtype)))
        ctx.bind(value, narrow)
        ctx.wide_twins[narrow] = wide
    primitive = wide.owner
    while isinstance(primitive, fx.ViewOp):
        primitive = primitive.x.owner
    if ctx.settings.generated_kernels and isinstance(primitive, onednn.PrimitiveOp):
        _keep_weights_narrow(primitive, dtype, ctx)
    ctx.absorbed.update(done[1:])
    return None


# At the end, so that every other lowering is tried first.
for kind in (fx.ConvOp, fx.ConvTransposeOp, fx.ConvWeightGradientOp, fx.LinearOp, fx.MatmulOp, fx.PoolOp, fx.LstmOp):
    LOWERINGS[kind].append(lower_widened)
