"""A native op's calls, apart from where its buffers are. Equal ops, such as repeated layers, share one."""

from __future__ import annotations

import ctypes
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import torch

from fxdnn.dialects import kernel, onednn
from fxdnn.dialects.buffer import concat_slots
from fxdnn.dialects.fx.memory import PlacedConcat
from fxdnn.dialects.support.base import SignatureOp
from fxdnn.dialects.support.errors import FxdnnError, at
from fxdnn.dialects.support.sizes import Expr, Size, evaluate
from fxdnn.dialects.support.types import DTYPES, TensorType, symbols_of
from fxdnn.runtime.arena import aligned
from fxdnn.runtime.executor.torch_copy import TorchCopy
from fxdnn.runtime.jit.kernels import run_time_sizes
from fxdnn.runtime.jit.launcher import COMMAND_WORDS, can_launch_natively, command_of, words_of
from fxdnn.runtime.native import NATIVE, NativeCall, Site
from fxdnn.runtime.onednn.primitives import reorder_call
from fxdnn.runtime.onednn.range_checks import RangeCheck, limits
from fxdnn.runtime.tensors import empty

Where = tuple[int, int]
"""A slot, and how many bytes into it. The slots are the op's operands, results, temporary memory and `sizes`."""


@dataclass(frozen=True, eq=False)
class Kind:
    """Ops that differ only in their buffers."""

    op: SignatureOp
    weights: frozenset[int]
    """The operands that change only with the weights."""
    in_place: frozenset[int]
    """The operands that already lie in the result: parts of a concat, or what a sum adds to."""

    @cached_property
    def symbols(self) -> tuple[str, ...]:
        return tuple(self.op.symbols.union(*map(symbols_of, self.op.operand_types)))

    @cached_property
    def _run_time_sizes(self) -> tuple[list[Expr], frozenset[str]]:
        return run_time_sizes(self.op) or ([], frozenset(self.symbols))

    @property
    def sizes(self) -> list[Expr]:
        """Those that its commands read as they run. A generated kernel's thus serve every shape."""
        return self._run_time_sizes[0]

    @cached_property
    def fixed_symbols(self) -> tuple[str, ...]:
        """Those that its commands are made for, as long as none of its tensors is empty."""
        return tuple(self._run_time_sizes[1])

    @property
    def serves_many(self) -> bool:
        return len(self.fixed_symbols) < len(self.symbols)

    @cached_property
    def result_sizes(self) -> list[Size]:
        return [type.numel for type in self.op.result_types if isinstance(type, TensorType)]

    @property
    def is_generated(self) -> bool:
        """Whether it runs generated code or nothing. All else may start a parallel region of its own."""
        is_done = isinstance(self.op, PlacedConcat) and len(self.in_place) == len(self.op.operands)
        return is_done or isinstance(self.op, kernel.LaunchOp)

    @cached_property
    def limits(self) -> dict[int, float]:
        return limits(self.op)

    @cached_property
    def parts(self) -> list[tuple[TensorType, Size]]:
        return concat_slots(self.op) if isinstance(self.op, PlacedConcat) else []


class CommandList:
    """For one caller at a time, since its calls are pointed at each op's buffers just before they run."""

    def __init__(self, kind: Kind, site: Site) -> None:
        self.op = kind.op
        self.calls: list[tuple[NativeCall, list[Where]]] = []
        self.temporary_bytes = 0
        self.repacked: dict[int, TensorType] = {}
        """The weights whose slots must hold them in another layout."""
        if any(evaluate(size, site.symbols) for size in kind.result_sizes):
            self._build(kind, site)
        self.address = 0
        """That of its commands; 0 if only Python can run it."""
        if all(can_launch_natively(call) and call.is_pointed_natively for call, _ in self.calls):
            self._encode()

    def _temporary(self, nbytes: int) -> Where:
        start = self.temporary_bytes
        self.temporary_bytes += aligned(nbytes)
        return len(self.op.operands) + len(self.op.results), start

    def _add(self, call: NativeCall, buffers: list[Where], sizes: Sequence[Where] = ()) -> None:
        scratch = [self._temporary(call.scratch_bytes)] if call.scratch_bytes else []
        self.calls.append((call, [*buffers, *scratch, *sizes]))

    def _build(self, kind: Kind, site: Site) -> None:
        op, result = kind.op, len(kind.op.operands)

        def copy(operand: int, type: TensorType, destination: Where) -> None:
            if operand not in kind.in_place and 0 not in (bound := type.bound(site.symbols)).shape:
                source = site.type(op.operands[operand])
                call = (
                    TorchCopy(source, bound) if isinstance(op, kernel.ConcatOp) else reorder_call(source, bound, site)
                )
                self._add(call, [(operand, 0), destination])

        if isinstance(op, PlacedConcat):
            lengths = (evaluate(part.shape[op.dim], site.symbols) for part, _ in kind.parts)
            if sum(lengths) != evaluate(op.type.shape[op.dim], site.symbols):
                raise FxdnnError(f"the parts of {op.name}{at(op.location)} do not add up to its result")
            for index, (part, offset) in enumerate(kind.parts):
                copy(index, part, (result, evaluate(offset, site.symbols) * DTYPES[part.dtype].bytes))
            return
        for index, limit in kind.limits.items():
            if index not in kind.weights:  # The plan checks those, once for each version.
                self._add(RangeCheck(site.type(op.operands[index]), limit, site.threads), [(index, 0)])
        if isinstance(op, onednn.PostOpsOp) and op.accumulator is not None:
            copy(list(op.operands).index(op.accumulator), op.type, (result, 0))
        call = NATIVE[type(op)](op, site)
        buffers = [(slot, 0) for slot in range(result + len(op.results))]
        for index, layout in call.wanted_layouts.items():
            if index in kind.weights:
                self.repacked[index] = layout
            else:
                buffers[index] = self._temporary(evaluate(layout.nbytes, {}))
                copy(index, layout, buffers[index])
        self._add(call, buffers, [(len(buffers) + 1 + index, 0) for index in range(len(kind.sizes))])

    def _encode(self) -> None:
        words = [0]
        self._ends = []
        for call, buffers in self.calls:
            for index, (slot, start) in enumerate(buffers):
                for function, target, offset in call.setters.get(index, ()):
                    words += (function, target, start + offset, 0, 0, slot)
            words += command_of(call)
            words[0] = len(words) // COMMAND_WORDS
            self._ends.append(words[0])
        self._words = words_of(words)
        self.address = ctypes.addressof(self._words)

    def _call_of(self, command: int) -> NativeCall:
        return self.calls[sum(end <= command for end in self._ends)][0]

    def is_check(self, command: int) -> bool:
        return isinstance(self._call_of(command), RangeCheck)

    def failure(self, command: int, status: int) -> Exception:
        return self._call_of(command).failure(status)

    def run(self, slots: Sequence[int]) -> None:
        """Runs from Python, on the slots' addresses."""
        for call, buffers in self.calls:
            call.run([slots[slot] + start for slot, start in buffers])


def reordered(address: int, source: TensorType, layout: TensorType, site: Site) -> torch.Tensor:
    call = reorder_call(source, layout, site)
    result, scratch = empty(layout), empty(TensorType.of("ui8", (call.scratch_bytes,)))
    call.run((address, result.data_ptr(), scratch.data_ptr()))
    return result
