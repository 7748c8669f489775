"""`kernel.linear` on rows in int8, against sums in f64, and the loop that rounds such rows.

An instruction that this CPU lacks runs as its portable stand-in.
"""

import math
import re

import llvmlite.binding as llvm
import pytest
import torch
from kernel_support import as_native, source
from support import parse, run_passes
from test_narrow_linears import ROUNDING, seeded_weights

from fxdnn.dialects import kernel
from fxdnn.dialects.native.builder import Function, bits
from fxdnn.dialects.native.dot_products import INSTRUCTIONS
from fxdnn.programs import with_native_loops
from fxdnn.runtime.jit import compiler
from fxdnn.runtime.reference.interpreter import interpret
from fxdnn.runtime.tensors import TORCH_DTYPES

LOWER = "fx-fuse-tails,lower-to-onednn{target=none generated_kernels=true tiled_products=true}"


def layer(rows, inputs, outputs, dtype="f32", weight="i8", groups=0, has_offsets=False, x_groups=1, pairs=True):
    result = f"{dtype}[{rows}, {outputs}]"
    weights = {"w": f"{weight}[{outputs}, {inputs // 2 if weight == 'ui8' else inputs}]", "b": f"{dtype}[{outputs}]"}
    weights |= dict.fromkeys("so"[: bool(groups) + has_offsets], f"{dtype}[{outputs}, {groups}]")
    operands = ", ".join(f"%{name}" for name in ("x", *weights))
    given = {"x": f"i8[{rows}, {inputs}] strides [{inputs + 3}, 1]", "xs": f"f32[{rows}, {x_groups}]", "r": result}
    text = str(
        source(
            given | weights,
            f"y = quantized_linear({operands}, x_scales = %xs, pairs = {str(pairs).lower()}) : {result}",
            f"out = sub(%r, %y) : {result}",
        )
    )
    for name, type in weights.items():
        text = text.replace(f"%{name}: !fx.tensor<{type}>", f'%{name}: !fx.tensor<{type}> {{fx.weight = "{name}"}}')
    return text


def native(readable, isa):
    """By way of the loops' text."""
    loops = run_passes(parse(str(readable)), f"kernel-to-loops{{isa={isa}}}")
    return run_passes(parse(str(loops)), f"kernel-to-llvm{{isa={isa} assembly=true}}")


def with_gaps(x):
    return torch.cat([x, x[:, :3]], 1).to(torch.int8)[:, :-3]


@pytest.mark.parametrize(
    ("isa", "rows", "inputs", "outputs", "dtype", "weight", "groups", "has_offsets", "x_groups", "pairs"),
    [
        ("avx2", "s0", 100, 75, "f32", "i8", 1, False, 1, True),
        ("avx512_vnni", 9, 132, 70, "f32", "i8", 1, False, 1, True),
        ("avx2_vnni", 13, 96, 40, "bf16", "i8", 1, False, 3, True),
        ("avx512", 7, 64, 20, "f32", "i8", 2, True, 1, True),
        ("sse41", 3, 4100, 5, "f16", "i8", 0, False, 1, True),
        ("avx2", 2, 8204, 33, "f32", "i8", 1, False, 1, False),
        ("avx2", 9, 72, 17, "f32", "i8", 2, False, 3, False),
        ("avx2", 7, 96, 50, "f32", "ui8", 3, True, 3, False),
        ("avx512_vnni", 1, 64, 48, "bf16", "ui8", 2, True, 2, False),
        ("avx2_vnni", 4, 40, 20, "f32", "ui8", 1, True, 1, False),
        ("neon", 5, 40, 20, "f32", "i8", 1, False, 1, True),
        ("neon_dot", 7, 44, 20, "f32", "i8", 1, False, 1, False),
        ("neon_i8mm", 11, 44, 20, "f32", "i8", 1, False, 1, True),
        ("neon_i8mm", 5, 48, 16, "f32", "ui8", 2, True, 2, False),
    ],
)
def test_only_the_result_is_rounded(isa, rows, inputs, outputs, dtype, weight, groups, has_offsets, x_groups, pairs):
    text = layer(rows, inputs, outputs, dtype, weight, groups, has_offsets, x_groups, pairs)
    readable, float_type = run_passes(parse(text), LOWER.replace("}", f" isa={isa}}}")), TORCH_DTYPES[dtype]
    assert [type(op) for op in readable.ops if isinstance(op, kernel.ReadableOp)] == [kernel.LinearOp]
    modules = (native(readable, isa), 1e-5), (readable, 8 * ROUNDING[dtype]), (parse(text), 8 * ROUNDING[dtype])
    torch.manual_seed(0)
    weights, wide = seeded_weights(inputs, outputs, float_type, weight, groups, has_offsets)
    for count in (0, 1, 2, 3, 7, 400) if rows == "s0" else (rows,):
        x = with_gaps(torch.randint(*((-64, 65) if pairs else (-128, 128)), (count, inputs)))
        scales, residual = torch.rand(count, x_groups) / (64 if groups else 64e4), torch.randn(count, outputs)
        real, residual = x.double() * scales.repeat_interleave(inputs // x_groups, 1), residual.to(float_type)
        want = residual - (real @ wide.T + weights[1])
        for module, slack in modules:
            (got,) = interpret(module, x, scales, residual, *weights)
            torch.testing.assert_close(got.double(), want, rtol=ROUNDING[dtype], atol=slack)


@pytest.mark.parametrize("isa", ["avx2", "avx512", "avx2_vnni", "neon", "neon_i8mm"])
@pytest.mark.parametrize(("pairs", "biased"), [(True, True), (False, True), (False, False)])
def test_the_largest_numbers_do_not_saturate(isa, pairs, biased):
    patterns = [[127, 1], [-127, -1], [64, 64], [127, -127]] + [[127, 127], [-128, -128]] * (not pairs)
    x = with_gaps(torch.tensor(patterns).repeat(1, 32))
    weight = torch.tensor([[127, 127], [-128, -128], [127, -128], [0, 127]], dtype=torch.int8).repeat(1, 32)
    text = str(run_passes(parse(layer(len(x), 64, 4, pairs=pairs)), LOWER))
    text = text if biased else text.replace("ui8", "i8").replace(", -128)", ", 0)")
    (got,) = interpret(native(text, isa), x, torch.ones(len(x), 1), torch.zeros(len(x), 4), weight, torch.zeros(4))
    assert torch.equal(-got.long(), x.long() @ weight.long().T)


@pytest.mark.parametrize("rows", [1, 3])
def test_the_largest_sums_of_int4_fit_their_16_bits(rows):
    text = layer(rows, 128, 16, weight="ui8", groups=2, x_groups=2, pairs=False)
    module = native(run_passes(parse(text), LOWER), "avx2")
    weights = torch.full((16, 64), 255, dtype=torch.uint8), torch.zeros(16), torch.ones(16, 2)
    for number in -128, 127:
        x = with_gaps(torch.full((rows, 128), number))
        (got,) = interpret(module, x, torch.ones(rows, 2), torch.zeros(rows, 16), *weights)
        assert torch.equal(got, torch.full((rows, 16), -128 * 15.0 * number))


def test_loops_for_another_cpu_run_here():
    loops = run_passes(parse(layer(3, 64, 16)), LOWER + ",kernel-to-loops{isa=avx512_vnni}")
    x, weight = with_gaps(torch.randint(-64, 64, (3, 64))), torch.randint(-128, 128, (16, 64), dtype=torch.int8)
    (got,) = interpret(with_native_loops(loops), x, torch.ones(3, 1), torch.zeros(3, 16), weight, torch.zeros(16))
    assert torch.equal(-got.long(), x.long() @ weight.long().T)


@pytest.mark.parametrize(
    ("isa", "cpu", "instruction"),
    [("avx512_vnni", "znver4", "vpdpbusd"), ("avx2_vnni", "alderlake", "vpdpbusd"), ("avx2", "znver3", "vpmaddubsw")],
)
def test_the_inner_loop_spills_nothing(isa, cpu, instruction):
    module = run_passes(parse(layer(120, 256, 64)), f"{LOWER},kernel-to-llvm{{isa={isa} assembly=true}}")
    (definition,) = (op for op in module.ops if isinstance(op, kernel.NativeOp))
    compiler.host_isa()
    machine = llvm.Target.from_triple("x86_64-unknown-linux-gnu").create_target_machine(cpu=cpu, opt=2)
    blocks = re.split(r"(?m)^(?:\.LBB|\tj).*$", machine.emit_assembly(llvm.parse_assembly(definition.assembly)))
    loop = max(blocks, key=lambda block: block.count(instruction))
    assert loop.count(instruction) >= 20
    assert not re.search(r"mm\d+, -?\d*\(%rsp\)", loop)


@pytest.mark.parametrize(
    ("instruction", "lanes"),
    [pytest.param(found, lanes, id=name) for found in INSTRUCTIONS for lanes, (name, _) in found.intrinsics.items()],
)
def test_a_stand_in_computes_what_its_instruction_does(instruction, lanes):
    if not any(map(compiler._features().get, instruction.intrinsics[lanes].features)):
        pytest.skip("this CPU lacks the instruction")
    function, size = Function("both", ("ptr",)), 4 * lanes
    places = [function.parameters[0].advanced(n * size) for n in range(5)]
    operands = [at.load(kind, 8 * size // bits(kind)) for at, kind in zip(places, instruction.operands, strict=False)]
    places[3].store(instruction(*operands))
    places[4].store(instruction.portable(*operands))
    code = compiler.compile_functions(function.returning(function.constant(0, "i32")))
    torch.manual_seed(0)
    for _ in range(50):
        memory = torch.randint(-128, 128, (5, size), dtype=torch.int8)
        code.function("both")(memory.data_ptr())
        assert torch.equal(memory[3], memory[4])


@pytest.mark.parametrize(
    ("lanes", "shape", "strides", "dim"),
    [(8, [9, 70], "", 1), (16, [9, 4], "", 1), (4, [9, 6, 5], "", 1), (8, [9, 34], " strides [1, 0]", 1)],
)
def test_rounded_rows_keep_the_promise_of_pairs(lanes, shape, strides, dim):
    each = [*shape[:dim], 1, *shape[dim + 1 :]]
    module = source(
        {"x": f"f32{shape}{strides}"},
        f"out_scales = int8_scale(%x, dims = [{dim}], pairs = true) : f32{each}",
        f"out = quantize(%x, %out_scales, 0, low = -127, high = 127) : i8{shape}",
    )
    torch.manual_seed(0)
    sizes = torch.tensor([1, 0, 1e-42, 1e-30, 3e38, 1, 1, 1, 1]).view(-1, *[1] * (len(shape) - 1))
    x = (torch.rand(each if strides else shape) * 1.2 - 0.2) * sizes
    x[6, -1], x[7, 0], x[8, 0] = math.nan, math.inf, -math.inf
    x = x.expand(shape)
    scales, numbers = interpret(as_native(module, lanes), x)
    torch.testing.assert_close(scales, interpret(module, x)[0], rtol=0, atol=0, equal_nan=True)
    assert scales[6:].isnan().all()
    assert numbers[:6].int().unflatten(dim, (-1, 2)).sum(dim + 1).abs().max() <= 128
    assert ((numbers * scales.double() - x).abs() <= 0.5001 * scales)[:6].all()
    assert (scales[3:6] <= x[3:6].abs().amax(dim, keepdim=True) / 63.49).all()
