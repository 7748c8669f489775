"""IR as text: reading it, printing it, and naming the line that an error is about."""

from __future__ import annotations

import io
import re
import sys
import traceback
from bisect import bisect_right
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from functools import cached_property
from itertools import chain

from xdsl.context import Context
from xdsl.dialects.builtin import FileLineColLoc, IntAttr, LocationAttr, ModuleOp, StringAttr, UnknownLoc
from xdsl.ir import Operation
from xdsl.parser import Parser, UnresolvedOperand
from xdsl.printer import Printer
from xdsl.utils.exceptions import DiagnosticException, ParseError, VerifyException
from xdsl.utils.mlir_lexer import MLIRTokenKind

from fxdnn.dialects.buffer import MemoryPlan, is_bufferized
from fxdnn.dialects.functions import functions, guards, symbol_table
from fxdnn.dialects.support.blocks import MisplacedOp
from fxdnn.dialects.support.errors import FxdnnError, suggestion

MAX_BYTES = 64 * 2**20
MAX_NESTING = 64
STDIN = "-"
_SHOWN_COLUMNS = 160
_CAUSE_COLUMNS, _CAUSE_LINES = 400, 12
_NEEDS_NO_ESCAPE = re.compile(r"[ !#-\[\]-~]*")
_BRACKETS = re.compile(r'"(?:[^"\\\n]|\\.)*+"?|//.*|->|[<>]=|(?P<open>[(\[{<])|(?P<close>[)\]}>])')


class SourceError(FxdnnError):
    """An error that names its file, line and column, and shows that line."""

    def __init__(self, source: Source, position: int, cause: str) -> None:
        self.line, column = source.line_and_column(position)
        self.cause = cause
        text, start = source.line_text(self.line), max(column - 1 - _SHOWN_COLUMNS // 2, 0)
        start = min(start, max(len(text) - _SHOWN_COLUMNS, 0))
        before, after = "..." * (start > 0), "..." * (start + _SHOWN_COLUMNS < len(text))
        shown = before + _printable(text[start : start + _SHOWN_COLUMNS]) + after
        caret = " " * (len(before) + column - 1 - start) + "^"
        super().__init__(f"{source.name}:{self.line}:{column}: error: {cause}\n{shown}\n{caret}")


class UnparsableError(SourceError):
    """The text is not IR at all, as opposed to IR that is wrong."""


def _printable(text: str) -> str:
    return "".join(c if c.isprintable() else " " if c.isspace() else "?" for c in text)


def cause_of(error: BaseException) -> str:
    """An error's message, cut short. It leaves out the notes, in which xDSL prints the whole module."""
    lines = (error.msg if isinstance(error, ParseError) else str(error)).strip().splitlines()
    shown = [_printable(line[:_CAUSE_COLUMNS]) + "..." * (len(line) > _CAUSE_COLUMNS) for line in lines[:_CAUSE_LINES]]
    if isinstance(error, FxdnnError | DiagnosticException | ParseError):
        return "\n".join(shown + ["..."] * (len(lines) > _CAUSE_LINES))
    return ": ".join([type(error).__name__, *shown[:1]])


def _op_at_fault(error: BaseException) -> Iterator[Operation]:
    """The ops that were being worked on, innermost first. xDSL's errors do not say, but their frames do."""
    if isinstance(error, MisplacedOp):
        yield error.op
    for frame, _ in reversed(list(traceback.walk_tb(error.__traceback__))):
        names = frame.f_locals
        matched = getattr(names.get("match"), "ops", ())[-1:]
        yield from (op for op in (names.get("op"), names.get("self"), *matched) if isinstance(op, Operation))


class Source:
    """A text, and where in it each op that was parsed from it stands."""

    def __init__(self, text: str, name: str = "<text>") -> None:
        self.text, self.name = text, name
        self.positions: dict[Operation, int] = {}

    @staticmethod
    def read(path: str) -> Source:
        name = "<stdin>" if path == STDIN else path
        with nullcontext(sys.stdin.buffer) if path == STDIN else open(path, "rb") as stream:
            data = stream.read(MAX_BYTES + 1)
        if len(data) > MAX_BYTES:
            raise FxdnnError(f"{name} is larger than {MAX_BYTES // 2**20} MiB, the limit for IR text")
        if data.startswith(b"PK\x03\x04"):
            raise FxdnnError(f"{name} is a zip file, not IR text; a saved model's IR is its part program-0.mlir")
        try:
            return Source(io.TextIOWrapper(io.BytesIO(data), encoding="utf-8-sig").read(), name)
        except UnicodeDecodeError as error:
            shown = Source(error.object[: error.start + _SHOWN_COLUMNS].decode(errors="replace"), name)
            cause = f"the byte {error.object[error.start]:#04x} is not UTF-8; expected IR as UTF-8 text"
            raise UnparsableError(shown, len(error.object[: error.start].decode()), cause) from None

    @cached_property
    def _line_starts(self) -> list[int]:
        return [0, *(newline.end() for newline in re.finditer("\n", self.text))]

    def line_and_column(self, position: int) -> tuple[int, int]:
        line = bisect_right(self._line_starts, position)
        return line, position - self._line_starts[line - 1] + 1

    def line_text(self, line: int) -> str:
        starts = self._line_starts
        return self.text[starts[line - 1] : starts[line] - 1 if line < len(starts) else None]

    def parse(self, context: Context, start: int = 0, end: int | None = None) -> ModuleOp:
        """The module in the text, or in a part of it, not yet verified. Ops without a location get their line."""
        text = self.text[start:end]
        self.positions = {}
        depth = 0
        for bracket in _BRACKETS.finditer(text):
            depth += {"open": 1, "close": -1}.get(bracket.lastgroup or "", 0)
            if depth > MAX_NESTING:
                raise UnparsableError(self, start + bracket.start(), f"brackets nest at most {MAX_NESTING} deep")
        parser = None
        try:
            parser = _LocatingParser(context, text, self, start)
            module = parser.parse_whole()
        except Exception as error:
            # xDSL lets the errors of constructors and of number conversions through as they are.
            consumed = len(text[: parser.pos].rstrip()) if parser else 0
            position = error.span.start if isinstance(error, ParseError) else max(consumed - 1, 0)
            cause, last = cause_of(error), len(text.rstrip())
            if position >= last > 0:
                position, cause = last, f"the text ends too early: {cause}"
            raise UnparsableError(self, start + min(position, last), cause) from error
        self.positions.setdefault(module, min(self.positions.values(), default=start))
        return module

    def position_of(self, op: Operation) -> int | None:
        """Where the op stands, or else the op that it was copied or made from."""
        if op in self.positions or isinstance(op.location, UnknownLoc):
            return self.positions.get(op)
        kin = [other for other in self.positions if other.location == op.location]
        kin.sort(key=lambda other: (other.name != op.name, other.result_types != op.result_types))
        return self.positions[kin[0]] if kin else None

    @contextmanager
    def blamed(self) -> Iterator[None]:
        """Turns an error in verifying, rewriting or running the module into one that shows the op's line."""
        try:
            yield
        except (SourceError, OSError):
            raise
        except Exception as error:
            cause, origin = cause_of(error), error.__cause__ if isinstance(error, PassFailure) else error
            positions: Iterator[int | None] = map(self.position_of, _op_at_fault(origin) if origin else ())
            if named := re.search(rf" at {re.escape(self.name)}:(\d+)", cause):
                cause, line = cause.replace(named[0], "", 1), int(named[1])
                on_line = (at for at in self.positions.values() if self.line_and_column(at)[0] == line)
                positions = chain(on_line, positions)
            position = next((position for position in positions if position is not None), None)
            if position is None:
                raise FxdnnError(f"{self.name}: {cause}") from error
            raise SourceError(self, position, cause) from error


class PassFailure(FxdnnError):
    """A pass went wrong. If something raised, that error is the `__cause__`."""


class _LocatingParser(Parser):
    def __init__(self, context: Context, text: str, source: Source, offset: int) -> None:
        super().__init__(context, text, source.name)
        self._source, self._offset, self._file = source, offset, StringAttr(source.name)
        self._first_uses: dict[str, UnresolvedOperand] = {}
        self._location_end = -1

    def parse_whole(self) -> ModuleOp:
        if self._current_token.kind is MLIRTokenKind.EOF:
            return ModuleOp([])
        try:
            return self.parse_module()
        except ParseError as error:
            if error.msg.startswith("values used but not defined"):
                name = next(iter(self.forward_ssa_references))
                self.raise_error(error.msg, self._first_uses[name].span)
            if error.msg.startswith("Could not parse entire input"):
                self.raise_error("expected an op", error.span.start)
            raise

    def parse_optional_unresolved_operand(self) -> UnresolvedOperand | None:
        operand = super().parse_optional_unresolved_operand()
        if operand is not None and operand.operand_name not in self.forward_ssa_references:
            self._first_uses[operand.operand_name] = operand
        return operand

    def parse_optional_location(self) -> LocationAttr | None:
        location = super().parse_optional_location()
        if location is not None:
            self._location_end = self.pos
        return location

    def parse_operation(self) -> Operation:
        position = self._offset + self.pos
        op = super().parse_operation()
        self._source.positions[op] = position
        if self._location_end != self.pos:
            op.location = FileLineColLoc(self._file, *map(IntAttr, self._source.line_and_column(position)))
        return op

    def _get_op_by_name(self, name: str) -> type[Operation]:
        try:
            return super()._get_op_by_name(name)
        except ParseError:
            dialect, dot, _ = name.partition(".")
            if dot and dialect not in self.ctx.registered_dialect_names:
                advice = "; if it is an extension's, install the package that defines it"
            else:
                advice = suggestion(name[:_SHOWN_COLUMNS], (op.name for op in self.ctx.loaded_ops))
            start = max(self.lexer.input.content.rfind(name, 0, self.pos), 0)
            self.raise_error(f"unknown op '{name}'{advice}", start)


def verify(module: ModuleOp) -> None:
    """xDSL's checks, those of the module's own attributes, and those of its buffers."""
    module.verify()
    try:
        symbol_table(module)
        guards(module)
    except VerifyException as error:
        raise MisplacedOp(module, str(error)) from None
    for function in filter(is_bufferized, functions(module).values()):
        MemoryPlan(function)


class QuickPrinter(Printer):
    def print_string_literal(self, string: str) -> None:
        """xDSL prints one byte at a time, and most of a text with locations is paths."""
        if _NEEDS_NO_ESCAPE.fullmatch(string):
            self.print_string(f'"{string}"')
        else:
            super().print_string_literal(string)


def module_text(module: Operation, *, generic: bool = False, locations: bool = False) -> str:
    stream = io.StringIO()
    QuickPrinter(stream, print_generic_format=generic, print_debuginfo=locations).print_op(module)
    return stream.getvalue() + "\n"
