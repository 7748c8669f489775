"""The check before a primitive with `keep_nan`: a native scan of its operands for NaN, infinities and huge numbers."""

import ctypes
import struct
from functools import cache
from typing import Any

from xdsl.ir import Operation

from fxdnn.dialects import fx, onednn
from fxdnn.dialects.native.builder import Index, Value, Values, bits, least, share_of
from fxdnn.dialects.support.types import DTYPES, FLOATS, TensorType, tensor
from fxdnn.runtime.jit import compiler
from fxdnn.runtime.jit.jobs import job_function, word
from fxdnn.runtime.jit.launcher import words_of
from fxdnn.runtime.native import NativeCall

_PARALLEL_BYTES = 1 << 17
_STEP_BYTES = 128
_LARGEST_F16 = 65504.0
# A job is 64-bit words: the address, the verdict, the threads, the limit's bits, the number of elements, how many of
# them are adjacent, and then the size and the stride of each further axis, innermost first.
_ADDRESS, _VERDICT, _THREADS, _LIMIT, _COUNT, _ADJACENT, _AXES = range(7)


def _exceeds(run: Value, count: Value, limit: Value) -> Value:
    """Without their signs, floats are ordered as their bits are, and NaN is above infinity."""
    function, width = run.function, bits(limit.kind) // 8
    lanes, no = _STEP_BYTES // width, function.constant(0, "i1")

    def scan(step: int) -> Values:
        def larger(i: Index, top: Value) -> Values:
            # The last vector overlaps the one before.
            values = run.advanced(least(i, count - step) * width).load(limit.kind, step)
            return [top.intrinsic("smax", values & (2 ** (8 * width - 1) - 1))]

        (top,) = function.loop(0, count, step, larger, [function.constant(0, limit.kind, step)])
        return [(top > limit).any()]

    return function.when(count < lanes, lambda: scan(1), function.when(count >= lanes, lambda: scan(lanes), [no]))[0]


@cache
def _code(width: int) -> compiler.Code:
    def part(job: Value, thread: Value, threads: Value) -> None:
        function, source, adjacent = job.function, word(job, _ADDRESS, "ptr"), word(job, _ADJACENT)
        begin, end = share_of(word(job, _COUNT), thread, threads)
        limit = word(job, _LIMIT).to(f"i{8 * width}")

        def place(axis: Value, rest: Value, offset: Value) -> tuple[Value, Values]:
            size, stride = word(axis, 0), word(axis, 1)
            return rest >= size, [axis.advanced(16), rest // size, offset + rest % size * stride]

        def run(item: Value) -> tuple[Value, Values]:
            row, column = item // adjacent, item % adjacent
            *_, offset = function.repeat(row > 0, place, [job.advanced(8 * _AXES), row, column])
            length = function.index(least(adjacent - column, end - item))
            found = _exceeds(source.advanced(offset * width), length, limit)
            function.when(found, lambda: job.advanced(8 * _VERDICT).store(function.index(1)))
            return ~found & (item + length < end), [item + length]

        function.repeat(begin < end, run, [begin])

    return compiler.compile_functions(job_function("check", part, _THREADS, _VERDICT))


def _bits(limit: float, dtype: str) -> int:
    if dtype == "f16":
        return struct.unpack("H", struct.pack("e", min(limit, _LARGEST_F16)))[0]
    return struct.unpack("I", struct.pack("f", limit))[0] >> (16 if dtype == "bf16" else 0)


def _runs(type: Any) -> list[int]:
    """The words of a job that say where the elements lie. Gaps may hold anything, and a packing's padding is zero."""
    if type.packing:
        return [type.nbytes // DTYPES[type.dtype].bytes] * 2
    axes = [[1, 1]]
    for size, stride in ((type.shape[axis], type.strides[axis]) for axis in reversed(type.order)):
        if stride == axes[-1][0] * axes[-1][1]:
            axes[-1][0] *= size
        elif size != 1:
            axes.append([size, stride])
    return [type.numel, max(axes[0][0], 1), *(number for axis in axes[1:] for number in axis)]


class RangeCheck(NativeCall):
    """Gives a status if its one buffer holds a NaN, or a number whose magnitude is above the limit."""

    def __init__(self, type: TensorType, limit: float, threads: int) -> None:
        width, runs = DTYPES[type.dtype].bytes, _runs(type)
        threads = threads if runs[0] * width >= _PARALLEL_BYTES else 1
        self._job = words_of([0, 0, threads, _bits(limit, type.dtype), *runs])
        self.function = _code(width).function("check")
        self.arguments = (ctypes.c_void_p(ctypes.addressof(self._job)),)
        self.setters = {0: [(0, ctypes.addressof(self._job), 0)]}

    def passes(self, address: int) -> bool:
        self.point(0, address)
        return not self.function(*self.arguments)


def limits(op: Operation) -> dict[int, float]:
    """For each operand that must be checked, the largest magnitude at which oneDNN's result is eager's."""
    if isinstance(op, fx.FusedOp):
        found: dict[int, float] = {}
        for member in op.members:
            for index, limit in limits(member).items():
                position = op.body.block.args.index(member.operands[index])
                found[position] = min(limit, found.get(position, limit))
        return found
    if not (isinstance(op, onednn.CheckedOp) and op.keep_nan and (safe := op.safe_magnitude)):
        return {}
    return {index: safe for index, value in enumerate(op.operands) if tensor(value).dtype in FLOATS}
