from dataclasses import dataclass
from heapq import heappop, heappush
from io import StringIO
from typing import Literal

from xdsl.context import Context
from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation
from xdsl.passes import ModulePass
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern
from xdsl.printer import Printer
from xdsl.utils.exceptions import PassFailedException

from fxdnn.dialects import fx
from fxdnn.dialects.effects import Callees, Effects, is_return
from fxdnn.dialects.functions import Hints, functions, hints
from fxdnn.dialects.support.errors import at
from fxdnn.passes.engine.dependencies import Precedence, reorder
from fxdnn.passes.engine.rewriting import apply_at
from fxdnn.passes.schedule.peak_memory import leanest_order


def stable_order(effects: Effects) -> list[Operation]:
    """A valid order in which, of the ops that are ready, the one that stood first runs first."""
    graph = Precedence(effects)
    waiting = list(map(len, graph.predecessors))
    ready = [node for node, count in enumerate(waiting) if not count]
    order = []
    while ready:
        order.append(graph.ops[node := heappop(ready)])
        for successor in graph.successors[node]:
            waiting[successor] -= 1
            if not waiting[successor]:
                heappush(ready, successor)
    if any(waiting):
        raise PassFailedException(_describe_cycle(_find_cycle(graph, waiting)))
    return sorted(order, key=is_return)


def _find_cycle(graph: Precedence, waiting: list[int]) -> list[Operation]:
    """Each op that still waits does so for another, so walking back from one runs into a cycle."""
    path: dict[int, int] = {}
    node = next(node for node, count in enumerate(waiting) if count)
    while node not in path:
        path[node] = len(path)
        node = next(predecessor for predecessor in graph.predecessors[node] if waiting[predecessor])
    cycle = list(path)[path[node] :][::-1]
    first = cycle.index(min(cycle))
    return [graph.ops[node] for node in cycle[first:] + cycle[:first]]


def _describe_cycle(ops: list[Operation]) -> str:
    printer = Printer(text := StringIO())
    printer.print_string("these ops form a cycle; each must run before the next, and the last before the first:")
    for op in ops:
        printer.print_string("\n  ")
        printer.print_op(op)
        printer.print_string(at(op.location))
    return text.getvalue()


@dataclass(frozen=True)
class OrderBody(RewritePattern):
    """Sorts the body of a function or of an `fx.graph`."""

    strategy: Literal["stable", "memory"] = "stable"
    callees: Callees | None = None
    """Saves analysing a callee for each caller, while no other pattern changes the module."""

    def match_and_rewrite(self, op: Operation, rewriter: PatternRewriter, /) -> None:
        if not isinstance(op, func.FuncOp | fx.GraphOp) or not op.body.blocks:
            return
        block, module = op.body.block, op.get_toplevel_object()
        effects = Effects(block, self.callees)
        moved = reorder(block, stable_order(effects))
        if self.strategy == "memory":
            sizes = hints(module) if isinstance(module, ModuleOp) else Hints()
            moved |= reorder(block, leanest_order(Effects(block, self.callees) if moved else effects, sizes))
        if moved:
            rewriter.notify_op_modified(op)


@dataclass(frozen=True)
class Order(ModulePass):
    """Sorts each function and `fx.graph` region so that every op follows its operands, its effects and its marker.

    The return comes last. A cycle is an error that prints the ops on it.
    """

    name = "fx-order"

    strategy: Literal["stable", "memory"] = "stable"
    """`stable` leaves a sorted block as it is. `memory` changes it if that lowers the peak of live bytes."""

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        graphs = [inner for inner in op.walk() if isinstance(inner, fx.GraphOp)]
        apply_at(OrderBody(self.strategy, Callees(op)), [*graphs, *functions(op).values()])
