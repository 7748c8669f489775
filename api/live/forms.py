"""A model that compiles for whatever it is called with.

The *form* of a call is all but its sizes and its tensors' values: the keywords, how the arguments nest, each tensor's
dtype and rank, and the Python values. One trace serves one form.
"""

from __future__ import annotations

import os
import threading
import warnings
from collections.abc import Hashable
from typing import Any

import torch

from fxdnn.calls.model import Call, CompiledModel
from fxdnn.dialects.support.errors import FxdnnError
from fxdnn.dialects.support.locks import may_lock
from fxdnn.frontend.capture.examples import Examples
from fxdnn.frontend.capture.keywords import in_one_order
from fxdnn.frontend.capture.mappings import as_node
from fxdnn.frontend.python_state.tracing import tracing
from fxdnn.frontend.torch_internals import picklable_shapes, pytree
from fxdnn.live.model import LiveModel, Source, as_model
from fxdnn.options import Options
from fxdnn.report.report import Report
from fxdnn.runtime.torch_internals import opaque_to_dynamo

_MAX_FORMS, _MANY_FORMS, _MAX_SPELLINGS = 32, 9, 1024


def _form(value: Any) -> Any:
    if isinstance(value, torch.Tensor):
        return value.dtype, value.ndim
    if value is None or isinstance(value, int | float | str):
        return type(value), repr(value)  # 1, 1.0 and True are equal, as are 0.0 and -0.0. NaN is not.
    leaves, nesting = pytree.tree_flatten(as_node(value))
    if nesting.is_leaf():
        return value if isinstance(value, Hashable) else id(value)
    return nesting, *map(_form, leaves)


def _key(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Hashable:
    return *map(_form, args), *kwargs, *map(_form, kwargs.values())


class _OneForm(LiveModel):
    def _catch_up(self, call: Call | None = None) -> None:
        """A model that has changed may no longer take the sizes of the first call."""
        if call and not all(traced.is_current() for traced in list(self._traces.values())):
            # In the old order, by which the call is flattened already.
            (args, kwargs), (_, keywords) = call, self._examples("meta")
            self._examples = Examples(args, {name: kwargs[name] for name in keywords})
        super()._catch_up(call)


class AnyForm(CompiledModel):
    def __init__(self, model: Source, example: Call | None, dynamic_shapes: Any, options: Options) -> None:
        self.__setstate__((model, dynamic_shapes, options, None))
        if example is not None:
            self._for(*example)

    def __getstate__(self) -> tuple[Any, ...]:
        """A copy keeps the latest form, to explain or to save, and compiles it when it is first needed."""
        return self._source, picklable_shapes(self._dynamic_shapes), self._options, self._latest

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self._source, self._dynamic_shapes, self._options, latest = state
        self._latest: LiveModel | None = latest
        self._forms: dict[Hashable, LiveModel] = {}
        self._spellings: dict[Hashable, LiveModel] = {}
        """The same, with the keywords in each order that a call had."""
        self._compiling = threading.RLock()

    @opaque_to_dynamo
    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        self._latest = model = self._spellings.get(_key(args, kwargs)) or self._for(args, kwargs)
        return model(*args, **kwargs)

    def _for(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> LiveModel:
        """Only a form that has compiled is kept, so a call that the model rejects spoils no later one."""
        with may_lock(), self._compiling:
            with tracing():
                ordered = in_one_order(as_model(self._source), args, kwargs)
            if (key := _key(args, ordered)) not in self._forms:
                self._keep(key, _OneForm(self._source, args, ordered, self._dynamic_shapes, self._options))
            if len(self._spellings) >= _MAX_SPELLINGS:
                self._spellings.clear()
            self._latest = self._spellings[_key(args, kwargs)] = model = self._forms[key]
            return model

    def _keep(self, key: Hashable, model: LiveModel) -> None:
        if len(self._forms) == _MAX_FORMS:
            del self._forms[next(iter(self._forms))]
            self._spellings.clear()
        self._forms[key] = model
        if len(self._forms) == _MANY_FORMS:
            warnings.warn(
                f"fxdnn has compiled this model {_MANY_FORMS} times, for calls that differ in their keywords, nesting, "
                "dtypes, ranks or Python values. Pass a value that changes often as a tensor",
                stacklevel=4,
            )

    def _last(self, action: str) -> LiveModel:
        try:
            return self._latest or self._for((), {})
        except FxdnnError as error:
            raise FxdnnError(
                f"there is nothing to {action} yet: call the model first, or give fxdnn.compile an example. "
                f"Without arguments, {error}"
            ) from error

    def save(self, path: str | os.PathLike[str]) -> None:
        self._last("save").save(path)

    def explain(self, /, *args: Any, profile: bool = False, **kwargs: Any) -> Report:
        latest = self._latest
        model = self._for(args, kwargs) if args or kwargs or profile else self._last("explain")
        self._latest = latest or model
        return model.explain(*args, profile=profile, **kwargs)
