"""Keeps what `@prepare` computed for as long as its weights live and stay unchanged."""

from __future__ import annotations

import ctypes
import threading
import weakref
from collections.abc import Callable, Hashable, Sequence
from functools import cache
from typing import Any

import torch
from torch.optim.optimizer import register_optimizer_step_post_hook

from fxdnn.dialects.errors import FxdnnError
from fxdnn.dialects.locks import may_lock
from fxdnn.runtime.torch_internals import is_subclass, version_of

_address_of = torch.Tensor.data_ptr
_CACHES: weakref.WeakSet[WeightCache] = weakref.WeakSet()
_SHARED: weakref.WeakValueDictionary[Hashable, torch.Tensor] = weakref.WeakValueDictionary()
_WORTH_SHARING = 1 << 14
_SAMPLES = 61


class WeightsChanged(FxdnnError):
    """A weight no longer has the shape, dtype or strides that the program was compiled for."""


def storage_address(tensor: torch.Tensor) -> int:
    return tensor.untyped_storage().data_ptr()


def _shared(value: Any) -> Any:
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


class Prepared:
    """One version of one set of weights. It holds none of them."""

    def __init__(self, weights: Sequence[torch.Tensor], watched: Sequence[torch.Tensor]) -> None:
        self.values: list[Any] = []
        self.repacked: dict[Any, torch.Tensor] = {}
        """Weights in the other layouts that some shapes need."""
        self.token = object()
        self.storages = {storage_address(weight) for weight in weights} - {0}
        self.references: list[weakref.ref[Any]] = []
        self._addresses = list(map(_address_of, weights))
        self._versioned = None
        if any(weight.is_inference() for weight in weights):
            self._versioned = [index for index, weight in enumerate(weights) if not weight.is_inference()]
        self._versions = self._versions_of(weights)
        # A training batch norm updates its statistics and leaves their version alone, so their bytes are compared.
        self._statistics = [
            (ctypes.c_char * (((len(vector) - 1) * vector.stride(0) + 1) * vector.itemsize)).from_address(
                vector.data_ptr()
            )
            for vector in watched
            if vector.dim() == 1 and len(vector) and vector.is_floating_point() and not vector.requires_grad
        ]
        self._contents = b"".join(self._statistics)

    def _versions_of(self, weights: Sequence[torch.Tensor]) -> list[int]:
        return list(map(version_of, weights if self._versioned is None else map(weights.__getitem__, self._versioned)))

    def is_current(self, weights: Sequence[torch.Tensor]) -> bool:
        return (
            list(map(_address_of, weights)) == self._addresses
            and self._versions_of(weights) == self._versions
            and b"".join(self._statistics) == self._contents
        )


class WeightCache:
    """One graph serves every instance of a class, so there is an entry for each set of weights."""

    def __init__(
        self, check: Callable[[Sequence[Any]], None], prepare: Callable[[Sequence[Any]], list[Any]], used: Sequence[int]
    ) -> None:
        """`check` raises for unfit weights. `prepare` takes those of them whose indices are `used`."""
        self._check, self._prepare, self._used = check, prepare, used
        self._entries: dict[tuple[int, ...], Prepared] = {}
        self._lock = threading.Lock()
        self.preparations = 0
        if used:
            _watch_optimizers()
        _CACHES.add(self)

    def lookup(self, weights: Sequence[Any]) -> Prepared:
        key = tuple(map(id, weights))
        entry = self._entries.get(key)
        if entry is not None and entry.is_current(weights):
            return entry
        with may_lock(), self._lock:
            entry = self._entries.get(key)
            if entry is None or not entry.is_current(weights):
                # The old values go before the new ones come.
                del entry
                self._entries.pop(key, None)
                entry = self._entries[key] = self._make(key, weights)
            return entry

    def _make(self, key: tuple[int, ...], weights: Sequence[Any]) -> Prepared:
        self._check(weights)
        used = [weights[index] for index in self._used]
        entry, owner = Prepared(weights, used), weakref.ref(self)

        def forget(_: object) -> None:
            if (cache := owner()) is not None:
                cache._entries.pop(key, None)

        # `model.half().float()` may give a weight new memory at the old address, and no new version.
        storages = [weight.untyped_storage() for weight in weights]
        entry.references = [weakref.ref(watched, forget) for watched in (*weights, *storages)]
        with torch.inference_mode(False), torch.no_grad():
            entry.values = list(map(_shared, self._prepare(used)))
        self.preparations += 1
        return entry

    def forget(self, storages: set[int] | None = None) -> None:
        for key, entry in list(self._entries.items()):
            if storages is None or not storages.isdisjoint(entry.storages):
                self._entries.pop(key, None)


def refresh_weights() -> None:
    """Makes every compiled model read its weights again on its next call.

    This is needed only after an edit that PyTorch does not count: through `.data`, a NumPy view, or on a
    tensor made under `inference_mode`.
    """
    for weights in list(_CACHES):
        weights.forget()


def _after_optimizer_step(optimizer: torch.optim.Optimizer, *_: Any) -> None:
    """Fused optimizers write without changing the version."""
    if torch.compiler.is_compiling():
        return
    parameters = (parameter for group in optimizer.param_groups for parameter in group["params"])
    storages = {storage_address(p) for p in parameters if p.is_cpu and p.layout == torch.strided and not is_subclass(p)}
    for weights in list(_CACHES):
        weights.forget(storages)


@cache
def _watch_optimizers() -> None:
    register_optimizer_step_post_hook(_after_optimizer_step)
