"""Whether a trace is under way. A loaded model asks too, so this imports none of PyTorch's tracing."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from fxdnn.dialects.support.locks import may_lock

LOCK = threading.RLock()
unchanged: object | None = object()
"""None during a trace, and a new object after each."""


@contextmanager
def tracing() -> Iterator[None]:
    """While PyTorch traces a module it puts fake weights and its own hooks there, which no other thread may see."""
    global unchanged
    with may_lock(), LOCK:
        outermost = unchanged is not None
        try:
            unchanged = None
            yield
        finally:
            unchanged = object() if outermost else None


def is_tracing() -> bool:
    return unchanged is None
