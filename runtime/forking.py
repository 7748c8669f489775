"""Lets a forked child use OpenMP. Left alone, GNU's would wait forever for the threads of its parent."""

import os
import threading

import torch

from fxdnn.runtime import openmp

_forking = threading.local()


def _before_fork() -> None:
    """Parent and child each start a new pool when they need it."""
    _forking.child_threads = torch.get_num_threads() if openmp.prepare_for_fork() else 1


def _in_child() -> None:
    # A runtime that starts afresh has forgotten `torch.set_num_threads`.
    if torch.get_num_threads() != _forking.child_threads:
        torch.set_num_threads(_forking.child_threads)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_child=_in_child)
