"""From a file to the first result in a new process, and the memory that takes: fxdnn, ONNX Runtime and OpenVINO.

python benchmarks/startup.py [--models resnet50 bert vit] [--rounds 3]

Every cache is warm, the system's too, and each result is checked against eager. Memory is what the load and the first
call add to a process that has done its imports. Linux only.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path
from statistics import geometric_mean, median
from typing import Any

from timing import machine, print_table, record

from fxdnn.support.timing import take_turns

MODELS = ("resnet50", "bert", "vit")
PEERS = ("onnxruntime", "openvino")
MAX_ERROR = 1e-4
Results = dict[str, dict[str, float]]


def in_new_process(folder: str, *arguments: str) -> dict[str, float]:
    command = [sys.executable, str(Path(__file__).with_name("startup_worker.py")), folder, *arguments]
    environment = os.environ | {"FXDNN_CACHE_DIR": os.path.join(folder, "fxdnn-cache")}
    figures = json.loads(subprocess.check_output(command, env=environment).splitlines()[-1])
    if not figures["error"] < MAX_ERROR:
        raise SystemExit(f"{' '.join(arguments)} is off by {figures['error']:.1e}")
    return figures


def measure(name: str, rounds: int) -> Results:
    with tempfile.TemporaryDirectory() as folder:
        results = {"first": in_new_process(folder, "compile", name)}
        results["second"] = in_new_process(folder, "compile", name, "--save")
        turns = {contender: partial(in_new_process, folder, contender) for contender in ("fxdnn", *PEERS)}
        for has_cache in ("fxdnn", "openvino"):
            turns[has_cache]()
        os.sync()  # Or the disk would be written while they are timed.
        for contender, samples in take_turns(turns, fewest=rounds).items():
            results[contender] = {figure: median(sample[figure] for sample in samples) for figure in samples[0]}
    return results


def report(results: dict[str, Results]) -> None:
    def cells(row: Results) -> list[str]:
        loads = (row[contender] for contender in ("fxdnn", *PEERS))
        return [
            f"{row['first']['weights'] / 1e6:.0f}",
            *(f"{one['seconds']:.3f} s, {one['resident'] / 1e6:.0f} MB ({one['private'] / 1e6:.0f})" for one in loads),
            f"{row['first']['seconds']:.1f} s, {row['second']['seconds']:.1f} s",
        ]

    def over_best_peer(figure: str, row: Results) -> float:
        return row["fxdnn"][figure] / min(row[peer][figure] for peer in PEERS)

    print("\nLoad to first result, resident memory added, and in brackets the part that workers cannot share:")
    header = ["model", "MB of weights", "fxdnn", *PEERS, "fxdnn.compile in a first and a second process"]
    print_table(header, [[name, *cells(row)] for name, row in results.items()])
    targets: list[tuple[str, Any, float]] = [
        ("warm load to first result, over the quicker peer's", partial(over_best_peer, "seconds"), 1),
        ("importing fxdnn for a load, over torch's import", lambda row: row["fxdnn"]["import"], 0.3),
        ("resident memory added, over the smaller peer's", partial(over_best_peer, "resident"), 1.1),
        ("unshared memory, over the weights", lambda row: row["fxdnn"]["private"] / row["first"]["weights"], 0.35),
        (
            "fxdnn.compile, second over first",
            lambda row: row["second"]["seconds"] / row["first"]["seconds"],
            0.5,
        ),
    ]
    rows = []
    for title, ratio, most in targets:
        mean = geometric_mean(ratios := list(map(ratio, results.values())))
        rows.append([title, *(f"{each:.2f}" for each in (*ratios, mean)), most, "met" if mean <= most else "missed"])
    print_table(["figure", *results, "geometric mean", "at most", ""], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--models", nargs="+", default=MODELS, help="of those in zoo.py; default: %(default)s")
    parser.add_argument("--rounds", type=int, default=3)
    args, results = parser.parse_args(), {}
    for name in args.models:
        print(f"measuring {name}", flush=True)
        results[name] = measure(name, args.rounds)
    record("startup", {"models": results})
    print(f"\n{machine()}")
    report(results)


if __name__ == "__main__":
    main()
