"""Finds the part of a tail that can be lowered with its product, and builds a primitive with as much as it takes."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from xdsl.ir import Operation, SSAValue

from fxdnn.dialects import fx, onednn
from fxdnn.dialects.onednn.magnitudes import safe_magnitude
from fxdnn.dialects.support.base import SignatureOp
from fxdnn.dialects.support.literals import Term
from fxdnn.dialects.support.types import FLOATS, tensor
from fxdnn.lowering.context import NO_IMPLEMENTATION, Lowering
from fxdnn.passes.engine.rules import Decline
from fxdnn.passes.fuse.tails import post_ops_for, walk_tail
from fxdnn.passes.quantize.int8_products import int8_post_ops


class Tail(NamedTuple):
    """The first few ops of a tail."""

    members: Sequence[Operation]
    terms: Sequence[Term]
    """Their post-ops, on fx operands."""
    result: SSAValue
    """The fx value that they end with."""

    def post_ops(self, operand: Callable[[SSAValue], SSAValue | None]) -> list[Term] | None:
        """The post-ops with `operand` applied to their fx values; None if it refuses one."""
        result = [Term(t.name, (operand(t.args[0]),)) if t.name in onednn.BINARY else t for t in self.terms]
        return None if any(None in term.args for term in result) else result


def ready_tail(
    first: Operation, group: Sequence[Operation], ctx: Lowering, accepts: Callable[[Operation, SSAValue], bool]
) -> list[Operation]:
    """The ops of a group that can be lowered along with `first`, since their other operands are ready."""

    def objection(op: Operation, value: SSAValue) -> Decline | None:
        is_ready = op in group and value.has_one_use() and all(v is value or ctx.is_bound(v) for v in op.operands)
        return None if is_ready and accepts(op, value) else NO_IMPLEMENTATION

    return walk_tail(first, objection)[0]


def _terms(anchor: SignatureOp, member: Operation, value: SSAValue) -> list[Term] | Decline:
    if tensor(value).dtype != anchor.type.dtype:
        return Decline("nothing follows a conversion")
    if isinstance(anchor, fx.Int8ProductOp):
        return int8_post_ops(member, value)
    return post_ops_for(member, value) if isinstance(member, fx.PointwiseOp) else NO_IMPLEMENTATION


def prefixes(anchor: SignatureOp, ctx: Lowering) -> list[Tail]:
    """The whole tail, then ever shorter ones. Only a tensor operand or a conversion makes a target refuse an op."""

    def keeps_nan(tail: Tail) -> bool:
        """A primitive does if a check of its operands can tell whether a NaN reaches a post-op."""
        needs_check = ctx.settings.strict_nan and tensor(tail.result).dtype in FLOATS
        return not needs_check or safe_magnitude(tail.terms) is not None

    def extend(member: Operation, value: SSAValue) -> bool:
        tail, more = tails[-1], _terms(anchor, member, value)
        if isinstance(more, Decline) or len(tail.terms) + len(more) > onednn.MAX_POST_OPS:
            return False
        longer = Tail((*tail.members, member), (*tail.terms, *more), member.results[0])
        may_be_refused = len(member.operands) > 1 or not isinstance(member, fx.PointwiseOp) or not keeps_nan(longer)
        tails[-1:] = [tail, longer] if may_be_refused or not tail.members else [longer]
        return True

    tails = [Tail((), (), anchor.result)]
    members = ready_tail(anchor, ctx.tails.get(anchor, ()), ctx, extend)
    return list(filter(keeps_nan, reversed(tails))) if members else tails


def lower_with_tail(anchor: SignatureOp, ctx: Lowering, build: Callable[[Tail], SSAValue | None]) -> Decline | None:
    """`build` gives the physical value of a tail's result, or None to get a shorter tail."""
    if isinstance(anchor, fx.AutocastOp) and anchor.uncast_operands():
        return Decline("autocast is not resolved")
    for tail in prefixes(anchor, ctx):
        if (physical := build(tail)) is not None:
            ctx.bind(tail.result, physical)
            ctx.absorbed.update(tail.members)
            return None
    return NO_IMPLEMENTATION
