"""Keeps results between processes, in the folder `FXDNN_CACHE_DIR`. Losing an entry costs only time."""

import hashlib
import os
import tempfile
from contextlib import suppress
from pathlib import Path

MAX_BYTES = 64 << 20
_SUFFIX = ".fxdnn-entry"
_DIGEST_BYTES = 32


def folder() -> Path:
    default = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")) / "fxdnn"
    return Path(os.environ.get("FXDNN_CACHE_DIR") or default)


def _path(key: str) -> Path:
    return folder() / (hashlib.sha256(key.encode()).hexdigest() + _SUFFIX)


def _digest(path: Path, payload: bytes) -> bytes:
    return hashlib.sha256(path.name.encode() + payload).digest()


def load(key: str) -> bytes | None:
    """What was stored under the key; None if nothing was, or if it is damaged."""
    path = _path(key)
    try:
        entry = path.read_bytes()
    except OSError:
        return None
    with suppress(OSError):
        os.utime(path)
    payload = entry[_DIGEST_BYTES:]
    return payload if entry[:_DIGEST_BYTES] == _digest(path, payload) else None


def store(key: str, payload: bytes) -> None:
    """Writes atomically, and drops the entries least recently used beyond the bound. A read-only folder is left be."""
    path = _path(key)
    with suppress(OSError):
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        # With this suffix, a file that a crash leaves behind is evicted like any other.
        with tempfile.NamedTemporaryFile(dir=path.parent, suffix=_SUFFIX, delete=False) as file:
            file.write(_digest(path, payload) + payload)
        os.replace(file.name, path)
        entries = [(entry.stat(), entry.path) for entry in os.scandir(path.parent) if entry.name.endswith(_SUFFIX)]
        total = 0
        for status, name in sorted(entries, key=lambda entry: -entry[0].st_mtime_ns):
            if (total := total + status.st_size) > MAX_BYTES:
                os.remove(name)
