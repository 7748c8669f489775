"""What the tests of OpenMP's settings run. As a script, it runs the functions that its arguments name."""

import ctypes
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import torch
import torch.nn.functional as F
from eager_oracle import close
from serving_programs import in_forked_child

import fxdnn
from fxdnn.runtime.jit import team
from fxdnn.runtime.onednn.dnnl import library

omp = ctypes.CDLL(None)


def mixed(a, b, x, w, rows):
    """A large product, a convolution and its gradient, two small products side by side, and two threaded kernels."""
    y = F.conv2d(x, w)
    gradient = torch.nn.grad.conv2d_weight(x, w.shape, y)
    return a @ b, y, gradient, rows[0] @ rows[1], rows[2] @ rows[3], (a * 2).tanh().softmax(-1).mul(99).softmax(1)


def arguments():
    shapes = (2, 128, 256), (2, 256, 192), (2, 16, 20, 20), (32, 16, 2, 2), (4, 48, 48)
    return tuple(map(torch.randn, shapes))


@cache
def compiled():
    ours = fxdnn.compile(mixed, arguments())
    text = str(ours.graph_for(*arguments()))
    primitives = ("onednn.matmul", "weight_gradient", "parallel") if library() else ()
    assert all(part in text for part in (*primitives, "kernel.launch")), text
    return ours, torch.compile(mixed, backend="fxdnn")


def settings():
    return torch.get_num_threads(), omp.omp_get_dynamic(), omp.omp_get_max_active_levels()


def agrees():
    """New inputs each time, since a part that is left unwritten may hold an earlier result."""
    before = settings()
    for run in compiled():
        args = arguments()
        results = run(*args)
        assert settings() == before
        torch.set_num_threads(1)  # Eager's own libraries also count on their threads.
        for got, expected in zip(results, mixed(*args), strict=True):
            close(got, expected)
        torch.set_num_threads(before[0])


def agrees_in_any_thread():
    torch.set_num_threads(8)
    agrees()
    with ThreadPoolExecutor(1) as pool:
        pool.submit(agrees).result()


def obeys_set_num_threads():
    """Pools start on demand, so the process's threads tell how many were ever asked for."""
    torch.set_num_threads(1)
    runs, args = compiled(), arguments()
    before = len(os.listdir("/proc/self/task"))
    for threads in (1, 3):
        torch.set_num_threads(threads)
        for run in runs:
            run(*args)
        assert len(os.listdir("/proc/self/task")) == before + threads - 1
    agrees()


def recurs_through_kmpc():
    """As on Windows, where LLVM's and Intel's runtimes lack GNU's entry points. A recurrence has barriers."""
    assert not any(name.startswith("GOMP") for name in team.imports())
    model, x = torch.nn.GRU(256, 256, 2).eval(), torch.randn(5, 2, 256)
    with torch.no_grad():
        expected, ours = model(x)[0], fxdnn.compile(model, (x,))
        for threads in 1, 2, 3, 8:
            torch.set_num_threads(threads)
            close(ours(x)[0], expected)


def forks():
    def child():
        assert torch.get_num_threads() == 3
        agrees()
        assert len(os.listdir("/proc/self/task")) >= 3

    torch.set_num_threads(3)
    agrees()
    in_forked_child(child)
    assert torch.get_num_threads() == 3
    agrees()


if __name__ == "__main__":
    torch.manual_seed(0)
    torch.set_num_threads(1)
    torch.ones(1).tanh()
    for name in sys.argv[1:]:
        globals()[name]()
