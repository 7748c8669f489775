"""A module that was imported for some of a model's calls, and the choice among such modules."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any, TypeVar

from xdsl.dialects.builtin import ModuleOp

from fxdnn.dialects.functions import MAIN, functions
from fxdnn.dialects.support.errors import FxdnnError
from fxdnn.dialects.support.sizes import Bindings, parse_size
from fxdnn.runtime.arguments import Signature
from fxdnn.runtime.executor.program import fingerprint
from fxdnn.runtime.size_reader import SizeReader


def signature_of(module: ModuleOp) -> Signature:
    return Signature(functions(module)[MAIN], module)


def require_arguments(count: int, keywords: Collection[str], args: Sequence[Any], kwargs: Mapping[str, Any]) -> None:
    if len(args) != count or kwargs.keys() != set(keywords):
        raise FxdnnError(
            f"expected {count} positional argument(s) and the keywords {list(keywords)}, "
            f"as in the example, but got {len(args)} and {list(kwargs)}"
        )


class Specialization:
    def __init__(self, module: ModuleOp, places: Sequence[int], *, exact_strides: bool = True) -> None:
        """`places` say where a call's inputs stand among the arguments of `@main`.

        Without `exact_strides` it takes inputs with any strides, and they are copied when it runs.
        """
        self.module = module
        self._declare(signature_of(module), places, exact_strides)

    def _declare(self, signature: Signature, places: Sequence[int], exact_strides: bool) -> None:
        """Choosing needs no more than this, so a loaded model can choose without parsing."""
        self.signature, self.places, self.exact_strides = signature, places, exact_strides
        self._others: list[Any] = [None] * len(self.signature.types)

    def placed(self, inputs: Sequence[Any]) -> list[Any]:
        """The inputs as arguments of `@main`. The others are None, unless they are the same in every call."""
        arguments = self._others.copy()
        for place, value in zip(self.places, inputs, strict=True):
            arguments[place] = value
        return arguments

    def admits(self, inputs: Sequence[Any], fingerprints: Sequence[Hashable] = ()) -> bool:
        """Whether it is right for these inputs. The other arguments are checked when it runs."""
        signature, arguments = self.signature, self.placed(inputs)
        distinct = signature.distinct(self.places, fingerprints or map(fingerprint, inputs))
        symbols = signature.match(arguments, distinct)
        if symbols is None or not signature.fits_exactly(arguments, symbols, distinct if self.exact_strides else ()):
            return False
        return self._holds(symbols, {place: arguments[place] for place in distinct})

    def _holds(self, symbols: Bindings, inputs: dict[int, Any]) -> bool:
        """Tracing takes for granted that no size is 0 or 1, so a guard must say where the module holds at 1."""
        return all(size >= 2 or name in self._may_be_one for name, size in symbols.items())

    @cached_property
    def _may_be_one(self) -> set[str]:
        guards = self.signature.guards
        return {name for guard in guards for name in guard.symbols if guard == parse_size(f"{name} >= 1")}


class Admission:
    """Tells in a few microseconds that a specialization is right for other sizes too. A no proves nothing."""

    def __init__(
        self, specialization: Specialization, places: Sequence[int | None], declared: Signature | None = None
    ) -> None:
        """`places` are those of the flattened arguments. The inputs must also have the types `declared` for them."""
        self._specialization, self._declared = specialization, declared
        self._places = {position: place for position, place in enumerate(places) if place is not None}
        types = specialization.signature.types
        self._formatted = {
            at: place for at, place in self._places.items() if getattr(types[place], "rank", 0) in (4, 5)
        }

    @cached_property
    def _readers(self) -> tuple[SizeReader, SizeReader | None]:
        declared = SizeReader(self._declared, range(len(self._places))) if self._declared else None
        return SizeReader(self._specialization.signature, list(self._places.values())), declared

    def admits(self, flat: Sequence[Any], fingerprints: Sequence[Hashable]) -> bool:
        (own, declared), given = self._readers, [fingerprints[position] for position in self._places]
        if (symbols := own.read(given)) is None or (declared and declared.read(given) is None):
            return False
        return self._specialization._holds(symbols, {place: flat[at] for at, place in self._formatted.items()})


Some = TypeVar("Some", bound=Specialization)


def choose(candidates: Iterable[Some], inputs: Sequence[Any], fingerprints: Sequence[Hashable] = ()) -> Some | None:
    """The first that is right for the inputs. Candidates that are costly to make may be made on demand."""
    return next((candidate for candidate in candidates if candidate.admits(inputs, fingerprints)), None)
