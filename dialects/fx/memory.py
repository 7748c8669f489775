"""Views, copies and writes."""

from __future__ import annotations

from collections.abc import Sequence

from xdsl.ir import SSAValue
from xdsl.irdl import irdl_op_definition

from fxdnn.dialects.support.base import (
    ANYTHING,
    COUNT,
    INDEX,
    NUMBER,
    SIZE,
    TENSOR,
    Param,
    SignatureOp,
    option,
    require,
)
from fxdnn.dialects.support.sizes import Size, differ
from fxdnn.dialects.support.strides import broadcasts_to, reshaped_strides, shapes_differ
from fxdnn.dialects.support.types import TensorType, tensor


class ViewOp(SignatureOp):
    """Another way to index the memory of `x`. It reads no element."""

    x = Param(TENSOR)

    def type_from(self, source: TensorType) -> TensorType | None:
        """This view's type if `x` had the layout of `source`; None if that layout cannot be viewed so."""
        raise NotImplementedError

    def offset_from(self, source: TensorType) -> Size:
        """How many elements past the start of `source` the view begins."""
        return 0

    def check_shape(self, source: TensorType) -> None:
        raise NotImplementedError

    def check(self) -> None:
        source = tensor(self.x)
        require(source.dtype == self.type.dtype, "a view keeps the dtype")
        self.check_shape(source)
        expected = self.type_from(source)
        if not (source.symbols or self.symbols):
            require(expected is not None, f"{source.text} cannot be viewed as {self.type.text}; copy it first")
            require(expected == self.type, f"the result must be {expected}")


@irdl_op_definition
class ReshapeOp(ViewOp):
    """Views `x` with the result's shape. The strides of `x` must allow it."""

    name = "fx.reshape"

    def type_from(self, source: TensorType) -> TensorType | None:
        strides = reshaped_strides(source.shape, source.strides, self.type.shape)
        return None if strides is None else TensorType.of(source.dtype, self.type.shape, strides)

    def check_shape(self, source: TensorType) -> None:
        require(not differ(source.numel, self.type.numel), f"{source.numel} elements become {self.type.numel}")


def _permuted(source: TensorType, dims: Sequence[int]) -> TensorType:
    return TensorType.of(source.dtype, [source.shape[d] for d in dims], [source.strides[d] for d in dims])


@irdl_op_definition
class PermuteOp(ViewOp):
    """Axis `i` of the result is axis `dims[i]` of `x`."""

    name = "fx.permute"
    dims = Param(INDEX.list())

    def type_from(self, source: TensorType) -> TensorType:
        return _permuted(source, self.dims)

    def check_shape(self, source: TensorType) -> None:
        require(sorted(self.dims) == list(range(source.rank)), f"'dims' must permute {source.rank} axes")
        require(not shapes_differ(self.type_from(source).shape, self.type.shape), "the result has another shape")


def _sliced(source: TensorType, dim: int, length: Size, step: int) -> TensorType:
    shape, strides = list(source.shape), list(source.strides)
    shape[dim], strides[dim] = length, strides[dim] * step
    return TensorType.of(source.dtype, shape, strides)


@irdl_op_definition
class SliceOp(ViewOp):
    """Every `step`-th element of axis `dim` from `start` on, as many as the result has."""

    name = "fx.slice"
    dim = option(INDEX)
    start = option(SIZE, 0)
    step = option(COUNT, 1)

    @property
    def length(self) -> Size:
        return self.type.shape[self.dim]

    def type_from(self, source: TensorType) -> TensorType:
        return _sliced(source, self.dim, self.length, self.step)

    def offset_from(self, source: TensorType) -> Size:
        return self.start * source.strides[self.dim]

    def check_shape(self, source: TensorType) -> None:
        require(self.dim < source.rank == self.type.rank, f"there is no axis {self.dim} to slice")
        require(not shapes_differ(self.type_from(source).shape, self.type.shape), "only 'dim' may shrink")
        spare = source.shape[self.dim] - self.start - (self.length - 1) * self.step - 1
        require(self.length == 0 or not isinstance(spare, int) or spare >= 0, "the slice runs past the end")


def _expanded(source: TensorType, shape: Sequence[Size]) -> TensorType:
    kept = [0 if size == 1 else stride for size, stride in zip(source.shape, source.strides, strict=True)]
    return TensorType.of(source.dtype, shape, [0] * (len(shape) - source.rank) + kept)


@irdl_op_definition
class ExpandOp(ViewOp):
    """Broadcasts `x` to the result's shape."""

    name = "fx.expand"

    def type_from(self, source: TensorType) -> TensorType:
        return _expanded(source, self.type.shape)

    def check_shape(self, source: TensorType) -> None:
        require(broadcasts_to(source.shape, self.type.shape), f"{source.text} does not broadcast to the result")


@irdl_op_definition
class CopyOp(SignatureOp):
    """The elements of `x` in new memory, with the result's dtype and strides."""

    name = "fx.copy"
    x = Param(TENSOR)

    def check(self) -> None:
        require(not shapes_differ(tensor(self.x).shape, self.type.shape), "a copy keeps the shape")


@irdl_op_definition
class WriteOp(SignatureOp):
    """Overwrites `destination` with `source`, broadcast and cast, and returns `destination`."""

    name = "fx.write"
    destination = Param(TENSOR)
    source = Param(TENSOR)

    def check(self) -> None:
        require(self.type == self.destination.type, "the result must have the destination's type")
        require(broadcasts_to(tensor(self.source).shape, self.type.shape), "the source does not broadcast")


def check_concat(values: Sequence[SSAValue], dim: int, result: TensorType) -> None:
    parts = [tensor(value) for value in values]
    require(parts and dim < result.rank, f"needs at least one part, and an axis {dim}")
    for part in parts:
        require(part.dtype == result.dtype and part.rank == result.rank, f"{part.text} does not fit")
        expected = (*result.shape[:dim], part.shape[dim], *result.shape[dim + 1 :])
        require(not shapes_differ(part.shape, expected), f"{part.text} does not fit")
    total = sum(part.shape[dim] for part in parts)
    require(not differ(total, result.shape[dim]), f"the parts add up to {total}")


class PlacedConcat(SignatureOp):
    """A lowered concat. `bufferize` has a part that has the strides of its slice produced there."""

    parts = Param(TENSOR.list())
    dim = option(INDEX)

    def check(self) -> None:
        check_concat(self.parts, self.dim, self.type)


@irdl_op_definition
class ConcatOp(SignatureOp):
    """Joins tensors of one dtype along axis `dim`."""

    name = "fx.concat"
    parts = Param(TENSOR.list())
    dim = option(INDEX)

    def check(self) -> None:
        check_concat(self.parts, self.dim, self.type)


@irdl_op_definition
class PadOp(SignatureOp):
    """Adds `before[i]` and `after[i]` elements of `value` to each axis `i`."""

    name = "fx.pad"
    x = Param(TENSOR)
    before = option(INDEX.list())
    after = option(INDEX.list())
    value = option(NUMBER, 0.0)

    def check(self) -> None:
        source = tensor(self.x)
        require(len(self.before) == len(self.after) == source.rank, "needs one amount for each axis")
        padded = [a + size + b for a, size, b in zip(self.before, source.shape, self.after, strict=True)]
        require(source.dtype == self.type.dtype, "keeps the dtype")
        require(not shapes_differ(padded, self.type.shape), f"the result's shape must be {padded}")


@irdl_op_definition
class ConstantOp(SignatureOp):
    """A new tensor of the listed elements, in row-major order. A single element fills the tensor."""

    name = "fx.constant"
    elements = Param(ANYTHING.list())

    def check(self) -> None:
        elements = self.elements
        require(all(isinstance(e, complex) or NUMBER.accepts(e) for e in elements), "elements must be numbers")
        require(len(elements) in (1, self.type.numel), f"{len(elements)} elements for {self.type.text}")


@irdl_op_definition
class IotaOp(SignatureOp):
    """A new vector of 0, 1, 2 and so on."""

    name = "fx.iota"

    def check(self) -> None:
        require(self.type.dtype == "i64" and self.type.rank == 1, "gives a vector of i64")


def copy(x: SSAValue, type: TensorType | None = None) -> SSAValue:
    """A copy with the given type, or a contiguous one."""
    return CopyOp(x, type=type or tensor(x).dense()).result


def cast(x: SSAValue, dtype: str) -> SSAValue:
    """`x` if it has that dtype; else a converted copy with its axes in the same order."""
    source = tensor(x)
    return x if source.dtype == dtype else copy(x, source.dense(source.order).with_dtype(dtype))


def reshape(x: SSAValue, shape: Sequence[Size]) -> SSAValue:
    """`x` with that shape: a view if its strides allow one, else a view of a copy."""
    source = tensor(x)
    if tuple(shape) == source.shape:
        return x
    strides = reshaped_strides(source.shape, source.strides, shape)
    return ReshapeOp(copy(x) if strides is None else x, type=TensorType.of(source.dtype, shape, strides)).result


def permute(x: SSAValue, dims: Sequence[int]) -> SSAValue:
    if list(dims) == sorted(dims):
        return x
    return PermuteOp(x, dims, type=_permuted(tensor(x), dims)).result


def transpose(x: SSAValue) -> SSAValue:
    """Swaps the last two axes."""
    rank = tensor(x).rank
    return permute(x, (*range(rank - 2), rank - 1, rank - 2))


def narrow(x: SSAValue, dim: int, start: Size, length: Size, step: int = 1) -> SSAValue:
    return SliceOp(x, dim=dim, start=start, step=step, type=_sliced(tensor(x), dim, length, step)).result


def expand(x: SSAValue, shape: Sequence[Size]) -> SSAValue:
    return x if tuple(shape) == tensor(x).shape else ExpandOp(x, type=_expanded(tensor(x), shape)).result


def concat(parts: Sequence[SSAValue], dim: int) -> SSAValue:
    first = tensor(parts[0])
    shape = list(first.shape)
    shape[dim] = sum(tensor(part).shape[dim] for part in parts)
    return ConcatOp(parts, dim=dim, type=TensorType.of(first.dtype, shape)).result


def full(dtype: str, shape: Sequence[Size], value: float) -> SSAValue:
    return ConstantOp((value,), type=TensorType.of(dtype, shape)).result
