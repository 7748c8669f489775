"""Python's collector of cycles."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

_YOUNG_OBJECTS = 100_000


@contextmanager
def collecting_rarely() -> Iterator[None]:
    """For work that makes many objects which stay. They would set off a full collection, which finds little.

    Only the block that raised the threshold lowers it, so blocks may nest and overlap among threads.
    """
    before = gc.get_threshold()[0]
    if not 0 < before < _YOUNG_OBJECTS:
        yield
        return
    try:
        gc.set_threshold(_YOUNG_OBJECTS)
        yield
    finally:
        if gc.get_threshold()[0] == _YOUNG_OBJECTS:
            gc.set_threshold(before)
