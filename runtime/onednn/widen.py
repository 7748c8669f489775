"""Runs `onednn.widen`. Its operand may be packed, so it works on memory as it lies, whatever the shape."""

import ctypes
from functools import cache

from fxdnn.dialects import onednn
from fxdnn.dialects.support.sizes import evaluate
from fxdnn.dialects.support.types import tensor
from fxdnn.runtime.jit import compiler
from fxdnn.runtime.jit.launcher import on_threads
from fxdnn.runtime.native import NativeCall, Site

_PARALLEL_ELEMENTS = 1 << 15
_VECTOR = 32

# A job is 64-bit words: the op's three buffers, the number of elements, and the threads.
_ASSEMBLY = """
define internal void @part(ptr %job, i64 %part, i64 %parts) {{
start:
  %words = load [4 x i64], ptr %job
  %source.word = extractvalue [4 x i64] %words, 0
  %result.word = extractvalue [4 x i64] %words, 2
  %count = extractvalue [4 x i64] %words, 3
  %source = inttoptr i64 %source.word to ptr
  %result = inttoptr i64 %result.word to ptr
  %before = mul i64 %count, %part
  %through = add i64 %before, %count
  %begin = udiv i64 %before, %parts
  %end = udiv i64 %through, %parts
  br label %vectors
{vectors}
{scalars}
done:
  ret void
}}
"""
_LOOP = """
{name}:
  %{name}.i = phi i64 [{first}, %{entry}], [%{name}.next, %{name}.step]
  %{name}.next = add i64 %{name}.i, {n}
  %{name}.fits = icmp sle i64 %{name}.next, %end
  br i1 %{name}.fits, label %{name}.step, label %{exit}
{name}.step:
  %{name}.from = getelementptr i16, ptr %source, i64 %{name}.i
  %{name}.to = getelementptr float, ptr %result, i64 %{name}.i
  %{name}.narrow = load <{n} x {element}>, ptr %{name}.from, align 2
  %{name}.wide = fpext <{n} x {element}> %{name}.narrow to <{n} x float>
  store <{n} x float> %{name}.wide, ptr %{name}.to, align 4
  br label %{name}
"""


@cache
def _code(dtype: str) -> compiler.Code:
    element = {"bf16": "bfloat", "f16": "half"}[dtype]
    vectors = _LOOP.format(name="vectors", entry="start", first="%begin", exit="scalars", n=_VECTOR, element=element)
    scalars = _LOOP.format(name="scalars", entry="vectors", first="%vectors.i", exit="done", n=1, element=element)
    return compiler.compile_assembly(_ASSEMBLY.format(vectors=vectors, scalars=scalars) + on_threads("part", 4))


class WidenCall(NativeCall):
    def __init__(self, op: onednn.WidenOp, site: Site) -> None:
        count = evaluate(op.type.nbytes, site.symbols) // 4
        self._job = (ctypes.c_uint64 * 5)(0, 0, 0, count, site.threads if count >= _PARALLEL_ELEMENTS else 1)
        self.function = _code(tensor(op.weights).dtype).function("on_threads")
        self.arguments = (ctypes.c_void_p(ctypes.addressof(self._job)),)
        self.setters = {index: [(0, ctypes.addressof(self._job) + 8 * index, 0)] for index in range(3)}
