"""Generates `kernel.bags`. It checks all indices and offsets, and then each thread pools its bags of every table.

Tables that differ only in their addresses and lengths share their code, in a loop over them.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import Any

from xdsl.ir import SSAValue

from fxdnn.dialects import fx, kernel, vec
from fxdnn.dialects.kernel.isa import Isa
from fxdnn.dialects.kernel.schedules import Schedule
from fxdnn.dialects.native.builder import Index, Value, Values, greatest, least
from fxdnn.dialects.native.dtypes import REGISTER, convert
from fxdnn.dialects.support.types import TensorType, tensor
from fxdnn.lowering.codegen.frame import Frame, KernelFunction
from fxdnn.lowering.codegen.registry import generates
from fxdnn.lowering.codegen.threads import split
from fxdnn.lowering.codegen.vectors import Lanes, vector_loop
from fxdnn.lowering.codegen.views import View

_ROW_COST = 32
"""Finding a row takes about as long as adding so many of its elements."""


def _ends_at_last_offset(op: fx.EmbeddingBagOp) -> bool:
    """PyTorch's fastest kernel stops there. Its others give any further indices to the last bag."""
    adjacent = all(tensor(v).strides[-1] == 1 for v in (op.weight, op.per_sample_weights or op.weight))
    is_fastest = adjacent and op.mode != "max" and op.type.dtype != "f64" and op.padding_idx is None
    return op.include_last_offset and is_fastest


class _Lookup:
    """One `fx.embedding_bag` of the definition."""

    def __init__(self, definition: kernel.BagsOp, number: int) -> None:
        self.number, self.op = number, definition.lookups[number]
        operands: dict[str, Any] = {k: v for k, v in self.op.arguments.items() if isinstance(v, SSAValue)}
        self.buffers: dict[str, tuple[int, TensorType]] = {k: (v.index, tensor(v)) for k, v in operands.items()}
        self.buffers["result"] = len(definition.inputs) + number, definition.outputs[number]

    @property
    def code(self) -> Hashable:
        """Is the same for lookups that can share their code."""
        op, types = self.op, {name: type for name, (_, type) in self.buffers.items()}
        # A view takes no steps along an axis of size 1.
        layouts = tuple((name, t.dtype, t.strides, *(size == 1 for size in t.shape)) for name, t in types.items())
        return layouts, op.type.shape, op.mode, op.include_last_offset, op.padding_idx is None

    def particulars(self, function: KernelFunction) -> dict[str, Index]:
        op = self.op
        found: dict[str, Index] = {name: function.buffer(position) for name, (position, _) in self.buffers.items()}
        found["rows"] = function.size(tensor(op.weight).shape[0])
        found["length"] = function.size(tensor(op.indices).shape[-1])
        return found | {"padding": op.padding_idx or 0, "number": self.number}


def _picked(function: KernelFunction, number: Value, choices: Sequence[Values], first: int = 0) -> Values:
    """One of the choices, by bisection."""
    if len(choices) == 1:
        return choices[0]
    half = len(choices) // 2
    low = function.scope(lambda: _picked(function, number, choices[:half], first))
    high = function.scope(lambda: _picked(function, number, choices[half:], first + half))
    return function.nest("if", (number < first + half,), low, high, like=choices[0])


class _Table:
    """Emits the code of a lookup, or of several whose particulars are known only when it runs."""

    def __init__(self, function: KernelFunction, model: _Lookup, particulars: dict[str, Any], lanes: int) -> None:
        self._function, self._op, self._lanes = function, model.op, lanes
        self._views = {
            name: View.of(function, *buffer)._replace(base=particulars[name]) for name, buffer in model.buffers.items()
        }
        self._rows, self._padding, self.number = (particulars[name] for name in ("rows", "padding", "number"))
        self._length: Index = particulars["length"]
        """Of all indices, or of each bag if there are no offsets."""
        self._bags = function.size(model.op.bags)

    def _integers(self, name: str, *indices: Index, active: Lanes | None = None) -> Value:
        return self._views[name].load(active or Lanes(), *indices).to("i64")

    def _any(self, name: str, count: Index, test: Callable[[Index, Lanes], Value]) -> Value:
        """Whether the test holds anywhere along the operand's last axis. Lanes beyond its end read zero."""
        is_long = self._views[name].strides[-1] == 1 and not (isinstance(count, int) and count < self._lanes)
        lanes = self._lanes if is_long else 1
        none = [self._function.constant(0, "i1", lanes)]
        return vector_loop(self._function, count, lanes, lambda i, on, found: [found | test(i, on)], none)[0].any()

    def has_bad_offsets(self) -> Value:
        if self._op.offsets is None:
            return self._function.index(self._length).eq(0)
        last = self._bags - int(not self._op.include_last_offset)

        def falls(i: Index, active: Lanes) -> Value:
            return self._integers("offsets", i, active=active) > self._integers("offsets", i + 1, active=active)

        outside = self._integers("offsets", 0).ne(0) | (self._integers("offsets", last) > self._length)
        return outside | self._any("offsets", last, falls)

    def has_bad_index(self) -> Value:
        """The offsets must be good."""

        def among(count: Index, *bag: Index) -> Value:
            return self._any(
                "indices", count, lambda i, on: ~self._integers("indices", *bag, i, active=on).below(self._rows)
            )

        if self._op.offsets is not None:
            return among(self._integers("offsets", self._bags) if _ends_at_last_offset(self._op) else self._length)
        none = [self._function.constant(0, "i1")]
        return self._function.loop(0, self._bags, 1, lambda bag, found: [found | among(self._length, bag)], none)[0]

    def _extent(self, bag: Index) -> tuple[Index, Index, Index]:
        """A bag's first position, the one after its last, and what eager divides its sum by if none is padding."""
        if self._op.offsets is None:
            return 0, self._length, self._length
        start, following = self._integers("offsets", bag), self._function.index(bag + 1)
        stop = self._integers("offsets", least(following, self._bags - int(not self._op.include_last_offset)))
        end = (following < self._bags).select(stop, self._length)
        return start, stop if _ends_at_last_offset(self._op) else end, end - start

    def _later_index(self, bag: Index, position: Index, distance: int) -> Value:
        """One that comes about so many later. It may be unchecked, and serves only to prefetch."""
        if self._op.offsets is not None:
            return self._integers("indices", least(position + distance, self._length - 1))
        return self._integers("indices", least(bag + greatest(distance // self._length, 1), self._bags - 1), position)

    def pool(self, bag: Index, schedule: Schedule) -> None:
        function, op, table, dtype = self._function, self._op, self._views["weight"], self._op.type.dtype
        (start, stop, size), row = self._extent(bag), () if op.offsets else (bag,)
        width, kind = function.size(op.type.shape[1]), REGISTER[dtype]

        def columns(column: Index, active: Lanes) -> None:
            def add(position: Index, total: Value, count: Value) -> Values:
                if schedule["prefetch"]:
                    table.prefetch(active.width, self._later_index(bag, position, schedule["prefetch"]), column)
                index = self._integers("indices", *row, position)
                value = table.load(active, index, column)
                if op.mode == "max":
                    # As in eager, only a NaN that comes first stays.
                    new = count.eq(0).select(value, (value > total).select(value, total))
                elif op.per_sample_weights is not None:
                    new = value.mul_add(self._views["per_sample_weights"].load(Lanes(), *row, position), total)
                else:
                    new = total + value
                if op.padding_idx is None:
                    return [new, count + 1]
                counts = index.ne(self._padding)
                return [counts.select(new, total), counts.select(count + 1, count)]

            zeros = [function.constant(0, kind, active.width), function.index(0)]
            total, count = function.loop(start, stop, 1, add, zeros)
            if op.mode == "mean":
                divisor = function.index(greatest(size if op.padding_idx is None else count, 1))
                total = convert(total, dtype) / convert(divisor, dtype)
            self._views["result"].store(active, convert(total, dtype), bag, column)

        vectors = (
            max(min(schedule["vectors"], width // self._lanes), 1) if isinstance(width, int) else schedule["vectors"]
        )
        vector_loop(function, width, self._lanes, columns, unroll=vectors)


def _each_table(
    function: KernelFunction, alike: Sequence[_Lookup], lanes: int, body: Callable[..., Any], carried: Values = ()
) -> Values:
    """Runs `body(table, *carried)` for lookups that share their code."""
    particulars = [lookup.particulars(function) for lookup in alike]
    varying = [name for name in particulars[0] if len({each[name] for each in particulars}) > 1]
    choices = [[function.index(each[name]) for name in varying] for each in particulars]

    def turn(table: Index, *values: Value) -> Any:
        picked = dict(zip(varying, _picked(function, function.index(table), choices), strict=True))
        return body(_Table(function, alike[0], particulars[0] | picked, lanes), *values)

    return function.loop(0, len(alike), 1, turn, carried)


@generates(kernel.BagsOp)
def generate(definition: kernel.BagsOp, isa: Isa, schedule: Schedule) -> vec.KernelOp:
    frame, by_code = Frame(definition), defaultdict(list)
    for number in range(len(definition.lookups)):
        lookup = _Lookup(definition, number)
        by_code[lookup.code].append(lookup)

    def check(table: _Table, status: Value) -> Values:
        def unless(is_bad: Callable[[], Value], cause: int, status: Value) -> Value:
            failure = table.number * kernel.CAUSES + cause
            return frame.entry.when(status.eq(0), lambda: [is_bad().select(failure, status)], [status])[0]

        status = unless(table.has_bad_offsets, kernel.BAD_OFFSETS, status)
        return [unless(table.has_bad_index, kernel.BAD_INDEX_IN_BAG, status)]

    def work(function: KernelFunction, begin: Value, end: Value) -> None:
        def pool(table: _Table) -> None:
            function.loop(begin, end, 1, lambda bag: table.pool(bag, schedule))

        for alike in by_code.values():
            _each_table(function, alike, isa.lanes, pool)

    def check_all() -> Values:
        carried: Values = [frame.entry.index(0)]
        for alike in by_code.values():
            carried = _each_table(frame.entry, alike, isa.lanes, check, carried)
        return carried

    lookups = definition.lookups
    # Without a bag, there may be no offset to read.
    (status,) = frame.entry.when(frame.entry.size(lookups[0].bags) > 0, check_all, [frame.entry.index(0)])
    cost = sum((tensor(op.indices).numel + op.bags) * (op.type.shape[1] + _ROW_COST) for op in lookups)
    frame.entry.when(status.eq(0), partial(split, frame, schedule, lambda f: f.size(lookups[0].bags), cost, work))
    return frame.finish(status.to("i32"))
