"""Reads a file of PDL patterns as rules."""

from __future__ import annotations

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, SupportsIndex

from xdsl.context import Context
from xdsl.dialects import builtin, func, pdl

from fxdnn.dialects import fx
from fxdnn.dialects.support.blocks import MisplacedOp
from fxdnn.dialects.support.errors import FxdnnError
from fxdnn.extensions import installed
from fxdnn.passes.engine.pdl import translated
from fxdnn.passes.engine.rules import Rule
from fxdnn.support.text import Source


@dataclass(frozen=True, eq=False)
class FileRule(Rule):
    """A rule that keeps its file as it was read. The cache and pickles go by that text."""

    path: str = ""
    text: str = field(default="", repr=False)

    def __reduce_ex__(self, protocol: SupportsIndex) -> tuple[Any, ...]:
        return _rule_named, (self.name, self.path, self.text)


def _rule_named(name: str, path: str, text: str) -> FileRule:
    return next(rule for rule in _rules_in(Source(text, path)) if rule.name == name)


def _rules_in(source: Source) -> list[FileRule]:
    context, added = Context(), (dialect for found in installed() for dialect in found.extension.dialects)
    # With `func`, a program that is given by mistake parses, and gets a better message.
    for dialect in (builtin.Builtin, func.Func, pdl.PDL, fx.FX, *added):
        context.load_dialect(dialect)
    module, rules = source.parse(context), dict[str, FileRule]()
    with source.blamed():
        for op in module.ops or [module]:
            if not isinstance(op, pdl.PatternOp):
                raise MisplacedOp(op, "expected a pdl.pattern")
            op.verify()
            given = op.sym_name.data if op.sym_name else f"{Path(source.name).stem}-{len(rules) + 1}"
            if (name := given.replace("_", "-")) in rules:
                raise MisplacedOp(op, f"there is a rule '{name}' already")
            priority = op.benefit.value.data
            rules[name] = FileRule(
                name, *translated(op, context), priority=priority, path=source.name, text=source.text
            )
    return list(rules.values())


def read_rules(path: str | os.PathLike[str]) -> list[FileRule]:
    try:
        source = Source.read(os.fspath(path))
    except OSError as error:
        raise FxdnnError(f"cannot read the rules in {path}: {error.strerror}") from None
    return _rules_in(source)
