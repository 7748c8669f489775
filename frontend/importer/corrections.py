"""Where PyTorch's tracing computes otherwise than its eager kernels, this makes it follow them."""

import math
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from contextvars import ContextVar
from functools import partial
from typing import Any

import torch
from torch import Tensor

from fxdnn.frontend import torch_internals as internals
from fxdnn.frontend.importer.composites import RECURRENT_OPS, WholeOp, by_name
from fxdnn.frontend.importer.real_layouts import hinted, with_eager_layout

aten = torch.ops.aten
_RESIZES = (
    *(f"{kind}{axes}d" for kind in ("upsample_nearest", "_upsample_nearest_exact") for axes in (1, 2, 3)),
    *("upsample_linear1d", "upsample_bilinear2d", "upsample_trilinear3d", "upsample_bicubic2d"),
    *("_upsample_bilinear2d_aa", "_upsample_bicubic2d_aa"),
)


def _unique_along_an_axis(fake: Callable[..., Any], mode: Any, op: Any, *args: Any, **kwargs: Any) -> Any:
    """PyTorch's fake takes a negative axis wrongly, and does not know that the real result has this axis outermost."""
    named = by_name(op, args, kwargs)
    x, dim = named.pop("self"), named["dim"]
    if op is aten.unique_consecutive.default and (dim is None or (dim == 0 and x.dim() == 1)):
        return fake(mode, op, x, **named | {"dim": None})
    dim %= max(x.dim(), 1)
    values, *rest = fake(mode, op, x, **named | {"dim": dim})
    if dim:
        values = values.new_empty(values.movedim(dim, 0).shape).movedim(0, dim)
    return values, *rest


def _nearest_resize(fake: Callable[..., Any], mode: Any, op: Any, x: Tensor, size: Any, *rest: Any) -> Any:
    """PyTorch's fake raises a TypeError for an empty tensor."""
    is_empty = [internals.hint_of(length) == 0 and bool(length == 0) for length in x.shape]  # Asking adds a guard.
    if any(is_empty[1:]):
        raise RuntimeError(f"only the batch of a resized tensor may be empty, but its shape is {list(x.shape)}")
    if is_empty[0]:
        with mode:
            return x.new_empty(*x.shape[:2], *size)
    return fake(mode, op, x, size, *rest)


def _convolution(fake: Callable[..., Any], mode: Any, op: Any, *args: Any, **kwargs: Any) -> Any:
    """Eager copies a weight that has gaps, and may read another memory format from the copy."""
    result, weight = fake(mode, op, *args, **kwargs), hinted(by_name(op, args, kwargs)["weight"])
    if weight.span > math.prod(weight.shape):
        with mode:
            return with_eager_layout(op, args, kwargs, result)
    return result


_ONLY_PREDICTS: ContextVar[bool] = ContextVar("only_predicts", default=False)


@contextmanager
def without_steps() -> Iterator[None]:
    """For a call of a recurrent op that a graph holds whole, and that runs only for the sizes of its results."""
    token = _ONLY_PREDICTS.set(True)
    try:
        yield
    finally:
        _ONLY_PREDICTS.reset(token)


def _recurrent(whole: WholeOp, unrolled: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    """Unrolling takes long and fixes the length. Dynamo needs it only to learn of gradients and autocast's dtypes."""
    if RECURRENT_OPS.get(internals.target_that_dynamo_predicts()) is whole and not torch.is_autocast_enabled("cpu"):
        tensors = (leaf for leaf in internals.pytree.tree_leaves((args, kwargs)) if isinstance(leaf, Tensor))
        has_gradients = torch.is_grad_enabled() and any(tensor.requires_grad for tensor in tensors)
        if not has_gradients and whole.applies(args, kwargs):
            return whole.fake(*args, **kwargs)
    return (whole.fake if _ONLY_PREDICTS.get() else unrolled)(*args, **kwargs)


# For good: Dynamo has traced a function, and acted on these shapes, before it calls a back end.
for _op in (aten.unique_dim.default, aten.unique_consecutive.default):
    internals.wrap_fake_kernel(_op, _unique_along_an_axis)
for _name in (name for name in _RESIZES if "nearest" in name):
    internals.wrap_fake_kernel(getattr(aten, _name).default, _nearest_resize)
internals.wrap_fake_kernel(aten.convolution.default, _convolution)
for _whole in set(RECURRENT_OPS.values()):
    internals.wrap_decomposition(_whole.target, partial(_recurrent, _whole))


def _resize_by_kernel(op: Any, x: Tensor, size: Any, *options: Any) -> Tensor:
    *align_corners, factors = options
    if factors is not None:
        size = [n * int(f) if f == int(f) else torch.sym_int(n * f) for n, f in zip(x.shape[2:], factors, strict=True)]
    return op(x, size, *align_corners, *(factors or ()))


def _resize_gradient(gradient: Tensor, output_size: Any, input_size: Any, *_: Any, **__: Any) -> Tensor:
    layout = internals.suggest_memory_format(gradient)
    return torch.empty(input_size, dtype=gradient.dtype, device=gradient.device, memory_format=layout)


@contextmanager
def whole_resizes() -> Iterator[None]:
    """Tracing would spell out a resize as indexing. The kernels differ: they leave an axis of unchanged size alone."""
    with ExitStack() as stack:
        for name in _RESIZES:
            packet, backward = getattr(aten, name), getattr(aten, f"{name}_backward").default
            stack.enter_context(internals.predicted_by(backward, _resize_gradient))
            stack.enter_context(internals.decomposed_by(packet.vec, partial(_resize_by_kernel, packet.default)))
            stack.enter_context(internals.decomposed_by(packet.default, None))
        yield


def _dropout(x: Tensor, rate: float, training: bool | None) -> Tensor:
    return aten.native_dropout(x, rate, training)[0] if training and rate != 0 else x


def idle_dropouts() -> AbstractContextManager[None]:
    """For AOTAutograd, whose idle dropout makes a copy. Eager's returns its input, which a later write then changes."""
    return internals.decomposed_by(aten.dropout.default, _dropout)
