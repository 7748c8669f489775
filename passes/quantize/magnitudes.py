"""Estimates from weights alone how large each input of a linear is. An error in a weight counts that much."""

from __future__ import annotations

from xdsl.ir import SSAValue

from fxdnn.dialects import fx
from fxdnn.dialects.effects import Effects
from fxdnn.dialects.support.types import TensorType, tensor
from fxdnn.passes.analysis.channels import all_constant

_DEPTH = 8


def _product(a: SSAValue | None, b: SSAValue | None) -> SSAValue | None:
    return fx.pointwise("mul", a, b) if a and b else a or b


def _row_norms(weight: SSAValue, inputs: SSAValue | None) -> SSAValue:
    """What a linear makes of independent inputs."""
    terms, outputs = fx.cast(weight, "f32"), tensor(weight).shape[0]
    terms = fx.pointwise("mul", terms, inputs) if inputs else terms
    sums = fx.SumOp(fx.pointwise("mul", terms, terms), dims=(1,), type=TensorType.of("f32", (outputs, 1))).result
    return fx.reshape(fx.pointwise("sqrt", sums), (outputs,))


def magnitudes(x: SSAValue, effects: Effects) -> SSAValue | None:
    """An f32 for each element of the last axis, up to its sign and a common factor; None if all seem alike.

    It follows pointwise ops back to the gains of a norm, through at most one linear.
    """

    def of(value: object, depth: int, *, behind_linear: bool = False) -> SSAValue | None:
        if not isinstance(value, SSAValue) or depth > _DEPTH or not tensor(value).rank:
            return None
        op, type = value.owner, tensor(value)
        if not isinstance(width := type.shape[-1], int) or width == 1:
            return None
        if effects.is_constant(value):
            return fx.cast(fx.reshape(value, (width,)), "f32") if type.numel == width else None

        def before(operand: object) -> SSAValue | None:
            return of(operand, depth + 1, behind_linear=behind_linear or isinstance(op, fx.LinearOp))

        match op:
            case fx.LayerNormOp():
                return before(op.weight)
            case fx.LinearOp() if not behind_linear and all_constant(effects, op.weight):
                return None if tensor(op.weight).symbols else _row_norms(op.weight, before(op.x))
            case fx.SliceOp() if op.dim == type.rank - 1:
                whole = before(op.x) if isinstance(op.start, int) else None
                return whole and fx.narrow(whole, 0, op.start, width, op.step)
            case fx.SliceOp() | fx.ReshapeOp() | fx.CopyOp() if tensor(op.x).shape[-1:] == (width,):
                return before(op.x)
            case fx.PointwiseOp() if op.FUNCTION == "mul":
                return _product(*map(before, op.values))
            case fx.PointwiseOp() if len(op.operands) == 1:
                # An activation function is taken to keep sizes.
                return before(op.operands[0])
        return None

    return of(x, 0)
