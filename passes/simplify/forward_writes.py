from collections.abc import Hashable
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import OpResult, SSAValue
from xdsl.passes import ModulePass
from xdsl.rewriter import Rewriter

from fxdnn.dialects import fx
from fxdnn.dialects.effects import Callees, Effects
from fxdnn.dialects.functions import functions
from fxdnn.dialects.support.blocks import used_values
from fxdnn.dialects.support.types import TensorType, tensor
from fxdnn.passes.engine.rewriting import insert_before


def _is_allocation(value: SSAValue, effects: Effects) -> bool:
    return isinstance(value, OpResult) and effects.is_local(value) and not effects.of(value.op).aliases


def _unobserved_writes(effects: Effects) -> list[fx.WriteOp]:
    """The writes that replace a whole local tensor, and are seen through their own result alone."""
    ops = list(effects.block.ops)
    last_use = {value: index for index, op in enumerate(ops) for value in used_values(op)}
    whole: set[SSAValue] = set()
    # For each memory, the last op that can reach it through a value defined so far.
    reached_until: dict[Hashable, int] = {}
    found = []
    for index, op in enumerate(ops):
        if isinstance(op, fx.ViewOp | fx.WriteOp):
            base = op.operands[0]
            if base in whole and op.type.numel == tensor(base).numel:
                whole.add(op.result)
                if isinstance(op, fx.WriteOp) and reached_until[effects.memory(base)] <= index:
                    found.append(op)
        for value in effects.of(op).exposes:
            reached_until[effects.memory(value)] = len(ops)
        for result in filter(effects.is_written, op.results):
            memory = effects.memory(result)
            reached_until[memory] = max(reached_until.get(memory, 0), last_use.get(result, 0))
            if _is_allocation(result, effects) and isinstance(result.type, TensorType) and result.type.is_dense:
                whole.add(result)
    return found


def _forward(effects: Effects) -> None:
    writes = _unobserved_writes(effects)
    # A source that nothing else can see takes the place of the destination.
    exclusive = {
        write
        for write in writes
        if write.source.type == write.type and write.source.has_one_use() and _is_allocation(write.source, effects)
    }
    for write in writes:
        value = write.source
        if write not in exclusive:
            value = fx.copy(fx.expand(value, write.type.shape), write.type)
            insert_before(write, [value])
            value.name_hint = write.result.name_hint
        write.result.replace_all_uses_with(value)
        Rewriter.erase_op(write)


def _drop_unread_writes(effects: Effects) -> None:
    """Drops dead ops on the way, since what they read must not count."""
    read_later: set[Hashable] = set()
    for op in reversed(effects.block.ops):
        if isinstance(op, fx.WriteOp):
            target = op.destination
            if effects.memory(target) in read_later or effects.is_exposed(target) or not effects.is_local(target):
                read_later.add(effects.memory(op.source))
            else:
                op.result.replace_all_uses_with(target)
                Rewriter.erase_op(op)
        elif effects.is_removable(op) and not any(result.uses for result in op.results):
            Rewriter.erase_op(op)
        else:
            read_later.update(map(effects.memory, effects.reads(op)))


@dataclass(frozen=True)
class ForwardWrites(ModulePass):
    """Turns in-place updates of local tensors into plain values, and drops the writes that nothing reads.

    A write becomes a value if it covers a whole tensor that the function made, and no older alias of that tensor
    is used later or was handed to an op that can keep it.
    """

    name = "fx-forward-writes"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        callees = Callees(op)
        for function in functions(op).values():
            block = function.body.block
            if any(isinstance(inner, fx.WriteOp) for inner in block.ops):
                _forward(Effects(block, callees))
                _drop_unread_writes(Effects(block, callees))
