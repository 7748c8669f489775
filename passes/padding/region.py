"""Proves which ops can run on packed tokens, and which padded tokens must be among those."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from xdsl.ir import Operation, SSAValue

from fxdnn.dialects import fx
from fxdnn.dialects.effects import Effects, is_return
from fxdnn.dialects.functions import Hints
from fxdnn.dialects.support.types import tensor
from fxdnn.passes.analysis.views import Arrangement
from fxdnn.passes.engine.rules import Decline
from fxdnn.passes.padding.axes import TokenAxes
from fxdnn.passes.padding.inputs import Inputs
from fxdnn.passes.padding.masks import find_padding
from fxdnn.passes.padding.reads import tokens_read
from fxdnn.passes.padding.tokenwise import operand_axes, result_axes


class Tokenwise(NamedTuple):
    """Where an op's results and operands have their tokens."""

    result: TokenAxes
    operands: Sequence[TokenAxes | None]
    mask: Arrangement | None = None
    """That of an attention, as `Masked` has it."""


class Obstacle(NamedTuple):
    op: Operation
    reason: str


@dataclass
class Region:
    ops: dict[Operation, Tokenwise] = field(default_factory=dict)
    reads: list[SSAValue] = field(default_factory=list)
    """Flags for the tokens that the ops outside depend on, padding or not."""


def _is_movable(op: Operation, effects: Effects) -> bool:
    return effects.is_pure(op) and not any(map(effects.is_written, (*op.operands, *op.results)))


def _attends_to_itself(op: Operation, axes: Tokenwise, inputs: Inputs, order: Mapping[object, int]) -> bool:
    """Whether all that the queries are made of, token by token, also goes into the keys or the values.

    Equal lengths do not show it, and the padding of the keys says nothing of another sequence's.
    """
    open_ends: dict[tuple[SSAValue, TokenAxes], set[str]] = defaultdict(set)

    def follow(user: Operation, operands: Sequence[TokenAxes | None], sides: Sequence[set[str]]) -> None:
        for value, own, side in zip(user.operands, operands, sides, strict=False):
            if own is not None and own.shape == tensor(value).shape and value in inputs.varying:
                open_ends[value, own] |= side

    follow(op, axes.operands, [{"query"}, {"key"}, {"key"}])
    is_shared = False
    while {"query"} in open_ends.values():
        value, own = latest = max(open_ends, key=lambda end: order.get(end[0].owner, -1))
        sides, maker = open_ends.pop(latest), value.owner
        if isinstance(maker, Operation) and (operands := operand_axes(maker, own)):
            follow(maker, operands, [sides] * len(operands))
        elif sides == {"query"}:
            return False
        else:
            is_shared |= "query" in sides
    return is_shared or any("query" in sides for sides in open_ends.values())


def self_attentions(
    effects: Effects, inputs: Inputs
) -> tuple[dict[Arrangement, dict[Operation, Tokenwise]], list[Obstacle]]:
    """Those that hide padded keys, by the part of their masks for keys, and why the other attentions are none."""
    groups: dict[Arrangement, dict[Operation, Tokenwise]] = defaultdict(dict)
    obstacles, order = [], dict[object, int]((op, index) for index, op in enumerate(effects.block.ops))
    for op in effects.block.ops:
        if not isinstance(op, fx.AttentionOp):
            continue
        if isinstance(found := find_padding(op, inputs), Decline):
            obstacles.append(Obstacle(op, found.reason))
            continue
        heads = op.type.shape[1]
        query, result = (
            each if each.shape[1] == heads else each.with_features(1, heads) for each in (found.key, found.value)
        )
        axes = Tokenwise(result, [query, found.key, found.value, None], found.mask)
        if not _is_movable(op, effects) or op.uncast_operands() or op.scales_its_mask:
            obstacles.append(Obstacle(op, "the attention works on written memory, or mixes dtypes"))
        elif query.shape != tensor(op.query).shape or not _attends_to_itself(op, axes, inputs, order):
            obstacles.append(Obstacle(op, "the queries come from another sequence than the keys"))
        else:
            groups[found.keys][op] = axes
    return groups, obstacles


def _downstream(attentions: Mapping[Operation, Tokenwise], effects: Effects) -> dict[Operation, Tokenwise]:
    """The attentions, and the token-wise ops that follow from them."""
    found = dict(attentions)
    for op in effects.block.ops:
        for position, value in enumerate(op.operands):
            if op in found or value.owner not in found or not _is_movable(op, effects):
                continue
            if (result := result_axes(op, position, found[value.owner].result)) is not None:
                found[op] = Tokenwise(result, operand_axes(op, result) or ())
    return found


def _ends_in_a_fill(value: SSAValue, inputs: Inputs) -> bool:
    """Whether the model itself gives masked positions a number such as -inf, which zeros must not replace."""
    while isinstance(op := value.owner, fx.ViewOp | fx.CopyOp):
        value = op.x
    if not (isinstance(op, fx.PointwiseOp) and op.FUNCTION == "where"):
        return False
    condition, *choices = op.values
    has_fill = any(choice != 0 for choice in choices if not isinstance(choice, SSAValue))
    return has_fill and condition in inputs.early and condition in inputs.varying


def _reads_all(op: Operation) -> Obstacle:
    if is_return(op):
        return Obstacle(op, "a result is a broadcast, or goes on to a graph break or a backward pass")
    name = op.target if isinstance(op, fx.CallOp) else op.name
    return Obstacle(op, f"{name} may read padded positions")


def find_region(
    attentions: Mapping[Operation, Tokenwise], effects: Effects, inputs: Inputs, sizes: Hints, *, may_return: bool
) -> Region | Obstacle:
    """One sweep from the results back. `may_return` allows results with zeros for padding.

    An op after an attention is packed unless a user needs it at all positions. Any other is if all of its users are.
    """
    downstream, region = _downstream(attentions, effects), Region()
    wanted: dict[SSAValue, set[TokenAxes | None]] = defaultdict(set)
    reads: dict[Operation, list[SSAValue]] = defaultdict(list)
    in_full: dict[Operation, Obstacle] = {}
    for op in reversed(effects.block.ops):
        if op in attentions and op in in_full:
            return in_full[op]
        packed = None if op in in_full else downstream.get(op)
        if op not in downstream and len(uses := {axes for value in op.results for axes in wanted[value]}) == 1:
            (axes,) = uses
            is_free = _is_movable(op, effects) and not effects.is_constant(op.results[0])
            if axes and is_free and axes.shape == tensor(op.results[0]).shape and (operands := operand_axes(op, axes)):
                packed = Tokenwise(axes, operands)
        if packed:
            region.ops[op] = packed
            region.reads += reads[op]
        for position, value in enumerate(op.operands):
            wanted[value].add(taken := packed.operands[position] if packed else None)
            maker = value.owner
            if (
                not isinstance(maker, Operation)
                or maker not in downstream
                or taken == (own := downstream[maker].result)
            ):
                continue
            is_plain = 0 not in tensor(value).strides
            if is_return(op) and may_return and is_plain and not _ends_in_a_fill(value, inputs):
                continue
            if not packed and is_plain and (flags := tokens_read(op, position, own, inputs, sizes)) is not None:
                reads[maker].append(flags)
            else:
                in_full[maker] = in_full.get(op) or _reads_all(op)
    return region
