"""What `explain()` returns, and its text."""

from __future__ import annotations

import os
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple, TypeVar

T = TypeVar("T")
ONEDNN, KERNEL, PYTORCH = PLACES = ("oneDNN", "kernel", "PyTorch")
NO_LOWERING = "fxdnn has no lowering for it"
_LABEL_COLUMNS = 56
_PLACES_SHOWN = 3
_INDEX = re.compile(r"(?<=[.(])\d+(?=[.)][^/]*$)")


@dataclass(frozen=True)
class Row:
    """One op of the program that runs."""

    op: str
    fused: tuple[str, ...]
    """What else it computes in the same sweep over memory."""
    runs_on: str
    """`oneDNN`, `kernel` or `PyTorch`."""
    result: str
    implementation: str
    source: str
    reason: str
    """Why lowering left it to PyTorch, if a lowering was tried."""
    flops: int
    seconds: float | None

    @property
    def label(self) -> str:
        runs = ((name, len(list(same))) for name, same in groupby((self.op, *self.fused)))
        return " + ".join(name if count == 1 else f"{count} {name}" for name, count in runs)


class Declined(NamedTuple):
    rule: str
    reason: str
    source: str


class Table(NamedTuple):
    title: str
    header: Sequence[str]
    lines: Sequence[Sequence[str]]

    def __str__(self) -> str:
        cells = [[one_line(cell) for cell in line] for line in (self.header, *self.lines)]
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        justify = [str.rjust if name in NUMERIC else str.ljust for name in self.header]
        lines = ("  ".join(j(c, w) for j, c, w in zip(justify, line, widths, strict=True)).rstrip() for line in cells)
        return "\n  ".join([self.title, *lines])


NUMERIC = ("count", "ms", "share", "GFLOP/s")


def one_line(text: str) -> str:
    """The text with its line breaks and control characters escaped."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def shortened(text: str, columns: int) -> str:
    return text if len(text) <= columns else text[: columns - 3] + "..."


def _grouped(items: Iterable[T], key: Callable[[T], Hashable]) -> list[list[T]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return list(groups.values())


def any_layer(source: str) -> str:
    """`net.py:3 (layers.*.mlp)` for `net.py:3 (layers.0.mlp)`, so that equal layers share a line."""
    return _INDEX.sub("*", source)


def _brief(source: str) -> str:
    """A source without the folders of its file."""
    file, colon, rest = source.partition(":")
    return os.path.basename(file) + colon + rest if colon else source


def _places(sources: Sequence[str]) -> str:
    """One source in full, or the first few lines of code among many."""
    if len(sources) == 1:
        return _brief(sources[0])
    layers = list(dict.fromkeys(map(any_layer, sources)))
    if len(layers) == 1:
        return _brief(layers[0])
    lines = list(dict.fromkeys(_brief(source).partition(" (")[0] for source in sources if source))
    return ", ".join(lines[:_PLACES_SHOWN]) + (f" and {len(lines) - _PLACES_SHOWN} more" * (len(lines) > _PLACES_SHOWN))


@dataclass(frozen=True, kw_only=True)
class Report:
    """What runs where, what was fused, and what was not and why. Print it, or draw it with `html` or `dot`."""

    rows: tuple[Row, ...]
    """In the order in which they run. Views and work on weights alone cost nothing on a call, and have none."""
    hits: Mapping[str, int]
    """How often each rule was applied."""
    declines: tuple[Declined, ...]
    inputs: tuple[str, ...]
    outputs: int
    edges: tuple[tuple[int, int], ...]
    """The flow of data between nodes, which are numbered: the inputs, the rows, then the outputs."""
    rounded_to: tuple[str, ...] = ()
    """The formats to which the option `weights` rounded any weights."""

    @property
    def seconds(self) -> float | None:
        """The time of all ops, if they were profiled."""
        times = [row.seconds for row in self.rows if row.seconds is not None]
        return sum(times) if times else None

    @property
    def groups(self) -> list[list[Row]]:
        """The rows that do the same in different layers, slowest first if they were profiled."""
        groups = _grouped(self.rows, lambda r: (r.label, r.runs_on, r.result, r.implementation, any_layer(r.source)))
        return sorted(groups, key=lambda rows: -sum(row.seconds or 0 for row in rows))

    def timing(self, rows: Sequence[Row], total: float) -> list[str]:
        seconds, flops = sum(row.seconds or 0 for row in rows), sum(row.flops for row in rows)
        rate = f"{flops / seconds / 1e9:.1f}" if flops and seconds else ""
        return [f"{1000 * seconds:.3f}", f"{seconds / total:.1%}", rate]

    @property
    def summary(self) -> str:
        total, parts = self.seconds, []
        for rows in sorted(_grouped(self.rows, lambda row: row.runs_on), key=lambda rows: -len(rows)):
            share = f" ({self.timing(rows, total)[1]} of the time)" if total else ""
            parts.append(f"{len(rows)} on {rows[0].runs_on}{share}")
        head = f"{len(self.rows)} op{'s' * (len(self.rows) != 1)}" + (f" in {1000 * total:.3f} ms" if total else "")
        lowered = f". Precision was lowered: weights are rounded to {' and '.join(self.rounded_to)}"
        return (f"{head}: {', '.join(parts)}" if parts else head) + lowered * bool(self.rounded_to)

    def _op_table(self) -> Table:
        total, lines = self.seconds, []
        for rows in self.groups:
            first, times = rows[0], self.timing(rows, total) if total else []
            what = shortened(first.label, _LABEL_COLUMNS), first.runs_on, shortened(first.result, _LABEL_COLUMNS)
            lines.append([str(len(rows)), *times, *what, first.implementation, _places([r.source for r in rows])])
        header = [*(NUMERIC if total else NUMERIC[:1]), "op", "runs on", "result", "implementation", "source"]
        return Table("What runs where", header, lines)

    def _tables(self) -> Iterator[Table]:
        def counted(items: Iterable[tuple[str, str, str]]) -> list[list[str]]:
            groups = sorted(_grouped(items, lambda item: item[:2]), key=lambda group: -len(group))
            return [[str(len(group)), *group[0][:2], _places([item[2] for item in group])] for group in groups]

        yield self._op_table()
        fused = ((row.label, row.runs_on, row.source) for row in self.rows if row.fused)
        yield Table("Fused", ("count", "ops", "runs on", "source"), counted(fused))
        hits = [(str(count), name) for name, count in Counter(self.hits).most_common()]
        yield Table("Rules applied", ("count", "rule"), hits)
        yield Table("Not fused or rewritten", ("count", "rule", "why", "source"), counted(self.declines))
        left = ((row.op, row.reason or NO_LOWERING, row.source) for row in self.rows if row.runs_on == PYTORCH)
        yield Table("Left to PyTorch", ("count", "op", "why", "source"), counted(left))

    @property
    def tables(self) -> list[Table]:
        return [table for table in self._tables() if table.lines]

    def __str__(self) -> str:
        return "\n\n".join([*map(str, self.tables), self.summary])

    __repr__ = __str__

    def html(self, title: str = "fxdnn") -> str:
        """One self-contained page with the graph drawn."""
        from fxdnn.drawing import html_page

        return html_page(self, title)

    def dot(self) -> str:
        """The graph in Graphviz's language."""
        from fxdnn.drawing import dot_graph

        return dot_graph(self)
