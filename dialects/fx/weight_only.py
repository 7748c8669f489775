"""A linear layer whose weights stay narrow, and the rounding that makes such weights."""

from collections.abc import Sequence
from typing import ClassVar

from xdsl.ir import SSAValue
from xdsl.irdl import irdl_op_definition

from fxdnn.dialects.fx.layers import AutocastOp, require_shape
from fxdnn.dialects.support import flop_counts
from fxdnn.dialects.support.base import TENSOR, Param, SignatureOp, one_of, option, require
from fxdnn.dialects.support.sizes import Size, evaluate
from fxdnn.dialects.support.strides import shapes_differ
from fxdnn.dialects.support.types import TensorType, tensor

PRODUCT_DTYPES = ("f32", "bf16", "f16")
"""The floats that are multiplied in f32."""
INT4_GROUP = 32
"""How many adjacent inputs `fx.quantize_weights` gives one scale and offset in int4."""


def check_narrow_weights(
    shape: Sequence[Size], values: TensorType, scales: TensorType | None, offsets: TensorType | None
) -> None:
    """Whether the three stand for a matrix of that shape."""
    given = [type for type in (values, scales, offsets) if type is not None]
    known = all(isinstance(size, int) and size for size in (*shape, *(n for type in given for n in type.shape)))
    require(known, "the weights' sizes must be numbers from 1 up")
    require(values.dtype in (*PRODUCT_DTYPES, "i8", "ui8"), f"takes no weights in {values.dtype}")
    (outputs, inputs), in_element = (evaluate(size, {}) for size in shape), 2 if values.dtype == "ui8" else 1
    fits = inputs % in_element == 0 and values.shape == (outputs, inputs // in_element)
    require(fits, f"{values.text} does not hold {outputs} x {inputs} weights")
    require(offsets is None or scales is not None, "offsets need scales")
    for type in given[1:]:
        fits = type.rank == 2 and type.shape == given[1].shape and type.shape[0] == outputs
        require(
            fits and type.dtype in PRODUCT_DTYPES, f"scales and offsets must be floats of one shape, [{outputs}, n]"
        )
        require(inputs // in_element % evaluate(type.shape[1], {}) == 0, "the groups must divide the weights' rows")


@irdl_op_definition
class WeightOnlyLinearOp(AutocastOp):
    """`fx.linear` with the weights `weight * scales + offsets`, which are widened only as they are multiplied.

    `weight` is `[out, in]` in i8 or a float, or `[out, in / 2]` in ui8: two numbers from 0 to 15 in each byte, the
    first in its low half. `scales` and `offsets` are `[out, groups]`, and each serves `in / groups` adjacent inputs.
    """

    name = "fx.weight_only_linear"
    flops = flop_counts.product
    x = Param(TENSOR)
    weight = Param(TENSOR)
    bias = Param(TENSOR.or_none(), None)
    scales = Param(TENSOR.or_none(), None)
    offsets = Param(TENSOR.or_none(), None)

    @property
    def weights(self) -> list[SSAValue]:
        """The weight, then the scales and offsets that there are."""
        return [value for value in (self.weight, self.scales, self.offsets) if value is not None]

    @property
    def in_features(self) -> Size:
        weight = tensor(self.weight)
        return weight.shape[1] * (2 if weight.dtype == "ui8" else 1)

    def uncast_operands(self) -> list[SSAValue]:
        return []

    def check(self) -> None:
        source, result = tensor(self.x), self.type
        dtypes = {result.dtype, *(tensor(value).dtype for value in (self.x, self.bias) if value is not None)}
        require(len(dtypes) == 1 and result.dtype in PRODUCT_DTYPES, "x, the bias and the result must be one float")
        require(source.rank >= 1 and result.rank >= 1, "takes no scalars")
        require_shape("bias", self.bias, result.shape[-1])
        require_shape("x", self.x, *result.shape[:-1], source.shape[-1])
        scales, offsets = (None if value is None else tensor(value) for value in (self.scales, self.offsets))
        weight, shape = tensor(self.weight), (result.shape[-1], source.shape[-1])
        if weight.rank == 2 and not shapes_differ(shape, own := (weight.shape[0], self.in_features)):
            shape = own  # As in `fx.linear`, an expression may stand for one of the weight's sizes.
        check_narrow_weights(shape, weight, scales, offsets)


def quantized_types(weight: TensorType, format: str) -> list[TensorType]:
    outputs, inputs = (evaluate(size, {}) for size in weight.shape)
    if format == "int8":
        return [TensorType.of("i8", (outputs, inputs)), TensorType.of("f32", (outputs, 1))]
    factors = TensorType.of("bf16", (outputs, inputs // INT4_GROUP))
    return [TensorType.of("ui8", (outputs, inputs // 2)), factors, factors]


@irdl_op_definition
class QuantizeWeightsOp(SignatureOp):
    """Rounds an `[out, in]` matrix to the weights that `fx.weight_only_linear` takes.

    `int8` gives i8 values and an f32 scale for each row. `int4` gives ui8 pairs, and bf16 scales and offsets for each
    32 inputs.
    """

    name = "fx.quantize_weights"
    RESULTS: ClassVar[int | None] = None
    weight = Param(TENSOR)
    format = option(one_of("int8", "int4"))

    def check(self) -> None:
        weight = tensor(self.weight)
        known = weight.rank == 2 and all(isinstance(size, int) and size for size in weight.shape)
        require(known and weight.dtype in PRODUCT_DTYPES, "takes a matrix of f32, bf16 or f16, with sizes from 1 up")
        whole = self.format == "int8" or evaluate(weight.shape[1], {}) % INT4_GROUP == 0
        require(whole, f"int4 takes a multiple of {INT4_GROUP} inputs")
        types = quantized_types(weight, self.format)
        require(list(self.result_types) == types, f"the results must be {', '.join(type.text for type in types)}")
