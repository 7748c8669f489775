"""The ops that allocate, view, fill and free buffers. Other ops read a buffer as they read any tensor."""

from typing import ClassVar

from xdsl.dialects import func
from xdsl.ir import Dialect, Operation
from xdsl.irdl import irdl_op_definition

from fxdnn.dialects.support.base import BOOL, SIZE, TENSOR, VALUE, Param, SignatureOp, option, require
from fxdnn.dialects.support.types import tensor

EXPLICIT = "buffer.explicit"
"""On a function whose buffers are spelled out."""
WRITTEN = "buffer.written"
"""On an argument of such a function, if it may be written."""


def is_bufferized(op: Operation | None) -> bool:
    return isinstance(op, func.FuncOp) and EXPLICIT in op.attributes


class BufferOp(SignatureOp):
    READS_PACKED: ClassVar[bool] = True

    def verify_(self) -> None:
        super().verify_()
        require(is_bufferized(self.parent_op()), f"{self.name} must stand directly in a function marked {EXPLICIT}")


@irdl_op_definition
class AllocOp(BufferOp):
    """Begins the live range of a buffer, which holds nothing yet.

    It lies in the arena. A `fresh` one is allocated on each call, and so may be returned, or kept by an op.
    """

    name = "buffer.alloc"
    fresh = option(BOOL, False)


@irdl_op_definition
class ViewOp(BufferOp):
    """The memory of `x` from `offset` elements past its start, with the result's shape and strides."""

    name = "buffer.view"
    READS_PACKED: ClassVar[bool] = False
    x = Param(TENSOR)
    offset = option(SIZE, 0)

    def check(self) -> None:
        require(tensor(self.x).dtype == self.type.dtype, "a view keeps the dtype")
        require(isinstance(self.offset, int) or self.offset.is_integer, "the offset must be an integer")


@irdl_op_definition
class MaterializeOp(BufferOp):
    """Has the op just before it write its result `value` straight into `destination`, where later ops read it."""

    name = "buffer.materialize"
    RESULTS: ClassVar[int | None] = 0
    value = Param(TENSOR)
    destination = Param(TENSOR)

    def check(self) -> None:
        value, destination = tensor(self.value), tensor(self.destination)
        require(value == destination, f"the value is {value.text}, but the destination is {destination.text}")


@irdl_op_definition
class DeallocOp(BufferOp):
    """Ends the live range of a buffer, or of a result that its op allocated."""

    name = "buffer.dealloc"
    RESULTS: ClassVar[int | None] = 0
    x = Param(VALUE)


BUFFER = Dialect("buffer", [AllocOp, ViewOp, MaterializeOp, DeallocOp])
