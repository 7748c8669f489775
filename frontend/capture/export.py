"""Captures modules and functions with `torch.export`."""

from __future__ import annotations

import inspect
import traceback
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import update_wrapper
from pathlib import Path
from typing import Any

import torch
from torch.export import Dim, ExportedProgram, ShapesCollection

from fxdnn.dialects.support.errors import FxdnnError
from fxdnn.dialects.support.types import ScalarType, symbols_of
from fxdnn.frontend import torch_internals as internals
from fxdnn.frontend.capture import keywords
from fxdnn.frontend.capture.branches import noting_branches
from fxdnn.frontend.capture.examples import widened
from fxdnn.frontend.capture.exported import BRANCHES, user_inputs
from fxdnn.frontend.importer.export_layers import ExportedLayers
from fxdnn.frontend.importer.real_layouts import eager_layouts
from fxdnn.frontend.importer.recorder import user_frame
from fxdnn.frontend.importer.trace import is_plain, size_of
from fxdnn.frontend.python_state.other_threads import others_waiting
from fxdnn.frontend.python_state.places import ATOMS
from fxdnn.frontend.python_state.side_effects import DroppedEffect, Run, Settled
from fxdnn.frontend.python_state.tracing import tracing
from fxdnn.frontend.torch_internals import pytree

_AXES_TRIED_ALONE = 2


def export(
    model: torch.nn.Module, args: tuple[Any, ...], kwargs: dict[str, Any], dynamic_shapes: Any
) -> ExportedProgram:
    """A trace that leaves the model as it was."""
    return trace(model, args, kwargs, dynamic_shapes, is_live=False)[0]


def trace(
    model: torch.nn.Module, args: tuple[Any, ...], kwargs: dict[str, Any], dynamic_shapes: Any, *, is_live: bool = True
) -> tuple[ExportedProgram, Run]:
    """A trace, and what it read. If it is to stand for the model's calls, the flags that those set are set now."""
    if internals.has_skipped_hooks(model):
        raise FxdnnError("the hooks of a GraphModule cannot be traced; compile `lambda *args: model(*args)` instead")
    # One tensor passed twice would be traced as one input.
    args, kwargs = pytree.tree_map_only(torch.Tensor, torch.Tensor.detach, (args, kwargs))
    leaves, nesting = pytree.tree_flatten((args, kwargs))
    places = {id(leaf): index for index, leaf in enumerate(leaves) if is_plain(leaf)}
    ones = frozenset(
        (places[id(x)], axis % x.dim())
        for x, axes in internals.declared_axes(model, args, kwargs, dynamic_shapes, internals.is_inferred)
        for axis, dim in axes.items()
        if id(x) in places and axis in range(-x.dim(), x.dim()) and x.shape[axis] == 1 and (dim.max or 2) >= 2
    )
    # PyTorch would fix each `Dim.AUTO` of size 1, so they are traced at 2. Some must be 1, as a mask's may.
    axes = sorted({axis for _, axis in ones})[:_AXES_TRIED_ALONE]
    attempts = [ones, *(frozenset(one for one in ones if one[1] == axis) for axis in axes)]
    with tracing():
        for number, wide in enumerate(attempts):
            if not wide or wide in attempts[:number]:
                continue
            args2, kwargs2 = nesting.unflatten(
                widened(leaf, [axis for at, axis in wide if at == index]) for index, leaf in enumerate(leaves)
            )
            with suppress(FxdnnError), internals.quiet_fakes():
                program, run = _settled(model, args2, kwargs2, dynamic_shapes, is_live)
                if not (tied := _tied(program, wide)):
                    return program, run
                attempts.insert(number + 1, wide - tied)
        return _settled(model, args, kwargs, dynamic_shapes, is_live)


def _tied(program: ExportedProgram, wide: frozenset[tuple[int, int]]) -> set[tuple[int, int]]:
    """Those of the axes that the trace fixed, or tied to an axis that is not among them."""
    sizes = {
        (index, axis): symbols_of(ScalarType(size_of(size)))
        for index, (_, example) in enumerate(user_inputs(program))
        for axis, size in enumerate(example.shape if is_plain(example) else ())
    }
    others = frozenset().union(*(symbols for place, symbols in sizes.items() if place not in wide))
    return {place for place in wide if sizes[place] <= others}


def _settled(
    model: torch.nn.Module, args: tuple[Any, ...], kwargs: dict[str, Any], dynamic_shapes: Any, is_live: bool
) -> tuple[ExportedProgram, Run]:
    run = Run(model, is_settled=False)
    try:
        return _export(model, args, kwargs, dynamic_shapes, run), run
    except Settled:
        lasting = run.lasting if is_live else []
    for place, value in lasting:
        place.put(value)
    run = Run(model, is_settled=True)
    return _export(model, args, kwargs, dynamic_shapes, run), run


@contextmanager
def _keeping_attributes(model: torch.nn.Module) -> Iterator[None]:
    """Export replaces each list and dict among the attributes by a copy, which its other holders would not share."""
    modules = [(vars(module), vars(module).copy()) for module in model.modules()]
    try:
        yield
    finally:
        for attributes, before in modules:
            attributes.update({name: old for name, old in before.items() if type(old) not in ATOMS})


def _export(
    model: torch.nn.Module, args: tuple[Any, ...], kwargs: dict[str, Any], dynamic_shapes: Any, run: Run
) -> ExportedProgram:
    try:
        with (
            others_waiting(model),
            torch.no_grad(),
            ExportedLayers(),
            noting_branches() as branches,
            eager_layouts(),
            internals.without_noted_formats(),
            keywords.spelled_out(model, args, kwargs, dynamic_shapes) as dynamic_shapes,
            _keeping_attributes(model),
            internals.around_forward(model, run),
        ):
            program = torch.export.export(model, args, kwargs, dynamic_shapes=dynamic_shapes, strict=False)
    except (Settled, DroppedEffect):
        raise
    except Exception as error:
        raise FxdnnError(cannot_trace(model, error)) from error
    run.require_results(program.call_spec.out_spec)
    BRANCHES[program] = {size_of(condition): taken for condition, taken in branches}
    return program


def cannot_trace(model: torch.nn.Module, error: Exception) -> str:
    """The error in one line, with its place in the model's code."""
    frames = [
        frame
        for frame in traceback.extract_tb(error.__traceback__)
        if not Path(frame.filename).is_relative_to(Path(__file__).parents[1])
    ]
    frame = user_frame("".join(traceback.format_list(frames)))
    place = f" at {frame[0]}:{frame[1]}" if frame else ""
    lines = [line.strip() for line in str(error).splitlines() if line.strip()] or [type(error).__name__]
    cause = " ".join(lines[:2]) if lines[0].startswith("Constraints violated") else lines[0]
    return f"cannot trace {type(model).__name__}{place}: {cause[:400]}"


def open_axes(program: ExportedProgram, model: torch.nn.Module, dynamic_shapes: Any) -> dict[str, dict[int, Any]]:
    """By argument and axis, each `Dim` that allows any size in its bounds. What tracing found is only a condition."""
    inputs = user_inputs(program)
    args, kwargs = program.call_spec.in_spec.unflatten([example for _, example in inputs])
    names = {id(example): name for name, example in inputs}
    found = internals.declared_axes(model, args, kwargs, dynamic_shapes, internals.is_inferred)
    return {names[id(x)]: {axis % x.dim(): dim for axis, dim in axes.items()} for x, axes in found if axes}


def arguments_like(
    program: ExportedProgram, model: torch.nn.Module, flat: Sequence[Any], free: Collection[str] = ()
) -> tuple[tuple[Any, ...], dict[str, Any], Any]:
    """Other arguments to trace, with shapes in which the program's dynamic sizes stay dynamic unless 0 or 1.

    The symbols in `free` stay so at 1 too.
    """
    flat = [value.detach() if isinstance(value, torch.Tensor) else value for value in flat]
    shapes, keys = ShapesCollection(), list(flat)
    for index, ((_, example), value) in enumerate(zip(user_inputs(program), flat, strict=True)):
        if is_plain(example):
            pairs = enumerate(zip(example.shape, value.shape, strict=True))
            shapes[value] = {
                axis: Dim.AUTO
                for axis, (size, now) in pairs
                if not isinstance(size, int) and (now > 1 or str(size_of(size)) in free)
            }
        elif isinstance(example, torch.SymInt):
            keys[index] = torch.empty(0)  # The collection tells arguments apart by identity, which an int lacks.
            shapes[keys[index]] = Dim.AUTO
    nesting = program.call_spec.in_spec
    args, kwargs = nesting.unflatten(flat)
    return args, kwargs, shapes.dynamic_shapes(model, *nesting.unflatten(keys))


def as_module(function: Callable[..., Any]) -> torch.nn.Module:
    """A module whose `forward` is the function, with the same parameter names."""
    module: torch.nn.Module = type(getattr(function, "__name__", "Function"), (internals.Unhooked,), {})()
    module.forward = lambda *args, **kwargs: function(*args, **kwargs)
    if not inspect.isbuiltin(function):  # PyTorch's own have no signature.
        update_wrapper(module.forward, function)
    if (code := getattr(function, "__code__", None)) is not None:
        internals.record_lines_of(code)
    if isinstance(owner := getattr(function, "__self__", None), torch.nn.Module):
        module.owner = owner
    return module
