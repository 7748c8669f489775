"""What a call list needs at one shape, and the memory that all of one caller's shapes share."""

from __future__ import annotations

import ctypes
from collections.abc import Callable, Hashable, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from operator import le
from typing import Any
from weakref import WeakKeyDictionary, WeakSet, WeakValueDictionary

import torch

from fxdnn.dialects.support.base import SignatureOp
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


def _lifetimes(call_list: CallList, sizes: Sequence[int]) -> list[arena.Lifetime]:
    return [arena.Lifetime(sizes[block.size], block.first, block.last) for block in call_list.blocks]


class Workspace:
    """One caller's arena and addresses. Each buffer has room for every shape so far, so most new ones move nothing."""

    def __init__(self, call_list: CallList) -> None:
        self.call_list = call_list
        self.bases = (ctypes.c_int64 * call_list.bases)()
        self.command_lists: WeakValueDictionary[Hashable, CommandList] = WeakValueDictionary()
        self.plans: WeakSet[Plan] = WeakSet()
        self.arena: torch.Tensor | None = None
        self.weights: object = None
        """Stands for the weights that the bases point at."""
        self.out_of_range: frozenset[int] = frozenset()
        """The kinds that take the exact path on every call, because of a weight."""
        self.exact_paths: WeakKeyDictionary[CommandList, ExactPath] = WeakKeyDictionary()
        self._checked: object = None
        self._rooms: list[int] = []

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
        if self.arena is not None and all(map(le, sizes, self._rooms)):
            return
        # What grew once, such as a key-value cache, will grow again.
        grown = zip(sizes, self._rooms or sizes, strict=True)
        rooms = [room if size <= room else size + max(size // 8, _LEAST_GROWTH) for size, room in grown]
        offsets, total = arena.place(_lifetimes(self.call_list, rooms))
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
    """For one caller at a time. Making one costs a command list for each kind of op whose sizes are new."""

    def __init__(self, workspace: Workspace, site: Site) -> None:
        self._workspace, self._call_list, self.site, self.bases = workspace, workspace.call_list, site, workspace.bases
        self.sizes = self._call_list.sizes(site.symbols)
        self._command_lists: list[CommandList] = []
        # As text, which tells 0.0 from -0.0 and 1 from 1.0.
        values = {name: repr(value) for name, value in site.symbols.items()}
        for number, kind in enumerate(self._call_list.kinds):
            key = (number, site.threads, *map(values.get, kind.symbols))
            if (commands := workspace.command_lists.get(key)) is None:
                commands = workspace.command_lists[key] = CommandList(kind, site)
            self._command_lists.append(commands)
        self._needs = self.sizes + [commands.temporary_bytes for commands in self._command_lists]
        self._repacked = {
            number: commands.repacked for number, commands in enumerate(self._command_lists) if commands.repacked
        }
        self._make_frame()
        self.views: dict[Hashable, torch.Tensor] = {}
        workspace.make_room(self._needs)
        workspace.plans.add(self)

    def _make_frame(self) -> None:
        exact = self._workspace.out_of_range
        addresses = [
            0 if n in exact and commands.calls else commands.address for n, commands in enumerate(self._command_lists)
        ]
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
        call_list, workspace, bases = self._call_list, self._workspace, self.bases
        registers: Registers = [*args, *prepared.values, *call_list.blank, self, dict(self.site.symbols)]
        if workspace.arena is None:
            workspace.make_room(self._needs)
        if workspace.weights != (prepared.token, self._repacked):
            self._point_at_weights(registers, prepared)
        if self._out_of_range is not workspace.out_of_range:
            self._make_frame()
        for register in call_list.inputs:
            bases[register] = registers[register].const_data_ptr()
        self._run_steps(registers, observer)
        return [result(registers) for result in call_list.results]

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
