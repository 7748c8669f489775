"""Many sizes that are evaluated together, call after call."""

from collections import defaultdict
from collections.abc import Callable
from typing import Any, NamedTuple

from fxdnn.dialects.support.sizes import Bindings, Expr, Size


class Evaluated(NamedTuple):
    symbols: Bindings
    values: list[Any]

    def changed(self, symbols: Bindings) -> list[str]:
        """The symbols that may have other values now. Identity is quick, and tells 0.0 from -0.0 and 1 from 1.0."""
        old = self.symbols.get
        return [name for name, value in symbols.items() if old(name) is not value]


class SizeTable:
    """Numbers each distinct size. A new shape costs only the sizes whose symbols have changed."""

    def __init__(self) -> None:
        self._numbers: dict[Size, int] = {}
        self._known: list[int] = []
        self._evaluators: dict[int, Callable[[Bindings], Any]] = {}
        self._users: dict[str, set[int]] = defaultdict(set)

    def __len__(self) -> int:
        return len(self._known)

    def number(self, size: Size) -> int:
        number = self._numbers.setdefault(size, len(self._known))
        if number == len(self._known):
            self._known.append(0 if isinstance(size, Expr) else size)
            if isinstance(size, Expr):
                self._evaluators[number] = size.evaluator
                for symbol in size.symbols:
                    self._users[symbol].add(number)
        return number

    def evaluate(self, symbols: Bindings, earlier: Evaluated | None = None) -> Evaluated:
        """`earlier` must have bound the same symbols, or more."""
        evaluators, stale = self._evaluators, set[int]()
        for name in earlier.changed(symbols) if earlier else ():
            stale.update(self._users.get(name, ()))
        values = (earlier.values if earlier else self._known).copy()
        for number in stale if earlier else evaluators:
            values[number] = evaluators[number](symbols)
        return Evaluated(symbols, values)
