"""Runs a program on eager and on fxdnn, by the path that it names, and gives a verdict."""

import math
import os
import random
import re
import tempfile
import traceback
from contextlib import nullcontext
from functools import cache
from typing import NamedTuple
from unittest.mock import patch

import torch
from torch._subclasses import FakeTensorMode
from torch.export import Dim

import fxdnn
from fuzz.judging import Judge, overflows_f16
from fuzz.programs import Program, Refused
from fxdnn.calls.specialization import Specialization
from fxdnn.dialects.functions import MAIN, functions
from fxdnn.executable import Executable
from fxdnn.frontend import torch_internals as internals
from fxdnn.frontend.importer.graphs import Input, import_module
from fxdnn.frontend.importer.recorder import Recorder
from fxdnn.pipeline import LowerForHost

LEVELS = (0, 1, 2)
VERDICTS = ("same", "sensitive", "refused", "invalid", "failed")
_NO_GRAPH = torch.fx.symbolic_trace(lambda: None)
_REFUSALS = {
    "other sizes": r"has no program for arguments|outside its declared range|has shape .*, expected",
    "other strides": r"returns or restrides a view of it|must have the strides that it was saved",
}
"""Those under "Limits" in docs/saved-models.md. They hold for a loaded model, and never for its example's sizes."""


class Outcome(NamedTuple):
    verdict: str
    """One of `VERDICTS`, which docs/testing.md explains."""
    kind: str = ""
    """What a reduction must keep."""
    detail: str = ""
    level: int | None = None
    ops: frozenset = frozenset()
    features: frozenset = frozenset()


def _op_names(module):
    for op in module.walk() if module else ():
        is_int8 = op.name.startswith("onednn.") and getattr(op, "scales", None) is not None
        yield op.name + " in int8" * is_int8


def _features(program):
    arguments, body = program.arguments(program.sizes[0]).values(), " ".join(program.body)
    marks = [value for argument in arguments for value in (*argument.spots, argument.region) if value is not None]
    found = {
        program.entry: True,
        "save and load": program.saved,
        "training": program.training,
        "changing sizes": any(sizes != program.sizes[0] for sizes in program.sizes),
        "random ways": program.ways,
        "non-finite inputs": not all(map(math.isfinite, marks)),
        "regions of zeros": 0 in marks,
        "outliers": any(0 < abs(value) < math.inf for value in marks),
        "bad scales": any(argument.times != 1 or argument.offset for argument in arguments),
        "static int8": "static(" in body,
        "dynamic int8": "dynamic(" in body,
        "size arithmetic": re.search(" (%|//) ", body),
        "resizing": "interpolate" in body,
    }
    found |= {f"edit ({how})": True for call in program.calls() for _, how in call.edits}
    return frozenset(name for name, has in found.items() if has)


def _dynamic_shapes(program, model):
    """The axes whose sizes change between calls are dynamic."""
    declared = [program.arguments(sizes) for sizes in program.sizes]
    columns = [zip(*(arguments[name].shape for arguments in declared), strict=True) for name in model.inputs]
    dim = Dim.AUTO(min=program.smallest) if program.smallest else Dim.AUTO
    return ([{axis: dim for axis, sizes in enumerate(column) if len(set(sizes)) > 1} for column in columns],)


def _can_be_traced(program):
    """Whether PyTorch traces it with no part of fxdnn, as it must for any back end."""

    def on_fakes(model, call, given):
        with FakeTensorMode(allow_non_fake_inputs=True) as mode:
            model.function(*map(mode.from_tensor, model.arguments(given)))
        return model(given)

    try:
        program.observe(on_fakes)
        if program.entry == "torch.compile":
            torch.compiler.reset()
            program.observe(lambda model, _, given: torch.compile(model, backend="aot_eager", fullgraph=True)(given))
    except Exception:
        return False
    return True


class _Direct:
    """Imports without Dynamo or export, once for all levels. Sizes that an import does not take get another."""

    def __init__(self, program):
        self._program, self._function, self._imports = program, program.function(), []

    def _import(self, sizes, arguments, *, symbolic):
        mode = internals.new_fake_mode()

        @cache
        def size(name, n):
            return internals.new_symbol(mode, name, n) if symbolic and n > 1 else n

        inputs = []
        for name, real in zip(self._program.names, arguments, strict=True):
            owner = name * self._program.own_symbols * name.startswith("x")
            declared = self._program.arguments({key: size(owner + key, n) for key, n in sizes.items()})[name]
            with mode:
                strides = declared.layout()[0] if symbolic else real.stride()
                fake = torch.empty_strided(declared.shape, strides, dtype=declared.dtype)
            inputs.append(Input(name, fake, declared.is_weight, real))
        recorder = Recorder(mode, same_symbols=False, any_layout=True)
        imported = import_module(_NO_GRAPH, inputs, recorder, around=lambda _, *args: self._function(*args), ranges={})
        return imported, Specialization(imported.module, range(len(functions(imported.module)[MAIN].args)))

    def runner(self, options, ops):
        executables = {}

        def run(model, call, given):
            sizes, arguments = call.sizes, model.arguments(given)
            # The calls after edits take the path that users get.
            guarded = call.index < len(self._program.sizes)
            for symbolic in (not self._imports, False, None):
                fitting = [imported for imported, specialized in self._imports if specialized.admits(arguments)]
                if fitting:
                    break
                self._imports.append(self._import(sizes, arguments, symbolic=symbolic and bool(sizes)))
            if id(imported := fitting[0]) not in executables:
                executables[id(imported)] = Executable(imported.module, fxdnn.Options(**options))
            executable = executables[id(imported)]
            if not guarded:
                executable.build().program._callers.clear()
            with _guarding(guarded):
                results = imported.assemble(executable(arguments))
            ops.update(_op_names(executable.build().module))
            return results

        return run


def _through_dynamo(program, options, ops, refusals):
    torch.compiler.reset()
    compile = cache(lambda model: torch.compile(model, backend="fxdnn", options=options, fullgraph=True))

    def run(model, call, given):
        # The graph that ran last may be the backward one of the call before.
        ops.update(_op_names(call.index and fxdnn.last_executed_graph()))
        results = compile(model)(given)
        ops.update(_op_names(fxdnn.last_executed_graph()))
        return results

    return run


def _through_export(program, options, ops, refusals):
    models = {}

    def run(model, call, given):
        if not models:
            models[False] = fxdnn.compile(model, (given,), dynamic_shapes=_dynamic_shapes(program, model), **options)
        if call.loaded not in models:
            with tempfile.TemporaryDirectory() as folder:
                models[False].save(path := os.path.join(folder, "model.fxdnn"))
                models[True] = fxdnn.load(path)
        try:
            results = models[call.loaded](given)
        except fxdnn.FxdnnError as error:
            refusals.extend(name for name, words in _REFUSALS.items() if re.search(words, str(error)))
            if refusals and call.loaded and call.sizes != program.sizes[0]:
                raise Refused from error
            raise
        ops.update(_op_names(fxdnn.last_executed_graph()))
        return results

    return run


_ENTRIES = {"torch.compile": _through_dynamo, "fxdnn.compile": _through_export}


def _guarding(on):
    return patch.dict(os.environ, FXDNN_GUARD_BUFFERS=str(int(on)))


def _random_ways(seed):
    """Any way that a lowering offers must be right, since autotuning may take it."""
    rng = random.Random(seed)

    def choose(op, offer, ctx):
        return rng.choice(offer.ways) if rng.random() < 0.8 else None

    return patch.object(LowerForHost, "make_chooser", lambda *_: choose)


def _check(program, judge, levels, ops):
    direct, verdict, refusals = _Direct(program), "same", []
    for level in levels:
        options = program.options | {"opt_level": level}
        try:
            with _guarding(program.guarded), _random_ways(program.ways) if program.ways else nullcontext():
                entry = _ENTRIES.get(program.entry)
                actual = program.observe(
                    entry(program, options, ops, refusals) if entry else direct.runner(options, ops)
                )
        except Exception as error:
            if not _can_be_traced(program):
                return Outcome("invalid", "PyTorch cannot trace it", str(error)[:300])
            frame = traceback.extract_tb(error.__traceback__)[-1]
            kind = f"{type(error).__name__} in {os.path.basename(frame.filename)}, {frame.name}"
            return Outcome("failed", kind, f"{str(error).strip()[:300]}", level)
        if problem := judge.problem(actual):
            if problem[0] in ("non-finite", "differs") and overflows_f16(program):
                return Outcome("invalid", "eager overflows f16", problem[1])
            return Outcome("failed", *problem, level)
        verdict = verdict if judge.is_plainly_same(actual) else "sensitive"
    return Outcome("refused", refusals[0]) if refusals else Outcome(verdict)


def check(text, levels=None):
    # If eager's first call of a transcendental function is threaded, it is now and then wrong by 5e-5.
    torch.ones(1).tanh()
    try:
        program = Program(text)
        judge = Judge(program)
    except Exception as error:
        return Outcome("invalid", "eager raises", repr(error))
    ops, levels = set(), levels or program.levels or (LEVELS if program.entry == "direct" else LEVELS[-1:])
    return _check(program, judge, levels, ops)._replace(ops=frozenset(ops), features=_features(program))
