"""The arguments of `vec` ops as text. They are literals, with infix arithmetic: `%x + (%row * s0 + 16) * 4`."""

from typing import Any

from xdsl.ir import SSAValue
from xdsl.parser import Parser
from xdsl.printer import Printer

from fxdnn.dialects.support.base import parse_operand
from fxdnn.dialects.support.literals import Term, parse_after_word, parse_literal, print_literal

PART = "part"
"""The term for a vector or a row of a tile: `%sums[2, 0]`."""
_LEVELS = ({"add": "+", "sub": "-"}, {"mul": "*", "div": "div", "mod": "mod"})
_INFIX = {name: (level, sign) for level, signs in enumerate(_LEVELS) for name, sign in signs.items()}


def print_expression(printer: Printer, item: Any, level: int = 0) -> None:
    def print_items(opening: str, items: Any, closing: str) -> None:
        printer.print_string(opening)
        printer.print_list(items, lambda part: print_expression(printer, part))
        printer.print_string(closing)

    match item:
        case Term(name, (_, _)) if name in _INFIX and _INFIX[name][0] < level:
            print_items("(", [item], ")")
        case Term(name, (left, right)) if name in _INFIX:
            level, sign = _INFIX[name]
            print_expression(printer, left, level)
            printer.print_string(f" {sign} ")
            print_expression(printer, right, level + 1)
        case Term(name, (SSAValue() as tile, *path)) if name == PART:
            printer.print_ssa_value(tile)
            print_items("[", path, "]")
        case Term(name, arguments) if arguments:
            print_items(f"{name}(", arguments, ")")
        case tuple():
            print_items("[", item, "]")
        case _:
            print_literal(printer, item)


def _parse_items(parser: Parser, delimiter: Parser.Delimiter) -> tuple[Any, ...] | None:
    items = parser.parse_optional_comma_separated_list(delimiter, lambda: parse_expression(parser))
    return None if items is None else tuple(items)


def _parse_atom(parser: Parser, word: str | None) -> Any:
    if word is None:
        if (value := parse_operand(parser)) is not None:
            path = _parse_items(parser, parser.Delimiter.SQUARE)
            return value if path is None else Term(PART, (value, *path))
        if parser.parse_optional_punctuation("("):
            inner = parse_expression(parser)
            parser.parse_punctuation(")")
            return inner
        if (items := _parse_items(parser, parser.Delimiter.SQUARE)) is not None:
            return items
        if (word := parser.parse_optional_identifier()) is None:
            return parse_literal(parser)
    arguments = None if word == "expr" else _parse_items(parser, parser.Delimiter.PAREN)
    return parse_after_word(parser, word, lambda: None) if arguments is None else Term(word, arguments)


def parse_expression(parser: Parser, word: str | None = None, level: int = 0) -> Any:
    """`word` is its first one, if that has been read."""
    if level == len(_LEVELS):
        return _parse_atom(parser, word)
    left = parse_expression(parser, word, level + 1)
    while name := next((n for n, sign in _LEVELS[level].items() if parser.parse_optional_characters(sign)), None):
        left = Term(name, (left, parse_expression(parser, None, level + 1)))
    return left
