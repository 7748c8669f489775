"""Writes that are killed, outputs that would destroy an input, and the container's limit on memory."""

import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest
import torch
from command_support import failure, fxdnn_opt, output, written
from command_support import fxdnn as command

import fxdnn
from fxdnn.runtime import atomic_files
from fxdnn.support import memory
from fxdnn.support.files import replacing

_WRITER = """
import sys
from fxdnn.support.files import replacing
from fxdnn.runtime import atomic_files
if sys.argv[2] == "named":
    atomic_files._open_unnamed = lambda *_: None
with replacing(sys.argv[1]) as stream:
    stream.write(bytes(1 << 20))
    print(flush=True)
    input()
"""
TEXT = """!t = !fx.tensor<f32[2]>
func.func @main(%x: !t) -> !t {
  %y = fx.neg(%x) : !t
  func.return %y : !t
}
"""


@contextmanager
def writer(path, kind):
    """A process in the middle of writing the file."""
    with subprocess.Popen([sys.executable, "-c", _WRITER, path, kind], stdin=-1, stdout=-1) as process:
        try:
            assert process.stdout.readline()
            yield process
        finally:
            process.kill()


def write(path, data=b"new"):
    with replacing(path) as stream:
        stream.write(data)


def test_a_killed_write_leaves_only_the_old_file(tmp_path):
    if (descriptor := atomic_files._open_unnamed(tmp_path, 0o600)) is None:
        pytest.skip("this file system has no unnamed files")
    os.close(descriptor)
    target = written(tmp_path, "old")
    with writer(target, "unnamed"):
        pass
    assert list(tmp_path.iterdir()) == [target] and target.read_text() == "old"


def test_a_later_write_removes_a_dead_writers_file_but_never_a_live_ones(tmp_path):
    other = written(tmp_path, "mine", ".fxdnn-notes.partial")
    with writer(tmp_path / "dead", "named"):
        (dead,) = set(tmp_path.iterdir()) - {other}
    with writer(tmp_path / "live", "named") as live:
        assert dead.exists()  # So young a file may be another host's.
        for path in tmp_path.iterdir():
            os.utime(path, (0, 0))
        write(tmp_path / "third")
        live.communicate(b"\n")
    assert sorted(os.listdir(tmp_path)) == [other.name, "live", "third"]
    assert (tmp_path / "live").stat().st_size == 1 << 20


@pytest.mark.parametrize("named", [False, True])
def test_a_file_keeps_its_mode_and_survives_an_error(tmp_path, monkeypatch, named):
    if named:
        monkeypatch.setattr(atomic_files, "_open_unnamed", lambda *_: None)
    target = written(tmp_path, "old")
    usual = target.stat().st_mode
    target.chmod(0o640)
    with pytest.raises(KeyboardInterrupt), replacing(target) as stream:
        stream.write(b"half")
        raise KeyboardInterrupt
    assert list(tmp_path.iterdir()) == [target] and target.read_text() == "old"
    write(target)
    write(tmp_path / "fresh")
    assert target.read_text() == "new" and target.stat().st_mode & 0o777 == 0o640
    assert (tmp_path / "fresh").stat().st_mode == usual


@pytest.fixture
def sources(tmp_path, monkeypatch):
    """A working folder with an input of each kind. None of them may change."""
    monkeypatch.chdir(tmp_path)
    torch.export.save(torch.export.export(torch.nn.ReLU(), (torch.ones(2),)), "m.pt2")
    torch.save(torch.ones(2), "x.pt")
    for name in ("m.mlir", "first.mlir"):
        written(tmp_path, TEXT, name)
    written(tmp_path, "import torch\nmake = lambda *_: (torch.nn.ReLU(), torch.ones(2))", "kept_net.py")
    os.symlink("m.pt2", "soft")
    os.link("m.pt2", "hard")
    output(fxdnn_opt("m.mlir", "-p", "fx-cse", "--dump-dir", "dumps"))
    before = {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}
    yield
    assert {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()} == before


def test_no_command_writes_over_its_input(sources, monkeypatch):
    for line in (
        *(f"compile m.pt2 -o {name}" for name in ("m.pt2", "dumps/../m.pt2", "soft", "hard")),
        "import m.pt2 --save-inputs m.pt2",
        "run m.mlir -i x.pt -o x.pt",
        "run m.mlir -i x=x.pt -o x.pt",
        "run m.mlir --reference first.mlir -o first.mlir",
        "run kept_net.py:make('x.pt') -o x.pt",
        "import kept_net.py:make -o kept_net.py",
        "import kept_net:make -o kept_net.py",
        *(f"explain m.mlir {flag} m.mlir" for flag in ("-o", "--html", "--dot")),
        "reduce m.mlir -o m.mlir",
    ):
        assert "would destroy" in failure(command(*line.split())), line
    for flags in ("--verify-diagnostics", "--parsing-diagnostics", "--list-passes"):
        assert "would destroy the input m.mlir" in failure(fxdnn_opt("m.mlir", "-o", "m.mlir", flags))
    with open("m.mlir") as stream:
        monkeypatch.setattr(sys, "stdin", stream)
        assert "would destroy" in failure(command("explain", "-", "-o", "m.mlir"))
    assert "two outputs" in failure(command("import", "m.pt2", "-o", "both", "--save-inputs", "./both"))
    for flag in ("--dump-dir=dumps", "--option=dump_dir=dumps"):
        assert "would remove the input" in failure(command("run", "dumps/01-fx-cse.mlir", flag))
        assert "would remove the input" in failure(fxdnn_opt("dumps/00-input.mlir", flag))
    output(command("explain", "m.mlir", "--html", os.devnull, "--dot", os.devnull))


def test_fxdnn_opt_rewrites_text_in_place(tmp_path):
    path = written(tmp_path, TEXT)
    output(fxdnn_opt(path, "--print-op-generic", "-o", path))
    assert '"fx.neg"' in path.read_text()


@pytest.mark.parametrize(
    ("memberships", "limits"),
    [
        ("0::/\n", {"memory.max": 4096}),
        ("0::/pod/box\n", {"pod/memory.max": 4096, "pod/box/memory.max": "max", "other/memory.max": 1}),
        ("4:memory:/docker/box\n1:cpu:/\n0::/\n", {"memory/memory.limit_in_bytes": 4096}),
        ("4:memory:/a\n", {"memory/memory.limit_in_bytes": 2**63 - 4096, "memory/a/memory.limit_in_bytes": 4096}),
    ],
    ids=["v2", "v2 ancestor", "v1 mounted at the group", "v1"],
)
def test_memory_is_limited_by_the_container(tmp_path, monkeypatch, memberships, limits):
    for name, limit in limits.items():
        Path(tmp_path, name).parent.mkdir(parents=True, exist_ok=True)
        written(tmp_path, f"{limit}\n", name)
    fxdnn.compile(torch.nn.Linear(64, 64), (torch.ones(2, 64),)).save(tmp_path / "m.fxdnn")
    monkeypatch.setattr(memory, "_MEMBERSHIPS", written(tmp_path, memberships, "cgroup"))
    monkeypatch.setattr(memory, "_GROUPS", tmp_path)
    monkeypatch.setattr(memory, "_limit", memory._limit.__wrapped__)
    output(command("run", written(tmp_path, TEXT.replace("[2]", "[1024]"))))
    assert "this container allows" in failure(command("run", written(tmp_path, TEXT.replace("[2]", "[1025]"))))
    with pytest.raises(fxdnn.FxdnnError, match="this container allows"):
        fxdnn.load(tmp_path / "m.fxdnn")
