"""The arguments of ops as data and as text: `%x`, `2`, `-0.0`, `none`, `[1, 1]`, `s0`, `@f`, `clip(0.0, 6.0)`."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from xdsl.ir import Data, SSAValue
from xdsl.irdl import irdl_attr_definition
from xdsl.parser import AttrParser
from xdsl.printer import Printer

from fxdnn.dialects.support.sizes import SYMBOL, Expr, parse_size
from fxdnn.dialects.support.types import parse_dimension

MAX_NESTING = 32


@dataclass(frozen=True)
class Term:
    """A name with optional arguments: a dtype, a memory format, a post-op."""

    name: str
    args: tuple[Any, ...] = ()


@dataclass(frozen=True)
class FunctionRef:
    """A function of the module, passed to a higher-order op."""

    name: str


@dataclass(frozen=True)
class Slot:
    """Stands for the op's operand with this index."""

    index: int


def map_leaves(value: Any, change: Callable[[Any], Any]) -> Any:
    """Rebuilds nested lists and terms with each leaf changed. Lists become tuples."""
    if isinstance(value, tuple | list):
        return tuple([map_leaves(item, change) for item in value])
    if isinstance(value, Term) and value.args:
        return Term(value.name, map_leaves(value.args, change))
    return change(value)


def leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, tuple | list | Term):
        for item in value.args if isinstance(value, Term) else value:
            yield from leaves(item)
    else:
        yield value


class Literal:
    """A nested value that equals only what is spelled alike: `2` is not `2.0`, nor `0.0` `-0.0`."""

    __slots__ = ("_spelling", "value")

    def __init__(self, value: Any) -> None:
        self.value = value
        self._spelling = repr(value)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Literal) and self._spelling == other._spelling

    def __hash__(self) -> int:
        return hash(self._spelling)

    def __repr__(self) -> str:
        return self._spelling


def _float_text(number: float) -> str:
    mantissa, e, exponent = repr(number).partition("e")
    # MLIR's lexer wants a point in every float.
    return mantissa + (".0" if math.isfinite(number) and "." not in mantissa else "") + e + exponent


def print_literal(printer: Printer, value: Any) -> None:
    def print_items(opening: str, items: Any, closing: str) -> None:
        printer.print_string(opening)
        printer.print_list(items, lambda item: print_literal(printer, item))
        printer.print_string(closing)

    match value:
        case SSAValue():
            printer.print_ssa_value(value)
        case None | bool():
            printer.print_string(str(value).lower())
        case int():
            printer.print_string(str(value))
        case float():
            printer.print_string(_float_text(value))
        case complex():
            print_items("complex(", (value.real, value.imag), ")")
        case str():
            printer.print_string_literal(value)
        case Expr():
            printer.print_string(value.text if value.is_symbol else f'expr("{value}")')
        case tuple():
            print_items("[", value, "]")
        case Term(name, ()):
            printer.print_string(name)
        case Term(name, args):
            print_items(f"{name}(", args, ")")
        case FunctionRef(name):
            printer.print_symbol_name(name)
        case Slot(index):
            printer.print_string(f"operand({index})")
        case _:
            raise TypeError(f"{value!r} has no spelling in the IR")


_WORDS = {"none": None, "true": True, "false": False, "inf": math.inf, "nan": math.nan}
OperandParser = Callable[[], SSAValue | None]


def parse_literal(parser: AttrParser, operand: OperandParser = lambda: None, depth: int = 0) -> Any:
    if depth > MAX_NESTING:
        parser.raise_error(f"lists nest at most {MAX_NESTING} deep")
    if (value := operand()) is not None:
        return value
    if parser.parse_optional_punctuation("-"):
        return -math.inf if parser.parse_optional_keyword("inf") else -parser.parse_number()
    if (number := parser.parse_optional_number()) is not None:
        return number
    if (text := parser.parse_optional_str_literal()) is not None:
        return text
    if (symbol := parser.parse_optional_symbol_name()) is not None:
        return FunctionRef(symbol.data)
    if (word := parser.parse_optional_identifier()) is not None:
        return parse_after_word(parser, word, operand, depth)
    items = parser.parse_optional_comma_separated_list(
        parser.Delimiter.SQUARE, lambda: parse_literal(parser, operand, depth + 1)
    )
    if items is None:
        parser.raise_error("expected an argument: a value, a number, a string, a name or a list")
    return tuple(items)


def parse_after_word(parser: AttrParser, word: str, operand: OperandParser, depth: int = 0) -> Any:
    """The literal that begins with `word`, which has been read."""
    if word in _WORDS:
        return _WORDS[word]
    if SYMBOL.fullmatch(word):
        return parse_size(word)
    if word == "expr":
        with parser.in_parens():
            return parse_dimension(parser)
    args = parser.parse_optional_comma_separated_list(
        parser.Delimiter.PAREN, lambda: parse_literal(parser, operand, depth + 1)
    )
    match word, args:
        case "complex", [float(real), float(imaginary)]:
            return complex(real, imaginary)
        case "operand", [int(index)]:
            return Slot(index)
    return Term(word, tuple(args or ()))


@irdl_attr_definition
class LiteralAttr(Data[Literal]):
    """Plain data: `#fx.literal<[1, 2.0, none]>`."""

    name = "fx.literal"

    @staticmethod
    def of(value: Any) -> LiteralAttr:
        return LiteralAttr(Literal(value))

    @property
    def value(self) -> Any:
        return self.data.value

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> Literal:
        with parser.in_angle_brackets():
            return Literal(parse_literal(parser))

    def print_parameter(self, printer: Printer) -> None:
        with printer.in_angle_brackets():
            print_literal(printer, self.value)
