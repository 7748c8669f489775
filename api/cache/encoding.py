"""IR as plain data, which is read many times as fast as text. It is not verified, so only the cache may hold it."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cache
from importlib import import_module
from typing import Any

from xdsl.dialects.builtin import Builtin, FileLineColLoc, NameLoc, UnknownLoc
from xdsl.dialects.func import Func
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue

from fxdnn.cache.keys import extensions
from fxdnn.catalog import DIALECTS
from fxdnn.dialects.support.literals import LiteralAttr
from fxdnn.dialects.support.types import TensorType

Row = tuple[Any, ...]
_INTERNED = {TensorType, LiteralAttr, NameLoc, FileLineColLoc, UnknownLoc}
"""Those of which equal ones are alike in all, as `0.0` and `-0.0` are not."""


class UnknownOp(LookupError):
    """Its class is in no dialect that another process could find."""


@cache
def _classes(name: str) -> dict[str, type[Operation]]:
    if name in DIALECTS:
        module, _, variable = DIALECTS[name].partition(":")
        dialects = [getattr(import_module(f"fxdnn.{module}"), variable)]
    else:
        dialects = [Builtin, Func, *(dialect for found in extensions() for dialect in found.extension.dialects)]
    return {op.name: op for dialect in dialects for op in dialect.operations}


@cache
def _class_named(name: str) -> type[Operation] | None:
    return _classes(name.partition(".")[0]).get(name)


def is_known(op: Operation) -> bool:
    return _class_named(op.name) is type(op) and not op.successors


def encode(ops: Iterable[Operation]) -> list[Row]:
    """For ops that use no value from outside, and none before its definition."""
    numbers: dict[SSAValue, int] = {}
    attributes: dict[Attribute, Attribute] = {}

    def one(attribute: Attribute) -> Attribute:
        return attributes.setdefault(attribute, attribute) if type(attribute) in _INTERNED else attribute

    def defined(values: Iterable[SSAValue]) -> Row:
        listed = list(values)
        numbers.update({value: len(numbers) + index for index, value in enumerate(listed)})
        return tuple(one(value.type) for value in listed), tuple(value.name_hint for value in listed)

    def row(op: Operation) -> Row:
        if not is_known(op):
            raise UnknownOp(op.name)
        regions = tuple([(*defined(b.args), list(map(row, b.ops))) for b in region.blocks] for region in op.regions)
        tables = ({key: one(value) for key, value in table.items()} for table in (op.properties, op.attributes))
        return op.name, tuple(numbers[v] for v in op.operands), *defined(op.results), *tables, one(op.location), regions

    return list(map(row, ops))


def decode(rows: Iterable[Row]) -> list[Operation]:
    values: list[SSAValue] = []

    def define(new: Iterable[SSAValue], names: Iterable[str | None]) -> None:
        for value, name in zip(new, names, strict=True):
            value._name = name  # The setter would match each against a pattern.
            values.append(value)

    def block(types: Iterable[Attribute], names: Iterable[str | None], rows: Iterable[Row]) -> Block:
        made = Block(arg_types=types)
        define(made.args, names)
        made.add_ops(map(op, rows))
        return made

    def op(row: Row) -> Operation:
        name, operands, types, names, properties, attributes, location, regions = row
        inner = [Region([block(*parts) for parts in blocks]) for blocks in regions]
        made = _class_named(name).create(  # type: ignore[union-attr]
            operands=[values[number] for number in operands],
            result_types=types,
            properties=properties,
            attributes=attributes,
            location=location,
            regions=inner,
        )
        define(made.results, names)
        return made

    return list(map(op, rows))
