"""A linear layer that skips the 16x16 blocks of its weight that are all zero.

It is two ops. `pack` depends on the weight alone, so fxdnn runs it once for each version of the weights. `matmul` has
a generated kernel, which takes the bias and the activations after it as its tail. The zeros are data and not code:
pruning more blocks, or loading other weights, compiles nothing.
"""

import math
from typing import Any

from xdsl.ir import Dialect, SSAValue
from xdsl.irdl import irdl_op_definition

from fxdnn.extend import (
    TENSOR,
    Extension,
    GeneratedOp,
    KernelBuilder,
    Param,
    SignatureOp,
    TensorType,
    generates,
    require,
    schedules,
    tensor,
    vmath,
)

BLOCK = 16


def packed_types(outputs: int, inputs: int) -> list[TensorType]:
    grid = outputs // BLOCK, inputs // BLOCK
    return [TensorType.of("f32", (*grid, BLOCK, BLOCK)), TensorType.of("i32", grid), TensorType.of("i32", grid[:1])]


def can_pack(weight: TensorType) -> bool:
    whole = all(isinstance(size, int) and size > 0 and size % BLOCK == 0 for size in weight.shape)
    return weight.dtype == "f32" and weight.rank == 2 and whole


@irdl_op_definition
class PackOp(SignatureOp):
    """For each panel of 16 outputs: its transposed blocks, the first input of each, and how many are not zero.

    Those that are not zero come first.
    """

    name = "block_sparse.pack"
    RESULTS = 3
    weight = Param(TENSOR)

    def check(self) -> None:
        require(can_pack(tensor(self.weight)), f"takes an f32 matrix of whole {BLOCK}x{BLOCK} blocks")
        require(list(self.result_types) == packed_types(*tensor(self.weight).shape), "has the wrong result types")


@irdl_op_definition
class MatmulOp(GeneratedOp):
    """`x @ weight.T`, for the results of `pack`."""

    name = "block_sparse.matmul"
    x = Param(TENSOR)
    blocks = Param(TENSOR)
    starts = Param(TENSOR)
    counts = Param(TENSOR)

    DTYPES = ("f32", "i32")
    SCHEDULE = {"rows": (6, 1, 2, 4, 12), "panels": (16, 4), "unroll": (4, 2, 8)}

    def check(self) -> None:
        source, result = tensor(self.x), self.type
        require(source.dtype == result.dtype == "f32" and source.rank == result.rank > 0, "takes and returns f32")
        require(source.shape[:-1] == result.shape[:-1], "keeps the rows")
        weight = TensorType.of("f32", (result.shape[-1], source.shape[-1]))
        packed = [tensor(value).dense() for value in (self.blocks, self.starts, self.counts)]
        require(can_pack(weight) and packed == packed_types(*weight.shape), f"takes a packed {list(weight.shape)}")

    def examples(self) -> dict[str, Any]:
        """The autotuner has no weights, so it times a layer that keeps a tenth of its blocks."""
        inputs = tensor(self.x).shape[-1]
        return {"starts": range(0, inputs, BLOCK), "counts": [math.ceil(inputs / BLOCK / 10)]}


def linear(x: SSAValue, weight: SSAValue, type: TensorType) -> SSAValue:
    packed = PackOp(weight, type=packed_types(*tensor(weight).shape))
    return MatmulOp(x, *packed.results, type=type).result


@schedules(MatmulOp)
def choose(op: MatmulOp, isa: Any, chosen: dict[str, int]) -> None:
    """The highest tile whose sums stay in registers, and that the rows fill."""
    vectors, rows = BLOCK // isa.lanes, math.prod(op.type.shape[:-1])
    heights = [height for height in op.SCHEDULE["rows"] if (height + 1) * vectors < isa.registers]
    chosen.setdefault("rows", max(height for height in heights if not isinstance(rows, int) or height <= max(rows, 1)))


@generates(MatmulOp)
def generate(op: MatmulOp, isa: Any, schedule: dict[str, int]) -> Any:
    k = KernelBuilder(op, isa, schedule)
    x, out = k.tensor(op.x, rank=2), k.tensor(op.result, rank=2)
    blocks, starts, counts = map(k.tensor, (op.blocks, op.starts, op.counts))
    (all_rows, inputs), (all_panels, all_blocks) = x.shape, starts.shape
    height, width = schedule["rows"], schedule["panels"]

    def item(down: Any, across: Any) -> None:
        # A tile that hangs over the end computes the last row several times.
        rows = [vmath.minimum(down * height + row, all_rows - 1) for row in range(height)]
        # Zero times infinity is NaN, so rows that are not finite must meet every block, as they do in eager.
        is_finite = k.reduce("sum", inputs, lambda i, lanes: sum(x[row, i].load(lanes) * 0.0 for row in rows)).eq(0.0)

        def one_panel(panel: Any) -> None:
            def add_block(block: Any, sums: Any) -> Any:
                # Nothing checks an address, and IR from a file may bring operands that `pack` did not make.
                start = vmath.clamp(starts[panel, block].load(), 0, inputs - BLOCK)
                left = [x[row, start] for row in rows]
                return k.matmul(sums, left, blocks[panel, block, 0, 0], BLOCK, unroll=schedule["unroll"])

            count = is_finite.select(vmath.minimum(counts[panel].load(), all_blocks), all_blocks)
            tile = k.loop(0, count, add_block, k.tile(height, BLOCK // isa.lanes))
            for row, vectors in zip(rows, tile, strict=True):
                for position, vector in enumerate(vectors):
                    out[row, panel * BLOCK + position * isa.lanes].store(vector)

        k.loop(across * width, vmath.minimum((across + 1) * width, all_panels), one_panel)

    items = (all_rows + height - 1) // height, (all_panels + width - 1) // width
    k.parallel(items, item, cost=height * width * inputs * BLOCK // 4)
    return k.finish()


EXTENSION = Extension(dialects=[Dialect("block_sparse", [PackOp, MatmulOp])], torch_module="fxdnn_block_sparse.layers")
