import gc
import os
import shutil
from unittest import mock

import pytest
import torch

import fxdnn
from fxdnn.runtime import disk_cache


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
    (entry,) = folder.iterdir()
    whole = entry.read_bytes()
    for count, damaged in enumerate((whole[:100], whole[:-1] + b"\xff", b""), 2):
        entry.write_bytes(damaged)
        assert compile_afresh() == count and entry.read_bytes() == whole


def test_the_least_recently_used_go_first_and_other_files_stay(folder, monkeypatch):
    monkeypatch.setattr(disk_cache, "MAX_BYTES", 3000)
    for age, key in enumerate("ab"):
        disk_cache.store(key, bytes(1000))
        os.utime(disk_cache._path(key), (age, age))
    (folder / "notes.txt").write_bytes(bytes(5000))
    disk_cache.load("a")
    disk_cache.store("c", bytes(1000))
    assert [disk_cache.load(key) is not None for key in "abc"] == [True, False, True]
    assert (folder / "notes.txt").exists()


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
    with mock.patch("os.geteuid", return_value=os.geteuid() + 1):
        assert disk_cache.load("key") is None
        disk_cache.store("other", b"payload")
    disk_cache.folder().chmod(0o777)
    disk_cache.store("other", b"payload")
    assert len(os.listdir(".cache/fxdnn")) == 1
