"""Kernels and pointwise ops that are written on `fxdnn.extend` alone, and what their mistakes look like."""

import re

import pytest
import torch
from support import context, run_passes, snippets
from xdsl.irdl import irdl_op_definition
from xdsl.parser import Parser
from xdsl.utils.exceptions import VerifyException

import fxdnn
from fxdnn import FxdnnError, Options
from fxdnn.cache import keys
from fxdnn.dialects import kernel
from fxdnn.dialects.pointwise import FUNCTIONS
from fxdnn.extend import (
    TENSOR,
    GeneratedOp,
    KernelBuilder,
    Param,
    SignatureOp,
    fx,
    generates,
    pointwise_op,
    runs,
    schedules,
    tunes,
    vmath,
)
from fxdnn.lowering.codegen import registry
from fxdnn.pipeline import run_pipeline
from fxdnn.programs import program_of
from fxdnn.runtime.reference.interpreter import interpret
from fxdnn.stopwatch import HostStopwatch
from fxdnn.tools.cli.checking import fault_in
from fxdnn.tools.cli.runnables import Runnable
from fxdnn.tools.pipelines import pipeline_from

every_width = pytest.mark.parametrize("lanes", [4, 8, 16])


@pytest.fixture(autouse=True)
def _own_tables():
    tables = FUNCTIONS, fx.POINTWISE, registry.GENERATORS, registry.COST_RULES, registry.ALTERNATIVES
    saved = [dict(table) for table in tables]
    yield
    for table, contents in zip(tables, saved, strict=True):
        table.clear()
        table.update(contents)


def new_op(write, meaning=lambda x: x, **members):
    """The op `my.op(x)`, whose kernel is `write(k, op)`."""
    op_type = irdl_op_definition(type("MyOp", (GeneratedOp,), {"name": "my.op", "x": Param(TENSOR), **members}))
    runs(op_type)(meaning)

    @generates(op_type)
    def generate(op, isa, schedule):
        write(k := KernelBuilder(op, isa, schedule), op)
        return k.finish()

    return op_type


def parsed(op_type, text):
    (ctx := context()).load_op(op_type)
    (module := Parser(ctx, text).parse_module()).verify()
    return module


def program(op_type, arguments, *lines):
    """`@main`, which returns the last line's results. Types are written as `f32[2, 3]`."""
    names, types = lines[-1].partition(" = ")[0], lines[-1].rpartition(" : ")[2]
    text = "\n".join([f"func.func @main({arguments}) -> ({types}) {{", *lines, f"func.return {names} : {types}", "}"])
    return parsed(op_type, re.sub(r"\w+\[[^]]*\]", r"!fx.tensor<\g<0>>", text))


def lowered(module, **options):
    run_pipeline(module := module.clone(), Options(**options))
    return module


def definitions(module):
    return [op for op in module.ops if isinstance(op, kernel.ReadableOp)]


def assert_right(op_type, module, *cases, lanes=8, kernels=1):
    """Each stage, after a trip through its text, gives what the op's meaning does."""
    readable = parsed(op_type, str(lowered(module)))
    assert len(definitions(readable)) == kernels
    loops = parsed(op_type, str(run_passes(readable.clone(), f"kernel-to-loops{{lanes={lanes}}}")))
    native = program_of(loops)
    for arguments in cases:
        expected = interpret(module, *arguments)
        torch.testing.assert_close(interpret(readable, *arguments), expected, equal_nan=True)
        torch.testing.assert_close(list(native(list(arguments))), expected, equal_nan=True)


def copy_flat(k, op):
    x, out = k.tensor(op.x, rank=1), k.tensor(op.result, rank=1)
    k.vector_loop(x.shape[0], lambda i, lanes: out[i].store(x[i].load(lanes), lanes))


def copy_rows(k, op):
    x, out = k.tensor(op.x, rank=2), k.tensor(op.result, rank=2)

    def row(r):
        k.vector_loop(x.shape[1], lambda i, lanes: out[r, i].store(x[r, i].load(lanes), lanes), unroll=2)

    k.parallel(x.shape[0], row, cost=1 << 20)


def copy_columns(k, op):
    x, out = k.tensor(op.x, rank=2), k.tensor(op.result, rank=2)

    def part(column, i, lanes):
        rows = k.positions(i, lanes)
        out[rows, column].store(x[rows, column].load(lanes), lanes)

    k.parallel(x.shape[1], lambda column: k.vector_loop(x.shape[0], lambda *at: part(column, *at)), cost=1)


def copy_elements(k, op):
    x, out = k.tensor(op.x), k.tensor(op.result)
    k.parallel(x.shape, lambda *at: out[at].store(x[at].load()), cost=1 << 20)


@pytest.mark.parametrize("write", [copy_flat, copy_rows, copy_columns, copy_elements])
def test_a_tail_reads_operands_of_any_broadcast_however_the_result_is_stored(write):
    op_type, full = new_op(write), "f32[s0, s1, 19]"
    shapes = {"a": "19", "b": "s1, 1", "c": "s0, 1, 19", "d": "s0, s1, 19", "e": ""}
    steps = [f"%{n + 1} = fx.{'mul' if n % 2 else 'add'}(%{n}, %{name}) : {full}" for n, name in enumerate(shapes)]
    arguments = ", ".join([f"%x: {full}", *(f"%{name}: f32[{shape}]" for name, shape in shapes.items())])
    module = program(op_type, arguments, f"%0 = my.op(%x) : {full}", *steps, f"%6 = fx.tanh(%5) : {full}")

    def case(m, n):
        return [torch.randn(shape) for shape in ((m, n, 19), (19,), (n, 1), (m, 1, 19), (m, n, 19), ())]

    assert_right(op_type, module, case(3, 5), case(1, 1), case(0, 2))


def softmax_and_statistics(k, op):
    x, (out, top, positives) = k.tensor(op.x), map(k.tensor, op.results)
    last = x.shape[1] - 1  # The threads compute it again.

    def row(r):
        most = k.reduce("max", last + 1, lambda i, lanes: x[r, i].load(lanes), unroll=2)

        def exponentials(i, lanes, carried):
            out[r, i].store(e := vmath.exp(x[r, i].load(lanes) - most), lanes)
            return [carried[0] + e, carried[1] + (x[r, i].load(lanes) >= 0).select(1, 0)]

        total, count = (k.fold("sum", v) for v in k.vector_loop(last + 1, exponentials, [0.0, 0]))
        k.vector_loop(last + 1, lambda i, lanes: out[r, i].store(out[r, i].load(lanes) / total, lanes))
        top[r].store(k.when(r > 0, lambda: most, -1.0))
        positives[r].store(count)

    k.parallel(x.shape[0] * 2 // 2, row, cost=1 << 20)


@every_width
def test_reductions_leave_masked_lanes_out_and_several_results_can_be_read_back(lanes):
    def meaning(x):
        return x.softmax(1), torch.cat([torch.tensor([-1.0]), x.amax(1)[1:]]), (x >= 0).sum(1)

    op_type = new_op(softmax_and_statistics, meaning, RESULTS=3, DTYPES=("f32", "i64"))
    module = program(op_type, "%x: f32[s0, s1]", "%a, %b, %c = my.op(%x) : f32[s0, s1], f32[s0], i64[s0]")
    cases = [torch.randn(5, n) - shift for n, shift in ((1, 0), (7, 9), (64, 0), (101, 0))]
    cases[-1][2, 100] = torch.nan
    assert_right(op_type, module, *([x] for x in cases), lanes=lanes)


def test_scratch_memory_is_each_threads_own_and_narrow_floats_are_rounded():
    def reverse(k, op):
        x, out = k.tensor(op.x), k.tensor(op.result)

        def row(r):
            first, second = k.scratch(2000), k.scratch(2000)
            k.vector_loop(2000, lambda i, lanes: first[i].store(x[r, i].load(lanes), lanes))
            k.loop(0, 2000, lambda i: second[1999 - i].store(first[i].load() * 1.1))
            k.vector_loop(2000, lambda i, lanes: out[r, i].store(second[i].load(lanes) + first[i].load(lanes), lanes))

        k.parallel(x.shape[0], row, cost=1 << 20)

    op_type = new_op(reverse, lambda x: (x.flip(1).float() * 1.1 + x).to(x.dtype), DTYPES=["bf16"])
    module = program(op_type, "%x: bf16[64, 2000]", "%y = my.op(%x) : bf16[64, 2000]")
    x = torch.randn(64, 2000).bfloat16()
    assert torch.equal(program_of(lowered(module))([x])[0], interpret(module, x)[0])
    assert len(definitions(lowered(module))) == 1


@every_width
def test_the_manuals_product_takes_any_sizes(lanes):
    exec(*snippets("docs/kernel-builder.md", "python"), scope := {})
    runs(op_type := scope["ProductOp"])(lambda a, b: a @ b)
    lines = "%y = lab.product(%a, %b) : f32[s0, s2]", "%z = fx.relu(%y) : f32[s0, s2]"
    module = program(op_type, "%a: f32[s0, s1], %b: f32[s1, s2]", *lines)
    cases = ([torch.randn(m, n), torch.randn(n, p)] for m, n, p in ((1, 1, 1), (9, 13, 35), (3, 0, 2), (70, 30, 64)))
    assert_right(op_type, module, *cases, lanes=lanes)


def test_a_second_parallel_sees_the_first_at_any_grain():
    def centre(k, op):
        x, (out, means) = k.tensor(op.x), map(k.tensor, op.results)
        rows, columns = x.shape
        share, padded = 1.0 / k.value(rows, "f32"), vmath.maximum(columns, 1)

        def mean(column):
            x[0, column + 64].prefetch(16)
            means[column].store(k.loop(0, rows, lambda row, total: total + x[row, column].load(), 0.0) * share)

        k.parallel(padded, mean, cost=1 << 20)
        k.parallel(x.shape, lambda i, j: out[i, j].store(x[i, j].load() - means[j].load()), cost=1 << 20)

    op_type = new_op(centre, lambda x: (x - x.mean(0), x.mean(0)), RESULTS=2)
    module, x = program(op_type, "%x: f32[s0, s1]", "%a, %b = my.op(%x) : f32[s0, s1], f32[s1]"), torch.randn(9, 31)
    text = str(lowered(module))
    assert "grain = 1," in text
    for grain in (1, 7):
        native = program_of(parsed(op_type, text.replace("grain = 1,", f"grain = {grain},")))
        torch.testing.assert_close(list(native([x])), interpret(module, x))


def plain(op_type, dtype="f32"):
    return program(op_type, f"%x: {dtype}[4, 8]", f"%y = my.op(%x) : {dtype}[4, 8]")


@pytest.mark.parametrize(
    ("members", "dtype", "reason"),
    [({}, "f64", "f64 is not among its DTYPES"), ({"obstacle": lambda self: "too short"}, "f32", "too short")],
)
def test_an_op_that_its_generator_cannot_take_runs_on_its_meaning(members, dtype, reason):
    module = plain(op_type := new_op(copy_rows, lambda x: x + 1, **members), dtype)
    assert_right(
        op_type, module, [torch.randn(4, 8, dtype={"f32": torch.float32}.get(dtype, torch.float64))], kernels=0
    )
    assert reason in [why for _, why, _ in run_pipeline(module, Options()).declines]


def test_an_op_without_a_tail_leaves_the_rest_to_a_loop():
    op_type = new_op(copy_rows, TAIL=False)
    module = program(op_type, "%x: f32[4, 8]", "%y = my.op(%x) : f32[4, 8]", "%z = fx.relu(%y) : f32[4, 8]")
    assert_right(op_type, module, [torch.randn(4, 8)], kernels=2)


def test_an_op_keeps_its_discardable_attributes_in_its_kernel():
    module = program(new_op(copy_rows), "%x: f32[4, 8]", "%y = my.op(%x) {my.note} : f32[4, 8]")
    (definition,) = definitions(lowered(module))
    assert "my.note" in definition.subject.attributes


def test_a_check_names_the_op_whose_generator_is_wrong():
    lines = "%y = fx.sin(%x) : f32[4, 8]", "%z = my.op(%y) : f32[4, 8]", "%r = fx.softmax(%z, 1) : f32[4, 8]"
    module = program(new_op(copy_rows, lambda x: -x), "%x: f32[4, 8]", *lines)
    fault = fault_in(Runnable(module, "main", [torch.randn(4, 8)]), pipeline_from("O2", Options()), context(), None)
    assert str(fault).startswith("the rule 'lower my.op' in the pass 'lower-for-host'")


def test_a_signature_op_can_have_two_results():
    @irdl_op_definition
    class PairOp(SignatureOp):
        name = "my.pair"
        RESULTS = 2
        x = Param(TENSOR)

    runs(PairOp)(lambda x: (x + 1, x.sum(0)))
    module, x = program(PairOp, "%x: f32[4, 8]", "%a, %b = my.pair(%x) : f32[4, 8], f32[8]"), torch.randn(4, 8)
    torch.testing.assert_close(list(program_of(lowered(module))([x])), [x + 1, x.sum(0)])
    with pytest.raises(VerifyException, match="must return 2 tensor"):
        program(PairOp, "%x: f32[4]", "%a = my.pair(%x) : f32[4]")


def test_schedules_come_from_defaults_the_cost_rule_the_text_and_the_autotuner(monkeypatch):
    op_type, seen = new_op(copy_rows, SCHEDULE={"a": (2, 1), "b": (5, 6, 7)}), []

    def fields(**options):
        return tuple(definitions(lowered(plain(op_type), **options))[0].scheduled[name] for name in "ab")

    def times(self, modules):
        seen[:] = modules
        return {name: 1.0 if "b = 7" in name else 2.0 for name in modules}

    monkeypatch.setattr(HostStopwatch, "__call__", times)
    assert fields() == (2, 5)
    schedules(op_type)(lambda op, isa, chosen: chosen.update(a=1))
    assert fields() == (1, 5) and fields(autotune=True) == (1, 7)
    assert seen == ["my.op", "my.op with a = 2", "my.op with b = 6", "my.op with b = 7"]
    tunes(op_type)(lambda op, isa: [{"a": 2, "b": 7}])
    assert fields(autotune=True) == (2, 7)
    with pytest.raises(VerifyException, match="'b' must be 5 or 6 or 7"):
        parsed(op_type, str(lowered(plain(op_type))).replace("b = 5", "b = 4"))
    schedules(op_type)(lambda op, isa, chosen: chosen.update(a=3))
    with pytest.raises(FxdnnError, match=r"the cost rule of my\.op at .*'a' must be 2 or 1"):
        fields()


def test_the_autotuner_times_on_the_examples_and_again_for_other_code(monkeypatch, disk):
    timed = []
    monkeypatch.setattr("fxdnn.stopwatch.program_of", lambda module: timed.append)
    for write, is_timed in ((copy_rows, True), (copy_rows, False), (copy_flat, True)):
        timed.clear()
        lowered(plain(new_op(write, examples=lambda self: {"x": [1, 2]})), autotune=True)
        assert bool(timed) == is_timed
    assert timed[0][0].flatten().tolist() == [1, 2] * 16


def test_a_scripts_generator_for_a_known_op_turns_the_cache_off():
    assert not keys._has_outside_code()
    generates(kernel.BagsOp)(copy_rows)
    assert keys._has_outside_code()


def leak(k, x, out):
    found = []
    k.loop(0, 4, lambda i: found.append(x[i, 0].load()))
    out[0, 0].store(found[0])


def load_outside(k, x, out):
    value = x[0, 0].load()
    k.parallel(4, lambda i: out[i, 0].store(value * 2.0), cost=1)


MISTAKES = {
    "nothing is stored to result 0": lambda k, x, out: None,
    "rank 2 takes as many indices, not 1": lambda k, x, out: x[0],
    "the index -1 is outside": lambda k, x, out: x[0, -1],
    "must be an integer, not f32": lambda k, x, out: x[0, x[0, 0].load()],
    "cannot store to an operand": lambda k, x, out: x[0, 0].store(1.0),
    "cannot be read; use scratch": lambda k, x, out: out[0, 0].load(),
    "choose with select": lambda k, x, out: max(x[0, 0].load(), 0.0),
    "f32 meets i64": lambda k, x, out: x[0, 0].load() / k.value(3),
    "a float meets i64": lambda k, x, out: k.value(3) * 0.5,
    "must return what it carries": lambda k, x, out: k.loop(0, 4, lambda i, total: None, 0.0),
    "returns 1 x f32 for 1 x i64": lambda k, x, out: k.loop(0, 4, lambda i, total: x[i, 0].load(), 0),
    "8 x f32 for 1 x f32; start it": lambda k, x, out: k.loop(0, 4, lambda i, s: s.shuffle([0] * 8), 0.0),
    "takes a scalar comparison": lambda k, x, out: k.when(x[0, 0].load(k.lanes()) > 0, lambda: None),
    "cannot stand in the body": lambda k, x, out: k.loop(0, 4, lambda i: k.parallel(2, print, cost=1)),
    "belongs in the body of parallel": lambda k, x, out: k.scratch(4),
    "did you mean 'tanh'": lambda k, x, out: vmath.tanhh,
    "vmath.exp cannot take i64": lambda k, x, out: vmath.exp(k.value(1)),
    "outside the body that made it": leak,
    "loaded outside the parallel": load_outside,
}


@pytest.mark.parametrize(("message", "mistake"), MISTAKES.items(), ids=MISTAKES)
def test_a_mistake_in_a_generator_is_named_with_its_line(message, mistake):
    op_type = new_op(lambda k, op: mistake(k, k.tensor(op.x), k.tensor(op.result)))
    with pytest.raises(
        FxdnnError, match=rf"^the generator of my\.op at \S+builder\.py:\d+ failed: .*{message}.*$"
    ) as error:
        program_of(lowered(plain(op_type)))
    assert error.type is FxdnnError


def test_mistakes_in_registering_are_named():
    op_type = new_op(copy_rows)
    generates(op_type)(lambda op, isa, schedule: None)
    with pytest.raises(FxdnnError, match=r"must return its KernelBuilder's finish"):
        program_of(lowered(plain(op_type)))
    del registry.GENERATORS[op_type]
    with pytest.raises(FxdnnError, match=r"generator of my\.op failed: .*@generates\(MyOp\)"):
        program_of(lowered(plain(op_type)))
    with pytest.raises(FxdnnError, match="a subclass of GeneratedOp"):
        generates(fx.LinearOp)
    with pytest.raises(FxdnnError, match=r"MyOp\.SCHEDULE must map"):
        new_op(copy_rows, SCHEDULE={"unroll": 4})
    with pytest.raises(FxdnnError, match=r"MyOp\.DTYPES must list"):
        new_op(copy_rows, DTYPES=["float32"])


def shrink():
    return pointwise_op(
        "my.shrink",
        lambda x, width: x - vmath.clamp(x, -width, width),
        reference=lambda torch, x, width: x - x.clamp(-width, width),
    )


@pytest.mark.parametrize(("dtype", "kernels"), [("f32", 1), ("bf16", 1), ("f64", 0)])
def test_a_pointwise_op_takes_numbers_and_broadcast_tensors_in_one_loop(dtype, kernels):
    op_type, full = shrink(), f"{dtype}[3, 21]"
    lines = f"%y = my.shrink(%x, 0.3) : {full}", f"%z = my.shrink(%y, %w) : {full}"
    x, w = torch.randn(3, 21), torch.rand(3, 1)
    x[0, :3] = torch.tensor([torch.nan, torch.inf, -torch.inf])
    to = {"f32": torch.float32, "bf16": torch.bfloat16, "f64": torch.float64}[dtype]
    module = program(op_type, f"%x: {full}, %w: {dtype}[3, 1]", *lines)
    assert_right(op_type, module, [x.to(to), w.to(to)], kernels=kernels)


def test_a_pointwise_op_follows_a_primitive_that_has_no_post_op_for_it():
    shrink()
    swap = fxdnn.extend.rule(fxdnn.extend.ops.sin(fxdnn.extend.X))(lambda x: fx.pointwise("my.shrink", x, 0.25))
    conv, x = torch.nn.Conv2d(4, 4, 5), torch.randn(1, 4, 8, 8)
    model = type("Net", (torch.nn.Sequential,), {"forward": lambda self, x: self[0](x).sin().relu()})(conv)
    with torch.no_grad():
        expected = torch.nn.functional.softshrink(conv(x), 0.25).relu()
        for level in (0, 1, 2):
            torch.testing.assert_close(fxdnn.compile(model, (x,), rules=[swap], opt_level=level)(x), expected)


@pytest.mark.parametrize(
    ("name", "code", "reference", "message"),
    [
        ("fx.mine", lambda x: x, lambda torch, x: x, "a dialect of its own"),
        ("mine", lambda x: x, lambda torch, x: x, "a dialect of its own"),
        ("my.f", lambda x: x > 0, lambda torch, x: x, r"the code of my\.f at .* must return an f32"),
        ("my.f", lambda x: x if x > 0 else -x, lambda torch, x: x, r"the code of my\.f at .* choose with select"),
        ("my.f", lambda type: type, lambda torch, x: x, "cannot have a parameter 'type'"),
        ("my.f", lambda x: x, lambda x: x, r"the reference of my\.f .* the module torch, and then x"),
    ],
)
def test_a_mistake_in_a_pointwise_op_is_found_when_it_is_defined(name, code, reference, message):
    with pytest.raises(FxdnnError, match=message):
        pointwise_op(name, code, reference=reference)
    assert name not in FUNCTIONS
