"""The kernel for the steps of a recurrent layer."""

from typing import ClassVar

from xdsl.ir import Operation, SSAValue
from xdsl.irdl import irdl_op_definition

from fxdnn.dialects import fx
from fxdnn.dialects.fx.weight_only import PRODUCT_DTYPES
from fxdnn.dialects.kernel.ops import ReadableOp
from fxdnn.dialects.kernel.schedules import THREAD_SPLIT, UNROLL, Fields, between, tile
from fxdnn.dialects.kernel.tiled import PANEL, UnpackOp
from fxdnn.dialects.support.base import require
from fxdnn.dialects.support.types import TensorType, tensor


def recurrence_obstacle(op: fx.RecurrenceOp) -> str | None:
    """Why a `kernel.recurrence` cannot hold the op."""
    weight = tensor(op.weight)
    if weight.dtype not in PRODUCT_DTYPES or weight.symbols or 0 in weight.shape:
        return "only a layer of known width in f32, bf16 or f16 is generated"
    if any(value is not None and tensor(value).shape != shape for _, value, shape in op.shapes):
        return "its symbolic sizes are not known to agree"
    return None


def padded_gates(weight: TensorType) -> TensorType:
    """A recurrence's weight, with the rows of each gate filling whole panels."""
    gates, rows, inputs = weight.shape
    assert isinstance(rows, int)
    return TensorType.of(weight.dtype, (gates, rows + -rows % PANEL, inputs))


def unpacking(panels: SSAValue, weight: TensorType) -> list[Operation]:
    """The ops that make a recurrence's weight of its panels."""
    padded = padded_gates(weight)
    gates, rows, inputs = padded.shape
    matrix = UnpackOp(panels, type=TensorType.of(weight.dtype, (gates * rows, inputs)))
    by_gate = fx.ReshapeOp(matrix.result, type=padded)
    return [
        matrix,
        by_gate,
        fx.SliceOp(by_gate.result, dim=1, type=TensorType.of(weight.dtype, weight.shape, padded.strides)),
    ]


@irdl_op_definition
class RecurrenceOp(ReadableOp):
    """One `fx.recurrence`, whose weight is the first argument, in panels.

    The region begins with a `kernel.unpack`, a reshape to `[gates, padded, hidden]`, and a slice without the padding.
    """

    name = "kernel.recurrence"
    PROLOGUE: ClassVar[int] = 3

    @property
    def recurrence(self) -> fx.RecurrenceOp:
        return self.members[-1]  # type: ignore[return-value]

    @property
    def schedule_fields(self) -> Fields:
        return {"tile": tile(), "block_rows": between(1, 256), "span": between(1, 64), "unroll": UNROLL, **THREAD_SPLIT}

    def check(self) -> None:
        super().check()
        members, args = self.members, self.body.block.args
        kinds = [UnpackOp, fx.ReshapeOp, fx.SliceOp, fx.RecurrenceOp]
        require(list(map(type, members)) == kinds, "holds kernel.unpack, fx.reshape, fx.slice and fx.recurrence")
        op = self.recurrence
        require((obstacle := recurrence_obstacle(op)) is None, str(obstacle))
        matrix, by_gate, weight = (member.results[0] for member in members[:-1])
        is_chain = [tuple(member.operands) for member in members[:-1]] == [args[:1], (matrix,), (by_gate,)]
        require(is_chain and op.weight is weight, "the weight must come from the first argument alone")
        rows: fx.SliceOp = members[2]  # type: ignore[assignment]
        is_padded = by_gate.type == padded_gates(rows.type) and (rows.start, rows.step) == (0, 1)
        is_plain = tensor(matrix).shape[1] == rows.type.shape[2] and self.inputs[0].dtype == op.type.dtype
        require(is_padded and is_plain, "each gate must fill its own panels, in the result's dtype")
        others = tuple(value for value in op.operands if value is not weight)
        require(others == args[1:], "fx.recurrence must take the other arguments, in order")
        require(self.yielded == tuple(op.results), "must yield the results of fx.recurrence")
