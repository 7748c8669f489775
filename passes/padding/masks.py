"""Finds the padding in an attention's mask."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from xdsl.ir import SSAValue

from fxdnn.dialects import fx
from fxdnn.dialects.effects import Effects
from fxdnn.dialects.functions import referenced_functions
from fxdnn.dialects.support.base import SignatureOp
from fxdnn.dialects.support.strides import broadcast_shape
from fxdnn.dialects.support.types import TensorType, tensor
from fxdnn.passes.analysis.views import Arrangement, trace
from fxdnn.passes.engine.rules import Decline
from fxdnn.passes.padding.axes import Factor, TokenAxes, features
from fxdnn.passes.padding.tokenwise import aten_name, repeated
from fxdnn.passes.recognize.attention import HIDING_BIAS

_MAX_DEPTH = 32


def any_along(flags: SSAValue, axis: int) -> SSAValue:
    shape = tensor(flags).shape
    type = TensorType.of("bool", (*shape[:axis], 1, *shape[axis + 1 :]))
    return flags if shape[axis] == 1 else fx.CallOp("aten.any.dim", [flags, axis, True], type=type).result


@dataclass(frozen=True)
class KeyMask:
    """A mask with one element for each token, as `[batch, length]`."""

    elements: Arrangement

    @property
    def is_additive(self) -> bool:
        return tensor(self.elements.source).dtype != "bool"

    def real(self) -> SSAValue:
        """The tokens that are not padding."""
        mask = self.elements.build()
        return fx.pointwise("logical_not", fx.pointwise("le", mask, HIDING_BIAS)) if self.is_additive else mask

    def attended(self) -> SSAValue:
        """The keys that may get a weight. Where a finite bias hides a whole text, those are all."""
        if not self.is_additive:
            return self.real()
        bias = fx.cast(self.elements.build(), "f64")
        top = fx.AmaxOp(bias, dims=[1], type=TensorType.of("f64", (tensor(bias).shape[0], 1))).result
        return fx.pointwise("logical_not", fx.pointwise("le", fx.pointwise("sub", bias, top), HIDING_BIAS))


class MaskedKeys(NamedTuple):
    mask: KeyMask
    key: TokenAxes
    value: TokenAxes


def _before_repeats(op: fx.PointwiseOp | fx.CopyOp, operands: Sequence[Arrangement]) -> Arrangement | None:
    """The op's result as a broadcast of a smaller one, if it is one."""
    first, counter = operands[0], operands[0].source.owner
    counts_from_zero = isinstance(counter, fx.CallOp) and aten_name(counter) == "arange" and len(counter.args) == 1
    if counts_from_zero and isinstance(op, fx.POINTWISE["ge"]) and op.values[1] == 0:
        return Arrangement.of(fx.full("bool", (), 1)).expanded(op.type.shape)
    if len(operands) == 1:
        if first.source is op.operands[0]:
            return None
        return replace(first, source=repeated(op, [first.source], tensor(first.source).shape)[0])
    operands = [operand.unexpanded(range(len(operand.axes))) for operand in operands]
    if (shape := broadcast_shape(*(operand.shape for operand in operands))) == op.type.shape:
        return None
    return Arrangement.of(repeated(op, [operand.build() for operand in operands], shape)[0]).expanded(op.type.shape)


class Masks:
    """What the values of a block owe to the call's inputs. The ops that this makes are in no block."""

    def __init__(self, effects: Effects) -> None:
        self._effects, self._arranged = effects, dict[SSAValue, Arrangement]()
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

    def arranged(self, value: SSAValue, depth: int = 0) -> Arrangement:
        """An early value, showing where it repeats even if pointwise ops came after the broadcast."""
        if value not in self._arranged:
            traced = trace(value, self._effects)
            found: Arrangement | None = None
            if traced.source is not value:
                found = self.arranged(traced.source, depth)
                for op in traced.ops:
                    found = found and found.after(op)
            elif depth < _MAX_DEPTH and isinstance(maker := value.owner, fx.PointwiseOp | fx.CopyOp):
                found = _before_repeats(maker, [self.arranged(operand, depth + 1) for operand in maker.operands])
            self._arranged[value] = found or traced
        return self._arranged[value]

    def of(self, op: fx.AttentionOp) -> MaskedKeys | Decline:
        """The padding that the attention hides, and where its keys and values have their tokens."""
        if op.mask is None or op.mask not in self.varying:
            return Decline("the attention has no mask that comes from an input")
        if op.mask not in self.early:
            return Decline("the mask is written, or takes more than the inputs to compute")
        (batch, heads, queries, _), (_, shared, keys, size) = op.type.shape, tensor(op.key).shape
        if keys == 1 or any(0 in tensor(value).shape for value in op.operands):
            return Decline("there is at most one position")
        spread = self.arranged(op.mask).expanded((batch, heads, queries, keys))
        if spread is None or not spread.repeats(2) or (op.causal and tensor(op.mask).dtype != "bool"):
            return Decline("the mask differs from query to query")
        texts = [run for runs in spread.axes[:2] for run in runs if run.step != 0]
        if len(texts) > 1 or spread.repeats(3) or (heads != shared and not spread.repeats(1)):
            return Decline("the mask is not one of texts and positions")
        outer = (
            [Factor("feature" if run.step == 0 else "batch", run.size) for run in runs] for runs in spread.axes[:2]
        )
        key = TokenAxes.of([*outer, [Factor("length", keys)], features(size)])
        key = key if heads == shared else key.with_features(1, shared)
        mask = KeyMask(Arrangement(spread.source, (tuple(texts), spread.axes[3])))
        return MaskedKeys(mask, key, key.with_features(3, op.type.shape[3]))
