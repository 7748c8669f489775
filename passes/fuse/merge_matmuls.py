from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, groupby

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation, SSAValue

from fxdnn.dialects import fx
from fxdnn.dialects.effects import Effects
from fxdnn.dialects.functions import Hints, hints
from fxdnn.dialects.support.blocks import phases
from fxdnn.dialects.support.sizes import Size, evaluate, product
from fxdnn.dialects.support.types import FLOATS, tensor
from fxdnn.passes.analysis.channels import all_constant
from fxdnn.passes.engine.driver import RulePass
from fxdnn.passes.engine.rules import Finder, Match, Rule, Verdicts, search, swept
from fxdnn.passes.simplify.concats import adjacent_slices

Group = list[fx.LinearOp]


def _find_groups(groups: Callable[[Effects], Iterator[Group]]) -> Finder:
    def sweep(effects: Effects) -> Verdicts:
        several = (group for group in groups(effects) if len(group) > 1)
        return {group[0]: Match(group, [op.result for op in group], {"group": group}) for group in several}

    return swept(sweep)


def _is_candidate(op: fx.LinearOp, effects: Effects) -> bool:
    is_plain = op.type.dtype in FLOATS and not op.uncast_operands() and tensor(op.weight).numel != 0
    return is_plain and all_constant(effects, op.weight, op.bias) and not effects.is_constant(op.x)


def _on_one_input(effects: Effects) -> list[Group]:
    """The linears that read the same tensor, with no write to it and no marker between them."""
    groups: dict[Hashable, Group] = defaultdict(list)
    writes: Counter[Hashable] = Counter()
    for op, phase in phases(effects.block).items():
        writes.update(map(effects.memory, effects.of(op).writes))
        if isinstance(op, fx.LinearOp) and _is_candidate(op, effects):
            groups[op.x, writes[effects.memory(op.x)], phase].append(op)
    return list(groups.values())


def _wide_groups(effects: Effects) -> Iterator[Group]:
    """A linear that feeds a concat can write into it, so it merges only where the concat then cancels."""
    parts = {
        part: (op, place)
        for op in effects.block.ops
        if isinstance(op, fx.ConcatOp)
        for place, part in enumerate(op.operands)
        if part.has_one_use()
    }
    for group in _on_one_input(effects):
        yield [op for op in group if op.result not in parts]
        by_concat: dict[fx.ConcatOp, Group] = defaultdict(list)
        for op in group:
            if op.result in parts:
                by_concat[parts[op.result][0]].append(op)
        for concat, members in by_concat.items():
            if concat.dim == concat.type.rank - 1:
                members.sort(key=lambda op: parts[op.result][1])
                for _, neighbours in groupby(enumerate(members), lambda item: parts[item[1].result][1] - item[0]):
                    yield [op for _, op in neighbours]


def _joined_biases(group: Group) -> SSAValue | None:
    if all(op.bias is None for op in group):
        return None
    return fx.concat([op.bias or fx.full(op.type.dtype, op.type.shape[-1:], 0.0) for op in group], 0)


@search(_find_groups(_wide_groups), fx.LinearOp)
def wide_linear(group: Group) -> list[SSAValue]:
    wide = fx.linear(group[0].x, fx.concat([op.weight for op in group], 0), _joined_biases(group))
    widths = [op.type.shape[-1] for op in group]
    starts: Iterator[Size] = accumulate(widths, initial=0)
    return [fx.narrow(wide, tensor(wide).rank - 1, start, width) for start, width in zip(starts, widths, strict=False)]


def batched_linears(max_elements: int, typical: Hints) -> Rule:
    def groups(effects: Effects) -> Iterator[Group]:
        """Linears that have equally many linears on their longest path from the start cannot depend on each other."""
        alone = {group[0] for group in _on_one_input(effects) if len(group) == 1}
        depth: dict[Operation, int] = {}
        found: dict[Hashable, Group] = defaultdict(list)
        for op, phase in phases(effects.block).items():
            depth[op] = max((depth[other] for other in effects.predecessors(op)), default=0)
            if isinstance(op, fx.LinearOp):
                depth[op] += 1
                if op in alone and 0 < evaluate(tensor(op.x).numel, typical) <= max_elements:
                    found[depth[op], phase, tensor(op.x).shape, op.type].append(op)
        return iter(found.values())

    @search(_find_groups(groups), fx.LinearOp)
    def batched_linears(group: Group) -> list[SSAValue]:
        shape, (outputs, inputs) = group[0].type.shape, tensor(group[0].weight).shape
        rows = fx.concat([fx.reshape(op.x, (1, product(shape[:-1]), inputs)) for op in group], 0)
        weights = fx.concat([fx.reshape(fx.transpose(op.weight), (1, inputs, outputs)) for op in group], 0)
        result = fx.matmul(rows, weights)
        if (biases := _joined_biases(group)) is not None:
            result = fx.pointwise("add", result, fx.reshape(biases, (len(group), 1, outputs)))
        return [fx.reshape(fx.narrow(result, 0, index, 1), shape) for index in range(len(group))]

    return batched_linears


@dataclass(frozen=True)
class MergeMatmuls(RulePass):
    """Merges parallel linears with constant weights into one product."""

    name = "fx-merge-matmuls"

    wide: bool = True
    """Whether linears on one input become one wide linear."""
    batched: bool = True
    """Whether independent linears of one shape on different inputs become one batched matmul."""
    max_batched_elements: int = 4096
    """The largest input that is copied into a batch."""

    def rules(self, module: ModuleOp) -> Sequence[Rule]:
        return (
            *[wide_linear, adjacent_slices] * self.wide,
            *[batched_linears(self.max_batched_elements, hints(module))] * self.batched,
        )
