"""A function as a flat list of steps and tables of addresses. It is made once, and serves every shape and caller."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from functools import cache, cached_property
from itertools import groupby
from operator import itemgetter
from typing import Any, NamedTuple

import torch
from xdsl.ir import SSAValue

from fxdnn.dialects import kernel, onednn
from fxdnn.dialects.buffer import Buffer, Home, MemoryPlan
from fxdnn.dialects.functions import referenced_functions
from fxdnn.dialects.fx.memory import PlacedConcat
from fxdnn.dialects.support.base import SignatureOp
from fxdnn.dialects.support.sizes import Expr
from fxdnn.dialects.support.types import DTYPES, symbols_of, tensor
from fxdnn.runtime.executor.commands import Kind
from fxdnn.runtime.executor.torch_steps import PLAN, Getter, Registers, Step, TorchSteps
from fxdnn.runtime.jit.launcher import Words, ops_runner, words_of
from fxdnn.runtime.native import Site, is_native
from fxdnn.runtime.tensors import TORCH_DTYPES, evaluate_all

_CPU = torch.device("cpu")
Layout = tuple[tuple[int, ...], tuple[int, ...], torch.dtype]


class Launch(NamedTuple):
    """A native op. Its slots are those of its kind's command list, each an index of a base and one of a size to add."""

    op: SignatureOp
    kind: int
    slots: list[tuple[int, int]]


class Block(NamedTuple):
    """Memory in the arena. `size` indexes the sizes, followed by each kind's temporary bytes."""

    base: int
    size: int
    first: int
    last: int


class Weight(NamedTuple):
    """A base that changes only with the weights."""

    base: int
    register: int
    offset: int


class Allocation(NamedTuple):
    register: int
    layout: Callable[[Site], Layout]


class CallList:
    def __init__(self, memory_plan: MemoryPlan, subprogram: Callable[[str], Callable[..., Any]]) -> None:
        self._memory_plan = memory_plan
        self._size, self.sizes = memory_plan.sizes.number, memory_plan.check_sizes
        """The offsets, byte counts and kernels' sizes at one shape."""
        self._kinds: dict[Hashable, int] = {}
        self._layout = cache(_layout_at)
        self._addressed: dict[Buffer, None] = {}
        self.bases = len(memory_plan.buffers)
        """How many addresses a caller keeps. Those of the memory plan's buffers come first."""
        self._zero = self._new_base()
        self.kinds: list[Kind] = []
        self.launches: list[Launch] = []
        self.weights: list[Weight] = []
        self.by_op = self._steps_by_op(TorchSteps(self._getter, subprogram))
        self.results = [self._getter(value) for value in memory_plan.results]
        self.written = list(memory_plan.materialized_in)
        given = (b.register for b in self._addressed if b.home is Home.GIVEN and b.first < 0)
        self.inputs = [register for register in given if register not in memory_plan.materialized_in]
        self.weights += [Weight(b.register, b.register, 0) for b in self._addressed if b.home is Home.CONSTANT]
        self._add_buffer_steps()
        types = (tensor(value) for kind in self.kinds if kind.serves_many for value in _values(kind.op))
        self.dimensions = list({self._size(size) for type in types for size in type.shape})
        """Of the sizes, those of the tensors of kinds whose commands serve many shapes."""
        self.kinds_fixing: dict[str, list[int]] = defaultdict(list)
        for number, kind in enumerate(self.kinds):
            for symbol in kind.fixed_symbols:
                self.kinds_fixing[symbol].append(number)
        self.blocks = self._blocks()
        self.block_sizes = list({block.size for block in self.blocks})
        self.steps = merged([step for _, steps in self.by_op for step in steps])
        self.blank = [None] * sum(buffer.first >= 0 for buffer in memory_plan.buffers)
        self.table = self._encode()

    @cached_property
    def fixed_symbols(self) -> frozenset[str] | None:
        """Those that a plan is made for: of primitives, and of what Python handles. None stands for all."""
        memory_plan = self._memory_plan
        in_python = [op for op in memory_plan.ops if not is_native(op)]
        if any(map(referenced_functions, in_python)):
            return None
        values = [*memory_plan.results, *(value for op in in_python for value in _values(op))]
        types = [*(value.type for value in values), *(b.type for b in memory_plan.buffers if b.home is Home.FRESH)]
        offsets = (offset for value in values if isinstance(offset := memory_plan.places[value].offset, Expr))
        parts = (*map(symbols_of, types), *(op.symbols for op in in_python), *(size.symbols for size in offsets))
        return frozenset(self.kinds_fixing).union(*parts)

    def _address(self, value: SSAValue) -> tuple[Buffer, int]:
        """The value's buffer, and which of the sizes is its offset."""
        return self._memory_plan.places[value].buffer, self._size(self._memory_plan.start(value))

    def _new_base(self) -> int:
        self.bases += 1
        return self.bases - 1

    def _steps_by_op(self, torch_steps: TorchSteps) -> list[tuple[SignatureOp, list[Step | Allocation | int]]]:
        """A number stands for the launch with that index."""
        by_op: list[tuple[SignatureOp, list[Step | Allocation | int]]] = []
        for op in self._memory_plan.ops:
            if is_native(op):
                by_op.append((op, [len(self.launches)]))
                self.launches.append(self._launch(op))
            else:
                registers = [self._memory_plan.places[result].buffer.register for result in op.results]
                by_op.append((op, [torch_steps.step(op, registers)]))
        return by_op

    def _launch(self, op: SignatureOp) -> Launch:
        slots, weights = [], set()
        for index, value in enumerate(_values(op)):
            (buffer, start), offset = self._address(value), self._memory_plan.places[value].offset
            is_prepared = buffer.home is Home.CONSTANT and buffer.register >= len(self._memory_plan.arguments)
            if is_prepared and isinstance(offset, int) and not tensor(value).symbols:
                # A base of its own, since this op alone may want the value in another layout.
                self.weights.append(Weight(self._new_base(), buffer.register, offset))
                slots.append((self.weights[-1].base, self._size(0)))
                weights.add(index)
            else:
                self._addressed[buffer] = None
                slots.append((buffer.register, start))
        kind = Kind(op, frozenset(weights), self._memory_plan.in_place.get(op, frozenset()))
        # What an extension's op runs may depend on more than its text.
        is_ours = isinstance(op, kernel.LaunchOp | onednn.PrimitiveOp | PlacedConcat)
        twins = tuple(map(list(op.operands).index, op.operands))
        text = (op.name, op.bound, tuple(op.operand_types), tuple(op.result_types), twins) if is_ours else op
        number = self._kinds.setdefault((text, kind.weights, kind.in_place), len(self.kinds))
        if number == len(self.kinds):
            self.kinds.append(kind)
        sizes = [(self._zero, self._size(size)) for size in self.kinds[number].sizes]
        return Launch(op, number, [*slots, (self._new_base(), self._size(0)), *sizes])

    def _getter(self, value: SSAValue) -> Getter:
        """How a call gets the value as a tensor."""
        buffer = self._memory_plan.places[value].buffer
        register = buffer.register
        if value in self._memory_plan.owners and buffer.home is not Home.ARENA:
            return itemgetter(register)
        (_, start), layout = self._address(value), self._layout(value.type)
        if buffer.home is Home.ARENA:
            self._addressed[buffer] = None
            key = (register, start, layout)
            return lambda registers: registers[PLAN].in_arena(key)
        width = DTYPES[tensor(value).dtype].bytes

        def view(registers: Registers) -> torch.Tensor:
            base, plan = registers[register], registers[PLAN]
            shape, strides, _ = plan.site[layout]
            return base.as_strided(shape, strides, base.storage_offset() + plan.sizes[start] // width)

        return view

    def _add_buffer_steps(self) -> None:
        """Allocates, points at and drops the tensors that differ from call to call."""
        memory_plan = self._memory_plan
        dropped: dict[int, list[int]] = defaultdict(list)
        for buffer in memory_plan.buffers:
            if buffer.home is Home.ARENA or buffer.first < 0:
                continue
            steps = self.by_op[buffer.first][1]
            if buffer.home is Home.FRESH:
                steps.insert(0, Allocation(buffer.register, self._layout(buffer.type)))
            elif buffer in self._addressed:
                steps.append(_pointing(buffer.register))
            if buffer.last < len(self.by_op):
                dropped[buffer.last].append(buffer.register)
        for step, registers in dropped.items():
            self.by_op[step][1].append(_dropping(registers))

    def _blocks(self) -> list[Block]:
        blocks = [
            Block(buffer.register, self._size(self._memory_plan.extent(buffer.type)[1]), buffer.first, buffer.last)
            for buffer in self._addressed
            if buffer.home is Home.ARENA
        ]
        steps = (step for step, op in enumerate(self._memory_plan.ops) if is_native(op))
        return blocks + [
            Block(launch.slots[len(_values(launch.op))][0], len(self._memory_plan.sizes) + launch.kind, step, step)
            for step, launch in zip(steps, self.launches, strict=True)
        ]

    def _encode(self) -> Words:
        """For each launch its kind, the place of its slots and the end of its run of kernels. Then the slots."""
        head: list[int] = []
        slots: list[int] = []
        for is_kernel, group in groupby(self.launches, lambda launch: self.kinds[launch.kind].is_generated):
            run, first = list(group), len(head) // 3
            for count, launch in enumerate(run, 1):
                head += (launch.kind, 3 * len(self.launches) + len(slots), first + (len(run) if is_kernel else count))
                slots += (number for slot in launch.slots for number in slot)
        return words_of(head + slots)


def _values(op: SignatureOp) -> tuple[SSAValue, ...]:
    return *op.operands, *op.results


def merged(steps: Sequence[Any]) -> list[Step]:
    """The steps, with each run of launches as one call from Python.

    A run's allocations all come before it. Nothing is freed within a run, so that takes no more memory.
    """
    result: list[Step] = []
    for native, group in groupby(steps, lambda step: isinstance(step, int | Allocation)):
        run = list(group)
        if native:
            fresh = [step for step in run if isinstance(step, Allocation)]
            launches = [step for step in run if isinstance(step, int)]
            run = [_allocating(fresh)] if fresh else []
            run += [_launching(launches[0], launches[-1] + 1)] if launches else []
        result += run
    return result


def _launching(first: int, end: int) -> Step:
    run = ops_runner()

    def launch(registers: Registers) -> None:
        plan, start = registers[PLAN], first
        while status := run(plan.frame, start, end):
            start = plan.resume(status)

    return launch


def _layout_at(type: Any) -> Callable[[Site], Layout]:
    def layout(site: Site) -> Layout:
        if type.packing:
            return (type.bound(site.symbols).nbytes,), (1,), torch.uint8
        shape, strides = evaluate_all(type.shape, site.symbols), evaluate_all(type.strides, site.symbols)
        return (
            shape,
            strides if min(shape, default=1) > 0 else type.bound(site.symbols).strides,
            TORCH_DTYPES[type.dtype],
        )

    return layout


def _allocating(allocations: Sequence[Allocation]) -> Step:
    def allocate(registers: Registers) -> None:
        site, bases = registers[PLAN].site, registers[PLAN].bases
        for register, layout in allocations:
            shape, strides, dtype = site[layout]
            fresh = registers[register] = torch.empty_strided(shape, strides, dtype=dtype, device=_CPU)
            bases[register] = fresh.data_ptr()

    return allocate


def _pointing(register: int) -> Step:
    def point(registers: Registers) -> None:
        registers[PLAN].bases[register] = registers[register].const_data_ptr()

    return point


def _dropping(dead: list[int]) -> Step:
    def drop(registers: Registers) -> None:
        for register in dead:
            registers[register] = None

    return drop
