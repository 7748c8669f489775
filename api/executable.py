"""An imported module, compiled and ready to run. Both entry points call through this."""

from __future__ import annotations

import threading
import weakref
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

from xdsl.dialects.builtin import ModuleOp

from fxdnn.cache import builds, keys
from fxdnn.cache.origins import Origin
from fxdnn.dialects.functions import MAIN
from fxdnn.dialects.support.errors import FxdnnError
from fxdnn.dialects.support.locks import may_lock
from fxdnn.frontend.python_state.tracing import is_tracing, tracing
from fxdnn.options import Options
from fxdnn.runtime.executor.counters import counts
from fxdnn.runtime.executor.program import Program
from fxdnn.runtime.executor.series import Series
from fxdnn.runtime.onednn.primitives import noting_answers, uses_native_code
from fxdnn.runtime.reference import interpreter
from fxdnn.runtime.torch_internals import has_tangent, is_transforming
from fxdnn.runtime.weights.cache import Preparation
from fxdnn.support.collector import collecting_rarely

if TYPE_CHECKING:
    from fxdnn.passes.engine.matches import RuleLog

_thread = threading.local()


def last_executed_graph() -> ModuleOp | None:
    """The lowered module that this thread ran last. None if there is none, or if its model is gone."""
    reference = getattr(_thread, "build", None)
    return build.module if reference and (build := reference()) else None


def interpret(module: ModuleOp, *args: Any, function: str = MAIN) -> list[Any]:
    """Runs a function of an fx module op by op on its arguments, weights included, and returns its results."""
    if not isinstance(module, ModuleOp):
        raise FxdnnError(f"interpret takes a module such as import_graph returns, not a {type(module).__name__}")
    from fxdnn.extensions import load_torch_modules
    from fxdnn.programs import with_native_loops

    load_torch_modules()
    return interpreter.interpret(with_native_loops(module), *args, function=function)


def require_known_names(options: Options) -> None:
    if options.enable or options.disable:
        from fxdnn.pipeline import check_names  # The passes take long to import, and a cache hit does without them.

        check_names(options)


def require_no_transform(args: Sequence[Any]) -> None:
    if is_transforming() or has_tangent(args):
        raise FxdnnError(
            "a compiled model cannot be called with dual tensors, or inside torch.func's jvp, grad or vmap: its "
            "kernels would drop what those add. Call the model itself there, or give the whole transformed "
            'function to torch.compile(function, backend="fxdnn")'
        )


@dataclass(eq=False)
class Build:
    module: ModuleOp
    log: RuleLog
    program: Program
    strict_nan: bool = True


class _CachedBuild(Build):
    """Only reports need its module and its log, so they are read when one asks."""

    def __init__(self, stored: builds.StoredBuild, prepared: list[Any] | Preparation | None, options: Options) -> None:
        self._stored, self.strict_nan = stored, options.strict_nan
        self.program = Program(stored.runnable(with_prepare=prepared is None), MAIN, prepared)

    @cached_property
    def module(self) -> ModuleOp:  # type: ignore[override]
        return self._stored.lowered()

    @cached_property
    def log(self) -> RuleLog:  # type: ignore[override]
        return self._stored.log()


class Executable:
    """It is compiled at once. What the cache has is read at once, but unpacked when it is first used."""

    def __init__(self, imported: ModuleOp | Origin, options: Options) -> None:
        self._origin = Origin(imported) if isinstance(imported, ModuleOp) else imported
        self._options = options
        self._builds: dict[bool, Build | Callable[[], Build]] = {}
        self._lock = threading.Lock()
        self._setting()

    def build(self) -> Build:
        """The build for PyTorch's present setting of `torch.backends.mkldnn.enabled`."""
        if isinstance(build := self._builds.get(uses_native_code()), Build):
            return build
        if not isinstance(build := self._builds[native := self._setting()], Build):
            with may_lock(), self._lock, collecting_rarely():
                if not isinstance(build := self._builds[native], Build):
                    build = self._builds[native] = build()
        return build

    def _setting(self) -> bool:
        """Whether to use native code. There is a build for the answer."""
        native = uses_native_code()
        if native not in self._builds and is_tracing():
            # An export in another thread turns the setting off for a while.
            if self._builds:
                return not native
            with tracing():
                native = uses_native_code()
        if native not in self._builds:
            with may_lock(), self._lock, collecting_rarely():
                if native not in self._builds:
                    self._builds[native] = self._find_or_compile(native)
        return native

    def _find_or_compile(self, native: bool) -> Build | Callable[[], Build]:
        origin, options = self._origin, self._options
        conditions = keys.compilation(options, native=native)
        key = conditions and (text := origin.text()) and f"{conditions}\n{text}"
        if conditions and key and not options.dump_dir and (stored := builds.find(key)):
            counts.reused += 1
            return partial(_CachedBuild, stored, origin.prepared(conditions, stored), options)
        from fxdnn.pipeline import run_pipeline
        from fxdnn.programs import runnable_copy

        module = origin.module.clone()
        with noting_answers(native) as answers:
            log = run_pipeline(module, options, native=native)
        runnable, prepared = runnable_copy(module), None
        if conditions and key and (stored := builds.StoredBuild.of(module, log, runnable, answers)):
            builds.store(key, stored)
            prepared = origin.prepared(conditions, stored)
        program = Program(runnable, MAIN, prepared)
        if key and origin.IS_SAVED:
            program.compile_ahead()  # Loading is then enough to warm the cache.
        counts.compilations += 1
        return Build(module, log, program, options.strict_nan)

    def __call__(self, args: Sequence[Any], known: Mapping[int | None, Hashable] = {}) -> list[Any]:
        require_no_transform(args)
        build = self.build()
        results = build.program(args, None, None, known)
        _thread.build = weakref.ref(build)
        return results

    def series(self, args: Sequence[Any], growth: Mapping[str, int], most: int) -> Series | None:
        """See `Program.series`."""
        require_no_transform(args)
        _thread.build = weakref.ref(build := self.build())
        return build.program.series(args, growth, most)
