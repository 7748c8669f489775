"""Finds the regions of a block that are equal by structure, wherever their ops stand.

Equal ops are seeds. From all the seeds of a set, regions grow in lockstep towards what they depend on, as long as
they stay equal and apart. Where only some can go on, those become a new set of seeds. So each layer of a stack
grows until it meets the layer before it, and no further.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from heapq import heapify, heappop, heappush
from itertools import zip_longest

from xdsl.ir import Operation

from fxdnn.dialects import fx
from fxdnn.dialects.effects import Effects, is_return
from fxdnn.dialects.support.base import SignatureOp
from fxdnn.dialects.support.blocks import is_marker, phases, used_values
from fxdnn.passes.analysis.structure import op_key
from fxdnn.passes.engine.dependencies import Precedence

Repeat = list[tuple[Operation, ...]]
"""Equal regions. Each lists its ops in the same order, which is a valid one for all."""
_Row = tuple[int, ...]
"""The position in the block of one op from each region."""

_MAX_VISITS = 24
"""How many candidates an op may be part of. This is what keeps the search linear."""
_NOTHING = -1
_TAKEN = "in another region"


def _can_outline(op: Operation, effects: Effects) -> bool:
    return (
        isinstance(op, SignatureOp)
        and not (isinstance(op, fx.GraphOp) or is_marker(op) or is_return(op) or effects.of(op).binds)
        and all(map(effects.is_local, effects.of(op).writes))
        and (not op.regions or len(list(used_values(op))) == len(op.operands))
    )


class RepeatSearch:
    """One search of a sorted block. Ops are known by their positions."""

    def __init__(self, effects: Effects) -> None:
        self.effects = effects
        self.graph = graph = Precedence(effects)
        self.phases = list(phases(effects.block).values())
        numbers: dict[Hashable, int] = {}
        self.labels = [
            numbers.setdefault((op_key(op), autocast), len(numbers)) if _can_outline(op, effects) else _NOTHING
            for op, autocast in fx.autocast_states(effects.block).items()
        ]
        self.sources = [
            [graph.index.get(value.owner, _NOTHING) for value in op.operands]  # type: ignore[arg-type]
            + [graph.index[other] for other in effects.edges[op] if not is_marker(other)]
            for op in graph.ops
        ]
        """For each op the producer of each operand, and then the ops that its effects follow."""
        self.visits = [0] * len(graph.ops)

    def equal_ops(self) -> list[_Row]:
        classes: dict[int, list[int]] = defaultdict(list)
        for node, label in enumerate(self.labels):
            classes[label].append(node)
        return [tuple(nodes) for label, nodes in classes.items() if label != _NOTHING and len(nodes) > 1]

    def single_ops(self) -> Iterator[Repeat]:
        """The repeats of one op."""
        for row in self.equal_ops():
            effects = self.effects.of(self.graph.ops[row[0]])
            if not (effects.aliases or effects.writes):
                yield [(self.graph.ops[node],) for node in row]

    def regions(self) -> Iterator[Repeat]:
        """Candidates, which may overlap each other. The regions of one candidate do not."""
        # Late seeds first: their regions take in the earlier ones, which then need no try of their own.
        pending = [(-seeds[-1], seeds) for seeds in self.equal_ops()]
        heapify(pending)
        covered: set[frozenset[int]] = set()
        while pending:
            seeds = tuple(node for node in heappop(pending)[1] if self.visits[node] < _MAX_VISITS)
            if len(seeds) < 2 or frozenset(seeds) in covered:
                continue
            growth = _Growth(self, seeds)
            rows = growth.trimmed()
            covered.update(map(frozenset, (seeds, *rows)))
            for subset in growth.subsets:
                heappush(pending, (-subset[-1], subset))
            if rows:
                yield [tuple(self.graph.ops[node] for node in region) for region in zip(*rows, strict=True)]


class _Growth:
    """The equal regions that end in the given seeds.

    An op joins only when all that lies between it and the seed has joined, so no region forms a cycle by itself,
    and the rows in reverse are a valid order for each.
    """

    def __init__(self, search: RepeatSearch, seeds: _Row) -> None:
        self.search, self.seeds = search, seeds
        self.rows: list[_Row] = []
        self.places: dict[int, tuple[int, int]] = {}
        """The region and the row of each op that has joined."""
        self.subsets: list[_Row] = []
        """Seeds whose regions could have gone on without the others."""
        self._reaches_seed: dict[int, dict[int, bool]] = defaultdict(dict)
        self._offered: set[_Row] = set()
        self._pending: list[tuple[int, _Row]] = []
        self._join(seeds)
        while self._pending:
            row = heappop(self._pending)[1]
            if self._agree(self._kinds(row)) and self._agree([self._wiring(*item) for item in enumerate(row)]):
                self._join(row)

    def _join(self, row: _Row) -> None:
        for region, node in enumerate(row):
            self.places[node] = region, len(self.rows)
            self.search.visits[node] += 1
        self.rows.append(row)
        self._offered.add(row)
        for sources in zip_longest(*(self.search.sources[node] for node in row), fillvalue=_NOTHING):
            if sources not in self._offered and max(sources) != _NOTHING:
                self._offered.add(sources)
                # Latest first: an op's users are settled before it, and the seeds part by what is nearest to them.
                heappush(self._pending, (-max(sources), sources))

    def _kinds(self, row: _Row) -> list[Hashable]:
        """For each op, None if it cannot join. An op that several regions ask for is of another kind for each."""
        search = self.search
        asked: Counter[int] = Counter()
        kinds: list[Hashable] = []
        for node, seed in zip(row, self.seeds, strict=True):
            if node == _NOTHING or search.labels[node] == _NOTHING or search.phases[node] != search.phases[seed]:
                kinds.append(None)
            elif node in self.places:
                kinds.append(_TAKEN)
            else:
                asked[node] += 1
                kinds.append((search.labels[node], asked[node]) if search.visits[node] < _MAX_VISITS else None)
        return kinds

    def _wiring(self, region: int, node: int) -> Hashable:
        """Where the region uses the op's results; None if the op also leads into the region from outside."""
        graph, places = self.search.graph, self.places
        for successor in graph.successors[node]:
            if not self._is_in(region, successor) and self._may_reach_seed(region, successor):
                return None
        return frozenset(
            (result.index, places[user][1], use.index)
            for result in graph.ops[node].results
            for use in result.uses
            if self._is_in(region, user := graph.index.get(use.operation, _NOTHING))
        )

    def _is_in(self, region: int, node: int) -> bool:
        return node in self.places and self.places[node][0] == region

    def _may_reach_seed(self, region: int, start: int) -> bool:
        seed, successors = self.seeds[region], self.search.graph.successors
        if start > seed:
            return False
        known = self._reaches_seed[region]
        # Giving up on a long walk only makes the region smaller.
        limit = 200 + 8 * len(self.rows)
        path: list[tuple[int, Iterator[int]]] = [(_NOTHING, iter((start,)))]
        while path:
            node = next(path[-1][1], None)
            # Successors ascend, and nothing after the seed leads to it.
            if node is None or node > seed:
                path.pop()
            elif known.get(node) or self._is_in(region, node) or len(known) > limit:
                known.update((step, True) for step, _ in path)
                return True
            elif node not in known:
                known[node] = False
                path.append((node, iter(successors[node])))
        return False

    def _agree(self, kinds: Sequence[Hashable]) -> bool:
        """Whether every region can take the same step. The first step that only some can take gives the subsets."""
        if kinds.count(kinds[0]) == len(kinds):
            return kinds[0] not in (None, _TAKEN)
        if not self.subsets:
            parts: dict[Hashable, list[int]] = defaultdict(list)
            for kind, seed in zip(kinds, self.seeds, strict=True):
                parts[kind].append(seed)
            # In a stack all regions but the first meet another; trying again without that one would gain nothing.
            if 8 * len(parts[_TAKEN]) > 7 * len(kinds):
                del parts[_TAKEN]
            self.subsets = [tuple(part) for kind, part in parts.items() if kind is not None and len(part) > 1]
        return False

    def trimmed(self) -> list[_Row]:
        """The rows in running order, less those that write an input or hand out a view of one, and all they need."""
        search, graph = self.search, self.search.graph
        kept = {graph.ops[row[0]]: row for row in reversed(self.rows)}

        def escapes(row: _Row) -> bool:
            return any(
                not self._is_in(region, graph.index.get(use.operation, _NOTHING))
                for region, node in enumerate(row)
                for result in graph.ops[node].results
                for use in result.uses
            )

        def drop(row: _Row) -> None:
            pending = [row]
            while pending:
                if (row := pending.pop()) is kept.pop(graph.ops[row[0]], None):
                    for region, node in enumerate(row):
                        inside = (other for other in graph.predecessors[node] if self._is_in(region, other))
                        pending += [self.rows[self.places[other][1]] for other in inside]

        size = None
        while size != len(kept):
            size = len(kept)
            views_of_inputs: set[object] = set()
            for op, row in list(kept.items()):
                effects = search.effects.of(op)
                shared = [other for _, other in effects.aliases]
                foreign = {v for v in (*shared, *effects.writes) if v.owner not in kept or v.owner in views_of_inputs}
                if foreign:
                    views_of_inputs.add(op)
                    if not foreign.isdisjoint(effects.writes) or escapes(row):
                        drop(row)
        return list(kept.values())
