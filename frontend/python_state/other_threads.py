"""Keeps other threads out of a module while export has put fake weights in it."""

from __future__ import annotations

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import torch

from fxdnn.dialects.support.errors import FxdnnError
from fxdnn.frontend import torch_internals as internals

_EXPORTING = threading.RLock()
_PATIENCE = 10.0
"""The seconds after which a trace that stands still is taken to wait for the thread that waits for it."""


def _position(thread: int) -> Any:
    frame = sys._current_frames().get(thread)
    return frame and (frame, frame.f_lasti)


def _after_export(tracer: int, action: Callable[[], Any]) -> Any:
    """Acts once the module is itself again, and before another export can start."""
    before = _position(tracer)
    while not _EXPORTING.acquire(timeout=_PATIENCE):
        if before == (before := _position(tracer)):
            raise FxdnnError(
                "this module has fake weights while fxdnn.compile traces it in another thread, and that trace is not "
                "moving, perhaps because it waits for this thread. Compile a copy of the module, or use "
                'torch.compile(model, backend="fxdnn")'
            )
    try:
        return action()
    finally:
        _EXPORTING.release()


@contextmanager
def others_waiting(model: torch.nn.Module) -> Iterator[None]:
    """Another thread that calls a part of the model, or reads a weight in a call that it had begun, waits."""
    modules, tracer = {id(module): module for module in model.modules()}, threading.get_ident()

    def is_other() -> bool:
        return not torch.compiler.is_dynamo_compiling() and threading.get_ident() != tracer

    def guarded(module: torch.nn.Module, action: Callable[[], Any]) -> Any:
        return _after_export(tracer, action) if id(module) in modules else action()

    def real(name: str, value: Any) -> Any:
        for module in modules.values() if isinstance(value, internals.FakeTensor) else ():
            if any(registry.get(name) is value for registry in internals.parameters_and_buffers(module)):
                return _after_export(tracer, partial(getattr, module, name))
        return value

    with _EXPORTING, internals.diverting_modules(is_other, guarded, real):
        yield
