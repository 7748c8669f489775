"""Chooses a sound implementation for each onednn op, and runs it as a native call."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from ctypes import byref, c_char_p, c_int, c_void_p
from dataclasses import replace
from functools import cached_property, lru_cache
from typing import Any

import torch

from fxdnn.dialects import onednn
from fxdnn.dialects.support.errors import FxdnnError, at
from fxdnn.dialects.support.sizes import Bindings
from fxdnn.dialects.support.types import HALVES, TensorType, tensor
from fxdnn.dialects.support.windows import spelled_out
from fxdnn.runtime.jit.jobs import address_of
from fxdnn.runtime.native import NativeCall, Site, native
from fxdnn.runtime.onednn import on_arm
from fxdnn.runtime.onednn.descriptors import SCALES, SCRATCHPAD, OpDescriptor, first_descriptor
from fxdnn.runtime.onednn.dnnl import DnnlError, ExecArg, Handle, library, required_library
from fxdnn.runtime.onednn.widen import WidenCall
from fxdnn.runtime.tensors import empty
from fxdnn.runtime.torch_internals import is_mkldnn_enabled

_QUERY_IMPLEMENTATION, _QUERY_ARGUMENT = 8, 255
_VNNI = 0x08 | 0x40
"""The bits of the two instruction sets that sum products of 8-bit integers in 32 bits. All others saturate at 16."""
_ISA_FOR = {"bf16": 0xE7, "f16": 0x1EF}
"""The bits of the first instruction set that computes in each dtype. Below it, oneDNN at best emulates.

On Arm, oneDNN reports neither these nor those of VNNI, so it computes only in f32.
"""


def _is_on_arm() -> bool:
    return torch.cpu.get_capabilities()["architecture"] == "arm64"


def _is_faulty_backward(operation: OpDescriptor, implementation: str) -> bool:
    """For a weight's gradient, and for a deconvolution, which oneDNN runs as the gradient of a convolution's input."""
    is_deconvolution = operation.kind is onednn.DeconvolutionOp
    wide, weights = (
        (operation.results[0], operation.operands[1])
        if is_deconvolution
        else (operation.operands[0], *operation.results)
    )
    groups = weights.shape[0] if weights.rank > wide.rank else 1
    shape: Any = wide.shape
    stride, dilation, *_ = spelled_out(operation.arguments, wide.rank - 2).values()
    if "_1x1" in implementation and "brg" not in implementation:
        # Under a stride it moves whole blocks of channels, through a buffer that is too small for a partial one.
        return shape[1] // groups % 16 != 0 and max(stride) > 1
    if not implementation.startswith("jit_bf16"):
        return False
    # This one goes wrong where a window covers most of the image, and on long rows that a dilation sets apart.
    kernel: Any = weights.shape[2 - wide.rank :]
    windows = zip(shape[2:], kernel, dilation, strict=True)
    return max(dilation[:-1], default=1) > 1 or any(size <= 2 * (taps - 1) * step for size, taps, step in windows)


def _has_odd_bf16_channels(operation: OpDescriptor) -> bool:
    """oneDNN's GEMM-based convolutions pair the last one with the next pixel's first, times 0, which spreads a NaN."""
    if not issubclass(operation.kind, onednn.ConvolutionBase) or operation.operands[0].dtype != "bf16":
        return False
    source, weights = operation.operands[:2]
    channels: Any = weights.shape[1 - source.rank]
    return channels % 2 == 1


class PrimitiveDescriptor:
    """A primitive descriptor, and the primitive made from it on first use."""

    def __init__(self, handle: Handle, operation: OpDescriptor) -> None:
        self._handle, self._operation = handle, operation
        name = c_char_p()
        required_library().call("primitive_desc_query", handle, _QUERY_IMPLEMENTATION, 0, byref(name))
        self.implementation = (name.value or b"").decode()

    @property
    def is_optimized(self) -> bool:
        operation = self._operation
        if halves := HALVES.intersection(type.dtype for type in operation.operands + operation.results):
            if operation.kind is onednn.ReorderOp:
                return self.implementation.startswith("jit")  # The others go element by element.
            isa = required_library().c.dnnl_get_effective_cpu_isa()
            if any(_ISA_FOR[dtype] & ~isa for dtype in halves):
                return False
        if _is_on_arm():
            return not on_arm.is_reference(self.implementation)
        if operation.kind is onednn.LstmOp:
            return True  # oneDNN calls its GEMM-based RNN "ref".
        # Deconvolutions are named after the convolution inside them, as in "conv:any+ref:any".
        return not any(part.startswith("ref") for part in self.implementation.split("+"))

    @property
    def is_faulty(self) -> bool:
        """Whether this implementation accepts the operation, but is known to get it wrong."""
        operation = self._operation
        if operation.weights and operation.operands[0].dtype in ("ui8", "i8") and not has_vnni():
            return True
        if _is_on_arm() and on_arm.is_faulty(operation, self.implementation):
            return True
        if "brg" in self.implementation and _has_odd_bf16_channels(operation):
            return True
        if operation.kind in (onednn.DeconvolutionOp, onednn.ConvolutionWeightGradientOp):
            return _is_faulty_backward(operation, self.implementation)
        post_ops = {term.name for term in operation.arguments.get("post_ops", ())}
        if self.implementation.endswith(":sse41"):
            # These two add straight from memory, which in SSE traps at an address that is no multiple of 16.
            return "sum" in post_ops or (operation.kind is onednn.PoolingOp and operation.arguments["kind"] != "max")
        has_binary = not post_ops.isdisjoint(onednn.BINARY)
        if has_binary and self.implementation.startswith("jit_uni_int8"):
            # Of a depthwise convolution's last, partial vector of channels, only the first gets the operand.
            channels: Any = operation.results[0].shape[1]
            grouped = operation.operands[1].rank > operation.results[0].rank
            return grouped and operation.operands[1].shape[1:3] == (1, 1) and channels % 8 != 0
        # oneDNN's fast matmuls find a post-op's operand from the destination's address, as if that were contiguous.
        return (
            operation.kind is onednn.MatmulOp
            and has_binary
            and self.is_optimized
            and not operation.results[0].is_contiguous
        )

    def argument(self, role: int) -> c_void_p:
        """The memory descriptor of an argument, which lives as long as this does."""
        if role == SCALES:
            return self._scales._as_parameter_
        return c_void_p(required_library().c.dnnl_primitive_desc_query_md(self._handle, _QUERY_ARGUMENT, role))

    @cached_property
    def _scales(self) -> Handle:
        """A primitive descriptor has none for these."""
        return required_library().descriptor(self._operation.operands[self._operation.arguments["scales"].index])

    @cached_property
    def primitive(self) -> Handle:
        with required_library().using_threads(self._operation.threads):
            return required_library().create("primitive", "primitive_create", self._handle)


def _halves_as_bytes(operation: OpDescriptor) -> OpDescriptor:
    """A reorder that only moves runs of bf16 or f16, as one of bytes: for those, oneDNN has fast code on any CPU."""
    source, result = operation.operands[0], operation.results[0]
    if operation.kind is not onednn.ReorderOp or source.dtype != result.dtype or source.dtype not in HALVES:
        return operation
    if source.packing or result.packing or source.rank == onednn.MAX_RANK or source.order[-1] != result.order[-1]:
        return operation
    source, result = (
        TensorType.of("ui8", (*t.shape, 2), (*(2 * step for step in t.strides), 1)) for t in (source, result)
    )
    return OpDescriptor.reorder(source, result, operation.threads)


@lru_cache(maxsize=512)
def describe(operation: OpDescriptor, free_weights: bool = False) -> PrimitiveDescriptor | None:
    if not all(map(onednn.can_describe, operation.operands + operation.results)):
        return None
    operation = _halves_as_bytes(operation)
    lib = required_library()
    with lib.using_threads(operation.threads):
        handle = first_descriptor(operation, free_weights)
        while handle is not None and (description := PrimitiveDescriptor(handle, operation)).is_faulty:
            handle = handle if lib.next_implementation(handle) else None
    return None if handle is None else description


def _is_optimized(description: PrimitiveDescriptor | None) -> bool:
    return description is not None and description.is_optimized


def best_weights(operation: OpDescriptor) -> list[TensorType] | None:
    """The layouts that oneDNN would choose for the weights, if they lead to optimized code."""
    free = describe(operation, free_weights=True)
    if free is None or not free.is_optimized:
        return None
    layouts = []
    for index in operation.weights:
        own = (operation.operands + operation.results)[index]
        layouts.append(required_library().layout_of(free.argument(operation.roles[index]), own) or own.dense())
    return layouts if _is_optimized(describe(operation.with_weights(layouts))) else None


class PrimitiveCall(NativeCall):
    def __init__(self, operation: OpDescriptor, site: Site, place: str = "", *, own_stream: bool = False) -> None:
        lib = required_library()
        description = describe(operation)
        can_repack = operation.weights and "result" not in operation.kind.WEIGHTS
        if not _is_optimized(description) and can_repack and (layouts := best_weights(operation)):
            self.wanted_layouts = dict(zip(operation.weights, layouts, strict=True))
            description = describe(operation.with_weights(layouts))
        self._name = operation.kind.name + place
        if description is None:
            shown = ", ".join(type.text for type in operation.operands + operation.results)
            raise FxdnnError(f"oneDNN has no implementation of {self._name} for {shown}")
        self.implementation = description.implementation
        self.scratch_bytes = lib.c.dnnl_memory_desc_get_size(description.argument(SCRATCHPAD))
        scratch = {len(operation.operands) + len(operation.results): SCRATCHPAD} if self.scratch_bytes else {}
        roles = operation.roles | scratch
        self._memories = {
            index: lib.create("memory", "memory_create", description.argument(role), lib.engine, None)
            for index, role in roles.items()
        }
        table = (ExecArg * len(roles))(
            *(ExecArg(roles[i], memory._as_parameter_) for i, memory in self._memories.items())
        )
        self._owners = (description.primitive, lib.stream() if own_stream else site.shared(lib.stream))
        setter = address_of(lib.c.dnnl_memory_set_data_handle)
        self.setters = {i: [(setter, memory._as_parameter_.value or 0, 0)] for i, memory in self._memories.items()}
        self.function = lib.c.dnnl_primitive_execute
        self.arguments = (*(owner._as_parameter_ for owner in self._owners), c_int(len(roles)), table)

    def failure(self, status: int) -> Exception:
        return DnnlError(self._name, status)


class _EmptyProduct(PrimitiveCall):
    """A product over no terms, run as one over the single term 0 so that its bias and post-ops still apply."""

    def __init__(self, operation: OpDescriptor, site: Site, place: str) -> None:
        padded = {
            index: TensorType.of(type.dtype, [size or 1 for size in type.shape])
            for index, type in enumerate(operation.operands)
            if 0 in type.shape
        }
        operands = tuple(padded.get(index, type) for index, type in enumerate(operation.operands))
        super().__init__(replace(operation, operands=operands), site, place)
        self._zeros = {index: empty(type).zero_() for index, type in padded.items()}

    def point(self, index: int, address: int) -> None:
        super().point(index, self._zeros[index].data_ptr() if index in self._zeros else address)


native(onednn.WidenOp)(WidenCall)


@native(*(kind for kind in onednn.ONEDNN.operations if kind not in (onednn.ConcatOp, onednn.WidenOp)))
def _primitive(op: onednn.PrimitiveOp, site: Site) -> NativeCall:
    operation = OpDescriptor.of(op, site.type, site.threads)
    if any(0 in type.shape for type in operation.operands):
        if isinstance(op, onednn.MatmulOp):
            return _EmptyProduct(operation, site, at(op.location))
        raise FxdnnError(f"{op.name}{at(op.location)} cannot reduce over a size of 0")
    return PrimitiveCall(operation, site, at(op.location))


def reorder_call(source: TensorType, result: TensorType, site: Site) -> NativeCall:
    return PrimitiveCall(OpDescriptor.reorder(source, result, site.threads), site)


def uses_native_code() -> bool:
    """Whether primitives and generated kernels may run. PyTorch's switch for oneDNN turns both off."""
    if (lowering := _LOWERING.get()) is not None:
        return lowering[0]
    return is_mkldnn_enabled()


def uses_onednn() -> bool:
    return uses_native_code() and library() is not None


def has_bf16() -> bool:
    return uses_onednn() and not _ISA_FOR["bf16"] & ~required_library().c.dnnl_get_effective_cpu_isa()


def has_vnni() -> bool:
    return uses_onednn() and bool(required_library().c.dnnl_get_effective_cpu_isa() & _VNNI)


def _implementation(operation: OpDescriptor) -> str | None:
    description = describe(operation)
    return description.implementation if description and description.is_optimized else None


Answers = dict[tuple[Callable[[OpDescriptor], Any], OpDescriptor], Any]
_LOWERING: ContextVar[tuple[bool, Answers] | None] = ContextVar("lowering", default=None)


@contextmanager
def noting_answers(native: bool) -> Iterator[Answers]:
    """Collects what lowering learns from libdnnl, which is its only way to depend on the number of threads.

    Meanwhile `uses_native_code` gives `native`, whatever another thread does to PyTorch's switch.
    """
    token = _LOWERING.set((native, answers := Answers()))
    try:
        yield answers
    finally:
        _LOWERING.reset(token)


def answers_hold(answers: Answers) -> bool:
    """Whether libdnnl gives them for the present number of threads too."""
    threads = torch.get_num_threads()
    return all(ask(replace(operation, threads=threads)) == answer for (ask, operation), answer in answers.items())


class HostTarget:
    """Answers lowering's questions by asking libdnnl."""

    @staticmethod
    def _answer(ask: Callable[[OpDescriptor], Any], op: onednn.PrimitiveOp, sizes: Bindings) -> Any:
        operation = OpDescriptor.of(op, lambda value: tensor(value).bound(sizes), torch.get_num_threads())
        answer = ask(operation)
        if (lowering := _LOWERING.get()) is not None:
            lowering[1][ask, operation] = answer
        return answer

    def implementation(self, op: onednn.PrimitiveOp, sizes: Bindings) -> str | None:
        return self._answer(_implementation, op, sizes)

    def packed_weights(self, op: onednn.PrimitiveOp, sizes: Bindings) -> Sequence[TensorType] | None:
        return self._answer(best_weights, op, sizes)
