from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation
from xdsl.passes import ModulePass

from fxdnn.dialects import fx
from fxdnn.dialects.effects import Callees, Effects
from fxdnn.dialects.functions import functions, returned
from fxdnn.dialects.support.blocks import phases
from fxdnn.passes.analysis.structure import op_key


def merge_equal_ops(effects: Effects) -> bool:
    """Replaces each op by an earlier one that gives the same results. Says whether there was one."""
    block = effects.block
    outputs = set(returned(block))
    # A view shares its memory already, so merging shows only if the caller gets one object for two.
    visible = {
        result
        for op in block.ops
        for result in op.results
        if (result in outputs if isinstance(op, fx.ViewOp) else effects.is_exposed(result))
    }
    writes: Counter[Hashable] = Counter()
    known: dict[Hashable, Operation] = {}
    merged = []
    for op, phase in phases(block).items():
        writes.update(map(effects.memory, effects.of(op).writes))
        if not effects.is_removable(op):
            continue
        if not isinstance(op, fx.ViewOp) and any(map(effects.is_written, op.results)):
            continue
        writes_so_far = sum(writes[effects.memory(value)] for value in effects.reads(op))
        first = known.setdefault((op_key(op), tuple(op.operands), phase, writes_so_far), op)
        pairs = list(zip(op.results, first.results, strict=True))
        if first is op or any(old in visible and new in visible for old, new in pairs):
            continue
        for old, new in pairs:
            old.replace_all_uses_with(new)
            if old in visible:
                visible.add(new)
        merged.append(op)
    # Not sooner: the analysis knows only values that are in the block.
    for op in merged:
        block.erase_op(op)
    return bool(merged)


@dataclass(frozen=True)
class CommonSubexpressionElimination(ModulePass):
    """Computes once what two ops of one phase compute from the same operands.

    Ops stay apart if a write to what they read lies between them, if a result of either is written, or if the
    results of both are returned or exposed.
    """

    name = "fx-cse"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        callees = Callees(op)
        for function in functions(op).values():
            merge_equal_ops(Effects(function.body.block, callees))
