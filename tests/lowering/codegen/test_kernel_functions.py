"""Each pointwise function and cast in generated code: error bounds over the whole range, and eager's edge cases."""

import math

import pytest
import torch
from kernel_support import as_native, assert_matches, source

from fxdnn.dialects.kernel.spaces import obstacle
from fxdnn.dialects.pointwise import FUNCTIONS
from fxdnn.dialects.support.types import ORDINARY
from fxdnn.runtime.reference.interpreter import interpret
from fxdnn.runtime.tensors import TORCH_DTYPES

SPECIAL = [0.0, -0.0, 1.0, -1.0, 0.5, 2.0, -2.0, 3.0, -3.0, -2.5, 1e-40, -1e-40, 3e37, -3e37]
SPECIAL += [math.inf, -math.inf, math.nan]


def whole_range(dtype):
    """Evenly spaced bit patterns, which include denormals and NaNs, and a fine grid where functions bend."""
    integer = {torch.float32: torch.int32, torch.float64: torch.int64}[dtype]
    step = 2 ** (8 * integer.itemsize - 18) - 1
    patterns = (torch.arange(-(2**17), 2**17) * step).to(integer).view(dtype)
    grids = [torch.linspace(-limit, limit, 100_001, dtype=dtype) for limit in (2, 12, 110, 750)]
    return torch.cat([patterns, *grids, torch.tensor(SPECIAL, dtype=dtype)])


def assert_within(got, exact, ulps, absolute=0.0):
    info, rounded = torch.finfo(got.dtype), exact.to(got.dtype)
    finite = rounded.isfinite()
    torch.testing.assert_close(got[~finite], rounded[~finite], equal_nan=True)
    unit = info.eps * 2 ** exact.abs().clamp(min=info.tiny).log2().floor()
    error = (((got - exact).abs() - absolute) / unit)[finite]
    assert error.max() <= ulps


def gelu_tanh(x):
    return x * (2 * math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)).sigmoid()


# The exact function, units in the last place, and an absolute error that is allowed besides.
BOUNDS = {
    "exp": (torch.exp, 1.5, 0),
    "log": (torch.log, 1.5, 0),
    "log1p": (torch.log1p, 2, 0),
    "tanh": (torch.tanh, 3, 0),
    "sigmoid": (torch.sigmoid, 3, 3e-39),
    "silu": (lambda x: x * x.sigmoid(), 4, 3e-37),
    "erf": (torch.erf, 3, 0),
    "sin": (torch.sin, 3, 0),
    "cos": (torch.cos, 3, 0),
    "gelu": (lambda x: x * (torch.erfc(-x / math.sqrt(2)) / 2), 2, 2e-7),
    "gelu_tanh": (gelu_tanh, 3, 1e-7),
}


@pytest.mark.parametrize("isa", ["ALL", "SSE41"])
@pytest.mark.parametrize("name", BOUNDS)
def test_error_bound_in_f32(name, isa, monkeypatch):
    monkeypatch.setenv("ONEDNN_MAX_CPU_ISA", isa)
    x, (function, ulps, absolute) = whole_range(torch.float32), BOUNDS[name]
    (got,) = interpret(as_native(source({"x": "f32[s0]"}, f"out = {name}(%x) : f32[s0]")), x)
    assert_within(got, function(x.double()), ulps, absolute)


@pytest.mark.parametrize("name", ["exp", "log", "log1p", "tanh", "sigmoid"])
def test_error_bound_in_f64(name):
    x = whole_range(torch.float64)
    (got,) = interpret(as_native(source({"x": "f64[s0]"}, f"out = {name}(%x) : f64[s0]")), x)
    assert_within(got, BOUNDS[name][0](x), 4, 6e-309 if name == "sigmoid" else 0)


def test_error_bound_of_pow():
    x = torch.cat([whole_range(torch.float32)[::97], torch.tensor(SPECIAL)])[:, None]
    y = torch.tensor([*SPECIAL, 0.1, 7.0, -31.5, 1e4, 2.0**24 - 1, 2.0**25])
    native = as_native(source({"x": "f32[s0, 1]", "y": "f32[s1]"}, "out = pow(%x, %y) : f32[s0, s1]"))
    assert_within(interpret(native, x, y)[0], x.double() ** y.double(), 0.51)


def samples(dtype):
    if dtype.is_floating_point:
        return torch.tensor([*SPECIAL, 0.1, 0.7, -5.3], dtype=torch.float64).to(dtype)
    limits = [] if dtype == torch.bool else [torch.iinfo(dtype).min, torch.iinfo(dtype).max]
    return torch.tensor([0, 1, -1, 2, 3, -7, 100, *limits]).to(dtype)


def check_calls(dtype, calls):
    """Runs, as one kernel on all pairs of samples, those of the calls that a loop accepts. Returns how many."""
    values = samples(TORCH_DTYPES[dtype])
    shape = [len(values)] * 2
    arguments = dict.fromkeys("xy", f"{dtype}{shape}")

    def line(number, call):
        boolean = FUNCTIONS[call.partition("(")[0]].predicate
        return f"out{number} = {call} : {'bool' if boolean else dtype}{shape}"

    ops = source(arguments, *(line(*item) for item in enumerate(calls))).ops.first.body.ops
    lines = [line(*item) for item, op in zip(enumerate(calls), ops, strict=False) if obstacle(op) is None]
    reference = source(arguments, *lines)
    pairs = [side.contiguous() for side in torch.meshgrid(values, values, indexing="ij")]
    assert_matches(as_native(reference), reference, *pairs)
    return len(lines)


@pytest.mark.parametrize("dtype", sorted(ORDINARY))
def test_functions_match_eager(dtype):
    # Eager's own gelu of a huge number or infinity depends on its layout.
    functions = [f for f in FUNCTIONS.values() if f.is_op and "gelu" not in f.name and f.name != "where"]
    tensors = {"x": "%x", "y": "%y"}
    calls = [f"{f.name}({', '.join(tensors.get(name, '2') for name in f.parameters)})" for f in functions]
    assert check_calls(dtype, calls) >= 13


@pytest.mark.parametrize("dtype", ["f32", "bf16", "f16", "i32", "ui8", "bool"])
def test_literal_numbers_match_eager(dtype):
    calls = ["eq(%x, 0.1)", "gt(%x, 0.5)", "le(%x, 2)", "lt(%x, 300)", "ne(%x, true)", "mul(%x, true)"]
    if dtype != "bool":
        calls += ["sub(1, %x)", "add(%x, 3)", "clamp(%x, 0, 6)", "clamp(%x, 3, 1)", "clamp(%x, %y, 2)"]
        calls += ["maximum(%x, 1)", *(f"pow(%x, {exponent})" for exponent in (0, 1, 2, 3))]
    if "f" in dtype:
        calls += ["mul(%x, 0.1)", "div(%x, 0.3)", "div(2.0, %x)", "leaky_relu(%x, 0.2)", "clamp(%x, -inf, 0.7)"]
        calls += ["minimum(%x, nan)", "add(%x, 1.0e300)", "pow(2.0, %x)", "pow(%x, -1)", "pow(%x, 1.5)"]
        calls += ["pow(%x, 0.5)", "pow(%x, -0.5)"]
    if dtype == "f32":
        calls += ["pow(%x, -2)"]
    assert check_calls(dtype, calls) >= len(calls) - 1


@pytest.mark.parametrize("isa", ["ALL", "AVX2", "SSE41"])
@pytest.mark.parametrize("dtype", sorted(ORDINARY))
def test_casts_are_exact(dtype, isa, monkeypatch):
    monkeypatch.setenv("ONEDNN_MAX_CPU_ISA", isa)
    values = torch.randn(1003, generator=torch.Generator().manual_seed(0), dtype=torch.float64) * 40
    x = values.to(TORCH_DTYPES[dtype]) if "f" in dtype else (values**3).long().to(TORCH_DTYPES[dtype])
    reference = source({"x": f"{dtype}[1003]"}, *(f"out_{to} = copy(%x) : {to}[1003]" for to in sorted(ORDINARY)))
    assert_matches(as_native(reference), reference, x, exact=True)


@pytest.mark.parametrize("dtype", ["bf16", "f16"])
def test_each_op_rounds_to_a_narrow_dtype(dtype):
    lines = ["a = copy(%x)", "b = mul(%a, 0.3)", "c = add(%b, 0.3)", "out = mul(%c, %a)"]
    reference = source({"x": "f32[s0]"}, *(f"{line} : {dtype}[s0]" for line in lines))
    assert_matches(as_native(reference), reference, whole_range(torch.float32), exact=True)
