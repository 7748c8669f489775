"""Lowers 3x3 convolutions to Winograd's algorithm, where that should be faster."""

import math
from itertools import product
from typing import Any

from xdsl.ir import Block, SSAValue

from fxdnn.dialects import fx, kernel, onednn
from fxdnn.dialects.kernel.convolutions import PANEL
from fxdnn.dialects.kernel.toom_cook import POINTS, weight_matrix
from fxdnn.dialects.support.sizes import evaluate
from fxdnn.dialects.support.types import TensorType, tensor
from fxdnn.dialects.support.windows import shortened
from fxdnn.lowering.choices import Offer
from fxdnn.lowering.context import Lowering
from fxdnn.lowering.to_kernel.launch import launch
from fxdnn.lowering.to_kernel.stages import StagedKernel, conv_tail
from fxdnn.passes.analysis.channels import without_idle_denormals

_TILES = {f"winograd {rows}x{columns}": (rows, columns) for rows, columns in product(POINTS, repeat=2)}
_MIN_CHANNELS = 16
_MAX_INPUTS = 4096
"""The kernel sums over the input channels in one go, and a longer sum would drift."""
_FEW_WEIGHTS, _NEGLIGIBLE = 8, 2.0**-10
# Costs count multiplications.
_FETCH_COST = 20
"""Of reading one weight from memory."""
_TRANSFORM_COST = 20
"""Of transforming one element of a tile."""
_STORE_COST = 60
"""Of making one transformed weight, where that happens on every call."""
_MARGIN = 0.9
_MANY_WEIGHTS, _MARGIN_IF_MANY = 1 << 20, 0.8
"""Transformed, they keep megabytes more in memory, which a small gain does not pay for."""


def _product_cost(rows: int, weights: int) -> float:
    """Weights come from memory, which overlaps with most of the arithmetic."""
    return weights * (max(rows, _FETCH_COST) + min(rows, _FETCH_COST) / 4)


def _offer(inputs: int, groups: int, result: TensorType, is_constant: bool) -> Offer:
    """The tiles, cheapest first. The `inputs` and the costs are those of one group."""
    shape: Any = result.shape
    batch, outputs, height, width = shape
    outputs //= groups
    padded = math.ceil(outputs / PANEL) * PANEL

    def cost(tile: tuple[int, ...]) -> float:
        tiles = batch * math.ceil(height / tile[0]) * math.ceil(width / tile[1])
        transforms = tiles * (inputs + outputs) * _TRANSFORM_COST
        stores = 0 if is_constant else inputs * padded * _STORE_COST
        return (tile[0] + 2) * (tile[1] + 2) * (_product_cost(tiles, inputs * padded) + transforms + stores)

    ways = sorted(_TILES, key=lambda way: cost(_TILES[way]))
    if min(inputs, outputs) < _MIN_CHANNELS:
        return Offer(ways, f"there are fewer than {_MIN_CHANNELS} channels" + " in a group" * (groups > 1))
    weights = 9 * inputs * outputs
    margin = _MARGIN_IF_MANY if is_constant and groups * weights >= _MANY_WEIGHTS else _MARGIN
    if cost(_TILES[ways[0]]) >= margin * _product_cost(batch * height * width, weights):
        work = "reading the larger weights" if is_constant else "transforming the weights on each call"
        return Offer(ways, f"{work} would cost what the multiplications save")
    return Offer(ways)


def _taps(weight: SSAValue, groups: int, ctx: Lowering) -> SSAValue:
    """The weights in panels: `[3, 3, panels, in, 32]`."""
    shape: Any = tensor(weight).shape
    outputs, inputs, *_ = shape
    spare = -(outputs // groups) % PANEL
    panels = (outputs + groups * spare) // PANEL
    if spare:
        weight = ctx.reshape(weight, (groups, outputs // groups, inputs, 3, 3))
        padded = TensorType.of("f32", (groups, outputs // groups + spare, inputs, 3, 3))
        weight = fx.PadOp(weight, before=(0,) * 5, after=(0, spare, 0, 0, 0), type=padded).result
    taps = fx.permute(ctx.reshape(weight, (panels, PANEL, inputs, 3, 3)), (3, 4, 0, 2, 1))
    return ctx.copy(taps, tensor(taps).dense())


def _without_sparse_filters(taps: SSAValue, ctx: Lowering) -> SSAValue:
    """NaN in place of each filter that a few weights dominate, so that the kernel computes its results directly.

    Such a result is small wherever those few meet a small input or the padding, and its rounding error is not.
    """
    type, is_constant = tensor(taps), ctx.is_constant(taps)
    source = taps if is_constant else Block(arg_types=[type]).args[0]
    per_filter: Any = {"dims": (0, 1, 3), "type": TensorType.of("f32", (1, 1, type.shape[2], 1, PANEL))}
    sizes = fx.pointwise("abs", source)
    largest = fx.AmaxOp(sizes, **per_filter).result
    bound = fx.pointwise("mul", largest, _NEGLIGIBLE)
    matters = fx.pointwise("gt", sizes, bound)
    ones = fx.cast(matters, "f32")
    count = fx.SumOp(ones, **per_filter).result
    some, few = fx.pointwise("gt", count, 0.0), fx.pointwise("le", count, _FEW_WEIGHTS)
    is_sparse = fx.pointwise("bitwise_and", some, few)
    steps = [sizes, largest, bound, matters, ones, count, some, few, is_sparse]
    result = fx.pointwise("where", is_sparse, math.nan, source)
    if is_constant:
        return result
    group = fx.fused("loop", [step.owner for step in (*steps, result)], [result])  # type: ignore[misc]
    return ctx.emit(launch(ctx.module, group, [taps], [type])).result


def _transformed(taps: SSAValue, tile: tuple[int, ...], ctx: Lowering, *, flipped: bool) -> SSAValue | None:
    """Constant weights are transformed in f64, and others by oneDNN."""
    shape: Any = (tile[0] + 2, tile[1] + 2, *tensor(taps).shape[2:])
    dtype = "f64" if ctx.is_constant(taps) else "f32"
    taps = fx.reshape(fx.cast(taps, dtype) if dtype == "f64" else taps, (9, math.prod(shape[2:])))
    rows = [[a * b for a, b in product(*pair)] for pair in product(*map(weight_matrix, tile))]
    factors = [factor for row in rows for factor in (row[::-1] if flipped else row)]
    matrix = fx.ConstantOp(factors, type=TensorType.of(dtype, (len(rows), 9))).result
    if dtype == "f32":
        matmul = ctx.emit(onednn.MatmulOp(matrix, taps, type=TensorType.of(dtype, (len(rows), tensor(taps).shape[1]))))
        return fx.reshape(matmul.result, shape) if ctx.supports(matmul) else None
    rounded = fx.cast(fx.reshape(fx.matmul(matrix, taps), shape), "f32")
    return without_idle_denormals(rounded)


def lower_to_winograd(op: fx.ConvolutionBase, ctx: Lowering) -> bool:
    """Lowers the conv and its tail, or returns False and does nothing."""
    settings, window, is_transposed = ctx.settings, op.window(), isinstance(op, fx.ConvTransposeOp)
    weight, shape = ctx.strided(op.weight), tensor(op.weight).shape
    inputs, outputs, groups = tensor(op.x).shape[1], op.type.shape[1], op.groups
    if (
        not (settings.generated_kernels and settings.winograd)
        or any(tensor(value).dtype != "f32" for value in (*op.operands, op.result))
        or tensor(op.weight).symbols
        or shape[2:] != (3, 3)
        or (inputs, outputs) != (shape[:2] if is_transposed else (shape[1] * groups, shape[0]))
        or not 0 < inputs <= groups * _MAX_INPUTS  # type: ignore[operator]
        or tensor(op.x).shape[0] != op.type.shape[0]
        or {*op.stride, *op.dilation} - {1}
        or (groups > 1 and (is_transposed or shape[1] == 1))
        or (is_transposed and max(*window["pad_before"], *window["pad_after"]) > 2)
    ):
        return False
    way = ctx.choose(
        op, _offer(evaluate(inputs, {}) // groups, groups, op.type.bound(ctx.sizes), ctx.is_constant(weight))
    )
    if way is None:
        return False
    if is_transposed:
        # Without a stride, it is the convolution with the taps reversed and the padding's complement.
        weight = fx.permute(weight, (1, 0, 2, 3))
        window |= {side: tuple(2 - amount for amount in window[side]) for side in ("pad_before", "pad_after")}
    taps = _taps(weight, groups, ctx)
    transformed = _transformed(_without_sparse_filters(taps, ctx), _TILES[way], ctx, flipped=is_transposed)
    if transformed is None:
        return False
    staged = StagedKernel(ctx)
    x, weights = staged.image(op.x), staged.argument(transformed)
    bias = op.bias and staged.argument(ctx.contiguous(op.bias))
    operands = x, weights, bias, staged.argument(taps)
    conv = kernel.WinogradConvOp(
        *operands, **shortened(window), flipped=is_transposed, groups=groups, type=op.type.dense()
    )
    staged.add_conv(op, conv, conv_tail(op, ctx))
    staged.launch_convs(kernel.WinogradOp)
    return True
