"""`-f` and `-t`: the formats that `fxdnn-opt` reads and writes besides IR text."""

from __future__ import annotations

import io
import os
import sys
from collections.abc import Callable, Collection, Mapping
from contextlib import nullcontext
from typing import Any

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.utils.arg_spec import ArgSpec, parse_spec
from xdsl.utils.exceptions import ArgSpecParseError

from fxdnn.dialects.support.errors import FxdnnError, suggestion
from fxdnn.support.text import STDIN, Source, cause_of, module_text
from fxdnn.tools.command import multiverse

MLIR, ASM, PT2 = "mlir", "asm", "pt2"


def _spec(text: str, flag: str, known: Collection[str]) -> ArgSpec:
    try:
        spec = parse_spec(text).normalize_parameter_names()
    except ArgSpecParseError as error:
        raise FxdnnError(f"cannot read {flag} {text}: {error}") from None
    if spec.name not in known:
        raise FxdnnError(f"{flag} takes {', '.join(sorted(known))}, not '{spec.name}'{suggestion(spec.name, known)}")
    return spec


def _made(spec: ArgSpec, table: Mapping[str, Callable[[], Any]]) -> Any:
    try:
        return table[spec.name]().from_spec(spec)
    except ValueError as error:
        raise FxdnnError(f"cannot read {spec}: {error}") from None


def frontend_of(path: str, named: str | None) -> ArgSpec:
    """The one that is named, or else that of the file's extension, or else IR text."""
    known, extension = {PT2, *multiverse().all_frontends}, os.path.splitext(path)[1][1:]
    spec = _spec(named or (extension if extension in known else MLIR), "-f", known)
    if spec.parameters and spec.name in (MLIR, PT2):
        raise FxdnnError(f"-f {spec.name} takes no options")
    return spec


def read_source(path: str, frontend: ArgSpec, context: Context) -> Source:
    """Other formats are printed first, so that errors have a line to show."""
    if frontend.name == MLIR:
        return Source.read(path)
    name = "<stdin>" if path == STDIN else path
    with nullcontext(io.BytesIO(sys.stdin.buffer.read())) if path == STDIN else open(path, "rb") as stream:
        if frontend.name == PT2:
            from fxdnn.tools.cli.runnables import imported_program  # It imports torch.

            module = imported_program(stream, name)
        else:
            reader = _made(frontend, multiverse().all_frontends)
            try:
                module = reader.parse(context, stream, name)
            except Exception as error:
                raise FxdnnError(f"cannot read {name} as {frontend.name}: {cause_of(error)}") from error
    return Source(module_text(module, locations=True), f"<IR of {name}>")


def writer_of(named: str, context: Context, isa: str | None) -> Callable[[ModuleOp], str] | None:
    """What gives a module's text for `-t`. None for plain IR, whose printing the driver's own flags set."""
    spec = _spec(named, "-t", {ASM, *multiverse().all_targets})
    if spec.name == MLIR and not spec.parameters:
        return None
    if spec.name == ASM:
        if spec.parameters:
            raise FxdnnError(f"-t {ASM} takes no options; --isa names the CPU")
        from fxdnn.tools.opt.assembly import assembly_of  # It imports llvmlite.

        return lambda module: assembly_of(module, isa)
    target = _made(spec, multiverse().all_targets)

    def write(module: ModuleOp) -> str:
        target.emit(context, module, stream := io.StringIO())
        return stream.getvalue()

    return write
