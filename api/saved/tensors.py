"""Tensors with any strides and ties, as the plain and separate ones that safetensors holds."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import torch

from fxdnn.dialects.support.errors import FxdnnError
from fxdnn.dialects.support.types import ORDINARY, TensorType, size_in_bytes
from fxdnn.runtime.tensors import TORCH_DTYPES, type_of


def _view(memory: torch.Tensor, entry: Mapping[str, Any]) -> torch.Tensor:
    tensor = torch.empty(0, dtype=TORCH_DTYPES[entry["dtype"]], device="cpu")
    return tensor.set_(memory.untyped_storage(), entry["offset"], entry["shape"], entry["strides"])


def _entry(tensor: torch.Tensor, memory: str, offset: int) -> dict[str, Any]:
    layout = {"shape": list(tensor.shape), "strides": list(tensor.stride()), "offset": offset}
    return {"memory": memory, "dtype": type_of(tensor).dtype, **layout}


def _start(tensor: torch.Tensor) -> int:
    return int(tensor.storage_offset()) * tensor.itemsize


def _bytes(tensor: torch.Tensor) -> torch.Tensor:
    """The bytes of a tensor's elements along a new last axis, each once. Not every dtype can be copied."""
    shape = [min(size, 1) if step == 0 else size for size, step in zip(tensor.shape, tensor.stride(), strict=True)]
    return tensor.as_strided(shape, tensor.stride()).unsqueeze(-1).view(torch.uint8)


def pack(tensors: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, torch.Tensor]]:
    """The manifest's `tensors`, and a memory for each group that shares one. What none of them shows is left out."""
    from fxdnn.frontend.importer.trace import is_plain  # These import Dynamo, which loading does without.
    from fxdnn.frontend.torch_internals import is_subclass, storage_key

    groups: dict[object, dict[str, torch.Tensor]] = defaultdict(dict)
    for name, tensor in tensors.items():
        if not is_plain(tensor) or is_subclass(tensor) or tensor.is_quantized:
            what = "a sparse, quantized or subclass tensor" if torch.is_tensor(tensor) else f"a {type(tensor).__name__}"
            raise FxdnnError(f"'{name}' is {what}, and only plain tensors can be saved")
        groups[storage_key(tensor) if tensor.numel() else name][name] = tensor.detach()
    entries: dict[str, Any] = {}
    memories = {}
    for group in groups.values():
        (key, first), *_ = group.items()
        start = min(map(_start, group.values()))
        start -= start % max(tensor.itemsize for tensor in group.values())
        end = max(_start(tensor) + size_in_bytes(type_of(tensor), {}) for tensor in group.values())
        entries |= {name: _entry(t, key, (_start(t) - start) // t.itemsize) for name, t in group.items()}
        if first.is_contiguous() and first.nbytes == end - start and type_of(first).dtype in ORDINARY:
            memories[key] = first
        else:
            memories[key] = torch.zeros(end - start, dtype=torch.uint8, device="cpu")
            for name, tensor in group.items():
                _bytes(_view(memories[key], entries[name])).copy_(_bytes(tensor))
    return entries, memories


def unpack(entries: Mapping[str, Any], memories: Mapping[str, torch.Tensor]) -> dict[str, torch.Tensor]:
    tensors = {}
    for name, entry in entries.items():
        memory, type = memories[entry["memory"]], TensorType.of(entry["dtype"], entry["shape"], entry["strides"])
        start = entry["offset"] * TORCH_DTYPES[type.dtype].itemsize
        if start < 0 or start + size_in_bytes(type, {}) > memory.nbytes:
            raise FxdnnError(f"the tensor '{name}' does not fit in its memory")
        tensors[name] = _view(memory, entry)
    return tensors
