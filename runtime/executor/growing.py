"""Integers that grow evenly from call to call, for checking all those calls at once.

Arithmetic and checks that were written for plain integers run on them unchanged. Each comparison answers for the first
call, and shortens the series to the calls that would get the same answer.
"""

from __future__ import annotations

from dataclasses import dataclass


@dataclass
class Horizon:
    calls: int


class Growing:
    """`start + step * n` in call `n`. What would not grow evenly, such as a quotient, raises TypeError."""

    def __init__(self, start: int, step: int, horizon: Horizon) -> None:
        self.start, self.step, self._horizon = start, step, horizon

    def __add__(self, other: int | Growing) -> Growing:
        start, step = start_and_step(other)
        return Growing(self.start + start, self.step + step, self._horizon)

    def __mul__(self, other: int | Growing) -> Growing:
        start, step = start_and_step(other)
        if step and self.step:
            raise TypeError("a product of two growing numbers")
        return Growing(self.start * start, self.step * start + self.start * step, self._horizon)

    __radd__, __rmul__ = __add__, __mul__

    def __neg__(self) -> Growing:
        return self * -1

    def __sub__(self, other: int | Growing) -> Growing:
        return self + -other

    def __rsub__(self, other: int) -> Growing:
        return -self + other

    def __abs__(self) -> Growing:
        return self if self >= 0 else -self

    def __le__(self, other: int | Growing) -> bool:
        start, step = start_and_step(self - other)
        holds = start <= 0
        if step and holds == (step > 0):
            self._horizon.calls = min(self._horizon.calls, (-start if holds else start - 1) // abs(step) + 1)
        return holds

    def __lt__(self, other: int | Growing) -> bool:
        return self + 1 <= other

    def __ge__(self, other: int | Growing) -> bool:
        return not self < other

    def __gt__(self, other: int | Growing) -> bool:
        return not self <= other

    def __eq__(self, other: object) -> bool:
        return self <= other and self >= other  # type: ignore[operator]

    def __bool__(self) -> bool:
        return self != 0


def start_and_step(number: int | Growing) -> tuple[int, int]:
    if isinstance(number, Growing):
        return number.start, number.step
    if not isinstance(number, int):
        raise TypeError("only integers grow")
    return number, 0
