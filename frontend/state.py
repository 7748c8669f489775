"""Follows a module after it was traced: where its weights are now, and whether it is still the same module."""

from __future__ import annotations

import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from operator import getitem, is_
from typing import Any

import torch

from fxdnn.dialects.locks import may_lock
from fxdnn.frontend.subclasses import Parts
from fxdnn.frontend.torch_internals import children_of, hooks_of, is_subclass, module_registry, parameters_and_buffers

_REAL = {torch.Tensor, torch.nn.Parameter}
_TRACING = threading.RLock()
_unchanged: object | None = object()
"""None during a trace, and a new object after each."""


@contextmanager
def tracing() -> Iterator[None]:
    """While PyTorch traces a module it puts fake weights and its own hooks there, which no other thread may see."""
    global _unchanged
    with may_lock(), _TRACING:
        outermost = _unchanged is not None
        try:
            _unchanged = None
            yield
        finally:
            _unchanged = object() if outermost else None


def is_tracing() -> bool:
    return _unchanged is None


def _find(root: torch.nn.Module | None, path: str) -> tuple[Any, str] | None:
    *parents, name = path.split(".")
    for place, parent in enumerate(parents):
        if is_subclass(whole := getattr(root, parent, None)):
            return Parts(whole), path.split(".", place + 1)[-1]
        root = children_of(root).get(parent) if root is not None else None
    registry = None if root is None else module_registry(root, name)
    return None if registry is None else (registry, name)


class LiveState:
    """Reads each weight from its module on every call, since `load_state_dict(assign=True)` replaces them."""

    def __init__(self, model: torch.nn.Module | None, state: Mapping[str, Any]) -> None:
        self.names = list(state)
        self.in_module: list[str] = []
        """The names that the module has a place for. One from a closure, or made while tracing, has none."""
        places = []
        for path, value in state.items():
            found = _find(model, path)
            if found and isinstance(found[0][found[1]], torch.Tensor):
                self.in_module.append(path)
                places.append(found)
            else:
                places.append(({path: value}, path))
        self._registries, self._keys = [place[0] for place in places], [place[1] for place in places]
        modules = list(model.modules()) if model is not None else []
        settings = [(vars(module), "training") for module in modules]
        registries = (registry for module in modules for registry in parameters_and_buffers(module))
        # A subclass's own attributes decided what was traced, so another one is traced again.
        settings += [(r, name) for r in registries for name in r if r[name] is None or is_subclass(r[name])]
        self._owners, self._names = [setting[0] for setting in settings], [setting[1] for setting in settings]
        self._settings = list(map(getitem, self._owners, self._names))
        self._containers: list[Any] = [part for module in modules for part in (children_of(module), *hooks_of(module))]
        self._contents = [part.copy() for part in self._containers]
        first: dict[int, int] = {}
        twins = ((index, first.setdefault(id(value), index)) for index, value in enumerate(self._read()))
        self._ties = [(index, twin) for index, twin in twins if index != twin]

    def _read(self) -> list[Any]:
        return list(map(getitem, self._registries, self._keys))

    def weights(self) -> list[Any] | None:
        """The weights now; None if a submodule, a hook or a mode changed, or weights came, went or were untied."""
        before = _unchanged
        weights = self._checked()
        if (before is not None and before is _unchanged) or (
            weights is not None and _REAL.issuperset(map(type, weights))
        ):
            return weights
        with may_lock(), _TRACING:
            return self._checked()

    def _checked(self) -> list[Any] | None:
        try:
            weights = self._read()
            if self._containers != self._contents or not all(
                map(is_, map(getitem, self._owners, self._names), self._settings)
            ):
                return None
        except KeyError:
            return None
        return None if self._ties and any(weights[i] is not weights[twin] for i, twin in self._ties) else weights
