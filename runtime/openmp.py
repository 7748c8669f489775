"""The OpenMP runtime that PyTorch calls, and how many threads it grants."""

import ctypes
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch

from fxdnn.runtime.torch_internals import extension_path

_PAUSE_HARD = 2
_WINDOWS_RUNTIMES = ("libiomp5md.dll", "libomp.dll", "vcomp140.dll")
_KMP_SERIAL = 1
_KMP_SHARED_LIMITS = ("KMP_DEVICE_THREAD_LIMIT", "KMP_ALL_THREADS", "KMP_MAX_THREADS")


def _find_runtime() -> ctypes.PyDLL | None:
    """As a `PyDLL`, since these calls are too short to be worth releasing the GIL. None if PyTorch has no OpenMP."""
    if sys.platform == "win32":
        # Windows finds no symbol through another library. A name gives the one that is loaded already.
        name = next(filter(ctypes.windll.kernel32.GetModuleHandleW, _WINDOWS_RUNTIMES), None)
        return ctypes.PyDLL(name) if name else None
    own, process = ctypes.CDLL(extension_path()), ctypes.CDLL(None)
    if not hasattr(own, "omp_get_max_threads"):
        return None
    # On macOS a symbol is bound to its library. Elsewhere, a preloaded runtime comes before PyTorch's own.
    is_global = sys.platform != "darwin" and hasattr(process, "omp_get_max_threads")
    info: Any = (ctypes.c_char_p * 4)()  # Dl_info, which starts with the library's path.
    process.dladdr((process if is_global else own).omp_get_max_threads, info)
    return ctypes.PyDLL(os.fsdecode(info[0]))


_RUNTIME = _find_runtime()


def function(name: str, otherwise: int | None = None) -> Callable[..., Any]:
    """One of the runtime's. Where it is missing, a function that returns `otherwise`."""
    return getattr(_RUNTIME, name, lambda *_: otherwise)


_is_dynamic, _set_dynamic = function("omp_get_dynamic", 0), function("omp_set_dynamic")
_in_parallel, _max_levels = function("omp_in_parallel", 0), function("omp_get_max_active_levels", 1)
_set_threads = function("omp_set_num_threads")
_IS_KMP = hasattr(_RUNTIME, "kmp_get_library")
"""Whether it is LLVM's or Intel's, which share their source."""
INTERFACE = "kmp" if _IS_KMP else "gnu" if hasattr(_RUNTIME, "GOMP_parallel") else None
"""The entry points that start a parallel region. Microsoft's own runtime has neither kind."""


def _thread_limit() -> int:
    # Under a limit that all calling threads share, no caller can count on a second thread.
    if _IS_KMP and (function("kmp_get_library")() == _KMP_SERIAL or any(map(os.getenv, _KMP_SHARED_LIMITS))):
        return 1
    return function("omp_get_thread_limit", 2**31 - 1)()


_LIMIT = _thread_limit()


def team_size() -> int:
    """The threads that a call from this thread runs on."""
    asked = torch.get_num_threads()
    return 1 if _in_parallel() or not _max_levels() else min(asked, _LIMIT)


def may_grant_fewer() -> bool:
    """Whether a parallel region may get fewer than `torch.get_num_threads()`. Any library may change that any time."""
    asked = torch.get_num_threads()
    return asked > 1 and (asked > _LIMIT or _is_dynamic() or _in_parallel() or not _max_levels())


@contextmanager
def using_threads(threads: int) -> Iterator[None]:
    """Makes this thread ask for so many, and turns off OpenMP's adjustment to the machine's load."""
    usual, was_dynamic = torch.get_num_threads(), _is_dynamic()
    try:
        _set_threads(threads)
        _set_dynamic(0)
        yield
    finally:
        _set_threads(usual)
        _set_dynamic(was_dynamic)


def prepare_for_fork() -> bool:
    """Stops the calling thread's pool, if a child would wait for it. False if that failed."""
    # LLVM's and Intel's start afresh in a child. A pause would shut them down under the parent's other threads.
    return _IS_KMP or function("omp_pause_resource_all")(_PAUSE_HARD) == 0
