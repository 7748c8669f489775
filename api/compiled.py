"""`fxdnn.compile`."""

from __future__ import annotations

import io
import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch.export import ExportedProgram

from fxdnn.calls.model import CompiledModel
from fxdnn.calls.traced import Traced, Variant, current_autocast
from fxdnn.dialects.support.errors import FxdnnError
from fxdnn.executable import Build
from fxdnn.extensions import load_torch_modules
from fxdnn.frontend.capture import export
from fxdnn.frontend.capture.examples import Examples
from fxdnn.frontend.python_state.live_state import tracing
from fxdnn.frontend.torch_internals import picklable_shapes
from fxdnn.options import Options, parse_options
from fxdnn.pipeline import check_names
from fxdnn.runtime.weights.cache import WeightsChanged
from fxdnn.saved import saving

_MAX_TRACES_IN_A_CALL = 4


class LiveModel(CompiledModel):
    """It follows the model that it was made from, and traces it again when that changes."""

    def __init__(
        self,
        model: torch.nn.Module | ExportedProgram | Callable[..., Any],
        args: tuple[Any, ...],
        kwargs: dict[str, Any],
        dynamic_shapes: Any,
        options: Options,
    ) -> None:
        self.__setstate__((model, Examples(args, kwargs), dynamic_shapes, options))
        self._compile_for(args, kwargs)

    def __getstate__(self) -> tuple[Any, ...]:
        """A copy has its own copy of the model, and compiles it when it is first called."""
        source: Any = self._source
        if isinstance(source, ExportedProgram):
            torch.export.save(source, source := io.BytesIO())
        return source, self._examples, picklable_shapes(self._dynamic_shapes), self._options

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        source, self._examples, self._dynamic_shapes, self._options = state
        self._source = torch.export.load(io.BytesIO(source.getvalue())) if isinstance(source, io.BytesIO) else source
        is_model = isinstance(self._source, torch.nn.Module | ExportedProgram)
        self._model = self._source if is_model else export.as_module(self._source)
        self._traces: dict[torch.dtype | None, Traced] = {}
        self._latest: Traced | None = None

    def _compile_for(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Variant:
        self._latest = traced = self._current_trace()
        return traced.variant_for(traced.interface.flatten(args, kwargs), traced.state.weights() or [])

    def _trace(self, stale: Traced | None = None) -> Traced:
        """The trace for the present autocast state. A module is traced again for each; a program cannot be."""
        with tracing():
            autocast = current_autocast()
            if self._traces.get(autocast) is stale:
                load_torch_modules()
                if isinstance(self._model, ExportedProgram):
                    self._traces[autocast] = Traced(self._model, None, None, self._options)
                else:
                    args, kwargs = self._examples.for_tracing(self._model, self._dynamic_shapes)
                    program, run = export.trace(self._model, args, kwargs, self._dynamic_shapes)
                    self._traces[autocast] = Traced(program, run, self._model, self._options, self._dynamic_shapes)
            return self._traces[autocast]

    def _current_trace(self) -> Traced:
        traced = self._trace()
        return traced if traced.is_current() else self._trace(stale=traced)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        traced = self._traces.get(current_autocast()) or self._trace()
        flat = traced.interface.flatten(args, kwargs)
        for _ in range(_MAX_TRACES_IN_A_CALL):
            if (weights := traced.state.weights()) is not None:
                self._latest = traced
                try:
                    return traced.run(flat, weights)
                except WeightsChanged:
                    pass  # Raised before anything ran: the model was converted, and is traced again.
            traced = self._trace(stale=traced)
        raise FxdnnError(
            "what the model reads keeps changing while it is traced, perhaps in another thread; "
            'pass such values as tensors, or use torch.compile(model, backend="fxdnn")'
        )

    def _latest_build(self) -> Build:
        latest = (self._latest and self._latest.latest) or self._compile_for(*self._examples())
        return latest.executable.build()

    def _build_for(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Build, list[Any]]:
        traced = self._current_trace()
        flat = traced.interface.flatten(args, kwargs)
        variant = traced.variant_for(flat, traced.state.weights() or [])
        arguments = [*(variant.state.weights() or []), *traced.interface.inputs(flat), *variant.held]
        return variant.executable.build(), arguments

    def save(self, path: str | os.PathLike[str]) -> None:
        traces = {}
        for autocast in list(self._traces) or [current_autocast()]:
            with saving.under_autocast(autocast):
                traces[autocast] = self._current_trace()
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
