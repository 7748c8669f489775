"""What a plan needs from an op that runs as native code."""

from __future__ import annotations

import ctypes
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation, SSAValue

from fxdnn.dialects.fx.memory import PlacedConcat
from fxdnn.dialects.support.sizes import Bindings
from fxdnn.dialects.support.types import TensorType, tensor

T = TypeVar("T")
Setter = tuple[int, int, int]
"""`(function, target, offset)`: calls `function(target, address + offset)`, or for 0 stores that sum at `target`."""
_SETTER = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)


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
    setters: Mapping[int, Sequence[Setter]] = {}
    """How to set where each buffer starts. With these in place of a `point` of its own, a call needs no Python."""

    def point(self, index: int, address: int) -> None:
        """Sets where a buffer starts. Called before each run."""
        for function, target, offset in self.setters.get(index, ()):
            if not function:
                ctypes.c_uint64.from_address(target).value = address + offset
            elif status := _SETTER(function)(target, address + offset):
                raise self.failure(status)

    @property
    def is_pointed_natively(self) -> bool:
        return getattr(self.point, "__func__", None) is NativeCall.point

    def run(self, addresses: Sequence[int]) -> None:
        for index, address in enumerate(addresses):
            self.point(index, address)
        if status := self.function(*self.arguments):
            raise self.failure(status)

    def failure(self, status: int) -> Exception:
        raise NotImplementedError


class Site(dict[Callable[..., Any], Any]):
    """The shape that is being planned. `site[function]` is `function(site)`, computed once."""

    def __init__(self, module: ModuleOp, symbols: Bindings, threads: int) -> None:
        self.module, self.symbols, self.threads = module, symbols, threads
        self._types: dict[TensorType, TensorType] = {}
        self._shared: dict[Any, Any] = {}

    def __missing__(self, function: Callable[[Site], T]) -> T:
        result = self[function] = function(self)
        return result

    def type(self, value: SSAValue) -> TensorType:
        """The value's type with numbers in place of its symbols."""
        declared = tensor(value)
        if not declared.symbols:
            return declared
        if (bound := self._types.get(declared)) is None:
            bound = self._types[declared] = declared.bound(self.symbols)
        return bound

    def shared(self, make: Callable[[], T]) -> T:
        """One result of `make` for the whole plan."""
        if make not in self._shared:
            self._shared[make] = make()
        return self._shared[make]


NativeBuilder = Callable[[Any, Site], NativeCall]
NATIVE: dict[type[Operation], NativeBuilder] = {}


def is_native(op: Operation) -> bool:
    return type(op) in NATIVE or isinstance(op, PlacedConcat)


def native(*op_types: type[Operation]) -> Callable[[NativeBuilder], NativeBuilder]:
    """Registers how ops run. They read their operands and fill their results; none with empty results is built."""

    def register(build: NativeBuilder) -> NativeBuilder:
        NATIVE.update(dict.fromkeys(op_types, build))
        return build

    return register
