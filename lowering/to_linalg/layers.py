"""Products, convolutions, pooling, norms and attention. Sums of 16-bit floats are taken in f32."""

import math
import operator
from collections.abc import Sequence
from typing import Any

from xdsl.ir.affine import AffineExpr

from fxdnn.dialects import fx
from fxdnn.dialects.native.builder import Value
from fxdnn.dialects.support.sizes import Size, quotient
from fxdnn.dialects.support.types import FLOATS
from fxdnn.lowering.to_linalg.builder import Builder, Shape, Tensor, converts, larger, loops, lowest, resized, wide
from fxdnn.lowering.to_linalg.functions import Unsupported, exp, log, rsqrt, upstream
from fxdnn.lowering.to_linalg.indexing import flipped, mean
from fxdnn.lowering.to_linalg.scalars import rounded


def _with_bias(b: Builder, sums: Tensor, bias: Tensor | None, dtype: str) -> Tensor:
    return b.conform(sums, dtype, sums.shape) if bias is None else b.map(dtype, sums.shape, operator.add, sums, bias)


def _per_channel(b: Builder, vector: Tensor | None, rank: int) -> Any:
    return vector and b.reshape(vector, (*vector.shape, *[1] * (rank - 2)))


def _in_groups(b: Builder, x: Tensor, axis: int, groups: Size) -> Tensor:
    """Splits an axis in two."""
    if (each := quotient(x.shape[axis], groups)) is None:
        raise Unsupported(f"{x.shape[axis]} is not known to be a multiple of {groups}")
    return b.reshape(x, (*x.shape[:axis], groups, each, *x.shape[axis + 1 :]))


def linear(b: Builder, x: Tensor, weight: Tensor, bias: Tensor | None, dtype: str) -> Tensor:
    *rows, column, inner = loops(x.rank + 1)
    sums = b.contract((*x.shape[:-1], weight.shape[0]), (x, [*rows, inner]), (weight, [column, inner]))
    return _with_bias(b, sums, bias, dtype)


@converts(fx.LinearOp)
def _linear(b: Builder, op: fx.LinearOp, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    return linear(b, x, weight, bias, op.type.dtype)


@converts(fx.MatmulOp)
def _matmul(builder: Builder, op: fx.MatmulOp, a: Tensor, b: Tensor) -> Tensor:
    shape, (*_, row, column, inner) = op.type.shape, loops(op.type.rank + 1)
    (a, left), (b, right) = (builder.broadcast(x, (*shape[:-2], *x.shape[-2:])) for x in (a, b))
    sums = builder.contract(shape, (a, [*left[:-2], row, inner]), (b, [*right[:-2], inner, column]))
    return builder.conform(sums, op.type.dtype, shape)


def _window(places: Sequence[AffineExpr], taps: Sequence[AffineExpr], *steps: Sequence[int]) -> list[AffineExpr]:
    """The element under each tap, for `steps` that are the strides and the dilations."""

    def scaled(index: AffineExpr, step: int) -> AffineExpr:
        return index if step == 1 else index * step

    return [scaled(p, stride) + scaled(t, gap) for p, t, stride, gap in zip(places, taps, *steps, strict=True)]


def _convolve(b: Builder, x: Tensor, weight: Tensor, shape: Shape, groups: int, *steps: Sequence[int]) -> Tensor:
    """Without padding. If there are groups, the weight is `[groups, out / groups, channels / groups, ...]`."""
    axes, grouped = x.rank - 2, groups > 1
    indices = loops(2 * axes + 3 + grouped)
    batch, *group, out = indices[: 2 + grouped]
    places, (channel, *taps) = indices[2 + grouped : -axes - 1], indices[-axes - 1 :]
    x = _in_groups(b, x, 1, groups) if grouped else x
    split = (shape[0], *weight.shape[: 1 + grouped], *shape[2:])
    image = (x, [batch, *group, channel, *_window(places, taps, *steps)])
    return b.reshape(b.contract(split, image, (weight, [*group, out, channel, *taps])), shape)


@converts(fx.ConvOp)
def _conv(b: Builder, op: fx.ConvOp, x: Tensor, weight: Tensor, bias: Tensor | None, groups: int, **_: Any) -> Tensor:
    stride, dilation, before, after = op.window().values()
    x, weight = b.pad(x, (0, 0, *before), (0, 0, *after), 0), _in_groups(b, weight, 0, groups) if groups > 1 else weight
    sums = _convolve(b, x, weight, op.type.shape, groups, stride, dilation)
    return _with_bias(b, sums, _per_channel(b, bias, x.rank), op.type.dtype)


@converts(fx.ConvTransposeOp)
def _conv_transpose(
    b: Builder, op: fx.ConvTransposeOp, x: Tensor, weight: Tensor, bias: Tensor | None, groups: int, **_: Any
) -> Tensor:
    """Convolves the mirrored weight with an image that has zeros between the pixels."""
    stride, dilation, before, _after = op.window().values()
    for axis, (step, gap, cropped) in enumerate(zip(stride, dilation, before, strict=True), 2):
        reach, size = (weight.shape[axis] - 1) * gap, op.type.shape[axis]
        # There is room for all pixels, whatever the padding then crops.
        room = resized(x.shape, axis, x.shape[axis] * step + 2 * reach)
        x = b.slice(b.with_slice(b.full(x.dtype, room, 0), x, axis, reach, step), axis, cropped, size + reach)
    weight, first = flipped(b, weight, range(2, x.rank)), int(groups > 1)
    weight = _in_groups(b, weight, 0, groups) if groups > 1 else weight
    weight = b.permute(weight, [*range(first), first + 1, first, *range(first + 2, weight.rank)])
    sums = _convolve(b, x, weight, op.type.shape, groups, [1] * len(stride), dilation)
    return _with_bias(b, sums, _per_channel(b, bias, x.rank), op.type.dtype)


@converts(fx.PoolOp)
def _pool(b: Builder, op: fx.PoolOp, x: Tensor, kernel: Sequence[int], kind: str, **_: Any) -> Tensor:
    stride, dilation, before, after = op.window().values()
    shape, indices = op.type.shape, loops(x.rank + len(kernel))
    taps = indices[x.rank :]

    def folded(image: Tensor, dtype: str, combine: Any, initial: float) -> Tensor:
        padded = b.pad(image, (0, 0, *before), (0, 0, *after), initial)
        read = (padded, [*indices[:2], *_window(indices[2 : x.rank], taps, stride, dilation)])
        # The window is an operand only to give its loops their bounds.
        window, result = (b.empty(dtype, kernel), taps), (*image.shape[:2], *shape[2:])
        return b.generic(dtype, result, lambda value, _, total: combine(total, value), read, window, initial=initial)

    if kind == "max":
        return folded(x, x.dtype, larger, lowest(x.dtype))
    dtype, counts = wide(x.dtype) if x.dtype in FLOATS else "f32", []
    if kind == "average" and any((*before, *after)):
        counts = [folded(b.full(dtype, (1, 1, *x.shape[2:]), 1), dtype, operator.add, 0)]

    def average(total: Value, count: Value | None = None) -> Value:
        result = total / (math.prod(kernel) if count is None else count)
        return result if x.dtype in FLOATS else upstream("math.roundeven", result)

    sums = folded(x, dtype, lambda total, value: total + rounded(value, dtype), 0)
    return b.map(x.dtype, shape, average, sums, *counts)


def _scaled(b: Builder, x: Tensor, centre: Tensor, variance: Tensor, eps: float, *affine: Tensor | None) -> Tensor:
    """`(x - centre) / sqrt(variance + eps) * weight + bias`, where the last two may be missing."""
    dtype = wide(x.dtype)
    factor = b.map(dtype, variance.shape, lambda value: rsqrt(rounded(value, dtype) + eps), variance)
    steps = [(operator.sub, centre), (operator.mul, factor), *zip((operator.mul, operator.add), affine, strict=False)]
    present = [(step, operand) for step, operand in steps if operand is not None]

    def body(value: Value, *operands: Value) -> Value:
        for (step, _), operand in zip(present, operands, strict=True):
            value = step(value, rounded(operand, dtype))
        return value

    return b.map(x.dtype, x.shape, body, x, *(operand for _, operand in present))


def _normalized(b: Builder, x: Tensor, dims: Sequence[int], eps: float, *affine: Tensor | None) -> Tensor:
    dtype = wide(x.dtype)
    centre = mean(b, x, dims, dtype)
    squares = b.map(dtype, x.shape, lambda value, middle: (value - middle) * (value - middle), x, centre)
    return _scaled(b, x, centre, mean(b, squares, dims, dtype), eps, *affine)


@converts(fx.BatchNormOp)
def _batch_norm(b: Builder, op: fx.BatchNormOp, x: Tensor, eps: float, **vectors: Tensor | None) -> Tensor:
    centre, variance, *affine = (_per_channel(b, vector, x.rank) for vector in vectors.values())
    return _scaled(b, x, centre, variance, eps, *affine)


@converts(fx.LayerNormOp)
def _layer_norm(b: Builder, op: fx.LayerNormOp, x: Tensor, weight: Any, bias: Any, eps: float, axes: int) -> Tensor:
    return _normalized(b, x, range(x.rank - axes, x.rank), eps, weight, bias)


@converts(fx.GroupNormOp)
def _group_norm(b: Builder, op: fx.GroupNormOp, x: Tensor, weight: Any, bias: Any, groups: int, eps: float) -> Tensor:
    grouped = _in_groups(b, x, 1, groups)
    affine = (v and b.reshape(v, (*grouped.shape[1:3], *[1] * (x.rank - 2))) for v in (weight, bias))
    return b.reshape(_normalized(b, grouped, range(2, grouped.rank), eps, *affine), x.shape)


def _softmax_of(b: Builder, x: Tensor, dim: int, empty_rows: str, *, logarithm: bool = False) -> Tensor:
    peak = b.reduce(x, [dim], larger, -math.inf)
    powers = b.map(wide(x.dtype), x.shape, lambda value, most: exp(value - most), x, peak)
    sums = b.sum(powers, [dim])
    if logarithm:
        return b.map(x.dtype, x.shape, lambda value, most, total: value - most - log(total), x, peak, sums)
    if empty_rows == "nan":
        return b.map(x.dtype, x.shape, operator.truediv, powers, sums)
    return b.map(x.dtype, x.shape, lambda p, total, most: most.eq(-math.inf).select(0.0, p / total), powers, sums, peak)


@converts(fx.SoftmaxOp)
def _softmax(b: Builder, op: fx.SoftmaxOp, x: Tensor, dim: int, log: bool, empty_rows: str) -> Tensor:
    return _softmax_of(b, x, dim, empty_rows, logarithm=log)


def _by_shared_head(b: Builder, rows: Tensor, shared: Tensor, *, transposed: bool) -> Tensor:
    """`rows @ shared`, where neighbouring heads of `rows` share one head of `shared`."""
    shape = (*rows.shape[:3], shared.shape[2 if transposed else 3])
    rows = rows if rows.shape[1] == shared.shape[1] else _in_groups(b, rows, 1, shared.shape[1])
    *outer, column, inner = loops(rows.rank + 1)
    other = (shared, [*outer[:2], *((column, inner) if transposed else (inner, column))])
    return b.reshape(b.contract((*rows.shape[:-1], shape[3]), (rows, [*outer, inner]), other), shape)


@converts(fx.AttentionOp)
def _attention(
    b: Builder, op: fx.AttentionOp, query: Tensor, key: Tensor, value: Tensor, mask: Any, **_: Any
) -> Tensor:
    if op.scales_its_mask:
        raise Unsupported("with a causal mask and a scale that is not positive, PyTorch's kernels disagree")
    scores = _by_shared_head(b, query, key, transposed=True)

    def masked(score: Value, given: Value | None = None) -> Value:
        score = score * op.scale
        if given is not None and given.is_float:
            score += rounded(given, score.kind)
        elif given is not None:
            # PyTorch's own kernel adds the mask, so a hidden NaN stays.
            score = given.select(score, score - math.inf if op.empty_rows == "zero" else -math.inf)
        return (b.position(3) <= b.position(2)).select(score, -math.inf) if op.causal else score

    scores = b.map(scores.dtype, scores.shape, masked, scores, *([mask] if mask else []))
    result = _by_shared_head(b, _softmax_of(b, scores, 3, op.empty_rows), value, transposed=False)
    return b.conform(result, op.type.dtype, result.shape)
