"""Keeps what a direct trace made of a model, so that a later process need not run the model's Python."""

from __future__ import annotations

import hashlib
import pickle
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Any

import torch
from xdsl.dialects.builtin import ModuleOp

from fxdnn.cache import builds, keys
from fxdnn.cache.encoding import UnknownOp, decode, encode
from fxdnn.cache.origins import Origin
from fxdnn.dialects import fx
from fxdnn.dialects.functions import MAIN, argument_names, functions, guards
from fxdnn.dialects.support.sizes import Expr, Size
from fxdnn.frontend.capture.direct import Captured
from fxdnn.frontend.importer.conversions import CONVERSIONS
from fxdnn.frontend.importer.graphs import assembler
from fxdnn.frontend.python_state.live_state import LiveState
from fxdnn.frontend.python_state.recall import Indescribable, Notes, Recalled
from fxdnn.frontend.python_state.side_effects import DirectRun
from fxdnn.frontend.python_state.tracing import tracing
from fxdnn.runtime import disk_cache


@dataclass(frozen=True)
class Facts:
    """What a caller needs of a trace, without its module."""

    weights: list[str]
    inputs: list[str]
    sizes: dict[str, Size]
    guards: tuple[Expr, ...]
    outputs: Any
    more: Any
    """Whatever the caller found out while it traced."""

    @property
    def assemble(self) -> Callable[[list[Any]], Any]:
        return assembler(self.outputs)


class _Stored(Origin):
    """Its module is decoded only if no build of it is kept."""

    def __init__(self, origin: Origin) -> None:
        self._digest = hashlib.sha256(str(origin.text()).encode(errors="surrogatepass")).hexdigest()
        self._encoded, self._nbytes = pickle.dumps(encode([origin.module])), origin.argument_bytes()

    @cached_property
    def module(self) -> Any:  # type: ignore[override]
        return decode(pickle.loads(self._encoded))[0]

    def text(self) -> str:
        return self._digest

    def argument_bytes(self) -> list[int]:
        return self._nbytes


def _weights(model: torch.nn.Module) -> dict[str, torch.Tensor]:
    return dict(chain(model.named_parameters(), model.named_buffers()))


def _recall(model: torch.nn.Module, notes: Notes, names: list[str]) -> tuple[LiveState, Recalled]:
    weights, run = _weights(model), DirectRun(model, is_settled=True)
    if not weights.keys() >= set(names):
        raise Indescribable("a weight has no name in the model")
    run.reads = recalled = Recalled(model, notes)
    return LiveState(model, {name: weights[name] for name in names}, run), recalled


def _find(model: torch.nn.Module, key: str) -> tuple[Facts, Origin, LiveState] | None:
    if (noted := disk_cache.load(f"notes {key}")) is not None:
        with suppress(Indescribable):
            state, recalled = _recall(model, *pickle.loads(noted))
            if (found := disk_cache.load(_place(key, recalled))) is not None:
                facts, origin = pickle.loads(found)
                return facts, origin, state
    return None


def _place(key: str, recalled: Recalled) -> str:
    return f"trace {key} {recalled.digest()}"


def _depends_on_more(module: ModuleOp) -> bool:
    """On the values of weights, or on the fake kernel of a custom op."""
    return builds.calls_custom_ops(module.ops) or any(isinstance(op, fx.SymmetricOp) for op in module.walk())


def _keep(model: torch.nn.Module, key: str, captured: Captured, facts: Facts, origin: Origin) -> Origin:
    """Only if all that the trace read can be found again."""
    with suppress(Indescribable, UnknownOp, pickle.PicklingError):
        notes = Notes.of(captured.run.reads)
        _, recalled = _recall(model, notes, facts.weights)
        if recalled.covers(captured.run.reads) and not _depends_on_more(origin.module) and keys.source_is_unchanged():
            noted, stored = pickle.dumps((notes, facts.weights)), _Stored(origin)
            disk_cache.store(_place(key, recalled), pickle.dumps((facts, stored)))
            disk_cache.remove(f"notes {key}")
            disk_cache.store(f"notes {key}", noted)
            stored.module = origin.module
            return stored
    return origin


def traced(
    model: torch.nn.Module, call: str, trace: Callable[[], tuple[Captured, Any]]
) -> tuple[Facts, Origin, LiveState]:
    """What `trace` gives, or gave. `call` says all that it depends on, but for the model's state and fxdnn's source."""
    common = keys.importing(CONVERSIONS.values())
    key = common and f"{common} {type(model).__module__} {type(model).__qualname__} {call}"
    with tracing():
        if key and (found := _find(model, key)):
            return found
        captured, more = trace()
        imported, state = captured.imported, LiveState(model, captured.weights, captured.run)
        module, count = imported.module, len(captured.weights)
        inputs = list(argument_names(functions(module)[MAIN]))[count:]
        facts = Facts(state.names, inputs, dict(imported.sizes), tuple(guards(module)), imported.outputs, more)
        return facts, _keep(model, key, captured, facts, Origin(module)) if key else Origin(module), state
