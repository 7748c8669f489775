"""Tells whether weights still hold the same values.

A weight's version is the hash of its bytes. Where all writes must go through PyTorch, a mark on the storage says that
the last hash still holds. All other memory is hashed on every call.
"""

from __future__ import annotations

import ctypes
import math
import time
import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import cache, cached_property
from typing import NamedTuple
from weakref import WeakKeyDictionary

import torch
from xxhash import xxh3_128_intdigest

from fxdnn.dialects.support.words import Words
from fxdnn.runtime.torch_internals import WriteMark, base_of, read_address, tensors_on
from fxdnn.runtime.weights.mapped_files import Mapping, file_state, private_mappings

# Another thread may have taken its pointer before the mark was set, and still be writing. So a mark counts only after
# some seconds: a few more if the storage is known to be written, and more for a large one.
_SETTLING, _SETTLING_AFTER_WRITE, _SETTLING_PER_BYTE = 0.1, 1.0, 1e-8
_WORTH_A_WARNING = 16 << 20
_Bytes = ctypes.c_char * (1 << 48)

_MEMORIES: WeakKeyDictionary[torch.UntypedStorage, _Memory] = WeakKeyDictionary()
_epoch = object()
"""Replaced before any mark is set, since programs that share a weight must each learn that it was cleared."""


def _new_epoch() -> None:
    global _epoch
    _epoch = object()


def refresh_weights() -> None:
    """Makes every compiled model read its weights again. Only a write through a raw pointer needs this."""
    _MEMORIES.clear()
    _new_epoch()


def _span(weight: torch.Tensor) -> tuple[int, int]:
    last = sum((size - 1) * stride for size, stride in zip(weight.shape, weight.stride(), strict=True))
    return read_address(weight), (last + 1) * weight.itemsize


def _hash(address: int, nbytes: int) -> int:
    return xxh3_128_intdigest(memoryview(_Bytes.from_address(address))[:nbytes])


class _Memory:
    """What all programs know of one storage."""

    def __init__(self, storage: torch.UntypedStorage) -> None:
        self.mark = WriteMark(storage)
        self.file: bytes | None = None
        self.file_state: tuple[int, ...] = ()
        self.has_changed = False
        self._first_hashes: dict[tuple[int, int], int] = {}
        self._marking = object()
        self._foreign_at: int | None = None
        self._hashes: dict[tuple[int, int], int] = {}
        self._settled_at, self._settling = math.inf, _SETTLING

    @property
    def is_marked(self) -> bool:
        return self._settled_at < math.inf

    def marking(self) -> object | None:
        """The same object for as long as nothing asks to write. None if something has, or could write unasked."""
        is_intact = self.is_marked and self.mark.is_set and not (self.file and file_state(self.file) != self.file_state)
        return self._marking if is_intact else None

    def _read(self, span: tuple[int, int]) -> int:
        version = _hash(*span)
        if self._first_hashes.setdefault(span, version) != version:
            self.has_changed = True
        return version

    def _find_file(self, address: int, mappings: Callable[[], list[Mapping]]) -> None:
        if self.mark.is_allocated_by_torch:
            self.file = self._foreign_at = None
        elif self._foreign_at != address:
            self.file = next((mapping.path for mapping in mappings() if address in mapping.addresses), None)
            self._foreign_at = address

    def _mark_again(self, weight: torch.Tensor, owners: int, mappings: Callable[[], list[Mapping]]) -> None:
        storage = weight.untyped_storage()
        self._settled_at, self._hashes, self._marking = math.inf, {}, object()
        self._find_file(storage_address(weight), mappings)
        # `numpy()` leaves a storage not resizable, as `torch.load` does.
        may_have_view = not storage.resizable() and tensors_on(storage) > owners
        if may_have_view or not (self.file or self.mark.is_allocated_by_torch):
            return
        _new_epoch()
        self.file_state = file_state(self.file) if self.file else ()
        if self.mark.set():
            self._settled_at = time.monotonic() + self._settling + storage.nbytes() * _SETTLING_PER_BYTE
            self._settling = _SETTLING_AFTER_WRITE

    def version(self, weight: torch.Tensor, owners: int, mappings: Callable[[], list[Mapping]]) -> tuple[int, bool]:
        """The weight's hash, and whether that holds for as long as the mark does."""
        if self.marking() is None:
            self._mark_again(weight, owners, mappings)
        span, hashes = _span(weight), self._hashes
        if time.monotonic() < self._settled_at:
            return self._read(span), False
        if span not in hashes:
            hashes[span] = self._read(span)
        return hashes[span], True


def storage_address(tensor: torch.Tensor) -> int:
    """Unlike the storage's `data_ptr`, this does not count as a write."""
    address = read_address(tensor)
    return address and address - int(tensor.storage_offset()) * tensor.itemsize


def _memory_of(weight: torch.Tensor) -> _Memory:
    storage = weight.untyped_storage()
    return _MEMORIES.get(storage) or _MEMORIES.setdefault(storage, _Memory(storage))


@cache
def _warn_of_hashing() -> None:
    warnings.warn(
        "fxdnn: every call reads this model's weights to see if they changed, since NumPy or another process could "
        "write to them unnoticed. If none needs to, set `p.data = p.data.clone()` for each parameter.",
        stacklevel=2,
    )


class _Shortcut(NamedTuple):
    """While all of this holds, only the `hashed` weights can have changed."""

    epoch: object
    marks: Words
    all_set: bytes
    files: list[bytes]
    file_states: list[tuple[int, ...]]
    hashed: list[int]

    def holds(self) -> bool:
        # The epoch comes last: a mark that another thread has just set again shows in it.
        return (
            self.marks.read() == self.all_set
            and (not self.files or list(map(file_state, self.files)) == self.file_states)
            and self.epoch is _epoch
        )


class Watch:
    """The values that some of a program's weights have now. It holds no weight, and takes no lock."""

    def __init__(self, weights: Sequence[torch.Tensor], watched: Iterable[int]) -> None:
        self._watched = [index for index in watched if weights[index].numel()]
        tensors = {id(tensor): tensor for weight in weights for tensor in (weight, base_of(weight))}
        owners = Counter(map(_memory_of, tensors.values()))
        self._owners = [owners[_memory_of(weight)] for weight in weights]
        self._versions: dict[int, int] = {}
        self._shortcut = _Shortcut(None, Words([]), b"", [], [], [])
        self.is_unchanged(weights)
        unmarked = (weights[index] for index in self._watched if not _memory_of(weights[index]).is_marked)
        if sum(weight.nbytes for weight in unmarked) >= _WORTH_A_WARNING:
            _warn_of_hashing()

    def reading(self, weights: Sequence[torch.Tensor], indices: Sequence[int]) -> Reading:
        """Of some watched weights, right after the watch was made."""
        just_read = {index: self._versions[index] for index in self._shortcut.hashed}
        return Reading(self, [weights[index] for index in indices], list(map(just_read.get, indices)))

    def is_unchanged(self, weights: Sequence[torch.Tensor]) -> bool:
        """For weights with the addresses and layouts of the first ones."""
        epoch, shortcut = _epoch, self._shortcut
        holds = shortcut.holds()
        if holds and not shortcut.hashed:
            return True
        hashed, mappings = [], cache(private_mappings)
        for index in shortcut.hashed if holds else self._watched:
            version, is_kept = _memory_of(weights[index]).version(weights[index], self._owners[index], mappings)
            if self._versions.setdefault(index, version) != version:
                return False
            if not is_kept:
                hashed.append(index)
        if not holds or hashed != shortcut.hashed:
            marked = {_memory_of(weights[index]) for index in set(self._watched).difference(hashed)}
            all_set = (marks := WriteMark.words(memory.mark for memory in marked)).read()
            files = {memory.file: memory.file_state for memory in marked if memory.file}
            if all(memory.mark.is_set for memory in marked):  # Else another thread has just written.
                self._shortcut = _Shortcut(epoch, marks, all_set, [*files], [*files.values()], hashed)
        return True


def _hash_of(weight: torch.Tensor) -> int:
    return _hash(*_span(weight)) if weight.numel() else 0


class Reading:
    """Weights that are about to be prepared, and their hashes, by which a result may outlive this process."""

    def __init__(self, watch: Watch, weights: list[torch.Tensor], just_read: list[int | None]) -> None:
        self.watch, self.weights, self._just_read = watch, weights, just_read
        self._markings = self._markings_now()

    def _memories(self) -> list[_Memory]:
        return [_memory_of(weight) for weight in self.weights if weight.numel()]

    def _markings_now(self) -> list[object | None]:
        return [memory.marking() for memory in self._memories()]

    @cached_property
    def hashes(self) -> list[int]:
        """Freshly read, whatever the marks say: a new program sees even what a raw pointer wrote."""
        return [known or _hash_of(weight) for weight, known in zip(self.weights, self._just_read, strict=True)]

    @property
    def has_changed_before(self) -> bool:
        return any(memory.has_changed for memory in self._memories())

    def still_holds(self) -> bool:
        """Whether the weights had these hashes all the while.

        Hashing again shows a write that began before the marks were set, and the marks show one that was undone.
        """
        if None in self._markings or self.hashes != list(map(_hash_of, self.weights)):
            return False
        return self._markings == self._markings_now()
