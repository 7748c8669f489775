"""What the ops on narrow weights compute, on PyTorch's kernels."""

from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from fxdnn.dialects import fx, kernel
from fxdnn.runtime.reference.eager import runs
from fxdnn.runtime.tensors import TORCH_DTYPES

_CHUNK = 1 << 18
"""How many weights are wide at one time."""


def _chunks(inputs: int, *matrices: Tensor | None) -> list[tuple[Any, ...]]:
    """The same few rows of each matrix, again and again."""
    rows, outputs = max(1, _CHUNK // inputs), max(len(matrix) for matrix in matrices if matrix is not None)
    return [tuple(m if m is None else m[top : top + rows] for m in matrices) for top in range(0, outputs, rows)]


def _widened(values: Tensor, scales: Tensor | None, offsets: Tensor | None) -> Tensor:
    if values.dtype == torch.uint8:
        values = torch.stack([values & 15, values >> 4], -1).flatten(1)
    if scales is None:
        return values.float()
    groups = values.float().unflatten(1, (scales.shape[1], -1)) * scales[..., None]
    return (groups if offsets is None else groups + offsets[..., None]).flatten(1)


@runs(fx.WeightOnlyLinearOp)
def _linear(x: Tensor, weight: Tensor, bias: Any, scales: Any, offsets: Any, out: Any) -> Tensor:
    wide, chunks = x.float(), _chunks(x.shape[-1], weight, scales, offsets)
    result = torch.cat([F.linear(wide, _widened(*chunk)) for chunk in chunks], -1)
    return (result if bias is None else result + bias).to(x.dtype)


@runs(fx.QuantizedLinearOp)
def _quantized_linear(x: Tensor, x_scales: Tensor, dim: int | None, pairs: bool, out: Any, **layer: Any) -> Tensor:
    axis = -1 if dim is None else dim
    numbers, scales = x.movedim(axis, -1), x_scales.movedim(axis, -1)
    wide = (numbers.unflatten(-1, (scales.shape[-1], x.shape[axis] // scales.shape[-1])) * scales[..., None]).flatten(
        -2
    )
    return _linear(wide, out=out, **layer).movedim(-1, axis).to(TORCH_DTYPES[out.dtype])


@runs(fx.Int8ScaleOp)
def _int8_scale(x: Tensor, dims: list[int], pairs: bool, out: Any) -> Tensor:
    (dim,), steps = dims, x * (1 / 127)
    largest = steps.abs().amax(dim, keepdim=True)
    if pairs:
        sums = steps.unflatten(dim, (x.shape[dim] // 2, 2)).sum(dim + 1)
        largest = largest.maximum(sums.abs().amax(dim, keepdim=True))
    return largest.clamp(min=torch.finfo(torch.float32).tiny) + (largest - largest)


@runs(kernel.UnpackOp)
def _unpack(values: Tensor, scales: Any, offsets: Any, out: Any) -> Tensor:
    def matrix(panels: Any) -> Any:
        return None if panels is None else panels.transpose(1, 2).flatten(2).flatten(0, 1)[: out.shape[0]]

    if values.dtype == torch.uint8 and values.shape[1] * values.shape[3:].numel() == out.shape[1]:
        values = (values ^ 128).view(torch.int8)
    return _widened(matrix(values), matrix(scales), matrix(offsets)).to(TORCH_DTYPES[out.dtype])


def _to_int8(weight: Tensor) -> list[Tensor]:
    scales = weight.abs().amax(1, keepdim=True) / 127
    return [(weight / scales).nan_to_num_(0).round_().clamp_(-127, 127).to(torch.int8), scales]


@runs(fx.QuantizeWeightsOp)
def _quantize(weight: Tensor, magnitudes: Tensor | None, format: str, out: Any) -> list[Tensor]:
    round_rows = _to_int8
    if format == "int4":
        from fxdnn.runtime.jit.int4_search import to_int4  # It imports llvmlite.

        round_rows = partial(to_int4, magnitudes=magnitudes)
    parts = [round_rows(rows.float().contiguous()) for (rows,) in _chunks(weight.shape[1], weight)]
    return [torch.cat(pieces) for pieces in zip(*parts, strict=True)]
