"""The float32 models on this checkout against other commits of fxdnn, interleaved, each checked against eager.

python benchmarks/commits.py COMMIT [COMMIT ...] [--models bert vit]
"""

import argparse
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from statistics import geometric_mean, median

import torch
from timing import interleaved, machine, print_table, record, relative_error, seconds_for
from zoo import ZOO, load

OURS = "this checkout"
MAX_ERROR = 1e-4
_TURN_SECONDS = 0.1
_loaded: tuple[torch.nn.Module, torch.Tensor, torch.Tensor]
_call: Callable[[], torch.Tensor]


def install(commit: str, folder: str) -> str:
    source = f"git+{Path(__file__).resolve().parents[1].as_uri()}@{commit}"
    subprocess.run([sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--target", folder, source], check=True)
    return folder


def prepare(name: str) -> None:
    global _loaded
    torch.set_grad_enabled(False)
    model, x = load(name)
    _loaded = model, x, model(x)


def start(name: str, package: str | None, cache: str) -> float:
    """Compiles the loaded model, and gives the seconds to its first result, fxdnn's imports included."""
    global _call
    os.environ["FXDNN_CACHE_DIR"] = cache
    sys.path[:0] = [package] if package else []
    (model, x, expected), begin = _loaded, time.perf_counter()
    import fxdnn

    _call = partial(fxdnn.compile(model, (x,)), x)
    error, seconds = relative_error(_call(), expected), time.perf_counter() - begin
    if not (error < MAX_ERROR and fxdnn.__file__.startswith(package or "")):
        raise RuntimeError(f"{fxdnn.__file__} is off by {error:.1e} on {name}, or is not the commit's")
    return seconds


def run(repeats: int) -> float:
    return seconds_for(_call, repeats)


def measure(name: str, packages: dict[str, str | None], rounds: int) -> dict[str, tuple[float, float]]:
    """For each package, the seconds of a warm call and to the first result."""
    with ExitStack() as stack:
        spawn = multiprocessing.get_context("spawn")
        pools = {commit: stack.enter_context(ProcessPoolExecutor(1, spawn)) for commit in packages}
        for loading in [pool.submit(prepare, name) for pool in pools.values()]:
            loading.result()
        first = {
            commit: pool.submit(
                start, name, packages[commit], stack.enter_context(tempfile.TemporaryDirectory())
            ).result()
            for commit, pool in pools.items()
        }

        def turn(commit: str, repeats: int) -> float:
            return pools[commit].submit(run, repeats).result()

        repeats = max(2, int(_TURN_SECONDS / turn(OURS, 5)))
        timings = interleaved({commit: partial(turn, commit, repeats) for commit in pools}, rounds, turn=0)
    return {commit: (timings[commit].median / repeats, first[commit]) for commit in packages}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("commits", nargs="+")
    parser.add_argument("--models", nargs="+", default=list(ZOO), choices=ZOO)
    parser.add_argument("--rounds", type=int, default=15)
    parser.add_argument("--starts", type=int, default=1, help="new processes for each model; default: %(default)s")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        packages = {OURS: None} | {commit: install(commit, f"{folder}/{n}") for n, commit in enumerate(args.commits)}
        results = {}
        for name in args.models:
            print(f"measuring {name}", flush=True)
            results[name] = [measure(name, packages, args.rounds) for _ in range(args.starts)]
            record("commits", {"models": results})
    print(machine())
    for figure, title in enumerate(("One call", "The first result, with empty caches")):
        ratios = {
            name: [median(start[OURS][figure] / start[commit][figure] for start in starts) for commit in args.commits]
            for name, starts in results.items()
        }
        ours = {name: f"{1e3 * median(start[OURS][figure] for start in results[name]):.1f} ms" for name in results}
        ratios["geometric mean"] = list(map(geometric_mean, zip(*ratios.values(), strict=True)))
        print(f"\n{title}:")
        print_table(
            ["model", OURS, *(f"over {commit}" for commit in args.commits)],
            [[name, ours.get(name, ""), *(f"{ratio:.3f}" for ratio in row)] for name, row in ratios.items()],
        )


if __name__ == "__main__":
    main()
