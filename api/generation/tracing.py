"""Traces a model's own `forward` for one form of call, with a cache whose layers write into the program's inputs."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from contextlib import nullcontext
from typing import Any, NamedTuple
from unittest.mock import patch

import torch
from transformers import masking_utils
from transformers.cache_utils import Cache, DynamicCache, DynamicLayer, EncoderDecoderCache
from transformers.utils import ModelOutput

from fxdnn.dialects.support.errors import FxdnnError
from fxdnn.frontend.capture.direct import Capture, Captured, capture
from fxdnn.frontend.importer.trace import size_of
from fxdnn.frontend.python_state.tracing import tracing
from fxdnn.generation.forms import BATCH, NEW, TOTAL, Argument, Form, Names, Window
from fxdnn.generation.kv_cache import Slot, size_names
from fxdnn.options import Options

THE_CACHE = "<cache>"
"""Stands for the caller's cache among the results."""


class Layout(NamedTuple):
    """What tracing found out about a program's inputs and results."""

    slots: tuple[Slot, ...]
    output_class: type | None


def stored_dtype(dtype: torch.dtype, options: Options) -> torch.dtype:
    return torch.float16 if options.precision == "int8" and dtype == torch.float32 else dtype


class _Layer(DynamicLayer):
    def __init__(self, recording: Capture, index: int, window: Window, options: Options) -> None:
        super().__init__()
        self._recording, self._index, self._window, self._options = recording, index, window, options
        self._capacity, self._end, self._seen = (recording.sizes[name] for name in size_names(window))
        self._new, self._total = recording.sizes[NEW], recording.sizes[TOTAL]
        self.is_initialized, self.is_sliding = True, window is not None
        self.slots: list[Slot] = []
        del self.keys, self.values  # Until `update`, which says what shape they have.
        if window is not None:
            self.sliding_window = window

    def update(self, key_states: torch.Tensor, value_states: torch.Tensor, *args: Any, **kwargs: Any) -> Any:
        if self.slots:
            raise FxdnnError(f"it updates layer {self._index} of its cache twice")
        keys, values = self._append("keys", key_states), self._append("values", value_states)
        # After both writes, so that attention can take the casts over: for all the compiler knows, the buffers overlap.
        self.keys, self.values = keys.to(key_states.dtype), values.to(value_states.dtype)
        return self.keys, self.values

    def _append(self, kind: str, states: torch.Tensor) -> torch.Tensor:
        batch, spelled = self._recording.sizes[BATCH], list(map(size_of, states.shape))
        if spelled[::2] != [size_of(batch), size_of(self._new)] or list(map(type, spelled[1::2])) != [int, int]:
            raise FxdnnError(f"the {kind} that it caches are not [batch, heads, tokens, size]")
        dtype = stored_dtype(states.dtype, self._options)
        self.slots.append(slot := Slot(self._index, kind, self._window, spelled[1], spelled[3], dtype))  # type: ignore[arg-type]
        buffer = self._recording.input(slot.name, (batch, slot.heads, self._capacity, slot.size), dtype)
        most = torch.finfo(dtype).max
        narrow = states if dtype == states.dtype else states.clamp(-most, most).to(dtype)
        buffer.narrow(2, self._end - self._new, self._new).copy_(narrow)
        return buffer.narrow(2, self._end - self._seen, self._seen)

    def get_seq_length(self) -> Any:
        return self._total if self.slots else self._total - self._new

    def get_mask_sizes(self, query_length: Any) -> tuple[Any, Any]:
        if self.slots:
            raise FxdnnError("it makes a mask for a layer of its cache that it has updated")
        return self._seen - self._new + query_length, self._total - self._seen

    def get_max_length(self) -> int:
        return self._window or -1


class _CrossLayer(DynamicLayer):
    is_initialized: bool

    def update(self, key_states: torch.Tensor, value_states: torch.Tensor, *args: Any, **kwargs: Any) -> Any:
        if self.is_initialized:
            raise FxdnnError("it adds to its cache of cross-attention")
        self.keys, self.values, self.is_initialized = key_states.contiguous(), value_states.contiguous(), True
        return self.keys, self.values

    def get_seq_length(self) -> Any:
        return self.keys.shape[-2] if self.is_initialized else 0


def _cache_of(layers: list[Any]) -> Cache:
    cache = DynamicCache()
    cache.layers, cache.layer_class_to_replicate = layers, None
    return cache


def trace(
    model: Any, names: Names, form: Form, sizes: Mapping[str, int], fixed: Collection[str], options: Options
) -> tuple[Captured, Layout]:
    """The program returns the model's results, and by layer the keys and values of cross-attention that it made."""
    layouts = []

    def run(recording: Capture) -> Any:
        def made(leaf: Any) -> Any:
            if not isinstance(leaf, Argument):
                return leaf[1]
            return recording.input(leaf.name, [recording.sizes.get(axis, axis) for axis in leaf.axes], leaf.dtype)  # type: ignore[arg-type]

        keywords, cache = form.nesting.unflatten(map(made, form.leaves)), None
        for window in dict.fromkeys(filter(None, form.windows or ())):
            for name in size_names(window)[1:]:
                recording.input(name, [recording.sizes[name]], torch.bool)
        layers = [_Layer(recording, *pair, options) for pair in enumerate(form.windows or ())]
        crossing, crossed = [], form.crossed or ()
        for keys, values in zip(crossed[::2], crossed[1::2], strict=True):
            crossing.append(layer := _CrossLayer())
            if keys:
                layer.update(made(keys), made(values))
        if form.windows is not None:
            cache = _cache_of(layers)
            keywords[names.cache] = cache = EncoderDecoderCache(cache, _cache_of(crossing)) if crossing else cache
        attributes = set(vars(cache)) if cache is not None else set()
        results = model(**keywords)
        if cache is not None and (added := set(vars(cache)) - attributes):
            raise FxdnnError(f"it keeps {added.pop()} in its cache")
        if layers and not layers[0].slots:
            raise FxdnnError("it does not use the first layer of its cache")
        kind = type(results) if isinstance(results, ModelOutput) else None
        layouts.append(Layout(tuple(slot for layer in layers for slot in layer.slots), kind))
        new = [(i, layer) for i, layer in enumerate(crossing) if layer.is_initialized and not crossed[2 * i]]
        return _marked(dict(results) if kind else results, cache), {i: (layer.keys, layer.values) for i, layer in new}

    # It tests whether a window is full yet, which would tie the program to that, and then says no to any trace.
    skip = patch.object(masking_utils, "_ignore_causal_mask_sdpa", lambda *args, **kwargs: False)
    with tracing(), skip if any(form.windows or ()) else nullcontext():
        return capture(model, run, sizes, fixed), layouts[-1]


def _marked(results: Any, cache: Cache | None) -> Any:
    if cache is None or not isinstance(results, dict | tuple):
        return results
    if isinstance(results, dict):
        return {name: THE_CACHE if value is cache else value for name, value in results.items()}
    return tuple(THE_CACHE if value is cache else value for value in results)
