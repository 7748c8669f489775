"""Keeps results between processes, in the folder `FXDNN_CACHE_DIR`. Losing an entry costs only time."""

import hashlib
import os
import stat
from contextlib import suppress
from pathlib import Path

from fxdnn.runtime.atomic_files import replacement

MAX_BYTES = 64 << 20
_SUFFIX = ".fxdnn-entry"
_DIGEST_BYTES = 32


def _named_folder() -> str:
    return os.path.expanduser(os.environ.get("FXDNN_CACHE_DIR", ""))


def _is_trusted(status: os.stat_result) -> bool:
    """Unless the user named the folder, machine code is kept only where no other user can have put it."""
    if _named_folder() or not hasattr(os, "geteuid"):
        return True
    return status.st_uid == os.geteuid() and not status.st_mode & stat.S_IWOTH


def folder() -> Path | None:
    """None if it would lie in a home folder, and this user has none."""
    if named := _named_folder():
        return None if named.startswith("~") else Path(named)
    bases = (os.path.expanduser(base) for base in (os.environ.get("XDG_CACHE_HOME", ""), "~/.cache"))
    return next((Path(base, "fxdnn") for base in bases if os.path.isabs(base)), None)


def _path(key: str) -> Path | None:
    place = folder()
    return place and place / (hashlib.sha256(key.encode()).hexdigest() + _SUFFIX)


def _digest(path: Path, payload: bytes) -> bytes:
    return hashlib.sha256(path.name.encode() + payload).digest()


def load(key: str) -> bytes | None:
    """What was stored under the key; None if nothing was, or if it is damaged."""
    if (path := _path(key)) is None:
        return None
    try:
        with path.open("rb") as file:
            entry = file.read() if _is_trusted(os.fstat(file.fileno())) else b""
    except OSError:
        return None
    with suppress(OSError):
        os.utime(path)
    payload = entry[_DIGEST_BYTES:]
    return payload if entry[:_DIGEST_BYTES] == _digest(path, payload) else None


def store(key: str, payload: bytes) -> None:
    """Writes atomically, and drops the entries least recently used beyond the bound. A read-only folder is left be."""
    if (path := _path(key)) is None:
        return
    with suppress(OSError):
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not _is_trusted(path.parent.stat()):
            return
        with replacement(path, 0o600) as file:
            file.write(_digest(path, payload) + payload)
        entries = [(entry.stat(), entry.path) for entry in os.scandir(path.parent) if entry.name.endswith(_SUFFIX)]
        total = 0
        for status, name in sorted(entries, key=lambda entry: -entry[0].st_mtime_ns):
            if (total := total + status.st_size) > MAX_BYTES:
                os.remove(name)
