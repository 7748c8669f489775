"""A MODEL, not a measurement, of the share of thread time that is useful on many cores. It needs Linux and `cc`.

python benchmarks/many_cores.py [MODEL ...] [--threads 2 8 32 64] [--kernels]

The real code runs with so many threads, but they take turns on one core, and each turn is timed. So the splits, the
work that each thread repeats and all that is serial, Python included, are the real ones, for generated kernels, oneDNN
and PyTorch alike. The useful share is the time on one thread, over the threads times the modelled time. It assumes:

- A region takes as long as its slowest thread, and a turn as long as the median of its CPU time in several runs.
- A fork, a barrier and a hand-off in an open region cost what they do here on two threads, times log2(threads).
  A hand-off costs a barrier more for each wait before or after it that outlasts the spinning.
- Each core is as fast as this one alone. Real cores share memory's bandwidth, which bounds a language model's step.
- Caches behave as this core's do: a turn finds the code, the inputs and the prefetched weights that the last one left,
  and has lost its scratch memory. On real cores it is the other way round.

The rest goes to work that is `repeated` or slower in small pieces, to waiting for an `uneven` share, for `serial` code
between regions or for the `waking` of threads, and to waiting before the first region and after the last, for `Python`.
"""

import argparse
import ctypes
import math
import multiprocessing
import os
import subprocess
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from types import SimpleNamespace
from typing import Any, NamedTuple

import decoding
import numpy as np
import torch
import zoo
from timing import machine, print_table, record, relative_error, seconds_for

import fxdnn
from fxdnn.dialects.native.builder import Function, Value
from fxdnn.generation.steps import Steps
from fxdnn.runtime.jit import compiler, kernels
from fxdnn.runtime.jit.jobs import address_of

SERIAL, FORK, HAND_OFF, BARRIER, OPENING = range(5)
SPIN_SECONDS = 10e-6
MAX_ERROR = 1e-4
PARTS = ("useful", "repeated", "uneven", "serial", "waking", "Python")
Costs = dict[int, float]


def costs_on_two_threads() -> Costs:
    """The seconds that each cause takes on the real runtime, with nothing to do in between."""
    turns = 5000

    def seconds(cause: int) -> float:
        entry = Function("entry", ("ptr",))
        body, two = entry.helper("body", ()), entry.constant(2, "i32")
        if cause == BARRIER:
            body.on_threads("share", two, lambda f, *_: f.loop(0, turns, 1, lambda _: f.call("GOMP_barrier", ())))
        else:
            body.loop(0, turns, 1, lambda _: body.on_threads("share", two, lambda *_: None))
        opens = entry.index(int(cause == HAND_OFF))
        entry.call("together", (Value(entry, "ptr", literal="body"), entry.parameters[0], opens), "i64")
        code = compiler.compile_functions(entry.returning(two))
        return min(seconds_for(lambda: code.function("entry")(None)) for _ in range(20)) / turns

    torch.set_num_threads(2)
    return {cause: seconds(cause) for cause in (FORK, HAND_OFF, BARRIER)}


class Phase(NamedTuple):
    cause: int
    body: int
    turns: np.ndarray
    """The seconds of each thread."""


class Log:
    """That of the preloaded `many_cores.c`."""

    def __init__(self) -> None:
        self._library, self._memory = ctypes.CDLL(os.environ["LD_PRELOAD"]), np.zeros((1 << 18, 4), np.int64)
        self.runs: list[np.ndarray] = []
        self.is_on = False
        theirs = {own: address_of(self._library[name]) for name, own in compiler.team.EXPORTS.items()}
        compiler._team = lambda: SimpleNamespace(address=theirs.get)

    def start(self) -> None:
        self.is_on = True
        self._library.start_log(ctypes.c_void_p(self._memory.ctypes.data), ctypes.c_int64(len(self._memory)))

    def stop(self) -> None:
        count, self.is_on = self._library.stop_log(), False
        if count == len(self._memory):
            raise SystemExit("the log is full")
        self.runs.append(self._memory[:count].copy())

    def phases(self) -> Iterator[Phase]:
        """Of the runs that went as the last did."""
        last = self.runs[-1]
        alike = [run[:, 3] for run in self.runs if np.array_equal(run[:, :3], last[:, :3])]
        if len(alike) < 3:
            raise SystemExit("the runs differ in their regions; give more --runs")
        seconds, starts = np.median(alike, axis=0) / 1e9, np.unique(last[:, 0], return_index=True)[1]
        for start, turns in zip(starts, np.split(seconds, starts[1:]), strict=True):
            yield Phase(last[start, 1], last[start, 2], turns)


def forward(name: str, log: Log) -> Callable[[int], None]:
    model, x = zoo.load(name)
    expected, compiled = model(x), fxdnn.compile(model, (x,))

    def run(times: int) -> None:
        for _ in range(times):
            log.start()
            result = compiled(x)
            log.stop()
        if not (error := relative_error(result, expected)) < MAX_ERROR:
            raise SystemExit(f"{name} is off by {error:.1e} on {torch.get_num_threads()} threads")

    return run


def token(name: str, log: Log) -> Callable[[int], None]:
    """All that happens from one step to the next of a greedy `generate` in float32, after a short prompt."""
    model, prompt = decoding.load(name)
    compiled, expected = fxdnn.compile(model), {}

    def logged_step(*args: Any) -> torch.Tensor:
        """A streamer would not do: a step that has one checks the weights again."""
        if log.is_on:
            log.stop()
        log.start()
        return step(*args)

    step, Steps.__call__ = Steps.__call__, logged_step

    def run(times: int) -> None:
        fixed = {"max_new_tokens": times + 3, "do_sample": False, "eos_token_id": None, "pad_token_id": 0}
        fixed["attention_mask"] = torch.ones_like(prompt)
        if times not in expected:
            expected[times] = model.generate(prompt, **fixed)
        tokens = compiled.generate(prompt, **fixed)
        log.stop()
        log.runs.pop()
        if not torch.equal(tokens, expected[times]):
            raise SystemExit(f"{name} gives other tokens than eager on {torch.get_num_threads()} threads")

    return run


def kernel_names() -> dict[int, str]:
    """By the address of the function that a region runs."""
    return {
        address: definition.sym_name.data
        for definition, compiled in kernels._COMPILED.items()
        for number in ("", *range(1, 16))
        if (address := compiled.code.address(f"share{number}"))
    }


def modelled(phases: list[Phase], threads: int, costs: Costs) -> dict[str, Any]:
    """Seconds: on the clock, of all turns together, and of the clock's those that are serial or go to waking."""
    figures, names, before = dict.fromkeys(("clock", "work", "serial", "waking"), 0.0), kernel_names(), 0.0
    by_kernel: dict[str, list[float]] = defaultdict(lambda: [0.0, 0.0])
    for cause, body, turns in phases:
        waking = costs.get(FORK if cause == OPENING else cause, 0.0)
        if cause == HAND_OFF:
            waking += costs[BARRIER] * (int(before > SPIN_SECONDS) + int(np.ptp(turns) > SPIN_SECONDS))
        waking *= math.log2(threads)
        before = 0.0 if body else turns.max()
        for key, seconds in zip(figures, (turns.max() + waking, turns.sum(), before, waking), strict=True):
            figures[key] += seconds
        own = by_kernel[names.get(body, "oneDNN and PyTorch") if body else "serial"]
        own[:] = own[0] + turns.max(), own[1] + turns.sum()
    figures["Python"] = phases[0].turns.sum() + phases[-1].turns.sum()
    figures["serial"] -= figures["Python"]
    return figures | {"kernels": dict(by_kernel)}


def measure(name: str, counts: list[int], runs: int, costs: Costs) -> dict[int, dict[str, Any]]:
    """Runs in a process that has the library preloaded. The counts take turns, so that noise falls on all alike."""
    torch.set_num_threads(1)
    log, logged = Log(), defaultdict(list)
    with torch.no_grad():
        run = (token if name in decoding.MODELS else forward)(name, log)
        for threads in (1, *counts) * 2:
            torch.set_num_threads(threads)
            log.runs = logged[threads]
            run(runs // 2 + 1)
    results = {}
    for threads in logged:
        log.runs = logged[threads]
        results[threads] = modelled(list(log.phases()), threads, costs)
    return results


def shares(figures: dict[str, Any], threads: int, alone: float) -> list[float]:
    """Of all threads' time, in the order of `PARTS`."""
    serial, python = (figures[part] * (threads - 1) for part in ("serial", "Python"))
    lost = [figures["work"] - alone, serial, figures["waking"] * threads, python]
    total = figures["clock"] * threads
    return [part / total for part in (alone, lost[0], total - alone - sum(lost), *lost[1:])]


def report(name: str, results: dict[int, dict[str, Any]], by_kernel: bool) -> None:
    alone, counts = results[1]["clock"], list(results)[1:]
    rows = [
        [n, f"{results[n]['clock'] * 1e3:.2f}", *(f"{share:.0%}" for share in shares(results[n], n, alone))]
        for n in counts
    ]
    print(f"\n{name}, {alone * 1e3:.1f} ms on one thread. Modelled shares of the threads' time:")
    print_table(["threads", "modelled ms", *PARTS], rows)
    if by_kernel:
        print("\nMilliseconds of all threads, and in brackets those in which they work:")
        longest = sorted(results[counts[-1]]["kernels"].items(), key=lambda item: -item[1][0])
        cells = {
            n: {
                kernel: f"{n * clock * 1e3:.2f} ({work * 1e3:.2f})"
                for kernel, (clock, work) in figures["kernels"].items()
            }
            for n, figures in results.items()
        }
        print_table(["kernel", *map(str, cells)], [[k, *(c.get(k, "") for c in cells.values())] for k, _ in longest])


def main() -> None:
    known = [*zoo.ZOO, *decoding.MODELS]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("models", nargs="*", default=["bert", "resnet50", "SmolLM2"], help=f"any of {', '.join(known)}")
    parser.add_argument("--threads", type=int, nargs="+", default=[2, 8, 32, 64])
    parser.add_argument("--runs", type=int, default=12)
    parser.add_argument("--kernels", action="store_true", help="also show each kernel's time")
    args = parser.parse_args()
    for unknown in set(args.models) - set(known):
        parser.error(f"unknown model '{unknown}'")
    costs, results = costs_on_two_threads(), {}
    print(f"{machine()}\n\n" + __doc__.split("\n\n", 2)[2])
    print(
        "On two threads: a fork {:.2f} µs, a hand-off {:.2f}, a barrier {:.2f}".format(
            *(s * 1e6 for s in costs.values())
        )
    )
    with tempfile.TemporaryDirectory() as folder:
        library, source = f"{folder}/many_cores.so", Path(__file__).with_suffix(".c")
        subprocess.run(["cc", "-O2", "-shared", "-fPIC", "-o", library, source], check=True)
        os.environ["LD_PRELOAD"] = library
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool:
            for name in args.models:
                results[name] = pool.submit(measure, name, args.threads, args.runs, costs).result()
                report(name, results[name], args.kernels)
    record("many_cores", {"is_a_model": True, "costs": costs, "models": results})


if __name__ == "__main__":
    main()
