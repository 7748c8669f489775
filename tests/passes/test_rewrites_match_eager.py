"""The rewrites fire on what the importer makes of real PyTorch code, and keep eager's results."""

import math

import pytest
import torch
import torch.nn.functional as F
from models import net
from support import assert_same, run_passes
from torch import nn

import fxdnn
from fxdnn.frontend.capture.exported import state_of
from fxdnn.runtime.reference.interpreter import interpret

PIPELINE = (
    "fx-forward-writes,fx-canonicalize,fx-cse,fx-update-in-place{distinct_arguments=true},fx-recognize,"
    "fx-simplify-products,fx-recognize-attention,fx-recover-linear,fx-fold-batch-norm,"
    "fx-simplify-products{patch_convs=true},fx-merge-matmuls,fx-canonicalize,fx-place-concats,fx-cse,fx-dce"
)
both_forms = pytest.mark.parametrize("decomposed", [False, True], ids=["raw", "decomposed"])


def randn(*shape):
    return torch.randn(*shape, generator=torch.Generator().manual_seed(sum(shape)))


def rewritten(model, *args, decomposed, dynamic_shapes=None):
    """The ops after the passes, once their results and the inputs that they leave are seen to be eager's."""
    if not isinstance(model, nn.Module):
        model = net(lambda self, *inputs, function=model: function(*inputs))
    with torch.no_grad():
        program = torch.export.export(model.eval(), args, dynamic_shapes=dynamic_shapes)
        program = program.run_decompositions() if decomposed else program
        module = run_passes(fxdnn.import_graph(program), PIPELINE)
        ours, theirs = ([arg.clone() for arg in args] for _ in range(2))
        actual = interpret(module, *(tensor.clone() for tensor in state_of(program).values()), *ours)
        # PyTorch's decompositions may change the strides of a result.
        expected = (program.module() if decomposed else model)(*theirs)
    expected = expected if isinstance(expected, tuple) else [expected]
    assert_same([*actual, *ours], [*expected, *theirs])
    return [getattr(op, "target", op.name.removeprefix("fx.")) for op in module.walk() if op.name.startswith("fx.")]


def computed(names):
    return [name for name in names if name not in ("reshape", "permute", "slice", "expand", "copy")]


ROOT = math.sqrt(2 / math.pi)
ACTIVATIONS = [
    ("silu", F.silu),
    ("silu", lambda x: x / (1 + torch.exp(-x))),
    ("sigmoid", lambda x: 1 / (1 + torch.exp(-x))),
    ("gelu", lambda x: x * 0.5 * (1.0 + torch.erf(x / math.sqrt(2.0)))),
    ("gelu_tanh", lambda x: 0.5 * x * (1.0 + torch.tanh(ROOT * (x + 0.044715 * torch.pow(x, 3.0))))),
    ("gelu_tanh", lambda x: 0.5 * x * (1.0 + torch.tanh(x * 0.7978845608 * (1.0 + 0.044715 * x * x)))),
    ("hardswish", F.hardswish),
    ("hardswish", lambda x: x * F.relu6(x + 3) / 6),
    ("hardsigmoid", F.hardsigmoid),
    ("leaky_relu", lambda x: torch.where(x > 0, x, 0.1 * x)),
    ("relu", lambda x: torch.maximum(x, torch.zeros_like(x))),
    ("relu", lambda x: x.masked_fill(x < 0, 0)),
    ("clamp", lambda x: x.relu().clamp(-0.5, 0.3)),
]


@both_forms
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_activations(dtype, decomposed):
    x = torch.cat([randn(40) * 3, torch.tensor([math.nan, 0.0, -0.0, -200.0, 1e10])]).to(dtype)
    inputs = [x.clone() for _ in ACTIVATIONS]

    def apply_each(*inputs):
        return tuple(function(x) for (_, function), x in zip(ACTIVATIONS, inputs, strict=True))

    assert rewritten(apply_each, *inputs, decomposed=decomposed) == [name for name, _ in ACTIVATIONS]


def test_activations_at_infinity_under_strict_nan():
    x = torch.tensor([math.inf, -math.inf, math.nan, 1.0]).repeat(16)
    model = net(lambda m, x: tuple(function(x) for _, function in ACTIVATIONS))
    module = run_passes(fxdnn.import_graph(torch.export.export(model, (x,))), "fx-recognize{strict_nan=true}")
    assert_same(interpret(module, x), model(x))


@both_forms
def test_softmax_and_layer_norm(decomposed):
    # The argument `b` has the name of a buffer, which the importer must keep apart.
    def forward(m, a, b, c, d):
        e = (a - a.max(-1, keepdim=True).values).exp()
        mean = b.mean(-1, keepdim=True)
        first = m.w * ((b - mean) / torch.sqrt((b - mean).pow(2).mean(-1, keepdim=True) + 1e-5)) + m.b
        second = m.w * (c - c.mean(-1, keepdim=True)) / (c.var(-1, keepdim=True, unbiased=False) + 1e-5).sqrt()
        variance, mean = torch.var_mean(d, -1, correction=0, keepdim=True)
        return e / e.sum(-1).unsqueeze(-1), first, second, (d - mean) * torch.rsqrt(variance + 1e-5)

    inputs = [randn(rows, 8) for rows in (2, 3, 4, 5)]
    names = rewritten(net(forward, w=randn(8), b=randn(8) + 1), *inputs, decomposed=decomposed)
    assert sorted(names) == ["layer_norm"] * 3 + ["softmax"]


@both_forms
def test_unbiased_variance_is_no_layer_norm(decomposed):
    def normalize(x):
        return (x - x.mean(-1, keepdim=True)) / (x.var(-1, keepdim=True) + 1e-5).sqrt()

    assert "layer_norm" not in rewritten(normalize, randn(3, 8), decomposed=decomposed)


def test_a_part_of_a_layer_norm_is_not_its_weight():
    def normalize(x):
        centered = x - x.mean(-1, keepdim=True)
        return centered * centered / (centered.pow(2).mean(-1, keepdim=True) + 1e-5).sqrt()

    assert "layer_norm" not in rewritten(normalize, randn(1, 8), decomposed=False)


@both_forms
def test_batch_norms_fold(decomposed):
    torch.manual_seed(0)
    model = nn.Sequential(
        *(nn.Conv2d(4, 8, 3, groups=2, bias=False), nn.BatchNorm2d(8), nn.ReLU(inplace=True)),
        *(nn.ConvTranspose2d(8, 12, 3, stride=2, groups=4), nn.BatchNorm2d(12, affine=False)),
        *(nn.Flatten(), nn.Linear(12 * 25, 6), nn.BatchNorm1d(6)),
    )
    for tensor in model.buffers():
        if tensor.is_floating_point():
            tensor.uniform_(0.5, 2)
    names = rewritten(model, randn(2, 4, 4, 4), decomposed=decomposed)
    assert "batch_norm" not in names and names.count("where") == 3 and names[-1] == "linear"


def test_folded_weights_hold_no_denormal():
    model = nn.Sequential(nn.Linear(2, 2, bias=False), nn.BatchNorm1d(2)).eval().requires_grad_(False)
    model[0].weight.copy_(torch.eye(2) * 1e-20)
    model[1].weight.copy_(torch.tensor([1e-20, 1e20]))
    program = torch.export.export(model, (torch.eye(2),))
    module = run_passes(fxdnn.import_graph(program), "fx-fold-batch-norm")
    (result,) = interpret(module, *state_of(program).values(), torch.eye(2))
    assert result[0, 0] == 0 and result[1, 1] == pytest.approx(1, rel=1e-4)


KEEP = torch.ones(5, 5, dtype=torch.bool).tril(-1)
ATTENTIONS = {
    "sdpa": lambda q, k, v, bias, keep: F.scaled_dot_product_attention(q, k, v, keep),
    "causal": lambda q, k, v, bias, keep: F.scaled_dot_product_attention(q, k, v, is_causal=True),
    "bias": lambda q, k, v, bias, keep: F.dropout((q @ k.mT / 1.7 + bias).softmax(-1), 0.1, False) @ v,
    "fill": lambda q, k, v, bias, keep: ((q * 0.3) @ k.mT).masked_fill(~keep, -math.inf).softmax(-1) @ v,
    "f32": lambda q, k, v, bias, keep: (q @ k.mT * 0.3).softmax(-1, dtype=torch.float32).to(q.dtype) @ v,
    "einsum": lambda q, k, v, bias, keep: torch.einsum(
        "bhij,bhjd->bhid", (torch.einsum("bhid,bhjd->bhij", q, k) * 0.3).softmax(-1), v
    ),
}


@both_forms
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("name", ATTENTIONS)
def test_attention(name, dtype, decomposed):
    q, k, v = (part.to(dtype) for part in randn(3, 2, 4, 5, 8).clone())
    inputs = q.clone(), k.clone(), v.clone(), randn(5, 5).to(dtype), KEEP
    names = rewritten(ATTENTIONS[name], *inputs, decomposed=decomposed)
    assert names.count("attention") == 1 and not {"matmul", "softmax", "mul", "div"} & set(names)


@both_forms
def test_decoder_block_with_dynamic_sizes(decomposed):
    def forward(m, x):
        batch, length, _ = x.shape
        q, k, v = (layer(x).view(batch, length, -1, 4).transpose(1, 2) for layer in (m.q, m.k, m.v))
        k, v = (t[:, :, None].expand(batch, 2, 2, length, 4).reshape(batch, 4, length, 4) for t in (k, v))
        x = ((q @ k.mT / 2).softmax(-1) @ v).transpose(1, 2).reshape(batch, length, 16)
        return F.silu(m.gate(x)) * m.up(x)

    torch.manual_seed(0)
    layers = {name: nn.Linear(16, 16 if name == "q" else 8, name != "k") for name in ("q", "k", "v", "gate", "up")}
    sizes = [{0: torch.export.Dim.AUTO, 1: torch.export.Dim.AUTO}]
    names = rewritten(net(forward, **layers), randn(3, 5, 16), decomposed=decomposed, dynamic_shapes=sizes)
    assert [n for n in computed(names) if n not in ("concat", "constant")] == [
        *("linear", "attention", "linear", "silu", "mul")
    ]
    assert "expand" not in names


@both_forms
def test_multihead_attention(decomposed):
    torch.manual_seed(0)
    model = net(lambda m, x: m.heads(x, x, x)[0], heads=nn.MultiheadAttention(16, 4))
    assert computed(rewritten(model, randn(5, 2, 16), decomposed=decomposed)) == ["linear", "attention", "linear"]


@both_forms
def test_transposed_weight_and_patch_embedding(decomposed):
    def forward(m, x):
        tokens = m.patches(F.pad(x, (0, 0, 0, 0))).flatten(2).transpose(1, 2)
        return torch.addmm(m.b, tokens.reshape(-1, 8), m.w).view(2, 6, 5) + 1, m.conv(F.pad(x, (0, 1, 0, 1)))

    torch.manual_seed(0)
    model = net(forward, patches=nn.Conv2d(3, 8, 2, 2), conv=nn.Conv2d(3, 4, 3), w=randn(8, 5), b=randn(5))
    names = computed(rewritten(model, randn(2, 3, 4, 7), decomposed=decomposed))
    assert names == ["linear", "add", "linear", "conv"]


@both_forms
def test_cache_updates_write_their_part_only(decomposed):
    def step(keys, values, fresh, places):
        keys[:, :, 2:4] = fresh
        keys[0, 1, 5] = 1.0
        keys[:, 2] = fresh[:, 0, :1]
        values.index_copy_(2, places, fresh)
        return keys.sum(2) + values.sum(2)

    inputs = randn(2, 3, 6, 4), randn(2, 3, 6, 4) + 1, randn(2, 3, 2, 4), torch.tensor([4, 1])
    names = rewritten(step, *inputs, decomposed=decomposed)
    calls = [name for name in names if name.startswith("aten.") and "fill" not in name]
    assert len(calls) == 1 and calls[0].endswith("_.default") and "where" not in names
