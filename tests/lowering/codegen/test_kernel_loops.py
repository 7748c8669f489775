"""Generated loop nests against the interpreter, over shapes, layouts, dtypes and vector widths."""

import math
import random

import pytest
import torch
from kernel_support import as_kernel, as_native, assert_matches, source
from support import parse, seeded_arguments

from fxdnn.dialects.functions import SymbolInfo, set_symbol_table
from fxdnn.dialects.kernel import NativeOp
from fxdnn.dialects.support.strides import dense_strides
from fxdnn.runtime.jit.any_cpu import llvm_assembly
from fxdnn.runtime.reference.interpreter import interpret

LANES = (4, 8, 16)
CHANNELS_LAST = "f32[2, 24, 5, 7] strides [840, 1, 168, 24]"


def same(type, arguments, *lines):
    """A program in which every type that is left out is `type`."""
    arguments = {name: text or type for name, text in arguments.items()}
    return arguments, *(line if " : " in line else f"{line} : {type}" for line in lines)


PROGRAMS = {
    "chain": same(
        "f32[3, 37]",
        {"x": "", "b": "f32[37]", "c": "f32[3, 1]"},
        *("a = add(%x, %b)", "out0 = mul(%a, %c)", "out1 = silu(%out0)"),
    ),
    "threaded tiles": same("f32[70001]", {"x": ""}, "out = tanh(%x)"),
    "threaded grid": same("f32[3, 7, 5, 1100]", {"x": "", "y": "f32[3, 1, 5, 1]"}, "out = sub(%y, %x)"),
    "scalar": same("f32[]", {"x": ""}, "out = exp(%x)"),
    "fill": ({}, "out = constant([2.5]) : bf16[3, 9]"),
    "transpose": ({"x": "i64[70, 133] strides [1, 70]"}, "out = copy(%x) : i64[70, 133]"),
    "gaps": ({"x": "f32[5, 19] strides [80, 3]"}, "out = relu(%x) : f32[5, 19] strides [50, 2]"),
    "broadcast operand": same("f32[5, 19]", {"x": "f32[5, 19] strides [1, 0]"}, "out = neg(%x)"),
    "masked softmax": same(
        "f32[2, 3, 5, 197]",
        {"x": "", "keep": "bool[2, 1, 1, 197]"},
        *("a = mul(%x, 0.125)", "b = where(%keep, %a, -inf)", 'out = softmax(%b, dim = 3, empty_rows = "zero")'),
    ),
    "softmax down columns": same("f32[2, 9, 41]", {"x": ""}, "out = softmax(%x, dim = 1)"),
    "softmax of one": same("f32[6, 1]", {"x": ""}, "out = softmax(%x, dim = 1)"),
    "log softmax": same("f64[3, 50]", {"x": ""}, "a = tanh(%x)", "out = softmax(%a, dim = 1, log = true)"),
    "residual layer norm": same(
        "f32[5, 384]",
        {"x": "", "y": "", "w": "f32[384]", "b": "f32[384]"},
        *("out0 = add(%x, %y)", "out1 = layer_norm(%out0, %w, %b, eps = 1.0e-5)"),
    ),
    "gated layer norm": same(
        "f32[3, 4, 11]",
        {"x": "", "w": "f32[4, 11]"},
        *("a = gelu(%x)", "n = layer_norm(%a, %w, eps = 1.0e-5, axes = 2)", "g = sigmoid(%n)", "out = mul(%a, %g)"),
    ),
    "parallel norms": same(
        "f16[3, 40]",
        {"x": "", "y": "", "b": "f16[40]"},
        *("out0 = layer_norm(%x, bias = %b, eps = 0.1)", "out1 = softmax(%y, dim = 1)"),
    ),
    "rms norm": same(
        "f32[7, 72]",
        {"x": "bf16[7, 72]", "w": "bf16[72]"},
        *("f = copy(%x)", "p = pow(%f, 2)", "m = mean(%p, dims = [1]) : f32[7, 1]", "e = add(%m, 0.001) : f32[7, 1]"),
        *("out0 = rsqrt(%e) : f32[7, 1]", "n = mul(%f, %out0)", "h = copy(%n) : bf16[7, 72]"),
        "out1 = mul(%w, %h) : bf16[7, 72]",
    ),
    **{
        f"group norm {name}": same(
            type,
            {"x": "", "w": "f32[24]", "b": "f32[24]"},
            *("n = group_norm(%x, %w, %b, groups = 4, eps = 1.0e-5)", "out = silu(%n)"),
        )
        for name, type in (("contiguous", "f32[2, 24, 5, 7]"), ("channels last", CHANNELS_LAST))
    },
    "global average": same(
        CHANNELS_LAST, {"x": ""}, "out0 = silu(%x)", "out1 = mean(%out0, dims = [2, 3]) : f32[2, 24, 1, 1]"
    ),
    "separate reduced axes": (
        {"x": "i8[4, 3, 21]"},
        *("out0 = sum(%x, dims = [0, 2]) : i8[1, 3, 1]", "out1 = amax(%x, dims = [0, 2]) : i8[1, 3, 1]"),
    ),
    "embeddings": same(
        "f32[2, 5, 33]",
        {"words": "f32[9, 33]", "ids": "i64[2, 5]", "places": "f32[6, 33] strides [1, 6]", "at": "i32[1, 5]"},
        *("a = embedding(%words, %ids)", "b = embedding(%places, %at) : f32[1, 5, 33]", "s = add(%a, %b)"),
        "out = layer_norm(%s, eps = 1.0e-5)",
    ),
    "narrow embedding": ({"words": "bf16[9, 1]", "ids": "i64[37]"}, "out = embedding(%words, %ids) : bf16[37, 1]"),
}


@pytest.mark.parametrize("lanes", LANES)
@pytest.mark.parametrize("name", PROGRAMS)
def test_program(name, lanes):
    reference = source(*PROGRAMS[name])
    assert_matches(as_native(reference, lanes), reference, *seeded_arguments(reference))


@pytest.mark.parametrize("name", ["masked softmax", "rms norm", "embeddings", "parallel norms", "log softmax"])
def test_text_is_the_whole_kernel(name):
    reference = source(*PROGRAMS[name])
    arguments = seeded_arguments(reference)
    assert_matches(parse(str(as_kernel(reference))), reference, *arguments)
    native = as_native(reference)
    reread = parse(str(native))
    assembly = [llvm_assembly(op) for module in (native, reread) for op in module.ops if isinstance(op, NativeOp)]
    assert assembly[0] == assembly[1]
    assert_matches(reread, native, *arguments, exact=True)


SYMBOLIC = {
    "pointwise": same("f32[s0, s1]", {"x": "", "y": "f32[s1]"}, "a = add(%x, %y)", 'out = mul(%a, expr("s0 / 4"))'),
    "integers": same("i64[s0, s1]", {"x": 'i64[s0, s1] strides [1, "s0 + 3"]'}, 'out = add(%x, expr("s1 // 2"))'),
    "softmax": same("f32[s0, s1]", {"x": ""}, "out = softmax(%x, dim = 1)"),
    "row sums": same(
        "f32[s0, s1]", {"x": "", "y": "f32[s0, 1]"}, "a = add(%x, %y)", "out = mean(%a, dims = [1]) : f32[s0, 1]"
    ),
    "short rows": same("f32[s0, s1, 3]", {"x": ""}, "out = softmax(%x, dim = 2)"),
    "group norm": same(
        'f32[s0, 50, s1] strides ["50*s1", 1, 50]', {"x": ""}, "out = group_norm(%x, groups = 5, eps = 0.1)"
    ),
    "column sums": ({"x": "f32[s0, s1, 2]"}, "out = sum(%x, dims = [0]) : f32[1, s1, 2]"),
    "broadcast sums": ({"x": "f32[s0, s1] strides [1, 0]"}, "out = sum(%x, dims = [1]) : f32[s0, 1]"),
}


@pytest.mark.parametrize("name", SYMBOLIC)
def test_one_kernel_serves_every_size(name):
    reference = source(*SYMBOLIC[name])
    native = as_native(reference)
    for s0, s1 in [(0, 5), (3, 0), (1, 1), (2, 15), (5, 64), (3, 65), (300, 257), (2, 40000)]:
        set_symbol_table(reference, {"s0": SymbolInfo(s0), "s1": SymbolInfo(s1)})
        assert_matches(native, reference, *seeded_arguments(reference))


def random_type(rng, dtype, shape, *, broadcast):
    shape = [1 if broadcast and rng.random() < 0.3 else size for size in shape]
    padded = [size + rng.choice([0, 0, 0, 2]) for size in shape]
    order = rng.sample(range(len(shape)), len(shape)) if rng.random() < 0.5 else None
    return f"{dtype}{shape} strides {list(dense_strides(padded, order))}"


@pytest.mark.parametrize("seed", range(40))
def test_random_layouts(seed):
    rng = random.Random(seed)
    shape = [rng.choice([1, 2, 3, 8, 17, 32, 70]) for _ in range(rng.randint(1, 3))]
    dtype, axis = rng.choice(["f32", "f32", "f64"]), rng.randrange(len(shape))
    dims = sorted({axis, rng.randrange(len(shape))})
    row = [1 if position in dims else size for position, size in enumerate(shape)]

    def full():
        return random_type(rng, dtype, shape, broadcast=False)

    endings = [
        [f"out = sigmoid(%a) : {full()}"],
        [f"out0 = softmax(%a, dim = {axis}) : {full()}", f"out1 = softmax(%out0, dim = {axis}) : {full()}"],
        [f"out = layer_norm(%a, eps = 0.1, axes = {axis + 1}) : {full()}"],
        [
            f"out0 = {rng.choice(['sum', 'mean', 'amax'])}(%a, dims = {dims}) : {dtype}{row}",
            f"out1 = sub(%a, %out0) : {full()}",
        ],
    ]
    arguments = {"x": full(), "y": random_type(rng, dtype, shape, broadcast=True)}
    reference = source(arguments, f"t = tanh(%y) : {arguments['y']}", f"a = mul(%x, %t) : {full()}", *endings[seed % 4])
    assert_matches(as_native(reference, rng.choice(LANES)), reference, *seeded_arguments(reference))


def test_softmax_of_special_rows():
    x = torch.randn(5, 21)
    x[0], x[1], x[1, 3], x[2, 20], x[3, :20] = -math.inf, -math.inf, math.nan, math.inf, torch.finfo().min
    for empty_rows in ("zero", "nan"):
        reference = source({"x": "f32[5, 21]"}, f'out = softmax(%x, dim = 1, empty_rows = "{empty_rows}") : f32[5, 21]')
        assert_matches(as_native(reference), reference, x)


def test_maximum_of_a_row_keeps_nan():
    reference = source({"x": "f32[150, 150]"}, "out = amax(%x, dims = [1]) : f32[150, 1]")
    assert interpret(as_native(reference), torch.randn(150, 150).fill_diagonal_(math.nan))[0].isnan().all()


def test_layer_norm_of_a_large_mean():
    x = torch.randn(4, 768) + torch.tensor([[1e3], [1e4], [-1e5], [1e6]])
    (got,) = interpret(as_native(source({"x": "f32[4, 768]"}, "out = layer_norm(%x, eps = 1.0e-5) : f32[4, 768]")), x)
    torch.testing.assert_close(got, torch.layer_norm(x.double(), [768]).float(), rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize(("shape", "result"), [([2, 2000000], [2, 1]), ([200000, 16], [1, 16])])
def test_long_sums_stay_accurate(shape, result):
    reference = source({"x": f"f32{shape}"}, f"out = mean(%x, dims = [{result.index(1)}]) : f32{result}")
    (got,) = interpret(as_native(reference, 4), torch.full(shape, 0.1))
    torch.testing.assert_close(got, torch.full(result, 0.1), rtol=2e-5, atol=0)


@pytest.mark.parametrize("index", [-1, 9, 2**40])
def test_embedding_checks_its_indices(index):
    reference = source({"words": "f32[9, 4]", "ids": "i64[2, 3]"}, "out = embedding(%words, %ids) : f32[2, 3, 4]")
    with pytest.raises(IndexError, match="out of range"):
        interpret(as_native(reference), torch.randn(9, 4), torch.tensor([[0, 1, 2], [8, 8, index]]))
