"""One program of a saved model: what its text may hold."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from xdsl.context import Context
from xdsl.dialects.builtin import Builtin, ModuleOp
from xdsl.dialects.func import Func
from xdsl.ir import Operation

from fxdnn.dialects import fx
from fxdnn.dialects.support.blocks import MisplacedOp
from fxdnn.dialects.support.errors import at
from fxdnn.dialects.support.literals import Term
from fxdnn.extensions import installed, load_torch_modules
from fxdnn.runtime.torch_internals import dispatched_op, string_parameters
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
    if _HIGHER_ORDER.fullmatch(name):
        return None
    if (op := dispatched_op(name)) is None:
        return "is no op that PyTorch has; if a package defines it, import that first"
    if any(map(_ABOUT_FILES.search, (name, *string_parameters(op)))):
        return "touches files, which a saved model may not"
    return None


def refusal(op: Operation) -> str | None:
    """Why a saved model may not hold the op."""
    names = (op.target, *_named_ops((op.args, op.kwargs))) if isinstance(op, fx.CallOp) else ()
    return next((f"'{name}'{at(op.location)} {why}" for name in names if (why := _objection(name))), None)


def parse(source: Source) -> ModuleOp:
    """Only the dialects of imported IR are known here, so the text can hold no machine code."""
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
