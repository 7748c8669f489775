"""Imports an exported program as often as its sizes need, and describes the result as an archive."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, fields
from functools import cached_property
from importlib.metadata import version
from itertools import combinations, count, islice, product
from pathlib import PurePath
from typing import Any

import torch
from torch.export import ExportedProgram
from xdsl.dialects.builtin import FileLineColLoc, ModuleOp, NameLoc, StringAttr

from fxdnn.calls.interface import Interface
from fxdnn.calls.specialization import Specialization, choose
from fxdnn.calls.traced import Traced
from fxdnn.dialects.support.blocks import is_marker
from fxdnn.dialects.support.errors import FxdnnError
from fxdnn.dialects.support.sizes import evaluate
from fxdnn.dialects.support.strides import axis_order, dense_strides
from fxdnn.dialects.support.types import ScalarType, TensorType
from fxdnn.frontend.capture import exported
from fxdnn.frontend.capture.export import export_like
from fxdnn.frontend.importer.builder import Result
from fxdnn.frontend.importer.graphs import Imported
from fxdnn.frontend.importer.stride_notes import was_asked_for_layout, writes_a_dropped_copy
from fxdnn.frontend.importer.trace import DTYPE_NAMES, is_plain
from fxdnn.frontend.torch_internals import lazy_view, quiet_fakes
from fxdnn.options import Options
from fxdnn.passes.engine.rules import name_of
from fxdnn.runtime.tensors import TORCH_DTYPES, type_of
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


@dataclass(frozen=True)
class Capture:
    """An exported program with its weights as they are now, and its `broken_guard`."""

    program: ExportedProgram
    state: Mapping[str, Any]
    guard: Any
    views: Mapping[str, Any]
    """For each lazy conjugate or negation, what makes it of the plain tensor that stands for it in `state`."""

    @staticmethod
    def of(program: ExportedProgram, state: Mapping[str, Any], guard: Any) -> Capture:
        views = {name: view for name, value in state.items() if (view := lazy_view(value))}
        # Each such view undoes itself.
        return Capture(program, {**state, **{name: views[name](state[name]) for name in views}}, guard, views)

    @cached_property
    def interface(self) -> Interface:
        return Interface(self.program)

    def indifferent_inputs(self) -> list[int]:
        """Those whose strides decided nothing in the model's Python. Only an export of our own can tell."""
        examples = self.interface.inputs([example for _, example in self.interface.recorded])
        known = enumerate(examples if self.program in exported.BRANCHES else ())
        return [index for index, example in known if is_plain(example) and not was_asked_for_layout(example)]

    def imported(self, flat: Sequence[Any], static: Iterable[str] = ()) -> Imported:
        return exported.import_exported(
            self.program, flat, self.state, static=list(static), guard=self.guard, views=self.views
        )


class _Program(Specialization):
    def __init__(self, capture: Capture, flat: Sequence[Any], static: Iterable[str], exact_strides: bool) -> None:
        self.capture, self.imported = capture, capture.imported(flat, static)
        places = range(len(capture.state), len(capture.state) + len(capture.interface.variable))
        super().__init__(self.imported.module, places, exact_strides=exact_strides)


def _probes(example: Mapping[str, int]) -> Iterator[dict[str, int]]:
    """Sizes at which a trace may go another way, likeliest first. Symbols that are equal mostly change together."""
    ordinary = {name: max(size, 2) for name, size in example.items()}
    alike = defaultdict(list)
    for name, size in example.items():
        alike[size].append(name)
    yield dict(example)
    for choices in ((1,), (2, None), (1, 0)):
        for units in (list(alike.values()), [[name] for name in example]):
            changes = (
                zip(chosen, sizes, strict=True)
                for number in range(len(units) + 1)
                for chosen in combinations(units, number)
                for sizes in product(choices, repeat=number)
            )
            for change in islice(changes, _MAX_PROBES):
                changed = {name: size for unit, size in change for name in unit}
                yield ordinary | {name: 2 * ordinary[name] if n is None else n for name, n in changed.items()}


class _Coverage:
    """The programs that together take the sizes that the export declares."""

    def __init__(self, capture: Capture, model: torch.nn.Module | None, example: Sequence[Any]) -> None:
        self._capture, self._model, self._example = capture, model, example
        self._interface = capture.interface
        self._declared = self._interface.signature
        self.programs: list[_Program] = []
        inputs = self._interface.inputs(example)
        for type, name in zip(self._declared.types, self._declared.names, strict=True):
            if not isinstance(type, TensorType | ScalarType):
                raise FxdnnError(f"argument '{name}' is not a plain tensor")
        dense = all(type_of(value).is_dense for value in inputs if isinstance(value, torch.Tensor))
        self._add(example, exact_strides=not dense)
        tried: set[str] = set()
        for sizes in _probes(self._declared.bind(inputs, {})):
            if repr(sizes) in tried or (flat := self._resized(sizes)) is None:
                continue
            inputs = self._interface.inputs(flat)
            if self._declared.accepts(inputs) and not choose(self.programs, inputs):
                tried.add(repr(sizes))
                # The model need not work at these sizes. If it does not, the saved one refuses them.
                with suppress(FxdnnError), quiet_fakes():
                    self._add(flat, exact_strides=False)
            if len(self.programs) == _MAX_PROGRAMS or len(tried) == _MAX_IMPORTS:
                break

    def _resized(self, sizes: Mapping[str, int]) -> list[Any] | None:
        """Blank, dense arguments with the example's order of axes. None if a size would be negative."""
        flat = list(self._example)
        for index, type in zip(self._interface.variable, self._declared.types, strict=True):
            if isinstance(type, ScalarType):
                flat[index] = evaluate(type.data, sizes)
                continue
            assert isinstance(type, TensorType)
            shape, given = [evaluate(size, sizes) for size in type.shape], flat[index]
            if min(shape, default=0) < 0:
                return None
            # From the tensor itself: the stride of a size-1 axis, which a type drops, decides its memory format too.
            is_plain = 0 in given.stride() or (
                given.is_contiguous() and exported.memory_format(given) is torch.contiguous_format
            )
            order = None if is_plain else axis_order(given.shape, given.stride())
            strides: Any = dense_strides([max(size, 1) for size in shape], order)
            flat[index] = torch.empty_strided(shape, strides, dtype=TORCH_DTYPES[type.dtype], device="cpu")
        return flat

    def _exported_again(self, model: torch.nn.Module, flat: Sequence[Any]) -> Capture:
        program = export_like(self._capture.program, model, flat)
        return Capture.of(program, exported.state_of(program), exported.broken_guard(program))

    def _add(self, flat: Sequence[Any], *, exact_strides: bool) -> None:
        capture, inputs = self._capture, self._interface.inputs(flat)
        # The trace may hold what the model read of a shape that is another at 1, as that of `x[:2]` is.
        if self._model is not None and (capture.guard(flat) or self._interface.small_symbols(flat)):
            capture = self._exported_again(self._model, flat)
        exact_strides = exact_strides or writes_a_dropped_copy(capture.program)
        statics = capture.interface.small_symbols(flat), capture.interface.signature.bind(inputs, {})
        program = choose((_Program(capture, flat, static, exact_strides) for static in statics), inputs)
        if program is None:
            raise FxdnnError("the imported program does not take its own example")
        self.programs.append(program)

    def ignores(self, autocast: torch.dtype | None) -> bool:
        """Whether the program is the same under this other autocast state."""

        def ops(imported: Imported) -> list[Any]:
            return [(op.name, op.result_types) for op in imported.module.walk() if not is_marker(op)]

        capture = self.programs[0].capture
        try:
            with under_autocast(autocast):
                other = capture.imported(self._example, capture.interface.small_symbols(self._example))
        except FxdnnError:
            return False
        return ops(other) == ops(self.programs[0].imported)


def _without_folders(location: Any) -> Any:
    if isinstance(location, NameLoc):
        return NameLoc(location.desc, _without_folders(location.location))
    if isinstance(location, FileLineColLoc):
        return FileLineColLoc(StringAttr(PurePath(location.filename.data).name), location.line, location.column)
    return location


def _text(module: ModuleOp) -> str:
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

    state, held, names = program.capture.state, program.imported.held, program.signature.names
    arguments = [
        *map(tensor, state, state.values()),
        *({"input": index} for index in range(len(names) - len(state) - len(held))),
        *map(tensor, names[len(names) - len(held) :], held),
    ]
    outputs = program.imported.outputs
    leaves = ({"result": leaf.index} if isinstance(leaf, Result) else nesting.constant(leaf) for leaf in outputs)
    spec = program.capture.program.call_spec.out_spec
    nested, tuples = nesting.describe(spec, leaves), list(nesting.tuple_names(spec))
    strides = {"exact_strides": program.exact_strides, "any_strides": program.capture.indifferent_inputs()}
    return {**strides, "arguments": arguments, "outputs": nested, **({"tuples": tuples} if any(tuples) else {})}


def describe_options(options: Options) -> dict[str, Any]:
    """Those that are not at their defaults, so that a later release's defaults apply."""
    saved = (field.name for field in fields(Options) if field.name not in _NOT_SAVED)
    changed = {name: getattr(options, name) for name in saved if getattr(options, name) != getattr(Options, name)}
    return {"options": changed, "rules": list(map(name_of, options.rules))}


def _archive(
    captures: Mapping[torch.dtype | None, Capture],
    model: torch.nn.Module | None,
    example: Sequence[Any],
    options: Options,
) -> Archive:
    stored: dict[str, Any] = {}
    texts: dict[str, str] = {}
    programs = []
    unmet = [autocast for autocast in _AUTOCASTS if autocast not in captures]
    for autocast, capture in captures.items():
        with under_autocast(autocast):
            coverage = _Coverage(capture, model, example)
        states = [autocast, *filter(coverage.ignores, unmet)]
        unmet = [other for other in unmet if other not in states]
        for program in coverage.programs:
            file = f"program-{len(texts)}.mlir"
            texts[file] = _text(program.imported.module)
            names = list(map(DTYPE_NAMES.get, states))
            programs.append({"file": file, "autocast": names, **_describe(program, stored)})
    indices = count()
    leaves = (
        {"input": next(indices)} if exported.is_variable(value) else nesting.constant(value)
        for _, value in exported.user_inputs(capture.program)
    )
    entries, memories = tensors.pack(stored)
    manifest = {
        "written_by": {package: version(package) for package in ("fxdnn", "torch")},
        **describe_options(options),
        "inputs": nesting.describe(capture.program.call_spec.in_spec, leaves),
        "programs": programs,
        "tensors": entries,
    }
    return Archive("", manifest, texts, memories)


def save(
    path: str | os.PathLike[str],
    traces: Mapping[torch.dtype | None, Traced],
    model: torch.nn.Module | ExportedProgram,
    example: tuple[tuple[Any, ...], dict[str, Any]],
    options: Options,
) -> None:
    """`traces` has the model's current trace under each autocast state that it has met."""
    captures = {}
    for autocast, traced in traces.items():
        state = dict(zip(traced.state.names, traced.state.weights() or [], strict=True))
        captures[autocast] = Capture.of(traced.program, state, traced.broken_guard)
    try:
        module = model if isinstance(model, torch.nn.Module) else None
        archive = _archive(captures, module, traced.interface.flatten(*example), options)
    except FxdnnError as error:
        raise FxdnnError(f"cannot save {path}: {error}") from error
    write(archive, path)
