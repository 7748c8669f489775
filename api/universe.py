"""Makes the dialects and passes known to xDSL's tools. Each is imported only when it is asked for."""

import warnings
from collections.abc import Callable, Iterable
from functools import cache, partial
from importlib import import_module
from typing import Any

from xdsl.universe import Universe

from fxdnn.dialects.support.errors import FxdnnError

DIALECTS = {
    "fx": "dialects.fx:FX",
    "kernel": "dialects.kernel:KERNEL",
    "onednn": "dialects.onednn:ONEDNN",
}
PASSES = {
    "fx-canonicalize": "passes.simplify.canonicalize:Canonicalize",
    "fx-cse": "passes.simplify.cse:CommonSubexpressionElimination",
    "fx-dce": "passes.simplify.dce:DeadCodeElimination",
    "fx-dedup": "passes.schedule.dedup:Deduplicate",
    "fx-fold-batch-norm": "passes.simplify.fold_batch_norm:FoldBatchNorm",
    "fx-forward-writes": "passes.simplify.forward_writes:ForwardWrites",
    "fx-fuse-loops": "passes.fuse.loops:FuseLoops",
    "fx-fuse-tails": "passes.fuse.tails:FuseTails",
    "fx-hoist": "passes.schedule.hoist:Hoist",
    "fx-inline": "passes.simplify.inline:Inline",
    "fx-int8-products": "passes.quantize.int8_products:Int8Products",
    "fx-keep-int8": "passes.quantize.keep_int8:KeepInt8",
    "fx-merge-matmuls": "passes.fuse.merge_matmuls:MergeMatmuls",
    "fx-move-views": "passes.fuse.move_views:MoveViews",
    "fx-order": "passes.schedule.order:Order",
    "fx-place-concats": "passes.fuse.place_concats:PlaceConcats",
    "fx-quantize-weights": "passes.quantize.quantize_weights:QuantizeWeights",
    "fx-recognize": "passes.recognize.spelled_out:Recognize",
    "fx-recognize-attention": "passes.recognize.attention:RecognizeAttention",
    "fx-recognize-weight-only": "passes.quantize.weight_only:RecognizeWeightOnly",
    "fx-recover-linear": "passes.recognize.linear:RecoverLinear",
    "fx-resolve-autocast": "passes.simplify.resolve_autocast:ResolveAutocast",
    "fx-round-in-tails": "passes.quantize.round_in_tails:RoundInTails",
    "fx-simplify-products": "passes.simplify.products:SimplifyProducts",
    "fx-split-attention": "lowering.to_kernel.split_attention:SplitAttention",
    "fx-update-in-place": "passes.simplify.update_in_place:UpdateInPlace",
    "int8-for-host": "pipeline:Int8ForHost",
    "kernel-to-llvm": "lowering.codegen.to_llvm:KernelToLlvm",
    "lower-for-host": "pipeline:LowerForHost",
    "lower-to-onednn": "lowering.lower:LowerToOnednn",
    "onednn-side-by-side": "lowering.to_onednn.side_by_side:RunSideBySide",
}


def _loaders(places: dict[str, str]) -> dict[str, Callable[[], Any]]:
    def loader(place: str) -> Callable[[], Any]:
        module, _, name = place.partition(":")
        return lambda: getattr(import_module(f"fxdnn.{module}"), name)

    return {name: loader(place) for name, place in places.items()}


def _loaded(items: Iterable[Any]) -> dict[str, Callable[[], Any]]:
    return {item.name: partial(lambda loaded: loaded, item) for item in items}


@cache
def _universe() -> Universe:
    from fxdnn.extensions import installed

    dialects, passes = _loaders(DIALECTS), _loaders(PASSES)
    try:
        for found in installed():
            dialects |= _loaded(found.extension.dialects)
            passes |= _loaded(found.pass_types)
    except FxdnnError as error:
        # Every xDSL tool comes here, also for work that has nothing to do with fxdnn.
        warnings.warn(f"fxdnn's extensions are left out, because {error}", stacklevel=1)
    return Universe(all_dialects=dialects, all_passes=passes)


def __getattr__(name: str) -> Universe:
    """`UNIVERSE` holds the extensions too, so it is made on first use."""
    if name != "UNIVERSE":
        raise AttributeError(f"module '{__name__}' has no attribute '{name}'")
    return _universe()
