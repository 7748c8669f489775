"""Keeps results between processes, in the folder `FXDNN_CACHE_DIR`. Losing an entry costs only time.

An entry is read whole and held to its hash. A group is a folder of large files, which are mapped and held to their
lengths. No file is ever written again, so a mapping never changes.
"""

import hashlib
import os
import re
import shutil
import stat
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from fxdnn.dialects.support.errors import FxdnnError
from fxdnn.runtime.atomic_files import remove_abandoned, replacement

DEFAULT_SIZE = "10G"
_ENTRY, _GROUP, _LEDGER = ".fxdnn-entry", ".fxdnn-weights", ".fxdnn-usage"
_DIGEST_BYTES = 32
_BLOCK = 4096
_NO_LINKS = getattr(os, "O_NOFOLLOW", 0)
_KEPT_SHARE = 0.9
"""Eviction frees more than it must, so that a full cache is not scanned for each new entry."""


def limit() -> int:
    """The most bytes that the folder may hold."""
    text = os.environ.get("FXDNN_CACHE_SIZE") or DEFAULT_SIZE
    if (parts := re.fullmatch(r"\s*(\d{1,18}(?:\.\d+)?)\s*(?:([KMGT])I?)?B?\s*", text.upper(), re.ASCII)) is None:
        raise FxdnnError(f"FXDNN_CACHE_SIZE must be a size such as 500M or 20G, not {text!r:.80}")
    return int(float(parts[1]) * 1024 ** " KMGT".index(parts[2] or " "))


def _named_folder() -> str:
    return os.path.expanduser(os.environ.get("FXDNN_CACHE_DIR", ""))


def _is_trusted(status: os.stat_result) -> bool:
    """Unless the user named the folder, machine code is kept only where no other user can have put it."""
    if _named_folder() or not hasattr(os, "geteuid"):
        return True
    return status.st_uid == os.geteuid() and not status.st_mode & stat.S_IWOTH


def folder() -> Path | None:
    """None if it would lie in a home folder, and this user has none, or if it may hold nothing."""
    if not limit():
        return None
    if named := _named_folder():
        return None if named.startswith("~") else Path(named)
    bases = (os.path.expanduser(base) for base in (os.environ.get("XDG_CACHE_HOME", ""), "~/.cache"))
    return next((Path(base, "fxdnn") for base in bases if os.path.isabs(base)), None)


def _path(key: str, suffix: str = _ENTRY) -> Path | None:
    place = folder()
    return place and place / (hashlib.sha256(key.encode(errors="surrogatepass")).hexdigest() + suffix)


def _digest(path: Path, payload: bytes) -> bytes:
    return hashlib.sha256(path.name.encode() + payload).digest()


def _discard(path: Path) -> None:
    """Makes way for a sound file."""
    with suppress(OSError):
        if _is_trusted(path.parent.stat()):
            path.unlink()


def load(key: str) -> bytes | None:
    """What was stored under the key; None if nothing was, or if it is damaged."""
    if (path := _path(key)) is None:
        return None
    try:
        with path.open("rb") as file:
            entry = file.read() if _is_trusted(os.fstat(file.fileno())) else b""
    except OSError:
        return None
    if entry[:_DIGEST_BYTES] != _digest(path, payload := entry[_DIGEST_BYTES:]):
        _discard(path)
        return None
    with suppress(OSError):
        os.utime(path)
    return payload


def store(key: str, payload: bytes) -> None:
    """The first to store under a key wins. A folder that is read-only or full is left be."""
    if (path := _path(key)) is not None:
        with suppress(OSError):
            _write([path.parent], path, [_digest(path, payload), payload])


def remove(key: str) -> None:
    if (path := _path(key)) is not None:
        _discard(path)


def _write(folders: list[Path], path: Path, parts: list[bytes | memoryview], *, durable: bool = False) -> None:
    """`folders` lead from the cache's own to the file's."""
    if (size := sum(map(len, parts))) > limit() or path.exists():
        return
    for place in folders:
        place.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not _is_trusted(place.stat()):
            return
    with replacement(path, 0o600, once=True) as file:
        file.writelines(parts)
        if durable:
            file.flush()
            os.fsync(file.fileno())
    _account(folders[0], size)


def _blocks(size: int) -> int:
    return -(-size // _BLOCK)


def _account(place: Path, size: int) -> None:
    """The ledger has a byte for each block in use. Appending needs no lock, and spares a scan of the folder."""
    with open(place / _LEDGER, "ab", opener=lambda path, flags: os.open(path, flags | _NO_LINKS, 0o600)) as ledger:
        is_new = not ledger.tell()
        ledger.write(bytes(_blocks(size)))
        ledger.flush()
        if is_new or ledger.tell() * _BLOCK > limit():
            ledger.truncate(_evict(place))


def _used_blocks(entries: Iterable[os.DirEntry[str]]) -> Iterable[tuple[int, int, os.DirEntry[str]]]:
    """For each entry or group, when it was last used and its size. Another process may be evicting too."""
    for entry in entries:
        with suppress(OSError):
            if entry.name.endswith((_ENTRY, _GROUP)):
                files = list(os.scandir(entry)) if entry.is_dir(follow_symlinks=False) else [entry]
                yield entry.stat().st_mtime_ns, sum(_blocks(file.stat().st_size) for file in files), entry


def _evict(place: Path) -> int:
    """Drops what was least recently used, if the folder holds too much. Returns the blocks that stay."""
    remove_abandoned(place)
    found = sorted(_used_blocks(os.scandir(place)), key=lambda item: item[0])
    total, room = sum(blocks for _, blocks, _ in found), limit() // _BLOCK
    for _, blocks, entry in found if total > room else ():
        if total <= room * _KEPT_SHARE:
            break
        with suppress(OSError):
            shutil.rmtree(entry) if entry.is_dir(follow_symlinks=False) else os.remove(entry)
        total -= blocks
    return total


class Group:
    """Large files that are used and evicted together."""

    def __init__(self, key: str) -> None:
        self._folder = _path(key, _GROUP)

    def use(self) -> bool:
        """Whether it is there, and may be read."""
        if self._folder is None:
            return False
        try:
            is_trusted = _is_trusted(self._folder.parent.stat()) and _is_trusted(self._folder.stat())
        except OSError:
            return False
        # Not the files' times: in a container, setting those would copy each file out of the image.
        with suppress(OSError):
            os.utime(self._folder)
        return is_trusted

    def find(self, name: str, size: int) -> tuple[str, int] | None:
        """The path and the inode of a file, if it has that length."""
        try:
            status = os.stat(path := f"{self._folder}{os.sep}{name}")
        except OSError:
            return None
        if status.st_size == size and _is_trusted(status):
            return path, status.st_ino
        _discard(Path(path))
        return None

    def add(self, name: str, parts: list[bytes | memoryview]) -> None:
        """It reaches the disk before it has a name, since no hash would show what a crash had left of it."""
        if self._folder is not None and not self.find(name, sum(map(len, parts))):
            with suppress(OSError):
                _write([self._folder.parent, self._folder], self._folder / name, parts, durable=True)
