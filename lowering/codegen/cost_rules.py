"""The cost rules that write schedules. Each keeps the fields that it is given, and chooses the others to suit them."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from typing import Any

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from fxdnn.dialects import kernel
from fxdnn.dialects.kernel.isa import ISAS, Isa, IsaName
from fxdnn.dialects.kernel.schedules import Schedule, ScheduleAttr
from fxdnn.dialects.kernel.sliding import SlidingOp
from fxdnn.dialects.kernel.tiled import PANEL
from fxdnn.dialects.support.sizes import Size, evaluate
from fxdnn.dialects.support.types import DTYPES, tensor
from fxdnn.lowering.codegen.attention.row_attention import even_tiles
from fxdnn.lowering.codegen.attention.shared import KEY, Attention
from fxdnn.lowering.codegen.convolution.bands import Band, axes_of
from fxdnn.lowering.codegen.convolution.direct import run_length
from fxdnn.lowering.codegen.convolution.winograd import row_bytes
from fxdnn.lowering.codegen.frame import PARALLEL_COST
from fxdnn.lowering.codegen.linear import bf16
from fxdnn.lowering.codegen.linear.streamed import panels_in_registers
from fxdnn.lowering.codegen.loop.plan import Plan
from fxdnn.lowering.codegen.micro_kernels import MICRO_KERNELS, covering
from fxdnn.lowering.codegen.registry import COST_RULES, registered, schedules, tunes

Choices = dict[str, Any]


def _most_rows(isa: Isa, vectors: int, limit: int = 8) -> int:
    """The height of the tile that fills the registers. There is a limit, as each row takes a general register too."""
    return max(rows for rows in range(1, limit + 1) if isa.holds(rows, vectors))


def _widest(isa: Isa) -> int:
    return isa.registers // 8


def _fitting_vectors(isa: Isa, columns: Size, rows: int | None = None) -> int:
    """The width of tile that covers so many columns soonest, if it has `rows` or as many as the registers hold."""

    def time(vectors: int) -> float:
        # Beside its multiplications, a step waits a little for each broadcast, and longer for each vector.
        height = rows or _most_rows(isa, vectors)
        return covering(columns, vectors * isa.lanes) * (vectors + 0.2 + vectors / height)  # type: ignore[arg-type]

    if not isinstance(columns, int):
        return _widest(isa)
    if isa.indexes_lanes:
        # No step waits for a broadcast, and the widest tile reads a whole cache line of weights.
        return _at_most(_widest(isa), covering(columns, isa.lanes))
    return min(range(_widest(isa), 0, -1), key=time)


def _at_most(count: int, size: Size) -> int:
    return max(min(count, size), 1) if isinstance(size, int) else count


def _even_blocks(count: int, most: int, unit: int) -> int:
    """The length, in whole units, of the fewest equal blocks of about `most` that cover a count."""
    return covering(count, unit * covering(count, most)) * unit


def _tile_of(definition: kernel.LinearOp, isa: Isa, vectors: int) -> tuple[int, int]:
    micro_kernel = MICRO_KERNELS[
        isa, *(("bf16", "bf16") if bf16.applies(definition, isa) else definition.operand_dtypes)
    ]
    most = max(rows for rows in range(1, 9) if micro_kernel.fits(isa, rows, vectors))
    return _at_most(most, definition.inputs[0].shape[0]), vectors


@schedules(kernel.LinearOp)
def _linear(definition: kernel.LinearOp, isa: Isa, chosen: Choices) -> None:
    weights: Any = definition.weights
    (outputs, inputs), rows, values = weights.type.shape, definition.inputs[0].shape[0], definition.inputs[1]
    # Tiles need not widen f32 weights, and read them faster than two streams do.
    few = max(panels_in_registers(isa) // (3 if values.dtype == "f32" else 1), 1)
    # Integers are widened by neither, and their sums are exact. Equal blocks give a row one result in any batch.
    few, whole = (2, _even_blocks(inputs, 4096, definition.unit)) if definition.quantized else (few, None)
    few = chosen.setdefault("streamed_rows", min(few, 8 if isinstance(rows, int) else 4))
    if few and (not isinstance(rows, int) or 0 < rows <= few):
        # With integers in pairs, more streams only make more code. With int4 or NEON's short vectors, they spill.
        narrow = weights.in_pairs or (definition.quantized and weights.dtype == "ui8")
        streams = chosen.setdefault("streams", 2 if narrow or isa.indexes_lanes else 6 if values.dtype == "f32" else 4)
        # So many registers of sums hide the latency of a multiplication.
        chosen.setdefault("streamed_sums", 8)
        # This bounds the rounding error of a long row.
        chosen.setdefault("streamed_k_block", whole or _even_blocks(inputs, 2048, definition.streamed_unit))
        # The streams share one budget of lines on their way. More made them slower.
        chosen.setdefault("prefetch", 3072 // streams)
        if isinstance(rows, int):
            return
    height, _ = chosen.setdefault("tile", _tile_of(definition, isa, _fitting_vectors(isa, outputs)))
    # The weights of one pass over a column block stay in a near cache.
    chosen.setdefault("k_block", whole or _even_blocks(inputs, 384, definition.unit))
    # Each column block reads a block of the source again. Each such block reads all weights, so none is very low.
    room = 3 * isa.cache // (8 if definition.quantized else 32)
    chosen.setdefault("block_tiles", min(max(room // (inputs * height), 16), 32))
    if bf16.applies(definition, isa):
        chosen.setdefault("unroll", 1)  # Its steps are long, and LLVM would load ahead and spill.
    # With more, LLVM computes products of integers ahead and spills them. A group is short, and takes few turns.
    chosen.setdefault("unroll", 2 if definition.quantized and not definition.segment else 4)


@schedules(kernel.MatmulOp)
def _matmul(definition: kernel.MatmulOp, isa: Isa, chosen: Choices) -> None:
    *_, rows, columns = definition.product.type.shape
    depth, vectors = tensor(definition.product.a).shape[-1], _fitting_vectors(isa, columns)
    most = _most_rows(isa, vectors)
    chosen.setdefault("tile", (_even_blocks(rows, most, 1) if rows and isinstance(rows, int) else most, vectors))
    # As in a linear. Each block of rows packs the right operand again.
    chosen.setdefault("k_block", _even_blocks(depth, 256, 16) if depth and isinstance(depth, int) else 256)
    chosen.setdefault("block_tiles", 48)
    chosen.setdefault("unroll", 4)


@schedules(kernel.AttentionOp)
def _attention(definition: kernel.AttentionOp, isa: Isa, chosen: Choices) -> None:
    sizes = Attention(definition, isa)
    floats = 32768  # The room for one block of keys and values, a fraction of any second-level cache.
    rows = _at_most(_most_rows(isa, _widest(isa)), sizes.queries)
    rows, vectors = chosen.setdefault("tile", (rows, _fitting_vectors(isa, sizes.keys, rows)))
    columns = isa.lanes * chosen.setdefault("value_vectors", _fitting_vectors(isa, sizes.value_size, rows))
    width, panel = covering(sizes.value_size, columns) * columns, vectors * isa.lanes
    keys = _at_most(min(floats // (sizes.size + width), 256), sizes.keys)
    chosen.setdefault("key_block", covering(keys, panel) * panel)
    # Each run packs the keys again, and its sums stay in the second-level cache beside them.
    chosen.setdefault("run", min(max(isa.cache // (10 * rows * width), 1), 128))
    chosen.setdefault("unroll", 4)


@schedules(kernel.RowAttentionOp)
def _row_attention(definition: kernel.RowAttentionOp, isa: Isa, chosen: Choices) -> None:
    sizes = Attention(definition, isa)
    pair = (sizes.size + sizes.value_size) * DTYPES[sizes.types[KEY].dtype].bytes
    # Short blocks keep the reads of keys and of values close together, and so the memory busy.
    chosen.setdefault("key_block", min(max(covering(8192 // pair, isa.lanes) * isa.lanes, 32), 256))
    _, _, rows = even_tiles(sizes.group * evaluate(sizes.queries, {}), chosen.setdefault("run", 32))
    chosen.setdefault("value_vectors", max(vectors for vectors in range(1, 9) if isa.holds(rows, vectors)))


def _tiles_of(definition: kernel.WinogradOp) -> int | None:
    """How many there are in all, if that is known."""
    conv: Any = definition.stages[0].conv
    (batch, _, height, width), (down, across) = conv.type.shape, conv.tile
    is_known = all(isinstance(size, int) for size in conv.type.shape)
    return batch * covering(height, down) * covering(width, across) if is_known else None


@schedules(kernel.WinogradOp)
def _winograd(definition: kernel.WinogradOp, isa: Isa, chosen: Choices) -> None:
    conv: Any = definition.stages[0].conv
    down, across = conv.tile
    # A block takes a part of the second-level cache. Too few tiles would not pay for reading large weights again.
    fewest = 32 if 4 * tensor(conv.weights).numel > 2 * isa.cache * conv.groups else 16
    block = min(max(2 * isa.cache // (5 * (down + 2) * (across + 2) * row_bytes(conv)), fewest), 64)
    if tiles := _tiles_of(definition):
        block = _even_blocks(tiles, block, 1)
    block = chosen.get("block_tiles", block)
    # Below 4 rows the sums wait for each other. Each step also costs about as much as half a row.
    rows = min(range(1, _most_rows(isa, 2, 14) + 1), key=lambda rows: covering(block, rows) * (max(rows, 4) + 0.5))
    rows, _ = chosen.setdefault("tile", (rows, 2))
    chosen.setdefault("block_tiles", covering(block, rows) * rows)
    chosen.setdefault("unroll", 2)
    chosen.setdefault("direct_rows", isa.registers // 4)


@tunes(kernel.WinogradOp)
def _other_blocks(definition: kernel.WinogradOp, isa: Isa) -> Iterator[Schedule]:
    usual, tiles = schedule_for(definition, isa)["block_tiles"], _tiles_of(definition)
    blocks = usual // 2, 2 * usual
    return ({"block_tiles": block} for block in blocks if block >= 8 and (tiles is None or tiles > min(block, usual)))


def _overlapping_tile(isa: Isa, pixels: int, channels: int) -> tuple[int, int]:
    """The tile that covers a row of pixels fastest. The last tile on each axis overlaps the one before it."""
    vectors = covering(channels, isa.lanes)

    def cost(tile: tuple[int, int]) -> float:
        # Fewer than 8 sums wait for each other.
        return covering(pixels, tile[0]) * covering(vectors, tile[1]) * (max(math.prod(tile), 8) + sum(tile) / 2)

    shapes = product(range(1, min(pixels, 12) + 1), range(1, min(vectors, 4) + 1))
    return min((tile for tile in shapes if isa.holds(*tile)), key=cost)


@schedules(kernel.DepthwiseOp)
def _depthwise(definition: kernel.DepthwiseOp, isa: Isa, chosen: Choices) -> None:
    before, _, after = definition.parts
    chosen.setdefault("windows", 4)
    for name, stage in ("tile_before", before), ("tile_after", after):
        if stage is not None:
            shape: Any = stage.conv.type.shape
            chosen.setdefault(name, _overlapping_tile(isa, shape[3], shape[1]))
            chosen.setdefault("unroll", 2)


def _block(definition: SlidingOp, channels: int, pixels: int, nbytes: int) -> tuple[int, ...]:
    """A block of at most so many pixels, whose band takes at most so many bytes unless one window does."""
    axes = axes_of(definition, [1] * (definition.outputs[0].rank - 1))
    block: list[int] = []
    left = pixels
    for n, axis in reversed(list(enumerate(axes))):
        # Where the windows of several rows overlap, a flat block would copy each row many times.
        most = min(left, 16 if n > 1 and axes[n - 1].taps > axes[n - 1].stride else left)
        block.insert(0, _even_blocks(axis.result, most, 1) if isinstance(axis.result, int) and axis.result else most)
        left //= block[0]
    if pixels > 1 and Band(definition, block, channels, 1).nbytes > nbytes:
        return _block(definition, channels, pixels * 3 // 4, nbytes)
    return tuple(block)


@schedules(kernel.ConvOp)
def _conv(definition: kernel.ConvOp, isa: Isa, chosen: Choices) -> None:
    groups, *_, inputs, width = packed = definition.anchor.weights.type.shape
    vectors = covering(definition.anchor.type.shape[1] // groups, min(isa.lanes, width))
    # A band takes a part of the second-level cache. Too few pixels would not pay for reading the weights again.
    blocks = _block(definition, inputs, 256, isa.cache // 4), _block(definition, inputs, 112, 2 << 20)
    band = Band(definition, chosen.setdefault("block", max(blocks, key=math.prod)), inputs, isa.lanes)

    def cost(tile: tuple[int, int]) -> float:
        # Fewer than 8 sums wait for each other, and a vector comes from further away than a broadcast.
        step = max(math.prod(tile), 8) + tile[0] / 2 + tile[1] * 1.5
        return covering(band.pixels, tile[0]) * covering(vectors, tile[1]) * step

    shapes = product(range(min(band.pixels, 8), 0, -1), range(1, min(vectors, 4) + 1))
    chosen.setdefault("tile", min((tile for tile in shapes if isa.holds(*tile)), key=cost))
    # The weights of one pass over a column block stay in a near cache.
    run, runs = run_length(band), math.prod(packed[2:-1]) // run_length(band)
    chosen.setdefault("k_block", _even_blocks(run, 288, 4) if run > 288 else run * _even_blocks(runs, 288 // run, 1))
    length = min(run, chosen["k_block"])
    chosen.setdefault("unroll", length if length <= 8 else next((n for n in (4, 3, 5, 7) if length % n == 0), 4))


@tunes(kernel.ConvOp)
def _other_conv_blocks(definition: kernel.ConvOp, isa: Isa) -> Iterator[Schedule]:
    usual, inputs = schedule_for(definition, isa), definition.anchor.weights.type.shape[-2]
    blocks = dict.fromkeys(_block(definition, inputs, pixels, 2 << 20) for pixels in (56, 112, 256))
    return ({"block": block} for block in blocks if block != usual["block"])


@schedules(kernel.ChannelwiseOp)
def _channelwise(definition: kernel.ChannelwiseOp, isa: Isa, chosen: Choices) -> None:
    total = definition.anchor.type.shape[1]
    # A band stays in the first-level cache. With a large window it is better wide than deep, as less is copied twice.
    counts = (16,) if math.prod(definition.taps) > 9 else (32, 48, 16)
    # The last channels overlap those before them.
    channels = chosen.setdefault("channels", min(counts, key=lambda count: covering(total, count) * (count + 2)))
    block = chosen.setdefault("block", _block(definition, min(channels, total), 256, 36 << 10))
    # Fewer than 8 sums wait for each other, and the widest window takes the other registers.
    chosen.setdefault("windows", _even_blocks(block[-1], 8, 1))


@schedules(kernel.BagsOp)
def _bags(definition: kernel.BagsOp, isa: Isa, chosen: Choices) -> None:
    chosen.setdefault("vectors", 8)
    chosen.setdefault("prefetch", 16)


@schedules(kernel.RecurrenceOp)
def _recurrence(definition: kernel.RecurrenceOp, isa: Isa, chosen: Choices) -> None:
    gates, size, _ = (evaluate(n, {}) for n in tensor(definition.recurrence.weight).shape)
    # The sums of so many rows and panels stay in the first-level cache.
    chosen.setdefault("block_rows", 32)
    span = min(chosen.setdefault("span", 4), covering(size, PANEL))
    vectors = _fitting_vectors(isa, span * gates * PANEL)
    chosen.setdefault("tile", (_most_rows(isa, vectors), vectors))
    chosen.setdefault("unroll", 4)


@schedules(kernel.LoopOp)
def _loop(definition: kernel.LoopOp, isa: Isa, chosen: Choices) -> None:
    plan, lanes = Plan(definition, isa.lanes), isa.lanes

    def unroll(cost: int) -> int:
        """Independent vectors hide each other's latency, which a long body does by itself."""
        size, light = plan.vector.size, 12 if plan.row else 32
        for factor in (4, 2) if cost <= light else (2,) if cost <= 72 else ():
            if not isinstance(size, int) or size % (factor * lanes) == 0 or size >= 2 * factor * lanes:
                return factor
        return 1

    factors = chosen.setdefault("unroll", tuple(map(unroll, plan.costs)))
    if (segment := plan.vector.segment) > 1:
        chosen.setdefault("span", (4 * lanes if plan.row else lanes) // segment * segment)
    elif not plan.vector.reduced:
        # Where an access is strided, its cache lines must last until the next item.
        chosen.setdefault("span", lanes * min(factors) if plan.row else 64 if plan.strided else 1024)
    if any(node.detail == "sum" for sweep in plan.sweeps for node in sweep.reductions):
        # This bounds the rounding error of a long sum.
        chosen.setdefault("sum_block", 256)


def schedule_for(definition: kernel.ReadableOp, isa: Isa, given: Schedule | None = None) -> Schedule:
    """The definition's own schedule, or a given one, with the cost rules' choice for each field that it lacks."""
    chosen = {"grain": 1, "parallel_from": PARALLEL_COST, **(definition.scheduled if given is None else given)}
    if rule := registered(COST_RULES, definition):
        rule(definition.subject, isa, chosen)
    return {name: chosen[name] for name in definition.schedule_fields if name in chosen}


@tunes(kernel.LinearOp)
def alternatives(definition: kernel.LinearOp, isa: Isa) -> Iterator[Schedule]:
    """A few changes to the cost rules' schedule that are worth timing."""
    usual, weights = schedule_for(definition, isa), definition.weights
    changes: list[Schedule] = [{"streams": usual["streams"] // 2}, {"streamed_rows": 0}] if "streams" in usual else []
    if "tile" in usual:
        inputs: Any = weights.type.shape[1]
        vectors = usual["tile"][1] - 1 if usual["tile"][1] > 2 else usual["tile"][1] + 1
        changes.append({"tile": _tile_of(definition, isa, vectors)})
        changes += [{"k_block": _even_blocks(inputs, most, definition.unit)} for most in (128, 1024)]
    return (change for change in changes if schedule_for(definition, isa, change) != usual)


@dataclass(frozen=True)
class SchedulingPass(ModulePass):
    def make_isa(self) -> Isa:
        raise NotImplementedError

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        definitions = [child for child in op.ops if isinstance(child, kernel.ReadableOp)]
        if definitions:
            isa = self.make_isa()
            for definition in definitions:
                definition.schedule = ScheduleAttr.of(schedule_for(definition, isa))


@dataclass(frozen=True)
class ScheduleKernels(SchedulingPass):
    """Writes each kernel's tiles, unrolling and thread split in its `schedule`. Fields that are there already stay."""

    name = "kernel-schedule"

    isa: IsaName = "avx2"
    """The CPU to choose for. The schedule is right on any other too."""

    def make_isa(self) -> Isa:
        return ISAS[self.isa]
