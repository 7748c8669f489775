"""The memory behind a cache of transformers.

The cache stays a `DynamicCache` with its usual layers. Their keys and values are views of buffers with room to spare,
which the programs write. Whatever else is done to it, such as a reordering of beams, is seen at the next call.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import torch

from fxdnn.generation.forms import BATCH, NEW, TOTAL, Unserved, Window
from fxdnn.runtime.torch_internals import tensors_on

_LEAST_CAPACITY = 128


class Slot(NamedTuple):
    """The keys or the values of one layer. Its buffer is `[batch, heads, capacity, size]`."""

    layer: int
    kind: str
    window: Window
    heads: int
    size: int
    dtype: torch.dtype

    @property
    def name(self) -> str:
        return f"{self.kind}.{self.layer}"


def size_names(window: Window) -> tuple[str, str, str]:
    """For the layers with this window: their capacity, the column after the new tokens, and how many a call reads."""
    return ("capacity", TOTAL, TOTAL) if window is None else (f"capacity{window}", f"end{window}", f"seen{window}")


def _capacity(columns: int) -> int:
    """Never just enough, which would be one more case for the programs."""
    return max(_LEAST_CAPACITY, 1 << columns.bit_length())


def _is_free(buffer: torch.Tensor, source: torch.Tensor | None) -> bool:
    """Whether no one would see it filled with `source` and written after that. Anyone may hold a view of it."""
    is_start = source is not None and (source.data_ptr(), source.stride()) == (buffer.data_ptr(), buffer.stride())
    return tensors_on(buffer.untyped_storage()) == 1 + is_start


@dataclass
class _Group:
    """The buffers of the layers with one window. The layers hold the columns from `start` to `end`."""

    window: Window
    start: int = 0
    end: int = 0
    capacity: int = 0
    keeps_all: bool = True
    buffers: dict[Slot, torch.Tensor] = field(default_factory=dict)
    """Empty while the layers' own tensors have not been copied here."""
    views: dict[Slot, torch.Tensor] = field(default_factory=dict)
    """What the layers were given. Empty while they are behind the buffers."""
    spare: dict[Slot, torch.Tensor] = field(default_factory=dict)
    """The buffers from before the layers were changed."""

    def is_in(self, layers: Sequence[Any]) -> bool:
        return bool(self.views) and all(getattr(layers[slot.layer], slot.kind) is x for slot, x in self.views.items())

    def follow(self, layers: Sequence[Any]) -> None:
        """Notices what was done to the layers."""
        first = next(layer for layer in layers if getattr(layer, "sliding_window", None) == self.window)
        self.keeps_all = getattr(first, "record_past", True)
        if not self.is_in(layers):
            self.spare, self.buffers, self.views, self.start = self.buffers, {}, {}, 0
            self.end = first.keys.shape[2] if first.get_seq_length() else 0

    def has_room(self, new: int) -> bool:
        return bool(self.buffers) and self.end + new < self.capacity

    def sizes(self, new: int) -> dict[str, int]:
        """As they will be once it has room."""
        held, names = self.end - self.start, size_names(self.window)
        seen = new + (held if self.window is None else min(held, self.window - 1))
        if self.has_room(new):
            return dict(zip(names, (self.capacity, self.end + new, seen), strict=True))
        # A window moves to the front of a new buffer, and must not have to do so again soon.
        room = 0 if self.window is None else min(held, self.window)
        return dict(zip(names, (_capacity(held + new + room), held + new, seen), strict=True))

    def make_room(self, slots: Iterable[Slot], layers: Sequence[Any], batch: int, new: int) -> None:
        capacity, held, buffers = self.sizes(new)[size_names(self.window)[0]], self.end - self.start, {}
        for slot in slots:
            shape, buffer, source = (batch, slot.heads, capacity, slot.size), self.spare.get(slot), None
            if held:
                old = self.buffers.get(slot)
                source = getattr(layers[slot.layer], slot.kind) if old is None else old[:, :, self.start : self.end]
                if source is None or source.shape != (batch, slot.heads, held, slot.size):
                    raise Unserved(f"the {slot.kind} of layer {slot.layer} in its cache do not fit the call")
            if buffer is None or buffer.shape != shape or not _is_free(buffer, source):
                with torch.inference_mode(False):
                    buffer = torch.zeros(shape, dtype=slot.dtype, device="cpu")
            if source is not None:
                buffer[:, :, :held] = source.detach()
            buffers[slot] = buffer
        self.views, self.spare = {}, {}
        self.buffers, self.start, self.end, self.capacity = buffers, 0, held, capacity

    def advance(self, new: int) -> None:
        self.views = {}
        self.end += new
        if self.window is not None and not self.keeps_all:
            self.start = max(self.start, self.end - self.window + 1)


class Store:
    """For one cache, and one thread at a time."""

    def __init__(self, windows: Iterable[Window]) -> None:
        self._groups = {window: _Group(window) for window in windows}
        self._slots: Sequence[Slot] = ()
        self._batch = self.total = 0

    def is_in(self, cache: Any) -> bool:
        """Whether its layers are as they were published."""
        return all(group.is_in(cache.layers) for group in self._groups.values())

    def follow(self, cache: Any) -> None:
        self.total = cache.get_seq_length()
        for group in self._groups.values():
            group.follow(cache.layers)

    def sizes(self, new: int) -> dict[str, int]:
        return {name: size for group in self._groups.values() for name, size in group.sizes(new).items()}

    def has_room(self, new: int) -> bool:
        return all(group.has_room(new) for group in self._groups.values())

    def buffers(self, cache: Any, slots: Sequence[Slot], sizes: dict[str, int]) -> dict[str, torch.Tensor]:
        """By name, with room for the call."""
        fits = slots == self._slots and sizes[BATCH] == self._batch
        for window, group in self._groups.items():
            if not fits and group.buffers:
                raise Unserved("its cache was filled for another batch or model")
            if not group.has_room(sizes[NEW]):
                group.make_room((s for s in slots if s.window == window), cache.layers, sizes[BATCH], sizes[NEW])
        self._slots, self._batch = slots, sizes[BATCH]
        return {slot.name: buffer for group in self._groups.values() for slot, buffer in group.buffers.items()}

    def rulers(self, new: int) -> dict[str, torch.Tensor]:
        """A program learns where a window lies from the lengths of these."""
        rulers = {}
        for group in self._groups.values():
            (_, capacity), *others = group.sizes(new).items()
            for name, size in others if group.window is not None else ():
                rulers[name] = torch.empty(capacity, dtype=torch.bool, device="cpu")[:size]
        return rulers

    def even_steps(self) -> tuple[int, dict[str, int]]:
        """How many calls of one token from now on fit, with sizes that grow alike in each, and what they grow by."""
        limits, growth = [], {}
        for window, group in self._groups.items():
            (capacity, end, seen), sizes = size_names(window), group.sizes(1)
            limits.append(sizes[capacity] - sizes[end])
            growth[end] = 1
            if window is not None and sizes[seen] < window:
                limits.append(window - sizes[seen] + 1)
                growth[seen] = 1
        return min(limits), growth

    def advance(self, new: int) -> None:
        self.total += new
        for group in self._groups.values():
            group.advance(new)

    def publish(self, cache: Any) -> None:
        """Gives the layers what eager would have left in them."""
        for group in self._groups.values():
            group.views = {slot: x.narrow(2, group.start, group.end - group.start) for slot, x in group.buffers.items()}
            for slot, view in group.views.items():
                layer = cache.layers[slot.layer]
                if not layer.is_initialized:
                    layer.lazy_initialization(view, view)
                setattr(layer, slot.kind, view)
                if group.window is not None:
                    layer.cumulative_length = self.total
