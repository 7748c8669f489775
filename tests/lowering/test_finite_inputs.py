"""Long sums, narrow ranges and the smallest numbers, where a faster way to compute could leave eager's result."""

import copy

import pytest
import torch
import torch.nn.functional as F
from eager_oracle import INF, NAN, Fn, close, like_eager
from support import parse
from torch import nn

import fxdnn
from fxdnn.programs import program_of

WITHOUT_KERNELS = [{"opt_level": 0}, {"opt_level": 1}, {"generated_kernels": False}]


@pytest.fixture(autouse=True)
def _seeded_and_without_gradients():
    torch.manual_seed(0)
    with torch.no_grad():
        yield


def level(*shape):
    """Equal terms all round the same way."""
    return torch.full(shape, 0.7)


def filled(layer):
    layer.weight.fill_(1e-5), layer.bias.zero_()
    return layer


def assert_like_f64(model, *args, **options):
    """For sums that some of eager's own kernels let drift."""
    close(fxdnn.compile(model, args, **options)(*args), copy.deepcopy(model).double()(*(x.double() for x in args)))


def test_long_linear_drifts():
    linear = nn.Linear(100_000, 16)
    linear.weight.fill_(1e-5)
    like_eager(linear, level(8, 100_000))


@pytest.mark.parametrize(
    ("rows", "options"), [(1, {}), (3, {}), (1, {"weights": "int8"}), (20, {"generated_kernels": False})], ids=str
)
def test_a_long_linear(rows, options):
    assert_like_f64(filled(nn.Linear(100_000, 16)), level(rows, 100_000), **options)


@pytest.mark.parametrize(("inputs", "weights"), [(4099, None), (4099, "int8"), (6176, "int4")])
def test_a_streamed_linear_takes_each_stretch_once(inputs, weights):
    model, x = nn.Sequential(nn.Linear(inputs, 32), nn.Linear(32, 16)), torch.randn(20, inputs)
    in_tiles = fxdnn.compile(model, (x,), weights=weights)(x)
    for few in (x[:1], x[:4]):
        close(fxdnn.compile(model, (few,), weights=weights)(few), in_tiles[: len(few)])


@pytest.mark.parametrize("rows", [1, 2])
def test_int8_weights_take_inputs_of_any_range(rows):
    model = Fn(lambda layer, x: F.linear(x, layer.values * layer.scales), nn.Module())
    model.layers[0].values = nn.Buffer(torch.randint(-127, 128, (64, 256), dtype=torch.int8))
    model.layers[0].scales = nn.Buffer(torch.rand(64, 1))
    model.layers[0].values[:, 5] = 0
    x = torch.randn(rows, 256)
    compiled = fxdnn.compile(model, (x,))
    for first, second in (1e4, 0), (1e7, 0), (1e30, 1), (NAN, 0), (0, INF):
        other = x.clone()
        other[-1, 5], other[-1, 6], other[-1, 7] = first, second, -second
        close(compiled(other), model(other))
    close(compiled(x * 1e-39), model(x * 1e-39))


@pytest.mark.parametrize(("queries", "keys"), [(1, 1_000_000), (16, 100_000)])
def test_attention_over_many_keys(queries, keys):
    key = level(1, 1, keys, 4)
    key[:, :, 0] = 1
    assert_like_f64(Fn(F.scaled_dot_product_attention), level(1, 1, queries, 4), key, level(1, 1, keys, 4))


def test_a_sum_of_long_columns():
    assert_like_f64(Fn(lambda x: x.sum(0)), level(4_000_001, 4))


def test_a_convolution_with_many_terms():
    model, x = filled(nn.Conv2d(256, 16, 7)), level(1, 256, 7, 7)
    assert_like_f64(model, x)
    # Where oneDNN's sum would drift, PyTorch's kernel runs.
    close(fxdnn.compile(model, (x,), disable=["direct-windows"])(x), model(x))


def test_f16_batch_norm_fold_overflows():
    model = nn.Sequential(nn.Conv2d(16, 16, 1, bias=False), nn.BatchNorm2d(16)).eval()
    model[0].weight.mul_(1000), model[1].running_var.fill_(1e-6), model[1].weight.fill_(2)
    like_eager(model.half(), (torch.randn(1, 16, 8, 8) * 1e-4).half(), tolerance=1e-2)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
@pytest.mark.parametrize(
    ("weight", "variance", "gain", "size"),
    [(1, 1, 1, 1), (1e-2, 6e4, 1e-2, 1e4), (1, 0, -1000, 1e-3), (1, 1, 0, 1)],
    ids=["usual", "weights would vanish", "scale would overflow", "no gain"],
)
def test_a_batch_norm_of_any_scale_shares_the_launch_of_its_layer(dtype, weight, variance, gain, size):
    model = nn.Sequential(nn.Conv2d(16, 16, 3), nn.BatchNorm2d(16), nn.ReLU()).eval()
    conv, norm, _ = model
    conv.weight.mul_(weight), conv.bias.mul_(size), norm.running_mean.normal_(0, size * weight)
    norm.running_var.fill_(variance), norm.weight.fill_(gain), norm.bias.normal_(0, 1e-3)
    model, x = model.to(dtype), (torch.randn(2, 16, 8, 8) * size).to(dtype)
    compiled = fxdnn.compile(model, (x,))
    close(compiled(x), model(x), 3 * torch.finfo(dtype).eps)
    (label,) = (row.label for row in compiled.explain().rows if "conv" in row.label)
    assert "relu" in label


def test_softmax_flushes_small_probabilities():
    x = torch.randn(4, 16)
    x[:, 0] = 92
    like_eager(Fn(lambda x: -(x.softmax(-1) * x.softmax(-1).log()).sum(-1)), x, tolerance=1e-2)


@pytest.mark.parametrize("options", [{}, *WITHOUT_KERNELS], ids=str)
@pytest.mark.parametrize(("dtype", "lowest"), [(torch.float32, -110), (torch.float64, -760)])
def test_logarithms_of_the_smallest_probabilities(dtype, lowest, options):
    def logarithms(linear, x):
        return torch.stack([x.softmax(-1).log(), x.log_softmax(-1), x.sigmoid().log(), linear(x).sigmoid().log()])

    linear, x = nn.Linear(64, 64, bias=False, dtype=dtype), lowest + torch.arange(64, dtype=dtype).repeat(2, 1)
    linear.weight.copy_(torch.eye(64))
    x[:, 0], x[:, 1] = 0, -1e30
    model = Fn(logarithms, linear)
    close(fxdnn.compile(model, (x,), **options)(x), model(x))


@pytest.mark.parametrize("queries", [1, 16])
def test_spelled_attention_keeps_the_smallest_probabilities(queries):
    model = Fn(lambda q, k, v, mask: ((q @ k.mT + mask).softmax(-1) @ v).log())
    mask = torch.tensor([0, -80, -88, -95, -110, -INF, torch.finfo().min, -1e4]).repeat(2)
    args = torch.zeros(1, 2, queries, 16), torch.randn(1, 2, 16, 16), torch.eye(16).repeat(1, 2, 1, 1), mask
    compiled = fxdnn.compile(model, args)
    close(compiled(*args), model(*args))
    assert any(row.op == "attention" for row in compiled.explain().rows)


def test_half_root_of_minus_infinity():
    like_eager(Fn(lambda x: x**0.5 + 1), torch.tensor([-INF, 4, 9, 0] * 8).half(), tolerance=1e-2)


@pytest.mark.parametrize("options", [{}, *WITHOUT_KERNELS], ids=str)
def test_layer_norm_of_constant_rows(options):
    model, x = nn.LayerNorm(1000), (torch.rand(8, 1) * 1000).repeat(1, 1000)
    model.bias.normal_()
    close(fxdnn.compile(model, (x,), **options)(x), model(x))


@pytest.mark.onednn
def test_text_that_names_onednns_layer_norm_runs():
    module = parse("""
        !t = !fx.tensor<f32[4, 16]>
        func.func @main(%x: !t, %w: !fx.tensor<f32[16]>) -> !t {
          %y = onednn.layer_norm(%x, %w, %w, eps = 0.001) : !t
          func.return %y : !t
        }""")
    x, weight = torch.randn(4, 16), torch.randn(16)
    close(program_of(module, "main")((x, weight))[0], F.layer_norm(x, (16,), weight, weight, 0.001))
