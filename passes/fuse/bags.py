from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation
from xdsl.utils.exceptions import PassFailedException

from fxdnn.dialects import fx
from fxdnn.dialects.effects import Effects
from fxdnn.dialects.kernel.bags import bag_obstacle
from fxdnn.dialects.support.blocks import phases
from fxdnn.passes.engine.driver import RulePass
from fxdnn.passes.engine.rules import Match, Rule, Verdicts, search, swept


def _groups(effects: Effects, most: int) -> Verdicts:
    """Bags that have equally many bags on their longest path from the start cannot depend on each other."""
    depth: dict[Operation, int] = {}
    found: dict[Hashable, list[fx.EmbeddingBagOp]] = defaultdict(list)
    for op, phase in phases(effects.block).items():
        depth[op] = max((depth[other] for other in effects.predecessors(op)), default=0)
        if isinstance(op, fx.EmbeddingBagOp):
            depth[op] += 1
            if not (bag_obstacle(op) or effects.is_constant(op.result)):
                found[depth[op], phase, op.bags].append(op)
    groups = (ops[start : start + most] for ops in found.values() for start in range(0, len(ops), most))
    return {ops[0]: Match(ops, [op.result for op in ops]) for ops in groups if len(ops) > 1}


def shared_lookup(match: Match) -> Operation:
    return fx.fused("bags", match.ops, match.exits)


@dataclass(frozen=True)
class FuseBags(RulePass):
    """Groups independent embedding bags of one batch size, so that one kernel serves all their tables."""

    name = "fx-fuse-bags"

    max_tables: int = 64
    """The most in one group."""

    def rules(self, module: ModuleOp) -> Sequence[Rule]:
        if self.max_tables < 1:
            raise PassFailedException(f"{self.name}: max_tables must be 1 or more, not {self.max_tables}")
        return [search(swept(lambda effects: _groups(effects, self.max_tables)), fx.EmbeddingBagOp)(shared_lookup)]
