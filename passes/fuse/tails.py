"""Groups a conv or matmul with the pointwise chain after it, which oneDNN or a kernel applies as it stores."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation, SSAValue

from fxdnn.dialects import fx, onednn
from fxdnn.dialects.effects import Effects
from fxdnn.dialects.kernel.custom import GeneratedOp, generator_obstacle, takes_tail
from fxdnn.dialects.onednn.algorithms import LOSE_NAN, TERMS
from fxdnn.dialects.support.literals import Term
from fxdnn.dialects.support.types import tensor
from fxdnn.passes.engine.driver import RulePass
from fxdnn.passes.engine.rules import Decline, Match, Rule, search

ANCHORS = (fx.ConvOp, fx.ConvTransposeOp, fx.LinearOp, fx.NarrowLinearBase, fx.MatmulOp)
_LARGEST_FLOAT = 3.4e38


def _is_float32(number: Any) -> bool:
    return isinstance(number, int | float) and abs(number) < _LARGEST_FLOAT


def _arithmetic(function: str, other: Any, chain_first: bool) -> list[Term] | Decline:
    # Adding -0.0 changes nothing, not even the sign of a zero.
    negate = [] if chain_first or function != "sub" else [TERMS["neg"]]
    if function == "div" and not chain_first:
        return Decline("oneDNN cannot divide by the result")
    if isinstance(other, SSAValue):
        return [*negate, Term("add" if negate else function, (other,))]
    if not _is_float32(other) or (function == "div" and not (other and _is_float32(1 / other))):
        return Decline(f"the number {other} is not a finite float32 literal")
    if function == "mul" and other == 0:
        return Decline("oneDNN's primitive cache may take a factor of -0.0 for 0.0")
    factor = {"mul": other, "div": 1 / (other or 1)}.get(function, -1 if negate else 1)
    shift = {"add": other, "sub": other if negate else -other}.get(function, -0.0)
    return [Term("linear", (float(factor), float(shift)))]


def _is_magnified(value: SSAValue) -> bool:
    """Whether a user would make a large difference of that between zero and the smallest numbers."""

    def magnifies(user: Operation) -> bool:
        if isinstance(user, fx.ViewOp):
            return _is_magnified(user.result)
        return isinstance(user, fx.PointwiseOp) and value in user.jumps_at_zero

    return any(magnifies(use.operation) for use in value.uses)


def has_post_op(op: fx.PointwiseOp) -> bool:
    return op.FUNCTION in TERMS or op.FUNCTION in onednn.BINARY


def _terms(op: fx.PointwiseOp, chain: SSAValue) -> list[Term] | Decline:
    function, (first, *others) = op.FUNCTION, op.values
    if function in onednn.BINARY:
        return _arithmetic(function, others[0] if first is chain else first, first is chain)
    if function == "sigmoid" and _is_magnified(op.result):
        return Decline("oneDNN's sigmoid gives zero for the smallest results, which a later op would show")
    if not all(isinstance(number, int | float) for number in others):
        return Decline(f"a parameter of {function} is not a literal number")
    if function in ("clamp", "saturate") and not others[0] <= others[1]:
        return Decline("the bounds of clamp are crossed")
    if function == "leaky_relu" and not (_is_float32(others[0]) and others[0]):
        return Decline("the slope of leaky_relu is zero or not finite")
    return [Term(TERMS[function].name, TERMS[function].args or tuple(map(float, others)))]


def post_ops_for(
    op: fx.PointwiseOp, chain: SSAValue, strict_nan: bool = False, *, for_kernel: bool = False
) -> list[Term] | Decline:
    """The post-ops that take the value `chain` to the op's result. Binary ones hold their other fx operand.

    The tail of a kernel also takes functions that oneDNN lacks. Those need no post-op.
    """
    source = tensor(chain)
    if sum(operand is chain for operand in op.operands) > 1:
        return Decline(f"both operands of {op.FUNCTION} are the result")
    if any(tensor(value).dtype != source.dtype for value in (*op.operands, op.result)):
        return Decline(f"{op.FUNCTION} mixes dtypes")
    if op.type.shape != source.shape:
        return Decline(f"{op.FUNCTION} broadcasts the result to a larger shape")
    if not has_post_op(op):
        fits = for_kernel and op.function.in_tails and all(isinstance(v, SSAValue | int | float) for v in op.values)
        return [] if fits else Decline(f"oneDNN has no post-op for {op.FUNCTION}")
    terms = _terms(op, chain)
    if strict_nan and not isinstance(terms, Decline) and terms[-1].name in LOSE_NAN:
        return Decline(f"strict_nan is set, and oneDNN's {terms[-1].name} does not keep NaN")
    return terms


def walk_tail(
    first: Operation, objection: Callable[[Operation, SSAValue], Decline | None]
) -> tuple[list[Operation], Decline | None]:
    """The chain of sole users behind an op, and why it ends. `objection` judges each with the result before it."""
    members: list[Operation] = []
    value: SSAValue = first.results[0]
    while users := {use.operation for use in value.uses}:
        user = users.pop()
        if (decline := Decline("the result has several users") if users else objection(user, value)) is not None:
            return members, decline
        members.append(user)
        value = user.results[0]
    return members, None


def ends_tail(value: SSAValue, lookback: int = 4) -> bool:
    """Whether the value is the result of a product or of its tail, and has one user."""
    op = value.owner
    if not value.has_one_use() or not isinstance(op, fx.PointwiseOp) or not lookback:
        return value.has_one_use() and isinstance(op, ANCHORS)
    return any(ends_tail(v, lookback - 1) and not isinstance(post_ops_for(op, v), Decline) for v in op.operands)


def _takes_tail(anchor: fx.AutocastOp | GeneratedOp) -> bool:
    if isinstance(anchor, GeneratedOp):
        return takes_tail(anchor) and generator_obstacle(anchor) is None
    return anchor.type.dtype in onednn.DTYPES and not anchor.uncast_operands()


@dataclass(frozen=True)
class FuseTails(RulePass):
    """Groups each conv, transposed conv, linear and matmul with the activations and arithmetic that follow it."""

    name = "fx-fuse-tails"

    strict_nan: bool = False
    """Leaves out the activations in which oneDNN drops NaN. The pipelines fuse those, and lowering adds a check."""
    max_post_ops: int = onednn.MAX_POST_OPS
    """Where a chain is cut."""

    def _find(self, anchor: fx.AutocastOp | GeneratedOp, effects: Effects) -> Iterator[Match | Decline]:
        if not _takes_tail(anchor) or effects.is_constant(anchor.result):
            return
        post_ops: list[Term] = []

        def objection(user: Operation, value: SSAValue) -> Decline | None:
            if not isinstance(user, fx.PointwiseOp):
                return Decline("it is not pointwise")
            if isinstance(terms := post_ops_for(user, value, self.strict_nan, for_kernel=True), Decline):
                return terms
            post_ops.extend(terms)
            is_full = len(post_ops) > self.max_post_ops
            return Decline(f"a primitive takes at most {self.max_post_ops} post-ops") if is_full else None

        members, decline = walk_tail(anchor, objection)
        chain = [anchor, *members]
        if decline is not None and any(isinstance(use.operation, fx.PointwiseOp) for use in chain[-1].results[0].uses):
            yield decline
        # An effect or a larger match can forbid the whole chain and still allow its beginning.
        for length in range(2, len(chain) + 1):
            yield Match(chain[:length], chain[length - 1].results)

    def rules(self, module: ModuleOp) -> Sequence[Rule]:
        @search(self._find, *ANCHORS, GeneratedOp)
        def fuse_tail(match: Match) -> Operation:
            return fx.fused("tail", match.ops, match.exits)

        return [fuse_tail]
