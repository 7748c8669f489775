"""All that needs torch: the layer that models use, its import, and what the two ops mean."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from xdsl.ir import SSAValue

from fxdnn.extend import converts, fx, runs, tensor
from fxdnn_block_sparse import BLOCK, MatmulOp, PackOp, can_pack, linear


@torch.library.custom_op("block_sparse::linear", mutates_args=())
def block_sparse_linear(x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    return F.linear(x, weight, bias)


block_sparse_linear.register_fake(F.linear)


class BlockSparseLinear(nn.Linear):
    """For inference. In eager it is a dense linear."""

    def forward(self, x: Tensor) -> Tensor:
        return block_sparse_linear(x, self.weight, self.bias)

    @torch.no_grad()
    def prune(self, sparsity: float) -> "BlockSparseLinear":
        """Sets that share of the blocks to zero, the smallest first."""
        blocks = self.weight.view(-1, BLOCK, self.in_features // BLOCK, BLOCK).transpose(1, 2)
        norms = blocks.norm(dim=(2, 3))
        ranks = norms.flatten().argsort().argsort().view_as(norms)
        blocks[ranks < sparsity * norms.numel()] = 0
        return self


@converts("block_sparse::linear")
def import_linear(site: Any, x: SSAValue, weight: SSAValue, bias: SSAValue | None) -> SSAValue | None:
    if not can_pack(tensor(weight)) or {tensor(x).dtype, site.out.dtype} != {"f32"}:
        return None
    product = linear(x, weight, site.out)
    return product if bias is None else fx.pointwise("add", product, bias)


@runs(PackOp)
def pack(weight: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    blocks = weight.unflatten(1, (-1, BLOCK)).unflatten(0, (-1, BLOCK)).permute(0, 2, 3, 1)
    is_used = blocks.ne(0).any(dim=(2, 3))
    order = is_used.argsort(dim=1, descending=True, stable=True)
    return blocks.take_along_dim(order[..., None, None], 1), (order * BLOCK).int(), is_used.sum(1).int()


@runs(MatmulOp)
def matmul(x: Tensor, blocks: Tensor, starts: Tensor, counts: Tensor) -> Tensor:
    in_order = blocks.take_along_dim(starts.argsort(1)[..., None, None], 1)
    return F.linear(x, in_order.permute(0, 3, 1, 2).reshape(-1, x.shape[-1]))
