"""The facts of a report: a row for each op, and what the rules did."""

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


class GraphBreak(NamedTuple):
    reason: str
    source: str


class Dataflow(NamedTuple):
    inputs: tuple[str, ...]
    outputs: int
    edges: tuple[tuple[int, int], ...]
    """Between nodes, which are numbered: the inputs, the rows, then the outputs."""


@dataclass(frozen=True, kw_only=True)
class Facts:
    """All that a report says."""

    rows: tuple[Row, ...]
    """In the order in which they run. Views and work on weights alone cost nothing on a call, and have none."""
    hits: Mapping[str, int]
    """How often each rule was applied."""
    declines: tuple[Declined, ...]
    rounded_to: tuple[str, ...]
    """The formats to which the options `weights` and `precision` rounded any weights."""
    conditions: tuple[str, ...] = ()
    """On the dynamic sizes. A call that breaks one compiles again, or is refused if there is no program for it."""
    graph_breaks: tuple[GraphBreak, ...] = ()
    """Where `torch.compile` left the model to Python."""
    precision: str | None = None
    """The format to which the option `precision` rounded any activations."""
    _drops_nan: bool = False
    """Whether `strict_nan` is off, or a primitive of lowered IR lacks its check."""
    _flow: Dataflow

    @property
    def seconds(self) -> float | None:
        """The time of all ops, if they were profiled."""
        times = [row.seconds for row in self.rows if row.seconds is not None]
        return sum(times) if times else None
