"""Once a model has answered its example, no size that takes the same branches is traced or compiled."""

import json
import zipfile
from pathlib import Path

import pytest
import safetensors.torch
import torch
import torch.nn.functional as F
from models import assert_matches, net, trained
from torch import nn
from torch.export import Dim

import fxdnn
from fxdnn.calls import traced
from fxdnn.executable import Executable
from fxdnn.frontend.capture import export


@pytest.fixture
def waits(monkeypatch):
    """Checks calls against eager, and counts their traces, imports and compilations, cached ones too."""
    events = []
    for owner, name in (export, "_export"), (traced.Variant, "__init__"), (Executable, "__init__"):
        old = getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *args, old=old: events.append(old) or old(*args))

    def count(compiled, model, *calls):
        events.clear()
        for call in calls:
            assert_matches(compiled, model, *(call if isinstance(call, list) else [torch.randn(call)]))
        return len(events)

    count.events = events
    return count


def dynamic(model, *args):
    return fxdnn.compile(model, args, dynamic_shapes=True)


def reloaded(compiled, folder):
    compiled.save(folder / "m.fxdnn")
    return fxdnn.load(folder / "m.fxdnn")


def programs(folder):
    return json.loads(zipfile.ZipFile(folder / "m.fxdnn").read("manifest.json"))["programs"]


def attend(m, x, mask=None, is_causal=True):
    q = m.fc(x).view(*x.shape[:2], -1, 4).transpose(1, 2)
    mask = x[:, None, None, :, 0] if m.masked else mask
    is_causal = q.shape[2] > 1 and mask is None and is_causal
    y = F.scaled_dot_product_attention(q, q, q, mask, is_causal=is_causal)
    return m.fc(y.transpose(1, 2).contiguous().flatten(2))


def attention(masked):
    model = net(attend, fc=nn.Linear(8, 8))
    model.masked = masked
    return model


def test_one_program_serves_an_example_of_ones_and_all_other_sizes(waits, tmp_path):
    model, shapes = attention(masked=True), [(4, 7, 8), (1, 5, 8), (3, 1, 8), (1, 1, 8)]
    compiled = dynamic(model, torch.randn(1, 1, 8))
    assert waits(compiled, model, *shapes) == 0
    loaded = reloaded(compiled, tmp_path)
    assert waits(loaded, model, *shapes) == 0 and len(programs(tmp_path)) == 1
    for report in compiled.explain(), loaded.explain():
        assert report.conditions == ("x.shape[2] == 8", "no size is 0") and "Compiles again" in str(report)


def test_a_branch_on_the_length_is_listed_and_leaves_the_batch_dynamic(waits):
    model = attention(masked=False)
    compiled = dynamic(model, torch.randn(1, 1, 8))
    assert waits(compiled, model, (3, 1, 8)) == 0 < waits(compiled, model, (2, 5, 8))
    assert "x.shape[1] > 1" in compiled.explain().conditions


@pytest.mark.parametrize(
    "function",
    [
        lambda x, flag=True: x + (1 if x.shape[0] > 1 and flag else 2),
        lambda x, flag=None: x + (1 if (x.shape[0] > 1 and flag) is None else 2),
        lambda x, flag=False: x + (1 if x.shape[0] == 1 or flag else 2),
        lambda x: x.squeeze() * 2,
        lambda x: x[:2] / len(x[:2]),
        lambda x: x + torch.arange(6.0).view(2, 3)[: x.shape[0]],
    ],
)
def test_an_example_of_one_hides_no_branch(function, waits):
    waits(dynamic(function, torch.randn(1, 3)), function, (1, 3), (2, 3))


def test_axes_that_must_be_one_stay_so(waits):
    model = net(lambda m, x, scale: m.conv(x) * scale, conv=nn.Conv2d(1, 3, 1))
    compiled = dynamic(model, torch.randn(1, 1, 4, 4), torch.randn(1, 1, 1, 1))
    assert waits(compiled, model, [torch.randn(3, 1, 5, 6), torch.randn(3, 1, 1, 1)]) == 0
    waits(compiled, model, [torch.randn(3, 1, 4, 4), torch.randn(1, 1, 1, 1)])


def test_feature_maps_may_shrink_to_one_pixel_but_no_further(waits):
    def forward(m, x):
        y = F.max_pool2d(m.norm(m.a(x)).relu(), 2)
        return (m.b(y) + y).mean((2, 3))

    model = net(forward, a=nn.Conv2d(3, 4, 3, 2, 1), norm=trained(nn.BatchNorm2d(4)), b=nn.Conv2d(4, 4, 3, 1, 1))
    compiled = dynamic(model, torch.randn(1, 3, 16, 16))
    assert waits(compiled, model, (17, 3, 9, 20), (1, 3, 3, 3), (2, 3, 4, 12)) == 0
    with pytest.raises(fxdnn.FxdnnError, match="cannot trace"):
        compiled(torch.randn(2, 3, 2, 8))


@pytest.mark.parametrize("rows", [1, 4])
def test_a_layout_that_differs_at_one_is_compiled_ahead(rows, waits, tmp_path):
    model = net(lambda m, x: x.t().contiguous().add_(1))
    compiled = fxdnn.compile(model, (torch.randn(rows, 3),), dynamic_shapes=({0: Dim.AUTO},))
    for runner in compiled, reloaded(compiled, tmp_path):
        assert waits(runner, model, (1, 3), (5, 3)) == 0
        assert runner.explain().conditions == ("no size is 0",)


def test_an_archive_of_format_1_is_ready_for_a_batch_of_one(waits):
    folder = Path(__file__).parents[1] / "compatibility"
    eager, loaded = safetensors.torch.load_file(folder / "format-1.safetensors"), fxdnn.load(folder / "format-1.fxdnn")
    waits.events.clear()
    found = loaded(eager["image"][:1], {"scale": 0.5, "bias": [eager["bias"]]}, mode="fast")
    assert found["y"].shape == eager["y1"].shape and not waits.events


@pytest.mark.parametrize("length", [5, 14])
@pytest.mark.parametrize("entry", ["compile", "saved", "backend"])
def test_a_padding_of_zero_keeps_a_permuted_tensors_strides(entry, length, tmp_path):
    model = net(lambda m, x: F.pad(x.transpose(1, 2), [0, 0, 0, -x.shape[2] % 7]))
    if entry == "backend":
        compiled = torch.compile(model, backend="fxdnn", dynamic=True, fullgraph=True)
    else:
        compiled = fxdnn.compile(model, (torch.randn(2, 4, length),), dynamic_shapes=({2: Dim.AUTO(min=3)},))
        compiled = reloaded(compiled, tmp_path) if entry == "saved" else compiled
    for size in length, 9, 21:
        x = torch.randn(2, 4, size)
        torch.testing.assert_close(compiled(x), model(x), check_stride=True)
