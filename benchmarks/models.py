"""Whole models in float32: fxdnn against eager and its peers, interleaved, each checked against eager.

python benchmarks/models.py [MODEL ...] [--against inductor,onnxruntime] [--batch 1]
"""

import argparse
import json
import multiprocessing
import os
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch
from contenders import CONTENDERS, Call
from timing import Timing, interleaved, machine, print_table, relative_error
from zoo import ZOO, load

MAX_ERROR = 1e-4


def pytorch_share(call: Call) -> float:
    """The share of a warm call that PyTorch's profiler sees in ATen ops."""
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
        start = time.perf_counter()
        for _ in range(3):
            call()
        elapsed = time.perf_counter() - start
    return (
        sum(event.self_cpu_time_total for event in profile.events() if event.name.startswith("aten::")) / 1e6 / elapsed
    )


def measure(name: str, batch: int, contenders: list[str], rounds: int) -> dict[str, Any]:
    """Runs in a process of its own, with empty caches."""
    with tempfile.TemporaryDirectory() as cache, torch.no_grad():
        os.environ["TORCHINDUCTOR_CACHE_DIR"] = os.environ["FXDNN_CACHE_DIR"] = cache
        model, x = load(name, batch)
        expected, calls, results = model(x), {}, {}
        for contender in contenders:
            start = time.perf_counter()
            calls[contender] = CONTENDERS[contender](model, x)
            error = relative_error(calls[contender](), expected)
            results[contender] = {"first_result": time.perf_counter() - start, "error": error}
            if not error < MAX_ERROR:
                raise SystemExit(f"{contender} is off by {error:.1e} on {name}")
        for contender, timing in interleaved(calls, rounds).items():
            results[contender] |= asdict(timing)
        results["fxdnn"]["pytorch_share"] = pytorch_share(calls["fxdnn"])
    return results


def report(results: dict[str, dict[str, Any]], contenders: list[str]) -> None:
    def speed(row: dict[str, Any], contender: str) -> str:
        timing = Timing(row[contender]["median"], row[contender]["spread"])
        return str(timing) + ("" if contender == "fxdnn" else f" ({timing.median / row['fxdnn']['median']:.2f})")

    print(f"\n{machine()}\nOne call, and in brackets its time over fxdnn's:")
    print_table(["model", *contenders], [[name, *(speed(row, c) for c in contenders)] for name, row in results.items()])
    print("\nSeconds to the first result:")
    rows = [[name, *(f"{row[c]['first_result']:.1f}" for c in contenders[1:])] for name, row in results.items()]
    print_table(["model", *contenders[1:]], rows)
    rows = [
        [name, f"{row['fxdnn']['error']:.1e}", f"{row['fxdnn']['pytorch_share']:.2%}"] for name, row in results.items()
    ]
    print_table(["model", "fxdnn's relative error", "fxdnn's time in PyTorch's kernels"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("models", nargs="*", default=list(ZOO), help=f"any of {', '.join(ZOO)}")
    parser.add_argument("--against", default=",".join(list(CONTENDERS)[2:]), help="besides eager; default: %(default)s")
    parser.add_argument("--batch", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=15)
    parser.add_argument("--json", type=Path, default=Path(__file__).parent / "results" / "models.json")
    args = parser.parse_args()
    contenders = list(dict.fromkeys(["eager", "fxdnn", *filter(None, args.against.split(","))]))
    for unknown in (set(args.models) - ZOO.keys()) | (set(contenders) - CONTENDERS.keys()):
        parser.error(f"unknown model or contender '{unknown}'")
    results = {}
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool:
        for name in args.models:
            print(f"measuring {name}", flush=True)
            results[name] = pool.submit(measure, name, args.batch, contenders, args.rounds).result()
    report(results, contenders)
    args.json.parent.mkdir(parents=True, exist_ok=True)
    args.json.write_text(json.dumps({"machine": machine(), "batch": args.batch, "models": results}, indent=1))


if __name__ == "__main__":
    main()
