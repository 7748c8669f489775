"""Recording a model's Python directly, with sizes that the caller names."""

import pytest
import torch
from models import net
from torch import nn
from torch.testing import assert_close

import fxdnn
from fxdnn.dialects.functions import guards
from fxdnn.frontend.capture.direct import Untraceable, capture
from fxdnn.frontend.importer import recorder


def captured(model):
    return capture(model, lambda run: model(run.input("x", (run.sizes["rows"], 4), torch.float32)), {"rows": 3})


def assert_runs_alike(model, rows=5):
    (imported, weights, _), x = captured(model), torch.randn(rows, 4)
    with torch.no_grad():
        got = imported.assemble(fxdnn.interpret(imported.module, *weights.values(), ours := x.clone()))
        assert_close((got, ours), (model(x), x))
    return weights


def holds_at(model, rows):
    imported = captured(model).imported
    return all(guard.evaluate({str(imported.sizes["rows"]): rows}) for guard in guards(imported.module))


def test_the_weights_are_the_tensors_that_ops_use():
    loose = torch.randn(4)
    model = net(lambda m, x: m.a(x) * loose + torch.tensor([1.0, 2, 3, 4]), a=nn.Linear(4, 4), idle=nn.Linear(4, 4))
    weights = assert_runs_alike(model)
    assert list(map(id, weights.values())) == list(map(id, (model.a.weight, model.a.bias, loose)))


def test_more_layers_take_no_more_fake_ops(monkeypatch):
    counts, run_fake = [], recorder.run_fake
    monkeypatch.setattr(recorder, "run_fake", lambda *a, **k: counts.append(counts.pop() + 1) or run_fake(*a, **k))
    for depth in 2, 6:
        counts.append(0)
        assert_runs_alike(nn.Sequential(*(layer for _ in range(depth) for layer in (nn.Linear(4, 4), nn.Tanh()))))
    assert counts[0] == counts[1] > 0


def test_repeated_results_keep_their_own_memory():
    def forward(m, x):
        a, b = x.cumsum(1), x.cumsum(1)
        c, d = a.cumsum(1), a.diagonal()
        b.diagonal().zero_()
        a.t_()
        x.diagonal().add_(1)
        return a.t(), b.t(), c, d, c.cumsum(1)

    assert_runs_alike(net(forward))
    calls = (op for op in captured(net(forward)).imported.module.walk() if op.name == "fx.call")
    aliases = {(op.target, bool(op.aliases)) for op in calls if "cumsum" in op.target or "diagonal" in op.target}
    assert aliases == {("aten.cumsum.default", False), ("aten.diagonal.default", True)}


@pytest.mark.parametrize(
    ("forward", "holds"),
    [
        (lambda m, x: x + 1, [True, True, True]),
        (lambda m, x: x + 1 if len(x.shape) and x.shape[0] > 1 else x - 1, [False, True, True]),
        (lambda m, x: x + 1 if x.shape[0] < 8 else x - 1, [True, True, False]),
        (lambda m, x: x.squeeze() + 1, [False, True, True]),
    ],
)
def test_guards_say_where_it_holds(forward, holds):
    assert [holds_at(net(forward), rows) for rows in (1, 2, 9)] == holds


def test_a_flag_that_is_set_once_stays():
    def forward(m, x):
        m.was_called = True
        return x + 1

    (model := net(forward)).was_called = False
    captured(model)
    assert model.was_called


def counts(m, x):
    m.calls += 1
    return x


def warms_up(m, x):
    was, m.calls = m.calls, 1
    return x + was


def keeps(m, x):
    m.calls = x + 1
    return x


@pytest.mark.parametrize(
    ("forward", "cause"),
    [
        (counts, "changes self.calls in each call"),
        (warms_up, "computes something else"),
        (keeps, "stores a tensor in self.calls"),
        (lambda m, x: x if x.sum() > 0 else -x, "cannot trace .* at .*test_direct.py"),
    ],
)
def test_effects_are_refused_and_taken_back(forward, cause):
    (model := net(forward)).calls = 0
    with pytest.raises(Untraceable, match=cause):
        captured(model)
    assert type(model.calls) is int and model.calls == 0
