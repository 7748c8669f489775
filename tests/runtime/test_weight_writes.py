"""The next call sees a write to a weight, whichever way it comes, and marked weights are not read to find out."""

import contextlib
import ctypes
import itertools
import os
import time

import numpy as np
import pytest
import torch
from eager_oracle import close, mlp, sees, through_both
from safetensors.torch import load_file, save_file
from torch import nn

import fxdnn
from fxdnn.runtime.weights import watching


@pytest.fixture(autouse=True)
def hashes(monkeypatch):
    """The size of all that is hashed. Marks count at once, so that no write is seen only because they are new."""
    sizes, hash = [], watching._hash
    for name in "_SETTLING", "_SETTLING_AFTER_WRITE", "_SETTLING_PER_BYTE":
        monkeypatch.setattr(watching, name, 0)
    monkeypatch.setattr(watching, "_hash", lambda address, nbytes: sizes.append(nbytes) or hash(address, nbytes))
    return sizes


@pytest.fixture
def mapped(tmp_path):
    """Makes models whose weights are mapped from a file, as transformers loads them."""
    numbers = itertools.count()

    def make():
        model = mlp()
        model.path = tmp_path / f"{next(numbers)}.safetensors"
        save_file(model.state_dict(), model.path)
        model.load_state_dict(load_file(model.path), assign=True)
        return model

    return make


def follows(edits, make=mlp):
    """As `sees`, but `edits(model)` is a generator that runs before the first call too."""

    def check(compile):
        model, x = make(), torch.randn(4, 64)
        compiled, before = compile(model, x), None
        for _ in edits(model):
            expected = model(x)
            assert before is None or not torch.allclose(expected, before)
            for _ in range(3):
                close(compiled(x), expected)
            before = expected

    through_both(check)


def test_compiled_fused_optimizer_step_is_seen():
    def step(model):
        optimizer = torch.optim.AdamW(model.parameters(), lr=0.1, fused=True)
        for parameter in model.parameters():
            parameter.grad = torch.ones_like(parameter)
        torch.compile(lambda: optimizer.step(), backend="fxdnn")()

    sees(step)


@pytest.mark.filterwarnings("ignore:.*fork")
def test_weights_loaded_by_another_process_are_seen():
    def edits(model):
        def learner():
            torch.set_num_threads(1)
            model.load_state_dict(new)

        yield
        new = {name: value * 2 for name, value in model.state_dict().items()}
        process = torch.multiprocessing.get_context("fork").Process(target=learner)
        process.start()
        process.join()
        yield

    follows(edits, lambda: mlp().share_memory())


def test_load_state_dict_is_seen_under_inference_mode():
    with torch.inference_mode():
        sees(lambda model: model.load_state_dict(mlp().state_dict()))


def test_ema_through_data_is_seen():
    def edits(model):
        for _ in range(3):
            yield
            for average, parameter in zip(model.parameters(), mlp().parameters(), strict=True):
                average.data.mul_(0.9).add_(parameter.data, alpha=0.1)

    follows(edits)


@pytest.mark.parametrize("is_deleted", [False, True])
def test_edit_of_a_mapped_checkpoint_is_seen(mapped, is_deleted):
    def edits(model):
        if is_deleted:
            model.path.unlink()
        yield
        model[0].weight.data[131, 37].fill_(300.0)
        yield

    follows(edits, mapped)


def test_a_checkpoint_that_is_overwritten_in_place_is_seen(mapped):
    def edits(model):
        os.utime(model.path, (0, 0))  # So that a coarse clock shows the write too.
        yield
        with model.path.open("r+b") as file:
            file.write(mapped().path.read_bytes())
        yield

    follows(edits, mapped)


@pytest.mark.parametrize("is_mapped", [False, True])
@pytest.mark.parametrize("is_older", [False, True])
def test_numpy_edit_is_seen(mapped, is_mapped, is_older):
    def edits(model):
        if not is_older:
            yield
        view = model[2].weight.detach().numpy()
        for _ in range(2):
            view *= 2
            yield
        view *= 2
        del view
        yield

    follows(edits, mapped if is_mapped else mlp)


@pytest.mark.parametrize("mode", [None, "c", "r+"])
def test_edit_of_an_array_that_a_weight_was_made_from_is_seen(tmp_path, mode):
    numbers = itertools.count()

    def edits(model):
        np.save(path := tmp_path / f"{next(numbers)}.npy", model[2].weight.detach().numpy())
        array = np.load(path, mmap_mode=mode)
        model[2].weight.data = torch.from_numpy(array)
        yield
        array *= 2
        yield

    follows(edits)


def test_weight_cut_through_data_gets_its_new_shape():
    def cut(model):
        model[4].weight.data, model[4].bias.data = model[4].weight.data[:5], model[4].bias.data[:5]

    sees(cut)


def test_weight_transposed_in_its_memory_is_seen():
    sees(lambda model: setattr(model[2].weight, "data", model[2].weight.data.t()))


def test_weights_can_be_swapped():
    sees(lambda model: torch.utils.swap_tensors(model[2].weight, nn.Parameter(torch.randn(256, 256))))


def test_a_marked_weight_can_be_resized_and_shared():
    def edits(model):
        yield
        storage = model[2].weight.untyped_storage()
        storage.resize_(0).resize_(model[2].weight.nbytes)
        model[2].weight.data.normal_()
        yield
        model.share_memory()[2].weight.data.normal_()
        yield

    follows(edits)


def test_models_that_share_a_weight_each_see_a_write():
    def check(compile):
        models, x = [mlp(), mlp()[:3]], torch.randn(4, 64)
        models[1][2].weight = models[0][2].weight
        compiled = [compile(model, x) for model in models]
        for _ in range(3):
            for index in 0, 1, 0, 1, 0, 1:
                close(compiled[index](x), models[index](x))
            models[0][2].weight.data.normal_()

    through_both(check)


def test_an_exported_program_sees_a_write():
    model, x = mlp(), torch.randn(4, 64)
    program = torch.export.export(model, (x,))
    compiled = fxdnn.compile(program)
    compiled(x)
    program.state_dict["2.weight"].data.mul_(2)
    close(compiled(x), program.module()(x))


def write_through(address):
    ctypes.c_float.from_address(address).value += 100


def test_refresh_weights_sees_a_write_through_a_raw_pointer():
    def edits(model):
        address = model[4].weight.data_ptr()
        yield
        write_through(address)
        fxdnn.refresh_weights()
        yield

    follows(edits, lambda: mlp()[:3].extend([nn.Tanh(), nn.Linear(256, 10)]).eval())


def test_a_write_that_outlasts_a_call_is_seen(monkeypatch):
    """As that of another thread does, which takes its pointer, and ends after the mark was set again."""
    monkeypatch.setattr(watching, "_SETTLING_AFTER_WRITE", 3600)

    def edits(model):
        yield
        address = model[4].weight.data_ptr()
        for _ in range(2):
            write_through(address)
            yield

    follows(edits, lambda: mlp()[:3].extend([nn.Tanh(), nn.Linear(256, 10)]).eval())


@pytest.mark.parametrize("kind", ["plain", "mapped", "loaded", "once viewed"])
def test_warm_calls_read_no_weight_that_only_pytorch_can_write(hashes, mapped, tmp_path, kind):
    if kind == "mapped" and not os.path.exists("/proc/self/maps"):
        pytest.skip("this system does not list its mappings")

    def check(compile):
        model, x = mapped() if kind == "mapped" else mlp(), torch.randn(4, 64)
        if kind == "loaded":
            torch.save(model.state_dict(), tmp_path / "model.pt")
            model.load_state_dict(torch.load(tmp_path / "model.pt"), assign=True)
        compiled = compile(model, x)
        compiled(x)
        if kind == "once viewed":
            model[2].weight.detach().numpy().sum()
        compiled(x)
        assert hashes
        hashes.clear()
        for context in contextlib.nullcontext, torch.inference_mode, contextlib.nullcontext:
            with context():
                close(compiled(x), model(x))
        assert not hashes

    through_both(check)


def test_new_marks_settle(hashes, monkeypatch):
    monkeypatch.setattr(watching, "_SETTLING", 3600)
    model, x = mlp(), torch.randn(4, 64)
    compiled, counts = fxdnn.compile(model, (x,)), []
    for now in [time.monotonic()] * 2 + [time.monotonic() + 7200] * 2:
        monkeypatch.setattr(watching.time, "monotonic", lambda now=now: now)
        hashes.clear()
        compiled(x)
        counts.append(len(hashes))
    assert counts[0] == counts[1] == counts[2] > counts[3] == 0


def test_large_weights_that_each_call_must_read_are_reported():
    watching._warn_of_hashing.cache_clear()
    model, x = nn.Linear(2048, 2048).share_memory(), torch.randn(1, 2048)
    with pytest.warns(UserWarning, match="every call reads this model's weights"):
        fxdnn.compile(model, (x,))(x)


def test_a_mapped_buffer_that_is_a_view_is_marked(hashes, tmp_path):
    if not os.path.exists("/proc/self/maps"):
        pytest.skip("this system does not list its mappings")
    model, x = nn.Sequential(nn.Linear(64, 64), nn.BatchNorm1d(64)).eval(), torch.randn(4, 64)
    save_file({"mean": torch.randn(8, 8)}, tmp_path / "mean.safetensors")
    model[1].running_mean = load_file(tmp_path / "mean.safetensors")["mean"].view(64)
    compiled = fxdnn.compile(model, (x,))
    compiled(x), compiled(x), hashes.clear()
    close(compiled(x), model(x))
    assert not hashes
