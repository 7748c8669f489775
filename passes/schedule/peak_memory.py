"""Orders for a low peak of live bytes. Finding the lowest is NP-hard, so two heuristics compete."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from heapq import heapify, heappop, heappush

from xdsl.ir import Operation

from fxdnn.dialects.effects import Effects, is_return
from fxdnn.dialects.functions import Hints, is_prepare_call
from fxdnn.dialects.support.blocks import used_values
from fxdnn.dialects.support.types import size_in_bytes
from fxdnn.passes.engine.dependencies import Precedence


class _Lifetimes:
    """Local memory lives from the op that allocates it to the last op that touches it through any view."""

    def __init__(self, effects: Effects, sizes: Hints) -> None:
        self.graph = Precedence(effects)
        self.allocated: list[int] = []
        self.touched: list[set[Hashable]] = []
        self.nbytes: dict[Hashable, int] = defaultdict(int)
        for op in self.graph.ops:
            views = {result for result, _ in effects.of(op).aliases}
            new = {r: size_in_bytes(r.type, sizes) for r in op.results if r not in views and effects.is_local(r)}
            for result, size in new.items():
                self.nbytes[effects.memory(result)] += size
            self.allocated.append(sum(new.values()))
            self.touched.append({effects.memory(v) for v in (*used_values(op), *op.results) if effects.is_local(v)})

    def peak(self, order: Sequence[int]) -> int:
        last = {memory: node for node in order for memory in self.touched[node]}
        live = peak = 0
        for node in order:
            live += self.allocated[node]
            peak = max(peak, live)
            live -= sum(self.nbytes[memory] for memory in self.touched[node] if last[memory] == node)
        return peak

    def greedy_order(self) -> list[int]:
        """Always runs the ready op that leaves the least memory live."""
        users: dict[Hashable, set[int]] = defaultdict(set)
        for node, memories in enumerate(self.touched):
            for memory in memories:
                users[memory].add(node)
        growth = list(self.allocated)
        waiting = list(map(len, self.graph.predecessors))
        ready: list[tuple[int, int]] = []

        def credit_last_user(memory: Hashable) -> None:
            if len(users[memory]) == 1:
                (last,) = users[memory]
                growth[last] -= self.nbytes[memory]
                if not waiting[last]:
                    heappush(ready, (growth[last], last))

        for memory in users:
            credit_last_user(memory)
        ready += [(growth[node], node) for node, count in enumerate(waiting) if not count]
        heapify(ready)
        order: dict[int, None] = {}
        while ready:
            if (node := heappop(ready)[1]) in order:
                continue
            order[node] = None
            for memory in self.touched[node]:
                users[memory].remove(node)
                credit_last_user(memory)
            for successor in self.graph.successors[node]:
                waiting[successor] -= 1
                if not waiting[successor]:
                    heappush(ready, (growth[successor], successor))
        return list(order)

    def depth_first_order(self) -> list[int]:
        """Finishes one operand at a time, first the one that needs the most memory beyond what it keeps."""
        kept: list[int] = []
        need: list[int] = []
        turns: list[list[int]] = []
        for node, predecessors in enumerate(self.graph.predecessors):
            turns.append(sorted(predecessors, key=lambda other: (kept[other] - need[other], other)))
            held = most = 0
            for other in turns[node]:
                most = max(most, held + need[other])
                held += kept[other]
            kept.append(self.allocated[node] or sum(self.nbytes[memory] for memory in self.touched[node]))
            need.append(max(most, held + self.allocated[node]))
        order: dict[int, None] = {}
        pending = [(node, False) for node in reversed(range(len(need))) if not self.graph.successors[node]]
        while pending:
            node, expanded = pending.pop()
            if expanded:
                order[node] = None
            elif node not in order:
                pending += [(node, True), *((other, False) for other in reversed(turns[node]))]
        return list(order)


def peak_bytes(effects: Effects, sizes: Hints) -> int:
    """The most local memory that is live at once in a sorted block."""
    lifetimes = _Lifetimes(effects, sizes)
    return lifetimes.peak(range(len(lifetimes.graph.ops)))


def leanest_order(effects: Effects, sizes: Hints) -> list[Operation]:
    """The order of a sorted block with the lowest peak found; its own, unless another's is lower."""
    lifetimes = _Lifetimes(effects, sizes)
    ops, predecessors = lifetimes.graph.ops, lifetimes.graph.predecessors
    place = [1 if is_return(op) else -(is_prepare_call(op) and not predecessors[n]) for n, op in enumerate(ops)]
    found = [sorted(o, key=place.__getitem__) for o in (lifetimes.greedy_order(), lifetimes.depth_first_order())]
    return [ops[node] for node in min([list(range(len(ops))), *found], key=lifetimes.peak)]
