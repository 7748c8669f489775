"""The options of both entry points."""

from __future__ import annotations

import os
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, Literal

from xdsl.pattern_rewriter import RewritePattern

from fxdnn.dialects.support.errors import FxdnnError, suggestion

_RULES = (RewritePattern, str, os.PathLike)


def _rules_in(given: RewritePattern | str | os.PathLike[str]) -> Sequence[RewritePattern]:
    if isinstance(given, RewritePattern):
        return [given]
    from fxdnn.rule_files import read_rules  # It imports passes, and a warm start does without them.

    return read_rules(given)


@dataclass(frozen=True, kw_only=True)
class Options:
    opt_level: int = 2
    """0 lowers each op alone, 1 adds folding, packing and tails, and 2 runs everything."""
    strict_nan: bool = True
    """Keeps NaN and infinities as eager does. If false, oneDNN's relu, clip, maximum and softmax may drop them."""
    dedup: bool = True
    """Turns repeated regions into one function each."""
    generated_kernels: bool = True
    """Generates code for what oneDNN lacks. If false, oneDNN and PyTorch do all of the computing."""
    autotune: bool = False
    """Times the ways to run each convolution and linear on this machine, in place of the cost rules."""
    weights: Literal["int8", "int4"] | None = None
    """Rounds the weights of linears to so many bits. This lowers precision."""
    precision: Literal["int8", "bf16"] | None = None
    """Multiplies in so few bits where that is faster. This lowers precision."""
    skip_padding: bool = False
    """Runs an encoder on its real tokens alone. Results then have zeros at padded positions."""
    enable: tuple[str, ...] = ()
    """Optimizations to turn on that are off by default, by name."""
    disable: tuple[str, ...] = ()
    """Passes, rules and optimizations to turn off, by name."""
    rules: tuple[RewritePattern, ...] = ()
    """More rules, xDSL rewrite patterns or paths of PDL files to apply, as the pass `extra-rules`."""
    dump_dir: str | os.PathLike[str] | None = None
    """A folder that receives the IR after each pass, as `NN-pass-name.mlir`."""

    def __post_init__(self) -> None:
        if type(self.opt_level) is not int or self.opt_level not in (0, 1, 2):
            raise FxdnnError(f"option 'opt_level' must be 0, 1 or 2, not {self.opt_level!r}")
        for name in ("strict_nan", "dedup", "generated_kernels", "autotune", "skip_padding"):
            if type(getattr(self, name)) is not bool:
                raise FxdnnError(f"option '{name}' must be True or False, not {getattr(self, name)!r}")
        for name, formats in ("weights", ("int8", "int4")), ("precision", ("int8", "bf16")):
            if (given := getattr(self, name)) is None:
                continue
            if not isinstance(given, str) or given not in formats:
                raise FxdnnError(f"option '{name}' must be {', '.join(map(repr, formats))} or None, not {given!r:.100}")
            if self.opt_level < 2 or not self.generated_kernels:
                raise FxdnnError(f"option '{name}' needs a generated kernel, so opt_level=2 and generated_kernels=True")
        if self.skip_padding and self.opt_level < 2:
            raise FxdnnError("option 'skip_padding' needs opt_level=2")
        for name in ("enable", "disable"):
            given = getattr(self, name)
            names = (given,) if isinstance(given, str) else given
            if not isinstance(names, tuple | list | set | frozenset) or not all(isinstance(n, str) for n in names):
                raise FxdnnError(f"option '{name}' must be a list of names, not {given!r}")
            object.__setattr__(self, name, tuple(sorted(names)))
        rules = (self.rules,) if isinstance(self.rules, _RULES) else self.rules
        if not isinstance(rules, tuple | list) or not all(isinstance(rule, _RULES) for rule in rules):
            kinds = "rules made with @rule(pattern), of RewritePattern objects, or of paths of PDL files"
            raise FxdnnError(f"option 'rules' must be a list of {kinds}, not {rules!r:.100}")
        object.__setattr__(self, "rules", tuple(rule for given in rules for rule in _rules_in(given)))
        if self.dump_dir is not None:
            if not isinstance(self.dump_dir, str | os.PathLike) or not self.dump_dir:
                raise FxdnnError(f"option 'dump_dir' must be the path of a folder, not {self.dump_dir!r}")
            # Compiling may happen later, in another working directory.
            object.__setattr__(self, "dump_dir", os.path.abspath(self.dump_dir))


_FOR_INDUCTORS = {
    "freezing": "fxdnn needs none: for inference it always folds and packs the weights, and still sees writes to them",
    "max_autotune": "fxdnn's is called 'autotune'",
}


def parse_options(given: Mapping[str, Any], inductors: Callable[[], Collection[str]] = tuple) -> Options:
    """`inductors` lists Inductor's options, for which the nearest of ours would be bad advice."""
    if not isinstance(given, Mapping):
        raise FxdnnError(f"the options must be a dict of names and values, not a {type(given).__name__}")
    known = [field.name for field in fields(Options)]
    for name in given:
        if name not in known:
            if (spelled := str(name).replace("-", "_")) in _FOR_INDUCTORS or spelled in inductors():
                advice = _FOR_INDUCTORS.get(spelled, f"fxdnn does not run Inductor, and takes {', '.join(known)}")
                raise FxdnnError(f"remove the option '{name}', which is Inductor's; {advice}")
            raise FxdnnError(f"unknown option '{name}'{suggestion(str(name), known) or '; known: ' + ', '.join(known)}")
    return Options(**given)
