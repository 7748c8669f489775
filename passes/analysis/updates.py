"""Functional updates: ops that return a copy of a tensor with a part changed, and their in-place twins."""

from typing import Any

from xdsl.ir import Operation, SSAValue

from fxdnn.dialects import fx
from fxdnn.dialects.effects import Effects
from fxdnn.dialects.support.strides import reshaped_strides
from fxdnn.dialects.support.types import TensorType, tensor

_OF_A_VIEW: dict[str, dict[str, Any]] = {
    "aten.slice_scatter.default": {"dim": 0, "start": None, "end": None, "step": 1},
    "aten.select_scatter.default": {"dim": 0, "index": 0},
}
_WITH_IN_PLACE_TWIN = {
    f"aten.{name}.{overload}"
    for name, overloads in {
        "index_put": "default",
        "index_copy": "default",
        "index_add": "default",
        "index_fill": "int_Scalar int_Tensor",
        "masked_scatter": "default",
        "scatter": "src value reduce value_reduce",
        "scatter_add": "default",
        "scatter_reduce": "two",
    }.items()
    for overload in overloads.split()
}


def _selected(where: fx.PointwiseOp) -> tuple[int, int] | None:
    """The axis and index if the condition is `arange(n) == index`, as PyTorch decomposes `select_scatter`."""
    test = where.operands[0].owner
    if not (isinstance(test, fx.PointwiseOp) and test.FUNCTION == "eq" and type(index := test.values[1]) is int):
        return None
    counter = test.operands[0].owner
    counter = counter.x.owner if isinstance(counter, fx.ReshapeOp) else counter
    if not (isinstance(counter, fx.CallOp) and counter.target == "aten.arange.start_step"):
        return None
    size = test.type.numel
    counts = counter.args in ((0, size), (0, size, 1)) and counter.type.dtype == "i64"
    axes = enumerate(test.type.shape, where.type.rank - test.type.rank)
    dim = next((axis for axis, length in axes if length == size == where.type.shape[axis]), None)
    return (dim, index) if counts and dim is not None and isinstance(size, int) and 0 <= index < size else None


def has_written_condition(update: Operation, effects: Effects) -> bool:
    """Whether it is a `where` whose comparison or counter is written, and so may select anything."""
    test = update.operands[0].owner if isinstance(update, fx.PointwiseOp) else None
    return isinstance(test, Operation) and any(map(effects.is_written, (*test.operands, *test.results)))


def updated_position(op: Operation) -> int | None:
    """The position of the operand of which the op returns a changed copy; None if the op is no such update."""
    if isinstance(op, fx.PointwiseOp) and op.FUNCTION == "where" and isinstance(old := op.values[2], SSAValue):
        return len(op.operands) - 1 if tensor(old).dense() == op.type.dense() and _selected(op) else None
    if not isinstance(op, fx.CallOp) or not (op.target in _OF_A_VIEW or op.target in _WITH_IN_PLACE_TWIN):
        return None
    tensors = all(isinstance(type, TensorType) for type in (*op.operand_types, *op.result_types))
    is_plain = tensors and len(op.args) > 1 and op.args[0] is op.operands[0] and op.type.rank > 0
    return 0 if is_plain else None


def _scattered_part(update: fx.CallOp) -> SSAValue:
    """The view that a slice_scatter or select_scatter replaces."""
    defaults, (target, source, *options) = _OF_A_VIEW[update.target], update.args
    given = defaults | dict(zip(defaults, options, strict=False)) | dict(update.kwargs)
    shape, dim, selects = tensor(source).shape, given["dim"] % tensor(target).rank, "index" in given
    start, size = given["index"] if selects else given["start"] or 0, tensor(target).shape[dim]
    if isinstance(start, int) and start < 0 and isinstance(size, int):
        start = max(start + size, 0)
    step = given.get("step", 1)
    if isinstance(start, int) and start >= 0:
        # In the target's own sizes: the source may have other symbols for them, and a reshape to those would copy.
        part = fx.narrow(target, dim, start, 1 if selects else shape[dim], step)
        return fx.reshape(part, [n for axis, n in enumerate(tensor(part).shape) if not (selects and axis == dim)])
    # PyTorch wraps and clamps a symbolic position.
    strides = list(tensor(target).strides)
    strides[dim : dim + 1] = [] if selects else [strides[dim] * step]
    type = TensorType.of(tensor(target).dtype, shape, strides)
    view = "aten.select.int" if selects else "aten.slice.Tensor"
    return fx.CallOp(view, (target, *given.values()), aliases=[(0, 0)], type=type).result


def _selected_part_and_source(where: fx.PointwiseOp, dim: int, index: int) -> tuple[SSAValue, SSAValue]:
    _, source, target = where.values
    part = fx.narrow(target, dim, index, 1)
    if not isinstance(source, SSAValue):
        return part, fx.ConstantOp([source], type=TensorType.of(where.type.dtype, ())).result
    source = source.owner.x if isinstance(source.owner, fx.ExpandOp) else source
    axis, rows = dim - where.type.rank + tensor(source).rank, tensor(part)
    if axis >= 0 and tensor(source).shape[axis] != 1:
        return part, fx.narrow(source, axis, index, 1)
    # The source in its own shape lets a nested update be recognised in turn.
    inner = source.owner.x if isinstance(source.owner, fx.ReshapeOp) else source
    shape = tensor(inner).shape
    if tensor(inner).numel == rows.numel and reshaped_strides(rows.shape, rows.strides, shape) is not None:
        return fx.reshape(part, shape), inner
    return part, source


def in_place_twin(update: Operation) -> SSAValue:
    """The result of new ops that make the same change in the updated operand itself."""
    if isinstance(update, fx.PointwiseOp) and (selected := _selected(update)):
        part, source = _selected_part_and_source(update, *selected)
        return fx.WriteOp(part, source, type=part.type).result
    assert isinstance(update, fx.CallOp)
    if update.target in _OF_A_VIEW:
        part = _scattered_part(update)
        return fx.WriteOp(part, update.args[1], type=part.type).result
    space, name, overload = update.target.split(".")
    target, type = f"{space}.{name}_.{overload}", update.operands[0].type
    return update.changed(target=target, writes=[0], aliases=[(0, 0)], type=type).result
