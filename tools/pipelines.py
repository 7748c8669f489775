"""Turns `-p` and the compiler's options into passes."""

from __future__ import annotations

import argparse
import dataclasses
import inspect
import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from xdsl.passes import ModulePass
from xdsl.pattern_rewriter import RewritePattern
from xdsl.universe import XDSL_UNIVERSE
from xdsl.utils.arg_spec import ArgSpec, parse_pipeline
from xdsl.utils.exceptions import ArgSpecParseError

from fxdnn.dialects.kernel.isa import ISAS
from fxdnn.dialects.support.errors import FxdnnError, suggestion
from fxdnn.extensions import rule_pass
from fxdnn.options import Options, parse_options
from fxdnn.support.runner import Pipeline
from fxdnn.tools.command import multiverse
from fxdnn.tools.factories import call_factory, find

EXTRA_RULES = "extra-rules"
_ENDINGS = {
    "": "The default pipeline at level {}, for this machine. It imports torch.",
    "-fixed": "The default pipeline at level {}, for the imaginary AVX2 machine of `lower-to-onednn`.",
    "-fx": "The default pipeline at level {}, up to lowering.",
}
NAMED = {f"O{level}{ending}": text.format(level) for ending, text in _ENDINGS.items() for level in range(3)}
_LISTS = ("enable", "disable")
_WORDS = {"": True, "true": True, "false": False, "none": None}


def add_compiler_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("the compiler's options")
    repeated: dict[str, Any] = {"action": "append", "default": []}
    group.add_argument("--option", **repeated, metavar="NAME=VALUE", help="a field of fxdnn.Options")
    group.add_argument("--enable", **repeated, metavar="NAMES", help="turn on optimizations that are off by default")
    group.add_argument("--disable", **repeated, metavar="NAMES", help="turn off passes, rules or optimizations")
    group.add_argument("--rule", **repeated, metavar="MODULE:NAME|FILE.mlir", help=f"add rules to {EXTRA_RULES}")
    group.add_argument("--dump-dir", metavar="FOLDER", help="write the IR after each pass there, as NN-pass-name.mlir")


def dump_dir_of(args: argparse.Namespace) -> str | None:
    """The folder that `options_of` will find, without loading any rule."""
    settings = (setting.partition("=") for setting in getattr(args, "option", ()))
    named = [text for name, _, text in settings if name.replace("-", "_") == "dump_dir"]
    return named[-1] if named else getattr(args, "dump_dir", None)


def _rule(reference: str) -> Any:
    if reference.endswith(".mlir"):
        return reference
    found = find(reference)
    return call_factory(reference) if isinstance(found, type) and issubclass(found, RewritePattern) else found


def options_of(args: argparse.Namespace, **given: Any) -> Options:
    for name in _LISTS:
        given[name] = [*given.get(name, ()), *(word for words in getattr(args, name) for word in words.split(","))]
    given |= {"rules": list(map(_rule, args.rule)), "dump_dir": args.dump_dir}
    for setting in args.option:
        name, _, text = setting.partition("=")
        name = name.replace("-", "_")
        if name == "rules":
            raise FxdnnError("give rules with --rule, not with --option")
        number = int(text) if text.isdecimal() else text
        given[name] = given[name] + text.split(",") if name in _LISTS else _WORDS.get(text.lower(), number)
    options = parse_options(given)
    if options.enable or options.disable:
        from fxdnn.pipeline import check_names

        check_names(options)
    return options


def pass_types(options: Options | None = None) -> dict[str, Callable[[], type[ModulePass]]]:
    """Every pass that `-p` can name."""
    extra = rule_pass(EXTRA_RULES, options.rules if options else (), "Applies the rules given with --rule.")
    return multiverse().all_passes | {step.name: lambda: type(extra[0]) for step in extra}


def describe_passes() -> str:
    """The passes of fxdnn and its extensions with their options, and then the named pipelines."""
    ours = {name: load() for name, load in sorted(pass_types().items()) if name not in XDSL_UNIVERSE.all_passes}
    width = max(map(len, ours)) + 2
    lines = ["Passes:"]
    for name, kind in ours.items():
        lines.append(f"  {name:{width}}{(inspect.getdoc(kind) or ' ').splitlines()[0]}")
        if fields := dataclasses.fields(kind):
            defaults = ("" if f.default is dataclasses.MISSING else f"={f.default}".lower() for f in fields)
            lines.append(f"  {'':{width}}{{{' '.join(f.name + d for f, d in zip(fields, defaults, strict=True))}}}")
    lines += ["", "Pipelines, which take the fields of fxdnn.Options, as in O2{strict_nan=false disable=fx-cse}:"]
    return "\n".join(lines + [f"  {name:{width}}{text}" for name, text in NAMED.items()]) + "\n"


def _named(name: str, options: Options, isa: str | None) -> Iterator[ModulePass]:
    # Imported late, since this loads every pass.
    from fxdnn.lowering.codegen.cost_rules import ScheduleKernels, SchedulingPass
    from fxdnn.lowering.context import Settings
    from fxdnn.lowering.lower import LoweringPass, LowerToOnednn
    from fxdnn.lowering.to_kernel.split_transposed import SplitTransposed
    from fxdnn.passes.quantize.int8_linears import Int8Linears
    from fxdnn.pipeline import Bf16ForHost, Int8ForHost, check_names, default_pipeline

    check_names(options)
    machine: Any = ISAS[isa or "avx2"]
    has_onednn = machine.architecture == "x86_64"
    for step in default_pipeline(options):
        if isinstance(step, LoweringPass) and name.endswith("-fx"):
            return
        if isa or name.endswith("-fixed"):
            if isinstance(step, Bf16ForHost) and "bf16" in machine.matrix_products:
                step = dataclasses.replace(step, isa=machine.name)
            elif isinstance(step, Int8ForHost | Bf16ForHost):
                continue  # That machine's oneDNN has neither VNNI nor bf16, whatever this one has.
            if isinstance(step, Int8Linears):
                step = Int8Linears()
            elif isinstance(step, SplitTransposed):
                if has_onednn:
                    continue
                step = SplitTransposed()
            elif isinstance(step, LoweringPass):
                settings = {field.name: getattr(step, field.name) for field in dataclasses.fields(Settings)}
                target: Any = "avx2" if has_onednn else "none"
                step = LowerToOnednn(**settings, target=target, isa=machine.name)
            elif isinstance(step, SchedulingPass):
                step = ScheduleKernels(machine.name)
        yield step


def _with_settings(options: Options, spec: ArgSpec) -> Options:
    given: dict[str, Any] = vars(options) | {"opt_level": int(spec.name[1])}
    for name, values in spec.parameters.items():
        given[name] = (*given[name], *values) if name in _LISTS else values[0] if len(values) == 1 else values or True
    return parse_options(given)


def _single(spec: ArgSpec, known: Mapping[str, Callable[[], type[ModulePass]]], isa: str | None) -> ModulePass:
    if spec.name not in known:
        raise FxdnnError(f"unknown pass '{spec.name}'{suggestion(spec.name, [*known, *NAMED])}")
    kind = known[spec.name]()
    names = [field.name for field in dataclasses.fields(kind)]
    for name in spec.parameters:
        if name not in names:
            raise FxdnnError(f"the pass '{spec.name}' has no option '{name}'{suggestion(name, names)}")
    written = str(spec)
    if isa and "isa" in names and "lanes" not in spec.parameters:
        spec = ArgSpec(spec.name, {"isa": (isa,), **spec.parameters})
    try:
        return kind.from_spec(spec)
    except ValueError as error:
        raise FxdnnError(f"cannot read {written}: {error}") from None


def pipeline_from(text: str, options: Options, isa: str | None = None) -> Pipeline:
    """Reads `fx-cse,fx-order{strategy=memory},O2`, with or without mlir-opt's `builtin.module(...)` around it.

    `isa` takes the place of this machine in the named pipelines, and is the default of each pass that has the option.
    """
    text = re.sub(r"^builtin\.module\((.*)\)$", r"\1", text.strip())
    try:
        specs = [spec.normalize_parameter_names() for spec in parse_pipeline(re.sub(r",\s+", ",", text))]
    except ArgSpecParseError as error:
        raise FxdnnError(str(error)) from None
    passes: list[ModulePass] = []
    disabled, known = set(options.disable), pass_types(options)
    for spec in specs:
        if spec.name in NAMED:
            own = _with_settings(options, spec)
            passes += _named(spec.name, own, isa)
            disabled.update(own.disable)
        elif spec.name not in options.disable:
            passes.append(_single(spec, known, isa))
    return Pipeline(passes, frozenset(disabled), options.dump_dir)
