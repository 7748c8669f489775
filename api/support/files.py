"""Writes a file whole or not at all."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from fxdnn.dialects.support.errors import FxdnnError
from fxdnn.runtime.atomic_files import replacement


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[IO[bytes]]:
    """A stream whose contents become the file only when they are whole."""
    try:
        # A pipe or a device, such as /dev/null, cannot be replaced.
        is_special = os.path.exists(path) and not os.path.isfile(path)
        with open(path, "wb") if is_special else replacement(Path(path).resolve()) as stream:
            yield stream
            if not is_special:
                stream.flush()
                os.fsync(stream.fileno())
    except BrokenPipeError:
        raise
    except OSError as error:
        raise FxdnnError(f"cannot write {path}: {error.strerror}") from None
