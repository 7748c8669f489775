from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass
from xdsl.rewriter import Rewriter

from fxdnn.dialects.effects import Callees, Effects
from fxdnn.dialects.functions import functions, remove_unused_functions


def remove_dead_ops(effects: Effects) -> bool:
    """Erases the ops that have no effect and no used result. Says whether there was one."""
    changed = False
    for op in reversed(effects.block.ops):
        if not any(result.uses for result in op.results) and effects.is_removable(op):
            Rewriter.erase_op(op)
            changed = True
    return changed


@dataclass(frozen=True)
class DeadCodeElimination(ModulePass):
    """Removes ops whose results are unused and that have no effect, and private functions that nothing calls."""

    name = "fx-dce"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        callees = Callees(op)
        for function in functions(op).values():
            remove_dead_ops(Effects(function.body.block, callees))
        remove_unused_functions(op)
