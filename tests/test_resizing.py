"""A plan whose symbolic work is all in generated kernels follows the sizes, and is not made again."""

import gc
import weakref

import pytest
import torch
import torch.nn.functional as F
from models import assert_matches, net
from support import parse
from torch import nn

import fxdnn
from fxdnn.executable import program_of
from fxdnn.runtime import program as programs


@pytest.fixture
def plans(monkeypatch):
    """A weak reference to each plan that is made, but for those of `@prepare`."""
    made = []

    class Counted(programs.Plan):
        def __init__(self, schedule, site, *args, **kwargs):
            super().__init__(schedule, site, *args, **kwargs)
            made.extend([weakref.ref(self)] if site.symbols else [])

    monkeypatch.setattr(programs, "Plan", Counted)
    return made


def step(self, x, cache):
    """Has a concat, a primitive, PyTorch's kernel on the arena, and views of a weight and a result that slide."""
    grown = torch.cat([cache, (self.layer(x) + self.table[cache.shape[1]]).tanh()], 1)
    scaled = F.softmax(grown * cache.shape[1], -1)
    return grown, grown[:, -1], scaled.cumsum(1).exp()[:, 1:], scaled[:, -1] + 1


def stepper():
    torch.manual_seed(0)
    model, x = net(step, layer=nn.Linear(8, 8), table=torch.randn(100, 8)), torch.randn(2, 1, 8)
    length = torch.export.Dim.DYNAMIC
    return model, x, fxdnn.compile(model, (x, torch.randn(2, 4, 8)), dynamic_shapes=(None, {1: length}))


def test_growing_and_shrinking_make_few_plans_and_keep_one(plans):
    model, x, compiled = stepper()
    gc.disable()
    try:
        for length in (*range(4, 60), 2, 31, 3):
            assert_matches(compiled, model, x, torch.randn(2, length, 8))
        assert [plan() is not None for plan in plans] == [False, False, False, False, True]
    finally:
        gc.enable()


def test_earlier_results_other_strides_and_new_weights_survive_resizing():
    model, x, compiled = stepper()
    caches = [torch.randn(2, 20, 8), torch.randn(2, 7, 8), torch.randn(8, 9, 2).permute(2, 1, 0), torch.randn(2, 5, 8)]
    with torch.inference_mode():
        results = [compiled(x, cache) for cache in caches]
    torch.testing.assert_close(results, [model(x, cache) for cache in caches])
    model.table.neg_()
    assert_matches(compiled, model, x, torch.randn(2, 6, 8))


TAIL = """
func.func @main(%x: !fx.tensor<f32[s0]>, %y: !fx.tensor<f32[s1]>, %z: !fx.tensor<f32[s1]>) -> !fx.tensor<f32[s1]> {
  %tail = fx.slice(%x, dim = 0, start = expr("s0 - s1")) : !fx.tensor<f32[s1]>
  %sum = kernel.launch(@add, [%tail, %z]) : !fx.tensor<f32[s1]>
  func.return %sum : !fx.tensor<f32[s1]>
}
kernel.loop @add(%a: !fx.tensor<f32[s1]>, %b: !fx.tensor<f32[s1]>) -> !fx.tensor<f32[s1]> {
  %c = fx.add(%a, %b) : !fx.tensor<f32[s1]>
  kernel.yield(%c)
}
"""


def test_sizes_are_checked_as_for_a_new_plan():
    program = program_of(parse(TAIL))
    for total, length in (9, 4), (7, 7), (5, 0), (30, 1), (0, 0), (6, 2):
        x, y = torch.randn(total), torch.randn(length)
        torch.testing.assert_close(program([x, y, y])[0], x[total - length :] + y)
    with pytest.raises(fxdnn.FxdnnError, match=r"has shape \[3\], expected \[2\]"):
        program([x, y, torch.randn(3)])
    with pytest.raises(fxdnn.FxdnnError, match="leaves its tensor"):
        program([torch.randn(1), y, y])
