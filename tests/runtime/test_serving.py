"""Threads, interrupts, memory over time, copies, and other processes."""

import copy
import gc
import inspect
import multiprocessing
import pickle
import random
import subprocess
import sys
import threading
import time
import weakref
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import pytest
import serving_programs as programs
import torch
from models import assert_matches, both_entry_points, mlp, net
from serving_programs import check, compiled_for_any_rows, wide
from torch.export import Dim

import fxdnn
from fxdnn.frontend.python_state import other_threads, side_effects
from fxdnn.runtime.weights import cache

THREADS = 8
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc, or forks")
_meeting = threading.local()


@torch.library.custom_op("test_serving::pause", mutates_args=())
def pause(x: torch.Tensor) -> torch.Tensor:
    """Runs this thread's `_meeting.action` in the middle of a call."""
    getattr(_meeting, "action", lambda: None)()
    return x.clone()


pause.register_fake(torch.empty_like)


def pausing():
    return net(lambda m, x: m.layers[2:](pause(m.layers[:2](x))), layers=wide())


@both_entry_points
def test_eight_threads_are_inside_one_model_at_once_and_share_its_packed_weights(build, monkeypatch):
    made, make = [], cache.WeightCache._make
    monkeypatch.setattr(cache.WeightCache, "_make", lambda *args: made.append(make(*args)) or made[-1])
    model, barrier = pausing(), threading.Barrier(THREADS)
    compiled = build(model, (torch.randn(64, 256),))
    check(compiled, model)

    def work(index):
        x = torch.randn(3, 64, 256, generator=torch.Generator().manual_seed(index))
        with torch.no_grad():
            expected = model(x)
            _meeting.action = lambda: barrier.wait(programs.PATIENCE)
            torch.testing.assert_close(torch.stack([compiled(rows) for rows in x]), expected, rtol=1e-4, atol=1e-4)

    with ThreadPoolExecutor(THREADS) as pool:
        list(pool.map(work, range(THREADS)))
    assert sum(bool(entry.values) for entry in made) == 1


def test_eight_threads_bring_new_shapes_from_the_first_call_on():
    model = wide()
    compiled, twin = compiled_for_any_rows(model), copy.deepcopy(model)
    before = fxdnn.cache_info().compilations

    def work(index):
        for rows in random.Random(index).sample(range(12), 12):
            check(compiled, twin, rows)

    with ThreadPoolExecutor(THREADS) as pool:
        list(pool.map(work, range(THREADS)))
    assert fxdnn.cache_info().compilations == before + 1  # For no rows.


def test_a_call_never_sees_the_fake_weights_of_another_threads_trace():
    def forward(m, x):
        if x.shape[0] == 1 and torch.compiler.is_exporting():
            inside.set()
            time.sleep(0.2)
        return m.layers(x)

    inside, model = threading.Event(), net(forward, layers=wide())
    compiled, other, twin = compiled_for_any_rows(model), compiled_for_any_rows(wide()), wide()
    before = fxdnn.cache_info().compilations
    with ThreadPoolExecutor(1) as pool:
        traced = pool.submit(check, compiled, twin, 1)
        assert inside.wait(programs.PATIENCE)
        check(other, twin)
        check(compiled, twin)
        traced.result()
    assert fxdnn.cache_info().compilations == before + 1


def _in_each_trace(monkeypatch, action):
    """Acts just before export runs the model, when that has its fake weights."""
    run = side_effects.Run.__call__
    monkeypatch.setattr(side_effects.Run, "__call__", lambda *args: (action(), run(*args))[1])


@pytest.mark.parametrize(
    "finish",
    [lambda m, x: m.fc(x), lambda m, x: x + m.fc.bias, lambda m, x: x + next(m.parameters()).sum()],
    ids=["call", "attribute", "parameters"],
)
def test_eager_calls_wait_for_another_threads_trace(finish, monkeypatch):
    model, x = net(lambda m, x: finish(m, pause(x)), fc=torch.nn.Linear(4, 4)), torch.randn(2, 4)
    expected, begun, inside, later = model(x), threading.Event(), threading.Event(), []

    def begun_before():
        _meeting.action = lambda: (begun.set(), inside.wait(programs.PATIENCE))
        return model(x)

    def hold():
        if not inside.is_set():
            later.extend(pool.submit(model, x) for _ in range(2))
            inside.set()
            time.sleep(0.2)

    with ThreadPoolExecutor(3) as pool:
        first = pool.submit(begun_before)
        assert begun.wait(programs.PATIENCE)
        _in_each_trace(monkeypatch, hold)
        compiled = fxdnn.compile(model, (x,))
    for result in (call.result() for call in (first, *later)):
        assert type(result) is torch.Tensor and result.requires_grad and torch.equal(result, expected)
    assert len(later) == 2
    torch.testing.assert_close(compiled(x), expected.detach())


def test_an_eager_call_for_which_the_trace_waits_is_refused(monkeypatch):
    model, x, errors = torch.nn.Linear(4, 4), torch.randn(2, 4), []
    monkeypatch.setattr(other_threads, "_PATIENCE", 0.05)
    with ThreadPoolExecutor(1) as pool:
        _in_each_trace(monkeypatch, lambda: errors.append(pool.submit(model, x).exception()))
        fxdnn.compile(model, (x,))
    assert isinstance(errors[0], fxdnn.FxdnnError) and "has fake weights" in str(errors[0])


def test_calls_of_other_models_go_on_during_a_trace(monkeypatch):
    other, x, results = torch.nn.Sequential(torch.nn.Linear(4, 4)), torch.randn(2, 4), []
    calls = other, fxdnn.compile(other, (x,))
    with ThreadPoolExecutor(1) as pool:
        waited = (pool.submit(call, x).result(programs.PATIENCE) for call in calls)
        _in_each_trace(monkeypatch, lambda: results.extend(waited))
        fxdnn.compile(torch.nn.Linear(4, 4), (x,))
    torch.testing.assert_close(results, [other(x)] * 2)


@both_entry_points
@pytest.mark.parametrize("error", [ValueError, KeyboardInterrupt])
def test_an_exception_in_a_call_leaves_the_model_usable(build, error, monkeypatch):
    def fail():
        raise error

    model = pausing()
    compiled = build(model, (torch.randn(64, 256),))
    check(compiled, model)
    with monkeypatch.context() as patch, pytest.raises(error):
        patch.setattr(_meeting, "action", fail, raising=False)
        check(compiled, model)
    assert torch.is_grad_enabled()
    check(compiled, model)


@pytest.mark.parametrize("every", [10, pytest.param(1, marks=pytest.mark.slow)])
def test_ctrl_c_anywhere_in_a_call_leaves_the_model_usable(every):
    """Each interrupted call has new weights to pack, a new shape to plan, and an arena to grow."""
    model = net(lambda m, x: m.mlp(x).exp().cumsum(0).relu(), mlp=mlp())
    compiled = fxdnn.compile(model, (torch.randn(4, 8),), dynamic_shapes=({0: Dim("rows")},))
    interrupted, rows = set(), 4

    def interrupt_somewhere_new(frame, event, _):
        """Python handles signals as a function starts, and after a call."""
        place = (frame.f_code, frame.f_lasti, event)
        is_ours = frame.f_globals.get("__name__", "").startswith("fxdnn.") and frame.f_code.co_name != "__del__"
        # A generator may be running only to be closed, and Python ignores what is raised then.
        is_generator = frame.f_code.co_flags & inspect.CO_GENERATOR
        if is_ours and not is_generator and event in ("call", "return", "c_return") and place not in interrupted:
            interrupted.add(place)
            if len(interrupted) % every == 0:
                raise KeyboardInterrupt

    while True:
        with torch.no_grad():
            model.mlp[0].weight.neg_()
        rows += 1
        x = torch.randn(rows, 8)
        try:
            sys.setprofile(interrupt_somewhere_new)
            compiled(x)
            break
        except KeyboardInterrupt:
            pass
        finally:
            sys.setprofile(None)
        assert torch.is_grad_enabled()
        assert_matches(compiled, model, x)
        assert_matches(compiled, model, x[:4])
    assert len(interrupted) > 300


def in_new_process(measure, *args):
    """This one's resident memory also moves with what earlier tests left in its heap, and with pytest's logs."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(measure, *args).result()


@on_linux
@pytest.mark.parametrize("calls", [2000, pytest.param(100_000, marks=pytest.mark.slow)])
def test_calls_leave_memory_flat(calls):
    assert (grown := in_new_process(programs.growth_by_calls, calls)) < 2, grown


@on_linux
@pytest.mark.parametrize("rounds", [3, pytest.param(200, marks=pytest.mark.slow)])
def test_compiling_and_deleting_leaves_memory_flat(rounds):
    assert (grown := in_new_process(programs.growth_by_compiling, rounds)) < 8, grown  # One round's weights.


def test_a_deleted_model_is_freed():
    model = mlp()
    compiled = fxdnn.compile(model, (torch.randn(4, 8),))
    remains = [weakref.ref(part) for part in (compiled, model[0].weight, compiled.graph_for(torch.randn(4, 8)))]
    del compiled, model
    gc.collect()
    assert [part() for part in remains] == [None] * 3


def doubled_tail(x, y):
    return x[1:] * 2 + y


def pickled(value):
    return pickle.loads(pickle.dumps(value))


@pytest.mark.parametrize("clone", [copy.deepcopy, pickled])
@pytest.mark.parametrize("way", ["fxdnn.compile", "torch.compile"])
def test_a_copy_has_its_own_live_weights_and_the_same_options(clone, way):
    model, x = mlp(), torch.randn(4, 8)
    if way == "torch.compile":
        compiled = torch.compile(model, backend="fxdnn", options={"opt_level": 0})
    else:
        compiled = fxdnn.compile(model, (x,), dynamic_shapes=({0: Dim("rows")},), opt_level=0)
    assert_matches(compiled, model, x)
    twin, twins_model = clone((compiled, model))
    with torch.no_grad():
        twins_model[0].weight.neg_()
    assert_matches(twin, twins_model, torch.randn(7, 8))
    assert "post_ops" not in str(fxdnn.last_executed_graph())
    assert_matches(compiled, model, x)


@pytest.mark.parametrize("clone", [copy.deepcopy, pickled])
def test_functions_and_exported_programs_are_copied_too(clone):
    rows, model, x = Dim("rows", max=9), mlp(), torch.randn(4, 8)
    function = fxdnn.compile(doubled_tail, (x, x[1:] + 1), dynamic_shapes=({0: rows + 1}, {0: rows}))
    assert_matches(clone(function), doubled_tail, torch.randn(7, 8), torch.randn(6, 8))
    exported = clone(fxdnn.compile(torch.export.export(model, (x,))))
    assert len(exported.explain().rows) == 2
    assert_matches(exported, model, x)


@on_linux
def test_a_forked_child_works_with_all_threads_or_says_why_not():
    done = subprocess.run([sys.executable, programs.__file__], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "was forked while another thread was compiling" in done.stdout


@on_linux
@pytest.mark.slow
def test_two_spawned_ranks_take_a_compiled_model_train_and_sum_inside_a_graph(tmp_path, monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    model = wide()
    torch.multiprocessing.spawn(programs.spawned_rank, (tmp_path / "store", compiled_for_any_rows(model), model), 2)
