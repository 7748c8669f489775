"""How much memory this process may take."""

import os
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

import psutil

from fxdnn.dialects.support.errors import FxdnnError

_MEMBERSHIPS, _GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


def _group_limits() -> Iterator[int]:
    """Those of this process's cgroup and of its ancestors. A container may see its own group as the root."""
    with suppress(OSError):
        for line in os.fsdecode(_MEMBERSHIPS.read_bytes()).splitlines():
            _, controllers, path = line.split(":", 2)
            if not controllers or "memory" in controllers.split(","):
                group, file = Path(path.lstrip("/")), "memory.limit_in_bytes" if controllers else "memory.max"
                for folder in (group, *group.parents):
                    with suppress(OSError, ValueError):  # Version 2 spells no limit as "max".
                        yield int((_GROUPS / controllers / folder / file).read_text())


@cache
def _limit() -> tuple[int, str]:
    machine = psutil.virtual_memory().total
    group = min(_group_limits(), default=machine)
    return (group, "this container allows") if group < machine else (machine, "this machine has")


def require_memory(nbytes: int, what: str) -> None:
    memory, whose = _limit()
    if nbytes > memory:
        raise FxdnnError(f"{what} would take {nbytes / 2**30:.3g} GiB; {whose} {memory / 2**30:.3g} GiB")
