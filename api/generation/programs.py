"""The programs for one form of call. Mostly one takes all its sizes."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cached_property, partial
from typing import Any

import torch
import transformers

from fxdnn.cache import traces
from fxdnn.dialects.support.errors import FxdnnError
from fxdnn.dialects.support.sizes import Expr, evaluate, parse_size
from fxdnn.executable import Executable
from fxdnn.frontend.capture.direct import HasEffect, Untraceable
from fxdnn.generation.forms import BATCH, KEPT, NEW, SOURCE, TOTAL, Form, Names, Unserved
from fxdnn.generation.kv_cache import size_names
from fxdnn.generation.tracing import Layout, trace
from fxdnn.options import Options
from fxdnn.runtime.tensors import TORCH_DTYPES

_MAX_PROGRAMS = 8
_TYPICAL = {BATCH: 1, KEPT: 1, NEW: 96, SOURCE: 112, TOTAL: 200}
"""They guide the compiler's choices. With the first call's own, a later process would seldom find the same program."""


class Program:
    def __init__(
        self, model: Any, names: Names, form: Form, sizes: Mapping[str, int], fixed: Collection[str], options: Options
    ) -> None:
        # The configuration is among the state that is compared anyway. Here it keeps the models' entries apart.
        call = f"{transformers.__version__} {model.config.to_json_string()} {names[:-1]} {form} {options.precision}"
        tracer = partial(trace, model, names, form, sizes, fixed, options)
        facts, self._origin, self.state = traces.traced(model, f"{call} {sizes} {sorted(fixed)}", tracer)
        self.layout: Layout = facts.more
        self.inputs, self.assemble, self._sizes, self._guards = facts.inputs, facts.assemble, facts.sizes, facts.guards
        self._symbols = {
            str(size): name for name, size in self._sizes.items() if isinstance(size, Expr) and size.is_symbol
        }
        self._may_be_one = {symbol for symbol in self._symbols if parse_size(f"{symbol} >= 1") in self._guards}
        self._options = options

    @cached_property
    def executable(self) -> Executable:
        return Executable(self._origin, self._options)

    def by_symbol(self, sizes: Mapping[str, int]) -> dict[str, int]:
        return {symbol: sizes[name] for symbol, name in self._symbols.items() if name in sizes}

    def admits(self, sizes: Mapping[str, int]) -> bool:
        symbols = self.by_symbol(sizes)
        return (
            all(size > 1 or symbol in self._may_be_one for symbol, size in symbols.items())
            and all(evaluate(size, symbols) == sizes[name] for name, size in self._sizes.items())
            and all(guard.evaluate(symbols) for guard in self._guards if guard.symbols <= symbols.keys())
        )

    def arguments(self, weights: Sequence[Any], tensors: Mapping[str, Any]) -> list[Any]:
        return [*weights, *map(tensors.__getitem__, self.inputs)]

    def made_up(self, sizes: Mapping[str, int]) -> list[Any]:
        """Arguments to time it on. To keep a call's own would keep its cache alive."""
        if (weights := self.state.weights()) is None:
            raise FxdnnError("the model has changed since its last call; call it again first")
        declared: Any = self.executable.build().program.signature.types[len(weights) :]
        types = (type.bound(self.by_symbol(sizes)) for type in declared)
        return [*weights, *(torch.ones(type.shape, dtype=TORCH_DTYPES[type.dtype], device="cpu") for type in types)]


def _attempts(form: Form, sizes: Mapping[str, int]) -> Iterator[tuple[dict[str, int], set[str]]]:
    """Sizes to trace at, and those to fix, from the most general on."""
    typical = _TYPICAL
    for window in dict.fromkeys(form.windows or ()):
        typical = dict(zip(size_names(window), (512, 168, 136), strict=True)) | typical
    ones = {name for name, size in sizes.items() if size == 1}
    always = set() if not form.is_step else {NEW} if sizes[TOTAL] > 1 else ones - {BATCH, KEPT, SOURCE}
    for fixed in always, ones:
        yield {name: 1 if name in fixed else typical[name] for name in sizes}, fixed
    yield dict(sizes), ones


class Programs:
    def __init__(self, model: Any, names: Names, form: Form, options: Options) -> None:
        self._model, self._names, self._form, self._options = model, names, form, options
        self._programs: list[Program] = []
        self._tried: list[Any] = []
        self._refusal: str | None = None

    def find(self, sizes: Mapping[str, int]) -> Program | None:
        return next((program for program in self._programs if program.admits(sizes)), None)

    def make(self, sizes: Mapping[str, int]) -> Program:
        """For one thread at a time."""
        cause = f"its code has branched on sizes in {_MAX_PROGRAMS} ways"
        for attempt in _attempts(self._form, sizes):
            if self._refusal or len(self._programs) == _MAX_PROGRAMS or attempt in self._tried:
                continue
            try:
                self._programs.append(Program(self._model, self._names, self._form, *attempt, self._options))
            except Untraceable as error:
                cause = str(error)
                if isinstance(error, HasEffect):
                    break
            self._tried.append(attempt)
            if found := self.find(sizes):
                return found
        self._refusal = self._refusal or cause
        raise Unserved(self._refusal)
