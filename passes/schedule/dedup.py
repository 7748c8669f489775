from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass
from heapq import heapify, heappop, heappush
from itertools import count

from xdsl.context import Context
from xdsl.dialects import func
from xdsl.dialects.builtin import ArrayAttr, FusedLoc, ModuleOp, NoneAttr, StringAttr
from xdsl.ir import Block, Operation, SSAValue
from xdsl.passes import ModulePass
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern
from xdsl.rewriter import InsertPoint

from fxdnn.dialects.effects import Effects
from fxdnn.dialects.functions import (
    PREPARE,
    compute_functions,
    functions,
    make_function,
    redirect,
    referenced_functions,
)
from fxdnn.dialects.support.blocks import stamp_phases
from fxdnn.passes.analysis.structure import region_key
from fxdnn.passes.engine.dependencies import DependencyGraph
from fxdnn.passes.engine.rewriting import apply_at, body_of, replace_ops
from fxdnn.passes.engine.rules import current_log
from fxdnn.passes.schedule.repeats import Repeat, RepeatSearch

MAX_ROUNDS = 4
"""How often the search runs on what the round before has left."""


def _saving(repeat: Repeat) -> int:
    """Calls count for nothing. Otherwise two blocks at a time would beat one."""
    return (len(repeat) - 1) * len(repeat[0])


def _choose(candidates: Iterable[Repeat], effects: Effects) -> list[Repeat]:
    """Picks regions that neither overlap nor form a cycle, and puts the ops of each side by side."""
    queue = [(-_saving(repeat), number, repeat) for number, repeat in enumerate(candidates)]
    if not queue:
        return []
    best_by_count = {len(repeat): repeat for _, _, repeat in sorted(queue, reverse=True)}
    heapify(queue)
    graph = DependencyGraph(effects)
    taken: set[Operation] = set()
    chosen = []
    while queue:
        _, number, repeat = heappop(queue)
        free = [region for region in repeat if taken.isdisjoint(region)]
        if len(free) < len(repeat):
            if len(free) > 1:
                heappush(queue, (-_saving(free), number, free))
            continue
        # Where one layer differs a little, all the others whole read better than every layer in pieces.
        rival = best_by_count.pop(len(repeat) - 1, repeat)
        nearly_as_good = len(rival[0]) > len(repeat[0]) and 10 * _saving(rival) >= 9 * _saving(repeat)
        if nearly_as_good and all(map(taken.isdisjoint, rival)):
            heappush(queue, (-_saving(repeat), number, repeat))
            repeat = rival
        merged = [region for region in repeat if graph.merge(region)]
        taken.update(op for region in merged for op in region)
        if len(merged) > 1:
            chosen.append(merged)
    if chosen:
        graph.commit()
    return sorted(chosen, key=lambda repeat: graph.index[repeat[0][-1]])


def _outline(repeat: Repeat, name: str, rewriter: PatternRewriter) -> func.FuncOp:
    """Replaces each region, whose ops stand side by side, by a call of the function that this returns."""
    template = repeat[0]
    members = [set(region) for region in repeat]
    body = Block()
    # Two operands are one argument only if they are one value in every region.
    arguments: dict[tuple[SSAValue, ...], SSAValue] = {}
    inputs: list[tuple[int, int]] = []
    mapping: dict[SSAValue, SSAValue] = {}
    for row, op in enumerate(template):
        body.add_op(clone := op.clone(mapping))
        for slot, operand in enumerate(op.operands):
            if operand.owner not in members[0]:
                values = tuple(region[row].operands[slot] for region in repeat)
                if values not in arguments:
                    arguments[values] = body.insert_arg(operand.type, len(inputs))
                    inputs.append((row, slot))
                clone.operands[slot] = arguments[values]
    outputs = [
        (row, index)
        for row, op in enumerate(template)
        for index in range(len(op.results))
        if any(
            use.operation not in inside
            for region, inside in zip(repeat, members, strict=True)
            for use in region[row].results[index].uses
        )
    ]
    stamp_phases(body)
    function = make_function(name, body, [mapping[template[row].results[index]] for row, index in outputs])
    for region in repeat:
        results = [region[row].results[index] for row, index in outputs]
        call = func.CallOp(name, [region[row].operands[slot] for row, slot in inputs], [r.type for r in results])
        call.location = FusedLoc(ArrayAttr(op.location for op in region), NoneAttr())
        rewriter.insert(call, InsertPoint.after(region[-1]))
        for old, new in zip(results, call.results, strict=True):
            new.name_hint = old.name_hint
        replace_ops(region, dict(zip(results, call.results, strict=True)), rewriter)
    return function


class MergeEqualFunctions(RewritePattern):
    """At a module's first function, keeps the first of each set of identical private functions."""

    def match_and_rewrite(self, op: Operation, rewriter: PatternRewriter, /) -> None:
        if not isinstance(op, func.FuncOp) or not op.body.blocks or not isinstance(module := op.parent_op(), ModuleOp):
            return
        previous = op.prev_op
        while previous is not None and not (isinstance(previous, func.FuncOp) and previous.body.blocks):
            previous = previous.prev_op
        # A merge may make the callers identical in turn.
        while previous is None and (names := self._erase_twins(module, rewriter)):
            for user in module.walk():
                if not names.keys().isdisjoint(referenced_functions(user)):
                    redirect(user, names)
                    rewriter.notify_op_modified(user)

    @staticmethod
    def _erase_twins(module: ModuleOp, rewriter: PatternRewriter) -> dict[str, str]:
        first: dict[Hashable, str] = {}
        names = {}
        for name, function in functions(module).items():
            if name != PREPARE and function.sym_visibility == StringAttr("private"):
                twin = first.setdefault((region_key(function.body), function.arg_attrs), name)
                if twin != name:
                    names[name] = twin
                    rewriter.erase(function)
        return names


def _free_names(module: ModuleOp) -> Iterator[str]:
    used = {op.sym_name.data for op in module.ops if isinstance(op, func.FuncOp)}
    yield from (name for number in count() if (name := f"block{number}") not in used)


@dataclass(frozen=True)
class OutlineRepeats(RewritePattern):
    """Turns each set of identical regions in a function into calls of a new one."""

    single_op_repeats: int = 8

    def match_and_rewrite(self, op: Operation, rewriter: PatternRewriter, /) -> None:
        if (block := body_of(op)) is None or not isinstance(module := op.parent_op(), ModuleOp):
            return
        names, end = _free_names(module), InsertPoint.at_end(module.body.block)

        def outline_best(candidates: Iterable[Repeat], effects: Effects) -> bool:
            chosen = _choose(candidates, effects)
            for repeat in chosen:
                rewriter.insert(_outline(repeat, next(names), rewriter), end)
            if chosen:
                stamp_phases(effects.block)
            return bool(chosen)

        search = RepeatSearch(Effects(block))
        for _ in range(MAX_ROUNDS):
            if not outline_best((r for r in search.regions() if len(r[0]) > 1), search.effects):
                break
            search = RepeatSearch(Effects(block))
        outline_best((r for r in search.single_ops() if len(r) >= self.single_op_repeats), search.effects)


@dataclass(frozen=True)
class Deduplicate(ModulePass):
    """Turns each set of identical regions into one function and calls of it, and merges identical functions.

    Of overlapping repeats, the one that saves the most ops wins. No region writes its inputs, returns a view of
    them or crosses a marker. `@prepare` and its call are left alone.
    """

    name = "fx-dedup"

    single_op_repeats: int = 8
    """How often an op that is in no larger repeat must occur to get a function of its own."""

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        changed = apply_at(MergeEqualFunctions(), functions(op).values())
        changed |= apply_at(OutlineRepeats(self.single_op_repeats), compute_functions(op))
        if changed:
            apply_at(MergeEqualFunctions(), functions(op).values())
        else:
            current_log().idle_passes.append(self.name)
