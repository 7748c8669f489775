"""Replaces a file in one step, and leaves nothing behind if the process is killed."""

import os
import re
import shutil
import sys
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

if sys.platform != "win32":
    import fcntl

ABANDONED_SECONDS = 600
"""A partial file without a lock must also be this old: a network file system may hide another host's locks."""
_PARTIAL = re.compile(r"\.fxdnn-[0-9a-f]{32}\.partial")
_DESCRIPTORS = "/proc/self/fd"


def _lock(descriptor: int, *, shared: bool = False) -> None:
    """Lasts until the file is closed, or the process ends. Windows removes no open file, and so needs none."""
    if sys.platform != "win32":
        fcntl.flock(descriptor, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)


def remove_abandoned(folder: Path) -> None:
    with suppress(OSError):
        for path in map(folder.joinpath, filter(_PARTIAL.fullmatch, os.listdir(folder))):
            with suppress(OSError):
                if path.is_file() and path.stat().st_mtime < time.time() - ABANDONED_SECONDS:
                    with path.open("rb") as file:
                        _lock(file.fileno(), shared=True)
                    path.unlink()


def _open_unnamed(folder: Path, mode: int) -> int | None:
    """A file that vanishes with this process unless it is given a name. None if the file system has no such thing."""
    with suppress(OSError, AttributeError):
        if os.path.isdir(_DESCRIPTORS):
            return os.open(folder, os.O_TMPFILE | os.O_WRONLY, mode)
    return None


@contextmanager
def replacement(target: Path, mode: int = 0o666, *, once: bool = False) -> Iterator[IO[bytes]]:
    """A stream that becomes the target when the block ends well. `mode` is for a target that is new.

    With `once`, a target that another writer finished first stays, and `remove_abandoned` is left to the caller.
    """
    if not once:
        remove_abandoned(target.parent)
    partial = target.with_name(f".fxdnn-{uuid.uuid4().hex}.partial")
    unnamed = _open_unnamed(target.parent, mode)

    def opener(path: str, flags: int) -> int:
        return os.open(path, flags, mode) if unnamed is None else unnamed

    try:
        with open(partial, "xb", opener=opener) as stream:
            with suppress(OSError):
                _lock(stream.fileno())
            place = partial if unnamed is None else f"{_DESCRIPTORS}/{unnamed}"
            with suppress(FileNotFoundError):
                shutil.copymode(target, place)
            yield stream
            stream.flush()
            if unnamed is not None:
                os.link(place, partial, src_dir_fd=unnamed)  # Only with a descriptor does Python follow the link.
            if sys.platform == "win32":
                stream.close()
            if not (once and target.exists()):
                partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)
