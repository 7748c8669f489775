"""fxdnn: a compiler for PyTorch models on CPUs. Names load on first use, so `fxdnn-opt` never imports torch."""

import time as _time
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fxdnn.calls.model import CompiledModel
    from fxdnn.compiled import compile
    from fxdnn.dialects.support.errors import FxdnnError
    from fxdnn.executable import interpret, last_executed_graph
    from fxdnn.explained import explain
    from fxdnn.importing import import_graph
    from fxdnn.options import Options
    from fxdnn.runtime.executor.counters import cache_info
    from fxdnn.runtime.weights.watching import refresh_weights
    from fxdnn.saved.model import load

_IMPORTED_AT = _time.time()
_HOMES = {
    "CompiledModel": "calls.model",
    "FxdnnError": "dialects.support.errors",
    "Options": "options",
    "cache_info": "runtime.executor.counters",
    "compile": "compiled",
    "explain": "explained",
    "import_graph": "importing",
    "interpret": "executable",
    "last_executed_graph": "executable",
    "load": "saved.model",
    "refresh_weights": "runtime.weights.watching",
}
__all__ = [
    "CompiledModel",
    "FxdnnError",
    "Options",
    "cache_info",
    "compile",
    "explain",
    "import_graph",
    "interpret",
    "last_executed_graph",
    "load",
    "refresh_weights",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'fxdnn' has no attribute '{name}'")
    return getattr(import_module(f"fxdnn.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
