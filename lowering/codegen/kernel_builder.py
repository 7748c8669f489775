"""The public way to write the loops of a `GeneratedOp`: a thin layer, with checks, over what our generators use."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from xdsl.ir import BlockArgument, SSAValue

from fxdnn.dialects import kernel, vec
from fxdnn.dialects.kernel.custom import takes_tail
from fxdnn.dialects.kernel.isa import Isa
from fxdnn.dialects.kernel.schedules import Schedule
from fxdnn.dialects.native.builder import LINE, Index, Scope, Step, Value, Values, greatest, least, values_in
from fxdnn.dialects.support.errors import FxdnnError
from fxdnn.dialects.support.sizes import Expr
from fxdnn.dialects.support.types import TensorType, size_in_bytes
from fxdnn.lowering.codegen.frame import Frame, KernelFunction
from fxdnn.lowering.codegen.micro_kernels import Sums, Tile, covering, multiply
from fxdnn.lowering.codegen.places import Buffer, Place, as_index, buffer_of
from fxdnn.lowering.codegen.reducers import REDUCERS, reduced
from fxdnn.lowering.codegen.threads import split
from fxdnn.lowering.codegen.vectors import Lanes, first_lanes, vector_loop

_REDUCTIONS = ("sum", "max")
_UNROLLS = (1, 2, 4, 8)


def _require(condition: object, message: str) -> None:
    if not condition:
        raise FxdnnError(message)


def _leaves(nest: Any, like: Any) -> Iterator[Any]:
    if not isinstance(like, list | tuple):
        _require(isinstance(nest, Value | int | float), f"a body must return what it carries, not {nest!r:.40}")
        yield nest
        return
    fits = isinstance(nest, list | tuple) and len(nest) == len(like)
    _require(fits, f"a body must return a list of {len(like)}, as it carries")
    for part, model in zip(nest, like, strict=True):
        yield from _leaves(part, model)


def _nested(values: Iterator[Value], like: Any) -> Any:
    return [_nested(values, part) for part in like] if isinstance(like, list | tuple) else next(values)


def _needed(steps: Sequence[Step], item: Any) -> list[Step]:
    wanted, found = set(values_in(item)), []
    for step in reversed(steps):
        if not wanted.isdisjoint(values_in(step.result)):
            found.append(step)
            wanted.update(values_in(step.arguments))
    return found[::-1]


def _check_scopes(scope: Scope, outer: set[Value], tensors: Values) -> None:
    """Python lets a value leave the function in which it was made, which a loop's cannot."""
    visible = {*outer, *scope.arguments}

    def check(items: Any) -> None:
        _require(
            all(value in visible or value.literal is not None for value in values_in(items)),
            "a value is used outside the body that made it, or was loaded outside the parallel() that uses it",
        )

    for step in scope.steps:
        check(step.arguments)
        for inner in step.scopes:
            _check_scopes(inner, set(tensors) if step.name == "parallel" else visible, tensors)
        visible.update(values_in(step.result))
    check(scope.results)


class KernelBuilder:
    """Records the loops of one kernel. `docs/kernel-builder.md` describes each method."""

    def __init__(self, op: kernel.GeneratedOp, isa: Isa, schedule: Schedule) -> None:
        definition = op.parent_op()
        assert isinstance(definition, kernel.CustomOp), "a KernelBuilder takes the op that a generator is given"
        self._op, self._definition, self._isa, self._schedule = op, definition, isa, schedule
        self._frame = Frame(definition)
        self._function = self._frame.entry
        self._results: list[tuple[SSAValue, Buffer]] = []
        self._scratch: int | None = None
        """Inside `parallel`, the bytes that are taken."""

    def tensor(self, value: SSAValue, rank: int | None = None) -> Buffer:
        op = self._op
        if isinstance(value, BlockArgument) and value in op.operands:
            return buffer_of(self._function, value.index, value, rank, writable=False)
        _require(value in op.results, f"tensor() takes an operand or a result of the op, not {value!r:.40}")
        position = len(self._definition.inputs) + list[SSAValue](op.results).index(value)
        tail = self._definition.tail if takes_tail(op) else None
        self._results.append((value, buffer := buffer_of(self._function, position, value, rank, tail=tail)))
        return buffer

    def scratch(self, *shape: int, dtype: str = "f32") -> Buffer:
        if self._scratch is None:
            raise FxdnnError("scratch() belongs in the body of parallel()")
        _require(shape and all(type(size) is int and size > 0 for size in shape), "scratch() takes fixed sizes")
        type_, start = TensorType.of(dtype, shape), self._scratch
        self._scratch += covering(size_in_bytes(type_, {}), LINE) * LINE
        self._frame.reserve(self._scratch)
        return Buffer(self._function.scratch.advanced(start), type_, len(shape))

    def value(self, number: Any, kind: str | None = None) -> Value:
        """A number or a size as a scalar."""
        if isinstance(number, Value | Expr):
            made = number if isinstance(number, Value) else self._function.index(self._function.size(number))
            return made.to(kind or made.kind, unsigned=made.kind == "i1")
        return self._function.constant(number, kind or {bool: "i1", int: "i64"}.get(type(number), "f32"))

    def lanes(self, count: Index | None = None) -> Lanes:
        width = self._isa.lanes
        return Lanes(width) if count is None else first_lanes(least(self._index(count), width), width)

    def positions(self, first: Index, lanes: Lanes) -> Value:
        return lanes.offsets(self._function, 1) + self._index(first)

    def _index(self, item: Any) -> Index:
        index = as_index(self._function, item)
        _require(isinstance(index, int) or index.lanes == 1, "a count or a bound must be a scalar")
        return index

    def parallel(self, counts: Index | Sequence[Index], body: Callable[..., None], *, cost: Index) -> None:
        function = self._function
        _require(function.is_at_top, "parallel() cannot stand in the body of a loop, a branch or another parallel()")
        sizes = [self._index(count) for count in (counts if isinstance(counts, list | tuple) else [counts])]
        total: Any = math.prod(sizes)
        work_in_all = total * self._index(cost)
        # The threads share no values with the caller, so they compute again what it made of sizes and numbers.
        shared: list[Step] = []
        known = set(function.parameters)
        for step in function.body.steps:
            if step.is_pure and all(v in known or v.literal is not None for v in values_in(step.arguments)):
                shared.append(step)
                known.update(values_in(step.result))

        def count(function: KernelFunction) -> Index:
            function.again(_needed(shared, total))
            return total

        def one(item: Index) -> None:
            rest, indices = function.index(item), []
            for size in reversed(sizes[1:]):
                indices.append(rest % size)
                rest //= size
            body(rest, *reversed(indices))

        def work(function: KernelFunction, begin: Value, end: Value) -> None:
            function.again(shared)
            function.loop(begin, end, 1, one)

        self._scratch = 0
        split(self._frame, self._schedule, count, work_in_all, work)
        self._scratch = None

    def _start(self, carried: Any, lanes: int = 1) -> list[Value]:
        values = [] if carried is None else [self.value(leaf) for leaf in _leaves(carried, carried)]
        return [value.splat(max(lanes, value.lanes)) for value in values]

    def _next(self, returned: Any, carried: Any, old: Values) -> list[Value]:
        new = []
        for item, before in zip(() if carried is None else _leaves(returned, carried), old, strict=True):
            value = item if isinstance(item, Value) else before.like(item)
            fits = value.kind == before.kind and value.lanes in (1, before.lanes)
            found = f"{value.lanes} x {value.kind} for {before.lanes} x {before.kind}"
            _require(fits, f"a body returns {found}; start it with that kind and those lanes, as `v.like(0)` has")
            new.append(value.splat(before.lanes))
        return new

    def _turn(self, body: Callable[..., Any], arguments: Sequence[Any], carried: Any, old: Values) -> list[Value]:
        state = [] if carried is None else [_nested(iter(old), carried)]
        return self._next(body(*arguments, *state), carried, old)

    def loop(self, start: Index, stop: Index, body: Callable[..., Any], carried: Any = None, *, step: int = 1) -> Any:
        _require(type(step) is int and step > 0, "the step of a loop must be a fixed, positive integer")

        def turn(i: Index, *old: Value) -> Values:
            return self._turn(body, [self._function.index(i)], carried, old)

        values = self._function.loop(self._index(start), self._index(stop), step, turn, self._start(carried))
        return None if carried is None else _nested(iter(values), carried)

    def vector_loop(self, count: Index, body: Callable[..., Any], carried: Any = None, *, unroll: int = 1) -> Any:
        _require(unroll == 1 or carried is None, "a vector loop that carries values cannot be unrolled; use reduce()")
        values = self._vector_loop(count, body, carried, unroll)
        return None if carried is None else _nested(iter(values), carried)

    def _vector_loop(self, count: Index, body: Callable[..., Any], carried: Any, unroll: int, **more: Any) -> Values:
        _require(unroll in _UNROLLS, f"unroll must be 1, 2, 4 or 8, not {unroll!r}")
        function, width = self._function, self._isa.lanes

        def turn(i: Index, lanes: Lanes, *old: Value) -> Values:
            return list(map(lanes.keep, self._turn(body, [function.index(i), lanes], carried, old), old))

        start = self._start(carried, unroll * width)
        return vector_loop(function, greatest(self._index(count), 0), width, turn, start, unroll=unroll, **more)

    def when(self, test: Value | bool, body: Callable[[], Any], otherwise: Any = None) -> Any:
        is_flag = isinstance(test, bool) or (isinstance(test, Value) and (test.kind, test.lanes) == ("i1", 1))
        _require(is_flag, "when() takes a scalar comparison, such as i.eq(0); for lanes, use select() or any()")
        old = self._start(otherwise)
        values = self._function.when(test, lambda: self._next(body(), otherwise, old), old)
        return None if otherwise is None else _nested(iter(values), otherwise)

    def fold(self, reduction: str, vector: Value) -> Value:
        _require(reduction in _REDUCTIONS, f'a reduction is "sum" or "max", not {reduction!r}')
        return reduced(reduction, vector)

    def reduce(self, reduction: str, count: Index, body: Callable[[Value, Lanes], Value], *, unroll: int = 1) -> Value:
        _require(reduction in _REDUCTIONS, f'a reduction is "sum" or "max", not {reduction!r}')
        reducer = REDUCERS[reduction]

        def step(i: Value, lanes: Lanes, total: Value) -> Value:
            return reducer.combine(total, *self._next(body(i, lanes), total, [total]))

        def narrow(values: Values) -> Values:
            return [reduced(reduction, value, self._isa.lanes) for value in values]

        (total,) = self._vector_loop(count, step, float(reducer.start("f32")), unroll, narrow=narrow)
        return reduced(reduction, total)

    def tile(self, rows: int, vectors: int) -> Sums:
        return Tile(rows, vectors, self._isa.lanes).zeros(self._function)

    def matmul(
        self,
        sums: Sums,
        left: Sequence[Place],
        right: Place,
        depth: Index,
        *,
        columns: Index | None = None,
        unroll: int = 1,
    ) -> Sums:
        _require(len(left) == len(sums), f"matmul() has {len(sums)} rows of sums, but {len(left)} on the left")
        rows, panel, width = [place.stream(-1) for place in left], right.stream(-2), self._isa.lanes
        fits = {row.dtype for row in rows} == {"f32"} and panel.dtype in ("f32", "bf16", "f16")
        _require(fits, "matmul() takes f32 on the left, and f32, bf16 or f16 on the right")
        offsets = range(0, len(sums[0]) * width, width)
        masks = None if columns is None else [self.lanes(self._index(columns) - offset) for offset in offsets]
        return multiply(self._isa, sums, rows, panel, self._index(depth), unroll=unroll, columns=masks)

    def finish(self) -> vec.KernelOp:
        stored = {value for value, buffer in self._results if buffer.is_stored}
        for result in self._op.results:
            _require(result in stored, f"nothing is stored to result {result.index}")
        _check_scopes(self._function.body, set(), self._function.parameters)
        return self._frame.finish(self._function.constant(0, "i32"))
