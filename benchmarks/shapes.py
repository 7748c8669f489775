"""MiniLM on 500 different shapes, compiled once: what a new shape costs in time and in memory."""

import argparse
import random
from functools import partial
from itertools import product
from statistics import median, quantiles

import torch
from resources import resident_bytes
from timing import interleaved, machine, print_table, record, relative_error, seconds_for
from zoo import load

import fxdnn

MAX_ERROR = 1e-4
BATCHES, LENGTHS = range(1, 9), range(2, 66)
SEEN = ((1, 32), (4, 48))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", nargs="?", default="minilm", choices=("minilm", "bert", "gpt2"))
    parser.add_argument("--shapes", type=int, default=500)
    args = parser.parse_args()
    model, example = load(args.model, 2)
    sizes = {0: torch.export.Dim("batch", max=64), 1: torch.export.Dim("length", max=512)}
    compiled = fxdnn.compile(model, (example,), dynamic_shapes=(sizes,))
    compiled(example)

    shapes = [shape for shape in product(BATCHES, LENGTHS) if shape != example.shape]
    before, ratios, errors, memory = fxdnn.cache_info(), [], [], 0
    for number, shape in enumerate(random.Random(0).sample(shapes, args.shapes)):
        if number == args.shapes // 2:
            memory = resident_bytes()
        x, results = torch.randint(1000, 20000, shape), []
        first, eager = (seconds_for(lambda: results.append(call(x))) for call in (compiled, model))  # noqa: B023
        ratios.append(first / eager)
        errors.append(relative_error(*results))
        if not errors[-1] < MAX_ERROR:
            raise SystemExit(f"fxdnn is off by {errors[-1]:.1e} at the shape {shape}")
    growth, after = (resident_bytes() - memory) / 1e6, fxdnn.cache_info()

    seen = {}
    for shape in SEEN:
        x = torch.randint(1000, 20000, shape)
        times = interleaved({"dynamic": partial(compiled, x), "static": partial(fxdnn.compile(model, (x,)), x)})
        seen[f"{shape[0]}x{shape[1]}"] = times["dynamic"].median / times["static"].median

    rows = [
        ["largest relative error", f"{max(errors):.1e}", f"under {MAX_ERROR:.0e}"],
        ["further compilations", after.compilations - before.compilations, "0"],
        ["plans made", after.misses - before.misses, args.shapes],
        ["a first-seen shape over an eager call, median", f"{median(ratios):.2f}", "at most 1.5"],
        [
            "the same, 99th percentile and largest",
            f"{quantiles(ratios, n=100)[-1]:.2f}, {max(ratios):.2f}",
            "at most 1.5",
        ],
        ["MB added by the second half of the shapes", f"{growth:.1f}", "under 50"],
        *(
            [f"a seen shape, {name}, over a static compile", f"{ratio:.2f}", "at most 1.1"]
            for name, ratio in seen.items()
        ),
    ]
    print(machine())
    print_table([args.model, "measured", "target"], rows)
    record("shapes", {"model": args.model, "error": max(errors), "first_seen": ratios, "growth": growth, "seen": seen})


if __name__ == "__main__":
    with torch.no_grad():
        main()
