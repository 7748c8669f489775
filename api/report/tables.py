"""A report as tables of text, in which ops that do the same in several layers share a line."""

from __future__ import annotations

import os
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import NamedTuple, TypeVar

from fxdnn.report.rows import PYTORCH, Facts, Row

T = TypeVar("T")
NO_LOWERING = "fxdnn has no lowering for it"
NUMERIC = ("count", "ms", "share", "GFLOP/s")
_LABEL_COLUMNS = 56
_PLACES_SHOWN = 3
_SKIP_PADDING = "skip-padding"
_INDEX = re.compile(r"(?<=[.(])\d+(?=[.)][^/]*$)")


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
    file, colon, rest = os.path.splitdrive(source)[1].partition(":")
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


def groups(report: Facts) -> list[list[Row]]:
    """The rows that do the same in different layers, slowest first if they were profiled."""
    alike = _grouped(report.rows, lambda r: (r.label, r.runs_on, r.result, r.implementation, any_layer(r.source)))
    return sorted(alike, key=lambda rows: -sum(row.seconds or 0 for row in rows))


def timing(rows: Sequence[Row], total: float) -> list[str]:
    seconds, flops = sum(row.seconds or 0 for row in rows), sum(row.flops for row in rows)
    rate = f"{flops / seconds / 1e9:.1f}" if flops and seconds else ""
    return [f"{1000 * seconds:.3f}", f"{seconds / total:.1%}", rate]


def _padding(report: Facts) -> str:
    if report.hits.get(_SKIP_PADDING):
        return ". Padding is skipped, so results have zeros at padded positions"
    reasons = (f". Padding is not skipped: {why}" for rule, why, _ in report.declines if rule == _SKIP_PADDING)
    return one_line(next(reasons, ""))


def summary(report: Facts) -> str:
    total, count, parts = report.seconds, len(report.rows), []
    for rows in sorted(_grouped(report.rows, lambda row: row.runs_on), key=lambda rows: -len(rows)):
        share = f" ({timing(rows, total)[1]} of the time)" if total else ""
        parts.append(f"{len(rows)} on {rows[0].runs_on}{share}")
    head = f"{count} op{'s' * (count != 1)}" + (f" in {1000 * total:.3f} ms" if total else "")
    weights = [*report.rounded_to, *["bf16"] * (report.precision == "bf16")]
    formats = {"weights": " and ".join(weights), "activations": report.precision}
    lowered = ", and ".join(f"{what} are rounded to {format}" for what, format in formats.items() if format)
    unchecked = ". With strict_nan=False, results may differ from eager's where there are NaN or infinities"
    breaks = len(report.graph_breaks)
    broken = f". {breaks} graph break{'s' * (breaks != 1)}: what Python runs there is not listed"
    lowered = lowered and f". Precision was lowered: {lowered}"
    notes = _padding(report) + broken * bool(breaks) + lowered + unchecked * report._drops_nan
    return (f"{head}: {', '.join(parts)}" if parts else head) + notes


def _op_table(report: Facts) -> Table:
    total, lines = report.seconds, []
    for rows in groups(report):
        first, times = rows[0], timing(rows, total) if total else []
        what = shortened(first.label, _LABEL_COLUMNS), first.runs_on, shortened(first.result, _LABEL_COLUMNS)
        lines.append([str(len(rows)), *times, *what, first.implementation, _places([r.source for r in rows])])
    header = [*(NUMERIC if total else NUMERIC[:1]), "op", "runs on", "result", "implementation", "source"]
    return Table("What runs where", header, lines)


def _counted(items: Iterable[tuple[str, str, str]]) -> list[list[str]]:
    alike = sorted(_grouped(items, lambda item: item[:2]), key=lambda group: -len(group))
    return [[str(len(group)), *group[0][:2], _places([item[2] for item in group])] for group in alike]


def tables(report: Facts) -> list[Table]:
    """Those that have any lines."""
    fused = ((row.label, row.runs_on, row.source) for row in report.rows if row.fused)
    hits = [(str(count), name) for name, count in Counter(report.hits).most_common()]
    left = ((row.op, row.reason or NO_LOWERING, row.source) for row in report.rows if row.runs_on == PYTORCH)
    every = (
        _op_table(report),
        Table("Fused", ("count", "ops", "runs on", "source"), _counted(fused)),
        Table("Rules applied", ("count", "rule"), hits),
        Table("Not fused or rewritten", ("count", "rule", "why", "source"), _counted(report.declines)),
        Table("Left to PyTorch", ("count", "op", "why", "source"), _counted(left)),
        Table("Compiles again", ("unless",), [(condition,) for condition in report.conditions]),
        Table("Graph breaks", ("why", "source"), [(why, _brief(source)) for why, source in report.graph_breaks]),
    )
    return [table for table in every if table.lines]
