"""Puts new ops into a block, on behalf of an op that is already there."""

from collections.abc import Iterable

from xdsl.ir import Operation, SSAValue
from xdsl.rewriter import InsertPoint, Rewriter

from fxdnn.dialects.support.blocks import PHASE, unattached


def insert_before(op: Operation, values: Iterable[SSAValue]) -> None:
    """Inserts the unattached ops that the values need, with the location and the phase of `op`."""
    for new in unattached(values):
        new.location = op.location
        if PHASE in op.attributes:
            new.attributes[PHASE] = op.attributes[PHASE]
        Rewriter.insert_op(new, InsertPoint.before(op))
