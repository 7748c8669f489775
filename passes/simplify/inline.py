from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp, StringAttr
from xdsl.ir import Block
from xdsl.passes import ModulePass
from xdsl.utils.exceptions import PassFailedException

from fxdnn.dialects import fx
from fxdnn.dialects.effects import is_return
from fxdnn.dialects.functions import functions, inline_body, inline_calls, referenced_functions, remove_unused_functions
from fxdnn.dialects.support.blocks import MisplacedOp, stamp_phases, verify_order
from fxdnn.dialects.support.errors import at


def _dissolve_graphs(module: ModuleOp) -> None:
    graphs = [op for op in module.walk() if isinstance(op, fx.GraphOp)]
    for graph in graphs:
        body = graph.body.block
        body.add_op(body.detach_op(next(filter(is_return, body.ops))))
        try:
            verify_order(body)
        except MisplacedOp as error:
            raise PassFailedException(f"{error}{at(error.op.location)}; run fx-order first") from None
    changed: dict[Block, None] = {}
    for graph in graphs:
        block, body = graph.parent, graph.body.block
        *members, end = body.ops
        assert block is not None
        block.insert_ops_before([body.detach_op(op) for op in members], graph)
        for old, new in zip(graph.results, end.operands, strict=True):
            old.replace_all_uses_with(new)
        block.erase_op(graph)
        changed[block] = None
    for block in changed:
        stamp_phases(block)


def _dissolve_groups(block: Block) -> None:
    pending = list(block.ops)
    while pending:
        if isinstance(group := pending.pop(), fx.FusedOp):
            pending += inline_body(group, group.body.block)
    stamp_phases(block)


@dataclass(frozen=True)
class Inline(ModulePass):
    """Replaces each `func.call` and each sorted `fx.graph` by its ops, and removes the functions left unused.

    The functions that a higher-order op is given stay, with their own calls inlined.
    """

    name = "fx-inline"

    prepare: bool = False
    """Also inline `@prepare`."""
    fused: bool = False
    """Also replace each `fx.fused` group by its ops."""

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        _dissolve_graphs(op)
        table = functions(op)
        pending = [name for name, function in table.items() if function.sym_visibility != StringAttr("private")]
        done: set[str] = set()
        while pending:
            if (name := pending.pop()) in table and name not in done:
                done.add(name)
                block = table[name].body.block
                inline_calls(block, table, keep_prepare=not self.prepare)
                if self.fused:
                    _dissolve_groups(block)
                pending += [callee for inner in block.ops for callee in referenced_functions(inner)]
        remove_unused_functions(op)
