import gc
import os
import subprocess
import sys
import threading
from collections import namedtuple

import pytest
import torch
from models import assert_matches, both_entry_points, check, mlp, net, op_counts, profiled, small_cnn, through_backend
from torch import nn
from torch.export import Dim

import fxdnn

Pair = namedtuple("Pair", "low high")


def run_python(code, **environment):
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, env=os.environ | environment)
    assert done.returncode == 0, done.stderr
    return done.stdout + done.stderr


def test_keywords_and_nested_structures():
    def forward(m, pair, *, scale, flags):
        y = m.fc(pair[0]) * scale + pair[1]["shift"]
        return {"y": y, "more": [Pair(y.min(), y.max()), None, 3], "negated": -y if flags else y}

    model = net(forward, fc=nn.Linear(8, 4))
    pair = (torch.randn(2, 8), {"shift": torch.randn(4)})
    compiled = fxdnn.compile(model, (pair,), {"scale": torch.tensor(2.0), "flags": True})
    got, want = (call(pair, flags=True, scale=torch.tensor(3.0)) for call in (compiled, model))
    assert isinstance(got["more"][0], Pair)
    torch.testing.assert_close(got, want)


@pytest.mark.parametrize("decompose", [False, True])
def test_an_exported_program_with_mutations(decompose):
    def forward(m, x):
        m.count.add_(1)
        x.mul_(2)
        return m.fc(x) * m.count

    model, x = net(forward, fc=nn.Linear(8, 4), count=torch.zeros(1)), torch.ones(2, 8)
    program = torch.export.export(model, (x.clone(),))
    program = program.run_decompositions() if decompose else program
    compiled = fxdnn.compile(program)
    for call in (1, 2):
        torch.testing.assert_close(compiled(x), model.fc(x) * call)
        assert x[0, 0] == 2**call and program.state_dict["count"] == call


@pytest.mark.onednn
def test_graph_for_is_the_graph_that_ran():
    model, x = small_cnn(), torch.randn(2, 3, 8, 8)
    compiled = fxdnn.compile(model, (x,))
    first, other = compiled.graph_for(x), compiled.graph_for(x.contiguous(memory_format=torch.channels_last))
    assert first is compiled.graph_for(x) is fxdnn.last_executed_graph()
    assert op_counts(first)["onednn.reorder"] == op_counts(other)["onednn.reorder"] + 1


def test_last_executed_graph_is_per_thread_and_weak():
    x, seen = torch.randn(4, 8), []
    compiled = fxdnn.compile(mlp(), (x,))
    compiled(x)
    thread = threading.Thread(target=lambda: seen.append(fxdnn.last_executed_graph()))
    thread.start()
    thread.join()
    assert seen == [None] and fxdnn.last_executed_graph() is not None
    del compiled
    gc.collect()
    assert fxdnn.last_executed_graph() is None


@pytest.mark.onednn
def test_opt_levels():
    x = torch.randn(2, 3, 8, 8)
    alone, folded = (str(check(small_cnn(), x, opt_level=level)) for level in (0, 1))
    assert "fx.batch_norm" in alone and "onednn.eltwise" in alone and "@prepare" not in alone
    assert "fx.batch_norm" not in folded and "post_ops = [relu]" in folded and "@prepare" in folded


@pytest.mark.onednn
def test_explain_says_what_runs_where():
    def forward(m, x):
        return m.mlp(x).cumsum(0)

    x = torch.randn(4, 8)
    assert "test_entry_points.py" in str(fxdnn.compile(lambda x: x.cumsum(0), (x,)).explain())
    text = str(fxdnn.compile(net(forward, mlp=mlp()), (x,)).explain())
    assert any("inner_product" in line and "oneDNN" in line and "mlp.0" in line for line in text.splitlines())
    assert any("cumsum" in line and "PyTorch" in line and "test_entry_points.py" in line for line in text.splitlines())


@both_entry_points
def test_a_warm_call_leaves_pytorch_nothing_to_compute(build):
    x = torch.randn(2, 3, 8, 8)
    ran = profiled(build(small_cnn(), (x,)), x)
    assert any(name.startswith("fxdnn::") and "conv" in name for name in ran)
    assert not [name for name in ran if name.startswith("aten::")]


@both_entry_points
def test_unknown_and_bad_options(build):
    x = torch.randn(4, 8)
    for options, message in [
        ({"strict_nans": True}, "unknown option 'strict_nans'; did you mean 'strict_nan'"),
        ({"opt_level": 3}, "'opt_level' must be 0, 1 or 2"),
        ({"dedup": "no"}, "'dedup' must be True or False"),
    ]:
        with pytest.raises(Exception, match=message), torch.no_grad():
            build(mlp(), (x,), **options)(x)


@pytest.mark.parametrize(
    ("args", "message"),
    [
        ((torch.randn(5, 8), 2), r"argument 'x' has shape \[5, 8\], expected \[4, 8\]"),
        ((torch.randn(4, 8).double(), 2), "argument 'x' has dtype torch.float64, expected torch.float32"),
        ((torch.empty(4, 8, device="meta"), 2), "argument 'x' is on the device 'meta'"),
        ((torch.randn(4, 8).to_sparse(), 2), "argument 'x' is sparse"),
        ((torch.randn(4, 8).numpy(), 2), "argument 'x' is of type ndarray"),
        ((torch.randn(4, 8), 3), "argument 'n' is 3, but the model was compiled for 2"),
        ((torch.randn(4, 8), 2.0), "argument 'n' is 2.0, but"),
        ((torch.randn(4, 8),), "expected 2 positional argument"),
    ],
)
def test_bad_arguments(args, message):
    model, x = net(lambda m, x, n: m.fc(x) * n, fc=nn.Linear(8, 4)), torch.randn(4, 8)
    compiled = fxdnn.compile(model, (x, 2))
    compiled(x, 2)
    with pytest.raises(fxdnn.FxdnnError, match=message):
        compiled(*args)
    assert_matches(compiled, model, x, 2)


def test_entry_points_name_what_they_were_wrongly_given():
    x = torch.ones(2)
    program = torch.export.export(net(lambda m, x, n: x * n), (x, 2))
    for call, message in [
        (lambda: fxdnn.compile(torch.add, x, x), "give the positional arguments as one tuple"),
        (lambda: fxdnn.interpret("func.func @main()"), "takes a module .* not a str"),
        (lambda: fxdnn.import_graph(program, x), "must be a tuple"),
        (lambda: fxdnn.import_graph(program, (x,)), "takes 2 flattened argument"),
        (lambda: fxdnn.import_graph(program, (x, 3)), "argument 'n' is 3, but"),
        (lambda: fxdnn.import_graph(program, (x[:1], 2)), r"argument 'x' has shape \[1\]"),
    ]:
        with pytest.raises(fxdnn.FxdnnError, match=message):
            call()


def test_an_imported_program_keeps_the_conditions_of_its_trace():
    model = net(lambda m, x: x + 1 if x.shape[0] % 3 else x * 2)
    program = torch.export.export(model, (torch.ones(6),), dynamic_shapes=({0: Dim.AUTO},))
    assert "% 3" in str(fxdnn.import_graph(program).attributes["fx.guards"])
    with pytest.raises(fxdnn.FxdnnError, match="exported for arguments where"):
        fxdnn.import_graph(program, (torch.ones(7),))


def test_another_device_at_compile_time():
    x = torch.empty(4, 8, device="meta")
    with pytest.raises(fxdnn.FxdnnError, match="argument 'x' is on the device 'meta'"):
        fxdnn.compile(lambda x: x + 1, (x,))
    with pytest.raises(Exception, match="argument 'x' is on the device 'meta'"):
        through_backend(lambda x: x + 1, ())(x)


def test_a_model_that_cannot_be_traced_names_the_line():
    def forward(m, x):
        return x if x.sum() > 0 else -x

    line = forward.__code__.co_firstlineno + 1
    with pytest.raises(fxdnn.FxdnnError, match=f"cannot trace Net at .*test_entry_points.py:{line}: ") as caught:
        fxdnn.compile(net(forward), (torch.randn(3),))
    assert "\n" not in str(caught.value)


def test_dynamic_shapes_share_one_graph():
    model = net(lambda m, x: m.mlp(x).softmax(1).flatten(1) / x.shape[1], mlp=mlp())
    compiled = fxdnn.compile(model, (torch.randn(2, 5, 8),), dynamic_shapes=({0: Dim("b", max=70), 1: Dim("t")},))
    graphs = set()
    for shape in ((2, 5, 8), (70, 9, 8), (3, 2, 8)):
        assert_matches(compiled, model, torch.randn(shape))
        graphs.add(fxdnn.last_executed_graph())
    assert len(graphs) == 1
    for shape in ((0, 3, 8), (1, 1, 8)):
        assert_matches(compiled, model, torch.randn(shape))
    with pytest.raises(fxdnn.FxdnnError, match=r"argument 'x' has shape \[71, 2, 8\].*range, 70 or less"):
        compiled(torch.randn(71, 2, 8))


@both_entry_points
def test_mkldnn_switch_picks_pytorchs_kernels(build, monkeypatch):
    model, x = small_cnn(), torch.randn(2, 3, 8, 8)
    compiled = build(model, (x,))
    for enabled in (True, False, True):
        monkeypatch.setattr(torch.backends.mkldnn, "enabled", enabled)
        assert_matches(compiled, model, x)
        assert any(name in str(fxdnn.last_executed_graph()) for name in ("onednn.", "kernel.")) == enabled


@pytest.mark.parametrize("named", ["", "none"])
def test_without_libdnnl_the_generated_kernels_run(named):
    run_python(
        """
import os, torch, fxdnn, fxdnn.runtime.onednn.dnnl as dnnl
if not os.environ["FXDNN_LIBDNNL"]:
    dnnl._packaged_path = lambda: None
model, x = torch.nn.Sequential(torch.nn.Linear(4, 3), torch.nn.LayerNorm(3)), torch.randn(2, 4)
compiled = fxdnn.compile(model, (x,))
for enabled in (True, False):
    torch.backends.mkldnn.enabled = enabled
    torch.testing.assert_close(compiled(x), model(x))
    text = str(fxdnn.last_executed_graph())
    assert "onednn." not in text and text.count("kernel.launch") == 2 * enabled, text
""",
        FXDNN_LIBDNNL=named,
    )


@pytest.mark.onednn
def test_a_named_libdnnl_is_used_or_refused(monkeypatch, tmp_path):
    from fxdnn.runtime.onednn import dnnl

    (tmp_path / "other.so").symlink_to(dnnl.library().path)
    monkeypatch.setenv("FXDNN_LIBDNNL", str(tmp_path / "other.so"))
    assert dnnl.library().path == str(tmp_path / "other.so")
    monkeypatch.setenv("FXDNN_LIBDNNL", str(tmp_path / "missing.so"))
    with pytest.raises(fxdnn.FxdnnError, match=r"cannot use FXDNN_LIBDNNL=.*missing\.so"):
        dnnl.library()


def test_the_backend_needs_no_import_and_obeys_set_num_threads():
    output = run_python("""
import os, torch
torch.set_num_threads(1)
model, x = torch.nn.Sequential(torch.nn.Linear(512, 512)).eval(), torch.randn(256, 512)
compiled = torch.compile(model, backend="fxdnn")
with torch.no_grad():
    results, counts = [], []
    for threads in (1, 1, 3):
        torch.set_num_threads(threads)
        before = len(os.listdir("/proc/self/task"))
        results.append(compiled(x))
        counts.append(len(os.listdir("/proc/self/task")) - before)
    torch.testing.assert_close(results, [model(x)] * 3)
print("started", counts[1:], "pools", len({line.split()[-1] for line in open("/proc/self/maps") if "libgomp" in line}))
""")
    assert "started [0, 2] pools 1" in output


def test_threads_call_one_model_at_once():
    model, inputs, results = small_cnn(), [torch.randn(2, 3, 8, 8) for _ in range(4)], {}
    compiled = fxdnn.compile(model, (inputs[0],))

    def work(index):
        results[index] = [compiled(inputs[index]) for _ in range(30)]

    threads = [threading.Thread(target=work, args=(index,)) for index in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    for index, x in enumerate(inputs):
        torch.testing.assert_close(results[index], [model(x)] * 30)


def test_a_builtin_function_compiles():
    x, y = torch.randn(2, 3, 3)
    torch.testing.assert_close(fxdnn.compile(torch.matmul, (x, y))(y, x), y @ x)


def test_a_missing_example_is_not_blamed_on_pythons_own_files():
    with pytest.raises(fxdnn.FxdnnError, match=r"^cannot trace Linear: missing a required argument"):
        fxdnn.compile(torch.nn.Linear(2, 2), ())
