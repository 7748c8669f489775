"""Embedding bags, with which ranking models pool their sparse features."""

from xdsl.irdl import irdl_op_definition

from fxdnn.dialects.fx.layers import require_shape
from fxdnn.dialects.support.base import BOOL, INDEX, TENSOR, Param, SignatureOp, one_of, option, require
from fxdnn.dialects.support.sizes import Size
from fxdnn.dialects.support.types import FLOATS, tensor

BAG_MODES = ("sum", "mean", "max")
"""In the order in which PyTorch numbers them."""


@irdl_op_definition
class EmbeddingBagOp(SignatureOp):
    """For each bag of `indices`, the sum, mean or maximum of those rows of `weight`, as `F.embedding_bag` gives it.

    A bag begins at each of `offsets`. Without them, the indices are a matrix with a bag in each row. An empty bag
    gives zeros. An index out of range and bad offsets raise RuntimeError.
    """

    name = "fx.embedding_bag"
    weight = Param(TENSOR)
    indices = Param(TENSOR)
    offsets = Param(TENSOR.or_none(), None)
    per_sample_weights = Param(TENSOR.or_none(), None)
    mode = option(one_of(*BAG_MODES))
    include_last_offset = option(BOOL, False)
    padding_idx = option(INDEX.or_none(), None)

    @property
    def bags(self) -> Size:
        """How many its operands describe."""
        return tensor(self.offsets or self.indices).shape[0] - int(self.include_last_offset)

    def check(self) -> None:
        weight, indices = tensor(self.weight), tensor(self.indices)
        is_table = weight.rank == 2 and weight.dtype == self.type.dtype and weight.dtype in FLOATS
        require(is_table, "the weight is a float matrix of the result's dtype")
        positions = [indices, tensor(self.offsets or self.indices)]
        require(all(type.dtype in ("i32", "i64") for type in positions), "indices and offsets are i32 or i64")
        ranks = {type.rank for type in positions}
        require(ranks == {1 if self.offsets else 2}, "takes a vector of indices and one of offsets, or a matrix alone")
        require(self.offsets or not self.include_last_offset, "'include_last_offset' needs offsets")
        if self.per_sample_weights is not None:
            fits = self.mode == "sum" and tensor(self.per_sample_weights).dtype == weight.dtype
            require(fits, "only a sum takes 'per_sample_weights', in the weight's dtype")
            require_shape("per_sample_weights", self.per_sample_weights, *indices.shape)
        rows = weight.shape[0]
        is_row = self.padding_idx is None or not isinstance(rows, int) or self.padding_idx < rows
        require(is_row, "'padding_idx' must be a row of the weight")
        require_shape("result", self.result, self.bags, weight.shape[1])
