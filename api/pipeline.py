"""The order of the passes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from fxdnn.dialects.errors import FxdnnError, suggestion
from fxdnn.lowering.attention import SplitAttention
from fxdnn.lowering.lower import LoweringPass
from fxdnn.lowering.target import NoOnednn, Target
from fxdnn.options import Options
from fxdnn.passes.canonicalize import Canonicalize
from fxdnn.passes.cse import CommonSubexpressionElimination
from fxdnn.passes.dce import DeadCodeElimination
from fxdnn.passes.dedup import Deduplicate
from fxdnn.passes.engine import RulePass
from fxdnn.passes.fold_batch_norm import FoldBatchNorm
from fxdnn.passes.forward_writes import ForwardWrites
from fxdnn.passes.fuse_loops import FuseLoops
from fxdnn.passes.fuse_tails import FuseTails
from fxdnn.passes.hoist import Hoist
from fxdnn.passes.inline import Inline
from fxdnn.passes.merge_matmuls import MergeMatmuls
from fxdnn.passes.order import Order
from fxdnn.passes.place_concats import PlaceConcats
from fxdnn.passes.recognize import Recognize
from fxdnn.passes.recognize_attention import RecognizeAttention
from fxdnn.passes.recover_linear import RecoverLinear
from fxdnn.passes.resolve_autocast import ResolveAutocast
from fxdnn.passes.rules import RuleLog, recording
from fxdnn.passes.simplify_products import SimplifyProducts
from fxdnn.passes.update_in_place import UpdateInPlace

OFF_BY_DEFAULT = ("pointwise-convs", "patch-convs", "pad-channels")
IN_PLACE = "in-place-buffers"


@dataclass(frozen=True)
class LowerForHost(LoweringPass):
    """Lowers as `lower-to-onednn` does, but asks this machine's libdnnl for layouts. It imports torch."""

    name = "lower-for-host"

    def make_target(self) -> Target:
        from fxdnn.runtime.primitives import HostTarget, uses_onednn

        return HostTarget() if uses_onednn() else NoOnednn()


def default_pipeline(options: Options, *, native: bool = True) -> list[ModulePass]:
    """The passes from imported to lowered IR. Without `native`, all that computes is PyTorch's kernels."""
    some, full = options.opt_level >= 1, options.opt_level >= 2
    fuses, generates = some and native, full and native and options.generated_kernels
    hoists = some and Hoist.name not in options.disable
    clean_up = [Canonicalize(), CommonSubexpressionElimination(), DeadCodeElimination()]
    special_shapes = SimplifyProducts(
        pointwise_convs="pointwise-convs" in options.enable,
        patch_convs="patch-convs" in options.enable,
        pad_to=16 if "pad-channels" in options.enable else 0,
    )
    lower = LowerForHost(
        pack_weights=hoists,
        strict_nan=options.strict_nan,
        generated_kernels=generates,
        in_place=full and IN_PLACE not in options.disable,
    )
    stages: list[tuple[bool, Sequence[ModulePass]]] = [
        (True, [Order(), Inline(), ResolveAutocast()]),
        (some, [DeadCodeElimination(), ForwardWrites(), *clean_up]),
        (full, [UpdateInPlace(), Recognize(), SimplifyProducts(), RecognizeAttention()]),
        (some, [RecoverLinear(), FoldBatchNorm()]),
        (full, [special_shapes, MergeMatmuls(), Canonicalize(), PlaceConcats()]),
        (generates, [SplitAttention()]),
        (some, [CommonSubexpressionElimination(), Hoist()]),
        (fuses, [FuseTails(strict_nan=options.strict_nan)]),
        (generates, [FuseLoops()]),
        (True, [lower]),
        (some, [CommonSubexpressionElimination(), Hoist()]),
        (full and options.dedup, [Deduplicate()]),
    ]
    return [step for wanted, steps in stages if wanted for step in steps if step.name not in options.disable]


def check_names(options: Options) -> None:
    """Raises if `enable` or `disable` names nothing."""
    passes = default_pipeline(Options(enable=OFF_BY_DEFAULT)) if options.disable else []
    rules = [rule.name for step in passes if isinstance(step, RulePass) for rule in step.rules(ModuleOp([]))]
    can_be_off = [IN_PLACE, *rules, *(step.name for step in passes)]
    for option, names, known in (("enable", options.enable, OFF_BY_DEFAULT), ("disable", options.disable, can_be_off)):
        for name in names:
            if name not in known:
                raise FxdnnError(f"option '{option}' names '{name}', which is unknown{suggestion(name, known)}")


def run_pipeline(module: ModuleOp, options: Options, *, native: bool = True) -> RuleLog:
    """Lowers a module in place, and returns what the rules did."""
    context = Context()
    with recording(RuleLog(disabled=frozenset(options.disable))) as log:
        for step in default_pipeline(options, native=native):
            step.apply(context, module)
    module.verify()
    return log
