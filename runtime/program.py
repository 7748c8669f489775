"""Runs a function of a module, at any stage of lowering."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Callable, Hashable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from operator import itemgetter
from typing import Any

import torch
from xdsl.dialects.builtin import ModuleOp

from fxdnn.dialects.base import SignatureOp
from fxdnn.dialects.errors import FxdnnError
from fxdnn.dialects.functions import MAIN, PREPARE, functions, referenced_functions
from fxdnn.dialects.types import ScalarType, TensorType
from fxdnn.runtime import kernels, side_by_side  # noqa: F401  (they register how their ops run)
from fxdnn.runtime import torch_internals as internals
from fxdnn.runtime.arena import ALIGNMENT
from fxdnn.runtime.arguments import Signature
from fxdnn.runtime.native import Site
from fxdnn.runtime.plan import Entry, Observer, Plan
from fxdnn.runtime.schedule import Schedule
from fxdnn.runtime.tensors import empty, mismatch, type_of
from fxdnn.runtime.weights import Prepared, WeightCache, WeightsChanged, storage_address

MAX_PLANS = 64


def fingerprint(value: Any) -> Hashable:
    """All that a plan assumes of an argument."""
    if not isinstance(value, torch.Tensor):
        return repr(value) if isinstance(value, int | float | str) else value.__class__
    if value.layout is not torch.strided or value.is_nested:
        return value.layout
    return value.shape, value.stride(), value.dtype, value.is_cpu, value.is_neg(), value.is_conj(), value.__class__


def _selector(indices: Sequence[int]) -> Callable[[Sequence[Any]], Sequence[Any]]:
    return itemgetter(*indices) if len(indices) > 1 else lambda items: [items[index] for index in indices]


@dataclass
class _Workspace:
    """What one caller needs: plans, and the arena that they share."""

    plans: OrderedDict[Hashable, tuple[Plan, dict[str, Any] | None]] = field(default_factory=OrderedDict)
    """With each plan, the symbols if the arguments must first be copied into other strides."""
    arena: torch.Tensor | None = None

    def attach(self, plan: Plan) -> None:
        with torch.inference_mode(False):
            if self.arena is None or len(self.arena) < plan.arena_bytes:
                for other, _ in self.plans.values():
                    other.attach(None)
                self.arena = None
                self.arena = empty(TensorType.of("ui8", (max(plan.arena_bytes, ALIGNMENT),)))
            plan.attach(self.arena)


def _named_in_profiler(entry: Entry) -> AbstractContextManager[Any]:
    return torch.profiler.record_function(f"fxdnn::{entry.op.name}")


class Program:
    """Any number of threads may call it at once. It takes the module over: give it a copy."""

    def __init__(self, module: ModuleOp, name: str = MAIN) -> None:
        table = functions(module)
        if name not in table:
            raise FxdnnError(f"the module has no function @{name}")
        self._module = module
        self._schedule = schedule = Schedule(module, name)
        self.signature = signature = Signature(table[name], module)
        weights = set(schedule.weights)
        typed = (i for i, type in enumerate(signature.types) if isinstance(type, TensorType | ScalarType))
        self._inputs = [index for index in typed if index not in weights]
        self._select_inputs = _selector(self._inputs)
        kinds: dict[Any, int] = {}
        self._kinds = [kinds.setdefault(signature.types[index], len(kinds)) for index in self._inputs]
        self._select_weights = _selector(schedule.weights)
        self._workspaces: list[_Workspace] = []
        called = (name for op in schedule.ops for name in referenced_functions(op))
        self._subprograms = {name: Program(module, name) for name in dict.fromkeys(called)}
        self.plan_misses = 0

        # These close over no `self`, so that a program is freed as soon as it is dropped.
        def check(values: Sequence[Any]) -> None:
            for index, value in zip(schedule.weights, values, strict=True):
                type = signature.types[index]
                if not isinstance(type, TensorType) or type.symbols:
                    raise FxdnnError(f"the weight '{signature.names[index]}' must be a tensor of a fixed shape")
                if (problem := mismatch(value, type)) or type_of(value) != type:
                    problem = problem or f"has strides {list(value.stride())}, expected {list(type.strides)}"
                    raise WeightsChanged(f"the weight '{signature.names[index]}' {problem}")

        call, position = (
            schedule.prepare_call,
            {schedule.arguments[index]: i for i, index in enumerate(schedule.weights)},
        )
        prepare = Program(module, PREPARE).run_once if call else lambda values: []
        self.weights = WeightCache(check, prepare, [position[operand] for operand in call.operands] if call else [])  # type: ignore[index]

    def __call__(
        self, args: Sequence[Any], outer: dict[str, Any] | None = None, observer: Observer | None = None
    ) -> list[Any]:
        """The function's results. `outer` has the symbols of a calling function."""
        if torch.is_autocast_enabled("cpu"):
            with internals.autocast_disabled():
                return self(args, outer, observer)
        if not torch.is_grad_enabled():
            return self._run(args, outer, observer)
        internals.set_grad_enabled(False)
        try:
            return self._run(args, outer, observer)
        finally:
            internals.set_grad_enabled(True)

    def run_once(self, args: Sequence[Any]) -> list[Any]:
        """Runs, and keeps no plan or arena."""
        try:
            return self(args)
        finally:
            self._workspaces.clear()

    def _run(self, args: Sequence[Any], outer: dict[str, Any] | None, observer: Observer | None) -> list[Any]:
        if len(args) != len(self.signature.types):
            self.signature.bind(args, {})
        prepared = self.weights.lookup(self._select_weights(args))
        key = (
            torch.get_num_threads(),
            tuple(outer.items()) if outer else (),
            *map(fingerprint, self._select_inputs(args)),
        )
        try:
            workspace = self._workspaces.pop()
        except IndexError:
            workspace = _Workspace()
        try:
            plan, conform = workspace.plans.get(key) or self._plan(workspace, key, args, outer or {})
            workspace.plans.move_to_end(key)
            if plan.arena is None:
                workspace.attach(plan)
            if observer is None and internals.is_profiling():
                observer = _named_in_profiler
            if conform is None and not self._schedule.written:
                return plan.run(args, prepared, observer)
            return self._run_carefully(plan, args, prepared, conform, observer)
        finally:
            self._workspaces.append(workspace)

    def _run_carefully(
        self,
        plan: Plan,
        args: Sequence[Any],
        prepared: Prepared,
        conform: dict[str, Any] | None,
        observer: Observer | None,
    ) -> list[Any]:
        """For arguments that are written, or that have other strides than their types."""
        written = [index for index in self._schedule.written if isinstance(self.signature.types[index], TensorType)]
        for index in written:
            if storage_address(args[index]) in prepared.storages:
                name = self.signature.names[index]
                raise FxdnnError(f"argument '{name}' may be written, but shares memory with a weight; pass a copy")
        if conform is None:
            results = plan.run(args, prepared, observer)
        else:
            with self.signature.conformed(args, conform) as conformed:
                results = plan.run(conformed, prepared, observer)
        return results

    def _plan(
        self, workspace: _Workspace, key: tuple[Any, ...], args: Sequence[Any], outer: dict[str, Any]
    ) -> tuple[Plan, dict[str, Any] | None]:
        # The weights are checked already, and one input stands for all with its type and fingerprint.
        alike = zip(self._kinds, key[2:], strict=True)
        distinct = sorted(dict(reversed(list(zip(alike, self._inputs, strict=True)))).values())
        symbols = self.signature.bind(args, outer, distinct)
        if guard := self.signature.unmet_guard(symbols):
            raise FxdnnError(f"the program is right only where {guard}, and these arguments give {symbols}")
        plans, threads = workspace.plans, torch.get_num_threads()
        # A plan that can follow the sizes does so, or else gives way to one with more room.
        resizable = next((old for old in reversed(plans) if plans[old][0].is_resizable(threads)), None)
        plan = None if resizable is None else plans.pop(resizable)[0]
        if plan is None or not plan.resize(symbols):
            site = Site(self._module, symbols, threads)
            plan = Plan(self._schedule, site, self._subprograms.__getitem__, grows=plan is not None)
        self.plan_misses += 1
        if len(plans) >= MAX_PLANS:
            plans.popitem(last=False)
        plans[key] = plan, None if self.signature.fits_exactly(args, symbols, distinct) else symbols
        return plans[key]

    @property
    def ops(self) -> Sequence[SignatureOp]:
        """The ops that a call runs, in order."""
        return self._schedule.ops

    @property
    def last_plan(self) -> Plan | None:
        """The plan of the latest call that has returned."""
        plans = self._workspaces[-1].plans if self._workspaces else None
        return next(reversed(plans.values()))[0] if plans else None
