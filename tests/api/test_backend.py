"""Under `torch.compile`: PyTorch's modes, Inductor's options, `fxdnn.explain` and the profiler."""

import inspect
import re

import pytest
import torch
from models import assert_matches, profiled
from torch import nn

import fxdnn
from fxdnn import backend
from fxdnn.dialects.kernel import LaunchOp


def test_the_profiler_shows_each_kernel_under_its_own_name():
    compiled = torch.compile(lambda x, y: ((x * 2).sin() + 1, (y + 1).cos() * y), backend="fxdnn")
    ran = profiled(compiled, torch.randn(64, 64), torch.randn(32, 48))
    launched = {op.kernel.name for op in fxdnn.last_executed_graph().walk() if isinstance(op, LaunchOp)}
    assert len(launched) == 2 and ran == {f"fxdnn::kernel.{name}": 1 for name in launched}


@pytest.mark.parametrize("mode", ["default", "lite", "reduce-overhead", "max-autotune", "max-autotune-no-cudagraphs"])
def test_pytorchs_modes_work_and_only_max_autotune_tunes(mode, monkeypatch):
    used, executable = [], backend.Executable
    monkeypatch.setattr(backend, "Executable", lambda *args: used.append(args[1]) or executable(*args))
    model = nn.Linear(8, 8)
    assert_matches(torch.compile(model, backend="fxdnn", mode=mode), model, torch.randn(4, 8))
    assert used == [fxdnn.Options(autotune=mode.startswith("max-autotune"))]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"options": {"freezing": True}}, "remove the option 'freezing', which is Inductor's; fxdnn needs none"),
        ({"options": {"max-autotune": True}}, "is Inductor's; fxdnn's is called 'autotune'"),
        ({"options": {"triton.cudagraphs": True}}, "is Inductor's; fxdnn does not run Inductor, and takes opt_level"),
        ({"options": {"cpp.weight_prepack": True}}, "'cpp.weight_prepack', which is Inductor's"),
        ({"options": {"dedupe": True}}, "did you mean 'dedup'"),
        ({"mode": "max_autotune"}, "unknown mode 'max_autotune'; did you mean 'max-autotune'"),
    ],
)
def test_inductors_options_get_a_message_that_fits(given, message):
    with pytest.raises(RuntimeError, match=re.escape(message)):
        torch.compile(lambda x: x + 1, backend="fxdnn", **given)(torch.ones(2))


def test_freezing_does_not_suggest_lower_precision_under_fxdnn_compile_either():
    with pytest.raises(fxdnn.FxdnnError, match="fxdnn needs none"):
        fxdnn.compile(nn.Tanh(), (torch.ones(2),), freezing=True)


class Broken(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.second = nn.Linear(8, 16), nn.Linear(16, 4)

    def forward(self, x, scale=1.0):
        print(end="")  # before any op
        y = self.first(x).relu()
        if y.sum() >= 0:  # after a graph
            y = self.second(y) * scale
        return y


def place_of(remark, function=Broken.forward):
    lines, first = inspect.getsourcelines(function)
    return f"{__file__}:{first + next(index for index, line in enumerate(lines) if remark in line)}"


def results_of(report):
    return [row.result for row in report.rows if row.flops]


@torch.no_grad()
def test_explain_gives_every_graph_and_break_of_a_cold_or_warm_model_and_compiles_nothing_again():
    model, x = Broken(), torch.randn(3, 8)
    compiled = torch.compile(model, backend="fxdnn")
    cold = fxdnn.explain(compiled, x, scale=2.0)
    compilations = fxdnn.cache_info().compilations
    warm = fxdnn.explain(compiled, x, scale=2.0)
    torch.testing.assert_close(compiled(x, scale=2.0), model(x, scale=2.0))
    assert fxdnn.cache_info().compilations == compilations
    assert str(cold) == str(warm) and results_of(warm) == ["f32[3, 16]", "f32[3, 4]"]
    assert [source for _, source in warm.graph_breaks] == [place_of("before any op"), place_of("after a graph")]
    assert re.search(r"Graph breaks\n.*\n.*\n +Data-dependent branching +test_backend.py:\d+", str(warm))
    assert "2 graph breaks" in str(warm) and "Data-dependent branching" in warm.html()


@torch.no_grad()
def test_explain_counts_each_run_of_a_graph_and_says_that_a_loop_with_a_break_runs_eagerly():
    weight = torch.randn(8, 8)

    def layer(x):
        return (x @ weight).relu()

    def looped(x):
        for _ in range(3):
            x = layer(x)
            print(end="")
        return x

    compiled, x = torch.compile(looped, backend="fxdnn"), torch.randn(2, 8)
    compiled(x)
    report = fxdnn.explain(compiled, x)
    ((reason, source),) = report.graph_breaks
    assert reason.endswith("the whole function runs eagerly") and source == place_of("print", looped)
    assert results_of(report) == ["f32[2, 8]"] * 3 and report.hits == fxdnn.explain(layer, x).hits
    edges = re.findall(r"n(\d+) -> n(\d+)", report.dot())
    assert len(set(edges)) == 3 * fxdnn.explain(layer, x).dot().count("->")


def test_explain_takes_plain_modules_and_what_fxdnn_compile_returns():
    model, x = nn.Sequential(nn.Linear(8, 4), nn.ReLU()), torch.randn(3, 8)
    plain, compiled = fxdnn.explain(model, x), fxdnn.explain(fxdnn.compile(model, (x,)), x)
    assert [row.label for row in plain.rows] == [row.label for row in compiled.rows]
    assert results_of(plain) == ["f32[3, 4]"] and plain.graph_breaks == compiled.graph_breaks == ()
    for rows in range(4, 5 + torch._dynamo.config.recompile_limit):
        assert results_of(fxdnn.explain(model, torch.randn(rows, 8))) == [f"f32[{rows}, 4]"]


@pytest.mark.parametrize("part", ["module", "forward", "submodule"])
@torch.no_grad()
def test_explain_keeps_the_options_of_a_model_that_was_compiled_in_place(part):
    model, given = Broken(), {"backend": "fxdnn", "options": {"strict_nan": False}}
    if part == "module":
        model.compile(**given)
    elif part == "forward":
        model.forward = torch.compile(model.forward, **given)
    else:
        model.first = torch.compile(model.first, **given)
    assert "strict_nan=False" in str(fxdnn.explain(model, torch.randn(3, 8)))


def test_a_profile_of_a_training_call_has_the_effects_of_one_call():
    model = nn.Sequential(nn.Linear(8, 4), nn.BatchNorm1d(4))
    report = fxdnn.explain(torch.compile(model, backend="fxdnn"), torch.randn(3, 8), profile=True)
    assert model[1].num_batches_tracked == 1 and results_of(report) and all(row.seconds > 0 for row in report.rows)


def test_explain_refuses_what_fxdnn_does_not_run():
    with pytest.raises(fxdnn.FxdnnError, match="ran no graph of fxdnn's"):
        fxdnn.explain(torch.compile(nn.Tanh(), backend="eager"), torch.ones(2))
    with pytest.raises(fxdnn.FxdnnError, match="not a str"):
        fxdnn.explain("model.pt2")
