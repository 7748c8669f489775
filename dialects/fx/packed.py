"""Attention on texts that lie one after another, without their padding."""

from xdsl.irdl import irdl_op_definition

from fxdnn.dialects.fx.layers import AttentionBase, require_shape
from fxdnn.dialects.support.base import TENSOR, Param, require
from fxdnn.dialects.support.types import tensor


@irdl_op_definition
class PackedAttentionOp(AttentionBase):
    """`fx.attention` within each text, on `[1, heads, tokens, size]`. A text is a run of equal numbers in `texts`.

    The mask is `[1, 1, 1, tokens]`, with one element for each key.
    """

    name = "fx.packed_attention"
    mask = Param(TENSOR)
    texts = Param(TENSOR)

    def check(self) -> None:
        super().check()
        batch, _, tokens, _ = self.type.shape
        require(batch == 1 and tensor(self.key).shape[2] == tokens, "takes a batch of 1, and a key for each query")
        require(
            tensor(self.texts).dtype == "i64" and not self.uncast_operands(), "takes i64 texts, and one float dtype"
        )
        require_shape("mask", self.mask, 1, 1, 1, tokens)
        require_shape("texts", self.texts, tokens)
