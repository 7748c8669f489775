"""Runs passes on a module, for the entry points and the commands alike."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass
from xdsl.utils.exceptions import PassFailedException

from fxdnn.passes.engine.rules import RuleLog, recording
from fxdnn.support.dumps import Dumper
from fxdnn.support.text import PassFailure, cause_of, verify


@contextmanager
def _failing_as(what: str, caught: type[Exception] = Exception) -> Iterator[None]:
    try:
        yield
    except caught as error:
        vars(error).pop("__notes__", None)  # xDSL puts the whole module there.
        raise PassFailure(f"{what}: {cause_of(error)}") from error


@dataclass(frozen=True)
class Pipeline:
    passes: Sequence[ModulePass]
    disabled: frozenset[str] = frozenset()
    """The rules that are not tried."""
    dump_dir: str | os.PathLike[str] | None = None
    trusted: Collection[str] = ()
    """The passes after which the module is not verified. If one crashes, the error is not made an `FxdnnError`."""
    dumped_too: ModulePass | None = None
    """A pass that the caller runs later, on a copy. The dumps end with its result."""

    def apply(
        self,
        module: ModuleOp,
        context: Context,
        *,
        verify_each: bool = True,
        after_pass: Callable[[ModulePass, float], None] = lambda step, seconds: None,
        log: RuleLog | None = None,
    ) -> RuleLog:
        """Rewrites a verified module in place."""
        log = log or RuleLog()
        log.disabled = self.disabled
        dumper = Dumper(self.dump_dir) if self.dump_dir else None
        if dumper:
            dumper.write("input", module)
        for step in self.passes:
            start, trusted = time.perf_counter(), step.name in self.trusted
            caught = PassFailedException if trusted else Exception
            with recording(log), _failing_as(f"the pass '{step.name}' failed", caught):
                step.apply(context, module)
            seconds = time.perf_counter() - start
            if dumper:
                dumper.write(step.name, module)
            if verify_each and not trusted:
                with _failing_as(f"the pass '{step.name}' left invalid IR"):
                    verify(module)
            after_pass(step, seconds)
        if dumper and self.dumped_too:
            self.dumped_too.apply(context, copy := module.clone())
            dumper.write(self.dumped_too.name, copy)
        return log
