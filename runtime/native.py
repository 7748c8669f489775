"""What a plan needs from an op that runs as native code."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation, SSAValue

from fxdnn.dialects.sizes import Bindings
from fxdnn.dialects.types import TensorType, tensor

T = TypeVar("T")


class NativeCall:
    """One call of a C function with fixed arguments, for one shape and one caller at a time.

    Its buffers are numbered: the op's operands, then its results, then its scratch memory.
    """

    function: Callable[..., int]
    """Returns 0 on success."""
    arguments: tuple[Any, ...]
    implementation: str = ""
    """What reports call the code that runs."""
    scratch_bytes: int = 0
    wanted_layouts: Mapping[int, TensorType] = {}
    """Operands that the plan must first convert, since at this shape their own layout would be slow."""

    def point(self, index: int, address: int) -> None:
        """Sets where a buffer starts. Called once for the arena, and on every call for inputs and outputs."""
        raise NotImplementedError

    def failure(self, status: int) -> Exception:
        raise NotImplementedError


@dataclass
class Site:
    """The shape that is being planned."""

    module: ModuleOp
    symbols: Bindings
    threads: int
    _types: dict[TensorType, TensorType] = field(default_factory=dict)
    _shared: dict[Any, Any] = field(default_factory=dict)

    def at(self, symbols: Bindings) -> Site:
        """The same plan's site at other sizes."""
        return replace(self, symbols=symbols, _types={})

    def type(self, value: SSAValue) -> TensorType:
        """The value's type with numbers in place of its symbols."""
        declared = tensor(value)
        if not declared.symbols:
            return declared
        if declared not in self._types:
            self._types[declared] = declared.bound(self.symbols)
        return self._types[declared]

    def shared(self, make: Callable[[], T]) -> T:
        """One result of `make` for the whole plan."""
        if make not in self._shared:
            self._shared[make] = make()
        return self._shared[make]


NativeBuilder = Callable[[Any, Site], NativeCall]
NATIVE: dict[type[Operation], NativeBuilder] = {}


def native(*op_types: type[Operation]) -> Callable[[NativeBuilder], NativeBuilder]:
    """Registers how ops run. They read their operands and fill their results; none with empty results is built."""

    def register(build: NativeBuilder) -> NativeBuilder:
        NATIVE.update(dict.fromkeys(op_types, build))
        return build

    return register
