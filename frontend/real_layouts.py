"""Puts right the results whose strides fake tensors mispredict."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from fxdnn.dialects.types import TensorType
from fxdnn.frontend.torch_internals import hint_of, pytree, suggest_memory_format, unset_fake_temporarily
from fxdnn.frontend.trace import Value, is_plain

aten = torch.ops.aten
_BATCH_NORMS = (aten.native_batch_norm, aten._native_batch_norm_legit, aten._native_batch_norm_legit_no_training)


def batch_norm_layout(x: Tensor) -> torch.memory_format:
    return torch.contiguous_format if x.is_contiguous() else suggest_memory_format(x)


_REAL_LAYOUTS: dict[Any, Callable[..., torch.memory_format]] = {
    **dict.fromkeys(_BATCH_NORMS, lambda x, *_: batch_norm_layout(x)),
    **dict.fromkeys((aten.log_sigmoid_forward, aten.rrelu_with_noise), lambda *_: torch.contiguous_format),
    aten.channel_shuffle: lambda x, *_: suggest_memory_format(x),
    aten.roll: lambda x, _, dims=(): suggest_memory_format(x) if dims else torch.contiguous_format,
}
"""The ops whose fake results have another order of axes than the real ones."""


def _passes_for_channels_last(x: Any) -> bool:
    """Whether it is contiguous, but the strides of its size-1 axes make a convolution's result channels-last."""
    type = Value(x).type if is_plain(x) and x.dim() in (4, 5) else None
    ambiguous = isinstance(type, TensorType) and type.is_contiguous and 1 in type.shape
    return ambiguous and suggest_memory_format(x) != torch.contiguous_format


def _miniature(leaf: Any) -> Any:
    if not isinstance(leaf, Tensor):
        return hint_of(leaf)
    shape = [1 if isinstance(size, int) and size == 1 else 2 for size in leaf.shape]
    return torch.empty(shape, dtype=leaf.dtype, device="cpu", memory_format=suggest_memory_format(leaf)).fill_(1)


def _forgets_channels_last(op: Any, args: Any, kwargs: Any, result: Any) -> bool:
    """Most pointwise kernels drop such strides, but their fakes keep them. So the real one is asked."""
    tags = getattr(op, "tags", ())
    if torch.Tag.pointwise not in tags or torch.Tag.nondeterministic_seeded in tags or op.namespace != "aten":
        return False
    leaves = pytree.tree_leaves((args, kwargs))
    if any(leaf is result for leaf in leaves) or not _passes_for_channels_last(result):
        return False
    with unset_fake_temporarily():
        args, kwargs = pytree.tree_map(_miniature, (args, kwargs))
        return suggest_memory_format(op(*args, **kwargs)) == torch.contiguous_format


def with_eager_layout(op: Any, args: Any, kwargs: Any, returned: Any) -> Any:
    """The fake op's results, with the first in the layout that the real op gives it."""
    if _forgets_channels_last(op, args, kwargs, returned):
        return torch.empty_like(returned, memory_format=torch.contiguous_format)
    layout_of = _REAL_LAYOUTS.get(getattr(op, "overloadpacket", None))
    if layout_of is None:
        return returned
    first, *others = returned if isinstance(returned, tuple) else (returned,)
    first = first.contiguous(memory_format=layout_of(*args))
    return (first, *others) if others else first
