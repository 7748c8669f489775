"""The tiled attention and linear kernels, against the interpreter and eager."""

import math

import pytest
import torch
from kernel_support import assert_matches, source
from support import parse, run_passes, seeded_arguments
from torch import nn

import fxdnn
from fxdnn.dialects import kernel
from fxdnn.runtime.reference.interpreter import interpret


def native(reference, lanes):
    lower = "lower-to-onednn{target=none generated_kernels=true tiled_attention=true tiled_products=true}"
    module = run_passes(parse(str(reference)), f"fx-fuse-tails,{lower}")
    assert sum(isinstance(op, kernel.AttentionOp | kernel.LinearOp) for op in module.ops) == 1
    return run_passes(module, f"kernel-to-llvm{{lanes={lanes}}}")


def attention(q, k, v, result, mask=None, options=""):
    arguments = {"q": f"f32{q}", "k": f"f32{k}", "v": f"f32{v}"} | ({"mask": mask} if mask else {})
    names = ", ".join(f"%{name}" for name in arguments)
    return source(arguments, f"out = attention({names}, scale = 0.3{options}) : f32{result}")


ATTENTION = {
    "slices of one product": (
        16,
        *["[2, 3, 37, 32] strides [10656, 32, 288, 1]"] * 3,
        "[2, 3, 37, 32] strides [3552, 32, 96, 1]",
    ),
    "columns apart": (
        4,
        "[1, 2, 7, 5] strides [70, 35, 1, 7]",
        "[1, 2, 9, 5] strides [90, 45, 1, 9]",
        "[1, 2, 9, 3] strides [54, 27, 1, 9]",
        "[1, 2, 7, 3] strides [42, 21, 1, 7]",
        "f32[7, 9] strides [1, 7]",
    ),
    "grouped, causal, long": (
        8,
        "[1, 2, 610, 12]",
        "[1, 1, 531, 12]",
        "[1, 1, 531, 20]",
        "[1, 2, 610, 20]",
        None,
        ", causal = true",
    ),
    "six queries": (16, "[3, 4, 6, 80]", "[3, 2, 300, 80]", "[3, 2, 300, 80]", "[3, 4, 6, 80]", "bool[3, 1, 1, 300]"),
    "one key": (
        8,
        "[1, 1, 8, 1]",
        "[1, 1, 1, 1]",
        "[1, 1, 1, 1]",
        "[1, 1, 8, 1]",
        "bool[8, 1]",
        ', empty_rows = "nan"',
    ),
}


@pytest.mark.parametrize("case", ATTENTION)
def test_attention_on_odd_shapes_and_layouts(case):
    lanes, *description = ATTENTION[case]
    reference = attention(*description)
    assert_matches(native(reference, lanes), reference, *seeded_arguments(reference))


@pytest.mark.parametrize(
    ("lanes", "dtype", "options"),
    [(16, "bool", ""), (8, "bool", ', causal = true, empty_rows = "nan"'), (4, "f32", ', empty_rows = "nan"')],
)
def test_attention_masks_and_nan_at_any_length(lanes, dtype, options):
    rows, keys = "[s0, 2, s1, 8]", "[s0, 2, s2, 8]"
    reference = attention(rows, keys, keys, rows, f"{dtype}[s0, 1, s1, s2]", options)
    module = native(reference, lanes)
    torch.manual_seed(0)
    for batch, queries, length in (1, 1, 1), (2, 13, 5), (0, 3, 3), (1, 0, 3), (1, 3, 0), (1, 300, 600):
        q, k, v = (torch.randn(batch, 2, n, 8) * 3 for n in (queries, length, length))
        everything = torch.ones(batch, 1, queries, length, dtype=torch.bool)
        for shown in everything.tril(), everything.triu(280).tril(290), torch.rand(everything.shape) < 0.1:
            mask = shown if dtype == "bool" else torch.randn(shown.shape).masked_fill(~shown, -math.inf)
            assert_matches(module, reference, q, k, v, mask)
    mask = everything.tril(-7) if dtype == "bool" else torch.zeros(everything.shape)
    for operand, row in (0, 2), (0, 40), (1, 290), (2, 20), (2, 590):
        spoiled = [q.clone(), k.clone(), v.clone()]
        spoiled[operand][0, 1, row, 3] = math.nan
        assert interpret(reference, *spoiled, mask)[0].isnan().any()
        assert_matches(module, reference, *spoiled, mask)


def linear(x, outputs, inputs, others, *tail):
    """A linear layer with weights, whose result is `%y`, and its tail."""
    arguments = {"x": f"f32{x}", "w": f"f32[{outputs}, {inputs}]"} | {k: f"f32{v}" for k, v in others.items()}
    text = str(source(arguments, *tail))
    weight = f"%w: !fx.tensor<f32[{outputs}, {inputs}]>"
    return parse(text.replace(weight, weight + ' {fx.weight = "w"}'))


def assert_linear_matches(module, reference, x, w, *others):
    assert_matches(module, reference, x, w / w.shape[1] ** 0.5, *others)


@pytest.mark.parametrize(
    ("lanes", "rows", "inputs", "outputs"),
    [(16, 1, 1031, 257), (16, 331, 1603, 75), (16, 12, 128, 192), (8, 8, 4001, 9), (8, 50, 5, 4099), (4, 17, 190, 101)],
)
def test_linear_with_a_tail_on_odd_shapes(lanes, rows, inputs, outputs):
    result = f"f32[{rows}, {outputs}]"
    reference = linear(
        f"[{rows}, {inputs}] strides [{inputs + 3}, 1]",
        outputs,
        inputs,
        {"b": f"[{outputs}]", "r": f"[{rows}, {outputs}] strides [{2 * outputs}, 1]", "c": f"[{rows}, 1]"},
        f"y = linear(%x, %w, %b) : {result}",
        f"g = gelu(%y) : {result}",
        f"s = sub(%r, %g) : {result}",
        f"m = mul(%s, %c) : {result}",
        f"out = clamp(%m, -1.5, inf) : {result}",
    )
    assert_linear_matches(native(reference, lanes), reference, *seeded_arguments(reference))


@pytest.mark.parametrize("lanes", [8, 16])
def test_linear_takes_any_number_of_rows_and_keeps_nan(lanes):
    result = "f32[s0, s1, 90]"
    reference = linear("[s0, s1, 900]", 90, 900, {}, f"y = linear(%x, %w) : {result}", f"out = relu(%y) : {result}")
    module = native(reference, lanes)
    torch.manual_seed(0)
    for rows in (0, 4), (1, 1), (1, 2), (1, 3), (1, 5), (2, 3), (7, 1), (2, 4), (1, 289), (5, 401):
        x = torch.randn(*rows, 900)
        x[:1, :1, 899] = math.nan
        assert_linear_matches(module, reference, x, torch.randn(90, 900))


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.left, self.right = nn.Conv2d(130, 140, 1), nn.Conv2d(140, 130, 1), nn.Conv2d(130, 150, 1)
        self.qkv, self.out = nn.Linear(280, 3 * 280), nn.Linear(280, 280)
        self.positions = nn.Parameter(torch.randn(35, 280))

    def forward(self, x):
        joined = torch.cat([self.left(self.first(x).relu()) + x, self.right(x) * x[:, :1].mean((2, 3), True)], 1)
        q, k, v = self.qkv(joined.flatten(2).mT).unflatten(-1, (3, 4, 70)).permute(2, 0, 3, 1, 4)
        return self.out(nn.functional.scaled_dot_product_attention(q, k, v).transpose(1, 2).flatten(2)) + self.positions


def test_a_model_runs_on_tiled_kernels_unless_they_are_disabled():
    def tiled(compiled):
        return sorted(row.op for row in compiled.explain().rows if row.op in ("linear", "attention"))

    torch.manual_seed(0)
    model, x = Block().eval().requires_grad_(False), torch.randn(2, 130, 5, 7)
    compiled = fxdnn.compile(model, (x,))
    torch.testing.assert_close(compiled(x), model(x), rtol=1e-4, atol=1e-4)
    assert tiled(compiled) == ["attention"] + ["linear"] * 5
    model.left.weight.mul_(-2)
    torch.testing.assert_close(compiled(x), model(x), rtol=1e-4, atol=1e-4)
    assert tiled(fxdnn.compile(model, (x,), disable=["tiled-attention", "tiled-products"])) == []
