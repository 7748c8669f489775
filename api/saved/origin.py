"""A saved program as what an executable is compiled from. Its prepared weights are kept in the cache too."""

from __future__ import annotations

import pickle
from typing import Any

from xdsl.dialects.builtin import ModuleOp

from fxdnn.cache import keys
from fxdnn.cache.builds import StoredBuild
from fxdnn.cache.origins import Origin
from fxdnn.dialects.functions import PREPARE
from fxdnn.runtime import disk_cache
from fxdnn.runtime.executor.program import Program
from fxdnn.runtime.weights.stored import TensorStore, can_store, drop_pages
from fxdnn.saved.contents import Saved, SavedProgram


class SavedOrigin(Origin):
    IS_SAVED = True

    def __init__(self, saved: Saved, program: SavedProgram) -> None:
        self._saved, self._program = saved, program

    @property
    def module(self) -> ModuleOp:  # type: ignore[override]
        return self._program.module

    def text(self) -> str:
        return self._program.source.text

    def prepared(self, conditions: str, build: StoredBuild) -> list[Any] | None:
        names = [self._program.names.get(index) for index in build.prepared_from or ()]
        if not names or not self._saved.constants.issuperset(names):
            return None
        digest, weights = self._saved.archive.digest, [self._program.stored[i] for i in build.prepared_from or ()]
        if digest is None:
            return Program(build.runnable(), PREPARE).prepare(weights)
        store = TensorStore(digest)
        key = f"prepared {conditions} {keys.arithmetic()} {digest} {build.digest} {names}"
        if (data := disk_cache.load(key)) is not None:
            if (values := store.fetch(pickle.loads(data))) is not None:
                return values
            disk_cache.remove(key)  # Padding may hold other bytes this time, and so give a file another name.
        values = Program(build.runnable(), PREPARE).prepare(weights)
        drop_pages(weights)
        if not all(map(can_store, values)) or not keys.source_is_unchanged():
            return values
        disk_cache.store(key, pickle.dumps(list(map(store.keep, values))))
        # A process that started at the same time may have been first, and all should map the same files.
        first = disk_cache.load(key)
        return (first and store.fetch(pickle.loads(first))) or values
