"""Pointwise expressions in one variable, multiplied out, so that their association and order do not matter."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

_TOLERANCE = 2e-5
"""People round sqrt(2) and sqrt(2 / pi) to five or six digits."""
_MAX_TERMS = 4
_MAX_POWER = 3


class NoFormula(Exception):
    """The expression is too large, or multiplying it out would hide a cancellation or an overflow."""


@dataclass(frozen=True)
class Formula:
    """A sum of terms, each `coefficient * x**power * call`, where `call` may be None."""

    terms: dict[tuple[int, Call | None], float]

    @staticmethod
    def of(value: Formula | float) -> Formula:
        if isinstance(value, Formula):
            return value
        if not 1e-3 < abs(value) < 1e3:
            raise NoFormula
        return Formula({(0, None): value})

    def __add__(self, other: Formula | float) -> Formula:
        theirs = Formula.of(other).terms
        if self.terms.keys() & theirs.keys() or len(self.terms) + len(theirs) > _MAX_TERMS:
            raise NoFormula
        return Formula(self.terms | theirs)

    def __mul__(self, other: Formula | float) -> Formula:
        result = Formula({})
        for (power, call), coefficient in self.terms.items():
            for (more, other_call), factor in Formula.of(other).terms.items():
                if (call and other_call) or power + more > _MAX_POWER:
                    raise NoFormula
                result += Formula({(power + more, call or other_call): coefficient * factor})
        return result

    __radd__ = __add__
    __rmul__ = __mul__

    def matches(self, other: Formula) -> bool:
        return len(self.terms) == len(other.terms) and all(
            any(
                power == other_power
                and math.isclose(coefficient, other_coefficient, rel_tol=_TOLERANCE)
                and (call.matches(other_call) if call and other_call else call is other_call)
                for (other_power, other_call), other_coefficient in other.terms.items()
            )
            for (power, call), coefficient in self.terms.items()
        )


@dataclass(frozen=True, eq=False)
class Call:
    function: str
    argument: Formula
    numbers: tuple[float, ...]

    def matches(self, other: Call) -> bool:
        same = (self.function, self.numbers) == (other.function, other.numbers)
        return same and self.argument.matches(other.argument)


VARIABLE = Formula({(1, None): 1.0})


def call(function: str, argument: Formula, *numbers: float) -> Formula:
    return Formula({(0, Call(function, argument, numbers)): 1.0})


def evaluate(function: str, values: Sequence[Any]) -> Formula:
    """The formula of a pointwise op whose arguments are formulas and numbers."""
    match function, values:
        case "add", [a, b]:
            return a + b
        case "sub", [a, b]:
            return a + b * -1
        case "mul", [a, b]:
            return a * b
        case "neg", [a]:
            return a * -1
        case "div", [a, Formula() as b]:
            return a * call("reciprocal", b)
        case "div", [a, b] if b:
            return a * (1 / b)
        case "pow", [a, 2]:
            return a * a
        case "pow", [a, 3]:
            return a * a * a
        case _, [Formula() as a, *numbers] if not any(isinstance(number, Formula) for number in numbers):
            return call(function, a, *numbers)
    raise NoFormula
