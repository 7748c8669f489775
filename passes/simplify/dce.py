from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from fxdnn.dialects.effects import Callees, Effects
from fxdnn.dialects.functions import functions, remove_unused_functions
from fxdnn.passes.engine.rewriting import remove_dead_ops


@dataclass(frozen=True)
class DeadCodeElimination(ModulePass):
    """Removes ops whose results are unused and that have no effect, and private functions that nothing calls."""

    name = "fx-dce"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        callees = Callees(op)
        for function in functions(op).values():
            remove_dead_ops(Effects(function.body.block, callees))
        remove_unused_functions(op)
