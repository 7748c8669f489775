"""Runs a bufferized function of a module."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Callable, Hashable, Mapping, Sequence
from contextlib import AbstractContextManager, suppress
from functools import partial
from operator import itemgetter
from typing import Any

import torch
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation

from fxdnn.dialects.buffer import MemoryPlan
from fxdnn.dialects.functions import MAIN, PREPARE, functions, hints, referenced_functions
from fxdnn.dialects.kernel import LaunchOp
from fxdnn.dialects.support.base import SignatureOp
from fxdnn.dialects.support.errors import FxdnnError
from fxdnn.dialects.support.locks import may_lock
from fxdnn.dialects.support.types import ScalarType, TensorType
from fxdnn.runtime import forking, openmp  # noqa: F401  (some only register handlers or ops)
from fxdnn.runtime import torch_internals as internals
from fxdnn.runtime.arguments import Signature
from fxdnn.runtime.executor.call_list import CallList
from fxdnn.runtime.executor.commands import CommandList
from fxdnn.runtime.executor.counters import counts
from fxdnn.runtime.executor.guarded_plan import plan_classes
from fxdnn.runtime.executor.plan import Observer, Plan
from fxdnn.runtime.executor.series import Series, is_plain_state, look_ahead
from fxdnn.runtime.jit import kernels  # noqa: F401  (some only register handlers or ops)
from fxdnn.runtime.native import Site, is_native
from fxdnn.runtime.onednn import side_by_side  # noqa: F401  (some only register handlers or ops)
from fxdnn.runtime.reference.interpreter import measured
from fxdnn.runtime.size_reader import SizeReader
from fxdnn.runtime.tensors import mismatch, type_of
from fxdnn.runtime.weights.cache import Preparation, Prepared, WeightCache, WeightsChanged, all_shared
from fxdnn.runtime.weights.watching import storage_address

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


def prepared_from(call: Operation | None) -> list[int] | None:
    """The positions of the arguments that a call of `@prepare` takes."""
    return None if call is None else [operand.index for operand in call.operands]  # type: ignore[attr-defined]


class _Caller:
    """What one caller needs: plans, and the workspace that they share."""

    def __init__(self, call_list: CallList) -> None:
        workspace_class, self.plan_class = plan_classes()
        self.workspace = workspace_class(call_list)
        self.plans: OrderedDict[Hashable, tuple[Plan, dict[str, Any] | None]] = OrderedDict()
        """With each plan, the symbols if the arguments must first be copied into other strides."""


def _named_in_profiler(op: SignatureOp) -> AbstractContextManager[Any]:
    name = f"kernel.{op.kernel.name}" if isinstance(op, LaunchOp) else op.name
    return torch.profiler.record_function(f"fxdnn::{name}")


def _preparation(module: ModuleOp) -> Preparation:
    program = Program(module, PREPARE)
    return lambda reading: program.prepare(reading.weights)


class Program:
    """Any number of threads may call it at once. It takes the module over: give it a copy."""

    def __init__(self, module: ModuleOp, name: str = MAIN, prepared: list[Any] | Preparation | None = None) -> None:
        """`prepared` takes the place of `@prepare`: a function, or its results if the weights never change."""
        table = functions(module)
        if name not in table:
            raise FxdnnError(f"the module has no function @{name}")
        self._module, self._is_counted = module, name == MAIN
        self._memory_plan = memory_plan = MemoryPlan(table[name], is_native)
        self.signature = signature = Signature(table[name], module)
        weights = set(memory_plan.weights)
        typed = (i for i, type in enumerate(signature.types) if isinstance(type, TensorType | ScalarType))
        self._inputs = tuple(index for index in typed if index not in weights)
        self._written = [index for index in memory_plan.written if isinstance(signature.types[index], TensorType)]
        self._reader = SizeReader(signature, self._inputs)
        self._select_weights = _selector(memory_plan.weights)
        self._callers: list[_Caller] = []
        called = (name for op in memory_plan.ops for name in referenced_functions(op))
        self._call_list = CallList(
            memory_plan, {name: Program(module, name) for name in dict.fromkeys(called)}.__getitem__
        )

        self._measures = [
            (op.binds[0], op.function.name, Program(module, op.function.name), [value.index for value in op.values])  # type: ignore[attr-defined]
            for op in memory_plan.measures
        ]

        # These close over no `self`, so that a program is freed as soon as it is dropped.
        def check(values: Sequence[Any]) -> None:
            for index, value in zip(memory_plan.weights, values, strict=True):
                type = signature.types[index]
                if not isinstance(type, TensorType) or type.symbols:
                    raise FxdnnError(f"the weight '{signature.names[index]}' must be a tensor of a fixed shape")
                if (problem := mismatch(value, type)) or type_of(value) != type:
                    problem = problem or f"has strides {list(value.stride())}, expected {list(type.strides)}"
                    raise WeightsChanged(f"the weight '{signature.names[index]}' {problem}")

        if isinstance(prepared, list) or (used := prepared_from(memory_plan.prepare_call)) is None:
            values = prepared if isinstance(prepared, list) else []
            self.weights = WeightCache(check, lambda reading: values, [])
        else:
            position = {index: i for i, index in enumerate(memory_plan.weights)}
            self.weights = WeightCache(check, prepared or _preparation(module), [position[index] for index in used])

    def __call__(
        self,
        args: Sequence[Any],
        outer: dict[str, Any] | None = None,
        observer: Observer | None = None,
        known: Mapping[int | None, Hashable] = {},
    ) -> list[Any]:
        """The function's results. `outer` has the symbols of a calling function.

        `known` has the fingerprints that the caller has taken already, by the argument's position.
        """
        if torch.is_autocast_enabled("cpu"):
            with internals.autocast_disabled():
                return self(args, outer, observer, known)
        if openmp.may_grant_fewer():
            # oneDNN would leave the share of each missing thread unwritten.
            with openmp.using_threads(openmp.team_size()):
                return self(args, outer, observer, known)
        if len(args) != len(self.signature.types):
            self.signature.bind(args, {})
        for symbol, name, measure, indices in self._measures:
            outer = {**(outer or {}), symbol: measured(name, measure([args[index] for index in indices]))}
        key: Any = [torch.get_num_threads(), repr(outer) if outer else ""]
        for index in self._inputs:
            key.append(known.get(index) or fingerprint(args[index]))
        key, caller, records_gradients = tuple(key), None, torch.is_grad_enabled()
        try:
            if records_gradients:
                internals.set_grad_enabled(False)
            prepared = self.weights.lookup(self._select_weights(args))
            caller = self._take_caller()
            if (found := caller.plans.get(key)) is None:
                found = self._plan(caller, key, args, outer or {})
            else:
                caller.plans.move_to_end(key)
                counts.hits += self._is_counted
            plan, conform = found
            if observer is None and internals.is_profiling():
                observer = _named_in_profiler
            if self._written:
                self._check_written(args, prepared)
            if conform is None:
                return plan.run(args, prepared, observer)
            with self.signature.conformed(args, conform) as conformed:
                return plan.run(conformed, prepared, observer)
        finally:
            if records_gradients:
                internals.set_grad_enabled(True)
            if caller is not None:
                self._callers.append(caller)

    def series(self, args: Sequence[Any], growth: Mapping[str, int], most: int) -> Series | None:
        """Up to `most` calls, from one on these arguments on, in which some symbols grow by so much each time.

        None unless those reach only generated kernels and offsets. The weights are checked only now.
        """
        threads, fixed = torch.get_num_threads(), self._call_list.fixed_symbols
        if self._measures or fixed is None or not fixed.isdisjoint(growth) or not is_plain_state(threads):
            return None
        if (symbols := self._reader.read([fingerprint(args[index]) for index in self._inputs])) is None:
            return None
        look_up = partial(self.weights.lookup, self._select_weights(args))
        self._check_written(args, prepared := look_up())
        caller = self._take_caller()
        with may_lock():
            plan = Plan(caller.workspace, Site(self._module, symbols, threads))
        inputs = {index: args[index] for index in self._inputs}
        calls, steps = look_ahead(self._call_list, self.signature, inputs, symbols, growth, most)
        if calls < 2 or caller.plan_class is not Plan:
            self._callers.append(caller)
            return None
        counts.misses += self._is_counted
        caller.plans.pop(None, None)
        caller.plans[None] = plan, None  # For reports.
        return Series(plan, args, look_up, prepared, calls, steps, partial(self._callers.append, caller))

    def _take_caller(self) -> _Caller:
        try:
            return self._callers.pop()
        except IndexError:
            return _Caller(self._call_list)

    def prepare(self, weights: Sequence[Any]) -> list[Any]:
        """Runs as `@prepare` does: it keeps no plan or arena, and shares the results that another program has too."""
        try:
            with torch.inference_mode(False), torch.no_grad():
                return all_shared(self(weights), weights)
        finally:
            self._callers.clear()

    def compile_ahead(self) -> None:
        """Makes the machine code that a call at typical sizes would, and runs nothing."""
        site = Site(self._module, hints(self._module), torch.get_num_threads())
        with may_lock():
            for kind in self._call_list.kinds:
                with suppress(FxdnnError):  # It may be of these sizes alone, and a call that has them raises it.
                    CommandList(kind, site)

    def _check_written(self, args: Sequence[Any], prepared: Prepared) -> None:
        for index in self._written:
            if storage_address(args[index]) in prepared.storages:
                name = self.signature.names[index]
                raise FxdnnError(f"argument '{name}' may be written, but shares memory with a weight; pass a copy")

    def _plan(
        self, caller: _Caller, key: tuple[Any, ...], args: Sequence[Any], outer: dict[str, Any]
    ) -> tuple[Plan, dict[str, Any] | None]:
        fingerprints, conform = key[2:], None  # The weights are checked already.
        if (symbols := self._reader.read(fingerprints)) is not None and not outer.keys() & symbols.keys():
            symbols = outer | symbols
        else:
            distinct = self.signature.distinct(self._inputs, fingerprints)
            symbols = self.signature.bind(args, outer, distinct)
            conform = None if self.signature.fits_exactly(args, symbols, distinct) else symbols
        if (outer or conform is not None) and (guard := self.signature.unmet_guard(symbols)):
            raise FxdnnError(f"the program is right only where {guard}, and these arguments give {symbols}")
        with may_lock():
            plan = caller.plan_class(caller.workspace, Site(self._module, symbols, torch.get_num_threads()))
        counts.misses += self._is_counted
        if len(caller.plans) >= MAX_PLANS:
            caller.plans.popitem(last=False)
        found = caller.plans[key] = plan, conform
        return found

    @property
    def ops(self) -> Sequence[SignatureOp]:
        """The ops that a call runs, in order."""
        return self._memory_plan.ops

    @property
    def last_plan(self) -> Plan | None:
        """The plan of the latest call that has returned."""
        plans = self._callers[-1].plans if self._callers else None
        return next(reversed(plans.values()))[0] if plans else None
