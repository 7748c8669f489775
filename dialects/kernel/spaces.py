"""What one loop nest can compute. The grouping pass, the verifier and the code generator all ask here."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from xdsl.ir import Operation, SSAValue

from fxdnn.dialects import fx
from fxdnn.dialects.support.base import SignatureOp, require
from fxdnn.dialects.support.sizes import Expr, is_data_dependent
from fxdnn.dialects.support.strides import Sizes
from fxdnn.dialects.support.types import DTYPES, FLOATS, ORDINARY, TensorType, symbols_of, tensor

RowOp = fx.ReductionOp | fx.SoftmaxOp | fx.LayerNormOp | fx.GroupNormOp
LOOP_OPS = (fx.PointwiseOp, fx.AffineOp, fx.CopyOp, fx.ConstantOp, fx.IotaOp, fx.EmbeddingOp, *RowOp.__args__)

WHOLE_POWERS = (0, 1, 2, 3)
SIMPLE_POWERS = (*WHOLE_POWERS, -1, -2, 0.5, -0.5)


@dataclass(frozen=True)
class Space:
    """The points that a loop nest visits, and the rows among them that it reduces."""

    shape: Sizes
    reduced: tuple[int, ...] = ()
    groups: int | None = None
    """If set, a row holds only one of this many runs of axis 1."""

    @property
    def row_shape(self) -> Sizes | None:
        """The shape of a tensor with one element for each row."""
        if not self.reduced or self.groups:
            return None
        return tuple(1 if axis in self.reduced else size for axis, size in enumerate(self.shape))

    def joined(self, other: Space) -> Space | None:
        """The space in which the ops of both can run and store their results, if there is one."""
        for outer, inner in ((self, other), (other, self)):
            if outer == inner or (not inner.reduced and inner.shape in (outer.shape, outer.row_shape)):
                return outer
        return None


def space_of(op: SignatureOp) -> Space:
    shape = op.type.shape
    match op:
        case fx.ReductionOp():
            return Space(tensor(op.x).shape, op.dims)
        case fx.SoftmaxOp():
            return Space(shape, (op.dim,))
        case fx.LayerNormOp():
            return Space(shape, tuple(range(len(shape) - op.axes, len(shape))))
        case fx.GroupNormOp():
            return Space(shape, tuple(range(1, len(shape))), op.groups)
    return Space(shape)


def stored_operands(op: Operation) -> Sequence[SSAValue]:
    """The operands that the op indexes otherwise than by broadcasting, which must thus be in memory."""
    if isinstance(op, fx.EmbeddingOp):
        return op.operands
    return op.operands[1:] if isinstance(op, fx.GroupNormOp) else ()


def surely_broadcasts(shape: Sizes, target: Sizes) -> bool:
    """Whether it broadcasts at every value of the symbols."""
    pairs = zip(reversed(shape), reversed(target), strict=False)
    return len(shape) <= len(target) and all(size in (1, goal) for size, goal in pairs)


def is_integer(number: Any) -> bool:
    return isinstance(number, int) or (isinstance(number, Expr) and number.is_integer)


def working_dtype(op: fx.PointwiseOp) -> str:
    """The dtype to which the op converts its arguments."""
    if not op.function.predicate:
        return op.type.dtype
    dtype = tensor(op.operands[0]).dtype
    first, *others = op.values
    if dtype in FLOATS or not isinstance(first, SSAValue) or all(isinstance(v, SSAValue | bool) for v in others):
        return dtype
    return "f32" if not is_integer(others[0]) else "i64" if dtype == "bool" else dtype


def holds(dtype: str, number: Any) -> bool:
    if dtype in FLOATS:
        return isinstance(number, float | Expr) or (isinstance(number, int) and abs(number) < 2**63)
    if isinstance(number, Expr):
        return dtype in ("i32", "i64") and is_integer(number)
    if isinstance(number, complex) or not math.isfinite(number) or number != int(number):
        return False
    span = 2 if dtype == "bool" else 256 ** DTYPES[dtype].bytes
    low = -span // 2 if dtype.startswith("i") else 0
    return low <= number < low + span


def _pointwise_obstacle(op: fx.PointwiseOp) -> str | None:
    function, dtype, values = op.FUNCTION, working_dtype(op), op.values
    known = dtype in op.function.dtypes
    if function == "pow" and dtype not in ("f16", "bf16", "f32"):
        known &= values[1] in (SIMPLE_POWERS if dtype == "f64" else WHOLE_POWERS)
    if not known:
        return f"there is no generated {function} for {dtype}"
    unfit = [value for value in values if not isinstance(value, SSAValue) and not holds(dtype, value)]
    return f"{dtype} cannot hold {unfit[0]}" if unfit else None


def _shapes_agree(op: SignatureOp) -> bool:
    """The ops' own verifiers let unequal symbols pass, which native code cannot."""
    shape, operands = op.type.shape, [tensor(operand).shape for operand in op.operands]
    match op:
        case fx.ReductionOp():
            return shape == space_of(op).row_shape
        case fx.EmbeddingOp():
            return shape == (*operands[1], operands[0][1])
        case fx.LayerNormOp():
            return operands[0] == shape and all(other == shape[-op.axes :] for other in operands[1:])
        case fx.GroupNormOp():
            return operands[0] == shape and all(other == shape[1:2] for other in operands[1:])
        case fx.PointwiseOp() | fx.AffineOp():
            return all(surely_broadcasts(other, shape) for other in operands)
    return all(other == shape for other in operands)


def obstacle(op: Operation) -> str | None:
    """Why a loop cannot compute the op, or None if it can."""
    if not isinstance(op, SignatureOp) or not isinstance(op, LOOP_OPS):
        return "it is not a pointwise op or a row reduction"
    for type in (*op.operand_types, op.type):
        if isinstance(type, TensorType) and type.dtype not in ORDINARY:
            return f"there is no generated code for {type.dtype}"
    if any(map(is_data_dependent, op.symbols.union(*map(symbols_of, op.operand_types)))):
        return "a size depends on data"
    if not _shapes_agree(op):
        return "its symbolic sizes are not known to agree"
    dtype = op.type.dtype
    match op:
        case fx.PointwiseOp():
            return _pointwise_obstacle(op)
        case fx.ConstantOp() if len(op.elements) != 1 or not holds(dtype, op.elements[0]):
            return "it is not a fill with one number of its dtype"
        case fx.ReductionOp() if dtype == "bool" or (isinstance(op, fx.MeanOp) and dtype not in FLOATS):
            return f"there is no generated {op.name} for {dtype}"
        case fx.AmaxOp() if 0 in tensor(op.x).shape:
            return "an empty tensor has no maximum"
        case fx.GroupNormOp() if isinstance(op.type.shape[1], Expr):
            return "the number of channels is symbolic"
    return None


def common_space(ops: Sequence[Operation], results: Sequence[SSAValue]) -> Space:
    """The space of a loop that computes `results` by `ops`. Raises VerifyException if no one loop can."""
    members = [op for op in ops if isinstance(op, SignatureOp)]
    computed = {result for op in ops for result in op.results}
    for op in ops:
        require((problem := obstacle(op)) is None, f"a loop cannot compute {op.name}: {problem}")
        require(computed.isdisjoint(stored_operands(op)), f"{op.name} needs its tables and indices as arguments")
    require(results, "a loop needs a result")
    spaces = [space_of(op) for op in members if isinstance(op, RowOp)]
    space, *others = spaces + [Space(tensor(result).shape) for result in results]
    for other in others:
        require(space.joined(other) == space, "the results and reductions do not fit one loop")
    for op in members:
        require(surely_broadcasts(op.type.shape, space.shape), f"{op.name} is larger than the loop")
    return space
