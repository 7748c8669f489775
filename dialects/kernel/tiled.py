"""The kernels that multiply matrices in register tiles: attention, and a linear layer with its tail."""

from typing import ClassVar

from xdsl.ir import Operation, SSAValue
from xdsl.irdl import irdl_op_definition

from fxdnn.dialects import fx
from fxdnn.dialects.base import require
from fxdnn.dialects.kernel.ops import ReadableOp
from fxdnn.dialects.kernel.spaces import surely_broadcasts
from fxdnn.dialects.sizes import Expr
from fxdnn.dialects.types import TensorType, tensor

MAX_HEAD_SIZE = 512
PANEL = 16
"""The outputs in one panel of packed weights, whatever the width of the CPU's vectors."""
TAIL_FUNCTIONS = frozenset(
    {"add", "sub", "mul", "div", "neg", "abs", "sqrt", "relu", "leaky_relu", "clamp"}
    | {"sigmoid", "tanh", "silu", "gelu", "gelu_tanh", "hardswish", "hardsigmoid"}
)


def attention_obstacle(op: fx.AttentionOp) -> str | None:
    """Why a `kernel.attention` cannot hold the op."""
    query, key, value = (tensor(operand).shape for operand in (op.query, op.key, op.value))
    if any(tensor(value).dtype not in ("f32", "bf16", "f16", "bool") for value in (*op.operands, op.result)):
        return "only f32, bf16 and f16 attention is tiled"
    if op.uncast_operands():
        return "autocast is not resolved"
    if not all(isinstance(size, int) and 0 < size <= MAX_HEAD_SIZE for size in (query[3], value[3])):
        return f"the size of a head is not a number from 1 to {MAX_HEAD_SIZE}"
    agree = (key[0], key[3]) == (query[0], query[3]) and value[:3] == key[:3] and op.type.shape[:3] == query[:3]
    if not agree or not (op.mask is None or surely_broadcasts(tensor(op.mask).shape, (*query[:3], key[2]))):
        return "its symbolic sizes are not known to be equal"
    return None


@irdl_op_definition
class AttentionOp(ReadableOp):
    """One `fx.attention` on operands of any strides. Its scores exist only a tile at a time."""

    name = "kernel.attention"

    @property
    def attention(self) -> fx.AttentionOp:
        return self.members[0]  # type: ignore[return-value]

    def check(self) -> None:
        super().check()
        require([type(op) for op in self.members] == [fx.AttentionOp], "holds one fx.attention and nothing else")
        op = self.attention
        require(tuple(op.operands) == self.body.block.args, "fx.attention must take the arguments, in order")
        require(self.yielded == (op.result,), "must yield the result of fx.attention")
        obstacle = attention_obstacle(op)
        require(obstacle is None, str(obstacle))


def unpacking(panels: SSAValue, outputs: int) -> list[Operation]:
    """The ops, in no block yet, that turn packed weights back into `[outputs, inputs]`."""
    count, inputs, _ = tensor(panels).shape
    turned = fx.PermuteOp(
        panels, (0, 2, 1), type=TensorType.of("f32", (count, PANEL, inputs), (inputs * PANEL, 1, PANEL))
    )
    rows = fx.CopyOp(turned.result, type=turned.type.dense())
    matrix = fx.ReshapeOp(rows.result, type=TensorType.of("f32", (count * PANEL, inputs)))
    return [
        turned,
        rows,
        matrix,
        fx.SliceOp(matrix.result, dim=0, start=0, type=TensorType.of("f32", (outputs, inputs))),
    ]


@irdl_op_definition
class LinearOp(ReadableOp):
    """An `fx.linear` of a matrix and packed weights, then a chain of pointwise ops, applied tile by tile.

    The weights are `[panels, inputs, 16]`, and the region's first four ops unpack them. Further arguments are
    matrices that broadcast to the result, such as the bias.
    """

    name = "kernel.linear"
    PROLOGUE: ClassVar[int] = 4

    @property
    def tail(self) -> list[fx.PointwiseOp]:
        return self.members[self.PROLOGUE + 1 :]  # type: ignore[return-value]

    def check(self) -> None:
        super().check()
        require(len(self.inputs) >= 2 and len(self.outputs) == 1, "takes a matrix and weights, and has one result")
        (source, panels, *others), (result,) = self.inputs, self.outputs
        matrices = (source, result, *others)
        require(all(type.dtype == "f32" and type.rank == 2 for type in matrices), "works on f32 matrices")
        (rows, inputs), outputs = source.shape, result.shape[1]
        require(rows == result.shape[0], "keeps the rows")
        require(
            all(isinstance(size, int) and size for size in (inputs, outputs)), "the widths must be numbers from 1 up"
        )
        assert isinstance(outputs, int)
        packed = TensorType.of("f32", (-(-outputs // PANEL), inputs, PANEL))
        require(panels == packed, f"the weights must be {packed.text}")
        require(all(surely_broadcasts(type.shape, result.shape) for type in others), "an operand does not broadcast")
        self._check_product(outputs)
        value, (_, _, *extra) = self.members[self.PROLOGUE].results[0], self.body.block.args
        for op in self.tail:
            require(isinstance(op, fx.PointwiseOp) and op.FUNCTION in TAIL_FUNCTIONS, f"{op.name} cannot be in a tail")
            require(
                value in op.operands and {value, *extra}.issuperset(op.operands) and op.type.dtype == "f32",
                f"{op.name} must take the previous result, and otherwise only further arguments, in f32",
            )
            require(not any(isinstance(item, Expr) for item in op.values), f"{op.name} takes a symbolic number")
            value = op.result
        require(self.yielded == (value,), "must yield its last result")

    def _check_product(self, outputs: int) -> None:
        value, members = self.body.block.args[1], self.members
        expected = unpacking(value, outputs)
        for op in expected:
            op.drop_all_references()
        require(len(members) > len(expected), "must unpack the weights and apply fx.linear")
        for ours, theirs in zip(members, expected, strict=False):
            same = (ours.name, ours.properties, ours.result_types) == (
                theirs.name,
                theirs.properties,
                theirs.result_types,
            )
            require(same and tuple(ours.operands) == (value,), f"expected the {theirs.name} that unpacks the weights")
            value = ours.results[0]  # type: ignore[assignment]
        product = members[len(expected)]
        require(
            isinstance(product, fx.LinearOp) and tuple(product.operands) == (self.body.block.args[0], value),
            "must apply fx.linear, without a bias, to its first argument and the unpacked weights",
        )
