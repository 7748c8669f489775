"""Compile time and IR size for 30 and 300 blocks, each written on a source line of its own."""

import time

import torch
from timing import machine, print_table, relative_error
from torch import nn

import fxdnn


def deep_model(blocks: int) -> nn.Module:
    lines = [f"    x = x + self.down[{i}](self.up[{i}](self.norms[{i}](x)).relu())" for i in range(blocks)]
    scope: dict[str, object] = {}
    exec(compile("\n".join(["def forward(self, x):", *lines, "    return x"]), "deep_model.py", "exec"), scope)
    model = type("Deep", (nn.Module,), {"forward": scope["forward"]})()
    model.norms = nn.ModuleList(nn.LayerNorm(32) for _ in range(blocks))
    model.up = nn.ModuleList(nn.Linear(32, 64) for _ in range(blocks))
    model.down = nn.ModuleList(nn.Linear(64, 32) for _ in range(blocks))
    return model.eval()


def measure(blocks: int, dedup: bool) -> list[object]:
    model, x = deep_model(blocks), torch.randn(8, 32)
    start = time.perf_counter()
    compiled = fxdnn.compile(model, (x,), dedup=dedup)
    result = compiled(x)
    seconds = time.perf_counter() - start
    if relative_error(result, model(x)) > 1e-4:
        raise SystemExit(f"{blocks} blocks: the result differs from eager's")
    graph = compiled.graph_for(x)
    names = [op.name for top in graph.ops if top.sym_name.data != "prepare" for op in top.walk()]
    calls = names.count("func.call")
    return [blocks, "on" if dedup else "off", f"{seconds:.1f}", len(names) - calls, calls, len(str(graph)) // 1000]


if __name__ == "__main__":
    print(machine())
    with torch.no_grad():
        measure(2, True)  # Pays for the imports.
        table = [measure(blocks, dedup) for dedup in (True, False) for blocks in (30, 300)]
    print_table(["blocks", "dedup", "seconds to the first result", "ops", "calls", "kB of text"], table)
