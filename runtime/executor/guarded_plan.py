"""The debug mode `FXDNN_GUARD_BUFFERS=1`: guard bytes around each buffer, and poison in those that hold no value."""

from __future__ import annotations

import os
from collections import defaultdict
from contextlib import nullcontext

import torch

from fxdnn.dialects.support.base import SignatureOp
from fxdnn.dialects.support.errors import FxdnnError, at
from fxdnn.runtime import arena
from fxdnn.runtime.executor.call_list import merged
from fxdnn.runtime.executor.plan import Observer, Plan, Workspace
from fxdnn.runtime.executor.torch_steps import Registers

GUARD_BYTES = 4 * arena.ALIGNMENT
POISON = 0xFF
"""NaN in every float, and -1 in every signed integer."""


def plan_classes() -> tuple[type[Workspace], type[Plan]]:
    is_on = os.environ.get("FXDNN_GUARD_BUFFERS", "0") not in ("", "0")
    return (GuardedWorkspace, GuardedPlan) if is_on else (Workspace, Plan)


class _Guarded:
    """A buffer between its guards. Those of most other buffers differ, so that a copy that runs over two is seen."""

    def __init__(self, memory: torch.Tensor, base: int) -> None:
        self._bytes, self._guard = memory.numpy(), 0xF0 + base % 15
        self._bytes[:] = self._guard
        self.poison()

    def poison(self) -> None:
        self._bytes[GUARD_BYTES:-GUARD_BYTES] = POISON

    def check(self, op: SignatureOp) -> None:
        for side, guard in (("before", self._bytes[GUARD_BYTES - 1 :: -1]), ("after", self._bytes[-GUARD_BYTES:])):
            if changed := (guard != self._guard).nonzero()[0].tolist():
                buffer = f"a buffer of {len(self._bytes) - 2 * GUARD_BYTES} bytes"
                raise FxdnnError(f"{op.name}{at(op.location)} wrote up to {changed[-1] + 1} bytes {side} {buffer}")


class GuardedWorkspace(Workspace):
    def make_room(self, sizes: list[int]) -> None:
        rooms = self._rooms
        super().make_room([size + 2 * GUARD_BYTES for size in sizes])
        for block in self.call_list.blocks if self._rooms is not rooms else ():
            self.bases[block.base] += GUARD_BYTES


class GuardedPlan(Plan):
    """Runs one op at a time, and then checks the guards of every live buffer."""

    def _guarded_twin(self, registers: Registers, register: int) -> _Guarded:
        """Replaces a result that was just allocated."""
        plain = registers[register]
        nbytes = plain.untyped_storage().nbytes()
        memory = torch.empty(nbytes + 2 * GUARD_BYTES, dtype=torch.uint8, device="cpu")
        inside = memory.untyped_storage()[GUARD_BYTES : GUARD_BYTES + nbytes]
        registers[register] = plain.new_empty(0).set_(inside, 0, plain.shape, plain.stride())
        self.bases[register] = memory.data_ptr() + GUARD_BYTES
        return _Guarded(memory, register)

    def _run_steps(self, registers: Registers, observer: Observer | None) -> None:
        memory, born = self._workspace.arena, defaultdict(list)
        assert memory is not None
        memory.numpy()[:] = POISON
        for block in self._call_list.blocks:
            born[block.first].append(block)
        in_arena: dict[_Guarded, int] = {}
        fresh: dict[_Guarded, int] = {}
        for index, (op, parts) in enumerate(self._call_list.by_op):
            for block in born[index]:
                start = self.bases[block.base] - memory.data_ptr() - GUARD_BYTES
                end = start + self._needs[block.size] + 2 * GUARD_BYTES
                in_arena[_Guarded(memory[start:end], block.base)] = block.last
            unset = [register for register, value in enumerate(registers) if value is None]
            with observer(op) if observer else nullcontext():
                for part in parts:
                    if isinstance(part, int):
                        allocated = (register for register in unset if registers[register] is not None)
                        fresh |= {self._guarded_twin(registers, register): register for register in allocated}
                    merged([part])[0](registers)
            for guarded in (*in_arena, *fresh):
                guarded.check(op)
            for dead in [guarded for guarded, last in in_arena.items() if last <= index]:
                dead.poison()
                del in_arena[dead]
            fresh = {guarded: register for guarded, register in fresh.items() if registers[register] is not None}
