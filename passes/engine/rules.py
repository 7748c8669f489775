"""Rules: where one matches, and what it builds there.

@rule(ops.mul(X, ops.sigmoid(X)))
def silu(x: SSAValue) -> SSAValue:
    return fx.pointwise("silu", x)
"""

from __future__ import annotations

import inspect
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

from xdsl.ir import Attribute, Operation, OpResult, SSAValue

from fxdnn.dialects.effects import Effects
from fxdnn.dialects.support.errors import at
from fxdnn.passes.engine.patterns import Bindings, Pattern

T = TypeVar("T")


@dataclass(frozen=True)
class Decline:
    """A rule's reason for leaving a match alone, as reports show it."""

    reason: str


@dataclass(frozen=True)
class Match:
    ops: Sequence[Operation]
    """The ops to replace."""
    exits: Sequence[SSAValue]
    """Their results for which the builder gives replacements. No other may be used outside."""
    captures: Mapping[str, Any] = field(default_factory=dict)
    kept: Sequence[Operation] = ()
    """Ops that the match looks through, and that stay for their other users."""


Replacement = Operation | SSAValue | Sequence[SSAValue] | Decline | None
"""One value for each exit. None declines without a reason, for matches that are of no interest."""
Builder = Callable[..., Replacement]
Finder = Callable[[Any, Effects], Iterable[Match | Decline]]
Verdicts = Mapping[Operation, Match | Decline]


@dataclass(frozen=True, eq=False)
class Rule:
    name: str
    roots: tuple[type[Operation], ...]
    find: Finder
    builder: Builder
    guard: Callable[..., bool | Decline] | None = None
    benefit: float | Callable[..., float] | None = None

    @cached_property
    def _parameters(self) -> dict[Any, list[str]]:
        functions = filter(callable, (self.builder, self.guard, self.benefit))
        return {function: list(inspect.signature(function).parameters) for function in functions}

    def call(self, function: Callable[..., Any], match: Match, effects: Effects) -> Any:
        """Passes what the function names: captures, `root` (the first exit's op), `match` and `effects`.

        A capture in a branch that did not match is None.
        """
        root = match.exits[0].owner if match.exits else match.ops[-1]
        known = {"root": root, "match": match, "effects": effects, **match.captures}
        return function(**{name: known.get(name) for name in self._parameters[function]})

    def accepts(self, match: Match, effects: Effects) -> bool | Decline:
        return self.guard is None or self.call(self.guard, match, effects)

    def benefit_of(self, match: Match, effects: Effects) -> float:
        if callable(self.benefit):
            return self.call(self.benefit, match, effects)
        return len(match.ops) if self.benefit is None else self.benefit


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


@dataclass
class RuleLog:
    """What the rules did while it was recording."""

    hits: Counter[str] = field(default_factory=Counter)
    declines: dict[tuple[str, str, Attribute], None] = field(default_factory=dict)
    """Each (rule, reason, location) once, in order."""
    idle_passes: list[str] = field(default_factory=list)
    """The passes that found nothing to do."""
    disabled: frozenset[str] = frozenset()
    """Rules that are not tried."""

    def __str__(self) -> str:
        lines = [f"{name}: {count} hit(s)" for name, count in sorted(self.hits.items())]
        lines += [f"{name} declined{at(location)}: {reason}" for name, reason, location in self.declines]
        return "\n".join(lines + [f"{name}: no match" for name in self.idle_passes])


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
