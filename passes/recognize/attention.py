import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import dropwhile
from typing import Any, NamedTuple

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation, SSAValue

from fxdnn.dialects import fx
from fxdnn.dialects.effects import Effects
from fxdnn.dialects.support.base import SignatureOp
from fxdnn.dialects.support.sizes import Size, product
from fxdnn.dialects.support.types import FLOATS, TensorType, tensor
from fxdnn.passes.analysis.views import Arrangement, Run, trace
from fxdnn.passes.engine.driver import RulePass
from fxdnn.passes.engine.rules import Decline, Match, Rule, search

HIDING_BIAS = -9000.0
"""A score that is lowered by so much stands for -inf. That takes in -10,000 as bf16 rounds it."""
_ABSORBING_BIAS = -1e30
"""Any score plus this is this, just as if it had been filled."""
_MAX_STEPS = 16
_ON_SCORES = ("add", "sub", "mul", "div", "where")


class _Step(NamedTuple):
    """An op between the two products, and its operand that carries the scores."""

    op: SignatureOp
    scores: SSAValue


def _carriers(op: object, before_softmax: bool) -> Sequence[SSAValue]:
    """The operands through which scores or probabilities may pass, keeping their order and their rows."""
    if isinstance(op, fx.ReshapeOp | fx.ExpandOp | fx.CopyOp):
        source = tensor(op.x)
        return [op.x] if (source.numel, source.shape[-2:]) == (op.type.numel, op.type.shape[-2:]) else []
    if isinstance(op, fx.SoftmaxOp):
        return [op.x] if not (before_softmax or op.log) and op.dim == op.type.rank - 1 else []
    if isinstance(op, fx.PointwiseOp) and before_softmax and op.FUNCTION in _ON_SCORES:
        places = op.values[:1] if op.FUNCTION in ("sub", "div") else op.values[-2:]
        return [v for v in places if isinstance(v, SSAValue) and tensor(v).shape == op.type.shape]
    return []


def _find_attention(root: fx.MatmulOp, effects: Effects) -> Iterator[Match]:
    if tensor(root.a).shape[:-1] != root.type.shape[:-1] or 0 in (tensor(root.a).numel, root.type.numel):
        return
    pending: list[tuple[SSAValue, tuple[_Step, ...], bool]] = [(root.a, (), False)]
    seen = set()
    while pending:
        value, steps, before_softmax = pending.pop()
        op: Any = value.owner
        if isinstance(op, fx.MatmulOp) and before_softmax and tensor(op.a).numel != 0:
            members = [op, *(step.op for step in steps), root]
            yield Match(members, root.results, {"first": op, "steps": steps})
        elif len(steps) < _MAX_STEPS and value not in seen:
            seen.add(value)
            passed = before_softmax or isinstance(op, fx.SoftmaxOp)
            pending += [(v, (_Step(op, v), *steps), passed) for v in _carriers(op, before_softmax)]


def _factor(op: fx.PointwiseOp, number: Any) -> float | None:
    """What a mul or div by the number multiplies with, if that is positive and finite."""
    if not isinstance(number, int | float) or not 1e-30 < number < 1e30:
        return None
    return float(number) if op.FUNCTION == "mul" else 1 / number


def _in_four_axes(value: SSAValue, batch: Sequence[Size], outer: Sequence[Size]) -> Arrangement | None:
    """`value`, broadcast over the axes `batch`, with the two axes `outer` in their place."""
    matrix = (1, 1, *tensor(value).shape)[-2:]
    whole = Arrangement.of(value).expanded((*batch, *matrix))
    return whole and whole.reshaped((*outer, *matrix))


def _scale_and_mask(
    steps: Sequence[_Step], outer: Sequence[Size], finite_fills: bool
) -> tuple[float, SSAValue | None] | Decline:
    scale, mask = 1.0, None
    last = next((op for op, _ in reversed(steps) if isinstance(op, fx.PointwiseOp)), None)
    for op, scores in steps:
        if not isinstance(op, fx.PointwiseOp):
            continue
        first, second = op.values[-2:]
        other = second if first is scores else first
        is_additive = mask is not None and tensor(mask).dtype != "bool"
        if op.FUNCTION in ("mul", "div"):
            if (factor := _factor(op, other)) is None:
                return Decline("the scale of the scores is not a positive literal number")
            scale *= factor
            mask = fx.pointwise("mul", mask, factor) if is_additive else mask
            continue
        if op.FUNCTION == "where":
            highest = HIDING_BIAS if finite_fills and op is last else -math.inf
            if not (isinstance(other, int | float) and other <= highest):
                return Decline("masked scores are replaced by something other than -inf")
            new = op.values[0] if first is scores else fx.pointwise("logical_not", op.values[0])
            if other != -math.inf:
                dtype = "f64" if op.type.dtype == "f64" else "f32"
                new = fx.POINTWISE["where"](
                    new, 0.0, _ABSORBING_BIAS, type=tensor(new).dense().with_dtype(dtype)
                ).result
        elif isinstance(other, SSAValue) and other is not scores and tensor(other).dtype in FLOATS:
            new = fx.cast(other, op.type.dtype)
            new = fx.pointwise("neg", new) if op.FUNCTION == "sub" else new
        else:
            return Decline("what is added to the scores is not a mask of floats")
        if (spread := _in_four_axes(new, op.type.shape[:-2], outer)) is None:
            return Decline("the mask does not divide into batch and heads as the scores do")
        new = spread.unexpanded(range(4)).build()
        if mask is not None and is_additive == (tensor(new).dtype == "bool"):
            return Decline("the scores have both a bias and a fill, and attention takes one mask")
        combine = "add" if is_additive else "bitwise_and"
        mask = new if mask is None else fx.pointwise(combine, mask, new, dtype=tensor(new).dtype)
    return scale, mask


def _as_one_op(root: fx.MatmulOp, first: fx.MatmulOp, steps: Sequence[_Step], finite_fills: bool) -> SSAValue | Decline:
    dtype, types = root.type.dtype, [first.type, *(step.op.type for step in steps)]
    allowed = {dtype, "f32"} if dtype in ("f16", "bf16") else {dtype}
    if any(tensor(v).dtype != dtype for v in (*first.operands, root.b)) or any(t.dtype not in allowed for t in types):
        return Decline("query, key, value and scores differ in precision")
    batch = max((type.shape[:-2] for type in types), key=len)
    outer = (batch[0], product(batch[1:])) if len(batch) > 1 else (1, product(batch))
    if isinstance(found := _scale_and_mask(steps, outer, finite_fills), Decline):
        return found
    query, key = (_in_four_axes(operand, first.type.shape[:-2], outer) for operand in first.operands)
    value = _in_four_axes(root.b, root.type.shape[:-2], outer)
    if query is None or key is None or value is None:
        return Decline("query, key and value do not divide into batch and heads alike")
    softmax = next(step.op for step in steps if isinstance(step.op, fx.SoftmaxOp))
    attention = fx.AttentionOp(
        *(query.build(), key.transposed().build(), value.build(), found[1]),
        scale=found[0],
        empty_rows=softmax.empty_rows,
        type=TensorType.of(dtype, (*outer, *root.type.shape[-2:])),
    )
    return fx.reshape(attention.result, root.type.shape)


def _find_scaled_operand(attention: fx.AttentionOp, effects: Effects) -> Iterator[Match]:
    # In f16, scaling first is what keeps the product in range.
    for name in ("query", "key") if attention.type.dtype != "f16" else ():
        operand = trace(attention.argument(name), effects)
        op = operand.source.owner
        if isinstance(op, fx.PointwiseOp) and op.FUNCTION in ("mul", "div") and len(op.operands) == 1:
            x = op.operands[0]
            number = op.values[0] if op.FUNCTION == "mul" and op.values[1] is x else op.values[1]
            if (factor := _factor(op, number)) and tensor(x).dtype == op.type.dtype:
                captures = {"name": name, "operand": replace(operand, source=x), "factor": factor}
                yield Match([attention], attention.results, captures, [op, *operand.ops])


@search(_find_scaled_operand, fx.AttentionOp)
def attention_scale(root: fx.AttentionOp, name: str, operand: Arrangement, factor: float) -> Operation:
    changes: dict[str, Any] = {name: operand.build(), "scale": root.scale * factor}
    return root.changed(**changes)


def _head_repeats(operand: Arrangement) -> int:
    """How many neighbouring heads are the same."""
    size, step = operand.axes[1][-1] if operand.axes[1] else (1, 0)
    return size if step == 0 and isinstance(size, int) else 1


def _find_repeated_heads(attention: fx.AttentionOp, effects: Effects) -> Iterator[Match]:
    key, value = (trace(operand, effects, snapshots=True) for operand in (attention.key, attention.value))
    repeats = math.gcd(_head_repeats(key), _head_repeats(value))
    if repeats > 1 and isinstance(attention.type.shape[1], int):
        captures = {"key": key, "value": value, "repeats": repeats}
        # A copy of a cache that is updated in place is replaced too, which keeps the updates from coming between.
        replaced = dict.fromkeys(op for operand in (key, value) for op in dropwhile(effects.is_pure, operand.ops))
        kept = [op for op in (*key.ops, *value.ops) if op not in replaced]
        yield Match([*replaced, attention], attention.results, captures, kept)


@search(_find_repeated_heads, fx.AttentionOp)
def grouped_heads(root: fx.AttentionOp, key: Arrangement, value: Arrangement, repeats: int) -> Operation:
    def shared(operand: Arrangement) -> SSAValue:
        left = _head_repeats(operand) // repeats
        return operand.with_axis(1, operand.axes[1][:-1] + (Run(left, 0),) * (left > 1)).build()

    return root.changed(key=shared(key), value=shared(value))


@dataclass(frozen=True)
class RecognizeAttention(RulePass):
    """Turns attention written by hand into one op, and folds scales and repeated heads into it."""

    name = "fx-recognize-attention"

    finite_fills: bool = False
    """Takes a fill such as -1e9 to hide a key. That changes a row whose other scores are as low, or not finite."""

    def rules(self, module: ModuleOp) -> Sequence[Rule]:
        @search(_find_attention, fx.MatmulOp)
        def spelled_attention(root: fx.MatmulOp, first: fx.MatmulOp, steps: Sequence[_Step]) -> SSAValue | Decline:
            return _as_one_op(root, first, steps, self.finite_fills)

        return spelled_attention, attention_scale, grouped_heads
