"""Keeps the guards of fake kernels to those that a result's layout really depends on.

Each guard that a call breaks costs a compilation. Fakes ask of every size whether it is 1, also where all strides are
contiguous either way. And they do not ask whether anything is padded, which decides a padding's strides in eager.
"""

from __future__ import annotations

from collections.abc import Callable
from contextlib import nullcontext
from functools import reduce
from operator import or_
from typing import Any

import torch
from torch import Tensor

from fxdnn.dialects.support.sizes import Expr
from fxdnn.dialects.support.strides import axis_order, broadcast_shape, dense_strides
from fxdnn.frontend import torch_internals as internals
from fxdnn.frontend.importer.composites import by_name
from fxdnn.frontend.importer.trace import is_plain, size_of
from fxdnn.frontend.torch_internals import FakeTensor, OpOverload, has_hint, hint_of, pytree

aten = torch.ops.aten
_WINDOWS = (aten.convolution.default, aten.max_pool2d_with_indices.default, aten.avg_pool2d.default)
_OVER_IMAGES = (aten.native_batch_norm.default, aten._native_batch_norm_legit_no_training.default, aten.mean.dim)


def _shape(x: Tensor) -> tuple[Any, ...]:
    return tuple(map(size_of, x.shape))


def _is_ordinary(x: Tensor) -> bool:
    """Whether it is contiguous at all sizes, and was traced at none that PyTorch treats apart."""
    if not is_plain(x) or not all(isinstance(n, int) or (has_hint(n) and hint_of(n) >= 2) for n in x.shape):
        return False
    strides = tuple(map(size_of, x.stride()))
    # PyTorch spells a stride with `max(size, 1)` unless it knows the size to be positive.
    spellings = (dense_strides(_shape(x)), tuple(map(size_of, internals.make_contiguous_strides_for(x.shape))))
    return 0 not in _shape(x) and strides in spellings


def _guards_are_idle(op: Any, args: Any, kwargs: dict[str, Any]) -> bool:
    """Whether the result is contiguous at all sizes, with a shape that no guard decides."""
    is_pointwise = isinstance(op, OpOverload) and op.namespace == "aten" and torch.Tag.pointwise in op.tags
    if not (is_pointwise or op in _WINDOWS or op in _OVER_IMAGES) or "out" in kwargs:
        return False
    tensors = [leaf for leaf in pytree.tree_leaves((args, kwargs)) if isinstance(leaf, Tensor)]
    symbolic = [size_of(n) for x in tensors for n in x.shape if not isinstance(n, int)]
    # Of a symbol itself, PyTorch takes for granted that it is not 1.
    if not any(op in _WINDOWS or (isinstance(n, Expr) and not n.is_symbol) for n in symbolic):
        return False
    if not all(map(_is_ordinary, tensors)):
        return False
    x, *others = tensors
    if is_pointwise:
        whole = broadcast_shape(*map(_shape, tensors))
        pairs = (pair for t in tensors for pair in zip(reversed(_shape(t)), reversed(whole), strict=False))
        return all(size in (1, goal) for size, goal in pairs)
    named = by_name(op, args, kwargs)
    if named.get("ceil_mode") or named.get("training") or not all(type(n) is int for t in others for n in t.shape):
        return False
    if op is aten.convolution.default:
        weight = named["weight"]
        return bool(x.shape[1] == (weight.shape[0] if named["transposed"] else weight.shape[1] * named["groups"]))
    return not others or isinstance(x.shape[1], int)


def _as_unpadded(x: Tensor, padded: Tensor, amounts: Any, decide: Callable[[Any], bool]) -> Tensor:
    """If no amount is positive, eager clones the tensor, which keeps the order of its axes."""
    symbolic = [amount for amount in amounts if not isinstance(amount, int)]
    if not (symbolic and is_plain(x) and all(map(has_hint, (*amounts, *x.shape, *x.stride())))):
        return padded
    with internals.outside_trace():
        like = torch.empty_strided([*map(hint_of, x.shape)], [*map(hint_of, x.stride())], device="meta")
        clone = torch.empty_like(like)
        is_alike = clone.is_contiguous(memory_format=internals.suggest_memory_format(like))
    if is_alike or any(isinstance(amount, int) and amount > 0 for amount in amounts):
        return padded
    if decide(reduce(or_, (amount > 0 for amount in symbolic))):
        return padded
    strides, step = [1] * x.dim(), 1
    for axis in reversed(axis_order(clone.shape, clone.stride())):
        strides[axis], step = step, step * padded.shape[axis]
    return padded.new_empty_strided(padded.shape, strides)


def run_fake(
    op: Any,
    run: Callable[..., Any],
    args: Any,
    kwargs: dict[str, Any],
    *,
    any_layout: bool = True,
    in_export: bool = False,
) -> Any:
    """Without `any_layout`, the graph is right only for the strides that fakes predict.

    Export refuses a guard that a `Dim` does not imply. So there ours are only noted, as the model's tests are.
    """
    if not (args and isinstance(args[0], FakeTensor)):
        return run(*args, **kwargs)
    mode = args[0].fake_mode

    def decide(condition: Any) -> bool:
        if internals.is_known_to_hold(condition):
            return True
        with internals.without_guards(mode) if in_export else nullcontext():
            return bool(condition)

    is_idle = _guards_are_idle(op, args, kwargs)
    # A fake convolution also guards on all that picks PyTorch's kernel, such as a batch below 16.
    is_quiet = is_idle or (op is aten.convolution.default and not in_export)
    with internals.without_guards(mode) if is_quiet else nullcontext():
        returned = run(*args, **kwargs)
    if is_idle:
        for size in (*args[0].shape, *pytree.tree_leaves(returned)[0].shape):
            decide(size >= 1)
    if op is aten.constant_pad_nd.default and any_layout:
        return _as_unpadded(args[0], returned, args[1], decide)
    return returned
