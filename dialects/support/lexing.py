"""Mends how xDSL reads strings: in place, since it has no hook for that.

Its printer escapes non-ASCII text as UTF-8 bytes, which its lexer then takes for binary data. And its pattern for a
string takes exponential time to refuse one that is not closed. `Parser` makes its own lexer, and `xdsl-opt` its own
parser, so a subclass would mend only our commands. Nor can the dialect read these strings itself: weights' names and
source files stand in builtin attributes and locations.
"""

import re
from contextlib import suppress

from xdsl.utils.lexer import Position, Token
from xdsl.utils.mlir_lexer import MLIRLexer, MLIRToken, MLIRTokenKind, StringLiteral

_lex_ascii_string = MLIRLexer._lex_string_literal
_STRING = re.compile(r'"(?:[^"\\\n\v\f]++|\\(?:[nt"\\]|[0-9A-Fa-f]{2}))*+"')


def _lex_string(self: MLIRLexer, start_pos: Position) -> MLIRToken:
    token = _lex_ascii_string(self, start_pos)
    if token.kind is MLIRTokenKind.BYTES_LIT:
        with suppress(UnicodeDecodeError):
            StringLiteral.from_span(token.span).bytes_contents.decode()
            return Token(MLIRTokenKind.STRING_LIT, token.span)
    return token


def mend_string_literals() -> None:
    MLIRLexer._unescaped_characters_regex = _STRING
    MLIRLexer._lex_string_literal = _lex_string  # type: ignore[method-assign]
