"""What the ops on narrow weights compute, on PyTorch's kernels."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from fxdnn.dialects import fx, kernel
from fxdnn.runtime.eager import runs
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


@runs(kernel.UnpackOp)
def _unpack(values: Tensor, scales: Any, offsets: Any, out: Any) -> Tensor:
    matrices = (p if p is None else p.mT.flatten(0, 1)[: out.shape[0]] for p in (values, scales, offsets))
    return _widened(*matrices).to(TORCH_DTYPES[out.dtype])
