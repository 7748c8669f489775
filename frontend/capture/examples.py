"""The example arguments of a model, kept for later traces without any of their memory."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any, NamedTuple

import torch
from torch.export import Dim, ShapesCollection

from fxdnn.dialects.support.strides import axis_order, dense_strides
from fxdnn.frontend import torch_internals as internals
from fxdnn.frontend.capture import keywords
from fxdnn.frontend.capture.mappings import as_nodes
from fxdnn.frontend.importer.trace import is_plain
from fxdnn.frontend.torch_internals import pytree


class _Blank(NamedTuple):
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    dtype: torch.dtype


def untraceable(args: tuple[Any, ...], kwargs: dict[str, Any]) -> str | None:
    """Names an argument that export cannot take, if there is one."""
    for name, given in zip(("args", "kwargs"), as_nodes(args, kwargs), strict=True):
        for path, leaf in pytree.tree_flatten_with_path(given)[0]:
            if not internals.can_be_input(leaf):
                kind = "module" if isinstance(leaf, torch.nn.Module) else type(leaf).__name__
                return f"{name}{pytree.keystr(path)} is a {kind}"
    return None


def widened(value: Any, axes: Collection[int]) -> Any:
    """A blank like the tensor, with 2 for a size of 0 or 1 on these axes, which PyTorch would take for a constant."""
    if not any(size < 2 and axis in axes for axis, size in enumerate(value.shape if axes else ())):
        return value
    shape = [max(size, 2) if axis in axes else size for axis, size in enumerate(value.shape)]
    order = None if value.is_contiguous() else axis_order(value.shape, value.stride())
    return value.new_empty_strided(shape, dense_strides(shape, order))


class Examples:
    def __init__(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        leaves, self._structure = pytree.tree_flatten(as_nodes(args, kwargs))
        self._leaves = [
            _Blank(tuple(leaf.shape), leaf.stride(), leaf.dtype)
            if (is_plain(leaf) or getattr(leaf, "is_meta", False) is True) and not internals.is_subclass(leaf)
            else leaf
            for leaf in leaves
        ]

    def __reduce__(self) -> tuple[Any, ...]:
        return Examples, self("meta")

    def __call__(self, device: str = "cpu") -> tuple[tuple[Any, ...], dict[str, Any]]:
        """Arguments like the examples, with any values in their tensors."""
        return self._structure.unflatten(
            torch.empty_strided(leaf.shape, leaf.strides, dtype=leaf.dtype, device=device)
            if isinstance(leaf, _Blank)
            else leaf
            for leaf in self._leaves
        )

    def shapes(self, model: torch.nn.Module, declared: Any) -> Any:
        """The user's `dynamic_shapes` as export takes them. True stands for every size that the model lets change."""
        args, kwargs = self()
        if declared is not True:
            return keywords.nested(model, args, kwargs, declared or None)
        shapes = ShapesCollection()
        for leaf in filter(is_plain, pytree.tree_leaves((args, kwargs))):
            if not internals.is_subclass(leaf):
                shapes[leaf] = dict.fromkeys(range(leaf.dim()), Dim.AUTO)
        try:
            return shapes.dynamic_shapes(model, args, kwargs) if shapes else None
        except TypeError:  # The arguments do not fit `forward`, which export reports.
            return None

    def for_tracing(self, model: torch.nn.Module, dynamic_shapes: Any) -> tuple[tuple[Any, ...], dict[str, Any]]:
        """With each size widened that must stay dynamic."""
        args, kwargs = self()
        declared = internals.declared_axes(model, args, kwargs, dynamic_shapes, internals.must_stay_dynamic)
        axes = {id(tensor): axes for tensor, axes in declared}
        return pytree.tree_map(lambda leaf: widened(leaf, axes.get(id(leaf), ())), (args, kwargs))
