"""Rounds the weights of linears to int8 or int4. It lowers precision, so it runs only when the user asks."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation, SSAValue

from fxdnn.dialects import fx
from fxdnn.dialects.effects import Effects
from fxdnn.dialects.fx.weight_only import INT4_GROUP, PRODUCT_DTYPES, quantized_types
from fxdnn.dialects.support.sizes import evaluate
from fxdnn.dialects.support.types import tensor
from fxdnn.passes.engine.driver import RulePass
from fxdnn.passes.engine.patterns import ops
from fxdnn.passes.engine.rules import Decline, Rule, once_per_round, rule
from fxdnn.passes.quantize.magnitudes import magnitudes, without_outliers
from fxdnn.passes.quantize.sensitivity import most_sensitive, places


def can_round(root: fx.LinearOp | fx.ConvolutionBase, effects: Effects) -> bool | Decline:
    weight = tensor(root.weight)
    if effects.is_constant(root.result) or 0 in weight.shape:
        return False
    if root.type.dtype not in PRODUCT_DTYPES or root.uncast_operands():
        return Decline("only layers in f32, bf16 or f16 are quantized")
    return (effects.is_constant(root.weight) and not weight.symbols) or Decline("the weight is not constant")


@once_per_round
def _int4_verdicts(effects: Effects) -> dict[Operation, bool | Decline]:
    verdicts: dict[Operation, bool | Decline] = {}
    place = places(effects)
    linears = [op for op in effects.block.ops if isinstance(op, fx.LinearOp) and can_round(op, effects) is True]
    for op in linears:
        if evaluate(tensor(op.weight).shape[1], {}) % INT4_GROUP:
            verdicts[op] = Decline(f"its inputs are no multiple of {INT4_GROUP}, so it takes int8")
        elif not place[op].later:
            verdicts[op] = Decline("the last product loses most by rounding, so it takes int8")
    others = [op for op in linears if op not in verdicts]
    wide = most_sensitive(others, place)
    reason = Decline("it is among the most sensitive, being near the result or before attention, so it takes int8")
    verdicts.update({op: reason if op in wide else True for op in others})
    return verdicts


def operands_to_round(linear: fx.LinearOp, effects: Effects) -> tuple[SSAValue, SSAValue]:
    """For int8. No later product damps the last one's errors, so only there does taming outliers pay for its work."""
    return (linear.x, linear.weight) if places(effects)[linear].later else without_outliers(linear, effects)


def rounded_weight(weight: SSAValue, format: str, sizes: SSAValue | None = None) -> Sequence[SSAValue]:
    return fx.QuantizeWeightsOp(weight, sizes, format=format, type=quantized_types(tensor(weight), format)).results


@rule(ops.linear(), guard=lambda root, effects: _int4_verdicts(effects).get(root, False))
def int4_weights(root: fx.LinearOp, effects: Effects) -> Operation:
    values, *factors = rounded_weight(root.weight, "int4", magnitudes(root.x, effects))
    return fx.WeightOnlyLinearOp(root.x, values, root.bias, *factors, type=root.type)


@rule(ops.linear(), guard=can_round)
def int8_weights(root: fx.LinearOp, effects: Effects) -> Operation:
    x, weight = operands_to_round(root, effects)
    values, scales = rounded_weight(weight, "int8")
    return fx.WeightOnlyLinearOp(x, values, root.bias, scales, type=root.type)


@dataclass(frozen=True)
class QuantizeWeights(RulePass):
    """Rounds the constant weights of linears to integers, which lowers precision."""

    name = "fx-quantize-weights"

    format: Literal["int8", "int4"] = "int8"
    """With `int4`, the last and the most sensitive linears get int8, as do those whose inputs fill no whole groups."""

    def rules(self, module: ModuleOp) -> Sequence[Rule]:
        # Of two equal matches, the earlier rule's wins.
        return (int4_weights, int8_weights) if self.format == "int4" else (int8_weights,)
