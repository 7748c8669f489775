"""How every kernel addresses a tensor."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from fxdnn.dialects.native.builder import LINE, Index, Value
from fxdnn.dialects.native.dtypes import STORAGE, pack, unpack
from fxdnn.dialects.support.sizes import Size
from fxdnn.dialects.support.types import DTYPES, TensorType
from fxdnn.lowering.codegen.frame import KernelFunction
from fxdnn.lowering.codegen.micro_kernels import Stream, covering
from fxdnn.lowering.codegen.vectors import Lanes


class View(NamedTuple):
    """Strided memory. Vectors run along the last axis, and indices that are left out at the end are 0."""

    base: Value
    dtype: str
    strides: tuple[Size, ...]
    """In elements."""

    @staticmethod
    def of(function: KernelFunction, position: int, type: TensorType, axes: Iterable[int] | None = None) -> View:
        """An operand or a result, with its axes in a given order. Those of size 1, or that it lacks, broadcast."""
        order = range(type.rank) if axes is None else axes
        strides = (0 if axis < -type.rank or type.shape[axis] == 1 else type.strides[axis] for axis in order)
        return View(function.buffer(position), type.dtype, tuple(strides))

    def stride(self, axis: int, unit: int = 1) -> Index:
        assert isinstance(self.base.function, KernelFunction)
        return self.base.function.size(self.strides[axis] * unit)

    def step(self, axis: int) -> Index:
        """The stride in bytes."""
        return self.stride(axis, DTYPES[self.dtype].bytes)

    def address(self, *indices: Index) -> Value:
        address = self.base
        for axis, index in enumerate(indices):
            if self.strides[axis] != 0:
                address = address.advanced(index * self.step(axis))
        return address

    def at(self, *indices: Index) -> View:
        """The remaining axes. Take it outside a loop, to compute that part of the address once."""
        return View(self.address(*indices), self.dtype, self.strides[len(indices) :])

    def load(self, active: Lanes, *indices: Index) -> Value:
        return unpack(active.load(self.address(*indices), STORAGE[self.dtype], self.stride(-1)), self.dtype)

    def broadcast(self, active: Lanes, *indices: Index) -> Value:
        """Like `load`, but a scalar if all lanes would read one element."""
        return self.load(Lanes() if self.strides[-1] == 0 and self.base.lanes == 1 else active, *indices)

    def store(self, active: Lanes, value: Value, *indices: Index) -> None:
        """The value must be rounded to the dtype already."""
        active.store(self.address(*indices), pack(value, self.dtype), self.stride(-1))

    def stream(self, *indices: Index) -> Stream:
        """For a micro-kernel, which steps along the axis of the last index."""
        return Stream(self.address(*indices), self.step(len(indices) - 1), self.dtype, self.stride(-1))

    def prefetch(self, count: int, *indices: Index) -> None:
        """Asks for `count` elements along the last axis, if they are adjacent."""
        if self.strides[-1] == 1:
            self.address(*indices).prefetch(covering(count * DTYPES[self.dtype].bytes, LINE))
