"""Follows a module after it was traced: where its weights are now, and whether it is still the same module."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Mapping
from operator import getitem
from typing import Any

import torch

from fxdnn.dialects.support.locks import may_lock
from fxdnn.frontend.python_state import tracing
from fxdnn.frontend.python_state.guard import Guard
from fxdnn.frontend.python_state.places import Entry, memory_of
from fxdnn.frontend.python_state.reads import Reads
from fxdnn.frontend.python_state.side_effects import Run
from fxdnn.frontend.subclasses import Parts
from fxdnn.frontend.torch_internals import children_of, is_subclass, module_registry

_REAL = {torch.Tensor, torch.nn.Parameter}


def _find(root: torch.nn.Module | None, path: str) -> tuple[Any, str] | None:
    *parents, name = path.split(".")
    for place, parent in enumerate(parents):
        if is_subclass(whole := getattr(root, parent, None)):
            return Parts(whole), path.split(".", place + 1)[-1]
        root = children_of(root).get(parent) if root is not None else None
    registry = None if root is None else module_registry(root, name)
    return None if registry is None else (registry, name)


def _tensors_read(run: Run | None) -> dict[Hashable, list[tuple[Any, Any]]]:
    """By their memory, the tensors that a trace found in dicts."""
    found = defaultdict(list)
    for place in run.reads.places.values() if run else ():
        if isinstance(place, Entry) and type(value := place.get()) in _REAL:
            found[memory_of(value)].append((place.holder, place.key))
    return found


def _originals(reads: Reads) -> dict[Hashable, torch.Tensor]:
    """Export holds a parameter's `.data`, which would not follow it to other memory. Of aliases, the one used wins."""
    used = (tensor for key, tensor in reads.tensors.items() if key in reads.operands)
    return {memory_of(tensor): tensor for tensor in (*reads.operands.values(), *reads.tensors.values(), *used)}


class LiveState:
    """Reads each weight from its place on every call, since `load_state_dict(assign=True)` replaces them."""

    def __init__(self, model: torch.nn.Module | None, state: Mapping[str, Any], run: Run | None = None) -> None:
        self.names, self.filled = list(state), run.filled if run else None
        self.in_module: list[str] = []
        """The names that have a place. One from a list or a closure's variable, or made while tracing, has none."""
        places, elsewhere = [], _tensors_read(run)
        originals = _originals(run.reads) if run else {}
        for path, value in state.items():
            found = _find(model, path)
            if not (found and isinstance(found[0][found[1]], torch.Tensor)):
                found = next(iter(elsewhere.get(memory_of(value), ())), None)
            if found:
                self.in_module.append(path)
            places.append(found or ({path: originals.get(memory_of(value), value)}, path))
        # The trace cannot tell through which of its places it read a tensor, so they must go on holding one.
        known = {(id(holder), key) for holder, key in places}
        for holder, key in places.copy():
            for twin, name in elsewhere.get(memory_of(holder[key]), ()):
                if (id(twin), name) not in known and twin[name] is holder[key]:
                    known.add((id(twin), name))
                    places.append((twin, name))
        self._registries, self._keys = [place[0] for place in places], [place[1] for place in places]
        self._guard = None
        if run is not None:
            in_program = set(map(memory_of, state.values()))
            for tensor in run.reads.operands.values():
                if memory_of(tensor) not in in_program:
                    run.reads.became_constant(tensor)
            # A subclass's own attributes decided what was traced, as did a tensor whose values Python read.
            free = (p for p in places if not is_subclass(value := p[0][p[1]]) and id(value) not in run.reads.places)
            self._guard = Guard(run.reads, run.scratch, {(id(holder), key) for holder, key in free})
        first: dict[int, int] = {}
        twins = ((index, first.setdefault(id(value), index)) for index, value in enumerate(self._read()))
        self._ties = [(index, twin) for index, twin in twins if index != twin]

    def _read(self) -> list[Any]:
        return list(map(getitem, self._registries, self._keys))

    def weights(self) -> list[Any] | None:
        """The weights now; None if Python state that the trace read changed, or weights came, went or were untied."""
        before = tracing.unchanged
        weights = self._checked(before is None)
        if (before is not None and before is tracing.unchanged) or (
            weights is not None and _REAL.issuperset(map(type, weights))
        ):
            return weights
        with may_lock(), tracing.LOCK:
            return self._checked()

    def _checked(self, during_trace: bool = False) -> list[Any] | None:
        try:
            if self._guard and not self._guard.holds(during_trace):
                return None
            weights = self._read()
        except (KeyError, RuntimeError):  # The latter if another thread is changing a dict.
            return None
        if self._ties:
            if any(weights[i] is not weights[twin] for i, twin in self._ties):
                return None
            del weights[len(self.names) :]
        return weights
