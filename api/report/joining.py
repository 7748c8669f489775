"""One report for a call that ran several graphs."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace

from fxdnn.report.report import Report
from fxdnn.report.rows import Dataflow, GraphBreak


def _side_by_side(runs: Sequence[Report]) -> Dataflow:
    inputs = tuple(name for run in runs for name in run._flow.inputs)
    starts = [0, len(inputs), len(inputs) + sum(len(run.rows) for run in runs)]
    edges: list[tuple[int, int]] = []
    for run in runs:
        nodes: list[int] = []
        for kind, count in enumerate((len(run._flow.inputs), len(run.rows), run._flow.outputs)):
            nodes += range(starts[kind], starts[kind] + count)
            starts[kind] += count
        edges += [(nodes[source], nodes[target]) for source, target in run._flow.edges]
    return Dataflow(inputs, sum(run._flow.outputs for run in runs), tuple(edges))


def joined(runs: Sequence[Report], graphs: Sequence[Report], breaks: Iterable[GraphBreak]) -> Report:
    """`runs` has a report for each time that a graph ran, and `graphs` one for each graph."""
    return Report(
        rows=tuple(replace(row) for run in runs for row in run.rows),  # A drawing tells rows apart by identity.
        hits=dict(sum((Counter(graph.hits) for graph in graphs), Counter())),
        declines=tuple(declined for graph in graphs for declined in graph.declines),
        rounded_to=tuple(sorted({format for graph in graphs for format in graph.rounded_to})),
        precision=next((graph.precision for graph in graphs if graph.precision), None),
        graph_breaks=tuple(breaks),
        _drops_nan=any(graph._drops_nan for graph in graphs),
        _flow=_side_by_side(runs),
    )
