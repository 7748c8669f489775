"""Makes integer products of a float model's linears. It lowers precision, so it runs only when the user asks.

The activations are rounded by ordinary ops of a loop, so `fx-fuse-loops` puts them in the kernel that comes before.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation, SSAValue
from xdsl.utils.exceptions import PassFailedException

from fxdnn.dialects import fx
from fxdnn.dialects.effects import Effects
from fxdnn.dialects.fx.weight_only import MOST_INTEGER_INPUTS, inputs_in_step
from fxdnn.dialects.support.sizes import evaluate, is_data_dependent
from fxdnn.dialects.support.types import TensorType, tensor
from fxdnn.passes.analysis.channels import all_constant
from fxdnn.passes.engine.driver import RulePass
from fxdnn.passes.engine.patterns import ops
from fxdnn.passes.engine.rules import Decline, Rule, rule
from fxdnn.passes.quantize.quantize_weights import can_round, operands_to_round, rounded_weight

_LEAST_WIDTH = 64
"""With fewer outputs, rounding an input takes longer than its products save. With fewer inputs, scaling does."""
_LEAST_GROUP = 32


def pays_in_int8(layer: Operation, outputs: int, inputs: int, step: int = 4) -> bool | Decline:
    """It asks only about the weights, so that a row is computed alike in a batch of any size."""
    if min(outputs, inputs) < _LEAST_WIDTH:
        return Decline(f"with fewer than {_LEAST_WIDTH} inputs or outputs, it is faster in float")
    if inputs % step or inputs > MOST_INTEGER_INPUTS:
        return Decline(f"its inputs are no multiple of {step}, or more than {MOST_INTEGER_INPUTS}")
    source, result, axis = (
        tensor(layer.operands[0]),
        tensor(layer.results[0]),
        1 if isinstance(layer, fx.ConvOp) else -1,
    )
    if any(map(is_data_dependent, source.symbols)) or (result.shape[axis], source.shape[axis]) != (outputs, inputs):
        return Decline("its size depends on data, or its width is symbolic")
    return result.numel != 0


def matrix_shape(weight: SSAValue) -> list[int]:
    return [evaluate(size, {}) for size in tensor(weight).shape[:2]]


def _takes_linear(root: fx.LinearOp, effects: Effects) -> bool | Decline:
    verdict = can_round(root, effects)
    return pays_in_int8(root, *matrix_shape(root.weight)) if verdict is True else verdict


def _takes_conv(root: fx.ConvOp, effects: Effects) -> bool | Decline:
    if {root.groups, *tensor(root.weight).shape[2:]} != {1} or any((*root.pad_before, *root.pad_after)):
        return Decline("only a 1x1 convolution without groups or padding is multiplied in int8")
    verdict = can_round(root, effects)
    return pays_in_int8(root, *matrix_shape(root.weight)) if verdict is True else verdict


def _weights_group(layer: fx.WeightOnlyLinearOp) -> int:
    return evaluate(layer.in_features, {}) // (matrix_shape(layer.scales)[1] if layer.scales else 1)


def _takes_narrow(root: fx.WeightOnlyLinearOp, effects: Effects) -> bool | Decline:
    weight, group = tensor(root.weight), _weights_group(root)
    if weight.dtype not in ("i8", "ui8") or effects.is_constant(root.result):
        return False
    if not all_constant(effects, *root.weights):
        return Decline("the weight is not constant")
    if group % _LEAST_GROUP and group != root.in_features:
        return Decline(f"its weights' groups are no multiple of {_LEAST_GROUP}, so it is faster in float")
    return pays_in_int8(
        root, evaluate(weight.shape[0], {}), evaluate(root.in_features, {}), inputs_in_step(weight.dtype)
    )


def _rounded(x: SSAValue, dim: int, group: int, *, pairs: bool) -> tuple[SSAValue, SSAValue]:
    """The integers, and a scale for each `group` of them along the axis."""
    shape = tensor(x).shape
    before, groups, after = shape[:dim], evaluate(shape[dim], {}) // group, shape[dim + 1 :]
    wide, axis = fx.cast(x, "f32"), dim + (groups > 1)
    if groups > 1:
        wide = fx.reshape(wide, (*before, groups, group, *after))
    type = tensor(wide)
    each = TensorType.of("f32", (*type.shape[:axis], 1, *after))
    scales = fx.Int8ScaleOp(wide, dims=(axis,), pairs=pairs, type=each).result
    numbers = fx.QuantizeOp(wide, scales, 0, low=-127, high=127, type=type.dense(type.order).with_dtype("i8")).result
    return fx.reshape(numbers, shape), fx.reshape(scales, (*before, groups, *after))


@dataclass(frozen=True)
class QuantizeActivations(RulePass):
    """Rounds the activations of linears and 1x1 convolutions to int8, and float weights too. It lowers precision."""

    name = "fx-quantize-activations"

    group: int = 0
    """The most inputs that share a scale: a multiple of 32. With 0, or if no such number divides them, the weights'."""

    def _product(
        self,
        layer: fx.LinearOp | fx.WeightOnlyLinearOp | fx.ConvOp,
        x: SSAValue,
        weights: Sequence[SSAValue],
        group: int,
        dim: int | None = None,
    ) -> Operation:
        values, *factors = weights
        group = next((size for size in range(self.group, 0, -_LEAST_GROUP) if group % size == 0), group)
        # Weights of four bits are too small to saturate anything.
        pairs = tensor(values).dtype == "i8"
        numbers, scales = _rounded(x, tensor(x).rank - 1 if dim is None else dim, group, pairs=pairs)
        operands = numbers, values, layer.bias, *factors
        return fx.QuantizedLinearOp(*operands, x_scales=scales, dim=dim, pairs=pairs, type=layer.type)

    def rules(self, module: ModuleOp) -> Sequence[Rule]:
        if self.group < 0 or self.group % _LEAST_GROUP:
            raise PassFailedException(f"{self.name}: group must be 0 or a multiple of {_LEAST_GROUP}, not {self.group}")

        @rule(ops.linear(), guard=_takes_linear)
        def int8_linear(root: fx.LinearOp, effects: Effects) -> Operation:
            x, weight = operands_to_round(root, effects)
            return self._product(root, x, rounded_weight(weight, "int8"), matrix_shape(root.weight)[1])

        @rule(ops.weight_only_linear(), guard=_takes_narrow)
        def int8_activations(root: fx.WeightOnlyLinearOp) -> Operation:
            return self._product(root, root.x, root.weights, _weights_group(root))

        @rule(ops.conv(), guard=_takes_conv)
        def int8_conv(root: fx.ConvOp) -> Operation:
            x, shape = root.x, matrix_shape(root.weight)
            for axis, stride in enumerate(root.window()["stride"], 2):
                x = fx.narrow(x, axis, 0, root.type.shape[axis], stride) if stride > 1 else x
            return self._product(root, x, rounded_weight(fx.reshape(root.weight, shape), "int8"), shape[1], dim=1)

        return int8_linear, int8_activations, int8_conv
