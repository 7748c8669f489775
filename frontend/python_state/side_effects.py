"""Decides what becomes of the writes to Python state that a model makes while it is traced.

A compiled call runs none of the model's Python. That is right only if, from its second call on, the model would leave
its state as it found it and compute what it did the first time. So a model that writes is run twice. If it then has
only set plain values, such as a flag, they stay. If it has filled a cache, the cache is emptied again, and the trace
keeps the work. All else is refused.
"""

from __future__ import annotations

import gc
import weakref
from collections import OrderedDict, UserDict, deque
from collections.abc import Callable, Iterator
from functools import partial
from types import FunctionType, ModuleType
from typing import Any, NamedTuple

import torch

from fxdnn.dialects.support.errors import FxdnnError
from fxdnn.frontend import torch_internals as internals
from fxdnn.frontend.python_state.numbering import Numbering
from fxdnn.frontend.python_state.places import ATOMS, MISSING, Entry, Keys, Place
from fxdnn.frontend.python_state.reads import Reads, attributes_of
from fxdnn.frontend.python_state.real_tensors import RealTensors
from fxdnn.frontend.torch_internals import SYMBOLIC, FakeTensor, pytree

_TRACED = (FakeTensor, *SYMBOLIC)


class DroppedEffect(FxdnnError):
    def __init__(self, model: torch.nn.Module, effect: str) -> None:
        super().__init__(
            f"cannot compile {type(model).__name__}: {effect}, and fxdnn.compile runs none of a model's Python after "
            'tracing it. Use torch.compile(model, backend="fxdnn"), which does'
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return FxdnnError, self.args


class Settled(Exception):
    """Ends a trace that ran the model twice and found its writes harmless."""


def _leaves(value: Any, is_known: Callable[[Any], bool], seen: set[int]) -> Iterator[Any]:
    """All that a new value holds, with the class of each container before its contents."""
    kind = type(value)
    if kind in ATOMS or issubclass(kind, (torch.Tensor, type, ModuleType, *SYMBOLIC)) or is_known(value):
        yield value
        return
    yield value.__code__ if kind is FunctionType else kind
    if id(value) in seen:
        return
    seen.add(id(value))
    if issubclass(kind, dict):
        parts = [part for pair in dict.items(value) for part in pair]
    elif issubclass(kind, tuple | list | set | frozenset | deque):
        parts = list(value)
    elif kind is FunctionType:
        parts = gc.get_referents(*value.__closure__ or ())
    elif issubclass(kind, weakref.ref):
        parts = [value()]
    else:
        parts = [attributes] if (attributes := attributes_of(value)) is not None else gc.get_referents(value)
    for part in parts:
        yield from _leaves(part, is_known, seen)


def _is_traced(value: Any) -> bool:
    return issubclass(type(value), _TRACED)


class Filled(NamedTuple):
    """A dict among the arguments, which the model writes to and then returns, as sentence-transformers' models do."""

    argument: int | str
    keys: list[Any]
    nesting: pytree.TreeSpec

    def replay(self, result: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        given = args[self.argument] if isinstance(self.argument, int) else kwargs[self.argument]
        _entries(given).update({key: _entries(result)[key] for key in self.keys})
        return given


def _can_be_filled(value: Any) -> bool:
    return type(value) in (dict, OrderedDict) or isinstance(value, UserDict)


def _entries(mapping: Any) -> Any:
    return mapping if isinstance(mapping, dict) else mapping.data


class Run:
    """Stands between export and the model's `forward`, for one trace."""

    def __init__(self, model: torch.nn.Module, is_settled: bool) -> None:
        self._model, self._is_settled = model, is_settled
        self.reads = Reads(partial(DroppedEffect, model))
        self._real = RealTensors(self.reads)
        self.lasting: list[tuple[Place, Any]] = []
        """The plain values that the model sets. They are taken back with all else, for the caller to set again."""
        self.scratch: set[Place] = set()
        """The attributes that the model computes from its weights before it reads them, as pruning does."""
        self.filled: Filled | None = None

    def __call__(self, forward: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        given, nesting = pytree.tree_flatten_with_path((args, kwargs))
        roots = [(leaf, "an argument") for leaf in (*_contexts(nesting), *(leaf for _, leaf in given))]
        roots += [(hooks, "the global hooks") for hooks in internals.global_hooks()]
        named: dict[Any, Any] = {**dict(enumerate(args)), **kwargs}
        dicts = {n: (value, dict(_entries(value))) for n, value in named.items() if _can_be_filled(value)}

        def run() -> Any:
            with self.reads.watching(*roots, (self._model, "self")), self._real:
                outputs = forward(*args, **kwargs)
            if self.reads.refused:
                raise self.reads.refused
            _require_plain(outputs)
            for argument, (value, before) in dicts.items():
                self._take_back_filling(argument, value, before, outputs)
            self._require_same_arguments(given, nesting, (args, kwargs))
            return self._write_buffers(outputs)

        try:
            outputs = run()
            self._judge(run, outputs, [leaf for _, leaf in given if isinstance(leaf, torch.Tensor)])
            return outputs
        finally:
            self._undo()

    def _take_back_filling(self, argument: int | str, value: Any, before: dict[Any, Any], outputs: Any) -> None:
        """If the results are that dict's contents, each call can put them there."""
        entries = _entries(value)
        keys = [key for key in entries if entries[key] is not before.get(key, MISSING)]
        leaves, nesting = pytree.tree_flatten(value)
        if keys and list(entries)[: len(before)] == list(before) and [*map(id, leaves)] == [*map(id, outputs)]:
            self.filled = Filled(argument, keys, nesting)
            entries.clear()
            entries.update(before)

    def require_results(self, nesting: pytree.TreeSpec) -> None:
        """Export tells only afterwards how the results were nested."""
        if self.filled and self.filled.nesting != nesting:
            raise DroppedEffect(self._model, "it writes to a dict among its arguments")

    def _require_same_arguments(self, given: list[Any], nesting: pytree.TreeSpec, arguments: Any) -> None:
        now, nesting_now = pytree.tree_flatten_with_path(arguments)
        if nesting_now != nesting:
            raise DroppedEffect(self._model, "it adds to or removes from a container among its arguments")
        for (path, old), (_, new) in zip(given, now, strict=True):
            if old is not new:
                name = ("args", "kwargs")[path[0].idx] + pytree.keystr(path[1:])
                raise DroppedEffect(self._model, f"it assigns to {name}")

    def _write_buffers(self, outputs: Any) -> Any:
        """Turns the assignment of one of the model's own buffers into a write to it."""
        _, buffers = internals.parameters_and_buffers(self._model)
        places = (self.reads.places.get((id(buffers), name)) for name in buffers)
        assigned = [p for p in places if p is not None and p.has_changed() and _can_hold(p.first, p.get())]
        old = {internals.storage_key(place.first) for place in assigned}

        def apart(value: Any) -> Any:
            return value.clone() if isinstance(value, FakeTensor) and internals.storage_key(value) in old else value

        if assigned:
            outputs = tuple(map(apart, outputs))
        for place, new in [(place, apart(place.get())) for place in assigned]:
            place.first.copy_(new)
            place.put(place.first)
        return outputs

    def _changes(self) -> list[Place]:
        reads = self.reads
        for key, instance in reads.instances.items():  # `object.__setattr__` passes the spies by.
            attributes = attributes_of(instance.object) or {}
            for name, value in list(attributes.items()):
                if _is_traced(value) and (key, name) not in reads.places and (key, name) not in reads.assigned:
                    entry = reads.assigned[key, name] = Entry(attributes, name, f"{instance.label}.{name}")
                    entry.first = instance.first.get(name, MISSING)
        return [place for place in (*reads.assigned.values(), *reads.places.values()) if place.has_changed()]

    def _contents(self, place: Place) -> list[Any]:
        value = [place.get(), place.added()] if isinstance(place, Keys) else place.get()
        return list(_leaves(value, self.reads.knows, set()))

    def _require_same_generators(self) -> None:
        for generator in self.reads.generators:
            if generator.has_changed():
                raise DroppedEffect(self._model, f"it draws from {generator.label}, which is not PyTorch's generator")

    def _judge(self, run: Callable[[], Any], outputs: Any, inputs: list[torch.Tensor]) -> None:
        reads = self.reads
        self._require_same_generators()
        if not (changes := {place: self._contents(place) for place in self._changes()}):
            return
        traced = {place for place, contents in changes.items() if any(map(_is_traced, contents))}
        self.scratch = traced & reads.read_back
        if self._is_settled:
            return
        numbering = Numbering(inputs)
        first = numbering.advance()
        for place, contents in changes.items():
            nodes = (internals.traced_node(leaf) for leaf in contents if isinstance(leaf, torch.Tensor))
            if any(node is not None and numbering.varies(node) for node in nodes):
                raise DroppedEffect(self._model, f"it stores a tensor of each call in {place.label}")
        if changes.keys() == self.scratch:
            return

        def summary(values: Any) -> list[object]:
            return [_summary(value, numbering) for value in values]

        before, results = {place: summary(contents) for place, contents in changes.items()}, summary(outputs)
        values = {place: place.get() for place in changes}
        outputs = run()
        second = numbering.advance()
        for place in dict.fromkeys([*changes, *self._changes()]):
            if before.get(place) != summary(self._contents(place)):
                raise DroppedEffect(self._model, f"it changes {place.label} in each call")
        unread = set(reads.assigned.values()) - reads.read_back
        for place in changes:
            if place in traced and place in unread:
                raise DroppedEffect(self._model, f"it stores a result in {place.label}")
        if results != summary(outputs) or not numbering.repeats(first, second):
            labels = ", ".join(place.label for place in list(changes)[:3])
            raise DroppedEffect(self._model, f"it sets {labels}, after which it computes something else")
        fills_cache = any(place not in self.scratch or place.get() is values[place] for place in traced)
        self.lasting = [(p, p.get()) for p in values if p not in traced and (p in unread or not fills_cache)]
        self.lasting += [
            (Entry(place.holder, key, place.label), value)
            for place, _ in self.lasting
            if isinstance(place, Keys)
            for key, value in place.holder.items()
        ]
        self.lasting.sort(key=lambda pair: isinstance(pair[0], Keys))
        raise Settled

    def _undo(self) -> None:
        self._real.undo()
        # An entry that was deleted must be back before its dict is put in order.
        for place in sorted([*self._changes(), *self.reads.generators], key=lambda place: isinstance(place, Keys)):
            if place.has_changed():
                place.put(place.first)
        for function, misses in self.reads.caches:
            if function.cache_info().misses != misses:
                held = _leaves(gc.get_referents(function), self.reads.knows, set())
                if any(map(_is_traced, held)):
                    function.cache_clear()


class DirectRun(Run):
    """For a trace without export's graph, by which a second run could be told to repeat the first.

    A first run that only sets plain values keeps them, and is to be followed by another trace, which may set none.
    """

    def __init__(self, model: torch.nn.Module, is_settled: bool) -> None:
        super().__init__(model, is_settled)
        self.has_set: list[str] = []

    def _judge(self, run: Callable[[], Any], outputs: Any, inputs: list[torch.Tensor]) -> None:
        self._require_same_generators()
        changes = self._changes()
        traced = [place for place in changes if any(map(_is_traced, self._contents(place)))]
        self.scratch = self.reads.read_back.intersection(traced)
        plain = [place.label for place in changes if place not in self.scratch]
        if traced and plain:
            raise DroppedEffect(self._model, f"it stores a tensor in {traced[0].label}")
        if plain and self._is_settled:
            raise DroppedEffect(self._model, f"it changes {plain[0]} in each call")
        self.has_set = plain

    def _undo(self) -> None:
        if self.has_set:
            self._real.undo()
        else:
            super()._undo()

    def take_back(self) -> None:
        super()._undo()


def _require_plain(outputs: Any) -> None:
    for kind in (type(value) for value in outputs if not internals.can_be_input(value)):
        if not kind.__module__.startswith("torch"):
            way = "Pass use_cache=False, or use" if "Cache" in kind.__name__ else "Use"
            raise FxdnnError(
                f"it returns an object of the class {kind.__name__}, which is no container that PyTorch knows. "
                f'{way} torch.compile(model, backend="fxdnn")'
            )


def _contexts(nesting: pytree.TreeSpec) -> Iterator[Any]:
    """An object that is registered as a constant lies here, and not among the leaves."""
    if not isinstance(nesting.context, list | type):
        yield getattr(nesting.context, "value", nesting.context)
    for child in nesting.children():
        yield from _contexts(child)


def _can_hold(buffer: Any, value: Any) -> bool:
    if not (isinstance(buffer, FakeTensor) and isinstance(value, torch.Tensor)):
        return False
    return buffer.dtype == value.dtype and buffer.shape == value.shape


def _summary(value: Any, numbering: Numbering) -> object:
    if isinstance(value, torch.Tensor):
        return numbering.of(value)
    return (type(value), repr(value)) if type(value) in ATOMS or isinstance(value, SYMBOLIC) else ("object", id(value))
