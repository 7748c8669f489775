"""fxdnn's own cost in a warm call, on layers so small that their arithmetic takes no time."""

from functools import partial

import torch
from timing import interleaved, machine, print_table, record, relative_error
from torch import nn

import fxdnn

DEEP = 101

if __name__ == "__main__":
    print(machine())
    x, calls = torch.randn(1, 8), {}
    with torch.no_grad():
        for depth in (1, DEEP):
            model = nn.Sequential(*(layer for _ in range(depth) for layer in (nn.Linear(8, 8), nn.ReLU()))).eval()
            calls["eager", depth] = partial(model, x)
            calls["fxdnn.compile", depth] = partial(fxdnn.compile(model, (x,)), x)
            calls["torch.compile", depth] = partial(torch.compile(model, backend="fxdnn"), x)
            for way in ("fxdnn.compile", "torch.compile"):
                if not relative_error(calls[way, depth](), model(x)) < 1e-4:
                    raise SystemExit(f"{way} differs from eager at depth {depth}")
        times = interleaved({str(key): call for key, call in calls.items()})
    rows, figures = [], {}
    for way in ("eager", "fxdnn.compile", "torch.compile"):
        one, many = (times[str((way, depth))] for depth in (1, DEEP))
        further = (many.median - one.median) / (DEEP - 1)
        figures[way] = {"one_layer": one, "each_further_layer": further}
        rows.append([way, one, f"{further * 1e6:.1f} µs"])
    print_table(["", "a one-layer model", "each further layer"], [*rows, ["target of fxdnn.compile", "30 µs", "3 µs"]])
    record("overhead", figures)
