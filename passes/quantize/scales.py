"""The scales and zero points of quantized tensors, for the passes that move or fold them."""

from typing import Any

from xdsl.ir import SSAValue

from fxdnn.dialects import fx
from fxdnn.dialects.effects import Effects

_SCALES = (1e-12, 1e12)
"""Within these, neither a scale nor a ratio of two leaves the range of f32."""


def _is_written(fill: fx.ConstantOp) -> bool:
    # Nearly always its users only compute, and the block needs no analysis.
    if fill.parent is None or all(isinstance(use.operation, fx.AffineOp | fx.PointwiseOp) for use in fill.result.uses):
        return False
    return Effects(fill.parent).is_written(fill.result)


def literal(parameter: Any) -> Any:
    """The one number of a scale or a zero point, if the program states it and never changes it; else None."""
    if isinstance(parameter, SSAValue):
        fill = parameter.owner
        if not isinstance(fill, fx.ConstantOp) or fill.type.numel != 1 or _is_written(fill):
            return None
        parameter = fill.elements[0]
    return parameter if isinstance(parameter, int | float) else None


def fixed_parameters(op: fx.AffineOp) -> tuple[float, int] | None:
    """The scale and the zero point, if they are literals of the usual kind."""
    scale, zero_point = literal(op.scale), literal(op.zero_point)
    if scale is None or zero_point is None or not (_SCALES[0] < scale < _SCALES[1] and -128 <= zero_point <= 255):
        return None
    return scale, zero_point


def shifted(zero_point: Any) -> Any:
    """The zero point of a tensor in i8, once 128 is added to its elements."""
    if (number := literal(zero_point)) is not None:
        return fx.full("i64", (), number + 128)
    return fx.pointwise("add", zero_point, 128, dtype="i64")
