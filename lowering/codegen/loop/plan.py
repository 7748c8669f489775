"""What a `kernel.loop` has to do under any schedule: its axes, its sweeps and their costs."""

from fxdnn.dialects import kernel
from fxdnn.dialects.support.sizes import product
from fxdnn.lowering.codegen.loop.axes import Axis, join_short_rows, merged_axes, vector_axis
from fxdnn.lowering.codegen.loop.expressions import ACCESSING, Expressions, Node, reachable
from fxdnn.lowering.codegen.loop.sweeps import cost, plan_sweeps


class Plan:
    def __init__(self, definition: kernel.LoopOp, lanes: int) -> None:
        expressions = Expressions(definition)
        self.lanes, self.lookups = lanes, expressions.lookups
        nodes = reachable([node for node, _ in expressions.results], lambda node: False)
        stored = [access for _, access in expressions.results]
        loaded = [node.detail for node in nodes if node.action in ACCESSING]
        axes = join_short_rows(merged_axes(expressions.shape, expressions.reduced, stored + loaded), lanes)
        self.vector = vector_axis(axes, stored)
        if self.vector.segment == 1 and any(node.action == "neighbour" for node in nodes):
            # Neighbours are found among the lanes.
            (self.vector,) = (axis for axis in axes if axis.reduced)
        self.row = sorted((axis for axis in axes if axis.reduced), key=lambda axis: axis is self.vector)
        self.spans: dict[Node, frozenset[Axis]] = {}
        for node in nodes:
            own = [axis for axis in axes if node.action in ACCESSING and axis.strides[node.detail] != 0]
            span = frozenset(own).union(*(self.spans[argument] for argument in node.arguments))
            self.spans[node] = frozenset(axes).difference(self.row) if node.action == "reduce" else span
        row = frozenset(self.row)

        def varies(node: Node) -> bool:
            return not row.isdisjoint(self.spans[node])

        full = [(node, a) for node, a in expressions.results if any(axis.strides[a] != 0 for axis in row)]
        self.row_results = {access: node for node, access in expressions.results if (node, access) not in full}
        reductions = [node for node in nodes if node.action == "reduce"]
        self.sweeps = plan_sweeps(full, reductions, varies, lambda access: self.vector.strides[access] == 1)
        self.costs = [cost(s.roots, s.kept, varies) + len(s.roots) for s in self.sweeps]
        if not row:
            self.costs.append(cost(list(self.row_results.values()), {}, lambda n: self.vector in self.spans[n]) + 1)
        self.strided = strided = sum(stride not in (0, 1) for stride in self.vector.strides.values())
        self.costs = [cost + lanes * strided for cost in self.costs]
        self.total_cost = product(axis.size for axis in axes) * max(sum(self.costs), 1)
        self.outer = [axis for axis in axes if not axis.reduced and axis is not self.vector]
        if not self.vector.reduced:
            # Where an access is strided, the next item continues its cache lines.
            neighbours = [axis for axis in self.outer if strided and 1 in axis.strides.values()][-1:]
            self.outer = [*(axis for axis in self.outer if axis not in neighbours), self.vector, *neighbours]
