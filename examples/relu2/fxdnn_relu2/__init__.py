"""Squared ReLU as one op: a rule finds it, a pass undoes that where it does not pay, and a lowering picks its code."""

from dataclasses import dataclass
from typing import Any

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import SSAValue
from xdsl.passes import ModulePass
from xdsl.rewriter import Rewriter

from fxdnn.extend import Decline, Extension, SignatureOp, X, fx, lowers, ops, rule, tensor
from fxdnn_relu2.dialect import RELU2, FlatOp, SquaredReluOp

RELU = ops.relu(X)


@rule(ops.pow(RELU, 2) | ops.mul(RELU, RELU))
def squared_relu(x: SSAValue, root: SignatureOp) -> SquaredReluOp | Decline:
    if tensor(x).dtype != root.type.dtype:
        return Decline("the square changes the dtype")
    return SquaredReluOp(x, type=root.type)


@dataclass(frozen=True)
class ExpandSmall(ModulePass):
    """Spells the op out again on small tensors, where fusing with its neighbours saves more than its own code."""

    name = "relu2-expand-small"

    max_elements: int = 16

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for old in [old for old in op.walk() if isinstance(old, SquaredReluOp)]:
            if isinstance(old.type.numel, int) and old.type.numel <= self.max_elements:
                relu = fx.pointwise("relu", old.x)
                square = fx.POINTWISE["mul"](relu, relu, type=old.type)
                relu.owner.location = square.location = old.location
                Rewriter.replace_op(old, [relu.owner, square])


@lowers(SquaredReluOp)
def lower_to_flat(op: SquaredReluOp, ctx: Any) -> Decline | None:
    if op.type.dtype != "f32":
        return Decline("the machine code is for f32")
    ctx.bind(op.result, FlatOp(ctx.contiguous(op.x), type=op.type.dense()).result)
    return None


EXTENSION = Extension(
    dialects=[RELU2],
    rules=[squared_relu],
    passes={"before-fusion": [ExpandSmall()]},
    torch_module="fxdnn_relu2.runtime",
)
