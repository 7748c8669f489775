"""One exported program, and its variants for the sizes and strides that calls or a saved model need."""

from __future__ import annotations

import copy
import math
from collections import deque
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import count
from typing import Any

import torch
from torch.export import ExportedProgram

from fxdnn.calls.conditions import conditions
from fxdnn.calls.interface import Interface
from fxdnn.calls.probes import Probes
from fxdnn.calls.specialization import Admission, Specialization, choose, signature_of
from fxdnn.dialects import fx
from fxdnn.dialects.functions import CONDITIONS, MAIN, Hints, functions
from fxdnn.dialects.support.errors import FxdnnError
from fxdnn.dialects.support.literals import LiteralAttr
from fxdnn.dialects.support.sizes import Bindings
from fxdnn.executable import Executable
from fxdnn.frontend.capture import export, exported, size_one
from fxdnn.frontend.capture.input_layouts import where_strides_show
from fxdnn.frontend.capture.like_layouts import is_laid_out_alike
from fxdnn.frontend.importer.fast_paths import compared_inputs
from fxdnn.frontend.importer.graphs import Imported
from fxdnn.frontend.python_state.live_state import LiveState
from fxdnn.frontend.python_state.side_effects import Run
from fxdnn.frontend.python_state.tracing import tracing
from fxdnn.frontend.torch_internals import lazy_view, pytree, quiet_fakes
from fxdnn.options import Options
from fxdnn.runtime.executor.program import fingerprint
from fxdnn.runtime.weights.cache import WeightsChanged

_MAX_VARIANTS = 32
_MAX_AHEAD = 4
"""Variants made for the first call: enough for two sizes that may each be 1."""


def _weights(state: LiveState) -> list[Any]:
    """A call answers the error by tracing again, so only one that follows a fresh trace reaches the user."""
    if (weights := state.weights()) is None:
        raise WeightsChanged("what the model reads changed as soon as it was traced; pass such values as tensors")
    return weights


class Variant(Specialization):
    """The program imported for one layout of its arguments, and with the symbols in `static` fixed."""

    def __init__(self, traced: Traced, flat: Sequence[Any], static: frozenset[str]) -> None:
        self.program, self._guard, self._options = traced.program, traced.broken_guard, traced.options
        self._state, self._interface, self._returns = traced.state, traced.interface, traced.program.call_spec.out_spec
        self.static, self.twins, self._is_saved = static, traced.twins(flat), traced.is_saved
        self.imported = self.import_for(flat)
        places = dict(zip(self._interface.variable, count(len(self._state.names))))
        super().__init__(self.imported.module, list(places.values()))
        self.filled = traced.state.filled
        self.flat_places = list(map(places.get, range(len(flat))))
        self.made_for = list(map(fingerprint, self._interface.inputs(flat)))
        self._assemble, self._held = self.imported.assemble, self.imported.held
        self._formats = dict(zip(self.places, self.imported.memory_formats, strict=True))

    def state(self) -> tuple[dict[str, Any], dict[str, Any]]:
        """The weights by name. A file holds no lazy conjugate or negation, so also the views that make those."""
        state = dict(zip(self._state.names, _weights(self._state), strict=True))
        views = {name: view for name, value in state.items() if self._is_saved and (view := lazy_view(value))}
        # Each such view undoes itself.
        return state | {name: view(state[name]) for name, view in views.items()}, views

    def import_for(self, flat: Sequence[Any]) -> Imported:
        state, views = self.state()
        with tracing():
            return exported.import_exported(
                self.program, flat, state, static=self.static, guard=self._guard, views=views
            )

    @cached_property
    def executable(self) -> Executable:
        return Executable(self.module, self._options)

    def _holds(self, symbols: Bindings, inputs: dict[int, Any]) -> bool:
        has_formats = all(exported.memory_format(inputs[at]) == self._formats[at] for at in inputs)
        return has_formats and super()._holds(symbols, inputs)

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
        self.program, self._model, self.options, self._dynamic_shapes = program, model, options, dynamic_shapes
        self._forget = forget
        with tracing():
            self.state = LiveState(model, exported.state_of(program), run)
            self._traced_weights = list(map(fingerprint, self.state.weights() or []))
        self.interface = Interface(program)
        self._declared = self.interface.signature
        axes = export.open_axes(program, model, dynamic_shapes) if model is not None else {}
        self._allowed = exported.declaration(program, axes)
        self._admitted = signature_of(self._allowed) if axes else self._declared
        self.broken_guard = exported.broken_guard(program)
        self._compared = compared_inputs(program, [name for name, _ in self.interface.recorded])
        self._assumptions = size_one.assumptions(program)
        if model is not None:
            # Only now: PyTorch builds the guards from the example.
            exported.release(program, self.state.in_module)
        self._others: deque[Traced] = deque(maxlen=_MAX_VARIANTS)
        """Traces of the same module, for arguments at which this one may be wrong."""
        self._variants: deque[Variant] = deque(maxlen=_MAX_VARIANTS)
        self.ahead: list[Variant] = []
        """The first call's variant, and those for the other sizes that take the same branches."""
        self.is_saved = False

    def for_saving(self, example: Sequence[Any]) -> Traced:
        """A copy that compiles nothing, and whose variants do not depend on the calls so far."""
        fresh, made_for = copy.copy(self), list(map(fingerprint, self.interface.inputs(example)))
        has_views = any(map(lazy_view, _weights(self.state)))
        kept = (
            variant
            for variant in list(self._variants)
            if variant.made_for == made_for and not has_views
            # That op stands for the values that the weights had.
            if not any(isinstance(op, fx.SymmetricOp) for op in variant.module.walk())
        )
        fresh._variants, fresh._others = deque(kept, _MAX_VARIANTS), deque(maxlen=_MAX_VARIANTS)
        fresh.ahead, fresh.is_saved = [], True
        return fresh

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
        """One of this trace or of another, which is made if need be. For one thread at a time."""
        found = self._find(flat, fingerprints)
        if not self.ahead:
            self.ahead = self._with_its_kin(found, flat)
            for variant in () if self.is_saved else self.ahead:
                _ = variant.executable
        return found

    def admission(self, variant: Variant) -> Admission:
        # Another trace does not know the declared ranges, nor a variant whether an export's strides may differ.
        is_enough = variant.program is self.program and self._model is not None
        return Admission(variant, variant.flat_places, None if is_enough else self._admitted)

    def _with_its_kin(self, first: Variant, example: Sequence[Any]) -> list[Variant]:
        """The variants for all sizes that take the example's branches. Mostly one is proved to hold for them all."""
        probes, family, is_whole = Probes(self.interface, example), [first], True
        if not probes.sizes or not self._takes_its_branches(example, probes.sizes):
            return family
        general = None
        for sizes in probes.ones():
            if (flat := probes.arguments(sizes)) is None or not self._takes_its_branches(flat, sizes):
                continue
            found = choose(family, self.interface.inputs(flat))
            if found is None and len(family) < _MAX_AHEAD and self._was_traced_for(flat, self.interface.inputs(flat)):
                # The model need not work at these sizes. If it does not, a call with them says so.
                with suppress(FxdnnError), quiet_fakes():
                    family.append(found := self._find(flat, list(map(fingerprint, flat))))
            is_whole = is_whole and found is not None
            general = general or (found if 1 not in sizes.values() else None)
        if is_whole and general is not None:
            left = LiteralAttr.of(tuple(conditions(general, self._allowed, general.imported.bounds)))
            for variant in family:
                variant.module.attributes[CONDITIONS] = left
        return family

    def _takes_its_branches(self, flat: Sequence[Any], symbols: Bindings) -> bool:
        return not self.broken_guard(flat) and not self._fixed(symbols)

    def _fixed(self, symbols: Bindings) -> frozenset[str]:
        """The symbols that a program must have fixed, since its ops have other shapes at these sizes."""
        sizes = Hints(symbols)
        return frozenset().union(*(test.symbols for test in self._assumptions if not test.evaluate(sizes)))

    def _find(self, flat: Sequence[Any], fingerprints: Sequence[Hashable]) -> Variant:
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
                and traced._was_traced_for(flat, inputs, distinct if traced is self else None)
                and (found := traced._own_variant(flat, fingerprints, known))
            ):
                return found
        for args, kwargs, shapes in self._to_trace(self._model, flat, symbols):
            with tracing():
                traces = export.trace(self._model, args, kwargs, shapes, is_live=not self.is_saved)
                other = Traced(*traces, self._model, self.options, self._forget)
            other.is_saved, other._allowed = self.is_saved, self._allowed
            known = other._declared.match(inputs)
            if known is None or (1 in known.values() and other.broken_guard(flat)):
                continue
            if found := other._own_variant(flat, fingerprints, known):
                self._remember(self._others, other)
                return found
        raise AssertionError("a trace does not take its own example")

    def _to_trace(self, model: torch.nn.Module, flat: Sequence[Any], symbols: Bindings) -> Iterator[tuple[Any, ...]]:
        """Arguments and shapes for another trace, most general first."""
        if min(symbols.values(), default=2) >= 2:
            yield *self.interface.nesting.unflatten(flat), self._dynamic_shapes
            return
        # A branch on one size, such as a length of 1, need not fix a batch that is 1 too.
        probes = Probes(self.interface, flat)
        ordinary = {name: max(size, 2) for name, size in probes.sizes.items()}
        ones = [name for name, size in probes.sizes.items() if size == 1]
        alone = ((name, ordinary | {name: 1}) for name in ones if len(ones) > 1 and 0 not in symbols.values())
        free = [name for name, at in alone if (some := probes.arguments(at)) and self._takes_its_branches(some, at)]
        if 0 < len(free) < len(ones):
            yield export.arguments_like(self.program, model, flat, free)
        yield export.arguments_like(self.program, model, flat)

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

    def _was_traced_for(self, flat: Sequence[Any], inputs: Sequence[Any], only: Sequence[int] | None = None) -> bool:
        indices = range(len(inputs)) if only is None else only
        alike = all(is_laid_out_alike(self._declared.types[index], inputs[index]) for index in indices)
        return alike and not self.broken_guard(flat)

    def _own_variant(self, flat: Sequence[Any], fingerprints: Sequence[Hashable], symbols: Bindings) -> Variant | None:
        """None if a size of 1 needs a trace of its own: this one may hold what the model read of a shape there."""
        inputs, fixed, twins = self.interface.inputs(flat), self._fixed(symbols), self.twins(flat)
        alike = (variant for variant in self._variants if variant.twins == twins and fixed <= variant.static)
        if found := choose(alike, inputs, fingerprints):
            return found
        if not self._has_traced_types(_weights(self.state)):
            # The trace holds the old weights' sizes as constants, and a new variant would not notice.
            raise WeightsChanged("a weight's shape, dtype or strides changed after the model was traced")
        # Tracing takes for granted that no size is 0 or 1, and may find more conditions.
        limits = (2, math.inf) if self._variants else (1, 2, math.inf)
        choices = list(dict.fromkeys(fixed.union(s for s in symbols if symbols[s] < limit) for limit in limits))
        for static in choices:
            if self._model is not None and any(symbols.get(name) == 1 for name in static):
                return None
            try:
                found = Variant(self, flat, static)
            except FxdnnError:
                if all(size >= 2 or name in static for name, size in symbols.items()):
                    raise
                continue  # It was traced at 2 in the place of 1.
            if listed := tuple(conditions(found, self._allowed)):
                found.module.attributes[CONDITIONS] = LiteralAttr.of(listed)
            self._remember(self._variants, found)
            if found.admits(inputs, fingerprints):
                break
        return found
