from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass
from xdsl.rewriter import Rewriter

from fxdnn.dialects import fx
from fxdnn.dialects.support.blocks import PHASE, is_marker
from fxdnn.passes.engine.rewriting import insert_before


def _cast_operands(op: fx.AutocastOp) -> None:
    casts = {value: fx.cast(value, op.type.dtype) for value in dict.fromkeys(op.uncast_operands())}
    insert_before(op, casts.values())
    if casts:
        op.operands = [casts.get(value, value) for value in op.operands]


@dataclass(frozen=True)
class ResolveAutocast(ModulePass):
    """Writes out the casts that autocast makes, and then removes all markers and phases."""

    name = "fx-resolve-autocast"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for inner in list(op.walk()):
            inner.attributes.pop(PHASE, None)
            if is_marker(inner):
                Rewriter.erase_op(inner)
            elif isinstance(inner, fx.AutocastOp):
                _cast_operands(inner)
