"""Each kernel is right on any number of threads, also with more threads than items."""

import os
import subprocess
import sys

import pytest
import torch
from eager_oracle import close
from support import seeded_arguments
from test_schedules import CASES, PADDED, _small_convolutions_take_kernels, generated, image, linear, lowered  # noqa: F401

from fxdnn.runtime.jit.compiler import host_lanes
from fxdnn.runtime.reference.interpreter import interpret

HEADS = "f32[1, 3, 83, 8]"
LONG, PIXELS = "f32[1, 32768]", "f32[1, 20, 60, 61] strides [73200, 1, 1220, 20]"
MORE = {
    "one row": (linear(1, {"w": "f32[75, 192]"}, "linear(%x, %w)"), {}),
    "one row of int8": (
        linear(1, {"w": "i8[75, 192]", "ws": "f32[75, 3]"}, "weight_only_linear(%x, %w, none, %ws)"),
        {},
    ),
    "causal attention": (
        (dict.fromkeys("qkv", HEADS), f"out = attention(%q, %k, %v, scale = 0.3, causal = true) : {HEADS}"),
        {},
    ),
    "loop of one long row": (({"x": LONG}, f"out = softmax(%x, 1) : {LONG}"), {}),
    "loop of long rows": (({"x": "f32[3, 32771]"}, "out = layer_norm(%x, eps = 1.0e-05) : f32[3, 32771]"), {}),
    "loop of long columns": (({"x": "f32[4099, 64]"}, "out = amax(%x, dims = [0]) : f32[1, 64]"), {}),
    "loop of long groups": (({"x": PIXELS}, f"out = group_norm(%x, groups = 4, eps = 1.0e-05) : {PIXELS}"), {}),
    # Its blocks are of unequal sizes, and take 3 and 8 threads several turns.
    "winograd in groups": (
        ({"x": image(6), "w": "f32[80, 3, 3, 3]"}, f"out = conv(%x, %w, {PADDED}, groups = 2) : {image(80)}"),
        {"tile": (5, 2), "block_tiles": 5},
    ),
}


@pytest.fixture(autouse=True)
def _restored_threads():
    before = torch.get_num_threads()
    yield
    torch.set_num_threads(before)


@pytest.mark.parametrize("case", [*CASES, *MORE])
def test_results_at_each_count(case, monkeypatch):
    program, schedule = MORE.get(case) or (CASES[case][0], {})
    monkeypatch.setitem(CASES, case, (program,))
    reference, module = lowered(case)
    native = generated(module, {**schedule, "parallel_from": 0}, host_lanes())
    if case.startswith("loop of") and case in MORE:
        assert "GOMP_barrier" in str(native)
    for threads in 1, 2, 3, 8, 32, 64:
        # New values each time, since a part that is left unwritten may hold an earlier result.
        arguments = seeded_arguments(reference, seed=threads)
        if case.startswith("winograd"):
            arguments[0][1, 0, 3, 4], arguments[0][0, :, :3] = torch.nan, 0  # These take the direct convolution.
        torch.set_num_threads(1)
        (expected,) = interpret(reference, *arguments)
        torch.set_num_threads(threads)
        (got,) = interpret(native, *arguments)
        torch.set_num_threads(1)
        close(got, expected, 1e-5)


@pytest.mark.slow
def test_results_when_openmp_grants_fewer():
    command = [sys.executable, "-m", "pytest", "-q", f"{__file__}::test_results_at_each_count"]
    done = subprocess.run(command, env=os.environ | {"OMP_THREAD_LIMIT": "5"}, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
