"""Keeps a forked child from waiting on a lock that a thread of its parent held."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from fxdnn.dialects.support.errors import FxdnnError

_busy: dict[object, int] = {}
"""The thread of each `may_lock` block that is open."""
_are_lost = False


@contextmanager
def may_lock() -> Iterator[None]:
    """Around work that takes locks: ours, LLVM's, oneDNN's or those of PyTorch's tracing. A warm call takes none."""
    if _are_lost:
        raise FxdnnError(
            "this process was forked while another thread was compiling a model or planning a shape, so it can do "
            "neither; fork before other threads call the model, or use the start method 'spawn'"
        )
    token = object()
    try:
        _busy[token] = threading.get_ident()
        yield
    finally:
        _busy.pop(token, None)


def _in_child() -> None:
    global _are_lost
    _are_lost |= any(thread != threading.get_ident() for thread in _busy.values())


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_in_child)
