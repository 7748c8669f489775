"""Holds a new run of an exported graph to what export saw, since the model's Python acted on that and is gone."""

from collections.abc import Mapping
from typing import Any

import torch
from xdsl.dialects.builtin import LocationAttr

from fxdnn.dialects.support.errors import FxdnnError, at
from fxdnn.dialects.support.sizes import Expr, evaluate
from fxdnn.frontend.importer.composites import by_name
from fxdnn.frontend.importer.trace import is_plain, size_of
from fxdnn.frontend.torch_internals import OpOverload, has_hint, hint_of, pytree, schema_arguments


def _may_hold_a_size(node: torch.fx.Node) -> bool:
    """Whether it has a literal number as an operand, a size or an index. Axes and options such as `eps` are neither."""
    given: Any = node.args
    if isinstance(node.target, OpOverload):
        named = by_name(node.target, node.args, dict(node.kwargs))
        kept = (p for p in schema_arguments(node.target) if "dim" not in p.name and "float" not in str(p.type))
        given = [named[p.name] for p in kept if named[p.name] != p.default_value]
    elif node.op != "output" and not isinstance(node.meta.get("val"), torch.SymInt | torch.SymFloat):
        return False
    return any(type(leaf) in (int, float) and leaf != -1 for leaf in pytree.tree_leaves(given))


class ExportChecks:
    def __init__(self, sizes: Mapping[str, int]) -> None:
        """`sizes` has the program's own symbols. Without any, shapes are not compared."""
        self._sizes = sizes
        self._other_shape: str | None = None

    def __call__(self, node: torch.fx.Node, result: Any, location: LocationAttr) -> None:
        captured = node.meta.get("val")
        if self._other_shape and _may_hold_a_size(node):
            self._refuse(self._other_shape)
        if not (isinstance(captured, torch.Tensor) and isinstance(result, torch.Tensor)):
            return
        if captured.dtype != result.dtype:
            raise FxdnnError(
                f"{node.name}{at(location)} was exported as {captured.dtype}, but under this call's "
                f"autocast state it is {result.dtype}; export the program again under that state"
            )
        if (expected := self._shape(captured)) is None or not all(map(has_hint, result.shape)):
            return
        if (shape := list(map(hint_of, result.shape))) != expected:
            cause = f"{node.name}{at(location)} has the shape {shape} where export took it for {expected}"
            if not node.users:
                self._refuse(cause)  # Its shape was all that the model wanted of it.
            if len(shape) == len(expected):
                self._other_shape = self._other_shape or cause

    def _shape(self, captured: torch.Tensor) -> list[int] | None:
        if not self._sizes or not is_plain(captured):
            return None
        sizes = list(map(size_of, captured.shape))
        if any(isinstance(size, Expr) and not size.symbols <= self._sizes.keys() for size in sizes):
            return None
        try:
            return [evaluate(size, self._sizes) for size in sizes]
        except ZeroDivisionError:
            return None

    def _refuse(self, cause: str) -> None:
        raise FxdnnError(
            f"at a size of 0 or 1, {cause}, and the program may hold a number that the model read from that; "
            "compile the module itself, or export it for these sizes"
        )
