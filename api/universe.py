"""Makes the dialects and passes known to xDSL's tools. Each is imported only when it is asked for."""

from collections.abc import Callable
from importlib import import_module
from typing import Any

from xdsl.universe import Universe

DIALECTS = {
    "fx": "dialects.fx:FX",
    "kernel": "dialects.kernel:KERNEL",
    "onednn": "dialects.onednn:ONEDNN",
}
PASSES = {
    "fx-canonicalize": "passes.canonicalize:Canonicalize",
    "fx-cse": "passes.cse:CommonSubexpressionElimination",
    "fx-dce": "passes.dce:DeadCodeElimination",
    "fx-dedup": "passes.dedup:Deduplicate",
    "fx-fold-batch-norm": "passes.fold_batch_norm:FoldBatchNorm",
    "fx-forward-writes": "passes.forward_writes:ForwardWrites",
    "fx-fuse-loops": "passes.fuse_loops:FuseLoops",
    "fx-fuse-tails": "passes.fuse_tails:FuseTails",
    "fx-hoist": "passes.hoist:Hoist",
    "fx-inline": "passes.inline:Inline",
    "fx-merge-matmuls": "passes.merge_matmuls:MergeMatmuls",
    "fx-order": "passes.order:Order",
    "fx-place-concats": "passes.place_concats:PlaceConcats",
    "fx-recognize": "passes.recognize:Recognize",
    "fx-recognize-attention": "passes.recognize_attention:RecognizeAttention",
    "fx-recover-linear": "passes.recover_linear:RecoverLinear",
    "fx-resolve-autocast": "passes.resolve_autocast:ResolveAutocast",
    "fx-simplify-products": "passes.simplify_products:SimplifyProducts",
    "fx-split-attention": "lowering.attention:SplitAttention",
    "fx-update-in-place": "passes.update_in_place:UpdateInPlace",
    "kernel-to-llvm": "lowering.kernels.to_llvm:KernelToLlvm",
    "lower-for-host": "pipeline:LowerForHost",
    "lower-to-onednn": "lowering.lower:LowerToOnednn",
}


def _loaders(places: dict[str, str]) -> dict[str, Callable[[], Any]]:
    def loader(place: str) -> Callable[[], Any]:
        module, _, name = place.partition(":")
        return lambda: getattr(import_module(f"fxdnn.{module}"), name)

    return {name: loader(place) for name, place in places.items()}


UNIVERSE = Universe(all_dialects=_loaders(DIALECTS), all_passes=_loaders(PASSES))
