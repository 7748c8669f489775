"""Makes something to run of what the `fxdnn` command is given: a model in any of its forms, or IR text."""

from __future__ import annotations

import os
import sys
import zipfile
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext, redirect_stdout
from dataclasses import dataclass
from functools import partial
from typing import IO, Any

import torch
from torch.export import ExportedProgram
from xdsl.context import Context
from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp

from fxdnn.calls.interface import Interface
from fxdnn.dialects import fx
from fxdnn.dialects.functions import MAIN, WEIGHT, argument_attribute, argument_names, functions
from fxdnn.dialects.support.base import SignatureOp
from fxdnn.dialects.support.errors import FxdnnError, suggestion
from fxdnn.dialects.support.types import symbols_of
from fxdnn.extensions import load_torch_modules
from fxdnn.frontend.capture import export, exported
from fxdnn.importing import import_for
from fxdnn.passes.schedule.names import NameAfterModules
from fxdnn.runtime.arguments import Signature
from fxdnn.saved import archive
from fxdnn.saved.contents import Saved, most_general
from fxdnn.support.inputs import complete_arguments, function_named
from fxdnn.support.text import Source, verify
from fxdnn.tools.cli.pretrained import is_pretrained, load_pretrained
from fxdnn.tools.cli.pretrained_inputs import inputs_for
from fxdnn.tools.cli.progress import stage
from fxdnn.tools.cli.reading import read_inputs, read_program
from fxdnn.tools.factories import REFERENCE, call_factory


@dataclass(frozen=True)
class Call:
    """A model as Python calls it."""

    model: Callable[..., Any] | ExportedProgram
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    dynamic_shapes: Any = None
    """The sizes at which it is saved."""

    def eager(self) -> Callable[[], Any]:
        """A function that makes the call on PyTorch."""
        model = self.model.module() if isinstance(self.model, ExportedProgram) else self.model
        return partial(model, *self.args, **self.kwargs)


@dataclass(frozen=True)
class Runnable:
    """A module, one of its functions, and all of that function's arguments."""

    module: ModuleOp
    function: str
    arguments: list[Any]
    source: Source | None = None
    call: Call | None = None
    saved: Saved | None = None

    def blamed(self) -> AbstractContextManager[None]:
        return self.source.blamed() if self.source else nullcontext()


def _by_position(function: func.FuncOp, positional: Sequence[Any], named: Mapping[str, Any]) -> dict[int, Any]:
    names, weights = argument_names(function), argument_attribute(function, WEIGHT)
    places = [index for index in range(len(names)) if len(positional) == len(names) or index not in weights]
    if len(positional) > len(places):
        raise FxdnnError(f"{len(positional)} inputs are given, but there are {len(places)} and {len(weights)} weights")
    known = set(names)
    for name in named:
        if name not in known:
            raise FxdnnError(f"there is no argument '{name}'{suggestion(str(name), names)}")
    by_name = {index: named[name] for index, name in enumerate(names) if name in named}
    return dict(zip(places, positional, strict=False)) | by_name


def read_module(path: str, context: Context) -> tuple[ModuleOp, Source]:
    source = Source.read(path)
    module = source.parse(context)
    with source.blamed():
        verify(module)
    return module, source


def _default_function(module: ModuleOp) -> str:
    table = functions(module)
    public = [name for name, function in table.items() if function.sym_visibility is None]
    if MAIN not in table and len(public) > 1:
        raise FxdnnError(f"there is no @{MAIN}; choose with --function from {', '.join(public)}")
    return public[0] if MAIN not in table and public else MAIN


def argument_symbols(function: func.FuncOp) -> frozenset[str]:
    return frozenset().union(*(symbols_of(argument.type) for argument in function.args))


def _require_bound_symbols(module: ModuleOp, function: func.FuncOp) -> None:
    """Each symbol that the function names must come from an argument, or from an op that binds it."""
    bound = argument_symbols(function).union(*(op.binds for op in module.walk() if isinstance(op, fx.CallOp)))
    for op in function.walk():
        if isinstance(op, SignatureOp) and (unbound := op.symbols - bound):
            raise FxdnnError(f"{op.name} uses the symbol {min(unbound)}, which no argument gives and no op binds")


def _call_of(made: Any, name: str) -> Call:
    model, args, kwargs, *rest = (*made, None, None) if isinstance(made, tuple | list) and made else (made, None, None)
    if not (callable(model) or isinstance(model, ExportedProgram)) or not isinstance(kwargs, dict | None) or any(rest):
        raise FxdnnError(f"{name} must return a model, (model, args) or (model, args, kwargs)")
    if args is None and isinstance(model, ExportedProgram) and model.example_inputs:
        args, kwargs = model.example_inputs
    return Call(model, () if args is None else tuple(args) if isinstance(args, tuple | list) else (args,), kwargs or {})


def _imported(call: Call) -> Runnable:
    program = call.model
    if not isinstance(program, ExportedProgram):
        model = program if isinstance(program, torch.nn.Module) else export.as_module(program)
        with redirect_stdout(sys.stderr):  # What the model prints must stay out of the IR that is piped on.
            program = export.export(model, call.args, call.kwargs, None)
    interface = Interface(program)
    flat = interface.flatten(call.args, call.kwargs)
    imported, inputs = import_for(program, flat), interface.inputs(flat)
    NameAfterModules().apply(Context(), imported.module)
    return Runnable(imported.module, MAIN, [*exported.state_of(program).values(), *inputs, *imported.held], call=call)


def imported_program(stream: IO[bytes], name: str) -> ModuleOp:
    """Of a `.pt2` file, for its own example."""
    load_torch_modules()
    return _imported(_call_of(read_program(stream, name), name)).module


def _require_known_symbols(function: func.FuncOp, sizes: Mapping[str, int]) -> None:
    known = sorted(argument_symbols(function))
    if unknown := [symbol for symbol in sizes if symbol not in known]:
        raise FxdnnError(f"there is no symbol '{unknown[0]}'; the arguments have {', '.join(known) or 'none'}")


def _from_archive(
    saved: Saved, positional: Sequence[Any], named: Mapping[str, Any], sizes: Mapping[str, int], seed: int
) -> Runnable:
    """The program for the inputs. Those that are not given are seeded, at the example's sizes."""
    first = most_general(saved.programs) if sizes or positional or named else saved.programs[0]
    if len(positional) > len(first.places):
        raise FxdnnError(f"{len(positional)} inputs are given, but there are {len(first.places)}")
    _require_known_symbols(first.main, sizes)
    given = first.stored | dict(zip(first.places, positional, strict=False)) | _by_position(first.main, (), named)
    arguments = complete_arguments(first.module, MAIN, given, sizes, seed)
    inputs = [arguments[place] for place in first.places]
    program, _ = saved.choose(inputs, first.autocast[0])
    replaced = _by_position(program.main, (), named)
    arguments = [replaced.get(index, value) for index, value in enumerate(program.placed(inputs))]
    return Runnable(program.module, MAIN, arguments, program.source, saved=saved)


def is_model(name: str) -> bool:
    """Whether the name is that of a pretrained model, a `.pt2` file or a factory."""
    if is_pretrained(name):
        return True
    if name.endswith(".py"):
        raise FxdnnError(f"name the function that makes the model, as in {name}:make_model")
    return name.endswith(".pt2") or bool(REFERENCE.fullmatch(name) and not os.path.exists(name))


def load_call(name: str, context: Context, inputs: Sequence[str], sizes: Mapping[str, int], seed: int) -> Call:
    load_torch_modules()
    torch.manual_seed(seed)
    positional, named = read_inputs(inputs, context, seed)
    if is_pretrained(name):
        with stage("loading"):
            pretrained = load_pretrained(name)
            return Call(pretrained.model, (), *inputs_for(pretrained, positional, named, sizes, seed))
    if sizes:
        raise FxdnnError("--size is not for a .pt2 file or a factory; give it other inputs with --input")
    with open(name, "rb") if name.endswith(".pt2") else nullcontext() as stream:
        call = _call_of(read_program(stream, name) if stream else call_factory(name), name)
    return Call(call.model, tuple(positional) or call.args, call.kwargs | named)


def load(
    name: str,
    context: Context,
    inputs: Sequence[str] = (),
    *,
    function: str | None = None,
    sizes: Mapping[str, int] | None = None,
    seed: int = 0,
) -> Runnable:
    """A model with its own weights and example, or a module from text with seeded ones. `inputs` replace them."""
    if is_model(name):
        if function:
            raise FxdnnError("--function is for IR text")
        call = load_call(name, context, inputs, sizes or {}, seed)
        with stage("tracing"):
            return _imported(call)
    load_torch_modules()
    torch.manual_seed(seed)
    positional, named = read_inputs(inputs, context, seed)
    if name.endswith(archive.SUFFIX) or (os.path.isfile(name) and zipfile.is_zipfile(name)):
        if function:
            raise FxdnnError("--function is for IR text")
        return _from_archive(Saved(archive.read(name)), positional, named, sizes or {}, seed)
    module, source = read_module(name, context)
    with source.blamed():
        function = function or _default_function(module)
        entry = function_named(module, function)
        _require_bound_symbols(module, entry)
        _require_known_symbols(entry, sizes or {})
        arguments = complete_arguments(module, function, _by_position(entry, positional, named), sizes or {}, seed)
        Signature(entry, module).bind(arguments, {})
    return Runnable(module, function, arguments, source)
