"""Groups small independent products, so that each gets a thread rather than each being split over all."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation

from fxdnn.dialects import fx, onednn
from fxdnn.dialects.effects import Effects
from fxdnn.dialects.support.blocks import phases
from fxdnn.dialects.support.types import tensor
from fxdnn.passes.engine.driver import RulePass
from fxdnn.passes.engine.rules import Match, Rule, search, swept

_PRODUCTS = (onednn.InnerProductOp, onednn.MatmulOp)


def _work(op: Operation) -> int | None:
    """The multiplications of a product that could be a member of a group."""
    if not isinstance(op, _PRODUCTS) or op.accumulator is not None:
        return None
    work = op.type.numel * tensor(op.x).shape[-1]
    return work if isinstance(work, int) and not any(tensor(value).symbols for value in op.operands) else None


@dataclass(frozen=True)
class RunSideBySide(RulePass):
    """Puts small independent `onednn` products in one group, whose members run side by side on the threads."""

    name = "onednn-side-by-side"

    max_work: int = 1 << 19
    """The most multiplications in a member. A larger product keeps all threads busy by itself."""

    def _groups(self, effects: Effects) -> dict[Operation, Match]:
        """Products with equally many products on their longest path from the start cannot depend on each other."""
        depth: dict[Operation, int] = {}
        levels: dict[tuple[int, int], dict[object, Operation]] = defaultdict(dict)
        for op, phase in phases(effects.block).items():
            depth[op] = max((depth[other] for other in effects.predecessors(op)), default=0)
            if (work := _work(op)) is not None and work <= self.max_work and not effects.is_constant(op.results[0]):
                depth[op] += 1
                # A weight may need repacking for one thread, so two members never share theirs.
                levels[depth[op], phase].setdefault(op.operands[1], op)
        matches = {}
        for group in (list(level.values()) for level in levels.values() if len(level) > 1):
            # Threads take members in turn, so neighbours should be alike in size.
            members = sorted(group, key=lambda member: -(_work(member) or 0))
            matches[group[0]] = Match(members, [member.results[0] for member in members])
        return matches

    def rules(self, module: ModuleOp) -> Sequence[Rule]:
        @search(swept(self._groups), *_PRODUCTS)
        def side_by_side(match: Match) -> Operation:
            return fx.fused("parallel", match.ops, match.exits)

        return [side_by_side]
