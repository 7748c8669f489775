"""Finds and loads the installed extensions. `fxdnn.extend` is what their authors use."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from importlib import import_module
from importlib.metadata import EntryPoint, entry_points
from typing import Any

from xdsl.ir import Dialect
from xdsl.passes import ModulePass
from xdsl.pattern_rewriter import RewritePattern
from xdsl.universe import XDSL_UNIVERSE, Universe

import fxdnn.dialects.memory_effects
import fxdnn.passes.simplify.canonicalize  # noqa: F401  (these two register what the ops' traits answer)
from fxdnn.catalog import DIALECTS, GROUP, PASSES
from fxdnn.dialects.support.errors import FxdnnError, suggestion
from fxdnn.passes.engine.driver import RulePass

POINTS = ("after-import", "after-cleanup", "before-fusion", "before-lowering", "after-lowering")
"""Where in the default pipeline an extension can put a pass, in order."""


@dataclass(frozen=True, kw_only=True)
class Extension:
    """What a package adds to fxdnn. An entry point in the group `fxdnn.extensions` names one."""

    dialects: Sequence[Dialect] = ()
    rules: Sequence[RewritePattern] = ()
    """They become the pass `NAME-rules`, after the entry point's name."""
    passes: Mapping[str, Sequence[ModulePass]] = field(default_factory=dict)
    """The passes to run at each named point of the default pipeline."""
    torch_module: str | None = None
    """The name of the module with all that needs torch. It is imported before a model is compiled or run."""

    def __post_init__(self) -> None:
        _require_list("dialects", self.dialects, Dialect)
        _require_list("rules", self.rules, RewritePattern)
        if not isinstance(self.passes, Mapping):
            raise FxdnnError(f"'passes' must map points of the pipeline to lists of passes, not be {self.passes!r}")
        for point, steps in self.passes.items():
            if point not in POINTS:
                known = suggestion(str(point), POINTS) or "; known: " + ", ".join(POINTS)
                raise FxdnnError(f"the pipeline has no point '{point}'{known}")
            _require_list(f"passes[{point}]", steps, ModulePass)
        if not isinstance(self.torch_module, str | None):
            raise FxdnnError(f"'torch_module' must be the name of a module, not {self.torch_module!r}")


def _require_list(name: str, items: Any, kind: type) -> None:
    if not isinstance(items, list | tuple) or not all(isinstance(item, kind) for item in items):
        raise FxdnnError(f"'{name}' must be a list of {kind.__name__} objects, not {items!r:.100}")


def rule_pass(name: str, rules: Sequence[RewritePattern], summary: str) -> list[ModulePass]:
    """The pass that applies the rules, in a list that is empty if they are."""
    return [type(name, (RulePass,), {"name": name, "RULES": tuple(rules), "__doc__": summary})()] if rules else []


@dataclass(frozen=True)
class Installed:
    entry_point: EntryPoint
    extension: Extension
    rule_passes: list[ModulePass]

    @property
    def pass_types(self) -> list[type[ModulePass]]:
        steps = (step for steps in (self.rule_passes, *self.extension.passes.values()) for step in steps)
        return list(dict.fromkeys(map(type, steps)))


def describe(entry_point: EntryPoint) -> str:
    kind = "extension" if entry_point.group == GROUP else "xDSL plug-in"
    package = f", from the package {entry_point.dist.name}" if entry_point.dist else ""
    return f"the {kind} '{entry_point.name}' ({entry_point.value}{package})"


@contextmanager
def _blaming(entry_point: EntryPoint) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        cause = str(error) if isinstance(error, FxdnnError) else f"{type(error).__name__}: {error}"
        raise FxdnnError(f"{describe(entry_point)} is broken: {cause}") from error


def _claim(owners: dict[str, str], kind: str, names: Iterable[str], entry_point: EntryPoint) -> None:
    owner = describe(entry_point)
    for name in names:
        if name in owners:
            raise FxdnnError(f"its {kind} '{name}' has the name of one in {owners[name]}")
        owners[name] = owner


def _sorted_entry_points(group: str) -> list[EntryPoint]:
    return sorted(entry_points(group=group), key=lambda entry_point: (entry_point.name, entry_point.value))


@cache
def installed() -> tuple[Installed, ...]:
    """The extensions, in the order of their names."""
    dialects = dict.fromkeys(XDSL_UNIVERSE.all_dialects, "xDSL") | dict.fromkeys(DIALECTS, "fxdnn")
    passes = dict.fromkeys(XDSL_UNIVERSE.all_passes, "xDSL") | dict.fromkeys(PASSES, "fxdnn")
    found = []
    for entry_point in _sorted_entry_points(GROUP):
        with _blaming(entry_point):
            extension, name = entry_point.load(), entry_point.name
            if not isinstance(extension, Extension):
                raise FxdnnError(f"it is a {type(extension).__name__}, not a fxdnn.extend.Extension")
            rules = rule_pass(f"{name}-rules", extension.rules, f"Applies the rules of the extension '{name}'.")
            found.append(Installed(entry_point, extension, rules))
            _claim(dialects, "dialect", (dialect.name for dialect in extension.dialects), entry_point)
            _claim(passes, "pass", (pass_type.name for pass_type in found[-1].pass_types), entry_point)
    return tuple(found)


@cache
def load_extensions() -> tuple[Installed, ...]:
    """Loads the extensions and xDSL's plug-ins, without torch, and names the first that is broken.

    Call it before `Universe.get_multiverse`, which names none.
    """
    extensions = installed()
    dialects: dict[str, str] = {}
    passes: dict[str, str] = {}
    for entry_point in _sorted_entry_points("xdsl.universe"):
        with _blaming(entry_point):
            universe = entry_point.load()
            if not isinstance(universe, Universe):
                raise FxdnnError(f"it is a {type(universe).__name__}, not a Universe")
            _claim(dialects, "dialect", universe.all_dialects, entry_point)
            _claim(passes, "pass", universe.all_passes, entry_point)
    return extensions


@cache
def load_torch_modules() -> None:
    """Loads the extensions' importers and kernels. All that imports or runs a model calls it first."""
    for found in installed():
        if found.extension.torch_module is not None:
            with _blaming(found.entry_point):
                import_module(found.extension.torch_module)
