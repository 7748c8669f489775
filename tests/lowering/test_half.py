"""bf16, f16 and autocast: eager's dtypes, no more than eager's error, and no work left to PyTorch."""

import copy

import pytest
import torch
import torch.nn.functional as F
from kernel_support import source
from models import both_entry_points, net, profiled, trained
from torch import nn
from torch.utils import _pytree as pytree

import fxdnn
from fxdnn.executable import Executable

both_dtypes = pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16], ids=["bf16", "f16"])


def cast(tree, dtype):
    return pytree.tree_map_only(torch.Tensor, lambda t: t.to(dtype) if t.is_floating_point() else t, tree)


def assert_rounded(actual, exact, dtype, roundings=1):
    """The error is that of so many roundings to the dtype, which no sum in that dtype would reach."""
    for got, want in zip(pytree.tree_leaves(actual), pytree.tree_leaves(exact), strict=True):
        assert got.dtype == dtype and got.shape == want.shape
        assert (got.double() - want).norm() <= roundings * torch.finfo(dtype).eps / 2 * want.norm()


def left_to_pytorch(compiled, *args):
    return [name for name in profiled(compiled, *args) if name.startswith("aten::")]


@torch.no_grad()
def check(model, dtype, *args, roundings=1, **options):
    """Compiles the model in the dtype, and compares it with the same numbers in f64."""
    model, args = copy.deepcopy(model).to(dtype), cast(args, dtype)
    compiled = fxdnn.compile(model, args, **options)
    assert_rounded(compiled(*args), copy.deepcopy(model).double()(*cast(args, torch.float64)), dtype, roundings)
    assert not left_to_pytorch(compiled, *args)
    return compiled


ATTENTION = {
    "odd sizes, grouped": ((2, 4, 13, 21), (2, 2, 35, 21), None, {"enable_gqa": True}),
    "causal, several blocks": ((1, 1, 300, 32), (1, 1, 300, 32), None, {"is_causal": True}),
    "float mask": ((1, 2, 9, 16), (1, 2, 19, 16), lambda: torch.randn(9, 19), {}),
    "one query, bool mask": ((2, 2, 1, 16), (2, 2, 50, 16), lambda: torch.rand(2, 1, 1, 50) > 0.3, {}),
    "heads too large to tile": ((1, 1, 7, 520), (1, 1, 5, 520), lambda: torch.randn(7, 5), {}),
}


@both_dtypes
@pytest.mark.parametrize("case", ATTENTION)
def test_attention(case, dtype):
    queries, keys, mask, options = ATTENTION[case]
    model = net(lambda m, *args: F.scaled_dot_product_attention(*args, **options))
    check(model, dtype, torch.randn(queries), torch.randn(keys), torch.randn(keys), *([mask()] if mask else []))


def test_attention_scores_may_exceed_f16():
    q = torch.randn(1, 1, 8, 16) * 300
    for options in {}, {"disable": ["tiled-attention"]}:
        check(net(lambda m, q: F.scaled_dot_product_attention(q, q, q)), torch.float16, q, **options)


@both_entry_points
@pytest.mark.parametrize("autocast", [False, True])
def test_only_autocast_rounds_an_f32_mask(build, autocast):
    model = net(lambda m, q, mask: F.scaled_dot_product_attention(q, q, q, attn_mask=mask))
    q, mask = torch.randn(1, 2, 8, 16).bfloat16(), torch.randn(8, 8) + 1000
    with torch.no_grad(), torch.autocast("cpu", enabled=autocast):
        actual = build(model, (q, mask))(q, mask)
    assert_rounded(actual, model(q.double(), (mask.bfloat16() if autocast else mask).double()), torch.bfloat16)


def image(channels=8):
    return torch.randn(2, channels, 9, 7)


def layer(module, *args, then=lambda y, *args: y):
    return net(lambda m, *args: then(m.layer(args[0]), *args), layer=module), *args


LAYERS = {
    "conv": lambda: layer(nn.Conv2d(8, 19, 3, stride=2, padding=1), image()),
    "conv with a tail": lambda: layer(nn.Conv2d(8, 8, 3, padding=1), image(), then=lambda y, x: F.silu(y + x) * 3),
    "grouped 1-D conv": lambda: layer(nn.Conv1d(6, 10, 5, dilation=2, groups=2), torch.randn(2, 6, 31)),
    "depthwise conv": lambda: layer(nn.Conv2d(20, 20, 3, groups=20, bias=False), image(20)),
    "3-D conv of many weights": lambda: layer(nn.Conv3d(35, 37, 3), torch.randn(1, 35, 4, 4, 5)),
    "deconv": lambda: layer(nn.ConvTranspose2d(8, 6, 3, stride=2, output_padding=1), image()),
    "small linear": lambda: layer(nn.Linear(7, 5), image(), then=lambda y, x: y.relu()),
    "linear of activations": lambda: (net(lambda m, x, w: F.linear(x, w)), image(), torch.randn(3, 7)),
    "matmul": lambda: (net(lambda m, a, b: (a @ b.expand(2, 8, 5, 7).mT).tanh()), image(), torch.randn(8, 5, 7)),
    "max pool": lambda: layer(nn.MaxPool2d(3, 2, 1), image()),
    "average pool": lambda: layer(nn.AvgPool2d(3, 2, 1), image()),
    "concat": lambda: layer(nn.Conv2d(8, 8, 3, padding=1), image(), then=lambda y, x: torch.cat([x, y], 1)),
}


@both_dtypes
@pytest.mark.parametrize("case", [pytest.param(c, marks=[pytest.mark.onednn] * (c == "deconv")) for c in LAYERS])
def test_a_layer_rounds_once(case, dtype):
    model, *args = LAYERS[case]()
    check(model, dtype, *args)


@pytest.mark.onednn
@both_dtypes
def test_lstm(dtype):
    check(nn.LSTM(8, 16, num_layers=2, bidirectional=True).eval(), dtype, torch.randn(5, 3, 8), roundings=3)


def test_an_edit_of_a_copy_reaches_the_next_layer():
    def forward(m, x):
        y = m.first(x).clone()
        y[:, :4] = 0
        return m.second(y)

    model, x = net(forward, first=nn.Conv2d(8, 8, 3), second=nn.Conv2d(8, 8, 3)).half(), image().half()
    actual = fxdnn.compile(model, (x,), opt_level=0)(x)
    assert_rounded(actual, model.double()(x.double()), torch.float16, roundings=2)


@pytest.mark.parametrize(("kernel", "dilation"), [((3, 2), (2, 2)), ((1, 3), (2, 3))])
def test_the_gradient_of_a_dilated_weight_on_wide_images(kernel, dilation):
    x, weight = torch.randn(2, 20, 17, 36).bfloat16(), torch.randn(16, 20, *kernel).double().requires_grad_()
    y = F.conv2d(x.double(), weight, dilation=dilation)
    gradient = torch.randn(y.shape).bfloat16()
    module = source(
        {"x": f"bf16{list(x.shape)}", "g": f"bf16{list(y.shape)}"},
        f"out = conv_weight_gradient(%x, %g, dilation = {list(dilation)}) : bf16{list(weight.shape)}",
    )
    actual = Executable(module, fxdnn.Options())([x, gradient])
    assert_rounded(actual, torch.autograd.grad(y, weight, gradient.double()), torch.bfloat16)


def _block(m, x):
    features = m.pool((m.norm(m.conv(x)) + x).relu()).flatten(2).mT
    centred = features - features.mean(-1, keepdim=True)
    tokens = centred / (centred.pow(2).mean(-1, keepdim=True) + 1e-5).sqrt()
    q, k, v = (part(tokens).unflatten(-1, (2, 8)).transpose(1, 2) for part in (m.q, m.k, m.v))
    y = m.out(((q @ k.mT / 8**0.5).softmax(-1) @ v).transpose(1, 2).flatten(2))
    return y * y.sigmoid()


@both_dtypes
@pytest.mark.parametrize("autocast", [False, True], ids=["cast", "autocast"])
@torch.no_grad()
def test_the_fusions_are_those_of_f32(dtype, autocast):
    linears = {name: nn.Linear(16, 16) for name in ("q", "k", "v", "out")}
    conv, norm = nn.Conv2d(16, 16, 3, padding=1), trained(nn.BatchNorm2d(16))
    model, x = net(_block, conv=conv, norm=norm, pool=nn.MaxPool2d(2), **linears), image(16)
    exact, fired = model(x), fxdnn.compile(model, (x,)).explain().hits
    model, x = (model, x) if autocast else (model.to(dtype), x.to(dtype))
    with torch.autocast("cpu", dtype, enabled=autocast):
        compiled = fxdnn.compile(model, (x,))
        actual, eager = compiled(x), model(x)
        assert not left_to_pytorch(compiled, x)
        narrow = compiled.explain().hits
    assert actual.dtype == eager.dtype and (actual - exact).norm() <= 2 * (eager - exact).norm()
    assert set(fired) <= set(narrow), (fired, narrow)


@both_entry_points
@torch.no_grad()
def test_lstm_under_autocast(build):
    model, x = net(lambda m, x: m.rnn(x)[0], rnn=nn.LSTM(8, 16)), torch.randn(5, 3, 8)
    with torch.autocast("cpu"), torch._dynamo.config.patch(allow_rnn=True):
        actual = build(model, (x,))(x)
    assert_rounded(actual, model.double()(x.double()), torch.bfloat16, roundings=3)
