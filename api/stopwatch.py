"""Times the candidates of `autotune=True` on this machine, and remembers the results between processes."""

from __future__ import annotations

import json
import statistics
from collections.abc import Callable, Mapping
from functools import partial
from importlib.metadata import version

import torch
from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp

from fxdnn.catalog import DIALECTS
from fxdnn.dialects.functions import MAIN, WEIGHT, argument_attribute, functions, hints
from fxdnn.dialects.support.types import size_in_bytes
from fxdnn.lowering.tuning import EXAMPLE
from fxdnn.passes.schedule.hoist import Hoist
from fxdnn.programs import program_of, runnable_copy
from fxdnn.runtime import disk_cache, openmp
from fxdnn.runtime.jit import compiler
from fxdnn.runtime.onednn.dnnl import library
from fxdnn.support.inputs import complete_arguments
from fxdnn.support.timing import seconds_for, take_turns

_BEYOND_ANY_CACHE = 1 << 26


class HostStopwatch:
    """In a model, a layer finds its input in the cache, but the other layers have pushed its weights out."""

    def __init__(self, model: ModuleOp) -> None:
        sizes = hints(model)
        weights = (f.args[index] for f in functions(model).values() for index in argument_attribute(f, WEIGHT))
        nbytes = sum(size_in_bytes(weight.type, sizes) for weight in weights)
        self._other_bytes = min(1 << nbytes.bit_length() >> 1, _BEYOND_ANY_CACHE)
        onednn = library()
        versions = version("fxdnn"), version("torch"), onednn and onednn.version
        self._conditions = f"{versions} {compiler.machine()} {openmp.team_size()} {self._other_bytes}"

    def __call__(self, modules: Mapping[str, ModuleOp]) -> Mapping[str, float]:
        key = "\n".join(["timings", self._conditions, *(f"{name}\n{_text(m)}" for name, m in modules.items())])
        if (stored := disk_cache.load(key)) is not None:
            return json.loads(stored)
        with torch.inference_mode(False), torch.no_grad(), torch.device("cpu"):
            times = self._measure({name: _timer(module) for name, module in modules.items()})
        disk_cache.store(key, json.dumps(times).encode())
        return times

    def _measure(self, timers: Mapping[str, Callable[[Callable[[], object]], float]]) -> dict[str, float]:
        others = torch.ones(self._other_bytes // 4, dtype=torch.float32)
        turns = {name: partial(timer, others.sum) for name, timer in timers.items()}
        samples = take_turns(turns, fewest=5, most=25, seconds=0.2)
        return {name: statistics.quantiles(seconds, n=4)[0] for name, seconds in samples.items()}


def _text(module: ModuleOp) -> str:
    """Another package's op says nothing of its code, which may change under one version."""
    is_ours = all(op.dialect_name() in (*DIALECTS, "builtin", "func") for op in module.walk())
    return str(module) if is_ours else f"{module}\n{runnable_copy(module)}"


def _timer(module: ModuleOp) -> Callable[[Callable[[], object]], float]:
    """Times one call, after the given function has disturbed the caches."""
    Hoist().apply(Context(), module)
    main = functions(module)[MAIN]
    # The result then lies in the arena, as it would inside a model, and not in new pages.
    main.body.block.last_op.operands = []  # type: ignore[union-attr]
    main.update_function_type()
    program, arguments = program_of(module), complete_arguments(module, MAIN, {}, {})
    for index, text in argument_attribute(main, EXAMPLE).items():
        numbers, argument = torch.tensor(json.loads(text)), arguments[index]
        filled = numbers[torch.arange(argument.numel()) % len(numbers)].view(argument.shape)
        argument.copy_(filled)
    weights = argument_attribute(main, WEIGHT)
    inputs = [argument for index, argument in enumerate(arguments) if index not in weights]
    program(arguments)

    def seconds(disturb: Callable[[], object]) -> float:
        disturb()
        for tensor in inputs:
            tensor.amax()
        return seconds_for(lambda: program(arguments))

    return seconds
