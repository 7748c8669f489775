"""The kernels that multiply matrices in register tiles: attention, and a linear layer with its tail."""

import math
from collections.abc import Callable, Sequence
from typing import ClassVar

from xdsl.ir import Operation, SSAValue
from xdsl.irdl import irdl_op_definition

from fxdnn.dialects import fx
from fxdnn.dialects.fx.weight_only import MOST_INTEGER_INPUTS, PRODUCT_DTYPES, check_narrow_weights, inputs_in_step
from fxdnn.dialects.kernel.ops import ReadableOp
from fxdnn.dialects.kernel.schedules import THREAD_SPLIT, UNROLL, Fields, between, multiple_of, tile
from fxdnn.dialects.kernel.spaces import surely_broadcasts
from fxdnn.dialects.support.base import TENSOR, Param, SignatureOp, require
from fxdnn.dialects.support.sizes import evaluate
from fxdnn.dialects.support.types import TensorType, tensor

MAX_HEAD_SIZE = 512
PANEL = 16
"""The outputs in one panel of packed weights, whatever the width of the CPU's vectors."""
PAIRED_BLOCK = 32
"""Integer weights can be packed in pairs if their rows and groups are multiples of so many inputs."""


class TailedOp(ReadableOp):
    """A kernel of one op, after any prologue, and then a chain of pointwise ops."""

    @property
    def tail(self) -> list[fx.PointwiseOp]:
        return self.members[self.PROLOGUE + 1 :]  # type: ignore[return-value]

    def check_tail(
        self, allowed: Sequence[SSAValue], described: str, fits: Callable[[fx.PointwiseOp], bool] = lambda op: True
    ) -> None:
        """Each op takes the result before it and otherwise only `allowed` values, and the last result is yielded."""
        results = self.members[self.PROLOGUE].results
        for op in self.tail:
            require((obstacle := tail_obstacle(op, results[0])) is None, str(obstacle))
            require(
                results[0] in op.operands and {*results, *allowed}.issuperset(op.operands) and fits(op),
                f"{op.name} must take the previous result, and otherwise only {described}",
            )
            results = op.results
        require(self.yielded == tuple(results), "must yield its last result" + "s" * (len(results) > 1))


def tail_obstacle(op: Operation, chain: SSAValue) -> str | None:
    """Why no kernel's tail can apply the op to the result before it."""
    if not (isinstance(op, fx.PointwiseOp) and op.function.in_tails):
        return f"{op.name} cannot be in a tail"
    if not all(isinstance(item, SSAValue | int | float) for item in op.values):
        return f"{op.name} takes a symbolic number, which a tail cannot"
    return None if op.type.shape == tensor(chain).shape else "a tail keeps the shape"


def attention_obstacle(op: fx.AttentionBase) -> str | None:
    """Why a `kernel.attention` cannot hold the op."""
    query, key, value = (tensor(operand).shape for operand in (op.query, op.key, op.value))
    if any(tensor(value).dtype not in ("f32", "bf16", "f16", "bool") for value in (*op.operands[:4], op.result)):
        return "only f32, bf16 and f16 attention is tiled"
    if op.uncast_operands():
        return "autocast is not resolved"
    if not all(isinstance(size, int) and 0 < size <= MAX_HEAD_SIZE for size in (query[3], value[3])):
        return f"the size of a head is not a number from 1 to {MAX_HEAD_SIZE}"
    agree = (key[0], key[3]) == (query[0], query[3]) and value[:3] == key[:3] and op.type.shape[:3] == query[:3]
    agree &= not isinstance(op, fx.PackedAttentionOp) or tensor(op.texts).shape == key[2:3]
    if not agree or not (op.mask is None or surely_broadcasts(tensor(op.mask).shape, op.mask_shape)):
        return "its symbolic sizes are not known to be equal"
    return None


class AttentionBase(ReadableOp):
    """A kernel that holds one `fx.attention`."""

    BLOCKS: ClassVar[Fields] = {"value_vectors": between(1, 8), "key_block": between(1, 4096), "run": between(1, 256)}
    HOLDS: ClassVar[tuple[type[fx.AttentionBase], ...]] = (fx.AttentionOp,)

    @property
    def attention(self) -> fx.AttentionBase:
        return self.members[0]  # type: ignore[return-value]

    def check(self) -> None:
        super().check()
        is_alone = len(self.members) == 1 and isinstance(self.attention, self.HOLDS)
        require(is_alone, "holds one fx.attention and nothing else")
        op = self.attention
        require(tuple(op.operands) == self.body.block.args, "fx.attention must take the arguments, in order")
        require(self.yielded == (op.result,), "must yield the result of fx.attention")
        obstacle = attention_obstacle(op)
        require(obstacle is None, str(obstacle))


@irdl_op_definition
class AttentionOp(AttentionBase):
    """One `fx.attention` or `fx.packed_attention` on operands of any strides. Its scores exist a tile at a time."""

    name = "kernel.attention"
    HOLDS: ClassVar[tuple[type[fx.AttentionBase], ...]] = (fx.AttentionOp, fx.PackedAttentionOp)

    @property
    def schedule_fields(self) -> Fields:
        return {"tile": tile(), **self.BLOCKS, "unroll": UNROLL, **THREAD_SPLIT}


def can_pair(dtype: str, inputs: int, groups: int) -> bool:
    return dtype in ("i8", "ui8") and inputs % (groups * PAIRED_BLOCK) == 0


@irdl_op_definition
class UnpackOp(SignatureOp):
    """The `[outputs, inputs]` weights that panels stand for: `values * scales + offsets`.

    Each operand is a contiguous `[panels, n, 16]`: the transposes of 16 rows after another, with padding after the
    last. The rows are floats, or as `fx.weight_only_linear` takes them. Integer `values` may be
    `[panels, n / 2, 16, 2]`, where each two bytes of a row stay together, if the groups are multiples of 32 inputs.
    For an integer product they are `[panels, n / 4, 16, 4]`. There, ui8 with a byte for each input is i8 with 128
    added.
    """

    name = "kernel.unpack"
    values = Param(TENSOR)
    scales = Param(TENSOR.or_none(), None)
    offsets = Param(TENSOR.or_none(), None)

    @property
    def run(self) -> int:
        """How many elements of a row stay together."""
        return evaluate(math.prod(tensor(self.values).shape[3:]), {})

    @property
    def biased(self) -> bool:
        values = tensor(self.values)
        return (values.dtype, self.run) == ("ui8", 4) and values.shape[1] * 4 == self.type.shape[1]

    @property
    def dtype(self) -> str:
        """That of the weights before they were packed."""
        return "i8" if self.biased else tensor(self.values).dtype

    @property
    def in_pairs(self) -> bool:
        return self.run == 2

    @property
    def group(self) -> int:
        """How many inputs share a scale; 0 if there is none, or if one for each output can be applied to its sum."""
        groups = evaluate(tensor(self.scales).shape[1], {}) if self.scales else 0
        return 0 if groups <= (self.offsets is None) else evaluate(self.type.shape[1], {}) // groups

    @property
    def unit(self) -> int:
        """The inputs that are widened together, and that a K block therefore cannot part."""
        return self.group or inputs_in_step(self.dtype)

    def check(self) -> None:
        shape = self.type.shape
        known = len(shape) == 2 and all(isinstance(size, int) and size for size in shape)
        require(known and self.type.dtype in PRODUCT_DTYPES, "gives a matrix of f32, bf16 or f16, with sizes from 1 up")
        count = -(-evaluate(shape[0], {}) // PANEL)

        def matrix(panels: SSAValue) -> TensorType:
            type = tensor(panels)
            in_runs = panels is self.values and type.shape[3:] in ((2,), (4,))
            fits = type.rank == 3 + in_runs and type.shape[::2] == (count, PANEL) and type.is_contiguous
            require(fits, f"{type.text} must be a contiguous [{count}, n, {PANEL}]")
            return TensorType.of(type.dtype, (shape[0], type.shape[1] * (self.run if in_runs else 1)))

        scales, offsets = (None if value is None else matrix(value) for value in (self.scales, self.offsets))
        check_narrow_weights(shape, matrix(self.values).with_dtype(self.dtype), scales, offsets)
        values, groups = tensor(self.values), evaluate(tensor(self.scales).shape[1], {}) if self.scales else 1
        require(
            not self.in_pairs or can_pair(values.dtype, evaluate(shape[1], {}), groups),
            f"only integers in groups of a multiple of {PAIRED_BLOCK} can be in pairs",
        )
        require(self.run < 4 or values.dtype in ("i8", "ui8"), "only integers can be in fours")


@irdl_op_definition
class LinearOp(TailedOp):
    """An `fx.linear` of a matrix and packed weights, then a chain of pointwise ops, applied tile by tile.

    The region begins with a `kernel.unpack` of the arguments after the first. Further arguments are matrices that
    broadcast to the result, such as the bias. All is computed in f32, and only the result is rounded to its dtype.

    For an integer product, an `fx.quantized_linear` takes the place of `fx.linear`, and its `x_scales` are the first
    of the further arguments.
    """

    name = "kernel.linear"
    PROLOGUE: ClassVar[int] = 1

    @property
    def weights(self) -> UnpackOp:
        return self.members[0]  # type: ignore[return-value]

    @property
    def quantized(self) -> fx.QuantizedLinearOp | None:
        return op if isinstance(op := self.members[1], fx.QuantizedLinearOp) else None

    @property
    def operand_dtypes(self) -> tuple[str, str]:
        """What the micro-kernels of its tiles multiply."""
        if self.quantized is None:
            return "f32", "f32"
        if self.weights.dtype == "ui8":
            return "i8", "ui4"
        return "i8_pairs" if self.quantized.pairs else "i8", "ui8" if self.weights.biased else "i8"

    @property
    def segment(self) -> int:
        """How many inputs of an integer product share all their scales; 0 if a row's do, and can be cut anywhere."""
        assert self.quantized is not None
        inputs, groups = (evaluate(tensor(v).shape[1], {}) for v in (self.quantized.x, self.quantized.x_scales))
        return math.gcd(self.weights.group, inputs // groups if groups > 1 else 0)

    @property
    def unit(self) -> int:
        """The inputs that a K block cannot part."""
        return (self.quantized and self.segment) or self.weights.unit

    @property
    def streamed_unit(self) -> int:
        return self.unit if self.quantized else self.weights.group or PAIRED_BLOCK

    @property
    def schedule_fields(self) -> Fields:
        return {
            "tile": tile(),
            "k_block": multiple_of(self.unit),
            "block_tiles": between(1, 256),
            "unroll": UNROLL,
            "streamed_rows": between(0, 8),
            "streams": between(1, 8),
            "streamed_sums": between(1, 32),
            "streamed_k_block": multiple_of(self.streamed_unit),
            "prefetch": between(0, 1 << 20),
            **THREAD_SPLIT,
        }

    def check(self) -> None:
        super().check()
        members, args = self.members, self.body.block.args
        first = [type(op) for op in members[:2]]
        require(
            first in ([UnpackOp, fx.LinearOp], [UnpackOp, fx.QuantizedLinearOp]),
            "must begin with kernel.unpack and fx.linear",
        )
        packed = tuple(self.weights.operands)
        require(packed == args[1 : 1 + len(packed)], "kernel.unpack must take the arguments after the first, in order")
        scales = args[1 + len(packed) :][: self.quantized is not None]
        require(
            tuple(members[1].operands) == (args[0], self.weights.result, *scales),
            "must apply fx.linear, without a bias, to its first argument and the unpacked weights",
        )
        require(len(self.outputs) == 1, "has one result")
        extra = args[1 + len(packed) + len(scales) :]
        (source, *others), (result,) = map(tensor, (args[0], *extra)), self.outputs
        matrices = (source.with_dtype("f32") if self.quantized else source, result)
        fits = all(t.rank == 2 for t in matrices) and all(t.rank in (1, 2) for t in others)
        require(
            fits and all(t.dtype in PRODUCT_DTYPES for t in (*matrices, *others)),
            "works on matrices of f32, bf16 or f16",
        )
        require(all(tensor(v).shape[0] == result.shape[0] for v in (args[0], *scales)), "keeps the rows")
        require((self.weights.run == 4) == bool(scales), "integer products, and no others, take weights in fours")
        if self.quantized:
            step, inputs = inputs_in_step(self.weights.dtype), evaluate(self.weights.type.shape[1], {})
            require(self.quantized.axis == source.strides[1] == 1, "the inputs of a row must be adjacent")
            require(self.segment % step == 0, f"the groups must be multiples of {step} inputs")
            require(inputs <= MOST_INTEGER_INPUTS, f"a sum of more than {MOST_INTEGER_INPUTS} integers might overflow")
        require((result.shape[1], source.shape[1]) == self.weights.type.shape, "the widths must be the weights'")
        require(all(surely_broadcasts(type.shape, result.shape) for type in others), "an operand does not broadcast")
        self.check_tail(extra, "further arguments, as floats", lambda op: op.type.dtype in PRODUCT_DTYPES)
