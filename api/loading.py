"""Reads what the `fxdnn` command is given: a `.pt2` file, a saved model, a factory or IR text, and files of inputs."""

from __future__ import annotations

import logging
import re
import zipfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy
import torch
from torch.export import ExportedProgram
from xdsl.context import Context
from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp
from xdsl.parser import Parser
from xdsl.utils.exceptions import ParseError

from fxdnn.dialects import fx
from fxdnn.dialects.base import SignatureOp
from fxdnn.dialects.errors import FxdnnError, suggestion
from fxdnn.dialects.functions import MAIN, WEIGHT, argument_attribute, argument_names, functions
from fxdnn.dialects.types import TensorType, symbols_of
from fxdnn.extensions import load_torch_modules
from fxdnn.factories import REFERENCE, call_factory
from fxdnn.frontend import exported
from fxdnn.frontend.torch_internals import pytree
from fxdnn.inputs import complete_arguments, function_named, seeded_tensor
from fxdnn.runtime.arguments import Signature
from fxdnn.saved import archive
from fxdnn.saved.contents import Saved, most_general
from fxdnn.text import Source, cause_of, verify

_TYPE = re.compile(r"\w+\[.*\]")


@dataclass(frozen=True)
class Call:
    """A model as Python calls it."""

    model: Callable[..., Any] | ExportedProgram
    args: tuple[Any, ...]
    kwargs: dict[str, Any]


@dataclass(frozen=True)
class Subject:
    """A module, one of its functions, and all of that function's arguments."""

    module: ModuleOp
    function: str
    arguments: list[Any]
    source: Source | None = None
    call: Call | None = None
    saved: Saved | None = None

    def blamed(self) -> AbstractContextManager[None]:
        return self.source.blamed() if self.source else nullcontext()


@contextmanager
def _reading(path: str, what: str) -> Iterator[None]:
    # torch.export logs a traceback of its own before it raises.
    logger = logging.getLogger("torch.export")
    disabled, logger.disabled = logger.disabled, True
    try:
        Path(path).open("rb").close()
        try:
            yield
        except Exception as error:
            raise FxdnnError(f"{path} is not {what}: {cause_of(error)[:200]}") from error
    finally:
        logger.disabled = disabled


def _read_values(word: str, context: Context, generator: torch.Generator) -> Any:
    if _TYPE.fullmatch(word):
        try:
            type = Parser(context, f"!fx.tensor<{word}>").parse_type()
        except ParseError as error:
            raise FxdnnError(f"the input {word} is not a tensor type: {error.msg}") from None
        assert isinstance(type, TensorType)
        if type.symbols:
            raise FxdnnError(f"the input {word} must have numbers as its sizes")
        return seeded_tensor(type, generator)
    if word.endswith(".npy"):
        with _reading(word, "an array saved by numpy.save"):
            return torch.from_numpy(numpy.load(word))
    with _reading(word, "a tensor, list or dict saved by torch.save"):
        return torch.load(word, map_location="cpu", weights_only=True)


def read_inputs(words: Sequence[str], context: Context, seed: int) -> tuple[list[Any], dict[str, Any]]:
    """The positional and the named values in words such as `x.pt`, `mask=mask.npy` and `f32[1, 3]`."""
    positional: list[Any] = []
    named: dict[str, Any] = {}
    generator = torch.Generator().manual_seed(seed)
    for word in words:
        name, equals, rest = word.rpartition("=") if not Path(word).exists() else ("", "", word)
        values = _read_values(rest, context, generator)
        if equals or isinstance(values, Mapping):
            named |= {name: values} if equals else values
        else:
            positional += values if isinstance(values, tuple | list) else [values]
    return positional, named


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


def _call_of(name: str) -> Call:
    if name.endswith(".pt2"):
        with _reading(name, "a program saved by torch.export.save"):
            zipfile.ZipFile(name).close()
            made = torch.export.load(name)
    else:
        made = call_factory(name)
    model, args, kwargs, *rest = (*made, None, None) if isinstance(made, tuple | list) and made else (made, None, None)
    if not (callable(model) or isinstance(model, ExportedProgram)) or not isinstance(kwargs, dict | None) or any(rest):
        raise FxdnnError(f"{name} must return a model, (model, args) or (model, args, kwargs)")
    if args is None and isinstance(model, ExportedProgram) and model.example_inputs:
        args, kwargs = model.example_inputs
    return Call(model, () if args is None else tuple(args) if isinstance(args, tuple | list) else (args,), kwargs or {})


def variable_inputs(program: ExportedProgram, flat: Sequence[Any]) -> list[Any]:
    """Those of a call's flattened arguments that `@main` takes."""
    pairs = zip(flat, exported.user_inputs(program), strict=True)
    return [value for value, (_, example) in pairs if exported.is_variable(example)]


def _imported(call: Call) -> Subject:
    program = call.model
    if not isinstance(program, ExportedProgram):
        model = program if isinstance(program, torch.nn.Module) else exported.as_module(program)
        program = exported.export(model, call.args, call.kwargs, None)
    structure = program.call_spec.in_spec
    positional, keywords = structure.children()
    if len(call.args) != positional.num_children or call.kwargs.keys() != set(keywords.context):
        wanted = f"{positional.num_children} positional input(s) and the named inputs {keywords.context}"
        raise FxdnnError(f"the program takes {wanted}, but got {len(call.args)} and {list(call.kwargs)}")
    flat = structure.flatten_up_to((call.args, {key: call.kwargs[key] for key in keywords.context}))
    inputs, declaration = variable_inputs(program, flat), exported.declaration(program)
    Signature(functions(declaration)[MAIN], declaration).bind(inputs, {})
    imported = exported.import_exported(program, flat, guard=exported.broken_guard(program))
    return Subject(imported.module, MAIN, [*exported.state_of(program).values(), *inputs, *imported.held], call=call)


def _require_known_symbols(function: func.FuncOp, sizes: Mapping[str, int]) -> None:
    known = sorted(argument_symbols(function))
    if unknown := [symbol for symbol in sizes if symbol not in known]:
        raise FxdnnError(f"there is no symbol '{unknown[0]}'; the arguments have {', '.join(known) or 'none'}")


def _from_archive(
    saved: Saved, positional: Sequence[Any], named: Mapping[str, Any], sizes: Mapping[str, int], seed: int
) -> Subject:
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
    arguments = [replaced.get(index, value) for index, value in enumerate(program.arguments(inputs))]
    return Subject(program.module, MAIN, arguments, program.source, saved=saved)


def is_model(name: str) -> bool:
    """Whether the name is that of a `.pt2` file or a factory."""
    if name.endswith(".py"):
        raise FxdnnError(f"name the function that makes the model, as in {name}:make_model")
    return name.endswith(".pt2") or bool(REFERENCE.fullmatch(name) and not Path(name).exists())


def load_call(name: str, context: Context, inputs: Sequence[str], seed: int) -> Call:
    load_torch_modules()
    torch.manual_seed(seed)
    positional, named = read_inputs(inputs, context, seed)
    call = _call_of(name)
    return Call(call.model, tuple(positional) or call.args, call.kwargs | named)


def load(
    name: str,
    context: Context,
    inputs: Sequence[str] = (),
    *,
    function: str | None = None,
    sizes: Mapping[str, int] | None = None,
    seed: int = 0,
) -> Subject:
    """A model with its own weights and example, or a module from text with seeded ones. `inputs` replace them."""
    if is_model(name):
        if function or sizes:
            raise FxdnnError("--function and --size are for IR text; give a model other inputs with --input")
        return _imported(load_call(name, context, inputs, seed))
    load_torch_modules()
    torch.manual_seed(seed)
    positional, named = read_inputs(inputs, context, seed)
    if name.endswith(archive.SUFFIX) or (Path(name).is_file() and zipfile.is_zipfile(name)):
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
    return Subject(module, function, arguments, source)


def eager(call: Call) -> Callable[[], Any]:
    """A function that runs the model on PyTorch."""
    model = call.model.module() if isinstance(call.model, ExportedProgram) else call.model
    return partial(model, *call.args, **call.kwargs)


def flattened(outputs: Any) -> list[Any]:
    return [leaf for leaf in pytree.tree_leaves(outputs) if leaf is not None]
