"""Runs a module after every pass, to find the first pass, and the rule in it, that changes what it computes."""

from __future__ import annotations

import sys
from bisect import bisect_left
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import torch
from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Attribute
from xdsl.passes import ModulePass

from fxdnn.dialects import fx, kernel, onednn
from fxdnn.dialects.functions import argument_names, functions
from fxdnn.dialects.support.errors import at
from fxdnn.executable import interpret
from fxdnn.passes.engine.rules import RuleLog
from fxdnn.passes.schedule.order import Order
from fxdnn.programs import program_of
from fxdnn.support.inputs import copies
from fxdnn.support.runner import Pipeline
from fxdnn.support.text import PassFailure, cause_of
from fxdnn.tools.cli.comparing import default_tolerance, difference
from fxdnn.tools.cli.runnables import Runnable


class Fault(PassFailure):
    """What went wrong first. `kind` is the same for faults that are likely to have one cause."""

    def __init__(self, message: str, kind: str, position: int) -> None:
        super().__init__(message)
        self.kind = kind
        self.position = position
        """Which pass of the pipeline is at fault; one past the last if it is the runtime."""


def is_lowered(module: ModuleOp) -> bool:
    return any(isinstance(op, onednn.PrimitiveOp | kernel.LaunchOp) for op in module.walk())


def in_order(module: ModuleOp) -> ModuleOp:
    """The module, or a sorted copy if it has an `fx.graph`, whose ops may stand anyhow."""
    if not any(isinstance(op, fx.GraphOp) for op in module.walk()):
        return module
    Order().apply(Context(), ordered := module.clone())
    return ordered


def observe(runnable: Runnable, *, compiled: bool = False) -> list[Any]:
    """The arguments after a run on copies of them, and then the results. Unlowered IR runs on the interpreter."""
    module, arguments = in_order(runnable.module), copies(runnable.arguments)
    with torch.random.fork_rng(devices=[]):
        if compiled or is_lowered(module):
            return [*arguments, *program_of(module, runnable.function)(arguments)]
        return [*arguments, *interpret(module, *arguments, function=runnable.function)]


def _wrong_rewrite(
    before: ModuleOp, pipeline: Pipeline, context: Context, is_wrong: Callable[[ModuleOp], bool]
) -> tuple[str, Attribute] | None:
    """The rule and the place of a rewrite before which the module is right, and after which it is not."""

    def fails_with(log: RuleLog) -> bool:
        try:
            pipeline.apply(module := before.clone(), context, log=log)
        except PassFailure:
            return True
        return is_wrong(module)

    fails_with(whole := RuleLog(limit=sys.maxsize))
    limits = range(len(whole.rewrites) + 1)
    count = bisect_left(limits, True, key=lambda limit: fails_with(RuleLog(limit=limit)))
    return whole.rewrites[count - 1] if 0 < count < len(limits) else None


def check(
    runnable: Runnable,
    pipeline: Pipeline,
    context: Context,
    expected: list[Any],
    tolerance: float | None = None,
    progress: Callable[[], object] = lambda: None,
    first: str | None = None,
) -> list[Any]:
    """Rewrites the runnable's module, holding each stage to `expected`, and returns the last stage's results.

    If `expected` comes from another module, called `first`, the runnable is held to it before any pass too.
    """
    names = argument_names(functions(runnable.module)[runnable.function])
    allowed = default_tolerance(runnable.module) if tolerance is None else tolerance
    position, before = 0, runnable.module.clone()

    def hold(module: ModuleOp, culprit: str, *, compiled: bool = False) -> list[Any]:
        try:
            actual = observe(replace(runnable, module=module), compiled=compiled)
        except Exception as error:
            message = f"{culprit} leaves a module that cannot run: {cause_of(error)}"
            raise Fault(message, f"running raises {type(error).__name__}", position) from error
        if problem := difference(actual, expected, names, allowed):
            raise Fault(f"{culprit} changes the result: {problem}", "the result changes", position)
        return actual[len(names) :]

    def is_wrong(module: ModuleOp) -> bool:
        try:
            hold(module, "")
        except Fault:
            return True
        return False

    def after_pass(step: ModulePass, seconds: float) -> None:
        nonlocal position, before
        try:
            hold(runnable.module, f"the pass '{step.name}' (number {position + 1})")
        except Fault as fault:
            if found := _wrong_rewrite(before, Pipeline([step], pipeline.disabled), context, is_wrong):
                message = f"the rule '{found[0]}'{at(found[1])} in {fault}"
                raise Fault(message, f"{fault.kind} by {found[0]}", position) from fault.__cause__
            raise
        position, before = position + 1, runnable.module.clone()
        progress()

    if first:
        hold(runnable.module, f"the way here from {first}")
    try:
        pipeline.apply(runnable.module, context, after_pass=after_pass)
    except Fault:
        raise
    except PassFailure as error:
        raise Fault(str(error), f"the pass raises {type(error.__cause__).__name__}", position) from error.__cause__
    return hold(runnable.module, "the runtime", compiled=True)


def fault_in(runnable: Runnable, pipeline: Pipeline, context: Context, tolerance: float | None) -> Fault | None:
    """As `check`, against the module as it stands, which it leaves alone."""
    expected = observe(runnable)
    try:
        check(replace(runnable, module=runnable.module.clone()), pipeline, context, expected, tolerance)
    except Fault as fault:
        return fault
    return None
