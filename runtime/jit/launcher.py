"""Issues many native calls with one call from Python: a run of ops, or calls side by side on the threads."""

import ctypes
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

from fxdnn.runtime.jit import compiler
from fxdnn.runtime.native import NativeCall

_ARGUMENTS = 4
_FAILED = 3
_NO_SLOT = -1
COMMAND_WORDS = 6
Words = ctypes.Array[ctypes.c_int64]

# A group is 64-bit words: the number of commands, the threads, a status and the command that gave it. Each
# command is a function, its arguments and a slot. Thread t runs the commands t, t + threads and so on.
#
# @ops runs the launches `first` to `end` of a call list's table. A launch's kind picks a count and commands.
# A command that has a slot adds the slot's address, a base plus a size, to its second argument.
_ASSEMBLY = """
%command = type {ptr, i64, i64, i64, i64, i64}
%group = type {i64, i64, i64, i64, [0 x %command]}
%list = type {i64, [0 x %command]}
%frame = type {ptr, ptr, ptr, ptr, i64, i64}

define i32 @ops(ptr %memory, i64 %first, i64 %end) {
start:
  %frame = load %frame, ptr %memory
  %table = extractvalue %frame %frame, 0
  %lists = extractvalue %frame %frame, 1
  %sizes = extractvalue %frame %frame, 2
  %bases = extractvalue %frame %frame, 3
  br label %launches
launches:
  %launch = phi i64 [%first, %start], [%next.launch, %commands]
  %more.launches = icmp slt i64 %launch, %end
  br i1 %more.launches, label %find, label %done
find:
  %next.launch = add i64 %launch, 1
  %row.place = getelementptr [2 x i64], ptr %table, i64 %launch
  %row = load [2 x i64], ptr %row.place
  %kind = extractvalue [2 x i64] %row, 0
  %slots.index = extractvalue [2 x i64] %row, 1
  %slots = getelementptr i64, ptr %table, i64 %slots.index
  %list.place = getelementptr ptr, ptr %lists, i64 %kind
  %list = load ptr, ptr %list.place
  %in.python = icmp eq ptr %list, null
  br i1 %in.python, label %stop, label %commands
commands:
  %i = phi i64 [0, %find], [%next, %store], [%next, %call]
  %count = load i64, ptr %list
  %more = icmp slt i64 %i, %count
  br i1 %more, label %read, label %launches
read:
  %next = add i64 %i, 1
  %place = getelementptr %list, ptr %list, i64 0, i32 1, i64 %i
  %command = load %command, ptr %place
  %function = extractvalue %command %command, 0
  %a = extractvalue %command %command, 1
  %given = extractvalue %command %command, 2
  %c = extractvalue %command %command, 3
  %d = extractvalue %command %command, 4
  %slot = extractvalue %command %command, 5
  %plain = icmp slt i64 %slot, 0
  br i1 %plain, label %call, label %address
address:
  %pair.place = getelementptr [2 x i64], ptr %slots, i64 %slot
  %pair = load [2 x i64], ptr %pair.place
  %base.index = extractvalue [2 x i64] %pair, 0
  %size.index = extractvalue [2 x i64] %pair, 1
  %base.place = getelementptr i64, ptr %bases, i64 %base.index
  %size.place = getelementptr i64, ptr %sizes, i64 %size.index
  %base = load i64, ptr %base.place
  %size = load i64, ptr %size.place
  %buffer = add i64 %base, %size
  %sum = add i64 %buffer, %given
  %stores = icmp eq ptr %function, null
  br i1 %stores, label %store, label %call
store:
  %target = inttoptr i64 %a to ptr
  store i64 %sum, ptr %target
  br label %commands
call:
  %b = phi i64 [%given, %read], [%sum, %address]
  %status = call i32 %function(i64 %a, i64 %b, i64 %c, i64 %d)
  %fine = icmp eq i32 %status, 0
  br i1 %fine, label %commands, label %stop
stop:
  %result = phi i32 [-1, %find], [%status, %call]
  %failed = phi i64 [0, %find], [%i, %call]
  %launch.place = getelementptr %frame, ptr %memory, i64 0, i32 4
  %failed.place = getelementptr %frame, ptr %memory, i64 0, i32 5
  store i64 %launch, ptr %launch.place
  store i64 %failed, ptr %failed.place
  ret i32 %result
done:
  ret i32 0
}

define internal void @commands(ptr %group, i64 %first, i64 %step) {
start:
  %count = load i64, ptr %group
  br label %test
test:
  %i = phi i64 [%first, %start], [%next, %call]
  %more = icmp slt i64 %i, %count
  br i1 %more, label %call, label %done
call:
  %place = getelementptr %group, ptr %group, i64 0, i32 4, i64 %i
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
  %status.place = getelementptr %group, ptr %group, i64 0, i32 2
  %failed.place = getelementptr %group, ptr %group, i64 0, i32 3
  store i64 %wide, ptr %status.place
  store i64 %i, ptr %failed.place
  br label %done
done:
  ret void
}

define i32 @run(ptr %group) {
  %status.place = getelementptr %group, ptr %group, i64 0, i32 2
  store i64 0, ptr %status.place
  call i32 @on_threads(ptr %group)
  %status = load i32, ptr %status.place
  ret i32 %status
}
"""


def on_threads(part: str, word: int) -> str:
    """Assembly for `@on_threads(job)`. It calls `part(job, thread, threads)` on as many as the job's `word` says."""
    return f"""
declare void @GOMP_parallel(ptr, ptr, i32, i32)
declare i32 @omp_get_thread_num()
declare i32 @omp_get_num_threads()

define internal void @share(ptr %job) {{
  %thread = call i32 @omp_get_thread_num()
  %threads = call i32 @omp_get_num_threads()
  %part = sext i32 %thread to i64
  %parts = sext i32 %threads to i64
  call void @{part}(ptr %job, i64 %part, i64 %parts)
  ret void
}}

define i32 @on_threads(ptr %job) {{
  %threads.place = getelementptr i64, ptr %job, i64 {word}
  %threads = load i32, ptr %threads.place
  %alone = icmp eq i32 %threads, 1
  br i1 %alone, label %serial, label %parallel
serial:
  call void @{part}(ptr %job, i64 0, i64 1)
  ret i32 0
parallel:
  call void @GOMP_parallel(ptr @share, ptr %job, i32 %threads, i32 0)
  ret i32 0
}}
"""


@cache
def _code() -> compiler.Code:
    return compiler.compile_assembly(_ASSEMBLY + on_threads("commands", 1))


@cache
def ops_runner() -> Callable[[int, int, int], int]:
    """Runs a frame's launches from the first to before the last. Returns 0 unless it stops earlier."""
    prototype = ctypes.CFUNCTYPE(ctypes.c_int32, ctypes.c_void_p, ctypes.c_int64, ctypes.c_int64)
    return prototype(address_of(_code().function("ops")))


class Frame:
    """The tables that `ops_runner` reads."""

    def __init__(self, table: Words, command_lists: list[int], sizes: list[int], bases: Words) -> None:
        self._tables = (table, words_of(command_lists), words_of(sizes), bases)
        self._words = words_of([*map(ctypes.addressof, self._tables), 0, 0])
        self.address = ctypes.addressof(self._words)

    @property
    def stop(self) -> list[int]:
        """The launch at which the runner last stopped, and the command."""
        return self._words[-2:]


def words_of(numbers: Sequence[int]) -> Words:
    words = (ctypes.c_int64 * len(numbers))()
    words[:] = numbers  # type: ignore[call-overload]
    return words


def address_of(function: Any) -> int:
    return ctypes.c_void_p.from_address(ctypes.addressof(function)).value or 0


def can_launch_natively(call: NativeCall) -> bool:
    """Whether it is a C function of a few pointers and integers."""
    words = all(isinstance(argument, ctypes.Array | ctypes.c_void_p | ctypes.c_int) for argument in call.arguments)
    return words and len(call.arguments) <= _ARGUMENTS and hasattr(call.function, "restype")


def _word(argument: ctypes.Array[ctypes.Structure] | ctypes.c_void_p | ctypes.c_int) -> int:
    return ctypes.addressof(argument) if isinstance(argument, ctypes.Array) else argument.value or 0


def command_of(call: NativeCall) -> list[int]:
    unused = [0] * (_ARGUMENTS - len(call.arguments))
    return [address_of(call.function), *map(_word, call.arguments), *unused, _NO_SLOT]


class CallGroup(NativeCall):
    """With several threads, the calls must not depend on each other, and each must keep to one thread."""

    def __init__(self, calls: Sequence[NativeCall], threads: int = 1) -> None:
        self.calls = calls
        self._words = words_of([len(calls), threads, 0, 0, *(word for call in calls for word in command_of(call))])
        self.function = _code().function("run")
        self.arguments = (ctypes.c_void_p(ctypes.addressof(self._words)),)

    def failure(self, status: int) -> Exception:
        return self.calls[self._words[_FAILED]].failure(status)
