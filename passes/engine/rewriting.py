"""What patterns need beyond xDSL's `PatternRewriter`."""

from collections.abc import Iterable, Mapping, Sequence

from xdsl.dialects import func
from xdsl.dialects.builtin import LocationAttr, UnknownLoc
from xdsl.ir import Block, Operation, SSAValue
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern
from xdsl.rewriter import InsertPoint, Rewriter

from fxdnn.dialects.effects import Effects
from fxdnn.dialects.functions import PREPARE
from fxdnn.dialects.support.blocks import PHASE, unattached


def body_of(op: Operation | None) -> Block | None:
    """The block of a function that runs on every call. Rules leave `@prepare`, groups and kernels alone."""
    if isinstance(op, func.FuncOp) and op.sym_name.data != PREPARE and len(op.body.blocks) == 1:
        return op.body.block
    return None


def body_around(op: Operation) -> Block | None:
    return body_of(op.parent_op())


class Notes:
    """What patterns have worked out in one sweep of a walker. It lives as a listener of that sweep's rewriter."""

    def __init__(self) -> None:
        self.analyses: dict[Block, Effects] = {}
        self.settled: set[tuple[RewritePattern, Block]] = set()

    def __call__(self, changed: Operation) -> None:
        self.analyses.clear()

    @staticmethod
    def of(rewriter: PatternRewriter) -> "Notes":
        notes = next((each for each in rewriter.operation_removal_handler if isinstance(each, Notes)), None)
        if notes is None:
            notes = Notes()
            rewriter.operation_insertion_handler.append(notes)
            rewriter.operation_modification_handler.append(notes)
            rewriter.operation_removal_handler.append(notes)
        return notes


def analysis(block: Block, rewriter: PatternRewriter) -> Effects:
    """The block's effects, worked out anew only after the rewriter has changed something."""
    known = Notes.of(rewriter).analyses
    if block not in known:
        known[block] = Effects(block)
    return known[block]


def apply_at(pattern: RewritePattern, ops: Iterable[Operation]) -> bool:
    """Offers a pattern these ops, where a walker would visit all. Says whether it changed anything."""
    changed = False
    for op in list(ops):
        if op.parent is not None:
            pattern.match_and_rewrite(op, rewriter := PatternRewriter(op))
            changed |= rewriter.has_done_action
    return changed


def replace_ops(ops: Sequence[Operation], values: Mapping[SSAValue, SSAValue], rewriter: PatternRewriter) -> None:
    """Erases ops, which are in order. `values` replaces each of their results that others use."""
    for op in ops:
        new = [values.get(result) for result in op.results]
        if any(value is not None for value in new):
            rewriter.handle_operation_replacement(op, new)
        for result, value in zip(op.results, new, strict=True):
            if value is not None:
                rewriter.replace_all_uses_with(result, value)
    for op in reversed(ops):
        rewriter.erase(op)


def remove_dead_ops(effects: Effects, rewriter: PatternRewriter | None = None) -> bool:
    """Erases the ops that have no effect and no used result. Says whether there was one."""
    erase, changed = rewriter.erase if rewriter else Rewriter.erase_op, False
    for op in reversed(effects.block.ops):
        if not any(result.uses for result in op.results) and effects.is_removable(op):
            erase(op)
            changed = True
    return changed


def locate(op: Operation, location: LocationAttr) -> None:
    """Gives a new op, and those inside it, a location if they have none."""
    for inner in op.walk():
        if isinstance(inner.location, UnknownLoc):
            inner.location = location


def insert_before(op: Operation, values: Iterable[SSAValue]) -> None:
    """Inserts the unattached ops that the values need, with the location and the phase of `op`."""
    for new in unattached(values):
        new.location = op.location
        if PHASE in op.attributes:
            new.attributes[PHASE] = op.attributes[PHASE]
        Rewriter.insert_op(new, InsertPoint.before(op))
