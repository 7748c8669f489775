"""Lets xDSL read back the non-ASCII names, paths and strings that it prints.

Its printer escapes them as UTF-8 bytes, and its lexer then takes them for binary data. The lexer is mended in place
because xDSL's own tools make their parsers themselves.
"""

from contextlib import suppress

from xdsl.utils.lexer import Position, Token
from xdsl.utils.mlir_lexer import MLIRLexer, MLIRToken, MLIRTokenKind, StringLiteral

_lex_ascii_string = MLIRLexer._lex_string_literal


def _lex_string(self: MLIRLexer, start_pos: Position) -> MLIRToken:
    token = _lex_ascii_string(self, start_pos)
    if token.kind is MLIRTokenKind.BYTES_LIT:
        with suppress(UnicodeDecodeError):
            StringLiteral.from_span(token.span).bytes_contents.decode()
            return Token(MLIRTokenKind.STRING_LIT, token.span)
    return token


def read_utf8_strings() -> None:
    MLIRLexer._lex_string_literal = _lex_string  # type: ignore[method-assign]
