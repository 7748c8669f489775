"""Tells, before each call, whether the Python state that a trace read is still the same."""

from __future__ import annotations

import gc
import sys
from collections import OrderedDict, defaultdict, deque
from collections.abc import Collection, Iterable
from itertools import chain
from operator import call
from typing import Any

import torch

from fxdnn.dialects.support.words import WORD, Words, addresses_of
from fxdnn.frontend.python_state.places import ATOMS, MISSING, Entry, Items, Keys, Place, Setting, same
from fxdnn.frontend.python_state.reads import Reads, attributes_of
from fxdnn.frontend.torch_internals import children_of, is_replaced_by_export, parameters_and_buffers

_SEPARATOR = (MISSING,)
_LOOKUP_COST = 4
_HAS_VERSIONS = sys.version_info < (3, 13)
"""Whether each change of a dict gives it a new `ma_version_tag`, as PEP 509 says."""
_VERSION = object.__basicsize__ + WORD


class _Holders:
    """Objects in which places lie."""

    def __init__(
        self, entries: list[Any], whole: list[Any], empty: list[Any], keyed: list[Any], attributes: list[Any]
    ) -> None:
        self._lookups = [p.holder for p in entries], [p.key for p in entries], [MISSING] * len(entries)
        self._whole, self._empty, self._keyed, self._attributes = tuple(_separated(whole)), empty, keyed, attributes

    def contents(self) -> bytes | None:
        """The addresses of all that they refer to. None if one that was empty is not."""
        if any(self._empty):
            return None
        referred = gc.get_referents(*self._whole)
        referred += map(dict.get, *self._lookups)
        referred += chain.from_iterable(self._keyed)
        referred += map(next, map(reversed, self._attributes))
        return addresses_of(referred)


def _is_versioned(holder: Any) -> bool:
    """An `OrderedDict` changes its order without a new version."""
    return _HAS_VERSIONS and (type(holder) is dict or (type(holder) is OrderedDict and not holder))


class Guard:
    """Looks at each place only after something near one has changed.

    For that it compares the addresses of all that their holders refer to, which the garbage collector lists in one
    call. The places keep their values alive, so no other value can come to lie at the same address. Most holders
    are dicts, and it skips those while their versions are the same.
    """

    def __init__(self, reads: Reads, scratch: Collection[Place], weights: Collection[tuple[int, Any]]) -> None:
        """`weights` are the ids of dicts, with keys, whose tensors are arguments of the program and may be replaced."""
        found = reads.places | reads.assigned
        self._places = [place for key, place in found.items() if key not in weights and place not in scratch]
        self._weights = [(place.holder, key[1]) for key, place in found.items() if key in weights]
        for place in self._places:
            place.first = place.get()  # Until now, the model had fake weights.
        self._settings = [place.get for place in self._places if isinstance(place, Setting)]
        self._settings_then = [place.first for place in self._places if isinstance(place, Setting)]
        held = defaultdict(list)
        empty = [place.holder for place in self._places if isinstance(place, Keys | Items) and not place.first]
        for place in found.values():
            held[id(place.holder)].append(place)
        for holder in (None, *empty):
            held.pop(id(holder), None)
        sparse: list[Any] = [place for places in held.values() if _is_sparse(places) for place in places]
        whole = [places[0].holder for places in held.values() if not _is_sparse(places)]
        groups = whole, empty, *_with_telling_keys(reads, self._places)
        dicts = [list(filter(_is_versioned, group)) for group in groups]
        versioned = set(map(id, chain(*dicts)))
        self._dicts = _Holders([], *dicts)
        self._others = _Holders(sparse, *([h for h in group if id(h) not in versioned] for group in groups))
        self._versions, self._versions_then = Words(sorted(versioned), [_VERSION]), b""
        self._memos = reads.memos()
        self._then = self._now()

    def _now(self) -> tuple[bytes | None, bytes | None]:
        return self._dicts.contents(), self._others.contents()

    def holds(self, during_trace: bool = False) -> bool:
        """A trace of any model replaces some methods of all modules for a while, which changes no result."""
        # The versions come first, so that a change by another thread meanwhile shows in the next ones.
        versions, then = self._versions.read(), self._then
        now = then[0] if versions == self._versions_then else self._dicts.contents(), self._others.contents()
        if None in now:
            return False
        if now == then and all(map(same, map(call, self._settings), self._settings_then)):
            self._versions_then = versions
            return True
        if not all(isinstance(holder.get(key), torch.Tensor) for holder, key in self._weights):
            return False
        for place in self._places:
            if (value := place.get()) is not place.first:
                if during_trace and isinstance(place, Entry) and is_replaced_by_export(place.owner, place.key):
                    continue
                if not (same(value, place.first) or (place in self._memos and _gained_classes(place))):
                    return False
                place.first = value
        if not during_trace and self._now() == now:  # Else another thread changed something meanwhile.
            self._then = now
        return True


def _gained_classes(place: Place) -> bool:
    """As when a library registers each class on its first use, which changes no result."""
    now, then = place.holder, set(place.first)
    return now >= then and all(isinstance(item, type) for item in now - then)


def _is_sparse(places: list[Any]) -> bool:
    """Whether these are so few of a dict's entries that looking each up costs less, as with a module's globals."""
    return all(isinstance(place, Entry) for place in places) and _LOOKUP_COST * len(places) < len(places[0].holder)


def _separated(holders: Iterable[Any]) -> Iterable[Any]:
    """Else an item could move unseen from the end of one list to the start of the next."""
    for holder in holders:
        yield from (_SEPARATOR, holder) if isinstance(holder, list | deque | set) else (holder,)


def _with_telling_keys(reads: Reads, places: Iterable[Place]) -> tuple[list[Any], list[Any]]:
    """The collector leaves out keys that are strings, and a value may get another key.

    These are the dicts in which any key may change so, and the attributes of which only the last may: a new one comes
    last, and would move the values of all after the one that it replaces.
    """
    keyed = {id(place.holder): place.holder for place in places if isinstance(place, Keys) and place.first}
    attributes = []
    for key, (instance, _, _) in reads.instances.items():
        if isinstance(instance, torch.nn.Module):
            numbered = () if isinstance(instance, torch.nn.ModuleDict) else (children_of(instance),)
            for registry in (*parameters_and_buffers(instance), *numbered):
                keyed.pop(id(registry), None)
        own = attributes_of(instance)
        if own and key not in keyed and not type(instance).__module__.startswith("torch."):
            attributes += [own] * (type(next(reversed(own.values()))) in ATOMS)
    return list(keyed.values()), attributes
