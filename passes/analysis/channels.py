"""The output channels of convolutions and linears, for rules that fold something into them."""

import sys
from typing import Any

from xdsl.ir import SSAValue

from fxdnn.dialects import fx
from fxdnn.dialects.effects import Effects
from fxdnn.dialects.support.types import FLOATS, TensorType, tensor
from fxdnn.passes.engine.patterns import op

Layer = fx.ConvolutionBase | fx.LinearOp
LAYER = op(fx.ConvolutionBase).named("layer") | op(fx.LinearOp).named("layer")
_SMALLEST_NORMAL = {"f32": 2.0**-126, "f64": sys.float_info.min}


def channel_axis(layer: Layer) -> int:
    return 1 if isinstance(layer, fx.ConvolutionBase) else layer.type.rank - 1


def is_per_channel(value: Any, layer: Layer) -> bool:
    """Whether a number or tensor, broadcast against the layer's result, varies along the channels at most."""
    result, axis = layer.type, channel_axis(layer)
    if result.dtype not in FLOATS:
        return False
    if not isinstance(value, SSAValue):
        return isinstance(value, int | float)
    shape = tensor(value).shape
    places = enumerate(shape, result.rank - len(shape))
    return len(shape) <= result.rank and all(n == 1 or (at == axis and n == result.shape[at]) for at, n in places)


def as_vector(value: SSAValue | float, layer: Layer, dtype: str) -> SSAValue:
    """A per-channel value with one entry for each channel."""
    channels = layer.type.shape[channel_axis(layer)]
    if not isinstance(value, SSAValue):
        return fx.full(dtype, [channels], float(value))
    vector = fx.cast(fx.reshape(value, [tensor(value).numel]), dtype)
    return vector if tensor(vector).shape == (channels,) else fx.copy(fx.expand(vector, [channels]))


def all_constant(effects: Effects, *values: Any) -> bool:
    """Whether the tensors among the values depend on weights alone."""
    return all(effects.is_constant(value) for value in values if isinstance(value, SSAValue))


def without_idle_denormals(weight: SSAValue) -> SSAValue:
    """Zero for each denormal that is nothing beside the largest weight. Products with denormals are very slow."""
    type = tensor(weight)
    if type.numel == 0:
        return weight
    size = fx.pointwise("abs", weight)
    largest = fx.AmaxOp(size, dims=tuple(range(type.rank)), type=TensorType.of(type.dtype, (1,) * type.rank)).result
    bound = fx.pointwise("minimum", fx.pointwise("mul", largest, 2.0**-60), _SMALLEST_NORMAL[type.dtype])
    return fx.pointwise("where", fx.pointwise("lt", size, bound), 0.0, weight)
