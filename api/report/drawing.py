"""Draws a report as a web page or for Graphviz. Every name from a model passes through one escape."""

from __future__ import annotations

import colorsys
import html
import math
from collections.abc import Iterator, Sequence
from importlib.resources import files
from string import Template
from typing import NamedTuple

from fxdnn.report.graph_layout import HEIGHT, WIDTH, lay_out
from fxdnn.report.rows import KERNEL, ONEDNN, PLACES, PYTORCH, Dataflow, Facts
from fxdnn.report.tables import (
    NO_LOWERING,
    NUMERIC,
    Table,
    any_layer,
    groups,
    one_line,
    shortened,
    summary,
    tables,
    timing,
)

_HUES = {ONEDNN: 0.58, KERNEL: 0.40, PYTORCH: 0.07}
_NEUTRAL = "#eeeeee"
_COLUMNS = 38


class _Node(NamedTuple):
    title: str
    subtitle: str
    details: str
    colour: str
    time: str = ""


def _colour(place: str, heat: float = 0.3) -> str:
    """The hue says where an op runs, and the depth how long it takes beside the slowest."""
    red, green, blue = (round(255 * part) for part in colorsys.hls_to_rgb(_HUES[place], 0.94 - 0.36 * heat, 0.75))
    return f"#{red:02x}{green:02x}{blue:02x}"


def _nodes(report: Facts, flow: Dataflow) -> Iterator[_Node]:
    total, slowest = report.seconds, max((row.seconds or 0 for row in report.rows), default=0)
    repeated = {id(row) for rows in groups(report) if len(rows) > 1 for row in rows}
    yield from (_Node(name, "input", f"the input {one_line(name)}", _NEUTRAL) for name in flow.inputs)
    for row in report.rows:
        facts = [row.label, row.result, f"runs on {row.runs_on} {row.implementation}".strip()]
        facts += [f"because {row.reason or NO_LOWERING}"] * (row.runs_on == PYTORCH)
        facts.append(any_layer(row.source) if id(row) in repeated else row.source)
        colour, time = _colour(row.runs_on), ""
        if total:
            milliseconds, share, rate = timing([row], total)
            facts.append(f"{milliseconds} ms, {share} of the time" + (rate and f", {rate} GFLOP/s"))
            colour, time = _colour(row.runs_on, math.sqrt((row.seconds or 0) / slowest)), f"{milliseconds} ms"
        yield _Node(row.label, row.result, "\n".join(one_line(fact) for fact in facts if fact), colour, time)
    yield from (_Node(f"output {index}", "", f"output {index}", _NEUTRAL) for index in range(flow.outputs))


def dot_graph(report: Facts, flow: Dataflow) -> str:
    def quoted(*lines: str) -> str:
        # Graphviz also reads entities such as `&lt;` in plain strings.
        escaped = (one_line(line).replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;") for line in lines)
        return '"' + "\\n".join(filter(None, escaped)) + '"'

    lines = ['node [shape=box, style="filled,rounded", fontname="Helvetica", fontsize=10]']
    for index, node in enumerate(_nodes(report, flow)):
        label, tooltip = quoted(node.title, node.subtitle, node.time), quoted(*node.details.splitlines())
        lines.append(f'n{index} [label={label}, tooltip={tooltip}, fillcolor="{node.colour}"]')
    lines += [f"n{source} -> n{target}" for source, target in flow.edges]
    return "digraph fxdnn {\n" + "".join(f"  {line};\n" for line in lines) + "}\n"


def _text(text: str, columns: int | None = None) -> str:
    return html.escape(one_line(text) if columns is None else shortened(one_line(text), columns))


def _svg(flow: Dataflow, nodes: list[_Node]) -> Iterator[str]:
    layout = lay_out(len(nodes), flow.edges)
    yield f'<svg width="{layout.size[0]:.0f}" height="{layout.size[1]:.0f}" role="img" aria-label="The graph">'
    yield '<marker id="tip" viewBox="0 0 6 6" refX="6" refY="3" markerWidth="6" markerHeight="6" orient="auto"'
    yield ' markerUnits="userSpaceOnUse"><path d="M0 0L6 3L0 6z" fill="#667"/></marker>'
    for (source, target), route in layout.routes.items():
        points = " ".join(f"{x:.0f},{y:.0f}" for x, y in route)
        yield f'<polyline class="n{source} n{target}" points="{points}"/>'
    for index, (node, (x, y)) in enumerate(zip(nodes, layout.corners, strict=True)):
        yield (
            f'<g id="n{index}" transform="translate({x:.0f} {y:.0f})" tabindex="0">'
            f"<title>{html.escape(node.details)}</title>"
            f'<rect width="{WIDTH}" height="{HEIGHT}" rx="5" fill="{node.colour}"/>'
            f'<text x="7" y="15" font-weight="bold">{_text(node.title.removeprefix("onednn."), _COLUMNS)}</text>'
            f'<text x="7" y="31">{_text(node.subtitle, _COLUMNS - len(node.time) - 1)}</text>'
            f'<text x="{WIDTH - 7}" y="31" text-anchor="end">{node.time}</text></g>'
        )
    yield "</svg>"


def _timeline(report: Facts, flow: Dataflow, nodes: list[_Node]) -> Iterator[str]:
    """The ops in the order in which they run, each as wide as its time."""
    total = report.seconds
    for index, row in enumerate(report.rows, len(flow.inputs)):
        share = (row.seconds or 0) / total if total else 1 / len(report.rows)
        style = f"width:{share:.4%};background:{nodes[index].colour}"
        yield f'<span data-node="n{index}" style="{style}" title="{html.escape(nodes[index].details)}"></span>'


def _table(table: Table, first_nodes: list[int]) -> Iterator[str]:
    def cells(tag: str, line: Sequence[str]) -> str:
        classes = (' class="number"' * (name in NUMERIC) for name in table.header)
        return "".join(f"<{tag}{c}>{_text(cell)}</{tag}>" for c, cell in zip(classes, line, strict=True))

    yield f"<h2>{_text(table.title)}</h2><table><tr>{cells('th', table.header)}</tr>"
    for position, line in enumerate(table.lines):
        link = f' data-node="n{first_nodes[position]}"' if first_nodes else ""
        yield f"<tr{link}>{cells('td', line)}</tr>"
    yield "</table>"


def html_page(report: Facts, flow: Dataflow, title: str) -> str:
    nodes = list(_nodes(report, flow))
    numbers = {id(row): index for index, row in enumerate(report.rows, len(flow.inputs))}
    first_nodes = [numbers[id(rows[0])] for rows in groups(report)]
    shown = (_table(table, [] if position else first_nodes) for position, table in enumerate(tables(report)))
    legend = [f'<span class="key" style="background:{_colour(place)}">{place}</span>' for place in PLACES]
    return Template(files("fxdnn.report").joinpath("page.html").read_text(encoding="utf-8")).substitute(
        title=_text(title),
        summary=_text(summary(report)),
        legend=" ".join(legend + ["deeper is slower"] * bool(report.seconds)),
        timeline="".join(_timeline(report, flow, nodes)),
        graph="\n".join(_svg(flow, nodes)),
        tables="\n".join(line for table in shown for line in table),
    )
