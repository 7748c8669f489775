"""Each field of a schedule changes the code, and no schedule changes the result, on any width of vector."""

import re
from dataclasses import replace

import pytest
import torch
from kernel_support import as_kernel, assert_matches, source
from support import parse, run_passes, seeded_arguments
from torch import nn

import fxdnn
from fxdnn.dialects import kernel
from fxdnn.dialects.kernel.isa import ISAS
from fxdnn.dialects.kernel.schedules import ScheduleAttr
from fxdnn.lowering.choices import Offer
from fxdnn.lowering.codegen.cost_rules import schedule_for
from fxdnn.lowering.to_kernel import depthwise, winograd
from fxdnn.runtime.jit.compiler import host_isa

LOWER = "fx-fuse-tails,lower-to-onednn{target=none generated_kernels=true " + (
    "tiled_attention=true tiled_products=true winograd=true fused_depthwise=true direct_windows=true}"
)
PADDED = "pad_before = [1, 1], pad_after = [1, 1]"


def image(channels):
    return f"f32[2, {channels}, 7, 9] strides [{63 * channels}, 1, {9 * channels}, {channels}]"


def linear(rows, weights, call):
    result = f"f32[{rows}, 75]"
    return {"x": f"f32[{rows}, 192]", "r": result, **weights}, f"y = {call} : {result}", f"out = sub(%r, %y) : {result}"


def attention(queries):
    rows, keys = f"f32[1, 2, {queries}, 20]", "f32[1, 1, 70, 20]"
    arguments = {"q": rows, "k": keys, "v": keys, "mask": f"bool[{queries}, 70]"}
    return arguments, f"out = attention(%q, %k, %v, %mask, scale = 0.3) : {rows}"


# For each kernel: its program, and two schedules, which differ in every field.
CASES = {
    "tiled linear": (
        linear(53, {"w": "f32[75, 192]"}, "linear(%x, %w)"),
        {"tile": (7, 3), "k_block": 40, "block_tiles": 3, "unroll": 3, "grain": 2, "parallel_from": 0},
        {"tile": (1, 1), "k_block": 1024, "block_tiles": 1, "unroll": 1, "grain": 1, "parallel_from": 1 << 40},
    ),
    "streamed linear": (
        linear(2, {"w": "i8[75, 192]", "ws": "f32[75, 3]"}, "weight_only_linear(%x, %w, none, %ws)"),
        {"streamed_rows": 8, "streams": 1, "streamed_sums": 32, "streamed_k_block": 64, "prefetch": 0},
        {"streamed_rows": 0, "streams": 3, "streamed_sums": 1, "streamed_k_block": 128, "prefetch": 512},
    ),
    "attention": (
        attention(23),
        {"tile": (5, 3), "value_vectors": 1, "key_block": 7, "run": 2, "unroll": 3, "grain": 3, "parallel_from": 0},
        {
            "tile": (1, 1),
            "value_vectors": 3,
            "key_block": 500,
            "run": 1,
            "unroll": 1,
            "grain": 1,
            "parallel_from": 1 << 40,
        },
    ),
    "row attention": (
        attention(3),
        {"value_vectors": 1, "key_block": 7, "run": 2, "grain": 5, "parallel_from": 0},
        {"value_vectors": 3, "key_block": 500, "run": 1, "grain": 1, "parallel_from": 1 << 40},
    ),
    "winograd": (
        ({"x": image(5), "w": "f32[40, 5, 3, 3]"}, f"out = conv(%x, %w, {PADDED}) : {image(40)}"),
        {"tile": (9, 2), "block_tiles": 5, "unroll": 3, "direct_rows": 8, "grain": 3, "parallel_from": 0},
        {"tile": (1, 1), "block_tiles": 40, "unroll": 1, "direct_rows": 4, "grain": 1, "parallel_from": 1 << 40},
    ),
    "depthwise": (
        (
            {"x": image(6), "w": "f32[37, 6, 1, 1]", "wd": "f32[37, 1, 3, 3]", "wp": "f32[20, 37, 1, 1]"},
            f"a = conv(%x, %w) : {image(37)}",
            f"b = conv(%a, %wd, {PADDED}, groups = 37) : {image(37)}",
            f"out = conv(%b, %wp) : {image(20)}",
        ),
        {"tile_before": (6, 4), "windows": 2, "tile_after": (12, 1), "unroll": 3, "grain": 4, "parallel_from": 0},
        {"tile_before": (1, 1), "windows": 16, "tile_after": (2, 8), "unroll": 1, "grain": 1, "parallel_from": 1 << 40},
    ),
    "direct convolution": (
        (
            {"x": image(20), "w": "f32[74, 10, 3, 3]"},
            f"out = conv(%x, %w, pad_before = [2, 1], pad_after = [2, 1], dilation = [2, 1], groups = 2) : {image(74)}",
        ),
        {"tile": (14, 2), "block": (2, 3, 4), "k_block": 7, "unroll": 3, "grain": 5, "parallel_from": 0},
        {"tile": (1, 3), "block": (1, 64, 64), "k_block": 61, "unroll": 1, "grain": 1, "parallel_from": 1 << 40},
    ),
    "pooling": (
        ({"x": image(37)}, f'out = pool(%x, kernel = [3, 3], kind = "average", {PADDED}) : {image(37)}'),
        {"block": (2, 2, 5), "channels": 3, "windows": 16, "grain": 4, "parallel_from": 0},
        {"block": (1, 9, 1), "channels": 20, "windows": 1, "grain": 1, "parallel_from": 1 << 40},
    ),
    "matmul": (
        ({"a": "f32[2, 31, 20]", "b": "f32[1, 20, 50] strides [1000, 1, 20]"}, "out = matmul(%a, %b) : f32[2, 31, 50]"),
        {"tile": (9, 3), "k_block": 7, "block_tiles": 2, "unroll": 3, "grain": 5, "parallel_from": 0},
        {"tile": (1, 1), "k_block": 64, "block_tiles": 40, "unroll": 1, "grain": 1, "parallel_from": 1 << 40},
    ),
    "loop along rows": (
        ({"x": "f32[5, 333]"}, "out = layer_norm(%x, eps = 1.0e-05) : f32[5, 333]"),
        {"unroll": (8, 1), "sum_block": 2, "grain": 2, "parallel_from": 0},
        {"unroll": (2,), "sum_block": 4096, "grain": 1, "parallel_from": 1 << 40},
    ),
    "loop across rows": (
        ({"x": "f32[9, 133]"}, "out = softmax(%x, 0) : f32[9, 133]"),
        {"span": 37, "unroll": (1,), "sum_block": 3},
        {"span": 4096, "unroll": (2,), "sum_block": 256},
    ),
    "loop of short rows": (
        ({"x": "f32[133, 2]"}, "out = softmax(%x, 1) : f32[133, 2]"),
        {"span": 1},
        {"span": 4096},
    ),
}


@pytest.fixture(autouse=True)
def _small_convolutions_take_kernels(monkeypatch):
    monkeypatch.setattr(winograd, "_offer", lambda *_: Offer(["winograd 2x4"]))
    monkeypatch.setattr(depthwise, "_objection", lambda *_: None)
    monkeypatch.setattr("fxdnn.lowering.to_kernel.tiled._objection", lambda *_: None)


def lowered(case, cases=CASES):
    """The case's program, and the same with one kernel."""
    text = re.sub(r"%(w\w*): (!fx.tensor<[^>]*>)", r'%\1: \2 {fx.weight = "\1"}', str(source(*cases[case][0])))
    return parse(text), as_kernel(parse(text)) if case.startswith("loop") else run_passes(parse(text), LOWER)


def definition_in(module):
    (definition,) = (op for op in module.ops if isinstance(op, kernel.ReadableOp))
    return definition


def generated(module, schedule, lanes):
    definition_in(module).schedule = ScheduleAttr.of(schedule)
    return run_passes(parse(str(module)), f"kernel-to-llvm{{lanes={lanes}}}")


@pytest.mark.parametrize(("which", "lanes"), [(1, 16), (1, 4), (2, 8)])
@pytest.mark.parametrize("case", CASES)
def test_any_schedule_is_right_on_any_width(case, which, lanes):
    reference, module = lowered(case)
    arguments = [value / 3 if value.is_floating_point() else value for value in seeded_arguments(reference)]
    assert_matches(generated(module, CASES[case][which], lanes), reference, *arguments)


@pytest.mark.parametrize("case", CASES)
def test_each_field_changes_the_code(case):
    def code(schedule):
        definition_in(module).schedule = ScheduleAttr.of(schedule)
        return str(run_passes(module.clone(), "kernel-to-llvm{lanes=16}"))

    (_, module), (_, first, second) = lowered(case), CASES[case]
    before = code(first)
    assert [field for field in first if code(first | {field: second[field]}) == before] == []


@pytest.mark.parametrize("case", CASES)
def test_the_cost_rules_write_valid_schedules_and_keep_written_ones(case):
    _, module = lowered(case)
    for isa in ISAS.values():
        scheduled = definition_in(parse(str(run_passes(module.clone(), f"kernel-schedule{{isa={isa.name}}}"))))
        assert scheduled.scheduled == schedule_for(definition_in(module), isa)
        assert all(schedule_for(scheduled, other).items() >= scheduled.scheduled.items() for other in ISAS.values())


def test_a_compiled_model_shows_the_schedules_for_this_cpu():
    x = torch.randn(40, 300)
    definition = definition_in(fxdnn.compile(nn.Linear(300, 192), (x,)).graph_for(x))
    assert definition.scheduled == schedule_for(definition, host_isa(), {})
    assert "schedule<tile = [" in str(definition)


LARGE = {
    "block_tiles": [({"x": "f32[512, 768]", "w": "f32[64, 768]"}, "out = linear(%x, %w) : f32[512, 64]")],
    "run": [({"q": "f32[1, 1, 900, 128]"}, "out = attention(%q, %q, %q, scale = 0.1) : f32[1, 1, 900, 128]")],
}


@pytest.mark.parametrize("field", LARGE)
def test_blocks_grow_with_the_cache(field):
    definition = definition_in(lowered(field, LARGE)[1])
    small, large = (schedule_for(definition, replace(ISAS["avx2"], cache=size))[field] for size in (1 << 18, 1 << 21))
    assert small < large


def test_the_host_has_the_cache_that_its_cpu_reports(monkeypatch):
    reported = {**torch.cpu.get_capabilities(), "l2_cache_size": 3 << 20}
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: reported)
    assert host_isa().cache == 3 << 20
