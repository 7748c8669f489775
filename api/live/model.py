"""A model that was compiled for arguments like one example."""

from __future__ import annotations

import io
import os
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import torch
from torch.export import ExportedProgram, ShapesCollection

from fxdnn.calls.interface import Interface
from fxdnn.calls.model import Call, Choice, Dispatcher, current_autocast
from fxdnn.calls.traced import Traced
from fxdnn.dialects.support.errors import FxdnnError
from fxdnn.executable import Executable
from fxdnn.extensions import load_torch_modules
from fxdnn.frontend.capture import export
from fxdnn.frontend.capture.examples import Examples, untraceable
from fxdnn.frontend.capture.mappings import as_nodes
from fxdnn.frontend.python_state.tracing import tracing
from fxdnn.frontend.torch_internals import picklable_shapes
from fxdnn.options import Options
from fxdnn.saved import saving
from fxdnn.support.collector import collecting_rarely

Source = torch.nn.Module | ExportedProgram | Callable[..., Any]


def as_model(source: Any) -> Any:
    return source if isinstance(source, torch.nn.Module | ExportedProgram) else export.as_module(source)


class LiveModel(Dispatcher):
    """It follows the model that it was made from, and traces it again when that changes."""

    _FOLLOWS_A_MODEL = True

    def __init__(
        self,
        model: Source,
        args: tuple[Any, ...],
        kwargs: dict[str, Any],
        dynamic_shapes: Any,
        options: Options,
    ) -> None:
        if not isinstance(model, ExportedProgram) and (argument := untraceable(args, kwargs)):
            raise FxdnnError(
                f"{argument}, and fxdnn.compile takes only tensors, numbers, strings and containers of them. "
                'Compile a function that closes over it, or use torch.compile(model, backend="fxdnn")'
            )
        if isinstance(dynamic_shapes, ShapesCollection):  # It knows the example's tensors by their identity.
            dynamic_shapes = dynamic_shapes.dynamic_shapes(as_model(model), *as_nodes(args, kwargs))
        self.__setstate__((model, Examples(args, kwargs), dynamic_shapes, options))
        self._latest, _ = self._prepared(args, kwargs)

    def __getstate__(self) -> tuple[Any, ...]:
        """A copy has its own copy of the model, and compiles it when it is first called."""
        source: Any = self._source
        if isinstance(source, ExportedProgram):
            torch.export.save(source, source := io.BytesIO())
        return source, self._examples, picklable_shapes(self._dynamic_shapes), self._options

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        super().__init__()
        source, self._examples, self._dynamic_shapes, self._options = state
        self._source = torch.export.load(io.BytesIO(source.getvalue())) if isinstance(source, io.BytesIO) else source
        self._model = as_model(self._source)
        self._traces: dict[torch.dtype | None, Traced] = {}
        self._interface: Interface | None = None
        """That of any trace, since all nest their arguments as the example does."""

    def _trace(self, stale: Traced | None = None) -> Traced:
        """The trace for the present autocast state. A module is traced again for each; a program cannot be."""
        with tracing(), collecting_rarely():
            autocast, forget = current_autocast(), self._choices.clear
            if self._traces.get(autocast) is stale:
                load_torch_modules()
                if isinstance(self._model, ExportedProgram):
                    traced = Traced(self._model, None, None, self._options, forget)
                else:
                    shapes = self._examples.shapes(self._model, self._dynamic_shapes)
                    args, kwargs = self._examples.for_tracing(self._model, shapes)
                    program, run = export.trace(self._model, args, kwargs, shapes)
                    traced = Traced(program, run, self._model, self._options, forget, shapes)
                self._traces[autocast], self._interface = traced, traced.interface
            return self._traces[autocast]

    def _catch_up(self, call: Call | None = None) -> None:
        if not (traced := self._trace()).is_current():
            self._trace(stale=traced)
        self._choices.clear()

    def _flatten(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Sequence[Any]:
        return (self._interface or self._trace().interface).flatten(args, kwargs)

    def _choose(self, flat: Sequence[Any], fingerprints: Sequence[Hashable]) -> Choice:
        with collecting_rarely():
            traced = self._traces.get(current_autocast()) or self._trace()
            variant = traced.variant_for(flat, fingerprints)
        finish = variant.filled.replay if variant.filled else None
        admission = traced.admission(variant)
        return Choice(variant.executable, variant.arguments, variant.results, variant.flat_places, finish, admission)

    def _for_example(self) -> Executable:
        return self._prepared(*self._examples())[0]

    def save(self, path: str | os.PathLike[str]) -> None:
        traces = {}
        for autocast in list(self._traces) or [current_autocast()]:
            with saving.under_autocast(autocast):
                self._catch_up()
                traces[autocast] = self._trace()
        saving.save(path, traces, self._examples(), self._options)
