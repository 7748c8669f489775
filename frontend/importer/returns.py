"""What a caller sees of a result and types leave out: identity, being detached, and the strides of size-1 axes."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from typing import Any

from xdsl.ir import Operation, SSAValue

from fxdnn.dialects import fx
from fxdnn.dialects.support.types import TensorType
from fxdnn.frontend.importer.trace import Value, is_plain, size_of
from fxdnn.frontend.torch_internals import base_of


def _elements(value: Value) -> Hashable:
    return value.storage, value.type, size_of(value.example.storage_offset())


class Returns:
    def __init__(
        self, arguments: Iterable[Value], results: Iterable[Value], emit: Callable[[Operation], Operation]
    ) -> None:
        self._emit = emit
        tensors = [value for value in arguments if is_plain(value.example)]
        self._bases: dict[Hashable, set[int]] = defaultdict(set)
        """Results that share memory but not a base are detached from each other."""
        for value in (value for value in results if is_plain(value.example)):
            self._bases[value.storage].add(id(base_of(value.example)))
        self._given = {id(value.example) for value in tensors}
        self._given_bases = {id(base_of(value.example)) for value in tensors}
        self._given_storages = {value.storage for value in tensors}
        self._covered = set(map(_elements, tensors))
        self._returned: dict[int, SSAValue] = {}

    def as_seen(self, value: Value, ssa: SSAValue) -> SSAValue:
        type, tensor = value.type, value.example
        if not isinstance(type, TensorType) or id(tensor) in self._given or id(tensor) in self._returned:
            return self._returned.get(id(tensor), ssa)

        def view(name: str, *args: Any) -> SSAValue:
            return self._emit(fx.CallOp(f"aten.{name}.default", args, aliases=[(0, 0)], type=type)).results[0]

        elements = _elements(value)
        if elements in self._covered:
            # Views of the same elements may become one value, and so one Python object.
            ssa = view("alias", ssa)
        if type.strides != value.strides and not isinstance(ssa.owner, fx.WriteOp):
            ssa = view("as_strided", ssa, type.shape, value.strides)
        if value.storage in self._given_storages:
            is_detached = id(base_of(tensor)) not in self._given_bases
        else:
            is_detached = len(self._bases[value.storage]) > 1 and isinstance(ssa.owner, fx.ViewOp | fx.CallOp)
        if is_detached:
            ssa = view("detach", ssa)
        self._covered.add(elements)
        self._returned[id(tensor)] = ssa
        return ssa
