"""Places the nodes of an acyclic graph in rows, and routes its edges around them."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

WIDTH, HEIGHT = 264, 38
_COLUMN_GAP, _ROW_GAP, _LANE_GAP, _MARGIN = 16, 24, 10, 12
Point = tuple[float, float]
Edge = tuple[int, int]


class Layout(NamedTuple):
    corners: list[Point]
    """The top left of each node."""
    routes: dict[Edge, list[Point]]
    size: Point


def _ranks(count: int, edges: Sequence[Edge]) -> list[int]:
    """Each node lies below its sources, and as close above its first reader as it can."""
    ranks = [0] * count
    for source, target in sorted(edges):
        ranks[target] = max(ranks[target], ranks[source] + 1)
    readers = defaultdict(list)
    for source, target in edges:
        readers[source].append(target)
    for node in sorted(readers, reverse=True):
        ranks[node] = min(ranks[reader] for reader in readers[node]) - 1
    return ranks


def lay_out(count: int, edges: Sequence[Edge]) -> Layout:
    """Every edge must lead from a lower number to a higher one."""
    ranks = _ranks(count, edges)
    rows: list[list[int]] = [[] for _ in range(max(ranks, default=0) + 1)]
    sources, far_readers = defaultdict(list), defaultdict(list)
    for node, rank in enumerate(ranks):
        rows[rank].append(node)
    for source, target in edges:
        if ranks[target] == ranks[source] + 1:
            sources[target].append(source)
        else:
            far_readers[source].append(target)
    corners: list[Point] = [(0, 0)] * count
    for rank, row in enumerate(rows):
        row.sort(key=lambda node: min((corners[source][0] for source in sources[node]), default=float("inf")))
        for column, node in enumerate(row):
            corners[node] = (_MARGIN + column * (WIDTH + _COLUMN_GAP), _MARGIN + rank * (HEIGHT + _ROW_GAP))

    def port(node: int, along: float, down: float) -> Point:
        return corners[node][0] + along * WIDTH, corners[node][1] + down

    routes = {
        (source, target): [port(source, 0.5, HEIGHT), port(target, 0.5, 0)]
        for target, above in sources.items()
        for source in above
    }
    # The edges of one node that skip rows share a lane to the right of those rows. Short ones lie innermost.
    extents: list[float] = [_MARGIN + len(row) * (WIDTH + _COLUMN_GAP) - _COLUMN_GAP for row in rows]
    spans = {node: range(ranks[node] + 1, max(ranks[reader] for reader in far)) for node, far in far_readers.items()}
    for node, span in sorted(spans.items(), key=lambda item: len(item[1])):
        lane = max(extents[span.start : span.stop]) + _LANE_GAP
        extents[span.start : span.stop] = [lane] * len(span)
        leaving = port(node, 0.9, HEIGHT + _ROW_GAP / 4)
        for reader in far_readers[node]:
            arriving = port(reader, 0.8, -_ROW_GAP / 2)
            around = [leaving, (lane, leaving[1]), (lane, arriving[1]), arriving]
            routes[node, reader] = [port(node, 0.9, HEIGHT), *around, port(reader, 0.8, 0)]
    return Layout(corners, routes, (max(extents) + _MARGIN, 2 * _MARGIN + len(rows) * (HEIGHT + _ROW_GAP) - _ROW_GAP))
