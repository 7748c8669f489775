"""The check before a primitive with `keep_nan`: a native scan of its operands for NaN, infinities and huge numbers."""

import ctypes
import struct
from functools import cache
from typing import Any

from xdsl.ir import Operation

from fxdnn.dialects import fx, onednn
from fxdnn.dialects.support.types import DTYPES, FLOATS, TensorType, tensor
from fxdnn.runtime.jit import compiler
from fxdnn.runtime.jit.launcher import on_threads, words_of
from fxdnn.runtime.native import NativeCall

_PARALLEL_BYTES = 1 << 17
_STEP_BYTES = 128
_LARGEST_F16 = 65504.0

# A job is 64-bit words: the address, the verdict, the threads, the limit's bits, the number of elements, how many of
# them are adjacent, and then the size and the stride of each further axis, innermost first.
# Without their signs, floats are ordered as their bits are, and NaN is above infinity.
_ASSEMBLY = """
declare {vector} @llvm.smax.{suffix}({vector}, {vector})
declare {int} @llvm.vector.reduce.smax.{suffix}({vector})
declare {int} @llvm.smax.{int}({int}, {int})
declare i64 @llvm.smin.i64(i64, i64)

define internal {int} @largest(ptr %run, i64 %count) {{
start:
  %last = sub i64 %count, {lanes}
  %short = icmp slt i64 %last, 0
  br i1 %short, label %scalars, label %vectors
vectors:
  %i = phi i64 [0, %start], [%next, %vectors]
  %tops = phi {vector} [zeroinitializer, %start], [%new.tops, %vectors]
  %from = call i64 @llvm.smin.i64(i64 %i, i64 %last)
  %place = getelementptr {int}, ptr %run, i64 %from
  %values = load {vector}, ptr %place, align 2
  %sizes = and {vector} %values, splat ({int} {unsigned})
  %new.tops = call {vector} @llvm.smax.{suffix}({vector} %tops, {vector} %sizes)
  %next = add i64 %i, {lanes}
  %more = icmp slt i64 %next, %count
  br i1 %more, label %vectors, label %fold
fold:
  %folded = call {int} @llvm.vector.reduce.smax.{suffix}({vector} %new.tops)
  ret {int} %folded
scalars:
  %j = phi i64 [0, %start], [%following, %scalars]
  %top = phi {int} [0, %start], [%new.top, %scalars]
  %spot = getelementptr {int}, ptr %run, i64 %j
  %value = load {int}, ptr %spot, align 2
  %size = and {int} %value, {unsigned}
  %new.top = call {int} @llvm.smax.{int}({int} %top, {int} %size)
  %following = add i64 %j, 1
  %again = icmp slt i64 %following, %count
  br i1 %again, label %scalars, label %done
done:
  ret {int} %new.top
}}

define internal void @part(ptr %job, i64 %part, i64 %parts) {{
start:
  %words = load [6 x i64], ptr %job
  %address = extractvalue [6 x i64] %words, 0
  %limit.word = extractvalue [6 x i64] %words, 3
  %count = extractvalue [6 x i64] %words, 4
  %adjacent = extractvalue [6 x i64] %words, 5
  %source = inttoptr i64 %address to ptr
  %limit = trunc i64 %limit.word to {int}
  %before = mul i64 %count, %part
  %through = add i64 %before, %count
  %begin = udiv i64 %before, %parts
  %end = udiv i64 %through, %parts
  br label %runs
runs:
  %i = phi i64 [%begin, %start], [%next, %scan]
  %left = sub i64 %end, %i
  %row = udiv i64 %i, %adjacent
  %column = urem i64 %i, %adjacent
  %more = icmp sgt i64 %left, 0
  br i1 %more, label %axes, label %done
axes:
  %axis = phi i64 [3, %runs], [%outer.axis, %step]
  %rest = phi i64 [%row, %runs], [%outer.rest, %step]
  %offset = phi i64 [%column, %runs], [%outer.offset, %step]
  %placed = icmp eq i64 %rest, 0
  br i1 %placed, label %scan, label %step
step:
  %pair.place = getelementptr [2 x i64], ptr %job, i64 %axis
  %pair = load [2 x i64], ptr %pair.place
  %size = extractvalue [2 x i64] %pair, 0
  %stride = extractvalue [2 x i64] %pair, 1
  %index = urem i64 %rest, %size
  %skipped = mul i64 %index, %stride
  %outer.axis = add i64 %axis, 1
  %outer.rest = udiv i64 %rest, %size
  %outer.offset = add i64 %offset, %skipped
  br label %axes
scan:
  %room = sub i64 %adjacent, %column
  %length = call i64 @llvm.smin.i64(i64 %room, i64 %left)
  %run = getelementptr {int}, ptr %source, i64 %offset
  %top = call {int} @largest(ptr %run, i64 %length)
  %next = add i64 %i, %length
  %beyond = icmp sgt {int} %top, %limit
  br i1 %beyond, label %found, label %runs
found:
  %verdict = getelementptr i64, ptr %job, i64 1
  store atomic i32 1, ptr %verdict monotonic, align 8
  br label %done
done:
  ret void
}}

define i32 @check(ptr %job) {{
  %verdict = getelementptr i64, ptr %job, i64 1
  store i32 0, ptr %verdict
  call i32 @on_threads(ptr %job)
  %status = load i32, ptr %verdict
  ret i32 %status
}}
"""


@cache
def _code(width: int) -> compiler.Code:
    bits, lanes = 8 * width, _STEP_BYTES // width
    names = {"int": f"i{bits}", "vector": f"<{lanes} x i{bits}>", "suffix": f"v{lanes}i{bits}"}
    assembly = _ASSEMBLY.format(**names, lanes=lanes, unsigned=2 ** (bits - 1) - 1)
    return compiler.compile_assembly(assembly + on_threads("part", 2))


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
    return [type.numel, max(axes[0][0], 1), *(word for axis in axes[1:] for word in axis)]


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
