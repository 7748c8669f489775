"""One exported program, and its compilations for the strides that calls bring."""

from __future__ import annotations

import math
import threading
from collections import deque
from collections.abc import Hashable, Sequence
from typing import Any

import torch
from torch.export import ExportedProgram

from fxdnn.calls.interface import MAX_REMEMBERED_CALLS, Interface, signature_of
from fxdnn.dialects.functions import MAIN, Hints, functions
from fxdnn.dialects.support.errors import FxdnnError
from fxdnn.dialects.support.locks import may_lock
from fxdnn.executable import Executable
from fxdnn.frontend.capture import export, exported, size_one
from fxdnn.frontend.capture.input_layouts import is_laid_out_alike, where_strides_show
from fxdnn.frontend.importer.fast_paths import compared_inputs
from fxdnn.frontend.python_state.live_state import LiveState, tracing
from fxdnn.frontend.python_state.side_effects import Run
from fxdnn.frontend.torch_internals import pytree
from fxdnn.options import Options
from fxdnn.runtime.executor.program import fingerprint
from fxdnn.runtime.weights.cache import WeightsChanged

_MAX_VARIANTS = 32


class Variant:
    """The program imported for one layout of its arguments, and with the symbols in `static` fixed."""

    executable: Executable

    def __init__(self, traced: Traced, flat: Sequence[Any], weights: list[Any], static: frozenset[str]) -> None:
        self.state, self.static, self.returns = traced.state, static, traced.program.call_spec.out_spec
        state = dict(zip(self.state.names, weights, strict=True))
        with tracing():
            imported = exported.import_exported(traced.program, flat, state, static=static)
        self.imported, self.assemble, self.held = imported.module, imported.assemble, imported.held
        self.signature, self._formats = signature_of(self.imported), imported.memory_formats
        self.twins = traced.twins(flat)
        self._holds_at: dict[frozenset[str], bool] = {}

    def fits(self, weights: list[Any], inputs: Sequence[Any]) -> bool:
        """Whether it is right for these arguments as they are. The weights are checked when it runs."""
        args, indices = [*weights, *inputs, *self.held], range(len(weights), len(weights) + len(inputs))
        distinct = self.signature.distinct(indices, map(fingerprint, inputs))
        symbols = self.signature.match(args, distinct)
        if symbols is None or 0 in symbols.values() or not self.signature.fits_exactly(args, symbols, distinct):
            return False
        if any(exported.memory_format(args[index]) != self._formats[index - len(weights)] for index in distinct):
            return False
        ones = frozenset(name for name, size in symbols.items() if size == 1)
        if ones and ones not in self._holds_at:
            self._holds_at[ones] = size_one.holds_at(self.imported, symbols)
        return not ones or self._holds_at[ones]


def _current(state: LiveState) -> list[Any]:
    """The weights of a trace for other sizes, which may have read what the first trace did not."""
    if (weights := state.weights()) is None:
        raise WeightsChanged("the model changed after it was traced")
    return weights


def current_autocast() -> torch.dtype | None:
    return torch.get_autocast_dtype("cpu") if torch.is_autocast_enabled("cpu") else None


class Traced:
    def __init__(
        self,
        program: ExportedProgram,
        run: Run | None,
        model: torch.nn.Module | None,
        options: Options,
        dynamic_shapes: Any = None,
    ) -> None:
        self.program, self._model, self._options, self._dynamic_shapes = program, model, options, dynamic_shapes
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
        self._chosen: dict[Hashable, Variant] = {}
        self._lock = threading.Lock()
        self.latest: Variant | None = None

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

    def variant_for(self, flat: Sequence[Any], weights: list[Any]) -> Variant:
        self.interface.require_fixed_values(flat)
        key = (*map(fingerprint, self.interface.inputs(flat)), self.twins(flat) if self._compared else ())
        variant = self._chosen.get(key)
        if variant is None:
            with may_lock(), self._lock:
                variant = self._choose(flat, weights)
                if len(self._chosen) >= MAX_REMEMBERED_CALLS:
                    self._chosen.clear()
                self._chosen[key] = variant
        self.latest = variant
        return variant

    def run(self, flat: Sequence[Any], weights: list[Any]) -> Any:
        variant = self.variant_for(flat, weights)
        if variant.state is not self.state:
            weights = _current(variant.state)
        outputs = variant.assemble(variant.executable([*weights, *self.interface.inputs(flat), *variant.held]))
        return outputs[0] if variant.returns.is_leaf() else pytree.tree_unflatten(outputs, variant.returns)

    def _choose(self, flat: Sequence[Any], weights: list[Any]) -> Variant:
        inputs = self.interface.inputs(flat)
        distinct = self._admitted.distinct(range(len(inputs)), map(fingerprint, inputs))
        symbols = self._admitted.bind(inputs, {}, distinct)
        if self._model is None and (condition := self.broken_guard(flat)):
            raise FxdnnError(f"the program was exported for arguments where {condition}, and these differ")
        own = symbols if self._admitted is self._declared else self._declared.match(inputs)
        if (
            own is not None
            and (self._model is None or self._was_traced_for(flat, inputs, distinct))
            and (found := self._own_variant(flat, weights, own))
        ):
            if self._model is None:
                self._require_exported_layouts(found, inputs, len(weights))
            return found
        assert self._model is not None
        for other in self._others:
            if (
                (known := other._declared.match(inputs)) is not None
                and other._was_traced_for(flat, inputs, range(len(inputs)))
                and (found := other._own_variant(flat, _current(other.state), known))
            ):
                return found
        if min(symbols.values(), default=2) >= 2:
            (args, kwargs), shapes = self.interface.nesting.unflatten(flat), self._dynamic_shapes
        else:
            args, kwargs, shapes = export.arguments_like(self.program, self._model, flat)
        with tracing():
            other = Traced(*export.trace(self._model, args, kwargs, shapes), self._model, self._options)
        self._remember(self._others, other)
        found = other._own_variant(flat, other.state.weights() or [], other._declared.bind(inputs, {}))
        assert found is not None
        return found

    def _require_exported_layouts(self, variant: Variant, inputs: Sequence[Any], first: int) -> None:
        unlike = [i for i, type in enumerate(self._declared.types) if not is_laid_out_alike(type, inputs[i])]
        shown = where_strides_show(functions(variant.imported)[MAIN]) if unlike else {}
        for index in unlike:
            if what := shown.get(first + index):
                raise FxdnnError(
                    f"argument '{self._declared.names[index]}' has the strides {list(inputs[index].stride())}, unlike "
                    f"the exported example, and the program {what}. Export keeps no contiguous() that its example "
                    "did not need: pass a tensor laid out as the example, or compile the module itself"
                )

    def _remember(self, kept: deque[Any], new: Any) -> None:
        if len(kept) == kept.maxlen:
            self._chosen.clear()
        kept.append(new)

    def _was_traced_for(self, flat: Sequence[Any], inputs: Sequence[Any], only: Sequence[int]) -> bool:
        alike = all(is_laid_out_alike(self._declared.types[index], inputs[index]) for index in only)
        return alike and not self.broken_guard(flat)

    def _own_variant(self, flat: Sequence[Any], weights: list[Any], symbols: dict[str, Any]) -> Variant | None:
        """None if a size of 1 needs a trace of its own: this one may hold what the model read of a shape there."""
        inputs, sizes = self.interface.inputs(flat), Hints(symbols)
        # The symbols that a program must have fixed, since its ops have other shapes at these sizes.
        fixed = frozenset().union(*(test.symbols for test in self._assumptions if not test.evaluate(sizes)))
        alike = (variant for variant in self._variants if variant.twins == self.twins(flat))
        found = next((v for v in alike if fixed <= v.static and v.fits(weights, inputs)), None)
        if found is not None:
            return found
        if not self._has_traced_types(weights):
            # The trace holds the old weights' sizes as constants, and a new variant would not notice.
            raise WeightsChanged("a weight's shape, dtype or strides changed after the model was traced")
        # Tracing takes for granted that no size is 0 or 1, and may find more conditions.
        limits = (2, math.inf) if self._variants else (1, 2, math.inf)
        for static in dict.fromkeys(fixed.union(s for s in symbols if symbols[s] < limit) for limit in limits):
            if self._model is not None and any(symbols.get(name) == 1 for name in static):
                return None
            found = Variant(self, flat, weights, static)
            if found.fits(weights, inputs):
                break
        assert found is not None
        found.executable = Executable(found.imported, self._options)
        self._remember(self._variants, found)
        return found
