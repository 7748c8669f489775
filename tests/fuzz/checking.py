"""Runs a program on eager and at each optimization level, and says how they differ."""

import os
import random
import traceback
from contextlib import contextmanager, nullcontext
from functools import cache
from typing import NamedTuple
from unittest.mock import patch

import torch
from torch._subclasses import FakeTensorMode
from torch.export import Dim

import fxdnn
from fuzz.programs import Program, autocast
from fxdnn.dialects.functions import MAIN, functions
from fxdnn.executable import Executable
from fxdnn.frontend import torch_internals as internals
from fxdnn.frontend.graphs import Input, import_module
from fxdnn.frontend.recorder import Recorder
from fxdnn.pipeline import LowerForHost
from fxdnn.runtime.arguments import Signature
from fxdnn.saved.programs import admits
from fxdnn.tools.comparing import difference

LEVELS = (0, 1, 2)
_TOLERANCES = {"bf16": 4e-2, "f16": 5e-3, "": 1e-4}
"""By the least precise dtype that the text names."""
_ROUNDING = {torch.bfloat16: 2**-8, torch.float16: 2**-11, torch.float32: 2**-20, torch.float64: 2**-50}
_NO_GRAPH = torch.fx.symbolic_trace(lambda: None)


class Outcome(NamedTuple):
    verdict: str
    """`same`; `sensitive` if values differ by no more than rounding moves eager's own; `invalid`; or `failed`."""
    kind: str = ""
    """What a reduction must keep."""
    detail: str = ""
    level: int | None = None
    ops: frozenset = frozenset()


def _observe(program, run):
    """For each call, its arguments' whole memories and then its results. Those are read only after the last call."""
    calls = []
    for index, (sizes, arguments, memories) in enumerate(program.calls()):
        torch.manual_seed(index)
        with autocast(program.autocast):
            results = list(run(index, sizes, arguments))
        # Later calls may change a weight, but not what is the caller's own.
        lasting = [m.clone() if name.startswith("w") else m for name, m in zip(program.names, memories, strict=True)]
        calls.append([*lasting, *results])
    return calls


def _eager(program, after_each=None):
    function = program.function(after_each)
    # With one thread, eager may choose another convolution, and so another layout.
    with _threads(program.threads):
        return _observe(program, lambda index, sizes, arguments: function(*arguments))


def _can_be_traced(program):
    """Whether it runs on fake tensors with no part of fxdnn, as it must for any back end."""
    function = program.function()
    try:
        for _, arguments, _ in program.calls():
            with FakeTensorMode(allow_non_fake_inputs=True) as mode, autocast(program.autocast):
                function(*map(mode.from_tensor, arguments))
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
        return imported, Signature(functions(imported.module)[MAIN], imported.module)

    def runner(self, options, guarded):
        executables = {}

        def run(index, sizes, arguments):
            for symbolic in (not self._imports, False, None):
                fitting = [
                    imported
                    for imported, signature in self._imports
                    if admits(signature, arguments, exact_strides=True) is not None
                ]
                if fitting:
                    break
                self._imports.append(self._import(sizes, arguments, symbolic=symbolic and bool(sizes)))
            if id(imported := fitting[0]) not in executables:
                executables[id(imported)] = Executable(imported.module, fxdnn.Options(**options))
            executable = executables[id(imported)]
            if not guarded(index):
                executable.build().program._callers.clear()
            with _guarding(guarded(index)):
                results = imported.assemble(executable(arguments))
            self.ops |= {op.name for op in executable.build().module.walk()}
            return results

        return run

    ops = frozenset()


def _through_dynamo(program, options):
    torch.compiler.reset()
    function, weights = program.function(), {}
    compiled = torch.compile(function, backend="fxdnn", options=options, fullgraph=True)

    def run(index, sizes, arguments):
        for name, value in zip(program.names, arguments, strict=True):
            if name.startswith("w") and weights.setdefault(name, index) == index:
                torch._dynamo.mark_static_address(value, guard=False)
        with _guarding(True):
            return compiled(*arguments)

    return run


def _through_export(program, options):
    """Weights are a module's buffers. The axes whose sizes change between calls are dynamic."""
    function, module, compiled = program.function(), torch.nn.Module(), []
    inputs = [name for name in program.names if name.startswith("x")]
    declared = [program.arguments(sizes) for sizes in program.sizes]
    columns = [zip(*(arguments[name].shape for arguments in declared), strict=True) for name in inputs]
    shapes = [{axis: Dim.AUTO for axis, sizes in enumerate(column) if len(set(sizes)) > 1} for column in columns]

    def forward(given):
        return function(*(given[inputs.index(n)] if n in inputs else getattr(module, n) for n in program.names))

    def run(index, sizes, arguments):
        values = dict(zip(program.names, arguments, strict=True))
        given = [values.pop(name) for name in inputs]
        if not compiled:
            for name, value in values.items():
                module.register_buffer(name, value)
            module.forward = forward
            compiled.append(fxdnn.compile(module, (given,), dynamic_shapes=(shapes,), **options))
        with _guarding(True):
            return compiled[0](given)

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


def _exact_group_norm(x, groups, *affine):
    """Eager's scales before it centres, and so loses digits where a group's elements are all but equal."""
    exact = torch.group_norm(x.double(), groups, *(vector if vector is None else vector.double() for vector in affine))
    return torch.group_norm(x, groups, *affine).copy_(exact)


def _exact_mean(x, *axes, **keywords):
    """Eager's mean of equal elements can be off by its last bit, which is then all that centring leaves."""
    return torch.mean(x, *axes, **keywords).copy_(torch.mean(x.double(), *axes, **keywords))


def _sensitivity(program, expected):
    """For each value, how far eager's own moves when every line's result is off by its rounding."""
    generator = torch.Generator().manual_seed(0)

    def disturb(value):
        if value.dtype in _ROUNDING and value.numel() and 0 not in value.stride():
            noise = torch.randn(value.shape, generator=generator, dtype=torch.float64)
            value.add_((noise * _ROUNDING[value.dtype] * (value.abs() + value.abs().mean())).to(value.dtype))

    trials = [_eager(program, disturb) for _ in range(4)]
    with patch("torch.nn.functional.group_norm", _exact_group_norm), patch("torch.Tensor.mean", _exact_mean):
        trials.append(_eager(program))
    return [
        [max(_distance(trial[call][index], value) for trial in trials) for index, value in enumerate(values)]
        for call, values in enumerate(expected)
    ]


def _distance(a, b):
    gaps = (a.double() - b.double()).abs()[~(a.isnan() & b.isnan())].nan_to_num(torch.inf)
    return gaps.max().item() if len(gaps) else 0.0


def _matches_plain_eager(program, actual, tolerance):
    """Whether the values are eager's without its oneDNN, to which it gives some grouped weights with wrong strides."""
    with torch.backends.mkldnn.flags(enabled=False, deterministic=None, allow_tf32=None, fp32_precision=None):
        expected = _eager(program)
    found, wanted = ([value.flatten().clone() for call in calls for value in call] for calls in (actual, expected))
    return not difference(found, wanted, (), tolerance)


def _compare(program, actual, expected):
    tolerance = next(value for dtype, value in _TOLERANCES.items() if dtype in str(program))
    outcome, moves = Outcome("same"), None
    for call, (found, wanted) in enumerate(zip(actual, expected, strict=True)):
        if problem := difference(found, wanted, program.names, tolerance):
            # With no limit on finite values, all else is still compared.
            if other := difference(found, wanted, program.names, 1e30):
                kind = next((word for word in ("strides", "starts at", "differs") if word in other), "type")
                return Outcome("failed", kind, f"call {call}: {other}")
            moves = moves or _sensitivity(program, expected)
            for a, b, move in zip(found, wanted, moves[call], strict=True):
                if difference([a], [b], (), tolerance) and _distance(a, b) > 3 * move:
                    if _matches_plain_eager(program, actual, tolerance):
                        return Outcome("invalid")
                    return Outcome("failed", "differs", f"call {call}: {problem}")
            outcome = Outcome("sensitive")
    return outcome


@contextmanager
def _threads(count):
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)


@torch.no_grad()
def check(text, levels=LEVELS):
    """All calls but the last, which takes the path that users get, run with guarded buffers."""
    # If eager's first call of a transcendental function is threaded, it is now and then wrong by 5e-5.
    torch.ones(1).tanh()
    try:
        program = Program(text)
        expected = _eager(program)
    except Exception as error:
        return Outcome("invalid", detail=repr(error))
    if not all(result.isfinite().all() for values in expected for result in values[len(program.names) :]):
        return Outcome("invalid", detail="a result is not finite")
    direct, verdict = _Direct(program), "same"
    for level in levels:
        options = program.options | {"opt_level": level}
        try:
            with _threads(program.threads), _random_ways(program.ways) if program.ways else nullcontext():
                if program.entry in _ENTRIES and level == LEVELS[-1]:
                    actual = _observe(program, _ENTRIES[program.entry](program, options))
                else:
                    actual = _observe(program, direct.runner(options, lambda index: index < len(program.sizes)))
        except Exception as error:
            if not _can_be_traced(program):
                return Outcome("invalid", detail="PyTorch's fake tensors raise")
            frame = traceback.extract_tb(error.__traceback__)[-1]
            kind = f"{type(error).__name__} in {os.path.basename(frame.filename)}, {frame.name}"
            return Outcome("failed", kind, f"{str(error).strip()[:300]}", level)
        outcome = _compare(program, actual, expected)
        if outcome.verdict == "failed":
            return outcome._replace(level=level)
        verdict = outcome.verdict if verdict == "same" else verdict
    return Outcome(verdict, ops=direct.ops)
