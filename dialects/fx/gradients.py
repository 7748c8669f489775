"""What backward passes need beyond the ops of forward ones."""

from xdsl.irdl import irdl_op_definition

from fxdnn.dialects.support import flop_counts
from fxdnn.dialects.support.base import COUNT, TENSOR, Param, option, require
from fxdnn.dialects.support.sizes import differ
from fxdnn.dialects.support.types import FLOATS, tensor
from fxdnn.dialects.support.windows import WindowOp

KEEP_CHANNELS_LAST = frozenset(
    f"aten.{name}.default"
    for name in (
        *("max_pool2d_with_indices", "max_pool2d_with_indices_backward"),
        *("avg_pool2d_backward", "_adaptive_avg_pool2d_backward"),
    )
)
"""Targets of `fx.call` that give the same elements, channels-last, if all their images are."""


@irdl_op_definition
class ConvWeightGradientOp(WindowOp):
    """The gradient of the weight of the `fx.conv` of `x` whose result has this `gradient`."""

    name = "fx.conv_weight_gradient"
    flops = flop_counts.weight_gradient
    x = Param(TENSOR)
    gradient = Param(TENSOR)
    groups = option(COUNT, 1)

    def check(self) -> None:
        source, gradient, weight = tensor(self.x), tensor(self.gradient), self.type
        require(source.dtype == gradient.dtype == weight.dtype and weight.dtype in FLOATS, "takes one float dtype")
        self.check_window(source, weight.shape[2:], gradient)
        rows, columns = weight.shape[:2]
        require(
            not (differ(rows, gradient.shape[1]) or differ(columns * self.groups, source.shape[1]))
            and not (isinstance(rows, int) and rows % self.groups),
            f"the weight {weight.text} does not fit the channels in {self.groups} group(s)",
        )
