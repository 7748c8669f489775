"""The kernel that multiplies batches of matrices, neither of which is prepared."""

from xdsl.irdl import irdl_op_definition

from fxdnn.dialects import fx
from fxdnn.dialects.kernel.schedules import THREAD_SPLIT, UNROLL, Fields, between, tile
from fxdnn.dialects.kernel.spaces import surely_broadcasts
from fxdnn.dialects.kernel.tiled import TailedOp
from fxdnn.dialects.support.base import require
from fxdnn.dialects.support.types import TensorType, tensor


def sizes_agree(a: TensorType, b: TensorType, result: TensorType) -> bool:
    """Whether they make a product whatever their symbols are."""
    inner_and_outer = (a.shape[-1], a.shape[-2], b.shape[-1]) == (b.shape[-2], *result.shape[-2:])
    return inner_and_outer and all(surely_broadcasts(type.shape[:-2], result.shape[:-2]) for type in (a, b))


@irdl_op_definition
class MatmulOp(TailedOp):
    """An f32 `fx.matmul` of two arguments of any strides, then a chain of pointwise ops, applied tile by tile.

    Further arguments broadcast to the result.
    """

    name = "kernel.matmul"

    @property
    def product(self) -> fx.MatmulOp:
        return self.members[0]  # type: ignore[return-value]

    @property
    def schedule_fields(self) -> Fields:
        blocks: Fields = {"k_block": between(1, 4096), "block_tiles": between(1, 256)}
        return {"tile": tile(), **blocks, "unroll": UNROLL, **THREAD_SPLIT}

    def check(self) -> None:
        super().check()
        require(self.members and isinstance(self.product, fx.MatmulOp), "must begin with fx.matmul")
        args, value = self.body.block.args, self.product.result
        values = (*args, *(result for op in self.members for result in op.results))
        require(all(tensor(item).dtype == "f32" for item in values), "takes f32 only")
        require(sizes_agree(*map(tensor, (*self.product.operands, value))), "its sizes are not known to be equal")
        self.check_tail(args, "arguments")
        fits = (surely_broadcasts(tensor(item).shape, op.type.shape) for op in self.tail for item in op.operands)
        require(all(fits), "an operand does not broadcast")
