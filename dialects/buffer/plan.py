"""Reads from a bufferized function where each value lies, and refuses a use of memory that is not the op's to use."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from enum import Enum, auto
from functools import cache, partial
from itertools import accumulate
from types import SimpleNamespace
from typing import Any, NamedTuple

from xdsl.dialects import func
from xdsl.dialects.builtin import UnregisteredOp
from xdsl.ir import Attribute, BlockArgument, Operation, SSAValue

from fxdnn.dialects import fx, onednn
from fxdnn.dialects.buffer.ops import WRITTEN, AllocOp, DeallocOp, MaterializeOp, ViewOp
from fxdnn.dialects.functions import WEIGHT, argument_attribute, is_prepare_call, returned
from fxdnn.dialects.fx.memory import PlacedConcat
from fxdnn.dialects.support.base import SignatureOp
from fxdnn.dialects.support.blocks import MisplacedOp
from fxdnn.dialects.support.errors import FxdnnError, at
from fxdnn.dialects.support.size_table import Evaluated, SizeTable
from fxdnn.dialects.support.sizes import Bindings, Expr, Size, evaluate, is_data_dependent, parse_size, quotient
from fxdnn.dialects.support.types import DTYPES, TensorType, symbols_of, tensor

_Span = tuple[TensorType, Size]
"""A tensor, and its offset in bytes."""
_OVERLAP_WORK: Any = 10**6
"""How many candidates the search for a shared element may try."""


class Home(Enum):
    ARENA = auto()
    FRESH = auto()
    """Allocated on each call, since it outlives the call or its storage can be seen."""
    GIVEN = auto()
    """An argument, or a result of one of PyTorch's kernels."""
    CONSTANT = auto()
    """A weight or a prepared value."""


@dataclass(eq=False)
class Buffer:
    type: Attribute
    home: Home
    register: int
    first: int
    """The first step of its live range; -1 if it is there before the call."""
    last: int


class Place(NamedTuple):
    buffer: Buffer
    offset: Size
    """In bytes."""


class MisusedBuffer(MisplacedOp, FxdnnError):
    """The verifier's error, or the runtime's where it takes a size to see it."""

    def __init__(self, op: Operation, problem: str) -> None:
        name = op.op_name.data if isinstance(op, UnregisteredOp) else op.name
        super().__init__(op, f"{name}{at(op.location)} {problem}")


def depends_on_data(op: SignatureOp) -> bool:
    """Whether the op needs a size or a number that is not known when the call begins."""
    return any(map(is_data_dependent, op.symbols.union(*map(symbols_of, op.operand_types))))


def concat_slots(op: PlacedConcat) -> list[tuple[TensorType, Size]]:
    """The type of each part's slice of the result, and its offset in elements."""
    result, parts = op.type, [tensor(part) for part in op.parts]
    starts = accumulate((part.shape[op.dim] for part in parts), initial=0)
    return [
        (TensorType.of(part.dtype, part.shape, result.strides), start * result.strides[op.dim])
        for part, start in zip(parts, starts, strict=False)
    ]


class MemoryPlan:
    """`is_native` says which ops write into memory that they are given. Without it, the text is believed."""

    def __init__(self, function: func.FuncOp, is_native: Callable[[Operation], bool] | None = None) -> None:
        block, marks = function.body.block, function.arg_attrs or ()
        self.arguments = block.args
        self.written = [arg.index for arg, mark in zip(block.args, marks, strict=False) if WRITTEN in mark.data]
        marked = argument_attribute(function, WEIGHT).keys() - self.written
        self.weights = [arg.index for arg in block.args if arg.index in marked]
        self.results = returned(block)
        self.ops: list[SignatureOp] = []
        """The steps of a call: the ops that compute."""
        self.measures: list[fx.MeasureOp] = []
        """What runs before a call is planned."""
        self.places: dict[SSAValue, Place] = {}
        self.buffers: list[Buffer] = []
        self.owners: dict[SSAValue, Buffer] = {}
        """The values that are a whole buffer, and not a view of one."""
        self.in_place: dict[Operation, frozenset[int]] = {}
        """The operands that already lie in their op's result: parts of a concat, or what a sum adds to."""
        self.materialized_in: dict[int, None] = {}
        """The arguments that native ops write."""
        self.extent = cache(_extent)
        self._live: set[Buffer] = set()
        self._materializing: list[MaterializeOp] = []
        """Those of the latest step."""
        self._filled: set[SSAValue] = set()
        self._unfilled: dict[Buffer, Operation] = {}
        self._borrowed: dict[Buffer, list[SSAValue]] = {}
        """The values into whose memory a result of PyTorch's may point."""
        self._checks: dict[Hashable, Callable[[Bindings], None]] = {}
        """Those that wait for a shape."""
        self.sizes = SizeTable()
        """Those that the checks need. Whoever runs the function adds its own."""
        self._bounds: dict[tuple[int, ...], tuple[Operation, SSAValue]] = {}
        """By the numbers of its start, its span and its buffer's size, each tensor that a shape may push outside."""
        for arg in block.args:
            self._add_buffer(arg, Home.CONSTANT if arg.index in marked else Home.GIVEN, -1)
        self.prepare_call = next((op for op in block.ops if isinstance(op, func.CallOp) and is_prepare_call(op)), None)
        if self.prepare_call:
            self._add_prepared(self.prepare_call)
        for op in block.ops:
            if op.next_op is None:
                self._check_operands(op, kept=op.operands)
            elif op is not self.prepare_call:
                self._add(op, is_native)
        for alloc in self._unfilled.values():
            raise MisusedBuffer(alloc, "makes a buffer that nothing is materialized in")
        for buffer in self._live:
            buffer.last = len(self.ops)

    def _add_buffer(self, value: SSAValue, home: Home, first: int) -> Buffer:
        buffer = self.owners[value] = Buffer(value.type, home, len(self.buffers), first, first)
        self.buffers.append(buffer)
        self.places[value] = Place(buffer, 0)
        self._live.add(buffer)
        return buffer

    def _add_prepared(self, call: func.CallOp) -> None:
        on_weights = all(v in self.owners and self.owners[v].home is Home.CONSTANT for v in call.operands)
        if not on_weights or any(map(symbols_of, call.result_types)):
            raise MisusedBuffer(call, "of @prepare must take weights that are not written, and give fixed shapes")
        for result in call.results:
            self._add_buffer(result, Home.CONSTANT, -1)

    def _add(self, op: Operation, is_native: Callable[[Operation], bool] | None) -> None:
        match op:
            case AllocOp():
                self._unfilled[self._add_buffer(op.result, Home.FRESH if op.fresh else Home.ARENA, len(self.ops))] = op
            case ViewOp() if depends_on_data(op):
                raise MisusedBuffer(op, "has a size that depends on data")
            case ViewOp():
                buffer, start = self._live_place(op, op.operands[0])
                self.places[op.result] = Place(buffer, start + op.offset * DTYPES[op.type.dtype].bytes)
                self._add_bounds(op, op.result)
            case MaterializeOp():
                if op not in self._materializing:
                    raise MisusedBuffer(op, "must directly follow the op that computes its value")
            case DeallocOp():
                if op.x not in self.owners or (buffer := self.owners[op.x]).first < 0:
                    raise MisusedBuffer(op, "cannot free a view, an argument or a prepared value")
                if buffer not in self._live:
                    raise MisusedBuffer(op, f"uses {_name(op.x)} after its buffer is deallocated")
                self._live.remove(buffer)
                buffer.last = len(self.ops) - 1
            case fx.MarkerOp():
                pass
            case fx.MeasureOp():
                self.measures.append(op)
            case SignatureOp() if not isinstance(op, fx.GraphOp):
                self._add_step(op, is_native)
            case _:
                raise MisusedBuffer(op, "cannot be run")

    def _add_step(self, op: SignatureOp, is_native: Callable[[Operation], bool] | None) -> None:
        self._materializing = []
        following = op.next_op
        while isinstance(following, MaterializeOp) and following.operands[0].owner is op:
            self._materializing.append(following)
            following = following.next_op
        native = is_native(op) if is_native else bool(self._materializing)
        if self._materializing and not native:
            raise MisusedBuffer(op, "runs on PyTorch's kernel, which allocates its results; materialize none of them")
        if native and depends_on_data(op):
            raise MisusedBuffer(op, "has a size that depends on data")
        self._add_effects(op, native)
        for materialize in self._materializing:
            self._materialize(materialize, op)
        for value in (*op.operands, *op.results) if native else ():
            if symbols_of(value.type) and not isinstance(value, BlockArgument):  # A size may turn out negative.
                self._add_bounds(op, value)
        self.ops.append(op)

    def _add_effects(self, op: SignatureOp, native: bool) -> None:
        """Checks what the op reads, writes and keeps, and notes the results that it allocates."""
        aliases: Sequence[tuple[int, int]] = [(0, 0)] if isinstance(op, fx.ViewOp | fx.WriteOp) else ()
        writes: Sequence[int] = [0] if isinstance(op, fx.WriteOp) else ()
        kept: Sequence[SSAValue] = ()
        if isinstance(op, fx.CallOp):
            aliases, writes, kept = op.aliases, op.writes, op.exposed
        self._check_operands(op, kept)
        for buffer in (self.places[value].buffer for index in writes for value in self._reached(op.operands[index])):
            if buffer.first < 0 and buffer.register not in self.written:
                raise MisusedBuffer(op, f"writes to a prepared value, or to an argument that is not marked {WRITTEN}")
        placed = [materialize.operands[0] for materialize in self._materializing]
        for result in op.results:
            if result not in placed:
                self._add_buffer(result, Home.FRESH if native else Home.GIVEN, len(self.ops))
        for index, operand in aliases:
            if op.results[index] in self.owners:
                lenders = self._borrowed.setdefault(self.owners[op.results[index]], [])
                lenders += self._reached(op.operands[operand])

    def _reached(self, value: SSAValue) -> list[SSAValue]:
        """The value, and one in each other buffer that it may point into."""
        return [value, *dict.fromkeys(self._borrowed.get(self.places[value].buffer, ()))]

    def _live_place(self, op: Operation, value: SSAValue) -> Place:
        if value not in self.places:
            raise MisusedBuffer(op, f"uses {_name(value)} before its definition")
        if any(self.places[reached].buffer not in self._live for reached in self._reached(value)):
            raise MisusedBuffer(op, f"uses {_name(value)} after its buffer is deallocated")
        return self.places[value]

    def _check_operands(self, op: Operation, kept: Sequence[SSAValue]) -> None:
        for value in op.operands:
            self._live_place(op, value)
            if isinstance((chain := _viewed(value))[-1].owner, AllocOp) and self._filled.isdisjoint(chain):
                raise MisusedBuffer(op, f"reads {_name(value)} before anything is materialized in it")
        for value in kept:
            for buffer in (self.places[reached].buffer for reached in self._reached(value)):
                if buffer.home is Home.ARENA:
                    raise MisusedBuffer(op, f"lets {_name(value)} escape from the arena; allocate it with fresh = true")
                if buffer.home is Home.CONSTANT and buffer.register >= len(self.arguments):
                    raise MisusedBuffer(op, f"lets the prepared value {_name(value)} escape; copy it first")

    def _materialize(self, materialize: MaterializeOp, op: SignatureOp) -> None:
        result, destination = materialize.operands
        self.places[result] = self._live_place(materialize, destination)
        if not result.has_one_use():
            raise MisusedBuffer(materialize, f"must be the only use of {_name(result)}; use its destination instead")
        if (buffer := self.places[result].buffer).first < 0 and buffer.register in self.written:
            self._add_write(op, buffer)
        elif not isinstance(_viewed(destination)[-1].owner, AllocOp):
            raise MisusedBuffer(materialize, f"needs a destination that buffer.alloc made, or that is marked {WRITTEN}")
        self._unfilled.pop(self.places[result].buffer, None)
        self._filled.add(destination)
        self._add_overlaps(op, result)

    def _add_write(self, op: SignatureOp, argument: Buffer) -> None:
        """Any two arguments that are no weights may overlap."""
        self.materialized_in[argument.register] = None
        placed = [value for value in (*op.operands, *op.results) if value in self.places]
        for other in (value for each in placed for value in self._reached(each)):
            if (buffer := self.places[other].buffer) is not argument and buffer.first < 0 and buffer.home is Home.GIVEN:
                raise MisusedBuffer(op, f"writes its result into an argument that may overlap {_name(other)}")

    def _add_overlaps(self, op: SignatureOp, result: SSAValue) -> None:
        """Notes the operands that lie in place, and pairs what the op writes with all else of its in that buffer."""
        (buffer, start), type = self.places[result], tensor(result)
        slots: dict[int, _Span] = {}
        if isinstance(op, PlacedConcat):
            width = DTYPES[type.dtype].bytes
            slots = {index: (slot, start + offset * width) for index, (slot, offset) in enumerate(concat_slots(op))}
        elif isinstance(op, onednn.PostOpsOp) and op.accumulator is not None:
            slots = {list(op.operands).index(op.accumulator): (type, start)}
        self.in_place[op] = in_place = frozenset(
            index
            for index, (slot, offset) in slots.items()
            if op.operands[index].type == slot and self.places[op.operands[index]] == (buffer, offset)
        )
        written = [(type, start)]
        if isinstance(op, PlacedConcat):
            written = [slot for index, slot in slots.items() if index not in in_place]
        others = [v for index, value in enumerate(op.operands) if index not in in_place for v in self._reached(value)]
        others += [other for other in op.results if other is not result and other in self.places]
        for other in others:
            if (place := self.places[other]).buffer is buffer:
                for span in written:
                    spans = (span, (tensor(other), place.offset))
                    is_fixed = not any(type.symbols or isinstance(offset, Expr) for type, offset in spans)
                    if not _are_always_apart(*spans):
                        self._check(spans, partial(_check_apart, op, other, spans), now=is_fixed)

    def start(self, value: SSAValue) -> Size:
        """The value's offset in bytes. That of a tensor without elements is 0, since it may lie anywhere."""
        offset = self.places[value].offset
        return offset and offset * self.extent(value.type)[0]

    def _add_bounds(self, op: Operation, value: SSAValue) -> None:
        sizes = (self.start(value), self.extent(value.type)[1], self.extent(self.places[value].buffer.type)[1])
        if all(isinstance(size, int) for size in sizes):
            _check_inside(op, value, sizes, {})
        else:
            self._bounds.setdefault(tuple(map(self.sizes.number, sizes)), (op, value))

    def _check(self, key: Hashable, check: Callable[[Bindings], None], *, now: bool) -> None:
        if now:
            check({})
        else:
            self._checks.setdefault(key, check)

    def check_sizes(self, symbols: Bindings, earlier: Evaluated | None = None) -> Evaluated:
        """The sizes at one shape, if there each view lies inside its buffer, and no op overwrites what it reads."""
        evaluated = _, sizes = self.sizes.evaluate(symbols, earlier)
        for start, span, room in self._bounds:
            if not 0 <= sizes[start] <= sizes[start] + sizes[span] <= sizes[room]:
                _check_inside(*self._bounds[start, span, room], (sizes[start], sizes[span], sizes[room]), symbols)
        for check in self._checks.values():
            check(symbols)
        return evaluated


def _viewed(value: SSAValue) -> list[SSAValue]:
    """The value, what it is a view of, and so on."""
    chain = [value]
    while isinstance(view := chain[-1].owner, ViewOp):
        chain.append(view.operands[0])
    return chain


def _name(value: SSAValue) -> str:
    return f"%{value.name_hint}" if value.name_hint else "a value"


def _extent(type: TensorType) -> tuple[Size, Size]:
    """1 if the type has elements and else 0, and the bytes that it spans."""
    count = type.numel
    filled = parse_size(f"min(1, abs({count}))") if isinstance(count, Expr) else min(1, count)
    return filled, filled * type.nbytes


def _check_inside(op: Operation, value: SSAValue, sizes: Sequence[Size], symbols: Bindings) -> None:
    start, span, room = [evaluate(size, symbols) for size in sizes]
    if not 0 <= start <= start + span <= room:
        view = f"{tensor(value).bound(symbols).text} at bytes {start} to {start + span} of {room}"
        raise MisusedBuffer(op, f"needs a view that leaves its tensor: {view}")


def _are_always_apart(first: _Span, second: _Span) -> bool:
    """Spares each new shape the search among the parts of a concat, which may be many results of one op."""
    (a, start), (b, other) = first, second
    if a.packing or b.packing:
        return False
    if a == b and isinstance(parts := quotient(other - start, a.nbytes), int):
        return parts != 0
    # Each may keep to its own columns of rows that are equally far apart.
    steps = [[stride * DTYPES[type.dtype].bytes for stride in type.strides] for type in (a, b)]

    def width(type: TensorType, steps: Sequence[Size], row: int) -> Size:
        within = ((n - 1) * step for n, step in zip(type.shape, steps, strict=True) if quotient(step, row) is None)
        return sum(within, DTYPES[type.dtype].bytes)

    def keep_columns(row: int) -> bool:
        left, right, distance = width(a, steps[0], row), width(b, steps[1], row), other - start
        if isinstance(left, int) and isinstance(right, int) and isinstance(distance, int):
            return 0 < left <= distance % row <= row - right and right > 0
        return False

    return any(keep_columns(row) for row in steps[0] if isinstance(row, int) and row > 0)


def _check_apart(op: Operation, other: SSAValue, spans: Sequence[_Span], symbols: Bindings) -> None:
    """Compares elements and not ranges of bytes, since the parts of a concat interleave."""
    import numpy  # It is slow to load, and few functions come here.

    def array(type: TensorType, offset: int) -> Any:
        width = DTYPES[type.dtype].bytes
        layout = {"shape": type.shape, "strides": tuple(stride * width for stride in type.strides)}
        if type.packing:
            layout = {"shape": (evaluate(type.nbytes, {}) // width,)}
        # Only addresses are compared, so none need be mapped.
        interface = {"version": 3, "typestr": f"|V{width}", "data": (width + offset, True), **layout}
        return numpy.asarray(SimpleNamespace(__array_interface__=interface))

    bound = [(type.bound(symbols), evaluate(offset, symbols)) for type, offset in spans]
    if any(0 in type.shape for type, _ in bound):
        return
    with suppress(numpy.exceptions.TooHardError):
        if not numpy.shares_memory(array(*bound[0]), array(*bound[1]), max_work=_OVERLAP_WORK):
            return
    raise MisusedBuffer(op, f"writes its result over {_name(other)}; only a sum can overwrite what it adds to")
