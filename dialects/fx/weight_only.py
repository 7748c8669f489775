"""Linear layers whose weights stay narrow, and the rounding that makes such weights and activations."""

from collections.abc import Sequence
from typing import ClassVar

from xdsl.ir import SSAValue
from xdsl.irdl import irdl_op_definition

from fxdnn.dialects.fx.elementwise import ReductionOp
from fxdnn.dialects.fx.layers import AutocastOp, require_shape
from fxdnn.dialects.support import flop_counts
from fxdnn.dialects.support.base import BOOL, INDEX, TENSOR, ExtendedOp, Param, one_of, option, require
from fxdnn.dialects.support.sizes import Bindings, Size, evaluate
from fxdnn.dialects.support.strides import shapes_differ
from fxdnn.dialects.support.types import TensorType, tensor

PRODUCT_DTYPES = ("f32", "bf16", "f16")
"""The floats that are multiplied in f32."""
INT4_GROUP = 32
"""How many adjacent inputs `fx.quantize_weights` gives one scale and offset in int4."""
MOST_INTEGER_INPUTS = 1 << 16
"""A sum of so many products of bytes fits 32 bits."""


def inputs_in_step(dtype: str) -> int:
    """How many inputs have their weights in four bytes, which an integer product takes at once."""
    return 8 if dtype == "ui8" else 4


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


class NarrowLinearBase(AutocastOp):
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

    def check_weights(self, outputs: Size, inputs: Size) -> None:
        require_shape("bias", self.bias, outputs)
        scales, offsets = (None if value is None else tensor(value) for value in (self.scales, self.offsets))
        weight, shape = tensor(self.weight), (outputs, inputs)
        if weight.rank == 2 and not shapes_differ(shape, own := (weight.shape[0], self.in_features)):
            shape = own  # As in `fx.linear`, an expression may stand for one of the weight's sizes.
        check_narrow_weights(shape, weight, scales, offsets)


@irdl_op_definition
class WeightOnlyLinearOp(NarrowLinearBase):
    """`fx.linear` with the weights `weight * scales + offsets`, which are widened only as they are multiplied.

    `weight` is `[out, in]` in i8 or a float, or `[out, in / 2]` in ui8: two numbers from 0 to 15 in each byte, the
    first in its low half. `scales` and `offsets` are `[out, groups]`, and each serves `in / groups` adjacent inputs.
    """

    name = "fx.weight_only_linear"
    flops = flop_counts.product

    def check(self) -> None:
        source, result = tensor(self.x), self.type
        dtypes = {result.dtype, *(tensor(value).dtype for value in (self.x, self.bias) if value is not None)}
        require(len(dtypes) == 1 and result.dtype in PRODUCT_DTYPES, "x, the bias and the result must be one float")
        require(source.rank >= 1 and result.rank >= 1, "takes no scalars")
        require_shape("x", self.x, *result.shape[:-1], source.shape[-1])
        self.check_weights(result.shape[-1], source.shape[-1])


@irdl_op_definition
class QuantizedLinearOp(NarrowLinearBase):
    """`fx.weight_only_linear` of `x * x_scales`, where `x` is in i8, so that integers are multiplied.

    The inputs and the outputs lie along `dim`, or else the last axis. There `x_scales` has one element for each group
    of adjacent inputs. `pairs` promises that the first two inputs of a row, the next two and so on add up to at most
    128 in magnitude. That makes the product faster on a CPU without VNNI, whose sums would otherwise saturate.
    """

    name = "fx.quantized_linear"
    x_scales = option(TENSOR)
    dim = option(INDEX.or_none(), None)
    pairs = option(BOOL, False)

    @property
    def axis(self) -> int:
        return self.type.rank - 1 if self.dim is None else self.dim

    @property
    def order(self) -> list[int]:
        """The axes, with that of the inputs last."""
        return sorted(range(self.type.rank), key=lambda axis: axis == self.axis)

    def flops(self, sizes: Bindings) -> int:
        return 2 * evaluate(self.type.numel * self.in_features, sizes)

    def check(self) -> None:
        source, scales, result, axis = tensor(self.x), tensor(self.x_scales), self.type, self.axis
        require((source.dtype, scales.dtype) == ("i8", "f32"), "takes x in i8, and its scales in f32")
        dtypes = {result.dtype, *([tensor(self.bias).dtype] if self.bias else [])}
        require(len(dtypes) == 1 and result.dtype in PRODUCT_DTYPES, "the bias and the result must be one float")
        require(0 <= axis < source.rank == scales.rank == result.rank, "x, its scales and the result need that axis")
        for name, type in ("x", source), ("x_scales", scales):
            require_shape(name, self.argument(name), *result.shape[:axis], type.shape[axis], *result.shape[axis + 1 :])
        self.check_weights(result.shape[axis], source.shape[axis])
        groups = scales.shape[axis]
        divides = isinstance(groups, int) and groups and evaluate(self.in_features, {}) % groups == 0
        require(divides, "the groups of 'x_scales' must divide the inputs")


@irdl_op_definition
class Int8ScaleOp(ReductionOp):
    """The least normal f32 by which `x` can be divided to lie within ±127 along one axis; NaN unless `x` is finite.

    With `pairs`, the sums of the first two elements, the next two and so on lie within that range too.
    """

    name = "fx.int8_scale"
    pairs = option(BOOL, False)

    def check(self) -> None:
        super().check()
        require(self.type.dtype == "f32" and len(self.dims) == 1, "takes one axis of a tensor in f32")
        size = tensor(self.x).shape[self.dims[0]]
        require(isinstance(size, int) and size and size % 2 == 0, "the axis must have an even size from 2 up")


def quantized_types(weight: TensorType, format: str) -> list[TensorType]:
    outputs, inputs = (evaluate(size, {}) for size in weight.shape)
    if format == "int8":
        return [TensorType.of("i8", (outputs, inputs)), TensorType.of("f32", (outputs, 1))]
    factors = TensorType.of("bf16", (outputs, inputs // INT4_GROUP))
    return [TensorType.of("ui8", (outputs, inputs // 2)), factors, factors]


@irdl_op_definition
class QuantizeWeightsOp(ExtendedOp):
    """Rounds an `[out, in]` matrix to the weights that `fx.weight_only_linear` takes.

    `int8` gives i8 values and an f32 scale for each row. `int4` gives ui8 pairs, and bf16 scales and offsets for each
    32 inputs. Those keep the squared error low, in which each weight's is multiplied by its input's `magnitudes`.
    """

    name = "fx.quantize_weights"
    RESULTS: ClassVar[int | None] = None
    ADDED: ClassVar[str] = "magnitudes"
    weight = Param(TENSOR)
    magnitudes = Param(TENSOR.or_none(), None)
    format = option(one_of("int8", "int4"))

    def check(self) -> None:
        weight = tensor(self.weight)
        known = weight.rank == 2 and all(isinstance(size, int) and size for size in weight.shape)
        require(known and weight.dtype in PRODUCT_DTYPES, "takes a matrix of f32, bf16 or f16, with sizes from 1 up")
        whole = self.format == "int8" or evaluate(weight.shape[1], {}) % INT4_GROUP == 0
        require(whole, f"int4 takes a multiple of {INT4_GROUP} inputs")
        if self.magnitudes is not None:
            require((self.format, tensor(self.magnitudes).dtype) == ("int4", "f32"), "magnitudes are f32, and for int4")
            require_shape("magnitudes", self.magnitudes, weight.shape[1])
        types = quantized_types(weight, self.format)
        require(list(self.result_types) == types, f"the results must be {', '.join(type.text for type in types)}")
