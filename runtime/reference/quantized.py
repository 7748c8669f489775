"""What the ops on quantized tensors compute, on PyTorch's kernels."""

from typing import Any

import torch.nn.functional as F
from torch import Tensor

from fxdnn.dialects import fx
from fxdnn.dialects.support.errors import FxdnnError, at
from fxdnn.runtime.reference.eager import KERNELS, Kernel, runs
from fxdnn.runtime.tensors import TORCH_DTYPES, empty


def _in_f32(parameter: Tensor | float) -> Tensor | float:
    return parameter.float() if isinstance(parameter, Tensor) else parameter


@runs(fx.QuantizeOp)
def _quantize(x: Tensor, scale: Any, zero_point: Any, low: int, high: int, out: Any) -> Tensor:
    steps = (x * _in_f32(1 / scale)).round() + _in_f32(zero_point)
    return steps.clamp(low, high).to(TORCH_DTYPES[out.dtype])


@runs(fx.DequantizeOp)
def _dequantize(x: Tensor, scale: Any, zero_point: Any, out: Any) -> Tensor:
    return (x.float() - _in_f32(zero_point)) * _in_f32(scale)


def _symmetric(op: fx.SymmetricOp) -> Kernel:
    place = at(op.location)

    def checked(scale: Tensor, zero_points: Tensor, out: Any) -> Tensor:
        if zero_points.any():
            raise FxdnnError(f"the zero points of the weight{place} were 0 when it was compiled; compile it again")
        return empty(out).copy_(scale)

    return checked


def _int8_conv(op: fx.Int8ConvOp) -> Kernel:
    float_conv, shape = KERNELS[fx.ConvOp](op), (-1, *[1] * (op.type.rank - 2))

    def conv(x: Tensor, weight: Tensor, scale: Tensor, bias: Tensor, groups: int, **_: Any) -> Tensor:
        sums = float_conv(x.double(), weight.double(), None, groups)
        return sums.float() * scale.view(shape) + bias.view(shape)

    return conv


@runs(fx.Int8LinearOp)
def _int8_linear(x: Tensor, weight: Tensor, scale: Tensor, bias: Tensor, out: Any) -> Tensor:
    return F.linear(x.double(), weight.double()).float() * scale + bias


KERNELS.update({fx.SymmetricOp: _symmetric, fx.Int8ConvOp: _int8_conv})
