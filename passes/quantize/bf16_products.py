"""Runs a float32 model's layers in bf16. It lowers precision, so it runs only when the user asks.

Each layer gets casts around it. Those join the loops of its neighbours, or cancel between two layers.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import SSAValue

from fxdnn.dialects import fx
from fxdnn.dialects.effects import Effects
from fxdnn.dialects.support.sizes import evaluate
from fxdnn.dialects.support.types import tensor
from fxdnn.passes.engine.driver import RulePass
from fxdnn.passes.engine.rules import Decline, Match, Rule, search
from fxdnn.passes.fuse.tails import has_post_op, walk_tail
from fxdnn.passes.quantize.quantize_weights import can_round

Layer = fx.LinearOp | fx.ConvolutionBase

_LEAST_WIDTH = 64


def _is_activation(op: Any) -> bool:
    """Functions of two numbers may round a literal to their dtype, and a residual sum should keep its digits."""
    return isinstance(op, fx.PointwiseOp) and len(op.values) == 1 and has_post_op(op) and op.type.dtype == "f32"


def _is_wide(layer: Layer) -> bool:
    """Whether each input and each result takes part in enough products to pay for its cast."""
    first, second, *window = (evaluate(size, {}) for size in tensor(layer.weight).shape)
    return min(first // getattr(layer, "groups", 1), second) * math.prod(window) >= _LEAST_WIDTH


@dataclass(frozen=True)
class Bf16Products(RulePass):
    """Casts the operands of f32 linears and convolutions to bf16, and their results back. It lowers precision."""

    name = "fx-bf16-products"

    def objection(self, layer: Layer) -> str | None:
        """Why the machine should run the layer in f32."""
        return None

    def _find(self, layer: Layer, effects: Effects) -> list[Match | Decline]:
        if layer.type.dtype != "f32" or (verdict := can_round(layer, effects)) is False:
            return []
        if isinstance(verdict, Decline):
            return [verdict]
        if reason := self.objection(layer):
            return [Decline(reason)]
        if not _is_wide(layer):
            return [Decline(f"with fewer than {_LEAST_WIDTH} products for an input or a result, it is faster in f32")]
        tail, _ = walk_tail(layer, lambda op, value: None if _is_activation(op) else Decline("it is no activation"))
        chain = [layer, *tail]
        return [Match(chain[: last + 1], op.results) for last, op in enumerate(chain)]

    def rules(self, module: ModuleOp) -> Sequence[Rule]:
        @search(self._find, fx.LinearOp, fx.ConvOp, fx.ConvTransposeOp)
        def bf16_product(match: Match) -> SSAValue:
            layer: Any
            layer, *tail = match.ops
            operands = {name: fx.cast(v, "bf16") for name, v in layer.arguments.items() if isinstance(v, SSAValue)}
            result = layer.changed(**operands, type=layer.type.with_dtype("bf16")).result
            for op in tail:
                assert isinstance(op, fx.PointwiseOp)
                result = fx.pointwise(op.FUNCTION, result)
            return fx.cast(result, "f32")

        return [bf16_product]
