"""Writes docs/reference.md from the definitions of the options, types, ops and passes."""

import ast
import dataclasses
import inspect
import re
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, pairwise
from pathlib import Path
from typing import Any

from xdsl.ir import Dialect, Operation, TypeAttribute
from xdsl.passes import ModulePass

from fxdnn.catalog import DIALECTS, PASSES
from fxdnn.dialects.support.base import REQUIRED, SignatureOp, signature
from fxdnn.options import Options
from fxdnn.pipeline import OFF_BY_DEFAULT, default_pipeline, rule_names
from fxdnn.universe import UNIVERSE

PATH = Path(__file__).parent.parent / "docs" / "reference.md"
COMMAND = "python scripts/generate_reference.py"


def our_bases(cls: type) -> list[type]:
    return [base for base in cls.__mro__ if base.__module__.startswith("fxdnn.") and base is not SignatureOp]


def description(cls: type) -> str:
    """The class's docstring, or else that of its nearest base."""
    return next((inspect.cleandoc(base.__doc__) for base in our_bases(cls) if base.__doc__), "")


def field_descriptions(cls: type) -> dict[str, str]:
    """The strings that follow the fields in the source. Python does not keep them."""
    found = {}
    for base in reversed(our_bases(cls)):
        (definition,) = ast.parse(textwrap.dedent(inspect.getsource(base))).body
        for statement, following in pairwise(definition.body):
            match statement, following:
                case ast.AnnAssign(target=ast.Name(id=name)), ast.Expr(value=ast.Constant(value=str(text))):
                    found[name] = text
    return found


def literal(value: Any) -> str:
    """A value as the IR and `-p` spell it."""
    if isinstance(value, tuple):
        return f"[{', '.join(map(literal, value))}]"
    return f'"{value}"' if isinstance(value, str) else str(value).lower()


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = ["| " + " | ".join(" ".join(cell.split()).replace("|", r"\|") for cell in row) + " |" for row in rows]
    return "\n".join([f"| {' | '.join(header)} |", "|---" * len(header) + "|", *lines]) if lines else ""


def code_list(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def option_table(cls: type, spell: Any) -> str:
    meanings = field_descriptions(cls)
    rows = [(f"`{f.name}`", f"`{spell(f.default)}`", meanings.get(f.name, "")) for f in dataclasses.fields(cls)]
    return table(("Option", "Default", "Meaning"), rows)


def call_form(op: type[Operation]) -> str:
    if not issubclass(op, SignatureOp) and not signature(op):
        return op.name
    words = []
    for name, param in signature(op).items():
        words += ["*"] if param.keyword and "*" not in words else []
        words.append(name if param.default is REQUIRED else f"{name} = {literal(param.default)}")
    return f"{op.name}({', '.join(words)})"


def op_sections(dialect: Dialect) -> Iterator[str]:
    """Ops that share a description, as the pointwise ones do, share a section."""
    for text, group in groupby(dialect.operations, lambda op: description(op) or op.name):
        ops = list(group)
        kinds = {n: p.kind.description for op in ops for n, p in signature(op).items()}
        yield f"### {code_list(op.name for op in ops[:3])}{' and others' * (len(ops) > 3)}"
        yield "\n".join(["```", *map(call_form, ops), "```"])
        yield text if text != ops[0].name else ""
        notes = [f"{code_list(names)}: {kind}." for kind, names in groupby(kinds, kinds.get)]
        yield textwrap.fill(" ".join(notes + [f"The class is `{ops[0].__name__}`."] * (len(ops) == 1)), 120)


def pass_sections(pass_type: type[ModulePass], pipeline: Sequence[ModulePass]) -> Iterator[str]:
    steps = [pass_type(), *(step for step in pipeline if type(step) is pass_type)]
    rules = dict.fromkeys(name for step in steps for name in rule_names(step))
    yield from (f"### `{pass_type.name}`", description(pass_type), option_table(pass_type, literal))
    yield textwrap.fill(f"Rules: {code_list(rules)}.", 120, break_on_hyphens=False) if rules else ""


def sections() -> Iterator[str]:
    yield from ("# Reference", f"Generated from the definitions by `{COMMAND}`.")
    yield "## Options"
    yield 'For `fxdnn.compile(model, args, **options)` and `torch.compile(model, backend="fxdnn", options=...)`.'
    yield from (option_table(Options, repr), f"`enable` takes {code_list(OFF_BY_DEFAULT)}.", "## The default pipeline")
    levels = [(level, default_pipeline(Options(opt_level=level))) for level in range(3)]
    rows = [(str(level), code_list(step.name for step in steps if step.name in PASSES)) for level, steps in levels]
    yield from (table(("`opt_level`", "Passes, in order"), rows), "## Passes")
    pipeline = default_pipeline(Options(enable=OFF_BY_DEFAULT))
    for name in sorted(PASSES):
        yield from pass_sections(UNIVERSE.all_passes[name](), pipeline)
    for name in sorted(DIALECTS):
        dialect = UNIVERSE.all_dialects[name]()
        yield f"## The `{name}` dialect"
        yield "Parameters after `*` are always written with their names."
        for attribute in dialect.attributes:
            sigil = "!" if issubclass(attribute, TypeAttribute) else "#"
            yield from (f"### `{sigil}{attribute.name}`", description(attribute))
        yield from op_sections(dialect)


def reference() -> str:
    return re.sub(r"\n{3,}", "\n\n", "\n\n".join(sections())).rstrip() + "\n"


if __name__ == "__main__":
    PATH.write_text(reference(), encoding="utf-8")
