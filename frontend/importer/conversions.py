"""How ATen ops become structured fx ops.

A conversion takes the op's arguments in the schema's order, and returns its first result or results. It
returns None where the structured op would compute something else; the op then stays an `fx.call`.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import accumulate
from typing import Any, TypeVar

import torch
from xdsl.ir import SSAValue

from fxdnn.dialects import fx
from fxdnn.dialects.pointwise import FUNCTIONS
from fxdnn.dialects.support.sizes import Expr, Size, parse_size
from fxdnn.dialects.support.types import FLOATS, TensorType, tensor
from fxdnn.frontend.torch_internals import OpOverload


@dataclass(frozen=True)
class Site:
    out: TensorType
    """The type of the first result."""
    outs: Sequence[TensorType]
    target: OpOverload


Conversion = Callable[..., SSAValue | Sequence[SSAValue] | None]
ConversionT = TypeVar("ConversionT", bound=Conversion)
CONVERSIONS: dict[str, Conversion] = {}


def converts(*names: str) -> Callable[[ConversionT], ConversionT]:
    """Registers a conversion under names such as `aten.add.Tensor`. `aten.` and `.default` may be left out."""

    def register(conversion: ConversionT) -> ConversionT:
        for name in names:
            full = name if name.count(".") == 2 else f"aten.{name}" + ("" if "." in name else ".default")
            CONVERSIONS[full] = conversion
        _in_place_twin.cache_clear()
        return conversion

    return register


@cache
def _in_place_twin(target: OpOverload) -> Conversion | None:
    namespace, name, overload = str(target).split(".")
    if not name.endswith("_") or torch.Tag.inplace_view in target.tags:
        return None
    return CONVERSIONS.get(f"{namespace}.{name[:-1]}.{overload}")


def conversion_for(target: OpOverload) -> tuple[Conversion, bool] | None:
    """The op's conversion, and whether that gives a value which must be written to the first argument."""
    if str(target) in CONVERSIONS:
        return CONVERSIONS[str(target)], False
    twin = _in_place_twin(target)
    return twin and (twin, True)


def axis(dim: int, value: SSAValue) -> int:
    return dim % max(tensor(value).rank, 1)


@converts("view", "_unsafe_view", "_reshape_alias", "alias", "detach", "unsqueeze")
@converts("squeeze", "squeeze.dim", "squeeze.dims")
def _reshape(site: Site, x: SSAValue, *_: Any) -> SSAValue:
    return fx.ReshapeOp(x, type=site.out).result


@converts("permute")
def _permute(site: Site, x: SSAValue, dims: Sequence[int]) -> SSAValue:
    return fx.PermuteOp(x, [axis(dim, x) for dim in dims], type=site.out).result


@converts("transpose.int", "t")
def _transpose(site: Site, x: SSAValue, first: int = 0, second: int = -1) -> SSAValue:
    swap = {axis(first, x): axis(second, x), axis(second, x): axis(first, x)}
    return fx.PermuteOp(x, [swap.get(dim, dim) for dim in range(site.out.rank)], type=site.out).result


@converts("expand")
def _expand(site: Site, x: SSAValue, *_: Any) -> SSAValue:
    return fx.ExpandOp(x, type=site.out).result


def slice_start(index: Size | None, size: Size) -> Size:
    """Where a slice begins, as Python counts and clamps it."""
    if not index:
        return 0
    if isinstance(index, int) and isinstance(size, int):
        return slice(index, None).indices(size)[0]
    return parse_size(f"max({index} + {size}, 0) if {index} < 0 else min({index}, {size})")


@converts("slice.Tensor")
def _slice(site: Site, x: SSAValue, dim: int, start: Size | None, end: Any, step: int) -> SSAValue:
    dim = axis(dim, x)
    size, length = tensor(x).shape[dim], site.out.shape[dim]
    # A slice of a known, positive length was not clamped at its start.
    inside = isinstance(start, int) and start >= 0 and length != 0 and "max" not in str(length)
    start = start if inside else slice_start(start, size)
    return fx.SliceOp(x, dim=dim, start=start or 0, step=step, type=site.out).result


@converts("select.int")
def _select(site: Site, x: SSAValue, dim: int, index: Size) -> SSAValue | None:
    dim = axis(dim, x)
    size = tensor(x).shape[dim]
    if isinstance(index, Expr):
        return None  # PyTorch checks its range.
    return fx.ReshapeOp(fx.narrow(x, dim, index if index >= 0 else size + index, 1), type=site.out).result


@converts("unbind.int")
def _unbind(site: Site, x: SSAValue, dim: int) -> list[SSAValue]:
    return [fx.ReshapeOp(fx.narrow(x, axis(dim, x), i, 1), type=out).result for i, out in enumerate(site.outs)]


@converts("split.Tensor", "split_with_sizes", "unsafe_split.Tensor", "unsafe_split_with_sizes")
def _split(site: Site, x: SSAValue, sizes: Any, dim: int) -> list[SSAValue]:
    dim = axis(dim, x)
    starts = accumulate((out.shape[dim] for out in site.outs), initial=0)
    return [fx.SliceOp(x, dim=dim, start=at, type=out).result for at, out in zip(starts, site.outs, strict=False)]


@converts("clone", "_to_copy", "lift_fresh", "lift_fresh_copy")
def _copy(site: Site, x: SSAValue, *_: Any) -> SSAValue:
    return fx.copy(x, site.out)


@converts("copy_")
def _write(site: Site, destination: SSAValue, source: Any, non_blocking: bool) -> SSAValue | None:
    return fx.WriteOp(destination, source, type=site.out).result


@converts("copy")
def _overwritten(site: Site, destination: SSAValue, source: Any, non_blocking: bool) -> SSAValue | None:
    fits = isinstance(source, SSAValue) and tensor(source).rank <= site.out.rank
    return fx.copy(fx.expand(source, site.out.shape), site.out) if fits and site.out.is_dense else None


@converts("cat")
def _concat(site: Site, parts: Sequence[SSAValue], dim: int) -> SSAValue:
    # PyTorch skips a part of shape [0], whatever the rank of the others.
    kept = [fx.cast(part, site.out.dtype) for part in parts if tensor(part).rank == site.out.rank]
    return fx.ConcatOp(kept, dim=dim % site.out.rank, type=site.out).result


@converts("stack")
def _stack(site: Site, parts: Sequence[SSAValue], dim: int) -> SSAValue | None:
    dim %= site.out.rank
    shape = (*site.out.shape[:dim], 1, *site.out.shape[dim + 1 :])
    return _concat(site, [fx.reshape(part, shape) for part in parts], dim)


@converts("constant_pad_nd")
def _pad(site: Site, x: SSAValue, amounts: Sequence[int], value: Any) -> SSAValue:
    padded = (*amounts, *[0] * (2 * site.out.rank - len(amounts)))
    return fx.PadOp(x, before=padded[-2::-2], after=padded[::-2], value=value, type=site.out).result


def _filled(site: Site, value: Any) -> SSAValue | None:
    return None if isinstance(value, SSAValue) else fx.ConstantOp([value], type=site.out).result


converts("zeros", "zeros_like", "new_zeros", "zero")(lambda site, *_: _filled(site, 0))
converts("ones", "ones_like", "new_ones")(lambda site, *_: _filled(site, 1))
converts("full", "full_like", "fill.Scalar")(lambda site, _, value, *rest: _filled(site, value))
converts("new_full")(lambda site, x, size, value, *_: _filled(site, value))
converts("scalar_tensor")(lambda site, value, *_: _filled(site, value))


def _category(value: Any) -> int:
    """Bool, integer or float, in the order in which they promote."""
    if isinstance(value, SSAValue):
        return 2 if tensor(value).dtype in FLOATS else int(tensor(value).dtype != "bool")
    if isinstance(value, Expr):
        return 1 if value.is_integer else 2
    return {bool: 0, int: 1, float: 2}.get(type(value), 3)


def _promoted(values: Sequence[Any]) -> str | None:
    """The dtype that PyTorch computes in, where that is plain to see: all tensors have it, and numbers fit it."""
    tensors = [value for value in values if isinstance(value, SSAValue)]
    dtypes = {tensor(value).dtype for value in tensors}
    if len(dtypes) != 1 or max(map(_category, values)) > _category(tensors[0]):
        return None
    (dtype,) = dtypes
    small = dtype in FLOATS or dtype == "i64" or all(v in (0, 1) for v in values if not isinstance(v, SSAValue))
    return dtype if small else None


def pointwise(site: Site, function: str, *values: Any) -> SSAValue | None:
    tensors = [value for value in values if isinstance(value, SSAValue)]
    in_place = str(site.target).split(".")[1].endswith("_")
    if in_place and function != "where" and any(tensor(t).dtype != site.out.dtype for t in tensors):
        return None  # PyTorch computes in the promoted dtype, and only then casts.
    if FUNCTIONS[function].predicate and (_promoted(values) is None or site.out.dtype != "bool"):
        return None
    if site.out.dtype in ("f16", "bf16") and any(
        tensor(t).rank == 0 and tensor(t).dtype != site.out.dtype for t in tensors
    ):
        return None  # PyTorch uses such a scalar at its full precision.
    return fx.POINTWISE[function](*values, type=site.out).result


def _direct(function: str) -> Conversion:
    return lambda site, *values: pointwise(site, function, *values)


for _function in FUNCTIONS.values():
    converts(*_function.aten)(_direct(_function.name))


def scaled(value: Any, factor: Any, dtype: str) -> Any:
    if factor == 1:
        return value
    return fx.pointwise("mul", value, factor, dtype=dtype) if isinstance(value, SSAValue) else None


@converts("add.Tensor", "add.Scalar", "sub.Tensor", "sub.Scalar", "rsub.Tensor", "rsub.Scalar")
def _add(site: Site, x: Any, y: Any, alpha: Any) -> SSAValue | None:
    name = str(site.target).split(".")[1].rstrip("_")
    x, y = (y, x) if name == "rsub" else (x, y)
    if alpha != 1 and (site.out.dtype not in ("f32", "f64") or not isinstance(y, SSAValue)):
        return None
    return pointwise(site, name.removeprefix("r"), x, scaled(y, alpha, site.out.dtype))


@converts("gelu")
def _gelu(site: Site, x: SSAValue, approximate: str) -> SSAValue | None:
    return pointwise(site, "gelu_tanh" if approximate == "tanh" else "gelu", x)


@converts("clamp", "hardtanh", "clamp_min", "clamp_max")
def _clamp(site: Site, x: SSAValue, *bounds: Any) -> SSAValue | None:
    low, high = bounds if len(bounds) == 2 else (None, *bounds) if "max" in str(site.target) else (*bounds, None)
    if site.out.dtype not in FLOATS and any(bound is not None and _category(bound) > 1 for bound in bounds):
        return None  # hardtanh truncates its bounds.
    if site.out.dtype not in FLOATS and None in (low, high):
        return pointwise(site, "minimum", x, high) if low is None else pointwise(site, "maximum", x, low)
    return pointwise(site, "clamp", x, -math.inf if low is None else low, math.inf if high is None else high)


@converts("bitwise_not")
def _not(site: Site, x: SSAValue) -> SSAValue | None:
    return pointwise(site, "logical_not", x) if site.out.dtype == "bool" else None


@converts("masked_fill.Scalar", "masked_fill.Tensor")
def _masked_fill(site: Site, x: SSAValue, mask: SSAValue, value: Any) -> SSAValue | None:
    return pointwise(site, "where", mask, value, x)


@converts("sum.dim_IntList", "mean.dim", "amax", "sum", "mean")
def _reduce(site: Site, x: SSAValue, dims: Any = None, *_: Any) -> SSAValue | None:
    source = tensor(x)
    if source.dtype != site.out.dtype or source.dtype not in FLOATS or not source.rank:
        return None
    axes = sorted({axis(dim, x) for dim in dims}) if isinstance(dims, tuple) and dims else list(range(source.rank))
    op = {"sum": fx.SumOp, "mean": fx.MeanOp, "amax": fx.AmaxOp}[str(site.target).split(".")[1]]
    if site.out.rank == source.rank:
        return op(x, dims=axes, type=site.out).result
    strides = iter(site.out.strides)
    kept = [(1, 1) if dim in axes else (size, next(strides)) for dim, size in enumerate(source.shape)]
    reduced = op(x, dims=axes, type=TensorType.of(source.dtype, *zip(*kept, strict=True)))
    return fx.ReshapeOp(reduced.result, type=site.out).result
