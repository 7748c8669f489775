import gc
import os
import shutil
from unittest import mock

import pytest
import torch

import fxdnn
from fxdnn.runtime import disk_cache
from fxdnn.runtime.atomic_files import replacement


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("FXDNN_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


def test_machine_code_is_reused_and_a_damaged_entry_rebuilt(folder, monkeypatch):
    fxdnn.compile(torch.sin, (torch.ones(2),))(torch.ones(2))  # A process also compiles its launcher, once.
    shutil.rmtree(folder, ignore_errors=True)
    stored, store = [], disk_cache.store
    monkeypatch.setattr(disk_cache, "store", lambda key, code: (stored.append(code), store(key, code)))

    def compile_afresh():
        gc.collect()
        x = torch.randn(7, 13)
        torch.testing.assert_close(fxdnn.compile(lambda x: x.cos() * 1.2345, (x,))(x), x.cos() * 1.2345)
        gc.collect()
        return len(stored)

    assert [compile_afresh(), compile_afresh()] == [1, 1]
    (entry,) = folder.glob("*-entry")
    whole = entry.read_bytes()
    for count, damaged in enumerate((whole[:100], whole[:-1] + b"\xff", b""), 2):
        entry.write_bytes(damaged)
        assert compile_afresh() == count and entry.read_bytes() == whole


def test_the_least_recently_used_go_first_and_other_files_stay(folder, monkeypatch):
    monkeypatch.setenv("FXDNN_CACHE_SIZE", "140k")
    for age, key in enumerate("ab"):
        disk_cache.store(key, bytes(30_000))
        disk_cache.Group(key).add("weight", [bytes(30_000)])
        os.utime(disk_cache._path(key), (age, age))
        os.utime(disk_cache._path(key, ".fxdnn-weights"), (age, age))
    (folder / "notes.txt").write_bytes(bytes(500_000))
    assert disk_cache.load("a") and disk_cache.Group("a").use()
    disk_cache.store("c", bytes(30_000))
    disk_cache.store("d", bytes(150_000))
    assert [disk_cache.load(key) is not None for key in "abcd"] == [True, False, True, False]
    assert [disk_cache.Group(key).use() for key in "ab"] == [True, False]
    assert (folder / "notes.txt").exists()


def test_the_size_holds_and_few_entries_cost_a_scan(folder, monkeypatch):
    monkeypatch.setenv("FXDNN_CACHE_SIZE", "1 MiB")
    scans, evict = [], disk_cache._evict
    monkeypatch.setattr(disk_cache, "_evict", lambda place: scans.append(1) or evict(place))
    for number in range(500):
        disk_cache.store(str(number), bytes(4000))
    assert 230 <= len(list(folder.glob("*-entry"))) <= 256 and len(scans) < 15


def test_sizes(monkeypatch):
    monkeypatch.delenv("FXDNN_CACHE_SIZE", raising=False)
    assert disk_cache.limit() >= 4 << 30
    for text, size in (("1.5G", 3 << 29), ("20gb", 20 << 30), ("4096", 4096), ("0", 0)):
        monkeypatch.setenv("FXDNN_CACHE_SIZE", text)
        assert disk_cache.limit() == size
    monkeypatch.setenv("FXDNN_CACHE_SIZE", "-1")
    with pytest.raises(fxdnn.FxdnnError, match="FXDNN_CACHE_SIZE must be a size such as"):
        fxdnn.compile(torch.sin, (torch.ones(2),))


def test_an_entry_is_never_rewritten(folder):
    disk_cache.store("key", b"first")
    disk_cache.store("key", b"second")
    assert disk_cache.load("key") == b"first"
    with replacement(folder / "raced", once=True) as slower:
        slower.write(b"second")
        (folder / "raced").write_bytes(b"first")
    assert (folder / "raced").read_bytes() == b"first" and not list(folder.glob(".*partial"))


def test_a_folder_that_cannot_be_made_is_no_error(folder):
    folder.write_text("a file")
    disk_cache.store("key", b"payload")
    assert disk_cache.load("key") is None


@pytest.fixture
def no_settings(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("HOME", "XDG_CACHE_HOME", "FXDNN_CACHE_DIR"):
        monkeypatch.delenv(name, raising=False)


@pytest.mark.parametrize("setting", [{}, {"XDG_CACHE_HOME": "~/.cache"}, {"FXDNN_CACHE_DIR": "~/kernels"}])
def test_no_home_makes_a_folder_named_tilde(no_settings, monkeypatch, setting):
    for name, value in setting.items():
        monkeypatch.setenv(name, value)
    gc.collect()
    x = torch.randn(8, 61)
    with mock.patch("pwd.getpwuid", side_effect=KeyError):
        torch.testing.assert_close(fxdnn.compile(lambda x: x.tanh() + 6.789, (x,))(x), x.tanh() + 6.789)
        assert disk_cache.folder() is None
    assert not os.listdir()


def test_the_default_folder_is_not_shared_with_other_users(no_settings, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    disk_cache.store("key", b"payload")
    assert disk_cache.load("key") == b"payload"
    (group := disk_cache.Group("key")).add("weight", [b"1234"])
    assert group.use() and group.find("weight", 4)
    with mock.patch("os.geteuid", return_value=os.geteuid() + 1):
        assert not group.use() and not group.find("weight", 4)
        assert disk_cache.load("key") is None
        disk_cache.store("other", b"payload")
    disk_cache.folder().chmod(0o777)
    disk_cache.store("other", b"payload")
    assert len(list(disk_cache.folder().glob("*-entry"))) == 1
