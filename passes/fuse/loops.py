"""Groups pointwise ops and row reductions into loops."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, Operation, SSAValue
from xdsl.utils.exceptions import VerifyException

from fxdnn.dialects import fx
from fxdnn.dialects.effects import Effects
from fxdnn.dialects.functions import hints
from fxdnn.dialects.kernel.spaces import LOOP_OPS, RowOp, Space, common_space, obstacle, space_of, stored_operands
from fxdnn.dialects.support.base import SignatureOp
from fxdnn.dialects.support.sizes import evaluate, product
from fxdnn.dialects.support.types import tensor
from fxdnn.passes.engine.driver import RulePass
from fxdnn.passes.engine.rules import Decline, Match, Rule, Verdicts, search, swept

_ROW_OP_SIZE = 8
"""How many pointwise ops make as much code as a row op."""
_REACH = 32
"""How many ops an op may move up to join a group."""


def _size(ops: Sequence[Operation]) -> int:
    return sum(_ROW_OP_SIZE if isinstance(op, RowOp) else 1 for op in ops)


def _is_cheap(op: Operation) -> bool:
    return op.function.recomputed if isinstance(op, fx.PointwiseOp) else not isinstance(op, RowOp)


def _finds_range(op: Operation | Block) -> bool:
    """Whether it is a step to the extremes of a tensor that is then quantized, which the same loop can do."""
    if isinstance(op, fx.POINTWISE["neg"]):
        return isinstance(op.result.get_user_of_unique_use(), fx.AmaxOp) and _is_quantized(op.operands[0])
    return isinstance(op, fx.AmaxOp) and op.type.numel == 1 and (_is_quantized(op.x) or _finds_range(op.x.owner))


def _is_quantized(value: SSAValue) -> bool:
    return any(isinstance(use.operation, fx.QuantizeOp) for use in value.uses)


def _exits(ops: Sequence[Operation]) -> list[SSAValue]:
    members = set(ops)
    return [value for op in ops for value in op.results if any(use.operation not in members for use in value.uses)]


@dataclass(eq=False)
class _Group:
    ops: list[Operation]
    space: Space
    time: float = math.inf
    """Just before the first outside op that depends on the group. Until there is one, the group is open."""

    def feeds_only(self, user: Operation) -> bool:
        inside = {*self.ops, user}
        return all(use.operation in inside for op in self.ops for use in op.results[0].uses)


class _Partition:
    """Divides a block into connected groups in one sweep.

    Every dependency leads from an earlier time to a later one, so the groups form no cycle.
    """

    def __init__(self, effects: Effects, max_size: int) -> None:
        self._effects, self._max_size = effects, max_size
        self._index = {op: index for index, op in enumerate(effects.block.ops)}
        self._group: dict[Operation, _Group] = {}
        self.verdicts: dict[Operation, Match | Decline] = {}
        for op, index in self._index.items():
            before = effects.predecessors(op)
            if isinstance(op, SignatureOp) and self._is_candidate(op):
                self._place(op, before)
            for other in before:
                if (group := self._group.get(other)) and group is not self._group.get(op):
                    group.time = min(group.time, index - 0.5)
        for group in dict.fromkeys(self._group.values()):
            ops = sorted(group.ops, key=self._index.__getitem__)
            if (exits := _exits(ops)) and not all(map(effects.is_constant, exits)):
                self.verdicts[ops[-1]] = Match(ops, exits)

    def _is_candidate(self, op: SignatureOp) -> bool:
        if not isinstance(op, LOOP_OPS):
            return False
        if self._effects.is_constant(op.result):
            # A fill that only one op reads becomes a literal of that op's loop.
            return isinstance(op, fx.ConstantOp) and op.result.has_one_use() and obstacle(op) is None
        problem = obstacle(op)
        if 0 in op.type.strides:
            problem = "the result is a broadcast"
        if problem:
            self.verdicts[op] = Decline(problem)
        return problem is None

    def _place(self, op: SignatureOp, before: list[Operation]) -> None:
        def groups(ops: Sequence[Any]) -> dict[_Group, None]:
            return dict.fromkeys(self._group[other] for other in ops if other in self._group)

        stored = groups([value.owner for value in stored_operands(op)])
        if _finds_range(op) and not _finds_range(source := op.operands[0].owner):
            stored = groups([source])  # That loop has one thread, so what makes the tensor stays out of it.
        producers = [group for group in groups([value.owner for value in op.operands]) if group not in stored]
        own = _Group([op], space_of(op))
        for group in producers:
            if group.time == math.inf and self._can_absorb(own, group, op):
                self._absorb(own, group)
        if len(own.ops) == 1:
            for group in producers:
                if self._can_move_up(op, group, before) and self._can_absorb(own, group, op):
                    self._absorb(own, group)
                    break
        # A lone copy within one dtype is left to lowering, which can mostly drop it.
        if len(own.ops) > 1 or not (isinstance(op, fx.CopyOp) and tensor(op.x).dtype == op.type.dtype):
            self._group.update(dict.fromkeys(own.ops, own))

    def _can_move_up(self, op: Operation, group: _Group, before: list[Operation]) -> bool:
        others = (other for other in before if self._group.get(other) is not group)
        times = (self._group[other].time if other in self._group else self._index[other] for other in others)
        return 0 < self._index[op] - group.time < _REACH and all(time < group.time for time in times)

    def _can_absorb(self, own: _Group, group: _Group, op: Operation) -> bool:
        if _size(own.ops) + _size(group.ops) > self._max_size:
            return False
        computed = {member.results[0] for member in (*own.ops, *group.ops)}
        if any(value in computed for member in (*own.ops, *group.ops) for value in stored_operands(member)):
            return False
        if own.space.joined(group.space):
            return True
        # A smaller tensor is computed again for each element that it is broadcast to, and cannot be stored.
        return all(map(_is_cheap, group.ops)) and group.feeds_only(op)

    @staticmethod
    def _absorb(own: _Group, group: _Group) -> None:
        own.ops += group.ops
        own.space = own.space.joined(group.space) or own.space
        own.time = group.time


def _siblings(effects: Effects, max_size: int, small: int, sizes: Mapping[str, Any]) -> Verdicts:
    """Sets of loops over one space that are small, or fill one concat. Ops at one depth are independent."""
    depth: dict[Operation, int] = {}
    sets: dict[Any, list[list[fx.FusedOp]]] = {}
    for op in effects.block.ops:
        depth[op] = 1 + max((depth[other] for other in effects.predecessors(op)), default=0)
        if not isinstance(op, fx.FusedOp) or op.kind != "loop" or not all(value.uses for value in op.results):
            continue
        try:
            space = common_space(op.members, op.yielded)
        except VerifyException:
            continue  # Lowering reports why such a group is no kernel.
        user = op.results[0].get_user_of_unique_use()
        concat = user if isinstance(user, fx.ConcatOp) else None
        if concat or evaluate(product(space.shape), sizes) <= small:
            known = sets.setdefault((depth[op], space, op.type.order, concat), [[]])
            if _size([member for other in (*known[-1], op) for member in other.members]) > max_size:
                known.append([])
            known[-1].append(op)
    chosen = (ops for known in sets.values() for ops in known if len(ops) > 1)
    return {ops[-1]: Match(ops, [value for op in ops for value in op.results]) for ops in chosen}


def loop(match: Match) -> Operation:
    return fx.fused("loop", match.ops, match.exits)


def shared_launch(match: Match) -> Operation:
    members: list[Operation] = []
    results: list[SSAValue] = []
    for op in match.ops:
        assert isinstance(op, fx.FusedOp)
        mapping: dict[SSAValue, SSAValue] = dict(zip(op.body.block.args, op.operands, strict=True))
        members += [member.clone(mapping) for member in op.members]
        results += [mapping[value] for value in op.yielded]
    merged = fx.fused("loop", members, results)
    for member in members:
        member.operands = []
    return merged


@dataclass(frozen=True)
class FuseLoops(RulePass):
    """Groups connected pointwise ops, casts, embeddings and row reductions into loops, each one generated kernel.

    A single op is a group too. Work on weights alone is left for `fx-hoist`.
    """

    name = "fx-fuse-loops"

    max_size: int = 64
    """The most ops in one loop. A reduction, softmax or norm counts as 8."""
    small: int = 16384
    """Independent loops of one shape share a launch if it has at most this many elements, or they fill one concat."""

    def rules(self, module: ModuleOp) -> Sequence[Rule]:
        sizes = hints(module)
        groups = swept(lambda effects: _Partition(effects, self.max_size).verdicts)
        siblings = swept(lambda effects: _siblings(effects, self.max_size, self.small, sizes))
        return [search(groups, *LOOP_OPS)(loop), search(siblings, fx.FusedOp)(shared_launch)]
