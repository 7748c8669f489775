"""IR as text for reading: values are named, long lists are wrapped, and repeated tensor types have aliases."""

from __future__ import annotations

import io
import re
from collections import Counter
from collections.abc import Callable, Iterable
from itertools import chain
from typing import Any

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Attribute, BlockArgument, Operation, SSAValue, TypeAttribute
from xdsl.syntax_printer import SyntaxPrinter

from fxdnn.dialects.functions import functions
from fxdnn.dialects.support.types import TensorType
from fxdnn.passes.schedule.names import name_values
from fxdnn.support.text import QuickPrinter

_COLUMNS, _MOST_LETTERS = 120, 40


def _aliases(module: Operation) -> dict[Attribute, str]:
    """Such as `!f32_2x64`, for each type of more than one value."""
    arguments = (block.args for op in module.walk() for region in op.regions for block in region.blocks)
    values = chain(*arguments, *(op.results for op in module.walk()))
    uses: Counter[str] = Counter()
    names: dict[Attribute, str] = {}
    for type, count in Counter(value.type for value in values).items():
        if isinstance(type, TensorType) and count > 1:
            sizes = "x".join(str(size) if str(size).isalnum() else "N" for size in type.shape)
            layout = "_packed" if type.packing else "" if type.is_contiguous else "_strided"
            name = re.sub(r"\W", "", f"{type.dtype}_{sizes or 'scalar'}", flags=re.ASCII)[:_MOST_LETTERS] + layout
            uses[name] += 1
            names[type] = f"!{name}" if uses[name] == 1 else f"!{name}_{uses[name]}"
    return names


class _PrettyPrinter(QuickPrinter):
    aliases: dict[Attribute, str]
    _in_signature = False

    def print_attribute(self, attribute: Attribute) -> None:
        if isinstance(attribute, TensorType) and attribute in self.aliases:
            self.print_string(self.aliases[attribute])
        else:
            super().print_attribute(attribute)

    def print_op(self, op: Operation) -> None:
        self._in_signature = "function_type" in op.properties
        super().print_op(op)

    def _width(self, item: Any) -> int:
        """Roughly, with the comma."""
        match item:
            case (BlockArgument() as argument, attributes):
                return self._width(argument) + sum(len(f" {{{k} = {v}}}") for k, v in attributes.data.items())
            case SSAValue():
                return len(item.name_hint or "00") + 3 + (self._width(item.type) if self._in_signature else 0)
        return len(self.aliases.get(item) or str(item)) + 2

    def print_list(self, elems: Iterable[Any], print_fn: Callable[[Any], Any], delimiter: str = ", ") -> None:
        """A long signature has an argument on each line. Other lists of values or types fill their lines."""
        match items := list(elems):
            case [SSAValue() | TypeAttribute() | (BlockArgument(), _), _, *_] if delimiter == ", ":
                widths = list(map(self._width, items))
            case _:
                return super().print_list(items, print_fn, delimiter)
        one_by_one = self._in_signature and self._current_column + sum(widths) > _COLUMNS
        with self.indented(2):
            for position, (item, width) in enumerate(zip(items, widths, strict=True)):
                wraps = one_by_one or (position and self._current_column + width > _COLUMNS)
                self.print_string("," * bool(position) + ("\n" if wraps else " " * bool(position)))
                print_fn(item)


class _ColouredPrinter(_PrettyPrinter, SyntaxPrinter):
    pass


def pretty_text(module: ModuleOp, *, generic: bool = False, locations: bool = False, colours: bool = False) -> str:
    # Rewrites leave new values without names.
    for function in functions(module := module.clone()).values():
        name_values(function.body.blocks[0])
    stream, aliases = io.StringIO(), _aliases(module)
    stream.writelines(f"{alias} = {type}\n" for type, alias in aliases.items())
    kind = _ColouredPrinter if colours else _PrettyPrinter
    printer = kind(stream, print_generic_format=generic, print_debuginfo=locations)
    printer.aliases = aliases
    printer.print_op(module)
    return stream.getvalue() + "\n"
