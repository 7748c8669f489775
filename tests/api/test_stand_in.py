"""A compiled module stands in for the module."""

import copy
import gc
import inspect
import pickle
import threading
import time
import warnings
import weakref
from collections import UserDict
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from models import mlp, net
from torch import nn
from torch.testing import assert_close

import fxdnn

pytestmark = pytest.mark.filterwarnings("error:.*(runs eagerly|no gradients)")


class Base(nn.Module):
    def predict(self, x):
        return self(x).argmax(1)


class Model(Base):
    def __init__(self):
        super().__init__()
        self.fc, self.drop = nn.Linear(8, 4), nn.Dropout(0.5)
        self.config, self.scale, self._model, self._options = {"labels": 4}, 1.0, "mine", "too"

    def forward(self, x, *, cache=None):
        return self.drop(self.fc(x)) * self.scale

    @property
    def base(self):
        return self

    def predict(self, x):
        self.eval().to("cpu")
        return super().predict(x) + self.forward(x).argmax(1)

    def stream(self, xs, eagerly=False):
        for x in xs:
            yield self.fc(x) if eagerly else self(x)

    def embed(self, x):
        return self.fc(x)

    def project(self, x):
        return x @ self.fc.weight.T

    def generate(self, x):
        return type(self).step(self, x)

    def step(self, x):
        return self(x, cache=object())

    def new(self):
        return type(self)()

    def reset(self, bias):
        self.fc.bias.data.copy_(bias)
        self.scale = self.fc.weight.abs().max().item()
        return self

    def save(self, path):
        return f"{self._model} {self._options} {path}"

    def publish(self):
        return self.save("there")


X = torch.randn(3, 8)


@pytest.fixture(scope="module")
def shared():
    model = Model().eval()
    return model, fxdnn.compile(model, X, dynamic_shapes=True)


def compiled_calls(action):
    before = fxdnn.cache_info()
    result, after = action(), fxdnn.cache_info()
    return result, after.hits + after.misses - before.hits - before.misses


def test_attributes_pass_through(shared):
    model, fast = shared
    assert isinstance(fast, fxdnn.CompiledModel) and isinstance(fast, Model) and fast.__class__.__name__ == "Model"
    assert fast.config is model.config and fast.fc is model.fc and fast._model == "mine" and not fast.training
    assert fast.state_dict().keys() == model.state_dict().keys() and next(fast.parameters()) is model.fc.weight
    assert all(same is fast for same in (fast.eval(), fast.to("cpu"), fast.cpu(), fast.train(False), fast.base))
    assert inspect.signature(fast.forward) == inspect.signature(fast) == inspect.signature(model.forward)
    assert inspect.signature(fast.predict) == inspect.signature(model.predict)
    assert {"config", "predict", "explain"} <= set(dir(fast)) and not hasattr(fast, "absent")
    assert repr(fast).startswith("fxdnn.compile(Model(") and not hasattr(type(fast), "__len__")
    assert fast.publish() == "mine too there" and type(fast.new()) is Model


def test_methods_that_call_the_model_run_it_compiled(shared):
    model, fast = shared
    for run, calls in [
        (lambda m: m.forward(X), 1),
        (lambda m: m.predict(X), 2),
        (lambda m: list(m.stream([X, X, X])), 3),
    ]:
        result, count = compiled_calls(lambda run=run: run(fast))
        assert_close(result, run(model))
        assert count == calls


@pytest.mark.parametrize(
    ("run", "message"),
    [
        (lambda m: m.embed(X), r"Model.embed\(\) runs eagerly, .* outside `forward`"),
        (lambda m: m.project(X), r"Model.project\(\) runs eagerly"),
        (lambda m: list(m.stream([X], eagerly=True)), r"Model.stream\(\) runs eagerly"),
        (lambda m: m.generate(X), r"Model.generate\(\) runs eagerly, .*kwargs\['cache'\] is .* object"),
    ],
)
def test_a_method_that_runs_eagerly_says_so(shared, run, message):
    model, fast = shared
    with pytest.warns(UserWarning, match=message), torch.inference_mode():
        result = run(fast)
    assert_close(result, run(model))


def test_changes_reach_the_model_and_the_next_call():
    model = Model().eval()
    fast = fxdnn.compile(model)
    before = fast(X)
    fast.scale = 3.0
    assert_close([fast(X), model(X)], [before * 3] * 2)
    fast.load_state_dict(Model().state_dict())
    assert fast.reset(torch.ones(4)) is fast and model.scale < 1
    assert_close(fast(X), model(X))
    assert fast.to(torch.float64) is fast and model.fc.weight.dtype == torch.float64
    assert_close(fast(X.double()), model(X.double()))
    assert fast.half() is fast
    assert_close(fast(X.half()), model(X.half()), atol=2e-3, rtol=2e-3)
    del fast.config
    assert not hasattr(model, "config")


def test_training_mode_drops_out_as_eager_does_and_records_no_gradients():
    model = Model()
    fast = fxdnn.compile(model)
    with pytest.warns(UserWarning, match="records no gradients"):
        assert nn.Sequential(fast).train()[0] is fast
    results = []
    for call in (fast, model):
        torch.manual_seed(1)
        results.append(call(X))
    assert_close(*results)
    assert (results[0] == 0).any() and not results[0].requires_grad and fast.eval()(X).all()


def test_another_device_is_refused_and_changes_nothing(shared):
    model, fast = shared
    for move in (fast.cuda, lambda: fast.to("cuda", torch.half), lambda: fast.to(0), lambda: fast.to(device="meta")):
        with pytest.raises(fxdnn.FxdnnError, match="runs on the CPU"):
            move()
    assert model.fc.weight.is_cpu and model.fc.weight.dtype == torch.float32


def test_a_loaded_model_or_a_function_takes_what_needs_no_module(shared, tmp_path):
    model, fast = shared
    fast.save(tmp_path / "m.fxdnn")
    for compiled in (fxdnn.load(tmp_path / "m.fxdnn"), fxdnn.compile(lambda x: model(x))):
        assert_close(compiled.eval().to("cpu").forward(X), model(X))
        for target, message in (("cuda", "runs on the CPU"), (torch.half, "no module to convert")):
            with pytest.raises(fxdnn.FxdnnError, match=message):
                compiled.to(target)


def test_copies_stand_in_for_their_own_module(shared):
    model, fast = shared
    for twin in (copy.deepcopy(fast), pickle.loads(pickle.dumps(fast))):
        twin.scale = 2.0
        assert isinstance(twin, fxdnn.CompiledModel) and model.scale == 1.0
        assert_close(twin(X), model(X) * 2)


def test_it_takes_a_submodules_place():
    model = nn.Sequential(mlp(), nn.Tanh()).eval()
    expected, keys, part = model(X), model.state_dict().keys(), model[0]
    model[0] = fast = fxdnn.compile(part)
    assert len(fast) == 3 and fast[0] is part[0] and list(fast) == list(part)
    assert model.eval().state_dict().keys() == keys
    model.load_state_dict(model.state_dict())
    result, calls = compiled_calls(lambda: model(X))
    assert_close(result, expected)
    assert calls == 1
    with pytest.raises(fxdnn.FxdnnError, match="calls one that fxdnn has compiled"):
        fxdnn.compile(model)(X)
    assert_close([model(X), fxdnn.compile(fast, opt_level=0)(X).tanh()], [expected] * 2)


def test_a_forward_that_leads_back_to_the_compiled_model_is_refused():
    fast = fxdnn.compile(mlp(), X)
    fast.forward = fast.forward
    with pytest.raises(fxdnn.FxdnnError, match="calls one that fxdnn has compiled"):
        fast(X)


def test_a_method_keeps_nothing_alive():
    fast = fxdnn.compile(Model().eval())
    with warnings.catch_warnings(action="ignore"):
        fast.embed(X)
    watcher = weakref.ref(fast.fc.weight)
    del fast
    gc.collect()
    assert watcher() is None


@pytest.mark.parametrize("kind", [dict, UserDict])
def test_a_dict_that_the_model_fills_and_returns(kind):
    def forward(m, features):
        features["y"] = m.fc(features["x"])
        features.update(x=features["x"] + 1, done=True)
        return features

    model = net(forward, fc=nn.Linear(8, 4))
    fast = fxdnn.compile(model)
    for count in (2, 5):
        given = kind(x=torch.randn(count, 8), kept=(kept := [torch.ones(2)]), name="text")
        expected = model(copy.copy(given))
        assert fast(given) is given and given["kept"] is kept and list(given) == list(expected)
        assert given.pop("name") == expected.pop("name")
        assert_close(dict(given), dict(expected))


@pytest.mark.parametrize(
    "finish", [lambda d: d["y"], lambda d: tuple(d.values()), lambda d: (d.pop("x"), d)[1], lambda d: (d, 1)]
)
def test_other_writes_to_a_dict_are_refused(finish):
    def function(features):
        features["y"] = features["x"] + 1
        return finish(features)

    with pytest.raises(fxdnn.FxdnnError, match="among its arguments"):
        fxdnn.compile(function)(given := {"x": X})
    assert list(given) == ["x"]


@pytest.mark.filterwarnings("error:Dynamo does not know")
def test_torch_compile_takes_a_model_with_a_compiled_part():
    model = nn.Sequential(mlp(), nn.Tanh()).eval()
    expected, model[0] = model(X), fxdnn.compile(model[0], X)
    with torch.no_grad():
        assert_close(torch.compile(model, backend="eager")(X), expected)


def test_forward_skips_the_modules_own_hooks():
    model = Model().eval()
    model.register_forward_hook(lambda module, args, result: -result)
    fast = fxdnn.compile(model)
    result, calls = compiled_calls(lambda: [fast(X), fast.forward(X), fast.predict(X)])
    assert_close(result, [model(X), model.forward(X), model.predict(X)])
    assert calls == 4


def test_a_compiled_method_takes_the_place_of_forward():
    model = mlp()
    expected, model.forward = model(X), fxdnn.compile(model.forward)
    result, calls = compiled_calls(lambda: model(X))
    assert_close(result, expected)
    assert calls == 1


@pytest.mark.parametrize("target", ["cpu", torch.float32])
def test_a_move_in_another_thread_waits_for_the_trace(target):
    is_tracing = threading.Event()

    def forward(m, x):
        is_tracing.set()
        time.sleep(0.2)
        return m.fc(x)

    model = net(forward, fc=nn.Linear(8, 4))
    fast = fxdnn.compile(model)
    with ThreadPoolExecutor(1) as pool:
        first = pool.submit(fast, X)
        assert is_tracing.wait(600) and fast.to(target).eval() is fast
        assert_close(first.result(), model(X))
