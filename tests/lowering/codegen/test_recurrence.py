"""GRU, LSTM and RNN, against eager."""

import math
from functools import partial

import pytest
import torch
from kernel_support import generate_for
from models import assert_matches, check, net, op_counts, profiled
from support import assert_same, parse, run_passes, run_script
from torch import nn
from torch.export import Dim

import fxdnn
from fxdnn.dialects import kernel
from fxdnn.dialects.kernel.schedules import ScheduleAttr
from fxdnn.runtime.reference.interpreter import interpret

LAYERS = {"lstm": nn.LSTM, "gru": nn.GRU, "tanh": nn.RNN, "relu": partial(nn.RNN, nonlinearity="relu")}
each_cell = pytest.mark.parametrize("cell", LAYERS)


def states_for(layer, batch, dtype=torch.float32):
    hidden, cell = torch.randn(2, layer.num_layers * (1 + layer.bidirectional), batch, layer.hidden_size).to(dtype)
    return (hidden, cell) if isinstance(layer, nn.LSTM) else hidden


def recurrences(graph):
    return [op for op in graph.ops if isinstance(op, kernel.RecurrenceOp)]


@pytest.mark.parametrize(
    ("cell", "lanes", "size", "batch", "options"),
    [
        ("lstm", 16, 83, 7, {"num_layers": 2, "bidirectional": True, "batch_first": True}),
        ("gru", 8, 100, 35, {"bidirectional": True}),
        ("gru", 16, 1, 1, {"bias": False}),
        ("tanh", 4, 150, 2, {"num_layers": 2, "bias": False, "batch_first": True}),
        ("relu", 16, 32, 1, {"num_layers": 3, "dropout": 0.5}),
    ],
)
def test_stacks_match_eager(monkeypatch, cell, lanes, size, batch, options):
    generate_for(monkeypatch, lanes)
    monkeypatch.setenv("FXDNN_GUARD_BUFFERS", "1")
    layer = LAYERS[cell](5, size, **options).eval()
    x = torch.randn(batch, 4, 5) if layer.batch_first else torch.randn(4, batch, 5)
    graph = check(layer, x, states_for(layer, batch))
    assert recurrences(graph) and not {"fx.rnn", "fx.recurrence", "fx.call"} & set(op_counts(graph))


@pytest.mark.parametrize("cell", ["lstm", *(pytest.param(c, marks=pytest.mark.slow) for c in ("gru", "tanh", "relu"))])
def test_a_stack_is_one_op_of_any_length_and_batch(cell, tmp_path):
    layer = LAYERS[cell](3, 20, num_layers=2, bidirectional=cell == "gru", batch_first=True).eval()
    shapes = [{0: Dim("batch"), 1: Dim("time")}]
    compiled = fxdnn.compile(layer, (torch.randn(3, 4, 3),), dynamic_shapes=shapes, dump_dir=tmp_path / "dumps")
    before = fxdnn.cache_info().compilations
    for batch, time in (2, 9), (3, 2), (5, 3), (7, 2), (67, 3):
        assert_matches(compiled, layer, torch.randn(batch, time, 3))
    assert fxdnn.cache_info().compilations == before
    assert min((tmp_path / "dumps").rglob("*.mlir")).read_text().count("fx.rnn(") == 1
    assert not [name for name in profiled(compiled, torch.randn(4, 6, 3)) if name.startswith("aten::")]


@pytest.mark.slow
def test_a_saved_model_takes_any_length_and_batch(tmp_path):
    layer, batch = nn.GRU(3, 8).eval(), Dim("batch")
    examples, shapes = (torch.randn(4, 3, 3), states_for(layer, 3)), ({0: Dim("time"), 1: batch}, {1: batch})
    fxdnn.compile(layer, examples, dynamic_shapes=shapes).save(tmp_path / "m")
    loaded = fxdnn.load(tmp_path / "m")
    for time, rows in (11, 2), (1, 4), (5, 1), (1, 1):
        assert_matches(loaded, layer, torch.randn(time, rows, 3), states_for(layer, rows))
        assert recurrences(fxdnn.last_executed_graph())
    with pytest.raises(RuntimeError):
        loaded(torch.randn(0, 2, 3), states_for(layer, 2))


@pytest.mark.parametrize("cell", ["gru", pytest.param("lstm", marks=pytest.mark.slow)])
def test_torch_compile_keeps_the_length_dynamic(cell):
    model = net(lambda m, x: m.layer(x), layer=LAYERS[cell](3, 8))
    compiled, before = torch.compile(model, backend="fxdnn", dynamic=True, fullgraph=True), fxdnn.cache_info()
    with torch._dynamo.config.patch(allow_rnn=True):
        for time, batch in (4, 5), (9, 2):
            assert_matches(compiled, model, torch.randn(time, batch, 3))
    assert fxdnn.cache_info().compilations == before.compilations + 1 and recurrences(fxdnn.last_executed_graph())


@pytest.mark.slow
def test_a_gru_still_trains():
    model, x = net(lambda m, x: m.layer(x)[0], layer=nn.GRU(3, 4)).train(), torch.randn(2, 2, 3)
    with torch._dynamo.config.patch(allow_rnn=True):
        calls = torch.compile(model, backend="fxdnn", fullgraph=True, options={"opt_level": 0}), model
        assert_same(*(torch.autograd.grad(call(x).sum(), list(model.parameters())) for call in calls))


@each_cell
def test_nan_and_infinities_come_out_where_eagers_do(cell):
    layer, x = LAYERS[cell](3, 20).eval(), torch.randn(4, 7, 3)
    states = states_for(layer, 7)
    compiled = fxdnn.compile(layer, (x, states))
    x[2, 0, 1], x[1, 1, 1], x[1, 2, :2], x[0, 3] = math.nan, math.inf, -math.inf, 1e4 * (cell != "relu")
    last = states[-1] if cell == "lstm" else states
    last[0, 4, 19], last[0, 5, 3] = math.inf, math.nan
    assert_matches(compiled, layer, x, states)
    assert compiled(x, states)[0][:, 6].isfinite().all()
    layer.weight_hh_l0.data[-1, 0] = math.nan
    assert_matches(compiled, layer, x, states)


@pytest.mark.parametrize(("cell", "dtype"), [("gru", torch.bfloat16), ("tanh", torch.float16)])
def test_narrow_layers_are_generated_too(cell, dtype):
    layer = LAYERS[cell](5, 24).eval().to(dtype)
    assert recurrences(check(layer, torch.randn(4, 3, 5).to(dtype), states_for(layer, 3, dtype)))


def test_weights_may_be_arguments_and_states_broadcasts():
    def forward(x, state, *weights):
        return torch.gru(x, state.expand(1, 3, 20), weights, False, 1, 0.0, False, False, False)

    args = torch.randn(4, 3, 5), torch.randn(1), torch.randn(60, 5), torch.randn(20, 60).t() / 5
    assert recurrences(check(forward, *args))


def test_a_sequence_without_a_batch():
    assert recurrences(check(nn.GRU(3, 8).eval(), torch.randn(5, 3)))


@pytest.mark.filterwarnings("ignore:LSTM with projections")
@pytest.mark.parametrize(
    ("layer", "options"),
    [
        (lambda: nn.LSTM(3, 8, 2, proj_size=4, bidirectional=True), {}),
        (lambda: nn.GRU(3, 8, 2).double(), {}),
        (lambda: nn.RNN(3, 8, 2), {"generated_kernels": False}),
    ],
)
def test_what_is_not_generated_stays_one_op_of_any_length(layer, options):
    layer = layer().eval()
    x = torch.randn(6, 2, 3, dtype=layer.weight_ih_l0.dtype)
    compiled = fxdnn.compile(layer, (x[:4],), dynamic_shapes=[{0: Dim("time")}], **options)
    assert_matches(compiled, layer, x)
    assert op_counts(fxdnn.last_executed_graph())["fx.rnn"] == 1


def test_a_gru_under_autocast_gives_eagers_dtypes():
    with torch.autocast("cpu"):
        layer, x = nn.GRU(3, 4).eval(), torch.randn(2, 2, 3)
        torch.testing.assert_close(fxdnn.compile(layer, (x,))(x), layer(x), rtol=0.02, atol=0.02)


def scheduled(schedule, lanes):
    """A GRU's steps as text, and as machine code by way of printed loops."""
    x, state, result = (f"!fx.tensor<f32[{sizes}]>" for sizes in ("s0, s1, 210", "s1, 70", "s0, s1, 70"))
    text = f"""
    func.func @main(%x: {x}, %h: {state}, %w: !fx.tensor<f32[3, 70, 70]>) -> ({result}, {state}) {{
      %steps, %last = fx.recurrence(%x, [%h], %w, cell = "gru", reverse = true) : {result}, {state}
      func.return %steps, %last : {result}, {state}
    }}"""
    module = run_passes(parse(text), "lower-to-onednn{target=none generated_kernels=true}")
    recurrences(module)[0].schedule = ScheduleAttr.of(schedule | {"parallel_from": 0})
    loops = parse(str(run_passes(module, f"kernel-to-loops{{lanes={lanes}}}")))
    return parse(text), run_passes(loops, f"kernel-to-llvm{{lanes={lanes}}}")


def assert_steps_match(reference, native, *batches):
    for batch in batches:
        args = torch.randn(5, batch, 210), torch.randn(batch, 70), torch.randn(3, 70, 70) / 8
        assert_same(interpret(native, *args), interpret(reference, *args))


@pytest.mark.parametrize(
    ("schedule", "lanes"),
    [({"tile": (1, 1), "block_rows": 1, "span": 64, "unroll": 1}, 4), ({"tile": (7, 3), "span": 1, "grain": 2}, 8)],
)
def test_any_schedule_is_right_on_any_number_of_threads(schedule, lanes):
    (reference, native), usual = scheduled(schedule, lanes), torch.get_num_threads()
    try:
        for threads in 1, 3, 7:
            torch.set_num_threads(threads)
            assert_steps_match(reference, native, 1, 3, 12, 40)
    finally:
        torch.set_num_threads(usual)
    for module in reference, native:
        with pytest.raises(RuntimeError, match="at least one step"):
            interpret(module, torch.randn(0, 2, 210), torch.randn(2, 70), torch.randn(3, 70, 70))


@pytest.mark.slow
def test_no_thread_waits_for_one_that_openmp_withheld():
    script = (
        "import torch, test_recurrence as t; torch.set_num_threads(4); t.assert_steps_match(*t.scheduled({}, 8), 2)"
    )
    run_script(script, OMP_THREAD_LIMIT="3", OMP_DYNAMIC="true")
