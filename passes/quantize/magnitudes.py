"""Estimates from weights alone how large each input of a linear is. An error in a weight counts that much."""

from __future__ import annotations

from xdsl.ir import SSAValue

from fxdnn.dialects import fx
from fxdnn.dialects.effects import Effects
from fxdnn.dialects.support.types import TensorType, tensor
from fxdnn.passes.analysis.channels import all_constant

_DEPTH = 8
_OUTLIER = 2
"""A gain of so many times the mean makes one."""


def _product(a: SSAValue | None, b: SSAValue | None) -> SSAValue | None:
    return fx.pointwise("mul", a, b) if a and b else a or b


def _row_norms(weight: SSAValue, inputs: SSAValue | None) -> SSAValue:
    """What a linear makes of independent inputs."""
    terms, outputs = fx.cast(weight, "f32"), tensor(weight).shape[0]
    terms = fx.pointwise("mul", terms, inputs) if inputs else terms
    sums = fx.SumOp(fx.pointwise("mul", terms, terms), dims=(1,), type=TensorType.of("f32", (outputs, 1))).result
    return fx.reshape(fx.pointwise("sqrt", sums), (outputs,))


def magnitudes(x: SSAValue, effects: Effects, *, through_linear: bool = True) -> SSAValue | None:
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

    return of(x, 0, behind_linear=not through_linear)


def without_outliers(linear: fx.LinearOp, effects: Effects) -> tuple[SSAValue, SSAValue]:
    """An input and a weight with the same product, in which a norm's few very large gains have moved to the weight.

    Such an input multiplies the errors of its weights, and takes the digits of the inputs that share its scale.
    """
    gains = magnitudes(linear.x, effects, through_linear=False)
    if gains is None:
        return linear.x, linear.weight
    sizes = fx.pointwise("abs", gains)
    ratios = fx.pointwise("div", sizes, fx.MeanOp(sizes, dims=(0,), type=TensorType.of("f32", (1,))).result)
    moved = fx.pointwise("where", fx.pointwise("ge", ratios, _OUTLIER), ratios, 1.0)
    x = fx.cast(fx.pointwise("div", fx.cast(linear.x, "f32"), moved), linear.type.dtype)
    return x, fx.pointwise("mul", fx.cast(linear.weight, "f32"), moved)
