"""Chooses the loops of a nest from the strides of what it reads and writes."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from fxdnn.dialects.support.sizes import Expr, Size
from fxdnn.dialects.support.strides import axis_order
from fxdnn.lowering.codegen.loop.expressions import Access


@dataclass(frozen=True, eq=False)
class Axis:
    size: Size
    strides: Mapping[Access, Size]
    reduced: bool = False
    segment: int = 1
    """How many neighbouring elements belong to one row, though the axis as a whole is not reduced."""

    @property
    def multiple(self) -> int:
        """A number that is known to divide the size."""
        return math.gcd(*self.size.terms.values()) if isinstance(self.size, Expr) else self.size

    def continues(self, outer: Axis) -> bool:
        """Whether one index can run over both."""
        return all(outer.strides[access] == stride * self.size for access, stride in self.strides.items())


def merged_axes(shape: Sequence[Size], reduced: Sequence[int], accesses: Sequence[Access]) -> list[Axis]:
    """As few axes as possible, but at least one, in the memory order of the first of the largest accesses."""
    moving = [axis for axis, size in enumerate(shape) if size != 1]
    leader = max(accesses, key=lambda access: sum(access.strides[axis] != 0 for axis in moving))
    axes: list[Axis] = []
    for position in axis_order(shape, leader.strides):
        if position in moving:
            axis = Axis(shape[position], {a: a.strides[position] for a in accesses}, position in reduced)
            if axes and axis.reduced == axes[-1].reduced and axis.continues(axes[-1]):
                axis = Axis(axes.pop().size * axis.size, axis.strides, axis.reduced)
            axes.append(axis)
    return axes or [Axis(1, dict.fromkeys(accesses, 0))]


def join_short_rows(axes: Sequence[Axis], lanes: int) -> Sequence[Axis]:
    """Lets one vector hold several rows where each has only a short run in memory, as in a channels-last group norm."""
    *rest, inner = axes
    if not (rest and inner.reduced and not rest[-1].reduced and inner.continues(rest[-1])):
        return axes
    longest = 4 * lanes if any(axis.reduced for axis in rest) else lanes // 2
    if not isinstance(inner.size, int) or not 0 < inner.size <= longest or not set(inner.strides.values()) <= {0, 1}:
        return axes
    return [*rest[:-1], Axis(rest[-1].size * inner.size, inner.strides, segment=inner.size)]


def vector_axis(axes: Sequence[Axis], stored: Sequence[Access]) -> Axis:
    """The axis along which vectors need the fewest gathers and scatters, and then the innermost."""

    def penalty(axis: Axis) -> int:
        return sum(1 + (access in stored) for access, stride in axis.strides.items() if stride not in (0, 1))

    def waste(axis: Axis) -> float:
        return 16 / max(axis.size, 1) if isinstance(axis.size, int) and axis.size < 16 else 1

    if axes[-1].segment > 1:
        return axes[-1]
    return min(reversed(axes), key=lambda axis: (1 + 4 * penalty(axis)) * waste(axis))
