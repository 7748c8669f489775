"""Python state under `fxdnn.compile`: a change is seen, and an effect is kept or refused."""

import copy
import cProfile
import enum
import functools
import gc
import itertools
import os
import queue
import random
import sys
import threading
import types
from collections import OrderedDict
from dataclasses import dataclass

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from architectures import build, tensors_of
from eager_oracle import Fn, close, mlp, sees, through_both
from torch import nn
from torch.nn.utils import parametrizations, parametrize, prune

import fxdnn

SCALE, CALLS, SHIFT = 2.0, 0, torch.ones(8)
X = torch.linspace(-1, 1, 32).reshape(4, 8)


@pytest.fixture(autouse=True)
def _no_gradients():
    with torch.no_grad():
        yield


def module(forward, **attributes):
    model = type("Model", (nn.Module,), {"forward": forward})()
    for name, value in attributes.items():
        setattr(model, name, value)
    return model.eval()


def compilations():
    return fxdnn.cache_info().compilations


def follows(model, *edits):
    """Each edit changes eager's result and ours alike, and costs at most one compilation."""
    compiled = fxdnn.compile(model, (X,))
    close(compiled(X), last := model(X))
    for edit in edits:
        before = compilations()
        edit()
        for _ in range(2):
            close(compiled(X), expected := model(X))
        assert not torch.equal(expected, last)
        assert compilations() <= before + 1
        last = expected


def stays_compiled(model, x=X, at_most=0):
    """Also between eager calls. The first of those may fill a cache."""
    twin, compiled = copy.deepcopy(model), fxdnn.compile(model, (x,))
    before = compilations()
    for _ in range(3):
        for call in compiled, model:
            result = call(x)
            assert type(result) is torch.Tensor
            close(result, twin(x))
    assert compilations() <= before + at_most


def refused(model, cause, *args):
    with pytest.raises(fxdnn.FxdnnError, match=cause) as caught:
        fxdnn.compile(model, args or (X,))
    assert "torch.compile" in str(caught.value)


# Changes


def test_changed_attribute_is_ignored():
    class Head(nn.Linear):
        temperature = 1.0

        def forward(self, x):
            return super().forward(x) / self.temperature

    sees(lambda model: setattr(model, "temperature", 2.0), lambda: Head(64, 10).eval())


def test_global_hook_is_ignored():
    model, x = mlp(), torch.randn(4, 64)
    for compiled in fxdnn.compile(model, (x,)), fxdnn.compile(lambda x: model(x), (x,)):
        with nn.modules.module.register_module_forward_hook(lambda module, args, y: y * 2):
            close(compiled(x), model(x))
        close(compiled(x), model(x))


def test_function_ignores_eval_of_its_module():
    def check(compile):
        model, x = nn.Sequential(nn.Linear(64, 64), nn.Dropout(0.5)), torch.randn(4, 64)
        compiled = compile(lambda x: model(x) + 1, x)
        compiled(x)
        model.eval()
        close(compiled(x), model(x) + 1)

    through_both(check)


def test_other_enum_argument_is_ignored():
    Mode = enum.Enum("Mode", {"SINGLE": 1, "DOUBLE": 2})
    compiled = fxdnn.compile(lambda x, mode: x * mode.value, (X, Mode.SINGLE))
    close(compiled(X, Mode.SINGLE), X)
    with pytest.raises(fxdnn.FxdnnError, match="DOUBLE"):
        compiled(X, Mode.DOUBLE)


def test_an_argument_that_is_a_constant_object_is_followed():
    @dataclass(unsafe_hash=True)
    class Settings:
        scale: float

    torch.utils._pytree.register_constant(Settings)
    settings = Settings(2.0)
    compiled = fxdnn.compile(lambda x, settings: x * settings.scale, (X, settings))
    settings.scale = 3.0
    close(compiled(X, settings), X * 3)
    with pytest.raises(fxdnn.FxdnnError):
        compiled(X, Settings(2.0))


def test_values_nested_in_attributes():
    @dataclass(slots=True)
    class Slotted:
        power: int

    config = types.SimpleNamespace(table={"a": [1.0, 2.0]}, inner=Slotted(1), offsets=np.zeros(8, "float32"))

    def forward(self, x):
        (name, factors), c = next(iter(self.config.table.items())), self.config
        return x**c.inner.power * sum(factors) + len(name) + torch.tensor(c.offsets.tolist())

    follows(
        module(forward, config=config),
        lambda: config.table["a"].append(4.0),
        lambda: config.table.update(other=config.table.pop("a")),
        lambda: setattr(config.inner, "power", 2),
        lambda: config.offsets.fill(3),
    )


def test_a_value_that_is_equal_but_of_another_type():
    model = module(lambda self, x: (x > 0) * self.factor, factor=1)
    compiled = fxdnn.compile(model, (X,))
    model.factor = 1.0
    assert compiled(X).dtype == torch.float32


def test_adapters_that_a_flag_or_a_list_switches():
    def forward(self, x):
        return self.base(x) + sum(self.adapters[name](x) for name in self.active if not self.is_off)

    adapters = nn.ModuleDict({name: nn.Linear(8, 8) for name in "ab"})
    active = ["a"]
    model = nn.Sequential(module(forward, base=nn.Linear(8, 8), adapters=adapters, active=active, is_off=False))
    follows(model, lambda: active.append("b"), lambda: setattr(model[0], "is_off", True))


def test_an_item_that_moves_to_the_next_list_and_an_attribute_that_is_renamed():
    def forward(self, x):
        return x * len(self.first) + len(self.second) + hasattr(self, "new")

    model = module(forward, first=[1], second=[], old=True)
    follows(
        model, lambda: model.second.append(model.first.pop()), lambda: vars(model).update(new=vars(model).pop("old"))
    )


def test_a_replaced_forward_method_or_class():
    class Base(nn.Module):
        def act(self, x):
            return x.relu()

    class Layer(Base):
        def forward(self, x):
            return super().act(x) + 1

    model = nn.Sequential(Layer(), nn.Linear(8, 8))
    follows(
        model,
        lambda: setattr(Base, "act", lambda self, x: x.tanh()),
        lambda: setattr(Layer, "forward", lambda self, x: x * 3),
        lambda: setattr(model[0], "__class__", nn.Sigmoid),
        lambda: setattr(model[0], "forward", torch.sin),
        lambda: parametrize.register_parametrization(model[1], "weight", nn.Tanh()),
    )


def test_a_hook_and_what_it_closes_over():
    model, steering = nn.Sequential(nn.Linear(8, 8)), {"by": 1.0}
    follows(
        model,
        lambda: model[0].register_forward_hook(lambda module, args, y: y + steering["by"]),
        lambda: steering.update(by=5.0),
        lambda: setattr(model[0], "_forward_hooks", type(model._forward_hooks)()),
        lambda: model[0].register_forward_hook(lambda module, args, y: -y),
    )


def test_globals_closures_and_patched_functions(monkeypatch):
    layer, shift = nn.Linear(8, 8), torch.ones(8)

    @torch.no_grad()
    def helper(x):
        return F.relu(x) * SCALE

    def rebind():
        nonlocal layer, shift
        layer, shift = nn.Linear(8, 8), torch.randn(8)

    follows(
        lambda x: helper(layer(x)) + shift,
        lambda: monkeypatch.setitem(globals(), "SCALE", 3.0),
        rebind,
        lambda: shift.add_(1),
        lambda: layer.weight.neg_(),
        lambda: monkeypatch.setattr(F, "relu", torch.tanh),
    )


def test_partials_and_bound_methods():
    class Service:
        def __init__(self):
            self.model, self.scale = nn.Linear(8, 8), 1.0

        def predict(self, x, options):
            return self.model(x) * self.scale + options["shift"]

    service, options = Service(), {"shift": 0.0}
    follows(
        functools.partial(service.predict, options=options),
        lambda: setattr(service, "scale", 2.0),
        lambda: options.update(shift=1.0),
        lambda: setattr(service, "model", nn.Linear(8, 8)),
    )


def test_replaced_tensors_equal_values_and_unread_attributes_cost_no_compilation(monkeypatch):
    layer = nn.Linear(8, 8)
    model = module(lambda self, x: layer(x) * self.mask * self.scale + SHIFT, mask=torch.ones(8), scale=2.5, steps=0)
    compiled, before = fxdnn.compile(model, (X,)), compilations()
    for step in range(2):
        model.mask, model.scale, model.steps, model.note = torch.randn(8), float("2.5"), step + 1, [step]
        monkeypatch.setitem(globals(), "SHIFT", torch.randn(8))
        layer.load_state_dict(nn.Linear(8, 8).state_dict(), assign=True)
        close(compiled(X), model(X))
    assert compilations() == before


def test_one_tensor_in_two_attributes_that_part():
    shared = torch.ones(8)
    for name in "ab":
        model = module(lambda self, x: x * self.a + self.b, a=shared, b=shared)
        follows(model, functools.partial(setattr, model, name, torch.randn(8)))


def test_a_module_that_stands_in_two_places():
    layer = module(lambda self, x: x * self.scale, scale=2.0)
    follows(nn.Sequential(layer, nn.Tanh(), layer), lambda: setattr(layer, "scale", 3.0))


def test_an_attribute_in_a_branch_of_cond():
    def forward(self, x):
        return torch.cond(x.abs().sum() > 0, lambda x: self.layer(x) * self.scale, lambda x: x - 1, (x,))

    model = module(forward, scale=2.0, layer=nn.Linear(8, 8))
    compiled = fxdnn.compile(model, (X,))
    model.scale = 3.0
    close(compiled(X), model.layer(X) * 3)


def test_an_attribute_that_only_another_size_reads():
    model = module(lambda self, x: x * self.scale if x.shape[0] == 1 else x + 1, scale=2.0)
    compiled = fxdnn.compile(model, (X,), dynamic_shapes=({0: torch.export.Dim.AUTO},))
    for model.scale in 2.0, 3.0:
        close(compiled(X[:1]), model(X[:1]))


def test_the_default_dtype():
    compiled = fxdnn.compile(lambda x: x + torch.ones(8), (X,))
    try:
        torch.set_default_dtype(torch.float64)
        assert compiled(X).dtype == torch.float64
    finally:
        torch.set_default_dtype(torch.float32)
    assert compiled(X).dtype == torch.float32


def test_save_writes_the_model_as_it_is_now(tmp_path):
    model = module(lambda self, x: x * self.scale, scale=2.0)
    compiled = fxdnn.compile(model, (X,))
    model.scale = 3.0
    compiled.save(tmp_path / "model.fxdnn")
    close(fxdnn.load(tmp_path / "model.fxdnn")(X), X * 3)


@pytest.mark.parametrize("read", [float, torch.Tensor.item, lambda t: (t * 2).item(), lambda t: t.tolist()[0]])
def test_a_tensor_whose_value_python_reads(read):
    model = module(lambda self, x: x * read(self.scale), scale=torch.tensor([2.0]))
    follows(model, lambda: model.scale.add_(1), lambda: setattr(model, "scale", torch.tensor([5.0])))


def test_a_tensor_that_stands_for_a_number_or_a_shape():
    stop, shifts, weights = torch.tensor(2), torch.tensor(1), [nn.Parameter(torch.ones(8)), torch.ones(2)]
    follows(
        lambda x: (x * weights[0]).roll(shifts, 1)[:, :stop].sum(1) * len(weights[1]),
        lambda: stop.add_(1),
        lambda: shifts.add_(1),
        lambda: setattr(weights[0], "data", torch.randn(8)),
        lambda: weights[1].resize_(3),
    )


def test_settings_in_modules_classes_threads_and_the_environment(monkeypatch):
    class Defaults:
        scale = 1.0

    def scale_in(settings):
        return settings.scale

    def forward(self, x):
        import settings_of_a_test

        shift = float(os.environ.get("SHIFT_OF_A_TEST", "0"))
        return x * scale_in(self.defaults) * settings_of_a_test.scale * self.local.scale + shift

    monkeypatch.setitem(sys.modules, "settings_of_a_test", settings := types.ModuleType("settings_of_a_test"))
    model = module(forward, defaults=Defaults, local=threading.local())
    settings.scale = model.local.scale = 1.0
    edits = (functools.partial(setattr, owner, "scale", 2.0) for owner in (Defaults, settings, model.local))
    follows(model, *edits, lambda: monkeypatch.setenv("SHIFT_OF_A_TEST", "1"))


def test_under_a_profiler_all_that_can_be_reached_is_followed():
    layer = prune.l1_unstructured(nn.Linear(8, 8), "weight", 0.5)
    model = module(lambda self, x: self.layer(x) * self.scale, layer=layer, scale=2.0)
    sys.setprofile(hook := lambda *_: None)
    try:
        compiled = fxdnn.compile(model, (X,))
        assert sys.getprofile() is hook
    finally:
        sys.setprofile(None)
    model.scale = 3.0
    close(compiled(X), model(X))


def test_cprofile_is_paused_for_a_trace_so_unread_attributes_do_not_count():
    model = module(lambda self, x: x * self.scale, scale=2.0, unread=1)
    with cProfile.Profile() as profile:
        compiled = fxdnn.compile(model, (X,))
        compilations()
    assert compilations.__code__ in [entry.code for entry in profile.getstats()]
    model.unread, before = 2, compilations()
    close(compiled(X), model(X))
    assert compilations() == before
    model.scale = 3.0
    close(compiled(X), model(X))


@pytest.mark.slow
@pytest.mark.parametrize("name", ["bert", "gpt2", "llama", "t5"])
def test_transformers_installs_its_hooks_and_its_config_is_followed(name):
    model, inputs = build(name)
    given = inputs() | {"use_cache": False}
    compiled, before = fxdnn.compile(model, (), given), compilations()
    for model.config.output_hidden_states in True, True, False:
        for got, expected in zip(tensors_of(compiled(**given)), tensors_of(model(**given)), strict=True):
            close(got, expected)
    assert compilations() <= before + 2


# Effects that are refused


def test_counter_in_forward_never_advances():
    class Stream(nn.Embedding):
        position = 0

        def forward(self, x):
            self.position += 1
            return x + self.weight[self.position]

    refused(model := Stream(16, 8), r"changes self\.position")
    assert "position" not in vars(model)
    assert not {"__getattribute__", "__setattr__"} & vars(Stream).keys()


def test_write_to_list_argument_is_dropped():
    def step(x, cache):
        cache[0] = cache[0] + x
        return cache[0] * 2

    refused(step, r"assigns to args\[1\]\[0\]", X, cache := [zeros := torch.zeros(8)])
    refused(lambda x, seen: seen.update(n=1) or x + 1, "adds to", X, seen := {})
    assert cache[0] is zeros
    assert not seen


def test_feature_hook_is_left_with_a_fake_tensor():
    model, x, features = mlp(), torch.randn(4, 64), {}
    compiled = fxdnn.compile(model, (x,))
    with model[1].register_forward_hook(lambda module, args, result: features.update(hidden=result)):
        refused(model, "features", x)
        with pytest.raises(fxdnn.FxdnnError, match="features"):
            compiled(x)
        assert not features
    close(compiled(x), model(x))


def _counts_in_a_global(self, x):
    global CALLS
    CALLS += 1


def _counts_in_its_class(self, x):
    type(self).calls = getattr(type(self), "calls", 0) + 1


def _adds_to_a_lazy_tensor(self, x):
    if self.last is None:
        self.last = torch.zeros(8)
    x.add(self.last.add_(1))


def _initializes_from_its_first_input(self, x):
    if self.last is None:
        self.layer.bias.copy_(x.mean(0))
        self.last = True


def _fills_a_tensor_and_keeps_it(self, x):
    self.last = torch.zeros(4, 8)
    self.last[0] = x[0]
    self.last.sum()


EFFECTS = {
    "activation": lambda self, x: setattr(self, "last", x * 2),
    "new attribute": lambda self, x: setattr(self.layer, "kept", {"x": (x,)}),
    "past setattr": lambda self, x: object.__setattr__(self, "kept", x * 2),
    "result of weights": lambda self, x: setattr(self, "last", self.layer.weight.norm()),
    "first input": lambda self, x: self.last is None and setattr(self, "last", x + 1),
    "lazy noise": lambda self, x: self.last is None and setattr(self, "last", torch.randn(8)),
    "log": lambda self, x: self.log.append(len(x)),
    "queue": lambda self, x: self.queue.put(x * 2),
    "buffer of a submodule": lambda self, x: setattr(self.layer, "count", self.layer.count + 1),
    "random": lambda self, x: random.random(),
    "numpy's random": lambda self, x: np.random.rand(),
    "seed": lambda self, x: torch.manual_seed(1),
    "data": lambda self, x: setattr(self.layer.bias, "data", self.layer.bias * 2),
    "iterator": lambda self, x: next(self.ticks),
    "global": _counts_in_a_global,
    "class": _counts_in_its_class,
    "lazy tensor": _adds_to_a_lazy_tensor,
    "initialization": _initializes_from_its_first_input,
    "filled tensor": _fills_a_tensor_and_keeps_it,
}


@pytest.mark.parametrize("name", EFFECTS)
def test_an_effect_is_refused_and_leaves_nothing_behind(name):
    layer = nn.Linear(8, 8)
    layer.register_buffer("count", count := torch.zeros(()))
    attributes = {"layer": layer, "last": None, "log": [], "queue": queue.Queue(), "ticks": itertools.count()}
    model = module(lambda self, x: (self.effect(x), self.layer(x))[1], **attributes)
    type(model).effect = EFFECTS[name]

    def state():
        held = [{key: id(value) for key, value in vars(owner).items()} for owner in (model, layer, type(model))]
        return held, random.getstate(), np.random.get_state()[1].tolist(), CALLS, layer.bias.tolist()

    before = state()
    refused(model, "cannot compile Model")
    assert state() == before
    assert not model.log
    assert model.queue.empty()
    assert layer.count is count
    assert next(model.ticks) == 0


def test_a_first_call_that_differs_from_the_rest_is_refused():
    def forward(self, x):
        result, self.is_first = x + 1 if self.is_first else x + 2, False
        return result

    refused(model := module(forward, is_first=True), "is_first")
    assert model.is_first


def test_a_trace_that_fails_leaves_nothing_behind():
    def forward(self, x):
        self.seen.append(x)
        return x if x.sum() > 0 else -x

    model = module(forward, seen=(seen := []))
    with pytest.raises(fxdnn.FxdnnError, match="cannot trace"):
        fxdnn.compile(model, (X,))
    assert model.seen is seen
    assert not seen


# Effects that are kept, or harmless


def test_a_flag_is_set_and_set_again():
    model = module(lambda self, x: setattr(self, "has_run", True) or x + 1, has_run=False)
    compiled = fxdnn.compile(model, (X,))
    for _ in range(2):
        compiled(X)
        assert model.has_run
        model.has_run = False


def test_a_flag_is_set_by_a_model_with_dynamic_sizes():
    """The second of the two runs knows more of the sizes, and so is spelled otherwise."""

    def forward(self, x, y):
        self.has_run = True
        steps = torch.arange(y.shape[1])[None, :]
        return (x + y + torch.ones(9)[: y.shape[1]]).reshape(-1, y.shape[1]) + steps if y.shape[1] < 9 else x

    model, x = module(forward, has_run=False), X[:3, :5].clone()
    compiled = fxdnn.compile(model, (X, X), dynamic_shapes=True)
    assert model.has_run
    torch.testing.assert_close(compiled(x, x), model(x, x))


def test_an_object_among_the_results_is_named():
    class Cache:
        pass

    with pytest.raises(fxdnn.FxdnnError, match=r"returns an object of the class Cache, .* use_cache=False"):
        fxdnn.compile(lambda x: (x, Cache()), (X,))


def test_buffers_that_are_assigned_in_any_order():
    def forward(self, x):
        oldest = self.previous
        self.current, self.previous = x + 1, self.current
        return oldest

    model = module(forward, current=nn.Buffer(torch.ones(4, 8)), previous=nn.Buffer(torch.zeros(4, 8)))
    twin, compiled = copy.deepcopy(model), fxdnn.compile(model, (X,))
    for step in range(4):
        close(compiled(X * step), twin(X * step))


def test_tracing_writes_to_no_tensor_that_a_function_closes_over():
    norm, count = nn.BatchNorm1d(8), torch.zeros(())
    twin, compiled = copy.deepcopy(norm), fxdnn.compile(lambda x: norm(x) + count.add_(1), (X,))
    assert count == norm.num_batches_tracked == 0
    for step in 1, 2:
        close(compiled(X), twin(X) + step)
    close(norm.running_mean, twin.running_mean)
    assert count == norm.num_batches_tracked == 2


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("training", [False, True])
@pytest.mark.parametrize(
    "wrap",
    [
        lambda layer: prune.l1_unstructured(layer, "weight", 0.5),
        nn.utils.weight_norm,
        nn.utils.spectral_norm,
        parametrizations.weight_norm,
        parametrizations.spectral_norm,
    ],
)
def test_weights_that_are_computed_in_each_call(wrap, training):
    stays_compiled(nn.Sequential(wrap(nn.Linear(8, 8)), nn.Tanh()).train(training))


def test_an_lstm_keeps_its_flat_weights():
    model = Fn(lambda lstm, x: lstm(x)[0], nn.LSTM(8, 8))
    stays_compiled(model)
    assert all(type(weight) is nn.Parameter for weight in model.layers[0]._flat_weights)


@functools.cache
def _ramp(length):
    return torch.arange(length)


def _caches_in_an_attribute(self, x):
    if self.length < x.shape[1]:
        self.length, self.table = x.shape[1], torch.arange(x.shape[1]).to(x) * torch.tensor([0.5])
    return x + self.table


def _caches_in_a_dict(self, x):
    if x.shape not in self.tables:
        self.tables[x.shape] = x.new_ones(x.shape).triu_()
    return x * self.tables[x.shape]


def _caches_in_a_buffer(self, x):
    if not hasattr(self, "mask"):
        self.register_buffer("mask", torch.ones(4, 8).tril(), persistent=False)
    return x * self.mask


def _moves_an_attribute(self, x):
    self.table = self.table.to(x.device)
    return x + self.table


@pytest.mark.parametrize(
    "forward",
    [_caches_in_an_attribute, _caches_in_a_dict, _caches_in_a_buffer, _moves_an_attribute, lambda _, x: x + _ramp(8)],
)
def test_a_lazily_filled_cache(forward):
    stays_compiled(module(forward, length=0, table=torch.ones(8), tables={}), at_most=1)


def test_hooks_that_the_first_call_installs():
    def forward(self, x):
        if not self.is_hooked:
            self.layer.register_forward_hook(lambda module, args, y: y * 2)
            self.is_hooked = True
        return self.layer(x)

    stays_compiled(model := module(forward, layer=nn.Linear(8, 8), is_hooked=False))
    assert len(model.layer._forward_hooks) == 1


def test_two_compiled_models_of_one_module_leave_each_other_alone():
    model = module(lambda self, x: x * self.factors[0], factors=(factors := [2.0]))
    both, before = [fxdnn.compile(model, (X,)) for _ in range(2)], compilations()
    for compiled in both * 2:
        compiled(X)
    assert compilations() == before
    assert model.factors is factors


COLLECTIONS = 0


def test_the_garbage_collectors_callbacks_are_no_effects_of_the_model():
    def count(phase, info):
        global COLLECTIONS
        COLLECTIONS += 1

    def forward(x):
        return x + len([[] for _ in range(10_000)])

    gc.callbacks.append(count)
    try:
        compiled = fxdnn.compile(forward, (x := torch.randn(4),))
    finally:
        gc.callbacks.remove(count)
    assert gc.isenabled() and torch.equal(compiled(x), forward(x))


def test_a_counter_of_a_package_that_only_could_run_is_no_effect():
    from hypothesis import register_random

    def forward(x):
        if x.dim() > 1:
            register_random(x)
        return torch.cond(x.sum() > 0, torch.sin, torch.cos, (x,))

    x = torch.randn(4)
    torch.testing.assert_close(fxdnn.compile(forward, (x,))(x), forward(x))


def registering(result, registry):
    source = f"def forward(self, x):\n if int not in DONE: DONE.add(int)\n return {result}"
    exec(source, scope := {"DONE": registry})
    return module(scope["forward"])


def test_a_library_may_register_more_classes():
    model = registering("x + ('on' in DONE)", registry := {int})
    fast, before = fxdnn.compile(model, (X,)), compilations()
    registry.add(float)
    close(fast(X), X)
    assert compilations() == before
    follows(model, lambda: registry.add("on"), lambda: registry.remove("on"))


def test_other_sets_of_classes_are_followed():
    follows(registering("x * len(DONE)", registry := {int}), lambda: registry.add(float))
    follows(module(eval("lambda self, x: x + (str in ON)", {"ON": registry})), lambda: registry.add(str))


def test_cond_does_not_follow_a_package_to_all_that_it_can_reach():
    scope = {"everything": (everything := types.SimpleNamespace(count=0)), "SCALE": 2.0}
    exec(compile("def branch(x): return x * SCALE\ndef idle(): return everything", "site-packages/p.py", "exec"), scope)
    model = module(lambda self, x: torch.cond(x.sum() < 1e9, self.branch, self.branch, (x,)), branch=scope["branch"])
    model.idle = scope["idle"]
    compiled, before = fxdnn.compile(model, (X,)), compilations()
    everything.count += 1
    close(compiled(X), X * 2)
    assert compilations() == before
    scope["SCALE"] = 3.0
    close(compiled(X), X * 3)


def test_a_new_order_of_the_same_entries_is_followed():
    steps = OrderedDict(first=torch.relu, second=torch.neg)
    model = module(lambda self, x: functools.reduce(lambda y, step: step(y), self.steps.values(), x), steps=steps)
    follows(model, lambda: steps.move_to_end("first"))
