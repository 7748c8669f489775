"""Rules: where one matches, and what it builds there.

@rule(ops.mul(X, ops.sigmoid(X)))
def silu(x: SSAValue) -> SSAValue:
    return fx.pointwise("silu", x)
"""

from __future__ import annotations

import re
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Any, SupportsIndex, TypeVar
from weakref import WeakKeyDictionary

from xdsl.ir import Operation, OpResult, SSAValue
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern

from fxdnn.dialects.effects import Effects
from fxdnn.passes.engine.matches import Builder, Decline, Finder, Match, Matcher, RuleLog
from fxdnn.passes.engine.patterns import Bindings, Pattern
from fxdnn.passes.engine.rewriting import analysis, body_around
from fxdnn.passes.engine.rounds import Round

T = TypeVar("T")


Verdicts = Mapping[Operation, Match | Decline]


@dataclass(frozen=True, eq=False)
class Rule(Matcher, RewritePattern):
    """A pattern that keeps effects, strides and aliasing, under any driver."""

    def match_and_rewrite(self, op: Operation, rewriter: PatternRewriter, /) -> None:
        """Applies the largest match at `op`, if that stands in a function's body."""
        if isinstance(op, self.roots) and (body := body_around(op)):
            Round(analysis(body, rewriter), [self], "largest", current_log()).run([op], rewriter)

    def __reduce_ex__(self, protocol: SupportsIndex) -> str | tuple[Any, ...]:
        """The rule has taken its builder's place in the module, so it is pickled as a function is: by name."""
        module, name = self.builder.__module__, self.builder.__name__
        if getattr(sys.modules.get(module), name, None) is self:
            return resolve_name, (f"{module}:{name}",)
        return super().__reduce_ex__(protocol)


def name_of(pattern: RewritePattern) -> str:
    """What `disable` and reports call a pattern: its `name`, or else `my-pattern` for the class `MyPattern`."""
    if isinstance(name := getattr(pattern, "name", None), str):
        return name
    words = re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "-", type(pattern).__name__)
    return words.strip("_").replace("_", "-").lower()


def rule(
    *exits: Pattern,
    guard: Callable[..., bool | Decline] | None = None,
    benefit: float | Callable[..., float] | None = None,
) -> Callable[[Builder], Rule]:
    """Declares a rule with one pattern for each exit. Later exits must share a capture with earlier ones.

    The builder returns new, unattached ops or existing values, of the exits' shapes and dtypes. The engine
    inserts them, and adds a copy wherever strides or aliasing would otherwise change.
    """
    known: set[str] = set()
    for index, pattern in enumerate(exits):
        names = {name for name, _ in pattern.capture_depths()}
        if not pattern.root_types() or (index and not names & known):
            raise ValueError("each exit must be an op pattern, and share a capture with the ones before it")
        known |= names

    def find(root: Operation, effects: Effects) -> Iterator[Match]:
        for result in root.results[:1]:
            for bindings in exits[0].match(result, Bindings()):
                yield from _match_other_exits(exits[1:], (result,), bindings)

    return lambda builder: Rule(_name(builder), exits[0].root_types(), find, builder, guard, benefit)


def search(
    find: Finder, *roots: type[Operation], benefit: float | Callable[..., float] | None = None
) -> Callable[[Builder], Rule]:
    """Declares a rule for matches of no fixed size: `find(op, effects)` is asked at each op of a root class."""
    return lambda builder: Rule(_name(builder), roots, find, builder, benefit=benefit)


def once_per_round(compute: Callable[[Effects], T]) -> Callable[[Effects], T]:
    """Keeps what a finder works out for the whole block, until the block changes."""
    known: WeakKeyDictionary[Effects, T] = WeakKeyDictionary()
    return lambda effects: known[effects] if effects in known else known.setdefault(effects, compute(effects))


def swept(sweep: Callable[[Effects], Verdicts]) -> Finder:
    """A finder whose matches all come from one sweep over the block."""
    verdicts = once_per_round(sweep)
    return lambda op, effects: [found] if (found := verdicts(effects).get(op)) else []


def _name(builder: Builder) -> str:
    return builder.__name__.strip("_").replace("_", "-")


def _match_other_exits(patterns: Sequence[Pattern], exits: tuple[SSAValue, ...], bindings: Bindings) -> Iterator[Match]:
    if not patterns:
        yield _to_match(exits, bindings)
        return
    candidates: dict[SSAValue, None] = {}
    for name, depth in patterns[0].capture_depths():
        if isinstance(start := bindings.captures.get(name), SSAValue):
            level = [start]
            for _ in range(depth):
                level = [result for value in level for use in value.uses for result in use.operation.results]
            candidates.update(dict.fromkeys(level))
    for value in candidates:
        if value not in exits and isinstance(value, OpResult) and value.op.parent is not None:
            for bound in patterns[0].match(value, bindings):
                yield from _match_other_exits(patterns[1:], (*exits, value), bound)


def _to_match(exits: tuple[SSAValue, ...], bindings: Bindings) -> Match:
    matched = dict.fromkeys(bindings.ops.values())
    kept: dict[Operation, None] = {}
    pending = [
        op
        for pattern, op in bindings.ops.items()
        if pattern.is_shared and any(use.operation not in matched for r in op.results for use in r.uses)
    ]
    while pending:
        op = pending.pop()
        if op not in kept and not any(result in exits for result in op.results):
            kept[op] = None
            pending += [v.op for v in op.operands if isinstance(v, OpResult) and v.op in matched]
    return Match([op for op in matched if op not in kept], exits, bindings.captures, list(kept))


_LOG: ContextVar[RuleLog | None] = ContextVar("rule_log", default=None)


def current_log() -> RuleLog:
    return _LOG.get() or RuleLog()


@contextmanager
def recording(log: RuleLog) -> Iterator[RuleLog]:
    token = _LOG.set(log)
    try:
        yield log
    finally:
        _LOG.reset(token)
