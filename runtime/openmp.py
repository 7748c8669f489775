"""The OpenMP runtime that PyTorch calls, and how many threads it grants."""

import ctypes
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch

_PAUSE_HARD = 2
_KMP_SERIAL = 1
_KMP_SHARED_LIMITS = ("KMP_DEVICE_THREAD_LIMIT", "KMP_ALL_THREADS", "KMP_MAX_THREADS")


def _find_runtime() -> ctypes.PyDLL | None:
    """Searches as the loader does: a preloaded runtime comes before the one that PyTorch was linked to."""
    try:
        own = ctypes.CDLL(str(Path(torch.__file__).parent / "lib" / "libtorch_cpu.so")).omp_get_max_threads
        process = ctypes.CDLL(None)
        info: Any = (ctypes.c_char_p * 4)()  # Dl_info, which starts with the library's path.
        process.dladdr(getattr(process, "omp_get_max_threads", own), info)
        return ctypes.PyDLL(os.fsdecode(info[0]))  # These calls are too short to be worth releasing the GIL.
    except (OSError, AttributeError):
        return None


_RUNTIME = _find_runtime()


def _function(name: str, otherwise: int | None = None) -> Callable[..., Any]:
    return getattr(_RUNTIME, name, lambda *_: otherwise)


_is_dynamic, _set_dynamic = _function("omp_get_dynamic", 0), _function("omp_set_dynamic")
_in_parallel, _max_levels = _function("omp_in_parallel", 0), _function("omp_get_max_active_levels", 1)
_set_threads = _function("omp_set_num_threads")
_IS_KMP = hasattr(_RUNTIME, "kmp_get_library")
"""Whether it is LLVM's or Intel's, which share their source."""


def _thread_limit() -> int:
    # Under a limit that all calling threads share, no caller can count on a second thread.
    if _IS_KMP and (_function("kmp_get_library")() == _KMP_SERIAL or any(map(os.getenv, _KMP_SHARED_LIMITS))):
        return 1
    return _function("omp_get_thread_limit", 2**31 - 1)()


_LIMIT = _thread_limit()


def address_of(name: str) -> int | None:
    function = getattr(_RUNTIME, name, None)
    return function and ctypes.cast(function, ctypes.c_void_p).value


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
    return _IS_KMP or _function("omp_pause_resource_all")(_PAUSE_HARD) == 0
