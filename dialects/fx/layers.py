"""The layers of neural networks that passes reason about."""

from typing import ClassVar

from xdsl.ir import SSAValue
from xdsl.irdl import irdl_op_definition

from fxdnn.dialects.support import flop_counts
from fxdnn.dialects.support.base import (
    BOOL,
    COUNT,
    FLOAT,
    INDEX,
    TENSOR,
    Param,
    SignatureOp,
    one_of,
    option,
    require,
)
from fxdnn.dialects.support.sizes import Size, differ
from fxdnn.dialects.support.strides import broadcast_shape, broadcasts_to, shapes_differ
from fxdnn.dialects.support.types import FLOATS, TensorType, tensor
from fxdnn.dialects.support.windows import WindowOp


def require_shape(name: str, value: SSAValue | None, *shape: Size) -> None:
    if value is not None:
        require(not shapes_differ(tensor(value).shape, shape), f"'{name}' must have the shape {list(shape)}")


class AutocastOp(SignatureOp):
    """Under autocast, its float operands may differ from its f16 or bf16 result, and are cast to that."""

    def uncast_operands(self) -> list[SSAValue]:
        dtype = self.type.dtype
        return [v for v in self.operands if tensor(v).dtype != dtype and tensor(v).dtype in FLOATS]

    def check_dtypes(self, *operands: SSAValue | None) -> None:
        dtypes = {tensor(operand).dtype for operand in operands if operand is not None}
        allowed = {"f16", "bf16", "f32"} if self.type.dtype in ("f16", "bf16") else {self.type.dtype}
        require(dtypes <= allowed, f"a result in {self.type.dtype} cannot come from {', '.join(sorted(dtypes))}")


def check_groups(wide: TensorType, weight: TensorType, narrow: TensorType, groups: int) -> None:
    rows = weight.shape[0]
    require(
        not differ(rows, narrow.shape[1])
        and not differ(weight.shape[1] * groups, wide.shape[1])
        and not (isinstance(rows, int) and rows % groups),
        f"the weight {weight.text} does not fit the channels in {groups} group(s)",
    )


class ConvolutionBase(WindowOp, AutocastOp):
    x = Param(TENSOR)
    weight = Param(TENSOR)
    bias = Param(TENSOR.or_none(), None)
    groups = option(COUNT, 1)

    def check_convolution(self, wide: TensorType, narrow: TensorType) -> None:
        weight = tensor(self.weight)
        self.check_dtypes(self.x, self.weight, self.bias)
        self.check_window(wide, weight.shape[2:], narrow)
        check_groups(wide, weight, narrow, self.groups)
        require_shape("bias", self.bias, self.type.shape[1])


@irdl_op_definition
class ConvOp(ConvolutionBase):
    """A convolution of `[batch, channels, ...]` with the weight `[out, channels / groups, ...]`."""

    name = "fx.conv"
    flops = flop_counts.convolution

    def check(self) -> None:
        self.check_convolution(tensor(self.x), self.type)


@irdl_op_definition
class ConvTransposeOp(ConvolutionBase):
    """A transposed convolution, with the weight `[channels, out / groups, ...]`.

    PyTorch's `output_padding` is whatever the result's shape has beyond the window's reach.
    """

    name = "fx.conv_transpose"
    flops = flop_counts.transposed_convolution

    def check(self) -> None:
        self.check_convolution(self.type, tensor(self.x))


@irdl_op_definition
class LinearOp(AutocastOp):
    """`x @ weight.T + bias`, with `x` as `[..., in]`, the weight as `[out, in]` and the bias as `[out]`."""

    name = "fx.linear"
    flops = flop_counts.product
    x = Param(TENSOR)
    weight = Param(TENSOR)
    bias = Param(TENSOR.or_none(), None)

    def check(self) -> None:
        source = tensor(self.x)
        self.check_dtypes(self.x, self.weight, self.bias)
        require(source.rank >= 1 and self.type.rank >= 1, "takes no scalars")
        require_shape("weight", self.weight, self.type.shape[-1], source.shape[-1])
        require_shape("bias", self.bias, self.type.shape[-1])
        require_shape("x", self.x, *self.type.shape[:-1], source.shape[-1])


def check_product(a: TensorType, b: TensorType, result: TensorType) -> None:
    require(2 <= a.rank == b.rank == result.rank, "takes two or more axes, as many on each side")
    batch = broadcast_shape(a.shape[:-2], b.shape[:-2])
    require(
        not differ(a.shape[-1], b.shape[-2])
        and broadcasts_to(b.shape[:-2], batch)
        and not shapes_differ((*batch, a.shape[-2], b.shape[-1]), result.shape),
        f"{a.text} times {b.text} is not {result.text}",
    )


@irdl_op_definition
class MatmulOp(AutocastOp):
    """`a @ b` on operands of one rank, whose batch axes broadcast."""

    name = "fx.matmul"
    flops = flop_counts.product
    a = Param(TENSOR)
    b = Param(TENSOR)

    def check(self) -> None:
        self.check_dtypes(self.a, self.b)
        check_product(tensor(self.a), tensor(self.b), self.type)


class AttentionBase(AutocastOp):
    query = Param(TENSOR)
    key = Param(TENSOR)
    value = Param(TENSOR)
    mask = Param(TENSOR.or_none(), None)
    scale = option(FLOAT)
    causal = option(BOOL, False)
    empty_rows = option(one_of("zero", "nan"), "zero")

    def uncast_operands(self) -> list[SSAValue]:
        """A mask keeps its own dtype."""
        operands = () if self.has_narrow_keys else (self.query, self.key, self.value)
        return [v for v in operands if tensor(v).dtype != self.type.dtype]

    @property
    def has_narrow_keys(self) -> bool:
        """Whether it is in f32 but for keys and values, which are both f16 or both bf16, and are widened."""
        dtypes = [tensor(value).dtype for value in (self.query, self.result, self.key, self.value)]
        return dtypes in (["f32", "f32", "f16", "f16"], ["f32", "f32", "bf16", "bf16"])

    @property
    def mask_shape(self) -> tuple[Size, ...]:
        """What the mask broadcasts to."""
        return (*tensor(self.query).shape[:3], tensor(self.key).shape[2])

    @property
    def scales_its_mask(self) -> bool:
        """Whether it matters that some of PyTorch's kernels scale after the causal mask, making NaN or +inf of -inf."""
        return self.causal and self.empty_rows == "zero" and self.scale <= 0

    def check(self) -> None:
        query, key, value = tensor(self.query), tensor(self.key), tensor(self.value)
        self.check_dtypes(self.query, *([] if self.has_narrow_keys else [self.key, self.value]))
        require(query.rank == key.rank == value.rank == 4, "takes [batch, heads, length, size]")
        batch, heads, queries, size = query.shape
        _, shared, keys, _ = key.shape
        require_shape("key", self.key, batch, shared, keys, size)
        require_shape("value", self.value, batch, shared, keys, value.shape[3])
        require_shape("result", self.result, batch, heads, queries, value.shape[3])
        if heads != shared:
            divides = isinstance(heads, int) and isinstance(shared, int) and shared and not heads % shared
            require(divides, f"{heads} heads cannot share {shared} heads of keys")
        if self.mask is not None:
            mask = tensor(self.mask)
            require(mask.dtype in (*FLOATS, "bool"), "the mask must be bool or float")
            require(broadcasts_to(mask.shape, self.mask_shape), "the mask does not broadcast")


@irdl_op_definition
class AttentionOp(AttentionBase):
    """`softmax(query @ key.T * scale + mask) @ value` on `[batch, heads, length, size]`.

    Key and value may have fewer heads, each shared by neighbouring query heads. A bool mask keeps what is
    true. `causal` hides keys after the query's own position. A row with no key left gives `empty_rows`.
    With a query in f32, key and value may both be f16, or both bf16.
    """

    name = "fx.attention"
    flops = flop_counts.attention


@irdl_op_definition
class LstmOp(SignatureOp):
    """One LSTM layer in one direction over `[time, batch, features]`, from the states `[batch, hidden]`.

    The weights are PyTorch's. It returns every step's output, the last hidden state and the last cell state.
    """

    name = "fx.lstm"
    flops = flop_counts.lstm
    RESULTS: ClassVar[int | None] = 3
    x = Param(TENSOR)
    hidden = Param(TENSOR)
    cell = Param(TENSOR)
    input_weight = Param(TENSOR)
    hidden_weight = Param(TENSOR)
    bias = Param(TENSOR.or_none(), None)
    reverse = option(BOOL, False)

    def check(self) -> None:
        require(tensor(self.x).rank == 3 and tensor(self.hidden).rank == 2, "takes [time, batch, features]")
        require(len({tensor(v).dtype for v in (*self.operands, *self.results)}) == 1, "takes one dtype")
        time, batch, features = tensor(self.x).shape
        size = tensor(self.hidden).shape[1]
        for state in (self.hidden, self.cell, *self.results[1:]):
            require_shape("state", state, batch, size)
        require_shape("input_weight", self.input_weight, 4 * size, features)
        require_shape("hidden_weight", self.hidden_weight, 4 * size, size)
        require_shape("bias", self.bias, 4 * size)
        require_shape("result", self.result, time, batch, size)


class ShapePreservingOp(SignatureOp):
    x = Param(TENSOR)

    def check_like_input(self, minimum_rank: int) -> TensorType:
        source = tensor(self.x)
        require(source.dtype == self.type.dtype and source.dtype in FLOATS, "takes and returns one float dtype")
        require(not shapes_differ(source.shape, self.type.shape), "keeps the shape")
        require(source.rank >= minimum_rank, f"needs at least {minimum_rank} axes")
        return source


@irdl_op_definition
class BatchNormOp(ShapePreservingOp):
    """Normalizes the channels (axis 1) with stored statistics."""

    name = "fx.batch_norm"
    mean = Param(TENSOR)
    variance = Param(TENSOR)
    weight = Param(TENSOR.or_none(), None)
    bias = Param(TENSOR.or_none(), None)
    eps = option(FLOAT)

    def check(self) -> None:
        channels = self.check_like_input(2).shape[1]
        for name in ("mean", "variance", "weight", "bias"):
            require_shape(name, self.argument(name), channels)


@irdl_op_definition
class LayerNormOp(ShapePreservingOp):
    """Normalizes over the last `axes` axes."""

    name = "fx.layer_norm"
    weight = Param(TENSOR.or_none(), None)
    bias = Param(TENSOR.or_none(), None)
    eps = option(FLOAT)
    axes = option(COUNT, 1)

    def check(self) -> None:
        row = self.check_like_input(self.axes).shape[-self.axes :]
        require_shape("weight", self.weight, *row)
        require_shape("bias", self.bias, *row)


@irdl_op_definition
class GroupNormOp(ShapePreservingOp):
    """Normalizes each sample over each of `groups` runs of channels."""

    name = "fx.group_norm"
    weight = Param(TENSOR.or_none(), None)
    bias = Param(TENSOR.or_none(), None)
    groups = option(COUNT)
    eps = option(FLOAT)

    def check(self) -> None:
        channels = self.check_like_input(2).shape[1]
        require(not isinstance(channels, int) or not channels % self.groups, "groups must divide the channels")
        require_shape("weight", self.weight, channels)
        require_shape("bias", self.bias, channels)


@irdl_op_definition
class SoftmaxOp(ShapePreservingOp):
    """The softmax along `dim`, or its logarithm. A row that is all -inf gives `empty_rows`."""

    name = "fx.softmax"
    dim = option(INDEX)
    log = option(BOOL, False)
    empty_rows = option(one_of("zero", "nan"), "nan")

    def check(self) -> None:
        self.check_like_input(self.dim + 1)
        require(not self.log or self.empty_rows == "nan", "the logarithm of an empty row is nan")


class PoolingBase(WindowOp):
    x = Param(TENSOR)
    kernel = option(COUNT.list())
    kind = option(one_of("max", "average", "average_with_padding"))

    def check(self) -> None:
        source = tensor(self.x)
        self.check_window(source, self.kernel, self.type)
        require(source.dtype == self.type.dtype, "keeps the dtype")
        require(not differ(source.shape[1], self.type.shape[1]), "keeps the channels")
        require(self.kind == "max" or set(self.dilation) <= {1}, "only a maximum takes a dilation")
        _, dilation, before, after = self.window().values()
        reach = [(taps - 1) * step + 1 for taps, step in zip(self.kernel, dilation, strict=True)]
        require(all(max(a, b) < r for a, b, r in zip(before, after, reach, strict=True)), "pads a whole window")


@irdl_op_definition
class PoolOp(PoolingBase):
    """The maximum or average of each window. Only `average_with_padding` counts the padding, as zeros.

    An average of 8-bit integers is rounded to the nearest, and ties to even.
    """

    name = "fx.pool"


@irdl_op_definition
class EmbeddingOp(SignatureOp):
    """The rows `indices` of `weight`. An index out of range raises IndexError."""

    name = "fx.embedding"
    weight = Param(TENSOR)
    indices = Param(TENSOR)

    def check(self) -> None:
        weight, indices = tensor(self.weight), tensor(self.indices)
        require(
            weight.rank == 2 and weight.dtype == self.type.dtype,
            "the weight is a matrix of the result's dtype",
        )
        require(indices.dtype in ("i32", "i64"), "indices are i32 or i64")
        require_shape("result", self.result, *indices.shape, weight.shape[1])


def linear(x: SSAValue, weight: SSAValue, bias: SSAValue | None = None) -> SSAValue:
    source = tensor(x)
    result = TensorType.of(source.dtype, (*source.shape[:-1], tensor(weight).shape[0]))
    return LinearOp(x, weight, bias, type=result).result


def matmul(a: SSAValue, b: SSAValue) -> SSAValue:
    left, right = tensor(a).shape, tensor(b).shape
    shape = (*broadcast_shape(left[:-2], right[:-2]), left[-2], right[-1])
    return MatmulOp(a, b, type=TensorType.of(tensor(a).dtype, shape)).result
