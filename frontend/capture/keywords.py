"""Dynamic shapes for the arguments that `**kwargs` collects, which export counts once together and once each."""

from __future__ import annotations

import inspect
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import wraps
from typing import Any

import torch

from fxdnn.frontend.python_state.places import Entry


def _collected(model: torch.nn.Module, args: Sequence[Any], kwargs: Mapping[str, Any]) -> tuple[str, list[str]]:
    """The name of `forward`'s `**kwargs`, and the keywords that it collects."""
    try:
        bound = inspect.signature(model.forward).bind(*args, **kwargs)
    except (TypeError, ValueError):  # Export reports it.
        return "", []
    name = next((p.name for p in bound.signature.parameters.values() if p.kind is p.VAR_KEYWORD), "")
    return name, list(bound.arguments.get(name, ()))


def in_one_order(model: torch.nn.Module, args: Sequence[Any], kwargs: Mapping[str, Any]) -> dict[str, Any]:
    """The keywords sorted, but for those whose order the model can see."""
    _, collected = _collected(model, args, kwargs)
    return {key: kwargs[key] for key in (*sorted(kwargs.keys() - collected), *collected)}


def nested(model: torch.nn.Module, args: Sequence[Any], kwargs: Mapping[str, Any], shapes: Any) -> Any:
    """Shapes that name the collected keywords one by one, as export's helpers take them: in one dict."""
    name, collected = _collected(model, args, kwargs)
    if not (collected and isinstance(shapes, dict) and shapes.keys() >= set(collected)):
        return shapes
    named = {key: shape for key, shape in shapes.items() if key not in collected}
    return named | {name: {key: shapes[key] for key in collected}}


@contextmanager
def spelled_out(model: torch.nn.Module, args: Sequence[Any], kwargs: Mapping[str, Any], shapes: Any) -> Iterator[Any]:
    """Shows export a `forward` with a parameter for each collected keyword, and gives the shapes for that."""
    name, collected = _collected(model, args, kwargs)
    if not (collected and shapes and isinstance(shapes, dict | tuple | list)):
        yield shapes
        return
    own, place = model.forward, Entry(vars(model), "forward", "forward")
    signature = inspect.signature(own)
    if not isinstance(shapes, dict) and len(names := signature.bind(*args, **kwargs).arguments) == len(shapes):
        shapes = dict(zip(names, shapes, strict=True))
    if isinstance(shapes, dict) and isinstance(shapes.get(name), dict):
        shapes = {key: shape for key, shape in shapes.items() if key != name} | shapes[name]

    @wraps(own)
    def with_keywords(*args: Any, **kwargs: Any) -> Any:
        return own(*args, **kwargs)

    *parameters, rest = signature.parameters.values()
    parameters += [inspect.Parameter(key, rest.KEYWORD_ONLY, default=None) for key in collected]
    with_keywords.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    try:
        place.put(with_keywords)
        yield shapes
    finally:
        place.put(place.first)
