"""Whole models in float32: fxdnn against eager and its peers, interleaved, each checked against eager.

python benchmarks/models.py [MODEL ...] [--against inductor,onnxruntime] [--batch 1 4]
"""

import argparse
import multiprocessing
import os
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import asdict
from statistics import geometric_mean
from typing import Any

import chart
import torch
from contenders import CONTENDERS, PEERS, READ_ONNX, Call, export_onnx
from resources import flops, fma_peak, peak_tensor_bytes, resident_bytes
from timing import RESULTS, Timing, interleaved, machine, print_table, record, relative_error, seconds_for
from zoo import ZOO, load

import fxdnn
from fxdnn.frontend.capture.exported import state_of
from fxdnn.programs import program_of
from fxdnn.runtime import arena

MAX_ERROR = 1e-4
Results = dict[str, dict[str, Any]]


def pytorch_share(call: Call) -> float:
    """The share of a warm call that PyTorch's profiler sees in ATen ops."""
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
        elapsed = seconds_for(call, 3) * 3
    in_aten = (event.self_cpu_time_total for event in profile.events() if event.name.startswith("aten::"))
    return sum(in_aten) / 1e6 / elapsed


def memory_of_fxdnn(model: torch.nn.Module, x: torch.Tensor) -> dict[str, int]:
    """Bytes besides the model's own weights, in a first call: it packs, and makes the arena."""
    exported = torch.export.export(model, (x,))
    program, weights = program_of(fxdnn.compile(exported).graph_for(x)), list(state_of(exported).values())
    peak = peak_tensor_bytes(lambda: program([*weights, x]))
    packed = sum(value.nbytes for value in program.weights.lookup(weights).values)
    plan = program.last_plan
    return {"peak": peak, "packed": packed, "arena": plan.arena_bytes, "live": arena.peak(plan.lifetimes)}


def measure(name: str, batch: int, contenders: list[str], rounds: int) -> Results:
    """Runs in a process of its own, with empty caches."""
    with tempfile.TemporaryDirectory() as cache, torch.no_grad():
        os.environ["TORCHINDUCTOR_CACHE_DIR"] = os.environ["FXDNN_CACHE_DIR"] = cache
        model, x = load(name, batch)
        expected, calls, results = model(x), {}, {}
        exporting = 0.0
        for contender in contenders:
            if contender in READ_ONNX and not exporting:
                exporting = seconds_for(lambda: export_onnx(model, x))
            memory, start = resident_bytes(), time.perf_counter()
            calls[contender] = CONTENDERS[contender](model, x)
            error = relative_error(calls[contender](), expected)
            first = time.perf_counter() - start + exporting * (contender in READ_ONNX)
            results[contender] = {"first_result": first, "error": error, "resident": resident_bytes() - memory}
            if not error < MAX_ERROR:
                raise SystemExit(f"{contender} is off by {error:.1e} on {name}")
        for contender, timing in interleaved(calls, rounds).items():
            results[contender] |= asdict(timing)
        results["eager"] |= {
            "fma_peak": fma_peak(),
            "flops": flops(model, x),
            "peak": peak_tensor_bytes(calls["eager"]),
        }
        results["fxdnn"] |= {"pytorch_share": pytorch_share(calls["fxdnn"]), **memory_of_fxdnn(model, x)}
    return results


def report(results: dict[str, Results], contenders: list[str]) -> None:
    def table(title: str, columns: list[str], cell: Callable[[Results, str], str]) -> None:
        print(f"\n{title}:")
        print_table(["model", *columns], [[name, *(cell(row, c) for c in columns)] for name, row in results.items()])

    def speed(row: Results, contender: str) -> str:
        timing = Timing(row[contender]["median"], row[contender]["spread"])
        return str(timing) if contender == "fxdnn" else timing.over(row["fxdnn"]["median"])

    def share_of_peak(row: Results, contender: str) -> str:
        eager = row["eager"]
        return f"{eager['flops'] / row[contender]['median'] / eager['fma_peak']:.0%} of {eager['fma_peak'] / 1e9:.0f}"

    own: dict[str, Callable[[Results], str]] = {
        "relative error": lambda row: f"{row['fxdnn']['error']:.1e}",
        "time in PyTorch's kernels": lambda row: f"{row['fxdnn']['pytorch_share']:.2%}",
        "arena over live bytes": lambda row: f"{row['fxdnn']['arena'] / max(row['fxdnn']['live'], 1):.2f}",
        "peak MB of tensors": lambda row: f"{row['fxdnn']['peak'] / 1e6:.1f}",
        "eager's, plus packed weights": lambda row: f"{(row['eager']['peak'] + row['fxdnn']['packed']) / 1e6:.1f}",
    }
    table("One call, and in brackets its time over fxdnn's", contenders, speed)
    table("Share of the FMA peak in GFLOP/s, measured beside each model", contenders, share_of_peak)
    # fxdnn's variants find its kernels compiled and its weights packed.
    cold = [contender for contender in contenders[1:] if not contender.startswith("fxdnn-")]
    table("Seconds to the first result", cold, lambda row, c: f"{row[c]['first_result']:.1f}")
    table("Resident MB added by the first result", cold, lambda row, c: f"{row[c]['resident'] / 1e6:.0f}")
    table("fxdnn", list(own), lambda row, column: own[column](row))
    if "fxdnn-no-libdnnl" in contenders:
        kept = {name: row["fxdnn"]["median"] / row["fxdnn-no-libdnnl"]["median"] for name, row in results.items()}
        print("\nspeed kept without libdnnl:", ", ".join(f"{name} {share:.0%}" for name, share in kept.items()))
    rows = [row for name, row in results.items() if not name.startswith("lstm")]
    for peers, figure in ((PEERS, "median"), (["inductor"], "median"), (["inductor"], "first_result")):
        if rows and set(peers) <= set(contenders):
            ratios = [min(row[peer][figure] for peer in peers) / row["fxdnn"][figure] for row in rows]
            summary = f"geometric mean {geometric_mean(ratios):.2f}, lowest {min(ratios):.2f}"
            print(f"\n{figure} of the best of {', '.join(peers)} over fxdnn's, the LSTM aside: {summary}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("models", nargs="*", default=list(ZOO), help=f"any of {', '.join(ZOO)}")
    usual = ",".join(("fxdnn-backend", "fxdnn-no-libdnnl", *PEERS))
    parser.add_argument("--against", default=usual, help="besides eager; default: %(default)s")
    parser.add_argument("--batch", type=int, nargs="+", default=[1, 4])
    parser.add_argument("--rounds", type=int, default=15)
    args = parser.parse_args()
    contenders = list(dict.fromkeys(["eager", "fxdnn", *filter(None, args.against.split(","))]))
    for unknown in (set(args.models) - ZOO.keys()) | (set(contenders) - CONTENDERS.keys()):
        parser.error(f"unknown model or contender '{unknown}'")
    for batch in args.batch:
        title, results = f"{machine()}, batch {batch}", {}
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool:
            for name in args.models:
                print(f"measuring {name} at batch {batch}", flush=True)
                results[name] = pool.submit(measure, name, batch, contenders, args.rounds).result()
                record(f"batch{batch}", {"batch": batch, "models": results})
        print(f"\n{title}")
        report(results, contenders)
        chart.draw(results, contenders[1:], title, RESULTS / f"batch{batch}.svg")


if __name__ == "__main__":
    main()
