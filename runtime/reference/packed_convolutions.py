"""What `kernel.winograd_conv` and `kernel.direct_conv` compute, on PyTorch's kernels."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from fxdnn.dialects.kernel import DirectConvOp, WinogradConvOp
from fxdnn.dialects.kernel.toom_cook import input_matrix, output_matrix
from fxdnn.runtime.reference.eager import KERNELS, Kernel, convolution, runs


@runs(WinogradConvOp)
def _winograd_conv(
    x: Tensor,
    weights: Tensor,
    bias: Any,
    taps: Tensor | None,
    flipped: bool,
    groups: int,
    pad_before: Any,
    out: Any,
    **_: Any,
) -> Tensor:
    _, channels, height, width = out.shape
    rows, columns = (size - 2 for size in weights.shape[:2])
    top, left = pad_before or (0, 0)

    def unpadded(panels: Tensor, axis: int) -> Tensor:
        each_group = panels.flatten(axis, axis + 1).unflatten(axis, (groups, -1))
        return each_group.narrow(axis + 1, 0, channels // groups).flatten(axis, axis + 1)

    if taps is not None:
        weight = unpadded((taps.flip(0, 1) if flipped else taps).permute(2, 4, 3, 0, 1), 0)
        down, across = max(top, height + 2 - top - x.shape[2]), max(left, width + 2 - left - x.shape[3])
        padded = F.conv2d(x, weight, bias, padding=(down, across), groups=groups)
        return padded[:, :, down - top :, across - left :][..., :height, :width]
    padded = F.pad(x, (left, width + columns, top, height + rows))
    tiles = padded.unfold(2, rows + 2, rows).unfold(3, columns + 2, columns)
    tiles = tiles[:, :, : -(-height // rows), : -(-width // columns)]
    inputs = x.new_tensor(input_matrix(rows)) @ tiles @ x.new_tensor(input_matrix(columns)).T
    inputs, weights = inputs.unflatten(1, (groups, -1)), weights.unflatten(2, (groups, -1))
    products = unpadded(torch.einsum("ngcyxij,ijgpck->ngpkyxij", inputs, weights).flatten(1, 2), 1)
    outputs = x.new_tensor(output_matrix(rows)) @ products @ x.new_tensor(output_matrix(columns)).T
    result = outputs.transpose(3, 4).flatten(4, 5).flatten(2, 3)[..., :height, :width]
    return result if bias is None else result + bias[:, None, None]


def _direct_conv(op: DirectConvOp) -> Kernel:
    conv = convolution(op)

    def packed_conv(x: Tensor, weights: Tensor, bias: Tensor | None, out: Any, **_: Any) -> Tensor:
        groups = weights.shape[0]
        filters = weights.movedim((-1, -2), (2, 3)).flatten(1, 2)[:, : out.shape[1] // groups]
        return conv(x=x, weight=filters.flatten(0, 1), bias=bias, groups=groups)

    return packed_conv


KERNELS[DirectConvOp] = _direct_conv
