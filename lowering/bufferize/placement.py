"""Decides in which buffer each value of a flat block lies, and when each buffer is last needed."""

from collections.abc import Callable
from dataclasses import dataclass

from xdsl.ir import Block, Operation, SSAValue

from fxdnn.dialects import buffer, fx, kernel, onednn
from fxdnn.dialects.effects import Effects
from fxdnn.dialects.fx.memory import PlacedConcat
from fxdnn.dialects.support.base import SignatureOp
from fxdnn.dialects.support.sizes import Size
from fxdnn.dialects.support.types import tensor


@dataclass(eq=False)
class Allocation:
    owner: SSAValue
    """The value that is all of it."""
    in_arena: bool
    last: int
    """The last step that needs it; past all steps if it is returned."""


class Placement:
    """Each result starts in an allocation of its own. Parts of concats and results of sums then move to another."""

    def __init__(self, effects: Effects, is_native: Callable[[Operation], bool]) -> None:
        self._effects = effects
        self.steps: list[SignatureOp] = []
        """The ops that compute."""
        self.views: dict[SSAValue, tuple[SSAValue, Size]] = {}
        """For each view, the value that is no view beneath it, and how many elements into that it begins."""
        self.places: dict[SSAValue, tuple[Allocation, Size]] = {}
        """For each result of a step, its allocation, and how many elements into that it begins."""
        self.overwrites: dict[SSAValue, SSAValue] = {}
        """For a result that takes the place of an operand, that operand."""
        self.writes: dict[SSAValue, fx.WriteOp] = {}
        """For a result that is produced in an argument, the write that this spares."""
        for op in effects.block.ops:
            if isinstance(op, fx.WriteOp) and self._can_spare(op):
                self.writes[op.source] = op
                self.views[op.result] = self.views.get(op.destination, (op.destination, 0))
            elif isinstance(op, fx.ViewOp) and not buffer.depends_on_data(op):
                root, offset = self.views.get(op.x, (op.x, 0))
                self.views[op.result] = (root, offset + op.offset_from(tensor(op.x)))
            elif isinstance(op, SignatureOp) and not isinstance(op, fx.MarkerOp | fx.MeasureOp):
                self.steps.append(op)
        users = (*self.steps, effects.block.last_op)
        last = {effects.memory(value): step for step, op in enumerate(users) if op for value in op.operands}
        for step, op in enumerate(self.steps):
            for result in op.results:
                in_arena = is_native(op) and not effects.is_exposed(result)
                self.places[result] = (Allocation(result, in_arena, max(step, last.get(effects.memory(result), 0))), 0)
        # Outer concats first, so that the parts of an inner one follow it.
        for op in reversed(self.steps):
            if isinstance(op, PlacedConcat) and not effects.is_written(op.result):
                self._place_parts(op)
        for step, op in enumerate(self.steps):
            if isinstance(op, onednn.PostOpsOp) and (accumulator := op.accumulator) is not None:
                self._place_sum(op, accumulator, step)

    def _can_spare(self, write: fx.WriteOp) -> bool:
        """The op just before makes the source for it alone, in the right layout, and reads no argument."""
        producer = write.prev_op
        root, _ = self.views.get(write.destination, (write.destination, 0))
        return (
            isinstance(producer, kernel.LaunchOp)
            and tuple(producer.results) == (write.source,)
            and write.source.has_one_use()
            and write.source.type == write.destination.type
            and isinstance(root.owner, Block)
            and all(self._effects.is_local(value) or self._effects.is_constant(value) for value in producer.operands)
        )

    def _allocation(self, value: SSAValue) -> Allocation | None:
        root, _ = self.views.get(value, (value, 0))
        return self.places[root][0] if root in self.places else None

    def _move(self, result: SSAValue, allocation: Allocation, offset: Size) -> None:
        allocation.last = max(allocation.last, self.places[result][0].last)
        self.places[result] = (allocation, offset)

    def _place_parts(self, op: PlacedConcat) -> None:
        """A part moves if it has its slice's strides, and is all of an arena buffer that nothing writes again."""
        whole, start = self.places[op.result]
        for part, (slot, offset) in zip(op.parts, buffer.concat_slots(op), strict=True):
            root = part
            while isinstance(root.owner, fx.ReshapeOp | fx.PermuteOp):
                root = root.owner.x
            own = self._allocation(root)
            accumulates = isinstance(root.owner, onednn.PostOpsOp) and root.owner.accumulator is not None
            is_whole = own is not None and own.owner is root and own.in_arena
            if part.type == slot and is_whole and not accumulates and not self._effects.is_written(root):
                self._move(root, whole, start + offset)

    def _place_sum(self, op: onednn.PostOpsOp, accumulator: SSAValue, step: int) -> None:
        """A sum overwrites what it adds to, if that dies here and is not read in another way."""
        target, memory = self._allocation(accumulator), self._effects.memory
        if target and target.in_arena and target.last == step and self.places[op.result][0].in_arena:
            sharing = [v for v in op.operands if self._allocation(v) is target or memory(v) is memory(accumulator)]
            if len(sharing) == 1:
                root, offset = self.views.get(accumulator, (accumulator, 0))
                self._move(op.result, target, self.places[root][1] + offset)
                self.overwrites[op.result] = accumulator
