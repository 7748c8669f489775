"""Makes the dialects and passes known to xDSL's tools. Each is imported only when it is asked for."""

import warnings
from collections.abc import Callable, Iterable
from functools import cache, partial
from importlib import import_module
from typing import Any

from xdsl.universe import Universe

from fxdnn.catalog import DIALECTS, PASSES
from fxdnn.dialects.support.errors import FxdnnError
from fxdnn.extensions import installed


def _loaders(places: dict[str, str]) -> dict[str, Callable[[], Any]]:
    def loader(place: str) -> Callable[[], Any]:
        module, _, name = place.partition(":")
        return lambda: getattr(import_module(f"fxdnn.{module}"), name)

    return {name: loader(place) for name, place in places.items()}


def _loaded(items: Iterable[Any]) -> dict[str, Callable[[], Any]]:
    return {item.name: partial(lambda loaded: loaded, item) for item in items}


def _with_llvm_vectors(load: Callable[[], Any]) -> Any:
    """Only text needs the `llvm` dialect, so the kernel dialect does not import it itself."""
    from fxdnn.dialects.kernel.llvm_vectors import allow_vectors

    allow_vectors()
    return load()


@cache
def _universe() -> Universe:
    dialects, passes = _loaders(DIALECTS), _loaders(PASSES)
    dialects["kernel"] = partial(_with_llvm_vectors, dialects["kernel"])
    try:
        for found in installed():
            dialects |= _loaded(found.extension.dialects)
            passes |= _loaded(found.pass_types)
    except FxdnnError as error:
        # Every xDSL tool comes here, also for work that has nothing to do with fxdnn.
        warnings.warn(f"fxdnn's extensions are left out, because {error}", stacklevel=1)
    return Universe(all_dialects=dialects, all_passes=passes)


def __getattr__(name: str) -> Universe:
    """`UNIVERSE` holds the extensions too, so it is made on first use."""
    if name != "UNIVERSE":
        raise AttributeError(f"module '{__name__}' has no attribute '{name}'")
    return _universe()
