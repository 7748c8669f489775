"""Keeps what `@prepare` computed for as long as its weights live and stay unchanged."""

from __future__ import annotations

import threading
import weakref
from collections.abc import Callable, Collection, Hashable, Sequence
from typing import Any

import torch

from fxdnn.dialects.support.errors import FxdnnError
from fxdnn.dialects.support.locks import may_lock
from fxdnn.dialects.support.words import addresses_of
from fxdnn.runtime.torch_internals import layout_guard, read_address, snapshot
from fxdnn.runtime.weights.stored import can_store
from fxdnn.runtime.weights.watching import Reading, Watch, storage_address

_SHARED: weakref.WeakValueDictionary[Hashable, torch.Tensor] = weakref.WeakValueDictionary()
_WORTH_SHARING = 1 << 14
_SAMPLES = 61
_WORTH_A_SNAPSHOT = 32

Preparation = Callable[[Reading], list[Any]]


class WeightsChanged(FxdnnError):
    """A weight no longer has the shape, dtype or strides that the program was compiled for."""


def shared(value: Any) -> Any:
    """A prepared value, or an equal one that some program holds already, as a model's several graphs do.

    The bytes are compared, not their origins, so that a new program never inherits a stale value.
    """
    plain = type(value) is torch.Tensor and value.layout is torch.strided and not (value.is_neg() or value.is_conj())
    in_words = plain and value.is_contiguous() and not (value.nbytes % 8 or value.storage_offset())
    if not in_words or value.nbytes < _WORTH_SHARING:
        return value
    data = value.view(-1).view(torch.int64)
    key = value.dtype, value.shape, value.stride(), *data[:: len(data) // _SAMPLES | 1].tolist()
    known = _SHARED.get(key)
    if known is not None and torch.equal(known.view(-1).view(torch.int64), data):
        return known
    _SHARED[key] = value
    return value


def borrows(value: Any, storages: Collection[int]) -> bool:
    """Whether it lies in one of the weights' storages, and so changes with them. It must not be shared or stored."""
    return can_store(value) and value.numel() > 0 and storage_address(value) in storages


def all_shared(values: Sequence[Any], weights: Sequence[torch.Tensor]) -> list[Any]:
    storages = set(map(storage_address, weights))
    return [value if borrows(value, storages) else shared(value) for value in values]


class Prepared:
    """One version of one set of weights. It holds none of them."""

    def __init__(self, weights: Sequence[torch.Tensor], used: Sequence[int]) -> None:
        self.values: list[Any] = []
        self.repacked: dict[Any, torch.Tensor] = {}
        """Prepared values in the other layouts that some shapes need."""
        self.token = object()
        self.has_lost_a_weight = False
        self.storages = {storage_address(weight) for weight in weights} - {0}
        self.references: list[weakref.ref[Any]] = []
        self.tensors = list(map(id, weights))
        self.watch = Watch(weights, used)


class WeightCache:
    """One graph serves every instance of a class, so there is an entry for each set of weights, by their addresses."""

    def __init__(self, check: Callable[[Sequence[Any]], None], prepare: Preparation, used: Sequence[int]) -> None:
        """`check` raises for unfit weights. `prepare` takes those of them whose indices are `used`."""
        self._check, self._prepare, self._used = check, prepare, used
        self._are_as_checked: Callable[..., bool] = lambda *weights: False
        self._entries: dict[tuple[int, ...], Prepared] = {}
        self._latest: tuple[bytes, Callable[[], bool] | None, tuple[int, ...]] = b"", None, ()
        """Which tensors came last, whether they are still as they were, and their key."""
        self._lock = threading.Lock()

    def _checked_key(self, weights: Sequence[Any]) -> tuple[int, ...]:
        if not self._are_as_checked(*weights):
            self._check(weights)
            self._are_as_checked = layout_guard(weights)
        return tuple(map(read_address, weights))

    def _remembered_key(self, weights: Sequence[Any]) -> tuple[int, ...]:
        tensors, (latest, is_same, key) = addresses_of([*weights]), self._latest
        if tensors == latest and is_same and is_same():
            return key
        key, is_same = self._checked_key(weights), None
        if tensors == latest and (is_same := snapshot(weights)):
            key = self._checked_key(weights)  # Another thread may have changed one before the snapshot.
        self._latest = tensors, is_same, key
        return key

    def lookup(self, weights: Sequence[Any]) -> Prepared:
        key = self._checked_key(weights) if len(weights) < _WORTH_A_SNAPSHOT else self._remembered_key(weights)
        entry = self._entries.get(key)
        if entry is not None and entry.watch.is_unchanged(weights):
            return entry
        stale = entry and entry.token
        with may_lock(), self._lock:
            entry = self._entries.get(key)
            if entry is None or entry.token is stale or not entry.watch.is_unchanged(weights):
                # The old values go before the new ones come, also where the same tensors have new memory.
                del entry
                tensors = list(map(id, weights))
                for old in [key, *(old for old, kept in list(self._entries.items()) if kept.tensors == tensors)]:
                    self._entries.pop(old, None)
                entry = self._entries[key] = self._make(key, weights)
            return entry

    def _make(self, key: tuple[int, ...], weights: Sequence[Any]) -> Prepared:
        entry, owner = Prepared(weights, self._used), weakref.ref(self)
        made = weakref.ref(entry)

        def forget(_: object) -> None:
            if (held := made()) is not None:
                held.has_lost_a_weight = True
            if (cache := owner()) is not None:
                cache._entries.pop(key, None)

        # Of the storages, since `swap_tensors` refuses a tensor that has a weak reference.
        entry.references = [weakref.ref(weight.untyped_storage(), forget) for weight in weights]
        entry.values = self._prepare(entry.watch.reading(weights, self._used))
        return entry
