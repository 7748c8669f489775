"""Each architecture's instructions stay in the table of micro-kernels, and Arm's code is right on any CPU.

Here it runs on the instructions' portable stand-ins. `make test-arm` runs the instructions themselves.
"""

import math
import re
from itertools import product
from typing import get_args

import pytest
import torch
from support import ROOT, parse, run_passes
from test_integer_linears import layer as integer_layer
from test_integer_linears import with_gaps
from test_narrow_linears import ROUNDING, layer, seeded_weights

from fxdnn.dialects.kernel.isa import ISAS, IsaName
from fxdnn.dialects.native import dot_products
from fxdnn.dialects.vec.ops import FACTORS
from fxdnn.lowering.codegen.micro_kernels import MICRO_KERNELS
from fxdnn.runtime.jit import compiler
from fxdnn.runtime.reference.interpreter import interpret
from fxdnn.runtime.tensors import TORCH_DTYPES

SOURCES = {
    path.relative_to(ROOT).as_posix(): path.read_text()
    for folder in ("api", "dialects", "frontend", "lowering", "passes", "runtime", "tools")
    for path in (ROOT / folder).rglob("*.py")
}
INTRINSICS = "dialects/native/dot_products.py"


def files_with(pattern):
    return {name for name, text in SOURCES.items() if re.search(pattern, text)}


def test_only_one_file_spells_an_architectures_intrinsic_and_none_has_inline_assembly():
    assert files_with(r"llvm\.(x86|aarch64|arm)\b") == {INTRINSICS}
    assert not files_with(r'\basm (sideeffect|")|module asm')


@pytest.mark.parametrize(("prefix", "module"), [("llvm.x86.", "x86"), ("llvm.aarch64.", "arm")])
def test_only_its_micro_kernels_use_an_architectures_instructions(prefix, module):
    instructions = {name: found for name, found in vars(dot_products).items() if found in dot_products.INSTRUCTIONS}
    names = [name for name, found in instructions.items() if found.intrinsics[4].name.startswith(prefix)]
    assert files_with(rf"\b({'|'.join(names)})\b") == {INTRINSICS, f"lowering/codegen/micro/{module}.py"}


def test_every_entry_has_a_name_and_a_micro_kernel_for_each_product():
    assert get_args(IsaName) == tuple(ISAS)
    for isa, (left, rights) in product(ISAS.values(), FACTORS.items()):
        assert all((isa, left, right) in MICRO_KERNELS for right in rights)


@pytest.mark.parametrize(
    ("present", "isa"),
    [
        ("", "neon"),
        ("dot", "neon_dot"),
        ("dot bf16", "neon_dot"),
        ("dot i8mm", "neon_i8mm"),
        ("dot i8mm bf16", "neon_bf16"),
    ],
)
def test_an_arm_cpu_of_which_llvm_reports_nothing(present, isa, monkeypatch):
    capabilities = {"architecture": "arm64", **{name: name in present.split() for name in ("dot", "i8mm", "bf16")}}
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: capabilities)
    monkeypatch.setattr(compiler.llvm, "get_host_cpu_features", dict)
    monkeypatch.setattr(compiler, "host_features", compiler.host_features.__wrapped__)
    assert compiler.host_isa().name == isa
    assert ("+bf16" if "bf16" in present else "-bf16") in compiler.machine()


def native(text, made_for, expanded_for):
    """By way of the loops' text, which may have been made for another CPU."""
    lower = f"fx-fuse-tails,lower-to-onednn{{target=none generated_kernels=true tiled_products=true isa={made_for}}}"
    loops = str(run_passes(parse(text), f"{lower},kernel-to-loops{{isa={made_for}}}"))
    module = run_passes(parse(loops), f"kernel-to-llvm{{isa={expanded_for} assembly=true}}")
    architectures = set(re.findall(r"llvm\.(x86|aarch64)\.", str(module)))
    assert architectures <= {ISAS[expanded_for].architecture.removesuffix("_64")}
    return module


@pytest.mark.parametrize(
    ("expanded_for", "rows", "inputs", "dtype", "weight", "groups"),
    [
        ("neon", 11, 403, "f32", "f32", 0),
        ("neon_bf16", 13, 412, "bf16", "bf16", 0),
        ("avx2", 7, 24, "bf16", "bf16", 0),
        ("neon_dot", 4, 96, "f32", "ui8", 3),
        ("sse41", 1, 64, "f32", "i8", 1),
    ],
)
def test_arms_linears_round_only_the_result(expanded_for, rows, inputs, dtype, weight, groups):
    module = native(layer(rows, inputs, 37, dtype, weight, groups, groups > 1), "neon_bf16", expanded_for)
    weights, wide = seeded_weights(inputs, 37, TORCH_DTYPES[dtype], weight, groups, groups > 1)
    x, residual = (torch.randn(rows, width).to(TORCH_DTYPES[dtype]) for width in (inputs + 3, 37))
    (got,) = interpret(module, x[:, :inputs], residual, *weights)
    want = (residual - (x[:, :inputs].double() @ wide.T + weights[1])).relu()
    torch.testing.assert_close(got.double(), want, rtol=ROUNDING[dtype], atol=1e-5)


def test_digits_of_8_bits_take_sources_of_any_size():
    module = native(layer(1, 64, 16, "f32", "i8", 1, False).replace("fx.relu", "fx.neg"), "neon_dot", "neon_dot")
    (weight, bias, scales), wide = seeded_weights(64, 16, torch.float32, "i8", 1, False)
    for size, odd in (1e30, 0), (1e-30, 0), (0, 0), (1, 1e4), (1, -1e4), (1, math.inf), (1, math.nan):
        x = (torch.randn(1, 67) * size)[:, :64]
        x[0, 5] = odd
        (got,) = interpret(module, x, torch.zeros(1, 16), weight, bias * 0, scales)
        torch.testing.assert_close(got.double(), x.double() @ wide.T, rtol=1e-5, atol=1e-5 * size, equal_nan=True)


@pytest.mark.parametrize("weight", ["i8", "ui8"])
def test_integer_loops_for_x86_run_on_arm(weight):
    module = native(integer_layer(3, 64, 16, weight=weight, groups=1, pairs=False), "avx2", "neon_i8mm")
    weights, wide = seeded_weights(64, 16, torch.float32, weight, 1, False)
    x = with_gaps(torch.randint(-128, 128, (3, 64)))
    (got,) = interpret(module, x, torch.ones(3, 1), torch.zeros(3, 16), *weights)
    torch.testing.assert_close(-got.double(), x.double() @ wide.T + weights[1], rtol=1e-5, atol=1e-5)
