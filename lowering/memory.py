"""Lowers views, copies and writes, and moves residual sums into dead buffers."""

from xdsl.ir import Block, Operation, SSAValue

from fxdnn.dialects import fx, onednn
from fxdnn.dialects.effects import Effects
from fxdnn.dialects.fx.memory import PlacedConcat
from fxdnn.dialects.kernel.spaces import surely_broadcasts
from fxdnn.dialects.support.literals import Term
from fxdnn.dialects.support.types import tensor
from fxdnn.lowering.context import COPIERS, Lowering, is_plannable, lowers


@lowers(fx.ViewOp)
def _view(op: fx.ViewOp, ctx: Lowering) -> None:
    if ctx.effects.is_written(op.result):
        ctx.bind_exact(op.result, ctx.emit(op.changed(x=ctx.exact(op.x))).result)
        return
    for version in ctx.versions(op.x):
        # For eager's own strides the view is known to exist, even where symbols hide why.
        if (type := op.type if version.type == op.x.type else op.type_from(tensor(version))) is not None:
            ctx.bind(op.result, op.changed(x=version, type=type).result)
            return
    ctx.bind(op.result, op.changed(x=ctx.contiguous(op.x), type=op.type.dense()).result)


@lowers(fx.CopyOp)
def _copy(op: fx.CopyOp, ctx: Lowering) -> None:
    effects, source = ctx.effects, ctx.strided(op.x)
    if tensor(source).dtype == op.type.dtype and not effects.is_written(op.x) and not effects.is_pinned(op.result):
        ctx.bind_same(op.result, op.x)
    elif source.type == op.type and ctx.layouts.is_sole_owner(op):
        ctx.bind(op.result, source)
    else:
        natural = op.type.dense(tensor(source).order)
        ctx.bind(op.result, ctx.copy(source, ctx.layout_for(op.result, natural)))


@lowers(fx.WriteOp)
def _write(op: fx.WriteOp, ctx: Lowering) -> None:
    destination, source = ctx.exact(op.destination), ctx.strided(op.source)
    if _can_write_natively(op, ctx):
        # `bufferize` has this copy go straight into the destination.
        whole = ctx.place(fx.expand(source, op.type.shape))
        copies = (copier(whole, op.type, ctx) for copier in COPIERS)
        source = next((ctx.place(copy) for copy in copies if copy is not None), source)
    ctx.bind_exact(op.result, ctx.emit(op.changed(destination=destination, source=source)).result)


def _can_write_natively(op: fx.WriteOp, ctx: Lowering) -> bool:
    """Into an argument, from memory that cannot overlap it."""
    root, source = _base(op.destination), ctx.strided(op.source)
    fits = surely_broadcasts(tensor(source).shape, op.type.shape) and is_plannable(tensor(source))
    is_apart = ctx.effects.is_local(op.source)
    return ctx.settings.in_place and isinstance(root.owner, Block) and fits and is_apart and not ctx.is_constant(source)


def skip_idle_reshapes(block: Block) -> None:
    """Each lowering reshapes for itself, so many reshapes undo the one before. This leaves those without users."""
    effects = Effects(block)
    for op in block.ops:
        if isinstance(op, fx.ReshapeOp) and not effects.is_pinned(op.result):
            while isinstance(before := op.x.owner, fx.ReshapeOp) and op.type_from(tensor(before.x)) == op.type:
                op.operands = [before.x]
            if op.x.type == op.type:
                op.result.replace_all_uses_with(op.x)


def accumulate_in_place(block: Block, ctx: Lowering) -> None:
    """Turns `add(%r)` into `sum(%r)` where this is the last use of `%r`'s buffer."""
    effects = Effects(block)
    last_user = {effects.memory(value): op for op in block.ops for value in op.operands}

    def may_overwrite(op: onednn.PostOpsOp, value: SSAValue) -> bool:
        memory, producer = effects.memory(value), _base(value).owner
        in_arena = isinstance(producer, Operation) and producer.dialect_name() not in ("fx", "func")
        return (
            in_arena
            and value.type == op.type
            and last_user[memory] is op
            and [effects.memory(operand) for operand in op.operands].count(memory) == 1
            and not (effects.is_pinned(value) or effects.is_constant(value) or effects.is_exposed(op.result))
            and not any(isinstance(use.operation, PlacedConcat) for use in (*value.uses, *op.result.uses))
        )

    for op in block.ops:
        if not isinstance(op, onednn.PostOpsOp):
            continue
        terms = list(op.post_ops)
        for position, term in enumerate(terms):
            if term.name == "add" and may_overwrite(op, term.args[0]):
                terms[position] = Term("sum", term.args)
                in_place = op.changed(post_ops=terms)
                if ctx.target.implementation(in_place, ctx.sizes) == ctx.target.implementation(op, ctx.sizes):
                    op.bound = in_place.bound
                in_place.drop_all_references()
                break


def _base(value: SSAValue) -> SSAValue:
    while isinstance(value.owner, fx.ViewOp):
        value = value.owner.x
    return value
