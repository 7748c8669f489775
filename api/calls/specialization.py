"""A module that was imported for some of a model's calls, and the choice among such modules."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from typing import Any, TypeVar

from xdsl.dialects.builtin import ModuleOp

from fxdnn.dialects.functions import MAIN, functions
from fxdnn.dialects.support.errors import FxdnnError
from fxdnn.dialects.support.sizes import Bindings, parse_size
from fxdnn.runtime.arguments import Signature
from fxdnn.runtime.executor.program import fingerprint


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
        guards = self.signature.guards
        return all(size >= 2 or parse_size(f"{name} >= 1") in guards for name, size in symbols.items())


Some = TypeVar("Some", bound=Specialization)


def choose(candidates: Iterable[Some], inputs: Sequence[Any], fingerprints: Sequence[Hashable] = ()) -> Some | None:
    """The first that is right for the inputs. Candidates that are costly to make may be made on demand."""
    return next((candidate for candidate in candidates if candidate.admits(inputs, fingerprints)), None)
