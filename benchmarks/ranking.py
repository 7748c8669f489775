"""26 embedding bags and a linear, as in DLRM: fxdnn against eager, interleaved, and checked against eager.

python benchmarks/ranking.py [--batch 64] [--against inductor]
"""

import argparse
import itertools
from dataclasses import asdict

import torch
from contenders import CONTENDERS, Call
from timing import Timing, interleaved, machine, print_table, record, relative_error
from torch import nn

TABLES, ROWS, WIDTH, OUTPUTS = 26, 20_000, 64, 128
BATCHES = 64
"""The calls go through so many, since the rows of a single one would all stay in the caches."""
MAX_ERROR = 1e-5
CASES = {"1 index in a bag": (1, False), "8 indices in a bag": (8, False), "8 on average, with offsets": (8, True)}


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


def measure(model: Ranker, batches: list[list[torch.Tensor]], contenders: list[str], rounds: int) -> dict[str, Timing]:
    x, upcoming = list(batches[0]), itertools.cycle(batches)

    def on_next_batch(call: Call) -> Call:
        def run() -> torch.Tensor:
            x[:] = next(upcoming)
            return call()

        return run

    calls = {name: on_next_batch(CONTENDERS[name](model, x)) for name in contenders}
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
    cases = {name: {c: asdict(timing) for c, timing in row.items()} for name, row in results.items()}
    record("ranking", {"batch": args.batch, "cases": cases})
    print(f"{machine()}\n\nOne call at batch {args.batch}, and in brackets its time over fxdnn's:")
    rows = [
        [name, *(f"{timing} ({timing.median / row['fxdnn'].median:.2f})" for timing in row.values())]
        for name, row in results.items()
    ]
    print_table(["bags", *contenders], rows)


if __name__ == "__main__":
    main()
