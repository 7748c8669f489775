"""Lets a forked child use OpenMP. Left alone, GNU's would wait forever for the threads of its parent."""

import ctypes
import os
from collections.abc import Callable
from functools import cache
from pathlib import Path

import torch

_PAUSE_HARD = 2
_threads_survived = False


@cache
def _pause() -> Callable[[int], int] | None:
    try:
        return ctypes.CDLL(str(Path(torch.__file__).parent / "lib" / "libtorch_cpu.so")).omp_pause_resource_all
    except (OSError, AttributeError):
        return None


def _before_fork() -> None:
    """Stops the calling thread's pool. Parent and child each start a new one when they need it."""
    global _threads_survived
    pause = _pause()
    _threads_survived = pause is None or pause(_PAUSE_HARD) != 0


def _in_child() -> None:
    if _threads_survived:
        torch.set_num_threads(1)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_child=_in_child)
