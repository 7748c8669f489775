import gc
import os

import pytest
import torch

import fxdnn
from fxdnn.runtime import disk_cache


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("FXDNN_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


def test_machine_code_is_reused_and_a_damaged_entry_rebuilt(folder, monkeypatch):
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
