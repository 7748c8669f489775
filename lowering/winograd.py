"""Lowers 3x3 convolutions to Winograd's algorithm, where that should be faster."""

import math
from itertools import product
from typing import Any

from xdsl.ir import SSAValue

from fxdnn.dialects import fx, kernel
from fxdnn.dialects.kernel.convolutions import PANEL
from fxdnn.dialects.kernel.toom_cook import POINTS, weight_matrix
from fxdnn.dialects.types import TensorType, tensor
from fxdnn.dialects.windows import shortened
from fxdnn.lowering.choices import Offer
from fxdnn.lowering.context import Lowering
from fxdnn.lowering.kernels.stages import StagedKernel, usable_tail

_TILES = {f"winograd {rows}x{columns}": (rows, columns) for rows, columns in product(POINTS, repeat=2)}
_MIN_CHANNELS = 32
_SMALLEST_NORMAL = 2.0**-126
# Costs count multiplications.
_FETCH_COST = 20
"""Of reading one weight from memory."""
_TRANSFORM_COST = 20
"""Of transforming one element of a tile."""
_MARGIN = 0.9


def _product_cost(rows: int, weights: int) -> float:
    """Weights come from memory, which overlaps with most of the arithmetic."""
    return weights * (max(rows, _FETCH_COST) + min(rows, _FETCH_COST) / 4)


def _offer(inputs: int, result: TensorType) -> Offer:
    """The tiles, cheapest first."""
    shape: Any = result.shape
    batch, outputs, height, width = shape
    padded = math.ceil(outputs / PANEL) * PANEL

    def cost(tile: tuple[int, ...]) -> float:
        tiles = batch * math.ceil(height / tile[0]) * math.ceil(width / tile[1])
        transforms = tiles * (inputs + outputs) * _TRANSFORM_COST
        return (tile[0] + 2) * (tile[1] + 2) * (_product_cost(tiles, inputs * padded) + transforms)

    ways = sorted(_TILES, key=lambda way: cost(_TILES[way]))
    if min(inputs, outputs) < _MIN_CHANNELS:
        return Offer(ways, f"there are fewer than {_MIN_CHANNELS} channels")
    if cost(_TILES[ways[0]]) >= _MARGIN * _product_cost(batch * height * width, 9 * inputs * outputs):
        return Offer(ways, "reading the larger weights would cost what the multiplications save")
    return Offer(ways)


def _transformed(weight: SSAValue, tile: tuple[int, ...]) -> SSAValue:
    shape: Any = tensor(weight).shape
    outputs, inputs, *_ = shape
    panels = -(-outputs // PANEL)
    if spare := panels * PANEL - outputs:
        padded = TensorType.of("f32", (panels * PANEL, inputs, 3, 3))
        weight = fx.PadOp(weight, before=(0, 0, 0, 0), after=(spare, 0, 0, 0), type=padded).result
    taps = fx.permute(fx.reshape(weight, (panels, PANEL, inputs, 3, 3)), (3, 4, 0, 2, 1))
    taps = fx.reshape(fx.copy(taps, tensor(taps).dense().with_dtype("f64")), (9, panels * inputs * PANEL))
    rows = [[a * b for a, b in product(*pair)] for pair in product(*map(weight_matrix, tile))]
    matrix = fx.ConstantOp([factor for row in rows for factor in row], type=TensorType.of("f64", (len(rows), 9)))
    exact = fx.reshape(fx.matmul(matrix.result, taps), (tile[0] + 2, tile[1] + 2, panels, inputs, PANEL))
    rounded = fx.cast(exact, "f32")
    return fx.pointwise("where", fx.pointwise("lt", fx.pointwise("abs", rounded), _SMALLEST_NORMAL), 0.0, rounded)


def lower_to_winograd(op: fx.ConvolutionBase, ctx: Lowering) -> bool:
    """Lowers the conv and its tail, or returns False and does nothing."""
    settings, weight = ctx.settings, tensor(op.weight)
    if (
        not (settings.generated_kernels and settings.winograd)
        or settings.strict_nan
        or not isinstance(op, fx.ConvOp)
        or any(tensor(value).dtype != "f32" for value in (*op.operands, op.result))
        or weight.symbols
        or weight.shape[2:] != (3, 3)
        or (tensor(op.x).shape[1], op.type.shape[1]) != (weight.shape[1], weight.shape[0])
        or tensor(op.x).shape[0] != op.type.shape[0]
        or {op.groups, *op.stride, *op.dilation} != {1}
        or not ctx.is_constant(ctx.strided(op.weight))
    ):
        return False
    way = ctx.choose(op, _offer(weight.shape[1], op.type.bound(ctx.sizes)))  # type: ignore[arg-type]
    if way is None:
        return False
    staged = StagedKernel(ctx)
    x, weights = staged.image(op.x), staged.argument(_transformed(ctx.strided(op.weight), _TILES[way]))
    bias = op.bias and staged.argument(ctx.contiguous(op.bias))
    conv = kernel.WinogradConvOp(x, weights, bias, **shortened(op.window()), type=op.type.dense())  # type: ignore[arg-type]
    staged.add(op, conv, usable_tail(op, ctx))
    staged.launch(kernel.WinogradOp)
    return True
