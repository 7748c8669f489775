from bisect import bisect_right
from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, Operation, SSAValue
from xdsl.passes import ModulePass
from xdsl.rewriter import Rewriter

from fxdnn.dialects import fx
from fxdnn.dialects.effects import Effects
from fxdnn.dialects.functions import FUNCTIONALIZED, MAIN, compute_functions
from fxdnn.dialects.support.sizes import Size
from fxdnn.dialects.support.types import tensor
from fxdnn.passes.analysis.updates import has_written_condition, in_place_twin, updated_position
from fxdnn.passes.engine.rewriting import insert_before, remove_dead_ops
from fxdnn.passes.engine.rules import current_log

_RULE = "update-in-place"


class _Update(NamedTuple):
    op: Operation
    position: int

    @property
    def old(self) -> SSAValue:
        return self.op.operands[self.position]

    @property
    def new(self) -> SSAValue:
        return self.op.results[0]


def _has_updates(block: Block) -> bool:
    return any(updated_position(op) is not None for op in block.ops)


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
        self.updates = {
            op: _Update(op, position)
            for op in effects.block.ops
            if (position := updated_position(op)) is not None and not has_written_condition(op, effects)
        }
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

    def owns_operand(self, update: _Update) -> bool:
        """Whether the updated tensor is a whole local one that nothing looks at afterwards."""
        effects, old, new = self.effects, update.old, update.new
        if not effects.is_local(old) or effects.is_exposed(old) or isinstance(old.owner, fx.ViewOp):
            return False
        # Work on weights would no longer be hoisted.
        if effects.is_constant(new) or (effects.is_constant(old) and not isinstance(old.owner, fx.ConstantOp)):
            return False
        return old.type == new.type and self.last_access(old) <= self.index[update.op]

    def written_back(self, write: fx.WriteOp) -> list[_Update]:
        """The updates, first to last, that lead from the write's destination to its source."""
        chain: list[_Update] = []
        value, place = write.source, _place(write.destination)
        while isinstance(op := value.owner, Operation) and op in self.updates and op not in self.visited:
            if chain and self.last_access(value) > self.index[chain[-1].op]:
                break
            self.visited.add(op)
            chain.append(self.updates[op])
            value = chain[-1].old
            if _place(value) == place:
                return chain[::-1]
        return []

    def objection(self, chain: Sequence[_Update], write: fx.WriteOp) -> str | None:
        target = write.destination
        if self.next_after(chain[0].op, self.accesses, target) < self.index[write]:
            return "the old contents, or an argument that may overlap them, are used before the write back"
        if self.last_access(write.source) >= self.next_after(write, self.writes, target):
            return "the updated copy is still read after the tensor is written again"
        if any(self.effects.is_pinned(update.new) for update in chain):
            return "the updated copy is itself returned or written"
        if any(update.new.type != target.type and not update.new.has_one_use() for update in chain):
            return "the updated copy has other strides than the tensor"
        return None

    def overlapping(self, update: _Update) -> list[int]:
        """The positions of the operands that would change while the update reads them."""
        memories = list(map(self.effects.memory, update.op.operands))
        return [
            at for at, memory in enumerate(memories) if at != update.position and memory is memories[update.position]
        ]

    def run(self) -> int:
        log, effects = current_log(), self.effects
        write_backs, chosen = [], set[_Update]()
        # For each target, the last use of an updated copy whose place it takes.
        needed_until: dict[Hashable, int] = {}
        for op in self.index:
            if isinstance(op, fx.WriteOp) and (chain := self.written_back(op)):
                target = effects.memory(op.destination)
                if reason := self.objection(chain, op):
                    log.declines[_RULE, reason, op.location] = None
                elif self.index[chain[0].op] > needed_until.get(target, -1):
                    needed_until[target] = self.last_access(op.source)
                    write_backs.append(op)
                    chosen.update(chain)
        # What this sweep knows of these memories no longer holds, so their other updates wait for the next.
        taken = {*needed_until, *(effects.memory(update.new) for update in chosen)}
        plans = [
            (update, self.overlapping(update))
            for update in self.updates.values()
            if update in chosen or (effects.memory(update.old) not in taken and self.owns_operand(update))
        ]
        for update, overlapping in plans:
            _rewrite(update, overlapping)
            log.hits[_RULE] += 1
        for write in write_backs:
            write.result.replace_all_uses_with(write.destination)
            Rewriter.erase_op(write)
        return len(plans)


def _rewrite(update: _Update, overlapping: Sequence[int]) -> None:
    op = update.op
    for index in overlapping:
        op.operands[index] = fx.copy(op.operands[index])
    insert_before(op, [in_place_twin(op)])
    update.new.replace_all_uses_with(update.old)
    Rewriter.erase_op(op)


@dataclass(frozen=True)
class UpdateInPlace(ModulePass):
    """Turns functional updates, such as `slice_scatter` and `index_put`, into writes of the part that changes.

    That is done where the result is written back into the updated tensor, or where that tensor is a dead local.
    """

    name = "fx-update-in-place"
    RULE_NAMES = (_RULE,)

    distinct_arguments: bool = False
    """Whether to assume that no two arguments of `@main` overlap, as a module marked `fx.functionalized` does."""

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        log, total = current_log(), 0
        for function in compute_functions(op) if _RULE not in log.disabled else ():
            block = function.body.block
            distinct = (self.distinct_arguments or FUNCTIONALIZED in op.attributes) and function.sym_name.data == MAIN
            # The update of a view of a view is nested, and each sweep peels off one level.
            while _has_updates(block) and (count := _Sweep(Effects(block, distinct=distinct)).run()):
                total += count
                remove_dead_ops(Effects(block))
        if not total:
            log.idle_passes.append(self.name)
