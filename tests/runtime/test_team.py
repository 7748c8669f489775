"""Neighbouring kernels share one parallel region."""

import ctypes
import weakref
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import pytest
import torch
from eager_oracle import Fn, close
from torch import nn

import fxdnn
from fxdnn.runtime import openmp
from fxdnn.runtime.jit import compiler, launcher, team


@pytest.fixture(autouse=True)
def _on_three_threads():
    before = torch.get_num_threads()
    torch.set_num_threads(3)
    with torch.no_grad():
        yield
    torch.set_num_threads(before)


@pytest.fixture
def relinked(monkeypatch):
    """Code that is compiled from now on links to a new copy of the team's."""
    for module, name in (compiler, "_team"), (launcher, "_code"):
        monkeypatch.setattr(module, name, cache(getattr(module, name).__wrapped__))
    monkeypatch.setattr("fxdnn.runtime.executor.call_list.ops_runner", launcher.ops_runner.__wrapped__)
    monkeypatch.setattr(compiler, "_COMPILED", weakref.WeakValueDictionary())


@pytest.fixture
def regions(relinked, monkeypatch):
    """Gets an element for each region that generated code starts."""
    if openmp.INTERFACE != "gnu":
        pytest.skip("counts the calls of GNU's runtime")
    prototype = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_int, ctypes.c_int)
    real, started = prototype(team.imports()["GOMP_parallel"]), []
    counting = prototype(lambda *arguments: started.append(real(*arguments)))
    imports = team.imports() | {"GOMP_parallel": ctypes.cast(counting, ctypes.c_void_p).value}
    monkeypatch.setattr(team, "imports", lambda: imports)
    yield started


def softmaxes(x):
    """Four kernels, each of which reads what all threads wrote in the one before."""
    return x.softmax(0).mul(99).softmax(1).mul(99).softmax(0).mul(99).softmax(1)


def test_a_run_of_kernels_starts_one_region_and_small_ones_none(regions):
    large, small = torch.randn(256, 256), torch.randn(3, 4)
    compiled = fxdnn.compile(softmaxes, (large,), dynamic_shapes=True)
    assert str(compiled.graph_for(large)).count("kernel.launch") == 4
    for x, expected in (large, 1), (small, 0), (large, 1):
        compiled(x)
        regions.clear()
        close(compiled(x), softmaxes(x))
        assert len(regions) == expected


@pytest.mark.parametrize("spins", [0, 300, team.SPINS])
def test_results_whether_threads_spin_or_meet(spins, relinked, monkeypatch):
    """The recurrence has barriers of its own, and the norm of one row is serial."""
    monkeypatch.setattr(team, "SPINS", spins)

    def forward(gru, norm, x):
        steps, last = gru(softmaxes(x)[:4, None] * 99)
        return softmaxes(x + norm(last[0]) + steps[1])

    model = Fn(forward, nn.GRU(256, 256), nn.LayerNorm(256))
    compiled = fxdnn.compile(model, (torch.randn(256, 256),))
    cases = [(x, model(x)) for x in torch.randn(2, 256, 256)]
    for threads in 1, 2, 3, 8, 64:
        torch.set_num_threads(threads)
        for x, expected in cases * (1 if threads > 8 else 5):
            close(compiled(x), expected, 1e-3)


def test_a_bad_index_stops_the_kernels_after_it():
    def forward(table, x, indices, out):
        out.copy_(softmaxes(table(indices + softmaxes(x).sum(0).long() * 0)))

    model, x = Fn(forward, nn.Embedding(9, 256)), torch.randn(256, 256)
    indices, out, expected = torch.randint(9, (256,)), torch.zeros(256, 256), torch.zeros(256, 256)
    compiled = fxdnn.compile(model, (x, indices, out.clone()))
    for _ in range(2):
        with pytest.raises(IndexError, match="out of range"):
            compiled(x, indices + 2**40, out.zero_())
        assert not out.any()
        compiled(x, indices, out), model(x, indices, expected)
        close(out, expected)


def test_concurrent_callers_have_a_team_each():
    inputs = torch.randn(12, 256, 256)
    compiled = fxdnn.compile(softmaxes, (inputs[0],))
    with ThreadPoolExecutor(3) as pool:
        for x, got in zip(inputs, pool.map(compiled, inputs), strict=True):
            close(got, softmaxes(x))
