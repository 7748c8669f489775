"""Kernels that are convolutions on channels-last f32 data, each followed by its tail."""

from __future__ import annotations

from typing import NamedTuple, TypeGuard

from xdsl.ir import BlockArgument, Operation, SSAValue
from xdsl.irdl import irdl_op_definition

from fxdnn.dialects import fx
from fxdnn.dialects.fx.layers import require_shape
from fxdnn.dialects.kernel.ops import ReadableOp
from fxdnn.dialects.kernel.schedules import THREAD_SPLIT, UNROLL, Fields, among, between, tile
from fxdnn.dialects.kernel.spaces import surely_broadcasts
from fxdnn.dialects.kernel.tiled import tail_obstacle
from fxdnn.dialects.support import flop_counts
from fxdnn.dialects.support.base import BOOL, COUNT, TENSOR, Param, SignatureOp, option, require
from fxdnn.dialects.support.types import TensorType, tensor
from fxdnn.dialects.support.windows import WindowOp

PANEL = 32
"""The output channels that lie side by side in packed weights."""
MAX_TAPS = 7
MAX_STEM_INPUTS = 4
_KNOWN = "the numbers of channels must be known"


def has_adjacent_channels(type: TensorType) -> bool:
    return 3 <= type.rank <= 5 and (type.shape[1] == 1 or type.strides[1] == 1)


class Stage(NamedTuple):
    """A convolution, and the chain of pointwise ops behind it."""

    conv: SignatureOp
    tail: list[fx.PointwiseOp]

    @property
    def last(self) -> SignatureOp:
        return self.tail[-1] if self.tail else self.conv


class StagedOp(ReadableOp):
    """Each stage takes the result of the one before. All its other tensors are arguments of the kernel."""

    @property
    def stages(self) -> list[Stage]:
        stages: list[Stage] = []
        for op in self.members:
            if stages and isinstance(op, fx.PointwiseOp):
                stages[-1].tail.append(op)
            else:
                assert isinstance(op, SignatureOp)
                stages.append(Stage(op, []))
        return stages

    @property
    def reads_any_layout(self) -> bool:
        """Whether the channels of its source need not be adjacent."""
        return False

    def check_stages(self, *kinds: type[Operation]) -> None:
        super().check()
        members = self.members
        names = " or ".join(kind.name for kind in kinds)
        require(members and isinstance(members[0], kinds), f"the region must begin with {names}")
        values = [*self.body.block.args, *(result for op in members for result in op.results)]
        require(all(tensor(value).dtype == "f32" for value in values), "takes f32 only")
        chain: list[SSAValue] = []
        for op in members:
            inner = [value for value in op.operands if not isinstance(value, BlockArgument)]
            require(inner == chain, f"{op.name} must take the result before it once, and otherwise arguments")
            if isinstance(op, kinds):
                require(inner in ([], [op.operands[0]]), "weights must be arguments")
                require(all(isinstance(tensor(v).shape[1], int) for v in (op.operands[0], *op.results)), _KNOWN)
            else:
                _check_tail_op(op, chain[0])
            chain = [op.results[0]]
        require(list(self.yielded) == chain, "must yield the last result alone")
        source = [] if self.reads_any_layout else [tensor(members[0].operands[0])]
        for type in (*source, *self.outputs):
            require(has_adjacent_channels(type), f"the channels of {type.text} must be adjacent")


def _check_tail_op(op: Operation, chain: SSAValue) -> None:
    require((obstacle := tail_obstacle(op, chain)) is None, str(obstacle))
    for type in (tensor(value) for value in op.operands if value is not chain):
        shape = tensor(chain).shape
        fits = type.rank == len(shape) and has_adjacent_channels(type) and surely_broadcasts(type.shape, shape)
        require(fits, f"{type.text} must have the result's axes and adjacent channels, and broadcast to the result")


@irdl_op_definition
class WinogradConvOp(WindowOp):
    """A 3x3 convolution by Winograd's algorithm, in tiles of 2 or 4 rows by 2 or 4 columns.

    The weights are transformed already: `[rows + 2, columns + 2, panels, in, 32]`, with 32 output channels a panel.
    `taps` are the same weights untransformed, `[3, 3, panels, in, 32]`. With them, the results that the algorithm would
    spoil are computed directly. Without them, its rounding and any NaN spread over a tile. `flipped` says that
    the taps lie in reverse order, as those of a transposed convolution do. Each of the `groups` has its own panels.
    """

    name = "kernel.winograd_conv"
    flops = flop_counts.convolution_3x3
    x = Param(TENSOR)
    weights = Param(TENSOR)
    bias = Param(TENSOR.or_none(), None)
    taps = Param(TENSOR.or_none(), None)
    flipped = option(BOOL, False)
    groups = option(COUNT, 1)

    @property
    def tile(self) -> tuple[int, int]:
        rows, columns, *_ = tensor(self.weights).shape
        return rows - 2, columns - 2  # type: ignore[return-value]

    def check(self) -> None:
        source, weights = tensor(self.x), tensor(self.weights)
        require(isinstance(self.parent_op(), WinogradOp | None), "belongs in a kernel.winograd")
        self.check_window(source, (3, 3), self.type)
        require(source.shape[0] == self.type.shape[0], "keeps the batch size")
        require({*self.stride, *self.dilation} <= {1}, "takes no stride or dilation")
        require(weights.rank == 5 and set(self.tile) <= {2, 4}, "the weights must be for tiles of 2 or 4")
        inputs, outputs, groups = source.shape[1], self.type.shape[1], self.groups
        require(not weights.symbols and isinstance(inputs, int) and isinstance(outputs, int), _KNOWN)
        assert isinstance(inputs, int) and isinstance(outputs, int)
        require(inputs % groups == outputs % groups == 0, f"the channels do not make {groups} groups")
        panels = groups * -(-outputs // groups // PANEL)
        require_shape("weights", self.weights, *weights.shape[:2], panels, inputs // groups, PANEL)
        require_shape("bias", self.bias, outputs)
        require_shape("taps", self.taps, 3, 3, *weights.shape[2:])
        require(all(tensor(value).is_contiguous for value in self.operands[1:]), "weights and bias must be contiguous")


@irdl_op_definition
class WinogradOp(StagedOp):
    """A kernel that is one `kernel.winograd_conv` and its tail."""

    name = "kernel.winograd"

    @property
    def schedule_fields(self) -> Fields:
        # Two of the widest vectors fill a panel.
        fields: Fields = {"tile": tile(2), "block_tiles": between(1, 256), "unroll": UNROLL, "direct_rows": among(4, 8)}
        return fields | THREAD_SPLIT

    def check(self) -> None:
        self.check_stages(WinogradConvOp)
        require(len(self.stages) == 1, "holds one convolution")


def _is_plain(op: Operation) -> TypeGuard[fx.ConvOp]:
    """Whether it is a 2-D f32 convolution without dilation. Only its batch and height may be symbolic."""
    if not isinstance(op, fx.ConvOp) or op.type.rank != 4 or set(op.dilation) - {1}:
        return False
    sizes = (*tensor(op.weight).shape, *tensor(op.x).shape[1::2], *op.type.shape[1::2])
    in_f32 = all(tensor(value).dtype == "f32" for value in (*op.operands, op.result))
    same_batch = tensor(op.x).shape[0] == op.type.shape[0]
    return in_f32 and same_batch and all(isinstance(size, int) and size > 0 for size in sizes)


def is_pointwise(op: Operation) -> bool:
    if not _is_plain(op):
        return False
    unpadded = not any((*op.pad_before, *op.pad_after)) and tensor(op.x).shape[::2] == op.type.shape[::2]
    return unpadded and {op.groups, *op.stride, *tensor(op.weight).shape[2:]} == {1}


def is_stem(op: Operation) -> bool:
    """Whether it is a dense convolution of a few channels, such as an image's colours."""
    if not _is_plain(op) or is_pointwise(op):
        return False
    _, inputs, *taps = tensor(op.weight).shape
    return op.groups == 1 and inputs <= MAX_STEM_INPUTS and max(taps) <= MAX_TAPS  # type: ignore[operator, type-var]


def weight_layout(conv: Operation) -> TensorType:
    """The strides with which a `kernel.depthwise` reads a stage's weight."""
    return tensor(conv.operands[1]).dense((3, 2, 1, 0) if is_stem(conv) else (2, 3, 1, 0))


def is_depthwise(op: Operation) -> bool:
    if not _is_plain(op):
        return False
    outputs, _, *taps = tensor(op.weight).shape
    return 1 < op.groups == outputs == tensor(op.x).shape[1] and max(taps) <= MAX_TAPS  # type: ignore[operator, type-var]


@irdl_op_definition
class DepthwiseOp(StagedOp):
    """A kernel that is a depthwise `fx.conv` and any 1x1 one before or after it. Each may have a tail.

    The one before may instead be larger, if it has at most 4 input channels. Its source may have any strides.
    """

    name = "kernel.depthwise"

    @property
    def schedule_fields(self) -> Fields:
        return {
            "tile_before": tile(),
            "windows": between(1, 16),
            "tile_after": tile(),
            "unroll": UNROLL,
            **THREAD_SPLIT,
        }

    @property
    def reads_any_layout(self) -> bool:
        return is_stem(self.members[0])

    @property
    def parts(self) -> tuple[Stage | None, Stage, Stage | None]:
        """The stage before the depthwise one, that stage, and the one after it."""
        stages = self.stages
        before = None if is_depthwise(stages[0].conv) else stages.pop(0)
        return before, stages[0], stages[1] if stages[1:] else None

    def check(self) -> None:
        self.check_stages(fx.ConvOp)
        convs = [stage.conv for stage in self.stages]
        tests = {"d": is_depthwise, "p": is_pointwise, "s": is_stem}
        kinds = "".join(next((kind for kind, test in tests.items() if test(conv)), "?") for conv in convs)
        require(
            kinds in ("d", "pd", "sd", "dp", "pdp", "sdp"),
            f"holds a depthwise convolution of at most {MAX_TAPS}x{MAX_TAPS} and at most a 1x1 one on either side, "
            "all of known widths and without dilation",
        )
        for conv in convs:
            weight, *bias = map(tensor, conv.operands[1:])
            require(weight == weight_layout(conv), f"a weight must be laid out as {weight_layout(conv).text}")
            require(all(type.is_contiguous for type in bias), "a bias must be contiguous")
