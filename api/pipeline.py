"""The order of the passes."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from fxdnn.catalog import PASSES
from fxdnn.dialects.functions import MAIN
from fxdnn.dialects.kernel.isa import ISAS, Isa, IsaName
from fxdnn.dialects.support.errors import FxdnnError, suggestion
from fxdnn.extensions import installed, rule_pass
from fxdnn.lowering.choices import by_cost_rules
from fxdnn.lowering.codegen.cost_rules import SchedulingPass
from fxdnn.lowering.context import Chooser
from fxdnn.lowering.lower import LoweringPass
from fxdnn.lowering.target import NoOnednn, Target
from fxdnn.lowering.to_kernel.split_attention import SplitAttention
from fxdnn.lowering.to_kernel.split_recurrent import SplitRecurrent
from fxdnn.lowering.to_kernel.split_transposed import SplitTransposed
from fxdnn.lowering.to_kernel.tiled import is_plain_product
from fxdnn.lowering.to_onednn.side_by_side import RunSideBySide
from fxdnn.lowering.tuning import Lower, Tuner
from fxdnn.options import Options
from fxdnn.passes.engine.driver import RulePass
from fxdnn.passes.engine.rules import RuleLog, name_of
from fxdnn.passes.fuse.bags import FuseBags
from fxdnn.passes.fuse.loops import FuseLoops
from fxdnn.passes.fuse.merge_matmuls import MergeMatmuls
from fxdnn.passes.fuse.move_views import MoveViews
from fxdnn.passes.fuse.place_concats import PlaceConcats
from fxdnn.passes.fuse.positions import Positions
from fxdnn.passes.fuse.tails import FuseTails
from fxdnn.passes.padding.skip_padding import SkipPadding
from fxdnn.passes.quantize.bf16_products import Bf16Products, Layer
from fxdnn.passes.quantize.int8_linears import Int8Linears
from fxdnn.passes.quantize.int8_products import Int8Products
from fxdnn.passes.quantize.keep_int8 import KeepInt8
from fxdnn.passes.quantize.quantize_activations import QuantizeActivations
from fxdnn.passes.quantize.quantize_weights import QuantizeWeights
from fxdnn.passes.quantize.round_in_tails import RoundInTails
from fxdnn.passes.quantize.weight_only import RecognizeWeightOnly
from fxdnn.passes.recognize.attention import RecognizeAttention
from fxdnn.passes.recognize.linear import RecoverLinear
from fxdnn.passes.recognize.spelled_out import Recognize
from fxdnn.passes.schedule.dedup import Deduplicate
from fxdnn.passes.schedule.hoist import Hoist
from fxdnn.passes.schedule.names import NameAfterModules
from fxdnn.passes.schedule.order import Order
from fxdnn.passes.simplify.canonicalize import Canonicalize
from fxdnn.passes.simplify.cse import CommonSubexpressionElimination
from fxdnn.passes.simplify.dce import DeadCodeElimination
from fxdnn.passes.simplify.fold_batch_norm import FoldBatchNorm
from fxdnn.passes.simplify.forward_writes import ForwardWrites
from fxdnn.passes.simplify.inline import Inline
from fxdnn.passes.simplify.products import SimplifyProducts
from fxdnn.passes.simplify.resolve_autocast import ResolveAutocast
from fxdnn.passes.simplify.update_in_place import UpdateInPlace
from fxdnn.support.runner import Pipeline

OFF_BY_DEFAULT = ("pointwise-convs", "patch-convs", "pad-channels", "batched-linears")
IN_PLACE = "in-place-buffers"
WINOGRAD = "winograd"
FUSED_DEPTHWISE, DIRECT_WINDOWS = "fused-depthwise", "direct-windows"
TILED_ATTENTION, TILED_PRODUCTS = "tiled-attention", "tiled-products"
REQUIRED = {ResolveAutocast.name: "later passes take each op's dtypes as written"}
"""The passes without which results could be wrong, and why."""
_LOWER_PRECISIONS: tuple[dict[str, Any], ...] = ({}, {"weights": "int4", "precision": "int8"}, {"precision": "bf16"})


@dataclass(frozen=True)
class LowerForHost(LoweringPass):
    """Lowers as `lower-to-onednn` does, but asks this machine's libdnnl for layouts. It imports torch."""

    name = "lower-for-host"

    autotune: bool = False
    """Times the ways to run each convolution and linear, in place of the cost rules."""

    def make_isa(self) -> Isa:
        from fxdnn.runtime.jit.compiler import host_isa

        return host_isa()

    def make_chooser(self, module: ModuleOp, lower: Lower) -> Chooser:
        from fxdnn.stopwatch import HostStopwatch

        return Tuner(lower, HostStopwatch(module), self.make_isa()) if self.autotune else by_cost_rules

    def make_target(self) -> Target:
        from fxdnn.runtime.onednn.primitives import HostTarget, uses_onednn

        return HostTarget() if uses_onednn() else NoOnednn()


@dataclass(frozen=True)
class Int8ForHost(Int8Products):
    """Does what `fx-int8-products` does if this machine's CPU has VNNI. It imports torch."""

    name = "int8-for-host"

    def objection(self) -> str | None:
        from fxdnn.runtime.onednn.primitives import has_vnni

        return None if has_vnni() else "without VNNI, oneDNN's int8 products can saturate"


@dataclass(frozen=True)
class Int8LinearsForHost(Int8Linears):
    """Does what `fx-int8-linears` does, unless this machine's CPU multiplies f32 as fast. It imports llvmlite."""

    name = "int8-linears-for-host"

    def objection(self) -> str | None:
        from fxdnn.runtime.jit.compiler import host_isa

        lacking = {"avx512": "with AVX-512 and no VNNI", "neon": "without dot products"}.get(host_isa().name)
        return lacking and f"{lacking}, exact integer products are no faster"


@dataclass(frozen=True)
class Bf16ForHost(Bf16Products):
    """Does what `fx-bf16-products` does if this machine's CPU computes in bf16. It imports torch."""

    name = "bf16-for-host"

    tiled_products: bool = True
    """Whether linears will become generated kernels."""
    isa: IsaName | None = None
    """A CPU to ask in place of this machine. Only generated kernels count there."""

    def objection(self, layer: Layer) -> str | None:
        if self.isa is None:
            from fxdnn.runtime.jit.compiler import host_isa
            from fxdnn.runtime.onednn.primitives import has_bf16

            if has_bf16():
                return None
        if "bf16" not in (ISAS[self.isa] if self.isa else host_isa()).matrix_products:
            return "oneDNN cannot multiply in bf16 on this CPU"
        is_tiled = self.tiled_products and is_plain_product(layer)
        return None if is_tiled else "on this CPU only the kernels of linears and 1x1 convolutions multiply in bf16"


@dataclass(frozen=True)
class SplitTransposedForHost(SplitTransposed):
    """Does what `fx-split-transposed` does if this machine has no libdnnl. It imports torch."""

    name = "split-transposed-for-host"

    def objection(self) -> str | None:
        from fxdnn.runtime.onednn.primitives import uses_onednn

        return "oneDNN has a primitive for it" if uses_onednn() else None


@dataclass(frozen=True)
class ScheduleForHost(SchedulingPass):
    """Does what `kernel-schedule` does, for this machine's CPU. It imports llvmlite."""

    name = "schedule-for-host"

    def make_isa(self) -> Isa:
        from fxdnn.runtime.jit.compiler import host_isa

        return host_isa()


def _added_at(point: str) -> list[ModulePass]:
    return [step for found in installed() for step in found.extension.passes.get(point, ())]


def default_pipeline(options: Options, *, native: bool = True) -> list[ModulePass]:
    """The passes from imported to lowered IR. Without `native`, all that computes is PyTorch's kernels."""
    some, full = options.opt_level >= 1, options.opt_level >= 2
    fuses, generates = some and native, full and native and options.generated_kernels
    hoists = some and Hoist.name not in options.disable
    rounds = options.weights is not None or options.precision == "int8"
    exact_int8 = [Int8LinearsForHost()] * (Int8ForHost.name not in options.disable)
    clean_up = [Canonicalize(), CommonSubexpressionElimination(), DeadCodeElimination()]
    special_shapes = SimplifyProducts(
        pointwise_convs="pointwise-convs" in options.enable,
        patch_convs="patch-convs" in options.enable,
        pad_to=16 if "pad-channels" in options.enable else 0,
    )
    # A batched matmul would escape the rounding.
    merge = MergeMatmuls(batched="batched-linears" in options.enable and not rounds)
    lower = LowerForHost(
        pack_weights=hoists,
        strict_nan=options.strict_nan,
        autotune=options.autotune,
        generated_kernels=generates,
        in_place=full and IN_PLACE not in options.disable,
        tiled_attention=generates and TILED_ATTENTION not in options.disable,
        tiled_products=generates and TILED_PRODUCTS not in options.disable,
        winograd=generates and WINOGRAD not in options.disable,
        fused_depthwise=generates and FUSED_DEPTHWISE not in options.disable,
        direct_windows=generates and DIRECT_WINDOWS not in options.disable,
    )
    added_rules = [
        *rule_pass("extra-rules", options.rules, "Applies the rules of the option `rules`."),
        *(step for found in installed() if some for step in found.rule_passes),
    ]
    stages: list[tuple[bool, Sequence[ModulePass]]] = [
        (True, [Order(), Inline(), ResolveAutocast()]),
        (True, _added_at("after-import")),
        (some, [DeadCodeElimination(), ForwardWrites(), *clean_up]),
        (True, [*added_rules, *_added_at("after-cleanup")]),
        (full, [UpdateInPlace(), Recognize(strict_nan=options.strict_nan), SimplifyProducts()]),
        (full, [RecognizeAttention(finite_fills=options.skip_padding)]),
        (some, [RecoverLinear()]),
        (options.skip_padding, [CommonSubexpressionElimination(), SkipPadding(), *clean_up]),
        (fuses, [KeepInt8(), Int8ForHost()]),
        (some, [FoldBatchNorm()]),
        (lower.tiled_products and hoists, [*exact_int8, RecognizeWeightOnly()]),
        (full, [special_shapes, merge, Canonicalize(), PlaceConcats()]),
        (some, added_rules),
        (True, _added_at("before-fusion")),
        (options.weights is not None, [QuantizeWeights(format=options.weights or "int8")]),
        (options.precision == "int8", [QuantizeActivations(group=32 if options.weights else 0)]),
        (
            options.precision == "bf16" and native,
            [Bf16ForHost(tiled_products=lower.tiled_products and hoists), Canonicalize()],
        ),
        (fuses, [RoundInTails(strict_nan=options.strict_nan)]),
        (native, [SplitRecurrent(generated_kernels=generates)]),
        (generates, [SplitAttention(keep_tiled=lower.tiled_attention)]),
        (lower.tiled_products and hoists, [SplitTransposedForHost()]),
        (some, [CommonSubexpressionElimination(), Hoist()]),
        (fuses, [FuseTails()]),
        (generates, [FuseBags(), Positions(), MoveViews(), FuseLoops()]),
        (full, [Order(strategy="memory")]),
        (True, [*_added_at("before-lowering"), lower]),
        (generates, [ScheduleForHost()]),
        (True, _added_at("after-lowering")),
        (some, [CommonSubexpressionElimination(), Hoist()]),
        (full and native, [RunSideBySide()]),
        (full and options.dedup, [Deduplicate()]),
        (True, [NameAfterModules()]),
    ]
    return [step for wanted, steps in stages if wanted for step in steps if step.name not in options.disable]


def rule_names(step: ModulePass) -> list[str]:
    """The rules that a pass tries. One that matches without the engine lists them as `RULE_NAMES`."""
    if isinstance(step, RulePass):
        return list(map(name_of, step.rules(ModuleOp([]))))
    return list(getattr(step, "RULE_NAMES", ()))


def check_names(options: Options) -> None:
    """Raises if `enable` or `disable` names nothing, or `disable` a pass that must run."""
    widest = (
        Options(enable=OFF_BY_DEFAULT, rules=options.rules, skip_padding=True, **more) for more in _LOWER_PRECISIONS
    )
    passes = [step for each in widest if options.disable for step in default_pipeline(each)]
    can_be_off = [IN_PLACE, WINOGRAD, FUSED_DEPTHWISE, DIRECT_WINDOWS, TILED_ATTENTION, TILED_PRODUCTS, *OFF_BY_DEFAULT]
    can_be_off += [name for step in passes for name in (step.name, *rule_names(step))]
    for option, names, known in (("enable", options.enable, OFF_BY_DEFAULT), ("disable", options.disable, can_be_off)):
        for name in names:
            if name not in known:
                raise FxdnnError(f"option '{option}' names '{name}', which is unknown{suggestion(name, known)}")
    for name in options.disable:
        if name in REQUIRED:
            raise FxdnnError(f"option 'disable' names '{name}', which must run: {REQUIRED[name]}")
        if (options.weights or options.precision == "int8") and name in (TILED_PRODUCTS, Hoist.name):
            option = "weights" if options.weights else "precision"
            raise FxdnnError(f"option '{option}' needs '{name}', which option 'disable' names")
        if name in options.enable:
            raise FxdnnError(f"the options 'enable' and 'disable' both name '{name}'")


def run_pipeline(
    module: ModuleOp,
    options: Options,
    *,
    native: bool = True,
    after_pass: Callable[[ModulePass, float], None] = lambda step, seconds: None,
) -> RuleLog:
    """Lowers a module in place, and returns what the rules did."""
    check_names(options)
    pipeline = Pipeline(default_pipeline(options, native=native), frozenset(options.disable), options.dump_dir, PASSES)
    if options.dump_dir:
        from fxdnn.programs import bufferize_for  # It imports torch.

        pipeline = replace(pipeline, dumped_too=bufferize_for(MAIN))
    log = pipeline.apply(module, Context(), after_pass=after_pass)
    module.verify()
    return log
