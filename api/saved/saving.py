"""Gathers the variants that a model's sizes need, and describes them as an archive."""

from __future__ import annotations

import os
from collections import deque
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import fields
from importlib.metadata import version
from itertools import count
from pathlib import PurePath
from typing import Any

import torch
from xdsl.dialects.builtin import FileLineColLoc, ModuleOp, NameLoc, StringAttr

from fxdnn.calls.probes import Probes, Sizes
from fxdnn.calls.specialization import Specialization, choose
from fxdnn.calls.traced import Traced, Variant
from fxdnn.dialects.support.blocks import is_marker
from fxdnn.dialects.support.errors import FxdnnError
from fxdnn.dialects.support.types import ScalarType, TensorType
from fxdnn.frontend.capture import exported
from fxdnn.frontend.importer.builder import Result
from fxdnn.frontend.importer.stride_notes import was_asked_for_layout, writes_a_dropped_copy
from fxdnn.frontend.importer.trace import DTYPE_NAMES, is_plain
from fxdnn.frontend.torch_internals import quiet_fakes
from fxdnn.options import Options
from fxdnn.passes.engine.rules import name_of
from fxdnn.runtime.executor.program import fingerprint
from fxdnn.runtime.tensors import type_of
from fxdnn.saved import nesting, tensors
from fxdnn.saved.archive import Archive, write
from fxdnn.saved.programs import refusal
from fxdnn.support.text import module_text

_AUTOCASTS = (None, torch.bfloat16, torch.float16)
_MAX_PROGRAMS = 16
"""For each autocast state."""
_MAX_IMPORTS, _MAX_PROBES = 32, 256
_NOT_SAVED = ("rules", "dump_dir")


def under_autocast(dtype: torch.dtype | None) -> AbstractContextManager[Any]:
    return torch.autocast("cpu", dtype, enabled=dtype is not None)


class _Program(Specialization):
    """A variant as a loaded model sees it."""

    def __init__(self, variant: Variant, exact_strides: bool) -> None:
        self.variant = variant
        exact_strides = exact_strides or writes_a_dropped_copy(variant.program)
        super().__init__(variant.module, variant.places, exact_strides=exact_strides)

    def indifferent_inputs(self) -> list[int]:
        """Those whose strides decided nothing in the model's Python. Only an export of our own can tell."""
        program = self.variant.program
        examples = (example for _, example in exported.user_inputs(program) if exported.is_variable(example))
        known = enumerate(examples if program in exported.BRANCHES else ())
        return [index for index, example in known if is_plain(example) and not was_asked_for_layout(example)]


class _Coverage:
    """The programs that together take the sizes that the export declares."""

    def __init__(self, traced: Traced, example: Sequence[Any]) -> None:
        self.traced, self._example = traced.for_saving(example), example
        interface, probes = traced.interface, Probes(traced.interface, example)
        self.programs: list[_Program] = []
        for type, name in zip(interface.signature.types, interface.signature.names, strict=True):
            if not isinstance(type, TensorType | ScalarType):
                raise FxdnnError(f"argument '{name}' is not a plain tensor")
        dense = all(type_of(value).is_dense for value in interface.inputs(example) if isinstance(value, torch.Tensor))
        waiting, tried = deque(probes.all()), list[Sizes]()

        def add(flat: Sequence[Any], sizes: Sizes, *, exact_strides: bool) -> None:
            variant = self.traced.variant_for(flat, list(map(fingerprint, flat)))
            self.programs.append(_Program(variant, exact_strides))
            near = (probes.against(guard, sizes, variant.imported.sizes) for guard in variant.signature.guards)
            waiting.extendleft(filter(None, near))

        add(example, probes.sizes, exact_strides=not dense)
        waiting.appendleft(probes.sizes)
        while waiting and len(self.programs) < _MAX_PROGRAMS and len(tried) < _MAX_IMPORTS:
            sizes = waiting.popleft()
            flat = None if sizes in tried else probes.arguments(sizes)
            if flat is not None and not choose(self.programs, interface.inputs(flat)):
                tried.append(sizes)
                # The model need not work at these sizes. If it does not, the saved one refuses them.
                with suppress(FxdnnError), quiet_fakes():
                    add(flat, sizes, exact_strides=False)

    def ignores(self, autocast: torch.dtype | None) -> bool:
        """Whether the program is the same under this other autocast state."""

        def ops(module: ModuleOp) -> list[Any]:
            return [(op.name, op.result_types) for op in module.walk() if not is_marker(op)]

        first = self.programs[0].variant
        try:
            with under_autocast(autocast):
                other = first.import_for(self._example)
        except FxdnnError:
            return False
        return ops(other.module) == ops(first.module)


def _without_folders(location: Any) -> Any:
    if isinstance(location, NameLoc):
        return NameLoc(location.desc, _without_folders(location.location))
    if isinstance(location, FileLineColLoc):
        return FileLineColLoc(StringAttr(PurePath(location.filename.data).name), location.line, location.column)
    return location


def _text(module: ModuleOp) -> str:
    module = module.clone()
    for op in module.walk():
        if why := refusal(op):
            raise FxdnnError(why)
        op.location = _without_folders(op.location)
    return module_text(module, locations=True)


def _describe(program: _Program, stored: dict[str, Any]) -> dict[str, Any]:
    """A program's arguments and outputs. Its tensors are added to `stored`."""

    def tensor(name: str, value: Any) -> dict[str, str]:
        # Each trace makes constants of its own, and gives them the same names.
        names = (f"{name}#{number}" if number else name for number in count())
        return {"tensor": next(name for name in names if stored.setdefault(name, value) is value)}

    state, held, names = program.variant.state()[0], program.variant.imported.held, program.signature.names
    arguments = [
        *map(tensor, state, state.values()),
        *({"input": index} for index in range(len(names) - len(state) - len(held))),
        *map(tensor, names[len(names) - len(held) :], held),
    ]
    outputs = program.variant.imported.outputs
    leaves = ({"result": leaf.index} if isinstance(leaf, Result) else nesting.constant(leaf) for leaf in outputs)
    spec = program.variant.program.call_spec.out_spec
    nested, tuples = nesting.describe(spec, leaves), list(nesting.tuple_names(spec))
    strides = {"exact_strides": program.exact_strides, "any_strides": program.indifferent_inputs()}
    return {**strides, "arguments": arguments, "outputs": nested, **({"tuples": tuples} if any(tuples) else {})}


def describe_options(options: Options) -> dict[str, Any]:
    """Those that are not at their defaults, so that a later release's defaults apply."""
    saved = (field.name for field in fields(Options) if field.name not in _NOT_SAVED)
    changed = {name: getattr(options, name) for name in saved if getattr(options, name) != getattr(Options, name)}
    return {"options": changed, "rules": list(map(name_of, options.rules))}


def _archive(traces: Mapping[torch.dtype | None, Traced], example: tuple[Any, ...], options: Options) -> Archive:
    stored: dict[str, Any] = {}
    texts: dict[str, str] = {}
    programs = []
    unmet = [autocast for autocast in _AUTOCASTS if autocast not in traces]
    for autocast, traced in traces.items():
        with under_autocast(autocast):
            coverage = _Coverage(traced, traced.interface.flatten(*example))
        states = [autocast, *filter(coverage.ignores, unmet)]
        unmet = [other for other in unmet if other not in states]
        for program in coverage.programs:
            file = f"program-{len(texts)}.mlir"
            texts[file] = _text(program.module)
            names = list(map(DTYPE_NAMES.get, states))
            ahead = program.variant in coverage.traced.ahead
            programs.append({"file": file, "autocast": names, "ahead": ahead, **_describe(program, stored)})
    indices = count()
    leaves = (
        {"input": next(indices)} if exported.is_variable(value) else nesting.constant(value)
        for _, value in exported.user_inputs(traced.program)
    )
    entries, memories = tensors.pack(stored)
    manifest = {
        "written_by": {package: version(package) for package in ("fxdnn", "torch")},
        **describe_options(options),
        "inputs": nesting.describe(traced.program.call_spec.in_spec, leaves),
        "programs": programs,
        "tensors": entries,
    }
    return Archive("", manifest, texts, memories)


def save(
    path: str | os.PathLike[str],
    traces: Mapping[torch.dtype | None, Traced],
    example: tuple[tuple[Any, ...], dict[str, Any]],
    options: Options,
) -> None:
    """`traces` has the model's current trace under each autocast state that it has met."""
    try:
        archive = _archive(traces, example, options)
    except FxdnnError as error:
        raise FxdnnError(f"cannot save {path}: {error}") from error
    write(archive, path)
