"""Runs a call of a model of transformers on a compiled program, and keeps its cache."""

from __future__ import annotations

import threading
import warnings
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from transformers import DynamicCache, EncoderDecoderCache, GenerationMixin

from fxdnn.dialects.support.errors import FxdnnError
from fxdnn.dialects.support.locks import may_lock
from fxdnn.generation.forms import CACHE_NAMES, NEW, Call, Form, Names, Unserved, own_part, take_apart
from fxdnn.generation.kv_cache import Store
from fxdnn.generation.programs import Program, Programs
from fxdnn.generation.tracing import THE_CACHE
from fxdnn.options import Options
from fxdnn.runtime.weights.cache import WeightsChanged
from fxdnn.support.collector import collecting_rarely

_MAX_FORMS, _MAX_TRACES_IN_A_CALL = 16, 4
_STORES: WeakKeyDictionary[Any, Store] = WeakKeyDictionary()


class Ready(NamedTuple):
    """A call with its program, and with room in its cache."""

    call: Call
    program: Program
    arguments: list[Any]
    store: Store | None


class Forward:
    """Any number of threads may call it at once, each with a cache of its own."""

    def __init__(self, model: Any, options: Options) -> None:
        self.model, self.names, self._options = model, Names.of(model), options
        self._forms: dict[Form, Programs] = {}
        self._compiling = threading.RLock()
        self.latest: tuple[Program, dict[str, int]] | None = None
        """With the sizes of that call."""

    def __call__(self, keywords: dict[str, Any]) -> Any:
        try:
            return self.compiled(self.with_cache(keywords) or keywords)
        except Unserved as cause:
            warnings.warn(f"a call of {type(self.model).__name__} runs eagerly, not compiled: {cause}", stacklevel=1)
        return self.model(**keywords)

    def with_cache(self, keywords: dict[str, Any]) -> dict[str, Any] | None:
        """The keywords with the cache that they have, or that the model would make. None if it would use none."""
        others, cache = without_cache(keywords)
        if cache is not None:
            return keywords
        if not isinstance(self.model, GenerationMixin) or self.names.cache not in self.names.taken:
            return None
        config, wanted = self.model.config.get_text_config(decoder=True), keywords.get("use_cache")
        if not (getattr(config, "use_cache", False) if wanted is None else wanted):
            return None
        cache = DynamicCache(config=config)
        if self.model.config.is_encoder_decoder:
            cache = EncoderDecoderCache(cache, DynamicCache(config=config))
        return others | {self.names.cache: cache}

    def compiled(self, keywords: dict[str, Any]) -> Any:
        others, cache = without_cache(keywords)
        for _ in range(_MAX_TRACES_IN_A_CALL):
            ready = self.prepare(others, cache)
            try:
                values = ready.program.executable(ready.arguments)
            except WeightsChanged:  # Raised before anything ran.
                self._forms.pop(ready.call.form, None)
                continue
            return _finish(ready, values, cache)
        raise FxdnnError("the model's weights keep changing while it is traced, perhaps in another thread")

    def prepare(self, keywords: dict[str, Any], cache: Any) -> Ready:
        call, store = take_apart(self.model, self.names, keywords, cache), None
        if call.form.windows is not None:
            store = _STORES.get(own := own_part(cache)) or _STORES.setdefault(own, Store(call.form.windows))
            store.follow(own)
        return self.ready(call, cache, store)

    def ready(self, call: Call, cache: Any, store: Store | None) -> Ready:
        sizes, tensors = call.sizes | (store.sizes(call.sizes[NEW]) if store else {}), call.tensors
        program, weights = self._program(call.form, sizes)
        if store:
            tensors = tensors | store.buffers(own_part(cache), program.layout.slots, sizes) | store.rulers(sizes[NEW])
        self.latest = program, sizes
        return Ready(call, program, program.arguments(weights, tensors), store)

    def _program(self, form: Form, sizes: dict[str, int]) -> tuple[Program, list[Any]]:
        """One that is right for the model as it is now, and the weights."""
        for _ in range(_MAX_TRACES_IN_A_CALL):
            if (programs := self._forms.get(form)) is None or (program := programs.find(sizes)) is None:
                with may_lock(), self._compiling, collecting_rarely():
                    if len(self._forms) >= _MAX_FORMS and form not in self._forms:
                        self._forms.pop(next(iter(self._forms)), None)
                    programs = self._forms.setdefault(form, Programs(self.model, self.names, form, self._options))
                    program = programs.find(sizes) or programs.make(sizes)
                    _ = program.executable
            if (weights := program.state.weights()) is not None:
                return program, weights
            if self._forms.get(form) is programs:
                self._forms.pop(form, None)
        raise Unserved("what it reads keeps changing while it is traced")


def without_cache(keywords: dict[str, Any]) -> tuple[dict[str, Any], Any]:
    caches = (keywords[name] for name in CACHE_NAMES if keywords.get(name) is not None)
    return {name: value for name, value in keywords.items() if name not in CACHE_NAMES}, next(caches, None)


def _finish(ready: Ready, values: list[Any], cache: Any) -> Any:
    """Brings the cache up to date, and returns what the model would."""
    results, crossed = ready.program.assemble(values)
    if ready.store:
        ready.store.advance(ready.call.sizes[NEW])
        ready.store.publish(own_part(cache))
    for index, (keys, values) in crossed.items():
        layer = cache.cross_attention_cache.layers[index]
        layer.lazy_initialization(keys, values)
        layer.keys, layer.values, cache.is_updated[index] = keys, values, True

    def given(value: Any) -> Any:
        return cache if isinstance(value, str) and value == THE_CACHE else value

    if kind := ready.program.layout.output_class:
        return kind(**{name: given(value) for name, value in results.items()})
    return tuple(map(given, results)) if isinstance(results, tuple) else results
