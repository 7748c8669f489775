from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation, SSAValue

from fxdnn.dialects import fx
from fxdnn.dialects.effects import Effects
from fxdnn.dialects.support.blocks import unattached
from fxdnn.dialects.support.traits import CanonicalizedByRules
from fxdnn.dialects.support.types import tensor
from fxdnn.passes.analysis.views import Arrangement, trace
from fxdnn.passes.engine.driver import RulePass
from fxdnn.passes.engine.patterns import X, op, ops
from fxdnn.passes.engine.rules import Match, Rule, rule, search
from fxdnn.passes.simplify import concats, no_ops


def _changes_nothing(root: fx.ViewOp) -> bool:
    if isinstance(root, fx.PermuteOp):
        return list(root.dims) == sorted(root.dims)
    return root.x.type == root.type and root.offset_from(tensor(root.x)) == 0


@rule(op(fx.ViewOp, X), guard=_changes_nothing)
def identity_view(x: SSAValue) -> SSAValue:
    return x


def _cost(chain: Sequence[Operation]) -> tuple[int, int]:
    return len(chain), sum(not isinstance(op, fx.ReshapeOp) for op in chain)


def _find_chain(view: fx.ViewOp, effects: Effects) -> Iterator[Match]:
    chain = trace(view.result, effects, copies=not effects.is_pinned(view.result))
    if len(chain.ops) > 1 or (chain.ops and chain.is_in_order and not isinstance(view, fx.ReshapeOp)):
        first = len(chain.ops) - 1
        while first and chain.ops[first - 1].results[0].has_one_use():
            first -= 1
        yield Match(chain.ops[first:], view.results, {"chain": chain}, chain.ops[:first])


@search(_find_chain, fx.ReshapeOp, fx.PermuteOp, fx.ExpandOp)
def view_chain(root: fx.ViewOp, chain: Arrangement, match: Match) -> SSAValue | None:
    value = chain.build()
    if value.type != root.type:
        if 0 in root.type.strides:
            return None
        value = fx.copy(value, root.type)
    new_ops = unattached([value])
    # Views that stay for their other users save nothing, so the new ones must not outnumber those that go.
    if len(new_ops) > len(match.ops) or _cost(new_ops) >= _cost(chain.ops):
        return None
    copies = [sum(isinstance(op, fx.CopyOp) for op in group) for group in (new_ops, match.ops)]
    return value if copies[0] <= copies[1] else None


@rule(ops.slice(ops.slice(X).named("first").shared()), guard=lambda first, root: first.dim == root.dim)
def slice_of_slice(x: SSAValue, first: fx.SliceOp, root: fx.SliceOp) -> SSAValue:
    return fx.narrow(x, root.dim, first.start + root.start * first.step, root.length, first.step * root.step)


@dataclass(frozen=True)
class Canonicalize(RulePass):
    """Removes ops that change nothing, and shortens chains of views, copies, slices and concats."""

    name = "fx-canonicalize"

    max_parts: int = concats.MAX_PARTS
    """Nested concats are flattened up to this many parts."""

    def rules(self, module: ModuleOp) -> Sequence[Rule]:
        return (
            *(no_ops.times_one, no_ops.plus_zero, no_ops.empty_pad, no_ops.constant_to_literal),
            *(no_ops.needless_copy, no_ops.copy_of_copy, no_ops.overwritten_copy),
            *(identity_view, view_chain, slice_of_slice),
            *(concats.needless_parts, concats.adjacent_slices, concats.slice_of_concat),
            concats.nested_concats(self.max_parts),
        )


CanonicalizedByRules.patterns = (Canonicalize().pattern(ModuleOp([])),)
