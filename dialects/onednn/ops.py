"""The onednn dialect: one op for each primitive. Types give the layouts that are really in memory."""

from typing import Any, ClassVar

from xdsl.ir import Dialect, SSAValue
from xdsl.irdl import irdl_op_definition

from fxdnn.dialects.fx.layers import PoolingBase, check_product, require_shape
from fxdnn.dialects.fx.memory import PlacedConcat
from fxdnn.dialects.onednn.algorithms import BINARY, ELTWISE, LOSE_NAN
from fxdnn.dialects.onednn.magnitudes import LARGEST, safe_magnitude
from fxdnn.dialects.support import flop_counts
from fxdnn.dialects.support.base import (
    BOOL,
    FLOAT,
    INDEX,
    TENSOR,
    ExtendedOp,
    Kind,
    Param,
    SignatureOp,
    one_of,
    option,
    require,
)
from fxdnn.dialects.support.literals import Term
from fxdnn.dialects.support.sizes import differ, quotient
from fxdnn.dialects.support.strides import broadcasts_to, shapes_differ
from fxdnn.dialects.support.types import FLOATS, HALVES, TensorType, tensor
from fxdnn.dialects.support.windows import WindowOp

DTYPES = frozenset({"f32", "bf16", "f16", "i32", "i8", "ui8"})
MAX_RANK = 12
MAX_POST_OPS = 32
LONGEST_SUM = 8192
"""Some primitives add all terms into one f32, where more than these can drift by over 1e-4."""


def _is_eltwise(term: Any) -> bool:
    is_known = isinstance(term, Term) and term.name in ELTWISE
    return is_known and ELTWISE[term.name].takes == len(term.args) and all(map(FLOAT.accepts, term.args))


def _is_binary(term: Any) -> bool:
    takes_tensor = isinstance(term, Term) and len(term.args) == 1 and TENSOR.accepts(term.args[0])
    return takes_tensor and term.name in (*BINARY, "sum")


ELTWISE_TERM = Kind[Term]("an algorithm such as relu or clip(0.0, 6.0)", _is_eltwise)
POST_OP = Kind[Term]("a post-op such as relu, add(%x) or sum(%x)", lambda v: _is_eltwise(v) or _is_binary(v))


def can_describe(type: TensorType) -> bool:
    """Whether oneDNN has a memory descriptor for the type: it knows no scalars, and no elements that overlap."""
    if type.dtype not in DTYPES or not 1 <= type.rank <= MAX_RANK:
        return False
    inner: Any = 1
    span: Any = 1
    for axis in reversed(type.order):
        stride = type.strides[axis]
        if type.shape[axis] != 1:
            # To oneDNN, `x[:, ::3]` overlaps wherever its last step leaves the row. Whole steps never do.
            known = isinstance(stride, int) and isinstance(span, int)
            if stride == 0 or (stride < span if known else quotient(stride, inner) is None):
                return False
            inner, span = stride, stride * type.shape[axis]
    return True


class PrimitiveOp(SignatureOp):
    READS_PACKED: ClassVar[bool] = True
    WEIGHTS: ClassVar[tuple[str, ...]] = ()
    """The parameters whose layout oneDNN may choose, or `result`."""

    @property
    def free_layouts(self) -> list[SSAValue]:
        return [getattr(self, name) for name in self.WEIGHTS]

    def verify_alone(self) -> None:
        super().verify_alone()
        weights = self.free_layouts
        for value in (*self.operands, *self.results):
            type = tensor(value)
            require(can_describe(type), f"oneDNN cannot describe {type.text}")
            require(not type.packing or value in weights or isinstance(self, ReorderOp), "only weights are packed")


class CheckedOp(PrimitiveOp, ExtendedOp):
    """With `keep_nan`, oneDNN's code runs only if no operand exceeds `safe_magnitude`, and else an exact path."""

    ADDED: ClassVar[str] = "keep_nan"
    keep_nan = option(BOOL, False)

    @property
    def loses_nan(self) -> bool:
        """Whether oneDNN's code can give a number where eager gives NaN or an infinity."""
        return self.type.dtype in FLOATS

    @property
    def safe_magnitude(self) -> float | None:
        return LARGEST

    def verify_alone(self) -> None:
        super().verify_alone()
        if self.keep_nan:
            require(self.type.dtype in FLOATS, "only a float result can keep NaN")
            require(self.safe_magnitude, "cannot keep NaN, since its post-ops may make one of ordinary numbers")


class PostOpsOp(CheckedOp):
    """Applies `post_ops` to its result in order. `sum(%x)` adds as `add(%x)` does, but overwrites a dead `%x`."""

    post_ops = option(POST_OP.list(), ())

    @property
    def accumulator(self) -> SSAValue | None:
        return next((term.args[0] for term in self.post_ops if term.name == "sum"), None)

    @property
    def loses_nan(self) -> bool:
        return super().loses_nan and any(term.name in LOSE_NAN for term in self.post_ops)

    @property
    def safe_magnitude(self) -> float | None:
        return safe_magnitude(self.post_ops)

    def verify_alone(self) -> None:
        super().verify_alone()
        post_ops, result = self.post_ops, self.type
        require(len(post_ops) <= MAX_POST_OPS, f"takes at most {MAX_POST_OPS} post-ops")
        require(sum(term.name == "sum" for term in post_ops) <= 1, "takes at most one sum")
        for term in filter(_is_binary, post_ops):
            other = tensor(term.args[0])
            fits = other == result if term.name == "sum" else _broadcasts(other, result)
            require(fits, f"{term.name} cannot apply {other.text} to {result.text}")


def _broadcasts(operand: TensorType, result: TensorType) -> bool:
    return operand.rank == result.rank and broadcasts_to(operand.shape, result.shape)


def _kernel(source: TensorType, weights: TensorType, result: TensorType) -> tuple[Any, ...]:
    """Checks the channels of a convolution, and returns its kernel's sizes."""
    require(source.rank >= 3 and weights.rank - source.rank in (0, 1), "the weights have the wrong rank")
    groups, outputs, inputs, *kernel = weights.shape if weights.rank > source.rank else (1, *weights.shape)
    require(result.rank == source.rank, "keeps the rank")
    fits = not (differ(groups * inputs, source.shape[1]) or differ(groups * outputs, result.shape[1]))
    require(fits, "the weights do not fit the channels")
    return tuple(kernel)


class ScaledOp(PostOpsOp):
    """A product that may be of ui8 and i8. It then multiplies each output channel by `scales`, before the bias."""

    scales = option(TENSOR.or_none(), None)

    def verify_alone(self) -> None:
        super().verify_alone()
        if self.scales is not None:
            require([tensor(value).dtype for value in self.operands[:2]] == ["ui8", "i8"], "only scales ui8 times i8")
            expected = TensorType.of("f32", self.type.shape[1:2])
            require(self.scales.type == expected, f"'scales' must be {expected.text}")


class ConvolutionBase(ScaledOp, WindowOp):
    WEIGHTS: ClassVar[tuple[str, ...]] = ("weights",)
    x = Param(TENSOR)
    weights = Param(TENSOR)
    bias = Param(TENSOR.or_none(), None)

    def check_channels(self) -> tuple[Any, ...]:
        """Returns the kernel's sizes."""
        kernel = _kernel(tensor(self.x), tensor(self.weights), self.type)
        require_shape("bias", self.bias, self.type.shape[1])
        return kernel


@irdl_op_definition
class ConvolutionOp(ConvolutionBase):
    """A convolution with the weights `[out, in, ...]`, or `[groups, out, in, ...]`."""

    name = "onednn.convolution"
    flops = flop_counts.convolution

    def check(self) -> None:
        self.check_window(tensor(self.x), self.check_channels(), self.type)


@irdl_op_definition
class DeconvolutionOp(ConvolutionBase):
    """A transposed convolution, with its weights ordered as a convolution's."""

    name = "onednn.deconvolution"
    flops = flop_counts.transposed_convolution

    def check(self) -> None:
        self.check_window(self.type, self.check_channels(), tensor(self.x))


@irdl_op_definition
class ConvolutionWeightGradientOp(PrimitiveOp, WindowOp):
    """The gradient of the weights of the convolution of `x` whose result has this `gradient`."""

    name = "onednn.convolution_weight_gradient"
    flops = flop_counts.weight_gradient
    WEIGHTS: ClassVar[tuple[str, ...]] = ("result",)
    x = Param(TENSOR)
    gradient = Param(TENSOR)

    def check(self) -> None:
        source, gradient = tensor(self.x), tensor(self.gradient)
        self.check_window(source, _kernel(source, self.type, gradient), gradient)


@irdl_op_definition
class InnerProductOp(ScaledOp):
    """`x[rows, in] @ weights[out, in].T + bias[out]`."""

    name = "onednn.inner_product"
    flops = flop_counts.product
    WEIGHTS: ClassVar[tuple[str, ...]] = ("weights",)
    x = Param(TENSOR)
    weights = Param(TENSOR)
    bias = Param(TENSOR.or_none(), None)

    def check(self) -> None:
        require(tensor(self.x).rank == self.type.rank == 2, "takes matrices")
        (rows, inner), columns = tensor(self.x).shape, self.type.shape[1]
        require_shape("weights", self.weights, columns, inner)
        require_shape("bias", self.bias, columns)
        require_shape("result", self.result, rows, columns)


@irdl_op_definition
class MatmulOp(PostOpsOp):
    """`x @ weights + bias`, all of one rank. Batch axes and the bias broadcast."""

    name = "onednn.matmul"
    flops = flop_counts.product
    WEIGHTS: ClassVar[tuple[str, ...]] = ("weights",)
    x = Param(TENSOR)
    weights = Param(TENSOR)
    bias = Param(TENSOR.or_none(), None)

    def check(self) -> None:
        check_product(tensor(self.x), tensor(self.weights), self.type)
        require(self.bias is None or _broadcasts(tensor(self.bias), self.type), "the bias does not broadcast")


@irdl_op_definition
class PoolingOp(PoolingBase, CheckedOp):
    """The maximum or average of each window."""

    name = "onednn.pooling"

    @property
    def loses_nan(self) -> bool:
        return super().loses_nan and self.kind == "max"


class _SameShapeOp(PrimitiveOp):
    x = Param(TENSOR)

    def check(self) -> None:
        require(not shapes_differ(tensor(self.x).shape, self.type.shape), "keeps the shape")


@irdl_op_definition
class LayerNormOp(_SameShapeOp):
    """Normalizes over the last axis. The scale and the shift are f32."""

    name = "onednn.layer_norm"
    scale = Param(TENSOR.or_none(), None)
    shift = Param(TENSOR.or_none(), None)
    eps = option(FLOAT)

    def check(self) -> None:
        super().check()
        expected = TensorType.of("f32", self.type.shape[-1:])
        require(all(v.type == expected for v in self.operands[1:]), f"the scale and shift must be {expected.text}")


@irdl_op_definition
class SoftmaxOp(_SameShapeOp, CheckedOp):
    """The softmax along `axis`, or its logarithm."""

    name = "onednn.softmax"
    axis = option(INDEX)
    log = option(BOOL, False)

    def check(self) -> None:
        super().check()
        require(self.axis < self.type.rank, f"there is no axis {self.axis}")


@irdl_op_definition
class EltwiseOp(_SameShapeOp, CheckedOp):
    """One function of each element."""

    name = "onednn.eltwise"
    algorithm = Param(ELTWISE_TERM)

    @property
    def loses_nan(self) -> bool:
        return super().loses_nan and self.algorithm.name in LOSE_NAN


@irdl_op_definition
class BinaryOp(_SameShapeOp):
    """Combines `x` with `y`, which has the same rank and may broadcast."""

    name = "onednn.binary"
    y = Param(TENSOR)
    algorithm = Param(one_of(*BINARY))

    def check(self) -> None:
        super().check()
        require(_broadcasts(tensor(self.y), self.type), "'y' does not broadcast to the result")


@irdl_op_definition
class ReorderOp(_SameShapeOp):
    """Copies `x` into the result's layout and dtype."""

    name = "onednn.reorder"


@irdl_op_definition
class WidenOp(SignatureOp):
    """Turns dense or packed `weights` of bf16 or f16 into f32 in the same layout, for a primitive that needs f32.

    It does not read `after`, that primitive's input, which only keeps it out of `@prepare`.
    """

    name = "onednn.widen"
    READS_PACKED: ClassVar[bool] = True
    weights = Param(TENSOR)
    after = Param(TENSOR)

    def check(self) -> None:
        source = tensor(self.weights)
        require(source.dtype in HALVES and (source.packing or source.is_dense), "takes bf16 or f16 without gaps")
        require(self.type == source.with_dtype("f32"), f"the result must be {source.with_dtype('f32').text}")


@irdl_op_definition
class ConcatOp(PrimitiveOp, PlacedConcat):
    """Joins tensors. A part that has the strides of its slice is produced in place; the others are reordered."""

    name = "onednn.concat"


@irdl_op_definition
class LstmOp(PrimitiveOp):
    """One LSTM layer in one direction, in oneDNN's shapes.

    `x` is `[time, batch, in]`, the states `[1, 1, batch, hidden]`, the weights `[1, 1, in, 4, hidden]` and
    `[1, 1, hidden, 4, hidden]`, and the bias `[1, 1, 4, hidden]`.
    """

    name = "onednn.lstm"
    flops = flop_counts.lstm
    RESULTS: ClassVar[int | None] = 3
    WEIGHTS: ClassVar[tuple[str, ...]] = ("input_weights", "hidden_weights")
    x = Param(TENSOR)
    hidden = Param(TENSOR)
    cell = Param(TENSOR)
    input_weights = Param(TENSOR)
    hidden_weights = Param(TENSOR)
    bias = Param(TENSOR)
    reverse = option(BOOL, False)

    def check(self) -> None:
        require(tensor(self.x).rank == self.type.rank == 3, "takes [time, batch, features]")
        (time, batch, features), size = tensor(self.x).shape, self.type.shape[2]
        for state in (self.hidden, self.cell, *self.results[1:]):
            require_shape("state", state, 1, 1, batch, size)
        require_shape("input_weights", self.input_weights, 1, 1, features, 4, size)
        require_shape("hidden_weights", self.hidden_weights, 1, 1, size, 4, size)
        require_shape("bias", self.bias, 1, 1, 4, size)
        require_shape("result", self.result, time, batch, size)


ONEDNN = Dialect(
    "onednn",
    [
        *(ConvolutionOp, DeconvolutionOp, ConvolutionWeightGradientOp, InnerProductOp, MatmulOp, LstmOp, PoolingOp),
        *(LayerNormOp, SoftmaxOp, EltwiseOp, BinaryOp, ReorderOp, WidenOp, ConcatOp),
    ],
    [],
)
