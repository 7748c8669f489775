"""What an archive holds, read and checked, and which of its programs a call needs."""

from __future__ import annotations

import pickle
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import torch
from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp

from fxdnn.cache import keys
from fxdnn.calls.specialization import Specialization, choose, require_arguments
from fxdnn.dialects.effects import Effects
from fxdnn.dialects.functions import MAIN, functions
from fxdnn.dialects.support.errors import FxdnnError
from fxdnn.dialects.support.types import TensorType
from fxdnn.executable import require_known_names
from fxdnn.frontend.capture.input_layouts import WRITES, where_strides_show, writes_depend_on_strides
from fxdnn.options import Options, parse_options
from fxdnn.runtime import disk_cache
from fxdnn.runtime.tensors import type_of
from fxdnn.runtime.weights.stored import read_sparsely
from fxdnn.runtime.weights.watching import storage_address
from fxdnn.saved import nesting, programs, tensors
from fxdnn.saved.archive import MANIFEST, Archive, refusing
from fxdnn.support.text import Source


class SavedProgram(Specialization):
    """Given an outline, it parses its text only if someone asks for the module."""

    def __init__(self, entry: Mapping[str, Any], source: Source, outline: programs.Outline | None) -> None:
        self.source, self.autocast = source, list(entry["autocast"])
        self._any_strides = frozenset(entry.get("any_strides", ()))
        self.outline = outline = outline if outline and outline.can_run() else programs.Outline.of(self.module)
        given = [argument for argument, _ in zip(entry["arguments"], outline.signature.types, strict=True)]
        self.names: dict[int, str] = {index: item["tensor"] for index, item in enumerate(given) if "tensor" in item}
        """Those of the archive's tensors, by their places among the arguments."""
        places = [given.index({"input": index}) for index in range(len(given) - len(self.names))]
        self._declare(outline.signature, places, entry["exact_strides"])
        inputs = (self.signature.types[place] for place in places)
        is_empty = any(isinstance(type, TensorType) and 0 in type.shape for type in inputs)
        self.is_ahead = bool(entry.get("ahead", not is_empty))
        """Whether to compile it before any call. Older archives do not say which programs are for other branches."""
        self.nest = nesting.builder(entry["outputs"], outline.results, names=iter(entry.get("tuples", ())))

    def take(self, stored: Mapping[str, torch.Tensor]) -> None:
        self.stored = {index: stored[name] for index, name in self.names.items()}
        self._others = [self.stored.get(index) for index in range(len(self._others))]

    @cached_property
    def module(self) -> ModuleOp:  # type: ignore[override]
        return programs.parse(self.source)

    @cached_property
    def main(self) -> func.FuncOp:
        return functions(self.module)[MAIN]

    def placed_apart(self, pairs: Sequence[tuple[int, int]], inputs: Sequence[Any]) -> list[Any]:
        """The arguments of `@main`. Raises if one of these pairs of inputs shares memory."""
        for a, b in pairs:
            if storage_address(inputs[a]) == storage_address(inputs[b]):
                first, second = (self.signature.names[self.places[index]] for index in (a, b))
                raise FxdnnError(
                    f"the arguments '{first}' and '{second}' share memory that the model writes, "
                    f"so '{first}' must have the strides that it was saved for"
                )
        return self.placed(inputs)

    def must_not_overlap(self, inputs: Sequence[Any]) -> list[tuple[int, int]]:
        """Inputs with other strides are copied. Raises if that would show, or gives the pairs for which it may."""
        symbols = self.signature.bind(self.placed(inputs), {}, self.places)
        declared = (self.signature.types[place] for place in self.places)
        types = {index: type for index, type in enumerate(declared) if isinstance(type, TensorType)}
        copied = [index for index, type in types.items() if type_of(inputs[index]) != type.bound(symbols)]
        if not copied:
            return []
        shown, args = where_strides_show(self.main), [self.main.args[place] for place in self.places]
        for index in copied:
            what = shown.get(self.places[index])
            if what is None or (what == WRITES and index in self._any_strides):
                swayed = writes_depend_on_strides(self.main, [args[index]])
                what = "writes to a tensor that is a view or a copy as they decide" if swayed else None
            if what is not None:
                raise FxdnnError(
                    f"argument '{self.signature.names[self.places[index]]}' has the strides "
                    f"{list(inputs[index].stride())}, but the model {what}, and was saved for "
                    f"{list(types[index].bound(symbols).strides)}; pass those, or save it for an example with these"
                )
        effects = Effects(self.main.body.block, distinct=True)
        pairs = ((a, b) for a in copied for b in types if a != b)
        return [pair for pair in pairs if any(effects.is_written(args[index]) for index in pair)]


def most_general(candidates: Sequence[SavedProgram]) -> SavedProgram:
    """The first with the most symbols. The example's own program lacks those that were 0 or 1 in it."""
    return max(candidates, key=lambda program: len(program.signature.ranges))


def _programs(archive: Archive) -> list[SavedProgram]:
    entries = archive.manifest["programs"]
    key = archive.digest and (software := keys.software()) and f"outlines {software} {archive.digest}"
    data = disk_cache.load(key) if key else None
    found = [
        SavedProgram(entry, Source(archive.texts[entry["file"]], f"{archive.name}/{entry['file']}"), outline)
        for entry, outline in zip(entries, pickle.loads(data) if data else [None] * len(entries), strict=True)
    ]
    if key and data is None and keys.source_is_unchanged():
        disk_cache.store(key, pickle.dumps([program.outline for program in found]))
    return found


class Saved:
    def __init__(self, archive: Archive) -> None:
        manifest = archive.manifest
        with refusing(archive.name, MANIFEST), torch.inference_mode(False):
            self.programs = _programs(archive)
            entries = manifest["tensors"]
            names = (p.names[index] for p in self.programs for index in p.outline.changeable if index in p.names)
            self.changeable = {entries[name]["memory"] for name in names}
            """The memories that may be written, which are this model's alone. The others may be mapped."""
            self.constants = {name for name, entry in entries.items() if entry["memory"] not in self.changeable}
            own = {name: archive.memories[name].clone() for name in self.changeable if archive.digest}
            self.archive = replace(archive, memories=archive.memories | own)
            stored = tensors.unpack(entries, self.archive.memories)
            for program in self.programs:
                program.take(stored)
            whole = {name for p in self.programs for index, name in p.names.items() if index not in p.outline.tables}
            read_sparsely(stored[name] for name in stored.keys() - whole)
            (self._count,) = {len(program.places) for program in self.programs}
            slots = list(map(nesting.Slot, range(self._count)))
            self._args, self._kwargs = nesting.builder(manifest["inputs"], self._count, "input")(slots)
            self._is_flat = not self._kwargs and list(map(id, self._args)) == list(map(id, slots))
            self._options, self._rules = dict(manifest["options"]), list(map(str, manifest["rules"]))

    def options(self, given: Mapping[str, Any]) -> Options:
        """The saved options, with those given in their place."""
        with refusing(self.archive.name, MANIFEST):
            if self._rules and "rules" not in given:
                names = ", ".join(self._rules)
                raise FxdnnError(f"it was compiled with the rules {names}; pass them again as `rules`, or `rules=()`")
            if self._options.get("rules"):  # They would be paths, and an archive names no other file.
                raise FxdnnError("a saved model may not set the option 'rules'")
            options = parse_options({**self._options, **given})
            if options.dump_dir is not None and "dump_dir" not in given:
                raise FxdnnError("a saved model may not set the option 'dump_dir'")
            require_known_names(options)
        return options

    def flatten(self, args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> Sequence[Any]:
        if self._is_flat and not kwargs and len(args) == self._count:
            return args
        require_arguments(len(self._args), self._kwargs, args, kwargs)
        inputs = [None] * self._count
        nesting.gather(self._args, args, inputs, "args")
        nesting.gather(self._kwargs, kwargs, inputs, "kwargs")
        return inputs

    def choose(
        self, inputs: Sequence[Any], autocast: str | None, fingerprints: Sequence[Hashable] = ()
    ) -> tuple[SavedProgram, list[tuple[int, int]]]:
        """The first program that is right for the inputs, and the pairs of them that must not overlap."""
        candidates = [program for program in self.programs if autocast in program.autocast]
        if not candidates:
            state = f"under autocast to {autocast}" if autocast else "without autocast"
            raise FxdnnError(f"{self.archive.name} has no program for a call {state}; save the model again {state}")
        if program := choose(candidates, inputs, fingerprints):
            return program, program.must_not_overlap(inputs)
        nearest = next((p for p in candidates if p.signature.accepts(p.placed(inputs))), most_general(candidates))
        symbols = nearest.signature.bind(nearest.placed(inputs), {})
        guard = nearest.signature.unmet_guard(symbols)
        shapes = [list(value.shape) if isinstance(value, torch.Tensor) else value for value in inputs]
        cause = f"its trace needs {guard}, and they give {symbols}" if guard else "it was not traced for them"
        fits = nearest.signature.fits_exactly(nearest.placed(inputs), symbols)
        if nearest.exact_strides and not (guard or fits):
            cause = "it is right only for the strides that it was saved for; save it for an example with these"
        raise FxdnnError(f"{self.archive.name} has no program for arguments of the sizes {shapes}: {cause}")
