"""Finds the Python state that a trace read, without tracing: in another process, or of another instance of the model.

A trace leaves `Notes` of the code that ran and the attributes that it read, by class. They lead to the same places
again. If these hold the same, by their digest, then tracing would give the same program.
"""

from __future__ import annotations

import marshal
import re
import sys
from collections import deque
from collections.abc import Callable, Iterator
from functools import cached_property, partial, partialmethod
from operator import attrgetter, itemgetter
from pathlib import Path
from types import BuiltinMethodType, CodeType, FunctionType, MethodDescriptorType, MethodType, ModuleType
from typing import Any, NamedTuple

import torch
from xxhash import xxh3_128, xxh3_128_hexdigest

from fxdnn.dialects.support.errors import FxdnnError
from fxdnn.frontend import torch_internals as internals
from fxdnn.frontend.python_state.places import ATOMS, MISSING, Place
from fxdnn.frontend.python_state.reads import IMMUTABLE_TYPE, Names, Reads, attributes_of, holds_state, is_library

_LOOKED_INTO = (dict, list, deque, set, MethodType, partial, partialmethod, property, cached_property)
_FUNCTIONS = (FunctionType, BuiltinMethodType, MethodDescriptorType, partial)
_ADDRESS = re.compile(r"0x[0-9a-f]{6,}")


class Indescribable(FxdnnError):
    """Another process could not tell whether it has the same."""


def _name(kind: Any) -> str:
    return f"{getattr(kind, '__module__', None)}.{getattr(kind, '__qualname__', None)}"


def _replaced_functions() -> Iterator[tuple[Any, str, Names]]:
    """PyTorch's own code calls these, and what it reads is not watched."""
    for owner in (torch, torch.nn.functional, torch.Tensor):
        for name, value in list(vars(owner).items()):
            is_users = type(value) is FunctionType and not is_library(value.__globals__.get("__name__"))
            is_other = type(value) in _FUNCTIONS and getattr(value, "__name__", "") != name
            if is_users or is_other:
                yield (name, value), f"{owner.__name__}.{name}", Names()


def _settings(manager: Any) -> list[tuple[str, Any]]:
    """Those of a context manager, such as a decorating `torch.autocast`, without what it will restore."""
    held = (attributes_of(manager) or {}).items()
    return sorted((name, value) for name, value in held if type(value) in ATOMS and not name.startswith("prev"))


class Notes(NamedTuple):
    code: list[tuple[str, bytes]]
    """What ran outside the libraries: its module, and the code marshalled."""
    attributes: dict[str, list[tuple[str, tuple[str, ...]]]]
    """By class, those that were read, each with the names in the code that read it."""

    @staticmethod
    def of(reads: Reads) -> Notes:
        attributes: dict[str, list[Any]] = {}
        for kind, name, names in reads.read_attributes:
            attributes.setdefault(_name(kind), []).append((name, tuple(sorted(names))))
        code = [(module, marshal.dumps(code)) for module, code in reads.users_code]
        return Notes(code, {kind: sorted(read) for kind, read in attributes.items()})


class Recalled(Reads):
    """It visits in an order that does not depend on the hashes of strings, and runs none of the model's code."""

    def __init__(self, model: torch.nn.Module, notes: Notes) -> None:
        super().__init__(Indescribable)
        self._can_spy = True
        self._attributes = {kind: [(n, Names(names)) for n, names in read] for kind, read in notes.attributes.items()}
        self._code = [(module, marshal.loads(code)) for module, code in notes.code]
        self._ran = {code for _, code in self._code}
        self._found: list[Place] = []
        self._met: list[tuple[str, Any]] = []
        self._numbers: dict[int, int] = {}
        self._start(*((hooks, "the global hooks") for hooks in internals.global_hooks()), (model, "self"))
        self._pending += _replaced_functions()
        self._follow()
        for module, code in self._code:
            if module not in sys.modules:
                raise Indescribable(f"{module} is not imported")
            self._visit_globals(code, vars(sys.modules[module]))
            self._follow()
        self._visit_passed_namespaces()
        self.operands = self.tensors

    def _add(self, key: Any, make: Callable[[], Place]) -> Any:
        if key not in self.places:
            self.places[key] = place = make()
            self._found.append(place)
        return self.places[key].first

    def _follow(self) -> None:
        stack: list[tuple[Any, str, Names]] = []
        while True:
            self._met += [(place.label, place) for place in sorted(self._found, key=attrgetter("label"))]
            stack += sorted(self._pending, key=itemgetter(1))
            self._found, self._pending = [], []
            while stack and (type(stack[-1][0]) in ATOMS or stack[-1][0] is MISSING):
                stack.pop()
            if not stack:
                return
            value, label, names = stack.pop()
            self._met.append(("", value))
            if type(value) is FunctionType and (
                value.__code__ in self._ran or is_library(value.__globals__.get("__name__"))
            ):
                self._has_run[id(value.__code__)] = value.__code__
            self._visit(value, label, names)

    def _spy_on(self, kind: Any) -> None:
        if kind.__flags__ & IMMUTABLE_TYPE:
            return
        self._spied[kind] = {name: vars(kind).get(name, MISSING) for name in ("__getattribute__", "__setattr__")}
        for name, _ in self._attributes.get(_name(kind), ()):
            if not name.startswith("__"):
                self._visit_class(kind, (name,), is_read=True)

    def _visit_instance(self, value: Any, label: str) -> None:
        super()._visit_instance(value, label)
        for name, names in self._attributes.get(_name(type(value)), ()):
            self._attribute(value, name, names)

    def covers(self, reads: Reads) -> bool:
        """Whether it has found all that a trace in this process did."""
        if not (reads.places | reads.assigned).keys() <= self.places.keys():
            return False
        # A tensor's place has its shape, or else its values.
        return all(reads.places[key].label == self.places[key].label for key in self.tensors.keys() & reads.places)

    def digest(self) -> str:
        digest = xxh3_128()
        for line in self.lines():
            digest.update(line.encode(errors="surrogatepass") + b"\0")
        return digest.hexdigest()

    def lines(self) -> Iterator[str]:
        self._follow()
        memos = self.memos()
        for label, item in self._met:
            if not isinstance(item, Place) or not label:
                yield self._described(item)
            elif item not in memos:
                items = map(self._described, item.first) if isinstance(item.holder, set) else None
                yield f"{label} = {self._described(item.first) if items is None else sorted(items)}"
        # A decorator of a library's hides its arguments.
        for file in sorted({code.co_filename for _, code in self._code}):
            yield xxh3_128_hexdigest(Path(file).read_bytes()) if Path(file).is_file() else file

    def _described(self, value: Any) -> str:
        """What places do not say of it. Objects are numbered, which tells which of them are one."""
        kind = type(value)
        if kind in ATOMS or value is MISSING:
            return "missing" if value is MISSING else repr(value)
        if issubclass(kind, tuple | frozenset):
            items = list(map(self._described, value))
            return f"{_name(kind)}{items if issubclass(kind, tuple) else sorted(items)}"
        if kind is CodeType:
            parts = ("code", "consts", "names", "varnames", "freevars", "argcount", "kwonlyargcount", "exceptiontable")
            return self._described(tuple(getattr(value, f"co_{part}") for part in (*parts, "filename", "firstlineno")))
        if id(value) in self._numbers:
            return f"#{self._numbers[id(value)]}"
        self._numbers[id(value)] = len(self._numbers)
        return f"{_name(kind)} {self._content(value)}"

    def _content(self, value: Any) -> Any:
        kind = type(value)
        if issubclass(kind, torch.Tensor):
            return value.shape, value.dtype, value.device, value.layout == torch.strided and value.stride()
        if issubclass(kind, ModuleType):
            return value.__name__
        if issubclass(kind, type):
            return [_name(base) for base in value.__mro__]
        if kind in (FunctionType, BuiltinMethodType):
            return _name(value), kind is FunctionType and value.__code__.co_qualname
        if issubclass(kind, (*_LOOKED_INTO, staticmethod, classmethod)):
            return ""
        if issubclass(kind, int | float | str | bytes) or not holds_state(kind):
            return _ADDRESS.sub("", repr(value)), _settings(value) if hasattr(kind, "__enter__") else None
        if attributes_of(value) is None and not hasattr(kind, "__slots__"):
            raise Indescribable(f"a {_name(kind)} keeps its state to itself")
        return ""
