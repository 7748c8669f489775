"""One program of a saved model: what its text may hold."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from xdsl.context import Context
from xdsl.dialects.builtin import Builtin, ModuleOp
from xdsl.dialects.func import Func
from xdsl.ir import Operation

from fxdnn.dialects import fx
from fxdnn.dialects.effects import Effects
from fxdnn.dialects.functions import MAIN, functions
from fxdnn.dialects.support.blocks import MisplacedOp
from fxdnn.dialects.support.errors import at
from fxdnn.dialects.support.literals import Term
from fxdnn.runtime.arguments import Signature
from fxdnn.runtime.torch_internals import dispatched_op, register_op, string_parameters
from fxdnn.support.text import Source, verify

_HIGHER_ORDER = re.compile(
    r"higher_order\.(associative_scan|auto_functionalized(_v2)?|cond|flex_attention|hints_wrapper|invoke_subgraph"
    r"|map_impl|out_dtype|print|scan|while_loop|with_effects)"
)
_ABOUT_FILES = re.compile(r"(\b|_)(file|filename|filepath|path|dir|directory|folder|url|debugprims)(\b|_)")


def _named_ops(argument: Any) -> Iterator[str]:
    if isinstance(argument, Term) and argument.name == "op":
        yield from map(str, argument.args)
    elif isinstance(argument, Term | tuple):
        for item in argument.args if isinstance(argument, Term) else argument:
            yield from _named_ops(item)


def _objection(name: str) -> str | None:
    register_op(name)
    if _HIGHER_ORDER.fullmatch(name):
        return None
    if (op := dispatched_op(name)) is None:
        return "is no op that PyTorch has; if a package defines it, import that first"
    if any(map(_ABOUT_FILES.search, (name, *string_parameters(op)))):
        return "touches files, which a saved model may not"
    return None


def _called(op: Operation) -> tuple[str, ...]:
    return (op.target, *_named_ops((op.args, op.kwargs))) if isinstance(op, fx.CallOp) else ()


def refusal(op: Operation) -> str | None:
    """Why a saved model may not hold the op."""
    return next((f"'{name}'{at(op.location)} {why}" for name in _called(op) if (why := _objection(name))), None)


def parse(source: Source) -> ModuleOp:
    """Only the dialects of imported IR are known here, so the text can hold no machine code."""
    from fxdnn.extensions import installed, load_torch_modules  # It imports passes, and a warm load parses nothing.

    load_torch_modules()
    context = Context()
    for dialect in (Builtin, Func, fx.FX, *(dialect for found in installed() for dialect in found.extension.dialects)):
        context.load_dialect(dialect)
    module = source.parse(context)
    with source.blamed():
        verify(module)
        for op in module.walk():
            if why := refusal(op):
                raise MisplacedOp(op, why)
    return module


class Outline(NamedTuple):
    """All that loading needs of a program that was parsed and checked before."""

    signature: Signature
    results: int
    called: frozenset[str]
    """PyTorch's ops, which each process must have."""
    changeable: list[int]
    """The arguments that it writes, or hands to someone who may."""
    tables: list[int]
    """The arguments of which it only looks up rows."""

    @staticmethod
    def of(module: ModuleOp) -> Outline:
        main = functions(module)[MAIN]
        is_sorted = not any(isinstance(op, fx.GraphOp) for op in module.walk())
        effects = Effects(main.body.block, distinct=True) if is_sorted else None
        return Outline(
            Signature(main, module),
            len(main.function_type.outputs),
            frozenset(name for op in module.walk() for name in _called(op)),
            [arg.index for arg in main.args if effects is None or effects.is_pinned(arg)],
            [arg.index for arg in main.args if all(isinstance(use.operation, fx.EmbeddingOp) for use in arg.uses)],
        )

    def can_run(self) -> bool:
        return not any(map(_objection, self.called))
