"""The back end of `torch.compile`."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Mapping, Sequence
from contextvars import ContextVar
from functools import cache
from typing import Any

import torch
from xdsl.dialects.builtin import UnitAttr

from fxdnn.dialects.functions import FRAGMENT
from fxdnn.dialects.support.errors import FxdnnError, suggestion
from fxdnn.executable import Executable, require_known_names, require_no_transform
from fxdnn.extensions import load_torch_modules
from fxdnn.frontend.capture import decompositions, dynamo
from fxdnn.frontend.capture.saved_images import SavedImages
from fxdnn.frontend.importer.corrections import idle_dropouts, whole_resizes
from fxdnn.frontend.importer.fast_paths import zero_padding_in
from fxdnn.frontend.importer.graphs import Imported
from fxdnn.frontend.importer.padded_layers import spell_out_padded_layers
from fxdnn.frontend.torch_internals import (
    Break,
    aot_autograd,
    boxed,
    break_after,
    dynamo_modules,
    enters_dual_level,
    fix_float_attributes,
    inductor_modes,
    inductor_options,
    is_inner_frame,
    lstm_in_steps,
    unset_fake_temporarily,
)
from fxdnn.options import Options, parse_options
from fxdnn.runtime.onednn.primitives import uses_native_code
from fxdnn.support.collector import collecting_rarely

OBSERVER: ContextVar[Callable[[Executable, Sequence[Any], Break | None], None] | None] = ContextVar(
    "observer", default=None
)
"""Is given each graph that is about to run, its arguments, and the break that ended it."""


@collecting_rarely()
def backend(
    graph: torch.fx.GraphModule,
    examples: Sequence[Any],
    *,
    options: Mapping[str, Any] | None = None,
    mode: str | None = None,
) -> Callable[..., Any]:
    parsed, graph_break = parse_options(options or _options_for(mode), inductor_options), break_after(graph)
    require_known_names(parsed)
    load_torch_modules()
    fix_float_attributes(graph)
    zero_padding_in(graph)
    if parsed.skip_padding:
        spell_out_padded_layers(graph)
    needs_gradients = dynamo.needs_gradients(graph)
    is_fragment = parsed.skip_padding and (needs_gradients or graph_break is not None or is_inner_frame())

    def runnable(imported: Imported) -> Callable[..., Any]:
        if is_fragment:
            imported.module.attributes[FRAGMENT] = UnitAttr()
        return _callable(imported, parsed, graph_break)

    if not (needs_gradients or enters_dual_level(graph) or dynamo.has_subclasses(graph, examples)):
        return runnable(dynamo.import_dynamo_graph(graph, examples))
    if needs_gradients and (modules := dynamo_modules()) and not any(module.training for module in modules):
        _warn_of_gradients()

    def compiler(inference: bool, adjust: Callable[[Imported], None] | None = None) -> Callable[..., Any]:
        def compile_part(part: torch.fx.GraphModule, inputs: Sequence[Any]) -> Any:
            imported = dynamo.import_aot_graph(part, inputs, inference=inference)
            if adjust and is_native:
                adjust(imported)
            return boxed(runnable(imported))

        return compile_part

    images, is_native = SavedImages(), uses_native_code()
    fuses = needs_gradients and is_native and parsed.opt_level >= 2 and parsed.generated_kernels
    differentiating = aot_autograd(
        fw_compiler=compiler(False, images.save),
        bw_compiler=compiler(False, images.restore),
        inference_compiler=compiler(True),
        partition_fn=images.partition,
        decompositions=decompositions.for_training(fuses) if needs_gradients else None,
        keep_inference_input_mutations=True,
    )
    with whole_resizes(), idle_dropouts(), lstm_in_steps():
        compiled = differentiating(graph, list(examples))

    def run(*args: Any) -> Any:
        require_no_transform(args)
        return compiled(*args)

    return run


def _options_for(mode: str | None) -> dict[str, Any]:
    """Apart from autotuning, PyTorch's modes only choose among CUDA graphs and Inductor's own passes."""
    modes = inductor_modes()
    if mode is not None and mode not in modes:
        raise FxdnnError(f"unknown mode '{mode}'{suggestion(str(mode), modes) or '; known: ' + ', '.join(modes)}")
    return {"autotune": modes[mode or "default"].get("max_autotune", False)}


@cache
def _warn_of_gradients() -> None:
    warnings.warn(
        "fxdnn: a model in eval mode was called with gradients on, so its weights are not packed and it runs slower. "
        "For inference, call it under torch.no_grad().",
        stacklevel=2,
    )


def _callable(imported: Imported, options: Options, graph_break: Break | None) -> Callable[..., Any]:
    with unset_fake_temporarily():
        executable = Executable(imported.module, options)
    assemble, held, final_modes = imported.assemble, tuple(imported.held), imported.final_modes

    def run(*args: Any) -> Any:
        if observe := OBSERVER.get():
            observe(executable, args + held, graph_break)
        outputs = assemble(executable(args + held))
        if final_modes is not None:
            final_modes.apply()
        return outputs

    return run
