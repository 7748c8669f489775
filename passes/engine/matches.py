"""What the engine works with: matches, what finds and builds them, and the log of what became of them."""

from __future__ import annotations

import inspect
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from xdsl.ir import Attribute, Operation, SSAValue

from fxdnn.dialects.effects import Effects
from fxdnn.dialects.support.errors import at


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


@dataclass(frozen=True, eq=False)
class Matcher:
    """The parts of a rule. None of them changes a block."""

    name: str
    roots: tuple[type[Operation], ...]
    find: Finder
    builder: Builder
    guard: Callable[..., bool | Decline] | None = None
    benefit: float | Callable[..., float] | None = None
    priority: int = 0
    """Of two matches that overlap, that of higher priority wins under any strategy."""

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
    limit: int | None = None
    """To find a wrong rewrite by bisection: no more than so many are made, and they are listed in `rewrites`."""
    rewrites: list[tuple[str, Attribute]] = field(default_factory=list)

    @property
    def is_at_limit(self) -> bool:
        return self.limit is not None and len(self.rewrites) >= self.limit

    def note_rewrite(self, rule: str, location: Attribute) -> None:
        self.hits[rule] += 1
        self.note_step(rule, location)

    def note_step(self, rule: str, location: Attribute) -> None:
        """A change that bisection can blame, and that reports do not count."""
        if self.limit is not None:
            self.rewrites.append((rule, location))

    def __str__(self) -> str:
        lines = [f"{name}: {count} hit(s)" for name, count in sorted(self.hits.items())]
        lines += [f"{name} declined{at(location)}: {reason}" for name, reason, location in self.declines]
        return "\n".join(lines + [f"{name}: no match" for name in self.idle_passes])
