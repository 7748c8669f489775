"""The ops that compute each token apart from the others, and so compute the same on packed tokens."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypeGuard

from xdsl.ir import Operation, SSAValue

from fxdnn.dialects import fx
from fxdnn.dialects.support.base import SignatureOp, rebuilt
from fxdnn.dialects.support.sizes import Size
from fxdnn.dialects.support.types import TensorType, tensor
from fxdnn.passes.padding.axes import TokenAxes, features

Links = dict[int, int]
"""For some axes of the result, the operand's axis that has the same index. A negative one is an axis that it lacks."""

_ACTIVATION_CALLS = ("celu", "elu", "expm1", "hardshrink", "mish", "softplus", "softshrink", "threshold")
_POINTWISE_CALLS = (*_ACTIVATION_CALLS, "eq", "ne", "lt", "le", "gt", "ge", "logical_and", "logical_or")
_REDUCING_CALLS = {"linalg_vector_norm": 2} | dict.fromkeys(
    ("argmax", "argmin", "max", "min", "std", "var", "var_mean"), 1
)
"""The position of the argument that has the axes."""


def aten_name(op: object) -> str:
    """`index` for a call of `aten.index.Tensor`, and empty for anything but a call of ATen's."""
    return op.target.split(".")[1] if isinstance(op, fx.CallOp) and op.target.startswith("aten.") else ""


def is_pointwise(op: object) -> TypeGuard[SignatureOp]:
    is_call = aten_name(op) in _POINTWISE_CALLS and not getattr(op, "writes", ())
    return is_call or isinstance(op, fx.PointwiseOp | fx.AffineOp | fx.CopyOp)


def _reduced_by_call(op: fx.CallOp) -> list[int] | None:
    position = _REDUCING_CALLS.get(aten_name(op))
    dims = op.args[position] if position is not None and position < len(op.args) and len(op.operands) == 1 else None
    dims = dims if isinstance(dims, tuple) else (dims,)
    rank = tensor(op.operands[0]).rank if dims and all(type(dim) is int for dim in dims) else 0
    return [dim % rank for dim in dims] if rank else None


def _links(op: Operation) -> list[Links] | None:
    """One for each operand. The op treats each index of the linked axes by itself."""
    types = [value.type for value in (*op.operands, *op.results)]
    if not (op.operands and op.results and all(isinstance(t, TensorType) and 0 not in t.shape for t in types)):
        return None
    rank, others = tensor(op.results[0]).rank, len(op.operands) - 1

    def all_but(mixed: Sequence[int]) -> Links:
        return {axis: axis for axis in range(rank) if axis not in mixed}

    if is_pointwise(op) or isinstance(op, fx.ExpandOp):
        return [{axis: axis - rank + tensor(value).rank for axis in range(rank)} for value in op.operands]
    match op:
        case fx.PermuteOp():
            return [dict(enumerate(op.dims))]
        case fx.SliceOp() | fx.SoftmaxOp() | fx.ConcatOp():
            return [all_but([op.dim])] * len(op.operands)
        case fx.ReductionOp():
            return [all_but(op.dims)]
        case fx.LayerNormOp():
            return [all_but(range(rank - op.axes, rank)), *[{}] * others]
        case fx.LinearOp():
            return [all_but([rank - 1]), *[{}] * others]
        case fx.EmbeddingOp():
            return [{}, all_but([rank - 1])]
        case fx.CallOp() if reduced := _reduced_by_call(op):
            own = tensor(op.operands[0]).rank
            return [all_but(reduced) if own == rank else dict(enumerate(a for a in range(own) if a not in reduced))]
    return None


def operand_axes(op: Operation, result: TokenAxes) -> list[TokenAxes | None] | None:
    """Where each operand has the result's tokens, if the op is token-wise.

    An operand that is the same for all tokens gets None. One that repeats for some must be broadcast to its axes.
    """
    if isinstance(op, fx.ReshapeOp):
        source = result.reshaped(tensor(op.x).shape)
        return [source] if source else None
    links, tokens = _links(op), result.with_tokens
    if links is None or not all(any(axis in each for each in links) for axis in tokens):
        return None
    found: list[TokenAxes | None] = []
    for value, each in zip(op.operands, links, strict=True):
        shape = tensor(value).shape
        own = {each[axis]: axis for axis in tokens if axis in each}
        varying = [place for place in own if place >= 0 and shape[place] != 1]
        if any(shape[place] != result.shape[own[place]] for place in varying):
            return None
        axes = (
            result.axes[own[place]] if place in own else features(shape[place] if place >= 0 else 1)
            for place in range(min(0, *own, 0), len(shape))
        )
        found.append(TokenAxes.of(axes) if varying else None)
    return found


def result_axes(op: Operation, position: int, operand: TokenAxes) -> TokenAxes | None:
    """Where the op's results have the tokens of one operand, if it is token-wise."""
    if isinstance(op, fx.ReshapeOp):
        return operand.reshaped(op.type.shape)
    if (links := _links(op)) is None:
        return None
    linked, tokens, shape = links[position], operand.with_tokens, tensor(op.results[0]).shape
    result = TokenAxes.of(
        operand.axes[linked[axis]] if linked.get(axis) in tokens else features(size) for axis, size in enumerate(shape)
    )
    operands = operand_axes(op, result) if result.shape == shape else None
    return result if operands and operands[position] == operand else None


def repeated(op: Operation, operands: Sequence[SSAValue], shape: Sequence[Size]) -> Sequence[SSAValue]:
    """The op on other operands, whose strides may differ too."""
    match op:
        case fx.ReshapeOp():
            return [fx.reshape(operands[0], shape)]
        case fx.PermuteOp():
            return [fx.permute(operands[0], op.dims)]
        case fx.ExpandOp():
            return [fx.expand(operands[0], shape)]
        case fx.SliceOp():
            return [fx.narrow(operands[0], op.dim, op.start, op.length, op.step)]
        case fx.CopyOp():
            return [fx.cast(operands[0], op.type.dtype)]
    order = tensor(op.results[0]).order
    types = [
        TensorType.of(tensor(v).dtype, shape).dense(order if len(order) == len(shape) else None) for v in op.results
    ]
    return rebuilt(op, operands, types).results
