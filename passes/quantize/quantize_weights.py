"""Rounds the weights of linears to int8 or int4. It lowers precision, so it runs only when the user asks."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation

from fxdnn.dialects import fx
from fxdnn.dialects.effects import Effects
from fxdnn.dialects.fx.weight_only import INT4_GROUP, PRODUCT_DTYPES, quantized_types
from fxdnn.dialects.support.sizes import evaluate
from fxdnn.dialects.support.types import tensor
from fxdnn.passes.engine.driver import RulePass
from fxdnn.passes.engine.patterns import ops
from fxdnn.passes.engine.rules import Decline, Rule, once_per_round, rule

_PRODUCTS = (fx.LinearOp, fx.WeightOnlyLinearOp, fx.MatmulOp, fx.AttentionBase, fx.ConvolutionBase, fx.LstmOp, fx.RnnOp)


@once_per_round
def _before_a_product(effects: Effects) -> set[Operation]:
    found: set[Operation] = set()
    for op in reversed(effects.block.ops):
        if op in found or isinstance(op, _PRODUCTS):
            found.update(effects.predecessors(op))
    return found


def can_round(root: fx.LinearOp | fx.ConvolutionBase, effects: Effects) -> bool | Decline:
    weight = tensor(root.weight)
    if effects.is_constant(root.result) or 0 in weight.shape:
        return False
    if root.type.dtype not in PRODUCT_DTYPES or root.uncast_operands():
        return Decline("only layers in f32, bf16 or f16 are quantized")
    return (effects.is_constant(root.weight) and not weight.symbols) or Decline("the weight is not constant")


def _takes_int4(root: fx.LinearOp, effects: Effects) -> bool | Decline:
    if can_round(root, effects) is not True:
        return False
    if evaluate(tensor(root.weight).shape[1], {}) % INT4_GROUP:
        return Decline(f"its inputs are no multiple of {INT4_GROUP}, so it takes int8")
    return root in _before_a_product(effects) or Decline("the last product loses most by rounding, so it takes int8")


def _rounded(linear: fx.LinearOp, format: str) -> Operation:
    types = quantized_types(tensor(linear.weight), format)
    values, *factors = fx.QuantizeWeightsOp(linear.weight, format=format, type=types).results
    return fx.WeightOnlyLinearOp(linear.x, values, linear.bias, *factors, type=linear.type)


@rule(ops.linear(), guard=_takes_int4)
def int4_weights(root: fx.LinearOp) -> Operation:
    return _rounded(root, "int4")


@rule(ops.linear(), guard=can_round)
def int8_weights(root: fx.LinearOp) -> Operation:
    return _rounded(root, "int8")


@dataclass(frozen=True)
class QuantizeWeights(RulePass):
    """Rounds the constant weights of linears to integers, which lowers precision."""

    name = "fx-quantize-weights"

    format: Literal["int8", "int4"] = "int8"
    """With `int4`, a linear on which no other product depends, or whose inputs fill no whole groups, gets int8."""

    def rules(self, module: ModuleOp) -> Sequence[Rule]:
        # Of two equal matches, the earlier rule's wins.
        return (int4_weights, int8_weights) if self.format == "int4" else (int8_weights,)
