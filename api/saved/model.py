"""`fxdnn.load`."""

from __future__ import annotations

import os
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from fxdnn.calls.model import Choice, CompiledModel, Dispatcher, current_autocast
from fxdnn.calls.specialization import Admission
from fxdnn.executable import Executable
from fxdnn.runtime.tensors import DTYPE_NAMES
from fxdnn.saved import archive as archives
from fxdnn.saved import mapping
from fxdnn.saved.archive import Archive
from fxdnn.saved.contents import Saved
from fxdnn.saved.origin import SavedOrigin


class LoadedModel(Dispatcher):
    """It has no model to trace again, so it chooses among the programs that were saved."""

    def __init__(self, archive: Archive, options: Mapping[str, Any]) -> None:
        super().__init__()
        self._saved = Saved(archive)
        self._options = self._saved.options(options)
        first = self._saved.programs[0]
        ahead = (p for p in self._saved.programs if p is first or (p.is_ahead and p.autocast == first.autocast))
        self._executables = {program: Executable(SavedOrigin(self._saved, program), self._options) for program in ahead}

    def _flatten(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Sequence[Any]:
        return self._saved.flatten(args, kwargs)

    def _choose(self, flat: Sequence[Any], fingerprints: Sequence[Hashable]) -> Choice:
        program, apart = self._saved.choose(flat, DTYPE_NAMES.get(current_autocast()), fingerprints)
        if program not in self._executables:
            self._executables[program] = Executable(SavedOrigin(self._saved, program), self._options)
        arguments = partial(program.placed_apart, apart) if apart else program.placed
        admission = None if apart else Admission(program, program.places)
        return Choice(self._executables[program], arguments, program.nest, program.places, None, admission)

    def _for_example(self) -> Executable:
        return self._executables[self._saved.programs[0]]

    def save(self, path: str | os.PathLike[str]) -> None:
        from fxdnn.saved.saving import describe_options  # It imports Dynamo.

        archive = self._saved.archive
        archives.write(replace(archive, manifest=archive.manifest | describe_options(self._options)), path)

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickled, (self._saved.archive, self._saved.changeable, vars(self._options))


def _unpickled(archive: Archive, changeable: set[str], options: Mapping[str, Any]) -> LoadedModel:
    """Where the cache has the weights, a copy maps them too."""
    if found := archive.digest and mapping.cached(archive.digest):
        archive = replace(archive, memories=found[1] | {name: archive.memories[name] for name in changeable})
    return LoadedModel(archive, options)


def load(path: str | os.PathLike[str], **options: Any) -> CompiledModel:
    """Reads what `save` wrote, and compiles it for this CPU, once. `options` replace the saved ones."""
    return LoadedModel(mapping.read(path), options)
