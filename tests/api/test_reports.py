"""explain(): its text, its profile and its drawings."""

import re
import shutil
import subprocess
from html.parser import HTMLParser
from itertools import combinations, pairwise
from random import Random
from xml.etree import ElementTree

import pytest
import torch
from command_models import tower
from command_support import fxdnn as command
from command_support import output
from models import net
from support import parse
from torch import nn

import fxdnn
from fxdnn.dialects.functions import WEIGHT, argument_attribute, functions
from fxdnn.report.graph_layout import HEIGHT, WIDTH, lay_out
from fxdnn.support.text import module_text

NAMES = ["<script>alert(1)</script>", 'a"b', "back\\N", "x&lt;y", "$title", "größe", "two\nlines"]


@pytest.mark.onednn
def test_a_deep_model_reads_as_briefly_as_a_shallow_one():
    shallow, deep = (fxdnn.compile(*tower(depth)).explain() for depth in (3, 12))
    assert len(deep.rows) > 3 * len(shallow.rows)
    assert len(str(deep).splitlines()) <= len(str(shallow).splitlines()) + 2
    assert re.search(r"12 +onednn.inner_product.*command_models.py:\d+ \(layers\.\*\)", str(deep))
    assert re.search(r"12 +aten.cumsum.default +fxdnn has no lowering for it +command_models.py:\d+", str(deep))


@pytest.mark.onednn
def test_it_says_what_fused_and_why_the_rest_did_not():
    def forward(m, x, wide):
        gate = x.sigmoid()
        return m.linear(x).relu(), x * gate, gate, wide @ wide

    x, wide = torch.randn(4, 8), torch.randn(4, 4, dtype=torch.float64)
    compiled = fxdnn.compile(net(forward, linear=nn.Linear(8, 8)), (x, wide))
    report, line = compiled.explain(), forward.__code__.co_firstlineno + 2
    (product,) = (row for row in report.rows if row.runs_on == "oneDNN")
    assert (product.fused, product.seconds) == (("relu",), None)
    assert re.search(
        rf"activation +the result of fx.sigmoid is also used elsewhere +test_reports.py:{line}", str(report)
    )
    assert next(row for row in report.rows if row.runs_on == "PyTorch").reason
    compiled(x, wide)
    assert product.implementation in {row.implementation for row in compiled.explain().rows} - {""}


def test_a_profile_times_each_op_and_changes_nothing():
    model = net(lambda m, x: (m.calls.add_(1), m.conv(x.mul_(2)), torch.rand(2)), conv=nn.Conv2d(4, 6, 3, groups=2))
    model.register_buffer("calls", torch.zeros(1))
    compiled = fxdnn.compile(model, (torch.ones(2, 4, 7, 7),), dynamic_shapes=({0: torch.export.Dim("batch")},))
    x, generator = torch.ones(3, 4, 7, 7), torch.get_rng_state()
    report = compiled.explain(x, profile=True)
    assert model.calls == 0 and (x == 1).all() and torch.get_rng_state().equal(generator)
    assert all(row.seconds > 0 for row in report.rows) and "GFLOP/s" in str(report)
    assert sum(row.flops for row in report.rows) == 2 * (3 * 6 * 5 * 5) * (2 * 3 * 3)
    with pytest.raises(fxdnn.FxdnnError, match="expected 1 positional"):
        compiled.explain(profile=True)


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.links, self.text = [], [], ""
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


@pytest.fixture(scope="module")
def oddly_named():
    model = nn.Sequential()
    for width, name in enumerate(NAMES, 2):
        model.add_module(name, nn.Linear(width, width + 1))
    return fxdnn.compile(model, (torch.randn(1, 2),))


def test_names_stay_text_in_the_page(oddly_named):
    report = oddly_named.explain()
    page = Page(report.html(title=NAMES[0]))
    assert page.tags.count("script") == 1 and page.links == ["data:,"]
    assert page.tags.count("g") == len(report.rows) + 2 and page.tags.count("polyline") == len(report.rows) + 1
    assert all(name.replace("\n", "\\n") in page.text for name in NAMES)


def test_names_stay_text_in_dot(oddly_named):
    dot = oddly_named.explain().dot()
    string = r'"(?:[^"\\]|\\.)*"'
    statement = rf"  (node \[.*\]|n\d+ -> n\d+|n\d+ \[label={string}, tooltip={string}, fillcolor={string}\]);"
    assert all(re.fullmatch(statement, line) for line in dot.splitlines()[1:-1])
    if shutil.which("dot"):
        drawn = subprocess.run(["dot", "-Tsvg"], input=dot.encode(), capture_output=True, check=True).stdout
        tips = "".join(value for node in ElementTree.fromstring(drawn).iter() for value in node.attrib.values())
        assert all(name in tips for name in NAMES[:2])


def test_names_stay_text_in_the_ir(oddly_named):
    text = module_text(oddly_named.graph_for(torch.randn(1, 2)), locations=True)
    assert module_text(module := parse(text), locations=True) == text
    assert {f"{name}.weight" for name in NAMES} <= set(argument_attribute(functions(module)["main"], WEIGHT).values())


def test_no_nodes_overlap_and_no_edge_crosses_a_node():
    random = Random(0)
    edges = sorted({(max(node - random.choice((1, 1, 2, 5, 40)), 0), node) for node in [*range(1, 150)] * 2})
    layout = lay_out(150, edges)
    assert sorted(layout.routes) == edges
    assert all(abs(a[0] - b[0]) > WIDTH or abs(a[1] - b[1]) > HEIGHT for a, b in combinations(layout.corners, 2))
    for (ax, ay), (bx, by) in (segment for route in layout.routes.values() for segment in pairwise(route)):
        assert ay <= by <= layout.size[1] and 0 <= bx <= layout.size[0]
        assert not any(
            x < max(ax, bx) and min(ax, bx) < x + WIDTH and y < by and ay < y + HEIGHT for x, y in layout.corners
        )


@pytest.mark.onednn
def test_the_command_writes_all_three(tmp_path):
    page, dot = tmp_path / "graph.html", tmp_path / "graph.dot"
    shown = output(command("explain", "command_models:cnn", "--profile", "--html", page, "--dot", dot))
    assert re.search(r"[\d.]+% +[\d.]+ +onednn.convolution \+ relu", shown)
    assert " ms" in dot.read_text() and "deeper is slower" in page.read_text()
