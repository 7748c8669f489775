"""One exported program, and its compilations for the strides that calls bring."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Callable, Hashable, Sequence
from itertools import count
from typing import Any

import torch
from torch.export import ExportedProgram

from fxdnn.calls.interface import Interface
from fxdnn.calls.specialization import Specialization, choose, signature_of
from fxdnn.dialects.functions import MAIN, Hints, functions
from fxdnn.dialects.support.errors import FxdnnError
from fxdnn.dialects.support.sizes import Bindings
from fxdnn.executable import Executable
from fxdnn.frontend.capture import export, exported, size_one
from fxdnn.frontend.capture.input_layouts import where_strides_show
from fxdnn.frontend.capture.like_layouts import is_laid_out_alike
from fxdnn.frontend.importer.fast_paths import compared_inputs
from fxdnn.frontend.python_state.live_state import LiveState
from fxdnn.frontend.python_state.side_effects import Run
from fxdnn.frontend.python_state.tracing import tracing
from fxdnn.frontend.torch_internals import pytree
from fxdnn.options import Options
from fxdnn.runtime.executor.program import fingerprint
from fxdnn.runtime.weights.cache import WeightsChanged

_MAX_VARIANTS = 32


def _weights(state: LiveState) -> list[Any]:
    """A call answers the error by tracing again, so only one that follows a fresh trace reaches the user."""
    if (weights := state.weights()) is None:
        raise WeightsChanged("what the model reads changed as soon as it was traced; pass such values as tensors")
    return weights


class Variant(Specialization):
    """The program imported for one layout of its arguments, and with the symbols in `static` fixed."""

    executable: Executable

    def __init__(self, traced: Traced, flat: Sequence[Any], weights: list[Any], static: frozenset[str]) -> None:
        self._state, self._interface, self._returns = traced.state, traced.interface, traced.program.call_spec.out_spec
        state = dict(zip(self._state.names, weights, strict=True))
        with tracing():
            imported = exported.import_exported(traced.program, flat, state, static=static)
        places = dict(zip(self._interface.variable, count(len(weights))))
        super().__init__(imported.module, list(places.values()))
        self.static, self.twins = static, traced.twins(flat)
        self.filled = traced.state.filled
        self.flat_places = list(map(places.get, range(len(flat))))
        self._assemble, self._held = imported.assemble, imported.held
        self._formats = dict(zip(self.places, imported.memory_formats, strict=True))
        self._holds_at: dict[frozenset[str], bool] = {frozenset(): True}

    def _holds(self, symbols: Bindings, inputs: dict[int, Any]) -> bool:
        if 0 in symbols.values() or any(exported.memory_format(inputs[at]) != self._formats[at] for at in inputs):
            return False
        ones = frozenset(name for name, size in symbols.items() if size == 1)
        if ones not in self._holds_at:
            self._holds_at[ones] = size_one.holds_at(self.module, symbols)
        return self._holds_at[ones]

    def arguments(self, flat: Sequence[Any]) -> list[Any]:
        """Those of `@main`. Reading the weights also checks the Python state that the trace read."""
        return [*_weights(self._state), *self._interface.checked_inputs(flat), *self._held]

    def results(self, values: list[Any]) -> Any:
        outputs = self._assemble(values)
        return outputs[0] if self._returns.is_leaf() else pytree.tree_unflatten(outputs, self._returns)


class Traced:
    def __init__(
        self,
        program: ExportedProgram,
        run: Run | None,
        model: torch.nn.Module | None,
        options: Options,
        forget: Callable[[], None],
        dynamic_shapes: Any = None,
    ) -> None:
        """`forget` is called when a variant is dropped, for whoever remembers variants to let go of them."""
        self.program, self._model, self._options, self._dynamic_shapes = program, model, options, dynamic_shapes
        self._forget = forget
        with tracing():
            self.state = LiveState(model, exported.state_of(program), run)
            self._traced_weights = list(map(fingerprint, self.state.weights() or []))
        self.interface = Interface(program)
        self._declared = self._admitted = self.interface.signature
        if model is not None and (axes := export.open_axes(program, model, dynamic_shapes)):
            self._admitted = signature_of(exported.declaration(program, axes))
        self.broken_guard = exported.broken_guard(program)
        self._compared = compared_inputs(program, [name for name, _ in self.interface.recorded])
        self._assumptions = size_one.assumptions(program)
        if model is not None:
            # Only now: PyTorch builds the guards from the example.
            exported.release(program, self.state.in_module)
        self._others: deque[Traced] = deque(maxlen=_MAX_VARIANTS)
        """Traces of the same module, for arguments at which this one may be wrong."""
        self._variants: deque[Variant] = deque(maxlen=_MAX_VARIANTS)

    def is_current(self) -> bool:
        """Whether the model is still as it was traced, but for the values of its weights."""
        weights = self.state.weights()
        others = (other.is_current() for other in list(self._others))
        return weights is not None and self._has_traced_types(weights) and all(others)

    def _has_traced_types(self, weights: list[Any]) -> bool:
        return list(map(fingerprint, weights)) == self._traced_weights

    def twins(self, flat: Sequence[Any]) -> tuple[bool, ...]:
        """For each group of arguments where it matters, whether they are one tensor."""
        return tuple(all(flat[index] is flat[group[0]] for index in group) for group in self._compared)

    def variant_for(self, flat: Sequence[Any], fingerprints: Sequence[Hashable]) -> Variant:
        """One of this trace or of another, which is made and compiled if need be. For one thread at a time."""
        _weights(self.state)  # A stale trace must not refuse the arguments.
        inputs, fingerprints = self.interface.checked_inputs(flat), self.interface.inputs(fingerprints)
        distinct = self._admitted.distinct(range(len(inputs)), fingerprints)
        symbols = self._admitted.bind(inputs, {}, distinct)
        if self._model is None:
            if condition := self.broken_guard(flat):
                raise FxdnnError(f"the program was exported for arguments where {condition}, and these differ")
            found = self._own_variant(flat, fingerprints, symbols)
            assert found is not None
            self._require_exported_layouts(found, inputs)
            return found
        for traced in (self, *self._others):
            is_bound = traced._declared is self._admitted
            if (
                (known := symbols if is_bound else traced._declared.match(inputs)) is not None
                and traced._was_traced_for(flat, inputs, distinct if traced is self else range(len(inputs)))
                and (found := traced._own_variant(flat, fingerprints, known))
            ):
                return found
        if min(symbols.values(), default=2) >= 2:
            (args, kwargs), shapes = self.interface.nesting.unflatten(flat), self._dynamic_shapes
        else:
            args, kwargs, shapes = export.arguments_like(self.program, self._model, flat)
        with tracing():
            other = Traced(*export.trace(self._model, args, kwargs, shapes), self._model, self._options, self._forget)
        self._remember(self._others, other)
        found = other._own_variant(flat, fingerprints, other._declared.bind(inputs, {}))
        assert found is not None
        return found

    def _require_exported_layouts(self, variant: Variant, inputs: Sequence[Any]) -> None:
        unlike = [i for i, type in enumerate(self._declared.types) if not is_laid_out_alike(type, inputs[i])]
        shown = where_strides_show(functions(variant.module)[MAIN]) if unlike else {}
        for index in unlike:
            if what := shown.get(variant.places[index]):
                raise FxdnnError(
                    f"argument '{self._declared.names[index]}' has the strides {list(inputs[index].stride())}, unlike "
                    f"the exported example, and the program {what}. Export keeps no contiguous() that its example "
                    "did not need: pass a tensor laid out as the example, or compile the module itself"
                )

    def _remember(self, kept: deque[Any], new: Any) -> None:
        if len(kept) == kept.maxlen:
            self._forget()
        kept.append(new)

    def _was_traced_for(self, flat: Sequence[Any], inputs: Sequence[Any], only: Sequence[int]) -> bool:
        alike = all(is_laid_out_alike(self._declared.types[index], inputs[index]) for index in only)
        return alike and not self.broken_guard(flat)

    def _own_variant(self, flat: Sequence[Any], fingerprints: Sequence[Hashable], symbols: Bindings) -> Variant | None:
        """None if a size of 1 needs a trace of its own: this one may hold what the model read of a shape there."""
        inputs, sizes = self.interface.inputs(flat), Hints(symbols)
        # The symbols that a program must have fixed, since its ops have other shapes at these sizes.
        fixed = frozenset().union(*(test.symbols for test in self._assumptions if not test.evaluate(sizes)))
        twins = self.twins(flat)
        alike = (variant for variant in self._variants if variant.twins == twins and fixed <= variant.static)
        if found := choose(alike, inputs, fingerprints):
            return found
        if not self._has_traced_types(weights := _weights(self.state)):
            # The trace holds the old weights' sizes as constants, and a new variant would not notice.
            raise WeightsChanged("a weight's shape, dtype or strides changed after the model was traced")
        # Tracing takes for granted that no size is 0 or 1, and may find more conditions.
        limits = (2, math.inf) if self._variants else (1, 2, math.inf)
        for static in dict.fromkeys(fixed.union(s for s in symbols if symbols[s] < limit) for limit in limits):
            if self._model is not None and any(symbols.get(name) == 1 for name in static):
                return None
            found = Variant(self, flat, weights, static)
            if found.admits(inputs, fingerprints):
                break
        assert found is not None
        found.executable = Executable(found.module, self._options)
        self._remember(self._variants, found)
        return found
