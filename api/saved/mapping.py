"""An archive whose weights are mapped from the cache's copy, so that the file itself may change or go."""

from __future__ import annotations

import os
import pickle
from collections import deque

import torch

from fxdnn.cache import keys
from fxdnn.runtime import disk_cache
from fxdnn.runtime.weights.stored import Record, TensorStore
from fxdnn.saved.archive import Archive, Reader, reading


def _key(digest: str) -> str:
    return f"archive {keys.software()} {digest}"


def cached(digest: str) -> tuple[dict[str, str], dict[str, torch.Tensor]] | None:
    """An archive's texts and memories, if the cache has them all."""
    if keys.software() is None or (data := disk_cache.load(_key(digest))) is None:
        return None
    texts, records = pickle.loads(data)
    memories = TensorStore(digest).fetch(list(records.values()))
    return None if memories is None else (texts, dict(zip(records, memories, strict=True)))


def _fill(reader: Reader) -> tuple[dict[str, str], dict[str, torch.Tensor]]:
    """What the disk does not take stays in memory."""
    store, texts = TensorStore(reader.digest), reader.texts()
    records: dict[str, Record] = {}
    memories = {}
    with torch.inference_mode(False):
        for file, name, memory in reader.memories():
            records[name] = store.keep(memory, f"{file}/{name}")
            (memories[name],) = store.fetch([records[name]]) or [memory.clone()]
    disk_cache.store(_key(reader.digest), pickle.dumps((texts, records)))
    return texts, memories


def read(path: str | os.PathLike[str]) -> Archive:
    """Checks all of the file, unless it did so before at this size and these times."""
    with reading(path) as reader:
        # Its prepared weights need as much room again. One that cannot stay would only push all else out.
        if keys.software() is None or 2 * reader.nbytes > disk_cache.limit():
            return reader.whole()
        status = reader.status
        checked = f"checked {reader.digest} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
        if (found := cached(reader.digest)) is None:
            found = _fill(reader)
        elif disk_cache.load(checked) is None:
            reader.texts()
            deque(reader.memories(), maxlen=0)
        disk_cache.store(checked, b"")
        return Archive(reader.name, reader.manifest, *found, reader.digest)
