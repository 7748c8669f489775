"""Evaluates expressions at one place in a loop nest."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from fxdnn.dialects.pointwise import FUNCTIONS
from fxdnn.dialects.support.sizes import Expr
from fxdnn.dialects.support.types import DTYPES
from fxdnn.lowering.codegen.builder import Index, Value
from fxdnn.lowering.codegen.dtypes import REGISTER, STORAGE, convert, pack, to_f32, unpack
from fxdnn.lowering.codegen.frame import KernelFunction
from fxdnn.lowering.codegen.loop.axes import Axis
from fxdnn.lowering.codegen.loop.expressions import Access, Node, reachable
from fxdnn.lowering.codegen.vectors import Lanes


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
            case "number":
                return self._number(node.detail, node.dtype)
            case "convert":
                return convert(arguments[0], node.dtype)
        return FUNCTIONS[node.action].emit(*arguments)

    def _number(self, number: float | Expr, dtype: str) -> Value:
        function, kind = self.function, REGISTER[dtype]
        if isinstance(number, Expr):
            return (function.real(number) if kind[0] == "f" else function.index(function.size(number))).to(kind)
        return function.constant(to_f32(number) if kind == "f32" else number, kind)

    def _address(self, access: Access) -> Value:
        address, size = self.function.buffer(access.buffer), DTYPES[access.dtype].bytes
        for axis, index in self.indices.items():
            if axis.strides[access] != 0:
                address = address.advanced(index * self.function.size(axis.strides[access] * size))
        return address

    def _load(self, access: Access, offset: Value | None = None, *, scalar: bool = False) -> Value:
        address, lanes = self._address(access), self.lanes
        stride = 0 if scalar else self.function.size(self.vector.strides[access])
        if offset is not None:
            steps = lanes.offsets(self.function, stride) if offset.lanes > 1 else 0
            address = address.advanced((offset + steps) * DTYPES[access.dtype].bytes)
        if address.lanes == 1 and isinstance(stride, int) and stride == 0:
            lanes = Lanes()
        return unpack(lanes.load(address, STORAGE[access.dtype], stride), access.dtype)

    def store(self, stores: Mapping[Access, Node]) -> None:
        """Computes every value before it stores any, since a store may replace one that was kept."""
        for access, value in zip(stores, self.evaluate(list(stores.values())), strict=True):
            stride = self.function.size(self.vector.strides[access])
            self.lanes.store(self._address(access), pack(value, access.dtype), stride)
