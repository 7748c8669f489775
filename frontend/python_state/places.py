"""The places in which Python state lies. Each remembers what it held when it was found."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable
from contextlib import suppress
from typing import Any

import torch

from fxdnn.frontend.torch_internals import has_storage, outside_trace, storage_key

MISSING: Any = object()
ATOMS = frozenset({type(None), bool, int, float, complex, str, bytes, range, slice, torch.dtype, torch.device})


def same(a: Any, b: Any) -> bool:
    """Whether no program could tell them apart, but by `is`."""
    if a is b or type(a) is not type(b):
        return a is b
    if type(a) in (tuple, torch.Size):
        return len(a) == len(b) and all(map(same, a, b))
    return type(a) in ATOMS and (repr(a) == repr(b) if type(a) is float else a == b)


class Place:
    """`holder` is an object whose references change whenever the place does, if there is one."""

    def __init__(self, holder: Any, label: str) -> None:
        self.holder, self.label = holder, label
        self.first = self.get()

    def get(self) -> Any:
        raise NotImplementedError

    def put(self, value: Any) -> None:
        raise NotImplementedError

    def has_changed(self) -> bool:
        return not same(self.get(), self.first)


class Entry(Place):
    """One key of a dict, which may be the attributes of an object or of the class `owner`."""

    def __init__(self, holder: dict[Any, Any], key: Any, label: str, owner: type | None = None) -> None:
        self.key, self.owner = key, owner
        super().__init__(holder, label)

    def get(self) -> Any:
        return dict.get(self.holder, self.key, MISSING)

    def put(self, value: Any) -> None:
        if self.owner is not None:
            _assign(type, self.owner, self.key, value)
        elif value is MISSING:
            self.holder.pop(self.key, None)
        else:
            self.holder[self.key] = value


class Keys(Place):
    """Which keys a dict has, and in what order."""

    def get(self) -> Any:
        return tuple(self.holder.keys())

    def put(self, value: Any) -> None:
        entries = {key: self.holder[key] for key in value if key in self.holder}
        for key in self.get():
            if key not in entries:
                del self.holder[key]
        if list(self.holder) != list(entries):
            self.holder.clear()
            self.holder.update(entries)

    def added(self) -> list[Any]:
        known = set(self.first)
        return [value for key, value in self.holder.items() if key not in known]


class Items(Place):
    """What a list, a deque or a set holds."""

    def get(self) -> Any:
        return tuple(self.holder)

    def put(self, value: Iterable[Any]) -> None:
        self.holder.clear()
        (self.holder.update if isinstance(self.holder, set) else self.holder.extend)(value)


class Field(Place):
    """An attribute that lies in no dict: a slot, a cell's contents, a function's code."""

    def __init__(self, holder: Any, name: str, label: str) -> None:
        self._name = name
        super().__init__(holder, label)

    def get(self) -> Any:
        try:
            return object.__getattribute__(self.holder, self._name)
        except (AttributeError, ValueError):  # An empty cell raises the latter.
            return MISSING

    def put(self, value: Any) -> None:
        _assign(object, self.holder, self._name, value)


class Setting(Place):
    """What only a function can read."""

    def __init__(self, get: Callable[[], Any], put: Callable[[Any], Any] | None, label: str) -> None:
        self.get, self._put = get, put  # type: ignore[method-assign]
        super().__init__(None, label)

    def put(self, value: Any) -> None:
        if self._put is not None:
            self._put(value)


def memory_of(tensor: Any) -> Hashable:
    """Equal for a tensor and its `.data`."""
    if not (isinstance(tensor, torch.Tensor) and has_storage(tensor)):
        return id(tensor)
    return storage_key(tensor), tensor.storage_offset(), tensor.shape, tensor.stride(), tensor.dtype, tensor.is_conj()


def contents(tensor: torch.Tensor) -> tuple[Any, ...]:
    with outside_trace():
        values = tensor.detach().resolve_conj().resolve_neg().flatten().clone(memory_format=torch.contiguous_format)
        return tensor.shape, tensor.dtype, values.view(torch.uint8).numpy().tobytes()


def _assign(base: Any, owner: Any, name: str, value: Any) -> None:
    if value is not MISSING:
        base.__setattr__(owner, name, value)
    else:
        with suppress(AttributeError):
            base.__delattr__(owner, name)
