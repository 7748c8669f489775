"""`FXDNN_GUARD_BUFFERS=1` shows faults that a plain run hides."""

import pytest
import torch
from models import assert_matches, check, mlp, small_cnn

import fxdnn
from fxdnn.dialects.buffer import Home, MemoryPlan
from fxdnn.runtime.jit.kernels import KernelCall


@pytest.fixture
def guard(monkeypatch):
    return lambda: monkeypatch.setenv("FXDNN_GUARD_BUFFERS", "1")


def test_a_sound_program_runs_as_ever(guard):
    guard()
    check(small_cnn(), torch.randn(2, 3, 8, 8))
    model, shapes = torch.nn.Softmax(1), ({0: torch.export.Dim("rows")},)
    compiled = fxdnn.compile(model, (torch.randn(4, 5),), dynamic_shapes=shapes)
    for rows in (4, 9, 3):
        assert_matches(compiled, model, torch.randn(rows, 5))


@pytest.mark.parametrize(("shift", "side"), [(4, "after"), (-4, "before")])
@pytest.mark.parametrize(
    "function", [lambda x: x.softmax(1), lambda x: x.softmax(1).cumsum(0)], ids=["result", "arena"]
)
def test_a_kernel_that_leaves_its_buffer_is_named(guard, monkeypatch, function, shift, side):
    build = KernelCall.__init__

    def shifted(self, op, *args):
        build(self, op, *args)
        ((function, target, offset),) = self.setters[len(op.operands)]
        self.setters[len(op.operands)] = [(function, target, offset + shift)]

    guard()
    monkeypatch.setattr(KernelCall, "__init__", shifted)
    message = rf"kernel\.launch at .*test_guarded_buffers\.py:\d+ wrote up to 4 bytes {side} a buffer of 60 bytes"
    with pytest.raises(fxdnn.FxdnnError, match=message):
        fxdnn.compile(function, (x := torch.randn(3, 5),))(x)


def test_a_read_of_a_dead_buffer_gives_nan(guard, monkeypatch):
    read = MemoryPlan.__init__

    def freed_too_early(self, *args):
        read(self, *args)
        for buffer in self.buffers:
            buffer.last = buffer.first if buffer.home is Home.ARENA else buffer.last

    monkeypatch.setattr(MemoryPlan, "__init__", freed_too_early)
    model, x = mlp(), torch.randn(2, 8)
    with monkeypatch.context() as unguarded:
        unguarded.delenv("FXDNN_GUARD_BUFFERS", raising=False)
        assert_matches(fxdnn.compile(model, (x,)), model, x)
    guard()
    assert fxdnn.compile(model, (x,))(x).isnan().all()
