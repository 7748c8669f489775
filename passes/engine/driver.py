"""Applies rules to a function, round after round, until none matches."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, Operation
from xdsl.passes import ModulePass
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern
from xdsl.rewriter import InsertPoint
from xdsl.utils.exceptions import PassFailedException, VerifyException

from fxdnn.dialects.effects import Effects
from fxdnn.dialects.functions import compute_functions
from fxdnn.passes.engine.rewriting import Notes, apply_at, body_around, body_of, locate, remove_dead_ops
from fxdnn.passes.engine.rounds import Round, Strategy, failure
from fxdnn.passes.engine.rules import Rule, current_log, name_of

MAX_ROUNDS_WITHOUT_PROGRESS = 50
"""Rounds in a row after which the work on each call is no less than it has been."""


def _sweep(pattern: RewritePattern, block: Block, outer: PatternRewriter) -> bool:
    """Offers a plain pattern a function and each op in it. It shows no match ahead, so it takes no part in a round."""
    name, log, function, changed = name_of(pattern), current_log(), block.parent_op(), False
    assert function is not None
    rewriter = PatternRewriter(function)
    rewriter.extend_from_listener(outer)
    inserted: list[Operation] = []
    rewriter.operation_insertion_handler.append(inserted.append)
    for op in list(function.walk()):
        if op.parent is None or log.is_at_limit:
            continue
        rewriter.current_operation, rewriter.insertion_point = op, InsertPoint.before(op)
        rewriter.has_done_action, rewriter.name_hint = False, None
        try:
            pattern.match_and_rewrite(op, rewriter)
        except Exception as error:
            raise failure(name, op, error) from error
        if rewriter.has_done_action:
            log.note_rewrite(name, op.location)
            changed = True
        while inserted:
            locate(inserted.pop(), op.location)
    if changed:
        outer.has_done_action = True
        try:
            block.verify()
        except VerifyException as error:
            raise PassFailedException(f"rule '{name}' left invalid IR: {error}") from error
    return changed


def apply_rules(
    block: Block,
    patterns: Sequence[RewritePattern],
    strategy: Strategy = "largest",
    rewriter: PatternRewriter | None = None,
) -> None:
    """Rewrites a function's sorted block until no pattern matches."""
    log, rewriter = current_log(), rewriter or PatternRewriter(InsertPoint.at_start(block))
    patterns = [pattern for pattern in patterns if name_of(pattern) not in log.disabled]
    rules = [pattern for pattern in patterns if isinstance(pattern, Rule)]
    plain = [pattern for pattern in patterns if not isinstance(pattern, Rule)]
    smallest = len(block.ops)
    stalled: list[set[str]] = []
    effects = Effects(block)
    while True:
        fired = {rewrite.rule.name for rewrite in Round(effects, rules, strategy, log).run(block.ops, rewriter)}
        fired |= {name_of(pattern) for pattern in plain if block.parent_op() and _sweep(pattern, block, rewriter)}
        if not fired or block.parent_op() is None:
            return
        effects = Effects(block)
        if remove_dead_ops(effects, rewriter):
            effects = Effects(block)
        size = sum(not any(map(effects.is_constant, op.results)) for op in block.ops)
        if size < smallest:
            smallest, stalled = size, []
        stalled.append(fired)
        if len(stalled) > MAX_ROUNDS_WITHOUT_PROGRESS:
            names = ", ".join(f"'{name}'" for name in sorted(set().union(*stalled[len(stalled) // 2 :])))
            raise PassFailedException(f"these rules keep undoing each other, or never finish: {names}")


@dataclass(frozen=True, eq=False)
class RuleSet(RewritePattern):
    """The driver as a pattern. Offered a function or an op of its body, it applies the rules to all of that body.

    One analysis then serves a whole round, where a rule on its own needs one for each rewrite.
    """

    rules: Sequence[RewritePattern]
    strategy: Strategy = "largest"

    def match_and_rewrite(self, op: Operation, rewriter: PatternRewriter, /) -> None:
        body, settled = body_of(op) or body_around(op), Notes.of(rewriter).settled
        # After any change a walker sweeps again, with a new rewriter.
        if body is not None and (self, body) not in settled:
            settled.add((self, body))
            apply_rules(body, self.rules, self.strategy, rewriter)


@dataclass(frozen=True)
class RulePass(ModulePass):
    """A pass that is a list of rules, or of any rewrite patterns. It leaves `@prepare` alone."""

    RULES: ClassVar[Sequence[RewritePattern]] = ()

    strategy: Strategy = "largest"
    """Which of two overlapping matches wins: the one of more ops, the earlier, or that of higher benefit."""

    def rules(self, module: ModuleOp) -> Sequence[RewritePattern]:
        return self.RULES

    def pattern(self, module: ModuleOp) -> RewritePattern:
        """The whole pass as one pattern."""
        return RuleSet(self.rules(module), self.strategy)

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        if not apply_at(self.pattern(op), compute_functions(op)):
            current_log().idle_passes.append(self.name)
