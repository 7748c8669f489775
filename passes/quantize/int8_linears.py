"""Gives the linears of a quantized model to the generated integer kernel, which needs no VNNI to be exact.

That takes signed activations. With `x = (p - z) * s` and `w = q * t`, it computes `(p . q) * s * t`, and its bias takes
`z * sum(q) * s * t` off.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import SSAValue

from fxdnn.dialects import fx
from fxdnn.dialects.effects import Effects
from fxdnn.dialects.support.types import tensor
from fxdnn.passes.engine.driver import RulePass
from fxdnn.passes.engine.patterns import ops
from fxdnn.passes.engine.rules import Decline, Rule, rule
from fxdnn.passes.quantize.int8_products import as_f32, obstacle, row_sums
from fxdnn.passes.quantize.quantize_activations import matrix_shape, pays_in_int8
from fxdnn.passes.quantize.scales import literal

_LINEAR = ops.linear(ops.dequantize().named("source").shared(), ops.dequantize().named("weight").shared())


@dataclass(frozen=True)
class Int8Linears(RulePass):
    """Turns each linear whose activation and weight are dequantized into an `fx.quantized_linear` of their integers."""

    name = "fx-int8-linears"

    def objection(self) -> str | None:
        """Why the machine should multiply in f32."""
        return None

    def rules(self, module: ModuleOp) -> Sequence[Rule]:
        def fits(
            root: fx.LinearOp, source: fx.DequantizeOp, weight: fx.DequantizeOp, effects: Effects
        ) -> bool | Decline:
            if (
                effects.is_constant(root.result)
                or tensor(root.weight).symbols
                or obstacle(root, source, weight, effects)
            ):
                return False
            return Decline(reason) if (reason := self.objection()) else pays_in_int8(root, *matrix_shape(root.weight))

        @rule(_LINEAR, guard=fits)
        def exact_int8_linear(root: fx.LinearOp, source: fx.DequantizeOp, weight: fx.DequantizeOp) -> SSAValue:
            *rows, outputs = root.type.shape
            x, shift = source.x, 128 * (tensor(source.x).dtype == "ui8")
            if shift:
                x = fx.cast(fx.pointwise("sub", x, shift, dtype="i32"), "i8")
            scale = fx.pointwise("mul", fx.full("f32", (1,), 1.0), as_f32(source.scale))
            scales = fx.pointwise("mul", fx.full("f32", (outputs,), 1.0), as_f32(weight.scale))
            excess = None
            if literal(source.zero_point) != shift:
                # In the kernel's order, so that an input of zeros gives exactly 0.
                steps = fx.pointwise("sub", fx.full("f32", (1,), float(shift)), as_f32(source.zero_point))
                excess = fx.pointwise("mul", row_sums(weight.x), steps)
                excess = fx.pointwise("mul", fx.pointwise("mul", excess, scale), scales)
            operands = x, weight.x, excess or root.bias, fx.reshape(scales, (outputs, 1))
            result = fx.QuantizedLinearOp(*operands, x_scales=fx.expand(scale, (*rows, 1)), type=root.type).result
            return fx.pointwise("add", result, root.bias) if excess and root.bias else result

        return [exact_int8_linear]
