"""Rounds weights to int4. Each lane of a vector tries another range for a group's 16 levels, and the best one wins."""

import ctypes
from collections.abc import Callable
from functools import cache
from itertools import product

import torch
from torch import Tensor

from fxdnn.dialects.fx.weight_only import INT4_GROUP
from fxdnn.dialects.native.builder import Index, Value, Values, share_of
from fxdnn.dialects.native.dtypes import convert, pack
from fxdnn.runtime.jit import compiler
from fxdnn.runtime.jit.jobs import job_function, word
from fxdnn.runtime.torch_internals import read_address

_THREADS, _GROUPS, _GROUPS_IN_ROW, _WEIGHTS, _EMPHASIS, _VALUES, _SCALES, _OFFSETS = range(8)
_INSETS = tuple(zip(*product((-0.45, -0.1, 0.25, 0.6), repeat=2), strict=True))
"""For each try, how many steps the lowest and the highest level lie within the group's own range."""
_TRIES = len(_INSETS[0])
_FAINTEST = 1e-4
"""The least emphasis on a weight, over the greatest in its group."""


def _larger(a: Value, b: Value | float) -> Value:
    return (a > b).select(a, b)


def _smaller(a: Value, b: Value | float) -> Value:
    return (a < b).select(a, b)


def _folded(vector: Value, combine: Callable[[Value, Value], Value]) -> Value:
    while (half := vector.lanes // 2) > 0:
        vector = combine(vector.shuffle(range(half)), vector.shuffle(range(half, 2 * half)))
    return vector


def _leveller(scale: Value, offset: Value) -> Callable[[Value], Value]:
    """From a number to its nearest level. That of NaN is 0."""
    inverse = 1 / scale
    start = -offset * inverse
    return lambda x: _smaller(_larger(x.mul_add(inverse, start).intrinsic("rint"), 0), 15)


def _round_group(job: Value, group: Index) -> None:
    function = job.function
    weights = word(job, _WEIGHTS, "ptr").advanced(group * (4 * INT4_GROUP))
    emphasis = word(job, _EMPHASIS, "ptr").advanced(group % word(job, _GROUPS_IN_ROW) * (4 * INT4_GROUP))
    given, zero = weights.load("f32", INT4_GROUP), function.constant(0, "f32", _TRIES)
    # In units of its largest weight, no group's squares overflow or vanish.
    unit = _larger(_folded(abs(given), _larger), torch.finfo(torch.float32).tiny)
    shrink = 1 / unit
    x = given * shrink
    low, high = _folded(x, _smaller), _folded(x, _larger)
    centre = _folded(x * emphasis.load("f32", INT4_GROUP), Value.__add__)

    def means(count: int, terms: Callable[[Value], list[tuple[Value, Value | None]]]) -> Values:
        """Of some products for each weight, under the emphasis."""

        def add(offset: Index, *sums: Value) -> Values:
            share, weight = (address.advanced(offset).load("f32").splat(_TRIES) for address in (emphasis, weights))
            pairs = zip(terms(weight * shrink), sums, strict=True)
            return [total + a * share if b is None else (a * share).mul_add(b, total) for (a, b), total in pairs]

        return function.loop(0, 4 * INT4_GROUP, 4, add, [zero] * count)

    below, above = (function.constant(insets, "f32", _TRIES) * ((high - low) / 15) for insets in _INSETS)
    tried = _leveller((high - low - below - above) / 15, low + below)
    # Counting from the centre's level keeps the variance from cancelling where one weight has all the emphasis.
    middle = tried(centre)

    def moments(weight: Value) -> list[tuple[Value, Value | None]]:
        level = tried(weight) - middle
        return [(level, None), (level, level), (level, weight - centre)]

    mean, square, covariance = means(3, moments)
    slope = covariance / _larger(square - mean * mean, _FAINTEST**2)
    scales = convert(slope * unit, "bf16")
    offsets = convert((centre - scales * shrink * (mean + middle)) * unit, "bf16")
    steps, starts = scales * shrink, offsets * shrink
    fitted = _leveller(steps, starts)

    def squared_error(weight: Value) -> list[tuple[Value, Value | None]]:
        error = fitted(weight).mul_add(steps, starts) - weight
        return [(error, error)]

    # The low bits of each error make way for its lane. As integers, errors keep their order, and NaN comes last.
    errors = abs(means(1, squared_error)[0]).bitcast("i32")
    keys = errors & -_TRIES | function.constant(range(_TRIES), "i32", _TRIES)
    best = (_folded(keys, _smaller) & _TRIES - 1).to("i64")
    for position, factors in (_SCALES, scales), (_OFFSETS, offsets):
        word(job, position, "ptr").advanced(group * 2).store(pack(factors.lane(best), "bf16"))
    pairs = _leveller(steps.lane(best), starts.lane(best))(x).to("i32").to("i8").bitcast("i16")
    word(job, _VALUES, "ptr").advanced(group * (INT4_GROUP // 2)).store((pairs | pairs >> 4).to("i8"))


def _round_groups(job: Value, thread: Value, threads: Value) -> None:
    job.function.loop(*share_of(word(job, _GROUPS), thread, threads), 1, lambda group: _round_group(job, group))


@cache
def _code() -> compiler.Code:
    return compiler.compile_functions(job_function("search", _round_groups, _THREADS))


def _emphasis(magnitudes: Tensor) -> Tensor:
    """What the error of each input's weight counts. A group's add up to 1."""
    sizes = magnitudes.view(-1, INT4_GROUP).abs()
    shares = (sizes / sizes.amax(1, keepdim=True)).nan_to_num_(1).square_().add_(_FAINTEST)
    return shares / shares.sum(1, keepdim=True)


def to_int4(weight: Tensor, magnitudes: Tensor | None) -> list[Tensor]:
    """The values, scales and offsets for a contiguous matrix in f32."""
    outputs, inputs = weight.shape
    groups = inputs // INT4_GROUP
    emphasis = _emphasis(weight.new_ones(inputs) if magnitudes is None else magnitudes.contiguous())
    results = [weight.new_empty(outputs, inputs // 2, dtype=torch.uint8)]
    results += [weight.new_empty(outputs, groups, dtype=torch.bfloat16) for _ in range(2)]
    addresses = [read_address(tensor) for tensor in (weight, emphasis, *results)]
    words = torch.get_num_threads(), outputs * groups, groups, *addresses
    _code().function("search")((ctypes.c_int64 * len(words))(*words))
    return results
