"""Finds the files, such as checkpoints, that this process has mapped privately."""

import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple


class Mapping(NamedTuple):
    addresses: range
    path: bytes


def _open_inodes() -> set[int]:
    inodes = set()
    for descriptor in Path("/proc/self/fd").iterdir():
        with suppress(OSError):
            inodes.add(descriptor.stat().st_ino)
    return inodes


def private_mappings() -> list[Mapping]:
    """Those of files that are closed again. Python's `mmap`, through which anyone may write, keeps its file open."""
    try:
        rows = [line.split(maxsplit=5) for line in Path("/proc/self/maps").read_bytes().splitlines()]
        excluded = _open_inodes() | {0}
    except OSError:
        return []
    return [
        Mapping(range(*(int(end, 16) for end in addresses.split(b"-"))), path[0])
        for addresses, permissions, _, _, inode, *path in rows
        if permissions.endswith(b"p") and int(inode) not in excluded and path
    ]


def file_state(path: bytes) -> tuple[int, ...]:
    """Changes when the file is written, which shows in the pages of a private mapping too."""
    try:
        status = os.stat(path)
    except OSError:
        return ()
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
