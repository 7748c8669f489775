"""The steps of one generation, which differ only in their tokens, positions and mask."""

from __future__ import annotations

from typing import Any

import torch

from fxdnn.generation.forms import BATCH, TOTAL, Unserved, own_part
from fxdnn.generation.forward import Forward, without_cache


class Steps:
    """The cache's layers are brought up to date only by `close`."""

    def __init__(self, forward: Forward, keywords: dict[str, Any], caller: object) -> None:
        """`keywords` are those of the first step."""
        others, self._cache = without_cache(keywords)
        if "cache_position" in others:
            raise Unserved("its inputs follow the cache")
        ready = forward.prepare(others, self._cache, caller)
        assert ready.store is not None
        if ready.call.tensors[forward.names.mask].dim() != 2 or not ready.program.layout.output_class:
            raise Unserved("its mask or its results are not the usual ones")
        self._forward, self._names, self._store = forward, forward.names, ready.store
        self._tensors, self._sizes, self._call = ready.call.tensors, ready.call.sizes, ready.call
        self._one = self._tensors[self._names.mask].new_ones(self._sizes[BATCH], 1)

    def __call__(self, tokens: torch.Tensor) -> torch.Tensor:
        """The logits that follow a column of tokens."""
        names, tensors, store = self._names, self._tensors, self._store
        tensors[names.ids] = tokens
        ready = self._forward.ready(self._call, self._cache, store)
        logits = ready.program.assemble(ready.program.executable(ready.arguments))[0]["logits"]
        store.advance(1)
        self._sizes[TOTAL] += 1
        tensors[names.mask] = torch.cat([tensors[names.mask], self._one], 1)
        if names.positions in tensors:
            tensors[names.positions] = tensors[names.positions] + 1
        return logits

    def close(self) -> None:
        self._store.publish(own_part(self._cache))
