"""NaN and infinities come out where eager's do, under default options, and at no cost in fusions."""

import copy

import pytest
import torch
import torch.nn.functional as F
from eager_oracle import INF, NAN, Fn, close, like_eager, mlp
from support import parse
from torch import nn

import fxdnn
from fxdnn.dialects.support.types import TensorType
from fxdnn.runtime.executor.exact_path import ExactPath
from fxdnn.runtime.onednn.dnnl import library
from fxdnn.runtime.onednn.range_checks import RangeCheck
from fxdnn.runtime.tensors import TORCH_DTYPES
from fxdnn.support.text import module_text

ODD = [NAN, INF, -INF]
LEVELS = [{}, {"opt_level": 0}, {"opt_level": 1}, {"generated_kernels": False}]


def gelu_formula(x):
    return 0.5 * x * (1 + torch.erf(x * 0.5**0.5))


ACTIVATIONS = [
    *(F.relu, F.relu6, F.hardsigmoid, F.hardswish, F.silu, F.leaky_relu, torch.sigmoid, torch.tanh, gelu_formula),
    lambda x: x.clamp(-1, 1),
    lambda x: x.clamp(max=0.5),
    lambda x: F.gelu(x, approximate="tanh"),
]


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


@pytest.fixture
def exact_runs(monkeypatch):
    runs, run = [], ExactPath.run
    monkeypatch.setattr(ExactPath, "run", lambda self, slots: runs.append(run(self, slots)))
    return runs


def spoiled(x, value, index=5):
    x = x.clone()
    x.view(-1)[index] = value
    return x


@torch.no_grad()
def agree(compiled, model, *args, tolerance=1e-4):
    got, expected = compiled(*args), model(*args)
    for pair in zip(got, expected, strict=True) if isinstance(got, list | tuple) else [(got, expected)]:
        close(*pair, tolerance)


def test_relu_hides_nan_input():
    like_eager(nn.Sequential(nn.Linear(8, 16), nn.ReLU(), nn.Linear(16, 2)).eval(), spoiled(torch.randn(4, 8), NAN))


def test_clamp_turns_nan_into_its_bound():
    like_eager(Fn(lambda linear, x: linear(x).clamp(-1, 1), nn.Linear(8, 4)), spoiled(torch.randn(4, 8), NAN))


def test_max_pool_drops_nan():
    like_eager(nn.MaxPool2d(2), spoiled(torch.randn(1, 16, 8, 8), NAN))


def test_max_pool_of_masked_window_is_finite():
    like_eager(nn.MaxPool2d(2), torch.randn(1, 16, 8, 8).masked_fill(torch.arange(8) > 3, -INF))


@pytest.mark.parametrize("activation", [nn.ReLU(), nn.ReLU6(), nn.Hardsigmoid(), nn.Hardswish()], ids=str)
def test_training_loss_hides_nan(activation):
    model, x = nn.Sequential(nn.Linear(16, 32), activation, nn.Linear(32, 4)), spoiled(torch.randn(8, 16), NAN)
    twin = copy.deepcopy(model)
    losses = [each(x).square().mean() for each in (torch.compile(model, backend="fxdnn"), twin)]
    sum(losses).backward()
    assert losses[0].isnan()
    for ours, theirs in zip(model.parameters(), twin.parameters(), strict=True):
        close(ours.grad, theirs.grad)


@pytest.mark.parametrize("options", LEVELS, ids=str)
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float16], ids=str)
def test_activations_after_a_linear(dtype, options):
    layers = [nn.Linear(8, 16) for _ in ACTIVATIONS]

    def forward(*args):
        return [f(layer(x)) for f, layer, x in zip(ACTIVATIONS, args, args[len(layers) :], strict=False)]

    model, inputs = Fn(forward, *layers).to(dtype), [torch.randn(4, 8).to(dtype) for _ in layers]
    compiled = fxdnn.compile(model, tuple(inputs), **options)
    for value in (*ODD, 1.0, min(1e30, torch.finfo(dtype).max)):
        agree(compiled, model, *(spoiled(x, value) for x in inputs), tolerance=1e-4 if dtype.itemsize == 4 else 2e-2)


@pytest.mark.parametrize("options", LEVELS, ids=str)
def test_windows_and_rows_at_changing_sizes(options, exact_runs):
    def forward(conv, depthwise, transposed, x):
        pools = F.max_pool2d(x, 3, 2, 1), F.max_pool2d(x, 2, ceil_mode=True), F.avg_pool2d(x, 2)
        return *pools, conv(x).relu(), F.relu6(depthwise(x)), transposed(x).relu(), x.softmax(1), x.log_softmax(3)

    model = Fn(forward, nn.Conv2d(8, 16, 3), nn.Conv2d(8, 8, 3, groups=8), nn.ConvTranspose2d(8, 16, 2, 2))
    compiled = fxdnn.compile(
        model, (torch.randn(2, 8, 7, 7),), dynamic_shapes=[({0: torch.export.Dim.DYNAMIC},)], **options
    )
    agree(compiled, model, torch.randn(4, 8, 7, 7))
    assert not exact_runs
    for batch, value in enumerate(ODD, 2):
        agree(compiled, model, spoiled(torch.randn(batch, 8, 7, 7), value, -1))
    assert bool(exact_runs) == bool(library())


def test_sigmoid_after_convolutions_with_scalar_post_ops():
    layers = (
        nn.Conv2d(6, 6, 3, groups=2),
        nn.ConvTranspose2d(6, 6, 3, groups=2),
        nn.ConvTranspose2d(6, 6, 2, 2, groups=6),
    )
    model = Fn(lambda *args: torch.cat([layer(args[-1]).sigmoid().flatten() for layer in args[:-1]]), *layers)
    x = torch.randn(1, 6, 7, 7)
    agree(fxdnn.compile(model, (x,), opt_level=1), model, spoiled(x, NAN))


def test_onednns_lstm():
    model, x = Fn(lambda lstm, x: lstm(x)[0], nn.LSTM(8, 20)), torch.randn(3, 2, 8)
    compiled = fxdnn.compile(model, (x,), disable=["split-lstm"])
    for value in ODD:
        agree(compiled, model, spoiled(x, value))


def test_residual_that_a_sum_overwrites():
    def forward(a, b, c, x, y):
        return c((a(x) + b(y)).relu())

    model, x = Fn(forward, *(nn.Conv2d(8, 8, 3) for _ in range(3))), torch.randn(1, 8, 9, 9)
    compiled = fxdnn.compile(model, (x, x + 1))
    assert any(row.fused[-1:] == ("relu",) and len(row.fused) == 2 for row in compiled.explain().rows)
    for value in ODD:
        agree(compiled, model, spoiled(x, value), x + 1)
        agree(compiled, model, x, spoiled(x, value))


@pytest.mark.parametrize("name", ["weight", "bias"])
@pytest.mark.parametrize("options", LEVELS, ids=str)
def test_weights_that_turn_bad_and_good_again(name, options, exact_runs):
    model, x = mlp(), torch.randn(4, 64)
    compiled = fxdnn.compile(model, (x,), **options)
    for value in (0.5, *ODD, 0.5):
        with torch.no_grad():
            getattr(model[0], name).view(-1)[3] = value
        exact_runs.clear()
        agree(compiled, model, x)
    assert not exact_runs


def test_nan_made_of_finite_numbers():
    def forward(a, b, c, x, zero, large):
        return (a(x) * zero / zero).relu(), b(x + 1).sqrt().clamp(0, 1), (c(x + 2) * large * large * zero).relu()

    model, args = Fn(forward, *(nn.Linear(8, 16) for _ in range(3))), (torch.randn(4, 8), torch.zeros(16))
    assert all(y.isnan().any() for y in model(*args, torch.full((16,), 1e30)))
    for large in (1e30, 1.0):
        agree(fxdnn.compile(model, (*args, torch.ones(16))), model, *args, torch.full((16,), large))


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
def test_strict_nan_costs_no_fusion_and_explain_tells_when_it_is_off(dtype):
    layers = nn.Conv2d(3, 8, 3), nn.ReLU(), nn.MaxPool2d(2), nn.Conv2d(8, 8, 3), nn.ReLU6(), nn.Linear(5, 8), nn.GELU()
    model, x = nn.Sequential(*layers).eval().to(dtype), torch.randn(1, 3, 16, 16).to(dtype)
    strict, loose = (fxdnn.compile(model, (x,), **options).explain() for options in ({}, {"strict_nan": False}))
    assert [(row.label, row.runs_on) for row in strict.rows] == [(row.label, row.runs_on) for row in loose.rows]
    assert "may differ from eager's" in str(loose)
    assert "may differ" not in str(strict)


@pytest.mark.parametrize("scale", [0.0, -1.0])
def test_causal_attention_with_a_scale_that_is_not_positive(scale):
    model = Fn(lambda *qkv: F.scaled_dot_product_attention(*qkv, is_causal=True, scale=scale))
    like_eager(model, *(torch.randn(1, 2, 8, 16) for _ in range(3)))


@pytest.mark.onednn
def test_products_side_by_side(exact_runs):
    model = Fn(lambda a, b, x, y: (a(x).relu(), b(y).tanh()), nn.Linear(8, 16), nn.Linear(12, 24))
    x, y = torch.randn(4, 8), torch.randn(4, 12)
    compiled = fxdnn.compile(model, (x, y))
    assert [row.op for row in compiled.explain().rows] == ["parallel"]
    agree(compiled, model, x, spoiled(y, NAN))
    assert not exact_runs
    agree(compiled, model, spoiled(x, NAN), y)


@pytest.mark.onednn
def test_generic_text_from_before_keep_nan_parses():
    text = module_text(fxdnn.compile(nn.ReLU(), (x := torch.randn(4, 8),), opt_level=0).graph_for(x), generic=True)
    old = text.replace(", true]", "]")
    assert old != text
    (op,) = (op for op in parse(old).walk() if op.name == "onednn.eltwise")
    assert (op.algorithm.name, op.keep_nan) == ("relu", False)


def test_saved_model_keeps_nan(tmp_path):
    model, x = mlp(), torch.randn(4, 64)
    fxdnn.compile(model, (x,)).save(tmp_path / "model.fxdnn")
    agree(fxdnn.load(tmp_path / "model.fxdnn"), model, spoiled(x, NAN))


@pytest.mark.parametrize("dtype", ["f32", "bf16", "f16"])
@pytest.mark.parametrize(
    ("shape", "strides"),
    [((1,), (1,)), ((97,), (1,)), ((3, 70), (80, 1)), ((2, 3, 5), (7, 100, 1)), ((9,), (3,)), ((301, 257), (260, 1))],
)
def test_range_check_reads_every_element_and_no_gap(dtype, shape, strides):
    memory = torch.full((80000,), NAN, dtype=TORCH_DTYPES[dtype])
    x = memory.as_strided(shape, strides).fill_(-1024)
    check = RangeCheck(TensorType.of(dtype, shape, strides), 1024, threads=2)
    count = x.numel()
    for position in range(count) if count < 300 else (0, 256, 257, count // 2 - 1, count // 2, count - 1):
        index = torch.unravel_index(torch.tensor(position), shape)
        x[index] = (*ODD, -1032)[position % 4]
        assert not check.passes(x.data_ptr())
        x[index] = 1024
        assert check.passes(x.data_ptr())


@pytest.mark.parametrize("kind", [nn.Conv2d, nn.ConvTranspose2d])
@pytest.mark.parametrize(("channels", "taps", "groups"), [(3, 1, 1), (17, 3, 1), (34, 1, 2), (16, 3, 16)])
def test_nan_in_one_of_an_odd_number_of_bf16_channels_stays_in_its_windows(kind, channels, taps, groups):
    model, x = kind(channels, 32, taps, groups=groups).bfloat16(), torch.randn(4, channels, 5, 7).bfloat16()
    x[2, 0, 1, 3] = NAN
    result = fxdnn.compile(model, (x,))(x)
    close(result, model.float()(x.float()), 2e-2)
