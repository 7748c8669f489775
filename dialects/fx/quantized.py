"""Tensors of 8-bit integers that stand for `(integer - zero_point) * scale`, and products of them."""

from xdsl.ir import SSAValue
from xdsl.irdl import irdl_op_definition

from fxdnn.dialects.fx.layers import check_groups, require_shape
from fxdnn.dialects.support.base import COUNT, TENSOR, TENSOR_OR_NUMBER, Kind, Param, SignatureOp, option, require
from fxdnn.dialects.support.strides import broadcasts_to, shapes_differ
from fxdnn.dialects.support.types import INTEGERS, TensorType, tensor
from fxdnn.dialects.support.windows import WindowOp

INT8_RANGES = {"ui8": (0, 255), "i8": (-128, 127)}
_INTEGER = Kind[int]("an integer", lambda value: type(value) is int)


class AffineOp(SignatureOp):
    """Converts between f32 and 8 bits. The scale and the zero point are numbers, or tensors that broadcast to `x`."""

    x = Param(TENSOR)
    scale = Param(TENSOR_OR_NUMBER)
    zero_point = Param(TENSOR_OR_NUMBER)

    @property
    def is_per_tensor(self) -> bool:
        return all(tensor(value).numel == 1 for value in self.operands[1:])

    def check_conversion(self, real: TensorType, integer: TensorType) -> None:
        require(real.dtype == "f32" and integer.dtype in INT8_RANGES, "converts between f32 and ui8 or i8")
        require(not shapes_differ(real.shape, integer.shape), "keeps the shape")
        for name, dtypes, kind in (("scale", {"f32", "f64"}, float), ("zero_point", INTEGERS, int)):
            value = self.argument(name)
            if isinstance(value, SSAValue):
                require(tensor(value).dtype in dtypes, f"'{name}' cannot be {tensor(value).dtype}")
                require(broadcasts_to(tensor(value).shape, real.shape), f"'{name}' does not broadcast to x")
            else:
                require(type(value) is kind and 0 < abs(value) + (kind is int) < 2**31, f"'{name}' cannot be {value}")


@irdl_op_definition
class QuantizeOp(AffineOp):
    """`clamp(round(x * (1 / scale)) + zero_point, low, high)`, where ties round to even."""

    name = "fx.quantize"
    low = option(_INTEGER)
    high = option(_INTEGER)

    @property
    def has_full_range(self) -> bool:
        return (self.low, self.high) == INT8_RANGES[self.type.dtype]

    def check(self) -> None:
        self.check_conversion(tensor(self.x), self.type)
        least, most = INT8_RANGES[self.type.dtype]
        require(least <= self.low <= self.high <= most, f"'low' and 'high' must ascend from {least} to {most}")


@irdl_op_definition
class DequantizeOp(AffineOp):
    """`(x - zero_point) * scale`, in f32."""

    name = "fx.dequantize"

    def check(self) -> None:
        self.check_conversion(self.type, tensor(self.x))


@irdl_op_definition
class SymmetricOp(SignatureOp):
    """A copy of a weight's `scale`. It raises unless all `zero_points` are 0, as they were when it was compiled."""

    name = "fx.symmetric"
    scale = Param(TENSOR)
    zero_points = Param(TENSOR)

    def check(self) -> None:
        require(self.type == tensor(self.scale).dense(), "the result must be like the scale, and contiguous")


class Int8ProductOp(SignatureOp):
    """Multiplies `x` in ui8 by `weight` in i8, then each output channel by its `scale`, and adds its `bias` in f32."""

    x = Param(TENSOR)
    weight = Param(TENSOR)
    scale = Param(TENSOR)
    bias = Param(TENSOR)

    def check_operands(self, channel_axis: int) -> None:
        dtypes = [tensor(value).dtype for value in (*self.operands, self.result)]
        require(dtypes == ["ui8", "i8", "f32", "f32", "f32"], "takes x in ui8 and the weight in i8, and otherwise f32")
        require_shape("scale", self.scale, self.type.shape[channel_axis])
        require_shape("bias", self.bias, self.type.shape[channel_axis])


@irdl_op_definition
class Int8ConvOp(Int8ProductOp, WindowOp):
    """`fx.conv` of ui8 and i8, summed exactly, times `scale` plus `bias` for each channel. The padding is 0."""

    name = "fx.int8_conv"
    groups = option(COUNT, 1)

    def check(self) -> None:
        self.check_window(tensor(self.x), tensor(self.weight).shape[2:], self.type)
        check_groups(tensor(self.x), tensor(self.weight), self.type, self.groups)
        self.check_operands(1)


@irdl_op_definition
class Int8LinearOp(Int8ProductOp):
    """`fx.linear` of ui8 and i8, summed exactly, times `scale` plus `bias` for each output."""

    name = "fx.int8_linear"

    def check(self) -> None:
        source, result = tensor(self.x), self.type
        require(source.rank >= 1 and result.rank >= 1, "takes no scalars")
        require_shape("weight", self.weight, result.shape[-1], source.shape[-1])
        require_shape("x", self.x, *result.shape[:-1], source.shape[-1])
        self.check_operands(-1)
