"""A function at one shape at a time: a flat list of calls, bound to their buffers."""

from __future__ import annotations

import weakref
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from functools import partial
from itertools import groupby
from operator import itemgetter
from typing import Any, NamedTuple

import torch
from xdsl.ir import SSAValue

from fxdnn.dialects import onednn
from fxdnn.dialects.base import SignatureOp
from fxdnn.dialects.errors import FxdnnError, at
from fxdnn.dialects.sizes import Bindings, Expr, Size, evaluate
from fxdnn.dialects.types import DTYPES, TensorType, tensor
from fxdnn.runtime import arena
from fxdnn.runtime.batches import Batch, can_batch
from fxdnn.runtime.kernels import KernelCall
from fxdnn.runtime.native import NATIVE, NativeCall, Site
from fxdnn.runtime.primitives import reorder_call
from fxdnn.runtime.resizing import Pointer, Variables
from fxdnn.runtime.schedule import Buffer, Home, Schedule, concat_slots, is_native
from fxdnn.runtime.tensors import TORCH_DTYPES, empty
from fxdnn.runtime.torch_steps import Getter, Registers, Step, TorchSteps
from fxdnn.runtime.weights import Prepared

_WORTH_A_BATCH = 4


class Address(NamedTuple):
    buffer: Buffer
    start: int
    """In bytes."""
    offset: Size = 0
    """What `start` is at any sizes."""


@dataclass
class Entry:
    """One op of a plan, and what it runs."""

    op: SignatureOp
    steps: list[Step | NativeCall] = field(default_factory=list)

    @property
    def implementation(self) -> str:
        return "+".join(dict.fromkeys(step.implementation for step in self.steps if isinstance(step, NativeCall)))


Observer = Callable[[Entry], AbstractContextManager[Any]]


def _point(pointers: Iterable[Pointer], address: int) -> None:
    for pointer in pointers:
        pointer.point(pointer.index, address + pointer.offset)


def _merged(steps: Iterable[Step | NativeCall]) -> list[Step]:
    """The steps, with each run of native calls as one."""

    def run_of(calls: Iterable[Any]) -> Step:
        calls = list(calls)
        if len(calls) >= _WORTH_A_BATCH and all(map(can_batch, calls)):
            calls = [Batch(calls)]
        bound = [(call.function, call.arguments, call) for call in calls]

        def run(registers: Registers) -> None:
            for function, arguments, call in bound:
                if status := function(*arguments):
                    raise call.failure(status)

        return run

    runs = groupby(steps, lambda step: isinstance(step, NativeCall))
    return [step for native, group in runs for step in ([run_of(group)] if native else group)]  # type: ignore[misc]


class Plan:
    """For one caller at a time. `attach` gives it an arena of at least `arena_bytes` before it runs."""

    def __init__(
        self, schedule: Schedule, site: Site, subprogram: Callable[[str], Callable[..., Any]], *, grows: bool = False
    ) -> None:
        """With `grows`, buffers get room for larger sizes."""
        self._schedule, self._site, self._subprogram = schedule, site, subprogram
        self._variables = variables = Variables()
        self._checked: set[tuple[Any, Any, Size]] = set()
        self._shifting: set[Buffer] = set()
        """The buffers with a pointer at a symbolic offset."""
        self._layouts: dict[TensorType, list[Any]] = {}
        self._pointers: dict[Buffer, list[Pointer]] = defaultdict(list)
        self._repacked: dict[tuple[Address, TensorType, TensorType], list[Pointer]] = defaultdict(list)
        self._sizes: dict[Buffer, int] = {}
        self._arena_values: dict[SSAValue, int] = {}
        self._arena_tensors: list[torch.Tensor] = []
        self._prepared: object = None
        self.arena: torch.Tensor | None = None
        # What is remade must not keep the plan alive, or its arena would wait for the cycle collector.
        this = weakref.proxy(self)
        self.entries = [Entry(op) for op in schedule.ops]
        for step, entry in enumerate(self.entries):
            op = entry.op
            if not is_native(op):
                make = partial(Plan._torch_step, this, op)
                entry.steps.append(variables.remade(make) if op in schedule.varying else make())
            elif any(0 not in site.type(result).shape for result in op.results):
                self._add_native(entry, step)
            else:
                variables.are_fixed |= op in schedule.varying
        self._results = [
            variables.remade(partial(Plan._getter, this, value))
            if value not in schedule.owners and schedule.varies(value)
            else self._getter(value)
            for value in schedule.results
        ]
        self._add_buffer_steps()
        self._steps = _merged(step for entry in self.entries for step in entry.steps)
        self._blank = [None] * (len(schedule.buffers) - len(schedule.arguments))
        for buffer in self._sizes:
            if isinstance(buffer.type, TensorType) and buffer.type.symbols and not variables.are_fixed:
                self._sizes[buffer] *= 2 if grows else 1
                variables.require(self._sizes[buffer] - buffer.type.nbytes)
        self.lifetimes = [arena.Lifetime(size, buffer.first, buffer.last) for buffer, size in self._sizes.items()]
        offsets, self.arena_bytes = arena.place(self.lifetimes)
        self._offsets = dict(zip(self._sizes, offsets, strict=True))

    def is_resizable(self, threads: int) -> bool:
        return not self._variables.are_fixed and threads == self._site.threads

    def resize(self, symbols: Bindings) -> bool:
        """Makes this the plan for other sizes, if they fit. That makes no primitive and moves no buffer."""
        if not self._variables.allow(symbols):
            return False
        self._site = self._site.at(symbols)
        self._variables.update(symbols)
        for type, layout in self._layouts.items():
            layout[:] = _layout(type.bound(symbols))
        if self.arena is not None:
            with torch.inference_mode(False):
                self._point_at_arena(self.arena, self._shifting & self._offsets.keys())
        if any(buffer.home is Home.CONSTANT for buffer in self._shifting):
            self._prepared = None
        return True

    def _torch_step(self, op: SignatureOp) -> Step:
        destinations = [self._schedule.places[result].buffer.register for result in op.results]
        return TorchSteps(self._site.symbols, self._getter, self._subprogram).step(op, destinations)

    def _address(self, value: SSAValue) -> Address:
        """Where a value starts. Makes sure that all of it lies inside its buffer."""
        buffer, offset = self._schedule.place(value)
        start, type = evaluate(offset, self._site.symbols), self._site.type(value)
        assert isinstance(buffer.type, TensorType)
        room: Any = buffer.type.bound(self._site.symbols).nbytes
        if 0 in type.shape:
            start = 0
        elif start < 0 or start + type.nbytes > room:
            raise FxdnnError(f"the view {type.text}{at(getattr(value.owner, 'location', type))} leaves its tensor")
        if buffer.home is Home.ARENA:
            self._sizes.setdefault(buffer, room)
        declared = tensor(value)
        if self._schedule.varies(value) and (view := (buffer.type, declared, offset)) not in self._checked:
            self._checked.add(view)
            self._variables.are_fixed |= 0 in type.shape
            spare = buffer.type.nbytes - offset - declared.nbytes
            self._variables.require(offset, spare, *(size - 1 for size in (*declared.shape, *buffer.type.shape)))
        return Address(buffer, start, offset)

    def _temporary(self, nbytes: Any, step: int) -> Address:
        buffer = Buffer(TensorType.of("ui8", (nbytes,)), Home.ARENA, -1, step, step)
        self._sizes[buffer] = nbytes
        return Address(buffer, 0)

    def _add_call(self, entry: Entry, step: int, call: NativeCall, addresses: Sequence[Address | None]) -> None:
        scratch = self._temporary(call.scratch_bytes, step) if call.scratch_bytes else None
        for index, address in enumerate((*addresses, scratch)):
            if address is not None:
                self._pointers[address.buffer].append(pointer := Pointer(call.point, index, address.start))
                if isinstance(address.offset, Expr):
                    self._variables.add_pointer(pointer, address.offset)
                    self._shifting.add(address.buffer)
        if isinstance(call, KernelCall):
            self._variables.add_kernel(call)
        else:
            self._variables.are_fixed |= entry.op in self._schedule.varying
        entry.steps.append(call)

    def _add_native(self, entry: Entry, step: int) -> None:
        op, site = entry.op, self._site
        operands, results = [self._address(v) for v in op.operands], [self._address(v) for v in op.results]

        def copy(value: SSAValue, type: TensorType, destination: Address) -> None:
            source = self._address(value)
            if (source[:2], site.type(value)) != (destination[:2], type) and 0 not in type.shape:
                self._add_call(entry, step, reorder_call(site.type(value), type, site), (source, destination))

        if isinstance(op, onednn.ConcatOp):
            (buffer, start, base), total = results[0], sum(site.type(part).shape[op.dim] for part in op.parts)
            if total != site.type(op.result).shape[op.dim]:
                raise FxdnnError(f"the parts of {op.name}{at(op.location)} do not add up to its result")
            for part, (slot, offset) in zip(op.parts, concat_slots(op), strict=True):
                if (part.type, self._schedule.place(part)) != (slot, (buffer, base + offset)):
                    self._variables.are_fixed |= op in self._schedule.varying
                    destination = Address(buffer, start + evaluate(offset, site.symbols), base + offset)
                    copy(part, slot.bound(site.symbols), destination)
            excess = sum(tensor(part).shape[op.dim] for part in op.parts) - op.type.shape[op.dim]
            self._variables.require(excess, excess * -1)
            return
        if isinstance(op, onednn.PostOpsOp) and op.accumulator is not None:
            copy(op.accumulator, site.type(op.result), results[0])
        call = NATIVE[type(op)](op, site)
        addresses: list[Address | None] = [*operands, *results]
        for index, layout in call.wanted_layouts.items():
            if operands[index][0].home is Home.CONSTANT:
                key = operands[index], site.type(op.operands[index]), layout
                self._repacked[key].append(Pointer(call.point, index, 0))
                addresses[index] = None
            else:
                converted = addresses[index] = self._temporary(layout.nbytes, step)
                copy(op.operands[index], layout, converted)
        self._add_call(entry, step, call, addresses)

    def _getter(self, value: SSAValue) -> Getter:
        """How a call gets the value as a tensor."""
        buffer = self._schedule.place(value).buffer
        if buffer.home is Home.ARENA:
            self._address(value)
            index, tensors = self._arena_values.setdefault(value, len(self._arena_values)), self._arena_tensors
            return lambda registers: tensors[index]
        if value in self._schedule.owners:
            return itemgetter(buffer.register)
        type, register = self._site.type(value), buffer.register
        shape, strides, offset = type.shape, type.strides, self._address(value)[1] // DTYPES[type.dtype].bytes

        def view(registers: Registers) -> torch.Tensor:
            base = registers[register]
            return base.as_strided(shape, strides, base.storage_offset() + offset)

        return view

    def _add_buffer_steps(self) -> None:
        """Allocates, points at and drops the tensors that differ from call to call."""
        self._inputs: list[tuple[int, list[Pointer]]] = []
        dropped: dict[int, list[int]] = defaultdict(list)
        for buffer in sorted(
            (self._schedule.places[v].buffer for v in self._schedule.owners), key=lambda b: b.register
        ):
            pointers = self._pointers.get(buffer, [])
            if buffer.home is Home.FRESH:
                assert isinstance(buffer.type, TensorType)
                layout = _layout(buffer.type.bound(self._site.symbols))
                if buffer.type.symbols:
                    layout = self._layouts.setdefault(buffer.type, layout)
                self.entries[buffer.first].steps.insert(0, _allocation(buffer.register, layout, pointers))
            elif buffer.home is Home.GIVEN and pointers and buffer.first < 0:
                self._inputs.append((buffer.register, pointers))
            elif buffer.home is Home.GIVEN and pointers:
                self.entries[buffer.first].steps.append(_pointing(buffer.register, pointers))
            if buffer.home is not Home.ARENA and buffer.first >= 0 and buffer.last < len(self.entries):
                dropped[buffer.last].append(buffer.register)
        for step, registers in dropped.items():
            self.entries[step].steps.append(_dropping(registers))

    def attach(self, memory: torch.Tensor | None) -> None:
        """Points the plan at an arena, or lets go of the one that it has."""
        self.arena = None
        self._arena_tensors.clear()
        if memory is not None:
            self._point_at_arena(memory, self._offsets)
            self.arena = memory

    def _point_at_arena(self, memory: torch.Tensor, buffers: Iterable[Buffer]) -> None:
        for buffer in buffers:
            _point(self._pointers.get(buffer, ()), memory.data_ptr() + self._offsets[buffer])
        self._arena_tensors.clear()
        for value in self._arena_values:
            (buffer, start, _), type = self._address(value), self._site.type(value)
            elements = memory.view(TORCH_DTYPES[type.dtype])
            offset = (self._offsets[buffer] + start) // elements.itemsize
            self._arena_tensors.append(elements.as_strided(type.shape, type.strides, offset))  # type: ignore[arg-type]

    def _point_at_weights(self, registers: Registers, prepared: Prepared) -> None:
        self._prepared = None
        for buffer, pointers in self._pointers.items():
            if buffer.home is Home.CONSTANT:
                _point(pointers, registers[buffer.register].data_ptr())
        for key, pointers in self._repacked.items():
            if key not in prepared.repacked:
                (buffer, offset, _), source, layout = key
                packed = _reordered(registers[buffer.register].data_ptr() + offset, source, layout, self._site)
                prepared.repacked.setdefault(key, packed)
            _point(pointers, prepared.repacked[key].data_ptr())
        self._prepared = prepared.token

    def run(self, args: Sequence[Any], prepared: Prepared, observer: Observer | None = None) -> list[Any]:
        registers: Registers = [*args, *self._blank, dict(self._site.symbols)]
        registers[len(args) : len(args) + len(prepared.values)] = prepared.values
        if self._prepared is not prepared.token:
            self._point_at_weights(registers, prepared)
        for register, pointers in self._inputs:
            _point(pointers, registers[register].data_ptr())
        if observer is None:
            for step in self._steps:
                step(registers)
        else:
            for entry in self.entries:
                steps = _merged(entry.steps)
                with observer(entry):
                    for step in steps:
                        step(registers)
        return [result(registers) for result in self._results]


def _layout(type: TensorType) -> list[Any]:
    return [(type.nbytes,), (1,), torch.uint8] if type.packing else [type.shape, type.strides, TORCH_DTYPES[type.dtype]]


def _allocation(register: int, layout: list[Any], pointers: list[Pointer]) -> Step:
    def allocate(registers: Registers) -> None:
        shape, strides, dtype = layout
        fresh = registers[register] = torch.empty_strided(shape, strides, dtype=dtype, device=_CPU)
        _point(pointers, fresh.data_ptr())

    return allocate


_CPU = torch.device("cpu")


def _pointing(register: int, pointers: list[Pointer]) -> Step:
    return lambda registers: _point(pointers, registers[register].data_ptr())


def _dropping(dead: list[int]) -> Step:
    def drop(registers: Registers) -> None:
        for register in dead:
            registers[register] = None

    return drop


def _reordered(address: int, source: TensorType, layout: TensorType, site: Site) -> torch.Tensor:
    call = reorder_call(source, layout, site)
    result, scratch = empty(layout), empty(TensorType.of("ui8", (call.scratch_bytes,)))
    for index, start in enumerate((address, result.data_ptr(), scratch.data_ptr())):
        call.point(index, start)
    _merged([call])[0]([])
    return result
