"""Helpers for tests that compile a model and compare it with eager."""

import copy
from collections import Counter

import pytest
import torch
from support import assert_same
from torch import nn
from torch.utils import _pytree as pytree

import fxdnn


def through_compile(model, args, **options):
    return fxdnn.compile(model, args, **options)


def through_backend(model, args, **options):
    return torch.compile(model, backend="fxdnn", options=options, fullgraph=True)


both_entry_points = pytest.mark.parametrize("build", [through_compile, through_backend])


def net(forward, **parts):
    """An eval-mode module of its own class. Plain tensors become buffers."""
    module = type("Net", (nn.Module,), {"forward": forward})()
    for name, part in parts.items():
        if isinstance(part, nn.Module | nn.Parameter):
            setattr(module, name, part)
        else:
            module.register_buffer(name, part)
    return module.eval()


def trained(norm):
    """A batch norm that is far from the identity."""
    with torch.no_grad():
        norm.running_mean.normal_()
        norm.running_var.uniform_(0.5, 2)
        norm.weight.uniform_(0.5, 2)
        norm.bias.normal_()
    return norm


def small_cnn():
    return nn.Sequential(
        *(nn.Conv2d(3, 16, 3, padding=1), trained(nn.BatchNorm2d(16)), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Flatten(), nn.Linear(16 * 4 * 4, 10)),
    ).eval()


def mlp():
    return nn.Sequential(nn.Linear(8, 16), nn.ReLU(), nn.Linear(16, 4)).eval()


def observed(call, args):
    """The outputs and then the arguments, flattened, of a seeded call."""
    torch.manual_seed(1)
    with torch.no_grad():
        return pytree.tree_leaves((call(*args), args))


def assert_matches(compiled, model, *args):
    """For models without state that a call changes."""
    assert_same(observed(compiled, copy.deepcopy(args)), observed(model, copy.deepcopy(args)))


def check(model, *args, build=through_compile, **options):
    """Compiles, compares two calls with eager's, and returns the graph that ran."""
    twin = copy.deepcopy(model)
    compiled = build(model, copy.deepcopy(args), **options)
    for _ in range(2):
        assert_same(observed(compiled, copy.deepcopy(args)), observed(twin, copy.deepcopy(args)))
    graph = fxdnn.last_executed_graph()
    assert graph is not None
    return graph


def op_counts(graph):
    """How often each op stands in the functions that run on every call."""
    bodies = [op for op in graph.ops if op.name == "func.func" and op.sym_name.data != "prepare"]
    return Counter(op.name for body in bodies for op in body.walk())


_BOOKKEEPING = ("aten::empty", "aten::as_strided", "aten::alias", "aten::detach")


def profiled(call, *args):
    """The names of what a warm call runs: fxdnn's ops, and ATen's but for allocations and views."""
    with torch.no_grad():
        call(*args)
        with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
            call(*args)
    names = (event.name for event in profile.events())
    return Counter(n for n in names if n.startswith(("aten::", "fxdnn::")) and not n.startswith(_BOOKKEEPING))
