"""What a model needs and what the machine has: multiplications, memory, and the peak rate of FMAs."""

import ctypes
import gc
from collections.abc import Callable
from functools import partial
from itertools import accumulate
from pathlib import Path

import torch
from timing import seconds_for
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

from fxdnn.runtime.jit import compiler

_CHAINS = 12
_STEPS = 20_000_000


def fma_peak() -> float:
    """FLOP/s of a bare loop of independent vector FMAs on all threads, at its best of several tries."""
    lanes, threads = compiler.host_lanes(), torch.get_num_threads()
    vector, chains = f"<{lanes} x float>", range(_CHAINS)
    lines = [
        f"declare {vector} @llvm.fmuladd.v{lanes}f32({vector}, {vector}, {vector})",
        "declare void @GOMP_parallel(ptr, ptr, i32, i32)",
        "define i32 @on_all_threads(ptr %memory) {",
        "call void @GOMP_parallel(ptr @loop, ptr %memory, i32 0, i32 0)\nret i32 0\n}",
        "define void @loop(ptr %memory) {\nstart:",
        *(f"%in{i} = load volatile {vector}, ptr %memory, align 4" for i in (*chains, "")),
        "br label %step\nstep:\n%n = phi i64 [0, %start], [%more, %step]",
        *(f"%sum{i} = phi {vector} [%in{i}, %start], [%next{i}, %step]" for i in chains),
        *(
            f"%next{i} = call {vector} @llvm.fmuladd.v{lanes}f32({vector} %in, {vector} %in, {vector} %sum{i})"
            for i in chains
        ),
        f"%more = add i64 %n, 1\n%done = icmp eq i64 %more, {_STEPS}\nbr i1 %done, label %end, label %step\nend:",
        *(f"store volatile {vector} %next{i}, ptr %memory, align 4" for i in chains),
        "ret void\n}",
    ]
    code, zeros = compiler.compile_assembly("\n".join(lines)), torch.zeros(lanes)
    run = partial(code.function("on_all_threads"), zeros.data_ptr())
    return 2 * lanes * _CHAINS * _STEPS * threads / min(seconds_for(run) for _ in range(15))


def flops(model: torch.nn.Module, x: torch.Tensor) -> int:
    """The operations in a model's products and convolutions, done directly. The counter misses fused kernels."""
    enabled, torch.backends.mkldnn.enabled = torch.backends.mkldnn.enabled, False
    try:
        with sdpa_kernel(SDPBackend.MATH), FlopCounterMode(display=False) as counter:
            model(x)
    finally:
        torch.backends.mkldnn.enabled = enabled
    return counter.get_total_flops()


def resident_bytes() -> int:
    """The memory of this process, once it has given back what it can. Linux only."""
    gc.collect()
    ctypes.CDLL(None).malloc_trim(0)
    return int(Path("/proc/self/statm").read_text().split()[1]) * 4096


def private_bytes() -> int:
    """The resident memory that no file backs, and so no other process could map. Linux only."""
    return 1024 * int(Path("/proc/self/smaps_rollup").read_text().partition("Anonymous:")[2].split()[0])


def peak_tensor_bytes(call: Callable[[], object]) -> int:
    """The most that a call takes at once from PyTorch's allocator, which fxdnn uses for all of its memory too."""
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU], profile_memory=True) as profile:
        call()
    events = [event for event in profile.profiler.kineto_results.events() if event.name() == "[memory]"]
    return max(accumulate(event.nbytes() for event in sorted(events, key=lambda event: event.start_ns())), default=0)
