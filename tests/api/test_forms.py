"""`fxdnn.compile` without an example, and with `dynamic_shapes=True`."""

import copy
import pickle
import threading
from collections import UserDict
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
import torch
from models import net
from torch import nn
from torch.export import Dim, ShapesCollection
from torch.testing import assert_close

import fxdnn


class Batch(UserDict):
    def __getattr__(self, name):
        if name == "data" or name not in self.data:
            raise AttributeError(name)
        return self.data[name]


class Encoder(nn.Module):
    def __init__(self):
        super().__init__()
        self.fc = nn.Linear(8, 4)

    def forward(self, x=None, mask=None, **kwargs):
        y = self.fc(x) * kwargs.get("scale", 1)
        return (y if mask is None else y * mask) + kwargs.get("shift", 0)


@contextmanager
def compiling(times):
    before = fxdnn.cache_info().compilations
    yield
    assert fxdnn.cache_info().compilations - before == times


def rows(count, width=8):
    return torch.randn(count, width)


def test_it_compiles_at_the_first_call_for_all_sizes_and_again_for_other_keywords():
    model = Encoder()
    with compiling(0):
        fast = fxdnn.compile(model)
    with compiling(1):
        for x in (torch.randn(3, 5, 8), torch.randn(7, 2, 8)):
            assert_close(fast(x=x), model(x=x))
    with compiling(1):
        for count in (3, 6):
            x, mask, shift = rows(count), rows(count, 1), rows(count, 4)
            assert_close(fast(x=x, mask=mask, shift=shift), model(x, mask, shift=shift))
            assert_close(fast(shift=shift, mask=mask, x=x), model(x, mask, shift=shift))
    with compiling(0):
        assert_close(fast(x=(x := torch.randn(2, 2, 8))), model(x))


def test_each_form_of_a_call_gets_eagers_answer():
    def function(x, factor=1, **more):
        x = torch.cat([*(x.values() if isinstance(x, dict) else x if isinstance(x, list) else [x]), *more.values()])
        return 1 / (x * factor)

    fast, a, b = fxdnn.compile(function), torch.arange(1, 4), torch.arange(5, 7)
    calls = [((a, factor), {}) for factor in (0.0, -0.0, float("nan"), torch.tensor(2))]
    calls += [((x,), {}) for x in (a, a.double(), a[:, None], [a, b], {"a": a, "b": b}, {"b": b, "a": a})]
    calls += [((a,), {"p": a, "q": b}), ((a,), {"q": b, "p": a})]
    with pytest.warns(UserWarning, match="compiled this model 9 times"):
        for args, kwargs in calls:
            assert_close(fast(*args, **kwargs), function(*args, **kwargs), equal_nan=True)
    with compiling(0):
        for args, kwargs in calls:
            assert_close(fast(*args, **kwargs), function(*args, **kwargs), equal_nan=True)


def test_the_oldest_form_makes_room(monkeypatch):
    monkeypatch.setattr("fxdnn.live.forms._MAX_FORMS", 2)
    fast, x = fxdnn.compile(lambda x, n: x + n), torch.ones(2)
    with compiling(4):
        for n in (1, 2, 3, 2, 1):
            assert_close(fast(x, n), x + n)


@pytest.mark.parametrize("kind", [dict, Batch])
def test_a_mapping_as_the_example_is_its_keywords(kind):
    model = Encoder()
    with compiling(1):
        fast = fxdnn.compile(model, kind(x=rows(3), shift=rows(3, 4)), dynamic_shapes=True)
    with compiling(0):
        batch = kind(x=rows(5), shift=rows(5, 4))
        assert_close(fast(**batch), model(**batch))
    assert_close(fast(batch["x"], scale=2), model(batch["x"], scale=2))


ROWS = {0: Dim("rows", max=9)}


@pytest.mark.parametrize(
    "shapes",
    [
        {"x": ROWS, "shift": ROWS, "scale": None},
        {"x": ROWS, "kwargs": {"shift": ROWS, "scale": None}},
        (ROWS, {"shift": ROWS, "scale": None}),
        ShapesCollection,
    ],
)
def test_shapes_for_collected_keywords(shapes):
    model, example = Encoder(), {"shift": rows(3, 4), "x": rows(3), "scale": 2}
    if shapes is ShapesCollection:
        shapes = ShapesCollection()
        shapes[example["x"]] = shapes[example["shift"]] = ROWS
    with compiling(1):
        fast = fxdnn.compile(model, (), example, dynamic_shapes=shapes)
        call = {"x": rows(5), "shift": rows(5, 4), "scale": 2}
        assert_close(fast(**call), model(**call))
    assert "forward" not in vars(model)
    with pytest.raises(fxdnn.FxdnnError, match="9 or less"):
        fast(x=rows(10), shift=rows(10, 4), scale=2)


def test_a_branch_on_the_size_of_a_collected_keyword_and_a_new_forward_are_followed():
    model = net(lambda m, **kwargs: kwargs["x"] * (2 if kwargs["x"].shape[0] > 4 else 3))
    fast = fxdnn.compile(model)
    for x in (rows(3), rows(6), rows(2)):
        assert_close(fast(x=x), model(x=x))
    type(model).forward = lambda m, **kwargs: -kwargs["x"]
    assert_close(fast(x=x), -x)
    model.forward = lambda **kwargs: kwargs["x"] + 1
    assert_close(fast(x=x), x + 1)
    model.forward = lambda **kwargs: kwargs["x"] + 2
    assert_close(fast(x=x), x + 2)


def test_a_user_dict_as_an_argument(tmp_path):
    model = net(lambda m, batch: m.fc(batch.x) + batch["shift"] * isinstance(batch, Batch), fc=nn.Linear(8, 4))
    fast = fxdnn.compile(model)
    with compiling(1):
        for count in (3, 5):
            batch = Batch(x=rows(count), shift=rows(count, 4))
            assert_close(fast(batch), model(batch))
    assert_close(copy.deepcopy(fast)(batch), model(batch))
    assert torch.utils._pytree.tree_leaves(batch)[0] is batch


def test_a_call_that_the_model_rejects_spoils_no_other():
    model = nn.Sequential(nn.Linear(8, 4))
    fast = fxdnn.compile(model)
    for _ in range(2):
        with pytest.raises(fxdnn.FxdnnError, match="cannot trace Sequential"):
            fast(rows(3, 7))
        assert_close(fast(x := rows(3)), model(x))
    model[0] = nn.Linear(7, 4)
    assert_close(fast(x := rows(3, 7)), model(x))


def test_a_function_of_no_arguments(tmp_path):
    weight = torch.randn(3)
    assert fxdnn.compile(lambda: weight * 2).explain().rows is not None
    fxdnn.compile(lambda: weight * 2).save(tmp_path / "m.fxdnn")
    for compiled in (fxdnn.compile(lambda: weight * 2), fxdnn.load(tmp_path / "m.fxdnn")):
        assert_close(compiled(), weight * 2)


def test_save_explain_and_copies_before_and_after_the_first_call(tmp_path):
    model, x, path = Encoder(), rows(3), tmp_path / "m.fxdnn"
    fast = fxdnn.compile(model)
    for action in (fast.explain, lambda: fast.save(path)):
        with pytest.raises(fxdnn.FxdnnError, match="call the model first"):
            action()
    assert not path.exists()
    assert_close(pickle.loads(pickle.dumps(fast))(x), model(x))
    assert fast.explain(x).rows
    fast(x=x, scale=2)
    with pytest.raises(fxdnn.FxdnnError):
        fast.explain(profile=True)
    twin = copy.deepcopy(fast)
    assert len(twin.explain().rows) == len(fast.explain().rows)
    twin.save(path)
    assert_close(fxdnn.load(path)(x=(x := rows(6)), scale=2), model(x, scale=2))


def test_concurrent_first_calls_compile_each_form_once():
    model, start = Encoder(), threading.Barrier(4)
    fast, calls = fxdnn.compile(model), [{"x": rows(2 + i), "scale": 2 + i % 2} for i in range(4)]

    def work(call):
        start.wait()
        return fast(**call)

    with compiling(2), ThreadPoolExecutor(4) as pool:
        assert_close(list(pool.map(work, calls)), [model(**call) for call in calls])


def test_an_argument_that_cannot_be_traced_is_named():
    def apply(x, layer):
        return layer(x)

    x = rows(2)
    for call, message in [
        (lambda: fxdnn.compile(apply, (x, nn.Linear(8, 4))), r"args\[1\] is a module, .* closes over it"),
        (lambda: fxdnn.compile(apply)(x, layer=[nn.Linear(8, 4)]), r"kwargs\['layer'\]\[0\] is a module"),
        (lambda: fxdnn.compile(apply)(x.numpy(), None), r"args\[0\] is a ndarray"),
        (lambda: fxdnn.compile(apply)(x), "missing a required argument"),
        (lambda: fxdnn.compile(apply, dynamic_shapes="all"), "must be True, a dict or a tuple, not a str"),
    ]:
        with pytest.raises(fxdnn.FxdnnError, match=message):
            call()


def test_the_call_that_traces_a_changed_model_keeps_its_keywords_apart():
    class Difference(torch.nn.Module):
        scale = 1

        def forward(self, b, a):
            return (b - a) * self.scale

    model, a, b = Difference(), torch.randn(3), torch.randn(3)
    compiled = fxdnn.compile(model)
    for model.scale in 1, 2:
        torch.testing.assert_close(compiled(b=b, a=a), model(b=b, a=a))
