"""Models with int8 weights, and the option that rounds a float model's."""

import copy
import math

import pytest
import torch
import torch.nn.functional as F
from models import assert_matches, both_entry_points, check, net
from torch import nn
from torchao.quantization import Int8WeightOnlyConfig, PerGroup, PerRow, PerTensor, quantize_

import fxdnn
from fxdnn.dialects import fx, kernel
from fxdnn.dialects.support.types import FLOATS, TensorType

OUTPUTS, INPUTS = 40, 96


def stack():
    torch.manual_seed(0)
    return nn.Sequential(nn.Linear(INPUTS, 64), nn.GELU(), nn.Linear(64, OUTPUTS)).eval().requires_grad_(False)


def stored_weights(graph):
    """The dtype in which each generated product reads its weights."""
    launches = (op for op in graph.walk() if isinstance(op, kernel.LaunchOp))
    products = (op.definition for op in launches if isinstance(op.definition, kernel.LinearOp))
    return [product.weights.values.type.dtype for product in products]


def builds_wide_matrix(graph):
    types = (value.type for op in graph.ops if op.name == "func.func" for inner in op.walk() for value in inner.results)
    return any(isinstance(t, TensorType) and t.dtype in FLOATS and t.numel >= 64 * OUTPUTS for t in types)


def error(got, want):
    return ((got.double() - want.double()).norm() / want.double().norm()).item()


@both_entry_points
@pytest.mark.parametrize(
    ("granularity", "dtype"), [(PerRow(), torch.float32), (PerTensor(), torch.float32), (PerGroup(32), torch.bfloat16)]
)
def test_torchao_weights_stay_narrow(build, granularity, dtype):
    model = stack().to(dtype)
    quantize_(model, Int8WeightOnlyConfig(granularity=granularity))
    graph = check(model, torch.randn(2, 3, INPUTS).to(dtype), build=build)
    assert stored_weights(graph) == ["i8", "i8"]
    assert sum(isinstance(op, kernel.LaunchOp) for op in graph.walk()) == 2
    assert not builds_wide_matrix(graph)


@both_entry_points
def test_torchao_weights_stay_live(build):
    model, other, x = stack(), stack(), torch.randn(2, INPUTS)
    other[0].weight.normal_()
    compiled = build(model, (x,))
    assert_matches(compiled, model, x)
    for quantized in model, other:
        quantize_(quantized, Int8WeightOnlyConfig())
    first = copy.deepcopy(model.state_dict())
    for edit in (
        lambda: None,
        lambda: model.load_state_dict(other.state_dict()),
        lambda: model.load_state_dict(first, assign=True),
        lambda: model[2].weight.scale.mul_(3),
    ):
        edit()
        assert_matches(compiled, model, x)


def test_a_subclass_that_only_redefines_dispatch_is_taken_apart():
    model = net(lambda m, ids: m.table(ids) + 1, table=nn.Embedding(10, 32))
    quantize_(model, Int8WeightOnlyConfig(), filter_fn=lambda module, _: isinstance(module, nn.Embedding))
    check(model, torch.tensor([3, 9]))


SPELLINGS = {
    "scaled result": lambda m, x: x @ m.columns.to(x.dtype) * m.scale,
    "linear, scale and bias": lambda m, x: F.linear(x, m.rows.to(x.dtype)) * m.scale + m.zero,
    "divided result": lambda m, x: x @ m.rows.t().float() / m.scale,
    "scaled columns": lambda m, x: x @ (m.columns * m.scale),
    "a number": lambda m, x: F.linear(x, m.rows.float() / 127, m.scale),
    "zero points": lambda m, x: F.linear(x, (m.rows.float() - m.zero[:, None]) * m.scale[:, None]),
    "integer zero points": lambda m, x: x @ ((m.columns.int() - m.zero.int()).float() * m.scale),
    "groups": lambda m, x: F.linear(x, (m.rows.view(OUTPUTS, 3, -1) * m.groups[..., None] + 0.5).flatten(1)),
    "groups of columns": lambda m, x: x @ (m.columns.view(3, -1, OUTPUTS) * m.groups.T[:, None]).flatten(0, 1),
    "repeated scales": lambda m, x: F.linear(x, m.rows.float() * m.groups.repeat_interleave(INPUTS // 3, 1)),
}


def spelled(forward):
    torch.manual_seed(0)
    rows, zero = (torch.randint(-128, 128, shape, dtype=torch.int8) for shape in ((OUTPUTS, INPUTS), (OUTPUTS,)))
    scale, groups = ((torch.rand(shape) + 0.5) / 1000 for shape in ((OUTPUTS,), (OUTPUTS, 3)))
    return net(forward, rows=rows, columns=rows.T.contiguous(), zero=zero, scale=scale, groups=groups)


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_spelled_out_weights_stay_narrow(spelling):
    model, x = spelled(SPELLINGS[spelling]), torch.randn(1, 2, INPUTS)
    compiled = fxdnn.compile(model, (x,))
    assert error(compiled(x), model(x)) < 1e-5
    assert stored_weights(compiled.graph_for(x)) == ["i8"]
    assert not builds_wide_matrix(compiled.graph_for(x))
    assert not compiled.explain().rounded_to


def test_zero_points_that_wrap_in_int8_still_do():
    model, x = spelled(lambda m, x: x @ ((m.columns - m.zero) * m.scale)), torch.randn(2, INPUTS)
    assert error(fxdnn.compile(model, (x,))(x), model(x)) < 1e-5


@both_entry_points
@pytest.mark.parametrize(("format", "stored", "loss"), [("int8", ["i8", "i8"], 0.01), ("int4", ["ui8", "i8"], 0.08)])
def test_the_option_rounds_live_weights(build, format, stored, loss):
    model, x = stack(), torch.randn(5, INPUTS)
    compiled = build(model, (x,), weights=format)
    for _ in range(2):
        assert loss / 10 < error(compiled(x), model(x)) < loss
        model[0].weight.mul_(-3)
    graph = fxdnn.last_executed_graph()
    assert stored_weights(graph) == stored
    assert {op.parent_op().sym_name.data for op in graph.walk() if isinstance(op, fx.QuantizeWeightsOp)} == {"prepare"}


def test_explain_says_that_precision_was_lowered():
    model, x = stack(), torch.randn(5, INPUTS)
    compiled = fxdnn.compile(model, (x,), dynamic_shapes=({0: torch.export.Dim("rows")},), weights="int4")
    assert "Precision was lowered: weights are rounded to int4 and int8" in str(compiled.explain())
    assert [row.implementation for row in compiled.explain().rows] == ["int4 weights", "int8 weights"]
    on_kernels = compiled(x)
    with torch.backends.mkldnn.flags(enabled=False):
        torch.testing.assert_close(compiled(x), on_kernels)
    assert "Precision" not in str(fxdnn.compile(model, (x,)).explain())


def test_int4_spares_the_weights_of_large_inputs():
    """An exact identity comes last, since the last product would get int8."""
    torch.manual_seed(0)
    gain, weight, x = torch.ones(64), torch.randn(48, 64), torch.randn(40, 64)
    gain[::32] = 30
    model = net(lambda m, x, y: y @ F.linear(x * m.gain, m.weight), gain=gain, weight=weight)
    compiled, inputs = fxdnn.compile(model, (x, torch.eye(40)), weights="int4"), (x, torch.eye(40))
    assert error(compiled(*inputs), model(*inputs)) < 0.03  # With all weights alike, it is 0.07.
    model.gain.copy_(gain.roll(5))
    assert error(compiled(*inputs), model(*inputs)) < 0.03
    for unusable in 0, 1e-30, 1e30:
        model.gain.fill_(unusable)
        assert error(compiled(*inputs), model(*inputs)) < 0.1 if unusable else not compiled(*inputs).any()


@pytest.mark.parametrize(("format", "loss"), [("int8", 0.01), ("int4", 0.1)])
def test_rounding_takes_rows_of_any_size(format, loss):
    torch.manual_seed(0)
    weight = torch.randn(8, 64) * torch.tensor([1, 1e30, 1e-30, 0, 0, 1e-3, 1, 1])[:, None]
    weight[4:6] += 2
    weight[6, 0], weight[7, 0] = math.nan, math.inf
    model = net(lambda m, x, y: y @ F.linear(x, m.weight), weight=weight)
    got = fxdnn.compile(model, (torch.eye(64), torch.eye(64)), weights=format)(torch.eye(64), torch.eye(64)).T
    assert all(error(got[row], weight[row]) < loss for row in (0, 1, 2, 4, 5))
    assert not got[3].any()
    assert not got[6:].isfinite().any()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"weights": "int2"}, "must be 'int8', 'int4' or None"),
        ({"weights": torch.int8}, "must be 'int8', 'int4' or None"),
        ({"weights": "int8", "opt_level": 1}, "needs a generated kernel"),
        ({"weights": "int4", "disable": ["tiled-products"]}, "needs 'tiled-products'"),
    ],
)
def test_an_option_that_cannot_work_is_refused(options, message):
    with pytest.raises(fxdnn.FxdnnError, match=message):
        fxdnn.compile(stack(), (torch.randn(1, INPUTS),), **options)
