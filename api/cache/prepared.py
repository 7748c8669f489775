"""Keeps the results of `@prepare`, and maps them."""

from __future__ import annotations

import pickle
import weakref
from collections import defaultdict
from functools import cached_property
from typing import Any

from xxhash import xxh3_128_hexdigest

from fxdnn.cache import keys
from fxdnn.cache.builds import StoredBuild
from fxdnn.dialects.functions import PREPARE
from fxdnn.runtime import disk_cache
from fxdnn.runtime.executor.program import Program
from fxdnn.runtime.weights.cache import all_shared, borrows
from fxdnn.runtime.weights.stored import TensorStore, can_store
from fxdnn.runtime.weights.watching import Reading, Watch, storage_address

WORTH_KEEPING = 16 << 20
"""Fewer bytes of live weights are packed about as soon as they are hashed and mapped."""

_WRITERS: defaultdict[str, list[weakref.ref[Watch]]] = defaultdict(list)
"""By program, the versions of live weights that this process wrote. Each lives for as long as it is in use."""
_SIZES: dict[str, int] = {}
"""By group, the bytes of live weights that this process found or wrote."""


class Place:
    """Where the cache has what one build makes of some weights. Those of one `group` share equal files."""

    def __init__(self, conditions: str, build: StoredBuild, group: str, weights: object) -> None:
        self._key = f"prepared {conditions} {keys.arithmetic()} {group} {build.digest} {weights}"
        self._store = TensorStore(group)

    def find(self) -> list[Any] | None:
        if (data := disk_cache.load(self._key)) is None:
            return None
        if (values := self._store.fetch(pickle.loads(data))) is None:
            disk_cache.remove(self._key)  # Padding may hold other bytes next time, and so give a file another name.
        return values

    def keep(self, values: list[Any]) -> list[Any]:
        """The same values, mapped if the disk took them."""
        if not all(map(can_store, values)) or not keys.source_is_unchanged():
            return values
        disk_cache.store(self._key, pickle.dumps(list(map(self._store.keep, values))))
        # A process that started at the same time may have been first, and all should map the same files.
        return self.find() or values


class LivePreparation:
    """Stands for `@prepare` where the weights may change. It knows them by their hashes."""

    def __init__(self, conditions: str, build: StoredBuild) -> None:
        self._conditions, self._build = conditions, build

    @cached_property
    def _program(self) -> Program:
        return Program(self._build.runnable(), PREPARE)

    def __call__(self, reading: Reading) -> list[Any]:
        group = xxh3_128_hexdigest(f"live {sorted(set(reading.hashes))}".encode())
        place = Place(self._conditions, self._build, group, reading.hashes)
        if (values := place.find()) is None:
            values = self._program.prepare(reading.weights)
            if not self._should_keep(values, reading, group):
                return values
            _SIZES[group] = _nbytes(values)
            _WRITERS[self._build.digest].append(weakref.ref(reading.watch))
            values = place.keep(values)
        else:
            _SIZES[group] = _nbytes(values)
        # A graph that takes some other weights has another group, and should still map no second copy.
        return all_shared(values, reading.weights)

    def _should_keep(self, values: list[Any], reading: Reading, group: str) -> bool:
        # Weights that were written to, or that take the place of others, will likely not stay either.
        if reading.has_changed_before or any(writer() is None for writer in _WRITERS[self._build.digest]):
            return False
        storages = set(map(storage_address, reading.weights))
        if not all(can_store(value) and not borrows(value, storages) for value in values):
            return False
        # More would push out what the next process needs first, and every process would write.
        sizes = _SIZES | {group: _nbytes(values)}
        return 2 * sum(sizes.values()) <= disk_cache.limit() and reading.still_holds()


def _nbytes(values: list[Any]) -> int:
    return sum(value.untyped_storage().nbytes() for value in values)
