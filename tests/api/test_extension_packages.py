"""Installs the example extensions and the tutorial's into a temporary folder, and uses them in other processes."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
TUTORIAL = (ROOT / "docs" / "extending.md").read_text()
SCRIPTS = re.findall(r"```sh\n(.*?)```", TUTORIAL, re.S)
FILES = dict(re.findall(r"^`([\w.]+\.(?:py|toml))`(?:(?!```).)*```\w+\n(.*?)```", TUTORIAL, re.M | re.S))

USE_THE_EXAMPLE = """
import sys
import fxdnn.pipeline
from fxdnn.extensions import load_extensions

assert [found.entry_point.name for found in load_extensions()] == ["block_sparse", "lab", "relu2"]
assert "torch" not in sys.modules

import torch
from fxdnn.testing import assert_filecheck

layer = torch.nn.Linear(8, 16)
x = torch.randn(4, 8)
x[0, 0] = torch.nan

def check(compiled, model, x, checks):
    with torch.no_grad():
        torch.testing.assert_close(compiled(x), model(x), equal_nan=True, check_stride=True)
    assert_filecheck(fxdnn.last_executed_graph(), checks)

def spelled(x):
    return x.t().relu() ** 2

check(fxdnn.compile(spelled, (x,)), spelled, x, "CHECK: relu2.flat")
check(fxdnn.compile(spelled, (x.double(),)), spelled, x.double(), "CHECK: relu2.apply")
check(fxdnn.compile(spelled, (x[:1],)), spelled, x[:1], "CHECK-NOT: relu2.")
check(fxdnn.compile(spelled, (x[:1],), disable="relu2-expand-small"), spelled, x[:1], "CHECK: relu2.flat")
for off in ({"disable": "squared-relu"}, {"disable": "relu2-rules"}, {"opt_level": 0}):
    check(fxdnn.compile(spelled, (x,), **off), spelled, x, "CHECK-NOT: relu2.")

class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = layer

    def forward(self, x):
        return torch.ops.relu2.squared_relu(self.layer(x)) + self.layer(-x).relu() ** 2

model, checks = Model().eval(), "CHECK: relu2.flat\\nCHECK-NOT: relu2.squared_relu"
compiled = fxdnn.compile(model, (x,), dynamic_shapes=({0: torch.export.Dim("batch")},))
for rows in (x, torch.randn(7, 8)):
    check(compiled, model, rows, checks)
assert "relu2.flat" in str(compiled.explain())
check(torch.compile(model, backend="fxdnn"), model, x, checks)

imported = fxdnn.import_graph(torch.export.export(model, (x,)))
assert_filecheck(imported, "CHECK: relu2.apply")
torch.testing.assert_close(fxdnn.interpret(imported, *model.parameters(), x), [model(x)], equal_nan=True)
"""

FIRST_NUMBER = """
import torch, fxdnn, fxdnn.pipeline
from rms_torch import rms_norm

runs, run_pipeline = [], fxdnn.pipeline.default_pipeline
fxdnn.pipeline.default_pipeline = lambda *args, **named: runs.append(1) or run_pipeline(*args, **named)
arguments = torch.ones(2, 8), torch.zeros(8)
compiled = fxdnn.compile(lambda x, weight: rms_norm(x, weight, 0.0), arguments)
print(compiled(*arguments)[0, 0].item(), len(runs))
# No entry point and no op names this module of the package.
assert any(path.endswith("log1p.py") for path in fxdnn.cache.keys._source_files())
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("extensions")
    # Building writes into the source folder, so it gets a copy.
    for name in ("relu2", "block_sparse"):
        shutil.copytree(ROOT / "examples" / name, folder / name, ignore=shutil.ignore_patterns("build", "*.egg-info"))
    (folder / "tutorial").mkdir()
    for name, text in FILES.items():
        (folder / "tutorial" / name).write_text(text)
    flags = "--no-deps --no-build-isolation --no-index --no-cache-dir --disable-pip-version-check"
    run(folder, f"python -m pip install {flags} --target site ./relu2 ./block_sparse ./tutorial")
    return folder


def run(folder, command, stdin=None):
    path = os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])
    environment = os.environ | {"PATH": path, "PYTHONPATH": str(folder / "site")}
    done = subprocess.run(command.split(), cwd=folder, env=environment, input=stdin, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def assert_has_the_tutorials_ir(printed):
    for line in re.search(r"```mlir\n(.*?)```", TUTORIAL, re.S)[1].splitlines():
        assert line in printed


def test_a_model_runs_through_the_example_with_both_entry_points(folder):
    run(folder, "python -", USE_THE_EXAMPLE)


def test_the_examples_lit_test_passes_in_fxdnn_opt_and_xdsl_opt(folder):
    assert "Passed: 1" in run(folder, "lit -v relu2/tests")


def test_the_block_sparse_example_matches_eager_and_passes_its_lit_test(folder):
    assert run(folder, "python block_sparse/tests/check.py") == ""
    assert "Passed: 1" in run(folder, "lit -v block_sparse/tests")


def test_the_tutorials_steps_run_before_it_is_installed(tmp_path):
    for name, text in FILES.items():
        (tmp_path / name).write_text(text)
    steps = [name.removesuffix(".py") for name in FILES if name.startswith("try_")]
    assert len(steps) == 4 and run(tmp_path, "python -", f"import {', '.join(steps)}") == ""


def test_an_edited_generator_finds_nothing_in_the_cache(folder, tmp_path, disk):
    shutil.copytree(folder / "site", tmp_path / "site")
    assert run(tmp_path, "python -", FIRST_NUMBER).split() == ["1.0", "1"]
    assert run(tmp_path, "python -", FIRST_NUMBER).split() == ["1.0", "0"]
    generator = tmp_path / "site" / "rms.py"
    generator.write_text(generator.read_text().replace("* factor *", "* factor * 2.0 *"))
    assert run(tmp_path, "python -", FIRST_NUMBER).split() == ["2.0", "1"]


def test_the_tutorial_prints_what_it_says(folder):
    install, check, opt = SCRIPTS[-1].splitlines()
    assert install.startswith("pip install")
    shutil.copy(folder / "tutorial" / "try_kernel.py", folder)
    assert run(folder, check) == ""
    assert_has_the_tutorials_ir(run(folder, opt))


@pytest.mark.download
def test_the_tutorials_commands_work_as_typed_in_a_new_environment(tmp_path):
    source, project = tmp_path / "fxdnn", tmp_path / "lab"
    shutil.copytree(ROOT, source, ignore=shutil.ignore_patterns(".*", "build", "*.egg-info"))
    project.mkdir()
    for name, text in FILES.items():
        (project / name).write_text(text)
    script = "".join(SCRIPTS).replace("/path/to/fxdnn", shlex.quote(str(source)))
    # The PyTorch under test, and not the newest.
    (pin := tmp_path / "constraints.txt").write_text(f"torch=={version('torch').partition('+')[0]}\n")
    environment = os.environ | {"PIP_CONSTRAINT": str(pin)}
    done = subprocess.run(["bash", "-ec", script], cwd=project, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert_has_the_tutorials_ir(done.stdout)


def test_each_file_of_the_tutorial_is_short_and_all_of_its_python_is_run():
    python = [text for name, text in FILES.items() if name.endswith(".py")]
    assert python == re.findall(r"```python\n(.*?)```", TUTORIAL, re.S)
    assert max(text.count("\n") for text in python) < 45
