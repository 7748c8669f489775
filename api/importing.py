"""`fxdnn.import_graph`."""

from collections.abc import Sequence
from typing import Any

import torch
from torch.export import ExportedProgram
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Attribute

from fxdnn.calls.interface import Interface
from fxdnn.dialects.functions import GUARDS, MAIN, functions, guards
from fxdnn.dialects.support.errors import FxdnnError
from fxdnn.dialects.support.literals import LiteralAttr
from fxdnn.dialects.support.sizes import Expr, parse_size
from fxdnn.dialects.support.types import TensorType, symbols_of
from fxdnn.extensions import load_torch_modules
from fxdnn.frontend.capture import size_one
from fxdnn.frontend.capture.dynamo import import_dynamo_graph, recorded_examples
from fxdnn.frontend.capture.exported import broken_guard, import_exported, state_of
from fxdnn.frontend.importer.graphs import Imported
from fxdnn.frontend.torch_internals import pytree


def _size_symbols(type: Attribute) -> list[frozenset[str]]:
    if not isinstance(type, TensorType):
        return [symbols_of(type)]
    return [size.symbols if isinstance(size, Expr) else frozenset() for size in type.shape]


def _guard_small_sizes(module: ModuleOp, program: ExportedProgram) -> None:
    """Text cannot be traced again, so it must refuse the sizes for which `fxdnn.compile` would make a variant."""
    inputs = functions(module)[MAIN].function_type.inputs.data[len(state_of(program)) :]
    assumed = frozenset().union(*(condition.symbols for condition in size_one.assumptions(program)))
    names: set[str] = set()
    above_one: set[str] = set()
    for declared, type in zip(Interface(program).signature.types, inputs, strict=False):
        # The module has other symbols than the program.
        for theirs, ours in zip(_size_symbols(declared), _size_symbols(type), strict=False):
            names |= ours
            above_one.update(ours if theirs & assumed else ())
    ones: dict[str, int] = {}
    for name in sorted(names - above_one):
        if all(size_one.holds_at(module, {**others, name: 1}) for others in ({}, ones)):
            ones[name] = 1
    if bounds := [parse_size(f"{name} >= {ones.get(name, 2)}") for name in sorted(names)]:
        module.attributes[GUARDS] = LiteralAttr.of(tuple(dict.fromkeys((*guards(module), *bounds))))


def import_for(program: ExportedProgram, flat: Sequence[Any] | None) -> Imported:
    """The program as it is right for these flattened arguments, or else for sizes like its example's."""
    static: list[str] = []
    if flat is not None:
        interface = Interface(program)
        if len(flat) != len(interface.recorded):
            raise FxdnnError(f"the program takes {len(interface.recorded)} flattened argument(s), but got {len(flat)}")
        interface.checked_inputs(flat)
        static = interface.small_symbols(flat)
    imported = import_exported(program, flat, static=static, guard=broken_guard(program))
    _guard_small_sizes(imported.module, program)
    return imported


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
