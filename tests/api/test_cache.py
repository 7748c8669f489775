"""What one compilation leaves for the next, and all that must keep it from being used."""

import dataclasses
import errno
import gc
import io
import os
import pickle
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
import torch
from models import net, small_cnn, through_backend, through_compile
from support import assert_same, run_script, snippets
from torch import nn
from torch.export import Dim
from xdsl.dialects.builtin import ModuleOp, StringAttr
from xdsl.printer import Printer

import fxdnn
from fxdnn.cache import keys
from fxdnn.dialects import fx
from fxdnn.extend import X, ops, rule
from fxdnn.lowering.context import LOWERINGS
from fxdnn.passes.engine.rules import Decline
from fxdnn.runtime import disk_cache
from fxdnn.runtime.executor.program import Program
from fxdnn.runtime.onednn import primitives
from fxdnn.support.text import module_text

pytestmark = pytest.mark.usefixtures("disk")
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
IDS = torch.tensor([[3, 1, 4, 1], [5, 9, 2, 6], [5, 3, 5, 8]])


def compilations(action):
    before = fxdnn.cache_info().compilations
    action()
    return fxdnn.cache_info().compilations - before


def encoder(rows=512):
    layers = nn.Embedding(rows, 128), nn.Linear(128, 128), nn.GELU(), nn.Linear(128, 64), nn.LayerNorm(64)
    return nn.Sequential(*layers).eval().requires_grad_(False)


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    model, path = encoder(), tmp_path_factory.mktemp("saved") / "model.fxdnn"
    fxdnn.compile(model, (IDS,)).save(path)
    return model, path


@pytest.fixture
def path(original, tmp_path):
    return Path(shutil.copy(original[1], tmp_path))


@pytest.fixture
def check(original):
    return lambda loaded: assert_same([loaded(IDS)], [original[0](IDS)])


@pytest.fixture
def packings(monkeypatch):
    runs, prepare = [], Program.prepare
    monkeypatch.setattr(Program, "prepare", lambda *args: runs.append(1) or prepare(*args))
    return runs


def files(disk, pattern="**/*"):
    found = (file for file in disk.glob(pattern) if file.is_file() and file.name != ".fxdnn-usage")
    return {file: file.stat().st_ino for file in found}


def mappings(disk):
    """The file and the resident bytes of each mapping of the cache."""
    rows = Path("/proc/self/smaps").read_text().split(str(disk))[1:]
    return [(row.split()[0], 1024 * int(row.partition("Rss:")[2].split()[0])) for row in rows]


@pytest.mark.parametrize("build", [through_compile, through_backend])
def test_a_live_model_reuses_the_program_with_its_own_weights(build):
    x, graphs = torch.randn(2, 3, 8, 8), []
    for expected in (1, 0):
        torch.compiler.reset()
        model, before = small_cnn(), fxdnn.cache_info()
        compiled = build(model, (x,))
        with torch.no_grad():
            for _ in range(2):
                assert_same([compiled(x)], [model(x)])
                next(model.parameters()).data.mul_(-2)
        after = fxdnn.cache_info()
        assert (after.compilations - before.compilations, after.reused - before.reused) == (expected, 1 - expected)
        graphs.append(module_text(fxdnn.last_executed_graph(), locations=True))
    assert graphs[0] == graphs[1]


def test_programs_that_differ_only_in_a_zeros_sign_are_apart():
    x = torch.ones(3)
    for zero in (0.0, -0.0, 0.0):
        assert_same([fxdnn.compile(lambda x, zero=zero: 1 / (x * zero), (x,))(x)], [1 / (x * zero)])


def test_the_keys_text_spells_strings_as_xdsl_does():
    module = ModuleOp([], {f"a{code}": StringAttr(f"x{chr(code)}") for code in range(256)})
    Printer(stream := io.StringIO()).print_op(module)
    assert module_text(module) == stream.getvalue() + "\n"


def test_every_option_and_setting_is_in_the_key(monkeypatch):
    def key(native=True, **changes):
        options = fxdnn.Options()
        vars(options).update(changes)
        return keys.compilation(options, native=native)

    names = {field.name for field in dataclasses.fields(fxdnn.Options)} - {"rules", "dump_dir"}
    found = [key(), key(native=False), *(key(**{name: "other"}) for name in names)]
    assert key(dump_dir="dumps") == key()
    for change in (
        lambda: monkeypatch.setenv("ONEDNN_MAX_CPU_ISA", "AVX"),
        lambda: monkeypatch.setenv("DNNL_DEFAULT_FPMATH_MODE", "BF16"),
        *[lambda: monkeypatch.setattr(primitives.library(), "version", (3, 99, 0))] * bool(primitives.library()),
        lambda: monkeypatch.setattr(torch, "__version__", "9"),
        lambda: monkeypatch.setattr("llvmlite.__version__", "9"),
        lambda: monkeypatch.setattr("llvmlite.binding.get_host_cpu_name", lambda: "other"),
    ):
        change()
        found.append(key())
    assert None not in found and len(set(found)) == len(found)


def test_the_key_follows_the_source_and_distrusts_an_edit_since_the_import(tmp_path, monkeypatch):
    assert {Path(keys.__file__), Path(fx.__file__), Path(primitives.__file__)} <= set(map(Path, keys._source_files()))
    file, digests = tmp_path / "rules.py", []
    monkeypatch.setattr(keys, "_source_files", lambda: [file])
    monkeypatch.setattr(keys, "_source", keys._source.__wrapped__)
    for text in ("a = 1", "a = 2", "a = 1"):
        file.write_text(text)
        monkeypatch.setattr(fxdnn, "_IMPORTED_AT", file.stat().st_ctime - 1)
        assert keys.software() is None and not keys.source_is_unchanged()
        monkeypatch.setattr(fxdnn, "_IMPORTED_AT", file.stat().st_ctime + 1)
        digests.append(keys.software())
    assert digests[0] == digests[2] != digests[1]


def test_a_users_rules_and_lowerings_are_never_cached(monkeypatch):
    x = torch.randn(5)
    for function in ("sin", "cos"):

        @rule(ops.tanh(X))
        def swap(x):
            return fx.pointwise(function, x)  # noqa: B023

        assert_same([fxdnn.compile(torch.tanh, (x,), rules=[swap])(x)], [getattr(x, function)()])
    assert [compilations(lambda: fxdnn.compile(torch.tanh, (x,))) for _ in range(2)] == [1, 0]
    monkeypatch.setitem(LOWERINGS, fx.LinearOp, [lambda *_: Decline("never"), *LOWERINGS[fx.LinearOp]])
    assert [compilations(lambda: fxdnn.compile(torch.tanh, (x,))) for _ in range(2)] == [1, 1]


@pytest.mark.onednn
def test_other_threads_compile_again_only_if_onednn_answers_otherwise(monkeypatch):
    program, threads = torch.export.export(nn.Conv2d(3, 8, 3), (torch.randn(1, 3, 8, 8),)), [2]
    describe = primitives.describe
    monkeypatch.setattr(torch, "get_num_threads", lambda: threads[0])
    monkeypatch.setattr(
        primitives,
        "describe",
        lambda operation, *args, **named: (
            None if operation.threads == 4 else describe(dataclasses.replace(operation, threads=1), *args, **named)
        ),
    )
    counts = []
    for threads[0] in (2, 3, 4, 4, 2):
        counts.append(compilations(lambda: fxdnn.compile(program)))
    assert counts == [1, 0, 1, 0, 0]


def test_a_warm_load_imports_no_compiler_packs_nothing_and_writes_nothing(path, disk, original):
    run_script(f"import fxdnn; fxdnn.load({str(path)!r})")
    before = files(disk)
    torch.save((IDS, original[0](IDS)), path.with_name("eager.pt"))
    run_script(f"""
import sys, torch, fxdnn
from fxdnn.runtime.executor.program import Program
del Program.prepare
x, expected = torch.load({str(path.with_name("eager.pt"))!r})
assert torch.allclose(fxdnn.load({str(path)!r})(x), expected, atol=1e-4)
heavy = {{"sympy", "torch._dynamo", "fxdnn.passes", "fxdnn.lowering"}} & set(sys.modules)
assert not heavy and not fxdnn.cache_info().compilations, heavy""")
    assert files(disk) == before


def test_a_warm_model_is_explained_dumped_saved_and_pickled(path, check, packings, tmp_path, monkeypatch):
    cold, warm = fxdnn.load(path), fxdnn.load(path)
    assert str(warm.graph_for(IDS)) == str(cold.graph_for(IDS)) and str(warm.explain()) == str(cold.explain())
    assert warm.explain(IDS, profile=True).seconds and warm.explain().hits
    warm.save(tmp_path / "again.fxdnn")
    assert (tmp_path / "again.fxdnn").read_bytes() == path.read_bytes()
    check(pickle.loads(pickle.dumps(warm)))
    assert_same([warm(IDS.t().contiguous().t())], [cold(IDS)])
    assert len(packings) == 1
    check(fxdnn.load(path, dump_dir=tmp_path / "dumps"))
    assert list((tmp_path / "dumps").glob("*-bufferize.mlir"))
    monkeypatch.setattr(torch.backends.mkldnn, "enabled", False)
    check(warm)
    assert {row.runs_on for row in warm.explain().rows} == {"PyTorch"}


def test_a_running_model_outlives_its_archive_and_the_cache(path, check, disk, original, tmp_path):
    fxdnn.load(path)
    warm = fxdnn.load(path)
    path.write_bytes(bytes(path.stat().st_size))
    shutil.rmtree(disk)
    check(warm)
    warm.save(path)
    assert path.read_bytes() == original[1].read_bytes()


def test_an_archive_is_checked_again_when_its_times_change(path, check, monkeypatch):
    fxdnn.load(path)
    opened, open_member = [], zipfile.ZipFile.open
    monkeypatch.setattr(zipfile.ZipFile, "open", lambda *args: opened.append(args[1].filename) or open_member(*args))
    fxdnn.load(path)
    assert opened == ["manifest.json"]
    status, data = path.stat(), bytearray(path.read_bytes())
    data[len(data) // 2] ^= 1
    path.write_bytes(data)
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    with pytest.raises(fxdnn.FxdnnError, match=r"weights-0\.safetensors (is damaged|was altered)"):
        fxdnn.load(path)


@pytest.mark.parametrize("pattern", ["*-entry", "*-weights/*"])
def test_damaged_files_are_made_again(path, check, disk, packings, pattern):
    fxdnn.load(path)
    gc.collect()
    for file in files(disk, pattern):
        data = file.read_bytes()
        file.write_bytes(data[:-1] + bytes([data[-1] ^ 1]) if pattern == "*-entry" else data[:4096])
    assert compilations(lambda: check(fxdnn.load(path))) == (pattern == "*-entry") and len(packings) == 2
    assert compilations(lambda: check(fxdnn.load(path))) == 0 and len(packings) == 2


@pytest.mark.parametrize("failing", ["fsync", "open"])
def test_a_full_disk_and_a_read_only_one(path, check, disk, monkeypatch, failing):
    def refuse(*args, real=os.open, **named):
        if failing == "open" and not args[1] & (os.O_WRONLY | os.O_RDWR):
            return real(*args, **named)
        raise OSError(errno.ENOSPC if failing == "fsync" else errno.EROFS, "refused")

    with monkeypatch.context() as patch:
        patch.setattr(os, failing, refuse)
        check(fxdnn.load(path))
    assert not files(disk, "*-weights/*") and not files(disk, "**/.*partial")
    fxdnn.load(path)
    monkeypatch.setattr(os, failing, refuse)
    monkeypatch.setattr(os, "utime", lambda *_: refuse(None, os.O_RDWR))
    assert compilations(lambda: check(fxdnn.load(path))) == 0


@pytest.mark.parametrize("size", ["0", "300K"])
def test_a_model_that_is_too_large_for_the_cache_stays_out(path, check, disk, monkeypatch, size):
    monkeypatch.setenv("FXDNN_CACHE_SIZE", size)
    check(fxdnn.load(path))
    assert not list(disk.glob("*-weights")) and disk.exists() == (disk_cache.limit() > 0)


def test_weights_that_are_written_or_returned_are_each_models_own(tmp_path):
    def forward(self, x):
        self.total.add_(x.sum())
        return self.layer(x) + self.total[0], self.layer.weight

    model, x = net(forward, layer=nn.Linear(128, 128)).requires_grad_(False), torch.randn(16, 128)
    model.register_buffer("total", torch.zeros(8192))
    fxdnn.compile(model, (x,)).save(tmp_path / "m.fxdnn")
    weight = model.layer.weight.clone()
    for _ in range(2):
        loaded = fxdnn.load(tmp_path / "m.fxdnn")
        model.total.zero_()
        model.layer.weight.copy_(weight)
        for _ in range(2):
            found, expected = loaded(x), model(x)
            torch.testing.assert_close(found, expected, rtol=1e-4, atol=1e-4)
            found[1].mul_(2), expected[1].mul_(2)
    torch.testing.assert_close(pickle.loads(pickle.dumps(loaded))(x), model(x), rtol=1e-4, atol=1e-4)


@on_linux
def test_each_weight_is_resident_once_and_a_table_hardly_at_all(disk, tmp_path):
    model, path = encoder(rows=1 << 16), tmp_path / "m.fxdnn"
    fxdnn.compile(model, (IDS,), dynamic_shapes=({0: Dim("batch", min=1)},)).save(path)
    loaded = [fxdnn.load(path), fxdnn.load(path), fxdnn.load(path, dedup=False)]
    for each, rows in zip(loaded * 2, (3, 3, 3, 1, 1, 1), strict=True):
        assert_same([each(IDS[:rows])], [model(IDS[:rows])])
    found = mappings(disk)
    assert len(found) == len(dict(found)) == len(files(disk, "*-weights/*"))
    contents = [file.read_bytes() for file in files(disk, "*-weights/*") if "named" not in file.name]
    assert len(contents) == len(set(contents)) >= 2
    assert sum(size for _, size in found) < model[0].weight.nbytes / 8
    assert [size for name, size in found if "named" in name and size < 1 << 20].count(0) >= 2


@on_linux
@pytest.mark.slow
def test_processes_that_start_together_map_the_same_files(path, disk):
    script = f"""
import torch, fxdnn
model = fxdnn.load({str(path)!r})
inodes = sorted(line.split()[4] for line in open("/proc/self/maps") if {str(disk)!r} in line)
print(inodes, model(torch.tensor({IDS.tolist()})).tolist())"""
    workers = [subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) for _ in range(4)]
    (printed,) = {worker.communicate()[0] for worker in workers}
    assert printed.startswith(b"['") and not any(worker.returncode for worker in workers)


def test_the_manuals_snippet(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    before = fxdnn.cache_info().reused
    exec(snippets("docs/cache.md", "python")[0], {})
    assert fxdnn.cache_info().reused > before
