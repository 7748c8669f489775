"""Attention on texts that lie one after another, without their padding."""

from xdsl.irdl import irdl_op_definition

from fxdnn.dialects.fx.layers import AttentionBase, require_shape
from fxdnn.dialects.support.base import TENSOR, Param, require
from fxdnn.dialects.support.sizes import Size
from fxdnn.dialects.support.types import tensor


@irdl_op_definition
class PackedAttentionOp(AttentionBase):
    """`fx.attention` within each text, on `[1, heads, tokens, size]`. A text is a run of equal numbers in `texts`.

    The mask is `[1, heads, 1, tokens]`, with an element for each key. Or it is `[1, heads, tokens, width]`, with a row
    for each query that begins at the first key of its text, and hides those that it does not reach.
    """

    name = "fx.packed_attention"
    mask = Param(TENSOR)
    texts = Param(TENSOR)

    @property
    def mask_has_rows(self) -> bool:
        return tensor(self.mask).shape[2] != 1

    @property
    def mask_shape(self) -> tuple[Size, ...]:
        return (*self.type.shape[:3], tensor(self.mask).shape[3] if self.mask_has_rows else self.type.shape[2])

    def check(self) -> None:
        require(tensor(self.mask).rank == self.type.rank == 4, "takes a mask and gives a result of four axes")
        super().check()
        batch, _, tokens, _ = self.type.shape
        require(batch == 1 and tensor(self.key).shape[2] == tokens, "takes a batch of 1, and a key for each query")
        require(
            tensor(self.texts).dtype == "i64" and not self.uncast_operands(), "takes i64 texts, and one float dtype"
        )
        require_shape("texts", self.texts, tokens)
