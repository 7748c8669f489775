"""Spares a product that stays in f32 the pass over memory that would quantize and dequantize its result."""

from collections.abc import Sequence
from dataclasses import dataclass

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import SSAValue

from fxdnn.dialects import fx
from fxdnn.dialects.effects import Effects
from fxdnn.passes.engine.driver import RulePass
from fxdnn.passes.engine.patterns import X, ops
from fxdnn.passes.engine.rules import Rule, rule
from fxdnn.passes.fuse.tails import ends_tail
from fxdnn.passes.quantize.scales import fixed_parameters


def _applies(root: fx.DequantizeOp, quantize: fx.QuantizeOp, x: SSAValue, effects: Effects) -> bool:
    same = fixed_parameters(root) is not None and fixed_parameters(root) == fixed_parameters(quantize)
    return same and quantize.result.has_one_use() and ends_tail(x) and not effects.is_constant(x)


def _round_in_tail(clamp: str) -> Rule:
    @rule(ops.dequantize(ops.quantize(X).named("quantize")), guard=_applies)
    def round_in_tail(quantize: fx.QuantizeOp, x: SSAValue) -> SSAValue:
        def apply(function: str, value: SSAValue, number: float) -> SSAValue:
            """The number is an operand, so that layers which differ only in their scales are equal."""
            return fx.pointwise(function, value, fx.full("f32", (1,) * quantize.type.rank, float(number)))

        scale, zero_point = fixed_parameters(quantize)  # type: ignore[misc]
        steps, bounds = fx.pointwise("round", apply("mul", x, 1 / scale)), (float(quantize.low), float(quantize.high))
        if zero_point:
            steps = apply("sub", fx.pointwise(clamp, apply("add", steps, zero_point), *bounds), zero_point)
        else:
            steps = fx.pointwise(clamp, steps, *bounds)
        return apply("mul", steps, scale)

    return round_in_tail


@dataclass(frozen=True)
class RoundInTails(RulePass):
    """Spells a quantize and its dequantize as pointwise ops where they follow a product, whose tail they then join."""

    name = "fx-round-in-tails"

    strict_nan: bool = False
    """Clamps with `saturate`, since no NaN comes back from an integer."""

    def rules(self, module: ModuleOp) -> Sequence[Rule]:
        return [_round_in_tail("saturate" if self.strict_nan else "clamp")]
