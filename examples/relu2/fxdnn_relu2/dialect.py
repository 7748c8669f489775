from xdsl.ir import Dialect
from xdsl.irdl import irdl_op_definition

from fxdnn.extend import TENSOR, Param, SignatureOp, require, tensor


@irdl_op_definition
class SquaredReluOp(SignatureOp):
    """`relu(x) ** 2`, in any dtype and layout."""

    name = "relu2.apply"
    x = Param(TENSOR)

    def check(self) -> None:
        require(tensor(self.x).dense() == self.type.dense(), "keeps the shape and the dtype")


@irdl_op_definition
class FlatOp(SignatureOp):
    """The same on contiguous f32, as machine code. The verifier holds all that the code takes for granted."""

    name = "relu2.flat"
    x = Param(TENSOR)

    def check(self) -> None:
        require(self.x.type == self.type == self.type.dense().with_dtype("f32"), "takes and returns contiguous f32")


RELU2 = Dialect("relu2", [SquaredReluOp, FlatOp])
