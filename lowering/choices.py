"""The ways in which a lowering offers to take an op, and the cost rules' choice among them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from xdsl.ir import Operation

from fxdnn.passes.engine.rules import current_log


class Offer(NamedTuple):
    """A lowering that can take an op."""

    ways: Sequence[str]
    """Its variants, with the likely best first. Their first word is the lowering's name."""
    objection: str | None = None
    """Why the cost rules expect it to be slower than what would be tried next."""
    covers: Sequence[Operation] = ()
    """The later convolutions or products that it would take too."""

    def refused(self, op: Operation, reason: str) -> None:
        current_log().declines[self.ways[0].split()[0], reason, op.location] = None


def by_cost_rules(op: Operation, offer: Offer, ctx: object) -> str | None:
    if offer.objection is None:
        return offer.ways[0]
    offer.refused(op, offer.objection)
    return None
