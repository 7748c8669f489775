"""Builds a primitive with as much of its tail as the target takes."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from xdsl.ir import SSAValue

from fxdnn.dialects import fx, onednn
from fxdnn.dialects.base import SignatureOp
from fxdnn.dialects.literals import Term
from fxdnn.dialects.types import TensorType, tensor
from fxdnn.lowering.context import Lowering, describable
from fxdnn.passes.fuse_tails import post_ops_for
from fxdnn.passes.rules import Decline

NO_IMPLEMENTATION = Decline("oneDNN has no optimized implementation for these types")

Builder = Callable[[SSAValue, list[Term]], SSAValue | None]
"""Takes the fx value to produce and its post-ops on fx operands. Gives the physical value, or None."""


def _prefixes(anchor: SignatureOp, ctx: Lowering) -> Iterator[tuple[Sequence[fx.PointwiseOp], list[Term]]]:
    """The whole tail, then ever shorter ones. Only a tensor operand makes a target refuse a post-op."""
    members: list[fx.PointwiseOp] = []
    terms: list[Term] = []
    cuts = {0: 0}
    for member in ctx.tails.get(anchor, ()):
        value = members[-1].result if members else anchor.result
        if not isinstance(member, fx.PointwiseOp) or member is not value.get_user_of_unique_use():
            break
        more = post_ops_for(member, value, ctx.settings.strict_nan)
        if isinstance(more, Decline) or len(terms) + len(more) > onednn.MAX_POST_OPS:
            break
        if len(member.operands) > 1:
            if not all(ctx.is_bound(operand) for operand in member.operands if operand is not value):
                break
            cuts[len(members)] = len(terms)
        members.append(member)
        terms += more
    cuts[len(members)] = len(terms)
    for length, count in reversed(cuts.items()):
        yield members[:length], terms[:count]


def longest_tail(anchor: SignatureOp, ctx: Lowering) -> Sequence[fx.PointwiseOp]:
    return next(_prefixes(anchor, ctx))[0]


def lower_with_tail(anchor: fx.AutocastOp, ctx: Lowering, build: Builder) -> Decline | None:
    if anchor.uncast_operands():
        return Decline("autocast is not resolved")
    for members, terms in _prefixes(anchor, ctx):
        value = members[-1].result if members else anchor.result
        if (physical := build(value, terms)) is not None:
            ctx.bind(value, physical)
            ctx.absorbed.update(members)
            return None
    return NO_IMPLEMENTATION


def physical_post_ops(terms: list[Term], operand: Callable[[SSAValue], SSAValue | None]) -> list[Term] | None:
    """The post-ops with `operand` applied to their fx values; None if it refuses one."""
    result = [Term(t.name, (operand(t.args[0]),)) if t.name in onednn.BINARY else t for t in terms]
    return None if any(None in term.args for term in result) else result


def unexpanded(physical: SSAValue, ctx: Lowering, axes: Sequence[int] | None = None) -> SSAValue:
    """A broadcast, cut back to size 1 on the axes that repeat."""
    type = tensor(physical)
    for axis in range(type.rank) if axes is None else axes:
        if type.strides[axis] == 0:
            physical = ctx.place(fx.narrow(physical, axis, 0, 1))
    return physical


def broadcast_operand(value: SSAValue, result: TensorType, ctx: Lowering) -> SSAValue:
    """An operand with the result's rank, dense, and with its axes in the result's order."""
    own = tensor(value)
    if own.rank == result.rank and 0 not in tensor(ctx.strided(value)).strides:
        return ctx.laid_out(value, own.dense(result.order))
    compact = unexpanded(ctx.strided(value), ctx)
    compact = ctx.reshape(compact, (1,) * (result.rank - own.rank) + tensor(compact).shape)
    wanted = tensor(compact).dense(result.order)
    return compact if compact.type == wanted else ctx.copy(compact, wanted)


def with_packed_weights(op: onednn.PrimitiveOp, ctx: Lowering) -> onednn.PrimitiveOp | None:
    """The op on weights in the layout that the target likes best; None if it has no fast way to run it."""
    plain = {name: op.argument(name) for name in op.WEIGHTS}
    for name, weight in plain.items():
        if not onednn.can_describe(tensor(weight)):
            plain[name] = ctx.copy(weight, tensor(weight).dense())
    op = ctx.emit(op.changed(**plain)) if plain != {name: op.argument(name) for name in plain} else ctx.emit(op)
    layouts = ctx.target.packed_weights(op, ctx.sizes) if describable(op) else None
    if layouts is None:
        return None
    packed: dict[str, Any] = {
        name: weight if weight.type == layout else ctx.copy(weight, layout)
        for (name, weight), layout in zip(plain.items(), layouts, strict=True)
    }
    return ctx.emit(op.changed(**packed))
