"""Finds the matrix of indices that PyTorch flattened, and gave evenly spaced offsets."""

from collections.abc import Iterator

from xdsl.ir import Operation, SSAValue

from fxdnn.dialects import fx
from fxdnn.dialects.effects import Effects
from fxdnn.dialects.support.sizes import Size
from fxdnn.dialects.support.types import tensor
from fxdnn.passes.engine.rules import Match, search


def _spacing(offsets: SSAValue) -> tuple[Size | None, list[Operation]]:
    """`n` if the offsets are 0, `n`, `2 * n` and so on, and the ops that make them."""
    op = offsets.owner
    if isinstance(op, fx.POINTWISE["mul"]) and len(op.operands) == 1 and op.values[0] is op.operands[0]:
        step, ops = _spacing(op.operands[0])
        return op.values[1] if step == 1 else None, [*ops, op]
    if isinstance(op, fx.CallOp) and op.target == "aten.arange.default":
        return 1, [op]
    if isinstance(op, fx.CallOp) and op.target == "aten.arange.start_step" and op.args[0] == 0:
        return (*op.args, 1)[2], [op]
    return None, []


def _find_equal_bags(op: fx.EmbeddingBagOp, effects: Effects) -> Iterator[Match]:
    if op.offsets is not None and not op.include_last_offset:
        length, ops = _spacing(op.offsets)
        if length and not isinstance(length, float) and op.bags * length == tensor(op.indices).numel:
            yield Match([op], op.results, {"length": length}, ops)


@search(_find_equal_bags, fx.EmbeddingBagOp)
def equal_bags(root: fx.EmbeddingBagOp, length: Size) -> Operation:
    indices, weights = (v and fx.reshape(v, (root.bags, length)) for v in (root.indices, root.per_sample_weights))
    return root.changed(indices=indices, offsets=None, per_sample_weights=weights)
