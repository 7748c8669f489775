"""The kernel for attention with few queries, against the interpreter."""

import math

import pytest
import torch
from kernel_support import assert_matches, source
from support import parse, run_passes, seeded_arguments

from fxdnn.dialects import kernel
from fxdnn.runtime.reference.interpreter import interpret
from fxdnn.runtime.tensors import TORCH_DTYPES


def attention(q, k, v, result, mask=None, options="", dtype="f32"):
    arguments = {"q": dtype + q, "k": dtype + k, "v": dtype + v} | ({"mask": mask} if mask else {})
    names = ", ".join(f"%{name}" for name in arguments)
    return source(arguments, f"out = attention({names}, scale = 0.3{options}) : {dtype}{result}")


def native(reference, lanes):
    lower = "lower-to-onednn{target=none generated_kernels=true tiled_attention=true}"
    module = run_passes(parse(str(reference)), lower)
    assert sum(isinstance(op, kernel.RowAttentionOp) for op in module.ops) == 1
    return run_passes(module, f"kernel-to-llvm{{lanes={lanes}}}")


CASES = {
    "grouped": (16, "[2, 9, 1, 64]", "[2, 3, 333, 64]", "[2, 3, 333, 64]", "[2, 9, 1, 64]", "bool[2, 1, 1, 333]"),
    "several runs": (
        8,
        "[1, 30, 5, 9]",
        "[1, 2, 7, 9]",
        "[1, 2, 7, 150]",
        "[1, 30, 5, 150]",
        "f32[30, 5, 7]",
    ),
    "columns apart": (
        4,
        "[1, 2, 3, 5] strides [30, 15, 1, 3]",
        "[1, 2, 9, 5] strides [90, 45, 1, 9]",
        "[1, 2, 9, 3] strides [54, 27, 1, 9]",
        "[1, 2, 3, 3] strides [18, 9, 1, 3]",
        "f32[3, 9] strides [1, 3]",
    ),
    "one key": (
        8,
        "[1, 1, 4, 1]",
        "[1, 1, 1, 1]",
        "[1, 1, 1, 1]",
        "[1, 1, 4, 1]",
        "bool[4, 1]",
        ', empty_rows = "nan"',
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_odd_shapes_and_layouts(case):
    lanes, *description = CASES[case]
    reference = attention(*description)
    assert_matches(native(reference, lanes), reference, *seeded_arguments(reference))


@pytest.mark.parametrize(("lanes", "heads", "dtype"), [(8, 3, "f16"), (16, 7, "bf16"), (4, 1, "f32")])
def test_threads_divide_the_keys(lanes, heads, dtype):
    rows, keys = f"f32[s0, {2 * heads}, 1, 24]", f"{dtype}[s0, 2, s1, 24]"
    arguments = {"q": rows, "k": keys, "v": keys, "mask": "bool[s0, 1, 1, s1]"}
    reference = source(arguments, f"out = attention(%q, %k, %v, %mask, scale = 0.3) : {rows}")
    module, usual = native(reference, lanes), torch.get_num_threads()
    try:
        for threads, batch, length in (2, 1, 1100), (3, 1, 1111), (7, 3, 400), (32, 1, 600), (32, 2, 270), (5, 70, 17):
            torch.set_num_threads(threads)
            q = torch.randn(batch, 2 * heads, 1, 24) * 3
            k, v = torch.randn(2, batch, 2, length, 24).to(TORCH_DTYPES[dtype])
            positions = torch.arange(length).expand(batch, 1, 1, -1)
            for shown in positions >= 0, positions > length - 9, positions < 3, positions < 0:
                assert_matches(module, reference, q, k, v, shown)
            v[0, 1, -1, 2], k[0, 0, length // 2, 0] = math.inf, math.nan
            assert_matches(module, reference, q, k, v, positions >= 0)
    finally:
        torch.set_num_threads(usual)


@pytest.mark.parametrize(("dtype", "lanes"), [("bf16", 16), ("f16", 8)])
def test_half_precision_rounds_only_the_result(dtype, lanes):
    shapes = "[2, 4, 2, 40]", "[2, 2, 301, 40]", "[2, 2, 301, 40]", "[2, 4, 2, 40]"
    reference = attention(*shapes, f"{dtype}[2, 1, 2, 301]", dtype=dtype)
    arguments = seeded_arguments(reference)
    (got,) = interpret(native(reference, lanes), *arguments)
    (exact,) = interpret(attention(*shapes, "f32[2, 1, 2, 301]"), *(argument.float() for argument in arguments))
    torch.testing.assert_close(got.float(), exact, rtol=torch.finfo(got.dtype).eps / 2, atol=1e-5)


@pytest.mark.parametrize(
    ("lanes", "dtype", "options"),
    [(16, "bool", ""), (8, "bool", ', causal = true, empty_rows = "nan"'), (4, "f32", ', empty_rows = "nan"')],
)
def test_masks_and_nan_at_any_length(lanes, dtype, options):
    rows, keys = "[s0, 4, 3, 8]", "[s0, 2, s1, 8]"
    reference = attention(rows, keys, keys, rows, f"{dtype}[s0, 1, 3, s1]", options)
    module = native(reference, lanes)
    torch.manual_seed(0)
    for batch, length in (1, 1), (2, 17), (0, 3), (1, 0), (1, 600):
        q, k, v = torch.randn(batch, 4, 3, 8) * 3, *torch.randn(2, batch, 2, length, 8) * 3
        everything = torch.ones(batch, 1, 3, length, dtype=torch.bool)
        for shown in everything, everything.triu(280).tril(290), torch.rand(everything.shape) < 0.1:
            mask = shown if dtype == "bool" else torch.randn(shown.shape).masked_fill(~shown, -math.inf)
            assert_matches(module, reference, q, k, v, mask)
    mask = everything.tril(300) if dtype == "bool" else torch.zeros(everything.shape)
    for operand, row in (0, 2), (1, 1), (1, 590), (2, 0), (2, 590):
        spoiled = [q.clone(), k.clone(), v.clone()]
        spoiled[operand][0, 1, row, 3] = math.nan
        assert_matches(module, reference, *spoiled, mask)
