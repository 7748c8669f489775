"""The code behind a kernel's parallel regions. It keeps one of OpenMP's open for a run of kernels.

Kernels are written against GNU's interface, and linked to this whichever runtime there is. While a region is open, its
first thread, the leader, runs all that is serial, and posts each `GOMP_parallel` as a job for the whole team.

The team goes through numbered rounds. Waiting threads spin for a moment, and then meet at OpenMP's barrier, which
sleeps as the user's settings say. All must come to a barrier, so one word decides each round, and its first writer
wins: the leader writes `2 * round`, for "go", and a thread that is tired of waiting `2 * round + 1`, for "meet".
"""

import ctypes
import re
from collections.abc import Callable
from functools import cache

from fxdnn.dialects.native.assembly import assembly as spelled
from fxdnn.dialects.native.basic_blocks import flattened
from fxdnn.dialects.native.builder import Function, Value, Values
from fxdnn.runtime import openmp
from fxdnn.runtime.jit.jobs import address_of, word

SPINS = 1 << 15
"""The loads after which a thread stops spinning. They take about as long as a sleep and a wake-up: some 10 µs."""

EXPORTS = {
    "GOMP_parallel": "parallel",
    "GOMP_barrier": "barrier",
    "omp_get_thread_num": "thread",
    "omp_get_num_threads": "threads",
    "together": "together",
}
"""For each name that other code may call, the function here."""

# A team's words lie in three cache lines: those that the leader posts, the count of finished shares, and its own.
_DECISION, _POSTED, _FUNCTION, _DATA = range(4)
_FINISHED = 16
_ROUND, _EXPECTED, _SIZE, _JOBS, _BODY, _ARGUMENT = range(32, 38)

_COMMON = """
declare void @key()
define i64 @together(ptr %body, ptr %argument, i64 %opens) nounwind {
  %team = alloca [40 x i64], align 128
  %jobs = call i64 @with_team(ptr %team, ptr %body, ptr %argument, i64 %opens)
  ret i64 %jobs
}
define i1 @is_set(ptr %address) nounwind {
  %result = icmp ne ptr %address, null
  ret i1 %result
}
define i64 @acquire(ptr %word) nounwind {
  %value = load atomic i64, ptr %word acquire, align 8
  ret i64 %value
}
define void @count_up(ptr %word) nounwind {
  atomicrmw add ptr %word, i64 1 release
  ret void
}
define i64 @replace(ptr %word, i64 %old, i64 %new) nounwind {
  %pair = cmpxchg ptr %word, i64 %old, i64 %new acq_rel acquire
  %found = extractvalue {i64, i1} %pair, 0
  %won = extractvalue {i64, i1} %pair, 1
  %now = select i1 %won, i64 %new, i64 %found
  ret i64 %now
}
"""
_NUMBERS = """
declare i32 @omp_get_thread_num()
declare i32 @omp_get_num_threads()
define i32 @thread() nounwind {
  %number = tail call i32 @omp_get_thread_num()
  ret i32 %number
}
define i32 @threads() nounwind {
  %number = tail call i32 @omp_get_num_threads()
  ret i32 %number
}
"""
_GNU = """
declare void @GOMP_parallel(ptr, ptr, i32, i32)
declare void @GOMP_barrier()
define void @region(ptr %function, ptr %data, i32 %limit) nounwind {
  call void @GOMP_parallel(ptr %function, ptr %data, i32 %limit, i32 0)
  ret void
}
define void @barrier() nounwind {
  call void @GOMP_barrier()
  ret void
}
"""
# LLVM's and Intel's have GNU's entry points too, but not on Windows.
_KMP = r"""
@source = private constant [23 x i8] c";unknown;unknown;0;0;;\00"
@place = private constant {i32, i32, i32, i32, ptr} {i32 0, i32 2, i32 0, i32 22, ptr @source}
declare i32 @__kmpc_global_thread_num(ptr)
declare void @__kmpc_push_num_threads(ptr, i32, i32)
declare void @__kmpc_fork_call(ptr, i32, ptr, ...)
declare void @__kmpc_barrier(ptr, i32)
define void @microtask(ptr %global, ptr %local, ptr %function, ptr %data) nounwind {
  call void %function(ptr %data)
  ret void
}
define void @region(ptr %function, ptr %data, i32 %limit) nounwind {
  %thread = call i32 @__kmpc_global_thread_num(ptr @place)
  %all = icmp eq i32 %limit, 0
  br i1 %all, label %fork, label %some
some:
  call void @__kmpc_push_num_threads(ptr @place, i32 %thread, i32 %limit)
  br label %fork
fork:
  call void (ptr, i32, ptr, ...) @__kmpc_fork_call(ptr @place, i32 2, ptr @microtask, ptr %function, ptr %data)
  ret void
}
define void @barrier() nounwind {
  %thread = call i32 @__kmpc_global_thread_num(ptr @place)
  call void @__kmpc_barrier(ptr @place, i32 %thread)
  ret void
}
"""
_ONE_THREAD = """
define i32 @thread() nounwind { ret i32 0 }
define i32 @threads() nounwind { ret i32 1 }
define void @barrier() nounwind { ret void }
define void @region(ptr %function, ptr %data, i32 %limit) nounwind {
  call void %function(ptr %data)
  ret void
}
"""
_INTERFACES = {"gnu": _NUMBERS + _GNU, "kmp": _NUMBERS + _KMP, None: _ONE_THREAD}


def _at(team: Value, position: int) -> Value:
    return team.advanced(8 * position)


def _address(function: Function, name: str) -> Value:
    return Value(function, "ptr", literal=name)


def _add(team: Value, position: int, amount: Value | int) -> Value:
    _at(team, position).store(total := word(team, position) + amount)
    return total


def _spin(address: Value, until: Value) -> Value:
    """Whether a word that only grows reached a value soon enough."""
    function = address.function

    def look(spins: Value, _: Value) -> tuple[Value, Values]:
        is_there = function.call("acquire", (address,), "i64") >= until
        return ~is_there & (spins < SPINS), [spins + 1, is_there]

    return function.repeat(None, look, [function.index(0), function.constant(0, "i1")])[1]


def _enter(team: Value, round: Value, *, meet: bool) -> None:
    """Proposes a decision, and follows the one that holds. A later round's tells that this one's was "go"."""
    function, decision = team.function, _at(team, _DECISION)
    seen = function.call("acquire", (decision,), "i64")

    def propose() -> Values:
        return [function.call("replace", (decision, seen, 2 * round + int(meet)), "i64")]

    (decided,) = function.when(seen < 2 * round, propose, [seen])
    function.when(decided.eq(2 * round + 1), lambda: function.call("barrier", ()))


def _post(team: Value, share: Value, data: Value) -> None:
    round = _add(team, _ROUND, 1)
    for position, value in (_FUNCTION, share), (_DATA, data), (_POSTED, round):
        _at(team, position).store(value)
    _enter(team, round, meet=False)


def _parallel() -> Function:
    """`GOMP_parallel`."""
    function = Function("parallel", ("ptr", "ptr", "i32", "i32"))
    share, data, limit, _ = function.parameters
    key, no = _address(function, "key"), function.constant(0, "i1")

    def hand_out() -> None:
        _post(team, share, data)
        function.call(share, (data,))
        is_done = _spin(_at(team, _FINISHED), _add(team, _EXPECTED, word(team, _SIZE) - 1))
        # A round without a job, to which each thread comes when it has done its share.
        function.when(~is_done, lambda: _enter(team, _add(team, _ROUND, 1), meet=True))

    def in_run() -> Values:
        _add(team, _JOBS, 1)
        size = word(team, _SIZE)
        fits = (size > 1) & (limit.eq(0) | (size <= limit.to("i64")))
        function.when(fits, hand_out)
        function.when(size.eq(1), lambda: function.call(share, (data,)))
        return [fits | size.eq(1)]

    team = function.call("PyThread_tss_get", (key,), "ptr")
    (is_done,) = function.when(function.call("is_set", (team,), "i1"), in_run, [no])
    function.when(~is_done, lambda: function.call("region", (share, data, limit)))
    return function


def _member() -> Function:
    """What each thread of an open region runs."""
    function = Function("member", ("ptr",))
    (team,) = function.parameters

    def lead() -> None:
        _at(team, _SIZE).store(size := function.call("threads", (), "i32").to("i64"))
        function.call(word(team, _BODY, "ptr"), (word(team, _ARGUMENT, "ptr"),))
        function.when(size > 1, lambda: _post(team, function.index(0), team))

    def follow(round: Value) -> tuple[Value, Values]:
        def work() -> None:
            function.call(word(team, _FUNCTION, "ptr"), (word(team, _DATA, "ptr"),))
            function.call("count_up", (_at(team, _FINISHED),))

        def take_job() -> Values:
            goes_on = word(team, _FUNCTION).ne(0)
            function.when(goes_on, work)
            return [goes_on]

        _spin(_at(team, _DECISION), 2 * round)
        _enter(team, round, meet=True)
        has_job = function.call("acquire", (_at(team, _POSTED),), "i64").eq(round)
        return function.when(has_job, take_job, [function.constant(1, "i1")])[0], [round + 1]

    is_leader = function.call("thread", (), "i32").eq(0)
    function.when(is_leader, lead)
    function.repeat(~is_leader, follow, [function.index(1)])
    return function


def _with_team() -> Function:
    """`together(body, argument, opens)` runs the body, in one region if `opens`. It gives the number of its jobs."""
    function = Function("with_team", ("ptr", "ptr", "ptr", "i64"))
    team, body, argument, opens = function.parameters
    for position in _DECISION, _POSTED, _FINISHED, _ROUND, _EXPECTED, _SIZE, _JOBS:
        _at(team, position).store(function.index(0))
    _at(team, _BODY).store(body)
    _at(team, _ARGUMENT).store(argument)
    key, everyone = _address(function, "key"), function.constant(0, "i32")
    outer = function.call("PyThread_tss_get", (key,), "ptr")
    function.call("PyThread_tss_set", (key, team), "i32")
    function.when(opens.ne(0), lambda: function.call("region", (_address(function, "member"), team, everyone)))
    function.when(opens.eq(0), lambda: function.call(body, (argument,)))
    function.call("PyThread_tss_set", (key, outer), "i32")
    return function.returning(word(team, _JOBS))


def assembly() -> str:
    written = _COMMON + _INTERFACES[openmp.INTERFACE]
    defined = "|".join(re.findall(r"(?m)^define \w+ @(\w+)", written))
    built = spelled(flattened(_parallel(), _member(), _with_team()))
    return written + re.sub(rf'(?m)^declare \w+ @"({defined})".*$', "", built)


def _python(name: str) -> Callable[..., int]:
    return ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.c_void_p)((name, ctypes.pythonapi))


@cache
def _key() -> int:
    """That of the calling thread's team. Python's thread-specific storage is portable, and needs no GIL."""
    key = _python("PyThread_tss_alloc")(None)
    _python("PyThread_tss_create")(key)
    return key


def imports() -> dict[str, int]:
    """The addresses of what `assembly` declares."""
    names = re.findall(r"(?m)^declare \w+ @(\w+)", _INTERFACES[openmp.INTERFACE])
    storage = {name: _python(name) for name in ("PyThread_tss_get", "PyThread_tss_set")}
    functions = storage | {name: openmp.function(name) for name in names}
    return {"key": _key(), **{name: address_of(function) for name, function in functions.items()}}
