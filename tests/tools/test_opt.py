"""fxdnn-opt: its options, and what it says about bad input."""

import io
import os
import re
import subprocess
import sys
import zipfile
from collections import OrderedDict

import pytest
import torch
from command_support import failure, fxdnn_opt, output, written

from fxdnn import Options
from fxdnn.support import text
from fxdnn.tools.pipelines import pipeline_from

CLEAN = """!t = !fx.tensor<f32[2, 3]>
func.func @main(%x: !t) -> !t {
  %dead = fx.exp(%x) : !t
  %s = fx.sigmoid(%x) : !t
  %y = fx.mul(%x, %s) : !t
  func.return %y : !t
}
"""
INVALID = CLEAN.replace("fx.exp(%x) : !t", "fx.exp(%x) : !fx.tensor<f32[5]>")


@pytest.fixture
def clean(tmp_path):
    return written(tmp_path, CLEAN)


def test_it_loads_no_torch_unless_it_lowers_for_the_host(clean):
    script = f"""
import sys
from collections import OrderedDict
from fxdnn.tools.opt.main import main
assert main([{str(clean)!r}]) == 0 and "fxdnn.pipeline" not in sys.modules
assert main([{str(clean)!r}, "-p", "O2-fixed,kernel-to-llvm"]) == main(["--list-passes"]) == 0
assert not {{"torch", "numpy", "llvmlite"}} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True, stdout=subprocess.DEVNULL)


@pytest.mark.parametrize("variant", [CLEAN.replace("\n", "\r\n"), "\ufeff" + CLEAN, CLEAN.replace("\n", "\r").strip()])
def test_line_ends_and_byte_order_marks_do_not_matter(tmp_path, clean, variant, monkeypatch):
    expected = output(fxdnn_opt(clean))
    assert output(fxdnn_opt(written(tmp_path, variant, "variant.txt"))) == expected
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(variant.encode())))
    assert output(fxdnn_opt()) == expected


@pytest.mark.parametrize(
    ("source", "place", "cause"),
    [
        (INVALID, "3:3", "do not broadcast"),
        (INVALID.replace("\n", "\r\n"), "3:3", "do not broadcast"),
        (CLEAN.replace("fx.sigmoid", "fx.sigmod"), "4:8", "did you mean 'fx.sigmoid'?"),
        (CLEAN.replace("fx.sigmoid", "lab.sigmoid"), "4:8", "install the package that defines it"),
        (CLEAN.replace("%x, %s", "%x, %z"), "5:19", "not defined: [%z]"),
        (CLEAN.replace("fx.sigmoid(%x)", "fx.sigmoid(%y)"), "4:3", "uses %y before its definition"),
        (CLEAN.replace("return %y : !t", "return"), "6:3", "function output types"),
        (CLEAN[: CLEAN.index("%s) :")], "5:18", "the text ends too early"),
        (CLEAN.encode().replace(b"%dead", b"%d\xe9ad"), "3:5", "0xe9 is not UTF-8"),
        (CLEAN.encode("utf-16"), "1:1", "not UTF-8"),
        (CLEAN.replace("%dead", "\0\x1b[2J"), "3:3", "Unexpected character"),
        ("builtin.module {" * 100_000, "1:1040", "nest at most 64 deep"),
        ("builtin.module attributes {fx.symbols = 1} {}", "1:1", "fx.symbols must be"),
        (CLEAN.replace("[2, 3]", f"[2, {'9' * 5000}]"), "1:5023", "digits"),
    ],
    ids=range(14),
)
def test_bad_text_gets_its_place_its_cause_and_one_line(tmp_path, source, place, cause):
    path = written(tmp_path, source)
    message, line, caret = failure(fxdnn_opt(path)).splitlines()
    assert message.startswith(f"{path}:{place}: error: ") and cause in message
    assert len(line) < 170 and line.isprintable() and caret.strip() == "^"


def test_a_saved_model_is_not_read_as_text(tmp_path):
    with zipfile.ZipFile(path := tmp_path / "model.fxdnn", "w") as archive:
        archive.writestr("program-0.mlir", CLEAN)
    assert "is a zip file, not IR text" in failure(fxdnn_opt(path))


def test_a_long_line_is_cut_around_the_error(tmp_path):
    _, line, caret = failure(fxdnn_opt(written(tmp_path, f"#a = [{'1, ' * 500}oops{', 2' * 500}]"))).splitlines()
    assert line.startswith("...") and line.endswith("...") and line[len(caret) - 1 :].startswith("oops")


def test_an_error_names_the_text_even_if_the_op_has_a_location(tmp_path):
    path = written(tmp_path, INVALID.replace("f32[5]>", 'f32[5]> loc("net.py":70:1)'))
    assert failure(fxdnn_opt(path)).startswith(f"{path}:3:3: ")


def test_rule_takes_a_plain_pattern(tmp_path):
    pattern = "xdsl.transforms.dead_code_elimination:RemoveUnusedOperations"
    ran = fxdnn_opt(written(tmp_path, CLEAN), "-p", "extra-rules", "--rule", pattern, "--rule-statistics")
    assert "%dead" not in ran.out and "remove-unused-operations: 1 hit" in ran.err


def test_a_failing_pass_names_itself_and_the_op(tmp_path, monkeypatch):
    path = written(tmp_path, CLEAN.replace("fx.mul(%x", "fx.mul(%dead").replace("exp", "sin").replace("sigmoid", "cos"))
    argv = path, "-p", "extra-rules", "--rule", "command_models:crashing"
    assert re.match(rf"{path}:[345]:3: error: the pass 'extra-rules' failed: .*IndexError", failure(fxdnn_opt(*argv)))
    monkeypatch.setenv("FXDNN_TRACEBACK", "1")
    assert "in crashing" in fxdnn_opt(*argv).err
    monkeypatch.setenv("FXDNN_TRACEBACK", "0")
    failure(fxdnn_opt(*argv))


def test_a_file_past_the_limit_is_refused(clean):
    os.truncate(clean, text.MAX_BYTES + 1)
    assert "larger than 64 MiB" in failure(fxdnn_opt(clean))


@pytest.mark.parametrize(
    ("argv", "message"),
    [
        (["-p", "fx-canonicalise"], "did you mean 'fx-canonicalize'?"),
        (["-p", "fx-order{stratgy=memory}"], "did you mean 'strategy'?"),
        (["-p", "fx-order{strategy=3}"], "cannot read fx-order{strategy=3}"),
        (["-p", "fx-order{"], "Expected argument name"),
        (["-p", "O2-fx{strictnan=true}"], "did you mean 'strict_nan'?"),
        (["--disable", "fuse-tial"], "did you mean 'fuse-tail'?"),
        (["--split-input"], "did you mean '--split-input-file'?"),
        (["--fx-hoits"], "did you mean '--fx-hoist'?"),
        (["--rule", "command_models:double_angel"], "did you mean 'double_angle'?"),
        (["second.mlir"], "unexpected argument"),
        (["-o", "no/such/folder.mlir"], "cannot write no/such/folder.mlir"),
    ],
)
def test_bad_options(clean, argv, message):
    assert message in failure(fxdnn_opt(clean, *argv))


def test_a_missing_file(tmp_path):
    assert "gone.mlir: No such file" in failure(fxdnn_opt(tmp_path / "gone.mlir"))


def test_a_failure_leaves_the_output_file_as_it_was(tmp_path, clean):
    result = written(tmp_path, "precious", "out.mlir")
    failure(fxdnn_opt(written(tmp_path, f"{CLEAN}// -----\n{INVALID}", "two.mlir"), "--split-input-file", "-o", result))
    assert result.read_text() == "precious"
    expected = output(fxdnn_opt(clean))
    assert output(fxdnn_opt(clean, "-o", clean)) == "" and clean.read_text() == expected
    assert sorted(path.name for path in tmp_path.iterdir()) == ["input.mlir", "out.mlir", "two.mlir"]


def test_split_parts_go_on_after_an_error_and_keep_the_files_lines(tmp_path):
    path = written(tmp_path, f"// RUN: header\n// -----\n{INVALID}// -----\n{CLEAN}")
    outcome = fxdnn_opt(path, "--split-input-file")
    assert failure(outcome).startswith(f"{path}:5:3: ") and outcome.out.count("func.func") == 1


@pytest.mark.parametrize(
    "spelling",
    [["--fx-dce"], ["-fx-dce"], ["--pass-pipeline=builtin.module(fx-cse, fx-dce)"], ["-p", "fx-cse", "-p", "fx-dce"]],
)
def test_mlir_opts_spellings(clean, spelling):
    assert output(fxdnn_opt(clean, *spelling)) == output(fxdnn_opt(clean, "-p", "fx-dce")) != output(fxdnn_opt(clean))


def test_named_pipelines(clean):
    def ops(spec):
        return output(fxdnn_opt(clean, "-p", spec))

    assert "fx.exp" in ops("O0-fx") and "fx.exp" not in ops("O1-fx")
    assert "fx.silu" in ops("O2-fx") and "kernel.launch" not in ops("O2-fx")
    assert "fx.silu" not in ops("O2-fx{disable=spelled-activation}")
    assert "kernel.launch" in ops("O2-fixed") and "kernel.launch" in ops("O2")
    assert "kernel.launch" not in ops("O2{generated_kernels=false}")


def test_the_fixed_pipelines_ask_nothing_of_this_machine():
    for level in range(3):
        assert not [step for step in pipeline_from(f"O{level}-fixed", Options()).passes if "host" in step.name]
    assert not [step for step in pipeline_from("O2-fixed", Options(precision="bf16")).passes if "host" in step.name]


def test_it_shows_each_pass(tmp_path, clean):
    flags = "--print-ir-after-all", "--time-passes", "--rule-statistics", "--dump-dir", tmp_path / "dump"
    outcome = fxdnn_opt(clean, "-p", "fx-dce,fx-recognize", *flags)
    assert output(outcome).count("func.func") == 1
    assert outcome.err.count("func.func") == 2 and "// IR after fx-dce:" in outcome.err
    assert "%  fx-recognize" in outcome.err and "spelled-activation: 1 hit" in outcome.err
    dumps = sorted((tmp_path / "dump").iterdir())
    assert [path.name for path in dumps] == ["00-input.mlir", "01-fx-dce.mlir", "02-fx-recognize.mlir"]
    assert output(fxdnn_opt(dumps[-1])) == outcome.out
    assert output(fxdnn_opt(clean, "-p", "fx-dce,fx-cse", "--print-between-passes")).count("IR after") == 1


def test_it_lists_its_own_passes():
    listing = output(fxdnn_opt("--list-passes"))
    assert "Removes ops whose results are unused" in listing and "O2-fixed" in listing
    assert "convert-scf-to-cf" not in listing


def test_verify_diagnostics_without_annotations_prints_the_error(tmp_path):
    assert "do not broadcast" in output(fxdnn_opt(written(tmp_path, INVALID), "--verify-diagnostics"))
    failure(fxdnn_opt(written(tmp_path, INVALID), "--parsing-diagnostics"))
    failure(fxdnn_opt(written(tmp_path, CLEAN[:-9]), "--verify-diagnostics"))


@pytest.mark.parametrize(
    "annotation",
    ["error @+1 {{other words}}", "error @+2 {{broadcast}}", "warning @below {{broadcast}}"],
)
def test_an_annotation_that_does_not_fit_fails(tmp_path, annotation):
    path = written(tmp_path, INVALID.replace("  %dead", f"// expected-{annotation}\n  %dead"))
    errors = failure(fxdnn_opt(path, "--verify-diagnostics"))
    assert "was not produced" in errors and "do not broadcast" in errors


def test_annotations_are_required_of_every_part(tmp_path):
    path = written(tmp_path, f"// expected-error @below {{{{never}}}}\n{CLEAN}// -----\n{INVALID}")
    errors = failure(fxdnn_opt(path, "--verify-diagnostics", "--split-input-file"))
    assert 'expected error "never" was not produced' in errors and "do not broadcast" in errors


@pytest.mark.parametrize("source", ["", "\n// nothing\n"])
def test_an_empty_input_is_an_empty_module(tmp_path, source):
    assert output(fxdnn_opt(written(tmp_path, source), "-p", "O2-fixed")).split() == ["builtin.module", "{", "}"]


def test_reads_an_exported_program_by_its_extension_or_by_name(tmp_path, monkeypatch):
    model = torch.nn.Sequential(OrderedDict(encode=torch.nn.Linear(3, 4), act=torch.nn.ReLU()))
    torch.export.save(torch.export.export(model, (torch.randn(2, 3),)), path := tmp_path / "model.pt2")
    expected, saved = output(fxdnn_opt(path)), path.read_bytes()
    assert "%act = fx.relu(%encode)" in expected
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(saved)))
    assert output(fxdnn_opt("-f", "pt2")) == expected
    assert "is a zip file" in failure(fxdnn_opt(path, "-f", "mlir"))
    failure(fxdnn_opt(path, "-o", path))
    assert path.read_bytes() == saved


def test_takes_xdsls_targets_with_their_options(clean, tmp_path):
    assert '"fx.exp"(%x)' in output(fxdnn_opt(clean, "-t", "mlir{print_generic_format=true}"))
    function = "func.func @f() { func.return }"
    riscv = written(tmp_path, "%0 = rv32.li 5 : !riscv.reg<a0>", "riscv.mlir")
    assert output(fxdnn_opt(riscv, "-t", "riscv-asm")).split() == ["li", "a0,", "5"]
    assert "@f" in output(fxdnn_opt(written(tmp_path, function, "named.pt2"), "--frontend", "mlir"))


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (("-t", "mlr"), "did you mean 'mlir'"),
        (("-t", "mlir{colour=true}"), "cannot read mlir{colour=true}"),
        (("-t", "asm{isa=neon}"), "--isa names the CPU"),
        (("-f", "onnx"), "-f takes mlir, pt2, not 'onnx'"),
        (("-f", "pt2"), "is not a program saved by torch.export.save"),
    ],
)
def test_refuses_a_format_that_does_not_fit(clean, words, cause):
    assert cause in failure(fxdnn_opt(clean, *words))
