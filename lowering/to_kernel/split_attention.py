"""Splits attention into two matmuls and one loop, which later become primitives and a generated softmax."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation, SSAValue

from fxdnn.dialects import fx
from fxdnn.dialects.effects import Effects
from fxdnn.dialects.functions import hints, symbol_table
from fxdnn.dialects.kernel.tiled import attention_obstacle
from fxdnn.dialects.support.literals import Term
from fxdnn.dialects.support.sizes import Expr, Size, evaluate, product
from fxdnn.dialects.support.types import TensorType, tensor
from fxdnn.lowering.context import is_plannable
from fxdnn.passes.engine.driver import RulePass
from fxdnn.passes.engine.patterns import ops
from fxdnn.passes.engine.rules import Decline, Match, Rule, rule, search

SCALED_MASK = Decline("with a causal mask and a scale that is not positive, PyTorch's kernel may give NaN")


def _by_shared_head(rows: SSAValue, shared: SSAValue) -> SSAValue:
    """`rows @ shared`, where neighbouring heads of `rows` share one head of `shared`."""
    (batch, heads, length, inner), (_, groups, _, columns) = tensor(rows).shape, tensor(shared).shape
    if heads == groups:
        return fx.matmul(rows, shared)
    grouped = fx.reshape(rows, (batch, groups, heads // groups, length, inner))  # type: ignore[operator]
    result = fx.matmul(grouped, fx.reshape(shared, (batch, groups, 1, inner, columns)))
    return fx.reshape(result, (batch, heads, length, columns))


def _positions(length: Size) -> SSAValue:
    return fx.CallOp(
        "aten.arange.default", [length], [("dtype", Term("i32"))], type=TensorType.of("i32", [length])
    ).result


def _probabilities(op: fx.AttentionOp, scores: SSAValue) -> SSAValue:
    _, _, queries, keys = tensor(scores).shape
    masks = [] if op.mask is None else [op.mask]
    if op.causal:
        masks.append(fx.pointwise("le", _positions(keys), fx.reshape(_positions(queries), (queries, 1))))
    steps = [fx.pointwise("mul", scores, op.scale)]
    for mask in masks:
        hides = tensor(mask).dtype == "bool"
        step = ("where", mask, steps[-1], -math.inf) if hides else ("add", steps[-1], mask)
        steps.append(fx.pointwise(*step, dtype="f32"))
    steps.append(fx.SoftmaxOp(steps[-1], dim=3, empty_rows=op.empty_rows, type=scores.type).result)
    members = [step.owner for step in steps if isinstance(step.owner, Operation)]
    return fx.fused("loop", members, steps[-1:]).result


def _find_widened_keys(op: fx.AttentionOp, effects: Effects) -> Iterator[Match]:
    casts = [cast for value in (op.key, op.value) if isinstance(cast := value.owner, fx.CopyOp)]
    sources = [tensor(cast.x).dtype for cast in casts]
    if sources in (["f16"] * 2, ["bf16"] * 2) and op.type.dtype == "f32" and attention_obstacle(op) is None:
        yield Match([*dict.fromkeys(casts), op], op.results, {"key": casts[0].x, "value": casts[1].x})


@search(_find_widened_keys, fx.AttentionOp)
def narrow_keys(root: fx.AttentionOp, key: SSAValue, value: SSAValue) -> Operation:
    """The kernels widen keys and values as they read them."""
    return root.changed(key=key, value=value)


@dataclass(frozen=True)
class SplitAttention(RulePass):
    """Turns attention into a matmul, one loop for the scale, the masks and the softmax, and another matmul, in f32."""

    name = "fx-split-attention"

    max_scores: int = 1 << 24
    """With more scores than this at once, PyTorch's tiled kernel runs instead."""
    keep_tiled: bool = False
    """Leaves whole the attention that lowering turns into one kernel, and lets that read narrow keys."""

    def rules(self, module: ModuleOp) -> Sequence[Rule]:
        sizes, declared = hints(module), symbol_table(module)

        def largest(size: Size) -> float:
            highs = {name: info.high for name, info in declared.items() if info.high is not None}
            if isinstance(size, Expr) and not size.symbols <= highs.keys():
                return math.inf
            return max(evaluate(size, highs), evaluate(size, sizes))

        @rule(ops.attention())
        def split_attention(root: fx.AttentionOp) -> SSAValue | Decline:
            types = [tensor(value) for value in (*root.operands, root.result)]
            if root.scales_its_mask:
                return SCALED_MASK
            if self.keep_tiled and attention_obstacle(root) is None:
                return Decline("it becomes one generated kernel")
            if root.type.dtype not in ("f32", "bf16", "f16") or root.uncast_operands():
                return Decline("only f32, bf16 and f16 attention runs on matmul primitives")
            if not all(map(is_plannable, types)):
                return Decline("a tensor is empty, or its size depends on data")
            if evaluate(product((*root.type.shape[:3], tensor(root.key).shape[2])), sizes) > self.max_scores:
                return Decline(f"there are more than {self.max_scores} scores")
            # Where one length stays below a head's size, the scores take less memory than the operands.
            lengths = [largest(root.type.shape[2]), largest(tensor(root.key).shape[2])]
            most = evaluate(product(root.type.shape[:2]), sizes) * math.prod(lengths)
            if most > self.max_scores and min(lengths) > evaluate(root.type.shape[3], sizes):
                return Decline(f"at other lengths there may be more than {self.max_scores} scores")
            query, key, value = (fx.cast(operand, "f32") for operand in (root.query, root.key, root.value))
            scores = _by_shared_head(query, fx.transpose(key))
            return fx.cast(_by_shared_head(_probabilities(root, scores), value), root.type.dtype)

        return [split_attention, *[narrow_keys] * self.keep_tiled]
