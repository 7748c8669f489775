"""An onednn op at one shape, and how libdnnl's C API is told of it."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from ctypes import c_float
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from xdsl.ir import SSAValue

from fxdnn.dialects import onednn
from fxdnn.dialects.support.base import signature
from fxdnn.dialects.support.literals import LiteralAttr, Slot, Term
from fxdnn.dialects.support.types import TensorType
from fxdnn.dialects.support.windows import spelled_out
from fxdnn.runtime.onednn.dnnl import Handle, dims, required_library

# Constants of dnnl_types.h, the same from 3.2 to 3.13.
_INFERENCE = 96
_USER_SCRATCHPAD = 1
_SRC, _DST, _WEIGHTS, _BIAS, _SCALE, _SHIFT, _POST_OP = 1, 17, 33, 41, 51, 52, 32768
SCRATCHPAD, SCALES = 80, 4096 | _WEIGHTS
_DIFF_DST, _DIFF_WEIGHTS = 145, 161
_POOLING = {"max": 0x1FF, "average_with_padding": 0x2FF, "average": 0x3FF}
_SOFTMAX = 0x30000
_DIRECT = {onednn.ConvolutionOp: 1, onednn.DeconvolutionOp: 10}
_ARGUMENT_OF = {
    "gradient": _DIFF_DST,
    **{"x": _SRC, "y": _SRC + 1, "hidden": _SRC + 1, "cell": _SRC + 2, "bias": _BIAS, "scale": _SCALE},
    **{"shift": _SHIFT, "weights": _WEIGHTS, "input_weights": _WEIGHTS, "hidden_weights": _WEIGHTS + 1},
    "scales": SCALES,
}


@dataclass(frozen=True)
class OpDescriptor:
    """All that oneDNN needs to know of an op at one shape. Equal operations share a primitive."""

    kind: type[onednn.PrimitiveOp]
    stored: LiteralAttr
    operands: tuple[TensorType, ...]
    results: tuple[TensorType, ...]
    threads: int

    @staticmethod
    def of(op: onednn.PrimitiveOp, type_of: Callable[[SSAValue], TensorType], threads: int) -> OpDescriptor:
        return OpDescriptor(
            type(op), op.bound, tuple(map(type_of, op.operands)), tuple(map(type_of, op.results)), threads
        )

    @staticmethod
    def reorder(source: TensorType, result: TensorType, threads: int) -> OpDescriptor:
        return OpDescriptor(onednn.ReorderOp, LiteralAttr.of((Slot(0),)), (source,), (result,), threads)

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
            if term.name in onednn.BINARY:
                roles[term.args[0].index] = _POST_OP * (position + 1) | _SRC + 1
        first = _DIFF_WEIGHTS if self.kind is onednn.ConvolutionWeightGradientOp else _DST
        return roles | {len(self.operands) + index: first + index for index in range(len(self.results))}

    def with_weights(self, layouts: Sequence[TensorType]) -> OpDescriptor:
        chosen = dict(zip(self.weights, layouts, strict=True))
        types = tuple(chosen.get(index, own) for index, own in enumerate(self.operands + self.results))
        return replace(self, operands=types[: len(self.operands)], results=types[len(self.operands) :])


def _eltwise(term: Term) -> tuple[int, c_float, c_float]:
    alpha, beta = (*term.args, 0.0, 0.0)[:2]
    return onednn.ELTWISE[term.name].number, c_float(alpha), c_float(beta)


def _data_descriptor(operation: OpDescriptor, type: TensorType) -> Handle:
    """The fast convolutions want channels-last data, and compare even the strides of size-1 axes."""
    is_image = operation.kind in _DIRECT
    return required_library().image_descriptor(type) if is_image else required_library().descriptor(type)


def _attributes(operation: OpDescriptor) -> Handle:
    lib = required_library()
    attributes = lib.create("primitive_attr", "primitive_attr_create")
    lib.call("primitive_attr_set_scratchpad_mode", attributes, _USER_SCRATCHPAD)
    if operation.arguments.get("scales"):
        # The mask names the weights' axes of outputs: the first, and with groups the second too.
        grouped = operation.operands[1].rank > operation.results[0].rank
        lib.call("primitive_attr_set_scales_mask", attributes, _WEIGHTS, 0b11 if grouped else 0b1)
    if terms := operation.arguments.get("post_ops"):
        post_ops = lib.create("post_ops", "post_ops_create")
        for term in terms:
            if term.name == "sum":
                lib.call("post_ops_append_sum", post_ops, c_float(1), 0, 0)
            elif term.name in onednn.BINARY:
                other = _data_descriptor(operation, operation.operands[term.args[0].index])
                lib.call("post_ops_append_binary", post_ops, onednn.BINARY[term.name].number, other)
            else:
                lib.call("post_ops_append_eltwise", post_ops, *_eltwise(term))
        lib.call("primitive_attr_set_post_ops", attributes, post_ops)
    return attributes


def _window(operation: OpDescriptor, kernel: Sequence[Any]) -> Iterator[Any]:
    """Strides, dilations and both paddings, as oneDNN counts them."""
    after: Sequence[Any]
    stride, dilation, before, after = spelled_out(operation.arguments, len(kernel)).values()
    if operation.kind is onednn.DeconvolutionOp:
        # Output padding is a smaller, even negative, padding at the end.
        sizes = zip(operation.operands[0].shape[2:], operation.results[0].shape[2:], strict=True)
        after = [
            (size - 1) * s + (k - 1) * d + 1 - pad - result
            for (size, result), s, k, d, pad in zip(sizes, stride, kernel, dilation, before, strict=True)
        ]
    return map(dims, (stride, [step - 1 for step in dilation], before, after))


def _creation_arguments(operation: OpDescriptor, free_weights: bool) -> tuple[Any, ...]:
    """The name of the C function that describes the primitive, and its arguments but the attributes."""
    lib, given = required_library(), operation.arguments
    md = {
        name: lib.descriptor(operation.operands[slot.index], free_weights and name in operation.kind.WEIGHTS)
        for name, slot in given.items()
        if isinstance(slot, Slot)
    }
    x, result, *states = (_data_descriptor(operation, type) for type in (operation.operands[0], *operation.results))
    forward, product = (lib.engine, _INFERENCE), (x, md.get("weights"), md.get("bias"), result)
    match operation.kind:
        case onednn.ConvolutionOp | onednn.DeconvolutionOp:
            kernel = operation.operands[1].shape[2 - operation.results[0].rank :]
            name = operation.kind.name.removeprefix("onednn.")
            return f"{name}_forward", *forward, _DIRECT[operation.kind], *product, *_window(operation, kernel)
        case onednn.ConvolutionWeightGradientOp:
            weights = operation.results[0]
            x, gradient = map(lib.image_descriptor, operation.operands)
            tensors = (x, lib.descriptor(weights, free_weights), None, gradient)
            window = _window(operation, weights.shape[2 - operation.operands[0].rank :])
            return "convolution_backward_weights", lib.engine, _DIRECT[onednn.ConvolutionOp], *tensors, *window, None
        case onednn.InnerProductOp:
            return "inner_product_forward", *forward, *product
        case onednn.MatmulOp:
            return "matmul", lib.engine, *product
        case onednn.PoolingOp:
            stride, *rest = _window(operation, given["kernel"])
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
            return "binary", lib.engine, onednn.BINARY[given["algorithm"]].number, x, md["y"], result
        case onednn.LstmOp:
            inputs = (x, md["hidden"], md["cell"], md["input_weights"], md["hidden_weights"], None, None, md["bias"])
            return "lstm_forward", *forward, 2 if given["reverse"] else 1, *inputs, result, *states, 0
    return "reorder", x, lib.engine, result, lib.engine


def first_descriptor(operation: OpDescriptor, free_weights: bool) -> Handle | None:
    """That of oneDNN's best implementation, if it has any. With `free_weights`, it chooses their layout."""
    return required_library().primitive_descriptor(
        *_creation_arguments(operation, free_weights), _attributes(operation)
    )
