"""Follows a module after it was traced: where its weights are now, and whether it is still the same module."""

from __future__ import annotations

from collections.abc import Mapping
from operator import attrgetter, getitem
from typing import Any

import torch

from fxdnn.frontend.torch_internals import children_of, module_registry

_is_training = attrgetter("training")


def _find(root: torch.nn.Module | None, path: str) -> tuple[dict[str, Any], str] | None:
    *parents, name = path.split(".")
    for parent in parents:
        root = children_of(root).get(parent) if root is not None else None
    registry = None if root is None else module_registry(root, name)
    return None if registry is None else (registry, name)


class LiveState:
    """Reads each weight from its module on every call, since `load_state_dict(assign=True)` replaces them."""

    def __init__(self, model: torch.nn.Module | None, state: Mapping[str, Any]) -> None:
        self.names = list(state)
        places = []
        for path, value in state.items():
            found = _find(model, path)
            # A tensor from a closure, or one made while tracing, has no place in the module.
            places.append(found if found and isinstance(found[0][found[1]], torch.Tensor) else ({path: value}, path))
        self._registries, self._keys = [place[0] for place in places], [place[1] for place in places]
        self._modules = list(model.modules()) if model is not None else []
        self._modes = list(map(_is_training, self._modules))
        self._containers = [children for module in self._modules if (children := children_of(module))]
        self._children = [dict(children) for children in self._containers]
        first: dict[int, int] = {}
        twins = ((index, first.setdefault(id(value), index)) for index, value in enumerate(self._read()))
        self._ties = [(index, twin) for index, twin in twins if index != twin]

    def _read(self) -> list[Any]:
        return list(map(getitem, self._registries, self._keys))

    def weights(self) -> list[Any] | None:
        """The weights now; None if a submodule was replaced, a mode switched, or weights untied or removed."""
        if self._containers != self._children or list(map(_is_training, self._modules)) != self._modes:
            return None
        try:
            weights = self._read()
        except KeyError:
            return None
        return weights if all(weights[index] is weights[twin] for index, twin in self._ties) else None
