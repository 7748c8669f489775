"""The traits through which xDSL's `cse`, `dce` and `canonicalize` work on our ops.

The answers come from the effects analysis and the rules, which are built on the ops. So those register them here.
"""

from collections.abc import Callable, Set
from typing import ClassVar

from xdsl.ir import Operation
from xdsl.pattern_rewriter import RewritePattern
from xdsl.traits import EffectInstance, HasCanonicalizationPatternsTrait, MemoryEffect


class AnalysedEffects(MemoryEffect):
    """The op's effects are those that `dialects/memory_effects.py` reports."""

    report: ClassVar[Callable[[Operation], Set[EffectInstance] | None]] = lambda op: None

    @classmethod
    def get_effects(cls, op: Operation) -> Set[EffectInstance] | None:
        return cls.report(op)


class CanonicalizedByRules(HasCanonicalizationPatternsTrait):
    """The op's canonical form is the one that `fx-canonicalize` gives."""

    patterns: ClassVar[tuple[RewritePattern, ...]] = ()

    @classmethod
    def get_canonicalization_patterns(cls) -> tuple[RewritePattern, ...]:
        return cls.patterns
