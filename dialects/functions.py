"""The functions of a module, and the attributes that tie them to a model.

`@main` is the program. Its arguments marked `fx.weight = "name"` change only between calls. A call of
`@prepare`, on weights alone, is made once for each version of them.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from xdsl.dialects import func
from xdsl.dialects.builtin import ArrayAttr, DictionaryAttr, FusedLoc, ModuleOp, StringAttr, SymbolRefAttr
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue
from xdsl.utils.exceptions import VerifyException

from fxdnn.dialects import fx
from fxdnn.dialects.support.blocks import stamp_phases
from fxdnn.dialects.support.literals import FunctionRef, LiteralAttr, map_leaves
from fxdnn.dialects.support.sizes import Expr

MAIN = "main"
PREPARE = "prepare"
WEIGHT = "fx.weight"
NAME = "fx.name"
SYMBOLS = "fx.symbols"
GUARDS = "fx.guards"
CONDITIONS = "fx.conditions"
"""For `explain()`: what a call must meet to need no other compilation, in the terms of the model's arguments."""
FUNCTIONALIZED = "fx.functionalized"
"""On a module that PyTorch functionalized, and that so takes for granted that written arguments overlap no other."""
FRAGMENT = "fx.fragment"
"""On a module whose results go on to more of the model, which may read any of their elements."""
MAX_CALL_DEPTH = 100
MAX_INLINED_OPS = 2_000_000
_DEFAULT_HINT = 64


def functions(module: ModuleOp) -> dict[str, func.FuncOp]:
    return {op.sym_name.data: op for op in module.ops if isinstance(op, func.FuncOp) and op.body.blocks}


def callee_name(call: func.CallOp) -> str:
    return call.callee.root_reference.data


def is_prepare_call(op: object) -> bool:
    return isinstance(op, func.CallOp) and callee_name(op) == PREPARE


def referenced_functions(op: Operation) -> list[str]:
    if isinstance(op, func.CallOp):
        return [callee_name(op)]
    return op.functions if isinstance(op, fx.CallOp | fx.MeasureOp) else []


def redirect(op: Operation, names: Mapping[str, str]) -> None:
    """Makes the op refer to the functions and kernels among `names` by their new names."""

    def renamed(leaf: object) -> object:
        return FunctionRef(names.get(leaf.name, leaf.name)) if isinstance(leaf, FunctionRef) else leaf

    if isinstance(op, func.CallOp):
        op.callee = SymbolRefAttr(names.get(callee_name(op), callee_name(op)))
    elif isinstance(arguments := op.properties.get("args"), LiteralAttr):
        op.properties["args"] = LiteralAttr.of(map_leaves(arguments.value, renamed))


def compute_functions(module: ModuleOp) -> Iterator[func.FuncOp]:
    """The functions that run on every call: all but `@prepare`."""
    return (function for name, function in functions(module).items() if name != PREPARE)


def returned(block: Block) -> Sequence[SSAValue]:
    return tuple(block.last_op.operands) if block.last_op else ()


def make_function(name: str, block: Block, results: Sequence[SSAValue]) -> func.FuncOp:
    """Ends `block` with a return and wraps it in a function, which is private unless it is `@main`."""
    block.add_op(func.ReturnOp(*results))
    types = (block.arg_types, [value.type for value in results])
    return func.FuncOp(name, types, Region(block), None if name == MAIN else "private")


def set_argument_attributes(function: func.FuncOp, attributes: Sequence[Mapping[str, str]]) -> None:
    if any(attributes):
        rows = [DictionaryAttr({key: StringAttr(text) for key, text in row.items()}) for row in attributes]
        function.arg_attrs = ArrayAttr(rows)


def argument_attribute(function: func.FuncOp, key: str) -> dict[int, str]:
    """The text under `key` for each argument that has one, by position."""
    rows = function.arg_attrs.data if function.arg_attrs else ()
    found: Iterator[tuple[int, Attribute | None]] = ((i, row.data.get(key)) for i, row in enumerate(rows))
    return {index: text.data for index, text in found if isinstance(text, StringAttr)}


def argument_names(function: func.FuncOp) -> list[str]:
    """What messages call each argument."""
    names = argument_attribute(function, NAME) | argument_attribute(function, WEIGHT)
    return [names.get(index) or arg.name_hint or str(index) for index, arg in enumerate(function.args)]


class SymbolInfo(NamedTuple):
    """A typical value, which guides choices, and the range that the program is right for."""

    hint: int | float
    low: int | None = None
    high: int | None = None


class Hints(dict[str, int | float]):
    def __missing__(self, symbol: str) -> int:
        return _DEFAULT_HINT


def symbol_table(module: ModuleOp) -> dict[str, SymbolInfo]:
    attribute = module.attributes.get(SYMBOLS)
    if attribute is None:
        return {}
    rows = attribute.value if isinstance(attribute, LiteralAttr) else None
    table = {}
    for row in rows if isinstance(rows, tuple) else [None]:
        match row:
            case (str(name), int() | float() as hint, int() | None as low, int() | None as high):
                table[name] = SymbolInfo(hint, low, high)
            case _:
                raise VerifyException(f"{SYMBOLS} must be a list of [name, hint, low, high]")
    return table


def set_symbol_table(module: ModuleOp, table: Mapping[str, SymbolInfo]) -> None:
    if table:
        module.attributes[SYMBOLS] = LiteralAttr.of(tuple((name, *table[name]) for name in sorted(table)))


def guards(module: ModuleOp) -> tuple[Expr, ...]:
    """Conditions on the symbols that the program takes for granted."""
    attribute = module.attributes.get(GUARDS, LiteralAttr.of(()))
    found = attribute.value if isinstance(attribute, LiteralAttr) else None
    if not isinstance(found, tuple) or not all(isinstance(guard, Expr) for guard in found):
        raise VerifyException(f"{GUARDS} must be a list of expressions")
    return found


def conditions(module: ModuleOp) -> tuple[str, ...]:
    attribute = module.attributes.get(CONDITIONS)
    found = attribute.value if isinstance(attribute, LiteralAttr) else ()
    return tuple(map(str, found)) if isinstance(found, tuple) else ()


def hints(module: ModuleOp) -> Hints:
    """A typical value for every symbol, listed in the module or not."""
    return Hints({name: info.hint for name, info in symbol_table(module).items()})


def inline_body(op: Operation, body: Block) -> list[Operation]:
    """Replaces `op` by a copy of `body`, whose arguments are its operands. Returns the new ops."""
    block = op.parent
    assert block is not None
    mapping: dict[SSAValue, SSAValue] = dict(zip(body.args, op.operands, strict=True))
    copies = [inner.clone(mapping) for inner in body.ops if inner is not body.last_op]
    block.insert_ops_before(copies, op)
    # A call that stands for a repeated region lists where each op of this instance came from.
    own = op.location.locations if isinstance(op.location, FusedLoc) else None
    if isinstance(own, ArrayAttr) and len(own) == len(copies):
        for copy, location in zip(copies, own, strict=True):
            copy.location = location
    for old, new in zip(op.results, returned(body), strict=True):
        old.replace_all_uses_with(mapping.get(new, new))
    block.erase_op(op)
    return copies


def inline_calls(block: Block, table: Mapping[str, func.FuncOp], *, keep_prepare: bool = True) -> bool:
    """Inlines every `func.call` in a sorted block, and those that this brings in. Says whether there was one."""

    def calls(ops: Sequence[Operation], depth: int) -> list[tuple[func.CallOp, int]]:
        wanted = (op for op in ops if isinstance(op, func.CallOp) and callee_name(op) in table)
        return [(op, depth) for op in wanted if not (keep_prepare and is_prepare_call(op))]

    pending = calls(list(block.ops), 0)
    found, inlined = bool(pending), 0
    while pending:
        call, depth = pending.pop()
        if depth > MAX_CALL_DEPTH:
            raise VerifyException(f"@{callee_name(call)} is recursive, or calls nest over {MAX_CALL_DEPTH} deep")
        copies = inline_body(call, table[callee_name(call)].body.block)
        if (inlined := inlined + len(copies)) > MAX_INLINED_OPS:
            raise VerifyException(f"the calls expand to more than {MAX_INLINED_OPS} ops")
        pending += calls(copies, depth + 1)
    if found:
        stamp_phases(block)
    return found


def remove_unused_functions(module: ModuleOp) -> None:
    table = functions(module)
    pending = [name for name, f in table.items() if f.sym_visibility != StringAttr("private")]
    used = set(pending)
    while pending:
        for op in table[pending.pop()].walk():
            fresh = [name for name in referenced_functions(op) if name in table and name not in used]
            used.update(fresh)
            pending += fresh
    for name in table.keys() - used:
        module.body.block.erase_op(table[name])
