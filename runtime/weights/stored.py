"""Keeps tensors in the disk cache, and maps them, so that all processes share their pages."""

from __future__ import annotations

import ctypes
import mmap
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple
from weakref import WeakValueDictionary

import torch
from xxhash import xxh3_128_hexdigest

from fxdnn.runtime import disk_cache

_WORTH_A_FILE = 16 << 10
_PADDING = bytes(512)
"""Vector code may read a little past a tensor's end, which must not be the end of the mapping."""
_Bytes = ctypes.c_char * (1 << 48)

_MAPPINGS: WeakValueDictionary[tuple[str, int], torch.UntypedStorage] = WeakValueDictionary()
"""By path and inode. Nothing writes to them, so all of a process's models share them."""


class Record(NamedTuple):
    dtype: torch.dtype
    layout: tuple[int, tuple[int, ...], tuple[int, ...]]
    """The offset, the shape and the strides."""
    nbytes: int
    data: str | bytes
    """The name of a file, or a small tensor's own bytes."""


def can_store(value: Any) -> bool:
    plain = type(value) is torch.Tensor and value.layout is torch.strided and value.is_cpu
    return plain and not (value.is_neg() or value.is_conj() or value.is_quantized or value.is_nested)


class TensorStore:
    """The tensors of one saved model."""

    def __init__(self, key: str) -> None:
        self._group = disk_cache.Group(key)

    def keep(self, tensor: torch.Tensor, name: str | None = None) -> Record:
        """Without a name, tensors with equal bytes are one file. Only `fetch` tells whether the disk took it."""
        storage = tensor.untyped_storage()
        data = memoryview(_Bytes.from_address(storage.data_ptr()))[: storage.nbytes()] if storage.nbytes() else b""
        layout = int(tensor.storage_offset()), tuple(tensor.shape), tensor.stride()
        if len(data) < _WORTH_A_FILE:
            return Record(tensor.dtype, layout, len(data), bytes(data))
        file = xxh3_128_hexdigest(data) if name is None else "named-" + xxh3_128_hexdigest(ascii(name).encode())
        self._group.add(file, [data, _PADDING])
        return Record(tensor.dtype, layout, len(data), file)

    def fetch(self, records: Sequence[Record]) -> list[torch.Tensor] | None:
        """Tensors that must not be written. None if a file is missing, or has another length."""
        if any(isinstance(record.data, str) for record in records) and not self._group.use():
            return None
        tensors = []
        with torch.inference_mode(False):
            for dtype, layout, nbytes, data in records:
                if isinstance(data, bytes):
                    storage = torch.UntypedStorage(nbytes, device="cpu")
                    ctypes.memmove(storage.data_ptr(), data, nbytes)
                elif (mapping := self._mapping(data, nbytes + len(_PADDING))) is None:
                    return None
                else:
                    storage = mapping[:nbytes]
                tensors.append(torch.empty(0, dtype=dtype, device="cpu").set_(storage, *layout))
        return tensors

    def _mapping(self, name: str, size: int) -> torch.UntypedStorage | None:
        if (file := self._group.find(name, size)) is None:
            return None
        if (mapping := _MAPPINGS.get(file)) is None:
            try:
                mapping = _MAPPINGS[file] = torch.UntypedStorage.from_file(file[0], False, size)  # type: ignore[assignment]
            except RuntimeError:  # It was evicted just now.
                return None
        return mapping


def _advise(tensors: Iterable[torch.Tensor], advice: str) -> None:
    """Only of mappings: dropping the pages of other memory would lose what they hold."""
    if hasattr(mmap, advice):
        mappings = {mapping.data_ptr(): mapping for mapping in _MAPPINGS.values()}
        for address in mappings.keys() & {tensor.untyped_storage().data_ptr() for tensor in tensors}:
            size = ctypes.c_size_t(mappings[address].nbytes())
            ctypes.CDLL(None).madvise(ctypes.c_void_p(address), size, getattr(mmap, advice))


def drop_pages(tensors: Iterable[torch.Tensor]) -> None:
    """Takes mapped tensors out of this process's resident memory until they are read again."""
    _advise(tensors, "MADV_DONTNEED")


def read_sparsely(tensors: Iterable[torch.Tensor]) -> None:
    """Keeps the system from reading ahead in mapped tensors."""
    _advise(tensors, "MADV_RANDOM")
