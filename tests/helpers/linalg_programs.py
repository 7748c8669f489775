"""Small programs that between them use every conversion to MLIR's own dialects."""

import math

import torch
import torch.ao.quantization.fx._decomposed  # It defines the quantized ops.
import torch.nn.functional as F
from support import context, run_passes
from torch import nn
from torch.export import Dim

import fxdnn
from fxdnn.options import Options
from fxdnn.tools.pipelines import pipeline_from

PROGRAMS = {}
SPECIAL = [0.0, -0.0, 1.0, -1.0, 0.5, -2.5, 3.5, 30.0, -30.0, math.inf, -math.inf, math.nan]


class Function(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, *args):
        return self.function(*args)


def program(*shapes, **sizes):
    """An argument is a tensor, a shape, or a function of the sizes. A named size is dynamic, with two values."""

    def arguments(turn):
        given = {name: values[turn] for name, values in sizes.items()}
        return tuple(
            shape
            if isinstance(shape, torch.Tensor)
            else shape(**given)
            if callable(shape)
            else torch.randn([given.get(size, size) for size in shape])
            for shape in shapes
        )

    def register(function):
        PROGRAMS[function.__name__] = lambda: (Function(function), [arguments(n) for n in range(1 + bool(sizes))])

    return register


def imported(model, calls):
    """The module and its weights. The sizes that differ between the calls are dynamic."""
    shapes = torch.export.ShapesCollection()
    for first, last in zip(calls[0], calls[-1], strict=True):
        shapes[first] = {axis: Dim.DYNAMIC for axis, size in enumerate(first.shape) if size != last.shape[axis]}
    with torch.no_grad():
        exported = torch.export.export(model, calls[0], dynamic_shapes=shapes)
    stored = exported.state_dict | exported.constants
    weights = [stored[spec.target] for spec in exported.graph_signature.input_specs if spec.target]
    return fxdnn.import_graph(exported), weights


def converted(module, *, optimized=False):
    if optimized:
        pipeline_from("O2-fx", Options()).apply(module, context())
    return str(run_passes(module, "fx-to-linalg"))


@program(("n", 6), (6,), n=(3, 5))
def arithmetic(x, y):
    chosen = torch.where(x > y, x, 2.5) + x.shape[0] / 4
    return chosen, (x - y * 3) / (y.abs() + 1), x.clamp(-0.5, 0.5) ** 3, x.abs() ** y, y**-2, (x * 5).round().long()


@program(torch.tensor(SPECIAL))
def special_values(x):
    activations = x.relu(), x.sigmoid(), x.tanh(), F.leaky_relu(x, 0.1), F.hardswish(x), x.exp(), x.log()
    return *activations, x.maximum(x.flip(0)), x.isnan(), x.amax(0), x.bool(), x.sqrt(), F.silu(x), x**4


@program((7,))
def functions(x):
    gelus = F.gelu(x), F.gelu(x, approximate="tanh")
    return torch.stack([*gelus, x.erf(), x.sin(), x.cos(), x.atan(), x.expm1(), x.abs().log1p(), x.trunc(), x.ceil()])


@program(torch.arange(-4, 4), torch.arange(250, 258).to(torch.uint8))
def integers(x, small):
    wrapped = small + 10, small > 100, small.float(), small.to(torch.int8).abs()
    return (
        *wrapped,
        x // 3,
        x % 3,
        ~x ^ x.flip(0),
        x**2,
        x / 2,
        (x > 0).logical_or(x < -2).sum(),
        (x > 2).any(),
        x.all(),
    )


@program((4, 32), (5, 32))
def halves(x, weight):
    x, weight = x.bfloat16(), weight.half()
    return (x * 0.3 + 1).softmax(1).float(), F.linear(x.half(), weight), F.layer_norm(weight, (32,)), x.sum(1).float()


@program(("n", "m", 6), n=(2, 3), m=(4, 7))
def views(x):
    n, m, _ = x.shape
    pieces = x.permute(2, 0, 1)[1::2, :, 1:].reshape(-1, m - 1), x.view(n, m, 2, 3)[:, -1, 1], x[:, :1].expand(n, 3, 6)
    return *pieces, F.pad(torch.cat([x, x[:, : m // 2]], 1), (1, 2), value=7.0), x.mean().view(1, 1), x.repeat(2, 1, 1)


@program(("n", 6), n=(3, 5))
def writes(x):
    y = torch.zeros(x.shape[0], 6)
    seen = y[:, 1:]
    y[:, ::2] = x[:, :3]
    before = seen * 2
    y.t()[1].add_(x[:, 0])
    y.view(-1)[:3] = torch.tensor([1.0, -0.0, math.inf])
    y[1:].tril_(2)
    return before, seen + 1, y, x.slice_scatter(y[:2], 0, -2), x.select_scatter(y[:, 0], 1, -2)


@program((9, 4), lambda n: torch.randint(9, (n, 4)), n=(3, 5))
def lookups(table, at):
    picked = table[at - 4, at[0] % 4], table[:, at % 4], table.view(3, 3, 4)[at % 3, :, at[:, :1] % 4]
    counted = torch.arange(2, at.shape[0] + 5, 2), at.cumsum(1), table.cumsum(0), table.triu(-1)
    return F.embedding(at, table), table.gather(0, at), table.index_select(0, at[:, 0]), *picked, *counted


@program(("n", 1, "m", 8), (3, 8, 5), (5, 8), (5,), n=(2, 3), m=(4, 7))
def products(x, other, weight, bias):
    return x @ other, F.linear(x, weight, bias), F.linear(weight[0], weight)


@program(("n", 4, "h", 9), (6, 4, 3, 2), (6,), n=(2, 3), h=(8, 11))
def convolutions(x, weight, bias):
    grouped = F.conv2d(x, weight[:, :2], None, 1, 1, (2, 1), groups=2), F.conv2d(x, weight[:4, :1], groups=4)
    return F.conv2d(x, weight, bias, 2, (1, 0)), *grouped, F.conv1d(x[:, :, 0], weight[..., 0])


@program(("n", 4, 5, 4), (4, 3, 3, 2), (6,), n=(2, 3))
def transposed_convolutions(x, weight, bias):
    grouped = F.conv_transpose2d(x, weight, bias, (2, 3), (1, 2), (1, 2), groups=2)
    return grouped, F.conv_transpose2d(x, weight, None, 1, 0, dilation=3)


@program(("n", 2, 7, 8), n=(2, 3))
def pooling(x):
    averages = F.avg_pool2d(x, 3, 2, 1), F.avg_pool2d(x, 3, 2, 1, ceil_mode=True, count_include_pad=False)
    return F.max_pool2d(x, 3, 2, 1), F.max_pool2d(x, 2, 1, dilation=2), *averages


@program(("n", 6, "m"), (6,), (6,), n=(2, 3), m=(4, 7))
def norms(x, weight, bias):
    by_channel = F.batch_norm(x, bias, weight.abs(), weight, bias), F.group_norm(x, 2, weight, bias)
    return *by_channel, F.layer_norm(x.mT, (6,), weight, bias), x.softmax(1), x.log_softmax(-1)


@program((2, 4, "n", 8), (2, 2, "n", 8), lambda n: torch.ones(n, n).tril(-1).bool(), n=(5, 3))
def attention(query, key, mask):
    """The mask hides every key from the first query."""
    shared = F.scaled_dot_product_attention(query, key, -key, is_causal=True, enable_gqa=True)
    added = F.scaled_dot_product_attention(key, key, key, mask * 0.5, scale=0.3)
    return shared, added, F.scaled_dot_product_attention(query, query, query, mask)


@program(("n", 3), n=(4, 6))
def control_flow(x):
    by_data = torch.cond(x.sum() > 0, torch.sin, torch.neg, (x,))
    by_size = torch.cond(x.shape[0] > 5, torch.relu, torch.abs, (x,))
    _, doubled = torch.while_loop(lambda i, _: i < 3, lambda i, y: (i + 1, y * 2), (torch.tensor(0), x))
    return by_data, by_size, doubled


@program((4, 5))
def quantized(x):
    ops = torch.ops.quantized_decomposed
    small = ops.quantize_per_tensor(x, 0.01, 120, 0, 255, torch.uint8)
    return small, ops.dequantize_per_tensor(small, 0.01, 120, 0, 255, torch.uint8)


def _recurrent(kind, **options):
    return lambda: (kind(4, 5, **options).eval(), [(torch.randn(3, 2, 4),)])


PROGRAMS["lstm"] = _recurrent(nn.LSTM, num_layers=2, bidirectional=True)
PROGRAMS["projected_lstm"] = _recurrent(nn.LSTM, proj_size=3, batch_first=True)
PROGRAMS["gru"] = _recurrent(nn.GRU)
PROGRAMS["rnn"] = _recurrent(nn.RNN, nonlinearity="relu", bias=False)
