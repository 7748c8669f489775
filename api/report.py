"""What `explain()` returns."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass

from fxdnn.dialects import fx, onednn
from fxdnn.dialects.base import SignatureOp
from fxdnn.dialects.errors import describe_location
from fxdnn.dialects.types import TensorType
from fxdnn.executable import Build
from fxdnn.runtime.schedule import is_native


@dataclass(frozen=True)
class Row:
    op: str
    runs_on: str
    """`oneDNN`, `kernel` or `PyTorch`."""
    result: str
    implementation: str
    source: str


@dataclass(frozen=True)
class Report:
    rows: tuple[Row, ...]

    def __str__(self) -> str:
        table = [("op", "runs on", "result", "implementation", "source")]
        table += [(row.op, row.runs_on, row.result, row.implementation, row.source) for row in self.rows]
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        lines = ["  ".join(map(str.ljust, cells, widths)).rstrip() for cells in table]
        counts = Counter(row.runs_on for row in self.rows)
        return "\n".join([*lines, "", ", ".join(f"{count} on {place}" for place, count in counts.most_common())])

    __repr__ = __str__


def _row(op: SignatureOp, implementation: str) -> Row:
    name = op.target if isinstance(op, fx.CallOp) else op.name
    if isinstance(op, onednn.PostOpsOp):
        name = " + ".join([name, *(term.name for term in op.post_ops)])
    place = "oneDNN" if isinstance(op, onednn.PrimitiveOp) else "kernel" if is_native(op) else "PyTorch"
    result = ", ".join(type.dense().text for type in op.result_types if isinstance(type, TensorType))
    return Row(name, place, result, implementation, describe_location(op.location))


def make_report(build: Build) -> Report:
    plan = build.program.last_plan
    implementations = {entry.op: entry.implementation for entry in plan.entries} if plan else {}
    return Report(tuple(_row(op, implementations.get(op, "")) for op in build.program.ops))
