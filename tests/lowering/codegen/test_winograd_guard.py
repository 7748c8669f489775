"""Inputs and weights on which Winograd's algorithm alone would not give the convolution."""

import pytest
import torch
import torch.nn.functional as F
from eager_oracle import INF, NAN, Fn, close, like_eager
from kernel_support import generate_for
from torch import nn

import fxdnn
from fxdnn.dialects import kernel
from fxdnn.lowering.choices import Offer
from fxdnn.lowering.to_kernel import winograd


@pytest.fixture(autouse=True)
def _seeded_and_without_gradients():
    torch.manual_seed(0)
    with torch.no_grad():
        yield


def test_winograd_spreads_nan():
    x = torch.randn(1, 64, 32, 32)
    x[0, 0, 13, 13] = NAN
    like_eager(nn.Conv2d(64, 64, 3, padding=1), x)


def test_winograd_breaks_partial_convolution():
    def partial(conv, count, x, mask):
        seen = count(mask)
        return (conv(x * mask) / seen.masked_fill(seen == 0, 1.0)).masked_fill(seen == 0, 0.0)

    conv, count = (nn.Conv2d(64, 64, 3, padding=1, bias=False) for _ in range(2))
    count.weight.fill_(1)
    mask = torch.ones(1, 64, 32, 32)
    mask[..., 5:22, 6:23] = 0
    like_eager(Fn(partial, conv, count), torch.randn(1, 64, 32, 32), mask)


def test_winograd_leaks_no_data_value():
    x = torch.randn(1, 64, 32, 32)
    x[..., 22:] = -9999
    like_eager(Fn(lambda conv, x: conv(x)[..., :21], nn.Conv2d(64, 64, 3, padding=1)), x)


def hard_inputs(shape):
    """Each has boxes of one special value, in all channels or in the first few."""
    for value in (0.0, -9999.0, 1e30, NAN, INF, -INF):
        for channels in (shape[1], 3):
            x = torch.randn(shape)
            for image in x:
                top, left, height, width = (int(torch.randint(1, 8, ())) for _ in range(4))
                image[:channels, top : top + height, left : left + width] = value
            yield x
    yield torch.randn(shape) * (torch.rand(shape) < 0.01)


def hard_weights(shape):
    dense, eye = torch.randn(shape), torch.eye(*shape[:2])[..., None, None]
    yield dense
    yield dense * torch.tensor([[1, 1, 1], [1, 0, 0], [0, 0, 0]])  # masked, as in PixelCNN
    yield eye * torch.tensor([[0, 0, 1], [0, 0, 0], [0, 0, 0]])  # a shift
    yield dense * eye  # depthwise
    yield torch.where(eye > 0, dense * 1e-6, dense * torch.tensor([0, 1, 0]))


def assert_each_result_is_accurate(got, x, weight, convolve):
    """Relative to the terms of its own sum, so one without terms is exactly zero."""
    # A sample that is small by chance counts with the usual size.
    sizes = x.double().abs().clamp(min=1) * (x != 0)
    expected, terms = convolve(x.double(), weight.double()), convolve(sizes, weight.double().abs())
    close(got, expected)
    finite = expected.isfinite()
    errors = ((got - expected).abs() / (terms + 1e-300))[finite]
    assert errors.max() < 1e-2 and errors.square().mean().sqrt() < 1e-4


@pytest.mark.parametrize(
    ("lanes", "tile", "transposed"),
    [(16, "4x4", False), (8, "4x4", True), (16, "2x4", True), (4, "2x2", False), (8, "4x2", False)],
)
def test_special_values_and_zero_taps(monkeypatch, lanes, tile, transposed):
    generate_for(monkeypatch, lanes)
    monkeypatch.setattr(winograd, "_offer", lambda *_: Offer([f"winograd {tile}"]))
    layer = (nn.ConvTranspose2d if transposed else nn.Conv2d)(35, 40, 3, padding=1, bias=False)
    shape = (3, 35, 13, 15)
    compiled = fxdnn.compile(layer, (torch.randn(shape),))
    assert any(isinstance(op, kernel.WinogradOp) for op in compiled.graph_for(torch.randn(shape)).ops)

    def convolve(x, weight):
        return (F.conv_transpose2d if transposed else F.conv2d)(x, weight, padding=1)

    for weight in hard_weights(layer.weight.shape):
        layer.weight.copy_(weight)
        for x in hard_inputs(shape):
            assert_each_result_is_accurate(compiled(x), x, weight, convolve)


def test_weights_that_cancel_across_channels_leave_the_bias_in_empty_windows():
    conv, x = nn.Conv2d(32, 32, 3, padding=1), torch.zeros(1, 32, 16, 16)
    conv.weight[:, 16:] = -conv.weight[:, :16]
    x[..., 5:7, 6:8] = 1e4
    got = fxdnn.compile(conv, (x,))(x)
    got[..., 4:8, 5:9] = conv.bias[:, None, None]
    assert torch.equal(got, conv.bias[:, None, None].expand_as(got))


@pytest.mark.parametrize("padding", [0, 1])
def test_extreme_weights_and_inputs(padding):
    conv, x = nn.Conv2d(32, 32, 3, padding=padding, bias=False), torch.randn(2, 32, 18, 18)
    compiled = fxdnn.compile(conv, (x,))
    close(compiled(x * 3e37), conv(x * 3e37))
    conv.weight[0, 1, 0, 0], conv.weight[5, 2, 2, 1], conv.weight[9, 0, 1, 1] = INF, NAN, -INF
    close(compiled(x), conv(x))
    conv.weight.copy_(torch.randn(32, 32, 3, 3) * 1e-38)
    close(compiled(x * 1e30), conv(x * 1e30))


@pytest.mark.onednn  # It transforms the weights, which change.
def test_a_gradient_is_exactly_zero_outside_the_receptive_field():
    model = nn.Sequential(nn.Conv2d(64, 64, 3, padding=1), nn.Tanh(), nn.Conv2d(64, 64, 3, padding=1))
    x = torch.randn(4, 64, 32, 32, requires_grad=True)
    with torch.enable_grad():
        (expected,) = torch.autograd.grad(model(x)[..., 14, 17].sum(), x)
        (got,) = torch.autograd.grad(torch.compile(model, backend="fxdnn")(x)[..., 14, 17].sum(), x)
    assert any(isinstance(op, kernel.WinogradOp) for op in fxdnn.last_executed_graph().ops)
    close(got, expected)
    assert torch.equal(got == 0, expected == 0)


def test_a_saved_model_guards_its_tiles_at_every_size(tmp_path):
    conv, x = nn.Conv2d(32, 32, 3, padding=1, bias=False), torch.randn(2, 32, 24, 24)
    fxdnn.compile(conv, (x,), dynamic_shapes=(dict.fromkeys((0, 2, 3), torch.export.Dim.DYNAMIC),)).save(tmp_path / "m")
    loaded = fxdnn.load(tmp_path / "m")
    for shape in (2, 32, 24, 24), (3, 32, 9, 14):
        for other in hard_inputs(shape):
            assert_each_result_is_accurate(loaded(other), other, conv.weight, lambda x, w: F.conv2d(x, w, padding=1))
    assert any(isinstance(op, kernel.WinogradOp) for op in loaded.graph_for(x).ops)
