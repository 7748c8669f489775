"""Builds a product or a convolution with as much of its tail as the target takes."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from xdsl.ir import Operation, SSAValue

from fxdnn.dialects import fx, onednn
from fxdnn.dialects.onednn.magnitudes import safe_magnitude
from fxdnn.dialects.support.base import SignatureOp
from fxdnn.dialects.support.literals import Term
from fxdnn.dialects.support.types import FLOATS, tensor
from fxdnn.lowering.context import NO_IMPLEMENTATION, Lowering
from fxdnn.passes.engine.rules import Decline
from fxdnn.passes.fuse.tails import post_ops_for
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


def links(anchor: SignatureOp, ctx: Lowering) -> Iterator[tuple[Operation, SSAValue]]:
    """Each op of the tail and the result before it, while that has no other use and the other operands are ready."""
    value: SSAValue = anchor.result
    for member in ctx.tails.get(anchor, ()):
        is_ready = all(operand is value or ctx.is_bound(operand) for operand in member.operands)
        if member is not value.get_user_of_unique_use() or not is_ready:
            return
        yield member, value
        value = member.results[0]


def _terms(anchor: SignatureOp, member: Operation, value: SSAValue, for_kernel: bool) -> list[Term] | Decline:
    if tensor(value).dtype != anchor.type.dtype:
        return Decline("nothing follows a conversion")
    if isinstance(anchor, fx.Int8ProductOp):
        return int8_post_ops(member, value)
    if not isinstance(member, fx.PointwiseOp):
        return NO_IMPLEMENTATION
    return post_ops_for(member, value, for_kernel=for_kernel)


def prefixes(anchor: SignatureOp, ctx: Lowering, *, for_kernel: bool = False) -> list[Tail]:
    """The whole tail, then ever shorter ones. Only a tensor operand or a conversion makes a target refuse an op."""

    def keeps_nan(tail: Tail) -> bool:
        """A primitive does if a check of its operands can tell whether a NaN reaches a post-op."""
        needs_check = ctx.settings.strict_nan and not for_kernel and tensor(tail.result).dtype in FLOATS
        return not needs_check or safe_magnitude(tail.terms) is not None

    tail = Tail((), (), anchor.result)
    shorter = [tail]
    for member, value in links(anchor, ctx):
        more = _terms(anchor, member, value, for_kernel)
        if isinstance(more, Decline) or len(tail.terms) + len(more) > onednn.MAX_POST_OPS:
            break
        longer = Tail((*tail.members, member), (*tail.terms, *more), member.results[0])
        may_be_refused = len(member.operands) > 1 or not isinstance(member, fx.PointwiseOp) or not keeps_nan(longer)
        if tail.members and may_be_refused:
            shorter.append(tail)
        tail = longer
    return list(filter(keeps_nan, [tail, *reversed(shorter)])) if tail.members else shorter


def lower_with_tail(
    anchor: SignatureOp, ctx: Lowering, build: Callable[[Tail], SSAValue | None], *, for_kernel: bool = False
) -> Decline | None:
    """`build` gives the physical value of a tail's result, or None to get a shorter tail."""
    if isinstance(anchor, fx.AutocastOp) and anchor.uncast_operands():
        return Decline("autocast is not resolved")
    for tail in prefixes(anchor, ctx, for_kernel=for_kernel):
        if (physical := build(tail)) is not None:
            ctx.bind(tail.result, physical)
            ctx.absorbed.update(tail.members)
            return None
    return NO_IMPLEMENTATION
