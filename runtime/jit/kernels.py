"""Runs `kernel.launch` as machine code."""

import ctypes
import struct
from collections.abc import Callable, Sequence
from typing import NamedTuple
from weakref import WeakKeyDictionary

import torch
from xdsl.ir import Operation

from fxdnn.dialects import kernel
from fxdnn.dialects.support.errors import FxdnnError, at, part_of
from fxdnn.dialects.support.sizes import Bindings, Expr, Size, evaluate
from fxdnn.dialects.support.types import DTYPES, TensorType, tensor
from fxdnn.runtime.jit import compiler
from fxdnn.runtime.jit.any_cpu import llvm_assembly
from fxdnn.runtime.native import NativeCall, Site, native
from fxdnn.runtime.tensors import empty, evaluate_all

_REFUSALS: dict[int, tuple[type[Exception], str]] = {
    kernel.BAD_INDEX: (IndexError, "an index is out of range"),
    kernel.BAD_INDEX_IN_BAG: (RuntimeError, "an embedding bag's index is out of range"),
    kernel.BAD_OFFSETS: (RuntimeError, "an embedding bag's offsets must rise from 0 to at most the number of indices"),
    kernel.NO_STEPS: (RuntimeError, "a recurrent layer needs at least one step"),
}
"""With the classes that eager raises."""


class _Compiled(NamedTuple):
    code: compiler.Code
    entry: Callable[..., int]
    types: tuple[TensorType, ...]
    dimensions: frozenset[Size]
    """All that the types have."""


_COMPILED: WeakKeyDictionary[kernel.NativeOp, _Compiled] = WeakKeyDictionary()


def _compiled(definition: kernel.NativeOp) -> _Compiled:
    if definition not in _COMPILED:
        try:
            code = compiler.compile_assembly(llvm_assembly(definition))
        except FxdnnError as error:
            raise FxdnnError(f"kernel @{definition.sym_name.data}{at(definition.location)}: {error}") from None
        types = (*definition.inputs, *definition.outputs)
        dimensions = frozenset(size for type in types for size in type.shape)
        _COMPILED[definition] = _Compiled(code, code.function(definition.entry), types, dimensions)
    return _COMPILED[definition]


def _span(type: TensorType, symbols: Bindings) -> int:
    """The bytes that a tensor would span if its empty axes had one element."""
    steps = zip(type.shape, type.strides, strict=True)
    last = sum(max(evaluate(size, symbols) - 1, 0) * evaluate(stride, symbols) for size, stride in steps)
    return (last + 1) * DTYPES[type.dtype].bytes


def _is_size(number: tuple[str, Expr]) -> bool:
    return number[0] == "i64" and number[1].is_integer


def run_time_sizes(op: Operation) -> tuple[list[Expr], frozenset[str]] | None:
    """For a generated kernel, the sizes that its call takes after its buffers, and the symbols that it fixes."""
    if not isinstance(op, kernel.LaunchOp) or not isinstance(definition := op.definition, kernel.NativeOp):
        return None
    numbers = definition.numbers.value
    fixed = frozenset().union(*(number[1].symbols for number in numbers if not _is_size(number)))
    return [number[1] for number in numbers if _is_size(number)], fixed


class KernelCall(NativeCall):
    def __init__(self, op: kernel.LaunchOp, symbols: Bindings, threads: int = 1) -> None:
        definition = op.definition
        if not isinstance(definition, kernel.NativeOp):
            raise FxdnnError(f"kernel @{op.kernel.name} is not compiled yet; run kernel-to-llvm first")
        self._code, self.function, types, dimensions = _compiled(definition)
        self._location = op.location
        self.implementation = definition.sym_name.data
        numbers = definition.numbers.value
        slots = self._slots = (ctypes.c_uint64 * (len(types) + len(numbers) + 2))()
        self.scratch_bytes = definition.scratch_bytes * threads
        if self.scratch_bytes:
            slots[len(types) + 1] = threads
        first = len(types) + (2 if self.scratch_bytes else 0)
        for position, (kind, number) in enumerate(numbers, first):
            value = number.evaluate(symbols)
            slots[position] = struct.unpack("Q", struct.pack("d", value))[0] if kind == "f64" else int(value)
        self.arguments = (ctypes.c_void_p(ctypes.addressof(slots)),)
        # An empty tensor has no address, yet a load that was hoisted out of an empty loop still runs.
        hollow = []
        if 0 in evaluate_all(dimensions, symbols):
            hollow = [index for index, type in enumerate(types) if 0 in evaluate_all(type.shape, symbols)]
        self._stand_ins = {i: ctypes.create_string_buffer(_span(types[i], symbols)) for i in hollow}
        for position, stand_in in self._stand_ins.items():
            slots[position] = ctypes.addressof(stand_in)
        buffers, start = range(len(types) + bool(self.scratch_bytes)), ctypes.addressof(slots)
        self.setters = {index: [(0, start + 8 * index, 0)] for index in buffers if index not in hollow}
        # A plan may set the sizes as it sets the buffers, whose numbers they follow.
        places = (start + 8 * position for position, number in enumerate(numbers, first) if _is_size(number))
        self.setters |= {index: [(0, place, 0)] for index, place in enumerate(places, len(buffers))}

    def failure(self, status: int) -> Exception:
        member, cause = divmod(status, kernel.CAUSES)
        if cause in _REFUSALS:
            error, message = _REFUSALS[cause]
            return error(message + at(part_of(self._location, member)))
        return FxdnnError(f"kernel @{self.implementation}{at(self._location)} failed with status {status}")


@native(kernel.LaunchOp)
def build(op: kernel.LaunchOp, site: Site) -> KernelCall:
    return KernelCall(op, site.symbols, site.threads)


def run_once(op: kernel.LaunchOp, operands: Sequence[torch.Tensor], symbols: Bindings) -> list[torch.Tensor]:
    """Launches a native kernel outside a plan, on tensors that have exactly the operands' types."""
    results = [empty(tensor(result).bound(symbols)) for result in op.results]
    # Asking also gives a new thread the limit that torch.set_num_threads set.
    call = KernelCall(op, symbols, torch.get_num_threads())
    scratch = [empty(TensorType.of("ui8", (call.scratch_bytes,)))] if call.scratch_bytes else []
    call.run([buffer.data_ptr() for buffer in (*operands, *results, *scratch)])
    return results
