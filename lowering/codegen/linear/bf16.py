"""Multiplies the tiles of a linear in bf16 without widening them, on a CPU that has matrix products for it."""

from __future__ import annotations

from fxdnn.dialects import kernel
from fxdnn.dialects.kernel.isa import Isa
from fxdnn.dialects.native.builder import Index, Value, Values
from fxdnn.dialects.support.sizes import evaluate
from fxdnn.lowering.codegen.linear.panels import Panels
from fxdnn.lowering.codegen.micro_kernels import Stream

PER_STEP = 4
"""The inputs in a step of the micro-kernel."""


def applies(definition: kernel.LinearOp, isa: Isa) -> bool:
    """The micro-kernel reads the rows where they lie, in whole steps."""
    source, values = definition.inputs[:2]
    if "bf16" not in isa.matrix_products or (source.dtype, values.dtype) != ("bf16", "bf16"):
        return False
    return (
        definition.weights.scales is None and source.strides[1] == 1 and evaluate(source.shape[1], {}) % PER_STEP == 0
    )


def interleaved(panels: Panels, corners: Values, lanes: int, depth: Index, scratch: Value) -> list[Stream]:
    """Copies a K block of the vectors at `corners`, so that each output's weights for a step lie together."""
    size = 2 * PER_STEP * lanes
    copies = [Stream(scratch.advanced(n * size), len(corners) * size, "bf16") for n in range(len(corners))]
    order = [place * lanes + lane for lane in range(lanes) for place in range(PER_STEP)]

    def copy(step: Index) -> None:
        for corner, target in zip(corners, copies, strict=True):
            start = corner.advanced(step * (PER_STEP * panels.step))
            a, b, c, d = (start.advanced(n * panels.step).load("i16", lanes) for n in range(PER_STEP))
            first, second = a.shuffle(range(2 * lanes), b), c.shuffle(range(2 * lanes), d)
            target.address.advanced(step * target.step).store(first.shuffle(order, second))

    scratch.function.loop(0, depth // PER_STEP, 1, copy)
    return copies


def in_steps(streams: list[Stream]) -> list[Stream]:
    """From streams that advance for each input."""
    return [stream._replace(step=stream.step * PER_STEP) for stream in streams]
