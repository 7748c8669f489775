"""What `explain()` returns. `tables` makes its text, and `drawing` its pictures."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

ONEDNN, KERNEL, PYTORCH = PLACES = ("oneDNN", "kernel", "PyTorch")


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


class Dataflow(NamedTuple):
    inputs: tuple[str, ...]
    outputs: int
    edges: tuple[tuple[int, int], ...]
    """Between nodes, which are numbered: the inputs, the rows, then the outputs."""


@dataclass(frozen=True, kw_only=True)
class Report:
    """What runs where, what was fused, and what was not and why. Print it, or draw it with `html` or `dot`."""

    rows: tuple[Row, ...]
    """In the order in which they run. Views and work on weights alone cost nothing on a call, and have none."""
    hits: Mapping[str, int]
    """How often each rule was applied."""
    declines: tuple[Declined, ...]
    rounded_to: tuple[str, ...]
    """The formats to which the option `weights` rounded any weights."""
    _drops_nan: bool = False
    """Whether `strict_nan` is off, or a primitive of lowered IR lacks its check."""
    _flow: Dataflow

    @property
    def seconds(self) -> float | None:
        """The time of all ops, if they were profiled."""
        times = [row.seconds for row in self.rows if row.seconds is not None]
        return sum(times) if times else None

    def __str__(self) -> str:
        from fxdnn.report.tables import summary, tables

        return "\n\n".join([*map(str, tables(self)), summary(self)])

    __repr__ = __str__

    def html(self, title: str = "fxdnn") -> str:
        """One self-contained page with the graph drawn."""
        from fxdnn.report.drawing import html_page

        return html_page(self, self._flow, title)

    def dot(self) -> str:
        """The graph in Graphviz's language."""
        from fxdnn.report.drawing import dot_graph

        return dot_graph(self, self._flow)
