"""What the values of a block owe to the call's inputs, and where they merely repeat."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import replace

from xdsl.ir import SSAValue

from fxdnn.dialects import fx
from fxdnn.dialects.effects import Effects
from fxdnn.dialects.functions import referenced_functions
from fxdnn.dialects.support.base import SignatureOp
from fxdnn.dialects.support.strides import broadcast_shape
from fxdnn.dialects.support.types import TensorType, tensor
from fxdnn.passes.analysis.views import Arrangement, Run, trace
from fxdnn.passes.padding.tokenwise import aten_name, is_pointwise, repeated

MAX_DEPTH = 12
"""How many pointwise ops in a row are looked through."""


def compact(arrangement: Arrangement) -> Arrangement:
    return arrangement.unexpanded(range(len(arrangement.axes)))


def _is_true(op: object) -> bool:
    return isinstance(op, fx.ConstantOp) and op.type.dtype == "bool" and all(op.elements)


def _counts_from_zero(op: object) -> bool:
    return isinstance(op, fx.CallOp) and aten_name(op) == "arange" and len(op.args) == 1


class Inputs:
    """The ops that this makes are in no block."""

    def __init__(self, effects: Effects) -> None:
        self._effects = effects
        self._arranged: dict[SSAValue, Arrangement] = {}
        self._applied: dict[Hashable, SSAValue] = {}
        arguments = [arg for arg in effects.block.args if isinstance(arg.type, TensorType)]
        self.varying: set[SSAValue] = {arg for arg in arguments if not effects.is_constant(arg)}
        """The values that depend on the elements of an input."""
        self.early: set[SSAValue] = {arg for arg in arguments if not effects.is_written(arg)}
        """The values that can be computed ahead of all else, and cheaply: from the arguments, without a product."""
        late_symbols: set[str] = set()
        for op in effects.block.ops:
            late_symbols.update(effects.of(op).binds)
            if effects.of(op).ordered or not self.varying.isdisjoint(op.operands):
                self.varying.update(op.results)
            if (
                isinstance(op, SignatureOp)
                and not (isinstance(op, fx.AutocastOp) or referenced_functions(op) or late_symbols & op.symbols)
                and self.early.issuperset(op.operands)
                and effects.is_pure(op)
            ):
                self.early.update(value for value in op.results if not effects.is_written(value))

    def applied(self, op: SignatureOp, operands: Sequence[Arrangement]) -> Arrangement:
        """The op on other operands, before they repeat. Equal work gives one value, by which equal masks are told."""
        is_unary, small = len(operands) == 1, [compact(operand) for operand in operands]
        key = (op.name, op.bound, op.type.dtype, *([operands[0].source] if is_unary else small))
        if key not in self._applied:
            values = [operands[0].source] if is_unary else [operand.build() for operand in small]
            (self._applied[key],) = repeated(op, values, broadcast_shape(*(tensor(value).shape for value in values)))
            if any(operand.source in self.varying for operand in operands):
                self.varying.add(self._applied[key])
        return replace(operands[0], source=self._applied[key]) if is_unary else Arrangement.of(self._applied[key])

    def arranged(self, value: SSAValue, depth: int = 0) -> Arrangement:
        """An early value, showing where it repeats even if pointwise ops came after the broadcast."""
        if value not in self._arranged:
            traced, maker = trace(value, self._effects), value.owner
            found: Arrangement | None = None
            if depth > 2 * MAX_DEPTH:
                pass
            elif traced.source is not value:
                found = self.arranged(traced.source, depth + 1)
                for op in traced.ops:
                    found = found and found.after(op)
            elif is_pointwise(maker):
                operands = [self.arranged(operand, depth + 1) for operand in maker.operands]
                found = self._before_repeats(maker, operands).expanded(traced.shape)
            elif isinstance(maker, fx.CallOp) and aten_name(maker) == "repeat":
                once, counts = self.arranged(maker.operands[0], depth + 1), maker.args[1]
                axes = zip(counts, ((),) * (len(counts) - len(once.axes)) + once.axes, strict=True)
                found = replace(once, axes=tuple((Run(count, 0),) * (count != 1) + runs for count, runs in axes))
            self._arranged[value] = replace(found if found and found.shape == traced.shape else traced, ops=())
        return self._arranged[value]

    def _before_repeats(self, op: SignatureOp, operands: Sequence[Arrangement]) -> Arrangement:
        makers = [operand.source.owner for operand in operands]
        if isinstance(op, fx.POINTWISE["ge"]) and _counts_from_zero(makers[0]) and op.values[1] == 0:
            return Arrangement.of(fx.full("bool", (), 1))
        if isinstance(op, fx.POINTWISE["bitwise_and"]) and op.type.dtype == "bool" and len(operands) == 2:
            for maker, other in zip(makers, reversed(operands), strict=True):
                if _is_true(maker):
                    return other
        shrinks = broadcast_shape(*(compact(operand).shape for operand in operands)) != op.type.shape
        is_rearranged = len(operands) == 1 and operands[0].source is not op.operands[0]
        return self.applied(op, operands) if shrinks or is_rearranged else Arrangement.of(op.result)
