"""The ops that mix tokens, but depend only on those that a mask or an index picks."""

from __future__ import annotations

from xdsl.ir import Operation, SSAValue

from fxdnn.dialects import fx
from fxdnn.dialects.functions import Hints
from fxdnn.dialects.support.sizes import Size, evaluate, is_data_dependent, product
from fxdnn.dialects.support.types import TensorType, tensor
from fxdnn.passes.analysis.views import Arrangement
from fxdnn.passes.padding.axes import TokenAxes
from fxdnn.passes.padding.inputs import Inputs, compact
from fxdnn.passes.padding.masks import Masked, any_along, find_padding, real_tokens, sees_padding, union
from fxdnn.passes.padding.tokenwise import aten_name, repeated, result_axes


def numbers(count: Size) -> SSAValue:
    return fx.CallOp("aten.arange.default", [count], type=TensorType.of("i64", [count])).result


def _weighted(weights: Arrangement | None, axes: TokenAxes | None, test: str = "ne") -> SSAValue | None:
    """The tokens that have a weight that passes a test against 0. None if all of a text have the same."""
    if weights is None or axes is None:
        return None
    whole = weights.expanded(axes.shape)
    split = whole and whole.reshaped([factor.size for factor in axes.factors])
    if split is None:
        return None
    split, length = split.permuted(axes.tokens_first), int(axes.size("batch") != 1)
    if split.repeats(length):
        return None
    split = compact(split)
    shape = (product(split.shape[:length]), split.shape[length])
    flags = fx.reshape(split.build(), (*shape, product(split.shape[length + 1 :])))
    return fx.reshape(any_along(fx.pointwise(test, flags, 0), 2), shape)


def _indexed(op: fx.SliceOp | fx.CallOp, axes: TokenAxes) -> SSAValue:
    """Runs the op on each token's number, to see which it picks."""
    shape = axes.size("batch"), axes.size("length")
    count, widths = product(shape), [1 for factor in axes.factors if factor.role == "feature"]
    operands = [axes.from_rows(numbers(count), widths), *op.operands[1:]]
    like = op if isinstance(op, fx.SliceOp) else op.changed(type=op.type.with_dtype("i64"))
    (picked,) = repeated(like, operands, op.type.shape)
    nothing = fx.full("bool", [count], 0)
    arguments = [nothing, 0, fx.reshape(picked, [op.type.numel]), True]
    return fx.reshape(fx.CallOp("aten.index_fill.int_Scalar", arguments, type=nothing.type).result, shape)


def tokens_read(op: Operation, position: int, axes: TokenAxes, inputs: Inputs, sizes: Hints) -> SSAValue | None:
    """Flags that broadcast to `[batch, length]`: the op gives the same if the operand is 0 at the other tokens.

    None if there are no such flags, or if they could not be computed ahead.
    """

    def weights(index: int) -> Arrangement | None:
        value = op.operands[index]
        return inputs.arranged(value) if value in inputs.early and value in inputs.varying else None

    match op:
        case fx.PointwiseOp(FUNCTION="mul") if len(op.operands) == 2:
            return _weighted(weights(1 - position), result_axes(op, position, axes))
        case fx.PointwiseOp(FUNCTION="where") if position > 0:
            is_first = position == 1 and isinstance(op.values[1], SSAValue)
            return _weighted(weights(0), result_axes(op, position, axes), "ne" if is_first else "eq")
        case fx.MatmulOp():
            other, kept = weights(1 - position), op.type.rank - 2 + position
            if other and kept not in axes.with_tokens:
                return _weighted(other.transposed(), axes.with_features(kept, other.transposed().shape[kept]))
        case fx.AttentionOp() if position in (1, 2) and isinstance(found := find_padding(op, inputs), Masked):
            if axes == (found.key if position == 1 else found.value):
                unsafe = sees_padding(found.mask, real := real_tokens(found.keys, [found.mask]))
                return real if unsafe is None else union([real, any_along(unsafe, 1)])
        case fx.SliceOp() if isinstance(op.length, int):
            is_few = op.length == 1 or 0 < 2 * op.length <= evaluate(axes.shape[op.dim], sizes)
            return _indexed(op, axes) if is_few and op.dim in axes.with_tokens else None
        case fx.CallOp() if position == 0 and aten_name(op) in ("index", "index_select", "gather"):
            if not any(map(is_data_dependent, op.symbols)):
                return _indexed(op, axes) if inputs.early.issuperset(op.operands[1:]) else None
            if op.args[1] == (flags := op.operands[1],) and tensor(flags).dtype == "bool" and (chosen := weights(1)):
                return _weighted(chosen.reshaped((*chosen.shape, *[1] * (len(axes.axes) - len(chosen.axes)))), axes)
    return None
