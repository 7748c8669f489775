"""Splits a transposed convolution whose windows lie side by side, as in a U-Net, into a linear and a pixel shuffle."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import SSAValue

from fxdnn.dialects import fx
from fxdnn.dialects.effects import Effects
from fxdnn.dialects.support.sizes import product
from fxdnn.dialects.support.strides import channels_last_order
from fxdnn.dialects.support.types import tensor
from fxdnn.lowering.context import is_plannable
from fxdnn.passes.analysis.channels import all_constant
from fxdnn.passes.engine.driver import RulePass
from fxdnn.passes.engine.patterns import ops
from fxdnn.passes.engine.rules import Decline, Rule, rule


def _obstacle(conv: fx.ConvTransposeOp, effects: Effects) -> str | None:
    source, weight, (stride, dilation, before, after) = tensor(conv.x), tensor(conv.weight), conv.window().values()
    if not all(tensor(value).dtype == "f32" and is_plannable(tensor(value)) for value in (*conv.operands, conv.result)):
        return "only f32 tensors with elements are split"
    if weight.symbols or not all_constant(effects, conv.weight, conv.bias):
        return "the weights are not constant"
    shape = (
        source.shape[0],
        weight.shape[1],
        *(size * step for size, step in zip(source.shape[2:], stride, strict=True)),
    )
    is_plain = conv.groups == 1 and not any((*before, *after)) and set(dilation) == {1}
    if not (is_plain and tuple(stride) == weight.shape[2:] and conv.type.shape == shape):
        return "its windows do not tile its result"
    return None


def _split(conv: fx.ConvTransposeOp) -> SSAValue:
    (inputs, outputs, *taps), (batch, _, *places) = tensor(conv.weight).shape, tensor(conv.x).shape
    axes, last = range(2, conv.type.rank), conv.type.rank - 1
    weight = fx.reshape(fx.permute(conv.weight, (*axes, 1, 0)), (product(taps) * outputs, inputs))
    rows = fx.permute(conv.x, channels_last_order(conv.type.rank))
    windows = fx.reshape(fx.linear(rows, weight, None), (batch, *places, *taps, outputs))
    pairs = ((axis - 1, axis - 1 + len(taps)) for axis in axes)
    shuffled = fx.permute(windows, (0, *chain(*pairs), 2 * len(taps) + 1))
    pixels = fx.reshape(shuffled, (batch, *conv.type.shape[2:], outputs))
    biased = pixels if conv.bias is None else fx.pointwise("add", pixels, conv.bias)
    return fx.permute(biased, (0, last, *range(1, last)))


@dataclass(frozen=True)
class SplitTransposed(RulePass):
    """Turns a transposed convolution whose kernel equals its stride into a linear and a copy, which kernels can run."""

    name = "fx-split-transposed"

    def objection(self) -> str | None:
        return None

    def rules(self, module: ModuleOp) -> Sequence[Rule]:
        def applies(root: fx.ConvTransposeOp, effects: Effects) -> bool | Decline:
            return Decline(reason) if (reason := self.objection() or _obstacle(root, effects)) else True

        @rule(ops.conv_transpose(), guard=applies)
        def split_transposed(root: fx.ConvTransposeOp) -> SSAValue:
            return _split(root)

        return [split_transposed]
