"""Lets export see into a `UserDict` among the arguments, such as transformers' `BatchEncoding`.

To register its class would change what all other code in the process does with it. So a subclass is registered.
"""

from __future__ import annotations

import threading
from collections import UserDict
from collections.abc import Mapping, Sequence
from typing import Any

from fxdnn.dialects.support.locks import may_lock
from fxdnn.frontend.torch_internals import pytree

_REGISTERING = threading.Lock()
_SUBCLASSES: dict[type, type] = {}


def _holding(kind: Any, data: dict[Any, Any]) -> Any:
    """With no other attribute: one that the model read would be the example's in every call."""
    made = kind.__new__(kind)
    made.data = data
    return made


def _subclass(kind: type) -> type:
    with may_lock(), _REGISTERING:
        if kind not in _SUBCLASSES:
            node = type(kind.__name__, (kind,), {"__reduce_ex__": lambda self, _: (_holding, (kind, self.data))})
            pytree.register_pytree_node(
                node,
                lambda value: (list(value.data.values()), list(value.data)),
                lambda values, keys: _holding(node, dict(zip(keys, values, strict=True))),
                flatten_with_keys_fn=lambda value: (
                    [(pytree.MappingKey(key), item) for key, item in value.data.items()],
                    list(value.data),
                ),
            )
            _SUBCLASSES[kind] = node
        return _SUBCLASSES[kind]


def as_node(value: Any) -> Any:
    is_closed = UserDict in type(value).__mro__ and type(value) not in pytree.SUPPORTED_NODES
    return _holding(_SUBCLASSES.get(type(value)) or _subclass(type(value)), value.data) if is_closed else value


def as_nodes(args: Sequence[Any], kwargs: Mapping[str, Any]) -> tuple[tuple[Any, ...], dict[str, Any]]:
    return tuple(map(as_node, args)), {key: as_node(value) for key, value in kwargs.items()}
