"""Records Python arithmetic, loops and branches as steps. Each step is named as the `vec` or `scf` op that it is.

A step is far cheaper to make than an op, which matters for the thousands that a kernel expands to.
"""

from __future__ import annotations

import ctypes
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache, wraps
from itertools import pairwise
from typing import Any, NamedTuple, TypeVar

from fxdnn.dialects.support.sizes import Expr

LINE = 64
"""The bytes in a cache line."""
F = TypeVar("F", bound=Callable[..., Any])
COMPARISONS = ("eq", "ne", "lt", "le", "gt", "ge", "below")
ELEMENTWISE: dict[str, tuple[int, str]] = {
    **dict.fromkeys(("add", "sub", "mul", "div", *COMPARISONS[:-1]), (2, "if")),
    **dict.fromkeys(("mod", "and", "or", "xor", "shl", "shr", "min", "max", "below"), (2, "i")),
    **dict.fromkeys(("neg", "abs", "sqrt", "floor", "ceil", "round", "rint", "sin", "cos"), (1, "f")),
    "copysign": (2, "f"),
    "fma": (3, "f"),
}
"""The steps whose operands have one type: how many they take, and whether integers, floats or both."""
INTRINSICS = {"min": "smin", "max": "smax", "abs": "fabs", "round": "roundeven", "fma": "fmuladd"}
INTRINSICS |= {name: name for name in ("sqrt", "floor", "ceil", "rint", "sin", "cos", "copysign")}
_STEP_OF_INTRINSIC = {theirs: ours for ours, theirs in INTRINSICS.items()}
_NEUTRAL = {"add": 0, "sub": 0, "mul": 1, "div": 1}

EXPANSIONS: dict[str, Callable[..., Any]] = {}
"""For each step that stands for many, what emits those. It takes the function, the result's type and the arguments."""


class Type(NamedTuple):
    kind: str
    lanes: int = 1
    tile: tuple[int, ...] = ()
    """The shape of nested lists of such values, which stay in registers together."""


def bits(kind: str) -> int:
    return 64 if kind == "ptr" else int(kind[1:])


def _operator(name: str, *, reflected: bool = False) -> Callable[[Value, Any], Value]:
    def apply(self: Value, other: Any) -> Value:
        if isinstance(other, int) and not self.is_float:
            if other == _NEUTRAL.get(name) and (name in ("add", "mul") or not reflected):
                return self
            if other == 0 and name == "mul":
                return self.like(0)
        return self.function.elementwise(name, *((other, self) if reflected else (self, other)))

    return apply


@dataclass(eq=False, slots=True)
class Value:
    """A scalar (one lane) or a vector. Operators broadcast scalars and Python numbers.

    Integers compare and shift as signed; `//` and `%` are for sizes, which are never negative.
    """

    function: Function = field(repr=False)
    kind: str
    lanes: int = 1
    number: int | float | None = None
    """What every lane holds, if this is a constant."""
    literal: tuple[float, ...] | Expr | str | None = None
    """If no step makes it: a constant's numbers, a symbolic number, or the name of a function."""
    name: str | None = None
    origin: tuple[Value, int] | None = None
    """Another address, if this one lies a known number of bytes after it."""

    __add__ = __radd__ = _operator("add")
    __mul__ = __rmul__ = _operator("mul")
    __sub__, __rsub__ = _operator("sub"), _operator("sub", reflected=True)
    __truediv__, __rtruediv__ = _operator("div"), _operator("div", reflected=True)
    __floordiv__, __rfloordiv__ = _operator("div"), _operator("div", reflected=True)
    __mod__, __rmod__ = _operator("mod"), _operator("mod", reflected=True)
    __and__, __or__, __xor__ = _operator("and"), _operator("or"), _operator("xor")
    __lshift__, __rshift__ = _operator("shl"), _operator("shr")
    __lt__, __le__, __gt__, __ge__ = _operator("lt"), _operator("le"), _operator("gt"), _operator("ge")
    eq, ne, below = _operator("eq"), _operator("ne"), _operator("below")

    def __bool__(self) -> bool:
        raise TypeError("this value is known only when the kernel runs; choose with select() or when()")

    def __neg__(self) -> Value:
        return self.function.elementwise("neg", self) if self.is_float else 0 - self

    def __invert__(self) -> Value:
        return self ^ -1

    def __abs__(self) -> Value:
        return self.function.elementwise("abs", self) if self.is_float else (self < 0).select(-self, self)

    @property
    def is_float(self) -> bool:
        return self.kind[0] == "f"

    @property
    def type(self) -> Type:
        return Type(self.kind, self.lanes)

    @property
    def suffix(self) -> str:
        """The type, as the names of intrinsics spell it."""
        element = "p0" if self.kind == "ptr" else self.kind
        return element if self.lanes == 1 else f"v{self.lanes}{element}"

    def like(self, number: float) -> Value:
        return self.function.constant(number, self.kind, self.lanes)

    def select(self, then: Any, otherwise: Any) -> Value:
        """`then` in the lanes where this is true. Two Python numbers are taken as indices."""
        a, b = self.function.unify(then, otherwise, lanes=self.lanes)
        return self.function.pure("select", (self, a, b), a.kind, a.lanes)

    def intrinsic(self, name: str, *others: Any) -> Value:
        """Applies one of `INTRINSICS`, by LLVM's name for it."""
        return self.function.elementwise(_STEP_OF_INTRINSIC[name], self, *others)

    def mul_add(self, factor: Any, addend: Any) -> Value:
        """`self * factor + addend`, with one rounding where the CPU can."""
        return self.function.elementwise("fma", self, factor, addend)

    def any(self) -> Value:
        """Whether a lane is true."""
        return self if self.lanes == 1 else self.function.pure("any", (self,), "i1")

    def to(self, kind: str, *, unsigned: bool = False) -> Value:
        """The same number as another kind. Floats truncate towards zero."""
        if kind == self.kind:
            return self
        extends = unsigned and self.kind[0] == kind[0] == "i" and bits(kind) > bits(self.kind)
        return self.function.pure("cast", (self, extends), kind, self.lanes)

    def bitcast(self, kind: str) -> Value:
        """The same bits. Elements of another size make another number of lanes."""
        return self.function.pure("bitcast", (self,), kind, self.lanes * bits(self.kind) // bits(kind))

    def splat(self, lanes: int) -> Value:
        if self.lanes == lanes:
            return self
        if self.lanes != 1:
            raise TypeError(f"{self.lanes} lanes meet {lanes}")
        if self.number is not None:
            return self.function.constant(self.number, self.kind, lanes)
        return self.function.pure("splat", (self,), self.kind, lanes)

    def shuffle(self, picks: Sequence[int], other: Value | None = None) -> Value:
        """The listed lanes of this vector followed by `other`."""
        if len(picks) == 1 and other is None:
            return self.lane(picks[0])
        return self.function.pure("shuffle", (self, tuple(picks), other), self.kind, len(picks))

    def lane(self, index: Index) -> Value:
        return self.function.pure("extract", (self, self.function.index(index)), self.kind)

    def with_lane(self, index: Index, scalar: Value) -> Value:
        return self.function.pure("insert", (self, scalar, self.function.index(index)), self.kind, self.lanes)

    def advanced(self, offset: Index) -> Value:
        """This address plus a number of bytes. A vector of offsets gives a vector of addresses."""
        step = self.function.index(offset)
        base, distance = self.origin or (self, 0)
        if not isinstance(step.number, int) or step.lanes > 1:
            # The known part comes last, so that neighbouring addresses share the rest.
            return self.function.pure("add", (base, step), "ptr", max(self.lanes, step.lanes)).advanced(distance)
        if (distance := distance + step.number) == 0:
            return base
        address = self.function.pure("add", (base, self.function.index(distance)), "ptr", self.lanes)
        address.origin = base, distance
        return address

    def load(self, kind: str, lanes: int = 1) -> Value:
        return self.function.step("load", (self,), Type(kind, lanes))

    def store(self, value: Value) -> None:
        self.function.step("store", (self, value))

    def prefetch(self, lines: int = 1) -> None:
        """Asks for lines in the second-level cache. Any address will do, even an invalid one."""
        self.function.step("prefetch", (self, lines))


Index = int | Value
"""A 64-bit size or position. Arithmetic on those that are known folds in Python."""
Values = Sequence[Value]


class Spaced(NamedTuple):
    """As an argument of a step: addresses that are evenly spaced."""

    first: Value
    distance: int
    length: int


def spaced(addresses: Values) -> Spaced | tuple[Value, ...]:
    """The shortest way to name some addresses."""
    bases, offsets = zip(*(address.origin or (address, 0) for address in addresses), strict=True)
    distances = {after - before for before, after in pairwise(offsets)}
    if len(set(bases)) == len(distances) == 1:
        return Spaced(addresses[0], distances.pop(), len(addresses))
    return tuple(addresses)


def least(a: Index, b: Index) -> Index:
    if isinstance(a, Value):
        return a.function.elementwise("min", a, b)
    return least(b, a) if isinstance(b, Value) else min(a, b)


def greatest(a: Index, b: Index) -> Index:
    if isinstance(a, Value):
        return a.function.elementwise("max", a, b)
    return greatest(b, a) if isinstance(b, Value) else max(a, b)


def share_of(count: Index, thread: Value, threads: Value) -> tuple[Value, Value]:
    """The begin and the end of a thread's part of some items."""
    return count * thread // threads, count * (thread + 1) // threads


def both(a: Value | bool, b: Value | bool) -> Value | bool:
    if isinstance(a, bool):
        return a and b
    return (b and a) if isinstance(b, bool) else a & b


def named(name: str, index: Any) -> Any:
    """Gives a value the name that it has in the text."""
    if isinstance(index, Value) and index.name is None and index.literal is None:
        index.name = name
    return index


def values_in(item: Any) -> Iterator[Value]:
    if isinstance(item, Value):
        yield item
    elif isinstance(item, tuple | list):
        for part in item:
            yield from values_in(part)


@dataclass(eq=False, slots=True)
class Scope:
    """The body of a function, a loop or a branch."""

    arguments: Values = ()
    steps: list[Step] = field(default_factory=list)
    results: Values = ()
    known: dict[Any, Value] = field(default_factory=dict)


class Step(NamedTuple):
    name: str
    arguments: tuple[Any, ...]
    result: Any = None
    """Nothing, a value, or nested lists of values."""
    scopes: tuple[Scope, ...] = ()
    is_pure: bool = False


class Function:
    """One function under construction. New steps go to the end of the current scope."""

    expands = True
    """Whether each of `EXPANSIONS` is replaced by the steps that it stands for."""

    def __init__(self, name: str, parameters: Sequence[str | Type]) -> None:
        self.name = name
        self.parameters = [Value(self, p) if isinstance(p, str) else Value(self, p.kind, p.lanes) for p in parameters]
        self.prologue, self.body = Scope(), Scope(self.parameters)
        self.helpers: list[Function] = []
        """The functions that this one refers to."""
        self._scope = self.body
        self._constants: dict[tuple[str, str, int], Value] = {}

    def returning(self, result: Value) -> Function:
        self.body.results = [result]
        return self

    @contextmanager
    def inside(self, scope: Scope) -> Iterator[None]:
        outer, self._scope = self._scope, scope
        try:
            yield
        finally:
            self._scope = outer

    @property
    def is_at_top(self) -> bool:
        return self._scope is self.body

    def again(self, steps: Sequence[Step]) -> None:
        """Repeats steps without effects here, where the scope that has them cannot be seen."""
        self._scope.steps += steps

    def _fresh(self, type: Type) -> Any:
        if type.tile:
            return [self._fresh(type._replace(tile=type.tile[1:])) for _ in range(type.tile[0])]
        return Value(self, type.kind, type.lanes)

    def step(self, name: str, arguments: tuple[Any, ...], type: Type | None = None, *, is_pure: bool = False) -> Any:
        if self.expands and name in EXPANSIONS:
            return EXPANSIONS[name](self, type, *arguments)
        result = None if type is None else self._fresh(type)
        self._scope.steps.append(Step(name, arguments, result, (), is_pure))
        return result

    def pure(self, name: str, arguments: tuple[Any, ...], kind: str, lanes: int = 1) -> Value:
        """A step without effects, which a scope needs only once."""
        scope, key = self._scope, (name, arguments, kind, lanes)
        result = scope.known.get(key)
        if result is None:
            result = scope.known[key] = Value(self, kind, lanes)
            scope.steps.append(Step(name, arguments, result, (), True))
        return result

    def around(self, name: str, arguments: tuple[Any, ...], kinds: Sequence[str], body: Callable[..., Any]) -> None:
        """One of `EXPANSIONS` that runs `body`, its last argument, on scalars of those kinds."""
        if self.expands:
            EXPANSIONS[name](self, None, *arguments, body)
        else:
            self.nest(name, arguments, self.scope(body, [Type(kind) for kind in kinds]))

    def elementwise(self, name: str, *items: Any) -> Value:
        operands = self.unify(*items)
        return self.pure(name, operands, "i1" if name in COMPARISONS else operands[0].kind, operands[0].lanes)

    def call(self, callee: str | Value, operands: Values, returns: str | None = None, lanes: int = 1) -> Any:
        """Calls a function by name or by address. The `vec` dialect has no such op: it is for expanded code."""
        return self.step("call", (callee, *operands), Type(returns, lanes) if returns else None)

    def constant(self, number: Any, kind: str, lanes: int = 1) -> Value:
        """One number in every lane, or a sequence with one for each."""
        key = (repr(number), kind, lanes)  # As text, since 0.0 equals -0.0.
        if key not in self._constants:
            given = number if isinstance(number, Sequence) else [number]
            numbers = tuple(_held(n, kind) for n in given)
            self._constants[key] = Value(self, kind, lanes, numbers[0] if len(numbers) == 1 else None, numbers)
        return self._constants[key]

    def symbolic(self, number: Expr, kind: str) -> Value:
        """A size, as "i64", or a real number, as "f64", that a kernel is given when it runs."""
        return self._constants.setdefault((repr(number), f"symbolic {kind}", 1), Value(self, kind, literal=number))

    def index(self, index: Index) -> Value:
        return index if isinstance(index, Value) else self.constant(index, "i64")

    def unify(self, *items: Any, lanes: int = 1) -> tuple[Value, ...]:
        """Values and numbers as values of one kind and width."""
        kind = None
        for item in items:
            if isinstance(item, Value):
                if kind not in (None, item.kind):
                    raise TypeError(f"{kind} meets {item.kind}; convert one of them")
                kind, lanes = item.kind, max(lanes, item.lanes)
        if kind and kind[0] != "f" and any(type(item) is float and not item.is_integer() for item in items):
            raise TypeError(f"a float meets {kind}")
        return tuple(
            [i.splat(lanes) if isinstance(i, Value) else self.constant(i, kind or "i64", lanes) for i in items]
        )

    def scope(self, body: Callable[..., Values | None], types: Sequence[Type | Value] = ()) -> Scope:
        """Records `body` on new values, which take the names of its parameters."""
        scope = Scope([Value(self, type.kind, type.lanes) for type in types])
        if (code := getattr(body, "__code__", None)) is not None:
            parameters = code.co_varnames[hasattr(body, "__self__") : code.co_argcount]
            for value, name in zip(scope.arguments, parameters, strict=False):
                value.name = name.strip("_") or None
        with self.inside(scope):
            scope.results = list(body(*scope.arguments) or ())
        return scope

    def nest(self, name: str, arguments: tuple[Any, ...], *scopes: Scope, like: Values = ()) -> list[Value]:
        """A step that holds scopes. Its results have the types of `like`."""
        results = [Value(self, value.kind, value.lanes) for value in like]
        self._scope.steps.append(Step(name, arguments, results, scopes))
        return results

    def repeat(
        self, enter: Value | None, body: Callable[..., tuple[Value, Values]], carried: Values = ()
    ) -> list[Value]:
        """Unless `enter` is false, runs `body(*carried)` until the first value that it returns is false."""

        def turn(*values: Value) -> Values:
            again, updated = body(*values)
            return [again, *updated]

        def turns() -> Values:
            scopes = self.scope(turn, carried), self.scope(lambda *values: values, carried)
            return self.nest("while", tuple(carried), *scopes, like=carried)

        return self.when(True if enter is None else enter, turns, carried)

    def loop(
        self, start: Index, stop: Index, step: int, body: Callable[..., Values | None], carried: Values = ()
    ) -> list[Value]:
        """Runs `body(i, *carried)` for each `i` of the range. It returns what the next turn carries."""
        if isinstance(start, int) and isinstance(stop, int) and stop - start <= step:
            return list(carried if stop <= start else body(start, *carried) or ())
        bounds = self.unify(start, stop, step)
        return self.nest("for", (*bounds, *carried), self.scope(body, (bounds[0], *carried)), like=carried)

    def when(self, test: Value | bool, body: Callable[[], Values | None], otherwise: Values = ()) -> list[Value]:
        """What `body` returns if the test holds. Else it does not run, and the values are `otherwise`."""
        if isinstance(test, bool):
            return list((body() or ()) if test else otherwise)
        return self.nest("if", (test,), self.scope(body), Scope(results=list(otherwise)), like=otherwise)

    def on_threads(self, name: str, limit: Value, part: Callable[[Any, Value, Value], None]) -> None:
        """Runs `part(function, thread, threads)` on the OpenMP pool, or on `limit` of its threads unless that is 0.

        It goes in a helper of that name, whose one parameter is this function's first.
        """
        share = self.helper(name, ())
        part(share, *(share.call(f"omp_get_{n}", (), "i32").to("i64") for n in ("thread_num", "num_threads")))
        address = Value(self, "ptr", literal=name)
        self.call("GOMP_parallel", (address, self.parameters[0], limit.to("i32"), self.constant(0, "i32")))

    def helper(self, name: str, parameters: Sequence[str]) -> Any:
        """A new function that takes an address, as this one does, and then `parameters`."""
        self.helpers.append(Function(name, ("ptr", *parameters)))
        return self.helpers[-1]


def _types_of(item: Any) -> Any:
    return (
        item.type
        if isinstance(item, Value)
        else tuple(map(_types_of, item))
        if isinstance(item, tuple | list)
        else item
    )


def type_of(result: Any) -> Type:
    """Of a value, or of nested lists of them."""
    if isinstance(result, Value):
        return result.type
    part = type_of(result[0])
    return part._replace(tile=(len(result), *part.tile))


@cache
def _outcome(name: str, arguments: Any) -> tuple[Type, bool]:
    """The type that an expansion makes of arguments of these types, and whether that takes several steps."""
    function = Function(name, ())

    def made(item: Any) -> Any:
        if isinstance(item, Type):
            return Value(function, item.kind, item.lanes)
        return tuple(map(made, item)) if isinstance(item, tuple) else item

    result = EXPANSIONS[name](function, None, *made(arguments))
    return type_of(result), sum(step.name != "splat" for step in function.body.steps) > 1


def result_type(name: str, *arguments: Any) -> Type:
    """Of a function that is `compact`."""
    return _outcome(name, _types_of(arguments))[0]


def compact(code: F) -> F:
    """Makes a function without effects one step, until it is expanded. The `vec` dialect needs an op of its name."""
    name = code.__name__
    EXPANSIONS[name] = lambda function, type, *arguments: code(*arguments)

    @wraps(code)
    def emit(*arguments: Any) -> Any:
        function = next(values_in(arguments)).function
        if not function.expands:
            type, is_long = _outcome(name, _types_of(arguments))
            if is_long:
                return function.step(name, arguments, type, is_pure=True)
        return code(*arguments)

    return emit  # type: ignore[return-value]


def expansion(name: str) -> Callable[[F], F]:
    """Registers one of `EXPANSIONS`."""
    return lambda code: EXPANSIONS.setdefault(name, code)  # type: ignore[return-value]


def _held(number: float, kind: str) -> float:
    """What a register of that kind makes of a number. A float that is too large becomes infinite."""
    if kind[0] == "f":
        return ctypes.c_float(number).value if kind == "f32" else float(number)
    half = 1 << bits(kind) - 1
    return int(number) & 1 if kind == "i1" else (int(number) + half) % (2 * half) - half
