"""What both commands share: how they read arguments, fail, and write files."""

from __future__ import annotations

import argparse
import io
import os
import sys
import traceback
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, NoReturn

from xdsl.context import Context
from xdsl.universe import Universe

from fxdnn.dialects.support.errors import FxdnnError, suggestion
from fxdnn.extensions import load_extensions
from fxdnn.support.files import replacing
from fxdnn.support.text import STDIN, SourceError, cause_of

_INTERRUPTED = 130


class ArgumentParser(argparse.ArgumentParser):
    """Fails as any other bad input does, and suggests the nearest option."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.allow_abbrev = False

    @property
    def flags(self) -> Sequence[str]:
        return list(self._option_string_actions)

    def error(self, message: str) -> NoReturn:
        raise FxdnnError(f"{message}; see {self.prog} --help")

    def parse_all(self, argv: Sequence[str], other_flags: Sequence[str] = ()) -> argparse.Namespace:
        args, unknown = self.parse_known_args(argv)
        for word in unknown:
            if word.startswith("-"):
                flag = word.partition("=")[0]
                raise FxdnnError(f"unknown option '{flag}'{suggestion(flag, [*self.flags, *other_flags])}")
        if unknown:
            self.error(f"unexpected argument '{unknown[0]}'")
        return args


def report(program: str, error: Exception) -> None:
    if os.environ.get("FXDNN_TRACEBACK", "0") not in ("", "0"):
        traceback.print_exception(error)
    elif isinstance(error, SourceError):
        print(error, file=sys.stderr)
    elif isinstance(error, OSError) and error.strerror:
        print(f"{program}: error: {f'{error.filename}: ' if error.filename else ''}{error.strerror}", file=sys.stderr)
    else:
        print(f"{program}: error: {cause_of(error)}", file=sys.stderr)


def run_command(program: str, body: Callable[[Sequence[str]], int], argv: Sequence[str] | None) -> int:
    """The exit status of a command, which shows a traceback only if `FXDNN_TRACEBACK` is set."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        # As files and standard input are. On Windows, a pipe has a code page.
        sys.stdout.reconfigure(encoding="utf-8", errors=sys.stdout.errors)
    try:
        status = body(sys.argv[1:] if argv is None else argv)
        sys.stdout.flush()
        return status
    except BrokenPipeError:
        # The reader has seen enough. Python would try to flush again at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except KeyboardInterrupt:
        return _INTERRUPTED
    except Exception as error:
        report(program, error)
    return 1


@cache
def multiverse() -> Universe:
    load_extensions()
    return Universe.get_multiverse()


def new_context() -> Context:
    """A context that can load every dialect of xDSL, of fxdnn and of the extensions."""
    context = Context()
    for name, load in multiverse().all_dialects.items():
        context.register_dialect(name, load)
    return context


def write_text(path: str | None, text: str) -> None:
    """Writes a file, or standard output if the path is None or `-`."""
    if path is None or path == STDIN:
        sys.stdout.write(text)
    else:
        with replacing(path) as stream:
            stream.write(text.encode())
