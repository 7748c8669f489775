"""Takes a call of a model apart: into its tensors, their sizes by name, and its form, which is all the rest."""

from __future__ import annotations

import inspect
from typing import Any, NamedTuple

import torch
from transformers.cache_utils import Cache, DynamicCache, DynamicLayer, DynamicSlidingWindowLayer, EncoderDecoderCache

from fxdnn.calls.model import current_autocast
from fxdnn.dialects.support.errors import FxdnnError
from fxdnn.frontend.importer.trace import is_plain
from fxdnn.frontend.python_state.places import ATOMS
from fxdnn.frontend.python_state.reads import users_modes
from fxdnn.frontend.torch_internals import pytree

BATCH, NEW, TOTAL, SOURCE, KEPT = "batch", "new", "total", "source", "kept"
"""The rows, the tokens of this call, those with the cache's, the encoder's, and the positions that get logits."""
CACHE_NAMES = ("cache", "past_key_values")
ENCODED = "encoder_outputs"
Axes = tuple[str | int, ...]
Window = int | None


class Unserved(FxdnnError):
    """A call that no program can stand for. Its text is the cause."""


class Argument(NamedTuple):
    """A tensor."""

    name: str
    dtype: torch.dtype
    axes: Axes


class Form(NamedTuple):
    nesting: pytree.TreeSpec
    """That of the keywords."""
    leaves: tuple[Any, ...]
    """An `Argument`, or a Python value with its type."""
    windows: tuple[Window, ...] | None
    """For each layer of the cache, if there is one."""
    crossed: tuple[Argument | None, ...] | None
    """For each layer of a cache of cross-attention, its keys and then its values, if it has them yet."""
    is_step: bool
    autocast: torch.dtype | None


class Call(NamedTuple):
    form: Form
    tensors: dict[str, torch.Tensor]
    sizes: dict[str, int]


class Names(NamedTuple):
    """The keywords under which a model takes what belongs to the tokens that it is to continue."""

    ids: str
    embeddings: str
    positions: str
    mask: str
    cache: str
    taken: frozenset[str]

    @staticmethod
    def of(model: Any) -> Names:
        taken = frozenset(inspect.signature(model.forward).parameters)
        prefix = "decoder_" * ("decoder_input_ids" in taken)
        names = (prefix + name for name in ("input_ids", "inputs_embeds", "position_ids", "attention_mask"))
        return Names(*names, next((name for name in CACHE_NAMES if name in taken), CACHE_NAMES[0]), taken)  # type: ignore[call-arg, arg-type]


def own_part(cache: Cache) -> Cache:
    """The cache of self-attention."""
    return cache.self_attention_cache if type(cache) is EncoderDecoderCache else cache


def _windows(cache: Any) -> tuple[Window, ...]:
    if type(cache) is not DynamicCache or cache.offloading:
        raise Unserved(f"its cache is {'offloaded' if type(cache) is DynamicCache else f'a {type(cache).__name__}'}")
    for layer in cache.layers:
        if type(layer) not in (DynamicLayer, DynamicSlidingWindowLayer):
            raise Unserved(f"its cache has a {type(layer).__name__}")
    return tuple(getattr(layer, "sliding_window", None) for layer in cache.layers)


def _fill(cache: Any, model: Any) -> None:
    """A cache that was made without a configuration gets its layers now, and not as the model comes to them."""
    if type(cache) is DynamicCache and not cache.layers:
        cache.layers += [DynamicLayer() for _ in DynamicCache(config=model.config).layers]


class _Parts:
    def __init__(self) -> None:
        self.tensors: dict[str, torch.Tensor] = {}
        self.sizes: dict[str, int] = {}

    def tensor(self, name: str, value: torch.Tensor, roles: tuple[str | None, ...]) -> Argument:
        """An axis has the size that its role names, if it agrees with the others of that role. Else it is fixed."""
        if not is_plain(value) or type(value) not in (torch.Tensor, torch.nn.Parameter) or not value.numel():
            raise Unserved(f"{name} is empty, or no plain tensor on the CPU")
        pairs = zip(value.shape, (*roles, *[None] * value.dim()), strict=False)
        axes = tuple(role if role and self.sizes.setdefault(role, size) == size else size for size, role in pairs)
        self.tensors[name] = value.contiguous()
        return Argument(name, value.dtype, axes)

    def leaf(self, name: str, value: Any, roles: tuple[str | None, ...]) -> Any:
        if isinstance(value, torch.Tensor):
            return self.tensor(name, value, roles)
        if type(value) not in ATOMS:
            raise Unserved(f"{name} is a {type(value).__name__}")
        return type(value), value


def take_apart(model: Any, names: Names, keywords: dict[str, Any], cache: Any) -> Call:
    """`keywords` are without the cache."""
    if modes := users_modes():
        raise Unserved(f"the mode {type(modes[0]).__name__} is on, which may change any op")
    keywords, parts = {name: value for name, value in keywords.items() if value is not None}, _Parts()
    windows = crossed = None
    if cache is not None:
        _fill(own_part(cache), model)
        windows = _windows(own_part(cache))
    roles: dict[str, tuple[str | None, ...]] = dict.fromkeys(("input_ids", "inputs_embeds"), (BATCH, SOURCE))
    roles |= dict.fromkeys((ENCODED, "attention_mask", "encoder_hidden_states"), (BATCH, SOURCE))
    roles |= dict.fromkeys((names.ids, names.embeddings, names.positions, "token_type_ids", "labels"), (BATCH, NEW))
    roles |= {names.mask: (BATCH, NEW if cache is None else TOTAL), "logits_to_keep": (KEPT,)}
    # An encoder-decoder that has only labels makes its decoder's tokens of those.
    tokens = next((keywords[name] for name in (names.ids, names.embeddings, "labels") if name in keywords), None)
    if isinstance(tokens, torch.Tensor) and tokens.dim() > 1:
        parts.sizes = {BATCH: tokens.shape[0], NEW: tokens.shape[1]}
        if cache is not None:
            parts.sizes[TOTAL] = cache.get_seq_length() + tokens.shape[1]
            _complete(keywords, names, parts.sizes)
    elif cache is not None:
        raise Unserved(f"it has neither {names.ids} nor {names.embeddings}")
    if type(cache) is EncoderDecoderCache:
        _fill(cache.cross_attention_cache, model)
        crossed = _crossed(cache, parts)
    # The encoder's results come first, since a mask of what it was given may have another length.
    ordered = dict(sorted(keywords.items(), key=lambda item: (item[0] != ENCODED, item[0])))
    found, nesting = pytree.tree_flatten_with_path(ordered)
    leaves = []
    for (first, *path), value in found:
        key = first.key  # type: ignore[attr-defined]
        is_square = getattr(value, "ndim", 0) == 4 and key in (ENCODED, names.mask)
        given = roles.get(key, (BATCH,))
        if is_square:
            given = (BATCH, None, *((SOURCE, SOURCE) if key == ENCODED else (NEW, given[1])))
        leaves.append(parts.leaf(key + pytree.keystr(tuple(path)), value, given))
    is_step = cache is not None and parts.sizes[NEW] == 1
    form = Form(nesting, tuple(leaves), windows, crossed, is_step, current_autocast())
    return Call(form, parts.tensors, parts.sizes)


def _complete(keywords: dict[str, Any], names: Names, sizes: dict[str, int]) -> None:
    """Spells out what would otherwise take a program of its own."""
    if names.mask not in names.taken:
        raise Unserved(f"its forward takes no {names.mask}")
    if (mask := keywords.get(names.mask)) is None:
        keywords[names.mask] = torch.ones(sizes[BATCH], sizes[TOTAL], dtype=torch.int64)
    elif not isinstance(mask, torch.Tensor) or mask.shape[-1] != sizes[TOTAL]:
        raise Unserved(f"its {names.mask} is not as long as the cache and the new tokens together")
    if isinstance(positions := keywords.get(names.positions), torch.Tensor) and positions.shape == (1, sizes[NEW]):
        keywords[names.positions] = positions.expand(sizes[BATCH], -1)
    if type(kept := keywords.get("logits_to_keep")) is int and kept > 0:
        keywords["logits_to_keep"] = 1 if sizes[NEW] == 1 else torch.arange(max(sizes[NEW] - kept, 0), sizes[NEW])


def _crossed(cache: EncoderDecoderCache, parts: _Parts) -> tuple[Argument | None, ...]:
    if any(_windows(cache.cross_attention_cache)):
        raise Unserved("its cache of cross-attention has a sliding window")
    found: list[Argument | None] = []
    for index, layer in enumerate(cache.cross_attention_cache.layers):
        if bool(cache.is_updated.get(index)) != bool(layer.get_seq_length()):
            raise Unserved("its cache of cross-attention is out of date")
        for kind in ("keys", "values"):
            name, held = f"cross_{kind}.{index}", getattr(layer, kind)
            found.append(parts.tensor(name, held, (BATCH, None, SOURCE)) if layer.get_seq_length() else None)
    return tuple(found)
