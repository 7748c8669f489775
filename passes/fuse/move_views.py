"""Moves views and concats out from between pointwise ops, so that those can share a loop."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import Any, TypeGuard

from xdsl.ir import Operation, SSAValue

from fxdnn.dialects import fx
from fxdnn.dialects.effects import Effects
from fxdnn.dialects.kernel.spaces import LOOP_OPS, obstacle, space_of, stored_operands
from fxdnn.dialects.support.base import SignatureOp, rebuilt
from fxdnn.dialects.support.sizes import Size
from fxdnn.dialects.support.types import TensorType, tensor
from fxdnn.passes.analysis.views import MAX_CHAIN, is_plain_copy
from fxdnn.passes.engine.driver import RulePass
from fxdnn.passes.engine.rules import Decline, Match, search

_MAX_OPS = 16
_MAX_PARTS = 4
"""The ops are repeated for each part, and all should still fit one loop."""


def _is_pointwise(op: object, like: SSAValue) -> TypeGuard[SignatureOp]:
    """Whether the op is arithmetic or a cast that a loop can compute, with the shape of `like`."""
    if not isinstance(op, fx.PointwiseOp | fx.CopyOp) or is_plain_copy(op):
        return False
    return op.type.shape == tensor(like).shape and 0 not in op.type.strides and obstacle(op) is None


def _only_user(value: SSAValue) -> Operation | None:
    users = {use.operation for use in value.uses}
    return users.pop() if len(users) == 1 else None


def _with_feeders(ops: Sequence[SignatureOp]) -> list[SignatureOp]:
    """The ops, and the pointwise ops of their shape that only they use."""
    found = list(ops)
    for op in found:
        for value in op.operands:
            feeder = value.owner
            if len(found) < _MAX_OPS and feeder not in found and _is_pointwise(feeder, op.result):
                found += [feeder] * (_only_user(value) is op)
    return found


def _inputs(ops: Sequence[Operation]) -> list[SSAValue]:
    return [value for op in ops for value in op.operands if value.owner not in ops]


def _repeated(
    value: SSAValue, ops: Sequence[Operation], like: TensorType, outside: Callable[[SSAValue], SSAValue]
) -> SSAValue:
    """`value` computed anew by `ops`, with the shape and order of `like`, from what `outside` makes of their inputs."""
    made: dict[SSAValue, SSAValue] = {}

    def make(old: SSAValue) -> SSAValue:
        if old not in made:
            if (op := old.owner) in ops:
                assert isinstance(op, Operation)
                type = like.dense(like.order).with_dtype(tensor(old).dtype)
                operands = [make(operand) for operand in op.operands]
                new = rebuilt(op, operands, [type])
                new.location, made[old] = op.location, new.results[0]
            else:
                made[old] = outside(old)
        return made[old]

    return make(value)


def _is_computed_for(concat: fx.ConcatOp, part: SSAValue) -> bool:
    """Whether a pointwise op makes the part, and nothing else needs it."""
    source = part.owner.x if isinstance(part.owner, fx.ReshapeOp) and part.owner.x.has_one_use() else part
    return _only_user(part) is concat and _is_pointwise(source.owner, source)


def _find_concat(concat: fx.ConcatOp, effects: Effects) -> Iterator[Match | Decline]:
    # A stack that is flattened interleaves its parts.
    views = [user] if isinstance(user := _only_user(concat.result), fx.ReshapeOp) else []
    value = joined = (concat, *views)[-1].result
    chain: list[SignatureOp] = []
    while len(chain) < _MAX_OPS and not effects.is_pinned(value) and _is_pointwise(user := _only_user(value), value):
        chain.append(user)
        value = user.result
    if not chain or effects.is_constant(joined) or not any(_is_computed_for(concat, part) for part in concat.parts):
        return
    if len(concat.parts) > _MAX_PARTS:
        yield Decline(f"the concat has more than {_MAX_PARTS} parts")
    else:
        ops = _with_feeders(chain)
        yield Match([concat, *views, *ops], [value], {"concat": concat, "joined": joined, "ops": ops})


@search(_find_concat, fx.ConcatOp)
def pointwise_of_concat(root: SignatureOp, concat: fx.ConcatOp, joined: SSAValue, ops: list[SignatureOp]) -> SSAValue:
    dim, reshaped = concat.dim, joined is not concat.result
    type = concat.type.with_dtype(root.type.dtype) if reshaped else root.type
    others = {
        value: fx.reshape(fx.expand(value, root.type.shape), type.shape) if reshaped else value
        for value in _inputs(ops)
        if value is not joined
    }

    def piece(part: SSAValue, start: Size) -> SSAValue:
        def narrowed(value: SSAValue) -> SSAValue:
            if value is joined:
                return part
            whole = others[value]
            axis = dim - type.rank + tensor(whole).rank
            return whole if axis < 0 or tensor(whole).shape[axis] == 1 else fx.narrow(whole, axis, start, shape[dim])

        shape = tensor(part).shape
        return _repeated(root.result, ops, tensor(part).dense(type.order), narrowed)

    starts = accumulate((tensor(part).shape[dim] for part in concat.parts), initial=0)
    return fx.reshape(fx.ConcatOp(list(map(piece, concat.parts, starts)), dim=dim, type=type).result, root.type.shape)


def _chain_into_a_loop(view: Operation | None) -> list[fx.ViewOp]:
    """The views from this one on, if they end in an op that takes each element once in a loop."""
    chain: list[fx.ViewOp] = []
    while len(chain) < MAX_CHAIN and isinstance(view, fx.ReshapeOp | fx.PermuteOp | fx.SliceOp):
        chain.append(view)
        for user in (use.operation for use in view.result.uses):
            loops = isinstance(user, LOOP_OPS) and not is_plain_copy(user) and obstacle(user) is None
            if loops and view.result not in stored_operands(user) and space_of(user).shape == view.type.shape:
                return chain
        view = _only_user(view.result)
    return []


def _are_apart(views: Sequence[Any]) -> bool:
    """Whether no element is in two of the views."""
    if len(views) == 1:
        return True
    if not all(isinstance(view, fx.SliceOp) and view.dim == views[0].dim for view in views):
        return False
    spans = [(view.start, view.start + view.length * view.step) for view in views]
    known = all(isinstance(end, int) for span in spans for end in span)
    return known and all(a[1] <= b[0] for a, b in pairwise(sorted(spans)))


def _find_views(op: SignatureOp, effects: Effects) -> Iterator[Match]:
    chains = [_chain_into_a_loop(use.operation) for use in op.result.uses]
    if not (chains and all(chains) and _is_pointwise(op, op.result) and _are_apart([chain[0] for chain in chains])):
        return
    ops = _with_feeders([op])
    # Ops that already share an earlier loop would only change sides.
    has_company = any(isinstance(v.owner, LOOP_OPS) and tensor(v).shape == op.type.shape for v in _inputs(ops))
    if not (has_company or effects.is_pinned(op.result) or effects.is_constant(op.result)):
        views = [view for chain in chains for view in chain]
        yield Match([*ops, *views], [chain[-1].result for chain in chains], {"ops": ops, "chains": chains})


def _viewed_type(type: TensorType, chain: Sequence[fx.ViewOp]) -> TensorType | None:
    for view in chain:
        if (viewed := view.type_from(type)) is None:
            return None
        type = viewed
    return type


@search(_find_views, fx.PointwiseOp, fx.CopyOp)
def view_of_pointwise(ops: list[SignatureOp], chains: list[list[fx.ViewOp]]) -> list[SSAValue] | Decline:
    whole = {value: fx.expand(value, ops[0].type.shape) for value in _inputs(ops)}
    if any(_viewed_type(tensor(value), chain) is None for value in whole.values() for chain in chains):
        return Decline("an operand would have to be copied to take the new shape")

    def moved(chain: Sequence[fx.ViewOp]) -> SSAValue:
        def viewed(value: SSAValue) -> SSAValue:
            value = whole[value]
            for view in chain:
                value = view.changed(x=value, type=view.type_from(tensor(value))).result
            return value

        return _repeated(ops[0].result, ops, chain[-1].type, viewed)

    return list(map(moved, chains))


@dataclass(frozen=True)
class MoveViews(RulePass):
    """Moves a view between pointwise ops up to their operands, and a concat between them down to their result."""

    name = "fx-move-views"
    RULES = (pointwise_of_concat, view_of_pointwise)
