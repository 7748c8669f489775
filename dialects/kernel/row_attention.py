"""The kernel for attention with few queries, as in decoding."""

from xdsl.irdl import irdl_op_definition

from fxdnn.dialects import fx
from fxdnn.dialects.kernel.schedules import THREAD_SPLIT, Fields
from fxdnn.dialects.kernel.tiled import AttentionBase

_FEW_QUERIES = range(6)
"""For so few, packing the keys and values costs a tiled kernel more than it saves."""


def has_few_queries(op: fx.AttentionBase) -> bool:
    return isinstance(op, fx.AttentionOp) and op.type.shape[2] in _FEW_QUERIES


@irdl_op_definition
class RowAttentionOp(AttentionBase):
    """One `fx.attention` that takes its queries one at a time, and reads keys and values where they lie."""

    name = "kernel.row_attention"

    @property
    def schedule_fields(self) -> Fields:
        return self.BLOCKS | THREAD_SPLIT
