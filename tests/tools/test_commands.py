"""The fxdnn command."""

import io
import re
import shlex
import sys

import numpy
import pytest
import torch
from command_models import cnn
from command_support import failure, fxdnn, fxdnn_opt, output, written
from models import net
from support import parse, snippets

from fxdnn.dialects.functions import functions
from fxdnn.tools.cli.comparing import difference

CNN, TOWER = "command_models:cnn", "command_models:tower"
WRONG = "--rule", "command_models:double_angle"
SCALED = """!t = !fx.tensor<f32[s0, 3]>
func.func @main(%w: !fx.tensor<f32[3]> {fx.weight = "scale"}, %x: !t) -> !t {
  %y = fx.mul(%x, %w) : !t
  func.return %y : !t
}
"""


def results(folder, *argv):
    output(fxdnn("run", *argv, "-o", folder / "results.pt"))
    return torch.load(folder / "results.pt")


def test_a_factory_a_saved_program_and_imported_text_all_give_eagers_result(tmp_path):
    model, args = cnn()
    torch.export.save(torch.export.export(model, args), saved := tmp_path / "cnn.pt2")
    output(fxdnn("import", saved, "-o", text := tmp_path / "cnn.mlir", "--save-inputs", tmp_path / "inputs.pt"))
    assert "fx.batch_norm" in text.read_text()
    for argv in ([CNN], [saved], [text, "-i", tmp_path / "inputs.pt"]):
        torch.testing.assert_close(results(tmp_path, *argv), [model(*args)], rtol=1e-4, atol=1e-5)
    assert "has shape [1, 3], expected" in failure(fxdnn("run", saved, "-i", "f32[1, 3]"))


def test_an_exported_program_is_right_at_size_one_and_keeps_its_fixed_values(tmp_path):
    model, x, inputs = net(lambda m, x, n: x.squeeze() * n), torch.randn(1, 4), tmp_path / "inputs.pt"
    program = torch.export.export(model, (torch.ones(3, 4), 2), dynamic_shapes=({0: torch.export.Dim.AUTO}, None))
    torch.export.save(program, saved := tmp_path / "m.pt2")
    torch.save([x, 2], inputs)
    torch.testing.assert_close(results(tmp_path, saved, "-i", inputs), [model(x, 2)])
    torch.save([x, 5], inputs)
    assert "argument 'n' is 5, but" in failure(fxdnn("run", saved, "-i", inputs))


def test_inputs_by_position_by_name_and_from_the_seed(tmp_path):
    path, x, w = written(tmp_path, SCALED), torch.randn(5, 3), torch.randn(3)
    numpy.save(tmp_path / "x.npy", x.numpy())
    torch.save({"scale": w}, tmp_path / "state.pt")
    assert results(tmp_path, path, "-i", tmp_path / "x.npy", "-i", tmp_path / "state.pt")[0].equal(x * w)
    assert results(tmp_path, path, "-i", f"x={tmp_path / 'x.npy'}")[0].shape == (5, 3)
    (tmp_path / "lr=0.1").mkdir()
    torch.save(x, odd := tmp_path / "lr=0.1" / "x.pt")
    assert all(results(tmp_path, path, "-i", word)[0].shape == (5, 3) for word in (odd, f"x={odd}"))
    first, again, other = (output(fxdnn("run", path, "--size", "s0=7", "--seed", seed)) for seed in (1, 1, 2))
    assert first == again != other and "float32[7, 3]" in first
    assert "float32[5, 4]" in output(fxdnn("run", "command_models:bare", "-i", "f32[5, 8]"))


@pytest.mark.parametrize(
    ("argv", "message"),
    [
        (["rnu"], "did you mean 'run'?"),
        ([], "fxdnn --help"),
        (["run", "{ir}", "--chek"], "did you mean '--check'?"),
        (["run", "{ir}", "--option", "dedupe=false"], "did you mean 'dedup'?"),
        (["run", "{ir}", "--function", "mian"], "did you mean 'main'?"),
        (["run", "{ir}", "--size", "s1=2"], "no symbol 's1'"),
        (["run", "{ir}", "--size", "s0=1000000000000000"], "GiB"),
        (["run", "{ir}", "-i", "f32[2, 4]"], "argument 'x' has shape [2, 4]"),
        (["run", "{ir}", "-i", "scal=f32[3]"], "did you mean 'scale'?"),
        (["run", "{ir}", "-i", "{junk}"], "is not a tensor, list or dict saved by torch.save"),
        (["run", "{junk}"], "is not a program saved by torch.export.save"),
        (["run", "gone.pt2"], "gone.pt2: No such file"),
        (["run", "no_such_package:model"], "No module named 'no_such_package'"),
        (["run", "command_models:broken"], "command_models.py:"),
        (["run", "command_models:tower(depth=x)"], "Python literals"),
        (["run", "os:getcwd"], "must return a model"),
        (["run", "command_models:bare"], "cannot trace Linear"),
        (["bench", "{ir}", "--seconds", "0"], "--seconds"),
        (["compile", "command_models:broken", "-o", "no/such/m.fxdnn"], "there is no folder no/such"),
        (["explain", "{ir}", "--html", "."], ". is a folder"),
        (["run", "{ir}", "-o", "-"], "name a file instead of standard output"),
        (["reduce", "{ir}"], "nothing to reduce"),
    ],
)
def test_bad_arguments(tmp_path, argv, message):
    files = {"ir": written(tmp_path, SCALED), "junk": written(tmp_path, b"PK\x03\x04\xff", "junk.pt2")}
    errors = failure(fxdnn(*(word.format(**files) for word in argv)))
    assert message in errors and len(errors.splitlines()) <= 3


def test_a_symbol_without_a_value_is_named(tmp_path):
    path = written(tmp_path, SCALED.replace("%x, %w)", "%x, s7)"))
    assert failure(fxdnn("run", path)).startswith(f"{path}:3:3: error: fx.mul uses the symbol s7")


def test_every_dumped_stage_runs_as_it_stands_and_can_be_compiled_further(tmp_path):
    assert "agree with the interpreter" in output(fxdnn("run", f"{TOWER}(1)", "--check", "--dump-dir", tmp_path))
    first, *_, last = dumps = sorted(tmp_path.glob("*.mlir"))
    assert first.name == "00-input.mlir" and re.search(r"onednn\.|kernel\.launch", last.read_text())
    expected = results(tmp_path, first)
    assert expected[0].isfinite().all()
    for path in {path.read_text(): path for path in dumps}.values():
        for passes in ("", "O2"):
            torch.testing.assert_close(results(tmp_path, path, "-p", passes), expected, rtol=1e-4, atol=1e-4)
    assert "--reference" in failure(fxdnn("run", last, "--check"))
    assert "agree with" in output(fxdnn("run", last, "--check", "--reference", first))
    last.write_text(last.read_text().replace("eps = 1.0e-05", "eps = 0.5"))
    assert "changes the result" in failure(fxdnn("run", last, "--check", "--reference", first))


def test_edited_lowered_text_does_not_reach_native_code(tmp_path):
    native = output(fxdnn_opt(written(tmp_path, SCALED.replace("s0", "640")), "-p", "O2-fixed,kernel-to-llvm"))
    assert "float32[640, 3]" in output(fxdnn("run", written(tmp_path, output(fxdnn_opt(written(tmp_path, native))))))
    assert "another signature" in failure(fxdnn("run", written(tmp_path, native.replace("[640, 3]", "[64, 3]"))))
    edited = written(tmp_path, output(fxdnn_opt(written(tmp_path, native.replace("llvm.fmul", "llvm.fadd")))))
    assert "--trust-llvm" in failure(fxdnn("run", edited))
    output(fxdnn("run", edited, "--trust-llvm"))


def long_module(count):
    lines = ["!t = !fx.tensor<f32[4, 8]>", "func.func @main(%v0: !t, %y: !t) -> !t {"]
    planted = ["fx.sin(%v{0})", "fx.cos(%v{1})", "fx.mul(%v{0}, %v{1})"]
    filler = ["fx.add(%v{0}, %y)", "fx.tanh(%v{0})", "fx.neg(%v{0})", "fx.sub(%v{0}, %v{1})", "fx.mul(%v{0}, 0.5)"]
    for n in range(count):
        form = planted[n - count + 17] if 0 <= n - count + 17 < 3 else filler[n % 5]
        lines.append(f"  %v{n + 1} = {form.format(n, max(n - 1, 0))} : !t")
    return "\n".join([*lines, f"  func.return %v{count} : !t", "}"])


@pytest.mark.parametrize(
    ("rule", "verdict"),
    [("double_angle", r"'extra-rules' \(number \d+\) changes the result"), ("crashing", "'extra-rules' failed")],
)
def test_check_names_the_pass_of_a_planted_rule_and_reduce_shrinks_the_module(tmp_path, rule, verdict):
    path, planted = written(tmp_path, long_module(200)), ("--rule", f"command_models:{rule}")
    assert re.search(verdict, failure(fxdnn("run", path, "--check", *planted)))
    outcome = fxdnn("reduce", path, *planted, "-o", test := tmp_path / "small.mlir")
    assert outcome.status == 0 and "reduced 200 ops to 3" in outcome.err
    assert [op.name for op in functions(parse(test.read_text()))["main"].body.ops][:-1] == [
        "fx.sin",
        "fx.cos",
        "fx.mul",
    ]
    command = shlex.split(test.read_text().splitlines()[0].removeprefix("// RUN: fxdnn").replace("%s", str(test)))
    assert re.search(verdict, failure(fxdnn(*command)))
    assert "agree" in output(fxdnn(*command, "--disable", rule.replace("_", "-")))


def test_a_reduced_test_keeps_a_tolerance_of_zero(tmp_path):
    reduced = output(fxdnn("reduce", written(tmp_path, long_module(20)), "-p", "extra-rules", *WRONG, "--tolerance", 0))
    assert "--tolerance=0.0" in reduced.splitlines()[0]


def test_a_failed_check_leaves_the_output_file_as_it_was(tmp_path):
    kept = written(tmp_path, "precious", "kept.pt")
    failure(fxdnn("run", written(tmp_path, long_module(20)), "--check", *WRONG, "-o", kept))
    assert kept.read_text() == "precious"


def test_the_comparison_sees_all_that_a_caller_can():
    x = torch.randn(3, 4)
    masked = torch.tensor([-3e38, 1.0, 2.0, torch.nan])

    def problem(actual, expected):
        return difference(actual, expected, ["x"], 1e-4)

    assert problem([x, x * (1 + 1e-6), 3], [x, x.clone(), 3]) is None
    assert problem([x, masked.clone()], [x, masked]) is None
    assert "at [2]" in problem([x, masked + torch.tensor([0, 0, 0.01, 0])], [x, masked])
    assert "strict_nan" in problem([x, masked.nan_to_num()], [x, masked])
    assert "argument 'x', after the call, differs" in problem([x + 1], [x])
    assert "strides" in problem([x, x.t().contiguous().t()], [x, x.clone()])
    assert "float64" in problem([x, x.double()], [x, x.clone()])
    assert "byte 0 of argument 'x', expected memory of its own" in problem([x, x], [x, x.clone()])
    assert "expected byte 16 of argument 'x'" in problem([x, x[1].clone()], [x, x[1]])
    assert "is 4, expected 3" in problem([x, 4], [x, 3])


def test_bench_compares_results_before_it_times(tmp_path):
    shown = output(fxdnn("bench", f"{TOWER}(1)", "--seconds", "0.01"))
    assert re.match(r"eager +[\d.]+ ms.*\nfxdnn +[\d.]+ ms.*\nspeed-up [\d.]+x", shown)
    assert "disagrees with" in failure(fxdnn("bench", written(tmp_path, long_module(20)), *WRONG))


def test_bench_shows_the_error_of_lower_precision(tmp_path):
    path = written(
        tmp_path,
        """!x = !fx.tensor<f32[3, 64]>
        func.func @main(%x: !x, %w: !fx.tensor<f32[64, 64]> {fx.weight = "w"}) -> !x {
          %y = fx.linear(%x, %w) : !x
          func.return %y : !x
        }""",
    )
    bench = "bench", path, "--seconds", "0.01", "--option", "precision=int8"
    shown = re.search(r"speed-up .*; relative error (\S+); precision was lowered", output(fxdnn(*bench)))
    assert 0.002 < float(shown[1]) < 0.02
    assert "disagrees with" in failure(fxdnn(*bench, "--tolerance", "1e-4"))


def test_info():
    shown = output(fxdnn("info"))
    assert torch.__version__.partition("+")[0] in shown and re.search(r"libdnnl +(3\.\d+|none)", shown)
    assert re.search(r"features +\w", shown)


NET = """import torch
print("loading")
class Net(torch.nn.Linear):
    def forward(self, x):
        print("tracing")
        y = super().forward(x)
        return y.sin() * y.cos()
def make():
    return Net(4, 4).eval(), (torch.ones(2, 4),)
"""


def test_the_manuals_commands_run_on_a_model_that_prints(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path])
    written(tmp_path, "\ufeff" + NET.replace("\n", "\r\n"), "net.py")
    written(tmp_path, "from command_models import double_angle as wrong", "my_rules.py")
    written(tmp_path, SCALED, "model.mlir")
    exec(NET, scope := {})
    torch.export.save(torch.export.export(*scope["make"]()), "model.pt2")
    for line in "".join(snippets("docs/commands.md", "sh")).splitlines():
        if "hf://" in line:
            continue  # test_pretrained_commands.py runs those.
        piped = ""
        for program, *argv in map(shlex.split, line.split(" | ")):
            monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(piped.encode())))
            piped = output({"fxdnn": fxdnn, "fxdnn-opt": fxdnn_opt}[program](*argv))
    assert "fx.sin" in (tmp_path / "wrong.mlir").read_text() and (tmp_path / "graph.html").exists()
    output(fxdnn_opt(written(tmp_path, *snippets("docs/commands.md", "mlir")), "--verify-diagnostics"))


def test_imported_text_refuses_the_small_sizes_at_which_it_would_be_wrong(tmp_path):
    class Model(torch.nn.Module):
        def forward(self, x):
            return x.squeeze(0) * 2

    sizes = ({0: torch.export.Dim("rows"), 1: torch.export.Dim("columns")},)
    saved, text = tmp_path / "model.pt2", tmp_path / "model.mlir"
    torch.export.save(torch.export.export(Model(), (torch.ones(4, 3),), dynamic_shapes=sizes), saved)
    output(fxdnn("import", saved, "-o", text))
    assert "float32[5, 1]" in output(fxdnn("run", text, "-i", "f32[5, 1]"))
    for shape in ("f32[1, 3]", "f32[4, 0]"):
        assert "the program is right only where" in failure(fxdnn("run", text, "-i", shape))
    output(fxdnn("import", saved, "-i", "f32[1, 3]", "-o", text))
    assert "float32[3]" in output(fxdnn("run", text, "-i", "f32[1, 3]"))


def test_check_names_the_one_wrong_rewrite_among_right_ones(tmp_path):
    lines = [f"%v{n + 1} = fx.{name}(%v{n}) : !t" for n, name in enumerate(["abs", "abs", "neg", "abs", "abs", "abs"])]
    lines = ["!t = !fx.tensor<f32[9]>", "func.func @main(%v0: !t) -> !t {", *lines, "func.return %v6 : !t }"]
    rules = (word for name in ("abs_twice", "abs_of_negative") for word in ("--rule", f"command_models:{name}"))
    path = written(tmp_path, "\n".join(lines).replace("fx.abs(%v4)", "fx.exp(%v4)"), "six.mlir")
    message = failure(fxdnn("run", path, "--check", "-p", "extra-rules", *rules))
    assert "six.mlir:6:1: error: the rule 'abs-of-negative' in the pass 'extra-rules' (number 1) changes" in message
