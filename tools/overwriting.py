"""Keeps a command from writing over what it reads, or from writing two outputs to one file."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from fxdnn.dialects.support.errors import FxdnnError
from fxdnn.support.dumps import earlier_dumps
from fxdnn.support.text import STDIN
from fxdnn.tools.factories import REFERENCE

_OUTPUTS = (".dot", ".fxdnn", ".html", ".mlir", ".pt")
"""The files in a model's folder that are no part of the model."""


def _files_in(word: str) -> Iterator[str | int]:
    """All that an argument may name: `x.pt`, `mask=x.pt`, `net.py:load("x.pt")`, a folder, or standard input."""
    if word == STDIN:
        with suppress(OSError, ValueError, AttributeError):
            yield sys.stdin.fileno()
    elif os.path.isdir(word):
        yield from (str(file) for file in Path(word).iterdir() if file.suffix not in _OUTPUTS)
    elif os.path.exists(word):
        yield word
    elif parts := REFERENCE.fullmatch(word):
        yield parts["module"]
        yield from (text for _, text in re.findall(r"""(["'])(.*?)\1""", parts["arguments"] or ""))
    else:
        yield word.partition("=")[2]


def _is_same(first: str | int | Path, second: str | int | Path) -> bool:
    return os.path.isfile(first) and os.path.isfile(second) and os.path.samestat(os.stat(first), os.stat(second))


def protect(
    inputs: Iterable[str | None], outputs: Iterable[str | None], dump_dir: str | os.PathLike[str] | None = None
) -> None:
    """Takes the words of the command line. Devices and pipes may be named any number of times."""
    read = [(word, file) for word in inputs if word for file in _files_in(word)]
    written: list[str] = []
    for path in (path for path in outputs if path and path != STDIN):
        real = os.path.realpath(path)
        for word, file in read:
            if _is_same(file, path):
                raise FxdnnError(f"writing {path} would destroy the input {word}; name another output file")
        # A factory or a rule may import any module, and no output is Python.
        if real.endswith(".py") and os.path.isfile(real):
            raise FxdnnError(f"writing {path} would destroy Python source; name another output file")
        if real in written and (os.path.isfile(real) or not os.path.exists(path)):
            raise FxdnnError(f"two outputs would be written to {path}; name a file for each")
        written.append(real)
    for dump in earlier_dumps(Path(dump_dir)) if dump_dir else ():
        for word, file in read:
            if _is_same(file, dump):
                raise FxdnnError(f"dumping to {dump_dir} would remove the input {word}; name another folder")
