from bisect import bisect_right
from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any, TypeGuard

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation, SSAValue
from xdsl.passes import ModulePass
from xdsl.rewriter import InsertPoint, Rewriter

from fxdnn.dialects import fx
from fxdnn.dialects.blocks import PHASE
from fxdnn.dialects.effects import Effects
from fxdnn.dialects.functions import MAIN, compute_functions
from fxdnn.dialects.sizes import Size
from fxdnn.dialects.types import TensorType, tensor
from fxdnn.passes.dce import remove_dead_ops
from fxdnn.passes.engine import unattached
from fxdnn.passes.rules import current_log

_RULE = "update-in-place"
_OF_A_VIEW = {
    "aten.slice_scatter.default": {"dim": 0, "start": None, "end": None, "step": 1},
    "aten.select_scatter.default": {"dim": 0, "index": 0},
}
_WITH_IN_PLACE_TWIN = {
    f"aten.{name}.{overload}"
    for name, overloads in {
        "index_put": "default",
        "index_copy": "default",
        "index_add": "default",
        "index_fill": "int_Scalar int_Tensor",
        "masked_scatter": "default",
        "scatter": "src value reduce value_reduce",
        "scatter_add": "default",
        "scatter_reduce": "two",
    }.items()
    for overload in overloads.split()
}


def _is_update(op: object) -> TypeGuard[fx.CallOp]:
    """Whether the op returns a copy of its first operand with a part changed."""
    if not isinstance(op, fx.CallOp) or not (op.target in _OF_A_VIEW or op.target in _WITH_IN_PLACE_TWIN):
        return False
    tensors = all(isinstance(type, TensorType) for type in (*op.operand_types, *op.result_types))
    return tensors and op.args[:1] == tuple(op.operands[:1]) and len(op.args) > 1 and op.type.rank > 0


def _changed_part(update: fx.CallOp, target: SSAValue) -> SSAValue:
    """The view of `target` that a slice_scatter or select_scatter replaces."""
    defaults = _OF_A_VIEW[update.target]
    given: dict[str, Any] = defaults | dict(zip(defaults, update.args[2:], strict=False)) | dict(update.kwargs)
    shape, dim, selects = tensor(update.args[1]).shape, given["dim"] % tensor(target).rank, "index" in given
    start, size = given["index"] if selects else given["start"] or 0, tensor(target).shape[dim]
    if isinstance(start, int) and start < 0 and isinstance(size, int):
        start = max(start + size, 0)
    step = given.get("step", 1)
    is_known = isinstance(start, int) and start >= 0
    part = fx.narrow(target, dim, start if is_known else 0, 1 if selects else shape[dim], step)
    part = fx.reshape(part, shape) if selects else part
    if is_known:
        return part
    # PyTorch wraps and clamps a symbolic position.
    view = "aten.select.int" if selects else "aten.slice.Tensor"
    return fx.CallOp(view, (target, *given.values()), aliases=[(0, 0)], type=part.type).result


def _place(value: SSAValue) -> Hashable:
    """A key that is equal for values that are the same elements of the same memory."""
    type = value.type
    offset: Size = 0
    while isinstance(op := value.owner, fx.ViewOp):
        offset, value = offset + op.offset_from(tensor(op.x)), op.x
    return value, offset, type


class _Sweep:
    """Finds the updates of a block that may work in place, from when each memory is read or written."""

    def __init__(self, effects: Effects) -> None:
        self.effects = effects
        self.index = {op: index for index, op in enumerate(effects.block.ops)}
        self.visited: set[Operation] = set()
        self.accesses: dict[Hashable, list[int]] = defaultdict(list)
        self.writes: dict[Hashable, list[int]] = defaultdict(list)
        for op, index in self.index.items():
            for value in effects.reads(op):
                self.accesses[effects.memory(value)].append(index)
            for value in effects.of(op).writes:
                self.writes[effects.memory(value)].append(index)

    def next_after(self, op: Operation, events: dict[Hashable, list[int]], value: SSAValue) -> int:
        times = events[self.effects.memory(value)]
        later = bisect_right(times, self.index[op])
        return times[later] if later < len(times) else len(self.index)

    def last_access(self, value: SSAValue) -> int:
        times = self.accesses[self.effects.memory(value)]
        return times[-1] if times else -1

    def owns_operand(self, update: fx.CallOp) -> bool:
        """Whether the updated tensor is a whole local one that nothing looks at afterwards."""
        effects, old = self.effects, update.operands[0]
        if not effects.is_local(old) or effects.is_exposed(old) or isinstance(old.owner, fx.ViewOp):
            return False
        # Work on weights would no longer be hoisted.
        if effects.is_constant(update.result) or (
            effects.is_constant(old) and not isinstance(old.owner, fx.ConstantOp)
        ):
            return False
        return old.type == update.type and self.last_access(old) <= self.index[update]

    def written_back(self, write: fx.WriteOp) -> list[fx.CallOp]:
        """The updates, first to last, that lead from the write's destination to its source."""
        chain: list[fx.CallOp] = []
        value, place = write.source, _place(write.destination)
        while _is_update(update := value.owner) and update not in self.visited:
            if chain and self.last_access(value) > self.index[chain[-1]]:
                break
            self.visited.add(update)
            chain.append(update)
            value = update.operands[0]
            if _place(value) == place:
                return chain[::-1]
        return []

    def objection(self, chain: Sequence[fx.CallOp], write: fx.WriteOp) -> str | None:
        target = write.destination
        if self.next_after(chain[0], self.accesses, target) < self.index[write]:
            return "the old contents, or an argument that may overlap them, are used before the write back"
        if self.last_access(write.source) >= self.next_after(write, self.writes, target):
            return "the updated copy is still read after the tensor is written again"
        if any(self.effects.is_pinned(update.result) for update in chain):
            return "the updated copy is itself returned or written"
        if any(update.type != target.type and not update.result.has_one_use() for update in chain):
            return "the updated copy has other strides than the tensor"
        return None

    def run(self) -> int:
        log, effects = current_log(), self.effects
        write_backs, updates = [], set()
        # For each target, the last use of an updated copy whose place it takes.
        needed_until: dict[Hashable, int] = {}
        for op in self.index:
            if isinstance(op, fx.WriteOp) and (chain := self.written_back(op)):
                target = effects.memory(op.destination)
                if reason := self.objection(chain, op):
                    log.declines[_RULE, reason, op.location] = None
                elif self.index[chain[0]] > needed_until.get(target, -1):
                    needed_until[target] = self.last_access(op.source)
                    write_backs.append(op)
                    updates.update(chain)
        # What this sweep knows of these memories no longer holds, so their other updates wait for the next.
        taken = {*needed_until, *(effects.memory(update.result) for update in updates)}
        for op in self.index:
            if _is_update(op) and effects.memory(op.operands[0]) not in taken and self.owns_operand(op):
                updates.add(op)
        plans = [(op, self.overlapping(op)) for op in self.index if op in updates and isinstance(op, fx.CallOp)]
        for update, overlapping in plans:
            _rewrite(update, overlapping)
        for write in write_backs:
            write.result.replace_all_uses_with(write.destination)
            Rewriter.erase_op(write)
        if plans:
            log.hits[_RULE] += len(plans)
        return len(plans)

    def overlapping(self, update: fx.CallOp) -> list[int]:
        """The positions of the operands that may change while the update reads them."""
        memories = list(map(self.effects.memory, update.operands))
        return [index for index, memory in enumerate(memories) if index and memory is memories[0]]


def _rewrite(update: fx.CallOp, overlapping: Sequence[int]) -> None:
    for index in overlapping:
        update.operands[index] = fx.copy(update.operands[index])
    target = update.operands[0]
    if update.target in _OF_A_VIEW:
        part = _changed_part(update, target)
        new = fx.WriteOp(part, update.args[1], type=part.type).result
    else:
        space, name, overload = update.target.split(".")
        new = update.changed(
            target=f"{space}.{name}_.{overload}", writes=[0], aliases=[(0, 0)], type=target.type
        ).result
    new_ops = unattached([new])
    for op in new_ops:
        op.location = update.location
        op.attributes.update({key: value for key, value in update.attributes.items() if key == PHASE})
    Rewriter.insert_op(new_ops, InsertPoint.before(update))
    update.result.replace_all_uses_with(target)
    Rewriter.erase_op(update)


@dataclass(frozen=True)
class UpdateInPlace(ModulePass):
    """Turns functional updates, such as `slice_scatter` and `index_put`, into writes of the part that changes.

    That is done where the result is written back into the updated tensor, or where that tensor is a dead local.
    """

    name = "fx-update-in-place"

    distinct_arguments: bool = False
    """Whether to assume that no two arguments of `@main` overlap, as a functionalized graph does already."""

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        log, total = current_log(), 0
        for function in compute_functions(op) if _RULE not in log.disabled else ():
            block, distinct = function.body.block, self.distinct_arguments and function.sym_name.data == MAIN
            # The update of a view of a view is nested, and each sweep peels off one level.
            while any(map(_is_update, block.ops)) and (count := _Sweep(Effects(block, distinct=distinct)).run()):
                total += count
                remove_dead_ops(Effects(block))
        if not total:
            log.idle_passes.append(self.name)
