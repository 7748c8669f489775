"""Finds the Python object that a command line names, as `package.module:name` or `file.py:name`."""

from __future__ import annotations

import ast
import importlib
import os
import re
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import Any

from fxdnn.dialects.support.errors import FxdnnError, suggestion
from fxdnn.support.text import cause_of

REFERENCE = re.compile(r"(?P<module>.+\.py|[\w.]+):(?P<name>[\w.]+)(?P<arguments>\(.*\))?")


@contextmanager
def _users_code(reference: str) -> Iterator[None]:
    try:
        with redirect_stdout(sys.stderr):  # Standard output may be IR that is piped on.
            yield
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        inside = (frame for frame in frames if frame.filename not in (__file__, importlib.__file__))
        first = next((frame for frame in inside if os.path.exists(frame.filename)), None)
        lines = [frame.lineno for frame in frames if first and frame.filename == first.filename]
        place = f" at {first.filename}:{lines[-1]}" if first else ""
        raise FxdnnError(f"cannot load {reference}{place}: {cause_of(error)}") from error


def _import(name: str) -> Any:
    """Looks in the working directory first, as `python -m` does, or beside the file, as `python FILE` does."""
    path = Path(name).resolve() if name.endswith(".py") else None
    if path is not None and not path.is_file():
        raise FxdnnError(f"there is no file {name}")
    folder = str(path.parent if path else Path.cwd())
    if folder not in sys.path:
        sys.path.insert(0, folder)
    importlib.invalidate_caches()
    module = importlib.import_module(path.stem if path else name)
    if path is not None and Path(getattr(module, "__file__", None) or "").resolve() != path:
        raise FxdnnError(f"another module called '{path.stem}' is loaded already; rename the file")
    return module


def find(reference: str) -> Any:
    """The object itself, or with `name(...)` what it returns for those literal arguments."""
    parts = REFERENCE.fullmatch(reference)
    if parts is None:
        raise FxdnnError(f"'{reference}' must read like package.module:name or file.py:name")
    with _users_code(reference):
        found = _import(parts["module"])
        for name in parts["name"].split("."):
            if not hasattr(found, name):
                raise FxdnnError(f"there is no '{name}'{suggestion(name, dir(found))}")
            found = getattr(found, name)
        if not parts["arguments"]:
            return found
        try:
            call: Any = ast.parse(f"f{parts['arguments']}", mode="eval").body
            args = [ast.literal_eval(argument) for argument in call.args]
            kwargs = {keyword.arg: ast.literal_eval(keyword.value) for keyword in call.keywords}
        except (SyntaxError, ValueError, AttributeError):
            raise FxdnnError('the arguments must be Python literals, as in load("bert", batch=2)') from None
        return found(*args, **kwargs)


def call_factory(reference: str) -> Any:
    return find(reference if reference.endswith(")") else f"{reference}()")
