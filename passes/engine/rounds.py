"""One round of rewriting: collects matches, settles overlaps, and applies the winners through a rewriter."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import Literal

from xdsl.ir import Attribute, Operation, OpResult, SSAValue
from xdsl.pattern_rewriter import PatternRewriter
from xdsl.rewriter import InsertPoint
from xdsl.utils.exceptions import PassFailedException

from fxdnn.dialects import fx
from fxdnn.dialects.effects import Effects
from fxdnn.dialects.support.base import first_invalid
from fxdnn.dialects.support.blocks import PHASE, phases, unattached
from fxdnn.dialects.support.errors import at
from fxdnn.dialects.support.strides import shapes_differ
from fxdnn.dialects.support.types import TensorType
from fxdnn.passes.engine.dependencies import DependencyGraph
from fxdnn.passes.engine.matches import Decline, Match, Matcher, RuleLog
from fxdnn.passes.engine.rewriting import locate, replace_ops

Strategy = Literal["largest", "first", "benefit"]


@dataclass(frozen=True)
class Rewrite:
    rule: Matcher
    match: Match
    new_ops: list[Operation]
    values: list[SSAValue]


def _viewed(value: SSAValue) -> SSAValue:
    """The value whose memory an unattached chain of views or writes ends in."""
    while isinstance(op := value.owner, fx.ViewOp | fx.WriteOp) and op.parent is None:
        value = op.operands[0]
    return value


def _may_be_equal(a: Attribute, b: Attribute) -> bool:
    """Once tracing has guarded that `s0 // 2` is 1, types spell that size either way."""
    tensors = isinstance(a, TensorType) and isinstance(b, TensorType)
    return tensors and a.dtype == b.dtype and not shapes_differ(a.shape, b.shape)  # type: ignore[attr-defined]


def failure(name: str, op: Operation, error: Exception) -> PassFailedException:
    return PassFailedException(f"rule '{name}'{at(op.location)} raised {type(error).__name__}: {error}")


def _flaw(match: Match, new_ops: list[Operation], values: list[SSAValue]) -> str | Decline | None:
    """What is wrong with a builder's work, if anything. A `Decline` is no fault of the builder's."""
    replaced = set(match.ops)
    for value in (*values, *(v for op in new_ops for v in op.operands)):
        if value.owner in replaced:
            # A capture matches any value, even one that the pattern also matches as an op: `p @ p` in attention.
            if sum(use.operation in replaced for use in value.uses) + (value in match.exits) > 1:
                return Decline("a value inside the match is also one of its inputs")
            return "uses a value that it replaces"
    problem = first_invalid(new_ops)
    return problem and f"builds an invalid {problem}"


class Round:
    """One sweep over a block."""

    def __init__(self, effects: Effects, rules: Sequence[Matcher], strategy: Strategy, log: RuleLog) -> None:
        self.effects, self.rules, self.strategy, self.log = effects, rules, strategy, log
        self.pending: set[Operation] = set()

    def decline(self, rule: Matcher, op: Operation, why: Decline | None) -> None:
        if why is not None:
            self.log.declines[rule.name, why.reason, op.location] = None

    def collect(self, roots: Iterable[Operation]) -> list[tuple[Matcher, Match]]:
        by_class: dict[type, list[Matcher]] = {}
        found = []
        for op in roots:
            if type(op) not in by_class:
                by_class[type(op)] = [rule for rule in self.rules if isinstance(op, rule.roots)]
            for rule in by_class[type(op)]:
                try:
                    for match in rule.find(op, self.effects):
                        if isinstance(match, Decline):
                            self.decline(rule, op, match)
                        elif isinstance(verdict := rule.accepts(match, self.effects), Decline):
                            self.decline(rule, op, verdict)
                        elif verdict:
                            found.append((rule, match))
                except Exception as error:
                    raise failure(rule.name, op, error) from error
        return found

    def choose(self, found: list[tuple[Matcher, Match]], graph: DependencyGraph) -> list[Rewrite]:
        def rank(item: tuple[Matcher, Match]) -> tuple[int, float, list[int], list[int]]:
            rule, match = item
            merit = {"largest": len(match.ops), "first": 0}.get(self.strategy)
            try:
                cost = -(rule.benefit_of(match, self.effects) if merit is None else merit)
            except Exception as error:
                raise failure(rule.name, match.ops[-1], error) from error
            return (
                -rule.priority,
                cost,
                sorted(graph.index[op] for op in match.ops),
                [graph.index[value.owner] for value in match.exits],  # type: ignore[index]
            )

        phase_of = phases(self.effects.block)
        claimed: set[Operation] = set()
        looked_through: set[Operation] = set()
        winners = []
        for rule, match in sorted(found, key=rank):
            if self.log.is_at_limit:
                break
            if not (claimed.isdisjoint((*match.ops, *match.kept)) and looked_through.isdisjoint(match.ops)):
                continue
            outcome = self.objection(match, graph, phase_of) or self.build(rule, match)
            last = max(match.ops, key=graph.index.__getitem__)
            if isinstance(outcome, Rewrite):
                self.log.note_rewrite(rule.name, last.location)
                graph.merge(match.ops)
                claimed.update(match.ops)
                looked_through.update(match.kept)
                winners.append(outcome)
            else:
                self.decline(rule, last, outcome)
        return winners

    def objection(self, match: Match, graph: DependencyGraph, phase_of: dict[Operation, int]) -> Decline | None:
        members, exits = set(match.ops), set(match.exits)
        for op in match.ops:
            for result in op.results:
                if result not in exits and any(use.operation not in members for use in result.uses):
                    return Decline(f"the result of {op.name} is also used elsewhere")
        if len({phase_of[op] for op in match.ops}) > 1:
            return Decline("an autocast or grad-mode switch lies inside the match")
        if not all(map(self.effects.is_pure, match.kept)):
            return Decline("an op that must stay reads memory that is written")
        if any(self.effects.is_written(r) for op in match.kept if not isinstance(op, fx.ViewOp) for r in op.results):
            return Decline("the result of an op that must stay is written later")
        if not graph.can_merge(match.ops):
            return Decline("an op or effect outside the match must come between its ops")
        return None

    def build(self, rule: Matcher, match: Match) -> Rewrite | Decline | None:
        try:
            built = rule.call(rule.builder, match, self.effects)
        except Exception as error:
            raise failure(rule.name, match.ops[-1], error) from error
        outcome: Rewrite | Decline | None
        if built is None or isinstance(built, Decline):
            outcome = built
        else:
            values = (
                built.results if isinstance(built, Operation) else built if isinstance(built, Iterable) else [built]
            )
            outcome = self.adapt(rule, match, list(values))
            if isinstance(outcome, Rewrite) and isinstance(built, Operation) and not built.results:
                outcome.new_ops.extend([*unattached(built.operands), built])
        returned = set(outcome.new_ops if isinstance(outcome, Rewrite) else ())
        self.drop_abandoned(match, returned)
        self.pending |= returned
        return outcome

    def drop_abandoned(self, match: Match, returned: set[Operation]) -> None:
        """Ops that a builder made and did not return would still count as users."""
        values = {value for op in (*match.ops, *match.kept, *returned) for value in (*op.operands, *op.results)}
        while values:
            # The newest uses come first, so there is no need to walk the others.
            users = (use.operation for use in values.pop().uses)
            for user in list(takewhile(lambda op: op.parent is None and op not in self.pending, users)):
                if user not in returned:
                    values.update(user.results)
                    user.operands = []

    def adapt(self, rule: Matcher, match: Match, values: list[SSAValue]) -> Rewrite | Decline:
        """Makes the new values indistinguishable from the old, with a copy where needed."""
        effects, members = self.effects, set(match.ops)
        where = f"rule '{rule.name}'{at(match.ops[-1].location)}"
        for value in values:
            if not isinstance(value, SSAValue):
                raise PassFailedException(f"{where} gave a {type(value).__name__}, not an op, values or a Decline")
        if len(values) != len(match.exits):
            raise PassFailedException(f"{where} gave {len(values)} values for {len(match.exits)} exits")
        sharers: dict[SSAValue, int] = defaultdict(int)
        for value in values:
            sharers[_viewed(value)] += 1
        pinned = Counter(effects.memory(old) for old in match.exits if effects.is_pinned(old))
        adapted = []
        for old, new in zip(match.exits, values, strict=True):
            was, now = old.type, new.type
            tensors = isinstance(was, TensorType) and isinstance(now, TensorType)
            if was != now and not (tensors and was.dense() == now.dense()):  # type: ignore[attr-defined]
                if _may_be_equal(was, now):
                    return Decline("only a guard makes its sizes agree")
                raise PassFailedException(f"{where} replaces {was} by {now}")
            base = _viewed(new)
            is_new = isinstance(base, OpResult) and base.op.parent is None
            origin = old
            while isinstance(origin.owner, Operation) and origin.owner in members:
                sources = [other for result, other in effects.of(origin.owner).aliases if result is origin]
                if not sources:
                    break
                origin = sources[0]
            if not tensors:
                safe = True
            elif origin.owner not in members and effects.is_pinned(old):
                if is_new or effects.memory(base) != effects.memory(old) or was != now:
                    return Decline("the result is a view of memory that is written or returned")
                safe = True
            elif effects.is_pinned(old):
                if pinned[effects.memory(old)] > 1:
                    return Decline("two results share memory that is written or returned")
                safe = is_new and sharers[base] == 1
            else:
                safe = is_new or not effects.is_written(base)
            if was == now and safe:
                adapted.append(new)
            elif isinstance(was, TensorType) and all(s != 0 for s in was.strides):
                adapted.append(fx.copy(new, was))
            else:
                return Decline("the result is a broadcast, which a copy cannot give")
        new_ops = unattached(adapted)
        if isinstance(flaw := _flaw(match, new_ops, adapted), Decline):
            return flaw
        if flaw:
            raise PassFailedException(f"{where} {flaw}")
        if self.is_same(match, new_ops):
            return Decline("a copy is needed to keep the result's strides and aliasing")
        return Rewrite(rule, match, new_ops, adapted)

    @staticmethod
    def is_same(match: Match, new_ops: list[Operation]) -> bool:
        """Whether a copy was merely replaced by the same copy."""
        if len(match.ops) != 1 or len(new_ops) != 1:
            return False
        old, new = match.ops[0], new_ops[0]
        return isinstance(old, fx.CopyOp) and isinstance(new, fx.CopyOp) and old.x is new.x

    def apply(self, winners: list[Rewrite], graph: DependencyGraph, rewriter: PatternRewriter) -> None:
        graph.commit()
        replaced: dict[SSAValue, SSAValue] = {}
        for rewrite in winners:
            old_ops = sorted(rewrite.match.ops, key=graph.index.__getitem__)
            # The op that does the most work names the place best.
            source = next((op for op in old_ops if isinstance(op, fx.AutocastOp | fx.FusedOp)), old_ops[-1])
            for op in rewrite.new_ops:
                locate(op, source.location)
                if PHASE in source.attributes:
                    op.attributes[PHASE] = source.attributes[PHASE]
            rewriter.insert(rewrite.new_ops, InsertPoint.after(old_ops[-1]))
            for old, new in zip(rewrite.match.exits, rewrite.values, strict=True):
                while new in replaced:
                    new = replaced[new]
                replaced[old] = new
            replace_ops(old_ops, replaced, rewriter)

    def run(self, roots: Iterable[Operation], rewriter: PatternRewriter) -> list[Rewrite]:
        found = self.collect(roots)
        if not found:
            return []
        graph = DependencyGraph(self.effects)
        winners = self.choose(found, graph)
        if winners:
            self.apply(winners, graph, rewriter)
        return winners
