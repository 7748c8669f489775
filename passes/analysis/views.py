"""Sees through chains of reshapes, permutes, expands and copies, to what they do to the elements."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeGuard

from xdsl.ir import Operation, SSAValue

from fxdnn.dialects import fx
from fxdnn.dialects.effects import Effects
from fxdnn.dialects.support.sizes import Size, product, quotient
from fxdnn.dialects.support.strides import dense_strides
from fxdnn.dialects.support.types import tensor

MAX_CHAIN = 12
"""How many ops one look goes through, so that looking from every op of a long chain stays linear."""


class Run(NamedTuple):
    """`size` elements that lie `step` apart in the source's row-major order. A step of 0 repeats one."""

    size: Size
    step: Size


def _joined(runs: Iterable[Run]) -> list[Run]:
    result: list[Run] = []
    for run in runs:
        if result and result[-1].step == run.size * run.step:
            run = Run(result.pop().size * run.size, run.step)
        result.append(run)
    return result


@dataclass(frozen=True)
class Arrangement:
    """The elements of `source` in another shape or order, whatever strides and copies that takes."""

    source: SSAValue
    axes: tuple[tuple[Run, ...], ...]
    """For each axis the runs that it is made of, outermost first. An axis of size 1 has none."""
    ops: tuple[Operation, ...] = ()
    """The ops that were looked through."""

    @staticmethod
    def of(value: SSAValue) -> Arrangement:
        shape = tensor(value).shape
        runs = map(Run, shape, dense_strides(shape))
        return Arrangement(value, tuple(() if run.size == 1 else (run,) for run in runs))

    @property
    def shape(self) -> tuple[Size, ...]:
        return tuple(product(run.size for run in axis) for axis in self.axes)

    @property
    def is_in_order(self) -> bool:
        """Whether this is a mere reshape of the source."""
        return [run.step for run in _joined(run for axis in self.axes for run in axis)] in ([], [1])

    def repeats(self, axis: int) -> bool:
        """Whether all entries along the axis are the same."""
        return all(run.step == 0 for run in self.axes[axis])

    def with_axis(self, axis: int, runs: Sequence[Run]) -> Arrangement:
        return replace(self, axes=(*self.axes[:axis], tuple(runs), *self.axes[axis + 1 :]))

    def unexpanded(self, axes: Iterable[int]) -> Arrangement:
        """With size 1 for each of these axes that only repeats."""
        dropped = set(filter(self.repeats, axes))
        return replace(self, axes=tuple(() if index in dropped else runs for index, runs in enumerate(self.axes)))

    def permuted(self, dims: Sequence[int]) -> Arrangement:
        return replace(self, axes=tuple(self.axes[dim] for dim in dims))

    def transposed(self) -> Arrangement:
        return replace(self, axes=(*self.axes[:-2], self.axes[-1], self.axes[-2]))

    def expanded(self, shape: Sequence[Size]) -> Arrangement | None:
        padded = replace(self, axes=((),) * (len(shape) - len(self.axes)) + self.axes)
        if any(old not in (1, new) for old, new in zip(padded.shape, shape, strict=True)):
            return None
        pairs = zip(padded.axes, shape, strict=True)
        return replace(self, axes=tuple(runs if runs or size == 1 else (Run(size, 0),) for runs, size in pairs))

    def reshaped(self, shape: Sequence[Size]) -> Arrangement | None:
        """None if an axis of the new shape would begin in the middle of a run."""
        if 0 in shape or 0 in self.shape:
            return None
        left = _joined(run for axis in self.axes for run in axis)
        axes = []
        for missing in reversed(shape):
            runs = []
            while missing != 1:
                if not left:
                    return None
                run = left.pop()
                if (rest := quotient(missing, run.size)) is not None:
                    runs.append(run)
                    missing = rest
                elif (rest := quotient(run.size, missing)) is not None:
                    runs.append(Run(missing, run.step))
                    left.append(Run(rest, run.step * missing))
                    missing = 1
                else:
                    return None
            axes.append(tuple(reversed(runs)))
        return None if left else replace(self, axes=tuple(reversed(axes)))

    def after(self, op: Operation) -> Arrangement | None:
        """This arrangement with one more view or copy applied."""
        shape = tensor(op.results[0]).shape
        result: Arrangement | None = self
        if isinstance(op, fx.PermuteOp):
            result = self.permuted(op.dims)
        elif isinstance(op, fx.ExpandOp):
            result = self.expanded(shape)
        elif isinstance(op, fx.ReshapeOp):
            result = self.reshaped(shape)
        return replace(result, ops=(*self.ops, op)) if result and result.shape == shape else None

    def build(self) -> SSAValue:
        """New ops that give this arrangement: at most a reshape, a permute, an expand and a reshape."""
        if self.is_in_order:
            return fx.reshape(self.source, self.shape)
        runs = [run for axis in self.axes for run in axis or (Run(1, 0),)]
        sizes = [1 if run.step == 0 else run.size for run in runs]
        by_step = {run.step: place for place, run in enumerate(runs) if run.step != 0}
        in_memory: list[int] = []
        step: Size = 1
        while step in by_step:
            in_memory.insert(0, by_step.pop(step))
            step = step * sizes[in_memory[0]]
        value, shape = self.source, tensor(self.source).shape
        if in_memory != sorted(in_memory):
            # Axes of size 1 go where the source has them, if that saves the reshape.
            fits = len(shape) == len(sizes) and [n for n in shape if n != 1] == [sizes[p] for p in in_memory]
            moving, units = iter(in_memory), (place for place, size in enumerate(sizes) if size == 1)
            places = [next(units if size == 1 else moving) for size in (shape if fits else sizes)]
            value = fx.reshape(value, [sizes[place] for place in places])
            value = fx.permute(value, [places.index(place) for place in range(len(places))])
        elif (1,) * (len(sizes) - len(shape)) + shape != tuple(sizes):
            value = fx.reshape(value, sizes)
        return fx.reshape(fx.expand(value, [run.size for run in runs]), self.shape)


def is_plain_copy(op: object) -> TypeGuard[fx.CopyOp]:
    """Whether the op is a copy that keeps the dtype."""
    return isinstance(op, fx.CopyOp) and tensor(op.x).dtype == op.type.dtype


def rearranges(op: object, effects: Effects) -> TypeGuard[Operation]:
    """Whether the op's result holds its operand's elements, and always will."""
    if is_plain_copy(op):
        return not (effects.is_written(op.x) or effects.is_written(op.result))
    return isinstance(op, fx.ReshapeOp | fx.PermuteOp | fx.ExpandOp)


def trace(value: SSAValue, effects: Effects, *, copies: bool = True, snapshots: bool = False) -> Arrangement:
    """`value` as an arrangement of the earliest tensor that it can be traced to.

    `snapshots` also looks through copies of written memory. The source holds the elements only while those run.
    """

    def passes(op: object) -> TypeGuard[Operation]:
        return rearranges(op, effects) or (snapshots and is_plain_copy(op) and not effects.is_written(op.result))

    chain: list[Operation] = []
    while len(chain) < MAX_CHAIN and passes(op := value.owner) and 0 not in tensor(op.operands[0]).shape:
        if 0 in tensor(value).shape or (isinstance(op, fx.CopyOp) and not copies):
            break
        chain.append(op)
        value = op.operands[0]
    result = Arrangement.of(value)
    for op in reversed(chain):
        result = result.after(op) or Arrangement.of(op.operands[0]).after(op) or Arrangement.of(op.results[0])
    return result
