"""The cache keeps a live model's prepared weights by their content, and never a stale one."""

import copy
import gc
import shutil
import sys
from collections import defaultdict
from pathlib import Path

import pytest
import torch
from models import both_entry_points, net, small_cnn
from support import run_script
from torch import nn

import fxdnn
from fxdnn.cache import origins, prepared
from fxdnn.runtime.executor.program import Program
from fxdnn.runtime.weights import cache
from fxdnn.runtime.weights.watching import Reading

X = torch.linspace(-1, 1, 16 * 128).view(16, 128)


@pytest.fixture(autouse=True)
def forget(disk, monkeypatch):
    """Small models count as large here. Calling it leaves only what a new process would find."""

    def forget():
        torch.compiler.reset()
        cache._SHARED.clear()
        monkeypatch.setattr(prepared, "_WRITERS", defaultdict(list))
        monkeypatch.setattr(prepared, "_SIZES", {})

    monkeypatch.setattr(origins, "WORTH_KEEPING", 1)
    forget()
    with torch.no_grad():
        yield forget


@pytest.fixture
def packings(monkeypatch):
    runs, prepare = [], Program.prepare
    monkeypatch.setattr(Program, "prepare", lambda *args: runs.append(1) or prepare(*args))
    return runs


def layers(seed=0):
    torch.manual_seed(seed)
    return nn.Sequential(nn.Linear(128, 128), nn.GELU(), nn.Linear(128, 128)).eval().requires_grad_(False)


def check(compiled, model, x=X):
    torch.testing.assert_close(compiled(x), model(x), rtol=1e-4, atol=1e-4)


def checked(model):
    check(compiled := fxdnn.compile(model, (X,)), model)
    return compiled


def groups(disk):
    return len(list(disk.glob("*-weights")))


@both_entry_points
def test_equal_weights_are_packed_once_and_every_write_is_seen(build, packings, forget, disk):
    for _ in range(2):
        forget()
        compiled = build(model := layers(), (X,))
        check(compiled, model)
    assert len(packings) == groups(disk) == 1
    for _ in range(4):
        model[2].weight.data[-1, -1] += 5
        check(compiled, model)
    model.load_state_dict(layers().state_dict())
    check(compiled, model)
    assert (len(packings), groups(disk)) == (5, 1)


@pytest.mark.parametrize("options", [{}, {"precision": "int8"}, {"weights": "int4"}], ids=str)
def test_folded_and_quantized_weights_are_kept(options, packings, forget):
    model, x = (layers(), X) if options else (small_cnn(), torch.randn(2, 3, 8, 8))
    first = fxdnn.compile(model, (x,), **options)(x)
    forget()
    assert torch.equal(fxdnn.compile(copy.deepcopy(model), (x,), **options)(x), first) and len(packings) == 1


def test_other_values_and_another_order_are_apart(forget):
    checked(layers())
    edited, swapped = layers(), layers()
    edited[0].weight[77, 5] += 1
    swapped[0].weight, swapped[2].weight = swapped[2].weight, swapped[0].weight
    for model in (edited, swapped):
        forget()
        checked(model)


def test_a_new_program_sees_what_a_raw_pointer_wrote(monkeypatch):
    monkeypatch.setattr("fxdnn.runtime.weights.watching._SETTLING", -1)
    model = layers()
    raw = torch.from_dlpack(model[0].weight)
    first = checked(model)
    raw.mul_(-2)
    assert checked(model) is not first


@pytest.mark.parametrize("write", ["lasting", "undone", "undone and marked again", "under way", "shared"])
def test_a_write_during_packing_leaves_nothing(write, monkeypatch, forget, disk):
    model, prepare = layers(), Program.prepare
    weight = model[0].weight
    if write in ("under way", "shared"):  # Neither takes a mark off.
        weight = torch.from_dlpack(weight.share_memory_() if write == "shared" else weight)

    def racing(*args):
        weight.neg_()
        values = prepare(*args)
        if write not in ("lasting", "under way"):
            weight.neg_()
        if write == "undone and marked again":
            cache.Watch([model[0].weight], [0])
        return values

    with monkeypatch.context() as patch:
        patch.setattr(Program, "prepare", racing)
        fxdnn.compile(model, (X,))(X)
    assert not groups(disk)
    forget()
    checked(layers())


def test_a_result_in_a_weights_own_memory_is_not_kept(monkeypatch, disk):
    model, calls, call = layers(), [], prepared.LivePreparation.__call__
    monkeypatch.setattr(prepared.LivePreparation, "__call__", lambda *args: calls.append(args) or call(*args))
    compiled = checked(model)
    shutil.rmtree(disk)
    preparation, reading = calls[0]
    monkeypatch.setattr(Program, "prepare", lambda self, weights: [weights[0].detach()])
    (value,) = preparation(Reading(reading.watch, reading.weights, [None] * len(reading.weights)))
    assert not groups(disk) and cache.shared(value.clone()) is not value
    check(compiled, model)


@pytest.mark.parametrize("way", ["compiled again", "copied", "new memory"])
def test_weights_that_keep_changing_are_written_once(way, disk):
    model, kept = layers(), []
    compiled = fxdnn.compile(model, (X,))
    for _ in range(4):
        if way == "compiled again":
            kept.append(checked(model))
            model[0].weight.mul_(0.9)
        elif way == "copied":
            checked(copy.deepcopy(model))
            gc.collect()
            model[0].weight.mul_(0.9)
        else:
            check(compiled, model)
            model[0].weight.data = model[0].weight * 0.9
    assert groups(disk) == 1


def test_instances_of_one_graph_are_each_kept_up_to_half_the_cache(packings, forget, disk, monkeypatch):
    monkeypatch.setenv("FXDNN_CACHE_SIZE", "700K")
    for expected in (3, 4, 5):
        forget()
        models = [layers(seed) for seed in range(3)]
        for model in models:
            check(torch.compile(model, backend="fxdnn"), model)
        assert (len(packings), groups(disk)) == (expected, 2)


def test_graphs_that_take_other_weights_too_share_what_is_equal(monkeypatch):
    values, call = [], prepared.LivePreparation.__call__
    monkeypatch.setattr(prepared.LivePreparation, "__call__", lambda *args: values.append(call(*args)) or values[-1])
    model = layers()
    for each in (model, net(lambda self, x: self.more(self.inner(x)), inner=model, more=layers(1))):
        checked(each)
    assert {id(value) for value in values[0] if value.nbytes > 1 << 14} & set(map(id, values[1]))


def test_a_small_model_stays_off_the_disk(monkeypatch, disk):
    monkeypatch.setattr(origins, "WORTH_KEEPING", prepared.WORTH_KEEPING)
    monkeypatch.delattr(prepared.Place, "find")
    checked(layers())
    assert not groups(disk)


def test_damaged_files_are_made_again_and_a_model_outlives_them(packings, forget, disk):
    checked(layers())
    gc.collect()
    for file in disk.glob("*-weights/*"):
        file.write_bytes(file.read_bytes()[:4096])
    for _ in range(2):
        forget()
        compiled = checked(model := layers())
    shutil.rmtree(disk)
    check(compiled, model)
    assert len(packings) == 2


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_a_mapped_checkpoint_is_kept_and_mapped(tmp_path, disk):
    torch.save(layers().state_dict(), tmp_path / "weights.pt")
    model = layers(1)
    model.load_state_dict(torch.load(tmp_path / "weights.pt", mmap=True), assign=True)
    compiled = checked(model)
    assert str(disk) in Path("/proc/self/maps").read_text()
    model[0].weight.neg_()
    check(compiled, model)


@pytest.mark.slow
def test_a_second_process_packs_nothing_and_imports_no_pipeline():
    script = """
import sys, torch, fxdnn
torch.manual_seed(0)
model, x = torch.nn.Linear(2048, 2048), torch.randn(16, 2048)
assert torch.allclose(fxdnn.compile(model, (x,))(x), model(x), atol=1e-4)"""
    run_script(script)
    run_script(f"""
from fxdnn.runtime.executor.program import Program
del Program.prepare{script}
assert "fxdnn.pipeline" not in sys.modules""")
