"""The example arguments of a model, kept for later traces without any of their memory."""

from __future__ import annotations

from typing import Any, NamedTuple

import torch

from fxdnn.dialects.support.strides import axis_order, dense_strides
from fxdnn.frontend import torch_internals as internals
from fxdnn.frontend.importer.trace import is_plain
from fxdnn.frontend.torch_internals import pytree


class _Blank(NamedTuple):
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    dtype: torch.dtype


class Examples:
    def __init__(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        leaves, self._structure = pytree.tree_flatten((args, kwargs))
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

    def for_tracing(self, model: torch.nn.Module, dynamic_shapes: Any) -> tuple[tuple[Any, ...], dict[str, Any]]:
        """With 2 for each dynamic size of 0 or 1, which PyTorch would take for a constant."""
        args, kwargs = self()
        for tensor, axes in internals.declared_axes(model, args, kwargs, dynamic_shapes, internals.must_stay_dynamic):
            shape = [max(size, 2) if axis in axes else size for axis, size in enumerate(tensor.shape)]
            if shape != list(tensor.shape):
                order = None if tensor.is_contiguous() else axis_order(tensor.shape, tensor.stride())
                tensor.resize_(shape).as_strided_(shape, dense_strides(shape, order))
        return args, kwargs
