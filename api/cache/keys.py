"""All that a cached result depends on, as text. None stands for a result that no key could describe."""

from __future__ import annotations

import os
import sys
import time
from collections.abc import Iterable, Iterator
from dataclasses import fields
from functools import cache
from importlib.metadata import entry_points
from importlib.util import find_spec
from typing import TYPE_CHECKING

import llvmlite
import torch
import xdsl
from xxhash import xxh3_128

from fxdnn.catalog import GROUP
from fxdnn.options import Options
from fxdnn.runtime import disk_cache, openmp
from fxdnn.runtime.jit.compiler import machine
from fxdnn.runtime.native import NATIVE
from fxdnn.runtime.onednn.dnnl import library

if TYPE_CHECKING:
    from fxdnn.extensions import Installed

_OWN = ("fxdnn", "fxdnn.dialects", "fxdnn.frontend", "fxdnn.lowering", "fxdnn.passes", "fxdnn.runtime")
"""An editable install has each in a folder of its own."""
_VARIABLES = ("FXDNN_", "ONEDNN_", "DNNL_")
_OF_NO_CONSEQUENCE = ("FXDNN_CACHE_DIR", "FXDNN_CACHE_SIZE", "FXDNN_GUARD_BUFFERS", "FXDNN_TRACEBACK")
_SMALLEST = 5e-324


@cache
def extensions() -> tuple[Installed, ...]:
    """The installed ones, ready to run. Without any, the passes are not imported."""
    if not entry_points(group=GROUP):
        return ()
    from fxdnn.extensions import installed, load_torch_modules

    load_torch_modules()
    return installed()


def _extension_packages() -> set[str]:
    modules = [name for found in extensions() for name in (found.entry_point.module, found.extension.torch_module)]
    dialects = (dialect for found in extensions() for dialect in found.extension.dialects)
    modules += [op_type.__module__ for dialect in dialects for op_type in dialect.operations]
    # A distribution may have several top-level modules, of which an entry point names one.
    listed = (dist.read_text("top_level.txt") for found in extensions() if (dist := found.entry_point.dist))
    modules += [name for text in listed for name in (text or "").split() if name.isidentifier() and find_spec(name)]
    return {name.partition(".")[0] for name in modules if name} - {"fxdnn", "xdsl"}


def _files_in(path: str) -> Iterator[str]:
    for entry in sorted(os.scandir(path), key=lambda entry: entry.name):
        if not entry.is_dir():
            yield entry.path
        elif entry.name != "__pycache__":
            yield from _files_in(entry.path)


@cache
def _source_files() -> list[str]:
    """Our Python, and every file of each extension's package."""
    files: list[str] = []
    for name in (*_OWN, *sorted(_extension_packages())):
        spec = find_spec(name)
        folders = filter(os.path.isdir, (spec and spec.submodule_search_locations) or ())
        found = [file for folder in folders for file in _files_in(folder)] or [str(spec and spec.origin)]
        if name in _OWN and not (found := [file for file in found if file.endswith(".py")]):
            raise FileNotFoundError(name)
        files += found
    return list(dict.fromkeys(files))


def _was_edited(statuses: Iterable[os.stat_result]) -> bool:
    """If so, the code that this process has imported may not be that in the files."""
    start, now = sys.modules["fxdnn"]._IMPORTED_AT, time.time()
    # On Windows, `st_ctime` is when the file was made.
    return any(start <= status.st_ctime <= now or start <= status.st_mtime <= now for status in statuses)


@cache
def _source() -> str | None:
    """By content, since an editable install changes under one version, and an image's files lose their times."""
    digest, statuses = xxh3_128(), []
    try:
        for path in _source_files():
            with open(path, "rb", buffering=0) as file:
                digest.update(file.readall() + b"\0")
                statuses.append(os.fstat(file.fileno()))
    except OSError:  # A frozen or zipped program has no source to tell by.
        return None
    return None if _was_edited(statuses) else digest.hexdigest()


def source_is_unchanged() -> bool:
    """Ask before storing: the passes are imported only when they are needed, which may be long after the key."""
    try:
        return not _was_edited(map(os.stat, _source_files()))
    except OSError:
        return False


def software() -> str | None:
    """For what is the same on every machine."""
    if disk_cache.folder() is None or _source() is None:
        return None
    points = (found.entry_point for found in extensions())
    added = [(point.name, point.value, point.dist and point.dist.version) for point in points]
    versions = sys.version, torch.__version__, torch.version.git_version, str(xdsl.__version__), llvmlite.__version__
    return f"{_source()} {versions} {added} {[found.extension.passes for found in extensions()]}"


def _is_keyed(code: object) -> bool:
    return str(getattr(code, "__module__", "")).partition(".")[0] in {"fxdnn", "xdsl", *_extension_packages()}


def _has_outside_code() -> bool:
    """Whether a script has registered a lowering, a generator or native code for an op that the cache knows."""
    lowerings = getattr(sys.modules.get("fxdnn.lowering.context"), "LOWERINGS", {})
    pairs = [*NATIVE.items(), *((op_type, rule) for op_type, rules in list(lowerings.items()) for rule in rules)]
    registry = sys.modules.get("fxdnn.lowering.codegen.registry")
    for table in ("GENERATORS", "COST_RULES", "ALTERNATIVES"):
        pairs += list(getattr(registry, table, {}).items())
    return any(_is_keyed(op_type) and not _is_keyed(code) for op_type, code in pairs)


def importing(conversions: Iterable[object]) -> str | None:
    """For what the importer makes of the same calls of PyTorch's."""
    return software() if all(_is_keyed(getattr(each, "func", each)) for each in conversions) else None


def _rule_texts(options: Options) -> list[tuple[str, str]] | None:
    """A rule in Python has no text that says all that it does."""
    if not options.rules:
        return []
    from fxdnn.rule_files import FileRule

    texts = [(rule.name, rule.text) for rule in options.rules if isinstance(rule, FileRule)]
    return texts if len(texts) == len(options.rules) else None


def compilation(options: Options, *, native: bool) -> str | None:
    """For what the passes make of a module. Whether the number of threads mattered is noted with the result."""
    if (rules := _rule_texts(options)) is None or (common := software()) is None or _has_outside_code():
        return None
    chosen = {field.name: getattr(options, field.name) for field in fields(options) if field.name != "dump_dir"}
    chosen["rules"] = rules
    variables = (item for item in os.environ.items() if item[0].startswith(_VARIABLES))
    settings = sorted(item for item in variables if item[0] not in _OF_NO_CONSEQUENCE)
    onednn = native and (found := library()) and found.identity
    return f"{common} {chosen} {settings} {machine()} {onednn} {options.autotune and openmp.team_size()}"


def arithmetic() -> str:
    """The settings that change what PyTorch's kernels compute, as they do in `@prepare`."""
    precisions = [getattr(torch.backends.mkldnn, name).fp32_precision for name in ("matmul", "conv")]
    flushes_denormals = not _SMALLEST * 2
    return f"{torch.backends.cpu.get_cpu_capability()} {precisions} {flushes_denormals} {torch.get_default_dtype()}"
