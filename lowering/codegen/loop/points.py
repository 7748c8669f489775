"""Evaluates expressions at one place in a loop nest."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from fxdnn.dialects.native.builder import Index, Value
from fxdnn.dialects.native.dtypes import REGISTER, convert
from fxdnn.dialects.support.sizes import Expr
from fxdnn.dialects.support.types import DTYPES
from fxdnn.dialects.vec.ops import pointwise
from fxdnn.lowering.codegen.frame import KernelFunction
from fxdnn.lowering.codegen.loop.axes import Axis
from fxdnn.lowering.codegen.loop.expressions import Access, Node, reachable
from fxdnn.lowering.codegen.vectors import Lanes
from fxdnn.lowering.codegen.views import View


@dataclass(frozen=True)
class Point:
    """The indices of the enclosing loops, and the values that have been computed inside them."""

    function: KernelFunction
    spans: Mapping[Node, frozenset[Axis]]
    """The axes along which each node changes."""
    vector: Axis
    lanes: Lanes = field(default_factory=Lanes)
    indices: Mapping[Axis, Index] = field(default_factory=dict)
    kept: Mapping[Node, Access] = field(default_factory=dict)
    values: dict[Node, Value] = field(default_factory=dict)

    def at(self, indices: Mapping[Axis, Index], lanes: Lanes | None = None) -> Point:
        return replace(self, indices={**self.indices, **indices}, lanes=lanes or self.lanes, values=dict(self.values))

    def _is_known(self, node: Node) -> bool:
        return node in self.values or node in self.kept or node.action == "reduce"

    def hoist(self, roots: Sequence[Node], level: int) -> None:
        """Computes the parts of `roots` that the loops further in do not change, once `level` sweeps are over."""
        nodes = reachable(roots, self._is_known)
        fixed = (node for node in nodes if node.level <= level and self.spans[node] <= self.indices.keys())
        self.evaluate([node for node in fixed if node not in self.kept and node.action != "reduce"])

    def evaluate(self, roots: Sequence[Node]) -> list[Value]:
        for node in reachable(roots, self._is_known):
            if node not in self.values:
                self.values[node] = self._compute(node)
        return [self.values[node] for node in roots]

    def _compute(self, node: Node) -> Value:
        if node in self.kept:
            # The lanes of a value that does not change along the vector would all be equal.
            return self._load(self.kept[node], scalar=self.vector not in self.spans[node])
        arguments = [self.values[argument] for argument in node.arguments]
        match node.action:
            case "load" | "lookup":
                return self._load(node.detail, *arguments)
            case "offset":
                return self._offset(node.detail)
            case "number":
                return self._number(node.detail, node.dtype)
            case "convert":
                return convert(arguments[0], node.dtype)
            case "neighbour":
                (x,) = arguments
                return x if x.lanes == 1 else x.shuffle([lane ^ 1 for lane in range(x.lanes)])
        return pointwise(node.action, arguments)

    def _number(self, number: float | Expr, dtype: str) -> Value:
        function, kind = self.function, REGISTER[dtype]
        if isinstance(number, Expr):
            return (function.real(number) if kind[0] == "f" else function.index(function.size(number))).to(kind)
        return function.constant(number, kind)

    def _offset(self, access: Access) -> Value:
        function, step = self.function, self.function.size(self.vector.strides[access])
        first = function.index(sum(index * function.size(axis.strides[access]) for axis, index in self.indices.items()))
        is_alike = self.lanes.width == 1 or self.vector.strides[access] == 0
        return first if is_alike else self.lanes.offsets(function, step) + first

    def _view(self, access: Access) -> View:
        """The elements from this point on, along the vector axis."""
        strides = tuple(axis.strides[access] for axis in (*self.indices, self.vector))
        return View(self.function.buffer(access.buffer), access.dtype, strides).at(*self.indices.values())

    def _load(self, access: Access, offset: Value | None = None, *, scalar: bool = False) -> Value:
        view = self._view(access)
        if offset is not None:
            steps = self.lanes.offsets(self.function, view.stride(-1)) if offset.lanes > 1 else 0
            view = view._replace(base=view.base.advanced((offset + steps) * DTYPES[access.dtype].bytes))
        return view.broadcast(Lanes() if scalar else self.lanes)

    def store(self, stores: Mapping[Access, Node]) -> None:
        """Computes every value before it stores any, since a store may replace one that was kept."""
        for access, value in zip(stores, self.evaluate(list(stores.values())), strict=True):
            self._view(access).store(self.lanes, value)
