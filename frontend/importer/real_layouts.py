"""Puts right the results whose strides fake tensors mispredict.

Fakes are reliable where all operands are plainly contiguous. Elsewhere the real kernel runs once, on stand-ins.
"""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.overrides import TorchFunctionMode

from fxdnn.dialects.support.strides import axis_order, dense_strides
from fxdnn.frontend.importer.composites import WHOLE_OPS, is_idle_dropout
from fxdnn.frontend.importer.fast_paths import fast_path_results
from fxdnn.frontend.importer.layout_guards import run_fake
from fxdnn.frontend.importer.stride_notes import note_dropped_copy, note_use, note_writes
from fxdnn.frontend.importer.trace import is_plain
from fxdnn.frontend.miniatures import Layout, shrunk
from fxdnn.frontend.torch_internals import (
    SYMBOLIC,
    FakeTensor,
    OpOverload,
    TorchDispatchMode,
    has_hint,
    hint_of,
    pytree,
    storage_key,
    unset_fake_temporarily,
)

aten = torch.ops.aten
_PRODUCTS = {aten.mm.default, aten.bmm.default, aten.addmm.default, *(whole.target for whole in WHOLE_OPS.values())}
"""These take long, and are predicted well."""
_RESHAPES = (aten.view.default, aten.expand.default)
"""The views whose fakes give a size-1 axis another stride."""
_LARGE = 1 << 20
"""Operands with more elements are first tried in miniature."""
_REFUSALS = (RuntimeError, IndexError, ValueError)


def _hints(sizes: Sequence[Any]) -> tuple[int, ...]:
    return tuple(map(hint_of, sizes))


def _is_plainly_contiguous(x: Tensor) -> bool:
    """The strides of size-1 axes count too: PyTorch reads a memory format from them."""
    return _hints(x.stride()) == dense_strides(_hints(x.shape))


def _plainly_contiguous(x: Tensor) -> Tensor:
    return x if _is_plainly_contiguous(x) else x.clone(memory_format=torch.contiguous_format)


def _has_stand_in(leaf: Any) -> bool:
    if isinstance(leaf, Tensor):
        return is_plain(leaf) and all(map(has_hint, (*leaf.shape, *leaf.stride())))
    return not isinstance(leaf, SYMBOLIC) or has_hint(leaf)


def hinted(leaf: Any) -> Any:
    """A tensor's layout, or a number, at the example's sizes."""
    return Layout(_hints(leaf.shape), _hints(leaf.stride()), leaf.dtype) if isinstance(leaf, Tensor) else hint_of(leaf)


def _real_results(op: Any, leaves: list[Any], nesting: pytree.TreeSpec) -> list[Any]:
    """The layout of each, or None if it is no plain tensor."""
    make = torch.empty if op.is_view else torch.ones
    args, kwargs = nesting.unflatten(
        make(x.span, dtype=x.dtype, device="cpu").as_strided(x.shape, x.strides) if isinstance(x, Layout) else x
        for x in leaves
    )
    return [hinted(result) if is_plain(result) else None for result in pytree.tree_leaves(op(*args, **kwargs))]


def _real_layouts(op: Any, args: Any, kwargs: dict[str, Any], fakes: list[Any]) -> list[Any]:
    leaves, nesting = pytree.tree_flatten((args, kwargs))
    leaves = list(map(hinted, leaves))
    if not op.is_view and any(isinstance(x, Layout) and max(x.span, math.prod(x.shape)) > _LARGE for x in leaves):
        with suppress(*_REFUSALS):
            small = _real_results(op, shrunk(op, leaves), nesting)
            return [real and real.resized(_hints(fake.shape)) for fake, real in zip(fakes, small, strict=True)]
    return _real_results(op, leaves, nesting)


def _needs_asking(op: Any, leaves: list[Any], results: list[Any]) -> bool:
    operands = [leaf for leaf in leaves if isinstance(leaf, Tensor)]
    if not isinstance(op, OpOverload) or op.namespace not in ("aten", "quantized_decomposed") or op in _PRODUCTS:
        return False
    if torch.Tag.nondeterministic_seeded in op.tags or not all(isinstance(x, FakeTensor) for x in results):
        return False
    if not (results and all(map(is_plain, results)) and all(map(_has_stand_in, (*leaves, *results)))):
        return False
    if all(map(_is_plainly_contiguous, operands)):
        return False
    if op.is_view:
        return op in _RESHAPES and 1 in _hints(results[0].shape)
    # Other integers may be indices, for which ones will not do.
    takes_ones = (
        op.namespace != "aten" or torch.Tag.pointwise in op.tags or all(x.is_floating_point() for x in operands)
    )
    is_new = set(map(storage_key, operands)).isdisjoint(map(storage_key, results))
    return takes_ones and is_new


def _laid_out_like(fake: Tensor, real: Layout) -> Tensor:
    if _hints(fake.shape) != real.shape or _hints(fake.stride()) == real.strides:
        return fake
    if all(isinstance(size, int) for size in fake.shape):
        return fake.new_empty_strided(fake.shape, real.strides)
    strides, step = [1] * fake.dim(), 1
    for axis in reversed(axis_order(real.shape, real.strides)):
        strides[axis], step = step, step * fake.shape[axis]
    return fake.new_empty_strided(fake.shape, strides)


def _viewed_like(fake: Tensor, real: Layout) -> Tensor:
    if _hints(fake.stride()) == real.strides:
        return fake
    # A symbolic stride must be spelled with the view's own sizes.
    spans = (size * stride for size, stride in zip(fake.shape, fake.stride(), strict=True))
    spelled = {hint_of(stride): stride for stride in (*fake.stride(), *spans)}
    axes = zip(fake.shape, fake.stride(), real.strides, strict=True)
    return fake.as_strided(
        fake.shape, [spelled.get(new, new) if isinstance(size, int) and size == 1 else old for size, old, new in axes]
    )


def with_eager_composite_layout(function: Any, kwargs: dict[str, Any], returned: Any) -> Any:
    """Pooling or resizing one axis has real kernels with contiguous results, which tracing does not always see."""
    is_pool = function in (F.max_pool1d, torch.max_pool1d, aten.max_pool1d, aten.max_pool1d.default)
    is_resize = function is F.interpolate and returned.dim() == 3 and kwargs.get("mode") != "area"
    return _plainly_contiguous(returned) if (is_pool or is_resize) and isinstance(returned, Tensor) else returned


def with_eager_layout(op: Any, args: Any, kwargs: dict[str, Any], returned: Any) -> Any:
    """The fake op's results, with the strides that the real op gives them."""
    if op is aten.rrelu_with_noise.default:  # Asking it could draw random numbers.
        return _plainly_contiguous(returned)
    results, nesting = pytree.tree_flatten(returned)
    if not _needs_asking(op, pytree.tree_leaves((args, kwargs)), results):
        return returned
    with unset_fake_temporarily():
        try:
            real = _real_layouts(op, args, kwargs, results)
        except _REFUSALS:
            return returned  # It refuses these numbers, as an inverse does.
    like = _viewed_like if op.is_view else _laid_out_like
    return nesting.unflatten([like(a, b) if b else a for a, b in zip(results, real, strict=True)])


class _OfComposites(TorchFunctionMode):
    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if is_idle_dropout(func, args, kwargs):
            return args[0]
        note_use(func, args, kwargs)
        returned = func(*args, **kwargs)
        if func is Tensor.contiguous and returned is args[0]:
            note_dropped_copy(returned)
        return with_eager_composite_layout(func, kwargs, returned)


class _OfKernels(TorchDispatchMode):
    supports_higher_order_operators = True

    @classmethod
    def ignore_compile_internals(cls) -> bool:
        return True

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        note_writes(func, args, kwargs or {})
        return with_eager_layout(func, args, kwargs or {}, run_fake(func, func, args, kwargs or {}, in_export=True))


@contextmanager
def eager_layouts() -> Iterator[None]:
    """For `torch.export`, whose graph lacks each `contiguous()` that the strides it sees do not need."""
    with _OfComposites(), _OfKernels(), fast_path_results():
        yield
