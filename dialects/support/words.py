"""Reads many words of this process's memory at once, for the checks before a call.

The last call has pushed what those look at out of the caches. A walk over objects then waits for memory at each
pointer. With the addresses known beforehand, the CPU fetches many at a time.
"""

from __future__ import annotations

import ctypes
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

WORD = ctypes.sizeof(ctypes.c_void_p)
_AddressSpace = ctypes.c_ssize_t * (sys.maxsize // WORD)
_gather = np.frombuffer(memoryview(_AddressSpace.from_address(WORD)), np.intp).__getitem__
"""The array has no name, since a debugger that showed it would crash."""
_AT_ONCE = 500
"""For more, NumPy lets go of the GIL, and the call may have to wait for it."""
_ITEMS = list.__basicsize__ - 2 * WORD
"""A `PyListObject` ends with `ob_item` and `allocated`."""
_bytes_at = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p, ctypes.c_ssize_t)(
    ("PyBytes_FromStringAndSize", ctypes.pythonapi)
)
_pointer_at = ctypes.c_void_p.from_address


def addresses_of(objects: list[Any]) -> bytes:
    """The `id` of each, read from the list's own memory. `==` would run `__eq__`, and `is` costs ten times more."""
    return _bytes_at(_pointer_at(id(objects) + _ITEMS), len(objects) * WORD)


class Words:
    """Those at some offsets from each of some addresses. The memory must be alive whenever they are read."""

    def __init__(self, addresses: Sequence[int], offsets: Sequence[int] = (0,)) -> None:
        indices = np.add.outer(np.array(addresses, np.intp), offsets).ravel() // WORD - 1
        self._parts = [indices[start : start + _AT_ONCE] for start in range(0, len(indices), _AT_ONCE)]

    def read(self) -> bytes:
        return b"".join(map(_gather, self._parts))

    def numbers(self) -> list[int]:
        return np.frombuffer(self.read(), np.intp).tolist()
