"""Arithmetic on shapes and strides. Strides count elements, as in PyTorch."""

from collections import defaultdict
from collections.abc import Sequence

from fxdnn.dialects.support.sizes import Expr, Size, differ, evaluate, product

Sizes = tuple[Size, ...]


def dense_strides(shape: Sequence[Size], order: Sequence[int] | None = None) -> Sizes:
    """The strides with no gaps in which `order` lists the axes from outermost to innermost."""
    strides: list[Size] = [1] * len(shape)
    step: Size = 1
    for axis in reversed(range(len(shape)) if order is None else order):
        strides[axis] = step
        step = step * (1 if shape[axis] == 0 else shape[axis])
    return tuple(strides)


def channels_last_order(rank: int) -> tuple[int, ...]:
    return (0, *range(2, rank), 1) if rank > 2 else tuple(range(rank))


def canonical_strides(shape: Sequence[Size], strides: Sequence[Size]) -> Sizes:
    """One spelling for each layout: the stride of a size-1 axis, or of an empty tensor, means nothing."""
    if 0 in shape:
        return dense_strides(shape)
    if 1 not in shape:
        return tuple(strides)
    for order in (None, channels_last_order(len(shape))):
        dense = dense_strides(shape, order)
        if all(size == 1 or a == b for size, a, b in zip(shape, strides, dense, strict=True)):
            return dense
    result = list(strides)
    step: Size = 1
    for axis in reversed(range(len(shape))):
        if shape[axis] == 1:
            result[axis] = step
        step = result[axis] * shape[axis]
    return tuple(result)


def axis_order(shape: Sequence[Size], strides: Sequence[Size]) -> tuple[int, ...]:
    """The axes from outermost to innermost. Broadcast axes keep their places."""
    large: dict[str, int] = defaultdict(lambda: 1021)

    def magnitude(size: Size) -> int:
        return evaluate(size, {name: large[name] for name in size.symbols}) if isinstance(size, Expr) else size

    moving = [axis for axis, stride in enumerate(strides) if stride != 0]
    ranked = iter(sorted(moving, key=lambda axis: (-magnitude(strides[axis]), shape[axis] == 1)))
    return tuple(axis if stride == 0 else next(ranked) for axis, stride in enumerate(strides))


def reshaped_strides(shape: Sequence[Size], strides: Sequence[Size], new_shape: Sequence[Size]) -> Sizes | None:
    """The strides that view the same memory as `new_shape`, or None if that takes a copy."""
    if 0 in shape or tuple(strides) == dense_strides(shape):
        return dense_strides(new_shape)
    runs: list[tuple[Size, Size]] = []  # (elements, stride) of each evenly spaced run, innermost first
    for size, stride in zip(reversed(shape), reversed(strides), strict=True):
        if size == 1:
            continue
        if runs and stride == runs[-1][0] * runs[-1][1]:
            runs[-1] = (runs[-1][0] * size, runs[-1][1])
        else:
            runs.append((size, stride))
    result: list[Size] = [1] * len(new_shape)
    axis = len(new_shape)
    for elements, stride in runs:
        covered: Size = 1
        while covered != elements:
            axis -= 1
            if axis < 0:
                return None
            result[axis] = stride * covered
            covered = covered * new_shape[axis]
    return canonical_strides(new_shape, result) if product(new_shape[:axis]) == 1 else None


def broadcasts_to(shape: Sequence[Size], target: Sequence[Size]) -> bool:
    """False only where broadcasting is known to fail."""
    pairs = zip(reversed(shape), reversed(target), strict=False)
    return len(shape) <= len(target) and not any(size != 1 and differ(size, goal) for size, goal in pairs)


def broadcast_shape(*shapes: Sequence[Size]) -> Sizes:
    rank = max(map(len, shapes), default=0)
    padded = [(1,) * (rank - len(shape)) + tuple(shape) for shape in shapes]
    return tuple(next((size for size in sizes if size != 1), 1) for sizes in zip(*padded, strict=True))


def shapes_differ(a: Sequence[Size], b: Sequence[Size]) -> bool:
    return len(a) != len(b) or any(map(differ, a, b))
