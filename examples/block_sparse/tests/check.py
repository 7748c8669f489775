"""Compares the installed package with eager. It prints nothing if all is well."""

import pickle
import tempfile

import torch
from fxdnn_block_sparse.layers import BlockSparseLinear
from torch import nn

import fxdnn
from fxdnn.testing import assert_filecheck

FUSED = """
CHECK: kernel.custom
CHECK-NEXT: schedule<rows =
CHECK-NEXT: block_sparse.matmul
CHECK-NEXT: fx.add
CHECK-NEXT: fx.gelu
CHECK-NEXT: fx.add
CHECK-NEXT: kernel.yield
"""


class Block(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.layer = BlockSparseLinear(80, 80).prune(0.8)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return nn.functional.gelu(self.layer(x)) + x


def check(compiled: nn.Module, model: nn.Module, x: torch.Tensor) -> None:
    torch.testing.assert_close(compiled(x), model(x), equal_nan=True)


torch.manual_seed(0)
torch.set_grad_enabled(False)
model, x = Block().eval(), torch.randn(3, 7, 80)
compiled = fxdnn.compile(model, (x,), dynamic_shapes=({0: torch.export.Dim("batch")},))
assert_filecheck(compiled.graph_for(x), FUSED)
assert_filecheck(compiled.graph_for(x), "CHECK: @prepare\nCHECK: block_sparse.pack\nCHECK: @main")
for batch in (0, 1, 3, 50):
    check(compiled, model, torch.randn(batch, 7, 80))

x[0, 0, 3], x[2, 6, 70] = torch.nan, torch.inf
check(compiled, model, x)
torch.testing.assert_close(fxdnn.interpret(compiled.graph_for(x), *model.parameters(), x), [model(x)], equal_nan=True)

# Other blocks become zero, and then none is.
compilations, x = fxdnn.cache_info().compilations, torch.randn(3, 7, 80)
model.load_state_dict(Block().state_dict())
check(compiled, model, x)
model.layer.weight.data.normal_(std=0.1)
check(compiled, model, x)
assert fxdnn.cache_info().compilations == compilations

model.layer.prune(0.5)
with tempfile.TemporaryDirectory() as folder:
    compiled.save(f"{folder}/model.fxdnn")
    check(fxdnn.load(f"{folder}/model.fxdnn"), model, x)
check(pickle.loads(pickle.dumps(compiled)), model, x)
check(torch.compile(model, backend="fxdnn", options={"autotune": True}), model, x)
assert_filecheck(fxdnn.last_executed_graph(), FUSED)

for other in (BlockSparseLinear(80, 24), BlockSparseLinear(80, 16, bias=False, dtype=torch.float64)):
    check(fxdnn.compile(other, (x := x.to(other.weight.dtype),)), other, x)
