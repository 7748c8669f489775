"""Names values, repeated regions and kernels after the modules of the model that they came from."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import count, takewhile

from xdsl.context import Context
from xdsl.dialects import func
from xdsl.dialects.builtin import FusedLoc, ModuleOp, NameLoc, StringAttr
from xdsl.ir import Attribute, Block, Operation
from xdsl.passes import ModulePass

from fxdnn.dialects import fx, kernel
from fxdnn.dialects.functions import (
    MAIN,
    PREPARE,
    callee_name,
    functions,
    is_prepare_call,
    redirect,
    returned,
)
from fxdnn.dialects.support.errors import part_of

_NUMBERED, _DIGEST = re.compile(r"block\d+"), re.compile(r"_[0-9a-f]{12}$")
_MOST_LETTERS = 40
Path = tuple[str, ...]


def _path(location: Attribute) -> Path:
    """That of a module, without its indices, since repeated layers share their code."""
    words = location.desc.data.split(".") if isinstance(location, NameLoc) else ()
    # The printer would take the end of `ln_2` for a number of its own.
    plain = (re.sub(r"_+(?=\d)", "", re.sub(r"\W", "_", word[:_MOST_LETTERS], flags=re.ASCII)) for word in words)
    return tuple(word for word in plain if word and not word[0].isdigit())


def _common(paths: Iterable[Sequence[str]]) -> Path:
    return tuple(words[0] for words in takewhile(lambda words: len(set(words)) == 1, zip(*paths, strict=False)))


def _last_part(location: Attribute) -> Attribute:
    return part_of(location, len(location.locations.data) - 1) if isinstance(location, FusedLoc) else location  # type: ignore[attr-defined]


def name_values(block: Block) -> None:
    """Names each module's last result after it, unless it has a name, or is a view, which may bear its user's place."""
    ops = (op for op in block.ops if len(op.results) == 1 and not isinstance(op, fx.ViewOp))
    places = ((_last_part(op.location), op) for op in ops)
    last = {place.desc: (_path(place), op) for place, op in places if isinstance(place, NameLoc)}
    for path, op in last.values():
        if path and not op.results[0].name_hint:
            op.results[0].name_hint = path[-1]


def _name_prepared(call: Operation, prepare: func.FuncOp) -> None:
    for result, made in zip(call.results, returned(prepare.body.block), strict=True):
        if isinstance(made.owner, Operation) and (path := _path(made.owner.location)):
            made.name_hint = result.name_hint = f"{path[-1]}_prepared"


def _name_arguments(function: func.FuncOp, calls: Sequence[func.CallOp]) -> None:
    """After the words in which the names of all its operands end."""
    for argument, *operands in zip(function.args, *(call.operands for call in calls), strict=True):
        words = _common((operand.name_hint or "").split("_")[::-1] for operand in operands)
        argument.name_hint = argument.name_hint or "_".join(words[::-1]).lstrip("_0123456789") or None


def _name_of_region(call: func.CallOp) -> str | None:
    """The module that holds all its ops, and the first and the last module in that."""
    parts = call.location.locations.data if isinstance(call.location, FusedLoc) else ()  # type: ignore[attr-defined]
    paths = [path for path in map(_path, parts) if path]
    holder = _common(paths)
    inner = [path[len(holder)] for path in paths if len(path) > len(holder)]
    span = "_to_".join(dict.fromkeys(inner[:1] + inner[-1:]))
    return ".".join(filter(None, (*holder[-2:], span))) or None


def _wanted_names(module: ModuleOp, calls: dict[str, list[func.CallOp]]) -> Iterator[tuple[Operation, str]]:
    for op in module.ops:
        if isinstance(op, func.FuncOp) and _NUMBERED.fullmatch(name := op.sym_name.data) and op.sym_visibility:
            if name in calls and (wanted := _name_of_region(calls[name][0])):
                yield op, wanted
        elif isinstance(op, kernel.ReadableOp) and _DIGEST.search(op.sym_name.data) and (path := _path(op.location)):
            yield op, ".".join((_DIGEST.sub("", op.sym_name.data), *path[-2:]))


@dataclass(frozen=True)
class NameAfterModules(ModulePass):
    """Names values, `@block0` and the kernels that end in a digest after the modules in their ops' locations.

    What has no module, or has a name already, stays as it is.
    """

    name = "fx-name"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        table, calls = functions(op), defaultdict(list)
        users = [inner for function in table.values() for inner in function.walk()]
        for call in users:
            if isinstance(call, func.CallOp) and callee_name(call) in table:
                calls[callee_name(call)].append(call)
                if is_prepare_call(call):
                    _name_prepared(call, table[PREPARE])
        for name, function in table.items():
            name_values(function.body.blocks[0])
            if name in calls and _NUMBERED.fullmatch(name):
                _name_arguments(function, calls[name])
        symbols = (child.properties.get("sym_name") for child in op.ops)
        # The runtime knows some functions by name, whether or not the module has them.
        taken, names = {MAIN, PREPARE, *(s.data for s in symbols if isinstance(s, StringAttr))}, {}
        tried: dict[str, Iterator[int]] = defaultdict(count)
        for symbol, wanted in _wanted_names(op, calls):
            free = next(name for n in tried[wanted] if (name := f"{wanted}_{n}" if n else wanted) not in taken)
            taken.add(free)
            names[symbol.sym_name.data], symbol.sym_name = free, StringAttr(free)  # type: ignore[attr-defined]
        for user in users if names else ():
            redirect(user, names)
