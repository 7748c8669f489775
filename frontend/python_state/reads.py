"""Finds the Python state that a model reads and writes while it is traced.

Attributes are noted as they are read, by spies that stand in each class met on the way. Python offers no such way for
globals and closures, so a function that a profiling hook sees run counts as reading all that its code names. Where
neither can be used, all that can be reached counts as read.
"""

from __future__ import annotations

import builtins
import cProfile
import dis
import gc
import os
import pickle
import random
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from enum import Enum
from functools import cached_property, lru_cache, partial, partialmethod
from importlib.util import resolve_name
from io import IOBase
from itertools import pairwise
from types import BuiltinMethodType, CodeType, FrameType, FunctionType, MemberDescriptorType, MethodType, ModuleType
from typing import Any, NamedTuple, NoReturn

import numpy as np
import torch

from fxdnn.dialects.support.errors import FxdnnError
from fxdnn.frontend import torch_internals as internals
from fxdnn.frontend.python_state.places import ATOMS, MISSING, Entry, Field, Items, Keys, Place, Setting, contents

_LIBRARIES = sys.stdlib_module_names | {"torch", "fxdnn", "numpy", "sympy", "tqdm"}
_LIBRARY_HOLDERS = ("types", "argparse", "collections", "queue", "torch.nn.", "torch.ao.", "torch.distributions.")
"""The modules of those libraries whose objects hold a user's values."""
_NOT_THE_MODEL = (os.path.dirname(torch.__file__) + os.sep, __file__)
_COMPILED_MODELS = ("fxdnn.calls.model", "fxdnn.live.forms")
_IMPLICIT = ("__call__", "__getattr__", "__getitem__", "__iter__", "__len__", "__enter__", "__exit__", "forward")
_CONSTRUCTORS = ("__new__", "__init__", "__post_init__")
_DATA = ATOMS | {tuple, list, dict, set, torch.Tensor}
IMMUTABLE_TYPE = 1 << 8
_CACHED_FUNCTION = type(lru_cache(id))
_GENERATORS = (random.Random, np.random.RandomState, np.random.Generator)
Names = frozenset[str]
_NO_NAMES = Names()


class Instance(NamedTuple):
    object: Any
    label: str
    first: dict[str, Any]
    """A copy of its attributes."""


class _Named(NamedTuple):
    """What a function's code names, with that of its inner functions."""

    globals: Names
    imports: Names
    attributes: Names
    """All that may name one."""
    memos: Names
    """The globals that it tests with `in` and calls `add` on, and uses in no other way."""


@lru_cache(maxsize=4096)
def _named_in(code: CodeType) -> _Named:
    ops = [op for op in dis.get_instructions(code) if op.opname != "EXTENDED_ARG"]
    used = {op.argval for op in ops if op.opname.endswith("_GLOBAL")}
    uses: dict[str, set[str]] = {name: set() for name in used}
    for op, then in pairwise(ops):
        if op.opname.endswith("_GLOBAL"):
            uses[op.argval].add("add" if then.opcode in dis.hasname and then.argval == "add" else then.opname)
    memos = {name for name in used if uses[name] == {"CONTAINS_OP", "add"}}
    imports = {"." * ops[i - 2].argval + op.argval for i, op in enumerate(ops) if op.opname == "IMPORT_NAME"}
    names = {*code.co_names, *(text for text in code.co_consts if isinstance(text, str) and text.isidentifier())}
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            memos -= _named_in(inner).globals
            for known, more in zip((used, imports, names), _named_in(inner)[:3], strict=True):
                known |= more
    return _Named(Names(used), Names(imports), Names(names - memos), Names(memos))


def is_library(module: Any) -> bool:
    return isinstance(module, str) and (module.partition(".")[0] in _LIBRARIES or module.startswith("namedtuple_"))


def users_modes() -> tuple[Any, ...]:
    return tuple(mode for mode in internals.active_modes() if not is_library(type(mode).__module__))


def holds_state(kind: type) -> bool:
    """Whether its attributes may matter to a model, unlike those of a logger or a lock."""
    module = str(kind.__module__)
    if issubclass(kind, torch.nn.Module) or not is_library(module):
        return not issubclass(kind, torch.Tensor | Enum | threading.local)
    return module.startswith(_LIBRARY_HOLDERS)


def _namespace(kind: type) -> dict[str, Any]:
    """The dict behind the class's read-only `__dict__`."""
    return gc.get_referents(vars(kind))[0]


def attributes_of(value: Any) -> dict[str, Any] | None:
    try:
        return object.__getattribute__(value, "__dict__")
    except AttributeError:
        return None


class Reads:
    def __init__(self, refusal: Callable[[str], Exception]) -> None:
        self._refusal = refusal
        self.places: dict[Any, Place] = {}
        """All that the trace depends on."""
        self.assigned: dict[Any, Entry] = {}
        """The attributes that were assigned before any read."""
        self.read_back: set[Place] = set()
        self.instances: dict[int, Instance] = {}
        """By the id of their attributes, which PyTorch's stand-ins for a module share with it."""
        self.tensors: dict[int, torch.Tensor] = {}
        self.operands: dict[int, torch.Tensor] = {}
        """The real tensors that PyTorch's functions were given."""
        self.refused: Exception | None = None
        self.generators: list[Place] = []
        self.caches: list[tuple[Any, int]] = []
        """Each `lru_cache`, and its misses when it was found."""
        self.users_code: list[tuple[Any, CodeType]] = []
        """What ran outside the libraries, with the name of its module."""
        self.read_attributes: set[tuple[type, str, Names]] = set()
        self._seen: dict[Any, Any] = {}
        self._spied: dict[type, dict[str, Any]] = {}
        self._pending: list[tuple[Any, str, Names]] = []
        self._thread: int | None = None
        """The thread whose reads count. None while the reads are our own."""
        self._can_spy = isinstance(sys.getprofile(), cProfile.Profile | None)
        self._names: set[str] = set()
        self._has_run: dict[int, CodeType] = {}
        self._not_run: dict[int, list[FunctionType]] = {}
        """By the id of their code."""

    @contextmanager
    def watching(self, *roots: tuple[Any, str]) -> Iterator[None]:
        """Notes what this thread reads of all that can be reached from the roots, each given with its name."""
        self._start(*roots)
        collects, profiler = gc.isenabled(), sys.getprofile()
        try:
            if isinstance(profiler, cProfile.Profile):  # No other kind can be paused.
                profiler.disable()
            gc.disable()  # Its callbacks and finalizers would run on this thread, as if they were the model's.
            self._follow()
            self._profile(self._on_event)
            yield
            self._profile(None)
            self._visit_passed_namespaces()
        finally:
            self._thread = None
            self._profile(None)
            self._remove_spies()
            if collects:
                gc.enable()
            if isinstance(profiler, cProfile.Profile):
                profiler.enable()

    def _start(self, *roots: tuple[Any, str]) -> None:
        self._add("dtype", lambda: Setting(torch.get_default_dtype, torch.set_default_dtype, "the default dtype"))
        # What they do is traced with the model.
        self._add("modes", lambda: Setting(users_modes, None, "the modes that are on"))
        self._pending += [(root, label, _NO_NAMES) for root, label in roots]

    @contextmanager
    def paused(self) -> Iterator[None]:
        """For PyTorch's own work on an op, whose many calls the hook would slow down."""
        self._profile(None)
        try:
            yield
        finally:
            self._profile(self._on_event)

    def _profile(self, hook: Callable[..., None] | None) -> None:
        if self._can_spy:
            sys.setprofile(hook)

    def _on_event(self, frame: FrameType, event: str, function: Any) -> None:
        is_generators = event == "c_call" and type(getattr(function, "__self__", None)) is torch.Generator
        if is_generators and function.__name__ in ("manual_seed", "seed", "set_state"):
            self.refuse("it seeds a random generator")
        if event != "call" or self._thread is None or id(code := frame.f_code) in self._has_run:
            return
        if code.co_name == "__call__" and frame.f_globals.get("__name__") in _COMPILED_MODELS:
            self.refused = FxdnnError(
                "the model calls one that fxdnn has compiled, which cannot be traced. Compile either the whole or "
                "its parts"
            )
            raise self.refused
        self._has_run[id(code)] = code
        self._thread = None
        if internals.starts_dynamo(code):
            self._read_everything()
        for found in self._not_run.pop(id(code), ()):
            self._visit_function(found)
        if not is_library(frame.f_globals.get("__name__")) and code.co_name != "<module>":
            self.users_code.append((frame.f_globals.get("__name__"), code))
            self._visit_globals(code, frame.f_globals)
        self._follow()

    def values_of(self, tensor: torch.Tensor) -> None:
        self._add(id(tensor), lambda: Setting(partial(contents, tensor), None, "a tensor that it reads"))

    def became_constant(self, tensor: torch.Tensor) -> None:
        """An operand that is not in the graph was asked for its shape, or stood for a number."""
        if tensor.numel() == 1:
            self.values_of(tensor)
        self._add(id(tensor), lambda: Setting(lambda: (tensor.shape, tensor.dtype), None, "a tensor's shape"))

    def refuse(self, effect: str) -> NoReturn:
        """Stops the model before an effect that could not be taken back. It may catch the error, so that is kept."""
        self.refused = self._refusal(effect)
        raise self.refused

    def knows(self, value: Any) -> bool:
        return id(value) in self._seen

    def memos(self) -> set[Place]:
        """The sets that were reached only by functions that note in them what they have done once."""
        return {place for place in self.places.values() if isinstance(place, Items) and not self.knows(place.holder)}

    def _add(self, key: Any, make: Callable[[], Place]) -> Any:
        if key not in self.places:
            self.places[key] = make()
        return self.places[key].first

    def _is_new(self, value: Any, key: Any = None) -> bool:
        key = id(value) if key is None else key
        is_new = key not in self._seen
        self._seen[key] = value  # Held, so that no other object takes its id.
        return is_new

    def _follow(self) -> None:
        self._thread = None
        while self._pending:
            value, label, names = self._pending.pop()
            if type(value) not in ATOMS and value is not MISSING:
                self._visit(value, label, names)
        self._thread = threading.get_ident()

    def _entry(self, holder: dict[Any, Any], key: Any, label: str, names: Names = _NO_NAMES) -> None:
        if (assigned := self.assigned.get((id(holder), key))) is not None:
            self.read_back.add(assigned)
        else:
            self._pending.append((self._add((id(holder), key), lambda: Entry(holder, key, label)), label, names))

    def _field(self, holder: Any, name: str, label: str, names: Names = _NO_NAMES) -> None:
        self._pending.append((self._add((id(holder), name), lambda: Field(holder, name, label)), label, names))

    def _entries(self, holder: dict[Any, Any], label: str, spelling: str, names: Names = _NO_NAMES) -> None:
        if id(holder) not in self.places:
            for key in self._add(id(holder), lambda: Keys(holder, label)):
                self._entry(holder, key, label + spelling.format(key if type(key) in ATOMS else ...), names)

    def _visit(self, value: Any, label: str, names: Names) -> None:
        """`names` are those in the code that reached the value: the attributes that it may read without a spy."""
        kind = type(value)
        if issubclass(kind, ModuleType):
            self._visit_namespace(value, names)
        elif issubclass(kind, type):
            self._visit_class(value, (*_CONSTRUCTORS, *names))
        elif kind is FunctionType:
            for name in names & vars(value).keys():
                self._entry(vars(value), name, f"{label}.{name}")
            if not self._is_new(value):
                return
            if self._can_spy and id(value.__code__) not in self._has_run:
                self._not_run.setdefault(id(value.__code__), []).append(value)
            else:
                self._visit_function(value)
        elif kind is MethodType and type(value.__func__) is FunctionType:
            self._pending += [(value.__func__, label, names), (value.__self__, "self", _NO_NAMES)]
        elif issubclass(kind, torch.Tensor):
            if not issubclass(kind, internals.FakeTensor):
                self.tensors[id(value)] = value
        elif not self._is_new(value):
            return
        elif issubclass(kind, partial | partialmethod):
            self._pending += [(part, label, names) for part in (value.func, value.args, value.keywords)]
        elif issubclass(kind, property):
            self._pending += [(part, label, names) for part in (value.fget, value.fset)]
        elif issubclass(kind, staticmethod | classmethod):
            self._pending.append((value.__func__, label, names))
        elif issubclass(kind, cached_property):
            self._pending.append((value.func, label, names))
        elif kind is _CACHED_FUNCTION:
            self.caches.append((value, value.cache_info().misses))
            self._pending.append((value.__wrapped__, label, names))
        elif kind in (BuiltinMethodType, MethodType) or kind.__name__ == "cython_function_or_method":
            self._pending.append((getattr(value, "__self__", None), label, _NO_NAMES))
        else:
            self._visit_contents(value, label, names)
            if holds_state(kind):
                self._visit_instance(value, label)

    def _visit_contents(self, value: Any, label: str, names: Names) -> None:
        kind = type(value)
        if issubclass(kind, dict):
            self._entries(value, label, "[{!r}]", names)
        elif issubclass(kind, list | deque | set | tuple | frozenset):
            items = value if issubclass(kind, tuple | frozenset) else self._add(id(value), lambda: Items(value, label))
            if issubclass(kind, set | frozenset):
                items = [item for item in items if not isinstance(item, type)]  # A registry, to test with `in`.
            self._pending += [(item, f"{label}[{index}]", names) for index, item in enumerate(items)]
        elif issubclass(kind, np.ndarray):
            self._add(id(value), lambda: Setting(value.tobytes, partial(_refill, value), label))
        elif kind is ContextVar:
            found = self._add(id(value), lambda: Setting(partial(value.get, MISSING), None, label))
            self._pending.append((found, label, names))
        elif issubclass(kind, threading.local):
            found = self._add(id(value), lambda: _state_of_thread(value, label))
            self._pending += [(held, f"{label}.{name}", names) for name, held in found]
        elif issubclass(kind, _GENERATORS) and kind is not random.SystemRandom:
            self.generators.append(_state_of_generator(value, label))
        elif "next" in names and issubclass(kind, Iterator) and not issubclass(kind, IOBase):
            self.refuse(f"it advances the iterator {label}")

    def _visit_namespace(self, module: ModuleType, names: Names) -> None:
        if not self._is_new(module, (id(module), names)):
            return
        holder = vars(module)
        for name in names & holder.keys():
            # Of a library, only which function a name stands for: all else in it is its own business.
            if not is_library(module.__name__) or callable(holder[name]):
                self._entry(holder, name, f"{module.__name__}.{name}", names)
            elif isinstance(holder[name], ModuleType):
                self._pending.append((holder[name], name, names))

    def _visit_passed_namespaces(self) -> None:
        """A class or a Python module that holds settings may have been read by any function that it was passed to."""
        self._thread = None
        for value in {id(value): value for value in self._seen.values()}.values():
            kind = type(value)
            if issubclass(kind, ModuleType) and not is_library(value.__name__):
                self._visit_namespace(value, Names(self._names))
            elif issubclass(kind, type):
                data = (name for base in value.__mro__ for name, held in vars(base).items() if type(held) in _DATA)
                self._visit_class(value, tuple(name for name in data if name in self._names and "__" not in name))
        self._follow()

    def _visit_function(self, function: FunctionType) -> None:
        code = function.__code__
        is_idle = not self._can_spy and "site-packages" in code.co_filename and id(code) not in self._has_run
        names = _NO_NAMES if is_idle else _named_in(code).attributes
        cells = zip(code.co_freevars, function.__closure__ or (), strict=True)
        if is_library(function.__globals__.get("__name__")):  # It may be a decorator around the user's.
            for name, cell in cells:
                if callable(inner := Field(cell, "cell_contents", name).first) and not isinstance(inner, type):
                    self._pending.append((inner, getattr(inner, "__name__", "model"), _NO_NAMES))
            return
        for name, cell in cells:
            self._field(cell, "cell_contents", name, names)
        for name in ("__code__", "__defaults__", "__kwdefaults__"):
            self._field(function, name, f"{function.__name__}.{name}", names)
        (self._visit_plain_globals if is_idle else self._visit_globals)(code, function.__globals__)

    def _visit_plain_globals(self, code: CodeType, holder: dict[str, Any]) -> None:
        """For a package's function that may never run: its modules, classes and objects lead to all of the process."""
        for name in _named_in(code).globals & holder.keys():
            if type(value := self._add((id(holder), name), partial(Entry, holder, name, name))) is FunctionType:
                self._pending.append((value, name, _NO_NAMES))

    def _visit_globals(self, code: CodeType, holder: dict[str, Any]) -> None:
        used, imports, names, memos = _named_in(code)
        self._names |= names
        for name in imports:
            with suppress(ImportError):
                self._pending.append((sys.modules.get(resolve_name(name, holder.get("__package__"))), name, names))
        for name in filter(str.isupper, names) if names & {"environ", "getenv"} else ():
            self._add(("environ", name), partial(Setting, partial(os.getenv, name), None, f"os.environ[{name!r}]"))
        for name in used:
            if name in memos and type(holder.get(name)) is set:
                self._visit_contents(self._add((id(holder), name), partial(Entry, holder, name, name)), name, names)
            elif name in holder or name not in vars(builtins):
                self._entry(holder, name, name, names)

    def _visit_class(self, kind: type, names: tuple[str, ...], *, is_read: bool = False) -> None:
        if not holds_state(kind):
            return
        if self._is_new(kind):
            self._spy_on(kind)
            everything = () if self._can_spy else [n for base in kind.__mro__ for n in vars(base) if "__" not in n]
            names = (*names, *_IMPLICIT, *everything)
        for name in names:
            if self._is_new(kind, (id(kind), name, is_read)):
                self._class_attribute(kind, name, is_read)

    def _class_attribute(self, kind: type, name: str, is_read: bool) -> None:
        """In every base, since `super()` may read any of them."""
        bases = [base for base in kind.__mro__ if not base.__flags__ & IMMUTABLE_TYPE]
        is_absent = not any(name in vars(base) for base in bases)
        if is_absent and not is_read:
            bases = [] if name.startswith("__") else bases[:1]
        for base in bases:
            holder, label = _namespace(base), f"{base.__name__}.{name}"
            if name in self._spied.get(base, ()):
                continue
            value = self._add((id(holder), name), partial(Entry, holder, name, label, base))
            self._pending.append((value, label, _NO_NAMES))
            method = value.__func__ if isinstance(value, classmethod) else value
            if type(method) is FunctionType and not is_library(method.__globals__.get("__name__")):
                names = _named_in(method.__code__).attributes
                if method is not value or names & {"type", "__class__"}:
                    self._pending.append((kind, label, names))

    def _visit_instance(self, value: Any, label: str) -> None:
        kind = type(value)
        self._visit_class(kind, ())
        for base in kind.__mro__:
            for name, slot in vars(base).items() if "__slots__" in vars(base) else ():
                if type(slot) is MemberDescriptorType:
                    self._field(value, name, f"{label}.{name}")
        attributes = attributes_of(value)
        if attributes is None or id(attributes) in self.instances:
            return
        self.instances[id(attributes)] = Instance(value, label, attributes.copy())
        self._add((id(value), "__class__"), lambda: Field(value, "__class__", f"{label}.__class__"))
        if issubclass(kind, torch.nn.Module):
            for registry in (internals.children_of(value), *internals.parameters_and_buffers(value)):
                if self._is_new(registry) and isinstance(registry, dict):  # Those of TorchScript are not.
                    self._entries(registry, label, ".{}")
            for name in internals.ALWAYS_READ:
                self._attribute(value, name)
        if issubclass(kind, torch.nn.MultiheadAttention):
            mha = torch.backends.mha
            self._add("mha", lambda: Setting(mha.get_fastpath_enabled, mha.set_fastpath_enabled, "the fast path"))
        # A class that looks attributes up in its own way, as transformers' configs do, may read any.
        own_ways = (self._spied.get(base, vars(base)).get("__getattribute__") for base in kind.__mro__)
        if kind not in self._spied or any(type(way) is FunctionType for way in own_ways):
            self._entries(attributes, label, ".{}")

    def _attribute(self, value: Any, name: str, names: Names = _NO_NAMES) -> None:
        attributes = attributes_of(value)
        instance = self.instances.get(id(attributes))
        if attributes is not None and instance is not None:
            value = instance.object
            if name == "__dict__":
                self._entries(attributes, instance.label, ".{}")
            elif name not in internals.NEVER_MATTERS:
                self._entry(attributes, name, f"{instance.label}.{name}", names)
        if name not in (attributes or ()) and not name.startswith("__") and self.knows(type(value)):
            self._visit_class(type(value), (name,), is_read=True)

    def _spy_on(self, kind: Any) -> None:
        if kind.__flags__ & IMMUTABLE_TYPE or not self._can_spy:
            return
        read, write = kind.__getattribute__, kind.__setattr__

        def spy_on_read(value: Any, name: str) -> Any:
            # PyTorch reads `__dict__` only to find one attribute.
            if self._thread == threading.get_ident() and not (
                name == "__dict__" and sys._getframe(1).f_code.co_filename.startswith(_NOT_THE_MODEL)
            ):
                self._thread, reader = None, sys._getframe(1)
                is_users = not is_library(reader.f_globals.get("__name__"))
                names = _named_in(reader.f_code).attributes if is_users else _NO_NAMES
                self.read_attributes.add((type(value), name, names))
                self._attribute(value, name, names)
                self._follow()
            return read(value, name)

        def spy_on_write(value: Any, name: str, new: Any) -> None:
            if self._thread == threading.get_ident():
                self.read_attributes.add((type(value), name, _NO_NAMES))
                attributes: Any = attributes_of(value)
                key, instance = (id(attributes), name), self.instances.get(id(attributes))
                if instance is not None and key not in self.places and key not in self.assigned:
                    self.assigned[key] = Entry(attributes, name, f"{instance.label}.{name}")
            write(value, name, new)

        spies = {"__getattribute__": spy_on_read, "__setattr__": spy_on_write}
        with suppress(TypeError):  # A metaclass that is written in C forbids it.
            own = {name: vars(kind).get(name, MISSING) for name in spies}
            for name, spy in spies.items():
                type.__setattr__(kind, name, spy)
            self._spied[kind] = own

    def _remove_spies(self) -> None:
        while self._spied:
            kind, own = self._spied.popitem()
            for name, method in own.items():
                Entry(_namespace(kind), name, name, kind).put(method)

    def _read_everything(self) -> None:
        """Dynamo, which traces the branches of `torch.cond`, cannot trace a spy."""
        self._profile(None)
        kinds, self._can_spy = list(self._spied), False
        self._remove_spies()
        while self._not_run:
            for function in self._not_run.popitem()[1]:
                self._visit_function(function)
        for kind in kinds:
            del self._seen[id(kind)]
            self._visit_class(kind, ())
        for instance in list(self.instances.values()):
            self._entries(attributes_of(instance.object) or {}, instance.label, ".{}")


def _refill(array: np.ndarray[Any, Any], contents: bytes) -> None:
    array[...] = np.frombuffer(contents, array.dtype).reshape(array.shape)


def _state_of_thread(local: threading.local, label: str) -> Setting:
    def put(items: Any) -> None:
        vars(local).clear()
        vars(local).update(items)

    return Setting(lambda: tuple(vars(local).items()), put, label)


def _state_of_generator(generator: Any, label: str) -> Setting:
    if isinstance(generator, np.random.Generator):
        bits = generator.bit_generator
        get, put = (lambda: bits.state), partial(setattr, bits, "state")
    elif isinstance(generator, random.Random):
        get, put = generator.getstate, generator.setstate  # type: ignore[assignment]
    else:
        get, put = generator.get_state, generator.set_state
    return Setting(lambda: pickle.dumps(get()), lambda state: put(pickle.loads(state)), label)
