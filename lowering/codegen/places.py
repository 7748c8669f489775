"""How the kernels of other packages index their tensors: `x[i, j].load(lanes)`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from xdsl.ir import BlockArgument, SSAValue

from fxdnn.dialects import fx
from fxdnn.dialects.native.builder import Index, Value
from fxdnn.dialects.native.dtypes import REGISTER, convert
from fxdnn.dialects.support.errors import FxdnnError
from fxdnn.dialects.support.sizes import Expr, Size, product
from fxdnn.dialects.support.types import TensorType, tensor
from fxdnn.lowering.codegen.frame import KernelFunction
from fxdnn.lowering.codegen.micro_kernels import Stream
from fxdnn.lowering.codegen.tails import applied, argument
from fxdnn.lowering.codegen.vectors import Lanes
from fxdnn.lowering.codegen.views import View


def as_index(function: KernelFunction, item: Any) -> Index:
    if isinstance(item, Value) and item.kind[0] == "i":
        return item.to("i64", unsigned=item.kind == "i1")
    if type(item) is int or isinstance(item, Expr):
        return function.size(item)
    given = item.kind if isinstance(item, Value) else repr(item)
    raise FxdnnError(f"an index or a count must be an integer, not {given}")


def _width(items: Sequence[Any]) -> int:
    return max((item.lanes for item in items if isinstance(item, Value)), default=1)


def _one_for_each_lane(view: View) -> View:
    """Lanes then differ by their indices alone."""
    return view._replace(strides=(*view.strides, 0))


class Buffer:
    """A contiguous tensor, whose first axes may be seen as one."""

    def __init__(
        self,
        base: Value,
        type: TensorType,
        rank: int,
        *,
        writable: bool = True,
        tail: Sequence[fx.PointwiseOp] | None = None,
    ) -> None:
        """With a `tail`, even an empty one, it can only be stored to."""
        assert isinstance(base.function, KernelFunction)
        self._function, self._writable, self._tail = base.function, writable, tail
        sizes = (1,) * (rank - type.rank) + type.shape
        self._merged = sizes[: len(sizes) - rank + 1]
        sizes = (product(self._merged), *sizes[len(self._merged) :])
        self._view = View(base, type.dtype, tuple(product(sizes[axis + 1 :]) for axis in range(rank)))
        self.shape = tuple(map(self._function.size, sizes))
        self.dtype = type.dtype
        self.is_stored = False

    def __getitem__(self, given: Any) -> Place:
        indices = [as_index(self._function, item) for item in (given if isinstance(given, tuple) else (given,))]
        if len(indices) != len(self.shape):
            raise FxdnnError(f"a tensor of rank {len(self.shape)} takes as many indices, not {len(indices)}")
        for index, size in zip(indices, self.shape, strict=True):
            if isinstance(index, int) and (index < 0 or (isinstance(size, int) and index >= size)):
                raise FxdnnError(f"the index {index} is outside its axis")
        return Place(self, indices)

    def _tail_operand(self, value: SSAValue, indices: Sequence[Index], lanes: Lanes) -> Value:
        assert isinstance(value, BlockArgument)
        first, *rest = indices
        view = argument(self._function, value, range(-len(self._merged) - len(rest), 0))
        runs: list[tuple[Size, Size]] = []
        """The size and the stride of each run of merged axes that the operand, too, can take as one."""
        for size, stride in zip(self._merged, view.strides, strict=False):
            if runs and runs[-1][1] == size * stride:
                runs[-1] = runs[-1][0] * size, stride
            elif size != 1:
                runs.append((size, stride))
        runs = runs or [(1, 0)]
        if not rest and len(runs) > 1 and _width(indices) == 1 < lanes.width:
            first = lanes.offsets(self._function, 1) + first  # The lanes cross the ends of the operand's rows.
        parts: list[Index] = []
        for size, _ in reversed(runs[1:]):
            first, parts = first // self._function.size(size), [first % self._function.size(size), *parts]
        view = view._replace(strides=(*(stride for _, stride in runs), *view.strides[len(self._merged) :]))
        indices = [first, *parts, *rest]
        if _width(indices) == 1:
            return view.broadcast(lanes, *indices)
        return _one_for_each_lane(view).load(lanes, *indices)


@dataclass(frozen=True)
class Place:
    """An element, or the first of a vector along the last axis. With vectors as indices, an element for each lane."""

    _buffer: Buffer
    _indices: Sequence[Index]

    def _access(self, lanes: Lanes | None, *values: Any) -> tuple[View, Lanes]:
        view, width = self._buffer._view, _width(self._indices)
        lanes = lanes or Lanes(_width([*self._indices, *values]))
        if not isinstance(lanes, Lanes):
            raise FxdnnError("an access takes the lanes that vector_loop or lanes() gives")
        if width not in (1, lanes.width):
            raise FxdnnError(f"an index has {width} lanes, but the access {lanes.width}")
        return _one_for_each_lane(view) if width > 1 else view, lanes

    def _require_readable(self) -> None:
        if self._buffer._tail is not None:
            raise FxdnnError("a result that takes a tail cannot be read; use scratch memory, or set TAIL = False")

    def load(self, lanes: Lanes | None = None) -> Value:
        self._require_readable()
        view, lanes = self._access(lanes)
        return view.load(lanes, *self._indices)

    def store(self, value: Value | float, lanes: Lanes | None = None) -> None:
        buffer, (view, active) = self._buffer, self._access(lanes, value)
        if not buffer._writable:
            raise FxdnnError("a kernel cannot store to an operand")
        if not isinstance(value, Value):
            value = buffer._function.constant(value, REGISTER[buffer.dtype])
        value = value.splat(active.width)
        if buffer._tail:
            wide = convert(value, "f32")
            value = applied(buffer._tail, wide, lambda other: buffer._tail_operand(other, self._indices, active))
        view.store(active, convert(value, buffer.dtype), *self._indices)
        buffer.is_stored = True

    def prefetch(self, count: int = 1) -> None:
        self._buffer._view.prefetch(count, *self._indices)

    def stream(self, axis: int) -> Stream:
        """For a micro-kernel that steps along the axis."""
        self._require_readable()
        view = self._buffer._view
        return Stream(view.address(*self._indices), view.step(axis), view.dtype)


def buffer_of(function: KernelFunction, position: int, value: SSAValue, rank: int | None, **access: Any) -> Buffer:
    type = tensor(value)
    if rank is not None and rank < 1:
        raise FxdnnError(f"a tensor is seen with a rank of at least 1, not {rank}")
    return Buffer(function.buffer(position), type, rank or max(type.rank, 1), **access)
