"""The rate at which this machine reads memory."""

import time
from concurrent.futures import ThreadPoolExecutor

import torch

from fxdnn.runtime.jit import compiler

_STREAMS = 8
"""For each thread. One alone, as in `torch.sum`, keeps too few reads in flight."""
_LINE = 64


def read_rate(nbytes: int) -> float:
    """Bytes a second of a bare loop of loads over so much memory on all threads, at its best of several tries."""
    threads = torch.get_num_threads()
    # An odd number of lines keeps the streams in different sets of the caches.
    length = (nbytes // (threads * _STREAMS * _LINE) | 1) * _LINE
    lines = [
        "define i32 @loop(ptr %memory) {\nstart:\nbr label %step\nstep:\n%n = phi i64 [0, %start], [%more, %step]",
        "%row = getelementptr i8, ptr %memory, i64 %n",
        *(f"%at{i} = getelementptr i8, ptr %row, i64 {i * length}" for i in range(_STREAMS)),
        *(f"%line{i} = load volatile <{_LINE} x i8>, ptr %at{i}, align 1" for i in range(_STREAMS)),
        f"%more = add i64 %n, {_LINE}\n%done = icmp eq i64 %more, {length}\nbr i1 %done, label %end, label %step",
        "end:\nret i32 0\n}",
    ]
    code, memory = (
        compiler.compile_assembly("\n".join(lines)),
        torch.ones(threads, _STREAMS * length, dtype=torch.uint8),
    )
    with ThreadPoolExecutor(threads) as pool:

        def seconds() -> float:
            start = time.perf_counter()
            list(pool.map(code.function("loop"), [part.data_ptr() for part in memory]))
            return time.perf_counter() - start

        return memory.nbytes / min(seconds() for _ in range(8))
