"""Ops that make, move, pick or fold elements: views, copies, constants, lookups and reductions."""

import operator
from collections.abc import Sequence
from typing import Any

from xdsl.dialects import tensor
from xdsl.ir import SSAValue

from fxdnn.dialects import fx
from fxdnn.dialects.native.builder import Value
from fxdnn.dialects.support.sizes import Size, parse_size, product
from fxdnn.dialects.support.types import FLOATS
from fxdnn.lowering.to_linalg.builder import (
    Builder,
    Tensor,
    converts,
    larger,
    loops,
    lowest,
    resized,
    tensor_type,
    wide,
)
from fxdnn.lowering.to_linalg.functions import Unsupported
from fxdnn.lowering.to_linalg.scalars import rounded


@converts(fx.ReshapeOp)
def _reshape(b: Builder, op: fx.ReshapeOp, x: Tensor) -> Tensor:
    return b.reshape(x, op.type.shape)


@converts(fx.PermuteOp)
def _permute(b: Builder, op: fx.PermuteOp, x: Tensor, dims: Sequence[int]) -> Tensor:
    return b.permute(x, dims)


@converts(fx.SliceOp)
def _slice(b: Builder, op: fx.SliceOp, x: Tensor, dim: int, start: Size, step: int) -> Tensor:
    return b.slice(x, dim, start, op.length, step)


@converts(fx.ExpandOp, fx.CopyOp)
def _copy(b: Builder, op: fx.CopyOp, x: Tensor) -> Tensor:
    return b.conform(x, op.type.dtype, op.type.shape)


@converts(fx.ConcatOp)
def _concat(b: Builder, op: fx.ConcatOp, parts: Sequence[Tensor], dim: int) -> Tensor:
    return b.concat(parts, dim)


@converts(fx.PadOp)
def _pad(b: Builder, op: fx.PadOp, x: Tensor, before: Sequence[int], after: Sequence[int], value: Any) -> Tensor:
    return b.pad(x, before, after, value)


@converts(fx.ConstantOp)
def _constant(b: Builder, op: fx.ConstantOp, elements: Sequence[Any]) -> Tensor:
    dtype, shape = op.type.dtype, op.type.shape
    if len(elements) < 2:
        return b.full(dtype, shape, elements[0] if elements else 0)
    scalars = [b.scalar(element, dtype) for element in elements]
    return Tensor(b.add(tensor.FromElementsOp(*scalars, result_type=tensor_type(dtype, shape))), dtype, shape)


@converts("empty.memory_format", "empty_strided.default", "empty_like.default", "new_empty.default")
def _empty(b: Builder, op: fx.CallOp, *_: Any) -> Tensor:
    return b.full(op.type.dtype, op.type.shape, 0)


@converts(fx.IotaOp, "arange.default", "arange.start", "arange.start_step")
def _arange(b: Builder, op: fx.CallOp | fx.IotaOp, *bounds: Any, step: Any = 1) -> Tensor:
    start, step = bounds[0] if len(bounds) > 1 else 0, bounds[2] if len(bounds) > 2 else step
    are_whole = all(isinstance(n, int) or getattr(n, "is_integer", None) is True for n in (start, step))
    dtype = "f64" if op.type.dtype in FLOATS and not are_whole else "i64"

    def body(index: Value) -> Value:
        scaled = rounded(index, dtype) if step == 1 else rounded(index, dtype) * b.number(step, dtype)
        return scaled if start == 0 else scaled + b.number(start, dtype)

    return b.generate(op.type.dtype, op.type.shape, body)


def _axis(dim: int, x: Tensor) -> int:
    if not x.rank:
        raise Unsupported("its tensor has no axes")
    return dim % x.rank


def _positions(b: Builder, op: Any) -> list[Value]:
    return [b.position(axis) for axis in range(op.type.rank)]


def _wrapped(b: Builder, index: Value, size: Size) -> Value:
    """A negative index counts from the end."""
    index = rounded(index, "i64")
    return (index < 0).select(index + b.number(size), index)


@converts(fx.EmbeddingOp)
def _embedding(b: Builder, op: fx.EmbeddingOp, weight: Tensor, indices: Tensor) -> Tensor:
    def body(row: Value) -> Value:
        return b.lookup(weight, [row, b.position(indices.rank)], [0])

    return b.generic(weight.dtype, op.type.shape, body, (indices, loops(indices.rank)))


@converts("gather.default", "index_select.default")
def _gather(b: Builder, op: fx.CallOp, x: Tensor, dim: int, index: Tensor, sparse_grad: bool = False) -> Tensor:
    dim, indices = _axis(dim, x), loops(op.type.rank)

    def body(picked: Value) -> Value:
        at = _positions(b, op)
        return b.lookup(x, [*at[:dim], picked, *at[dim + 1 :]], [dim])

    read = indices if index.rank == x.rank else indices[dim : dim + index.rank]
    return b.generic(x.dtype, op.type.shape, body, (index, read))


@converts("index.Tensor", "_unsafe_index.Tensor")
def _index(b: Builder, op: fx.CallOp, x: Tensor, indices: Sequence[Tensor | None]) -> Tensor:
    given = {axis: index for axis, index in enumerate(indices) if index is not None}
    if any(index.dtype in ("bool", "ui8") for index in given.values()):
        raise Unsupported("it is indexed by a mask")
    axes = list(given)
    # The indices' common shape stands where they do if they are neighbours, and else first.
    first = axes[0] if axes[-1] - axes[0] < len(axes) else 0
    last = first + op.type.rank - x.rank + len(axes)

    def body(*picked: Value) -> Value:
        at, chosen = _positions(b, op), dict(zip(axes, picked, strict=True))
        others = iter(at[:first] + at[last:])
        full = [_wrapped(b, chosen[axis], n) if axis in chosen else next(others) for axis, n in enumerate(x.shape)]
        return b.lookup(x, full, axes)

    return b.generic(x.dtype, op.type.shape, body, *(b.broadcast(i, op.type.shape[:last]) for i in given.values()))


@converts("select.int")
def _select(b: Builder, op: fx.CallOp, x: Tensor, dim: int, index: Size) -> Tensor:
    dim = _axis(dim, x)

    def body(*at: Value) -> Value:
        return b.lookup(x, [*at[:dim], _wrapped(b, b.number(index), x.shape[dim]), *at[dim:]], [dim])

    return b.generate(x.dtype, op.type.shape, body)


@converts("slice_scatter.default")
def _slice_scatter(
    b: Builder, op: Any, x: Tensor, source: Tensor, dim: int = 0, start: Any = None, end: Any = None, step: int = 1
) -> Tensor:
    dim, start = _axis(dim, x), start or 0
    if isinstance(size := x.shape[dim], int) and isinstance(start, int):
        start = slice(start, None).indices(size)[0]
    elif start != 0:
        start = parse_size(f"max({start} + {size}, 0) if {start} < 0 else min({start}, {size})")
    return b.with_slice(x, b.conform(source, x.dtype, source.shape), dim, start, step)


@converts("select_scatter.default")
def _select_scatter(b: Builder, op: fx.CallOp, x: Tensor, source: Tensor, dim: int, index: Size) -> Tensor:
    dim = _axis(dim, x)

    def body(old: Value, new: Value) -> Value:
        return b.position(dim).eq(_wrapped(b, b.number(index), x.shape[dim])).select(rounded(new, x.dtype), old)

    return b.map(x.dtype, x.shape, body, x, b.reshape(source, resized(x.shape, dim, 1)))


def flipped(b: Builder, x: Tensor, dims: Sequence[int]) -> Tensor:
    def body(*at: Value) -> Value:
        return b.element(x, [b.number(x.shape[axis] - 1) - i if axis in dims else i for axis, i in enumerate(at)])

    return b.generate(x.dtype, x.shape, body)


@converts("flip.default")
def _flip(b: Builder, op: fx.CallOp, x: Tensor, dims: Sequence[int]) -> Tensor:
    return flipped(b, x, [_axis(dim, x) for dim in dims])


@converts("repeat.default")
def _repeat(b: Builder, op: fx.CallOp, x: Tensor, repeats: Sequence[Size]) -> Tensor:
    def body(*at: Value) -> Value:
        return b.element(x, [i % b.number(n) for i, n in zip(at[len(at) - x.rank :], x.shape, strict=True)])

    return b.generate(x.dtype, op.type.shape, body)


@converts("tril.default", "triu.default")
def _triangle(b: Builder, op: fx.CallOp, x: Tensor, diagonal: Size = 0) -> Tensor:
    keeps = operator.le if "tril" in op.target else operator.ge

    def body(value: Value) -> Value:
        return keeps(b.position(x.rank - 1) - b.position(x.rank - 2), b.number(diagonal)).select(value, 0)

    return b.map(x.dtype, x.shape, body, x)


@converts("cumsum.default")
def _running_sum(b: Builder, op: fx.CallOp, x: Tensor, dim: int) -> Tensor:
    dim, dtype = _axis(dim, x), wide(op.type.dtype)
    x, one = b.conform(x, op.type.dtype, x.shape), resized(x.shape, dim, 1)

    def turn(index: SSAValue, total: Tensor, sums: Tensor) -> list[Tensor]:
        total = b.map(dtype, one, operator.add, total, b.slice(x, dim, index, 1))
        return [total, b.with_slice(sums, b.conform(total, x.dtype, one), dim, index)]

    return b.loop(x.shape[dim], [b.full(dtype, one, 0), b.empty(x.dtype, x.shape)], turn)[1]


def mean(b: Builder, x: Tensor, dims: Sequence[int], dtype: str) -> Tensor:
    sums, count = b.sum(x, dims), product(x.shape[axis] for axis in dims)
    return b.map(dtype, sums.shape, lambda total: total / b.number(count, sums.dtype), sums)


@converts(fx.SumOp)
def _sum(b: Builder, op: fx.SumOp, x: Tensor, dims: Sequence[int]) -> Tensor:
    sums = b.reduce(x, dims, larger, 0) if x.dtype == "bool" else b.sum(x, dims)
    return b.conform(sums, x.dtype, sums.shape)


@converts(fx.MeanOp)
def _mean(b: Builder, op: fx.MeanOp, x: Tensor, dims: Sequence[int]) -> Tensor:
    if x.dtype not in FLOATS:
        raise Unsupported(f"there is no mean in {x.dtype}")
    return mean(b, x, dims, x.dtype)


@converts(fx.AmaxOp)
def _amax(b: Builder, op: fx.AmaxOp, x: Tensor, dims: Sequence[int]) -> Tensor:
    return b.reduce(x, dims, larger, lowest(x.dtype), x.dtype)


@converts("sum.dim_IntList", "sum.default")
@converts(*(f"{name}.{overload}" for name in ("any", "all") for overload in ("default", "dim", "dims")))
def _fold(b: Builder, op: fx.CallOp, x: Tensor, dim: Any = None, keepdim: bool = False) -> Tensor:
    name = op.target.split(".")[1]
    given = [dim] if isinstance(dim, int) else range(x.rank) if dim is None or (not dim and name == "sum") else dim
    dims = sorted({_axis(axis, x) for axis in given})
    if name == "sum" and op.type.dtype != "bool":
        folded = b.sum(b.conform(x, op.type.dtype, x.shape), dims)
    else:
        combine = operator.and_ if name == "all" else operator.or_
        folded = b.reduce(b.conform(x, "bool", x.shape), dims, combine, name == "all")
    return b.reshape(b.conform(folded, op.type.dtype, folded.shape), op.type.shape)
