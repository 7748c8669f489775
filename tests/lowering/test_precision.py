"""The option `precision`, on whole models."""

import math

import pytest
import torch
import torch.nn.functional as F
from models import both_entry_points, net
from support import snippets
from test_weight_only import error
from torch import nn

import fxdnn
from fxdnn.runtime.jit import compiler

ROWS = ({0: torch.export.Dim("rows")},)


def block():
    torch.manual_seed(0)
    layers = nn.LayerNorm(96), nn.Linear(96, 128), nn.GELU(), nn.Linear(128, 70)
    return nn.Sequential(*layers).eval().requires_grad_(False)


def implementations(compiled):
    return [row.implementation for row in compiled.explain().rows if "linear" in row.op]


@both_entry_points
def test_int8_is_close_and_its_weights_are_live(build):
    model, x = block(), torch.randn(2, 5, 96)
    compiled = build(model, (x,), precision="int8")
    for _ in range(2):
        assert 0.002 < error(compiled(x), model(x)) < 0.02
        model[1].weight.mul_(-3)


@pytest.mark.parametrize(("weights", "first", "loss"), [(None, "int8", 0.02), ("int4", "int4", 0.1)])
def test_a_row_depends_on_no_other(weights, first, loss):
    model, x = block()[1:], torch.randn(23, 96)
    compiled = fxdnn.compile(model, (x,), dynamic_shapes=ROWS, precision="int8", weights=weights)
    assert implementations(compiled) == [f"int8 by {first} weights", "int8 by int8 weights"]
    clean = compiled(x)
    assert error(clean, model(x)) < loss
    for count in 1, 2, 3:
        assert torch.equal(compiled(x[:count]), clean[:count])
    x[1], x[2], x[3, 5], x[4, 95], x[5, 0] = x[1] * 1e20, 0, math.nan, math.inf, -math.inf
    got = compiled(x)
    assert torch.equal(got[6:], clean[6:]) and torch.equal(got[0], clean[0])
    assert error(got[1], model(x)[1]) < 2 * loss and error(got[2], model(x)[2]) < loss
    assert got[3:6].isnan().all()
    assert compiled(x[:0]).shape == (0, 70)


def test_with_the_option_weights_a_large_input_costs_only_its_group_digits():
    model, x = block()[1:2], torch.randn(5, 96)
    x[:, 0], model[0].weight[:, 0] = 100, 0
    by_row, by_group = (
        error(fxdnn.compile(model, (x,), precision="int8", weights=weights)(x), model(x)) for weights in (None, "int8")
    )
    assert by_group < 0.7 * by_row


@pytest.mark.parametrize("options", [{"weights": "int8"}, {"precision": "int8"}], ids=str)
def test_a_head_keeps_its_digits_after_a_norm_with_a_large_gain(options):
    """As in GPT-2, the large input meets small weights."""
    model, x = block()[:2], torch.randn(5, 96)
    model[0].weight[7] = 200
    model[1].weight[:, 7] /= 200
    compiled = fxdnn.compile(model, (x,), **options)
    assert error(compiled(x), model(x)) < 0.02
    model[0].weight.zero_()
    assert error(compiled(x), model(x)) < 1e-6


@pytest.mark.slow
def test_a_saved_model_takes_the_option(tmp_path):
    model, x = block(), torch.randn(5, 96)
    want = fxdnn.compile(model, (x,), precision="int8")(x)
    fxdnn.compile(model, (x,), precision="int8").save(tmp_path / "m.fxdnn")
    loaded = fxdnn.load(tmp_path / "m.fxdnn")
    assert torch.equal(loaded(x), want)
    with torch.backends.mkldnn.flags(enabled=False):
        assert error(loaded(x), want) < 0.003


def test_explain_says_what_is_in_int8_and_what_is_not():
    model, x = nn.Sequential(*block()[:2], nn.ReLU(), nn.Linear(128, 4)).eval(), torch.randn(5, 96)
    with torch.no_grad():
        report = fxdnn.compile(model, (x,), precision="int8").explain()
        assert fxdnn.compile(model, (x,)).explain().precision is None
    assert "Precision was lowered: weights are rounded to int8, and activations are rounded to int8" in str(report)
    assert [row.label for row in report.rows[:2]] == [
        "layer_norm + int8_scale + quantize",
        "quantized_linear + add + relu",
    ]
    assert [(d.rule, "faster in float" in d.reason) for d in report.declines if "int8" in d.rule] == [
        ("int8-linear", True)
    ]


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_a_narrow_model_keeps_its_dtype(dtype):
    model, x = block(), torch.randn(5, 96)
    want = model(x)
    compiled = fxdnn.compile(model.to(dtype), (x.to(dtype),), precision="int8")
    assert implementations(compiled) == ["int8 by int8 weights"] * 2
    assert compiled(x.to(dtype)).dtype == dtype and error(compiled(x.to(dtype)), want) < 0.03


@pytest.mark.parametrize("memory_format", [torch.contiguous_format, torch.channels_last])
def test_pointwise_convolutions_take_their_norms_and_tails(memory_format):
    def forward(m, x):
        return F.relu(m.down(F.relu(m.norm(m.up(x)) + m.window(x))))

    torch.manual_seed(0)
    parts = {"up": nn.Conv2d(64, 72, 1), "norm": nn.BatchNorm2d(72), "down": nn.Conv2d(72, 64, 1, stride=2)}
    model = net(forward, window=nn.Conv2d(64, 72, (1, 3), padding=(0, 1)), **parts)
    x = torch.randn(2, 64, 5, 7).contiguous(memory_format=memory_format)
    with torch.no_grad():
        compiled = fxdnn.compile(model, (x,), precision="int8")
        assert 0.002 < error(compiled(x), model(x)) < 0.02 and compiled(x).stride() == model(x).stride()
    assert implementations(compiled) == ["int8 by int8 weights"] * 2
    assert "quantized_linear + add + relu" in [row.label for row in compiled.explain().rows]


@pytest.mark.parametrize("has_bf16", [False, True])
def test_bf16_keeps_float32_outside_and_needs_a_cpu_for_it(has_bf16, monkeypatch):
    """Where the CPU only pretends to have it, the same program runs on widened values."""
    monkeypatch.setattr("fxdnn.runtime.onednn.primitives.has_bf16", lambda: has_bf16)
    model, x = block(), torch.randn(9, 96)
    compiled = fxdnn.compile(model, (x,), precision="bf16")
    got, report = compiled(x), compiled.explain()
    assert got.dtype == torch.float32 and report.precision == ("bf16" if has_bf16 else None)
    assert 1e-3 < error(got, model(x)) < 1e-2 if has_bf16 else error(got, model(x)) < 1e-5
    assert ("activations are rounded to bf16" if has_bf16 else "cannot multiply in bf16") in str(report)
    x[1, 0] = math.nan
    assert torch.equal(compiled(x).isnan(), model(x).isnan())


def test_vectors_broadcasts_and_symbolic_widths():
    def forward(m, x):
        wide = F.pad(x, (0, -x.shape[1] % 64))
        fixed = x[:, :1].expand(3, 64)
        return m.a(wide), m.b(fixed[0] * m.b.bias), m.b(fixed), m.b(fixed[:0])

    torch.manual_seed(0)
    model, x = net(forward, a=nn.Linear(64, 64), b=nn.Linear(64, 64)).requires_grad_(False), torch.randn(3, 40)
    compiled = fxdnn.compile(model, (x,), dynamic_shapes=({1: torch.export.Dim.AUTO},), precision="int8")
    for got, want in zip(compiled(x), model(x), strict=True):
        torch.testing.assert_close(got, want, rtol=0, atol=0.03)
    assert compiled.explain().hits["int8-linear"] >= 2


def test_int8_skips_padding_too():
    def forward(m, x, mask):
        q, k, v = m.qkv(x)[:, None].chunk(3, -1)
        return m.out(F.scaled_dot_product_attention(q, k, v, mask[:, None, None])[:, 0])

    torch.manual_seed(0)
    model, x = net(forward, qkv=nn.Linear(64, 192), out=nn.Linear(64, 64)).requires_grad_(False), torch.randn(2, 9, 64)
    masks = [torch.arange(9) < torch.tensor(lengths)[:, None] for lengths in ((9, 4), (1, 1))]
    compiled = fxdnn.compile(model, (x, masks[0]), precision="int8", skip_padding=True)
    for mask in masks:
        assert error(compiled(x, mask), model(x, mask) * mask[..., None]) < 0.02
    assert implementations(compiled) == ["int8 by int8 weights"] * 2


@pytest.mark.slow
def test_gradients_keep_their_floats():
    model, x = block().requires_grad_(True), torch.randn(5, 96)
    compiled = torch.compile(model, backend="fxdnn", options={"precision": "int8"})
    got, want = (torch.autograd.grad(run(x).square().sum(), model[1].weight)[0] for run in (compiled, model))
    assert error(got, want) < 1e-5


@pytest.mark.parametrize(
    ("limit", "isa"), [("", "avx512_vnni"), ("AVX512_CORE", "avx512"), ("AVX2_VNNI", "avx2_vnni"), ("AVX2", "avx2")]
)
def test_the_limit_on_instructions_hides_vnni(limit, isa, monkeypatch):
    features = dict.fromkeys(("sse2", "ssse3", "sse4.1", "avx2", "avx512bw", "avx512vnni", "avxvnni"), True)
    monkeypatch.setattr(compiler, "host_features", lambda: features)
    monkeypatch.setenv("ONEDNN_MAX_CPU_ISA", limit)
    assert compiler.host_isa().name == isa


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"precision": "int4"}, "option 'precision' must be 'int8'"),
        ({"precision": torch.int8}, "option 'precision' must be 'int8'"),
        ({"precision": "int8", "generated_kernels": False}, "needs a generated kernel"),
        ({"precision": "int8", "disable": ["tiled-products"]}, "'precision' needs 'tiled-products'"),
    ],
)
def test_an_option_that_cannot_work_is_refused(options, message):
    with pytest.raises(fxdnn.FxdnnError, match=message):
        fxdnn.compile(block(), (torch.randn(1, 96),), **options)


def test_the_manual_s_snippet_runs():
    exec(*snippets("docs/precision.md", "python"), scope := {})
    assert scope["compiled"].explain().precision == "int8"
