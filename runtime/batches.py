"""Issues many native calls with one call from Python: one after another, or side by side on the threads."""

import ctypes
from collections.abc import Sequence
from functools import cache

from fxdnn.runtime import jit
from fxdnn.runtime.native import NativeCall

_ARGUMENTS = 4
_FAILED = 3

# A batch is 64-bit words: the number of commands, the threads, a status and the command that gave it. Each
# command is a function and its arguments. Thread t runs the commands t, t + threads and so on.
_ASSEMBLY = """
declare void @GOMP_parallel(ptr, ptr, i32, i32)
declare i32 @omp_get_thread_num()
declare i32 @omp_get_num_threads()

%command = type {ptr, i64, i64, i64, i64}
%batch = type {i64, i64, i64, i64, [0 x %command]}

define internal void @commands(ptr %batch, i64 %first, i64 %step) {
start:
  %count = load i64, ptr %batch
  br label %test
test:
  %i = phi i64 [%first, %start], [%next, %call]
  %more = icmp slt i64 %i, %count
  br i1 %more, label %call, label %done
call:
  %place = getelementptr %batch, ptr %batch, i64 0, i32 4, i64 %i
  %command = load %command, ptr %place
  %function = extractvalue %command %command, 0
  %a = extractvalue %command %command, 1
  %b = extractvalue %command %command, 2
  %c = extractvalue %command %command, 3
  %d = extractvalue %command %command, 4
  %status = call i32 %function(i64 %a, i64 %b, i64 %c, i64 %d)
  %next = add i64 %i, %step
  %fine = icmp eq i32 %status, 0
  br i1 %fine, label %test, label %failed
failed:
  %wide = sext i32 %status to i64
  %status.place = getelementptr %batch, ptr %batch, i64 0, i32 2
  %failed.place = getelementptr %batch, ptr %batch, i64 0, i32 3
  store i64 %wide, ptr %status.place
  store i64 %i, ptr %failed.place
  br label %done
done:
  ret void
}

define internal void @share(ptr %batch) {
  %thread = call i32 @omp_get_thread_num()
  %threads = call i32 @omp_get_num_threads()
  %first = sext i32 %thread to i64
  %step = sext i32 %threads to i64
  call void @commands(ptr %batch, i64 %first, i64 %step)
  ret void
}

define i32 @run(ptr %batch) {
  %threads.place = getelementptr %batch, ptr %batch, i64 0, i32 1
  %status.place = getelementptr %batch, ptr %batch, i64 0, i32 2
  store i64 0, ptr %status.place
  %threads = load i32, ptr %threads.place
  %alone = icmp eq i32 %threads, 1
  br i1 %alone, label %serial, label %parallel
serial:
  call void @commands(ptr %batch, i64 0, i64 1)
  br label %done
parallel:
  call void @GOMP_parallel(ptr @share, ptr %batch, i32 %threads, i32 0)
  br label %done
done:
  %status = load i32, ptr %status.place
  ret i32 %status
}
"""


@cache
def _code() -> jit.Code:
    return jit.compile_assembly(_ASSEMBLY)


def can_batch(call: NativeCall) -> bool:
    """Whether it is a C function of a few pointers and integers."""
    words = all(isinstance(argument, ctypes.Array | ctypes.c_void_p | ctypes.c_int) for argument in call.arguments)
    return words and len(call.arguments) <= _ARGUMENTS and hasattr(call.function, "restype")


def _word(argument: ctypes.Array[ctypes.Structure] | ctypes.c_void_p | ctypes.c_int) -> int:
    return ctypes.addressof(argument) if isinstance(argument, ctypes.Array) else argument.value or 0


class Batch(NativeCall):
    """With several threads, the calls must not depend on each other, and each must keep to one thread."""

    def __init__(self, calls: Sequence[NativeCall], threads: int = 1) -> None:
        self.calls = calls
        words = [len(calls), threads, 0, 0]
        for call in calls:
            words += [ctypes.cast(call.function, ctypes.c_void_p).value or 0, *map(_word, call.arguments)]  # type: ignore[arg-type]
            words += [0] * (_ARGUMENTS - len(call.arguments))
        self._words = (ctypes.c_int64 * len(words))(*words)
        self.function = _code().function("run")
        self.arguments = (ctypes.c_void_p(ctypes.addressof(self._words)),)

    def failure(self, status: int) -> Exception:
        return self.calls[self._words[_FAILED]].failure(status)
