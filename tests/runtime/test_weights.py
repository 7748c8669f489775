"""Weights stay live: every change is seen by the next call, and nothing else repacks."""

import gc
import weakref

import pytest
import torch
import torch.nn.functional as F
from models import assert_matches, both_entry_points, mlp, net, small_cnn, through_backend
from torch import nn

import fxdnn
from fxdnn.runtime import torch_internals
from fxdnn.runtime.weights import cache


@pytest.fixture
def preparations(monkeypatch):
    """A weak reference to each version of weights that was prepared."""
    made, make = [], cache.WeightCache._make

    def counted(self, *args):
        entry = make(self, *args)
        if entry.values:
            made.append(weakref.ref(entry))
        return entry

    monkeypatch.setattr(cache.WeightCache, "_make", counted)
    return made


def step(optimizer, **options):
    def change(model):
        for parameter in model.parameters():
            parameter.grad = torch.ones_like(parameter)
        optimizer(model.parameters(), lr=0.1, **options).step()

    return change


def new_statistics(model):
    model.train()(torch.randn(4, 3, 8, 8) + 3)
    model.eval()


def edit(model):
    with torch.no_grad():
        model[0].weight[0].mul_(-3)


def new_parameter(model):
    model[5].weight = nn.Parameter(torch.randn(10, 256))


def new_storage(model):
    model[5].weight.data = torch.randn(10, 256)


def new_module(model):
    model[2] = nn.Tanh().eval()


CHANGES = {
    "load_state_dict": lambda model: model.load_state_dict(small_cnn().state_dict()),
    "assign": lambda model: model.load_state_dict(small_cnn().state_dict(), assign=True),
    "sgd": step(torch.optim.SGD),
    "fused_adam": step(torch.optim.Adam, fused=True),
    "statistics": new_statistics,
    "edit": edit,
    "new_parameter": new_parameter,
    "new_storage": new_storage,
    "new_module": new_module,
    "data": lambda model: model[0].weight.data.mul_(-2),
    "numpy": lambda model: model[1].running_var.numpy().__imul__(3),
    "storage": lambda model: model[0].weight.untyped_storage().fill_(0),
    "swap": lambda model: torch.utils.swap_tensors(model[5].weight, nn.Parameter(torch.randn(10, 256))),
}


@both_entry_points
def test_the_next_call_sees_each_change(build, preparations):
    model, x = small_cnn(), torch.randn(2, 3, 8, 8)
    compiled = build(model, (x,))
    assert_matches(compiled, model, x)
    for name, change in CHANGES.items():
        before, count = model(x).detach(), len(preparations)
        torch.manual_seed(count + 10)
        change(model)
        assert not torch.allclose(model(x), before), name
        assert_matches(compiled, model, x)
        assert_matches(compiled, model, x)
        assert len(preparations) == count + 1, name


@both_entry_points
def test_replaced_weights_and_their_packed_copies_are_freed(build, preparations):
    model, x = mlp(), torch.randn(4, 8)
    compiled = build(model, (x,))
    assert_matches(compiled, model, x)
    old = weakref.ref(model[0].weight)
    model.load_state_dict(mlp().state_dict(), assign=True)
    assert_matches(compiled, model, x)
    gc.collect()
    assert old() is None and [entry() is not None for entry in preparations] == [False, True]


def test_a_converted_or_switched_module_is_traced_again():
    model, x = nn.Sequential(nn.Conv2d(3, 8, 3), nn.Dropout(0.5)).eval(), torch.randn(2, 3, 8, 8)
    compiled = fxdnn.compile(model, (x,))
    for change in (model.eval, lambda: model.to(memory_format=torch.channels_last), model.train):
        change()
        assert_matches(compiled, model, x)


def test_tied_weights_may_come_apart():
    model, x = nn.Sequential(nn.Linear(8, 8), nn.Tanh(), nn.Linear(8, 8)).eval(), torch.randn(4, 8)
    model[2].weight = model[0].weight
    compiled = fxdnn.compile(model, (x,))
    assert str(compiled.graph_for(x)).count("onednn.reorder") <= 1
    assert_matches(compiled, model, x)
    model[0].weight = nn.Parameter(torch.randn(8, 8))
    assert_matches(compiled, model, x)


def test_an_optimizer_of_another_model_repacks_nothing(preparations):
    model, x = mlp(), torch.randn(4, 8)
    compiled = fxdnn.compile(model, (x,))
    compiled(x)
    CHANGES["fused_adam"](mlp())
    compiled(x)
    assert len(preparations) == 1


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.fc = nn.Linear(8, 8)

    def forward(self, x):
        return self.fc(x).relu()


def test_two_instances_share_a_graph_and_never_repack(preparations):
    models, x = [Block().eval(), Block().eval()], torch.randn(4, 8)
    compiled, graphs = [through_backend(model, ()) for model in models], set()
    for _ in range(3):
        for index in range(2):
            assert_matches(compiled[index], models[index], x)
            graphs.add(fxdnn.last_executed_graph())
    assert len(graphs) == 1 and len(preparations) == 2
    del compiled[1], models[1]
    gc.collect()
    assert [entry() is not None for entry in preparations] == [True, False]


@both_entry_points
def test_a_buffer_written_through_its_view_is_no_weight(build):
    def forward(m, x):
        m.row.add_(1)
        return F.linear(x, m.table)

    table = torch.zeros(4, 8)
    model, x = net(forward, table=table, row=table[0]), torch.ones(2, 8)
    compiled = build(model, (x,))
    with torch.no_grad():
        assert [compiled(x)[0, 0].item() for _ in range(3)] == [8, 16, 24]


def test_a_written_argument_must_not_be_a_weight():
    model = net(lambda m, x: m.fc(x.add_(1)), fc=nn.Linear(8, 4))
    compiled, before = fxdnn.compile(model, (torch.randn(4, 8),)), model.fc.weight.clone()
    with pytest.raises(fxdnn.FxdnnError, match="'x' may be written, but shares memory with a weight"):
        compiled(model.fc.weight.detach())
    assert torch.equal(model.fc.weight, before)


def test_graphs_of_one_model_share_packed_weights_but_never_stale_ones(preparations):
    model = nn.Linear(256, 512, bias=False).eval()
    inputs = [torch.randn(rows, 256) for rows in (4, 5, 6)]
    programs = [fxdnn.compile(model, (x,)) for x in inputs]
    for compiled, x in zip(programs[:2], inputs, strict=False):
        assert_matches(compiled, model, x)
    model.weight.data[100, 7] += 1
    assert_matches(programs[2], model, inputs[2])
    first, second, third = (max(entry().values, key=torch.numel) for entry in preparations)
    assert first is second and third is not first


class _Subclass(torch.Tensor):
    pass


def _regrow(weight):
    weight.untyped_storage().resize_(1 << 16)


LAYOUT_CHANGES = {
    "strides": lambda weight: weight.t_(),
    "shape": lambda weight: weight.resize_(2, 8),
    "offset": lambda weight: weight.as_strided_((4, 4), (4, 1), 1),
    "dtype": lambda weight: setattr(weight, "data", weight.view(torch.int32)),
    "negation": lambda weight: setattr(weight, "data", torch._neg_view(weight)),
    "storage": lambda weight: weight.set_(torch.zeros(4, 4)),
    "memory": _regrow,
    "shared": lambda weight: weight.share_memory_(),
    "swap": lambda weight: torch.utils.swap_tensors(weight, torch.zeros(4, 4)),
    "class": lambda weight: setattr(weight, "__class__", _Subclass),
}


@pytest.mark.parametrize("change", LAYOUT_CHANGES.values(), ids=LAYOUT_CHANGES)
def test_a_snapshot_shows_each_change_but_that_of_values(change):
    weights = [torch.zeros(32)[:16].view(4, 4).detach() for _ in range(600)]
    is_same = torch_internals.snapshot(weights)
    weights[-1].add_(1)
    assert is_same()
    change(weights[-1])
    assert not is_same()


def test_sizes_that_lie_outside_a_tensor_get_no_snapshot():
    assert torch_internals.snapshot([torch.zeros((2,) * 6)]) is None


@both_entry_points
@torch.no_grad()
def test_a_change_among_many_weights_is_seen_after_calls_without_one(build):
    model, x = nn.Sequential(*(nn.Linear(8, 8) for _ in range(cache._WORTH_A_SNAPSHOT))).eval(), torch.randn(2, 8)
    last, compiled = model[-1], build(model, (x,))
    for change in (
        lambda: setattr(last.weight, "data", torch.randn(8, 8)),
        lambda: setattr(last.weight, "data", last.weight.data.t()),
        lambda: setattr(last, "bias", nn.Parameter(torch.randn(8))),
        lambda: last.weight.data.mul_(2),
    ):
        for _ in range(3):
            before = compiled(x)
        change()
        assert not torch.allclose(model(x), before)
        assert_matches(compiled, model, x)
