"""A recorded run of a graph: the calls that reached PyTorch's dispatcher, in order."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import torch
from xdsl.dialects.builtin import LocationAttr, UnknownLoc

from fxdnn.dialects.support.sizes import Size, parse_size
from fxdnn.dialects.support.types import DTYPES, OpaqueType, ScalarType, TensorType
from fxdnn.frontend.torch_internals import SYMBOLIC, python_source, storage_key

DTYPE_NAMES = {
    getattr(torch, info.torch_name): name for name, info in DTYPES.items() if hasattr(torch, info.torch_name)
}
NUMBERS = (int, float, *SYMBOLIC)


def size_of(number: Any) -> Size:
    """A number that may be symbolic, as the IR spells it."""
    if type(number) is int:
        return number
    return parse_size(python_source(number) if isinstance(number, SYMBOLIC) else repr(number))


def is_plain(value: Any) -> bool:
    """Whether it is a CPU tensor whose elements are just what its memory holds."""
    dense = isinstance(value, torch.Tensor) and value.layout == torch.strided and not value.is_nested
    return dense and value.device.type == "cpu" and not (value.is_neg() or value.is_conj())


class Value:
    """A tensor, number or object as it was at one moment. In-place ops can change a tensor's sizes later."""

    def __init__(self, example: Any) -> None:
        self.example = example
        self.is_used = False
        self.constant: torch.Tensor | None = None
        self.storage = None
        self._layout = None
        if isinstance(example, torch.Tensor) and example.layout == torch.strided and not example.is_nested:
            self.storage = storage_key(example)
            if is_plain(example):
                self._layout = (example.dtype, tuple(example.shape), example.stride())

    @property
    def strides(self) -> tuple[Size, ...]:
        """Eager's strides, those of size-1 axes included."""
        return tuple(map(size_of, self._layout[2])) if self._layout else ()

    @property
    def type(self) -> TensorType | ScalarType | OpaqueType:
        """Ask once the whole trace is recorded: until then, symbols may still be renamed."""
        if self._layout is not None:
            dtype, shape, _ = self._layout
            return TensorType.of(DTYPE_NAMES[dtype], tuple(map(size_of, shape)), self.strides)
        return ScalarType(size_of(self.example)) if isinstance(self.example, NUMBERS) else OpaqueType()


class Modes(NamedTuple):
    autocast: torch.dtype | None
    grad: bool

    @staticmethod
    def current() -> Modes:
        autocast = torch.get_autocast_dtype("cpu") if torch.is_autocast_enabled("cpu") else None
        return Modes(autocast, torch.is_grad_enabled())

    def apply(self) -> None:
        torch.set_grad_enabled(self.grad)
        torch.set_autocast_enabled("cpu", self.autocast is not None)
        if self.autocast is not None:
            torch.set_autocast_dtype("cpu", self.autocast)


@dataclass(eq=False)
class Call:
    """Tensors in `args` and `kwargs` are `Value`s, and subgraphs are `Trace`s."""

    target: Any
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    outputs: list[Value]
    modes: Modes
    location: LocationAttr = field(default_factory=UnknownLoc)


@dataclass(eq=False)
class Trace:
    inputs: list[Value]
    modes: Modes
    calls: list[Call] = field(default_factory=list)
    outputs: Any = None
    """Nested as the graph returns them, with a `Value` for each tensor."""
    final_modes: Modes | None = None
