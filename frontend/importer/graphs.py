"""Imports a graph with its inputs: records it, builds the module, and marks the weights."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import torch
from xdsl.dialects.builtin import ModuleOp, UnitAttr
from xdsl.ir import SSAValue

from fxdnn.dialects.effects import Effects
from fxdnn.dialects.functions import (
    FUNCTIONALIZED,
    GUARDS,
    MAIN,
    NAME,
    WEIGHT,
    SymbolInfo,
    argument_attribute,
    functions,
    set_argument_attributes,
    set_symbol_table,
)
from fxdnn.dialects.support.errors import FxdnnError
from fxdnn.dialects.support.literals import LiteralAttr
from fxdnn.dialects.support.sizes import Expr, Size, parse_size
from fxdnn.dialects.support.types import symbols_of
from fxdnn.frontend import torch_internals as internals
from fxdnn.frontend.importer import layer_conversions  # noqa: F401  (registers them)
from fxdnn.frontend.importer.builder import Result, import_trace
from fxdnn.frontend.importer.corrections import whole_resizes
from fxdnn.frontend.importer.quantized import mark_symmetric_weights
from fxdnn.frontend.importer.recorder import Recorder
from fxdnn.frontend.importer.trace import Modes, Trace, Value, is_plain
from fxdnn.frontend.torch_internals import FakeTensorMode, pytree


@dataclass(frozen=True)
class Input:
    name: str
    fake: Any
    is_weight: bool = False
    real: Any = None
    """The value that it has now, if that is known."""


@dataclass
class Imported:
    module: ModuleOp
    outputs: Any
    """What the graph returns, with a `Result` in the place of each result of `@main`."""
    final_modes: Modes | None = None
    """The autocast and grad modes that the graph leaves behind, if it changes them."""
    held: list[Any] = field(default_factory=list)
    """Objects that the graph reads from its own attributes. They are the last arguments of `@main`."""
    memory_formats: Sequence[torch.memory_format] = ()
    """For an exported program, those that its variable arguments were traced in."""
    sizes: Mapping[str, Size] = field(default_factory=dict)
    """For an exported program, what stands for each of its symbols in the module."""
    bounds: Sequence[Expr] = ()
    """Those of the module's guards that only its ops need at sizes of 0 and 1, and not the model's Python."""

    @cached_property
    def assemble(self) -> Callable[[list[Any]], Any]:
        """From the results of `@main` to what the graph returns."""
        return assembler(self.outputs)


def assembler(outputs: Any) -> Callable[[list[Any]], Any]:
    leaves, structure = pytree.tree_flatten(outputs)
    if isinstance(outputs, Result):
        return lambda results: results[0]
    if type(outputs) is tuple and list(outputs) == [Result(i) for i in range(len(leaves))]:
        return tuple
    return lambda results: structure.unflatten(
        [results[leaf.index] if isinstance(leaf, Result) else leaf for leaf in leaves]
    )


def require_cpu(name: str, value: Any) -> None:
    if isinstance(value, torch.Tensor) and value.device.type != "cpu":
        raise FxdnnError(f"argument '{name}' is on the device '{value.device}', but fxdnn runs on the CPU")


def held_inputs(module: torch.fx.GraphModule, mode: FakeTensorMode) -> list[Input]:
    """The tensors and generators that a graph reads from its attributes and submodules."""
    found: dict[int, tuple[str, Any]] = {}
    for node in module.graph.nodes:
        if node.op in ("get_attr", "call_module"):
            value: Any = module
            for part in str(node.target).split("."):
                value = getattr(value, part)
            named: list[tuple[str, Any]]
            if isinstance(value, torch.nn.Module):
                named = [*value.named_parameters(str(node.target)), *value.named_buffers(str(node.target))]
            else:
                named = [(str(node.target), value)] if isinstance(value, torch.Tensor | torch.Generator) else []
            for name, item in named:
                found.setdefault(id(item), (name, item))
    return [
        Input(name, mode.from_tensor(item, static_shapes=True), True, item)
        if isinstance(item, torch.Tensor)
        else Input(name, item, False, item)
        for name, item in found.values()
    ]


def import_module(
    module: torch.fx.GraphModule,
    inputs: Sequence[Input],
    recorder: Recorder,
    *,
    around: Callable[..., Any] | None = None,
    ranges: Mapping[str, SymbolInfo] | None = None,
    functionalized: bool = False,
) -> Imported:
    """`around(run, *inputs)` may adapt the graph's signature. With `ranges`, the module keeps its own guards."""
    mode = recorder.fake_mode
    held = held_inputs(module, mode)
    for item in held:
        recorder.stand_in(item.real, item.fake)
    everything = [*inputs, *held]
    for item in everything:
        require_cpu(item.name, item.fake)
    recorder.given = {id(item.fake): id(item.real) for item in inputs if item.real is not None}
    run = recorder.interpret(module)

    def main(*args: Any) -> Any:
        return around(run, *args[: len(inputs)]) if around else run(*args[: len(inputs)])

    symbolic = any(symbols_of(Value(item.fake).type) for item in inputs) or internals.has_symbols(module)
    with internals.faking(mode, symbolic=symbolic), whole_resizes():
        trace, _ = recorder.record(main, [item.fake for item in everything])
    imported = import_recorded(trace, everything, mode, ranges)
    if functionalized:
        imported.module.attributes[FUNCTIONALIZED] = UnitAttr()
    return replace(imported, held=[item.real for item in held])


def import_recorded(
    trace: Trace, inputs: Sequence[Input], mode: FakeTensorMode, ranges: Mapping[str, SymbolInfo] | None
) -> Imported:
    ir, outputs = import_trace(trace)
    _name_arguments(ir, inputs)
    used = frozenset().union(*map(symbols_of, functions(ir)[MAIN].function_type.inputs))
    hints = {name: SymbolInfo(hint) for name, hint in internals.symbol_hints(mode).items()} | dict(ranges or {})
    set_symbol_table(ir, {name: hints[name] for name in used & hints.keys()})
    if ranges is not None:
        conditions = dict.fromkeys(map(parse_size, internals.shape_guards(mode)))
        if kept := tuple(guard for guard in conditions if isinstance(guard, Expr) and guard.symbols):
            ir.attributes[GUARDS] = LiteralAttr.of(kept)
    return Imported(ir, outputs, trace.final_modes if trace.final_modes != trace.modes else None)


def _name_arguments(module: ModuleOp, inputs: Sequence[Input]) -> None:
    """Marks as weights those that the program does not write, not even through another argument."""
    main = functions(module)[MAIN]

    def mark(weights: Sequence[bool]) -> None:
        rows = [{WEIGHT if weight else NAME: item.name} for item, weight in zip(inputs, weights, strict=True)]
        set_argument_attributes(main, rows)

    # With every argument its own weight, the analysis tells them apart.
    mark([True] * len(inputs))
    effects = Effects(main.body.block)
    memory = [internals.storage_key(item.real) if is_plain(item.real) else item.name for item in inputs]
    written = {key for key, arg in zip(memory, main.args, strict=True) if effects.is_written(arg)}
    mark(
        [
            item.is_weight and is_plain(item.fake) and not symbols_of(arg.type) and key not in written
            for item, key, arg in zip(inputs, memory, main.args, strict=True)
        ]
    )
    weights = (index for index in argument_attribute(main, WEIGHT) if is_plain(inputs[index].real))
    mark_symmetric_weights(main.body.block, {main.args[index]: inputs[index].real for index in weights})
    for item, arg in zip(inputs, main.args, strict=True):
        hint = "".join(c if c.isascii() and c.isalnum() else "_" for c in item.name)
        arg.name_hint = hint if SSAValue.is_valid_name(hint) else f"_{hint}"
