"""Patterns over the data-flow graph: `ops.mul(X, ops.sigmoid(X))`."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from xdsl.ir import Operation, OpResult, SSAValue

from fxdnn.dialects import fx
from fxdnn.dialects.support.base import SignatureOp, signature
from fxdnn.dialects.support.errors import suggestion


@dataclass(frozen=True)
class Bindings:
    """What a pattern has matched so far."""

    captures: Mapping[str, Any] = field(default_factory=dict)
    ops: Mapping[OpPattern, Operation] = field(default_factory=dict)

    def capture(self, name: str, value: Any) -> Bindings | None:
        if name not in self.captures:
            return Bindings({**self.captures, name: value}, self.ops)
        known = self.captures[name]
        return self if type(known) is type(value) and known == value else None


class Pattern:
    """Matches an argument of an op: an SSA value or a literal."""

    def match(self, value: Any, bindings: Bindings) -> Iterator[Bindings]:
        raise NotImplementedError

    def root_types(self) -> tuple[type[Operation], ...]:
        """The op classes at which a match can end."""
        return ()

    def capture_depths(self) -> Iterator[tuple[str, int]]:
        """Each capture's name, and how many ops lie between it and the pattern's end."""
        return iter(())

    def __or__(self, other: Any) -> Pattern:
        return Either(self, as_pattern(other))


@dataclass(frozen=True, eq=False)
class Capture(Pattern):
    """Matches anything that `where` and `inner` accept. A name used twice must match the same thing."""

    name: str
    where: Callable[[Any], bool] | None = None
    inner: Pattern | None = None

    def match(self, value: Any, bindings: Bindings) -> Iterator[Bindings]:
        if (self.where is None or self.where(value)) and (bound := bindings.capture(self.name, value)):
            yield from self.inner.match(value, bound) if self.inner else (bound,)

    def root_types(self) -> tuple[type[Operation], ...]:
        return self.inner.root_types() if self.inner else ()

    def capture_depths(self) -> Iterator[tuple[str, int]]:
        yield self.name, 0
        yield from self.inner.capture_depths() if self.inner else ()


@dataclass(frozen=True, eq=False)
class Where(Pattern):
    """Matches what the predicate accepts, and captures nothing."""

    predicate: Callable[[Any], bool]

    def match(self, value: Any, bindings: Bindings) -> Iterator[Bindings]:
        if self.predicate(value):
            yield bindings


@dataclass(frozen=True, eq=False)
class Either(Pattern):
    first: Pattern
    second: Pattern

    def match(self, value: Any, bindings: Bindings) -> Iterator[Bindings]:
        yield from self.first.match(value, bindings)
        yield from self.second.match(value, bindings)

    def root_types(self) -> tuple[type[Operation], ...]:
        return self.first.root_types() + self.second.root_types()

    def capture_depths(self) -> Iterator[tuple[str, int]]:
        yield from self.first.capture_depths()
        yield from self.second.capture_depths()


@dataclass(frozen=True, eq=False)
class OpPattern(Pattern):
    """Matches a result of an op whose named arguments match. One pattern used twice matches one op."""

    op_type: type[SignatureOp]
    arguments: Mapping[str, Pattern]
    name: str | None = None
    is_shared: bool = False

    def named(self, name: str) -> OpPattern:
        """Captures the op itself."""
        return replace(self, name=name)

    def shared(self) -> OpPattern:
        """Lets the op have users outside the match. It then stays, with all that it needs."""
        return replace(self, is_shared=True)

    def match(self, value: Any, bindings: Bindings) -> Iterator[Bindings]:
        if not isinstance(value, OpResult) or not isinstance(op := value.op, self.op_type):
            return
        if self in bindings.ops:
            if bindings.ops[self] is op:
                yield bindings
            return
        bound = bindings.capture(self.name, op) if self.name else bindings
        if bound is None:
            return
        bound = Bindings(bound.captures, {**bound.ops, self: op})
        actual = op.arguments
        yield from _match_all([(p, actual[name]) for name, p in self.arguments.items()], bound)
        if isinstance(op, fx.PointwiseOp) and op.function.commutative and actual["x"] is not actual["y"]:
            swapped = {"x": actual["y"], "y": actual["x"]}
            yield from _match_all([(p, swapped[name]) for name, p in self.arguments.items()], bound)

    def root_types(self) -> tuple[type[Operation], ...]:
        return (self.op_type,)

    def capture_depths(self) -> Iterator[tuple[str, int]]:
        for pattern in self.arguments.values():
            yield from ((name, depth + 1) for name, depth in pattern.capture_depths())


@dataclass(frozen=True, eq=False)
class _Items(Pattern):
    items: tuple[Pattern, ...]

    def match(self, value: Any, bindings: Bindings) -> Iterator[Bindings]:
        if isinstance(value, tuple) and len(value) == len(self.items):
            yield from _match_all(list(zip(self.items, value, strict=True)), bindings)

    def capture_depths(self) -> Iterator[tuple[str, int]]:
        for item in self.items:
            yield from item.capture_depths()


def _match_all(pairs: list[tuple[Pattern, Any]], bindings: Bindings) -> Iterator[Bindings]:
    if not pairs:
        yield bindings
        return
    (pattern, value), *rest = pairs
    for bound in pattern.match(value, bindings):
        yield from _match_all(rest, bound)


def as_pattern(item: Any) -> Pattern:
    """A list matches item by item, and any other literal matches what equals it: `1` matches `1.0`."""
    if isinstance(item, Pattern):
        return item
    if isinstance(item, tuple | list):
        return _Items(tuple(map(as_pattern, item)))
    return Where(lambda value: not isinstance(value, SSAValue) and value == item)


def op(op_type: type[SignatureOp], *positional: Any, **named: Any) -> OpPattern:
    """Matches an op of that class or a subclass. Arguments left out match anything."""
    params = signature(op_type)
    for name in named.keys() - params.keys():
        raise TypeError(f"{op_type.__name__} has no parameter '{name}'{suggestion(name, params)}")
    if len(positional) > len(params):
        raise TypeError(f"{op_type.__name__} has only {len(params)} parameters")
    given = dict(zip(params, positional, strict=False)) | named
    return OpPattern(op_type, {name: as_pattern(item) for name, item in given.items()})


class _FxOps:
    def __getattr__(self, name: str) -> Callable[..., OpPattern]:
        known: dict[str, Any] = {op_type.name.removeprefix("fx."): op_type for op_type in fx.FX.operations}
        if name not in known:
            raise AttributeError(f"there is no op fx.{name}{suggestion(name, known)}")
        return lambda *positional, **named: op(known[name], *positional, **named)


ops = _FxOps()
"""`ops.conv(X, groups=1)` is the pattern for that `fx.conv`."""


def tensor_named(name: str) -> Capture:
    return Capture(name, lambda value: isinstance(value, SSAValue))


def number_named(name: str) -> Capture:
    """Captures a literal number, not a symbolic one."""
    return Capture(name, lambda value: isinstance(value, int | float))


X, Y, Z = map(tensor_named, "xyz")
