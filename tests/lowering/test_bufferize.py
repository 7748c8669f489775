"""The stage with explicit buffers runs as its text says, and edits that would leave a buffer are refused."""

import itertools
import operator
import random
from pathlib import Path

import pytest
import torch
from support import assert_same, parse, run_passes

import fxdnn
from fxdnn.dialects.buffer.plan import _are_always_apart
from fxdnn.dialects.support.sizes import evaluate, parse_size
from fxdnn.dialects.support.types import DTYPES, TensorType
from fxdnn.pipeline import run_pipeline
from fxdnn.programs import program_of

ROWS = """
!rows = !fx.tensor<f32[s0, 4]>
!two = !fx.tensor<f32[2, 4]>
func.func @main(%x: !rows) -> !two attributes {buffer.explicit} {
  %all = buffer.alloc(fresh = true) : !rows
  %y = onednn.eltwise(%x, abs) : !rows
  buffer.materialize(%y, %all)
  %first = buffer.view(%all) : !two
  %last = buffer.view(%all, offset = expr("4*s0 - 8")) : !two
  %z = onednn.eltwise(%last, sqrt) : !two
  buffer.materialize(%z, %first)
  func.return %first : !two
}
"""
ON_PYTORCH = ROWS.replace("onednn.eltwise(%x, abs)", "fx.abs(%x)").replace(
    "onednn.eltwise(%last, sqrt)", "fx.sqrt(%last)"
)
RUNNERS = {
    "runtime": lambda x: program_of(parse(ROWS))([x]),
    "interpreter": lambda x: fxdnn.interpret(parse(ON_PYTORCH), x),
}


@pytest.mark.onednn
@pytest.mark.parametrize("run", RUNNERS.values(), ids=RUNNERS)
def test_views_and_overlaps_are_checked_at_each_size(run):
    x = torch.randn(5, 4)
    assert_same(run(x), [x[3:].abs().sqrt()])
    with pytest.raises(fxdnn.FxdnnError, match="writes its result over %last"):
        run(x[:3])
    with pytest.raises(fxdnn.FxdnnError, match=r"leaves its tensor: f32\[2, 4\] at bytes 0 to 32 of 16"):
        run(x[:1])


def test_the_runtime_checks_a_module_that_was_never_verified():
    with pytest.raises(fxdnn.FxdnnError, match="uses %first after its buffer is deallocated"):
        program_of(parse(ROWS.replace("  func.return", "  buffer.dealloc(%all)\n  func.return")))


@pytest.mark.onednn
def test_the_example_in_the_docs_runs():
    text = (Path(__file__).parents[2] / "docs" / "buffers.md").read_text().partition("```mlir")[2].partition("```")[0]
    x, w = torch.randn(3, 8), torch.randn(8, 8)
    assert_same(program_of(parse(text))([x, w]), [((x @ w).relu() + x @ w)[-1:].tanh()])


def test_pytorchs_kernels_take_no_destination():
    with pytest.raises(fxdnn.FxdnnError, match=r"fx\.abs.* runs on PyTorch's kernel"):
        program_of(parse(ON_PYTORCH))


@pytest.mark.onednn
def test_a_native_op_without_a_destination_allocates_its_result():
    text = ROWS.replace("  buffer.materialize(%z, %first)\n", "").replace("return %first", "return %z")
    assert_same(program_of(parse(text))([x := torch.randn(3, 4)]), [x[1:].abs().sqrt()])


@pytest.mark.onednn
def test_the_live_ranges_in_the_text_decide_the_arena():
    chain = "".join(f"%v{n + 1} = onednn.eltwise(%v{n}, tanh) : !t\n" for n in range(6))
    source = f"!t = !fx.tensor<f32[1024]>\nfunc.func @main(%v0: !t) -> !t {{\n{chain}func.return %v6 : !t\n}}"
    lines = str(run_passes(parse(source), "bufferize")).splitlines()
    for kept, buffers in ((lines, 2), ([line for line in lines if "dealloc" not in line], 5)):
        program = program_of(parse("\n".join(kept)))
        assert_same(program([x := torch.randn(1024)]), [x.tanh().tanh().tanh().tanh().tanh().tanh()])
        assert program.last_plan.arena_bytes // 4096 == buffers


@pytest.mark.onednn
@pytest.mark.parametrize(
    "passes", ["bufferize", "bufferize,cse,dce,canonicalize,fx-cse,fx-dce,fx-order{strategy=memory}"]
)
def test_the_decisions_in_place_give_eagers_results(passes):
    text = (Path(__file__).parents[1] / "filecheck" / "lowering" / "bufferize_in_place.mlir").read_text()
    module, x, w = parse(str(run_passes(parse(text), passes))), torch.randn(4, 8), torch.randn(8, 8)
    y = x @ w
    expected = {
        "sum_over_a_dead_operand": [-2 * y],
        "sums_apart": [(y + x) @ w + (2 * y + x) @ w + 2 * y + x],
        "nested_concats": [torch.cat([x, y, y])],
        "parts_apart": [y, torch.cat([y, y]), torch.cat([y + x, x]), torch.cat([y, x], 1), w],
    }
    for name, results in expected.items():
        assert_same(program_of(module, name)([x, w]), results)


@pytest.mark.parametrize(
    "passes",
    ["bufferize,kernel-to-loops", "kernel-to-loops,bufferize", "bufferize,kernel-to-llvm", "kernel-to-llvm,bufferize"],
)
def test_kernels_are_compiled_before_or_after(passes):
    def function(x):
        return torch.cat([x.softmax(1), x.sin()])[1:].cumsum(0)

    module = fxdnn.import_graph(torch.fx.symbolic_trace(function), (x := torch.randn(3, 20),))
    run_pipeline(module, fxdnn.Options())
    text = str(run_passes(module, passes))
    assert "kernel.launch" in text and "buffer.materialize" in text
    assert_same(program_of(parse(text))([x]), [function(x)])


def test_only_tensors_that_never_meet_skip_the_search_for_a_shared_element():
    rng, batch, proved = random.Random(0), parse_size("s0"), 0

    def span():
        dtype, row = rng.choice(["f32", "f64"]), rng.choice([4, 8, 12])
        shape = rng.choice([batch, 1, 3]), rng.choice([1, 2]), rng.choice([batch, 1, 2, 4])
        type = TensorType.of(dtype, shape, (row, rng.choice([2, 4, row * batch]), rng.choice([1, 2])))
        return rng.choice([type, type.dense()]), 4 * rng.randrange(16) * rng.choice([1, 1, batch])

    def occupied(type, start, symbols):
        type, size = type.bound(symbols), DTYPES[type.dtype].bytes
        places = (sum(map(operator.mul, index, type.strides)) for index in itertools.product(*map(range, type.shape)))
        return {evaluate(start, symbols) + place * size + byte for place in places for byte in range(size)}

    for _ in range(2000):
        first, second = span(), span()
        second = rng.choice([second, (first[0], second[1])])
        if _are_always_apart(first, second):
            proved += 1
            assert all(occupied(*first, {"s0": n}).isdisjoint(occupied(*second, {"s0": n})) for n in (1, 2, 5))
    assert proved > 50
    column, dense = TensorType.of("f32", (batch, 16), (48, 1)), TensorType.of("f32", (batch, 16))
    assert _are_always_apart((column, 128), (column, 0)) and _are_always_apart((dense, 0), (dense, 128 * batch))
