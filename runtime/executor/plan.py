"""What a call list needs at one shape, and the memory that all of one caller's shapes share."""

from __future__ import annotations

import ctypes
from collections.abc import Callable, Hashable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from operator import le
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary, WeakSet, WeakValueDictionary

import torch

from fxdnn.dialects.support.base import SignatureOp
from fxdnn.dialects.support.size_table import Evaluated
from fxdnn.dialects.support.types import TensorType, tensor
from fxdnn.runtime import arena
from fxdnn.runtime.executor.call_list import CallList, Layout, merged
from fxdnn.runtime.executor.commands import CommandList, reordered
from fxdnn.runtime.executor.exact_path import ExactPath
from fxdnn.runtime.executor.torch_steps import Registers
from fxdnn.runtime.jit.launcher import Frame
from fxdnn.runtime.native import Site
from fxdnn.runtime.onednn.range_checks import RangeCheck
from fxdnn.runtime.tensors import empty
from fxdnn.runtime.weights.cache import Prepared

_LEAST_GROWTH = 32 << 10

Observer = Callable[[SignatureOp], AbstractContextManager[Any]]


def _lifetimes(call_list: CallList, sizes: Sequence[int] | Mapping[int, int]) -> list[arena.Lifetime]:
    return [arena.Lifetime(sizes[block.size], block.first, block.last) for block in call_list.blocks]


class _Shape(NamedTuple):
    sizes: Evaluated
    threads: int
    has_empty_tensors: bool
    command_lists: list[CommandList]
    temporary_bytes: list[int]
    repacked: dict[int, dict[int, TensorType]]
    addresses: list[int]

    @staticmethod
    def of(sizes: Evaluated, threads: int, has_empty_tensors: bool, lists: list[CommandList]) -> _Shape:
        repacked = {number: commands.repacked for number, commands in enumerate(lists) if commands.repacked}
        needs, addresses = [commands.temporary_bytes for commands in lists], [commands.address for commands in lists]
        return _Shape(sizes, threads, has_empty_tensors, lists, needs, repacked, addresses)


class Workspace:
    """One caller's arena and addresses. Each buffer has room for every shape so far, so most new ones move nothing."""

    def __init__(self, call_list: CallList) -> None:
        self.call_list = call_list
        self.bases = (ctypes.c_int64 * call_list.bases)()
        self.command_lists: WeakValueDictionary[Hashable, CommandList] = WeakValueDictionary()
        self.latest: _Shape | None = None
        """That of the last plan, from which the next takes all that its new sizes do not change."""
        self.plans: WeakSet[Plan] = WeakSet()
        self.arena: torch.Tensor | None = None
        self.weights: tuple[object, object] | None = None
        """Stands for the weights that the bases point at."""
        self.out_of_range: frozenset[int] = frozenset()
        """The kinds that take the exact path on every call, because of a weight."""
        self.exact_paths: WeakKeyDictionary[CommandList, ExactPath] = WeakKeyDictionary()
        self._checked: object = None
        self._rooms: list[int] = []

    def shape_at(self, site: Site) -> _Shape:
        call_list, latest = self.call_list, self.latest
        sizes = call_list.sizes(site.symbols, latest.sizes if latest else None)
        has_empty = not all(map(sizes.values.__getitem__, call_list.dimensions))
        if (
            latest is not None
            and (latest.threads, latest.has_empty_tensors, has_empty) == (site.threads, False, False)
            and call_list.kinds_fixing.keys().isdisjoint(latest.sizes.changed(site.symbols))
        ):
            self.latest = _Shape(sizes, *latest[1:])
            return self.latest
        # As text, which tells 0.0 from -0.0 and 1 from 1.0.
        values, lists = {name: repr(value) for name, value in site.symbols.items()}, []
        for number, kind in enumerate(call_list.kinds):
            key = (number, site.threads, *map(values.get, kind.symbols if has_empty else kind.fixed_symbols))
            if (commands := self.command_lists.get(key)) is None:
                commands = self.command_lists[key] = CommandList(kind, site)
            lists.append(commands)
        self.latest = _Shape.of(sizes, site.threads, has_empty, lists)
        return self.latest

    def check_weights(self, token: object, threads: int) -> None:
        """Does the range checks of the weights that the bases point at, unless that version has had them."""
        if token == self._checked:
            return
        found = frozenset(
            number
            for op, number, slots in self.call_list.launches
            for index, limit in self.call_list.kinds[number].limits.items()
            if index in self.call_list.kinds[number].weights
            and not RangeCheck(tensor(op.operands[index]), limit, threads).passes(self.bases[slots[index][0]])
        )
        self.out_of_range, self._checked = found, token

    def make_room(self, sizes: list[int]) -> None:
        numbers = self.call_list.block_sizes
        if self.arena is not None and all(map(le, map(sizes.__getitem__, numbers), self._rooms)):
            return
        sizes = [sizes[number] for number in numbers]
        # What grew once, such as a key-value cache, will grow again.
        grown = zip(sizes, self._rooms or sizes, strict=True)
        rooms = [room if size <= room else size + max(size // 8, _LEAST_GROWTH) for size, room in grown]
        offsets, total = arena.place(_lifetimes(self.call_list, dict(zip(numbers, rooms, strict=True))))
        # A failure from here on leaves no arena, and the next call makes one.
        memory, self.arena = self.arena, None
        for plan in self.plans:
            plan.views.clear()
        if memory is None or len(memory) < total:
            del memory
            with torch.inference_mode(False):
                memory = empty(TensorType.of("ui8", (max(total, arena.ALIGNMENT),)))
        start = memory.data_ptr()
        for block, offset in zip(self.call_list.blocks, offsets, strict=True):
            self.bases[block.base] = start + offset
        self._rooms = rooms
        self.arena = memory


class Plan:
    """For one caller at a time. Making one costs the sizes that are new, and oneDNN's primitives for them."""

    def __init__(self, workspace: Workspace, site: Site) -> None:
        self._workspace, self._call_list, self.site, self.bases = workspace, workspace.call_list, site, workspace.bases
        shape = workspace.shape_at(site)
        self.sizes, self._command_lists, self._repacked = shape.sizes.values, shape.command_lists, shape.repacked
        self._needs, self._addresses = self.sizes + shape.temporary_bytes, shape.addresses
        self._make_frame()
        self.views: dict[Hashable, torch.Tensor] = {}
        workspace.make_room(self._needs)
        workspace.plans.add(self)

    def _make_frame(self) -> None:
        exact, addresses = self._workspace.out_of_range, self._addresses.copy()
        for number in exact:
            addresses[number] *= not self._command_lists[number].calls
        self._frame = Frame(self._call_list.table, addresses, self.sizes, self.bases)
        self.frame, self._out_of_range = self._frame.address, exact

    @property
    def lifetimes(self) -> list[arena.Lifetime]:
        return _lifetimes(self._call_list, self._needs)

    @property
    def arena_bytes(self) -> int:
        return 0 if self._workspace.arena is None else len(self._workspace.arena)

    @property
    def implementations(self) -> dict[SignatureOp, str]:
        """What reports call the code that each native op runs."""
        names = [
            "+".join(dict.fromkeys(filter(None, (call.implementation for call, _ in commands.calls))))
            for commands in self._command_lists
        ]
        return {launch.op: names[launch.kind] for launch in self._call_list.launches}

    def in_arena(self, key: tuple[int, int, Callable[[Site], Layout]]) -> torch.Tensor:
        """A tensor on the arena, from its base, the index of its offset, and its layout."""
        view = self.views.get(key)
        if view is None:
            (shape, strides, dtype), memory = self.site[key[2]], self._workspace.arena
            assert memory is not None
            offset = self.bases[key[0]] - memory.data_ptr() + self.sizes[key[1]]
            with torch.inference_mode(False):
                view = self.views[key] = memory.view(dtype).as_strided(shape, strides, offset // dtype.itemsize)
        return view

    def resume(self, status: int) -> int:
        """Native code stopped at a launch that failed, or that only Python can run. Gives the one to go on with."""
        index, command = self._frame.stop
        launch = self._call_list.launches[index]
        commands = self._command_lists[launch.kind]
        slots = [self.bases[base] + self.sizes[start] for base, start in launch.slots]
        if launch.kind in self._out_of_range or (commands.address and commands.is_check(command)):
            paths = self._workspace.exact_paths
            if commands not in paths:
                paths[commands] = ExactPath(commands.op, self.site, commands.repacked)
            paths[commands].run(slots)
        elif commands.address:
            if commands.op is not launch.op:
                commands = CommandList(
                    replace(self._call_list.kinds[launch.kind], op=launch.op), self.site
                )  # For its place.
            raise commands.failure(command, status)
        else:
            commands.run(slots)
        return index + 1

    def _point_at_weights(self, registers: Registers, prepared: Prepared) -> None:
        self._workspace.weights = None
        for base, register, offset in self._call_list.weights:
            self.bases[base] = registers[register].const_data_ptr() + offset
        self._workspace.check_weights(prepared.token, self.site.threads)
        for launch in self._call_list.launches if self._repacked else ():
            for index, layout in self._repacked.get(launch.kind, {}).items():
                base, source = launch.slots[index][0], tensor(launch.op.operands[index])
                key = (self.bases[base], source, layout)
                if key not in prepared.repacked:
                    prepared.repacked.setdefault(key, reordered(*key, self.site))
                self.bases[base] = prepared.repacked[key].data_ptr()
        self._workspace.weights = (prepared.token, self._repacked)

    def run(self, args: Sequence[Any], prepared: Prepared, observer: Observer | None = None) -> list[Any]:
        return self.results(self.registers(args, prepared), observer)

    def growing(self, steps: Mapping[int, int], calls: int) -> Callable[[], None]:
        """Makes room for so many calls, and gives what takes the plan from one to the next. It then serves no other."""
        self._needs = [max(size, size + steps.get(n, 0) * (calls - 1)) for n, size in enumerate(self._needs)]
        self._workspace.make_room(self._needs)
        sizes = self.sizes = self.sizes.copy()

        def grow() -> None:
            words = self._frame.sizes
            for number, step in steps.items():
                words[number] = sizes[number] = sizes[number] + step

        return grow

    def registers(self, args: Sequence[Any], prepared: Prepared) -> Registers:
        """Points the workspace at the arguments."""
        call_list, workspace, bases = self._call_list, self._workspace, self.bases
        registers: Registers = [*args, *prepared.values, *call_list.blank, self, dict(self.site.symbols)]
        if workspace.arena is None:
            workspace.make_room(self._needs)
        if workspace.weights != (prepared.token, self._repacked):
            self._point_at_weights(registers, prepared)
        if self._out_of_range is not workspace.out_of_range:
            self._make_frame()
        if call_list.written:
            # Asking for these addresses tells PyTorch of the write. It may move shared memory, so it comes first.
            written = [registers[register] for register in call_list.written]
            for register, value in zip(call_list.written, written, strict=True):
                bases[register] = value.data_ptr()
            torch.autograd.graph.increment_version(written)
        for register in call_list.inputs:
            bases[register] = registers[register].const_data_ptr()
        return registers

    def results(self, registers: Registers, observer: Observer | None = None) -> list[Any]:
        self._run_steps(registers, observer)
        return [result(registers) for result in self._call_list.results]

    def _run_steps(self, registers: Registers, observer: Observer | None) -> None:
        if observer is None:
            for step in self._call_list.steps:
                step(registers)
        else:
            for op, parts in self._call_list.by_op:
                steps = merged(parts)
                with observer(op):
                    for step in steps:
                        step(registers)
