"""Drops the ops that nothing needs."""

from xdsl.rewriter import Rewriter

from fxdnn.dialects.effects import Effects


def remove_dead_ops(effects: Effects) -> bool:
    """Erases the ops that have no effect and no used result. Says whether there was one."""
    changed = False
    for op in reversed(effects.block.ops):
        if not any(result.uses for result in op.results) and effects.is_removable(op):
            Rewriter.erase_op(op)
            changed = True
    return changed
