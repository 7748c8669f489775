"""Lowers attention, linears and 1x1 convolutions to kernels that multiply in register tiles."""

from collections.abc import Sequence
from functools import cache, partial
from typing import Any, TypeGuard

from xdsl.ir import Block, Operation, SSAValue

from fxdnn.dialects import fx, kernel
from fxdnn.dialects.fx.weight_only import MOST_INTEGER_INPUTS, PRODUCT_DTYPES, inputs_in_step
from fxdnn.dialects.kernel.row_attention import has_few_queries
from fxdnn.dialects.kernel.spaces import surely_broadcasts
from fxdnn.dialects.kernel.tiled import PANEL, attention_obstacle, can_pair
from fxdnn.dialects.support.base import rebuilt
from fxdnn.dialects.support.sizes import evaluate, product
from fxdnn.dialects.support.strides import channels_last_order, reshaped_strides
from fxdnn.dialects.support.types import TensorType, tensor
from fxdnn.lowering.choices import Offer
from fxdnn.lowering.context import Lowering, is_plannable, lowers
from fxdnn.lowering.operands import as_matrix, unexpanded
from fxdnn.lowering.to_kernel.launch import define
from fxdnn.lowering.to_kernel.split_attention import SCALED_MASK
from fxdnn.lowering.to_kernel.stages import StagedKernel, kernel_tail
from fxdnn.passes.engine.rules import Decline

Product = fx.LinearOp | fx.NarrowLinearBase | fx.ConvOp

_SMALL_WEIGHTS = 128 * 128
_LEAST_WORK = 1 << 16
_LEAST_WORK_ON_SMALL_WEIGHTS = 1 << 25
_FEW_NARROW_ROWS = 4


@lowers(fx.AttentionBase)
def _attention(op: fx.AttentionBase, ctx: Lowering) -> Decline | None:
    if not (ctx.settings.generated_kernels and ctx.settings.tiled_attention):
        return Decline("tiled attention is off")
    if op.scales_its_mask:
        return SCALED_MASK
    if obstacle := attention_obstacle(op):
        return Decline(obstacle)
    operands, result = [ctx.strided(value) for value in op.operands], ctx.layout_for(op.result, op.type.dense())
    if not all(map(is_plannable, (*map(tensor, operands), result))):
        return Decline("a stride depends on data")
    body = Block(arg_types=[operand.type for operand in operands])
    inner = rebuilt(op, body.args, [op.type.dense()])
    body.add_ops([inner, kernel.YieldOp([inner.result])])
    kind = kernel.RowAttentionOp if has_few_queries(op) else kernel.AttentionOp
    name = define(ctx.module, kind, body, [result], op)
    ctx.bind(op.result, kernel.LaunchOp(name, operands, type=result).result)
    return None


def _weights(op: Product) -> list[SSAValue]:
    return op.weights if isinstance(op, fx.NarrowLinearBase) else [op.weight]


def _obstacle(op: Product, ctx: Lowering) -> str | None:
    if not (ctx.settings.generated_kernels and ctx.settings.tiled_products):
        return "tiled products are off"
    if op.type.dtype not in PRODUCT_DTYPES or op.uncast_operands():
        return "only products in f32, bf16 or f16 are tiled"
    if tensor(op.weight).symbols or not all(ctx.is_constant(ctx.strided(value)) for value in _weights(op)):
        return "the weights are not constant"
    return None


def _objection(op: fx.LinearOp | fx.ConvOp, ctx: Lowering) -> str | None:
    """The kernel gains most where oneDNN waits for weights, and a little from the tail."""
    dtype, weight = op.type.dtype, tensor(op.weight)
    if not ctx.has_onednn or (dtype != "f32" and not ctx.onednn_multiplies(dtype)):
        return None
    weights, outputs, results = (evaluate(n, ctx.sizes) for n in (weight.numel, weight.shape[0], op.type.numel))
    rows = results // outputs
    least_work = _LEAST_WORK_ON_SMALL_WEIGHTS if weights <= _SMALL_WEIGHTS else _LEAST_WORK
    if isinstance(op, fx.ConvOp) and dtype == "f32":
        # oneDNN's convolution starts slowly, which shows most on the single pixel of a squeeze-and-excitation.
        least_work = _LEAST_WORK if rows > _FEW_NARROW_ROWS else 0
    if rows * weights < least_work or outputs < PANEL // 2:
        return "the product is small"
    if dtype != "f32" and rows > _FEW_NARROW_ROWS:
        return f"oneDNN multiplies {dtype} without widening it"
    return None


def _packed(weight: SSAValue, ctx: Lowering, run: int = 1) -> SSAValue:
    """Panels, in which `run` elements of a row stay together."""
    outputs, inputs = tensor(weight).shape[:2]
    assert isinstance(outputs, int) and isinstance(inputs, int)
    matrix, missing = ctx.reshape(ctx.strided(weight), (outputs, inputs)), -outputs % PANEL
    if missing:
        padded = TensorType.of(tensor(weight).dtype, (outputs + missing, inputs))
        matrix = ctx.emit(fx.PadOp(matrix, before=(0, 0), after=(missing, 0), type=padded)).result
    row = (inputs // run, run) if run > 1 else (inputs,)
    panels = fx.permute(ctx.reshape(matrix, ((outputs + missing) // PANEL, PANEL, *row)), (0, 2, 1, 3)[: 2 + len(row)])
    return ctx.copy(panels, tensor(panels).dense())


def _lower_product(op: Product, order: Sequence[int], ctx: Lowering) -> bool:
    """`order` lists the result's axes so that the outputs come last. The others together are the rows."""
    *leading, columns = shape = [op.type.shape[axis] for axis in order]
    rows, natural = product(leading), op.type.dense(order)

    def matrix_of(physical: SSAValue) -> SSAValue | None:
        if not is_plannable(tensor(physical)):
            return None
        padded = (1,) * (len(order) - tensor(physical).rank) + tensor(physical).shape
        physical = ctx.reshape(physical, padded)
        if padded[order[-1]] != 1 and tensor(physical).strides[order[-1]] != 1:
            physical = ctx.copy(physical, tensor(physical).dense(order))
        return as_matrix(ctx.place(fx.permute(physical, order)), shape, ctx)

    source, (outputs, inputs, *_) = matrix_of(ctx.strided(op.x)), tensor(op.weight).shape
    if isinstance(op, fx.NarrowLinearBase):
        inputs = op.in_features
    if source is None or (*tensor(source).shape, columns) != (rows, inputs, outputs):
        return False
    values, *factors = _weights(op)
    groups = tensor(factors[0]).shape[1] if factors else 1
    run = 2 if can_pair(tensor(values).dtype, evaluate(inputs, {}), evaluate(groups, {})) else 1
    quantized = op if isinstance(op, fx.QuantizedLinearOp) else None
    panels = _packed(values, ctx, 4 if quantized else run)
    if quantized and tensor(values).dtype == "i8" and ctx.settings.make_isa().architecture == "x86_64":
        # Its dot products take one factor unsigned. The sum and the cast both wrap.
        panels = ctx.place(fx.cast(fx.pointwise("add", panels, -128), "ui8"))
    operands = [source, panels, *(_packed(value, ctx) for value in factors)]
    if quantized:
        scales = matrix_of(ctx.strided(quantized.x_scales))
        if scales is None or tensor(scales).shape[0] != rows:
            return False
        operands.append(scales)
    if op.bias is not None:
        operands.append(ctx.reshape(ctx.contiguous(op.bias), (columns,)))

    @cache
    def tail_operand(value: SSAValue) -> Any:
        matrix = matrix_of(unexpanded(ctx.strided(value), ctx))
        return matrix if matrix is not None and surely_broadcasts(tensor(matrix).shape, (rows, columns)) else None

    tail = kernel_tail(op, ctx, lambda value: tail_operand(value) is not None)
    value = (tail[-1] if tail else op).result
    layout = ctx.layout_for(value, natural)
    strides = reshaped_strides(shape, [layout.strides[axis] for axis in order], (rows, columns))
    is_usable = strides is not None and strides[1] == 1 and is_plannable(layout)
    type = TensorType.of(natural.dtype, (rows, columns), strides if is_usable else None)
    staged = StagedKernel(ctx, operands)
    x, *others = staged.body.args
    matrix = TensorType.of("f32" if quantized else type.dtype, (columns, inputs))
    weights = kernel.UnpackOp(*others[: 1 + len(factors)], type=matrix)
    kind = (
        partial(fx.QuantizedLinearOp, x_scales=others[1 + len(factors)], pairs=quantized.pairs) if quantized else None
    )
    steps: list[Operation] = [weights, (kind or fx.LinearOp)(x, weights.result, type=type.dense())]
    if op.bias is not None:
        steps.append(fx.POINTWISE["add"](steps[-1].results[0], others[-1], type=type.dense()))
    staged.add(op, steps, tail, tail_operand)
    result = ctx.reshape(staged.launch(kernel.LinearOp, type), shape)
    ctx.bind(value, fx.permute(result, sorted(range(len(order)), key=order.__getitem__)))
    return True


def is_plain_product(op: Operation) -> TypeGuard[fx.LinearOp | fx.ConvOp]:
    """Whether it is a linear, or a convolution that is one at each pixel."""
    if not isinstance(op, fx.ConvOp):
        return isinstance(op, fx.LinearOp)
    stride, _, before, after = op.window().values()
    return {op.groups, *tensor(op.weight).shape[2:], *stride} == {1} and not any((*before, *after))


def lower_product(op: fx.LinearOp | fx.ConvolutionBase, ctx: Lowering) -> bool:
    """Lowers the op with its tail to a `kernel.linear`, if it is a plain product and that pays."""
    if not is_plain_product(op) or _obstacle(op, ctx):
        return False
    order = range(op.type.rank) if isinstance(op, fx.LinearOp) else channels_last_order(op.type.rank)
    return bool(ctx.choose(op, Offer(["tiled-products"], _objection(op, ctx)))) and _lower_product(op, order, ctx)


@lowers(fx.WeightOnlyLinearOp)
def _weight_only_linear(op: fx.WeightOnlyLinearOp, ctx: Lowering) -> Decline | None:
    if obstacle := _obstacle(op, ctx):
        return Decline(obstacle)
    return None if _lower_product(op, range(op.type.rank), ctx) else Decline("its source is no matrix of known width")


@lowers(fx.QuantizedLinearOp)
def _quantized_linear(op: fx.QuantizedLinearOp, ctx: Lowering) -> Decline | None:
    if obstacle := _obstacle(op, ctx):
        return Decline(obstacle)
    dtype, inputs = tensor(op.weight).dtype, evaluate(op.in_features, {})
    groups = [tensor(op.x_scales).shape[op.axis], *(tensor(value).shape[1] for value in op.weights[1:])]
    step = inputs_in_step(dtype)
    if dtype not in ("i8", "ui8") or any(inputs // evaluate(count, {}) % step for count in groups):
        return Decline(f"the weights are not integers in groups of a multiple of {step}")
    if inputs > MOST_INTEGER_INPUTS:
        return Decline(f"a sum of more than {MOST_INTEGER_INPUTS} integers might overflow")
    return None if _lower_product(op, op.order, ctx) else Decline("its source is no matrix of known width")
