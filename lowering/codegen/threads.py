"""Divides a kernel's items among threads, as its schedule says."""

from collections.abc import Callable
from typing import Any

from fxdnn.dialects.kernel.schedules import Schedule
from fxdnn.dialects.native.builder import Function, Index, Type, Value, Values, expansion, least
from fxdnn.dialects.support.sizes import Size
from fxdnn.lowering.codegen.frame import Frame, KernelFunction
from fxdnn.lowering.codegen.micro_kernels import covering


def split(
    frame: Frame,
    schedule: Schedule,
    count: Callable[[KernelFunction], Index],
    cost: Size,
    work: Callable[[KernelFunction, Value, Value], None],
) -> None:
    """`Frame.parallel` on whole grains of items."""
    grain = schedule["grain"]

    def in_grains(function: KernelFunction, begin: Value, end: Value) -> None:
        work(function, begin * grain, end if grain == 1 else function.index(least(end * grain, count(function))))

    frame.parallel(lambda function: covering(count(function), grain), cost, in_grains, schedule["parallel_from"])


def team(function: Function) -> tuple[Value, Value]:
    """In the work of `split`: which thread this is, and how many there are."""
    return function.step("thread", (), Type("i64"), is_pure=True), function.step(
        "threads", (), Type("i64"), is_pure=True
    )


@expansion("thread")
def _thread(function: Any, _: Type) -> Value:
    return function.team[0]


@expansion("threads")
def _threads(function: Any, _: Type) -> Value:
    return function.team[1]


def barrier(function: Function) -> None:
    function.step("barrier", ())


@expansion("barrier")
def _barrier(function: Function, _: None) -> None:
    function.call("GOMP_barrier", ())


def runs(
    begin: Value, end: Value, length: Index, body: Callable[[Value, Value, Value], object], most: int | None = None
) -> None:
    """Covers a range of items, which lie in lines of `length`, with `body(line, first, count)`."""
    begin.function.around("runs", (begin, end, length, most), ("i64",) * 3, body)


@expansion("runs")
def _runs(
    function: Function, _: None, begin: Index, end: Index, length: Index, most: int | None, body: Callable[..., Any]
) -> None:
    # The place is carried along: LLVM keeps no running pointer to an address that comes of a division by a variable.
    def run(item: Value, line: Value, first: Value) -> tuple[Value, Values]:
        count: Any = least(end - item, length - first)
        count = count if most is None else covering(count, covering(count, most))
        body(line, first, count)
        wraps = (first + count).eq(length)
        return item + count < end, [item + count, wraps.select(line + 1, line), wraps.select(0, first + count)]

    def all_runs() -> None:
        function.repeat(None, run, [start, start // length, start % length])

    start = function.index(begin)
    function.when(start < end, all_runs)
