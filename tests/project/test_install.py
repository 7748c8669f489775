"""The package as users get it: from a wheel and from a git URL, outside the checkout."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from fxdnn.runtime.onednn import dnnl

ROOT = Path(__file__).parents[2]
SOURCE = ("api", "dialects", "frontend", "lowering", "passes", "runtime", "tools")
PROGRAM = """
import sys, torch
model, x = torch.nn.Sequential(torch.nn.Linear(8, 8), torch.nn.LayerNorm(8)).eval(), torch.randn(2, 8)
with torch.no_grad():
    torch.testing.assert_close(torch.compile(model, backend="fxdnn")(x), model(x))
print(*(module.__file__ for name, module in sys.modules.items() if name.startswith("fxdnn")), sep="\\n")
print(sys.modules["fxdnn.runtime.onednn.dnnl"].library().path)
"""


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_a_wheel_built_from_a_git_url_holds_everything_and_runs(tmp_path):
    clone, site = tmp_path / "clone", tmp_path / "site"
    for folder in SOURCE:
        shutil.copytree(ROOT / folder, clone / folder, ignore=shutil.ignore_patterns("__pycache__"))
    for file in ("pyproject.toml", "setup.py", "README.md"):
        shutil.copy(ROOT / file, clone)
    for step in (
        ["init"],
        ["add", "."],
        ["-c", "user.name=test", "-c", "user.email=test@example.org", "commit", "-m", "x"],
    ):
        run("git", *step, cwd=clone)
    pip = (sys.executable, "-m", "pip")
    run(*pip, "wheel", "--no-deps", "--no-build-isolation", "--no-cache-dir", "-w", tmp_path, f"git+{clone.as_uri()}")
    run(*pip, "install", "--no-deps", "--no-compile", "--target", site, *tmp_path.glob("fxdnn-*.whl"))
    assert len(list((site / "fxdnn").rglob("*.py"))) == len(list(clone.glob("*/**/*.py")))
    environment = os.environ | {"PYTHONPATH": str(site), "FXDNN_LIBDNNL": ""}
    loaded = run(sys.executable, "-c", PROGRAM, cwd=tmp_path, env=environment).splitlines()
    assert len(loaded) > 20 and all(file.startswith(str(site)) for file in loaded)
    assert sorted(os.listdir(Path(loaded[-1]).parent)) == ["LICENSE", "THIRD-PARTY-PROGRAMS", "libdnnl.so.3"]


def test_a_package_whose_libdnnl_was_discarded_is_passed_over(tmp_path, monkeypatch):
    """As `pip install --target` leaves oneDNN's own."""
    usual = dnnl._packaged_path()
    (info := tmp_path / "site" / "onednn_cpu_gomp-2023.2.0.dist-info").mkdir(parents=True)
    (info / "METADATA").write_text("Name: onednn-cpu-gomp\nVersion: 2023.2.0\n")
    (info / "RECORD").write_text("../libdnnl.so.3,,\n")
    monkeypatch.syspath_prepend(info.parent)
    assert dnnl._packaged_path() == usual


def test_fxdnn_opt_never_imports_torch():
    program = "import sys; from fxdnn.tools.opt.main import main\ntry: main()\nfinally: print('torch' in sys.modules)"
    output = run(
        sys.executable, "-c", program, ROOT / "tests/filecheck/lowering/products.mlir", "-p", "lower-to-onednn"
    )
    assert "onednn.inner_product" in output and output.endswith("False\n")
