"""`fxdnn.import_graph`."""

from collections.abc import Sequence
from typing import Any

import torch
from torch.export import ExportedProgram
from xdsl.dialects.builtin import ModuleOp

from fxdnn.calls.interface import Interface
from fxdnn.dialects.support.errors import FxdnnError
from fxdnn.extensions import load_torch_modules
from fxdnn.frontend.capture.dynamo import import_dynamo_graph, recorded_examples
from fxdnn.frontend.capture.exported import broken_guard, import_exported
from fxdnn.frontend.importer.graphs import Imported
from fxdnn.frontend.torch_internals import pytree


def import_for(program: ExportedProgram, flat: Sequence[Any] | None) -> Imported:
    """The program as it is right for these flattened arguments, or else for sizes like its example's."""
    static: list[str] = []
    if flat is not None:
        interface = Interface(program)
        if len(flat) != len(interface.recorded):
            raise FxdnnError(f"the program takes {len(interface.recorded)} flattened argument(s), but got {len(flat)}")
        interface.checked_inputs(flat)
        static = interface.small_symbols(flat)
    return import_exported(program, flat, static=static, guard=broken_guard(program))


def import_graph(graph: torch.fx.GraphModule | ExportedProgram, example_args: Sequence[Any] | None = None) -> ModuleOp:
    """The graph as a module of the fx dialect, before any pass.

    For an exported program, `@main` takes the parameters, buffers and constants, then the flattened arguments.
    For a `GraphModule` it takes the graph's inputs, then the tensors that the graph holds.
    """
    load_torch_modules()
    if not isinstance(example_args, tuple | list | None):
        raise FxdnnError(f"example_args must be a tuple of arguments, not a {type(example_args).__name__}")
    if isinstance(graph, ExportedProgram):
        return import_for(graph, None if example_args is None else pytree.tree_leaves(example_args)).module
    if not isinstance(graph, torch.fx.GraphModule):
        raise FxdnnError(f"import_graph takes a GraphModule or an ExportedProgram, not a {type(graph).__name__}")
    with torch.no_grad():
        return import_dynamo_graph(graph, recorded_examples(graph) if example_args is None else example_args).module
