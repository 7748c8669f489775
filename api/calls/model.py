"""What `fxdnn.compile` and `fxdnn.load` return."""

from __future__ import annotations

import os
from abc import ABC, abstractmethod
from typing import Any

from xdsl.dialects.builtin import ModuleOp

from fxdnn.executable import Build, last_executed_graph
from fxdnn.report.explaining import make_report
from fxdnn.report.report import Report


class CompiledModel(ABC):
    """A model, compiled for inference. Call it as you would the model. `fxdnn.compile` and `fxdnn.load` make one."""

    @abstractmethod
    def __call__(self, /, *args: Any, **kwargs: Any) -> Any: ...

    @abstractmethod
    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the program and its weights, as they are now, to a file for `fxdnn.load`."""

    def graph_for(self, /, *args: Any, **kwargs: Any) -> ModuleOp:
        """Runs the model, and returns the lowered module that ran."""
        self(*args, **kwargs)
        graph = last_executed_graph()
        assert graph is not None
        return graph

    def explain(self, /, *args: Any, profile: bool = False, **kwargs: Any) -> Report:
        """What runs where and why: for these arguments, or without any for the latest call or else the example.

        With `profile` it also times each op, and leaves the arguments and the model's state as they were.
        """
        if not (args or kwargs or profile):
            return make_report(self._latest_build())
        return make_report(*self._build_for(args, kwargs), profile=profile)

    @abstractmethod
    def _latest_build(self) -> Build: ...

    @abstractmethod
    def _build_for(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Build, list[Any]]:
        """What this call would run, and the arguments of its `@main`."""
