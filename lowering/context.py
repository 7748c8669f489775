"""The state of lowering one function: which physical values stand for each fx value.

An fx value's strides are eager's, but they matter only where they can be observed. So each value is
kept in whatever layout its producer likes, and converted when a consumer needs another.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

from xdsl.dialects.builtin import ModuleOp, UnknownLoc
from xdsl.ir import Block, Operation, OpResult, SSAValue

from fxdnn.dialects import fx, onednn
from fxdnn.dialects.effects import Effects
from fxdnn.dialects.functions import hints
from fxdnn.dialects.kernel.isa import ISAS, Isa
from fxdnn.dialects.kernel.schedules import Schedule
from fxdnn.dialects.support.sizes import Size, is_data_dependent
from fxdnn.dialects.support.strides import reshaped_strides
from fxdnn.dialects.support.types import FLOATS, TensorType, tensor
from fxdnn.lowering.choices import Offer, by_cost_rules
from fxdnn.lowering.layouts import LayoutAdvisor
from fxdnn.lowering.target import Target
from fxdnn.passes.engine.rules import Decline

OpT = TypeVar("OpT", bound=Operation)
LoweringRule = Callable[[Any, "Lowering"], Decline | None]
Chooser = Callable[[Operation, Offer, "Lowering"], str | None]
"""Gives the way to take; None to try the next lowering."""
Copier = Callable[[SSAValue, TensorType, "Lowering"], SSAValue | None]

LOWERINGS: dict[type[Operation], list[LoweringRule]] = defaultdict(list)
COPIERS: list[Copier] = []
"""Ways to copy a physical value into a type when oneDNN has no reorder for it. Each may return None."""
NO_IMPLEMENTATION = Decline("oneDNN has no optimized implementation for these types")
LONG_SUM = Decline("oneDNN would add so many terms in one go that the sum could drift")


def lowers(*op_types: type[Operation]) -> Callable[[LoweringRule], LoweringRule]:
    """Registers a lowering. It binds each result of the op and returns None, or it returns a Decline.

    The latest registered is tried first. An op that all decline runs on PyTorch's kernel. Whatever a
    lowering emitted before it declined is dropped.
    """

    def register(rule: LoweringRule) -> LoweringRule:
        for op_type in op_types:
            LOWERINGS[op_type].insert(0, rule)
        return rule

    return register


@dataclass(frozen=True)
class Settings:
    pack_weights: bool = True
    """Whether `fx-hoist` will follow, so that packing a linear's weight pays."""
    strict_nan: bool = False
    """Whether the primitives in which oneDNN drops NaN get `keep_nan`, and with it a check of their operands."""
    generated_kernels: bool = False
    """Whether loop groups, and copies that oneDNN cannot make, become generated kernels."""
    in_place: bool = True
    """Whether residual sums overwrite a dead operand, and producers write straight into a concat."""
    tiled_attention: bool = False
    """Whether f32 attention becomes one generated kernel."""
    tiled_products: bool = False
    """Whether f32 linears and 1x1 convolutions with large constant weights become generated kernels."""
    winograd: bool = False
    """Whether f32 3x3 convolutions use Winograd's algorithm, where that should be faster."""
    fused_depthwise: bool = False
    """Whether a depthwise convolution of a large image shares one kernel with its 1x1 neighbours."""
    direct_windows: bool = False
    """Whether any other f32 convolution or pooling becomes a generated kernel, where that should be faster."""

    def make_isa(self) -> Isa:
        """The CPU whose micro-kernels will read the packed weights."""
        return ISAS["avx2"]


class Lowering:
    def __init__(self, module: ModuleOp, effects: Effects, settings: Settings, target: Target) -> None:
        self.module, self.effects, self.settings = module, effects, settings
        self.target = target
        self.chooser: Chooser = by_cost_rules
        self.sizes = hints(module)
        self.block = Block(arg_types=effects.block.arg_types)
        self.current: Operation | None = None
        """The fx op being lowered. New ops take its location."""
        self.tails: dict[Operation, list[Operation]] = {}
        """The pointwise ops that were grouped behind each conv or matmul."""
        self.schedules: dict[Operation, Schedule] = {}
        """What the autotuner found for the kernel of an op."""
        self.absorbed: set[Operation] = set()
        """The ops that were lowered as part of an earlier one."""
        self.wide_twins: dict[SSAValue, SSAValue] = {}
        """For a physical value in bf16 or f16, one in f32 that it was rounded from or widened to."""
        self.layouts = LayoutAdvisor(effects, place_concats=settings.in_place)
        self._versions: dict[SSAValue, list[SSAValue]] = {}
        self._exact: dict[SSAValue, SSAValue] = {}
        self._constants: set[SSAValue] = set()
        for old, new in zip(effects.block.args, self.block.args, strict=True):
            new.name_hint = old.name_hint
            self.bind_exact(old, new)

    def nested(self, block: Block, settings: Settings) -> Lowering:
        """A lowering of some other fx ops into the same physical block. Their block's arguments must be bound first."""
        inner = Lowering(self.module, Effects(block), settings, self.target)
        inner.block, inner.current, inner._constants = self.block, self.current, self._constants
        inner._exact.clear()
        return inner

    def emit(self, op: OpT) -> OpT:
        """Appends a new op, after any of its operands' ops that are not in the block yet."""
        if op.parent is None:
            for operand in op.operands:
                self.place(operand)
            if isinstance(op.location, UnknownLoc) and self.current is not None:
                op.location = self.current.location
            if op.operands and all(operand in self._constants for operand in op.operands):
                self._constants.update(op.results)
            self.block.add_op(op)
        return op

    def place(self, physical: SSAValue) -> SSAValue:
        if isinstance(physical, OpResult):
            self.emit(physical.op)
        return physical

    def choose(self, op: Operation, offer: Offer) -> str | None:
        """Which of a lowering's ways to take for the op; None if what would be tried next is faster."""
        return self.chooser(op, offer, self)

    @cached_property
    def has_onednn(self) -> bool:
        return self.onednn_multiplies("f32")

    def onednn_multiplies(self, dtype: str) -> bool:
        square = TensorType.of(dtype, (64, 64))
        trial = onednn.InnerProductOp(*Block(arg_types=[square, square]).args, type=square)
        return self.target.packed_weights(trial, {}) is not None

    def is_bound(self, value: SSAValue) -> bool:
        return value in self._versions

    def is_constant(self, physical: SSAValue) -> bool:
        """Whether a physical value will be computed once for each version of the weights."""
        return self.place(physical) in self._constants

    def bind(self, value: SSAValue, physical: SSAValue) -> None:
        """Says that `physical`, new memory in any layout, holds the elements of the fx value."""
        self.place(physical)
        physical.name_hint = physical.name_hint or value.name_hint
        if self.effects.is_written(value):
            self.bind_exact(value, physical if physical.type == value.type else self.copy(physical, tensor(value)))
        else:
            self._versions[value] = [physical]

    def bind_exact(self, value: SSAValue, physical: SSAValue) -> None:
        """Says that `physical` is the fx value itself: the same strides, and the same aliases."""
        self._versions[value] = [physical]
        self._exact[value] = physical
        if self.settings.pack_weights and self.effects.is_constant(value):
            self._constants.add(physical)

    def bind_same(self, value: SSAValue, source: SSAValue) -> None:
        """Says that two fx values, neither of them written, have equal elements."""
        self._versions[value] = self._versions[source]

    def versions(self, value: SSAValue) -> Sequence[SSAValue]:
        return self._versions[value]

    def strided(self, value: SSAValue) -> SSAValue:
        """The value as its producer left it. It may have gaps, or be a broadcast."""
        return self._versions[value][0]

    def laid_out(self, value: SSAValue, type: TensorType) -> SSAValue:
        """The value in the given layout, converted at most once."""
        versions = self._versions[value]
        found = next((version for version in versions if version.type == type), None)
        if found is None:
            found = self.copy(versions[0], type)
            if not self.effects.is_written(value):
                versions.append(found)
        return found

    def contiguous(self, value: SSAValue) -> SSAValue:
        return self.laid_out(value, tensor(value).dense())

    def exact(self, value: SSAValue) -> SSAValue:
        """The value with eager's strides and, if they can be observed, eager's aliases."""
        views: list[fx.ViewOp] = []
        while value not in self._exact:
            pinned, type = self.effects.is_pinned(value), tensor(value)
            fitting = (version for version in self._versions[value] if version.type == type)
            if not pinned and (found := next(fitting, None)) is not None:
                self._exact[value] = found
            elif isinstance(op := value.owner, fx.ViewOp) and (pinned or not type.is_dense):
                views.append(op)
                value = op.x
            else:
                self._exact[value] = self.laid_out(value, type)
        physical = self._exact[value]
        for view in reversed(views):
            physical = self._exact[view.result] = self.emit(view.changed(x=physical)).result
        return physical

    def layout_for(self, value: SSAValue, natural: TensorType) -> TensorType:
        """The layout in which the value's users would like it produced; `natural` if they do not mind."""
        return self.layouts.wanted(value, natural)

    def copy(self, physical: SSAValue, type: TensorType) -> SSAValue:
        """New memory with the elements of a physical value, in that dtype and layout."""
        source = tensor(self.place(physical))
        if type.packing:
            plain = physical if onednn.can_describe(source) else self.copy(physical, source.dense())
            return self.emit(onednn.ReorderOp(plain, type=type)).result
        if not self.is_constant(physical) and is_plannable(source) and is_plannable(type):
            # oneDNN rounds and saturates on the way to an integer, where PyTorch truncates.
            if source.dtype == type.dtype or {source.dtype, type.dtype} <= FLOATS:
                reorder = self.emit(onednn.ReorderOp(physical, type=type))
                if self.supports(reorder):
                    return reorder.result
            for copier in COPIERS:
                if (copied := copier(physical, type, self)) is not None:
                    return self.place(copied)
        return self.place(fx.copy(physical, type))

    def reshape(self, physical: SSAValue, shape: Sequence[Size]) -> SSAValue:
        """A view of a physical value, or of a contiguous copy if its strides allow none."""
        source = tensor(physical)
        if reshaped_strides(source.shape, source.strides, shape) is None:
            physical = self.copy(physical, source.dense())
        return self.place(fx.reshape(physical, shape))

    def supports(self, op: onednn.PrimitiveOp) -> bool:
        """Whether the target runs the op as it stands, on optimized code."""
        return describable(op) and self.target.implementation(op, self.sizes) is not None


def describable(op: Operation) -> bool:
    return all(onednn.can_describe(tensor(value)) for value in (*op.operands, *op.results))


def is_plannable(type: TensorType) -> bool:
    """Whether native code can take the type: it has elements, and its size is known before the call."""
    return 0 not in type.shape and not any(map(is_data_dependent, type.symbols))
