"""`autotune=True` takes whatever the stopwatch favours, and every way that it can take is right."""

import pytest
import torch
from models import assert_matches, check
from support import snippets
from torch import nn

import fxdnn
from fxdnn.lowering.tuning import LAST_RESORT
from fxdnn.stopwatch import HostStopwatch


def layers():
    return nn.Sequential(
        *(nn.Conv2d(5, 6, 3), nn.ReLU(), nn.Conv2d(6, 8, 1), nn.ReLU6(), nn.Conv2d(8, 8, 3, groups=8)),
        *(nn.Flatten(2), nn.Linear(20, 7), nn.GELU()),
    ).eval()


def favour(monkeypatch, way, gain=2):
    def times(self, modules):
        return {name: 1 / gain if name == way else 1 for name in modules}

    monkeypatch.setattr(HostStopwatch, "__call__", times)


def chosen(graph):
    kinds = ("kernel.winograd", "kernel.depthwise", "kernel.linear", "kernel.conv", "kernel.window", "onednn.matmul")
    return {op.name for op in graph.walk() if op.name in kinds}


WAYS = {
    LAST_RESORT: set(),
    "winograd 2x4": {"kernel.winograd"},
    "fused-depthwise": {"kernel.depthwise"},
    "tiled-products": {"kernel.linear"},
    "direct-windows": {"kernel.conv", "kernel.window"},
    "matmul": {"onednn.matmul"},
}


@pytest.mark.onednn
@pytest.mark.parametrize(("way", "expected"), WAYS.items(), ids=WAYS)
def test_takes_the_fastest_way(monkeypatch, way, expected):
    favour(monkeypatch, way)
    assert chosen(check(layers(), torch.randn(2, 5, 8, 9), autotune=True)) == expected


@pytest.mark.onednn
def test_keeps_the_rules_choice_against_noise_and_explains(monkeypatch):
    favour(monkeypatch, "tiled-products", gain=1.01)
    model, x = nn.Linear(8, 8), torch.randn(2, 8)
    tuned = fxdnn.compile(model, (x,), autotune=True)
    assert not chosen(tuned.graph_for(x))
    assert "oneDNN's primitive was faster when both were timed" in str(tuned.explain())
    assert "the product is small" in str(fxdnn.compile(model, (x,)).explain())


@pytest.mark.onednn
def test_what_is_disabled_is_not_tried(monkeypatch):
    favour(monkeypatch, "winograd 2x2")
    assert not chosen(check(nn.Conv2d(5, 6, 3), torch.randn(2, 5, 8, 9), autotune=True, disable="winograd"))


def test_a_tuned_model_still_serves_every_size(monkeypatch):
    favour(monkeypatch, "tiled-products")
    model, x = nn.Linear(8, 8), torch.randn(4, 8)
    compiled = fxdnn.compile(model, (x,), dynamic_shapes=({0: torch.export.Dim.DYNAMIC},), autotune=True)
    assert chosen(compiled.graph_for(x)) == {"kernel.linear"}
    assert_matches(compiled, model, torch.randn(19, 8))


def test_timings_are_kept_and_damaged_ones_taken_again(tmp_path, monkeypatch):
    monkeypatch.setenv("FXDNN_CACHE_DIR", str(tmp_path))
    measured, measure = [], HostStopwatch._measure
    monkeypatch.setattr(HostStopwatch, "_measure", lambda *args: measured.append(1) or measure(*args))

    def measurements():
        check(nn.Sequential(nn.Linear(8, 8), nn.Linear(8, 8)), torch.randn(2, 8), autotune=True)
        return len(measured)

    assert [measurements(), measurements()] == [1, 1]
    for entry in tmp_path.iterdir():
        entry.write_bytes(entry.read_bytes()[:-3])
    assert measurements() == 2


@pytest.mark.onednn
def test_the_manuals_example(monkeypatch):
    favour(monkeypatch, "matmul")
    exec(*snippets("docs/autotuning.md", "python"), scope := {})
    assert chosen(scope["compiled"].graph_for(scope["x"])) == {"onednn.matmul"}


@pytest.mark.parametrize(("rows", "field"), [(40, "tile"), (40, "k_block"), (1, "streams"), (1, "streamed_rows")])
def test_writes_the_fastest_schedule_of_a_linear(monkeypatch, rows, field):
    def times(self, modules):
        return {name: 0.5 if f" {field} = " in name else 1 for name in modules}

    def schedule(graph):
        return next(op.scheduled for op in graph.ops if op.name == "kernel.linear")

    monkeypatch.setattr(HostStopwatch, "__call__", times)
    model, x = nn.Sequential(nn.Linear(500, 192), nn.ReLU()), torch.randn(rows, 500)
    assert schedule(check(model, x, autotune=True))[field] != schedule(check(model, x))[field]


def test_writes_the_fastest_block_of_winograd(monkeypatch):
    def times(self, modules):
        return {name: 0.5 if name.startswith("winograd 4x4 with") else 1 for name in modules}

    def block(graph):
        return next(op.scheduled["block_tiles"] for op in graph.ops if op.name == "kernel.winograd")

    monkeypatch.setattr(HostStopwatch, "__call__", times)
    model, x = nn.Conv2d(32, 32, 3), torch.randn(1, 32, 50, 50)
    assert block(check(model, x, autotune=True)) < block(check(model, x))
