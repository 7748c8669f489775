"""Lowers each function op by op, into a new body."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from typing import Literal

from xdsl.context import Context
from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, Operation, SSAValue
from xdsl.passes import ModulePass
from xdsl.utils.exceptions import PassFailedException

from fxdnn.dialects import fx, onednn
from fxdnn.dialects.effects import Effects
from fxdnn.dialects.functions import compute_functions, inline_body
from fxdnn.dialects.kernel.isa import ISAS, Isa, IsaName
from fxdnn.dialects.support.blocks import drop_unattached_users, stamp_phases, used_values
from fxdnn.dialects.support.types import TensorType
from fxdnn.lowering.choices import by_cost_rules
from fxdnn.lowering.context import LOWERINGS, Chooser, Lowering, Settings, is_plannable
from fxdnn.lowering.memory import accumulate_in_place, skip_idle_reshapes
from fxdnn.lowering.target import FixedTarget, NoOnednn, Target
from fxdnn.lowering.to_kernel import bags, custom, launch, recurrence  # noqa: F401  (likewise)
from fxdnn.lowering.to_onednn import (
    gradients,  # noqa: F401  (they register their lowerings)
    int8,  # noqa: F401  (they register their lowerings)
    pointwise_and_pooling,  # noqa: F401  (they register their lowerings)
    products,  # noqa: F401  (they register their lowerings)
    widening,  # noqa: F401  (they register their lowerings)
)
from fxdnn.lowering.tuning import Lower
from fxdnn.passes.engine.rewriting import remove_dead_ops
from fxdnn.passes.engine.rules import current_log


def _open_tails(block: Block) -> dict[Operation, list[Operation]]:
    """Puts each tail's ops back in the block, so that what a primitive does not take is lowered as usual."""
    tails = {}
    for op in list(block.ops):
        if isinstance(op, fx.GraphOp):
            raise PassFailedException("lowering takes sorted ops; run fx-order and fx-inline first")
        if isinstance(op, fx.FusedOp) and op.kind == "tail" and op.members:
            anchor, *members = inline_body(op, op.body.block)
            tails[anchor] = members
    return tails


def _lower_op(op: Operation, ctx: Lowering) -> None:
    types = [value.type for value in (*op.operands, *op.results)]
    plannable = all(isinstance(type, TensorType) and is_plannable(type) for type in types)
    constant = ctx.settings.pack_weights and bool(op.results) and all(map(ctx.effects.is_constant, op.results))
    log = current_log()
    if isinstance(op, fx.ViewOp) or (plannable and not constant and not log.is_at_limit):
        declines = []
        for rule in (rule for base in type(op).__mro__ for rule in LOWERINGS.get(base, ())):
            declines.append(rule(op, ctx))
            if declines[-1] is None:
                if not isinstance(op, fx.ViewOp):
                    log.note_step(f"lower {op.name}", op.location)
                return
        # A lowering that gives no reason is for other ops.
        for decline in [decline for decline in declines if decline and decline.reason][:1]:
            log.declines[f"lower {op.name}", decline.reason, op.location] = None
    mapping: dict[SSAValue, SSAValue] = {operand: ctx.exact(operand) for operand in used_values(op)}
    for value, physical in zip(op.results, ctx.emit(op.clone(mapping)).results, strict=True):
        ctx.bind_exact(value, physical)


def _keep_nan(block: Block) -> None:
    for op in block.ops:
        if isinstance(op, onednn.CheckedOp) and op.loses_nan:
            checked = op.changed(keep_nan=True)
            op.bound = checked.bound
            checked.drop_all_references()


def lower_function(
    settings: Settings,
    target: Target,
    function: func.FuncOp,
    module: ModuleOp,
    chooser: Chooser,
    tails: dict[Operation, list[Operation]],
) -> None:
    old = function.body.block
    ctx = Lowering(module, Effects(old), settings, target)
    ctx.tails, ctx.chooser = tails, chooser
    for op in old.ops:
        if op not in ctx.absorbed:
            ctx.current = op
            _lower_op(op, ctx)
    function.body.detach_block(old)
    function.body.add_block(ctx.block)
    drop_unattached_users([*ctx.block.args, *(result for op in ctx.block.ops for result in op.results)])
    stamp_phases(ctx.block)
    skip_idle_reshapes(ctx.block)
    remove_dead_ops(Effects(ctx.block))
    if settings.in_place:
        accumulate_in_place(ctx.block, ctx)
    if settings.strict_nan:
        _keep_nan(ctx.block)


@dataclass(frozen=True)
class LoweringPass(Settings, ModulePass):
    def make_target(self) -> Target:
        raise NotImplementedError

    def make_chooser(self, module: ModuleOp, lower: Lower) -> Chooser:
        return by_cost_rules

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        lower = partial(lower_function, self, self.make_target())
        chooser = self.make_chooser(op, lower)
        for function in list(compute_functions(op)):
            lower(function, op, chooser, _open_tails(function.body.block))


@dataclass(frozen=True)
class LowerToOnednn(LoweringPass):
    """Lowers fx to oneDNN primitives and generated kernels, and chooses layouts, for an imaginary machine."""

    name = "lower-to-onednn"

    target: Literal["avx2", "none"] = "avx2"
    """`avx2` has every f32 and int8 primitive and reads the same on any CPU; `none` has no oneDNN."""
    isa: IsaName = "avx2"
    """The CPU to pack the kernels' weights for. The result is right on any other too."""

    def make_isa(self) -> Isa:
        return ISAS[self.isa]

    def make_target(self) -> Target:
        return FixedTarget() if self.target == "avx2" else NoOnednn()
