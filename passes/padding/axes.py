"""Where a tensor has its tokens, whatever reshapes and permutes it has been through."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from xdsl.ir import SSAValue

from fxdnn.dialects import fx
from fxdnn.dialects.support.sizes import Size, product, quotient
from fxdnn.dialects.support.types import tensor

Role = Literal["batch", "length", "feature"]
_ROLES = ("batch", "length", "feature")


class Factor(NamedTuple):
    role: Role
    size: Size


def features(size: Size) -> list[Factor]:
    return [Factor("feature", size)]


def _joined(factors: Iterable[Factor]) -> tuple[Factor, ...]:
    result: list[Factor] = []
    for factor in factors:
        if result and result[-1].role == factor.role == "feature":
            factor = Factor("feature", result.pop().size * factor.size)
        if factor.size != 1:
            result.append(factor)
    return tuple(result)


@dataclass(frozen=True)
class TokenAxes:
    """For each axis the factors of its size, outermost first. One is the length, and at most one the batch."""

    axes: tuple[tuple[Factor, ...], ...]

    @staticmethod
    def of(axes: Iterable[Iterable[Factor]]) -> TokenAxes:
        return TokenAxes(tuple(map(_joined, axes)))

    @property
    def factors(self) -> list[Factor]:
        return [factor for axis in self.axes for factor in axis]

    @property
    def shape(self) -> tuple[Size, ...]:
        return tuple(product(factor.size for factor in axis) for axis in self.axes)

    @property
    def with_tokens(self) -> list[int]:
        """The axes that hold the batch or the length."""
        return [index for index, axis in enumerate(self.axes) if any(factor.role != "feature" for factor in axis)]

    @property
    def tokens_first(self) -> list[int]:
        """The order of the factors that puts the batch first, and the length next."""
        factors = self.factors
        return sorted(range(len(factors)), key=lambda index: _ROLES.index(factors[index].role))

    def size(self, role: Role) -> Size:
        return product(factor.size for factor in self.factors if factor.role == role)

    def packed(self, tokens: Size) -> TokenAxes:
        """At a batch of 1 and that length."""
        sizes = {"batch": 1, "length": tokens}
        return TokenAxes.of([f._replace(size=sizes.get(f.role, f.size)) for f in axis] for axis in self.axes)

    def with_features(self, axis: int, size: Size) -> TokenAxes:
        return TokenAxes.of([*self.axes[:axis], features(size), *self.axes[axis + 1 :]])

    def reshaped(self, shape: Sequence[Size]) -> TokenAxes | None:
        """None if that would split the batch or the length."""
        left, axes = list(_joined(self.factors)), []
        for missing in reversed(shape):
            axis: list[Factor] = []
            while missing != 1 and left:
                factor = left.pop()
                if factor.role == "feature" and (rest := quotient(factor.size, missing)) not in (None, 1):
                    left += features(rest)
                    factor = Factor("feature", missing)
                if (rest := quotient(missing, factor.size)) is None:
                    return None
                axis.insert(0, factor)
                missing = rest
            axes.append(axis)
        result = TokenAxes.of(reversed(axes))
        return result if not left and result.shape == tuple(shape) else None

    def to_rows(self, value: SSAValue) -> SSAValue:
        """A tensor that broadcasts to this shape, with an axis for each factor and the tokens first."""
        shape = (1,) * (len(self.axes) - tensor(value).rank) + tensor(value).shape
        sizes = [
            1 if size == 1 else factor.size for size, axis in zip(shape, self.axes, strict=True) for factor in axis
        ]
        return fx.permute(fx.reshape(value, sizes), self.tokens_first)

    def from_rows(self, rows: SSAValue, widths: Sequence[Size] | None = None) -> SSAValue:
        """The inverse, from any shape with those elements. `widths` has 1 for each feature factor that repeats."""
        order, factors = self.tokens_first, self.factors
        sizes = [factors[index].size for index in order]
        given = sizes if widths is None else [*sizes[: len(sizes) - len(widths)], *widths]
        whole = fx.expand(fx.reshape(rows, given), sizes)
        return fx.reshape(fx.permute(whole, [order.index(index) for index in range(len(order))]), self.shape)
