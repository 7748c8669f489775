"""Runs a model's own `generate`, in which its calls and its encoder's go to compiled programs."""

from __future__ import annotations

import inspect
import os
import warnings
from functools import partial
from types import MethodType
from typing import TYPE_CHECKING, Any

from fxdnn.calls.model import CompiledModel
from fxdnn.dialects.support.errors import FxdnnError
from fxdnn.generation import loop
from fxdnn.generation.forms import Unserved
from fxdnn.generation.forward import Forward, without_cache
from fxdnn.options import Options
from fxdnn.runtime.torch_internals import opaque_to_dynamo

if TYPE_CHECKING:
    from fxdnn.report.report import Report

_own = object.__getattribute__


def _by_name(model: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
    return dict(**inspect.signature(model.forward).bind_partial(*args).arguments, **kwargs) if args else kwargs


class Generation(CompiledModel):
    """A compiled model that can generate. Its calls without a cache go to `plain`."""

    def __init__(self, model: Any, plain: CompiledModel, options: Options) -> None:
        self._forward, self.plain, self._options = Forward(model, options), plain, options
        self._encoder: Forward | None = None
        self._last_was_plain = True

    def generate(self, /, *args: Any, **kwargs: Any) -> Any:
        self._last_was_plain = False
        result = (proxy := _proxy(self._forward, self)).generate(*args, **kwargs)
        if not _own(proxy, "_fxdnn_was_called"):
            warnings.warn(
                f"{type(self._forward.model).__name__}.generate() runs eagerly, not compiled: it does not call the "
                "model through `self`. Give fxdnn.compile the submodule that generates",
                stacklevel=3,
            )
        return result

    def encoder(self, module: Any) -> Forward:
        if (known := self._encoder) is None or known.model is not module:
            known = self._encoder = Forward(module, self._options)
        return known

    def keywords_with_cache(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any] | None:
        """Those of a call that takes a cache or makes one."""
        if kwargs.get("use_cache") is False and without_cache(kwargs)[1] is None:
            return None
        return self._forward.with_cache(_by_name(self._forward.model, args, kwargs))

    @opaque_to_dynamo
    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        keywords = self.keywords_with_cache(args, kwargs)
        self._last_was_plain = keywords is None
        if keywords is not None:
            try:
                return self._forward.compiled(keywords)
            except Unserved as cause:
                if without_cache(_by_name(self._forward.model, args, kwargs))[1] is not None:
                    raise FxdnnError(f"this call cannot be compiled: {cause}") from None
        self._last_was_plain = True
        return self.plain(*args, **kwargs)

    def save(self, path: str | os.PathLike[str]) -> None:
        if not self._last_was_plain:
            raise FxdnnError("a call with a cache cannot be saved; call the model with use_cache=False, and save then")
        self.plain.save(path)

    def explain(self, /, *args: Any, profile: bool = False, **kwargs: Any) -> Report:
        from fxdnn.report.explaining import make_report

        if (args or kwargs) and (keywords := self.keywords_with_cache(args, kwargs)):
            others, cache = without_cache(keywords)
            ready = self._forward.prepare(others, cache)
            return make_report(ready.program.executable.build(), ready.arguments, profile=profile)
        if args or kwargs or self._last_was_plain or self._forward.latest is None:
            return self.plain.explain(*args, profile=profile, **kwargs)
        program, sizes = self._forward.latest
        return make_report(program.executable.build(), *[program.made_up(sizes)] if profile else [], profile=profile)


class _Class(type):
    """`generate` looks for its loop in `type(self)`."""

    def __getattr__(cls, name: str) -> Any:
        return getattr(vars(cls)["_fxdnn_class"], name)


class _Proxy:
    """The `self` of one generation. All that it does not define is the model's."""

    _fxdnn_was_called = False

    def __init__(self, forward: Forward, generation: Generation) -> None:
        object.__setattr__(self, "_fxdnn_parts", (forward, generation))

    def __getattribute__(self, name: str) -> Any:
        if name in ("__call__", "get_encoder"):
            return _own(self, name)
        model = _own(self, "_fxdnn_parts")[0].model
        value = getattr(model, name)
        return value if name == "forward" else _rebound(value, model, self)

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(_own(self, "_fxdnn_parts")[0].model, name, value)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        forward, _ = _own(self, "_fxdnn_parts")
        object.__setattr__(self, "_fxdnn_was_called", True)
        return forward(_by_name(forward.model, args, kwargs))

    def get_encoder(self, /, *args: Any, **kwargs: Any) -> Any:
        forward, generation = _own(self, "_fxdnn_parts")
        return _proxy(generation.encoder(forward.model.get_encoder(*args, **kwargs)), generation)

    def _sample(
        self,
        input_ids: Any,
        logits_processor: Any,
        stopping_criteria: Any,
        generation_config: Any,
        synced_gpus: bool = False,
        streamer: Any = None,
        **keywords: Any,
    ) -> Any:
        forward, _ = _own(self, "_fxdnn_parts")
        given = input_ids, logits_processor, stopping_criteria, generation_config
        if loop.replaces_own(forward.model, logits_processor, generation_config, synced_gpus, keywords):
            return loop.sample(self, forward, *given, streamer, keywords)
        given = input_ids, loop.for_own_loop(forward.model, logits_processor), stopping_criteria, generation_config
        return type(forward.model)._sample(self, *given, synced_gpus=synced_gpus, streamer=streamer, **keywords)


def _rebound(value: Any, model: Any, proxy: _Proxy) -> Any:
    """With the proxy for `self`, if it is a method of the model's, or one with some arguments filled in."""
    if type(value) is partial:
        return partial(_rebound(value.func, model, proxy), *value.args, **value.keywords)
    return MethodType(value.__func__, proxy) if type(value) is MethodType and value.__self__ is model else value


def _proxy(forward: Forward, generation: Generation) -> Any:
    kind = type(forward.model)
    return _Class(kind.__name__, (_Proxy,), {"_fxdnn_class": kind})(forward, generation)
