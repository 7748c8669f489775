"""`kernel.linear` on weights, sources and results that are narrower than f32, against sums in f64."""

import math

import pytest
import torch
from kernel_support import source
from support import parse, run_passes

from fxdnn.dialects import kernel
from fxdnn.runtime.reference.interpreter import interpret
from fxdnn.runtime.tensors import TORCH_DTYPES

ROUNDING = {"f32": 1e-5, "bf16": 2**-8, "f16": 2**-11}


def layer(rows, inputs, outputs, dtype, weight, groups, has_offsets):
    """A linear with a bias, a residual and a relu, on weights that have `groups` scales in each row."""
    result = f"{dtype}[{rows}, {outputs}]"
    weights = {"w": f"{weight}[{outputs}, {inputs // 2 if weight == 'ui8' else inputs}]", "b": f"{dtype}[{outputs}]"}
    weights |= dict.fromkeys("so"[: bool(groups) + has_offsets], f"{dtype}[{outputs}, {groups}]")
    operands = ", ".join(f"%{name}" for name in ("x", *weights))
    text = str(
        source(
            {"x": f"{dtype}[{rows}, {inputs}] strides [{inputs + 3}, 1]", "r": result, **weights},
            f"y = {'linear' if weight == dtype else 'weight_only_linear'}({operands}) : {result}",
            f"z = sub(%r, %y) : {result}",
            f"out = relu(%z) : {result}",
        )
    )
    for name, type in weights.items():
        text = text.replace(f"%{name}: !fx.tensor<{type}>", f'%{name}: !fx.tensor<{type}> {{fx.weight = "{name}"}}')
    return text


def seeded_weights(inputs, outputs, dtype, weight, groups, has_offsets):
    """The layer's weights, and the matrix that they stand for."""
    if weight in ("i8", "ui8"):
        wide = torch.randint(*((-128, 128) if weight == "i8" else (0, 16)), (outputs, inputs))
        stored = (wide if weight == "i8" else wide[:, ::2] + 16 * wide[:, 1::2]).to(TORCH_DTYPES[weight])
    else:
        stored = wide = (torch.randn(outputs, inputs) / inputs**0.5).to(TORCH_DTYPES[weight])
    size = wide.abs().max() * inputs**0.5
    factors = [(torch.randn(outputs, groups) / size).to(dtype) for _ in range(bool(groups) + has_offsets)]
    wide = wide.double()
    for apply, factor in zip((torch.mul, torch.add), factors, strict=False):
        wide = apply(wide, factor.double().repeat_interleave(inputs // groups, 1))
    return [stored, torch.randn(outputs).to(dtype), *factors], wide


@pytest.mark.parametrize(
    ("lanes", "rows", "inputs", "outputs", "dtype", "weight", "groups", "has_offsets"),
    [
        (16, "s0", 401, 75, "f16", "f16", 0, False),
        (8, "s0", 790, 40, "bf16", "bf16", 0, False),
        (4, 7, 3, 1, "bf16", "bf16", 0, False),
        (16, 8, 131, 33, "f32", "f16", 0, False),
        (8, "s0", 403, 50, "f32", "i8", 1, False),
        (16, 2, 64, 48, "bf16", "i8", 1, False),
        (8, "s0", 448, 35, "f32", "i8", 7, True),
        (4, 1, 32, 5, "f16", "i8", 1, False),
        (16, 13, 21, 100, "f16", "i8", 3, False),
        (8, 30, 1001, 17, "f32", "i8", 1, True),
        (16, "s0", 416, 70, "f32", "ui8", 13, True),
        (8, 3, 30, 20, "bf16", "ui8", 3, True),
        (8, 9, 790, 20, "f32", "ui8", 1, False),
        (8, 9, 392, 20, "bf16", "ui8", 1, False),
    ],
)
def test_only_the_result_is_rounded(lanes, rows, inputs, outputs, dtype, weight, groups, has_offsets):
    text, float_type = layer(rows, inputs, outputs, dtype, weight, groups, has_offsets), TORCH_DTYPES[dtype]
    lower = "fx-fuse-tails,lower-to-onednn{target=none generated_kernels=true tiled_products=true}"
    readable = run_passes(parse(text), lower)
    assert [type(op) for op in readable.ops if isinstance(op, kernel.ReadableOp)] == [kernel.LinearOp]
    native = run_passes(parse(str(readable)), f"kernel-to-llvm{{lanes={lanes}}}")
    torch.manual_seed(0)
    weights, wide = seeded_weights(inputs, outputs, float_type, weight, groups, has_offsets)
    for count in (0, 1, 2, 3, 4, 5, 7, 250) if rows == "s0" else (rows,):
        x, residual = torch.randn(count, inputs + 3).to(float_type)[:, :inputs], torch.randn(count, outputs)
        residual = residual.to(float_type)
        want = (residual - (x.double() @ wide.T + weights[1])).relu()
        for module, slack in (native, 1e-5), (readable, 8 * ROUNDING[dtype]), (parse(text), 8 * ROUNDING[dtype]):
            (got,) = interpret(module, x, residual, *weights)
            torch.testing.assert_close(got.double(), want, rtol=ROUNDING[dtype], atol=slack)


@pytest.mark.parametrize("rows", [1, 4, 9])
def test_integer_weights_take_sources_of_any_size(rows):
    lower = "lower-to-onednn{target=none generated_kernels=true tiled_products=true},kernel-to-llvm{lanes=8}"
    text = layer(rows, 64, 16, "f32", "i8", 1, False).replace("fx.relu", "fx.neg")
    native = run_passes(parse(text), lower)
    torch.manual_seed(0)
    (weight, bias, scales), _ = seeded_weights(64, 16, torch.float32, "i8", 1, False)
    weight[:8, 5], bias = 0, bias * 0
    for size, odd in (1e30, 0), (1e-30, 0), (0, 0), (1, 1e4), (1, math.inf), (1, -math.inf), (1, math.nan):
        x = (torch.randn(rows, 67) * size)[:, :64]
        x[0, 5] = odd
        (got,) = interpret(native, x, torch.zeros(rows, 16), weight, bias, scales)
        want = x.double() @ (weight.double() * scales).T
        torch.testing.assert_close(got.double(), want, rtol=1e-5, atol=1e-5 * size, equal_nan=True)
