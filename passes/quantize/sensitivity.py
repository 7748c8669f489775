"""Which linears lose most by int4. Weights are live and unknown to a pass, so the measure comes from the graph."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from xdsl.ir import Operation

from fxdnn.dialects import fx
from fxdnn.dialects.effects import Effects
from fxdnn.dialects.support.sizes import evaluate
from fxdnn.dialects.support.types import tensor
from fxdnn.passes.engine.rules import once_per_round

_PRODUCTS = (fx.LinearOp, fx.WeightOnlyLinearOp, fx.MatmulOp, fx.AttentionBase, fx.ConvolutionBase, fx.LstmOp, fx.RnnOp)
WIDE_SHARE = 0.2
"""The share of the weights, those of the last products apart, that may stay in int8."""
_WORTH_WIDENING = 2


class Place(NamedTuple):
    """Where an op stands among the products."""

    later: int = 0
    """The products on the longest path from it to a result."""
    feeds_attention: bool = False

    @property
    def sensitivity(self) -> float:
        """What an error in one weight costs, over that in the middle of a stack of linears.

        Attention hands an error on to other tokens, and later products damp it. The factors are rounded from the
        divergence that each matrix of a small language model causes.
        """
        return (3 if self.feeds_attention else 1) * (1 + 48 / max(self.later, 1) ** 2)


@once_per_round
def places(effects: Effects) -> dict[Operation, Place]:
    found = dict.fromkeys(effects.block.ops, Place())
    for op in reversed(effects.block.ops):
        later, feeds_attention = found[op]
        if isinstance(op, _PRODUCTS):
            later, feeds_attention = later + 1, isinstance(op, fx.AttentionBase)
        for before in effects.predecessors(op):
            found[before] = Place(max(found[before].later, later), found[before].feeds_attention or feeds_attention)
    return found


def most_sensitive(linears: Sequence[fx.LinearOp], place: dict[Operation, Place]) -> set[fx.LinearOp]:
    """Those that stand out, as far as they fit in `WIDE_SHARE` of the weights."""
    sizes = {op: evaluate(tensor(op.weight).numel, {}) for op in linears}
    room, chosen = WIDE_SHARE * sum(sizes.values()), set()
    for op in sorted(linears, key=lambda op: -place[op].sensitivity):
        if place[op].sensitivity >= _WORTH_WIDENING and sizes[op] <= room:
            room -= sizes[op]
            chosen.add(op)
    return chosen
