"""Turns onednn ops into primitive descriptors, primitives and native calls."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from ctypes import byref, c_char_p, c_float, c_int, c_void_p
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any

import torch
from xdsl.ir import SSAValue

from fxdnn.dialects import onednn
from fxdnn.dialects.base import signature
from fxdnn.dialects.errors import FxdnnError, at
from fxdnn.dialects.literals import LiteralAttr, Slot, Term
from fxdnn.dialects.sizes import Bindings
from fxdnn.dialects.types import HALVES, TensorType, tensor
from fxdnn.runtime.batches import address_of
from fxdnn.runtime.dnnl import DnnlError, ExecArg, Handle, dims, library, required_library
from fxdnn.runtime.native import NativeCall, Site, native
from fxdnn.runtime.tensors import empty
from fxdnn.runtime.torch_internals import is_mkldnn_enabled
from fxdnn.runtime.widen import WidenCall

# Constants of dnnl_types.h, the same from 3.2 to 3.13.
_INFERENCE = 96
_USER_SCRATCHPAD = 1
_QUERY_IMPLEMENTATION, _QUERY_ARGUMENT = 8, 255
_SRC, _DST, _WEIGHTS, _BIAS, _SCALE, _SHIFT, _SCRATCHPAD, _POST_OP = 1, 17, 33, 41, 51, 52, 80, 32768
_SCALES_OF = 4096
_VNNI = 0x08 | 0x40
"""The bits of the two instruction sets that sum products of 8-bit integers in 32 bits. All others saturate at 16."""
_DIFF_DST, _DIFF_WEIGHTS = 145, 161
_ELTWISE = {
    **{"relu": 32, "leaky_relu": 32, "tanh": 33, "abs": 36, "sqrt": 37, "linear": 38, "hardsigmoid": 40},
    **{"logistic": 41, "gelu_tanh": 43, "swish": 44, "clip": 46, "gelu_erf": 49, "round": 50, "hardswish": 52},
}
_BINARY = {"add": 0x1FFF0, "mul": 0x1FFF1, "div": 0x1FFF4, "sub": 0x1FFF5}
_POOLING = {"max": 0x1FF, "average_with_padding": 0x2FF, "average": 0x3FF}
_SOFTMAX = 0x30000
_DIRECT = {onednn.ConvolutionOp: 1, onednn.DeconvolutionOp: 10}
_ISA_FOR = {"bf16": 0xE7, "f16": 0x1EF}
"""The bits of the first instruction set that computes in each dtype. Below it, oneDNN at best emulates."""
_ARGUMENT_OF = {
    "gradient": _DIFF_DST,
    **{"x": _SRC, "y": _SRC + 1, "hidden": _SRC + 1, "cell": _SRC + 2, "bias": _BIAS, "scale": _SCALE},
    **{"shift": _SHIFT, "weights": _WEIGHTS, "input_weights": _WEIGHTS, "hidden_weights": _WEIGHTS + 1},
    "scales": _SCALES_OF | _WEIGHTS,
}


@dataclass(frozen=True)
class Problem:
    """All that oneDNN needs to know of an op at one shape. Equal problems share a primitive."""

    kind: type[onednn.PrimitiveOp]
    stored: LiteralAttr
    operands: tuple[TensorType, ...]
    results: tuple[TensorType, ...]
    threads: int

    @staticmethod
    def of(op: onednn.PrimitiveOp, type_of: Callable[[SSAValue], TensorType], threads: int) -> Problem:
        return Problem(type(op), op.bound, tuple(map(type_of, op.operands)), tuple(map(type_of, op.results)), threads)

    @staticmethod
    def reorder(source: TensorType, result: TensorType, threads: int) -> Problem:
        return Problem(onednn.ReorderOp, LiteralAttr.of((Slot(0),)), (source,), (result,), threads)

    @cached_property
    def arguments(self) -> dict[str, Any]:
        return dict(zip(signature(self.kind), self.stored.value, strict=True))

    @property
    def weights(self) -> list[int]:
        """Their positions among the operands and then the results."""
        return [len(self.operands) if name == "result" else self.arguments[name].index for name in self.kind.WEIGHTS]

    @cached_property
    def roles(self) -> dict[int, int]:
        """oneDNN's argument number for each operand and result. A sum's operand is the result's memory."""
        roles = {slot.index: _ARGUMENT_OF[name] for name, slot in self.arguments.items() if isinstance(slot, Slot)}
        for position, term in enumerate(self.arguments.get("post_ops", ())):
            if term.name in _BINARY:
                roles[term.args[0].index] = _POST_OP * (position + 1) | _SRC + 1
        first = _DIFF_WEIGHTS if self.kind is onednn.ConvolutionWeightGradientOp else _DST
        return roles | {len(self.operands) + index: first + index for index in range(len(self.results))}

    def with_weights(self, layouts: Sequence[TensorType]) -> Problem:
        chosen = dict(zip(self.weights, layouts, strict=True))
        types = tuple(chosen.get(index, own) for index, own in enumerate(self.operands + self.results))
        return replace(self, operands=types[: len(self.operands)], results=types[len(self.operands) :])


def _eltwise(term: Term) -> tuple[int, c_float, c_float]:
    alpha, beta = (*term.args, 0.0, 0.0)[:2]
    return _ELTWISE[term.name], c_float(alpha), c_float(beta)


def _data_descriptor(problem: Problem, type: TensorType) -> Handle:
    """The fast convolutions want channels-last data, and compare even the strides of size-1 axes."""
    is_image = problem.kind in _DIRECT
    return required_library().image_descriptor(type) if is_image else required_library().descriptor(type)


def _attributes(problem: Problem) -> Handle:
    lib = required_library()
    attributes = lib.create("primitive_attr", "primitive_attr_create")
    lib.call("primitive_attr_set_scratchpad_mode", attributes, _USER_SCRATCHPAD)
    if problem.arguments.get("scales"):
        # The mask names the weights' axes of outputs: the first, and with groups the second too.
        grouped = problem.operands[1].rank > problem.results[0].rank
        lib.call("primitive_attr_set_scales_mask", attributes, _WEIGHTS, 0b11 if grouped else 0b1)
    if terms := problem.arguments.get("post_ops"):
        post_ops = lib.create("post_ops", "post_ops_create")
        for term in terms:
            if term.name == "sum":
                lib.call("post_ops_append_sum", post_ops, c_float(1), 0, 0)
            elif term.name in _BINARY:
                other = _data_descriptor(problem, problem.operands[term.args[0].index])
                lib.call("post_ops_append_binary", post_ops, _BINARY[term.name], other)
            else:
                lib.call("post_ops_append_eltwise", post_ops, *_eltwise(term))
        lib.call("primitive_attr_set_post_ops", attributes, post_ops)
    return attributes


def _window(problem: Problem, kernel: Sequence[Any]) -> Iterator[Any]:
    """Strides, dilations and both paddings, as oneDNN counts them."""
    axes, given = len(kernel), problem.arguments
    stride, dilation = given["stride"] or (1,) * axes, given["dilation"] or (1,) * axes
    before, after = given["pad_before"] or (0,) * axes, given["pad_after"] or (0,) * axes
    if problem.kind is onednn.DeconvolutionOp:
        # Output padding is a smaller, even negative, padding at the end.
        sizes = zip(problem.operands[0].shape[2:], problem.results[0].shape[2:], strict=True)
        after = [
            (size - 1) * s + (k - 1) * d + 1 - pad - result
            for (size, result), s, k, d, pad in zip(sizes, stride, kernel, dilation, before, strict=True)
        ]
    return map(dims, (stride, [step - 1 for step in dilation], before, after))


def _creation_arguments(problem: Problem, free_weights: bool) -> tuple[Any, ...]:
    """The name of the C function that describes the primitive, and its arguments but the attributes."""
    lib, given = required_library(), problem.arguments
    md = {
        name: lib.descriptor(problem.operands[slot.index], free_weights and name in problem.kind.WEIGHTS)
        for name, slot in given.items()
        if isinstance(slot, Slot)
    }
    x, result, *states = (_data_descriptor(problem, type) for type in (problem.operands[0], *problem.results))
    forward, product = (lib.engine, _INFERENCE), (x, md.get("weights"), md.get("bias"), result)
    match problem.kind:
        case onednn.ConvolutionOp | onednn.DeconvolutionOp:
            kernel = problem.operands[1].shape[2 - problem.results[0].rank :]
            name = problem.kind.name.removeprefix("onednn.")
            return f"{name}_forward", *forward, _DIRECT[problem.kind], *product, *_window(problem, kernel)
        case onednn.ConvolutionWeightGradientOp:
            weights = problem.results[0]
            x, gradient = map(lib.image_descriptor, problem.operands)
            tensors = (x, lib.descriptor(weights, free_weights), None, gradient)
            window = _window(problem, weights.shape[2 - problem.operands[0].rank :])
            return "convolution_backward_weights", lib.engine, _DIRECT[onednn.ConvolutionOp], *tensors, *window, None
        case onednn.InnerProductOp:
            return "inner_product_forward", *forward, *product
        case onednn.MatmulOp:
            return "matmul", lib.engine, *product
        case onednn.PoolingOp:
            stride, *rest = _window(problem, given["kernel"])
            return "pooling_forward", *forward, _POOLING[given["kind"]], x, result, stride, dims(given["kernel"]), *rest
        case onednn.LayerNormOp:
            flags = 2 * ("scale" in md) | 4 * ("shift" in md)
            return "layer_normalization_forward", *forward, x, result, None, c_float(given["eps"]), flags
        case onednn.SoftmaxOp:
            return "softmax_forward", *forward, _SOFTMAX + given["log"], x, result, given["axis"]
        case onednn.EltwiseOp:
            algorithm, *scalars = _eltwise(given["algorithm"])
            return "eltwise_forward", *forward, algorithm, x, result, *scalars
        case onednn.BinaryOp:
            return "binary", lib.engine, _BINARY[given["algorithm"]], x, md["y"], result
        case onednn.LstmOp:
            inputs = (x, md["hidden"], md["cell"], md["input_weights"], md["hidden_weights"], None, None, md["bias"])
            return "lstm_forward", *forward, 2 if given["reverse"] else 1, *inputs, result, *states, 0
    return "reorder", x, lib.engine, result, lib.engine


def _is_faulty_backward(problem: Problem, implementation: str) -> bool:
    """For a weight's gradient, and for a deconvolution, which oneDNN runs as the gradient of a convolution's input."""
    is_deconvolution = problem.kind is onednn.DeconvolutionOp
    wide, weights = (
        (problem.results[0], problem.operands[1]) if is_deconvolution else (problem.operands[0], *problem.results)
    )
    groups = weights.shape[0] if weights.rank > wide.rank else 1
    shape: Any = wide.shape
    if "_1x1" in implementation and "brg" not in implementation:
        # Under a stride it moves whole blocks of channels, through a buffer that is too small for a partial one.
        return shape[1] // groups % 16 != 0 and max(problem.arguments["stride"], default=1) > 1
    kernel: Any = weights.shape[2 - wide.rank :]
    windows = zip(shape[2:], kernel, problem.arguments["dilation"] or (1,) * len(kernel), strict=True)
    # This one goes wrong where a window covers most of the image.
    return implementation.startswith("jit_bf16") and any(size <= 2 * (taps - 1) * step for size, taps, step in windows)


class Description:
    """A primitive descriptor, and the primitive made from it on first use."""

    def __init__(self, handle: Handle, problem: Problem) -> None:
        self._handle, self._problem = handle, problem
        name = c_char_p()
        required_library().call("primitive_desc_query", handle, _QUERY_IMPLEMENTATION, 0, byref(name))
        self.implementation = (name.value or b"").decode()

    @property
    def is_optimized(self) -> bool:
        problem = self._problem
        if halves := HALVES.intersection(type.dtype for type in problem.operands + problem.results):
            if problem.kind is onednn.ReorderOp:
                return self.implementation.startswith("jit")  # The others go element by element.
            isa = required_library().c.dnnl_get_effective_cpu_isa()
            if any(_ISA_FOR[dtype] & ~isa for dtype in halves):
                return False
        if problem.kind is onednn.LstmOp:
            return True  # oneDNN calls its GEMM-based RNN "ref".
        # Deconvolutions are named after the convolution inside them, as in "conv:any+ref:any".
        return not any(part.startswith("ref") for part in self.implementation.split("+"))

    @property
    def is_faulty(self) -> bool:
        """Whether this implementation accepts the problem, but is known to get it wrong."""
        problem = self._problem
        if problem.weights and problem.operands[0].dtype in ("ui8", "i8") and not has_vnni():
            return True
        if problem.kind in (onednn.DeconvolutionOp, onednn.ConvolutionWeightGradientOp):
            return _is_faulty_backward(problem, self.implementation)
        has_binary = any(term.name in _BINARY for term in problem.arguments.get("post_ops", ()))
        # oneDNN's fast matmuls find a post-op's operand from the destination's address, as if that were contiguous.
        return (
            problem.kind is onednn.MatmulOp
            and has_binary
            and self.is_optimized
            and not problem.results[0].is_contiguous
        )

    def argument(self, role: int) -> c_void_p:
        """The memory descriptor of an argument, which lives as long as this does."""
        if role == _ARGUMENT_OF["scales"]:
            return self._scales._as_parameter_
        return c_void_p(required_library().c.dnnl_primitive_desc_query_md(self._handle, _QUERY_ARGUMENT, role))

    @cached_property
    def _scales(self) -> Handle:
        """A primitive descriptor has none for these."""
        return required_library().descriptor(self._problem.operands[self._problem.arguments["scales"].index])

    @cached_property
    def primitive(self) -> Handle:
        with required_library().using_threads(self._problem.threads):
            return required_library().create("primitive", "primitive_create", self._handle)


def _halves_as_bytes(problem: Problem) -> Problem:
    """A reorder that only moves runs of bf16 or f16, as one of bytes: for those, oneDNN has fast code on any CPU."""
    source, result = problem.operands[0], problem.results[0]
    if problem.kind is not onednn.ReorderOp or source.dtype != result.dtype or source.dtype not in HALVES:
        return problem
    if source.packing or result.packing or source.rank == onednn.MAX_RANK or source.order[-1] != result.order[-1]:
        return problem
    source, result = (
        TensorType.of("ui8", (*t.shape, 2), (*(2 * step for step in t.strides), 1)) for t in (source, result)
    )
    return Problem.reorder(source, result, problem.threads)


@lru_cache(maxsize=512)
def describe(problem: Problem, free_weights: bool = False) -> Description | None:
    if not all(map(onednn.can_describe, problem.operands + problem.results)):
        return None
    problem = _halves_as_bytes(problem)
    arguments = _creation_arguments(problem, free_weights)
    lib = required_library()
    with lib.using_threads(problem.threads):
        handle = lib.primitive_descriptor(*arguments, _attributes(problem))
        while handle is not None and (description := Description(handle, problem)).is_faulty:
            handle = handle if lib.next_implementation(handle) else None
    return None if handle is None else description


def _is_optimized(description: Description | None) -> bool:
    return description is not None and description.is_optimized


def best_weights(problem: Problem) -> list[TensorType] | None:
    """The layouts that oneDNN would choose for the weights, if they lead to optimized code."""
    free = describe(problem, free_weights=True)
    if free is None or not free.is_optimized:
        return None
    layouts = []
    for index in problem.weights:
        own = (problem.operands + problem.results)[index]
        layouts.append(required_library().layout_of(free.argument(problem.roles[index]), own) or own.dense())
    return layouts if _is_optimized(describe(problem.with_weights(layouts))) else None


class PrimitiveCall(NativeCall):
    def __init__(self, problem: Problem, site: Site, place: str = "", *, own_stream: bool = False) -> None:
        lib = required_library()
        description = describe(problem)
        can_repack = problem.weights and "result" not in problem.kind.WEIGHTS
        if not _is_optimized(description) and can_repack and (layouts := best_weights(problem)):
            self.wanted_layouts = dict(zip(problem.weights, layouts, strict=True))
            description = describe(problem.with_weights(layouts))
        self._name = problem.kind.name + place
        if description is None:
            shown = ", ".join(type.text for type in problem.operands + problem.results)
            raise FxdnnError(f"oneDNN has no implementation of {self._name} for {shown}")
        self.implementation = description.implementation
        self.scratch_bytes = lib.c.dnnl_memory_desc_get_size(description.argument(_SCRATCHPAD))
        scratch = {len(problem.operands) + len(problem.results): _SCRATCHPAD} if self.scratch_bytes else {}
        roles = problem.roles | scratch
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

    def __init__(self, problem: Problem, site: Site, place: str) -> None:
        padded = {
            index: TensorType.of(type.dtype, [size or 1 for size in type.shape])
            for index, type in enumerate(problem.operands)
            if 0 in type.shape
        }
        operands = tuple(padded.get(index, type) for index, type in enumerate(problem.operands))
        super().__init__(replace(problem, operands=operands), site, place)
        self._zeros = {index: empty(type).zero_() for index, type in padded.items()}

    def point(self, index: int, address: int) -> None:
        super().point(index, self._zeros[index].data_ptr() if index in self._zeros else address)


native(onednn.WidenOp)(WidenCall)


@native(*(kind for kind in onednn.ONEDNN.operations if kind not in (onednn.ConcatOp, onednn.WidenOp)))
def _primitive(op: onednn.PrimitiveOp, site: Site) -> NativeCall:
    problem = Problem.of(op, site.type, site.threads)
    if any(0 in type.shape for type in problem.operands):
        if isinstance(op, onednn.MatmulOp):
            return _EmptyProduct(problem, site, at(op.location))
        raise FxdnnError(f"{op.name}{at(op.location)} cannot reduce over a size of 0")
    return PrimitiveCall(problem, site, at(op.location))


def reorder_call(source: TensorType, result: TensorType, site: Site) -> NativeCall:
    return PrimitiveCall(Problem.reorder(source, result, site.threads), site)


def uses_onednn() -> bool:
    """Whether there is a libdnnl, and PyTorch's switch for oneDNN is on."""
    return is_mkldnn_enabled() and library() is not None


def has_vnni() -> bool:
    return bool(required_library().c.dnnl_get_effective_cpu_isa() & _VNNI)


class HostTarget:
    """Answers lowering's questions by asking libdnnl."""

    @staticmethod
    def _problem(op: onednn.PrimitiveOp, sizes: Bindings) -> Problem:
        return Problem.of(op, lambda value: tensor(value).bound(sizes), torch.get_num_threads())

    def implementation(self, op: onednn.PrimitiveOp, sizes: Bindings) -> str | None:
        description = describe(self._problem(op, sizes))
        return description.implementation if description and description.is_optimized else None

    def packed_weights(self, op: onednn.PrimitiveOp, sizes: Bindings) -> Sequence[TensorType] | None:
        return best_weights(self._problem(op, sizes))
