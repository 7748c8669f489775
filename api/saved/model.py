"""`fxdnn.load`."""

from __future__ import annotations

import os
import threading
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from fxdnn.calls.interface import MAX_REMEMBERED_CALLS
from fxdnn.calls.model import CompiledModel
from fxdnn.calls.traced import current_autocast
from fxdnn.dialects.support.errors import FxdnnError
from fxdnn.dialects.support.locks import may_lock
from fxdnn.executable import Build, Executable
from fxdnn.frontend.importer.trace import DTYPE_NAMES
from fxdnn.runtime.executor.program import fingerprint
from fxdnn.runtime.weights.watching import storage_address
from fxdnn.saved import archive as archives
from fxdnn.saved.archive import Archive
from fxdnn.saved.contents import Saved, SavedProgram
from fxdnn.saved.saving import describe_options


@dataclass(frozen=True)
class _Choice:
    program: SavedProgram
    executable: Executable
    apart: list[tuple[int, int]]


class LoadedModel(CompiledModel):
    """It has no model to trace again, so it chooses among the programs that were saved."""

    def __init__(self, archive: Archive, options: Mapping[str, Any]) -> None:
        self._saved = Saved(archive)
        self._options = self._saved.options(options)
        self._lock = threading.Lock()
        self._executables: dict[SavedProgram, Executable] = {}
        self._choices: dict[Hashable, _Choice] = {}
        self._last = self._compiled(self._saved.programs[0])

    def _compiled(self, program: SavedProgram) -> Executable:
        with may_lock(), self._lock:
            if program not in self._executables:
                self._executables[program] = Executable(program.module, self._options)
            return self._executables[program]

    def _choose(self, inputs: Sequence[Any]) -> _Choice:
        autocast = current_autocast()
        key = (autocast, *map(fingerprint, inputs))
        if (choice := self._choices.get(key)) is None:
            program, apart = self._saved.choose(inputs, DTYPE_NAMES.get(autocast))
            if len(self._choices) >= MAX_REMEMBERED_CALLS:
                self._choices.clear()
            choice = self._choices[key] = _Choice(program, self._compiled(program), apart)
        for a, b in choice.apart:
            if storage_address(inputs[a]) == storage_address(inputs[b]):
                first, second = (choice.program.signature.names[choice.program.places[index]] for index in (a, b))
                raise FxdnnError(
                    f"the arguments '{first}' and '{second}' share memory that the model writes, "
                    f"so '{first}' must have the strides that it was saved for"
                )
        return choice

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        inputs = self._saved.flatten(args, kwargs)
        choice = self._choose(inputs)
        self._last = choice.executable
        return choice.program.nest(choice.executable(choice.program.arguments(inputs)))

    def _latest_build(self) -> Build:
        return self._last.build()

    def _build_for(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Build, list[Any]]:
        inputs = self._saved.flatten(args, kwargs)
        choice = self._choose(inputs)
        return choice.executable.build(), choice.program.arguments(inputs)

    def save(self, path: str | os.PathLike[str]) -> None:
        archive = self._saved.archive
        archives.write(replace(archive, manifest=archive.manifest | describe_options(self._options)), path)

    def __reduce__(self) -> tuple[Any, ...]:
        return LoadedModel, (self._saved.archive, vars(self._options))


def load(path: str | os.PathLike[str], **options: Any) -> CompiledModel:
    """Reads what `save` wrote, and compiles it for this CPU. `options` replace the saved ones."""
    return LoadedModel(archives.read(path), options)
