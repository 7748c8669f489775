"""Times a pruned layer with its GELU, as a block-sparse kernel and as fxdnn's dense linear, in turns."""

import statistics
import timeit

import torch
from fxdnn_block_sparse.layers import BlockSparseLinear
from torch import nn

import fxdnn

WIDTH, ROWS = 1024, 128


def contenders(sparsity: float, x: torch.Tensor) -> list[nn.Module]:
    sparse, dense = BlockSparseLinear(WIDTH, WIDTH).prune(sparsity), nn.Linear(WIDTH, WIDTH)
    dense.load_state_dict(sparse.state_dict())
    compiled = [fxdnn.compile(nn.Sequential(layer, nn.GELU()).eval(), (x,)) for layer in (dense, sparse)]
    for model in compiled:
        torch.testing.assert_close(model(x), nn.functional.gelu(dense(x)))
    return compiled


def milliseconds(models: list[nn.Module], x: torch.Tensor) -> list[float]:
    rounds = [[timeit.timeit(lambda: model(x), number=20) * 50 for model in models] for _ in range(25)]  # noqa: B023
    return [statistics.median(times) for times in zip(*rounds, strict=True)]


@torch.no_grad()
def main() -> None:
    torch.manual_seed(0)
    x = torch.randn(ROWS, WIDTH)
    print(f"{ROWS} rows, {WIDTH} wide, {torch.backends.cpu.get_cpu_capability()}, {torch.get_num_threads()} threads\n")
    print("| zero blocks | dense, ms | block-sparse, ms | speed-up |\n|---|---|---|---|")
    for sparsity in (0.5, 0.75, 0.9):
        dense, sparse = milliseconds(contenders(sparsity, x), x)
        print(f"| {sparsity:.0%} | {dense:.2f} | {sparse:.2f} | {dense / sparse:.1f} |")


if __name__ == "__main__":
    main()
