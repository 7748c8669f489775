"""Runs `onednn.widen`. Its operand may be packed, so it works on memory as it lies, whatever the shape."""

import ctypes
from functools import cache

from fxdnn.dialects import onednn
from fxdnn.dialects.native.builder import Index, Value, share_of
from fxdnn.dialects.native.dtypes import STORAGE, unpack
from fxdnn.dialects.support.sizes import evaluate
from fxdnn.dialects.support.types import tensor
from fxdnn.runtime.jit import compiler
from fxdnn.runtime.jit.jobs import job_function, word
from fxdnn.runtime.native import NativeCall, Site

_PARALLEL_ELEMENTS = 1 << 15
_VECTOR = 32


@cache
def _code(dtype: str) -> compiler.Code:
    def part(job: Value, thread: Value, threads: Value) -> None:
        """A job is the op's three buffers, the number of elements, and the threads."""
        source, result = word(job, 0, "ptr"), word(job, 2, "ptr")
        begin, end = share_of(word(job, 3), thread, threads)

        def widen(i: Index, lanes: int) -> None:
            result.advanced(i * 4).store(unpack(source.advanced(i * 2).load(STORAGE[dtype], lanes), dtype))

        whole = end - (end - begin) % _VECTOR
        job.function.loop(begin, whole, _VECTOR, lambda i: widen(i, _VECTOR))
        job.function.loop(whole, end, 1, lambda i: widen(i, 1))

    return compiler.compile_functions(job_function("widen", part, threads=4))


class WidenCall(NativeCall):
    def __init__(self, op: onednn.WidenOp, site: Site) -> None:
        count = evaluate(op.type.nbytes, site.symbols) // 4
        self._job = (ctypes.c_uint64 * 5)(0, 0, 0, count, site.threads if count >= _PARALLEL_ELEMENTS else 1)
        self.function = _code(tensor(op.weights).dtype).function("widen")
        self.arguments = (ctypes.c_void_p(ctypes.addressof(self._job)),)
        self.setters = {index: [(0, ctypes.addressof(self._job) + 8 * index, 0)] for index in range(3)}
