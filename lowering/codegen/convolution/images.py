"""Code that convolution kernels share: the addresses of pixels, and tails."""

from collections.abc import Callable, Sequence

from xdsl.ir import BlockArgument, SSAValue

from fxdnn.dialects import kernel
from fxdnn.dialects.kernel.convolutions import Stage
from fxdnn.dialects.pointwise import FUNCTIONS
from fxdnn.dialects.support.types import TensorType, tensor
from fxdnn.lowering.codegen.builder import Index, Value
from fxdnn.lowering.codegen.dtypes import to_f32
from fxdnn.lowering.codegen.frame import KernelFunction
from fxdnn.lowering.codegen.vectors import Lanes

Pixel = Sequence[Index]
"""The image, the row and the column."""


def argument(function: KernelFunction, value: SSAValue) -> Value:
    assert isinstance(value, BlockArgument)
    return function.buffer(value.index)


def at_pixel(base: Value, type: TensorType, pixel: Pixel) -> Value:
    """The address of a pixel's first channel. Axes of size 1 broadcast."""
    assert isinstance(base.function, KernelFunction)
    for axis, index in zip((0, 2, 3), pixel, strict=True):
        if type.shape[axis] != 1:
            base = base.advanced(index * base.function.size(4 * type.strides[axis]))
    return base


def result_at(function: KernelFunction, definition: kernel.DefinitionOp, pixel: Pixel) -> Value:
    return at_pixel(function.buffer(len(definition.inputs)), definition.outputs[0], pixel)


def tail_at(function: KernelFunction, stage: Stage, pixel: Pixel) -> Callable[[Value, Index, Lanes], Value]:
    """A function that applies the stage's tail to the channels of a pixel from a given one on."""
    operands = (value for op in stage.tail for value in op.operands if isinstance(value, BlockArgument))
    addresses: dict[SSAValue, Value] = {v: at_pixel(argument(function, v), tensor(v), pixel) for v in operands}

    def apply(result: Value, channel: Index, active: Lanes) -> Value:
        def load(item: SSAValue | float) -> Value:
            if not isinstance(item, SSAValue):
                return result.like(to_f32(item))
            if item not in addresses:
                return result
            if tensor(item).shape[1] == 1:
                return addresses[item].load("f32").splat(active.width)
            return active.load(addresses[item].advanced(channel * 4), "f32")

        for op in stage.tail:
            result = FUNCTIONS[op.FUNCTION].emit(*map(load, op.values))
        return result

    return apply
