"""What `fxdnn.compile` and `fxdnn.load` return."""

from __future__ import annotations

import os
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Sequence
from itertools import count
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

import torch

from fxdnn.calls.specialization import Admission
from fxdnn.dialects.support.errors import FxdnnError
from fxdnn.dialects.support.locks import may_lock
from fxdnn.executable import Executable, last_executed_graph
from fxdnn.runtime.executor.program import fingerprint
from fxdnn.runtime.torch_internals import opaque_to_dynamo
from fxdnn.runtime.weights.cache import WeightsChanged

if TYPE_CHECKING:
    from xdsl.dialects.builtin import ModuleOp

    from fxdnn.report.report import Report

Call = tuple[tuple[Any, ...], dict[str, Any]]
_MAX_CHOICES = 4096
_MAX_TRACES_IN_A_CALL = 4


def current_autocast() -> torch.dtype | None:
    return torch.get_autocast_dtype("cpu") if torch.is_autocast_enabled("cpu") else None


def require_cpu(*targets: Any) -> None:
    """`targets` are the arguments of a `to()`."""
    for target in targets:
        place = (
            target.device if isinstance(target, torch.Tensor) else f"cuda:{target}" if type(target) is int else target
        )
        if isinstance(place, str | torch.device) and torch.device(place).type != "cpu":
            raise FxdnnError(f"a compiled model runs on the CPU, and cannot move to '{place}'")


def _repeats(flat: Sequence[Any]) -> Hashable:
    """Which of the arguments are one object."""
    last = dict(zip(map(id, flat), count()))
    return len(last) < len(flat) and tuple(map(last.get, map(id, flat)))


class Choice(NamedTuple):
    """How to run the calls whose flattened arguments have the same fingerprints."""

    executable: Executable
    arguments: Callable[[Sequence[Any]], list[Any]]
    """Makes those of `@main` from the flattened arguments, after the checks that no fingerprint can stand for."""
    results: Callable[[list[Any]], Any]
    """Makes what the model returns from the results of `@main`."""
    places: Sequence[int | None]
    """Where each flattened argument stands among those of `@main`, if it does."""
    finish: Callable[[Any, tuple[Any, ...], dict[str, Any]], Any] | None = None
    """Gets that result and the call's own arguments, to write to one of them."""
    admission: Admission | None = None
    """Tells whether it also holds for other sizes."""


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

    @abstractmethod
    def explain(self, /, *args: Any, profile: bool = False, **kwargs: Any) -> Report:
        """What runs where and why: for these arguments, or without any for the latest call or else the example.

        With `profile` it also times each op, and leaves the arguments and the model's state as they were.
        """

    def forward(self, /, *args: Any, **kwargs: Any) -> Any:
        return self(*args, **kwargs)

    def eval(self) -> Self:
        return self

    def to(self, *args: Any, **kwargs: Any) -> Self:
        """Takes only the CPU. A compiled module has the module's own `to` instead."""
        require_cpu(*(targets := (*args, *kwargs.values())))
        if any(isinstance(target, torch.dtype | torch.memory_format | torch.Tensor) for target in targets):
            raise FxdnnError("this compiled model has no module to convert; convert the module, and compile that")
        return self


class Dispatcher(CompiledModel):
    """Takes arguments that nest in one way, and remembers which executable runs each shape of them."""

    _FOLLOWS_A_MODEL: ClassVar[bool] = False

    def __init__(self) -> None:
        self._choices: dict[Hashable, Choice] = {}
        self._choosing = threading.Lock()
        self._latest: Executable | None = None

    @opaque_to_dynamo
    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        flat = self._flatten(args, kwargs)
        fingerprints = tuple(map(fingerprint, flat))
        key = current_autocast(), fingerprints, len(flat) > 1 and _repeats(flat)
        for _ in range(_MAX_TRACES_IN_A_CALL):
            try:
                choice = self._choices.get(key) or self._chosen(flat, fingerprints, key)
                executable, arguments, results, places, finish, _ = choice
                self._latest = executable
                result = results(executable(arguments(flat), dict(zip(places, fingerprints))))  # noqa: B905  (slower)
                return result if finish is None else finish(result, args, kwargs)
            except WeightsChanged:  # Raised before anything ran.
                if not self._FOLLOWS_A_MODEL:
                    raise
            self._catch_up((args, kwargs))
        raise FxdnnError(
            "what the model reads keeps changing while it is traced, perhaps in another thread; "
            'pass such values as tensors, or use torch.compile(model, backend="fxdnn")'
        )

    def _chosen(self, flat: Sequence[Any], fingerprints: Sequence[Hashable], key: Any = None) -> Choice:
        """Chooses, and remembers that under the key."""
        any_sizes = key and (key[0], key[2])
        with may_lock(), self._choosing:
            # Mostly the latest choice holds, and only the sizes are new.
            choice = self._choices.get(any_sizes)
            if choice is None or not (choice.admission and choice.admission.admits(flat, fingerprints)):
                choice = self._choose(flat, fingerprints)
            if len(self._choices) >= _MAX_CHOICES:
                self._choices.clear()
            if key is not None:
                self._choices[key] = self._choices[any_sizes] = choice
            return choice

    def _prepared(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Executable, list[Any]]:
        """What this call would run, and the arguments of its `@main`."""
        self._catch_up((args, kwargs))
        flat = self._flatten(args, kwargs)
        choice = self._chosen(flat, tuple(map(fingerprint, flat)))
        return choice.executable, choice.arguments(flat)

    def explain(self, /, *args: Any, profile: bool = False, **kwargs: Any) -> Report:
        from fxdnn.report.explaining import make_report  # A loaded model starts without it.

        if not (args or kwargs or profile):
            return make_report((self._latest or self._for_example()).build())
        executable, arguments = self._prepared(args, kwargs)
        return make_report(executable.build(), arguments, profile=profile)

    @abstractmethod
    def _flatten(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Sequence[Any]: ...

    @abstractmethod
    def _choose(self, flat: Sequence[Any], fingerprints: Sequence[Hashable]) -> Choice:
        """Finds or compiles a specialization for the present autocast state, or raises. One thread at a time."""

    @abstractmethod
    def _for_example(self) -> Executable: ...

    def _catch_up(self, call: Call | None = None) -> None:
        """Traces the model again if there is one, and it has changed."""
