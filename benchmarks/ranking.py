"""26 embedding bags and a linear, as in DLRM: fxdnn against eager, interleaved, and checked against eager.

python benchmarks/ranking.py [--batch 64] [--against inductor]
"""

import argparse
import itertools
from dataclasses import asdict
from typing import Any

import torch
from contenders import CONTENDERS, Call, eager, fxdnn_compile
from timing import Timing, interleaved, machine, print_table, record, relative_error
from torch import nn

TABLES, ROWS, WIDTH, OUTPUTS = 26, 20_000, 64, 128
BATCHES = 64
"""The calls go through so many, since the rows of a single one would all stay in the caches."""
NEW_SHAPES = 4200
"""More than a compiled model remembers."""
MAX_ERROR = 1e-5
CASES = {"1 index in a bag": (1, False), "8 indices in a bag": (8, False), "8 on average, with offsets": (8, True)}
Features = list[Any]


class Ranker(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.tables = nn.ModuleList(nn.EmbeddingBag(ROWS, WIDTH, mode="sum") for _ in range(TABLES))
        self.top = nn.Linear(TABLES * WIDTH, OUTPUTS)

    def forward(self, features: list[torch.Tensor]) -> torch.Tensor:
        pooled = [table(*(part[n] for part in features)) for n, table in enumerate(self.tables)]
        return self.top(torch.cat(pooled, 1))


def features(batch: int, length: int, is_jagged: bool) -> list[torch.Tensor]:
    if not is_jagged:
        return [torch.randint(ROWS, (TABLES, batch, length))]
    offsets = torch.randint(batch * length + 1, (TABLES, batch)).sort().values
    offsets[:, 0] = 0
    return [torch.randint(ROWS, (TABLES, batch * length)), offsets]


def changing_features(batch: int, length: int) -> list[Features]:
    """Each table has a number of indices of its own, and no batch has the numbers of one that fxdnn remembers."""
    sources = [features(batch, length, True) for _ in range(BATCHES)]
    pools = [([*torch.cat([indices, indices], 1)], offsets) for indices, offsets in sources]
    counts = (batch * length + torch.randint(2 * length, (NEW_SHAPES, TABLES))).tolist()
    pairs = zip(itertools.cycle(pools), counts)
    return [[[x[:n] for x, n in zip(pool, row, strict=True)], offsets] for (pool, offsets), row in pairs]


def measure(model: Ranker, batches: list[Features], contenders: list[str], rounds: int) -> dict[str, Timing]:
    x, upcoming = list(batches[0]), itertools.cycle(batches)

    def on_next_batch(call: Call) -> Call:
        def run() -> torch.Tensor:
            x[:] = next(upcoming)
            return call()

        return run

    if isinstance(x[0], list):  # The others would compile for each batch.
        shapes = [[{0: torch.export.Dim.DYNAMIC}] * TABLES, None]
        made = {"eager": eager(model, x), "fxdnn": fxdnn_compile(model, x, dynamic_shapes=(shapes,))}
    else:
        made = {name: CONTENDERS[name](model, x) for name in contenders}
    calls = {name: on_next_batch(call) for name, call in made.items()}
    for name, call in calls.items():
        if not (error := relative_error(call(), model(x))) <= MAX_ERROR:
            raise SystemExit(f"{name} is off by {error:.1e}")
    return interleaved(calls, rounds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--batch", type=int, default=64)
    parser.add_argument("--against", default="", help="besides eager: inductor, fxdnn-backend")
    parser.add_argument("--rounds", type=int, default=15)
    args = parser.parse_args()
    contenders = list(dict.fromkeys(["eager", "fxdnn", *filter(None, args.against.split(","))]))
    for unknown in set(contenders) - CONTENDERS.keys():
        parser.error(f"unknown contender '{unknown}'")
    torch.manual_seed(0)
    model = Ranker().eval()
    with torch.no_grad():
        results = {
            name: measure(model, [features(args.batch, *case) for _ in range(BATCHES)], contenders, args.rounds)
            for name, case in CASES.items()
        }
        changing = changing_features(args.batch, 8)
        results["the same, with new lengths in each call"] = measure(model, changing, contenders, args.rounds)
    cases = {name: {c: asdict(timing) for c, timing in row.items()} for name, row in results.items()}
    record("ranking", {"batch": args.batch, "cases": cases})
    print(f"{machine()}\n\nOne call at batch {args.batch}, and in brackets its time over fxdnn's:")
    rows = [
        [name, *(timing.over(row["fxdnn"].median) for timing in row.values())] + [""] * (len(contenders) - len(row))
        for name, row in results.items()
    ]
    print_table(["bags", *contenders], rows)


if __name__ == "__main__":
    main()
