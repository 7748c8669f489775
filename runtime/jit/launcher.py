"""Issues many native calls with one call from Python: a run of ops, or calls side by side on the threads."""

import ctypes
from collections.abc import Callable, Sequence
from functools import cache

from fxdnn.dialects.native.builder import Function, Index, Value, Values, least
from fxdnn.runtime.jit import compiler
from fxdnn.runtime.jit.jobs import address_of, job_function, word
from fxdnn.runtime.native import NativeCall

_ARGUMENTS = 4
_THREADS, _STATUS, _FAILED = 1, 2, 3
_NO_SLOT = -1
_TEAM = 6
"""A frame's word that points at a run's first launch, its end, its status, and then a word for each launch: whether
the run that starts there is better off without a region."""
COMMAND_WORDS = 6
Words = ctypes.Array[ctypes.c_int64]


def _until_failure(first: Value, end: Value, step: Index, body: Callable[[Value], Value]) -> tuple[Value, Value]:
    """Runs `body` over a range until it gives a status. Returns that or 0, and the item that ran last."""

    def turn(item: Value, _: Value) -> tuple[Value, Values]:
        status = body(item)
        return status.eq(0) & (item + step < end), [item + step, status]

    following, status = first.function.repeat(first < end, turn, [first, first.function.constant(0, "i32")])
    return status, following - step


def _call(command: Value, added: Index = 0) -> Value:
    """A command is a function, its arguments and a slot. `added` goes to its second argument."""
    a, b, c, d = (word(command, 1 + n) for n in range(_ARGUMENTS))
    return command.function.call(word(command, 0, "ptr"), (a, b + added, c, d), "i32")


def _run_commands(group: Value, thread: Value, threads: Value) -> None:
    """A group is the number of commands, the threads, a status, the command that gave it, and the commands.

    Thread t runs the commands t, t + threads and so on.
    """
    commands = group.advanced(8 * (_FAILED + 1))
    status, last = _until_failure(
        thread, word(group, 0), threads, lambda n: _call(commands.advanced(n * (8 * COMMAND_WORDS)))
    )

    def report() -> None:
        group.advanced(8 * _STATUS).store(status.to("i64"))
        group.advanced(8 * _FAILED).store(last)

    group.function.when(status.ne(0), report)


def _run_launches() -> Function:
    """Runs the launches `first` to `end` of a call list's table. A launch's kind picks a count and commands.

    A command that has a slot adds the slot's address, a base plus a size, to its second argument. One without a
    function stores that sum where its first argument says.
    """
    function = Function("launches", ("ptr", "i64", "i64"))
    frame, first, end = function.parameters
    table, lists, sizes, bases = (word(frame, n, "ptr") for n in range(4))
    zero, fine = function.index(0), function.constant(0, "i32")

    def launch(number: Value) -> Value:
        kind, slots = word(table, 3 * number), table.advanced(word(table, 3 * number + 1) * 8)

        def run(command: Value) -> Value:
            slot, stores = word(command, COMMAND_WORDS - 1), word(command, 0).eq(0)
            (address,) = function.when(
                slot >= 0, lambda: [word(bases, word(slots, 2 * slot)) + word(sizes, word(slots, 2 * slot + 1))], [zero]
            )
            function.when(stores, lambda: word(command, 1, "ptr").store(word(command, 2) + address))
            return function.when(~stores, lambda: [_call(command, address)], [fine])[0]

        def natively() -> Values:
            commands = word(lists, kind, "ptr")
            return _until_failure(
                zero, word(commands, 0), 1, lambda n: run(commands.advanced(n * (8 * COMMAND_WORDS) + 8))
            )

        def report() -> None:
            frame.advanced(8 * 4).store(number)
            frame.advanced(8 * 5).store(last)

        # A launch without commands runs in Python.
        status, last = function.when(word(lists, kind).ne(0), natively, [fine.like(-1), zero])
        function.when(status.ne(0), report)
        return status

    return function.returning(_until_failure(first, end, 1, launch)[0])


def _run_in_teams() -> Function:
    """`_run_launches`, with one parallel region for each run of kernels.

    That pays if they would start two or more, which depends on the sizes. So a run goes by what it did last time.
    """
    function = Function("ops", ("ptr", "i64", "i64"))
    frame, first, end = function.parameters
    table, team, fine = word(frame, 0, "ptr"), word(frame, _TEAM, "ptr"), function.constant(0, "i32")
    body = function.helper("kernels", ())
    own = word(body.parameters[0], _TEAM, "ptr")
    own.advanced(16).store(body.call("launches", (body.parameters[0], word(own, 0), word(own, 1)), "i32"))

    def run(start: Value, _: Value) -> tuple[Value, Values]:
        stop = function.index(least(word(table, 3 * start + 2), end))

        def together() -> Values:
            team.store(start)
            team.advanced(8).store(stop)
            opens, kernels = word(team, 3 + start).eq(0).select(1, 0), Value(function, "ptr", literal=body.name)
            jobs = function.call("together", (kernels, frame, opens), "i64")
            team.advanced(8 * (3 + start)).store((jobs < 2).select(1, 0))
            return [word(team, 2, "i32")]

        is_alone = stop.eq(start + 1)
        alone = function.when(is_alone, lambda: [function.call("launches", (frame, start, stop), "i32")], [fine])
        (status,) = function.when(~is_alone, together, alone)
        return status.eq(0) & (stop < end), [stop, status]

    return function.returning(function.repeat(first < end, run, [first, fine])[1])


@cache
def _code() -> compiler.Code:
    group = job_function("run", _run_commands, _THREADS, _STATUS)
    return compiler.compile_functions(_run_launches(), _run_in_teams(), group)


@cache
def ops_runner() -> Callable[[int, int, int], int]:
    """Runs a frame's launches from the first to before the last. Returns 0 unless it stops earlier."""
    prototype = ctypes.CFUNCTYPE(ctypes.c_int32, ctypes.c_void_p, ctypes.c_int64, ctypes.c_int64)
    return prototype(address_of(_code().function("ops")))


class Frame:
    """The tables that `ops_runner` reads."""

    def __init__(self, table: Words, command_lists: list[int], sizes: list[int], bases: Words) -> None:
        self.sizes = words_of(sizes)
        self._tables = (table, words_of(command_lists), self.sizes, bases)
        self._team = (ctypes.c_int64 * (3 + len(table) // 3))()
        self._words = words_of([*map(ctypes.addressof, self._tables), 0, 0, ctypes.addressof(self._team)])
        self.address = ctypes.addressof(self._words)

    @property
    def stop(self) -> list[int]:
        """The launch at which the runner last stopped, and the command."""
        return self._words[4:_TEAM]


def words_of(numbers: Sequence[int]) -> Words:
    words = (ctypes.c_int64 * len(numbers))()
    words[:] = numbers  # type: ignore[call-overload]
    return words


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
        self._words = words_of([len(calls), threads, 0, 0, *(part for call in calls for part in command_of(call))])
        self.function = _code().function("run")
        self.arguments = (ctypes.c_void_p(ctypes.addressof(self._words)),)

    def failure(self, status: int) -> Exception:
        return self.calls[self._words[_FAILED]].failure(status)
