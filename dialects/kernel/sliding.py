"""Kernels that slide any window over 1 to 3 axes: a direct convolution, and one that keeps the channels apart."""

from __future__ import annotations

import math
from typing import Any, ClassVar

from xdsl.ir import Operation
from xdsl.irdl import irdl_op_definition

from fxdnn.dialects import fx
from fxdnn.dialects.fx.layers import require_shape
from fxdnn.dialects.kernel.convolutions import StagedOp
from fxdnn.dialects.kernel.schedules import THREAD_SPLIT, UNROLL, Fields, between, tile
from fxdnn.dialects.support import flop_counts
from fxdnn.dialects.support.base import COUNT, TENSOR, Kind, Param, require
from fxdnn.dialects.support.sizes import Bindings
from fxdnn.dialects.support.types import TensorType, tensor
from fxdnn.dialects.support.windows import WindowOp

PANELS = (4, 8, 16)
"""The outputs that may lie side by side in packed weights. The narrow panels are for small groups."""
MAX_WINDOW = 4096
"""The taps that a `kernel.window` adds into one sum, which with more could drift."""
_MAX_BLOCK = 4096


@irdl_op_definition
class DirectConvOp(WindowOp):
    """An `fx.conv` whose weights are packed: `[groups, panels, *taps, in / groups, n]`.

    A panel holds `n` neighbouring outputs of one group, 4, 8 or 16, and a group's last one is filled up.
    """

    name = "kernel.direct_conv"
    x = Param(TENSOR)
    weights = Param(TENSOR)
    bias = Param(TENSOR.or_none(), None)

    def flops(self, sizes: Bindings) -> int:
        result, _, weights, *_ = flop_counts.shapes(self, sizes)
        return 2 * math.prod(result) * math.prod(weights[2:-1])

    def check(self) -> None:
        source, weights = tensor(self.x), tensor(self.weights)
        require(isinstance(self.parent_op(), ConvOp | None), "belongs in a kernel.conv")
        require(weights.rank == source.rank + 2 > 4, "the weights must have two axes more than the source")
        self.check_window(source, weights.shape[2:-2], self.type)
        sizes: Any = (source.shape[1], self.type.shape[1], *weights.shape)
        require(all(isinstance(size, int) and size for size in sizes), "the channels and the window must be known")
        inputs, outputs, groups, _, *taps, _, width = sizes
        require(inputs % groups == outputs % groups == 0, f"the channels do not make {groups} groups")
        require(width in PANELS, "a panel holds 4, 8 or 16 outputs")
        require_shape("weights", self.weights, groups, -(-outputs // groups // width), *taps, inputs // groups, width)
        require_shape("bias", self.bias, outputs)
        require(all(tensor(value).is_contiguous for value in self.operands[1:]), "weights and bias must be contiguous")


class SlidingOp(StagedOp):
    """One op with a window, on a source of any strides, and its tail."""

    HOLDS: ClassVar[tuple[type[Operation], ...]]

    @property
    def anchor(self) -> Any:
        return self.members[0]

    @property
    def taps(self) -> Any:
        raise NotImplementedError

    @property
    def reads_any_layout(self) -> bool:
        return True

    @property
    def block_field(self) -> Fields:
        axes = self.outputs[0].rank - 1

        def accepts(value: Any) -> bool:
            return COUNT.list().accepts(value) and len(value) == axes and math.prod(value) <= _MAX_BLOCK

        return {"block": Kind[Any](f"{axes} sizes, the batch's first, with a product of at most {_MAX_BLOCK}", accepts)}

    def check(self) -> None:
        self.check_stages(*self.HOLDS)
        require(len(self.stages) == 1, "holds one op with a window")
        require(tensor(self.anchor.x).shape[0] == self.anchor.type.shape[0], "keeps the batch size")


@irdl_op_definition
class ConvOp(SlidingOp):
    """A kernel that is one `kernel.direct_conv` and its tail."""

    name = "kernel.conv"
    HOLDS: ClassVar[tuple[type[Operation], ...]] = (DirectConvOp,)

    @property
    def taps(self) -> Any:
        return tensor(self.anchor.weights).shape[2:-2]

    @property
    def schedule_fields(self) -> Fields:
        return {"tile": tile(), **self.block_field, "k_block": COUNT, "unroll": UNROLL, **THREAD_SPLIT}


def keeps_channels_apart(op: fx.ConvOp | fx.PoolOp) -> bool:
    """Whether each channel of the result comes from the source's channel of that number alone."""
    channels = tensor(op.x).shape[1]
    return channels == op.type.shape[1] and (isinstance(op, fx.PoolOp) or op.groups == channels)


def taps_of(op: fx.ConvOp | fx.PoolOp) -> Any:
    return op.kernel if isinstance(op, fx.PoolOp) else tensor(op.weight).shape[2:]


def depthwise_layout(weight: TensorType) -> TensorType:
    """The strides with which a `kernel.window` reads a weight."""
    return weight.dense((*range(2, weight.rank), 1, 0))


@irdl_op_definition
class ChannelwiseOp(SlidingOp):
    """A kernel that is one `fx.pool` or one depthwise `fx.conv`, and its tail."""

    name = "kernel.window"
    HOLDS: ClassVar[tuple[type[Operation], ...]] = (fx.PoolOp, fx.ConvOp)

    @property
    def taps(self) -> Any:
        return taps_of(self.anchor)

    @property
    def schedule_fields(self) -> Fields:
        return {**self.block_field, "channels": between(1, 4096), "windows": between(1, 16), **THREAD_SPLIT}

    def check(self) -> None:
        super().check()
        op = self.anchor
        require(keeps_channels_apart(op) and op.type.shape[1], "each channel must be a group with one output")
        is_small = all(isinstance(size, int) for size in self.taps) and 0 < math.prod(self.taps) <= MAX_WINDOW
        require(is_small, f"the window must have from 1 to {MAX_WINDOW} taps")
        if isinstance(op, fx.ConvOp):
            weight, *bias = map(tensor, op.operands[1:])
            require(weight == depthwise_layout(weight), f"a weight must be laid out as {depthwise_layout(weight).text}")
            require(all(type.is_contiguous for type in bias), "a bias must be contiguous")
