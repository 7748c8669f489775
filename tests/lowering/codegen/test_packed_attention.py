"""Attention within packed texts: the kernel against the interpreter, and that against attention with a mask."""

import math

import pytest
import torch
from kernel_support import assert_matches, source
from support import parse, run_passes

from fxdnn.dialects import kernel
from fxdnn.runtime.reference.interpreter import interpret

QUERIES, KEYS = "[1, 4, s0, 20] strides [80, 20, 80, 1]", "[1, 2, s0, 20]"


def attention(dtype, mask, options, shape="[1, 1, 1, s0]"):
    arguments = {"q": dtype + QUERIES, "k": dtype + KEYS, "v": dtype + KEYS, "mask": mask + shape}
    line = f"out = packed_attention(%q, %k, %v, %mask, %texts, scale = 0.3{options}) : {dtype}[1, 4, s0, 20]"
    return source(arguments | {"texts": "i64[s0]"}, line)


def operands(lengths, dtype=torch.float32):
    texts = torch.arange(len(lengths)).remainder(2).repeat_interleave(torch.tensor(lengths))
    q, (k, v) = torch.randn(1, len(texts), 4, 20).transpose(1, 2), torch.randn(2, 1, 2, len(texts), 20)
    return q.to(dtype), k.to(dtype), v.to(dtype), torch.rand(1, 1, 1, len(texts)) < 0.8, texts


def test_it_is_attention_under_a_block_diagonal_mask():
    torch.manual_seed(0)
    q, k, v, shown, texts = operands([3, 1, 5])
    text = torch.tensor([0, 0, 0, 1, 2, 2, 2, 2, 2])
    mask = shown & (text == text[:, None])
    expected = torch.nn.functional.scaled_dot_product_attention(q, k, v, mask, scale=0.3, enable_gqa=True)
    torch.testing.assert_close(interpret(attention("f32", "bool", ""), q, k, v, shown, texts)[0], expected)


def native(reference, lanes):
    lower = "lower-to-onednn{target=none generated_kernels=true tiled_attention=true}"
    module = run_passes(parse(str(reference)), lower)
    assert sum(isinstance(op, kernel.AttentionOp) for op in module.ops) == 1
    return run_passes(parse(str(run_passes(module, f"kernel-to-loops{{lanes={lanes}}}"))), "kernel-to-llvm")


def test_a_mask_with_a_row_for_each_query_hides_the_keys_past_its_end():
    torch.manual_seed(0)
    reference = attention("f32", "f32", "", "[1, 4, s0, 21]")
    q, k, v, _, texts = operands([7, 21, 1, 40])
    assert_matches(native(reference, 8), reference, q, k, v, torch.randn(1, 4, 69, 21), texts)


@pytest.mark.parametrize(
    ("lanes", "dtype", "mask", "options"),
    [
        (16, "f32", "bool", ""),
        pytest.param(8, "bf16", "bool", ", causal = true", marks=pytest.mark.slow),
        pytest.param(4, "f32", "f32", ', empty_rows = "nan"', marks=pytest.mark.slow),
    ],
)
def test_texts_of_any_length(lanes, dtype, mask, options):
    reference = attention(dtype, mask, options)
    module = native(reference, lanes)
    torch.manual_seed(0)
    for lengths in [0], [1], [1, 1, 1], [5, 17, 1, 64, 2], [3, 700, 9]:
        q, k, v, shown, texts = operands(lengths, torch.bfloat16 if dtype == "bf16" else torch.float32)
        given = shown if mask == "bool" else torch.randn(shown.shape).masked_fill(~shown, -math.inf)
        if dtype == "bf16":
            (got,), (want,) = (interpret(each, q, k, v, given, texts) for each in (module, reference))
            torch.testing.assert_close(got, want, rtol=2e-2, atol=2e-2)
        else:
            assert_matches(module, reference, q, k, v, given, texts)
    v[0, :, 2] = math.nan
    (got,) = interpret(module, q, k, v, given, texts)
    assert got[0, :, 2].isnan().all() and not got[0, :, 3:].isnan().any()
