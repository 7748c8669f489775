"""Calls of one program on the same memory, whose sizes grow evenly, as the steps of decoding do.

A step reads all weights, so the Python around it runs from cold caches, at a tenth of its usual speed. Here the
arguments, guards and bounds of all the calls are checked at once, and a call only adds to the sizes that grow.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch

from fxdnn.dialects.support.sizes import Bindings, evaluate
from fxdnn.dialects.support.types import TensorType
from fxdnn.runtime import openmp
from fxdnn.runtime import torch_internals as internals
from fxdnn.runtime.arguments import Signature
from fxdnn.runtime.executor.call_list import CallList
from fxdnn.runtime.executor.growing import Growing, Horizon, start_and_step
from fxdnn.runtime.executor.plan import Plan
from fxdnn.runtime.executor.torch_steps import SYMBOLS
from fxdnn.runtime.weights.cache import Prepared, WeightsChanged


def is_plain_state(threads: int) -> bool:
    """Whether a call needs nothing turned off or on around it."""
    is_altered = torch.is_grad_enabled() or torch.is_autocast_enabled("cpu") or internals.is_profiling()
    return not (is_altered or openmp.may_grant_fewer()) and torch.get_num_threads() == threads


def look_ahead(
    call_list: CallList,
    signature: Signature,
    inputs: Mapping[int, torch.Tensor],
    symbols: Bindings,
    growth: Mapping[str, int],
    most: int,
) -> tuple[int, dict[int, int]]:
    """How many calls pass all checks, and what each adds to the plan's sizes, by their numbers."""
    horizon = Horizon(most)
    sizes = {**symbols, **{name: Growing(symbols[name], step, horizon) for name, step in growth.items()}}

    def has_memory(type: Any, value: torch.Tensor) -> bool:
        assert isinstance(type, TensorType)
        room = value.untyped_storage().nbytes() - int(value.storage_offset()) * value.itemsize
        return type.symbols.isdisjoint(growth) or evaluate(type.nbytes, sizes) <= room

    try:
        values = call_list.sizes(sizes).values
        ranges = [(sizes[name], info.low, info.high) for name, info in signature.ranges.items() if name in growth]
        holds = (
            signature.unmet_guard(sizes) is None
            and all(sizes[name] > 0 for name in growth)
            and all((low is None or low <= size) and (high is None or size <= high) for size, low, high in ranges)
            and all(values[number] for number in call_list.dimensions)
            and all(has_memory(signature.types[index], value) for index, value in inputs.items())
        )
        steps = {number: start_and_step(value)[1] for number, value in enumerate(values)}
    except TypeError:
        return 0, {}
    return horizon.calls if holds else 0, {number: step for number, step in steps.items() if step}


class Series:
    """For one thread at a time. Each argument is the memory from its start, with its type's sizes in that call."""

    def __init__(
        self,
        plan: Plan,
        args: Sequence[Any],
        look_up: Callable[[], Prepared],
        prepared: Prepared,
        calls: int,
        steps: Mapping[int, int],
        release: Callable[[], None],
    ) -> None:
        self._plan, self._prepared, self._left, self._release = plan, prepared, calls, release
        self._look_up = look_up
        self._grow = plan.growing(steps, calls)
        self._registers, self._has_run = plan.registers(args, prepared), False

    def __call__(self) -> list[Any] | None:
        """The next call's results. None if the series has ended, or something has changed that it relies on."""
        plan = self._plan
        if not self._left or self._prepared.has_lost_a_weight or not is_plain_state(plan.site.threads):
            return None
        if self._has_run:
            self._grow()
        self._left, self._has_run, self._registers[SYMBOLS] = self._left - 1, True, dict(plan.site.symbols)
        return plan.results(self._registers)

    def has_same_weights(self) -> bool:
        """The check that a call leaves out: whether a weight was written, or has other memory."""
        try:
            return self._look_up() is self._prepared
        except WeightsChanged:
            return False

    def close(self) -> None:
        """Hands its plans and arena back to the program."""
        self._left, self._registers = 0, []
        release, self._release = self._release, lambda: None
        release()
