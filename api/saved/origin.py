"""A saved program as what an executable is compiled from. Its prepared weights are kept in the cache too."""

from __future__ import annotations

from typing import Any

from xdsl.dialects.builtin import ModuleOp

from fxdnn.cache.builds import StoredBuild
from fxdnn.cache.origins import Origin
from fxdnn.cache.prepared import Place
from fxdnn.dialects.functions import PREPARE
from fxdnn.runtime.executor.program import Program
from fxdnn.runtime.weights.stored import drop_pages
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
        place = Place(conditions, build, digest, names)
        if (values := place.find()) is not None:
            return values
        values = Program(build.runnable(), PREPARE).prepare(weights)
        drop_pages(weights)
        return place.keep(values)
