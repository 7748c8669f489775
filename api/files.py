"""Writes a file whole or not at all."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from fxdnn.dialects.errors import FxdnnError


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[IO[bytes]]:
    """A stream whose contents become the file only when they are whole."""
    try:
        # A pipe or a device, such as /dev/null, cannot be replaced.
        is_special = os.path.exists(path) and not os.path.isfile(path)
        with open(path, "wb") if is_special else _beside(Path(path).resolve()) as stream:
            yield stream
    except BrokenPipeError:
        raise
    except OSError as error:
        raise FxdnnError(f"cannot write {path}: {error.strerror}") from None


@contextmanager
def _beside(target: Path) -> Iterator[IO[bytes]]:
    partial = target.with_name(f".fxdnn-{uuid.uuid4().hex}.partial")
    try:
        with partial.open("wb") as stream:
            if target.exists():
                shutil.copymode(target, partial)
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)
