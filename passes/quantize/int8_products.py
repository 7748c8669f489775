"""Turns a conv or linear of dequantized tensors into a product of their integers, grouped with its tail.

With `x = (p - z) * s` and `w = q * t`, the product is `(p . q) * s * t - z * sum(q) * s * t`. So the activation's zero
point is a part of the bias, and the primitive knows of none. Both vectors are work on weights, or one small loop where
`s` and `z` are found on each call.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation, SSAValue

from fxdnn.dialects import fx, onednn
from fxdnn.dialects.effects import Effects
from fxdnn.dialects.fx.quantized import INT8_RANGES
from fxdnn.dialects.support.literals import Term
from fxdnn.dialects.support.sizes import product
from fxdnn.dialects.support.types import TensorType, tensor
from fxdnn.passes.analysis.channels import is_per_channel
from fxdnn.passes.engine.driver import RulePass
from fxdnn.passes.engine.rules import Decline, Match, Rule, search
from fxdnn.passes.fuse.tails import post_ops_for
from fxdnn.passes.quantize.scales import fixed_parameters, literal, shifted

Layer = fx.ConvOp | fx.LinearOp

MAX_TERMS = 2**31 // (255 * 128)
"""A longer sum might overflow 32 bits."""
_ADDED_POST_OPS = 5
"""At most so many add the bias, undo a residual's scale and requantize."""


def int8_post_ops(op: Operation, chain: SSAValue) -> list[Term] | Decline:
    """As `post_ops_for`, and for the two ops that only an int8 tail has. The conversion to 8 bits rounds by itself."""
    if isinstance(op, fx.QuantizeOp) and op.x is chain and (op.scale, op.zero_point) == (1.0, 0):
        return [] if op.has_full_range else [Term("clip", (float(op.low), float(op.high)))]
    if not isinstance(op, fx.PointwiseOp):
        return Decline(f"oneDNN has no post-op for {op.name}")
    other = tensor(op.operands[-1])
    if op.FUNCTION == "add" and op.values[0] is chain and other.dense() == op.type.dense().with_dtype("ui8"):
        return [Term("add", (op.operands[-1],))]
    return post_ops_for(op, chain)


def obstacle(layer: Layer, source: fx.DequantizeOp, weight: fx.DequantizeOp, effects: Effects) -> str | None:
    shape = tensor(layer.weight).shape
    if layer.type.dtype != "f32":
        return "the product is not in f32"
    if not effects.is_constant(weight.result):
        return "the weight changes from call to call"
    if not source.is_per_tensor:
        return "the activation has more than one scale"
    if tensor(weight.x).dtype != "i8" or literal(weight.zero_point) != 0:
        return "the weight is not in int8 with zero points of 0"
    if not weight.is_per_tensor and tensor(weight.operands[1]).shape != (shape[0], *[1] * (len(shape) - 1)):
        return "the weight's scales do not run along its outputs"
    if isinstance(layer, fx.ConvOp) and any((*layer.pad_before, *layer.pad_after)):
        zero_point, (low, high) = literal(source.zero_point), INT8_RANGES[tensor(source.x).dtype]
        if zero_point is None or not low <= zero_point <= high:
            return "the padding is the zero point, which is not known to fit 8 bits"
    if not 0 < product(shape[1:]) <= MAX_TERMS:  # type: ignore[operator]
        return f"only sums of 1 to {MAX_TERMS} terms are sure to fit 32 bits"
    return None


def as_f32(parameter: Any) -> Any:
    """A scale or a zero point as a number, or as a vector."""
    if (number := literal(parameter)) is not None:
        return float(number)
    return fx.cast(fx.reshape(parameter, (tensor(parameter).numel,)), "f32")


def row_sums(weight: SSAValue) -> SSAValue:
    """For each output, the sum of its integers, in f32."""
    outputs, *inputs = tensor(weight).shape
    rows = fx.cast(fx.reshape(weight, (outputs, product(inputs))), "f32")
    return fx.reshape(fx.SumOp(rows, dims=(1,), type=TensorType.of("f32", (outputs, 1))).result, (outputs,))


def _padded(x: SSAValue, zero_point: int, before: Sequence[int], after: Sequence[int]) -> SSAValue:
    """Pads with the zero point. The borders are constants, and so operands, and `x` can be made between them."""

    def border(type: TensorType) -> SSAValue:
        return fx.copy(fx.expand(fx.full("ui8", (), zero_point), type.shape), type)

    for axis, amounts in reversed(list(enumerate(zip(before, after, strict=True), 2))):

        def image(length: Any, axis: int = axis, shape: Sequence[Any] = tensor(x).shape) -> TensorType:
            return TensorType.of("ui8", (*shape[:axis], length, *shape[axis + 1 :])).channels_last()

        first, last = ([border(image(n))] if n else [] for n in amounts)
        if first or last:
            x = fx.ConcatOp([*first, x, *last], dim=axis, type=image(tensor(x).shape[axis] + sum(amounts))).result
    return x


class _Product:
    """Builds the group. Its chain holds `true value / unit`, so that factors can wait, or join the scale and bias."""

    def __init__(self, layer: Layer, source: fx.DequantizeOp, weight: fx.DequantizeOp) -> None:
        self._layer, self._weight, self._x, zero_point = layer, weight.x, source.x, source.zero_point
        if tensor(self._x).dtype == "i8":
            self._x, zero_point = fx.cast(fx.pointwise("add", self._x, 128, dtype="i32"), "ui8"), shifted(zero_point)
        outputs = tensor(weight.x).shape[0]
        self._window = layer.window_arguments if isinstance(layer, fx.ConvOp) else {}
        scales = fx.pointwise("mul", fx.full("f32", (outputs,), 1.0), as_f32(weight.scale))
        self._scale = fx.pointwise("mul", scales, as_f32(source.scale))
        self._bias = layer.bias or fx.full("f32", (outputs,), 0.0)
        self._unit = 1.0
        self._steps: list[tuple[str, list[Any]]] = []
        """Functions and their arguments, where None is the result of the step before."""
        if literal(zero_point) != 0:
            if layer.bias is not None and literal(source.scale) is None:
                # One outlier makes a scale that is found on each call so large that its term would swallow the bias.
                shape = (outputs, *[1] * (layer.type.rank - 2)) if isinstance(layer, fx.ConvOp) else (outputs,)
                self._steps.append(("add", [None, fx.reshape(layer.bias, shape)]))
                self._bias = fx.full("f32", (outputs,), 0.0)
            excess = fx.pointwise("mul", fx.pointwise("mul", row_sums(weight.x), as_f32(zero_point)), self._scale)
            self._bias = fx.pointwise("sub", self._bias, excess)
            if isinstance(layer, fx.ConvOp):
                _, _, before, after = layer.window().values()
                self._x = _padded(self._x, literal(zero_point), before, after)
                self._window |= {"pad_before": (), "pad_after": ()}

    def _operand(self, number: float) -> SSAValue:
        """Not a literal, so that layers which differ only in their scales are equal."""
        return fx.full("f32", (1,) * self._layer.type.rank, float(number))

    def _to_unit(self, unit: float) -> None:
        factor, self._unit = self._unit / unit, unit
        if all(function == "relu" for function, _ in self._steps):
            self._scale, self._bias = (fx.pointwise("mul", vector, factor) for vector in (self._scale, self._bias))
        else:
            self._steps.append(("mul", [None, self._operand(factor)]))

    def _shift(self, amount: float) -> None:
        if self._steps:
            self._steps.append(("add", [None, self._operand(amount)]))
        else:
            self._bias = fx.pointwise("add", self._bias, float(amount))

    def add_residual(self, residual: fx.DequantizeOp) -> None:
        scale, zero_point = fixed_parameters(residual)  # type: ignore[misc]
        self._to_unit(scale)
        self._shift(-zero_point)
        self._steps.append(("add", [None, residual.x]))

    def apply(self, op: fx.PointwiseOp, chain: SSAValue) -> None:
        if op.FUNCTION != "relu" and self._unit != 1.0:
            self._to_unit(1.0)
        self._steps.append((op.FUNCTION, [None if value is chain else value for value in op.values]))

    def finish(self, quantize: fx.QuantizeOp | None) -> Operation:
        scale, zero_point = fixed_parameters(quantize) if quantize else (1.0, 0)  # type: ignore[misc]
        # The lower bound does a last relu's work.
        clips = quantize is not None and zero_point == quantize.low and self._steps[-1:] == [("relu", [None])]
        if clips:
            self._steps.pop()
        if quantize or self._unit != 1.0:
            self._to_unit(scale)
        if quantize and (zero_point or not clips):
            self._shift(zero_point)
        layer, operands = self._layer, (self._x, self._weight, self._scale, self._bias)
        members: list[Any] = [
            fx.Int8ConvOp(*operands, **self._window, groups=layer.groups, type=layer.type)
            if isinstance(layer, fx.ConvOp)
            else fx.Int8LinearOp(*operands, type=layer.type)
        ]
        for function, values in self._steps:
            arguments = [members[-1].result if value is None else value for value in values]
            members.append(fx.POINTWISE[function](*arguments, type=layer.type))
        if quantize:
            members.append(quantize.changed(x=members[-1].result, scale=1.0, zero_point=0))
        group = fx.fused("tail", members, members[-1].results)
        for member in members:
            member.operands = []
        return group


def _residual(op: Operation, chain: SSAValue) -> fx.DequantizeOp | None:
    """The dequantized tensor that the op adds, if the primitive can read its integers instead."""
    other = next((value.owner for value in op.operands if value is not chain), None)
    if op.name == "fx.add" and isinstance(other, fx.DequantizeOp) and fixed_parameters(other) is not None:
        return other if tensor(other.x).dtype == "ui8" and other.type.shape == tensor(chain).shape else None
    return None


@dataclass(frozen=True)
class Int8Products(RulePass):
    """Multiplies the integers of each conv and linear whose activation and weight are dequantized.

    The product is grouped with its activation function, its residual sum and the quantization of its result.
    """

    name = "fx-int8-products"

    strict_nan: bool = False
    """Leaves out the activations in which oneDNN drops NaN. The pipelines fuse those, and lowering adds a check."""

    def objection(self) -> str | None:
        """Why the machine should multiply in f32."""
        return None

    def _tail(self, layer: Layer) -> Iterator[Operation]:
        value, count = layer.result, _ADDED_POST_OPS
        while isinstance(user := value.get_user_of_unique_use(), fx.PointwiseOp):
            terms = post_ops_for(user, value, self.strict_nan)
            if isinstance(terms, Decline):
                return
            count += len(terms) + (3 if _residual(user, value) else 0)
            others = (other for other in user.operands if tensor(other).shape != layer.type.shape)
            if count > onednn.MAX_POST_OPS or not all(is_per_channel(other, layer) for other in others):
                return
            yield user
            value = user.result
        if isinstance(user, fx.QuantizeOp) and user.x is value and fixed_parameters(user) is not None:
            yield user

    def _find(self, layer: Layer, effects: Effects) -> Iterator[Match | Decline]:
        source, weight = layer.x.owner, layer.weight.owner
        if not isinstance(source, fx.DequantizeOp) or not isinstance(weight, fx.DequantizeOp):
            return
        if reason := obstacle(layer, source, weight, effects) or self.objection():
            yield Decline(reason)
            return
        chain, kept = [layer], [source, weight]
        yield Match([layer], layer.results, {}, [*kept])
        # An effect or a larger match can forbid the whole chain and still allow its beginning.
        for op in self._tail(layer):
            kept += filter(None, [_residual(op, chain[-1].result)])
            chain.append(op)  # type: ignore[arg-type]
            yield Match([*chain], op.results, {}, [*kept])

    def rules(self, module: ModuleOp) -> Sequence[Rule]:
        @search(self._find, fx.ConvOp, fx.LinearOp)
        def int8_product(match: Match) -> Operation:
            layer: Any
            layer, *tail = match.ops
            built, chain = _Product(layer, layer.x.owner, layer.weight.owner), layer.result
            for op in tail:
                if residual := _residual(op, chain):
                    built.add_residual(residual)
                elif isinstance(op, fx.PointwiseOp):
                    built.apply(op, chain)
                chain = op.results[0]
            return built.finish(chain.owner if isinstance(chain.owner, fx.QuantizeOp) else None)

        return [int8_product]
