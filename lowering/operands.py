"""Brings the operands of a primitive or a kernel into the shapes and layouts that it takes."""

from collections.abc import Sequence
from typing import Any

from xdsl.ir import SSAValue

from fxdnn.dialects import fx, onednn
from fxdnn.dialects.support.sizes import Size, product
from fxdnn.dialects.support.types import TensorType, tensor
from fxdnn.lowering.context import Lowering, describable


def unexpanded(physical: SSAValue, ctx: Lowering, axes: Sequence[int] | None = None) -> SSAValue:
    """A broadcast, cut back to size 1 on the axes that repeat."""
    type = tensor(physical)
    for axis in range(type.rank) if axes is None else axes:
        if type.strides[axis] == 0:
            physical = ctx.place(fx.narrow(physical, axis, 0, 1))
    return physical


def broadcast_operand(value: SSAValue, result: TensorType, ctx: Lowering) -> SSAValue:
    """An operand with the result's rank, dense, and with its axes in the result's order."""
    own = tensor(value)
    if own.rank == result.rank and 0 not in tensor(ctx.strided(value)).strides:
        return ctx.laid_out(value, own.dense(result.order))
    compact = unexpanded(ctx.strided(value), ctx)
    compact = ctx.reshape(compact, (1,) * (result.rank - own.rank) + tensor(compact).shape)
    wanted = tensor(compact).dense(result.order)
    return compact if compact.type == wanted else ctx.copy(compact, wanted)


def as_matrix(physical: SSAValue, result: Sequence[Size], ctx: Lowering) -> SSAValue | None:
    """An operand of a product whose result has this shape, with all axes but the last as rows; None if it has none."""
    *outer, inner = tensor(physical).shape
    if outer != list(result[:-1]) and product(outer) != 1:
        # Rows that repeat with a period are no broadcast of a matrix. Constants can be written out.
        if not ctx.is_constant(physical) or not all(isinstance(size, int) for size in result):
            return None
        outer = list(result[:-1])
        physical = fx.expand(physical, (*outer, inner))
    return ctx.reshape(physical, (product(outer), inner))


def grouped_shape(weight: TensorType, groups: int) -> Sequence[Size]:
    """oneDNN's shape for a convolution's weight without symbols: groups have an axis, if there are several."""
    rows, *rest = weight.shape
    return (groups, rows // groups, *rest) if groups > 1 else weight.shape  # type: ignore[operator]


def convolution_weights(op: fx.ConvolutionBase | fx.Int8ConvOp, ctx: Lowering) -> SSAValue | None:
    """PyTorch's weight as oneDNN's `[groups, out, in, ...]`; None if its shape is symbolic."""
    weight = ctx.strided(op.weight)
    if tensor(op.weight).symbols:
        return None
    if op.groups > 1:
        weight = ctx.reshape(weight, grouped_shape(tensor(weight), op.groups))
    if isinstance(op, fx.ConvTransposeOp):
        axes = list(range(tensor(weight).rank))
        first = int(op.groups > 1)
        axes[first], axes[first + 1] = first + 1, first
        weight = ctx.place(fx.permute(weight, axes))
    return weight


def with_packed_weights(op: onednn.PrimitiveOp, ctx: Lowering) -> onednn.PrimitiveOp | None:
    """The op on weights in the layout that the target likes best; None if it has no fast way to run it."""
    plain = {name: op.argument(name) for name in op.WEIGHTS}
    for name, weight in plain.items():
        if not onednn.can_describe(tensor(weight)):
            plain[name] = ctx.copy(weight, tensor(weight).dense())
    op = ctx.emit(op.changed(**plain)) if plain != {name: op.argument(name) for name in plain} else ctx.emit(op)
    layouts = ctx.target.packed_weights(op, ctx.sizes) if describable(op) else None
    if layouts is None:
        return None
    packed: dict[str, Any] = {
        name: weight if weight.type == layout else ctx.copy(weight, layout)
        for (name, weight), layout in zip(plain.items(), layouts, strict=True)
    }
    return ctx.emit(op.changed(**packed))
