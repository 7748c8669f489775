"""An imported module, compiled and ready to run. Both entry points call through this."""

from __future__ import annotations

import threading
import weakref
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from xdsl.dialects.builtin import ModuleOp

from fxdnn.dialects.functions import MAIN
from fxdnn.dialects.support.errors import FxdnnError
from fxdnn.dialects.support.locks import may_lock
from fxdnn.extensions import load_torch_modules
from fxdnn.frontend.python_state.tracing import is_tracing, tracing
from fxdnn.options import Options
from fxdnn.passes.engine.rules import RuleLog
from fxdnn.pipeline import run_pipeline
from fxdnn.programs import program_of, with_native_loops
from fxdnn.runtime.executor.counters import counts
from fxdnn.runtime.executor.program import Program
from fxdnn.runtime.onednn.primitives import uses_onednn
from fxdnn.runtime.reference import interpreter
from fxdnn.runtime.torch_internals import has_tangent, is_transforming

_thread = threading.local()


def last_executed_graph() -> ModuleOp | None:
    """The lowered module that this thread ran last. None if there is none, or if its model is gone."""
    reference = getattr(_thread, "graph", None)
    return reference and reference()


def interpret(module: ModuleOp, *args: Any, function: str = MAIN) -> list[Any]:
    """Runs a function of an fx module op by op on its arguments, weights included, and returns its results."""
    if not isinstance(module, ModuleOp):
        raise FxdnnError(f"interpret takes a module such as import_graph returns, not a {type(module).__name__}")
    load_torch_modules()
    return interpreter.interpret(with_native_loops(module), *args, function=function)


def require_no_transform(args: Sequence[Any]) -> None:
    if is_transforming() or has_tangent(args):
        raise FxdnnError(
            "a compiled model cannot be called with dual tensors, or inside torch.func's jvp, grad or vmap: its "
            "kernels would drop what those add. Call the model itself there, or give the whole transformed "
            'function to torch.compile(function, backend="fxdnn")'
        )


@dataclass(frozen=True)
class Build:
    module: ModuleOp
    log: RuleLog
    program: Program
    strict_nan: bool = True


class Executable:
    def __init__(self, imported: ModuleOp, options: Options) -> None:
        self._imported, self._options = imported, options
        self._builds: dict[bool, Build] = {}
        self._lock = threading.Lock()
        self.build()

    def build(self) -> Build:
        """The build for PyTorch's present setting of `torch.backends.mkldnn.enabled`."""
        native = uses_onednn()
        if native not in self._builds and is_tracing():
            # An export in another thread turns the setting off for a while.
            if self._builds:
                return self._builds[not native]
            with tracing():
                native = uses_onednn()
        if native not in self._builds:
            with may_lock(), self._lock:
                if native not in self._builds:
                    module = self._imported.clone()
                    log = run_pipeline(module, self._options, native=native)
                    self._builds[native] = Build(module, log, program_of(module), self._options.strict_nan)
                    counts.compilations += 1
        return self._builds[native]

    def __call__(self, args: Sequence[Any], known: Mapping[int | None, Hashable] = {}) -> list[Any]:
        require_no_transform(args)
        build = self.build()
        results = build.program(args, None, None, known)
        _thread.graph = weakref.ref(build.module)
        return results
