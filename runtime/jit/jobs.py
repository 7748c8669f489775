"""The runtime's own native functions take a job: an array of 64-bit words, of which one is a number of threads."""

import ctypes
from collections.abc import Callable
from typing import Any

from fxdnn.dialects.native.builder import Function, Index, Value


def address_of(function: Any) -> int:
    return ctypes.c_void_p.from_address(ctypes.addressof(function)).value or 0


def word(words: Value, position: Index, kind: str = "i64") -> Value:
    return words.advanced(position * 8).load(kind)


def job_function(
    name: str, part: Callable[[Value, Value, Value], None], threads: int, status: int | None = None
) -> Function:
    """A function that runs `part(job, thread, threads)` on as many threads as the word `threads` says.

    It returns what they leave in the word `status`, which starts as 0.
    """
    entry = Function(name, ("ptr",))
    worker, job = entry.helper("part", ("i64", "i64")), entry.parameters[0]
    part(*worker.parameters)

    def share(function: Function, thread: Index, threads: Index) -> None:
        function.call(worker.name, (function.parameters[0], function.index(thread), function.index(threads)))

    if status is not None:
        job.advanced(8 * status).store(entry.index(0))
    count = word(job, threads)
    entry.when(count.eq(1), lambda: share(entry, 0, 1))
    entry.when(count.ne(1), lambda: entry.on_threads("share", count, share))
    return entry.returning(entry.constant(0, "i32") if status is None else word(job, status).to("i32"))
