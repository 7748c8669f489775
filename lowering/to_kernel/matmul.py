"""Lowers matmuls, and linears whose weights change, to a kernel that packs as it goes."""

from functools import cache
from typing import Any

from xdsl.ir import Operation, SSAValue

from fxdnn.dialects import fx, kernel
from fxdnn.dialects.kernel.matmul import sizes_agree
from fxdnn.dialects.kernel.spaces import surely_broadcasts
from fxdnn.dialects.support.sizes import evaluate, product
from fxdnn.dialects.support.strides import reshaped_strides
from fxdnn.dialects.support.types import TensorType, tensor
from fxdnn.lowering.choices import Offer
from fxdnn.lowering.context import Lowering, is_plannable
from fxdnn.lowering.operands import as_matrix, broadcast_operand
from fxdnn.lowering.to_kernel.stages import StagedKernel, kernel_tail

_THIN, _LARGE = 4, 1 << 16


def _objection(result: TensorType, b: TensorType, ctx: Lowering) -> str | None:
    if ctx.has_onednn:
        return "oneDNN is as fast"
    rows, columns, depth = (evaluate(size, ctx.sizes) for size in (*result.shape[-2:], b.shape[-2]))
    if min(rows, columns) < _THIN and depth * max(rows, columns) >= _LARGE:
        return "a large matrix times a few vectors does not fill a tile"
    return None


def lower_to_matmul(op: fx.MatmulOp | fx.LinearOp, ctx: Lowering) -> bool:
    """Lowers the op and its tail, or returns False and does nothing."""
    is_on = ctx.settings.generated_kernels and ctx.settings.tiled_products
    if not is_on or any(tensor(value).dtype != "f32" for value in (*op.operands, op.result)):
        return False
    a, b, *bias = map(ctx.strided, op.operands)
    natural = type = op.type.dense()
    if isinstance(op, fx.LinearOp):
        if ctx.is_constant(b):
            return False
        type = TensorType.of("f32", (product(type.shape[:-1]), type.shape[-1]))
        a, b = ctx.reshape(a, (type.shape[0], tensor(a).shape[-1])), fx.transpose(b)
        if tensor(op.x).shape[:-1] != natural.shape[:-1] or any(tensor(v).shape != type.shape[1:] for v in bias):
            return False
    if not (sizes_agree(tensor(a), tensor(b), type) and all(is_plannable(tensor(value)) for value in (a, b))):
        return False
    if not ctx.choose(op, Offer(["tiled-products"], _objection(type, tensor(b), ctx))):
        return False

    @cache
    def tail_operand(value: SSAValue) -> Any:
        if not (is_plannable(tensor(ctx.strided(value))) and surely_broadcasts(tensor(value).shape, natural.shape)):
            return None
        physical = broadcast_operand(value, natural, ctx)
        return physical if type == natural else as_matrix(physical, natural.shape, ctx)

    tail = kernel_tail(op, ctx, lambda value: tail_operand(value) is not None)
    value = (tail[-1] if tail else op).result
    wanted = ctx.layout_for(value, natural)
    strides = reshaped_strides(wanted.shape, wanted.strides, type.shape)
    is_usable = strides is not None and strides[-1] == 1 and is_plannable(wanted)
    staged = StagedKernel(ctx, [a, b, *bias])
    args = staged.body.args
    steps: list[Operation] = [fx.MatmulOp(*args[:2], type=type)]
    steps += [fx.POINTWISE["add"](steps[0].results[0], row, type=type) for row in args[2:]]
    staged.add(op, steps, tail, tail_operand)
    result = staged.launch(kernel.MatmulOp, TensorType.of("f32", type.shape, strides) if is_usable else type)
    ctx.bind(value, ctx.reshape(result, natural.shape))
    return True
