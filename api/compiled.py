"""`fxdnn.compile`."""

from __future__ import annotations

import io
import os
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any

import torch
from torch.export import ExportedProgram

from fxdnn.calls.interface import Interface
from fxdnn.calls.model import Choice, CompiledModel, current_autocast
from fxdnn.calls.traced import Traced
from fxdnn.dialects.support.errors import FxdnnError
from fxdnn.executable import Executable
from fxdnn.extensions import load_torch_modules
from fxdnn.frontend.capture import export
from fxdnn.frontend.capture.examples import Examples
from fxdnn.frontend.python_state.tracing import tracing
from fxdnn.frontend.torch_internals import picklable_shapes
from fxdnn.options import Options, parse_options
from fxdnn.pipeline import check_names
from fxdnn.saved import saving


class LiveModel(CompiledModel):
    """It follows the model that it was made from, and traces it again when that changes."""

    _FOLLOWS_A_MODEL = True

    def __init__(
        self,
        model: torch.nn.Module | ExportedProgram | Callable[..., Any],
        args: tuple[Any, ...],
        kwargs: dict[str, Any],
        dynamic_shapes: Any,
        options: Options,
    ) -> None:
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
        is_model = isinstance(self._source, torch.nn.Module | ExportedProgram)
        self._model = self._source if is_model else export.as_module(self._source)
        self._traces: dict[torch.dtype | None, Traced] = {}
        self._interface: Interface | None = None
        """That of any trace, since all nest their arguments as the example does."""

    def _trace(self, stale: Traced | None = None) -> Traced:
        """The trace for the present autocast state. A module is traced again for each; a program cannot be."""
        with tracing():
            autocast, forget = current_autocast(), self._choices.clear
            if self._traces.get(autocast) is stale:
                load_torch_modules()
                if isinstance(self._model, ExportedProgram):
                    traced = Traced(self._model, None, None, self._options, forget)
                else:
                    args, kwargs = self._examples.for_tracing(self._model, self._dynamic_shapes)
                    program, run = export.trace(self._model, args, kwargs, self._dynamic_shapes)
                    traced = Traced(program, run, self._model, self._options, forget, self._dynamic_shapes)
                self._traces[autocast], self._interface = traced, traced.interface
            return self._traces[autocast]

    def _catch_up(self) -> None:
        if not (traced := self._trace()).is_current():
            self._trace(stale=traced)
        self._choices.clear()

    def _flatten(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Sequence[Any]:
        return (self._interface or self._trace().interface).flatten(args, kwargs)

    def _choose(self, flat: Sequence[Any], fingerprints: Sequence[Hashable]) -> Choice:
        variant = (self._traces.get(current_autocast()) or self._trace()).variant_for(flat, fingerprints)
        return Choice(variant.executable, variant.arguments, variant.results, variant.flat_places)

    def _for_example(self) -> Executable:
        return self._prepared(*self._examples())[0]

    def save(self, path: str | os.PathLike[str]) -> None:
        traces = {}
        for autocast in list(self._traces) or [current_autocast()]:
            with saving.under_autocast(autocast):
                self._catch_up()
                traces[autocast] = self._trace()
        saving.save(path, traces, self._model, self._examples(), self._options)


def compile(
    model: torch.nn.Module | ExportedProgram | Callable[..., Any],
    example_args: Sequence[Any] | torch.Tensor = (),
    example_kwargs: Mapping[str, Any] | None = None,
    *,
    dynamic_shapes: Any = None,
    **options: Any,
) -> CompiledModel:
    """Compiles a module, a function or an exported program for inputs like the examples.

    `dynamic_shapes` is as for `torch.export.export`, and `options` are the fields of `fxdnn.Options`.
    """
    parsed = parse_options(options)
    check_names(parsed)
    load_torch_modules()
    if not isinstance(example_args, torch.Tensor | tuple | list):
        raise FxdnnError(f"example_args must be a tuple of arguments, not a {type(example_args).__name__}")
    if not isinstance(example_kwargs, Mapping | None):
        raise FxdnnError(
            f"example_kwargs must be a dict, not a {type(example_kwargs).__name__}; "
            "give the positional arguments as one tuple"
        )
    args = (example_args,) if isinstance(example_args, torch.Tensor) else tuple(example_args)
    kwargs = dict(example_kwargs or {})
    if isinstance(model, ExportedProgram):
        if dynamic_shapes is not None:
            raise FxdnnError("an exported program has its shapes already; give dynamic_shapes to torch.export.export")
        if not args and not kwargs and model.example_inputs is not None:
            args, kwargs = model.example_inputs
    elif not callable(model):
        raise FxdnnError(f"compile takes a module, a function or an exported program, not a {type(model).__name__}")
    return LiveModel(model, args, kwargs, dynamic_shapes, parsed)
