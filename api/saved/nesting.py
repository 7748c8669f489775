"""How arguments and results are nested, as JSON that names no class."""

from __future__ import annotations

import math
from collections import namedtuple
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache
from operator import itemgetter
from typing import Any

import torch

from fxdnn.dialects.support.errors import FxdnnError
from fxdnn.runtime.torch_internals import pytree

Json = Any
_SEQUENCES = {"tuple": tuple, "list": list}


def _fields(spec: pytree.TreeSpec) -> tuple[list[Any], list[Any]] | None:
    """The keys of a node's children and those of its fields that are None. None if it is a sequence."""
    match spec.context:
        case _ if not isinstance(spec.type, type) or issubclass(spec.type, tuple | list):  # namedtuple is a function.
            return None
        case [list(keys), list(nones)]:  # A dataclass
            return keys, nones
        case [_, list(keys)] | list(keys) if len(keys) == spec.num_children:  # A defaultdict, or any other mapping
            return keys, []
        case None:
            return None
    raise FxdnnError(f"a {spec.type.__name__} cannot be saved as a tuple, a list or a dict")


def constant(value: Any) -> Json:
    if type(value) is float and not math.isfinite(value):
        return {"float": repr(value)}
    if type(value) is tuple:
        return {"tuple": list(map(constant, value))}
    if value is not None and type(value) not in (bool, int, float, str):
        raise FxdnnError(f"the value {value!r:.80} cannot be saved: it is no tensor, number, string or None")
    return value


def describe(spec: pytree.TreeSpec, leaves: Iterator[Json]) -> Json:
    if spec.is_leaf():
        return next(leaves)
    children, fields = [describe(child, leaves) for child in spec.children()], _fields(spec)
    if fields is None:
        return {"list" if spec.type is list else "tuple": children}
    pairs = [*zip(fields[0], children, strict=True), *((key, None) for key in fields[1])]
    return {"dict": [[constant(key), child] for key, child in pairs]}


def tuple_names(spec: pytree.TreeSpec) -> Iterator[list[str] | None]:
    """For each tuple that `describe` makes of a container, outermost first: its class's name and fields, if any."""
    if spec.is_leaf():
        return
    if _fields(spec) is None and spec.type is not list:
        kind = spec.type if isinstance(spec.type, type) and issubclass(spec.type, tuple) else spec.context
        fields = getattr(kind, "__match_args__", ()) if isinstance(kind, type) else ()
        yield [kind.__name__, *fields] if fields and len(fields) == spec.num_children else None
    for child in spec.children():
        yield from tuple_names(child)


@cache
def _named_tuple(names: tuple[str, ...]) -> Any:
    """`namedtuple` admits only identifiers. Pickle would not find the class by its name."""
    plain: Any = namedtuple(names[0], names[1:], rename=True)  # type: ignore[misc]
    return type(names[0], (plain,), {"__slots__": (), "__reduce__": lambda self: (_unpickled, (names, tuple(self)))})


def _unpickled(names: tuple[str, ...], items: tuple[Any, ...]) -> Any:
    return _named_tuple(names)(*items)


def builder(
    node: Json, count: int = 0, slot: str = "result", names: Iterator[list[str] | None] | None = None
) -> Callable[[Sequence[Any]], Any]:
    """A function that nests `count` values as the node says. `names` is what `tuple_names` gave."""
    if not isinstance(node, dict | list):
        return lambda values: node
    match list(node.items()) if isinstance(node, dict) else None:
        case [("float", str(text))]:
            return builder(float(text))
        case [(kind, int(index))] if kind == slot and 0 <= index < count:
            return itemgetter(index)
        case [(kind, list(items))] if kind in _SEQUENCES:
            named = next(names, None) if names and kind == "tuple" else None
            if named and len(named) != 1 + len(items):
                raise ValueError(f"{named!r:.80} does not name {len(items)} fields")
            make = _named_tuple(tuple(named))._make if named else _SEQUENCES[kind]
            parts = [builder(item, count, slot, names) for item in items]
            return lambda values: make([part(values) for part in parts])
        case [("dict", list(pairs))]:
            fields = {builder(key)(()): builder(item, count, slot, names) for key, item in pairs}
            return lambda values: {key: part(values) for key, part in fields.items()}
    raise ValueError(f"{node!r:.80} describes no value")


class Slot(int):
    """Stands for the variable input with this index."""


def _children(value: Any) -> Any:
    """A container as a dict or a sequence. A class that PyTorch can flatten may stand for either."""
    if isinstance(value, Mapping | tuple | list | torch.Tensor):
        return value
    children, spec = pytree.tree_flatten(value, is_leaf=lambda other: other is not value)
    if spec.is_leaf():
        return value
    fields = _fields(spec)
    return children if fields is None else dict(zip(fields[0], children, strict=True))


def _shown(value: Any) -> str:
    if isinstance(value, tuple | list | Mapping):
        return f"a dict of {list(value)!r:.200}" if isinstance(value, Mapping) else f"a sequence of {len(value)}"
    return "a tensor" if isinstance(value, torch.Tensor) else repr(value)[:80]


def gather(pattern: Any, value: Any, inputs: list[Any], place: str) -> None:
    """Puts into `inputs` what `value` has where the pattern has a `Slot`. All else must be as in the pattern."""
    if type(pattern) is Slot:
        inputs[pattern] = value
        return
    if isinstance(pattern, dict) and isinstance(value := _children(value), Mapping):
        # A dataclass leaves out its fields that are None.
        if all(key in pattern for key in value) and all(key in value or pattern[key] is None for key in pattern):
            for key, part in pattern.items():
                gather(part, value.get(key), inputs, f"{place}[{key!r}]")
            return
    elif isinstance(pattern, tuple | list) and isinstance(value := _children(value), tuple | list):
        if len(value) == len(pattern):
            for index, part in enumerate(pattern):
                gather(part, value[index], inputs, f"{place}[{index}]")
            return
    elif type(value) is type(pattern) and repr(value) == repr(pattern):
        return
    raise FxdnnError(f"{place} is {_shown(value)}, but the model was saved for {_shown(pattern)}")
