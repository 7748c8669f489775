from collections.abc import Sequence
from typing import Any

import torch
from xdsl.dialects.builtin import ModuleOp

from fxdnn.dialects.errors import FxdnnError
from fxdnn.extensions import load_torch_modules
from fxdnn.frontend.dynamo import import_dynamo_graph, recorded_examples
from fxdnn.frontend.exported import import_exported
from fxdnn.frontend.torch_internals import pytree


def import_graph(
    graph: torch.fx.GraphModule | torch.export.ExportedProgram, example_args: Sequence[Any] | None = None
) -> ModuleOp:
    """The graph as a module of the fx dialect, before any pass.

    For an exported program, `@main` takes the parameters, buffers and constants, then the flattened arguments.
    For a `GraphModule` it takes the graph's inputs, then the tensors that the graph holds.
    """
    load_torch_modules()
    if isinstance(graph, torch.export.ExportedProgram):
        return import_exported(graph, None if example_args is None else pytree.tree_leaves(example_args)).module
    if not isinstance(graph, torch.fx.GraphModule):
        raise FxdnnError(f"import_graph takes a GraphModule or an ExportedProgram, not a {type(graph).__name__}")
    with torch.no_grad():
        return import_dynamo_graph(graph, recorded_examples(graph) if example_args is None else example_args).module
