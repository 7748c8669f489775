"""The effects analysis in xDSL's terms.

An op reads its operands and allocates its results, which lets xDSL drop it but not merge it. Where nothing in the
function can observe either, the op reports no effect, and so merges. No op reports reads alone: `cse` would merge
those even if both results are returned, and would scan all ops between each pair.

That takes an analysis of the whole block, and xDSL tells a trait of no change. So an analysis serves one sweep:
questions that start at a block's first op and go on op by op, as those of `cse` do. Others get the cautious answer.
"""

from __future__ import annotations

import weakref
from collections.abc import Hashable, Set
from threading import local

from xdsl.dialects import func
from xdsl.ir import Block, Operation
from xdsl.traits import EffectInstance, MemoryEffectKind

from fxdnn.dialects.effects import Effects, is_return, own_effects
from fxdnn.dialects.support.base import SignatureOp
from fxdnn.dialects.support.blocks import is_marker, stated_phase
from fxdnn.dialects.support.traits import AnalysedEffects


def _mergeable(block: Block) -> weakref.WeakSet[Operation]:
    """The ops of which any two that xDSL takes for equal may become one."""
    effects, has_markers = Effects(block), any(map(is_marker, block.ops))
    inner_types: dict[Hashable, Hashable] = {}
    found: weakref.WeakSet[Operation] = weakref.WeakSet()
    for op in block.ops:
        if not effects.is_pure(op) or any(map(effects.is_pinned, op.results)):
            continue
        # xDSL compares attributes, so a stated phase keeps ops on their side of a marker.
        if has_markers and stated_phase(op) is None:
            continue
        if op.regions:
            # xDSL compares regions without their result types, which are all that tells two casts apart.
            inside = list(op.walk())
            seen = op.operand_types, op.result_types, *((o.name, frozenset(o.properties.items())) for o in inside)
            types = tuple(inner.result_types for inner in inside)
            if inner_types.setdefault(seen, types) != types:
                continue
        found.add(op)
    return found


class _Sweep(local):
    """Where a thread's questions have got to. It keeps no op alive."""

    last: weakref.ref[Operation] | None = None
    mergeable: weakref.WeakSet[Operation] | None = None

    def reaches(self, op: Operation) -> bool:
        previous = op.prev_op
        while previous is not None and not isinstance(previous, SignatureOp):
            previous = previous.prev_op
        if previous is None:
            self.mergeable = None
        elif self.last is None or self.last() not in (previous, op):
            self.last = None
            return False
        self.last = weakref.ref(op)
        return True

    def may_merge(self, op: Operation) -> bool:
        assert op.parent is not None
        if self.mergeable is None:
            self.mergeable = _mergeable(op.parent)
        return op in self.mergeable


_SWEEP = _Sweep()


def memory_effects(op: Operation) -> Set[EffectInstance] | None:
    """None, for unknown, inside groups, kernels and unsorted graphs, whose form is not xDSL's to change."""
    if not isinstance(op.parent_op(), func.FuncOp):
        return None
    in_sweep, own = _SWEEP.reaches(op), own_effects(op)
    if own is None or is_return(op):
        return None
    found = {EffectInstance(MemoryEffectKind.WRITE, value) for value in own.writes}
    if own.ordered or own.binds:
        found.add(EffectInstance(MemoryEffectKind.WRITE))
    if not found and in_sweep and any(result.uses for result in op.results) and _SWEEP.may_merge(op):
        return found
    found.update(EffectInstance(MemoryEffectKind.ALLOC, result) for result in op.results)
    return found | {EffectInstance(MemoryEffectKind.READ)}


AnalysedEffects.report = memory_effects
