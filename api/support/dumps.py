"""The dump folder: the IR after each pass, one file each."""

from __future__ import annotations

import os
import re
import threading
from collections.abc import Iterator
from contextlib import suppress
from itertools import count
from pathlib import Path

from xdsl.dialects.builtin import ModuleOp

from fxdnn.dialects.support.errors import FxdnnError
from fxdnn.support.files import replacing
from fxdnn.support.pretty import pretty_text

_HEADER = "// Dumped by fxdnn.\n"
_SUBFOLDERS = "graph-[0-9]*"
_lock = threading.Lock()
_cleared: set[Path] = set()


class Dumper:
    """Writes one graph's stages as `00-input.mlir`, `01-fx-order.mlir` and so on.

    The first graph that a process dumps in a folder replaces the dumps of earlier processes. Its later graphs
    go to the subfolders `graph-2`, `graph-3` and so on.
    """

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self.folder = Path(folder)
        """Where the files are. The first write may move it to a subfolder."""
        self._written = 0

    def write(self, name: str, module: ModuleOp) -> None:
        text = _HEADER + pretty_text(module, locations=True)
        file_name = f"{self._written:02}-" + re.sub(r"[^\w.-]", "_", name) + ".mlir"
        with _lock:
            if not self._written:
                try:
                    self.folder = _free_place(self.folder.resolve())
                except OSError as error:
                    raise FxdnnError(f"cannot write to the dump folder '{self.folder}': {error.strerror}") from None
            with replacing(self.folder / file_name) as stream:
                stream.write(text.encode())
        self._written += 1


def _numbered(folder: Path) -> list[Path]:
    return list(folder.glob("[0-9][0-9]*-*.mlir"))


def _free_place(folder: Path) -> Path:
    if folder not in _cleared:
        _remove_dumps(folder)
        _cleared.add(folder)
    places = (folder / f"graph-{number}" if number > 1 else folder for number in count(1))
    place = next(place for place in places if not _numbered(place))
    place.mkdir(parents=True, exist_ok=True)
    return place


def earlier_dumps(folder: Path) -> Iterator[Path]:
    """The files that a `Dumper` wrote there."""
    places = (folder, *folder.glob(_SUBFOLDERS))
    for path in (path for place in places for path in _numbered(place) if path.is_file()):
        with path.open("rb") as file:
            is_dump = file.read(len(_HEADER) - 1) == _HEADER[:-1].encode()
        if is_dump:
            yield path


def _remove_dumps(folder: Path) -> None:
    """Removes the subfolders that this empties, too."""
    for path in earlier_dumps(folder):
        path.unlink()
    for subfolder in list(folder.glob(_SUBFOLDERS)):
        with suppress(OSError):
            subfolder.rmdir()
