"""What `fxdnn.compile` returns for a module: the module in all but its calls, which run compiled.

It is a proxy, and no part of the warm path. So the module's attributes cannot clash with ours, nor slow a call.
"""

from __future__ import annotations

import inspect
import sys
import warnings
from collections.abc import Callable
from contextlib import nullcontext
from functools import partial, wraps
from itertools import chain
from types import GeneratorType, MethodType
from typing import Any

import torch

from fxdnn.calls.model import CompiledModel, require_cpu
from fxdnn.frontend.capture.examples import untraceable
from fxdnn.frontend.python_state.tracing import tracing
from fxdnn.frontend.torch_internals import calls_only_forward, without_function_modes
from fxdnn.live.eager import EagerWatch
from fxdnn.live.forms import AnyForm
from fxdnn.options import Options

_own = object.__getattribute__
_ALWAYS_OWN = {"forward", "__call__", "__signature__", "__reduce_ex__", "__copy__", "__deepcopy__"}
_OF_COMPILED = {"explain", "graph_for", "save"}
_OF_CONTAINERS = ("__bool__", "__contains__", "__delitem__", "__getitem__", "__iter__", "__len__", "__setitem__")
_DEVICES = {"cuda", "ipu", "mtia", "xpu"}
_DTYPES = {"bfloat16", "double", "float", "half", "type"}
_CHAINING = {"apply", "cpu", "eval", "requires_grad_", "share_memory", "to", "to_empty", "train", *_DEVICES, *_DTYPES}


class _Class(type):
    """A method may look for another in `type(self)`, as transformers' `generate` does, or make a new module with it."""

    def __getattr__(cls, name: str) -> Any:
        return getattr(vars(cls)["_fxdnn_class"], name)

    def __call__(cls, /, *args: Any, **kwargs: Any) -> Any:
        return cls._fxdnn_class(*args, **kwargs)


class _Parts:
    """The module, and what runs in place of its calls."""

    def __init__(self, model: torch.nn.Module, compiled: CompiledModel, options: Options) -> None:
        self.model, self.compiled, self.options = model, compiled, options
        self._bare: tuple[Any, CompiledModel | None] = None, None
        self.generation = None
        if isinstance(model, getattr(sys.modules.get("transformers.generation.utils"), "GenerationMixin", ())):
            from fxdnn.generation.driver import Generation

            self.compiled = self.generation = Generation(model, compiled, options)

    def forward(self) -> CompiledModel:
        """Unlike a call, `forward` runs none of the module's own hooks. So if there are any, it is compiled apart."""
        if calls_only_forward(self.model):
            return self.compiled
        function, bare = self._bare
        if bare is None or function != self.model.forward:
            self._bare = _, bare = self.model.forward, AnyForm(self.model.forward, None, True, self.options)
        return bare


class StandIn:
    # A slot for `__call__` leads a call straight to the compiled model's, with no frame between.
    __slots__ = ("__call__", "__dict__", "__weakref__", "_fxdnn_parts")

    def __init__(self, parts: _Parts, watch: EagerWatch | None = None) -> None:
        """With a `watch`, it is the `self` that one of the module's methods is given."""
        object.__setattr__(self, "__dict__", vars(parts.model))
        object.__setattr__(self, "_fxdnn_parts", (parts, watch))
        object.__setattr__(self, "__call__", partial(_run, parts, watch, False) if watch else parts.compiled.__call__)

    def __getattribute__(self, name: str) -> Any:
        """`__class__` passes through too, so that `isinstance` and `super()` take this for the module."""
        parts, watch = _own(self, "_fxdnn_parts")
        if name in _ALWAYS_OWN:
            return _own(self, name)
        if name in _OF_COMPILED and watch is None:
            return getattr(parts.compiled, name)
        value = getattr(parts.model, name)
        if name == "generate" and parts.generation:
            return wraps(value, updated=())(partial(_generate, parts))
        if name in _CHAINING and callable(value):
            return _chaining_method(self, name, value)
        is_method = type(value) is MethodType and isinstance(value.__self__, torch.nn.Module)
        if (is_method or isinstance(value, partial)) and not hasattr(torch.nn.Module, name):
            return _watched_method(self, name, value)
        return self if value is parts.model else value

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(module_of(self), name, value)

    def __delattr__(self, name: str) -> None:
        delattr(module_of(self), name)

    def __dir__(self) -> list[str]:
        return [*{*dir(module_of(self)), *_OF_COMPILED}]

    def __repr__(self) -> str:
        return f"fxdnn.compile({module_of(self)!r})"

    def __reduce_ex__(self, protocol: Any) -> tuple[Any, ...]:
        parts, _ = _own(self, "_fxdnn_parts")
        return stand_in, (parts.model, parts.generation.plain if parts.generation else parts.compiled, parts.options)

    @property
    def __signature__(self) -> inspect.Signature:
        return inspect.signature(module_of(self).forward)

    @property
    def forward(self) -> Callable[..., Any]:
        return wraps(module_of(self).forward, updated=())(partial(_run, *_own(self, "_fxdnn_parts"), True))


CompiledModel.register(StandIn)


def _passing_on(name: str) -> Callable[..., Any]:
    return lambda this, *args: getattr(module_of(this), name)(*args)


def _made(kind: type, *parts: Any) -> StandIn:
    return type.__call__(kind, *parts)


def stand_in(model: torch.nn.Module, compiled: CompiledModel, options: Options) -> Any:
    kind = type(model)
    members = {name: _passing_on(name) for name in _OF_CONTAINERS if hasattr(kind, name)}
    own = _Class(kind.__name__, (StandIn,), {"__slots__": (), "_fxdnn_class": kind, **members})
    return _made(own, _Parts(model, compiled, options))


def module_of(value: Any) -> Any:
    """What a stand-in stands for, and anything else itself."""
    return _own(value, "_fxdnn_parts")[0].model if isinstance(value, StandIn) else value


def _run(parts: _Parts, watch: EagerWatch | None, is_forward: bool, /, *args: Any, **kwargs: Any) -> Any:
    """`self(...)` in one of the module's methods, or `forward(...)`."""
    compiled = parts.forward() if is_forward else parts.compiled
    if watch is None:
        return compiled(*args, **kwargs)
    with without_function_modes(EagerWatch):
        if (argument := untraceable(args, kwargs)) is None or (
            compiled is parts.generation and compiled.keywords_with_cache(args, kwargs)
        ):
            return compiled(*args, **kwargs)
        watch.warn(
            f"it calls the model where {argument}, which fxdnn.compile cannot take. To compile such calls, "
            'use the module itself, with `model.forward = torch.compile(model.forward, backend="fxdnn")`'
        )
        return (parts.model.forward if is_forward else parts.model)(*args, **kwargs)


def _generate(parts: _Parts, /, *args: Any, **kwargs: Any) -> Any:
    assert parts.generation is not None
    with without_function_modes(EagerWatch):
        return parts.generation.generate(*args, **kwargs)


def _is_idle_move(model: torch.nn.Module, *targets: Any) -> bool:
    """A library may move a model to its device in each call, which must not wait for other models' traces."""
    tensors = chain(model.parameters(), model.buffers())
    return all(isinstance(to, str | torch.device) for to in targets) and all(tensor.is_cpu for tensor in tensors)


def _chaining_method(this: StandIn, name: str, method: Callable[..., Any]) -> Callable[..., Any]:
    """One that changes the module, and returns it."""

    @wraps(method, updated=())
    def run(*args: Any, **kwargs: Any) -> Any:
        if name in ("to", "to_empty") or name in _DEVICES:
            require_cpu(*([name] if name in _DEVICES else (*args, *kwargs.values())))
        if name == "train" and all((*args, *kwargs.values())):
            warnings.warn(
                "fxdnn.compile records no gradients, also in training mode. "
                'To train, use torch.compile(model, backend="fxdnn")',
                stacklevel=2,
            )
        with without_function_modes(EagerWatch):
            if name in ("to", "cpu") and _is_idle_move(module_of(this), *args, *kwargs.values()):
                return this
            # While another thread traces the module, its weights are fakes.
            with nullcontext() if name in ("train", "eval") else tracing():
                result = method(*args, **kwargs)
        return this if result is module_of(this) else result

    return run


def _watched_method(this: StandIn, name: str, method: Any) -> Callable[..., Any]:
    """One of the model's own, such as `encode`. Its calls of the model run compiled; other use of weights warns."""
    parts, outer = _own(this, "_fxdnn_parts")
    model = parts.model

    def bound_to(inner: StandIn) -> Any:
        return MethodType(method.__func__, inner) if getattr(method, "__self__", None) is model else method

    @wraps(method, updated=())
    def run(*args: Any, **kwargs: Any) -> Any:
        watch = EagerWatch(f"{type(model).__name__}.{name}")
        inner = _made(type(this), parts, watch)
        with watch:
            result = bound_to(inner)(*args, **kwargs)
        if type(result) is GeneratorType:
            return watch.stepping(result)
        return this if result is inner or result is model else result

    return run if outer is None else bound_to(this)
