"""One exported program, and its compilations for the strides that calls bring."""

from __future__ import annotations

import threading
from collections.abc import Callable, Collection, Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch.export import ExportedProgram

from fxdnn.dialects.errors import FxdnnError
from fxdnn.dialects.functions import MAIN, functions
from fxdnn.executable import Executable
from fxdnn.frontend import exported
from fxdnn.frontend.state import LiveState
from fxdnn.frontend.torch_internals import pytree
from fxdnn.options import Options
from fxdnn.runtime.arguments import Signature
from fxdnn.runtime.program import fingerprint

_MAX_REMEMBERED_CALLS = 4096


@dataclass(frozen=True)
class Variant:
    executable: Executable
    signature: Signature
    assemble: Callable[[list[Any]], Any]
    held: list[Any]
    returns: pytree.TreeSpec
    state: LiveState


def current_autocast() -> torch.dtype | None:
    return torch.get_autocast_dtype("cpu") if torch.is_autocast_enabled("cpu") else None


class Traced:
    def __init__(
        self, program: ExportedProgram, model: torch.nn.Module | None, options: Options, dynamic_shapes: Any = None
    ) -> None:
        self.program, self._model, self._options, self._dynamic_shapes = program, model, options, dynamic_shapes
        self.state = LiveState(model, exported.state_of(program))
        self._inputs = exported.user_inputs(program)
        self._variable = [index for index, (_, example) in enumerate(self._inputs) if exported.is_variable(example)]
        self._arguments, keywords = program.call_spec.in_spec.children()
        self._keywords = list(keywords.context)
        self._is_flat = not self._keywords and all(child.is_leaf() for child in self._arguments.children())
        declaration = exported.declaration(program)
        self._declared = Signature(functions(declaration)[MAIN], declaration)
        self.broken_guard = exported.broken_guard(program)
        if model is not None:
            # Only now: PyTorch builds the guards from the example.
            exported.release(program, self.state.in_module)
        self._others: list[Traced] = []
        """Traces of the same module, for arguments at which this one may be wrong."""
        self._variants: list[Variant] = []
        self._chosen: dict[Hashable, Variant] = {}
        self._lock = threading.Lock()
        self.latest: Variant | None = None

    def flatten(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Sequence[Any]:
        if self._is_flat and not kwargs and len(args) == len(self._inputs):
            return args
        if len(args) != self._arguments.num_children or kwargs.keys() != set(self._keywords):
            raise FxdnnError(
                f"expected {self._arguments.num_children} positional argument(s) and the keywords {self._keywords}, "
                f"as in the example, but got {len(args)} and {list(kwargs)}"
            )
        try:
            return self.program.call_spec.in_spec.flatten_up_to((args, {key: kwargs[key] for key in self._keywords}))
        except ValueError as error:
            raise FxdnnError(f"the arguments are not nested as the example's: {str(error)[:200]}") from None

    def variant_for(self, flat: Sequence[Any], weights: list[Any]) -> Variant:
        key = tuple(map(fingerprint, flat))
        variant = self._chosen.get(key)
        if variant is None:
            with self._lock:
                variant = self._choose(flat, weights)
                if len(self._chosen) >= _MAX_REMEMBERED_CALLS:
                    self._chosen.clear()
                self._chosen[key] = variant
        self.latest = variant
        return variant

    def run(self, flat: Sequence[Any], weights: list[Any]) -> Any:
        variant = self.variant_for(flat, weights)
        if variant.state is not self.state:
            weights = variant.state.weights() or []
        inputs = flat if len(flat) == len(self._variable) else map(flat.__getitem__, self._variable)
        outputs = variant.assemble(variant.executable([*weights, *inputs, *variant.held]))
        return outputs[0] if variant.returns.is_leaf() else pytree.tree_unflatten(outputs, variant.returns)

    def _choose(self, flat: Sequence[Any], weights: list[Any]) -> Variant:
        for (name, example), value in zip(self._inputs, flat, strict=True):
            if not exported.is_variable(example) and repr(value) != repr(example):
                shown = "a tensor" if isinstance(value, torch.Tensor) else repr(value)[:80]
                raise FxdnnError(f"argument '{name}' is {shown}, but the model was compiled for {example!r}")
        symbols = self._declared.bind([flat[index] for index in self._variable], {})
        if self._model is None and (condition := self.broken_guard(flat)):
            raise FxdnnError(f"the program was exported for arguments where {condition}, and these differ")
        if self._model is None or self._is_right_for(flat):
            return self._own_variant(flat, weights)
        other = next((other for other in self._others if other._is_right_for(flat)), None)
        if other is None:
            # Export refuses to call a size of 0 or 1 dynamic.
            dynamic_shapes = self._dynamic_shapes if min(symbols.values(), default=2) >= 2 else None
            args, kwargs = self.program.call_spec.in_spec.unflatten(flat)
            other = Traced(exported.export(self._model, args, kwargs, dynamic_shapes), self._model, self._options)
            self._others.append(other)
        return other._own_variant(flat, other.state.weights() or [])

    def _is_right_for(self, flat: Sequence[Any]) -> bool:
        return (
            self._declared.accepts([flat[index] for index in self._variable])
            and all(exported.is_laid_out_alike(self._inputs[index][1], flat[index]) for index in self._variable)
            and not self.broken_guard(flat)
        )

    def _own_variant(self, flat: Sequence[Any], weights: list[Any]) -> Variant:
        inputs = [flat[index] for index in self._variable]
        symbols = self._declared.bind(inputs, {})

        def fits(variant: Variant) -> bool:
            return variant.signature.accepts_exactly([*weights, *inputs, *variant.held])

        found = next(filter(fits, self._variants), None)
        if found is None:
            # A symbolic program takes for granted that no size is 0 or 1, and tracing may find more conditions.
            found = self._compile(flat, weights, static=[name for name, size in symbols.items() if size < 2])
            if symbols and not fits(found):
                found = self._compile(flat, weights, static=symbols)
            self._variants.append(found)
        return found

    def _compile(self, flat: Sequence[Any], weights: list[Any], *, static: Collection[str]) -> Variant:
        state = dict(zip(self.state.names, weights, strict=True))
        imported = exported.import_exported(self.program, flat, state, static=static)
        signature = Signature(functions(imported.module)[MAIN], imported.module)
        executable = Executable(imported.module, self._options)
        return Variant(
            executable, signature, imported.assemble, imported.held, self.program.call_spec.out_spec, self.state
        )
