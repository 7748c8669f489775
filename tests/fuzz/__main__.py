"""`make fuzz`: checks a range of seeds, and writes each failure, reduced, to a file that can be checked again."""

import argparse
import os
import sys
import threading
import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from statistics import mean

from tqdm import tqdm

from fuzz.checking import VERDICTS, Outcome
from fuzz.reducing import reduce
from fuzz.workers import Died, Worker

ISAS = ("native", "AVX2", "SSE41")


def checked(worker, text, levels=None):
    try:
        return worker("fuzz.checking.check", text, levels)
    except Died as death:
        return Outcome("failed", "crash", str(death))


def reduced(worker, text, outcome):
    levels = None if outcome.level is None else (outcome.level,)
    text = reduce(
        text,
        lambda smaller: checked(worker, smaller, levels)[:2] == outcome[:2],
        partial(worker, "fuzz.reducing.candidates"),
    )
    again = checked(worker, text, levels)
    return text, again if again.verdict == "failed" else outcome


def described(name, isa, text, outcome):
    level = "" if outcome.level is None else f", opt_level={outcome.level}"
    alone = ", FXDNN_LIBDNNL=none" * (os.environ.get("FXDNN_LIBDNNL") == "none")
    return f"# {name}, {isa}{alone}{level}: {outcome.kind}: {' '.join(outcome.detail.split())}\n{text}"


def _arguments():
    parser = argparse.ArgumentParser("python -m fuzz", description=__doc__)
    parser.add_argument("files", nargs="*", type=Path, help="programs to check, instead of seeds")
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--count", type=int, default=1000)
    parser.add_argument("--isa", choices=ISAS, default="native")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    parser.add_argument("--seconds", type=float, default=float("inf"), help="start no program after this time")
    parser.add_argument("--failures", type=Path, default=Path("build/fuzz"), help="the folder for failing programs")
    parser.add_argument("--reduce", type=int, default=3, help="how many failures of each kind to reduce")
    return parser.parse_args()


def main():
    args = _arguments()
    os.environ.pop("ONEDNN_MAX_CPU_ISA", None)
    os.environ.update({} if args.isa == "native" else {"ONEDNN_MAX_CPU_ISA": args.isa})
    # No kernel comes twice, so keeping them would only push the user's own out of the cache.
    os.environ.update(OMP_WAIT_POLICY="passive", FXDNN_CACHE_DIR=os.devnull)
    cases = args.files or range(args.first, args.first + args.count)
    pending, end, stop = iter(cases), time.monotonic() + args.seconds, threading.Event()
    kinds, ops, features, seconds = defaultdict(Counter), Counter(), defaultdict(list), []
    tqdm.set_lock(threading.RLock())
    lock, bar = threading.Lock(), tqdm(total=len(cases), unit=" programs", leave=False, disable=None)

    def one(worker, case):
        name, before = case.stem if args.files else f"seed-{case}", worker.seconds
        try:
            text = case.read_text() if args.files else worker("fuzz.generator.generate", case)
        except Died as death:
            tqdm.write(f"# {name}: eager died while the program was made: {death}")
            text = ""
        outcome = checked(worker, text)
        with lock:
            kinds[outcome.verdict][outcome.kind] += 1
            ops.update(outcome.ops)
            seconds.append(worker.seconds - before)
            for feature in outcome.features:
                features[feature].append(seconds[-1])
        if outcome.verdict == "failed":
            if kinds[outcome.verdict][outcome.kind] <= args.reduce:
                text, outcome = reduced(worker, text, outcome)
                tqdm.write(described(name, args.isa, text, outcome))
            args.failures.mkdir(parents=True, exist_ok=True)
            (args.failures / f"{name}.txt").write_text(described(name, args.isa, text, outcome))

    def work():
        worker = Worker(["fuzz.checking", "fuzz.generator", "torch._dynamo"])
        while not stop.is_set() and time.monotonic() < end and (case := next(pending, None)) is not None:
            one(worker, case)
            bar.update()
        worker.close()

    with bar, ThreadPoolExecutor(args.jobs) as pool:
        try:
            for job in [pool.submit(work) for _ in range(args.jobs)]:
                job.result()
        finally:
            stop.set()
    reached = ", ".join(f"{name} {ops[name]}" for name in sorted(ops) if name.startswith(("kernel.", "onednn.")))
    print(f"programs with each op: {reached}")
    taken = ", ".join(f"{name} {len(times)} ({mean(times):.2f} s)" for name, times in sorted(features.items()))
    print(f"programs with each feature, and their mean CPU time: {taken}")
    counts = ", ".join(f"{kinds[verdict].total()} {verdict}" for verdict in VERDICTS)
    print(f"{len(seconds)} programs on {args.isa}: {counts}; {mean(seconds or [0]):.2f} CPU-s each")
    for verdict, label in {"refused": "refused", "invalid": "invalid", "failed": f"failed, in {args.failures}"}.items():
        if kinds[verdict]:
            print(f"{label}: {dict(kinds[verdict])}")
    return 1 if kinds["failed"] else 0


if __name__ == "__main__":
    sys.exit(main())
